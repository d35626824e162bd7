"""Whose samples `hotline push` says they are."""

import contextlib
import os
import shutil
import socket
import time
from pathlib import Path

import machine
import pytest
from processes import open_files, wait_until
from pushing import start_push, stop_push
from workloads import BURN_MS

pytestmark = machine.needs_bpf

ID = "0123456789abcdef" * 4
OTHER_ID = "fedcba9876543210" * 4


def hierarchy(version):
    if version == 2:
        return next(iter(machine.mount_points("cgroup2")), None)
    return next((path for path in machine.mount_points("cgroup") if path.name == "systemd"), None)


def remove_group(path):
    with contextlib.suppress(OSError):
        path.rmdir()
    return not path.exists()


@pytest.fixture
def make_group(workdir):
    """make_group("a.slice/b.service") makes that below a slice of the test's own."""
    tops = set()

    def make(path, version=2):
        root = hierarchy(version)
        if not root or not os.access(root, os.W_OK):
            pytest.skip(f"needs a writable mount of cgroups of version {version}")
        if machine.IN_GUEST and version == 2:
            (root / "cgroup.subtree_control").write_text("+pids")
        top = root / f"{workdir.name}.slice"
        tops.add(top)
        (top / path).mkdir(parents=True)
        return top / path

    yield make
    for top in tops:
        for folder, _, _ in os.walk(top, topdown=False):
            wait_until(lambda path=Path(folder): remove_group(path), f"{folder} to empty")


def in_group(group, script):
    return "sh", "-c", f"echo $$ >'{group}/cgroup.procs' && {script}"


@pytest.mark.kernel
def test_samples_carry_whole_stacks_and_every_label(
    make_group, profiler, mock_store, workload, spawn, workdir
):
    program = workload("split.c", name="labelled")
    group = make_group(f"docker-{ID}.scope")
    push = start_push(profiler, mock_store.url, "--label", "zone=a b", "--label", "v2=x")
    spawn(*in_group(group, f"exec {program} {5 * BURN_MS}")).finish()
    took, sent, lost = stop_push(push)

    assert (took, lost) == (sent, mock_store.lost())
    assert mock_store.samples() == sent
    assert mock_store.values("host", "zone", "v2") == {(socket.gethostname(), "a b", "x")}
    assert mock_store.values("container", "unit", exe="labelled") == {(ID, f"docker-{ID}.scope")}
    due = 5 * BURN_MS * 0.199
    assert mock_store.samples(exe="labelled") > due / (20 if machine.IN_GUEST else 2)
    stacks = []
    for number, part in enumerate(mock_store.select(exe="labelled")):
        (workdir / f"{number}.pprof").write_bytes(part.body)
        stacks += profiler.open(f"{number}.pprof").stacks()
    assert any(stack.has_calls("main", "sixty") and "_start" in stack.frames for stack in stacks)


@pytest.mark.kernel
def test_time_spent_exiting_keeps_its_labels(make_group, profiler, mock_store, spawn, workdir):
    """Some kernels leave the cgroup out of a sample once the process has given up its memory."""
    shutil.copy(shutil.which("dd"), workdir / "large")
    group = make_group("large.service")
    push = start_push(profiler, mock_store.url, frequency=999)

    def has_sampled_an_exit():
        spawn(*in_group(group, "exec ./large if=/dev/zero of=/dev/null bs=64M count=1")).finish()
        return any(b"exit_mmap" in part.text for part in mock_store.select(exe="large"))

    wait_until(has_sampled_an_exit, "samples of an exit")
    stop_push(push)

    assert mock_store.values("unit", exe="large") == {("large.service",)}


@pytest.mark.parametrize("version", [pytest.param(2, marks=pytest.mark.kernel), 1])
def test_processes_that_are_gone_before_they_are_read_have_their_labels(
    version, make_group, hotline, mock_store, workload, spawn
):
    programs = [workload("split.c", name=name) for name in ("a_program_with_a_long_name", "brief")]
    group = make_group("user@7.service/app.slice/build.service", version)
    spawner = spawn(
        *in_group(group, f"read _; exec {workload('spawner.c')} 150 {programs[0]} ./brief")
    )
    wait_until((group / "cgroup.procs").read_text, "the shell to move")
    push = start_push(hotline, mock_store.url, frequency=999)
    push.signal(19)
    spawner.proceed()
    spawner.wait_for("halfway")
    push.signal(18)
    stop_push(push)
    spawner.finish()

    for program in programs:
        assert mock_store.samples(exe=program.name) > 10
        assert mock_store.values("unit", "container", exe=program.name) == {("build.service", None)}
    # In a PID namespace, a process has no id in the last moments of its exit.
    unknown = mock_store.samples(unit="build.service", exe="[unknown]")
    assert unknown < mock_store.samples(unit="build.service") / 10


def test_gone_process_is_named_from_the_files_that_its_parent_sees(
    hotline, mock_store, workload, spawn, workdir
):
    """As a short command in a container is. The host has nothing at its path."""
    machine.require_programs("unshare")
    workload("split.c", name="brief")
    (workdir / "own").mkdir()
    # With their files known already, nothing else makes push look at the parent.
    spawn("unshare", "--fork", "sh", "-c", "echo ready; read _").wait_for("ready")
    push = start_push(hotline, mock_store.url)
    push.signal(19)
    script = f"mount -t tmpfs own own && cp brief own && (own/brief {BURN_MS}; :) && echo gone"
    spawn("unshare", "-m", "sh", "-c", f"{script}; read _").wait_for("gone")
    push.signal(18)
    stop_push(push)

    assert any(b"sixty" in part.text for part in mock_store.select(exe="brief"))


