"""`hotline trace --device` through the static agents: x86_64 here, and aarch64 in a guest."""

import contextlib
import re
import shutil
import signal
import socket
from dataclasses import dataclass

import arm
import machine
import pytest
import test_trace_cases as cases
import workloads
from agents import CODE, Agent
from processes import Process
from test_trace_stacks import both_ways, folded, paths
from tracing import lines_of

pytestmark = pytest.mark.arm

# The header is the same for every architecture, but Debian keeps it with this machine's.
SDT = ("-idirafter", "/usr/include/x86_64-linux-gnu")
PROGRAMS = {
    "callers": ("callers.c",),
    "probed": ("probed.c", "-g"),
    "records": ("records.c", "-g"),
    "marked": ("marked.c", *SDT),
    "marked-O0": ("marked.c", *SDT, "-O0"),
}
ARM_PROGRAMS = {
    "signed": ("callers.c", *arm.SIGNED),
    "jumping": ("callers.c", "-foptimize-sibling-calls"),
}
AGENT_OPTIONS = ("--listen", "--token", CODE, "--allow-trace", "--allow-unsafe")
SYSCALL = "sched_get_priority_min"
CALL = f"tracepoint:syscalls:sys_enter_{SYSCALL}"
CASE_STRIDE = 6


@dataclass
class Remote:
    binary: str
    port: int
    spawn: object

    @property
    def command(self):
        return [self.binary, "trace", "--device", f"127.0.0.1:{self.port}", "--token", CODE]

    def start(self, script, *options):
        return self.spawn(*self.command, *options, "-e", script)

    def lines(self, script, command):
        """What the script prints while the command runs on the device."""
        tracer = self.start(script, "-c", command).finish()
        assert "WARNING" not in tracer.stderr
        return [line for line in lines_of(tracer) if line != "ready"]

    def stacks(self, script, command):
        return folded(self.start(script, "-f", "folded", "-c", command).finish())


def install(target, programs, folder, cache):
    shutil.copy(target.agent, folder / "agent")
    for name, (source, *flags) in programs.items():
        shutil.copy(workloads.build(cache, [source], flags, target.gcc), folder / name)


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


@contextlib.contextmanager
def listening(command, folder):
    with contextlib.closing(Process(command, folder)) as process:
        try:
            yield process.wait_for("Listening on")
        finally:
            process.signal(signal.SIGTERM)
            process.wait(None)


@pytest.fixture(scope="module")
def x86_64_port(tmp_path_factory, workload_cache):
    if not machine.IS_ROOT:
        pytest.skip("needs root, to trace")
    folder, port = tmp_path_factory.mktemp("x86_64"), free_port()
    install(arm.X86_64, PROGRAMS, folder, workload_cache)
    with listening(["./agent", *AGENT_OPTIONS, "--bind", "127.0.0.1", "--port", port], folder):
        yield port


@pytest.fixture(scope="module")
def aarch64_port(tmp_path_factory, workload_cache):
    machine.require_programs("qemu-system-aarch64")
    folder, port = tmp_path_factory.mktemp("aarch64"), free_port()
    install(arm.AARCH64, PROGRAMS | ARM_PROGRAMS, folder, workload_cache)
    # A uprobe belongs to an inode, and the shared folder makes a new one for each look-up.
    script = f"mkdir /work && cp * /work && cd /work && ./agent {' '.join(AGENT_OPTIONS)}"
    options = ["--cpu", "max,pauth-impdef=on", "--forward", port, "--timeout", 1800]
    with listening([arm.GUEST, *options, folder, "sh", "-c", script], folder):
        yield port


@pytest.fixture(params=["x86_64", "aarch64"])
def remote(request, binary, spawn):
    return Remote(binary, request.getfixturevalue(f"{request.param}_port"), spawn)


@pytest.fixture
def guest(aarch64_port, binary, spawn):
    return Remote(binary, aarch64_port, spawn)


def needs_only_a_tracer(case):
    has_setting = any(key not in ("arguments", "status") for key, _ in case.settings)
    return not has_setting and not any("#include" in line for line in case.script)


def portable_cases():
    return [each for each in cases.parameters() if needs_only_a_tracer(*each.values)]


@pytest.mark.parametrize("case", portable_cases()[::CASE_STRIDE])
def test_a_case_gives_what_it_does_locally(remote, case, workdir, workload, spawn):
    cases.prepare(case, workdir, workload, spawn)
    cases.check(case, remote.command, spawn)


def test_errors_and_signals_are_worded_as_they_are_locally(remote, hotline):
    script = """begin {
        for ($i : 0..140) { printf("%s\\n", strerror($i)); }
        for ($i : 1..32) { printf("%s\\n", signal_name($i)); }
    }"""

    assert remote.start(script).finish().stdout == hotline.run("trace", "-e", script).stdout


def test_tracepoints_give_their_arguments(remote):
    script = """
        t:syscalls:sys_enter_openat /str(args.filename) == "/no/such/probed/file"/ {
            print(((int32)args.dfd, syscall_name(args.__syscall_nr)));
            @seen[tid] = 1;
        }
        t:syscalls:sys_exit_openat /@seen[tid]/ { print(args.ret); delete(@seen, tid); }
        t:sched:sched_process_exit /tid == cpid/ { print(args.comm); }"""

    assert remote.lines(script, "./probed") == ["(-100, openat)", "-2", "probed"]


