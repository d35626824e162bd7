"""What `hotline push` sends to Pyroscope and over OTLP, as other people's decoders read it."""

import base64
import contextlib
import email.utils
import gzip
import http.server
import json
import re
import ssl
import time
import urllib.parse
from dataclasses import dataclass
from pathlib import Path

import machine
import pytest
import viewers
from binaries import build_id, tool
from processes import in_background, wait_until
from pushing import Part, spooled, start_push, stop_push
from test_server_security import certificate  # noqa: F401
from workloads import line_of

pytestmark = machine.needs_bpf

AWKWARD = 'a,b=c} {"é" &+%'
PERIOD = 10**9 // 199


@dataclass
class Request:
    target: str
    headers: dict
    body: bytes
    time: float
    status: int = 0


class Receiver(http.server.ThreadingHTTPServer):
    """`answer(request)` gives the status, the body and any headers."""

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers["Content-Length"]))
            request = Request(self.path, dict(self.headers), body, time.time())
            request.status, reply, *headers = self.server.answer(request)
            self.server.requests.append(request)
            with contextlib.suppress(OSError):
                self.send_response(request.status)
                for header in [("Content-Length", len(reply)), *headers]:
                    self.send_header(*header)
                self.end_headers()
                self.wfile.write(reply)

        def log_message(self, *_):
            pass

    def __init__(self):
        super().__init__(("127.0.0.1", 0), self.Handler)
        self.address = f"127.0.0.1:{self.server_port}"
        self.requests = []
        self.answer = lambda _: (200, b"")
        self.tls = None

    def get_request(self):
        connection, address = super().get_request()
        return self.tls.wrap_socket(connection, True) if self.tls else connection, address

    def answer_in_turn(self, *answers):
        """And with success after those."""
        left = list(answers)
        self.answer = lambda _: left.pop(0) if left else (200, b"")

    def taken(self):
        return [request for request in self.requests if request.status == 200]

    def await_requests(self, count):
        wait_until(lambda: len(self.requests) >= count, f"{count} requests")


@pytest.fixture
def receiver():
    with in_background(Receiver()) as server:
        yield server


@pytest.fixture
def chain(workload, spawn):
    """Keeps a program busy whose name Pyroscope's syntax cannot spell."""
    program = workload("chain.c", flags=["-g"], name="c,h}ain")
    spawn(program, 120000).wait_for("ready").proceed()
    return program


def secure(receiver, workdir, certificate):  # noqa: F811
    receiver.tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    receiver.tls.load_cert_chain(certificate, workdir / "key.pem")
    (workdir / "token").write_text("s3cret-token\r\n")
    return ["--ca-cert", certificate, "--credentials-file", "token"]


def query_of(request):
    return dict(urllib.parse.parse_qsl(urllib.parse.urlsplit(request.target).query))


def samples_in(requests):
    return sum(Part.parse(request.target, request.body).samples for request in requests)


def test_pprof_reads_what_pyroscope_is_sent(hotline, receiver, chain, workdir, certificate):  # noqa: F811
    pprof = viewers.program("pprof")
    url = f"pyroscope+https://{receiver.address}/prefix?tenant=team%201&threads=true"
    labels = ["--label", f"odd={AWKWARD}", "--label", "host=web 1", "--label", "zone=a&b+c%"]
    push = start_push(hotline, url, *labels, *secure(receiver, workdir, certificate))
    wait_until(lambda: sum("c_h_ain" in r.target for r in receiver.requests) >= 2, "two batches")
    _, sent, _ = stop_push(push)

    for number, request in enumerate(receiver.requests):
        query = query_of(request)
        assert request.target.startswith("/prefix/ingest?")
        assert request.headers["X-Scope-OrgID"] == "team 1"
        assert request.headers["Authorization"] == "Bearer s3cret-token"
        assert re.fullmatch(r"[\w./-]+\{service_name=[^,{}]+(,\w+=[^,{}]+)*\}", query["name"])
        assert {"host=web 1", "zone=a&b+c%"} <= set(query["name"][:-1].split(","))
        assert (query["format"], query["sampleRate"]) == ("pprof", "199")
        assert time.time() - 600 < int(query["from"]) < int(query["until"]) < time.time() + 2
        (workdir / f"{number}.pprof").write_bytes(request.body)
    raw = tool(pprof, "-raw", "-symbolize=none", *workdir.glob("*.pprof"), text=True)
    assert f"PeriodType: cpu nanoseconds\nPeriod: {PERIOD}\n" in raw
    counts = [(int(a), int(b)) for a, b in re.findall(r"^ +(\d+) +(\d+): ", raw, re.M)]
    assert sum(count for count, _ in counts) == sent
    assert all(time_ns == count * PERIOD for count, time_ns in counts)
    assert raw.count(f"odd:[{AWKWARD}]") == len(counts)
    assert "exe:[c,h}ain]" in raw
    assert "thread:[c,h}ain]" in raw
    assert re.search(rf" leaf \S+chain.c:{line_of('chain.c', 'the hot line')}\b", raw)


