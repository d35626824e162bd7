"""Devices in `hotline serve`: this machine, many agents, and captures that outlast trouble."""

import contextlib
import json
import os
import signal
import socket
import subprocess
from pathlib import Path

import machine
import pytest
from agents import CODE, Device, complete_summary, logged_totals, pair, totals_by_function
from processes import wait_until
from workloads import FOREVER_MS, REPOSITORY


@pytest.fixture
def simulate(spawn):
    """simulate(server, option...) starts agents that each stream one capture."""
    built = Path(os.environ.get("HOTLINE", REPOSITORY / "build" / "hotline"))
    program = built.parent / "tests" / "simulated_agent"

    def start(server, *options):
        return spawn(
            program, "--server", f"127.0.0.1:{server.agent_port}", "--token", CODE, *options
        )

    return start


def sessions(server):
    return server.get("/api/sessions")["sessions"]


def wait_for_samples(server, least):
    wait_until(lambda: server.get("/api/status")["total_samples"] >= least, f"{least} samples")


def test_this_machine_is_a_device_but_not_the_default_until_it_captures(server):
    listed = server.get("/api/devices")
    assert ([row["id"] for row in listed["devices"]], listed["default"]) == (["local"], None)
    assert server.command("status", device="local")["state"] == "idle"
    refusal = server.post("/api/agent/command", {"cmd": "ping"}, status=409)
    assert refusal["error"]["code"] == "no_agent"
    server.get("/api/status", device="other", status=404)


@machine.needs_sampling
def test_a_local_capture_is_a_recording_from_its_start(server, hotline, workload, spawn, workdir):
    target = spawn(workload("split.c"), 60000)
    stream = server.stream()
    recording = Device(server, None, "local").order("start", pid=target.pid)["recording"]
    stream.wait_for("data_version", lambda version: version["total_samples"] > 5)
    assert "sixty" in totals_by_function(server, recording)
    server.delete(f"/api/sessions/{recording}", status=409)
    server.stop()
    saved = json.loads((workdir / "sessions" / recording / "metadata.json").read_text())
    report = hotline.run("report", workdir / "sessions" / recording, "--format", "json")
    assert saved["complete"]
    assert json.loads(report.stdout)["samples"] == saved["total_samples"]


@machine.needs_sampling
def test_a_binary_given_later_names_what_was_captured(device, server, workload, spawn, workdir):
    program = workload("split.c", flags=["-O2", "-g"], name="build/split")
    subprocess.run(["strip", "-o", workdir / "split", program], check=True)
    recording = device.start(pid=spawn(workdir / "split", 60000).pid)
    wait_for_samples(server, 5)
    device.order("stop")
    assert "sixty" not in totals_by_function(server, recording)
    server.patch("/api/config", {"binary": str(workload("wanderer.c", name="stale/split"))})
    assert "was not used" in str(server.get("/api/summary", recording=recording)["warnings"])
    sources = REPOSITORY / "tests" / "workloads"
    server.patch("/api/config", {"binary": str(program), "source_dir": str(sources)})
    assert "sixty" in totals_by_function(server, recording)
    assert "was not used" not in str(server.get("/api/summary", recording=recording)["warnings"])
    wait_until(lambda: not server.get("/api/index/status")["indexing"], "the index")
    assert server.get("/api/index/status")["source_files_found"] > 0
    (found,) = server.get("/api/index/files", q="SPLIT.C")["files"]
    assert found.endswith("split.c")


def test_many_agents_each_get_a_whole_recording(serve, simulate):
    server = serve("--token", CODE)
    stream = server.stream(device="*")
    simulate(server, "--agents", 30, "--samples", 150).finish()
    rows = sessions(server)
    assert [(row["total_samples"], row["complete"]) for row in rows] == [(150, True)] * 30
    assert len({row["device"] for row in rows}) == 30
    for row in rows:
        assert server.get("/api/summary", device=row["device"])["samples"] == 150
        last = {"device": row["device"], "total_samples": 150}.items()
        stream.wait_for("data_version", lambda version, last=last: last <= version.items())


def test_killing_the_server_again_and_again_loses_and_doubles_nothing(serve, simulate):
    server = serve("--token", CODE)
    agents = simulate(server, "--samples", 8000, "--rate", 1000)
    for least in (1500, 3500):
        wait_for_samples(server, least)
        agents.signal(signal.SIGSTOP)
        server.kill()
        server = serve("--token", CODE, "--port", server.agent_port)
        (row,) = sessions(server)
        assert not row["live"]
        assert server.get("/api/summary", recording=row["session_id"])["samples"] > 0
        agents.signal(signal.SIGCONT)
    agents.finish()
    assert len(sessions(server)) == 1
    server.kill()
    summary = complete_summary(serve(), row["session_id"])
    assert (summary["samples"], summary["lost"]) == (8000, 0)


def interrupt_capture(serve, simulate):
    """Kills a server in mid-capture. Returns its agent, its port and the recording's id."""
    server = serve("--token", CODE)
    agent = simulate(server, "--samples", 12000, "--rate", 1000)
    wait_for_samples(server, 1500)
    agent.signal(signal.SIGSTOP)
    (row,) = sessions(server)
    server.kill()
    agent.signal(signal.SIGCONT)
    return agent, server.agent_port, row["session_id"]


