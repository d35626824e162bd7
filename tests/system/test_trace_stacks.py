"""`ustack`, `kstack`, `usym` and `func`, in programs built without frame pointers."""

import re
import signal
import subprocess
from collections import Counter
from pathlib import Path

import pytest
from harness import Stack
from machine import IN_GUEST, needs_bpf, require_programs
from processes import open_files, wait_until
from tracing import lines_of, numbers_in, start_tracing, trace
from workloads import BURN_MS, OTHER_BUILD, line_of

pytestmark = needs_bpf

SYSCALL = "sched_get_priority_min"
CALL = f"tracepoint:syscalls:sys_enter_{SYSCALL}"
COUNT_CALLS = f"{CALL} {{ @[ustack] = count(); }}"
BARE = "config = { show_debug_info = false } "
CONTAINER = ["unshare", "--mount", "--pid", "--fork", "--kill-child", "--mount-proc"]
in_guest_only = pytest.mark.skipif(not IN_GUEST, reason="needs kprobes: use scripts/guest")


@pytest.fixture
def callers(workload):
    return workload("callers.c")


def folded(tracer):
    assert "WARNING" not in tracer.stderr
    return [Stack.parse(line) for line in lines_of(tracer) if line.startswith("@")]


def fold(hotline, script, command, **keywords):
    return folded(trace(hotline, script, "-f", "folded", "-c", command, **keywords))


def stop(tracer):
    tracer.signal(signal.SIGINT)
    return tracer.finish()


def paths(stacks, first="main", last="middle"):
    """How often each path between two functions was taken, in stacks that reach their root."""
    counts = Counter()
    for stack in stacks:
        assert not stack.truncated and re.search("_start|clone", stack.user[0]), stack
        counts[stack.user[stack.user.index(first) : stack.user.index(last) + 1]] += stack.weight
    return counts


def both_ways(count, *outer, leaf=()):
    return {
        (*outer, "both", "left", "middle", *leaf): count,
        (*outer, "both", "right", "middle", *leaf): 2 * count,
    }


def first_stack(hotline, expression, program="./callers", config="", **keywords):
    script = (
        f"{config} uprobe:{program}:hit {{ if (!@done) {{ print({expression}); }} @done = 1; }}"
    )
    tracer = trace(hotline, script, "-c", f"{program} 1", **keywords)
    return [line.strip() for line in lines_of(tracer) if not line.startswith("@")]


def symbol_address(program, name):
    listing = subprocess.check_output(["nm", program], text=True)
    return int(re.search(rf"^(\w+) . {name}$", listing, re.MULTILINE)[1], 16)


@pytest.mark.kernel
@pytest.mark.parametrize(
    "probe",
    [
        "uprobe:./callers:hit",
        "uretprobe:./callers:hit",
        CALL,
        "rawtracepoint:sys_enter /pid == cpid && arg1 == 147/",
        pytest.param(f"kprobe:__x64_sys_{SYSCALL}", marks=in_guest_only),
        pytest.param(f"fentry:__x64_sys_{SYSCALL}", marks=in_guest_only),
    ],
    ids=lambda probe: probe.partition(":")[0],
)
def test_every_call_has_its_whole_stack(hotline, callers, probe):
    stacks = fold(hotline, f"{BARE} {probe} {{ @[ustack] = count(); }}", "./callers 100")

    assert paths(stacks) == both_ways(100, "main")


@pytest.mark.kernel
def test_timer_has_whole_stacks(hotline, workload):
    workload("chain.c")
    script = f"{BARE} profile:hz:499 /pid == cpid/ {{ @[ustack] = count(); }}"

    tracer = trace(hotline, script, "-f", "folded", "-c", f"./chain {BURN_MS}")

    stacks = [Stack.parse(line) for line in lines_of(tracer) if ";leaf" in line]
    assert stacks
    assert all(stack.frames[0] == "_start" and "main" in stack.frames for stack in stacks)


def test_begin_has_the_tracers_own_stacks(hotline):
    script = "begin { @[ustack, kstack] = count(); }"

    (stack,) = folded(trace(hotline, script, "-f", "folded"))

    assert stack.user[0] == "_start" and "main" in stack.user
    assert stack.kernel[0].startswith("entry_SYSCALL_64")
    assert not any("trace_kernel_stack" in frame for frame in stack.kernel)