def test_uprobes_give_arguments_and_return_values(remote):
    script = """
        u:./probed:add { printf("%d + %d", arg0, arg1); }
        ur:./probed:add { printf(" = %d\\n", retval); }
        u:./probed:mixed {
            printf("%d %c %d %s\\n", args.point.x, args.letter, args.on_stack, str(args.text));
        }
        ur:./probed:chosen { print(retval); }"""

    assert remote.lines(script, "./probed") == [
        *("1 + 10 = 11", "2 + 20 = 22", "3 + 30 = 33"),
        *("-7 q -6 last", "43"),
    ]


def test_structs_that_are_passed_by_value_are_found(remote):
    script = "u:./records:weigh { print((args.point.y, args.span, args.copy.level, args.last)); }"

    assert remote.lines(script, "./records") == ["(-4, { .first = 20, .last = 21 }, 300, -9)"]


@pytest.mark.parametrize("program", ["./marked", "./marked-O0"])
def test_usdt_probes_give_their_arguments_and_raise_their_semaphores(remote, program):
    script = f"""
        usdt:{program}:shop:widths {{ print((arg0, arg1, arg2, arg3, arg4, str(arg5), arg6)); }}
        usdt:{program}:shop:memory {{ print((arg0, arg1, arg2, arg3)); }}
        usdt:{program}:shop:costly {{ print("raised"); }}"""

    assert remote.lines(script, program) == [
        "(-1, 255, -300, 4000000000, -5000000000, text, -5)",
        "(100, -200, 30, -20)",
        "raised",
    ]


@pytest.mark.parametrize("probe", ["uprobe:./callers:hit", "uretprobe:./callers:hit", CALL])
def test_every_call_has_its_whole_user_stack(remote, probe):
    stacks = remote.stacks(f"{probe} /pid == cpid/ {{ @[ustack] = count(); }}", "./callers 300")

    assert paths(stacks) == both_ways(300, "main")


@pytest.mark.parametrize("program", ["./callers", "./signed"])
def test_return_probes_and_signed_addresses_hide_no_caller(guest, program):
    script = f"ur:{program}:middle, ur:{program}:left {{ }} {CALL} {{ @[ustack] = count(); }}"

    assert paths(guest.stacks(script, f"{program} 300")) == both_ways(300, "main")


def test_signal_handler_continues_into_what_it_interrupted(guest):
    stacks = guest.stacks(f"{CALL} {{ @[ustack] = count(); }}", "./signed 300 alternate")

    assert paths(stacks, first="on_signal") == both_ways(300, "on_signal")
    assert all(stack.has_calls("main", "interrupted") for stack in stacks)


@pytest.mark.parametrize("program", ["signed", "jumping"])
def test_measured_function_is_left_as_often_as_it_is_entered(guest, workload, program):
    source, *flags = ARM_PROGRAMS[program]
    symbols = arm.AARCH64.tool("nm", workload(source, flags=flags, compiler=arm.AARCH64.gcc))
    offset = "0x" + re.search(r"(\w+) t right$", symbols, re.MULTILINE)[1]
    script = f"""
        u:./{program}:entering:{offset} {{ @entered = count(); @sp = reg("sp"); }}
        u:./{program}:leaving:{offset} /@sp == reg("sp")/ {{ @left = count(); }}
        end {{ clear(@sp); }}"""

    assert guest.lines(script, f"./{program} 10") == ["@entered: 20", "@left: 20"]


def test_kprobes_give_arguments_and_return_values(guest):
    script = """
        k:vfs_write /pid == cpid && arg2 == 4321/ {
            $name = ((struct file *)arg0).f_path.dentry.d_name.name;
            print((func, usermode, reg("r2"), str($name)));
        }
        kr:do_sys_openat2 /pid == cpid && (int32)retval < 0/ { @error = (int32)retval; }
        u:./probed:main { print(usermode); }"""

    assert guest.lines(script, "./probed") == ["1", "(vfs_write, 0, 4321, null)", "@error: -2"]


def test_fentry_on_a_kernel_without_it_points_to_kprobes(guest):
    assert "use kprobe" in guest.start("fentry:vfs_write { exit(); }").finish(None).stderr


def test_kprobe_has_both_stacks(guest):
    script = f"kprobe:__arm64_sys_{SYSCALL} {{ @[ustack, kstack] = count(); }}"

    stacks = guest.stacks(script, "./callers 100")

    assert paths(stacks) == both_ways(100, "main")
    assert {(stack.kernel[0], stack.kernel[-1]) for stack in stacks} == {
        ("el0t_64_sync_[k]", f"__arm64_sys_{SYSCALL}_[k]")
    }


def test_an_interrupt_prints_the_maps(remote):
    script = 'interval:ms:50 { @ticks = count(); print("tick"); }'
    tracer = remote.start(script).wait_for("tick")

    tracer.signal(signal.SIGINT)

    *ticks, total = lines_of(tracer.wait())
    assert total == f"@ticks: {len(ticks)}"


@pytest.mark.parametrize("target", [arm.AARCH64_BE, arm.ARMV7, arm.ARMEB], ids=lambda t: t.name)
def test_agent_without_the_tracer_says_so(target, binary, workdir, spawn):
    machine.require_programs(target.emulator)
    agent = Agent(target.agent, workdir, spawn)
    process = agent.listen("--token", CODE, "--allow-trace", prefix=[target.emulator])

    refused = Remote(binary, process.port, spawn).start("begin {}").finish(1)

    assert "cannot trace" in refused.stderr and "little-endian aarch64" in refused.stderr
    process.wait_for("cannot trace")
