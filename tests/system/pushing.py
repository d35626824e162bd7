"""A stand-in for a store, which speaks Pyroscope's ingest API, and `hotline push` towards it."""

import contextlib
import gzip
import http.server
import re
import ssl
import threading
import urllib.parse
from dataclasses import dataclass

import pytest
from processes import in_background, wait_until
from workloads import REPOSITORY

UNIT = REPOSITORY / "packaging" / "hotline-push.service"
TOTALS = re.compile(r"took ([\d,]+) samples, sent ([\d,]+) in [\d,]+ batch(?:es)?, lost ([\d,]+)")


def read_varint(data, at):
    value = shift = 0
    while data[at] & 0x80:
        value, shift, at = value | (data[at] & 0x7F) << shift, shift + 7, at + 1
    return value | data[at] << shift, at + 1


def fields(data):
    at = 0
    while at < len(data):
        key, at = read_varint(data, at)
        value, at = read_varint(data, at)
        if key & 7 == 2:
            value, at = data[at : at + value], at + value
        yield key >> 3, value


@dataclass(frozen=True)
class Part:
    """One request: the samples of one set of labels in one batch."""

    labels: dict
    since: int
    until: int
    duration_ns: int
    samples: int
    lost: int  # by its whole batch
    body: bytes

    @property
    def text(self):
        return gzip.decompress(self.body)

    @classmethod
    def parse(cls, target, body):
        query = dict(urllib.parse.parse_qsl(urllib.parse.urlsplit(target).query))
        labels = dict(pair.split("=") for pair in query["name"].partition("{")[2][:-1].split(","))
        profile = gzip.decompress(body)
        values = [dict(fields(sample))[2] for number, sample in fields(profile) if number == 2]
        samples = sum(read_varint(packed, 0)[0] for packed in values)
        lost = re.search(rb"the host lost (\d+) samples", profile)
        times = int(query["from"]), int(query["until"])
        duration_ns = dict(fields(profile))[10]
        return cls(labels, *times, duration_ns, samples, int(lost[1]) if lost else 0, body)


class Handler(http.server.BaseHTTPRequestHandler):
    def do_POST(self):
        store = self.server
        body = self.rfile.read(int(self.headers["Content-Length"]))
        given = self.headers["Authorization"]
        status = store.status if store.authorization in (None, given) else 401
        store.requests += 1
        store.may_answer.wait()
        if status == 200:
            store.parts.append(Part.parse(self.path, body))
        reply = b"" if status == 200 else f"not with {given}".encode()
        with contextlib.suppress(OSError):
            self.send_response(status)
            self.send_header("Content-Length", str(len(reply)))
            self.end_headers()
            self.wfile.write(reply)

    def log_message(self, *_):
        pass


class Store(http.server.ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.status = 200
        self.authorization = None
        self.may_answer = threading.Event()
        self.may_answer.set()
        self.requests = 0
        self.parts = []
        self.address = f"127.0.0.1:{self.server_port}"
        self.url = f"pyroscope://{self.address}"
        self.tls = None

    def use_tls(self, certificate, key):
        self.tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        self.tls.load_cert_chain(certificate, key)

    def get_request(self):
        connection, address = super().get_request()
        return self.tls.wrap_socket(connection, True) if self.tls else connection, address

    def select(self, **labels):
        return [p for p in self.parts if all(p.labels.get(k) == v for k, v in labels.items())]

    def samples(self, **labels):
        return sum(part.samples for part in self.select(**labels))

    def values(self, *names, **labels):
        return {tuple(map(part.labels.get, names)) for part in self.select(**labels)}

    def lost(self):
        # One run's last batch and the next one's first may lie in the same second.
        batches = {(part.since, part.duration_ns, part.lost) for part in self.parts}
        return sum(lost for _, _, lost in batches)


@pytest.fixture
def mock_store():
    with in_background(Store()) as store:
        yield store
        store.may_answer.set()


def start_push(hotline, url, *options, frequency=199, spool="spool", **keywords):
    """Returns once it samples. With a `url` of None it has no --to."""
    to = ["--to", url] if url else []
    sampler = ["--sampler", hotline.sampler] if hotline.sampler else []
    usual = ["--spool", spool, "--interval", 1, "-F", frequency, "--no-jvm-attach"]
    return hotline.start("push", *to, *sampler, *usual, *options, **keywords).wait_for("pushing ")


def stop_push(push):
    """Returns how many samples it took, sent and lost."""
    push.signal(15)
    return totals_of(push.wait())


def totals_of(push):
    return tuple(int(figure.replace(",", "")) for figure in TOTALS.search(push.stderr).groups())


def spooled(folder):
    """The samples in each batch of a spool, by the file's path, oldest first."""
    return {path: int(path.name.split("-")[1]) for path in sorted(folder.glob("*.batch"))}


def await_spooled(folder, count):
    wait_until(lambda: len(spooled(folder)) >= count, f"{count} batches in the spool")


def settings_of_unit(name):
    return " ".join(re.findall(rf"^{name}=(.*)", UNIT.read_text(), re.MULTILINE)).split()
