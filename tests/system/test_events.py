"""Events other than the default, counter totals, and lost samples."""

import os
import signal
import time

import pytest
from checks import assert_error, assert_rooted, assert_sampled
from harness import weight
from machine import has_hardware_counters, mount_points, needs_root, needs_sampling, status_field
from processes import wait_until
from workloads import BURN_MS

pytestmark = needs_sampling

CALLS = "syscalls:sys_enter_sched_get_priority_max"
HARDWARE_EVENTS = [
    "cycles",
    "instructions",
    "cache-references",
    "cache-misses",
    "branches",
    "branch-misses",
]
needs_two_cpus = pytest.mark.skipif(len(os.sched_getaffinity(0)) < 2, reason="needs two CPUs")


def record_each(profiler, event, *command):
    return profiler.record("-e", event, "-c", 1, "--", *command, frequency=None)


@pytest.mark.parametrize("clock", ["cpu-clock", "task-clock"])
def test_clocks_sample_cpu_time_and_not_sleep(profiler, workload, clock):
    program = workload("events.c")

    recording = profiler.record("-e", clock, "--", program, "user-ms", BURN_MS, "naps", 60)

    assert recording.json()["event"] == clock
    busy = assert_sampled(recording, "compute", BURN_MS)
    assert weight(recording.through("take_naps")) < weight(busy) / 2


@pytest.mark.parametrize("event", ["page-faults", "minor-faults"])
def test_each_page_fault_is_a_sample(profiler, workload, spawn, event):
    process = spawn(workload("events.c"), "faults", 20).wait_for("ready")

    recording = profiler.record_running(process, "-e", event, "-c", 1, frequency=None)

    own = [stack for stack in recording.stacks() if stack.user[-1:] == ("touch_pages",)]
    assert weight(own) == 20
    assert_rooted(own, "main", "touch_pages")


@needs_root
@pytest.mark.parametrize(
    ("event", "kind", "function"),
    [
        pytest.param("context-switches", "naps", "take_naps", marks=pytest.mark.kernel),
        pytest.param("cpu-migrations", "migrations", "change_cpus", marks=needs_two_cpus),
        ("sched:sched_switch", "naps", "take_naps"),
    ],
)
def test_scheduler_events_have_the_stack_that_caused_them(
    profiler, workload, event, kind, function
):
    recording = record_each(profiler, event, workload("events.c"), kind, 20)

    stacks = recording.through(function)
    assert weight(stacks) >= 10  # a nap can be over before the thread has left the CPU
    assert_rooted(stacks, "main", function)


@pytest.mark.parametrize("event", ["major-faults", "alignment-faults", "emulation-faults"])
def test_event_that_never_happens_gives_an_empty_recording(profiler, workload, spawn, event):
    process = spawn(workload("events.c"), "user-ms", 20).wait_for("ready")

    recording = profiler.record_running(process, "-e", event)

    assert recording.json()["event"] == event
    assert recording.json()["complete"]
    assert not recording.through("compute")


@needs_root
def test_cgroup_switches_happen_when_a_group_gives_up_the_cpu(cgroup, profiler, workload, spawn):
    process = spawn(workload("events.c"), "naps", 20).wait_for("ready")
    (cgroup / "cgroup.procs").write_text(str(process.pid))

    recording = profiler.record_running(process, "-e", "cgroup-switches", "-c", 1, frequency=None)

    assert weight(recording.through("take_naps")) >= 10


@needs_root
@pytest.mark.kernel
def test_tracepoint_is_counted_exactly_and_nothing_is_mounted(profiler, workload, spawn):
    mounts = mount_points("tracefs"), mount_points("debugfs")
    program = workload("events.c")

    recording = profiler.start_recording("-e", CALLS, "--", program, "calls", 23, frequency=None)
    spawn(program, "calls", 100).finish()
    assert (mount_points("tracefs"), mount_points("debugfs")) == mounts
    recording.finish()

    assert (recording.json()["samples"], recording.json()["lost"]) == (23, 0)
    assert weight(recording.through("make_calls")) == 23
    assert_rooted(recording.stacks(), "main", "make_calls")


@needs_root
def test_count_takes_one_sample_in_so_many_events(profiler, workload):
    cpu = min(os.sched_getaffinity(0))  # each CPU counts by itself
    command = ["taskset", "-c", cpu, workload("events.c"), "faults", 2000]

    recording = profiler.record("-e", "page-faults", "-c", 100, "--", *command, frequency=None)

    assert 10 <= weight(recording.through("touch_pages")) <= 40


@needs_root
@pytest.mark.kernel
def test_several_events_are_kept_apart(profiler, workload):
    command = [workload("events.c"), "calls", 17, "user-ms", 3 * BURN_MS]

    recording = profiler.record("-e", "cpu-clock", "-e", CALLS, "--", *command, frequency=None)

    assert recording.json()["events"] == ["cpu-clock", CALLS]
    assert recording.json("--event", CALLS)["samples"] == 17
    assert weight(recording.through("make_calls", "--event", CALLS)) == 17
    assert_sampled(recording, "compute", BURN_MS)


@pytest.mark.parametrize("event", ["no-such-event", *HARDWARE_EVENTS])
def test_missing_event_gets_a_list_of_those_there_are(hotline, workdir, event):
    if event in HARDWARE_EVENTS and has_hardware_counters():
        pytest.skip("needs a machine without hardware counters")

    refusal = hotline.run("record", "-e", event, "touch", "ran", status=None)

    assert refusal.returncode in (1, 2)
    assert_error(refusal, event, "cpu-clock", "page-faults", "context-switches")
    assert os.listdir(workdir) == []


@needs_root
@pytest.mark.parametrize("event", ["sched:no_such_event", "no_such_group:x", "../sched:../x"])
def test_missing_tracepoint_is_named(hotline, event):
    refusal = hotline.run("record", "-e", event, "true", status=None)

    assert refusal.returncode in (1, 2)
    assert_error(refusal, event)


@pytest.mark.kernel
def test_counters_total_the_command_and_its_children(profiler, workload):
    child = f"{workload('events.c')} faults 5000 user-ms 100"
    start = time.monotonic_ns()

    counters = profiler.record("--", "sh", "-c", f"{child}; {child}").json()["counters"]

    assert 190e6 <= counters["task-clock"] <= time.monotonic_ns() - start
    assert 10_000 <= counters["page-faults"] <= 11_000
    assert has_hardware_counters() or "cycles" not in counters


@needs_root
@needs_two_cpus
def test_counters_of_an_attached_process_include_the_schedulers(profiler, workload, spawn):
    process = spawn(workload("events.c"), "migrations", 30).wait_for("ready")

    counters = profiler.record_running(process).json()["counters"]

    assert 30 <= counters["cpu-migrations"] <= counters["context-switches"] + 1


@needs_root
def test_samples_lost_by_a_stalled_recorder_are_counted_and_shown(profiler, workload, spawn):
    calls = 300_000
    process = spawn(workload("events.c"), "calls", calls).wait_for("ready")
    recording = profiler.start_recording("-e", CALLS, "-p", process.pid, frequency=None)
    recorder = recording.recorder

    recorder.signal(signal.SIGSTOP)
    wait_until(lambda: status_field(recorder.pid, "State").startswith("T"), "the recorder to stop")
    process.finish()
    recorder.signal(signal.SIGCONT)
    report = recording.finish().json()

    assert report["samples"] > 0
    assert report["lost"] > 0
    assert report["samples"] + report["lost"] == calls
    assert "lost" in recorder.stderr
    assert "lost" in recording.report().stdout + recording.report().stderr