def test_t11_first_instruction_has_its_direct_caller(hotline, callers):
    lines = first_stack(hotline, "ustack(4)")

    assert lines[0] == "hit+0"
    assert [line.partition("+")[0] for line in lines] == ["hit", "middle", "left", "both"]


@pytest.mark.kernel
def test_return_probes_hide_no_caller(hotline, callers):
    script = f"uretprobe:./callers:middle, uretprobe:./callers:left {{ }} {COUNT_CALLS}"

    assert paths(fold(hotline, script, "./callers 100")) == both_ways(100, "main")


def test_hot_probe_in_a_new_process_fills_neither_map_nor_ring(hotline, callers):
    tracer = trace(
        hotline, f"config = {{ max_map_keys = 64 }} {COUNT_CALLS}", "-c", "./callers 1e5"
    )

    assert numbers_in(tracer.stdout, r"^\]: (\d+)$") == [100_000, 200_000]
    assert "WARNING" not in tracer.stderr


def test_stacks_are_told_apart_in_the_kernel(hotline, callers):
    script = f"""{CALL} {{
        $stack = ustack;
        if (++@calls > 290000) {{
            @same[$stack == @last] = count();
            @depth[len($stack)] = count();
        }}
        @last = $stack;
    }}
    end {{ clear(@last); }}"""

    output = trace(hotline, script, "-c", "./callers 1e5").stdout

    assert "@same[true]: 3334\n" in output and "@same[false]: 6666\n" in output
    # From _start: two functions of libc, main, both, left or right, middle, hit and the call.
    assert "@depth[9]: 10000\n" in output


def test_thread_is_walked_to_its_start(hotline, callers):
    stacks = fold(hotline, COUNT_CALLS, "./callers 100 thread")

    assert paths(stacks, first="in_thread") == both_ways(100, "in_thread")


@pytest.mark.parametrize("place", ["handler", "alternate"])
@pytest.mark.parametrize("count", [1, 20_000])
def test_signal_handler_continues_into_what_it_interrupted(hotline, callers, place, count):
    stacks = fold(hotline, COUNT_CALLS, f"./callers {count} {place}")

    assert paths(stacks, first="on_signal") == both_ways(count, "on_signal")
    assert all(stack.has_calls("main", "interrupted") for stack in stacks)


@pytest.mark.parametrize(("stack", "depth"), [("ustack", 1024), ("ustack(100)", 100)])
def test_limit_keeps_the_innermost_frames(hotline, callers, stack, depth):
    stacks = fold(hotline, f"{CALL} {{ @[{stack}] = count(); }}", "./callers 1000 deep 1500")

    assert sorted(stack.weight for stack in stacks) == [1000, 2000]
    assert {stack.frames.count("recurse") for stack in stacks} == {depth - 5}


def test_stack_is_taken_inside_nested_loops(hotline, callers):
    script = f"{CALL} {{ for ($i : 0..2) {{ for ($j : 0..3) {{ @[ustack] = count(); }} }} }}"

    assert paths(fold(hotline, script, "./callers 10")) == both_ways(60, "main")


def test_processes_that_start_later_and_live_a_moment(hotline, callers, spawn):
    tracer = start_tracing(hotline, COUNT_CALLS, "-f", "folded")

    spawn("sh", "-c", "for i in $(seq 200); do ./callers 1; done").finish()

    assert paths(folded(stop(tracer))) == both_ways(200, "main")


def test_attached_process_is_named_after_its_file_is_deleted(hotline, callers, spawn):
    process = spawn(callers, 100, "waiting").wait_for("ready")
    callers.unlink()

    tracer = start_tracing(hotline, COUNT_CALLS, "-f", "folded", "-p", process.pid)
    process.finish()

    assert paths(folded(tracer.finish())) == both_ways(100, "main")


def test_each_program_of_a_process_keeps_its_own_names(hotline, workload):
    workload("callers.c", flags=["-no-pie"])
    workload("callers.c", flags=["-no-pie", *OTHER_BUILD], name="other")

    stacks = fold(hotline, COUNT_CALLS, "./callers 10 exec ./other 7")

    leaves = Counter()
    for stack in stacks:
        leaves[stack.frames[-2]] += stack.weight
    assert leaves == {"hit": 30, "other_leaf": 21}


def test_replaced_program_keeps_its_names(hotline, workload, callers, spawn):
    tracer = start_tracing(hotline, f"{CALL} {{ @[ustack] = count(); print(ustack(2)); }}")

    spawn(callers, 1).finish()
    tracer.wait_for("hit+")
    workload("callers.c", flags=OTHER_BUILD, name="other").rename(callers)
    spawn(callers, 1).finish()

    printed_map = stop(tracer).stdout.partition("@[")[2]
    assert printed_map.count(" hit+") == printed_map.count(" other_leaf+") == 2


