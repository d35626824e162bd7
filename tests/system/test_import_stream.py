"""`hotline report` on the files of `hotline-agent --output`, as docs/stream.md describes them."""

import json
import re
import zlib
from pathlib import Path

SAMPLE = Path(__file__).parent.parent / "data" / "version1.stream"
HEADER = b"\x89hotline stream\n\x01"
CAPTURE, SAMPLES, END = 6, 8, 9
# RFC 8878: no content size, and a window of 32 KiB.
ZSTD_FRAME = b"\x28\xb5\x2f\xfd\x00\x28"
NEW, NONE = 0, 1


def message(kind, payload):
    body = bytes([kind]) + len(payload).to_bytes(4, "big") + payload
    return body + zlib.crc32(body).to_bytes(4, "big")


class Coder:
    """With numbers of any size, so it needs no carry."""

    def __init__(self):
        self.low, self.range, self.shifts, self.odds = 0, 2**32 - 1, 0, {}

    def bit(self, chance, bit):
        bound = self.range * chance >> 16
        self.low, self.range = (self.low, bound) if bit else (self.low + bound, self.range - bound)
        while self.range < 2**24:
            self.low, self.range, self.shifts = self.low << 8, self.range << 8, self.shifts + 1

    def flag(self, name, flag):
        lean, seen = self.odds.get(name, (0, 0))
        self.bit(32768 + lean, flag)
        lean += int(((32752 if flag else -32752) - lean) / (seen + 2))
        self.odds[name] = lean, min(seen + 1, 250)

    def number(self, field, value):
        self.flag((field, "zero"), value == 0)
        rest = f"{value:b}"[1:]
        width = f"{len(rest):06b}" if value else ""
        for i, bit in enumerate(width):
            self.flag((field, width[:i]), bit == "1")
        for i, bit in enumerate(rest[:2]):
            self.flag((field, width, rest[:i]), bit == "1")
        for bit in rest[2:]:
            self.bit(32768, bit == "1")

    def numbers(self, *pairs):
        for field, value in pairs:
            self.number(field, value)

    def flags(self, *pairs):
        for name, flag in pairs:
            self.flag(name, flag)

    def batch(self, text):
        """The text is one raw zstd block."""
        packed = ZSTD_FRAME + (len(text) << 3).to_bytes(3, "little") + text
        coded = (self.low + 2**24 - 1 >> 24).to_bytes(self.shifts + 1, "big")
        return bytes([len(packed)]) + packed + coded


def test_a_stream_written_from_the_specification_is_read(hotline, workdir):
    coder = Coder()
    place = [("location", NEW), ("inlined into", NONE), ("function", NEW), ("object", 2)]
    no_line = [("file", NONE), ("line", 0), ("folder", 0)]

    coder.numbers(("item", 0), ("source", 0), *(("row", n) for n in [NEW, 7, 0, *[NEW] * 4, 0]))
    coder.numbers(("no stack", 0))
    coder.flags(("new group", True), ("last", False), ("new call", True))
    coder.numbers(("far likeness", 3), ("kind", 1), ("frame object", NEW), ("row", NEW))
    coder.numbers(
        ("row", NONE), ("far address", 32), *place, ("naming", 0), ("name", NEW), *no_line
    )
    coder.flags(("new group", True), ("last", True), ("new leaf", True))
    coder.numbers(("far likeness", 1), ("far address", 32), *place, ("naming", 2), ("offset", 2))
    coder.numbers(*no_line, ("period", 2), ("time", 4))

    coder.numbers(("item", 0), ("source", 1), ("no stack", 0))
    coder.flags((("path", 0, 0), True), (("path", 0, 0), True), (("leaf", 0, 0), True))
    coder.numbers(("period", 0), ("time", 4), ("item", 1))
    (workdir / "stream").write_bytes(
        HEADER
        + message(CAPTURE, b'{"capture": "a"}')
        + message(SAMPLES, coder.batch(b"worker\0ticks\0events\0/bin/app\0main\0"))
        + message(END, b"{}")
    )

    report = hotline.run("report", "stream", "--format", "folded")

    assert report.stdout == "worker;main;[app+0x1e] 2\n"
    assert "incomplete" not in report.stderr


def test_a_file_of_version_1_is_still_read(hotline):
    (stated,) = re.findall(rb'"samples":(\d+)', SAMPLE.read_bytes())

    folded = hotline.run("report", SAMPLE, "--format", "folded").stdout
    summary = json.loads(hotline.run("report", SAMPLE, "--format", "json").stdout)

    assert ";main;leaf " in folded
    assert (summary["event"], summary["samples"]) == ("cpu-clock", int(stated))


def test_a_file_of_a_later_version_is_refused(hotline, workdir):
    (workdir / "stream").write_bytes(HEADER[:-1] + b"\x02")

    report = hotline.run("report", "stream", status=1)

    assert "it is of version 2" in report.stderr
