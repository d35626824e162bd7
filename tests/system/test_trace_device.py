"""`hotline trace --device`, with a real agent."""

import os
import re
import select
import signal
import socket
import subprocess
import threading
from pathlib import Path

import machine
import pytest
import test_trace_cases as cases
from agents import CODE, pair
from processes import wait_until
from test_trace_signals import is_loaded, program_ids

pytestmark = machine.needs_bpf

TICKS = 'interval:ms:20 { @ticks = count(); printf("tick\\n"); }'
FLOOD = "tracepoint:raw_syscalls:sys_enter /pid == cpid/ { @fired = count(); print(nsecs); }"
CASE_STRIDE = 5


class Remote:
    def __init__(self, hotline, process):
        self.hotline, self.agent, self.port = hotline, process, process.port

    @property
    def options(self):
        return ["--device", f"127.0.0.1:{self.port}", "--token", CODE]

    def start(self, *arguments, **keywords):
        return self.hotline.start("trace", *self.options, *arguments, **keywords)

    def run(self, *arguments, status=0, stdin=b"", **keywords):
        return self.start(*arguments, **keywords).finish(status, stdin)

    def loaded_programs(self):
        programs = program_ids(self.agent.pid)
        assert programs
        return programs


@pytest.fixture
def remote_with(hotline, agent):
    """The agent's folder is not the client's, so it finds none of its files by chance."""
    return lambda *flags, folder="bin": Remote(
        hotline, agent.listen("--token", CODE, *flags, prefix=["env", "-C", folder])
    )


@pytest.fixture
def remote(remote_with):
    return remote_with("--allow-trace", "--allow-unsafe")


def wait_for_removal(programs):
    wait_until(lambda: not any(map(is_loaded, programs)), "the programs to be unloaded")


class Cable:
    """Carries one connection to a port of this machine, until it is cut or goes dead."""

    def __init__(self, port):
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.port = self._listener.getsockname()[1]
        self.is_dead = False
        self._ends = []
        threading.Thread(target=self._connect, args=[port], daemon=True).start()

    def _connect(self, port):
        self._ends = [self._listener.accept()[0], socket.create_connection(("127.0.0.1", port))]
        threading.Thread(target=self._carry, args=self._ends, daemon=True).start()
        self._carry(*reversed(self._ends))

    def _carry(self, source, sink):
        try:
            while data := source.recv(65536):
                if not self.is_dead:
                    sink.sendall(data)
        except OSError:
            pass

    def cut(self):
        for end in self._ends:
            end.shutdown(socket.SHUT_RDWR)


def sample_of_cases():
    """Without those that need a guest, or the name of the tracer's process."""
    every = [parameter.values[0] for parameter in cases.parameters()]
    usable = [c for c in every if not c.values("needs") and "hotline" not in "".join(c.script)]
    return usable[::CASE_STRIDE]


@pytest.mark.parametrize("case", sample_of_cases(), ids=lambda case: case.name)
def test_a_case_gives_what_it_does_locally(case, remote_with, binary, workdir, workload, spawn):
    cases.prepare(case, workdir, workload, spawn)
    remote = remote_with("--allow-trace", "--allow-unsafe", folder=".")
    cases.check(case, [binary, "trace", *remote.options], spawn)


