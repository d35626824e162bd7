"""A stand-in for PerfLens's agent, and the captures that PerfLens saved from real devices."""

import contextlib
import ctypes
import json
import os
import socket
import struct
import threading
from pathlib import Path

import pytest
from workloads import REPOSITORY

TEXT, PACKED_TEXT, COMMAND, REPLY, HEALTH = range(5)
HELLO = {"type": "hello", "version": 1, "agent": "perflens", "platform": {"arch": "armv7l"}}
CAPTURES = Path(os.environ.get("HOTLINE_SAMPLES", REPOSITORY.parent / "shared" / "samples"))


def saved_session(name):
    if not (CAPTURES / name).is_dir():
        pytest.skip("PerfLens's captures are not in HOTLINE_SAMPLES")
    return CAPTURES / name


def script(samples, second=100):
    """`perf script` text with that many samples of main calling work."""
    stack = "\t401136 work+0x10 (/bin/app)\n\t401200 main+0x20 (/bin/app)\n\n"
    lines = (f"app 7/7 {second}.{i:06}: 1000 cycles:\n{stack}" for i in range(samples))
    return "".join(lines).encode()


def packed(data):
    room = ctypes.create_string_buffer(len(data) + 1024)
    sizes = [ctypes.c_size_t(len(part)) for part in (room, data)]
    size = ctypes.CDLL("libzstd.so.1").ZSTD_compress(room, sizes[0], data, sizes[1], 1)
    return room.raw[:size]


class FakeAgent:
    """Says hello on a connected socket, and answers commands but those in `ignored`."""

    def __init__(self, connection, code=None, hello=None):
        self.socket, self.code = connection, code
        self.commands = []
        self.ignored = set()
        self._lock = threading.Lock()
        self.send(REPLY, hello or HELLO)
        self._reader = threading.Thread(target=self._serve, daemon=True)
        self._reader.start()

    @property
    def is_linked(self):
        return self._reader.is_alive()

    def send(self, flag, payload):
        payload = json.dumps(payload).encode() if isinstance(payload, dict) else payload
        with self._lock:
            self.socket.sendall(struct.pack("!IB", len(payload), flag) + payload)

    def _answer(self, name, arguments):
        if name == "auth" and self.code is None:
            return {"ok": False, "error": "unknown command: auth"}
        if name == "auth" and arguments["token"] != self.code:
            return {"ok": False, "error": "auth failed"}
        return {"ok": True, **(arguments if name == "start" else {})}

    def _serve(self):
        with contextlib.suppress(OSError), self.socket.makefile("rb") as stream:
            while header := stream.read(5):
                command = json.loads(stream.read(struct.unpack("!IB", header)[0]))
                self.commands.append(command)
                if command["cmd"] not in self.ignored:
                    answer = self._answer(command["cmd"], command["args"])
                    self.send(REPLY, {"id": command["id"], **answer})

    def close(self):
        with contextlib.suppress(OSError):
            self.socket.shutdown(socket.SHUT_RDWR)
        self._reader.join()
        self.socket.close()
