"""Interruptions, a full disk, and mistakes on the command line."""

import contextlib
import errno
import os
import shutil
import signal
import time
from pathlib import Path

import pytest
from checks import assert_chain, assert_error, assert_rooted, assert_sampled
from machine import needs_root, needs_sampling
from processes import wait_until
from workloads import BURN_MS

# All but the last 2 s are promised to be on disk. The rest is for a busy machine.
SECONDS_UNTIL_SAFE = 3.5


def unused_pid():
    limit = int(Path("/proc/sys/kernel/pid_max").read_text())
    return next(pid for pid in range(limit - 1, 0, -1) if not Path(f"/proc/{pid}").exists())


def run_first_phase(process):
    process.proceed()
    process.wait_for("between")
    time.sleep(SECONDS_UNTIL_SAFE)


def assert_first_phase_survived(recording):
    assert not recording.json()["complete"]
    assert_rooted(assert_sampled(recording, "first_phase", BURN_MS), "main", "first_phase")


def fill(path):
    with path.open("wb", buffering=0) as file, pytest.raises(OSError) as failure:
        while True:
            file.write(bytes(4096))
    assert failure.value.errno == errno.ENOSPC


@pytest.mark.parametrize(
    "number", [pytest.param(signal.SIGINT, marks=pytest.mark.kernel), signal.SIGTERM]
)
def test_signal_finishes_the_file_and_spares_the_process(profiler, workload, spawn, number):
    process = spawn(workload("chain.c"), BURN_MS).wait_for("ready")
    recording = profiler.start_recording("-p", process.pid)
    process.proceed()
    process.wait_for("done")

    recording.recorder.signal(number)

    assert recording.finish().json()["complete"]
    assert_chain(recording)
    assert process.returncode is None


@pytest.mark.parametrize(
    ("send", "number"),
    [(os.killpg, signal.SIGINT), (os.kill, signal.SIGINT), (os.kill, signal.SIGTERM)],
    ids=["Ctrl-C", "SIGINT", "SIGTERM"],
)
def test_signal_reaches_the_command_and_finishes_the_file(profiler, workload, send, number):
    recording = profiler.start_recording("--", workload("chain.c"), BURN_MS)
    recording.recorder.proceed()
    recording.recorder.wait_for("done")

    send(recording.recorder.pid, number)

    recording.recorder.wait(128 + number)
    assert recording.json()["complete"]
    assert_chain(recording)


def test_kill_9_costs_only_the_tail(profiler, workload, spawn):
    process = spawn(workload("phases.c"), BURN_MS).wait_for("ready")
    recording = profiler.start_recording("-p", process.pid)
    run_first_phase(process)

    recording.recorder.signal(signal.SIGKILL)

    assert_first_phase_survived(recording.finish(-signal.SIGKILL))
    process.finish()


@needs_root
def test_full_disk_is_reported_and_costs_only_the_tail(hotline, workload, spawn, workdir):
    (workdir / "disk").mkdir()
    script = "mount -t tmpfs -o size=2m none disk && echo mounted && exec cat"
    holder = spawn("unshare", "--mount", "sh", "-c", script).wait_for("mounted")
    disk = Path(f"/proc/{holder.pid}/cwd/disk")
    enter = ["nsenter", "-t", holder.pid, "--mount", "env", "-C", workdir]
    process = spawn(workload("phases.c"), BURN_MS).wait_for("ready")
    recording = hotline.start_recording("-p", process.pid, output="disk/test.rec", prefix=enter)
    run_first_phase(process)

    fill(disk / "filler")
    process.finish()

    recording.finish(1)
    assert "disk/test.rec" in recording.recorder.stderr
    assert "full" in recording.recorder.stderr or "No space" in recording.recorder.stderr
    shutil.copytree(disk, workdir / "rescued")
    assert_first_phase_survived(hotline.open("rescued/test.rec"))


@needs_sampling
@pytest.mark.parametrize(
    ("arguments", "status", "phrases"),
    [
        (["-p", unused_pid()], 1, ["no ", "process", unused_pid()]),
        (["--", "no-such-command"], 127, ["no-such-command"]),
        (["--", "./no/such/file"], 127, ["./no/such/file"]),
        (["--", "/etc/passwd"], 126, ["/etc/passwd"]),
        (["--cgroup", "/no/such/group"], 1, ["/no/such/group"]),
        (["--cgroup", "/etc"], 1, ["/etc", "cgroup"]),
    ],
    ids=["process", "command", "path", "not executable", "cgroup", "not a cgroup"],
)
def test_failed_run_says_why_and_keeps_the_existing_output(
    hotline, workdir, arguments, status, phrases
):
    (workdir / "hotline.rec").write_text("an earlier recording")

    failure = hotline.run("record", *arguments, status=status)

    assert_error(failure, *phrases)
    assert (workdir / "hotline.rec").read_bytes() == b"an earlier recording"
    assert os.listdir(workdir) == ["hotline.rec"]


@needs_sampling
@pytest.mark.parametrize("output", ["no/such/folder/x.rec", "/tmp"])
def test_unusable_output_is_refused_before_the_command_runs(hotline, workdir, output):
    failure = hotline.run("record", "-o", output, "touch", "ran", status=1)

    assert_error(failure, output)
    assert os.listdir(workdir) == []


@needs_sampling
def test_output_that_is_not_a_regular_file_is_never_replaced(hotline, workdir):
    os.mkfifo(workdir / "pipe")
    reader = os.open(workdir / "pipe", os.O_RDWR | os.O_NONBLOCK)

    def drain_and_check():
        with contextlib.suppress(BlockingIOError):
            os.read(reader, 1 << 20)
        return recorder.returncode is not None

    recorder = hotline.start("record", "-o", "pipe", "true")
    wait_until(drain_and_check, "the recorder to end")
    os.close(reader)

    assert recorder.returncode in (0, 1)
    assert (workdir / "pipe").is_fifo()


@needs_sampling
def test_frequency_above_the_kernels_limit_names_the_limit(hotline):
    limit = int(Path("/proc/sys/kernel/perf_event_max_sample_rate").read_text())

    failure = hotline.run("record", "-F", limit + 1, "true", status=None)

    assert failure.returncode in (1, 2)
    assert_error(failure, limit)


@pytest.mark.parametrize(
    ("arguments", "phrase"),
    [
        ("", "-p"),
        ("-a -p 1", "-a"),
        ("-p 1 true", "-p"),
        ("-p twelve", "twelve"),
        ("-F 0 true", "0"),
        ("-F 99 -c 10 true", "-c"),
        ("-d soon true", "soon"),
        ("-d -1 true", "-1"),
        ("--sampler magic true", "bpf"),
        ("--no-such-option true", "--no-such-option"),
        ("-o", "-o"),
    ],
)
def test_wrong_usage_exits_with_2(hotline, workdir, arguments, phrase):
    assert_error(hotline.run("record", *arguments.split(), status=2), phrase)
    assert os.listdir(workdir) == []