def test_a_capture_goes_on_however_long_it_takes_to_write_again(serve, simulate, meddling):
    agent, port, recording = interrupt_capture(serve, simulate)
    server = serve("--token", CODE, "--port", port, env=meddling(SLOW_FOLDER=recording))
    agent.finish()
    assert complete_summary(server, recording)["samples"] == 12000


def test_a_capture_that_goes_on_sums_up_all_its_earlier_health(serve, simulate, workdir):
    agent, port, recording = interrupt_capture(serve, simulate)
    frames = [{"ts": i, "type": "system", "temp_c": 99 if i == 4 else 40} for i in range(4000)]
    lines = "".join(json.dumps(frame, separators=(",", ":")) + "\n" for frame in frames)
    (workdir / "sessions" / recording / "health-system.jsonl").write_text(lines)
    server = serve("--token", CODE, "--port", port)
    agent.finish()
    complete_summary(server, recording)
    health = sessions(server)[0]["metrics_summary"]
    assert health["snapshots"] >= len(frames)
    assert health["max_temp_c"] == 99


def test_a_crowd_of_silent_peers_is_bounded_and_keeps_no_agent_out(serve, simulate):
    server = serve("--token", CODE)
    with contextlib.ExitStack() as stack:
        crowd = [
            stack.enter_context(socket.create_connection(("127.0.0.1", server.agent_port)))
            for _ in range(400)
        ]
        assert crowd[0].recv(1) == b""
        simulate(server, "--fast").finish()
        wait_until(
            lambda: len(os.listdir(f"/proc/{server.process.pid}/task")) < 300, "fewer threads"
        )
        assert crowd[-1].recv(1) == b""
    assert [row["total_samples"] for row in sessions(server)] == [1000]
    assert server.process.stderr.count("refused") < 50


def test_a_batch_that_is_refused_ends_its_capture_with_a_warning(serve, simulate, workdir):
    (workdir / "heavy.folded").write_text(f"app;main {2**61}\n")
    server = serve("--token", CODE)
    agents = simulate(server, "--replay", workdir / "heavy.folded", "--samples", 10)
    agents.finish()
    (row,) = sessions(server)
    assert "the capture was ended" in json.dumps(complete_summary(server, row["session_id"]))


@machine.needs_sampling
def test_an_agent_stops_a_capture_that_the_server_has_ended(
    device, serve, workload, spawn, workdir
):
    target = spawn(workload("split.c"), FOREVER_MS)
    metadata = workdir / "sessions" / device.start(pid=target.pid) / "metadata.json"
    device.server.stop()
    metadata.write_text(json.dumps({**json.loads(metadata.read_text()), "complete": True}))
    device = pair(serve(), device.process)
    device.wait_until(state="idle", error="the server ended the capture")
    device.start(pid=target.pid)
    wait_for_samples(device.server, 1)


needs_small_disk = pytest.mark.skipif(
    not machine.IS_ROOT, reason="needs root, to mount a small disk"
)


def serve_on_small_disk(serve, workdir):
    (workdir / "sessions").mkdir()
    script = 'mount -t tmpfs -o size=2m none sessions && exec "$@"'
    return serve("--token", CODE, prefix=["unshare", "--mount", "sh", "-c", script, "sh"])


def fill_disk(device, workdir):
    filler = Path(f"/proc/{device.server.process.pid}/root{workdir}/sessions/.filler")

    def is_refused():
        # The server may have given some room back since the last try.
        with contextlib.suppress(OSError), filler.open("ab") as file:
            file.write(bytes(4 << 20))
        return "No space left" in (device.row["error"] or "")

    wait_until(is_refused, "the device's error")
    return filler


@needs_small_disk
@machine.needs_sampling
def test_a_capture_that_ends_on_a_full_disk_is_saved_though_another_has_begun(
    serve, agent, workload, spawn, workdir
):
    server = serve_on_small_disk(serve, workdir)
    device = pair(server, agent.listen())
    target = spawn(workload("split.c"), FOREVER_MS)
    first = device.start(pid=target.pid)
    wait_for_samples(server, 1)
    filler = fill_disk(device, workdir)
    device.order("stop")
    taken, _ = logged_totals(device.process)
    second = device.start(pid=target.pid)
    filler.unlink()
    assert complete_summary(server, first)["samples"] == taken
    assert device.row["recording"] == second


@needs_small_disk
def test_a_full_disk_is_reported_and_nothing_is_lost_once_there_is_room(serve, simulate, workdir):
    server = serve_on_small_disk(serve, workdir)
    agents = simulate(server, "--samples", 6000, "--rate", 1000)
    wait_for_samples(server, 1)
    device = Device(server, agents, server.get("/api/devices")["default"])
    filler = fill_disk(device, workdir)
    server.process.wait_for("is not being saved")
    wait_for_samples(server, 6000)
    filler.unlink()
    agents.finish()
    assert complete_summary(server, device.row["recording"])["samples"] == 6000
