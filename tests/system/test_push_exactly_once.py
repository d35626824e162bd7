"""`hotline push` into a real ClickHouse, by way of a link that fails in every way that it can."""

import contextlib
import re
import socket
import socketserver
import time

import machine
import pytest
from clickhouse import HOTLINE, PASSWORD, USER
from processes import in_background, wait_until
from pushing import await_spooled, spooled, start_push, stop_push

pytestmark = machine.needs_bpf


class Passage(socketserver.StreamRequestHandler):
    def handle(self):
        proxy = self.server
        head = b"".join(iter(lambda: self.rfile.readline() or b"\r\n", b"\r\n"))
        length = re.search(rb"Content-Length: (\d+)", head, re.IGNORECASE)
        if not length or proxy.fault == "down":
            return
        body = self.rfile.read(int(length[1]))
        is_of_samples = re.match(rb"POST \S*INSERT\S*samples", head)
        fault = proxy.fault if is_of_samples else None
        with contextlib.suppress(OSError), socket.create_connection(proxy.target) as server:
            server.sendall(head + b"\r\n" + body[: len(body) // 2 if fault == "cut" else None])
            reply = b"" if fault == "cut" else b"".join(iter(lambda: server.recv(65536), b""))
            if fault:
                proxy.struck.append(fault)
            if fault == "stall":
                self.rfile.read()
            elif not fault:
                self.wfile.write(reply)


class Proxy(socketserver.ThreadingTCPServer):
    """`fault` is None, "down", or what befalls an insert of samples: it is "cut" half way, or it
    succeeds and its reply is lost ("mute") or never comes ("stall")."""

    daemon_threads = True

    def __init__(self, port):
        super().__init__(("127.0.0.1", 0), Passage)
        self.target = ("127.0.0.1", port)
        self.fault = "down"
        self.struck = []

    def inflict(self, fault, times):
        self.fault = fault
        wait_until(lambda: self.struck.count(fault) >= times, f"an insert to be {fault}")


@pytest.fixture
def proxy(clickhouse):
    with in_background(Proxy(clickhouse.shards[0].http_port)) as server:
        yield server


def test_every_sample_is_counted_once_through_faults_and_a_kill(
    hotline, clickhouse, proxy, workload, spawn, workdir
):
    url = clickhouse.url(port=proxy.server_address[1])
    spawn(workload("split.c", name="busy"), 120000)
    first = start_push(hotline, url, "--label", "zone=a'b")
    await_spooled(workdir / "spool", 2)
    proxy.inflict("cut", 1)
    proxy.inflict("mute", 1)
    proxy.inflict("stall", 1)
    first.signal(9)
    first.wait(-9)
    waiting = sum(spooled(workdir / "spool").values())
    proxy.fault = None
    second = start_push(hotline, url, "--label", "zone=a'b").wait_for("is taking batches")
    proxy.inflict("mute", 2)
    proxy.fault = None
    took, sent, lost = stop_push(second)

    ask = HOTLINE.absolute().parent / "tests" / "ask_store"
    everything = [ask, clickhouse.url(), "profile", 0, int(time.time()) + 3600, 10**6]
    rows = [
        line.split("\t")
        for line in spawn(*everything, "zone", "=", "a'b").finish().stdout.splitlines()
    ]
    assert (sent, lost) == (waiting + took, 0)
    assert sum(int(samples) for _, samples, _ in rows) == sent
    assert any(re.match(r"busy;_start.*;main.*;sixty", stack) for stack, _, _ in rows)
    assert not spooled(workdir / "spool")


def test_wrong_password_is_an_outage_to_wait_out(hotline, clickhouse, workload, spawn, workdir):
    (workdir / "login").write_text(f"{USER}:mistaken\n")
    spawn(workload("split.c"), 120000)
    push = start_push(hotline, clickhouse.url(user=None), "--credentials-file", "login")
    push.wait_for("batches wait in the spool")
    (workdir / "login").write_text("x" * 100_000)
    wait_until(lambda: "too large" in push.stderr, "word of the wrong file")
    (workdir / "login").write_text(f"{USER}:{PASSWORD}\n")
    push.wait_for("is taking batches")
    took, sent, lost = stop_push(push)

    assert re.search("credentials|password", push.stderr)
    assert "mistaken" not in push.stderr
    assert PASSWORD not in push.stderr
    assert (sent, lost) == (took, 0)
    assert int(clickhouse.query("SELECT sum(total) FROM hotline.samples")) == took
