"""The agent under a real server: pairing, commands, health, and links that break."""

import contextlib
import ctypes
import os
import re
import signal
import socket
import time
from pathlib import Path

import pytest
from agents import (
    CODE,
    complete_summary,
    logged_totals,
    pair,
    stop,
    totals_by_function,
    wait_for_caller,
)
from machine import needs_bpf, needs_root, needs_sampling, require_programs
from processes import wait_until
from workloads import BURN_MS, FOREVER_MS

pytestmark = needs_sampling
SAMPLERS = [pytest.param("bpf", marks=needs_bpf), "perf"]


def samples_at(server, recording):
    return server.get("/api/summary", recording=recording)["samples"]


def test_generated_code_has_128_bits_and_is_new_each_time(agent):
    codes = {agent.listen().code, agent.listen().code}
    assert len(codes) == 2
    assert all(re.fullmatch("[0-9a-f]{32}", code) for code in codes)


@pytest.mark.parametrize("variable", ["HOTLINE_TOKEN", "PERFLENS_TOKEN"])
def test_given_code_pairs_and_is_not_logged(agent, server, variable):
    process = agent.listen(env={variable: CODE})
    assert pair(server, process, CODE).ask("ping")["ok"]
    assert CODE not in process.stderr
    assert "warning" not in process.stderr


def test_short_code_gets_a_warning_and_leaves_the_command_line(agent):
    process = agent.listen("--token", "hunter2")
    assert "warning" in process.stderr
    assert b"hunter2" not in Path(f"/proc/{process.pid}/cmdline").read_bytes()


def test_wrong_and_silent_peers_keep_nobody_out(agent, server):
    process = agent.listen()
    wrong = {"host": "127.0.0.1", "port": process.port, "token": CODE}
    assert server.request("POST", "/api/agent/connect", wrong, status=None).status >= 400
    with contextlib.ExitStack() as held:
        for number in range(100):
            peer = held.enter_context(socket.create_connection(("127.0.0.1", process.port)))
            peer.sendall([b"", b"\x16\x03", b"GET / HTTP/1.0\r\n\r\n"][number % 3])
        assert pair(server, process).ask("ping")["ok"]
        assert len(os.listdir(f"/proc/{process.pid}/fd")) < 50


def test_new_server_replaces_one_that_has_stopped_answering(device, serve, workdir):
    device.server.process.signal(signal.SIGSTOP)
    successor = serve("--sessions-dir", workdir / "other")
    assert pair(successor, device.process).ask("ping")["ok"]
    device.server.kill()


def test_a_server_that_is_replaced_says_so_and_leaves_the_agent_alone(device, serve, workdir):
    successor = pair(serve("--sessions-dir", workdir / "other"), device.process)
    wait_until(lambda: "has taken it over" in device.server.process.stderr, "the notice")
    time.sleep(1.5)  # it would have dialled again after 0.25 s
    assert successor.ask("ping")["ok"]
    assert device.process.stderr.count("takes over") == 1
    assert pair(device.server, device.process).ask("ping")["ok"]


def test_agent_dials_until_a_server_is_there(agent, serve):
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        port = reserved.getsockname()[1]
        process = agent.start("--server", f"127.0.0.1:{port}", "--token", CODE)
        wait_until(lambda: process.stderr.count("trying again") >= 3, "three tries")
    waits = [float(wait) for wait in re.findall(r"again in (\S+) s", process.stderr)]
    assert waits[2] > waits[0]
    assert wait_for_caller(serve("--token", CODE, "--port", port), process).ask("ping")["ok"]


def test_questions_are_answered_as_perflens_answers(device, workload, spawn):
    target = spawn(workload("split.c"), FOREVER_MS)
    status = device.order("status")
    assert {"state": "idle", "pid": -1, "frequency": 99, "duration": 8}.items() <= status.items()
    assert status["platform"]["kernel"] == os.uname().release
    (row,) = (p for p in device.order("list_processes")["processes"] if p["pid"] == target.pid)
    assert (row["comm"], row["cmdline"]) == ("split", " ".join(target.arguments))
    assert device.order("verify_pid", pid=target.pid)["info"]["comm"] == "split"
    assert not device.order("verify_pid", pid=2**31 - 1)["exists"]
    assert device.order("verify_perf")["functional"]
    assert device.order("reprobe", pid=target.pid)["record_events"][0] == "cpu-clock"
    assert device.order("start")["pid"] == target.pid
    assert device.ask("start")["error"] == "already profiling"
    assert device.ask("resume")["error"] == "not paused"


