"""CPython's frames, in real interpreters. What is expected comes from Python's own `f_back`."""

import json
import os
import re
import shutil
import signal
import subprocess
from collections import Counter
from pathlib import Path

import pytest
from agents import complete_summary, pair, totals_by_function
from checks import assert_sampled, summary
from harness import Hotline, weight
from machine import IN_GUEST, needs_bpf, needs_sampling
from processes import wait_until
from tracing import start_tracing
from workloads import FOREVER_MS, REPOSITORY, SOURCES, line_of

SCRIPT = SOURCES / "scenes.py"
MARK = "syscalls:sys_enter_sched_get_priority_min"
HOT_LINE = line_of("scenes.py", "the hot line")
LOOP = "_PyEval_EvalFrameDefault"
BUSY_MS = 400
COUNT = "@[ustack] = count();"

BUILDS = [
    pytest.param(source, linking, marks=[pytest.mark.kernel] * (source == "debian" and is_static))
    for source in ["debian", "3.9", "3.10", "3.11", "3.12", "3.13"]
    for linking, is_static in [("static", True), ("shared", False)]
]


def installed(source):
    if source == "debian":
        return Path("/usr/bin/python3")
    build = Path(os.environ.get("HOTLINE", REPOSITORY / "build" / "hotline")).parent
    program = build / "runtimes" / f"python{source}" / "bin" / "python3"
    if not program.exists():
        pytest.skip(f"Python {source} is not installed: run scripts/install-runtimes")
    return program


def stripped(original, folder):
    subprocess.run(["strip", "-o", folder / original.name, original], check=True)
    return folder / original.name


def shared_library(program):
    ask = "import sysconfig as s; print(s.get_config_var('LIBDIR'), s.get_python_version())"
    folder, version = subprocess.check_output([program, "-c", ask], text=True).split()
    library = Path(folder, f"libpython{version}.so.1.0")
    return library if library.exists() else pytest.skip(f"{library} is not installed")


@pytest.fixture
def python(workload, workdir, spawn):
    """python(scene...) starts scenes.py in a stripped interpreter. It waits for its input."""

    def start(*scenes, source="debian", linking="static", burn_ms=BUSY_MS, program=None):
        original = installed(source).resolve()
        workload("bridge.c", flags=["-shared", "-fPIC"], name="bridge.abi3.so")
        if linking == "shared":
            command = [workload("embedder.c"), stripped(shared_library(original), workdir)]
        else:
            command = [program or (original if source == "debian" else stripped(original, workdir))]
        env = {"PYTHONHOME": str(original.parents[1]), "PYTHONPATH": str(workdir)}
        env |= {"BURN_MS": str(burn_ms)}
        return spawn(*command, "-B", "-S", SCRIPT, *scenes, env=env).wait_for("ready")

    return start


@pytest.fixture
def bpf(binary, workdir, spawn):
    return Hotline(binary, workdir, spawn, sampler="bpf")


def told(target):
    """How often it said that it had each stack of (function, file, line), outermost first."""
    return Counter(tuple(map(tuple, json.loads(line))) for line in target.stdout.splitlines())


def record_marks(hotline, target, *options):
    return hotline.record_running(target, "-e", MARK, "-c", 1, *options, frequency=None)


def trace_marks(hotline, target, *options, probe=f"tracepoint:{MARK}", action=COUNT):
    """The tracer, whose `stacks` are pairs of lines, outermost first, and a count."""
    # With -p, forks would be left out.
    name = Path(f"/proc/{target.pid}/comm").read_text().strip()
    script = f'{probe} /comm == "{name}" && cgroup == @ours/ {{ {action} }}'
    script = f"begin {{ @ours = cgroup; }} {script} end {{ clear(@ours); }}"
    tracer = hotline.start("trace", "-f", "json", "--dwarf-pid", target.pid, *options, "-e", script)
    tracer.wait_for("attached_probes")
    target.finish()
    tracer.signal(signal.SIGINT)
    messages = map(json.loads, filter(None, tracer.finish().stdout.split("\n")))
    (counts,) = (message["data"]["@"] for message in messages if message["type"] == "map")
    tracer.stacks = [
        ([line.strip() for line in reversed(key.strip().split("\n"))], count)
        for key, count in counts.items()
    ]
    return tracer


def python_frames(stacks):
    """As `told` has them. A native frame has an offset, or is inlined."""
    counts = Counter()
    for lines, count in stacks:
        places = [re.fullmatch(r"([^+[]+)@(.+):(\d+)", line) for line in lines]
        counts[tuple((p[1], p[2], int(p[3])) for p in places if p)] += count
    return counts


def assert_extension_is_in_place(names):
    ours = [re.sub("[+@].*", "", name).rpartition(".")[2] for name in names]
    through_bridge = ["bridge_outer", "bridge_inner"]
    start = ours.index("extension")
    assert ours[start : start + 8] == [
        *["extension", *through_bridge, "<lambda>", *through_bridge, "called_back", "mark"]
    ]