def test_pyroscope_gets_no_part_twice_across_a_failure_and_a_restart(
    hotline, receiver, chain, workload, spawn, workdir
):
    spawn(workload("split.c"), 120000)
    url = f"pyroscope://{receiver.address}"

    def fail_within_a_batch(request):
        start = query_of(request)["from"]
        is_second = any(query_of(other)["from"] == start for other in receiver.taken())
        return (503, b"") if is_second else (200, b"")

    receiver.answer = fail_within_a_batch
    first = start_push(hotline, url)
    wait_until(lambda: sum(r.status == 503 for r in receiver.requests) >= 2, "a second try")
    took_first, _, _ = stop_push(first)
    receiver.answer_in_turn()
    second = start_push(hotline, url)
    wait_until(lambda: "is taking batches" in second.stderr, "the store to be up")
    took_second, _, _ = stop_push(second)

    taken = [(request.target, request.body) for request in receiver.taken()]
    assert len(set(taken)) == len(taken)
    assert not spooled(workdir / "spool")
    assert samples_in(receiver.taken()) == took_first + took_second


def test_a_series_that_pyroscope_refuses_is_counted_and_spares_the_others(hotline, receiver, chain):
    refusal = b'{"code":"unknown","message":"pushing failed invalid_argument: too old"}'
    outages = [(422, b'{"code":"unknown","message":"pushing failed unavailable: empty ring"}')]

    def answer(request):
        if "c_h_ain" not in request.target:
            return 200, b""
        return outages.pop() if outages else (422, refusal)

    receiver.answer = answer
    push = start_push(hotline, f"pyroscope://{receiver.address}").wait_for("too old")
    took, sent, lost = stop_push(push)

    outage, *refused = (request for request in receiver.requests if request.status == 422)
    assert outage.body == refused[0].body
    assert sent == samples_in(receiver.taken()) == took - samples_in(refused)
    assert lost >= samples_in(refused) > 0


def decode_otlp(requests, folder):
    paths = [folder / f"{number}.otlp" for number in range(len(requests))]
    for path, request in zip(paths, requests, strict=True):
        path.write_bytes(gzip.decompress(request.body))
    decoder = Path(__file__).with_name("otlp_decoder.py")
    lines = tool(viewers.program("python", "otlp"), "-I", decoder, *paths).splitlines()
    return [json.loads(line) for line in lines]


class Dictionary:
    """Follows indices, and notes which items were referred to."""

    def __init__(self, tables):
        self.tables = {name.removesuffix("_table"): items for name, items in tables.items()}
        self.used = {name: {0} for name in self.tables}

    def item(self, table, index):
        self.used[table].add(index)
        return self.tables[table][index]

    def text(self, message, field):
        return self.item("string", message.get(f"{field}_strindex", 0))

    def attributes(self, message):
        items = [self.item("attribute", index) for index in message.get("attribute_indices", [])]
        return {self.text(item, "key"): next(iter(item["value"].values())) for item in items}

    def frames(self, sample):
        """Innermost first."""
        for index in self.item("stack", sample["stack_index"])["location_indices"]:
            location = self.item("location", index)
            mapping = self.item("mapping", location.get("mapping_index", 0))
            assert int(location.get("address", 0)) <= int(mapping.get("memory_limit", 0))
            facts = {"object": self.text(mapping, "filename"), **self.attributes(mapping)}
            for line in location["lines"]:
                function = self.item("function", line["function_index"])
                place = self.text(function, "filename"), int(line.get("line", 0))
                name = self.text(function, "name")
                yield {"name": name, "place": place, **facts, **self.attributes(location)}

    def check(self):
        """The schema's rules: a zero item first, no item twice, and none that is not used."""
        assert len(self.tables) == 7
        for name, items in self.tables.items():
            assert not items[0] or name == "link"
            assert len({json.dumps(item) for item in items}) == len(items)
            assert self.used[name] == set(range(len(items)))


def otlp_samples(request):
    """Each with its resource's attributes, its profile's id, its count and its frames."""
    dictionary = Dictionary(request["dictionary"])
    for resource in request["resource_profiles"]:
        pairs = [(a["key"], a["value"]["string_value"]) for a in resource["resource"]["attributes"]]
        assert len(dict(pairs)) == len(pairs)
        (scope,) = resource["scope_profiles"]
        (profile,) = scope["profiles"]
        types = [profile["sample_type"], profile["period_type"]]
        spelt = [dictionary.text(kind, part) for kind in types for part in ("type", "unit")]
        assert spelt == ["samples", "count", "cpu", "nanoseconds"]
        assert (scope["scope"]["name"], int(profile["period"])) == ("hotline", PERIOD)
        assert time.time() - 600 < int(profile["time_unix_nano"]) / 1e9 < time.time()
        assert 0 < int(profile["duration_nano"]) <= 10**9
        assert set(dictionary.attributes(profile)) <= {"hotline.lost_samples"}
        for sample in profile["samples"]:
            (count,) = sample["values"]
            attributes = {**dict(pairs), **dictionary.attributes(sample)}
            yield attributes, profile["profile_id"], int(count), list(dictionary.frames(sample))
    dictionary.check()