@pytest.mark.parametrize(
    "arguments",
    [
        ["-e", 'begin { printf("%d %s\\n", $1, str($2)); exit(7); }', "5", "é\udcff"],
        ["-e", 'begin { print(getopt("n", 1)); }', "--", "--n=4"],
        ["-e", 'begin { print(getopt("n", 1)); }', "--", "--help"],
        ["-e", "begin { @h = hist(9); @m[1] = 2; }", "-f", "json"],
        ["-e", "begin { print(1); }", "-q", "-B", "full"],
        ["-e", "begin { $unused = 1; pritn(1); }"],
        ["-e", "begin { print(1 +); }"],
        ["-e", 'begin { system("true"); }'],
        ["-e", 'begin { system("echo out; echo error >&2"); }', "--unsafe"],
        ["-e", "end { print(2); }  interval:s:60 {}", "-c", "ls /proc/version /none"],
        ["-e", "begin { print(1); }", "-d", "ast,dis", "--dry-run"],
        ["-e", "begin { print(1); }", "-o", "/none/output"],
        ["-e", "begin { print(1); }", "-p", "4194304"],
        ["-e", "uprobe:/none:f {}"],
        ["-e", "test:t {}"],
        ["--tool", "opensnoop", "-l"],
        ["-l", "tracepoint:sched:*"],
        ["-lv", "tracepoint:syscalls:sys_enter_openat"],
        ["--info"],
    ],
    ids=lambda arguments: ascii(" ".join(arguments)),
)
def test_the_output_and_the_status_are_the_same(hotline, remote, arguments):
    here = hotline.run("trace", *arguments, status=None)
    there = remote.run(*arguments, status=here.returncode)
    assert here.stdout or here.stderr
    assert (there.stdout_bytes, there.stderr) == (here.stdout_bytes, here.stderr)


def test_imports_headers_and_variables_travel_and_the_output_stays_here(remote, workdir):
    for name, text in {
        "scripts/main.bt": '#include "near.h"\n#include <far.h>\n#include <signal.h>\n'
        'import "lib.bt";\nbegin { print((twice(NEAR), FAR, SIGKILL, str($1))); }',
        "scripts/lib.bt": "macro twice(x) { x * 2 }",
        "scripts/near.h": "#define NEAR 21",
        "headers/far.h": "#define FAR 5",
    }.items():
        (workdir / name).parent.mkdir(mode=0o755, exist_ok=True)
        (workdir / name).write_text(text)
    remote.run("-I", "headers", "-o", "out", "scripts/main.bt", "abc")
    assert (workdir / "out").read_text().strip() == "(42, 5, 9, abc)"
    limited = remote.run(
        "-", stdin=b"begin { @[1] = 1; @[2] = 2; }", env={"BPFTRACE_MAX_MAP_KEYS": "1"}
    )
    assert "Map full" in limited.stderr


def test_a_command_does_not_inherit_the_priority_of_a_capture(remote, server, spawn):
    pair(server, remote.agent, CODE).start(pid=spawn("sleep", 600).pid)
    script = 'begin { system("nice"); exit(); }'
    assert remote.run("--unsafe", "-q", "-e", script).stdout.split() == [str(os.nice(0))]


def test_it_ends_with_the_process(remote, spawn):
    sleeper = spawn("sleep", 600)
    tracer = remote.start("-e", TICKS, "-p", sleeper.pid).wait_for("tick")
    sleeper.signal(signal.SIGKILL)
    assert "@ticks" in tracer.wait().stdout


def test_an_interrupt_prints_the_maps_and_signals_reach_the_script(remote):
    script = TICKS + ' self:signal:SIGUSR1 { print("poked"); } end { print("over"); }'
    tracer = remote.start("-e", script).wait_for("tick")
    tracer.signal(signal.SIGUSR1)
    tracer.wait_for("poked").signal(signal.SIGINT)
    ticks = tracer.wait().stdout.count("tick\n")
    assert tracer.stdout.split()[-3:] == ["over", "@ticks:", str(ticks)]


def test_a_second_interrupt_gives_up_on_a_device_that_hangs(remote):
    tracer = remote.start("-e", TICKS).wait_for("tick")
    remote.agent.signal(signal.SIGSTOP)
    wait_until(lambda: tracer.signal(signal.SIGINT) or tracer.returncode, "it to give up")
    assert "interrupted twice" in tracer.stderr


@pytest.mark.parametrize("script", [TICKS, 'interval:ms:9 { print("tick"); system("sleep 600"); }'])
def test_killing_the_client_removes_the_probes(remote, workdir, script):
    tracer = remote.start("--unsafe", "-e", script + ' end { system("touch ended"); }')
    tracer.wait_for("tick")
    programs = remote.loaded_programs()
    tracer.signal(signal.SIGKILL)
    wait_for_removal(programs)
    assert not (workdir / "bin" / "ended").exists()
    assert remote.run("-e", "begin { print(1); }").stdout.strip() == "1"