def test_in_a_pid_namespace_it_keeps_no_mappings_of_those_outside(
    hotline, mock_store, workload, spawn
):
    """They all have the id 0, so their mappings would be mixed, and their files held."""
    machine.require_programs("unshare")
    program = workload("split.c", name="outsider")
    inside = ["unshare", "--pid", "--fork", "--mount-proc"]
    push = start_push(hotline, mock_store.url, prefix=inside)
    spawn(workload("split.c"), 120000)
    wait_until(lambda: mock_store.samples(exe="[unknown]"), "samples from outside")
    spawn(program, 120000)
    started = time.time()
    wait_until(lambda: mock_store.parts[-1].until > started + 1, "a later batch")

    assert str(program) not in open_files(*push.children())


@pytest.mark.kernel
def test_group_that_came_and_went_unseen_is_named(make_group, hotline, mock_store, workload, spawn):
    program = workload("split.c", name="passing")
    make_group("kubepods")
    push = start_push(hotline, mock_store.url)
    push.signal(19)
    group = make_group(f"kubepods/pod1/{ID}")
    spawn(*in_group(group, f"exec {program} {BURN_MS}")).finish()
    wait_until(lambda: remove_group(group), "the group to empty")
    push.signal(18)
    stop_push(push)

    assert mock_store.values("container", "unit", exe="passing") == {(ID, None)}


@pytest.mark.parametrize("version", [2, 1])
def test_label_follows_a_move(version, make_group, hotline, mock_store, workload, spawn):
    first, second = (make_group(f"libpod-{id_}.scope", version) for id_ in (ID, OTHER_ID))
    push = start_push(hotline, mock_store.url)
    moved = spawn(*in_group(first, f"exec {workload('split.c', name='moved')} 120000"))
    wait_until(lambda: mock_store.samples(exe="moved", container=ID), "samples in the first")
    (second / "cgroup.procs").write_text(str(moved.pid))
    wait_until(lambda: mock_store.samples(exe="moved", container=OTHER_ID), "some in the second")
    moved.signal(9)
    stop_push(push)

    assert mock_store.values("container", exe="moved") == {(ID,), (OTHER_ID,)}
    left = min(part.since for part in mock_store.select(exe="moved", container=OTHER_ID))
    assert all(part.since <= left for part in mock_store.select(exe="moved", container=ID))


def test_reused_pid_gets_labels_of_its_own(make_group, binary, mock_store, workload, spawn):
    """In a PID namespace, where the next id can be chosen without troubling the machine."""
    machine.require_programs("unshare")
    runs = ""
    for name in ("first", "second"):
        _, _, script = in_group(
            make_group(f"{name}.service"), f"echo $$ && exec ./{name} {BURN_MS}"
        )
        workload("split.c", name=name).with_suffix(".sh").write_text(script)
        runs += f"echo 499 >/proc/sys/kernel/ns_last_pid; sh {name}.sh;"
    script = f"""{binary} push --to {mock_store.url} --spool spool -F 199 & read _
        kill -STOP $!; {runs} kill -CONT $!; kill $!; wait $!"""
    shell = spawn("unshare", "--pid", "--fork", "--mount-proc", "sh", "-c", script)
    shell.wait_for("pushing ").finish()

    assert shell.stdout.split().count("500") == 2
    assert mock_store.values("unit", exe="first") == {("first.service",)}
    assert mock_store.values("unit", exe="second") == {("second.service",)}


def test_program_that_ran_before_and_was_deleted_keeps_its_name(
    hotline, mock_store, workload, spawn
):
    program = workload("split.c", name="upgraded")
    running = spawn(program, 120000)
    program.unlink()
    push = start_push(hotline, mock_store.url, "--label", "host=web-1")
    wait_until(lambda: mock_store.samples(exe="upgraded"), "its samples")
    running.signal(9)
    stop_push(push)

    assert mock_store.values("host") == {("web-1",)}


@pytest.mark.parametrize("flags", [["-static"], []])
def test_program_whose_path_is_too_long_to_tell_is_sent_while_it_runs(
    flags, make_group, hotline, mock_store, workload, spawn
):
    program = workload("split.c", flags=flags)
    push = start_push(hotline, mock_store.url)
    descend = f"for _ in $(seq 20); do mkdir {'d' * 250} && cd -P {'d' * 250}; done"
    script = f"{{ {descend}; cp {program} deep && exec ./deep 120000; }}"
    running = spawn(*in_group(make_group("deep.service"), script))

    def count():
        return mock_store.samples(unit="deep.service", exe="[unknown]")

    wait_until(lambda: count() > 50, "its samples")
    assert running.returncode is None
    running.signal(9)
    stop_push(push)


@pytest.mark.kernel
def test_kernel_threads_have_a_label_and_idle_time_is_left_out(profiler, mock_store, spawn):
    """The kernel takes a network namespace apart on a thread of its own."""
    machine.require_programs("unshare")
    push = start_push(profiler, mock_store.url + "?threads=true", frequency=999)
    is_outermost = Path("/proc/self/ns/pid").stat().st_ino == 0xEFFFFFFC
    label = "[kernel]" if is_outermost else "[unknown]"

    def has_samples():
        spawn(shutil.which("unshare"), "--net", "true").finish()
        return any(b"worker_thread" in part.text for part in mock_store.select(exe=label))

    wait_until(has_samples, "samples of a kernel thread")
    stop_push(push)

    assert not any(b"swapper/" in part.text for part in mock_store.parts)