def test_opentelemetrys_schema_reads_what_is_sent(hotline, receiver, chain, workdir, certificate):  # noqa: F811
    viewers.program("python", "otlp")
    labels = ["--label", f"odd={AWKWARD}", "--label", "host=web1", "--label", "service_name=shop"]
    url = f"otlp+https://{receiver.address}"
    push = start_push(hotline, url, *labels, *secure(receiver, workdir, certificate))
    wait_until(
        lambda: sum(b"middle" in gzip.decompress(r.body) for r in receiver.requests) >= 2,
        "two batches",
    )
    _, sent, _ = stop_push(push)

    for request in receiver.requests:
        assert request.target == "/v1development/profiles"
        assert request.headers["Content-Type"] == "application/x-protobuf"
        assert request.headers["Content-Encoding"] == "gzip"
        assert request.headers["Authorization"] == "Bearer s3cret-token"
    decoded = decode_otlp(receiver.requests, workdir)
    samples = [sample for request in decoded for sample in otlp_samples(request)]
    assert sum(count for _, _, count, _ in samples) == sent
    ids = {base64.b64decode(profile_id) for _, profile_id, _, _ in samples}
    assert len(ids) == sum(len(request["resource_profiles"]) for request in decoded)
    assert {len(profile_id) for profile_id in ids} == {16}
    for attributes, _, _, _ in samples:
        given = [attributes[name] for name in ("service.name", "host.name", "odd")]
        assert given == ["shop", "web1", AWKWARD]
    attributes, _, _, frames = max(
        (sample for sample in samples if sample[3][0]["object"] == str(chain)),
        key=lambda sample: sample[2],
    )
    assert attributes["process.executable.name"] == attributes["thread.name"] == chain.name
    assert "leaf middle outer main" in " ".join(frame["name"] for frame in frames)
    (leaf,) = (frame for frame in frames if frame["name"] == "leaf")
    assert leaf["place"][0].endswith("/chain.c")
    assert leaf["place"][1] == line_of("chain.c", "the hot line")
    assert leaf["process.executable.build_id.gnu"] == build_id(chain)
    assert leaf["profile.frame.type"] == "native"


def test_otlp_tries_again_only_as_its_specification_says(hotline, receiver, chain):
    status = b"\x08\x03\x12\x0bbad profile"
    partial = b"\x0a\x0c\x08\x01\x12\x08too busy"
    receiver.answer_in_turn((502, b""), (400, status), (500, b""), (200, partial))
    push = start_push(hotline, f"otlp://{receiver.address}")
    receiver.await_requests(5)
    took, sent, lost = stop_push(push)

    bodies = [request.body for request in receiver.requests]
    assert bodies[0] == bodies[1]
    assert len(set(bodies)) == len(bodies) - 1
    assert "answered 400: bad profile" in push.stderr
    assert "rejected 1 of the batch's profiles: too busy" in push.stderr
    assert lost >= took - sent > 0


def test_otlp_batches_wait_for_the_right_credentials(hotline, receiver, chain):
    receiver.answer_in_turn((401, b""), (403, b""))
    push = start_push(hotline, f"otlp://{receiver.address}")
    receiver.await_requests(3)
    stop_push(push)

    assert len({request.body for request in receiver.requests[:3]}) == 1
    assert "check the credentials" in push.stderr


@pytest.mark.parametrize("is_date", [False, True], ids=["seconds", "date"])
def test_retry_after_is_honoured(hotline, receiver, chain, is_date):
    def throttle(request):
        receiver.answer_in_turn()
        date = email.utils.formatdate(request.time + 4, usegmt=True)
        return 429, b"", ("Retry-After", date if is_date else "3")

    receiver.answer = throttle
    push = start_push(hotline, f"otlp://{receiver.address}")
    receiver.await_requests(2)
    stop_push(push)

    first, second = receiver.requests[:2]
    assert first.body == second.body
    assert second.time - first.time >= 2.9


def test_a_certificate_for_another_address_is_refused(hotline, receiver, chain, workdir):
    machine.require_programs("openssl")
    request = "openssl req -x509 -newkey rsa:2048 -nodes -keyout key.pem -out cert.pem -subj /CN=t"
    tool(*request.split(), "-addext", "subjectAltName=IP:127.0.0.2", cwd=workdir)
    options = secure(receiver, workdir, workdir / "cert.pem")

    start_push(hotline, f"otlp+https://{receiver.address}", *options).wait_for("for another host")
    assert not receiver.requests
