"""Writes perf.data files of kinds that perf will not make on request, by the kernel's
perf.data-file-format.txt and perf_event_open(2). As a program, it writes the fuzzer's seeds."""

import struct
import sys
from pathlib import Path

IP, TID, TIME, READ, CALLCHAIN, PERIOD, IDENTIFIER = 1, 2, 4, 0x10, 0x20, 0x100, 0x10000
REGISTERS, STACK = 0x1000, 0x2000
KERNEL, USER = 1, 2
CONTEXT_KERNEL, CONTEXT_USER = 2**64 - 128, 2**64 - 512
KERNEL_START = 0xFFFFFFFF81000000
BLOCK_LIMIT = 1 << 17


def zstd_frame(data, runs=0):
    """`data` in stored blocks, and then `runs` blocks of 128 KiB of one byte."""
    pieces = [data[at : at + BLOCK_LIMIT] for at in range(0, len(data), BLOCK_LIMIT)]
    blocks = [(len(piece) << 3).to_bytes(3, "little") + piece for piece in pieces]
    run = (BLOCK_LIMIT << 3 | 2).to_bytes(3, "little") + b"x"
    return b"\x28\xb5\x2f\xfd\x00\x58" + b"".join(blocks) + run * runs + b"\x01\x00\x00"


def padded(text):
    return text.encode() + bytes(8 - len(text.encode()) % 8)


class PerfData:
    """Event N has the id N + 1."""

    def __init__(self, order="<", events=("cycles",), fields=0):
        self.order = order
        self.events = events
        self.fields = IDENTIFIER | IP | TID | TIME | PERIOD | CALLCHAIN | fields
        self.records = []
        self.build_ids = {}
        self.architecture = "x86_64"

    def pack(self, layout, *values):
        return struct.pack(self.order + layout, *values)

    def record(self, kind, body=b"", misc=0):
        return self.pack("IHH", kind, misc, 8 + len(body)) + body

    def history(self, kind, body, time, misc=0, event=0):
        trailer = self.pack("IIQQ", 0, 0, time, event + 1)
        self.records.append(self.record(kind, body + trailer, misc))

    def name(self, pid, name, time=0, is_exec=False):
        self.history(3, self.pack("II", pid, pid) + padded(name), time, is_exec << 13)

    def fork(self, parent, pid, tid, time):
        self.history(7, self.pack("IIIIQ", pid, parent, tid, parent, time), time)

    def map(self, pid, path, start, time=0, offset=0, mode=USER):
        body = self.pack("IIQQQ", pid, pid, start, 0x100000, offset) + padded(str(path))
        self.history(1, body, time, mode)

    def lose(self, count, time, event=0):
        self.history(2, self.pack("QQ", event + 1, count), time, event=event)

    def end_round(self):
        self.records.append(self.record(68))

    def sample(self, pid, time, user, kernel=(), event=0, tid=None, counters=(), stack=b""):
        """Addresses come innermost first."""
        ip = (kernel or user)[0]
        chain = [CONTEXT_KERNEL, *kernel] * bool(kernel) + [CONTEXT_USER, *user] * (not stack)
        body = self.pack("QQIIQQ", event + 1, ip, pid, tid or pid, time, 1000)
        if self.fields & READ:
            body += self.pack("Q", len(counters))
            body += b"".join(self.pack("QQ", value, n + 1) for n, value in enumerate(counters))
        body += self.pack(f"Q{len(chain)}Q", len(chain), *chain)
        if self.fields & STACK:
            body += self.pack("Q20Q", 2, *[0x7000] * 8, user[0], *[0] * 11)
            body += self.pack("Q", len(stack)) + stack + self.pack("Q", len(stack))
        self.records.append(self.record(9, body, KERNEL if kernel else USER))

    def compress(self, kind, chunk=50):
        """Chunks are cut without regard to records, or to zstd's blocks."""
        stream = zstd_frame(b"".join(self.records))
        pieces = [stream[at : at + chunk] for at in range(0, len(stream), chunk)]
        if kind == 83:
            pieces = [self.pack("Q", len(part)) + part + bytes(-len(part) % 8) for part in pieces]
        self.records = [self.record(kind, piece) for piece in pieces]

    def attributes(self, index):
        sample_id_all = 1 << (18 if self.order == "<" else 63 - 18)
        group_with_ids, registers = 0xC, 0xFF0FFF
        values = (0, 96, index, 1000, self.fields, group_with_ids, sample_id_all, registers)
        return self.pack("IIQQQQQ32xQ8x", *values)

    def text(self, text):
        return self.pack("I", len(padded(text))) + padded(text)

    def features(self):
        names = self.pack("II", len(self.events), 96) + b"".join(
            self.attributes(n) + self.pack("I", 1) + self.text(name) + self.pack("Q", n + 1)
            for n, name in enumerate(self.events)
        )
        build_ids = b"".join(
            self.record(0, bytes(4) + bytes.fromhex(id).ljust(24, b"\0") + padded(str(path)), USER)
            for path, id in self.build_ids.items()
        )
        host, release = self.text("device"), self.text("3.10.0-other")
        return {2: build_ids, 3: host, 4: release, 6: self.text(self.architecture), 12: names}

    def magic(self):
        return b"PERFILE2" if self.order == "<" else b"2ELIFREP"

    def pipe(self):
        events = range(len(self.events))
        head = [self.record(64, self.attributes(n) + self.pack("Q", n + 1)) for n in events]
        head += [self.record(80, self.pack("Q", n) + body) for n, body in self.features().items()]
        return self.magic() + self.pack("Q", 16) + b"".join(head + self.records)

    def file(self, was_killed=False):
        events = range(len(self.events))
        ids = b"".join(self.pack("Q", n + 1) for n in events)
        entries = b"".join(self.attributes(n) + self.pack("QQ", 104 + 8 * n, 8) for n in events)
        data, features = b"".join(self.records), self.features()
        data_at = 104 + len(ids) + len(entries)
        table, at = b"", data_at + len(data) + 16 * len(features)
        for body in features.values():
            table += self.pack("QQ", at, len(body))
            at += len(body)
        sections = (104 + len(ids), len(entries), data_at, 0 if was_killed else len(data), 0, 0)
        header = self.pack("QQ6QQ24x", 104, 112, *sections, sum(1 << n for n in features))
        tail = b"" if was_killed else table + b"".join(features.values())
        return self.magic() + header + ids + entries + data + tail


