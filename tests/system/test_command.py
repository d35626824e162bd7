"""The recorded command's surroundings and exit status, and the options that bound a recording."""

import os
import time
from pathlib import Path

import pytest
from checks import assert_chain, assert_sampled
from harness import FREQUENCY, weight
from machine import needs_sampling
from processes import wait_until
from workloads import BURN_MS, FOREVER_MS

pytestmark = needs_sampling


@pytest.mark.parametrize(
    ("script", "status"),
    [("exit 0", 0), ("exit 7", 7), ("kill -TERM $$", 128 + 15), ("kill -KILL $$", 128 + 9)],
)
def test_record_exits_as_the_command_did(hotline, script, status):
    recording = hotline.record("--", "sh", "-c", script, status=status)

    assert recording.json()["complete"]


def test_command_keeps_its_arguments_input_and_output(hotline):
    script = 'cat; printf "[%s]" "$@" "$GREETING"; echo oops >&2'

    recorder = hotline.run(
        "record", "sh", "-c", script, "sh", "-o", "a b", "", stdin=b"in", env={"GREETING": "hi"}
    )

    assert recorder.stdout == "in[-o][a b][][hi]"
    assert "oops\n" in recorder.stderr


@pytest.mark.parametrize(
    "probe",
    [
        ["ls", "/proc/self/fd"],
        ["grep", "-E", "^(Sig(Blk|Ign)|Cpus_allowed|Umask)", "/proc/self/status"],
        ["cat", "/proc/self/limits"],
        ["nice"],
    ],
    ids=["descriptors", "signals", "limits", "priority"],
)
def test_command_inherits_nothing_from_the_profiler(profiler, spawn, probe):
    assert profiler.record("--", *probe).recorder.stdout == spawn(*probe).finish().stdout


def test_duration_ends_the_command(profiler, workload):
    script = f"echo $$; exec {workload('chain.c')} {FOREVER_MS}"

    recording = profiler.record("-d", 0.5, "--", "sh", "-c", script)

    assert recording.json()["complete"]
    assert recording.json()["duration"] >= 0.45
    command = Path("/proc") / recording.recorder.stdout.split()[0]
    wait_until(lambda: not command.exists(), "the command to end")


def test_duration_leaves_an_attached_process_running(profiler, workload, spawn):
    process = spawn(workload("chain.c"), FOREVER_MS).wait_for("ready")
    process.proceed()

    recording = profiler.record("-d", 0.5, "-p", process.pid)

    assert recording.through("leaf")
    assert process.returncode is None


def test_delay_skips_the_warm_up(profiler, workload):
    delay = 1
    program = workload("phases.c")
    earliest_start = time.monotonic() + delay
    recorder = profiler.start(
        *profiler.record_arguments("test.rec"), "--delay", delay, "--", program, BURN_MS
    )

    recorder.proceed()
    recorder.wait_for("between")
    overrun = max(0, time.monotonic() - earliest_start)  # on a very busy machine
    recorder.wait_for("hotline: recording")
    assert time.monotonic() >= earliest_start
    recorder.finish()

    recording = profiler.open("test.rec")
    assert weight(recording.through("first_phase")) <= overrun * FREQUENCY
    assert_sampled(recording, "second_phase", BURN_MS)


def test_keep_holds_only_the_latest_stretch(hotline, workload):
    recording = hotline.start_recording("--keep", 2, "--", workload("phases.c"), BURN_MS)

    recording.recorder.proceed()
    recording.recorder.wait_for("between")
    time.sleep(4)  # what is under test is the passing of time
    recording.finish()

    assert not recording.through("first_phase")
    assert_sampled(recording, "second_phase", BURN_MS)
    assert recording.json()["samples"] == weight(recording.stacks())


def test_recording_on_stdout_is_not_mixed_with_the_commands_output(hotline, workload, workdir):
    program = workload("chain.c")

    recorder = hotline.run(*hotline.record_arguments("-"), "--", program, BURN_MS)

    assert os.listdir(workdir) == [program.name]
    assert "ready" in recorder.stderr
    assert "leaf" in hotline.run("report", "-", stdin=recorder.stdout_bytes).stdout
    (workdir / "piped").write_bytes(recorder.stdout_bytes)
    assert_chain(hotline.open("piped"))


def test_finished_recording_is_one_file_that_replaces_the_last(hotline, workload, workdir):
    hotline.record("--", workload("phases.c"), BURN_MS)

    recording = hotline.record("--", workload("chain.c"), BURN_MS)

    assert_chain(recording)
    assert not recording.through("first_phase")
    assert sorted(os.listdir(workdir)) == ["chain", "phases", "test.rec"]
