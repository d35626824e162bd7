"""How a trace ends, and what it leaves behind."""

import contextlib
import ctypes
import os
import signal
import socket
import subprocess

import machine
import pytest
from processes import PATIENCE_SECONDS, descriptor_infos, wait_until
from tracing import CALL, IDLE, lines_of, numbers_in, start_tracing, trace

pytestmark = machine.needs_bpf

FLOOD = 'interval:us:200 { printf("%0999d\\n", 1); }'


def has_ended(pid):
    try:
        return machine.status_field(pid, "State").startswith("Z")
    except OSError:
        return True


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_signal_runs_end_and_prints_maps(hotline, number):
    tracer = start_tracing(hotline, f'begin {{ @a = 1; }} {IDLE} end {{ print("end"); }}')
    tracer.signal(number)
    assert tracer.finish().stdout == "end\n\n\n@a: 1\n"


def test_second_interrupt_does_not_cost_the_maps(hotline):
    script = f'{IDLE} end {{ @a = 1; print("ending"); system("read line"); }}'
    tracer = start_tracing(hotline, script, "--unsafe")
    tracer.signal(signal.SIGINT)
    tracer.wait_for("ending").signal(signal.SIGINT)
    assert lines_of(tracer.finish()) == ["ending", "@a: 1"]


def test_interrupt_does_not_wait_for_a_backlog_of_commands(hotline):
    script = 'interval:ms:1 { system("sleep 0.2; echo ran"); @fired = count(); }'
    tracer = start_tracing(hotline, script, "--unsafe").wait_for("ran")
    tracer.signal(signal.SIGINT)
    (fired,) = numbers_in(tracer.finish().stdout, r"@fired: (\d+)")
    (lost,) = numbers_in(tracer.stderr, r"Total lost event count: (\d+)")
    assert tracer.stdout.count("ran") + lost == fired


def test_interrupt_cuts_short_the_commands_of_begin_but_not_those_of_end(hotline):
    script = """begin { for ($i : 0..10000) { system("echo ran; sleep 0.1"); } }
        end { system("echo end"); }"""
    tracer = start_tracing(hotline, script, "--unsafe").wait_for("ran")
    tracer.signal(signal.SIGINT)
    assert lines_of(tracer.finish())[-1] == "end"
    assert f"lost event count: {10000 - tracer.stdout.count('ran')}" in tracer.stderr


def test_interrupt_ends_a_script_that_prints_maps_faster_than_they_can_be_read(hotline):
    script = """begin { for ($i : 0..4000) { @big[$i] = count(); } }
        interval:us:100 { for ($i : 0..50) { print(@big, 1); } }"""
    tracer = start_tracing(hotline, script).wait_for("@big")
    tracer.signal(signal.SIGINT)
    assert "Total lost event count" in tracer.finish().stderr


def test_self_probes_run_for_each_signal(hotline):
    script = 'self:signal:SIGUSR1 { @n++; printf("got %d\\n", @n); if (@n == 2) { exit(); } }'
    tracer = start_tracing(hotline, script)
    tracer.signal(signal.SIGUSR1)
    tracer.wait_for("got 1").signal(signal.SIGUSR1)
    assert lines_of(tracer.finish()) == ["got 1", "got 2", "@n: 2"]


def test_sigusr1_without_a_probe_is_harmless(hotline):
    tracer = start_tracing(hotline, f'{IDLE} end {{ print("end"); }}')
    tracer.signal(signal.SIGUSR1)
    tracer.signal(signal.SIGTERM)
    assert lines_of(tracer.finish()) == ["end"]


def test_closed_pipe_ends_the_trace_without_a_message(binary):
    with subprocess.Popen(
        [binary, "trace", "-q", "-e", FLOOD], stdout=subprocess.PIPE, stderr=subprocess.PIPE
    ) as tracer:
        tracer.stdout.readline()
        tracer.stdout.close()
        assert tracer.wait(PATIENCE_SECONDS) == -signal.SIGPIPE
        assert b"ERROR" not in tracer.stderr.read()


