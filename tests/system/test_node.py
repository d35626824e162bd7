"""JavaScript in the distribution's Node and in a current one, and jitdump's moves and times."""

import os
import re
from collections import defaultdict
from pathlib import Path

import machine
import pytest
import viewers
from checks import assert_all, assert_rooted, assert_sampled, summary
from harness import weight
from languages import record_work, serve_work, share, trace_work
from workloads import BURN_MS, FOREVER_MS, SOURCES, line_of

pytestmark = machine.needs_sampling

SCRIPT = SOURCES / "chains.js"
MAP, DUMP, INTERPRETED = "--perf-basic-prof", "--perf-prof", "--interpreted-frames-native-stack"
# So that every call stays a call.
NO_INLINING = ["--no-turbo-inlining", "--max-inlined-bytecode-size=0"]
NO_MAGLEV_INLINING = ["--no-maglev-inlining"]

both_releases = pytest.mark.parametrize("origin", ["debian", "conda"])


@pytest.fixture
def node(spawn):
    started = []

    def start(origin, *flags, arguments=(2 * BURN_MS,), **keywords):
        if origin == "conda":
            command = [viewers.program("node"), *NO_MAGLEV_INLINING]
        else:
            machine.require_programs("/usr/bin/node")
            command = ["/usr/bin/node"]
        started.append(spawn(*command, *NO_INLINING, *flags, SCRIPT, *arguments, **keywords))
        return started[-1].wait_for("ready")

    yield start
    for process in started:
        Path(f"/tmp/perf-{process.pid}.map").unlink(missing_ok=True)


def is_whole(stack):
    return stack.frames[0] == "_start" and stack.has_calls("repeatFor", "outer", "middle", "leaf")


def assert_whole(stacks):
    """A frame pointer skips the caller of code that is setting up its frame."""
    assert share(stacks, is_whole) > 0.95, summary(stacks)


def advice(process):
    return re.findall(r"JavaScript.*|node still holds.*", process.stderr)


@both_releases
def test_perf_map_names_functions_among_native_frames(profiler, node, origin):
    recording = record_work(profiler, node(origin, MAP, INTERPRETED))

    assert_whole(assert_sampled(recording, "leaf", BURN_MS))
    row = recording.function("leaf")
    assert (row["file"], row["line"]) == (str(SCRIPT), line_of("chains.js", "function leaf"))
    assert advice(recording.recorder) == []


def test_map_that_is_open_is_read_however_old_the_clock_makes_it(hotline, node, meddling):
    process = node("debian", MAP, INTERPRETED)

    recording = record_work(hotline, process, env=meddling(CLOCK_AHEAD_UNTIL="never"))

    assert_whole(assert_sampled(recording, "leaf", BURN_MS))


def test_map_that_an_earlier_process_left_is_ignored(hotline, workload, spawn):
    process = spawn(workload("jit.c"), BURN_MS, "unmapped").wait_for("ready")
    left = Path(f"/tmp/perf-{process.pid}.map")
    left.write_text("10000000 1000 outdated\n")
    os.utime(left, (0, 0))

    recording = hotline.record_running(process)

    left.unlink()
    assert "outdated" not in recording.names()
    assert "an earlier process" in recording.recorder.stderr


@both_releases
def test_jitdump_gives_the_hot_line(hotline, node, origin):
    recording = hotline.record_running(node(origin, DUMP, INTERPRETED))

    assert_whole(assert_sampled(recording, "leaf", BURN_MS))
    row = recording.function("leaf")
    assert (row["file"], row["line"]) == (str(SCRIPT), line_of("chains.js", "// hot"))


@both_releases
def test_code_that_took_anothers_place_has_its_own_name(hotline, node, origin):
    flags = [MAP, DUMP, INTERPRETED, "--expose-gc", "--no-compilation-cache"]
    process = node(origin, *flags, arguments=(12 * BURN_MS, "churn"))

    recording = hotline.record_running(process)

    rounds_at = defaultdict(set)
    for line in Path(f"/tmp/perf-{process.pid}.map").read_text().splitlines():
        if found := re.search(r"(work|caller)_(\d+)", line):
            rounds_at[int(line.split()[0], 16) // 256].add(found[2])
    assert any(len(rounds) > 1 for rounds in rounds_at.values()), "no address was used twice"
    rounds = {s: re.findall(r"(?:work|caller)_(\d+)", " ".join(s.user)) for s in recording.stacks()}
    assert not [stack for stack, numbers in rounds.items() if len(set(numbers)) > 1]
    assert len({numbers[0] for numbers in rounds.values() if len(numbers) == 2}) >= 15


def test_jitdump_that_is_written_late_names_each_sample_as_of_its_time(profiler, workload):
    recording = profiler.record("--", workload("dumper.c"), BURN_MS)

    for caller, name in (
        ("when_loaded", "wanderer"),
        ("when_moved", "wanderer"),
        ("when_replaced", "successor"),
    ):
        stacks = assert_sampled(recording, caller, BURN_MS)
        assert_rooted(stacks, "main", caller)
        assert share(stacks, lambda stack, name=name: stack.user[-1] == name) > 0.8, summary(stacks)
    assert_all(recording.through("successor"), lambda stack: "when_replaced" in stack.frames)


@pytest.mark.parametrize(("flags", "wanted"), [([], MAP), ([MAP], INTERPRETED)])
def test_missing_flag_is_named_in_one_line(hotline, node, flags, wanted):
    recording = record_work(hotline, node("debian", *flags))

    (line,) = advice(recording.recorder)
    assert wanted in line
    assert line in recording.json()["notices"]


def test_flags_in_the_environment_count(hotline, node):
    process = node("debian", env={"NODE_OPTIONS": f"{MAP} {INTERPRETED}"})

    assert advice(record_work(hotline, process).recorder) == []


@machine.needs_bpf
@pytest.mark.parametrize("flag", [MAP, DUMP])
def test_ustack_has_javascript_after_the_process_has_ended(hotline, node, flag):
    tracer, stacks = trace_work(hotline, node("debian", flag, INTERPRETED), exits=True)

    assert_whole([stack for stack in stacks if "leaf" in stack.user])
    assert advice(tracer) == []


@machine.needs_bpf
def test_tracer_names_the_missing_flag(hotline, node):
    tracer, stacks = trace_work(hotline, node("debian"), exits=True)

    (line,) = advice(tracer)
    assert MAP in line
    assert weight(stacks)


def test_devices_perf_map_is_named_on_the_server(device, node):
    rows, _ = serve_work(device, node("debian", MAP, INTERPRETED))

    assert rows["middle"]["total"] > rows["leaf"]["self"] / 2 > 0
    assert rows["leaf"]["file"] == str(SCRIPT)


def test_top_shows_functions_and_lines(terminal, node):
    process = node("debian", MAP, INTERPRETED, arguments=(FOREVER_MS,))
    process.proceed()

    terminal.top(process.pid).wait_for(r"^>.* leaf +chains\.js:\d+")