@pytest.mark.parametrize("is_silent", [False, True])
def test_a_cut_link_removes_the_probes_and_is_an_error(remote, is_silent):
    cable = Cable(remote.port)
    remote.port = cable.port
    tracer = remote.start("-e", TICKS).wait_for("tick")
    programs = remote.loaded_programs()
    cable.is_dead = True
    if not is_silent:
        cable.cut()
    wait_for_removal(programs)
    assert "has ended, and the script with it" in tracer.wait(255).stderr


@pytest.mark.parametrize(
    "flags, arguments, fix",
    [
        ([], ["-e", "begin {}"], "--allow-trace"),
        ([], ["-l"], "--allow-trace"),
        (
            ["--allow-trace"],
            ["--unsafe", "-e", 'begin { system("touch made"); }'],
            "--allow-unsafe",
        ),
        (["--allow-trace"], ["-c", "touch made", "-e", "interval:s:9 {}"], "--allow-unsafe"),
        (["--allow-trace"], ["-e", 'begin { system("touch made"); }'], "--unsafe"),
        (["--allow-trace"], ["--aot", "made", "-e", "begin {}"], "run it on that machine"),
    ],
)
def test_a_refusal_names_its_fix(remote_with, workdir, flags, arguments, fix):
    assert fix in remote_with(*flags, folder=".").run(*arguments, status=1).stderr
    assert not (workdir / "made").exists()


@pytest.mark.kernel
def test_guest_leaving_a_file_on_the_device_is_unsafe(remote):
    cases.require("iterators")
    assert "--allow-unsafe" in remote.run("-e", "iter:task:left {}", status=1).stderr
    assert not Path("/sys/fs/bpf/left").exists()


def test_the_code_must_be_given_and_right(hotline, remote):
    arguments = ["trace", "--device", f"127.0.0.1:{remote.port}", "-e", "begin { print(1); }"]

    def run(code, status):
        environment = {"HOTLINE_TOKEN": "", "PERFLENS_TOKEN": code}
        return hotline.run(*arguments, env=environment, status=status)

    assert "HOTLINE_TOKEN" in run("", 1).stderr
    assert "pairing code" in run("wrong", 1).stderr
    assert run(CODE, 0).stdout.strip() == "1"


def test_an_agent_that_knows_no_guests_is_called_old(hotline, spawn):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        device = f"127.0.0.1:{listener.getsockname()[1]}"
        tracer = hotline.start("trace", "--device", device, "--token", CODE, "-l")
        with listener.accept()[0] as caller:
            caller.sendall(b"hotline-agent\n")
            caller.recv(100)
        assert "too old to trace" in tracer.wait(1).stderr


def test_a_flood_that_nobody_reads_is_counted_and_holds_up_no_capture(
    remote, server, binary, spawn
):
    device = pair(server, remote.agent, CODE)
    recording = device.start(pid=spawn("sh", "-c", "while sleep 0.01; do :; done").pid)
    command = "dd if=/dev/zero of=/dev/null bs=1 count=400000 status=none"
    arguments = [binary, "trace", *remote.options, "-e", FLOOD, "-c", command]
    with subprocess.Popen(arguments, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as tracer:
        select.select([tracer.stdout], [], [], 60)

        def has_command_ended():
            states = [
                Path(f"/proc/{pid}/stat").read_text().split()[2] for pid in remote.agent.children()
            ]
            return states == ["Z"]

        wait_until(has_command_ended, "the end of the flood")
        assert device.order("status")["state"] == "profiling"
        output, errors = (text.decode() for text in tracer.communicate(timeout=60))
    lost = int(re.search(r"Total lost event count: (\d+)", errors)[1])
    fired = int(re.search(r"@fired: (\d+)", output)[1])
    assert fired >= 800000
    assert len(re.findall(r"^\d+$", output, re.M)) + lost == fired
    assert device.row["recording"] == recording
    assert "takes over" not in remote.agent.stderr
