"""The server as HTTP: its protocol, its limits, and clients that are slow or broken."""

import gzip
import http.client
import json
import os
import socket
import struct
from pathlib import Path

import pytest
from processes import PATIENCE_SECONDS, wait_until

MB = 1024 * 1024
FOLDED = b"app;main;work 30\napp;main;rest 12\n"
IMPORT = "/api/sessions/import"


@pytest.fixture
def dial():
    """dial(server, bytes) gives a socket that has sent them."""
    opened = []

    def connect(server, sent=b""):
        opened.append(socket.create_connection((server.host, server.port), PATIENCE_SECONDS))
        opened[-1].sendall(sent)
        return opened[-1]

    yield connect
    for client in opened:
        client.close()


def head(method, path, *headers):
    return "\r\n".join([f"{method} {path} HTTP/1.1", "Host: localhost", *headers, "", ""]).encode()


def read_reply(client):
    response = http.client.HTTPResponse(client)
    response.begin()
    return response.status, json.loads(response.read())


def read_to_end(client):
    return b"".join(iter(lambda: client.recv(65536), b""))


def staged_uploads(workdir):
    return list((workdir / "sessions").glob(".upload-*"))


def peak_memory(server):
    status = Path(f"/proc/{server.process.pid}/status").read_text()
    return int(status.partition("VmHWM:")[2].split()[0]) * 1024


def test_unknown_paths_and_methods_get_the_error_form(server):
    assert server.request("GET", "/api/nothing", status=404).code == "not_found"
    assert server.request("GET", "/nothing.js", status=404).code == "not_found"
    refused = server.request("DELETE", "/api/wizard", status=405)
    assert refused.code == "method_not_allowed"
    assert set(refused.headers["Allow"].split(", ")) == {"GET", "PUT", "HEAD"}
    assert server.request("POST", "/", b"", status=405).code == "method_not_allowed"


def test_head_has_the_length_of_get_and_no_body(server, dial):
    size = len(server.request("GET", "/api/wizard").body)
    answer = read_to_end(dial(server, head("HEAD", "/api/wizard", "Connection: close")))
    assert f"Content-Length: {size}\r\n".encode() in answer
    assert answer.endswith(b"\r\n\r\n")


def test_requests_sent_together_are_answered_in_order(server, dial):
    puts = [head("PUT", "/api/wizard", "Content-Length: 11") + b'{"step": %d}' % i for i in (1, 2)]
    answer = read_to_end(dial(server, b"".join(puts) + b"GET /api/wizard HTTP/1.0\n\n"))
    assert [part[:1] for part in answer.split(b'"step":')[1:]] == [b"1", b"2", b"2"]


def test_a_request_may_arrive_a_byte_at_a_time(server, dial):
    body = b'5;note\r\n{"ste\r\n6\r\np": 7}\r\n0\r\nTrailer: x\r\n\r\n'
    client = dial(server)
    client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    for byte in head("PUT", "/api/wizard", "Transfer-Encoding: chunked") + body:
        client.send(bytes([byte]))
    assert read_reply(client)[1]["step"] == 7


@pytest.mark.parametrize(
    "sent",
    [
        b"hello\r\n\r\n",
        b"GET /api/wizard HTTP/1.1\r\n\r\n",
        b"GET /api/wizard HTTP/9\r\nHost: localhost\r\n\r\n",
        b"GET /api/wiz\0ard HTTP/1.1\r\nHost: localhost\r\n\r\n",
        head("GET", "/api/wizard", "Host: localhost"),
        head("GET", "/api/wizard", "no colon"),
        head("GET", "/api/wizard", *[f"X-{i}: 1" for i in range(101)]),
        head("GET", "/api/browse?path=%00"),
        head("GET", "/api/browse?path=%ff"),
        head("PUT", "/api/wizard", "Content-Length: -1"),
        head("PUT", "/api/wizard", "Content-Length: 2", "Transfer-Encoding: chunked"),
        head("PUT", "/api/wizard", "Transfer-Encoding: chunked") + b"xyz\r\n",
    ],
    ids=lambda sent: repr(sent[-40:]),
)
def test_a_malformed_request_gets_400(server, dial, sent):
    status, value = read_reply(dial(server, sent))
    assert status == 400
    server.contract.validate(value, "ErrorResponse")


