"""Stripped Go programs, from the distribution's compiler and from a current one."""

import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import go_programs
import pytest
from checks import assert_all, assert_chain, assert_sampled, summary
from languages import record_work, serve_work, share, trace_work
from machine import needs_bpf, needs_sampling, require_programs
from workloads import BURN_MS, FOREVER_MS, REPOSITORY, line_of

pytestmark = needs_sampling

ROOT = ("runtime.goexit", "runtime.main", "main.main")
PLAIN = (*ROOT, "main.outer", "main.middle", "main.inlined_[i]", "main.leaf")
INTO_C = ("main._Cfunc_c_outer", "runtime.cgocall", "runtime.asmcgocall")
SOURCE = "go_chains/main.go"
BUILD = Path(os.environ.get("HOTLINE", REPOSITORY / "build" / "hotline")).parent
NAME_CHECK = BUILD / "tests" / "name_check"

both_compilers = pytest.mark.parametrize("origin", ["debian", "conda"])


@pytest.fixture
def chains(workload_cache, workdir):
    def install(origin, linking="stripped"):
        return shutil.copy(go_programs.build(workload_cache, origin, linking), workdir)

    return install


@pytest.fixture
def start(chains, spawn):
    def start_program(origin, linking, *modes, milliseconds=BURN_MS):
        return spawn(chains(origin, linking), milliseconds, *modes).wait_for("ready")

    return start_program


def output_of(*command, **keywords):
    return subprocess.check_output(command, text=True, **keywords)


def undisturbed(stacks):
    """The runtime preempts with signals, whose stacks the perf sampler cannot always follow.

    A handler returns through a frame of its own, which with cgo is the C library's.
    """
    runtime = re.compile(
        "runtime.(sigtramp|cgoSigtramp|sigreturn|asyncPreempt|morestack)|__restore_rt"
    )
    return [stack for stack in stacks if not any(map(runtime.match, stack.frames))]


def goes_through_c(stack, caller):
    """The frame that is left out is cgo's wrapper, whose name has a hash in it."""
    start = (*ROOT, caller, *INTO_C)
    return stack.user[:7] == start and stack.user[8:10] == ("c_outer", "c_inner")


@both_compilers
def test_every_instruction_has_its_callers_and_inlined_calls(profiler, start, origin):
    recording = record_work(profiler, start(origin, "stripped", "plain", milliseconds=3 * BURN_MS))

    stacks = undisturbed(assert_sampled(recording, "main.middle", 2 * BURN_MS))
    assert_all(stacks, lambda stack: stack.user == PLAIN[: len(stack.user)])
    assert PLAIN in {stack.user for stack in stacks}
    assert not [name for name in recording.names() if name.startswith("[chains+")]
    row = recording.function("main.inlined")
    assert row["file"].endswith(SOURCE)
    assert row["line"] == line_of(SOURCE, "calls leaf")


@pytest.mark.parametrize(
    ("origin", "linking"), [("debian", "big-endian 32-bit"), ("conda", "position-independent")]
)
def test_names_and_lines_without_sections_are_those_of_dwarf(chains, workdir, origin, linking):
    require_programs("llvm-objcopy", "llvm-symbolizer", "nm")
    program = chains(origin, linking)
    output_of("llvm-objcopy", "--strip-sections", program, workdir / "bare")
    symbols = re.findall(
        r"(?m)^(\w+) (\w+) T (?:main|os|time|runtime)\.", output_of("nm", "-S", program)
    )
    ranges = [(int(start, 16), int(size, 16)) for start, size in symbols]
    addresses = "".join(f"{start + n:#x}\n" for start, size in ranges for n in range(0, size, 100))

    _, *answers = output_of(NAME_CHECK, workdir / "bare", input=addresses).splitlines()

    listing = output_of("llvm-symbolizer", "--output-style=JSON", "-e", program, input=addresses)
    places = [json.loads(line)["Symbol"] for line in listing.splitlines()]
    assert sum(len(calls) > 1 for calls in places) > 100, "little is inlined"
    for answer, calls in zip(answers, places, strict=True):
        # DWARF has no line for some of the code that the compiler makes up.
        if line := calls[0]["Line"]:
            assert answer == f"{calls[-1]['FunctionName'].removesuffix('.abi0')} {line}"


@pytest.mark.kernel
@both_compilers
def test_stacks_go_from_go_into_c(profiler, start, origin):
    recording = record_work(profiler, start(origin, "cgo", "c"))

    stacks = undisturbed(assert_sampled(recording, "c_inner", BURN_MS))
    assert_all(stacks, lambda stack: goes_through_c(stack, "main.callC"))


