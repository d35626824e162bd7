"""Java in the distribution's JVM and in a current one, and who may be asked for a perf map."""

import hashlib
import os
import re
import shutil
import socket
import subprocess
from pathlib import Path

import machine
import pytest
from checks import assert_sampled, summary
from languages import record_work, serve_work, share, trace_work
from workloads import BURN_MS, FOREVER_MS, REPOSITORY, SOURCES, plugin_flags

pytestmark = machine.needs_sampling

FRAME_POINTER = "-XX:+PreserveFramePointer"
AT_EXIT = ["-XX:+UnlockDiagnosticVMOptions", "-XX:+DumpPerfMapAtExit"]
# Every call stays a call, and is compiled without delay however busy the machine is.
PREDICTABLE = ["-Xbatch", "-XX:-Inline", "-XX:+UseSerialGC"]
LEFTOVERS = ("perf-{}.map", ".java_pid{}", ".attach_pid{}")


def java_program(origin):
    if origin == "debian":
        machine.require_programs("/usr/bin/java")
        return "/usr/bin/java"
    build = Path(os.environ.get("HOTLINE", REPOSITORY / "build" / "hotline")).parent
    found = shutil.which("java", path=build / "runtimes" / "jdk25" / "lib" / "jvm" / "bin")
    return found or pytest.skip("Java 25 is not installed: run scripts/install-runtimes")


def leftovers(pid):
    return [name for name in LEFTOVERS if Path("/tmp", name.format(pid)).exists()]


@pytest.fixture(scope="session")
def class_file(workload_cache):
    source = SOURCES / "Chains.java"
    folder = workload_cache / hashlib.sha256(source.read_bytes()).hexdigest()[:16]
    if not (folder / "Chains.class").exists():
        machine.require_programs("/usr/bin/javac")
        subprocess.run(["/usr/bin/javac", "-d", folder, source], check=True)
    return folder / "Chains.class"


@pytest.fixture
def java(spawn, class_file, workdir):
    started = []
    shutil.copy(class_file, workdir)

    def start(*flags, origin="debian", milliseconds=2 * BURN_MS, prefix=(), **keywords):
        command = [*prefix, java_program(origin), *PREDICTABLE, *flags, "Chains", milliseconds]
        started.append(spawn(*command, **keywords))
        return started[-1].wait_for("ready")

    yield start
    for process in started:
        process.close()
        for name in LEFTOVERS:
            Path("/tmp", name.format(process.pid)).unlink(missing_ok=True)


def assert_named(stacks):
    for caller in ("Chains.early", "Chains.late"):
        through = [stack for stack in stacks if caller in stack.user]
        assert through, summary(stacks)
        whole = [s for s in through if not s.truncated and s.has_calls(caller, "Chains.leaf")]
        assert share(through, whole.__contains__) > 0.9, summary(through)


def assert_unharmed(process):
    """A JVM that takes SIGQUIT for what it usually means prints its threads."""
    assert process.finish().stdout == "ready\ndone\n"


def advice(process):
    return re.findall(r"(?:cannot ask|a JVM|stacks through compiled).*", process.stderr)


@pytest.mark.parametrize("origin", ["debian", "conda"])
def test_running_jvm_is_asked_for_names_old_and_new(profiler, java, origin):
    process = java(FRAME_POINTER, origin=origin)

    recording = record_work(profiler, process)

    assert_sampled(recording, "Chains.leaf", 2 * BURN_MS)
    assert_named(recording.stacks())
    assert advice(recording.recorder) == []
    assert ".attach_pid{}" not in leftovers(process.pid)
    assert_unharmed(process)


def test_jvm_that_is_recorded_from_its_start_is_asked_only_when_ready(hotline, class_file):
    command = [java_program("debian"), *PREDICTABLE, FRAME_POINTER, *AT_EXIT]

    recording = hotline.record("--", *command, "-cp", class_file.parent, "Chains", BURN_MS)

    Path(f"/tmp/perf-{recording.json()['threads'][0]['pid']}.map").unlink()
    assert_named(recording.stacks())
    assert recording.recorder.stdout == "ready\ndone\n"


def test_missing_frame_pointer_is_named_in_one_line(hotline, java):
    recording = record_work(hotline, java())

    assert_sampled(recording, "Chains.leaf", 2 * BURN_MS)
    (line,) = advice(recording.recorder)
    assert FRAME_POINTER in line