def test_bad_commands_are_refused_and_change_nothing(device):
    pid = device.process.pid
    for command, arguments, phrase in [
        ("start", {}, "pid required"),
        ("start", {"pid": 2**31 - 1}, "not found"),
        ("start", {"pid": "1"}, "whole number"),
        ("start", {"pid": pid, "all": True}, "only one of"),
        ("start", {"pid": pid, "events": ["nonsense"]}, "no event called"),
        ("start", {"pid": pid, "sampler": "other"}, "sampler must be"),
        ("configure", {"frequency": 10**9}, "whole number"),
        ("stop", {}, "not profiling"),
        ("pause", {}, "not profiling"),
        ("update", {}, "no address is set"),
    ]:
        assert phrase in device.ask(command, **arguments)["error"]
    assert {"state": "idle", "frequency": 99}.items() <= device.order("status").items()


@pytest.mark.parametrize("sampler", SAMPLERS)
def test_pause_leaves_out_and_a_new_rate_keeps_weights(device, workload, spawn, sampler):
    milliseconds = 400
    target = spawn(workload("stages.c"), milliseconds).wait_for("ready")
    recording = device.start(pid=target.pid, frequency=199, sampler=sampler)
    target.proceed()
    target.wait_for("1").proceed()
    target.wait_for("2")
    device.order("pause")
    device.wait_until(state="paused")
    target.proceed()
    target.wait_for("3")
    device.order("resume")
    assert device.order("configure", frequency=999)["frequency"] == 999
    target.finish()
    summary = complete_summary(device.server, recording)
    totals = totals_by_function(device.server, recording)
    assert summary["unit"] == "nanoseconds"
    assert "second" not in totals
    assert totals["first"] == pytest.approx(milliseconds * 1e6, rel=0.5)
    assert totals["third"] == pytest.approx(milliseconds * 1e6, rel=0.5)
    assert summary["samples"] > (199 + 999) * milliseconds / 1000 / 2
    counters = {counter["name"]: counter["value"] for counter in summary["counters"]}
    assert counters["task-clock"] == pytest.approx(2 * milliseconds * 1e6, rel=0.2)
    device.wait_until(state="idle")


def test_several_events_are_sampled_at_once(device, workload, spawn):
    target = spawn(workload("family.c"), BURN_MS).wait_for("ready")
    recording = device.start(pid=target.pid, events=["cpu-clock", "faults"], frequency=999)
    target.finish()
    events = complete_summary(device.server, recording)["events"]
    assert [event["name"] for event in events if event["samples"]] == ["cpu-clock", "page-faults"]


@needs_root
def test_cgroup_is_sampled_alone(cgroup, device, workload, spawn):
    inside = spawn(workload("stages.c"), BURN_MS).wait_for("ready")
    spawn(workload("split.c"), FOREVER_MS)
    (cgroup / "cgroup.procs").write_text(str(inside.pid))
    recording = device.start(cgroup=str(cgroup), frequency=999)
    inside.finish()
    device.order("stop")
    complete_summary(device.server, recording)
    names = totals_by_function(device.server, recording)
    assert "third" in names
    assert "sixty" not in names


def test_tables_start_afresh_and_no_sample_is_lost_or_doubled(agent, server, workload, spawn):
    target = spawn(workload("wanderer.c"), 1500).wait_for("ready")
    device = pair(server, agent.listen())
    recording = device.start(pid=target.pid, frequency=499)
    target.finish()
    summary = complete_summary(server, recording)
    assert (summary["samples"], summary["lost"]) == logged_totals(device.process)
    assert totals_by_function(server, recording)["arrive"] > summary["samples"] / 2