@needs_bpf
@pytest.mark.parametrize(("source", "linking"), BUILDS)
def test_ustack_has_every_function_file_and_line(hotline, python, source, linking):
    target = python(source=source, linking=linking)

    tracer = trace_marks(hotline, target)

    assert python_frames(tracer.stacks) == told(target)
    assert "WARNING" not in tracer.stderr
    (lines,) = (lines for lines, _ in tracer.stacks if "called_back" in "".join(lines))
    assert_extension_is_in_place(lines)
    assert "sched_get_priority_min" in lines[-1]


@needs_bpf
@pytest.mark.parametrize(("source", "linking"), BUILDS)
def test_samples_have_every_function(bpf, python, source, linking):
    target = python(source=source, linking=linking)

    recording = record_marks(bpf, target)

    expected, found = Counter(), Counter()
    for stack, count in told(target).items():
        expected[tuple(name for name, _, _ in stack)] += count
    known = {name for stack in expected for name in stack}
    for stack in recording.stacks():
        assert not stack.truncated and LOOP not in stack.frames
        found[tuple(name for name in stack.frames if name in known and name != "main")] += (
            stack.weight
        )
    assert found == expected
    assert_extension_is_in_place(recording.through("called_back")[0].frames)
    assert "Python" not in recording.recorder.stderr


@needs_bpf
def test_function_that_runs_once_after_many_others_has_its_name(bpf, python):
    assert weight(record_marks(bpf, python("crowd")).through("newcomer")) == 1


@pytest.mark.kernel
@pytest.mark.skipif(not IN_GUEST, reason="needs kprobes and fentry: use scripts/guest")
@pytest.mark.parametrize("provider", ["kprobe", "fentry"])
def test_guest_kernel_probes_have_python_frames(hotline, python, provider):
    target = python("recursion", "extension")

    tracer = trace_marks(hotline, target, probe=f"{provider}:__x64_sys_sched_get_priority_min")

    assert python_frames(tracer.stacks) == told(target)


@needs_bpf
def test_probes_of_different_kinds_each_have_python_frames(hotline, python):
    target = python("recursion")
    probes = f"uprobe:libc:sched_get_priority_min, tracepoint:{MARK}"

    tracer = trace_marks(hotline, target, probe=probes)

    assert python_frames(tracer.stacks) == told(target) + told(target)


@needs_bpf
@pytest.mark.kernel
def test_ustack_in_a_loop_has_python_frames(hotline, python):
    """A loop's body can make no tail call, so the reader is linked into the program."""
    target = python("recursion")

    tracer = trace_marks(hotline, target, action=f"for $i : 0..2 {{ {COUNT} }}")

    assert python_frames(tracer.stacks) == told(target) + told(target)


@needs_bpf
@pytest.mark.parametrize("source", ["3.9", "3.13"])
def test_ustack_with_a_limit_is_the_inner_end_of_the_whole(hotline, python, source):
    ((whole, _),) = trace_marks(hotline, python("extension", source=source)).stacks
    ((part, _),) = trace_marks(
        hotline, python("extension", source=source), action="@[ustack(9)] = count();"
    ).stacks

    def without_addresses(lines):
        return [line for line in lines if not line.startswith("0x")]

    assert len(part) == 9
    assert without_addresses(part) == without_addresses(whole[-9:])


@needs_bpf
def test_a_python_that_starts_later_gains_its_frames_in_ustack(hotline, python):
    script = "profile:hz:499 { @[pid, ustack] = count(); } interval:ms:100 { print(@); clear(@); }"
    tracer = start_tracing(hotline, script)

    python("busy", burn_ms=FOREVER_MS).proceed()

    tracer.wait_for(f"burn@{SCRIPT}:{HOT_LINE}")


@needs_bpf
def test_native_only_keeps_the_interpreters_frames(bpf, python):
    recording = record_marks(bpf, python("recursion"), "--native-only")
    ((lines, _),) = trace_marks(bpf, python("recursion"), "--native-only").stacks

    assert LOOP in recording.names() and "descend" not in recording.names()
    assert LOOP in "".join(lines) and "descend" not in "".join(lines)


@needs_bpf
def test_a_stack_beyond_the_limit_keeps_its_inner_frames_and_is_marked(bpf, python):
    (stack,) = record_marks(bpf, python("abyss")).stacks()

    assert stack.truncated
    assert stack.has_calls(*["descend"] * 1000, "mark")
    assert "abyss" not in stack.frames