@machine.needs_root
def test_another_users_jvm_in_a_container_is_asked_as_that_user(hotline, java, nobody):
    script = 'mount -t tmpfs none /tmp && cp Chains.class /tmp && cd /tmp && exec "$@"'
    container = ["unshare", "--mount", "--pid", "--fork", "--kill-child", "--mount-proc"]
    as_user = ["setpriv", f"--reuid={nobody}", f"--regid={nobody}", "--clear-groups"]
    process = java(FRAME_POINTER, prefix=[*container, "sh", "-c", script, "sh", *as_user])
    (pid,) = process.children()

    recording = record_work(hotline, process, pid=pid)

    assert_named(recording.stacks())
    inside = Path(f"/proc/{pid}/root/tmp")
    assert (inside / "perf-1.map").stat().st_uid == nobody
    assert not (inside / ".attach_pid1").exists()
    assert leftovers(pid) == []
    assert_unharmed(process)


def test_ordinary_user_asks_their_own_jvm(hotline, java, nobody, paranoid):
    paranoid(2)

    recording = record_work(hotline, java(FRAME_POINTER, user=nobody), user=nobody)

    assert_named(recording.stacks())


@pytest.mark.parametrize("publishes", ["-XX:+UsePerfData", "-XX:-UsePerfData"])
def test_jvm_that_forbids_attaching_gets_no_signal(hotline, java, publishes):
    process = java(FRAME_POINTER, publishes, "-XX:+DisableAttachMechanism")

    recording = record_work(hotline, process)

    (line,) = advice(recording.recorder)
    assert "DisableAttachMechanism" in line and "DumpPerfMapAtExit" in line
    assert_unharmed(process)


def test_jvm_that_leaves_signals_alone_is_named_and_lives(hotline, java):
    process = java(FRAME_POINTER, "-Xrs")

    assert_named(record_work(hotline, process).stacks())
    assert_unharmed(process)


def test_map_that_is_written_the_moment_it_is_asked_for_is_read(hotline, java, meddling):
    process = java(FRAME_POINTER, "-XX:+StartAttachListener")

    recording = record_work(hotline, process, env=meddling(SLOW_AFTER_SENDING="1"))

    assert_named(recording.stacks())


def test_map_is_read_after_the_clock_is_set_back(hotline, java, meddling):
    process = java(FRAME_POINTER)
    variables = meddling(CLOCK_AHEAD_UNTIL=f"/tmp/perf-{process.pid}.map")

    assert_named(record_work(hotline, process, env=variables).stacks())


def test_program_that_only_has_the_library_gets_no_signal(hotline, workload, spawn):
    library = workload("plugin.c", flags=plugin_flags("unused"), name="libjvm.so")
    process = spawn(workload("jit.c"), BURN_MS, "unmapped", env={"LD_PRELOAD": str(library)})

    assert_sampled(record_work(hotline, process.wait_for("ready")), "third_round", BURN_MS)
    assert leftovers(process.pid) == []
    process.finish()


def test_socket_of_another_process_is_sent_nothing(hotline, java):
    process = java(FRAME_POINTER)
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(f"/tmp/.java_pid{process.pid}")
        listener.listen()

        recording = record_work(hotline, process)

        with listener.accept()[0] as connection:
            assert connection.recv(100) == b""
    assert "another process listens" in advice(recording.recorder)[0]
    assert_unharmed(process)


@pytest.mark.parametrize(
    ("options", "variables"), [(["--no-jvm-attach"], {}), ([], {"HOTLINE_NO_JVM_ATTACH": "1"})]
)
def test_asking_can_be_turned_off(hotline, java, options, variables):
    process = java(FRAME_POINTER)

    recording = record_work(hotline, process, *options, env=variables)

    assert leftovers(process.pid) == []
    assert "Chains.leaf" not in recording.names()


@machine.needs_bpf
def test_ustack_has_java(hotline, java):
    process = java(FRAME_POINTER)

    tracer, stacks = trace_work(hotline, process)

    assert_named(stacks)
    assert advice(tracer) == []
    assert_unharmed(process)


@machine.needs_bpf
def test_tracer_names_the_flags_for_a_jvm_that_has_ended(hotline, java):
    tracer, _ = trace_work(hotline, java(FRAME_POINTER), exits=True)

    (line,) = advice(tracer)
    assert " ".join(AT_EXIT) in line


def test_devices_jvm_is_named_on_the_server(device, java):
    rows, _ = serve_work(device, java(FRAME_POINTER))

    assert rows["Chains.leaf"]["self"] > rows["Chains.late"]["total"] > 0


def test_top_shows_methods(terminal, java):
    process = java(FRAME_POINTER, milliseconds=FOREVER_MS)
    process.proceed()

    terminal.top(process.pid).wait_for(r"^>.* Chains\.leaf\b")