@needs_bpf
@both_compilers
def test_stacks_go_through_c_and_back(hotline, start, origin):
    recording = record_work(hotline, start(origin, "cgo", "callback"), "--sampler", "bpf")

    stacks = undisturbed(assert_sampled(recording, "main.outer", BURN_MS))
    assert_all(
        stacks,
        lambda stack: (
            goes_through_c(stack, "main.callBack")
            and stack.has_calls("main.calledBack", "main.outer")
        ),
    )


def test_call_back_is_marked_as_cut_where_the_c_stack_was_not_copied(hotline, start):
    recording = record_work(hotline, start("debian", "cgo", "callback"), "--sampler", "perf")

    stacks = undisturbed(assert_sampled(recording, "main.outer", BURN_MS))
    assert all(stack.truncated or goes_through_c(stack, "main.callBack") for stack in stacks)
    assert all(stack.has_calls("main.calledBack", "main.outer") for stack in stacks)


@both_compilers
def test_work_on_the_threads_own_stack_belongs_to_its_goroutine(profiler, start, origin):
    recording = record_work(profiler, start(origin, "stripped", "clock", "system"))

    for leaf, calls in (
        ("time.now", ("main.readClock", "time.Now")),
        ("runtime.Stack.func1", ("main.readStats", "runtime.Stack", "runtime.systemstack")),
    ):
        stacks = undisturbed(assert_sampled(recording, leaf, BURN_MS / 2))
        whole = [stack for stack in stacks if stack.user[: 3 + len(calls)] == ROOT + calls]
        assert share(stacks, whole.__contains__) > 0.9, summary(stacks)


@needs_bpf
@both_compilers
def test_growing_a_stack_belongs_to_the_goroutine(hotline, start, origin):
    recording = record_work(hotline, start(origin, "stripped", "grow"), "--sampler", "bpf")

    stacks = assert_sampled(recording, "runtime.copystack", BURN_MS / 5)
    calls = ("main.descend", "runtime.morestack", "runtime.newstack")
    assert share(stacks, lambda s: s.frames[0] == ROOT[0] and s.has_calls(*calls)) > 0.9


@needs_bpf
@pytest.mark.kernel
@both_compilers
def test_ustack_goes_through_cgo_from_the_first_stack_on(hotline, start, origin):
    _, stacks = trace_work(hotline, start(origin, "cgo", "c", "plain"))

    in_c = [stack for stack in undisturbed(stacks) if "c_inner" in stack.user]
    in_go = [stack for stack in undisturbed(stacks) if "main.middle" in stack.user]
    assert share(in_c, lambda stack: goes_through_c(stack, "main.callC")) == 1, summary(in_c)
    assert share(in_go, lambda stack: stack.user == PLAIN[: len(stack.user)]) == 1, summary(in_go)


@needs_bpf
def test_blocked_goroutine_has_its_stack(hotline, start):
    process = start("conda", "stripped")
    recording = hotline.record("-p", process.pid, "--mode", "off-cpu", "-d", 0.2, frequency=None)

    assert_all(recording.through("main.checkpoint"), lambda stack: stack.frames[:3] == ROOT)


def test_devices_stripped_program_is_named_on_the_server(device, start, workdir):
    process = start("debian", "stripped", "plain", milliseconds=3 * BURN_MS)
    (workdir / "chains").unlink()

    rows, _ = serve_work(device, process)

    assert rows["main.outer"]["total"] >= rows["main.inlined"]["total"] > 0
    assert rows["main.inlined"]["line"] == line_of(SOURCE, "calls leaf")


def test_top_shows_functions_and_lines(terminal, start):
    process = start("debian", "stripped", "plain", milliseconds=FOREVER_MS)
    process.proceed()

    terminal.top(process.pid).wait_for(r"main\.middle +main\.go:\d+")


def test_table_that_cannot_be_read_gives_a_notice(hotline, workload, workdir):
    (workdir / "table").write_bytes(bytes(64))
    program = workload("chain.c", flags=["-fno-omit-frame-pointer"])
    output_of("objcopy", "--add-section", ".gopclntab=table", program, cwd=workdir)

    recording = hotline.record("--", program, BURN_MS)

    assert_chain(recording)
    assert recording.recorder.stderr.count("function table that hotline cannot read") == 1
