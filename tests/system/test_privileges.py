"""Ordinary users, sudo, and what `hotline doctor` tells each of them."""

import os

import pytest
from checks import assert_chain, assert_error, assert_rooted, assert_sampled
from harness import weight
from machine import IN_GUEST, has_hardware_counters, needs_bpf, needs_root, needs_sampling
from workloads import BURN_MS

KERNEL_ROW = "[kernel, not sampled]"


@pytest.fixture
def sudo(nobody):
    """The variables that sudo sets when an ordinary user calls it."""
    return {"SUDO_UID": str(nobody), "SUDO_GID": str(nobody), "SUDO_USER": "nobody"}


def owner(path):
    return path.stat().st_uid, path.stat().st_gid


@pytest.mark.kernel
def test_ordinary_user_sees_unsampled_kernel_time_as_one_row(hotline, workload, nobody, paranoid):
    paranoid(2)
    program = workload("events.c")

    recording = hotline.record("--", program, "user-ms", 400, "kernel-ms", 400, user=nobody)

    assert recording.json()["properties"]["sampler"] == "perf"
    assert_rooted(assert_sampled(recording, "compute", 400), "main", "compute")
    in_kernel = [stack for stack in recording.stacks() if stack.kernel]
    assert {stack.frames for stack in in_kernel} == {(f"{KERNEL_ROW}_[k]",)}
    # The row is the time that no timer covered, which in a guest includes waiting for the host.
    assert 0.3 < weight(in_kernel) / weight(recording.stacks()) < (1 if IN_GUEST else 0.8)
    assert KERNEL_ROW in recording.report().stdout


@pytest.mark.kernel
def test_ordinary_user_attaches_to_a_process_of_their_own(
    hotline, workload, spawn, nobody, paranoid
):
    paranoid(2)
    family = spawn(workload("family.c"), BURN_MS, user=nobody).wait_for("ready")

    recording = hotline.record_running(family, user=nobody)

    for function in ("early_thread", "late_thread", "in_child", "in_grandchild"):
        assert_sampled(recording, function, BURN_MS)


def test_s2_ordinary_user_gets_names_from_a_deleted_program(
    hotline, workload, spawn, nobody, paranoid
):
    paranoid(2)
    program = workload("chain.c")
    process = spawn(program, BURN_MS, user=nobody).wait_for("ready")
    program.unlink()

    assert_chain(hotline.record_running(process, user=nobody))


def test_another_users_process_is_refused_with_the_fix(hotline, workload, spawn, nobody):
    process = spawn(workload("chain.c"), 0).wait_for("ready")

    refusal = hotline.run("record", "-p", process.pid, user=nobody, status=1)

    assert_error(refusal, process.pid, "sudo")


@pytest.mark.parametrize("arguments", [["-a"], ["--sampler", "bpf", "true"]], ids=["all", "bpf"])
def test_what_needs_root_is_refused_with_the_fix(hotline, nobody, paranoid, arguments):
    paranoid(2)

    assert_error(hotline.run("record", *arguments, user=nobody, status=1), "sudo")


@pytest.mark.kernel
def test_kernel_that_allows_users_no_sampling_is_explained(hotline, nobody, paranoid, workdir):
    paranoid(3)

    refusal = hotline.run("record", "touch", "ran", user=nobody, status=1)
    doctor = hotline.run("doctor", user=nobody, status=None)

    assert_error(refusal, "perf_event_paranoid", "sudo")
    assert os.listdir(workdir) == []
    assert "perf_event_paranoid" in doctor.stdout
    assert "sudo" in doctor.stdout


@pytest.mark.kernel
def test_under_sudo_the_command_and_the_file_are_the_callers(profiler, workload, sudo, nobody):
    script = f"cat /proc/self/status; exec {workload('chain.c')} {BURN_MS}"

    recording = profiler.record("--", "sh", "-c", script, env=sudo)

    status = dict(line.partition(":")[::2] for line in recording.recorder.stdout.splitlines())
    assert status["Uid"].split() == status["Gid"].split() == [str(nobody)] * 4
    assert "0" not in status["Groups"].split()
    assert int(status["CapPrm"], 16) == 0
    assert owner(recording.path) == (nobody, nobody)
    assert "leaf" in profiler.run("report", recording.path, user=nobody).stdout
    assert_chain(recording)


def test_as_root_keeps_the_command_and_the_file_roots(hotline, sudo):
    recording = hotline.record("--as-root", "--", "id", "-u", env=sudo)

    assert recording.recorder.stdout == "0\n"
    assert owner(recording.path) == (0, 0)


def test_under_sudo_a_link_as_output_does_not_hand_over_its_target(hotline, sudo, nobody, workdir):
    protected = workdir / "closed" / "protected"
    protected.parent.mkdir(mode=0o700)
    protected.write_text("root's own")
    (workdir / "link").symlink_to(protected)
    os.lchown(workdir / "link", nobody, nobody)

    recorder = hotline.run("record", "-o", "link", "true", env=sudo, status=None)

    assert recorder.returncode in (0, 1)
    assert protected.read_bytes() == b"root's own"
    assert owner(protected) == (0, 0)


@needs_bpf
@pytest.mark.kernel
def test_doctor_covers_each_topic_and_asks_root_for_no_sudo(hotline):
    findings = hotline.run("doctor").stdout.lower()

    for topic in ("root", "bpf", "btf", "lockdown", "tracepoint", "hardware"):
        assert topic in findings
    assert "sudo hotline" not in findings


def test_doctor_gives_an_ordinary_user_the_cause_and_the_fix(hotline, nobody, paranoid):
    paranoid(2)

    findings = hotline.run("doctor", user=nobody).stdout

    assert "perf_event_paranoid" in findings
    assert "sudo" in findings


@needs_sampling
@pytest.mark.skipif(has_hardware_counters(), reason="needs a machine without hardware counters")
def test_doctor_explains_missing_hardware_counters(hotline):
    findings = hotline.run("doctor").stdout

    assert "virtual" in findings.partition("hardware events")[2]


@needs_root
def test_without_btf_doctor_says_so_and_recording_still_works(hotline, workload):
    script = '[ ! -d /sys/kernel/btf ] || mount -t tmpfs none /sys/kernel/btf; exec "$@"'
    without_btf = ["unshare", "--mount", "sh", "-c", script, "sh"]

    findings = hotline.run("doctor", prefix=without_btf).stdout
    recording = hotline.record("--", workload("chain.c"), BURN_MS, prefix=without_btf)

    assert "CONFIG_DEBUG_INFO_BTF" in findings
    assert_chain(recording)