@pytest.mark.parametrize(
    ("body", "complaint"),
    [
        (b"{", "not JSON"),
        (b"[1]", "object"),
        (b'{"a": "\xff"}', "not JSON"),
        (b'{"a":' + b"[" * 100_000, "32 levels"),
        (b'{"step": "three"}', "step: must be a whole number"),
    ],
    ids=["cut", "list", "bytes", "deep", "type"],
)
def test_a_bad_body_is_explained_and_changes_nothing(server, body, complaint):
    before = server.get("/api/wizard")
    refused = server.request("PUT", "/api/wizard", body, status=400)
    assert (refused.code, complaint in refused.message) == ("validation", True)
    assert server.get("/api/wizard") == before


def test_json_comes_back_as_it_was_sent(server):
    sent = {"text": 'a"\\\n\t\x01é😀[[', "numbers": [0.1, 1 / 3, -(2**63), 1e300, 2.0, None, True]}
    body = b"\xef\xbb\xbf" + json.dumps({"extra": sent}, indent=1).replace("\n", "\r\n").encode()
    assert repr(server.put("/api/wizard", body)["extra"]) == repr(sent)


@pytest.mark.parametrize(
    ("sent", "status"),
    [
        (head("GET", "/?" + "x" * 70_000), 431),
        (head("PUT", "/api/wizard", f"Content-Length: {MB + 1}"), 413),
        (head("PUT", "/api/wizard", "Transfer-Encoding: chunked") + b"100001\r\n", 413),
        (head("POST", IMPORT, f"Content-Length: {500 * MB + 1}", "Expect: 100-continue"), 413),
        (head("POST", IMPORT, "Content-Length: " + "9" * 40), 413),
    ],
    ids=["head", "json", "chunk", "upload", "absurd"],
)
def test_what_is_too_large_is_refused_before_it_is_sent(server, dial, sent, status):
    answered, value = read_reply(dial(server, sent))
    assert (answered, value["error"]["code"]) == (status, "too_large")


def test_a_client_that_sends_all_before_it_reads_still_sees_the_refusal(server):
    assert server.request("PUT", "/api/wizard", b" " * 20 * MB, status=413).code == "too_large"


def test_large_replies_are_compressed_for_those_who_ask(server):
    def fetch(coding):
        return server.request("GET", "/api/openapi.json", headers={"Accept-Encoding": coding})

    packed, plain = fetch("br, gzip"), fetch("gzip;q=0")
    assert (packed.headers["Content-Encoding"], plain.headers["Content-Encoding"]) == ("gzip", None)
    assert packed.body == plain.body
    assert int(packed.headers["Content-Length"]) < len(plain.body) / 2


def test_the_page_is_served_under_a_strict_policy_and_revalidated(server):
    page = server.request("GET", "/")
    assert page.headers["Content-Type"].startswith("text/html")
    assert page.text.lower().startswith("<!doctype html>")
    assert page.headers["X-Content-Type-Options"] == "nosniff"
    policy = page.headers["Content-Security-Policy"]
    assert "default-src 'none'" in policy
    assert "frame-ancestors 'none'" in policy
    assert "unsafe" not in policy
    assert server.request("GET", "/", headers={"Accept-Encoding": "gzip"}).body == page.body
    again = server.request("GET", "/", headers={"If-None-Match": page.headers["ETag"]}, status=304)
    assert again.body == b""


def test_an_upload_may_be_raw_chunked_compressed_or_a_form(server, workdir):
    form = (
        b'--cut\r\nContent-Disposition: form-data; name="note"\r\n\r\nx;y 5\r\n'
        b'--cut\r\nContent-Disposition: form-data; name="file"; filename="mine.folded"\r\n\r\n'
        + FOLDED * 5000
        + b"\r\n--cut--\r\n"
    )
    as_form = {"Content-Type": 'multipart/form-data; boundary="cut"'}
    for body in (FOLDED, iter([FOLDED[:9], FOLDED[9:]]), gzip.compress(FOLDED)):
        assert server.post(IMPORT, body)["total_samples"] == 42
    assert server.request("POST", IMPORT, form, headers=as_form).json["total_samples"] == 42 * 5000
    assert "mine.folded" in [session["name"] for session in server.get("/api/sessions")["sessions"]]
    assert "no whole file" in server.request("POST", IMPORT, form[:-20], {}, as_form, 400).message
    assert server.request("POST", IMPORT, b"", status=400).code == "empty_body"
    assert staged_uploads(workdir) == []