def small_run(order="<", fields=0):
    """app has 6 samples of cycles, and its child 4 of instructions, all in a missing file."""
    data = PerfData(order, ("cycles:P", "instructions"), fields)
    data.name(10, "app")
    data.map(10, "/missing/app", 0x400000)
    data.map(2**32 - 1, "[kernel.kallsyms]_text", KERNEL_START, offset=KERNEL_START, mode=KERNEL)
    data.fork(10, 11, 11, time=50)
    for n in range(10):
        pid, event = (10, 0) if n < 6 else (11, 1)
        extra = {"stack": bytes(32), "counters": (n + 1, n)} if fields else {}
        data.sample(pid, 100 + n, [0x400010, 0x400101], event=event, **extra)
    return data


def write_seeds(folder):
    for order, name in (("<", "little"), (">", "big")):
        for kind, fields in ((81, 0), (83, READ | REGISTERS | STACK)):
            data = small_run(order, fields)
            data.build_ids["/missing/app"] = "ab" * 20
            data.lose(3, 200)
            data.end_round()
            data.name(11, "other", 300, is_exec=True)
            data.sample(11, 400, [0x400010], [KERNEL_START + 16], stack=bytes(8) * bool(fields))
            (folder / f"{name}-{kind}-file").write_bytes(data.file())
            (folder / f"{name}-{kind}-pipe").write_bytes(data.pipe())
            data.compress(kind, 500)
            (folder / f"{name}-{kind}-packed").write_bytes(data.pipe())


if __name__ == "__main__":
    write_seeds(Path(sys.argv[1]))