def test_library_that_takes_anothers_place_has_its_own_rules_and_names(hotline, workload, callers):
    for name, frame_bytes in ("first", 16), ("second", 48):
        flags = ["-shared", "-fPIC", "-DLIBRARY", f"-DLEAF={name}", f"-DFRAME_BYTES={frame_bytes}"]
        workload("callers.c", flags=flags, name=f"{name}.so")

    stacks = fold(hotline, COUNT_CALLS, "./callers 10000 libraries ./first.so ./second.so")

    for name in "first", "second":
        found = paths([stack for stack in stacks if name in stack.frames], last=name)
        assert found == both_ways(10_000, "main", "use_library", leaf=[name])


def test_process_in_a_container_is_named_from_its_own_file(hotline, workload, callers, spawn):
    own = workload("callers.c", flags=OTHER_BUILD, name="own")
    tracer = start_tracing(hotline, f"{CALL} {{ print(ustack(3)); }}")

    command = f"mount --bind {own} {callers} && exec {callers} 1 waiting"
    process = spawn(*CONTAINER, "sh", "-c", command).wait_for("ready")
    wait_until(lambda: str(callers) in open_files(tracer.pid), "the program to be opened")
    process.finish()

    assert stop(tracer).stdout.count(" other_leaf+") == 3


@pytest.mark.kernel
def test_tracer_inside_a_container_sees_nested_ones(hotline, callers):
    command = "/usr/bin/unshare --pid --fork ./callers 100"

    stacks = fold(hotline, BARE + COUNT_CALLS, command, prefix=CONTAINER)

    assert paths(stacks) == both_ways(100, "main")


def test_t16_symbols_outlive_their_process(hotline, callers):
    script = 'uprobe:./callers:left { @function[func] = count(); @ip[usym(reg("ip"))] = count(); }'

    tracer = trace(hotline, script, "-c", "./callers 5")

    assert lines_of(tracer) == ["@function[left]: 5", "@ip[left]: 5"]


def test_addresses_outside_all_code_are_shown_as_numbers(hotline):
    assert lines_of(trace(hotline, "begin { print(usym(16)); print(ksym(255)); }")) == [
        "0x10",
        "0xff",
    ]


def test_modes_give_the_addresses_that_binutils_does(hotline, workload):
    require_programs("nm", "objdump", "readelf")
    program = workload("callers.c", flags=["-no-pie"])
    hit, middle = symbol_address(program, "hit"), symbol_address(program, "middle")
    code = subprocess.check_output(["objdump", "-d", program], text=True)
    back = int(re.search(r"call +\w+ <hit>\n +(\w+):", code)[1], 16)
    notes = subprocess.check_output(["readelf", "-n", program], text=True)
    build_id = re.search(r"Build ID: (\w+)", notes)[1]
    base = 0x400000

    assert first_stack(hotline, "ustack(2)") == ["hit+0", f"middle+{back - middle}"]
    assert first_stack(hotline, "ustack(raw, 2)") == [f"{hit:x}", f"{back:x}"]
    assert first_stack(hotline, "ustack(perf, 2)") == [
        f"{hit:x} hit+0 ({program})",
        f"{back:x} middle+{back - middle} ({program})",
    ]
    assert first_stack(hotline, "ustack(build_id, 2)") == [
        f"{build_id} {hit - base:#x}",
        f"{build_id} {back - base:#x}",
    ]


def test_debug_information_gives_the_line_of_each_call(hotline, workload):
    workload("callers.c", flags=["-g"])
    line = line_of("callers.c", "    LEAF();")

    assert re.fullmatch(rf"middle\+\d+@/.*/callers.c:{line}", first_stack(hotline, "ustack(2)")[1])
    assert re.fullmatch(r"middle\+\d+", first_stack(hotline, "ustack(2)", config=BARE)[1])


def test_inlined_functions_have_lines_of_their_own(hotline, workload):
    workload("inlined.c", flags=["-g"])
    script = (
        "uprobe:./inlined:cpu_milliseconds { print(ustack(2)); print(ustack(perf, 2)); exit(); }"
    )

    output = trace(hotline, script, "-c", "./inlined 1").stdout

    assert re.search(
        r"\[inlined\] inlined_inner@\S+:\d+\s+\[inlined\] inlined_outer@\S+:\d+\s+host\+\d+@",
        output,
    )
    assert re.search(
        r"(\w+) inlined_inner \(inlined\)\s+\1 inlined_outer \(inlined\)\s+\1 host", output
    )