@needs_bpf
@pytest.mark.kernel
def test_a_command_has_its_shares_and_its_hot_line(bpf):
    burn_ms = 1500 if IN_GUEST else 600
    command = ["/usr/bin/python3", "-B", SCRIPT, "busy"]
    recording = bpf.record("--", *command, env={"BURN_MS": str(burn_ms)})

    large = assert_sampled(recording, "three_quarters", burn_ms * 0.75)
    small = assert_sampled(recording, "one_quarter", burn_ms * 0.25)
    assert weight(large) > weight(small)
    assert all(stack.has_calls("<module>", "busy", "three_quarters") for stack in large)
    assert recording.function("burn")["file"] == str(SCRIPT)
    (part,) = json.loads(bpf.run("annotate", recording.path, "burn", "-f", "json").stdout)["parts"]
    hottest = max(part["lines"], key=lambda line: line["total"])
    assert hottest["line"] == HOT_LINE and "the hot line" in hottest["text"]


@pytest.mark.kernel
def test_threads_that_hang_have_python_frames_with_each_sampler(profiler, python):
    target = python("hung")
    target.proceed()
    target.wait_for("hanging")

    def is_blocked():
        threads = Path(f"/proc/{target.pid}/task").glob("*/syscall")
        return {thread.read_text().split()[0] for thread in threads} == {"202", "230"}

    wait_until(is_blocked, "one thread to sleep, and the other to wait for a lock")
    recording = profiler.record("--mode", "off-cpu", "-d", 0.2, "-p", target.pid, frequency=None)

    assert any(s.has_calls("Thread.run", "hang") for s in recording.stacks())
    assert any(s.has_calls("<module>", "hung") for s in recording.stacks())


@needs_bpf
@pytest.mark.kernel
def test_waits_have_python_frames(bpf, spawn):
    code = "import time\ndef nap(): time.sleep(0.02)\nprint('ready', flush=True)\ninput()\n"
    target = spawn("/usr/bin/python3", "-c", code + "for _ in range(10): nap()").wait_for("ready")
    recording = bpf.start_recording("--mode", "off-cpu", "-p", target.pid, frequency=None)

    target.proceed()

    naps = [s for s in recording.finish().stacks() if "nanosleep" in "".join(s.user)]
    assert naps and all(stack.has_calls("<module>", "nap") for stack in naps), summary(naps)


@needs_sampling
def test_the_perf_sampler_says_that_running_code_has_native_frames(binary, workdir, spawn, python):
    recording = Hotline(binary, workdir, spawn, sampler="perf").record_running(python("busy"))

    assert_sampled(recording, LOOP, BUSY_MS)
    assert "burn" not in recording.names()
    assert recording.recorder.stderr.count("--sampler bpf") == 1


def with_version(program, version, folder):
    """A copy that says it is another version of Python."""
    copy = Path(shutil.copy(program.resolve(), folder))
    symbols = subprocess.check_output(["objdump", "-T", copy], text=True)
    address = int(re.search(r"^(\w+) .* Py_Version$", symbols, re.MULTILINE)[1], 16)
    headers = subprocess.check_output(["objdump", "-h", copy], text=True)
    start, offset = re.search(r"\.rodata +\w+ +(\w+) +\w+ +(\w+)", headers).groups()
    with copy.open("r+b") as file:
        file.seek(address - int(start, 16) + int(offset, 16))
        file.write(version.to_bytes(4, "little"))
    return copy


@needs_bpf
@pytest.mark.parametrize(
    ("source", "version", "notice"),
    [
        ("3.8", None, "a Python older than 3.9"),
        ("3.13t", None, "Python 3.13 (free-threaded)"),
        ("debian", 0x036300F0, "Python 3.99"),
    ],
)
def test_an_unknown_version_has_native_frames_and_a_notice(
    bpf, python, workdir, source, version, notice
):
    program = version and with_version(installed(source), version, workdir)

    recording = bpf.record_running(python("busy", source=source, program=program))
    tracer = trace_marks(bpf, python("recursion", source=source, program=program))

    assert_sampled(recording, LOOP, BUSY_MS)
    assert not {"burn", "busy", "<module>"} & recording.names()
    assert list(python_frames(tracer.stacks)) == [()]
    for said in (recording.recorder.stderr, recording.report().stdout, tracer.stderr):
        assert " ".join(said.split()).count(f"is {notice}, so it has only native frames") == 1


@needs_bpf
def test_top_shows_python_functions(terminal, python):
    target = python("busy", burn_ms=FOREVER_MS)
    target.proceed()

    terminal.top(target.pid)

    terminal.wait_for(r"burn +scenes\.py")


@needs_bpf
def test_a_device_sends_python_frames_and_the_server_shows_their_source(serve, agent, python):
    server = serve("--source-dir", SOURCES)
    device = pair(server, agent.listen())
    target = python("busy", burn_ms=FOREVER_MS)
    target.proceed()
    recording = device.start(pid=target.pid)
    wait_until(lambda: server.get("/api/status")["total_samples"] >= 100, "samples")
    device.order("stop")
    complete_summary(server, recording)

    totals = totals_by_function(server, recording)
    source = server.get("/api/source", recording=recording, file=str(SCRIPT))

    assert totals["burn"] >= totals["three_quarters"] > 0
    hottest = max(source["lines"], key=lambda line: line["samples"])
    assert hottest["line"] == HOT_LINE and "the hot line" in hottest["source"]
