"""What gets recorded: a command, a process, a cgroup or the whole system."""

import os
import signal
from pathlib import Path

import pytest
from checks import assert_chain, assert_rooted, assert_sampled, assert_thread_rooted
from machine import CAN_USE_BPF, needs_root, needs_sampling
from workloads import BURN_MS, FOREVER_MS, OTHER_BUILD, plugin_flags

FREESTANDING = ["-nostdlib", "-static"]


@pytest.fixture
def bystander(workload, spawn):
    """A busy process, in `other_leaf`, that is no part of the target."""
    process = spawn(workload("chain.c", flags=OTHER_BUILD, name="bystander"), FOREVER_MS)
    process.wait_for("ready").proceed()
    return process


def assert_family(recording):
    for thread in ("early", "late"):
        stacks = assert_sampled(recording, f"{thread}_thread", BURN_MS)
        assert_thread_rooted(stacks, f"{thread}_thread")
        assert max(stacks, key=lambda stack: stack.weight).thread == thread
    for function in ("in_child", "in_grandchild"):
        assert_rooted(assert_sampled(recording, function, BURN_MS), "main", function)


@pytest.mark.kernel
def test_command_is_recorded_with_its_threads_and_descendants(profiler, workload, bystander):
    recording = profiler.record("--", workload("family.c"), BURN_MS)

    assert_family(recording)
    assert bystander.pid not in {thread["pid"] for thread in recording.json()["threads"]}


@needs_root
@pytest.mark.kernel
@pytest.mark.parametrize("shell", [False, True], ids=["command", "children"])
def test_recording_starts_at_the_first_instruction(profiler, workload, shell):
    program = workload("first_call.S", flags=FREESTANDING)
    command = ["sh", "-c", f"{program}; {program}; {program}"] if shell else [program]

    recording = profiler.record(
        "-e", "syscalls:sys_enter_sched_get_priority_max", "--", *command, frequency=None
    )

    assert recording.json()["samples"] == (3 if shell else 1)
    assert {(s.thread, s.truncated, s.user) for s in recording.stacks()} == {
        ("first_call", False, ("_start",))
    }


@pytest.mark.kernel
def test_s5_process_is_recorded_with_later_threads_and_children(
    profiler, workload, spawn, bystander
):
    family = spawn(workload("family.c"), BURN_MS).wait_for("ready")

    recording = profiler.record_running(family)

    assert_family(recording)
    pids = {thread["pid"] for thread in recording.json()["threads"]}
    assert family.pid in pids
    assert bystander.pid not in pids
    assert len(pids) == 3


@pytest.mark.kernel
@pytest.mark.parametrize("attach_when", ["main lives", "main is gone"])
def test_s5_threads_outlive_the_main_thread(profiler, workload, spawn, attach_when):
    plugin = workload("plugin.c", flags=plugin_flags("plugin_leaf"))
    process = spawn(workload("leaderless.c"), BURN_MS, plugin)
    if attach_when == "main is gone":
        process.proceed()

    recording = profiler.record_running(process.wait_for(attach_when))

    assert_thread_rooted(assert_sampled(recording, "survivor", BURN_MS), "survivor")
    in_plugin = assert_sampled(recording, "plugin_leaf", BURN_MS)
    assert_thread_rooted(in_plugin, "successor", "plugin_run", "plugin_leaf")


@needs_root
@pytest.mark.kernel
def test_cgroup_is_recorded_with_nested_groups_and_newcomers(
    cgroup, profiler, workload, spawn, bystander
):
    member = spawn(workload("chain.c"), BURN_MS).wait_for("ready")
    (cgroup / "cgroup.procs").write_text(str(member.pid))
    recording = profiler.start_recording("--cgroup", cgroup)

    newcomer = spawn(workload("phases.c"), BURN_MS).wait_for("ready")
    (cgroup / "nested" / "cgroup.procs").write_text(str(newcomer.pid))
    member.finish()
    newcomer.finish()
    recording.recorder.signal(signal.SIGINT)
    recording.finish()

    assert_chain(recording)
    assert_rooted(assert_sampled(recording, "second_phase", BURN_MS), "main", "second_phase")
    assert {thread["pid"] for thread in recording.json()["threads"]} == {member.pid, newcomer.pid}


@needs_root
@pytest.mark.kernel
def test_whole_system_is_recorded_with_old_and_new_processes(profiler, workload, spawn):
    old = spawn(workload("chain.c", name=f"old{os.getpid()}"), BURN_MS).wait_for("ready")
    new = workload("chain.c", name=f"new{os.getpid()}")
    recording = profiler.start_recording("-a")

    old.finish()
    spawn(new, BURN_MS).finish()
    recording.recorder.signal(signal.SIGINT)
    recording.finish()

    for thread in (f"old{os.getpid()}", new.name):
        stacks = [stack for stack in recording.through("leaf") if stack.thread == thread]
        assert_rooted(stacks, "main", "outer", "middle", "leaf")


@needs_root
def test_exiting_processes_keep_their_ids_to_the_end(profiler, workload):
    limit = int(Path("/proc/sys/kernel/pid_max").read_text())
    command = [workload("spawner.c"), 500, workload("first_call.S", flags=FREESTANDING)]

    recording = profiler.record("-e", "sched:sched_switch", "--", *command, frequency=None)

    threads = recording.json()["threads"]
    assert "first_call" in {thread["name"] for thread in threads}
    assert [t for t in threads if not (0 < t["pid"] <= limit and 0 < t["tid"] <= limit)] == []


@needs_sampling
@pytest.mark.kernel
def test_defaults_pick_the_best_sampler_and_say_which(hotline, workload):
    sampler = "bpf" if CAN_USE_BPF else "perf"

    recorder = hotline.run("record", workload("chain.c"), BURN_MS)

    lines = recorder.stderr.splitlines()
    (announcement,) = (line for line in lines if line.startswith("hotline: recording"))
    assert sampler in announcement
    assert any(line.startswith("hotline: wrote") for line in lines)
    assert "leaf" in hotline.run("report").stdout
    report = hotline.open("hotline.rec").json()
    assert report["event"] == "cpu-clock"
    assert report["complete"]
    assert report["properties"]["sampler"] == sampler
    assert int(report["properties"]["frequency"]) == 499
    assert report["properties"]["kernel"] == os.uname().release