@pytest.mark.parametrize("demangles", [True, False])
def test_cpp_names_are_as_cppfilt_gives_them(hotline, workload, demangles):
    require_programs("c++filt")
    workload("mangled.cc")
    symbol = "_ZNK8geometry4GridIiLi2EEclEi"
    name = subprocess.check_output(["c++filt", symbol], text=True).strip() if demangles else symbol
    script = f"uprobe:./mangled:{symbol} {{ print(func); print(ustack(1)); }}"

    tracer = trace(
        hotline, script, "-c", "./mangled 0", env={"BPFTRACE_CPP_DEMANGLE": str(int(demangles))}
    )

    assert [line.strip() for line in lines_of(tracer)] == [name, f"{name}+0"]


def test_generated_code_is_named_from_its_perf_map(hotline, workload, spawn, request):
    process = spawn(workload("jit.c"), BURN_MS).wait_for("ready")
    request.addfinalizer(lambda: Path(f"/tmp/perf-{process.pid}.map").unlink(missing_ok=True))
    script = f"profile:hz:499 /pid == {process.pid}/ {{ @[ustack] = count(); }}"

    tracer = start_tracing(hotline, script, "-f", "folded")
    process.finish()

    assert ";main;second_round;added later " in stop(tracer).stdout


def test_stack_that_is_cut_short_is_marked_and_counted(hotline, workload):
    workload("edges.c", "edges_asm.S")
    script = "profile:hz:499 /pid == cpid/ { @[ustack] = count(); }"

    tracer = trace(hotline, script, "-f", "folded", "-c", f"./edges {BURN_MS} no_tables")

    assert re.search(r"^@;\[truncated\];without_tables \d+$", tracer.stdout, re.MULTILINE)
    assert re.search(r"WARNING: \d+ stacks? w\w+ cut short: code has neither", tracer.stderr)


@pytest.mark.kernel
def test_kernel_stack_has_the_offsets_of_kallsyms(hotline, callers):
    script = "tracepoint:sched:sched_process_exec /pid == cpid/ { print(kstack(perf)); }"

    lines = lines_of(trace(hotline, script, "-c", "./callers 1"))

    frames = [re.fullmatch(r"\t(\w+) (\S+)\+(\d+)", line).groups() for line in lines]
    assert "do_syscall_64" in [name for _, name, _ in frames]
    with open("/proc/kallsyms") as kallsyms:
        starts = {(int(line[:16], 16), line.split()[2]) for line in kallsyms}
    assert all((int(pc, 16) - int(offset), name) in starts for pc, name, offset in frames)


def test_stacks_that_find_the_ring_full_are_counted_as_lost(hotline, callers, spawn):
    script = f'{BARE} {COUNT_CALLS} {CALL} /!@calls++/ {{ warnf("%s", ustack); }}'
    tracer = start_tracing(hotline, script, "-f", "folded")
    # Once the program is known, each stack is walked in the kernel and takes 8 KB of the ring.
    spawn(callers, 1, "deep", 1000).finish()
    tracer.wait_for("recurse+")

    tracer.signal(signal.SIGSTOP)
    spawn("sh", "-c", "for i in $(seq 300); do ./callers 1 deep 1000; done").finish()
    tracer.signal(signal.SIGCONT)

    stacks = [Stack.parse(line) for line in lines_of(stop(tracer)) if line.startswith("@;")]
    assert sum(stack.weight for stack in stacks) == 903
    (lost,) = (stack.weight for stack in stacks if stack.frames == ("[lost stack]",))
    assert lost * 2 // 3 <= numbers_in(tracer.stderr, r"(\d+) stacks were lost")[0] <= lost


def test_process_that_ran_before_is_named_though_it_exits_at_once(hotline, callers, spawn):
    process = spawn(callers, 1, "waiting").wait_for("ready")
    tracer = start_tracing(hotline, COUNT_CALLS, "-f", "folded")
    wait_until(lambda: str(callers) in open_files(tracer.pid), "the program to be opened")

    tracer.signal(signal.SIGSTOP)
    process.finish()
    tracer.signal(signal.SIGCONT)

    assert paths(folded(stop(tracer))) == both_ways(1, "main")
