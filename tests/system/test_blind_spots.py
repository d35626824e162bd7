"""Where a sampler could go wrong or miss something without anyone noticing."""

import os
import subprocess

import pytest
from checks import assert_all, assert_rooted, assert_sampled
from harness import weight
from machine import IN_GUEST, needs_bpf, needs_root, needs_sampling
from workloads import BURN_MS

pytestmark = needs_sampling

CALLS = "syscalls:sys_enter_sched_get_priority_max"


@needs_bpf
@pytest.mark.kernel
def test_a_timer_that_interrupts_a_tracepoint_spoils_neither_sample(hotline, workload):
    calls = 2000 if IN_GUEST else 100_000
    events = ["--sampler", "bpf", "-e", "cpu-clock", "-e", CALLS]

    recording = hotline.record(*events, "--", workload("events.c"), "calls", calls)

    counted = recording.json("--event", CALLS)
    assert counted["samples"] + counted["lost"] == calls
    whole = [s for s in recording.stacks("--event", CALLS) if s.has_calls("main", "make_calls")]
    assert weight(whole) == counted["samples"] - counted["truncated"] > 0
    assert_rooted(whole, "main", "make_calls")


def test_builds_with_one_path_and_build_id_keep_their_own_names(profiler, workload):
    one, two = (workload("relay.c", flags=[f"-DLEAF=leaf_{n}"], name=n) for n in ("one", "two"))
    script = f"for build in {one} {two}; do cp $build new; mv new same; ./same {BURN_MS}; done"

    recording = profiler.record("--", "sh", "-c", script)

    assert_sampled(recording, "leaf_one", BURN_MS)
    assert_sampled(recording, "leaf_two", BURN_MS)


def test_a_coroutine_is_whole_down_to_where_it_was_made(profiler, workload):
    recording = profiler.record("--", workload("coroutine.c"), BURN_MS)

    stacks = assert_sampled(recording, "in_coroutine", BURN_MS)
    assert_all(stacks, lambda stack: stack.user.index("in_coroutine") == 1 and not stack.truncated)


@needs_root
def test_time_in_processes_shorter_than_a_period_is_confessed(hotline):
    script = "for i in $(seq 1000); do /bin/true; done"

    recording = hotline.record("--sampler", "perf", "--", "sh", "-c", script, frequency=99)

    assert any("has no samples" in notice for notice in recording.json()["notices"])


@needs_root
def test_a_program_that_its_user_may_not_read_is_not_read(profiler, workload, nobody):
    program = workload("chain.c")
    os.chown(program, 0, 0)
    program.chmod(0o711)
    sudo = {"SUDO_UID": str(nobody), "SUDO_GID": str(nobody)}

    recording = profiler.record("--", program, BURN_MS, env=sudo)

    report = recording.json()
    assert "leaf" not in recording.names()
    if report["properties"]["sampler"] == "bpf":
        assert report["truncated_by_reason"]["object-unreadable"] > 0
    else:
        assert any("setuid or unreadable" in notice for notice in report["notices"])


def test_a_closed_pipe_for_messages_does_not_cost_the_recording(hotline, binary, workload, workdir):
    reading, writing = os.pipe()
    os.close(reading)
    command = [binary, "record", "-F", "999", "--", workload("relay.c", flags=["-DLEAF=leaf"])]

    subprocess.run([*command, str(BURN_MS)], stderr=writing, cwd=workdir, check=True)

    os.close(writing)
    assert_sampled(hotline.open(workdir / "hotline.rec"), "leaf", BURN_MS)
