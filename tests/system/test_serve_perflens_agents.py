"""PerfLens's own agents, with `hotline serve --allow-plaintext`."""

import gzip
import socket
import struct
from concurrent.futures import ThreadPoolExecutor

import pytest
from agents import CODE, pair, stop, totals_by_function
from perflens import (
    HEALTH,
    HELLO,
    PACKED_TEXT,
    REPLY,
    TEXT,
    FakeAgent,
    packed,
    saved_session,
    script,
)
from processes import PATIENCE_SECONDS, wait_until

COUNTERS = b"""### PERF_STAT ###
          1,000      cycles
          2,500      instructions
          12.50 msec task-clock
"""


@pytest.fixture
def server(serve):
    return serve("--allow-plaintext")


@pytest.fixture
def call():
    """call(server) is a FakeAgent that has dialled it."""
    made = []

    def dial(server, **keywords):
        connection = socket.create_connection(("127.0.0.1", server.agent_port))
        made.append(FakeAgent(connection, **keywords))
        return made[-1]

    yield dial
    for fake in made:
        fake.close()


@pytest.fixture
def fake(server, call):
    made = call(server)
    wait_for_status(server, agent_connected=True)
    return made


def wait_for_status(server, **fields):
    wait_until(lambda: fields.items() <= server.get("/api/status").items(), f"{fields}")


def listen(port=0):
    listener = socket.create_server(("127.0.0.1", port))
    listener.settimeout(PATIENCE_SECONDS)
    return listener


def connect(server, listener, status=200, **body):
    """The reply, and the FakeAgent that was dialled."""
    request = {"host": "127.0.0.1", "port": listener.getsockname()[1], **body}
    with ThreadPoolExecutor() as pool:
        answered = pool.submit(lambda: FakeAgent(listener.accept()[0], CODE))
        return server.post("/api/agent/connect", request, status=status), answered.result()


def test_without_the_option_it_is_refused_and_told_nothing(serve, call):
    server = serve("--token", CODE)
    caller = call(server, code=CODE)
    with listen() as listener:
        reply, dialled = connect(server, listener, status=502)
    assert reply["error"]["code"] == "agent_unreachable"
    assert "--allow-plaintext" in str(reply)
    for fake in (caller, dialled):
        wait_until(lambda fake=fake: not fake.is_linked, "the end of the link")
        assert fake.commands == []
        fake.close()


def test_only_an_agent_with_the_code_is_taken(serve, call):
    server = serve("--allow-plaintext", "--token", CODE)
    for wrong in (call(server, code="other"), call(server, hello={**HELLO, "token": "other"})):
        wait_until(lambda wrong=wrong: not wrong.is_linked, "the end of the link")
    assert server.get("/api/agent") == {"connected": False, "addr": None, "hello": None}
    call(server, hello={**HELLO, "token": CODE})
    wait_for_status(server, agent_connected=True)
    assert server.get("/api/agent")["hello"] == HELLO


def test_a_dialled_agent_is_dialled_again_until_it_is_let_go(server):
    with listen() as listener:
        refusal, fake = connect(server, listener, status=502, token="other")
        assert "rejected the pairing code" in refusal["error"]["message"]
        fake.close()
        reply, fake = connect(server, listener, token=CODE)
        fake.close()
        fake = FakeAgent(listener.accept()[0], CODE)
        wait_for_status(server, agent_connected=True, agent_addr=reply["addr"])
        assert [row["id"] for row in server.get("/api/devices")["devices"][1:]] == [reply["device"]]
        assert server.delete("/api/agent") == {"stopped": True}
        assert [command["cmd"] for command in fake.commands] == ["auth", "stop"]
        assert server.delete("/api/agent") == {"stopped": False, "reason": "no agent connected"}
        fake.close()


def test_whoever_takes_a_tls_agent_s_port_is_not_told_its_code(server, agent):
    device = pair(server, agent.listen())
    stop(device.process)
    with listen(device.process.port) as listener:
        fake = FakeAgent(listener.accept()[0], CODE)
        wait_until(lambda: not fake.is_linked, "the end of the link")
    assert fake.commands == []
    fake.close()


