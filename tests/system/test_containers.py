"""Processes in other namespaces, recorded from outside and from inside."""

import signal

import pytest
from checks import assert_chain, assert_sampled
from machine import needs_root, status_field
from workloads import BURN_MS, OTHER_BUILD

pytestmark = needs_root

CONTAINER = ["unshare", "--mount", "--pid", "--fork", "--kill-child", "--mount-proc"]


@pytest.fixture(params=["mount", "chroot"])
def disguised_command(request, workload, workdir):
    """Runs the build with `leaf`, from a path where the host has the build with `other_leaf`."""
    if request.param == "mount":
        path = workload("chain.c", flags=OTHER_BUILD)
        script = f"mount --bind {workload('chain.c', name='own')} {path} && exec {path} {BURN_MS}"
        return ["unshare", "--mount", "sh", "-c", script]
    path = workload("chain.c", flags=["-static", *OTHER_BUILD])
    workload("chain.c", flags=["-static"], name=f"jail{path}")
    return ["unshare", f"--root={workdir / 'jail'}", path, BURN_MS]


@pytest.mark.kernel
def test_s3_attached_process_is_named_from_its_own_file(profiler, spawn, disguised_command):
    recording = profiler.record_running(spawn(*disguised_command).wait_for("ready"))

    assert_chain(recording)
    assert "other_leaf" not in recording.names()


def test_s3_command_that_enters_a_container_is_named_from_its_own_file(profiler, disguised_command):
    recording = profiler.record("--", *disguised_command)

    assert_chain(recording)
    assert "other_leaf" not in recording.names()


def test_from_outside_a_container_ids_are_the_hosts(profiler, workload, spawn):
    container = spawn(*CONTAINER, workload("chain.c"), BURN_MS).wait_for("ready")
    (pid,) = container.children()

    recording = profiler.start_recording("-p", pid)
    container.finish()
    recording.finish()

    assert_chain(recording)
    assert [(t["pid"], t["tid"]) for t in recording.json()["threads"]] == [(pid, pid)]


@pytest.mark.kernel
def test_s4_inside_a_container_p_takes_and_shows_the_inner_id(profiler, workload, spawn, workdir):
    # The container's first process stays, since its end would be the end of hotline too.
    container = spawn(*CONTAINER, "sh", "-c", "echo ready; exec cat").wait_for("ready")
    enter = ["nsenter", "-t", *container.children(), "--mount", "--pid", "env", "-C", workdir]
    process = spawn(*enter, workload("chain.c"), BURN_MS).wait_for("ready")
    inner = int(status_field(*process.children(), "NSpid").split()[-1])

    recording = profiler.start_recording("-p", inner, prefix=enter)
    process.finish()
    recording.finish()

    assert_chain(recording)
    assert [(t["pid"], t["tid"]) for t in recording.json()["threads"]] == [(inner, inner)]


@pytest.mark.kernel
def test_s4_inside_a_container_a_commands_descendants_have_inner_ids(profiler, workload):
    script = f"echo $$; exec {workload('family.c')} {BURN_MS}"

    recording = profiler.record("--", "sh", "-c", script, prefix=CONTAINER)

    for function in ("early_thread", "late_thread", "in_child", "in_grandchild"):
        assert_sampled(recording, function, BURN_MS)
    inner = int(recording.recorder.stdout.split()[0])
    threads = recording.json()["threads"]
    assert {thread["pid"] for thread in threads if thread["name"] == "late"} == {inner}
    assert [thread for thread in threads if not inner <= thread["tid"] < inner + 50] == []


def test_s4_inside_a_container_a_nested_container_is_recorded(profiler, workload):
    recording = profiler.record("--", *CONTAINER, workload("chain.c"), BURN_MS, prefix=CONTAINER)

    assert_chain(recording)


def test_s4_inside_a_container_outside_processes_lend_no_ids(profiler, workload, spawn):
    outsider = spawn(workload("chain.c"), BURN_MS).wait_for("ready")
    recording = profiler.start_recording("-a", prefix=CONTAINER)

    outsider.finish()
    recording.recorder.signal_child(signal.SIGINT)
    recording.finish()

    assert recording.json()["complete"]
    assert outsider.pid not in {thread["pid"] for thread in recording.json()["threads"]}