def test_health_describes_the_machine_and_the_target(device, workload, spawn):
    target = spawn(workload("family.c"), BURN_MS).wait_for("ready")
    stream = device.server.stream(device=device.id)
    device.start(pid=target.pid)
    assert device.order("configure_metrics", interval=1, disk=True, threads=True)["network"]

    def frame(kind):
        return stream.wait_for("metrics", lambda data: data["type"] == kind)

    total_kb = int(Path("/proc/meminfo").read_text().split()[1])
    assert frame("system")["mem"]["total_kb"] == total_kb
    assert frame("system")["ts"] == pytest.approx(time.time(), abs=300)
    assert (frame("process")["comm"], frame("process")["threads"]) == ("family", 2)
    assert frame("process")["fds"] == len(os.listdir(f"/proc/{target.pid}/fd"))
    assert {row["comm"] for row in frame("threads")["threads"]} == {"family", "early"}
    assert frame("network")["interfaces"].keys() == {n for _, n in socket.if_nameindex()} - {"lo"}
    assert frame("disk")["proc"]["syscw"] == 1


def test_agent_that_is_ended_delivers_the_rest(device, workload, spawn):
    recording = device.start(pid=spawn(workload("split.c"), FOREVER_MS).pid)
    wait_until(lambda: samples_at(device.server, recording), "samples")
    kept, _ = logged_totals(stop(device.process))
    assert complete_summary(device.server, recording)["samples"] == kept


def test_capture_goes_on_across_a_killed_server(device, serve, workload, spawn):
    target = spawn(workload("stages.c"), BURN_MS).wait_for("ready")
    recording = device.start(pid=target.pid, frequency=999)
    target.proceed()
    target.wait_for("1").proceed()
    wait_until(lambda: samples_at(device.server, recording), "samples")
    device.server.kill()
    target.finish()
    kept, _ = logged_totals(device.process)
    server = serve()
    pair(server, device.process)
    assert complete_summary(server, recording)["samples"] == kept
    assert {"first", "second", "third"} <= totals_by_function(server, recording).keys()


class Cable:
    """Two network namespaces of the test's own, and a link between them that can be cut."""

    SERVER = "192.0.2.1"

    def __init__(self, spawn):
        self._spawn = spawn
        holders = [spawn("unshare", "-n", "sh", "-c", "echo up; exec cat") for _ in range(2)]
        self.near, self.far = (("nsenter", "-n", "-t", h.wait_for("up").pid) for h in holders)
        self._ip(self.near, f"link add near type veth peer name far netns {holders[1].pid}")
        self._ip(self.near, f"address add {self.SERVER}/24 dev near", "link set near up")
        self._ip(self.near, "link set lo up")
        self._ip(self.far, "address add 192.0.2.2/24 dev far", "link set far up")
        self._namespace = f"/proc/{holders[0].pid}/ns/net"

    def _ip(self, side, *commands):
        for command in commands:
            self._spawn(*side, "ip", *command.split()).finish()

    def set(self, state):
        self._ip(self.near, f"link set near {state}")

    @contextlib.contextmanager
    def at_the_server(self):
        """The sockets that this thread opens meanwhile are in the server's namespace."""
        libc = ctypes.CDLL(None)
        with open("/proc/thread-self/ns/net") as home, open(self._namespace) as near:
            assert libc.setns(near.fileno(), 0) == 0
            try:
                yield
            finally:
                assert libc.setns(home.fileno(), 0) == 0


@pytest.fixture
def cable(spawn):
    require_programs("ip", "unshare", "nsenter")
    laid = Cable(spawn)
    with laid.at_the_server():
        yield laid


@needs_root
@pytest.mark.parametrize("overflows", [False, True])
def test_cut_link_doubles_nothing_and_counts_all(cable, agent, serve, workload, spawn, overflows):
    server = serve("--token", CODE, "--bind", cable.SERVER)
    options = ["--port", server.agent_port, "--token", CODE, *(["--buffer", 500] * overflows)]
    process = agent.start("--server", cable.SERVER, *options, prefix=cable.far)
    milliseconds = 400
    target = spawn(workload("stages.c"), milliseconds).wait_for("ready")
    recording = wait_for_caller(server, process).start(pid=target.pid, frequency=999)
    target.proceed()
    target.wait_for("1").proceed()
    wait_until(lambda: samples_at(server, recording), "samples")
    cable.set("down")
    target.finish()
    kept, lost = logged_totals(process)
    process.wait_for("has ended")
    assert samples_at(server, recording) < kept
    cable.set("up")
    summary = complete_summary(server, recording)
    assert (summary["samples"], summary["lost"]) == (kept, lost)
    assert kept + lost == pytest.approx(3 * milliseconds, rel=0.3)
    assert any("--buffer" in warning["message"] for warning in summary["warnings"]) == overflows
    assert ("third" in totals_by_function(server, recording)) != overflows
