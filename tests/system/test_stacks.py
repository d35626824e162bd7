"""Whole stacks without frame pointers, and an honest mark on those that are not whole."""

import errno
from collections import Counter

import pytest
from checks import assert_all, assert_chain, assert_rooted, assert_sampled, summary
from harness import weight
from machine import needs_root, require_programs
from workloads import BURN_MS, WARM_UP_MS

EDGES = ("edges.c", "edges_asm.S")
LINKERS = {"bfd": "ld.bfd", "lld": "ld.lld", "mold": "ld.mold"}


def link_with(linker):
    require_programs(LINKERS[linker])
    return f"-fuse-ld={linker}"


@pytest.fixture
def record_edge(profiler, workload):
    def record(kind, milliseconds=2 * BURN_MS):
        return profiler.record("--", workload(*EDGES), milliseconds, kind)

    return record


@pytest.fixture
def record_deep(profiler, workload):
    def record(depth, frame_bytes):
        program = workload("deep.c", flags=[f"-DFRAME_BYTES={frame_bytes}"])
        return profiler.record("--", program, WARM_UP_MS, BURN_MS, depth)

    return record


def assert_marked(recording, stacks, reason):
    """The stacks are marked as cut, counted under `reason`, and the report says so."""
    report = recording.json()
    assert stacks
    assert all(stack.truncated for stack in stacks), summary(stacks)
    assert report["truncated"] == weight(s for s in recording.stacks() if s.truncated)
    assert report["truncated"] == sum(report["truncated_by_reason"].values())
    assert report["truncated_by_reason"].get(reason, 0) > weight(stacks) / 2
    assert "truncated" in recording.report().stdout + recording.report().stderr


@pytest.mark.parametrize("linker", LINKERS)
@pytest.mark.parametrize("layout", ["-pie", "-no-pie", "-static", "-static-pie"])
def test_s1_every_linker_and_layout_gives_the_same_stack(profiler, workload, linker, layout):
    program = workload("chain.c", flags=[link_with(linker), layout])

    assert_chain(profiler.record("--", program, BURN_MS))


def test_program_with_only_debug_frame_is_unwound(profiler, workload):
    program = workload("chain.c", flags=["-g", "-fno-asynchronous-unwind-tables"])

    assert_chain(profiler.record("--", program, BURN_MS))


@needs_root
@pytest.mark.kernel
def test_kernel_frames_continue_the_user_stack(profiler, workload):
    recording = profiler.record("--", workload("events.c"), "kernel-ms", BURN_MS)

    stacks = assert_sampled(recording, "stay_in_kernel", BURN_MS)
    assert_rooted(stacks, "main", "stay_in_kernel")
    assert all(stack.frames == stack.user + stack.kernel for stack in stacks)
    reading = [stack for stack in stacks if "vfs_read_[k]" in stack.kernel]
    assert weight(reading) > weight(stacks) / 2, summary(stacks)
    assert all("read" in stack.user[-1] for stack in reading)
    heaviest = max(reading, key=lambda stack: stack.weight)
    assert heaviest.kernel[0].startswith("entry_SYSCALL_64")


@pytest.mark.kernel
@pytest.mark.parametrize("stack_kind", ["same", "alternate"])
def test_s7_signal_handler_continues_into_the_interrupted_function(profiler, workload, stack_kind):
    recording = profiler.record("--", workload("handler.c"), WARM_UP_MS, BURN_MS, stack_kind)

    def is_whole(stack):
        return (
            stack.frames[0] == "_start"
            and stack.has_calls("main", "first", "interrupted")
            and stack.has_calls("on_signal", "in_handler")
            and stack.frames.index("on_signal") - stack.frames.index("interrupted") in (1, 2)
        )

    stacks = assert_sampled(recording, "in_handler", BURN_MS)
    short = [stack for stack in stacks if not is_whole(stack)]
    if short and (profiler.sampler, stack_kind) == ("perf", "alternate"):
        # The kernel copies one stack, so the interrupted one need not be in the sample.
        assert_marked(recording, short, "other-stack")
    else:
        assert_all(stacks, is_whole)


def test_s8_prologue_and_epilogue(record_edge):
    stacks = assert_sampled(record_edge("prologues"), "all_prologue", BURN_MS)

    assert_rooted(stacks, "main", "prologues", "all_prologue")