def test_repeated_interrupts_end_a_trace_whose_reader_is_stuck(binary):
    script = 'begin { for ($i : 0..1000) { printf("%0999d\\n", $i); } } ' + IDLE
    with subprocess.Popen(
        [binary, "trace", "-e", script], stdout=subprocess.PIPE, stderr=subprocess.PIPE
    ) as tracer:
        tracer.stderr.readline()
        for _ in range(PATIENCE_SECONDS // 2):
            tracer.send_signal(signal.SIGINT)
            with contextlib.suppress(subprocess.TimeoutExpired):
                tracer.wait(2)
        assert b"nothing was reading standard output" in tracer.stderr.read()


def test_full_disk_is_an_error(hotline):
    tracer = trace(hotline, "begin { print(1); }", "-o", "/dev/full", status=255)
    assert "ERROR: cannot write /dev/full: No space left on device" in tracer.stderr


def test_trace_of_a_process_sees_only_it_and_ends_with_it(hotline, workload, spawn):
    program = workload("events.c")
    traced = spawn(program, "calls", 5).wait_for("ready")
    tracer = start_tracing(hotline, f"{CALL} {{ @calls = count(); }}", "-p", traced.pid)
    spawn(program, "calls", 100).finish()
    traced.finish()
    assert lines_of(tracer.finish()) == ["@calls: 5"]


def test_command_is_traced_from_its_one_execve(hotline):
    script = "tracepoint:syscalls:sys_enter_execve /pid == cpid/ { join(args.argv); }"
    assert lines_of(trace(hotline, script, "-c", "true  a b")) == ["true a b"]


def test_exit_ends_the_command(hotline, workdir):
    (workdir / "stubborn").write_text('#!/bin/sh\ntrap "" TERM\necho $$\nexec sleep 1000\n')
    (workdir / "stubborn").chmod(0o755)
    script = "tracepoint:syscalls:sys_enter_clock_nanosleep /pid == cpid/ { exit(); }"
    (pid,) = lines_of(trace(hotline, script, "-c", "./stubborn"))
    assert has_ended(pid)


def test_command_does_not_run_if_the_script_is_wrong(hotline, workdir):
    trace(hotline, "begin { nonsense(); }", "-c", "touch ran", status=1)
    assert not (workdir / "ran").exists()


def code_at(pid, path, name):
    """The first byte of a function in a running program that is not position-independent."""
    symbols = subprocess.run(["nm", path], check=True, capture_output=True, text=True).stdout
    (address,) = (line.split()[0] for line in symbols.splitlines() if line.endswith(f" {name}"))
    with open(f"/proc/{pid}/mem", "rb") as memory:
        return os.pread(memory.fileno(), 1, int(address, 16))


def program_ids(pid):
    return set(numbers_in(descriptor_infos(pid), r"^prog_id:\s+(\d+)"))


def is_loaded(program_id):
    fd = ctypes.CDLL("libbpf.so.1").bpf_prog_get_fd_by_id(program_id)
    if fd >= 0:
        os.close(fd)
    return fd >= 0


@pytest.mark.kernel
def test_kill_leaves_no_probe_and_no_command(hotline, workload, spawn):
    machine.require_programs("nm")
    program = workload("events.c", flags=["-no-pie"])
    running = spawn(program).wait_for("ready")
    original = code_at(running.pid, program, "main")
    tracer = start_tracing(hotline, f"uprobe:{program}:main, {CALL} {{ @ = count(); }} {IDLE}")
    with_command = start_tracing(hotline, IDLE, "-c", "sleep 1000")
    (command,) = with_command.children()
    loaded = program_ids(tracer.pid)
    assert len(loaded) >= 3
    assert all(map(is_loaded, loaded))
    assert code_at(running.pid, program, "main") != original

    tracer.signal(signal.SIGKILL)
    with_command.signal(signal.SIGKILL)
    wait_until(lambda: not any(map(is_loaded, loaded)), "the programs to go")
    wait_until(lambda: has_ended(command), "the command to end")
    assert code_at(running.pid, program, "main") == original


@pytest.mark.parametrize("is_abstract", [False, True])
def test_service_manager_is_told_of_readiness_and_of_the_end(hotline, workdir, is_abstract):
    path = str(workdir / "notify")
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as manager:
        manager.bind("\0" + path if is_abstract else path)
        manager.settimeout(PATIENCE_SECONDS)
        variables = {"NOTIFY_SOCKET": "@" + path if is_abstract else path}
        tracer = hotline.start("trace", "-e", IDLE, env=variables)
        assert manager.recv(256).startswith(b"READY=1\n")
        tracer.signal(signal.SIGTERM)
        assert manager.recv(256).startswith(b"STOPPING=1\n")
    tracer.finish()