def test_each_start_is_a_recording_with_its_rounds_summed(server, fake):
    stream = server.stream()
    first = server.command("start", pid=7)["recording"]
    fake.send(TEXT, script(3) + COUNTERS)
    fake.send(PACKED_TEXT, packed(script(4, second=108) + COUNTERS))
    server.command("stop")
    second = server.command("start", pid=8)["recording"]
    fake.send(TEXT, script(1))
    stream.wait_for("data_version", lambda v: (v["recording"], v["total_samples"]) == (second, 1))
    counters = stream.wait_for("perf_stat", lambda stat: stat["cycles"]["value"] == 2000)
    assert (counters["ipc"]["value"], counters["task-clock"]["value"]) == (2.5, 25)
    assert totals_by_function(server, first) == {"main": 7, "work": 7}
    rows = server.get("/api/sessions")["sessions"]
    assert [(row["target"], row["chunks"], row["live"], row["complete"]) for row in rows] == [
        ("process 8", 1, True, False),
        ("process 7", 2, False, True),
    ]


def test_a_real_capture_arrives_whole(server, fake):
    for chunk in sorted(saved_session("perflens-x86_64").glob("chunk_*")):
        fake.send(PACKED_TEXT, packed(gzip.decompress(chunk.read_bytes())))
    wait_for_status(server, chunk_count=4, total_samples=12090)
    counts = {event["name"]: event["samples"] for event in server.get("/api/summary")["events"]}
    assert (counts["cycles"], counts["cache-misses"]) == (2623, 79)


def test_a_damaged_or_swollen_chunk_is_reported_and_the_capture_goes_on(server, fake):
    fake.send(PACKED_TEXT, packed(script(50))[:20])
    fake.send(PACKED_TEXT, packed((b"#" * 1023 + b"\n") * 1024) * 300)
    fake.send(REPLY, b"[")
    fake.send(9, b"of a later version")
    fake.send(TEXT, script(2))
    wait_for_status(server, total_samples=2, agent_connected=True)
    warnings = str(server.get("/api/summary")["warnings"])
    assert "chunk 0 is incomplete" in warnings
    assert "limit of 256 MiB" in warnings


def test_a_huge_frame_ends_its_link_and_no_other(server, fake, call):
    other = call(server)
    other.socket.sendall(struct.pack("!IB", 1 << 30, TEXT))
    wait_until(lambda: not other.is_linked, "the end of the link")
    server.process.wait_for("the limit is")
    assert server.command("ping")["ok"]
    assert fake.commands[-1]["cmd"] == "ping"


def test_waits_are_refused_rather_than_taken_for_cpu_time(server, fake):
    start = {"cmd": "start", "args": {"pid": 1, "mode": "off-cpu"}}
    error = server.post("/api/agent/command", start, status=400)["error"]

    assert "cannot record mode off-cpu" in error["message"]
    assert not fake.commands


def test_a_command_fails_when_no_reply_can_come(server, fake):
    def ping(status, **fields):
        return server.post("/api/agent/command", {"cmd": "ping", **fields}, status=status)["error"]

    fake.ignored.add("ping")
    assert ping(502, timeout=1)["message"] == "command timed out"
    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(ping, 502)
        wait_until(lambda: len(fake.commands) == 2, "the second command")
        fake.close()
    assert waiting.result() == {"code": "agent_transport", "message": "agent disconnected"}
    assert ping(409)["code"] == "no_agent"


def test_a_device_keeps_its_latest_health_and_a_recording_all(server, fake):
    recording = server.command("start", pid=7)["recording"]
    for second in range(1, 2501):
        fake.send(HEALTH, {"type": "system", "ts": second, "cpu": {"overall_pct": second % 2 * 50}})
    fake.send(HEALTH, b'{"type": "process", "ts": 1, "pid": 7, "comm": "a\xff\x1b"}')
    server.command("stop")

    def times(**query):
        return [frame["ts"] for frame in server.get("/api/metrics/history", **query)]

    latest = times()
    assert latest == list(range(latest[0], 2501))
    assert 1400 < len(latest) <= 1800
    assert times(recording=recording, start=1, end=3) == [1, 2, 3]
    assert times(recording=recording, limit=5) == [500, 1000, 1500, 2000, 2500]
    assert times(type="other") == []
    current = server.get("/api/metrics/current", recording=recording)
    assert current == server.get("/api/metrics/current")
    assert (current["system"]["ts"], current["process"]["comm"]) == (2500, "a\ufffd ")
    summary = server.get("/api/sessions")["sessions"][0]["metrics_summary"]
    assert summary == {
        "snapshots": 2500,
        "duration_sec": 2499,
        "avg_cpu_pct": 25,
        "max_cpu_pct": 50,
    }