def test_s8_realigned_stack(record_edge):
    stacks = assert_sampled(record_edge("realignment"), "realigned", BURN_MS)

    assert_rooted(stacks, "main", "realignment", "realigned")


def test_s8_call_as_the_last_instruction(record_edge):
    stacks = assert_sampled(record_edge("last_call"), "never_returns", BURN_MS)

    assert_rooted(stacks, "main", "last_call", "ends_in_call", "never_returns")


@pytest.mark.parametrize(
    ("linker", "flags"),
    [("bfd", []), ("bfd", ["-Wl,-z,ibtplt,-z,now"]), ("lld", []), ("mold", [])],
    ids=["bfd", "bfd-ibt", "lld", "mold"],
)
def test_s8_plt_stub_is_named_and_has_its_caller(profiler, workload, linker, flags):
    command = [workload(*EDGES, flags=[link_with(linker), *flags]), BURN_MS, "plt_calls"]

    recording = profiler.record("-e", "page-faults", "-c", 1, "--", *command, frequency=None)

    assert_rooted(recording.through("labs@plt"), "main", "plt_calls", "fault_in_plt", "labs@plt")


@pytest.mark.kernel
def test_s8_vdso_is_named_and_has_its_caller(record_edge):
    recording = record_edge("vdso_calls", milliseconds=4 * BURN_MS)

    in_vdso = {row["name"] for row in recording.json()["functions"] if "vdso" in row["object"]}
    assert in_vdso & {"__vdso_time", "time"}
    stacks = [stack for stack in recording.stacks() if in_vdso.intersection(stack.frames)]
    assert weight(stacks) > weight(recording.through("vdso_calls")) / 10
    assert_rooted(stacks, "main", "vdso_calls")


@needs_root
@pytest.mark.kernel
def test_s8_vfork_keeps_its_return_address_in_a_register(record_edge):
    recording = record_edge("vforks")

    stacks = [s for s in recording.stacks() if s.user and s.user[-1].endswith("vfork")]
    assert_rooted(stacks, "main", "vforks", "vfork_once")


@pytest.mark.parametrize(
    ("depth", "frame_bytes"),
    [(700, 8), pytest.param(1100, 200, marks=pytest.mark.kernel), (1, 100_000)],
    ids=["700 deep", "1100 deep in 240 KB", "100 KB frame"],
)
def test_s12_large_stack_is_whole_or_with_perf_marked(profiler, record_deep, depth, frame_bytes):
    recording = record_deep(depth, frame_bytes)

    stacks = assert_sampled(recording, "bottom", BURN_MS)
    if profiler.sampler == "perf" and depth * frame_bytes > 65536:
        assert_marked(recording, stacks, "copy-limit")
    else:
        assert_rooted(stacks, "main", *["recurse"] * depth, "bottom")
    assert recording.function("recurse")["total"] == weight(recording.through("recurse"))


def test_stack_beyond_the_depth_limit_is_marked_and_keeps_its_leaf(record_deep):
    recording = record_deep(20_000, 8)

    stacks = assert_sampled(recording, "bottom", BURN_MS)
    assert all(stack.truncated for stack in stacks)
    assert all(Counter(stack.frames)["recurse"] >= 1023 for stack in stacks)
    assert {"depth-limit", "copy-limit"} & set(recording.json()["truncated_by_reason"])


def test_code_without_unwind_information_is_never_a_false_root(record_edge):
    recording = record_edge("no_tables")

    stacks = assert_sampled(recording, "without_tables", BURN_MS)
    broken = [s for s in stacks if not s.has_calls("main", "no_tables", "without_tables")]
    assert_marked(recording, broken, "no-unwind-info")


@pytest.mark.kernel
def test_32_bit_program_is_marked_rather_than_unwound_wrongly(profiler, workload, spawn):
    flags = ["-m32", "-nostdlib", "-static", "-fno-pie", "-fno-stack-protector"]
    program = workload("i386.c", flags=flags)
    try:
        spawn(program).finish()
    except OSError as error:
        if error.errno != errno.ENOEXEC:
            raise
        pytest.skip("this kernel runs no 32-bit programs")

    recording = profiler.record("--", program)

    stacks = assert_sampled(recording, "leaf", 200)
    assert {stack.user for stack in stacks} == {("leaf",)}
    assert_marked(recording, stacks, "foreign-abi")
