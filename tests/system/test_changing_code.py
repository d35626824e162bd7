"""Names stay right while programs are replaced, unloaded, generated, or come and go."""

import os
import re
from pathlib import Path

import pytest
from binaries import as_another_build, write_program
from checks import assert_chain, assert_rooted, assert_sampled, summary
from harness import weight
from machine import needs_root, status_field
from workloads import BURN_MS, OTHER_BUILD, plugin_flags

JIT_ROUNDS = {
    "first_round": "first",
    "second_round": "added later",
    "third_round": "address reused",
}


def names_in_thread(recording, thread):
    return {name for stack in recording.stacks() if stack.thread == thread for name in stack.frames}


def assert_jit_rounds(recording):
    """A map has no times, so code whose address was reused may be known by its later name."""
    assert "superseded" not in recording.names()
    for caller, name in JIT_ROUNDS.items():
        stacks = assert_sampled(recording, caller, BURN_MS)
        assert_rooted(stacks, "main", caller)
        accepted = {name, "address reused"} if caller == "first_round" else {name}
        named = [stack for stack in stacks if stack.user[-1] in accepted]
        assert weight(named) > 0.8 * weight(stacks), summary(stacks)


@pytest.mark.parametrize("change", ["replaced", "deleted"])
@pytest.mark.parametrize("moment", ["before attaching", "after attaching"])
def test_s2_names_come_from_the_running_build(profiler, workload, spawn, change, moment):
    program = workload("chain.c")
    other = workload("chain.c", flags=OTHER_BUILD, name="other")
    process = spawn(program, BURN_MS).wait_for("ready")
    alter = {"replaced": lambda: other.rename(program), "deleted": program.unlink}[change]

    if moment == "before attaching":
        alter()
    recording = profiler.start_recording("-p", process.pid)
    if moment == "after attaching":
        alter()
    process.finish()

    assert_chain(recording.finish())
    assert "other_leaf" not in recording.names()


def test_s2_program_deleted_as_soon_as_it_exits_keeps_its_names(profiler, workload):
    program = workload("chain.c")

    assert_chain(profiler.record("--", "sh", "-c", f"{program} {2 * BURN_MS}; rm {program}"))


def test_s2_program_overwritten_in_place_lends_no_names_to_the_earlier_run(
    profiler, workload, workdir
):
    program = workload("chain.c")
    workload("chain.c", flags=OTHER_BUILD, name="other")
    for thread in ("before", "after"):
        (workdir / thread).symlink_to(program)

    recording = profiler.record(
        "--", "sh", "-c", f"./before {BURN_MS}; cat other > chain; ./after {BURN_MS}"
    )

    assert_chain(recording, "other_leaf")
    assert "other_leaf" not in names_in_thread(recording, "before")
    assert "leaf" not in names_in_thread(recording, "after")


@pytest.mark.kernel
def test_s6_library_loaded_where_another_was(profiler, workload):
    first = workload("plugin.c", flags=plugin_flags("leaf_one", 16), name="one.so")
    second = workload("plugin.c", flags=plugin_flags("leaf_two", 48), name="two.so")

    recording = profiler.record("--", workload("loader.c"), 2 * BURN_MS, first, second)

    assert len(set(re.findall(r"loaded at (\w+)", recording.recorder.stdout))) == 1
    for caller, leaf in (("use_first", "leaf_one"), ("use_second", "leaf_two")):
        stacks = assert_sampled(recording, leaf, 2 * BURN_MS)
        assert_rooted(stacks, "main", caller, "use", "plugin_run", leaf)


@pytest.mark.kernel
def test_s6_exec_of_another_program_at_the_same_address(profiler, workload):
    one, two = (
        workload("relay.c", flags=["-no-pie", f"-DLEAF=leaf_{name}"], name=name)
        for name in ("one", "two")
    )

    recording = profiler.record("--", *[one, BURN_MS / 4, two, BURN_MS / 4] * 4)

    for thread in ("one", "two"):
        stacks = assert_sampled(recording, f"leaf_{thread}", BURN_MS)
        assert_rooted(stacks, "main", f"leaf_{thread}")
        assert {stack.thread for stack in stacks} == {thread}


def test_s11_perf_map_grows_and_reuses_addresses(profiler, workload, spawn):
    process = spawn(workload("jit.c"), BURN_MS).wait_for("ready")

    try:
        recording = profiler.record_running(process)
    finally:
        Path(f"/tmp/perf-{process.pid}.map").unlink(missing_ok=True)

    assert_jit_rounds(recording)


@needs_root
@pytest.mark.kernel
def test_s11_perf_map_in_a_container_goes_by_the_inner_pid(profiler, workload):
    workload("jit.c")
    script = f"mount -t tmpfs none /tmp && cp jit /tmp && exec /tmp/jit {BURN_MS}"

    recording = profiler.record("--", "unshare", "--mount", "--pid", "--fork", "sh", "-c", script)

    assert_jit_rounds(recording)


def footprint(pid):
    """Open files, and kilobytes of private memory."""
    return len(os.listdir(f"/proc/{pid}/fd")), int(status_field(pid, "RssAnon").split()[0])


@pytest.mark.parametrize("distinct", [1, 2400], ids=["one program", "all different"])
def test_s13_thousands_of_short_processes(profiler, workload, workdir, distinct):
    batch = 1200
    image = workload("relay.c", flags=["-DLEAF=brief"]).read_bytes()
    programs = [f"./p{serial}" for serial in range(distinct)]
    for serial, program in enumerate(programs):
        write_program(workdir / program, as_another_build(image, serial))

    recording = profiler.start_recording(
        "--", workload("spawner.c"), batch, *programs, prefix=["prlimit", "--nofile=1024"]
    )
    recorder = recording.recorder
    _, memory_halfway = footprint(recorder.wait_for("halfway").pid)
    recorder.proceed()
    files, memory = footprint(recorder.wait_for("done").pid)
    recording.finish()

    assert files < 800
    assert memory - memory_halfway < 16 * 1024
    assert_rooted(assert_sampled(recording, "brief", 2 * batch * 0.5), "main", "brief")
    assert not [name for name in recording.names() if name.startswith("[unknown")]