def test_an_upload_goes_to_disk_and_is_removed_if_the_client_gives_up(server, dial, workdir):
    before = peak_memory(server)
    client = dial(
        server, head("POST", IMPORT, f"Content-Length: {99 * MB}", "Expect: 100-continue")
    )
    assert client.recv(100) == b"HTTP/1.1 100 Continue\r\n\r\n"
    client.sendall(bytes(64 * MB))
    wait_until(lambda: [f.stat().st_size for f in staged_uploads(workdir)] == [64 * MB], "the file")
    assert peak_memory(server) - before < 16 * MB
    client.close()
    wait_until(lambda: not staged_uploads(workdir), "the file's removal")


def test_the_seventeenth_upload_must_wait(server, dial, workdir):
    begun = [dial(server, head("POST", IMPORT, "Content-Length: 9")) for _ in range(16)]
    wait_until(lambda: len(staged_uploads(workdir)) == 16, "the uploads")
    assert server.request("POST", IMPORT, FOLDED, status=503).code == "busy"
    begun[0].close()
    wait_until(lambda: len(staged_uploads(workdir)) == 15, "one to end")
    server.upload(FOLDED)


def test_uploads_that_a_killed_server_left_are_removed(serve, workdir):
    (workdir / "sessions").mkdir()
    for name in (".upload-old", ".upload-new"):
        (workdir / "sessions" / name).touch()
    os.utime(workdir / "sessions" / ".upload-old", (0, 0))
    serve()
    assert [path.name for path in staged_uploads(workdir)] == [".upload-new"]


def test_silent_clients_past_the_limit_make_way_for_one_who_asks(server, dial):
    stream = server.stream()
    silent = [dial(server, b"GET /api/wiz" * (i % 2)) for i in range(600)]
    assert server.get("/api/wizard")["step"] == 0
    assert silent[0].recv(1) == b""
    assert len(os.listdir(f"/proc/{server.process.pid}/fd")) < 600
    assert stream.is_open


def test_a_request_that_never_ends_is_timed_out(server, dial):
    silent, slow = dial(server), dial(server, b"GET /api/wizard HTTP/1.1\r\n")
    status, value = read_reply(slow)
    assert (status, value["error"]["code"]) == (408, "timeout")
    assert silent.recv(1) == b""


def test_clients_that_never_read_or_vanish_hold_up_nobody(server, dial):
    dial(server, head("GET", "/app.js") * 500)
    for path in ("/api/openapi.json", "/api/stream", "/app.js") * 10:
        client = dial(server, head("GET", path))
        client.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
        client.close()
    assert server.get("/api/wizard")["step"] == 0
    server.stop()


def test_an_operation_that_waits_holds_up_no_other_nor_the_exit(serve, dial):
    server = serve("--token", "code")
    with socket.create_server(("127.0.0.1", 0)) as mute_agent:
        mute_agent.settimeout(PATIENCE_SECONDS)
        body = json.dumps({"host": "127.0.0.1", "port": mute_agent.getsockname()[1]}).encode()
        request = head("POST", "/api/agent/connect", f"Content-Length: {len(body)}") + body
        waiting = dial(server, request)
        with mute_agent.accept()[0]:
            assert server.get("/api/status")["status"] == "ok"
            waiting.setblocking(False)
            with pytest.raises(BlockingIOError):
                waiting.recv(1)
            server.stop()


def test_every_client_of_the_stream_gets_every_event(server):
    streams = [server.stream() for _ in range(50)]
    for count in range(1, 6):
        server.upload(FOLDED)
        for stream in streams:
            wait_until(lambda s=stream, n=count: len(s.named("sessions")) >= n, "the event")
    wait_until(lambda: streams[0].comments >= 2, "keep-alive comments")
    assert streams[0].response.headers["Content-Type"].startswith("text/event-stream")


def test_the_stream_takes_256_clients_and_frees_a_place_when_one_leaves(server, dial):
    clients = [dial(server, head("GET", "/api/stream")) for _ in range(256)]
    assert all(client.recv(12) == b"HTTP/1.1 200" for client in clients)
    assert server.request("GET", "/api/stream", status=503).code == "busy"
    clients[0].close()
    wait_until(lambda: server.request("HEAD", "/api/stream", status=None).status == 200, "a place")
