"""Starts hotline's tracer or bpftrace in the same way, and the workload that fires their probes."""

import os
import select
import signal
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import kernel
import workloads
from usage import RunError, Watcher

PATIENCE_SECONDS = 300
CLONE_NEWNS = 0x20000
MS_REC, MS_PRIVATE = 1 << 14, 1 << 18
TRACEFS = b"/sys/kernel/tracing"


def mount_tracefs_privately() -> None:
    """bpftrace needs it. Only this process and its children see the mount."""
    if not os.path.isdir(TRACEFS + b"/events") and (
        kernel.LIBC.unshare(CLONE_NEWNS)
        or kernel.LIBC.mount(None, b"/", None, MS_REC | MS_PRIVATE, None)
        or kernel.LIBC.mount(b"tracefs", TRACEFS, b"tracefs", 0, None)
    ):
        raise RunError("cannot mount tracefs in a private namespace")


class Trace:
    """A running tracer. Its messages come through a pipe, and so does its output unless it is sent
    to a file."""

    def __init__(self, process: subprocess.Popen[bytes], started: float) -> None:
        self.process = process
        self.started = started
        self.received = b""

    def wait_for(self, text: bytes) -> float:
        """The seconds from its start until it printed `text`."""
        assert self.process.stdout
        pipe = self.process.stdout.fileno()
        while text not in self.received:
            is_readable = select.select([pipe], [], [], PATIENCE_SECONDS)[0]
            if not (is_readable and (data := os.read(pipe, 1 << 16))):
                raise RunError(f"{self.process.args!r} failed: {self.received[-300:]!r}")
            self.received += data
        return time.monotonic() - self.started

    def wait_until_ready(self) -> float:
        return self.wait_for(b"Attached ")

    def peak_bytes(self) -> int:
        watcher = Watcher(self.process.pid)
        watcher.look_at_resident_memory()
        watcher.look_at_kernel_objects()
        watcher.take_bpf_seconds()
        return watcher.resident_peak + watcher.kernel_peak

    def bpf_seconds(self) -> float:
        watcher = Watcher(self.process.pid)
        watcher.look_at_kernel_objects()
        return watcher.take_bpf_seconds()

    def finish(self) -> float:
        """The seconds from its start until it has exited."""
        assert self.process.stdout
        self.received += self.process.stdout.read()
        if self.process.wait() != 0:
            raise RunError(f"{self.process.args!r} failed: {self.received[-300:]!r}")
        return time.monotonic() - self.started

    def interrupt(self) -> float:
        """The seconds that it takes to end."""
        now = time.monotonic() - self.started
        self.process.send_signal(signal.SIGINT)
        return self.finish() - now


@contextmanager
def tracing(command: list[str], *arguments: str) -> Iterator[Trace]:
    started = time.monotonic()
    with subprocess.Popen(
        [*command, *arguments],
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
    ) as process:
        try:
            yield Trace(process, started)
        finally:
            process.kill()


@contextmanager
def output_file() -> Iterator[Path]:
    """In memory, so that no disk is measured."""
    with tempfile.NamedTemporaryFile(dir="/dev/shm") as file:
        yield Path(file.name)


class Firing:
    """programs/firing.c, running."""

    def __init__(self, process: subprocess.Popen[str]) -> None:
        self.process = process

    def begin(self, count: int, pause_microseconds: int = 0) -> None:
        assert self.process.stdin
        print(count, pause_microseconds, file=self.process.stdin, flush=True)

    def fire(self, count: int) -> None:
        assert self.process.stdout
        self.begin(count)
        self.process.stdout.readline()


@contextmanager
def firing(cache: Path, has_frame_pointers: bool = True) -> Iterator[Firing]:
    source = workloads.PROGRAMS / "firing.c"
    flag = "-fno-omit-frame-pointer" if has_frame_pointers else "-fomit-frame-pointer"
    program = workloads.cached(
        cache,
        "firing",
        lambda path: workloads.run("gcc", "-O2", flag, source, "-o", path),
        source.read_text() + flag,
    )
    with subprocess.Popen(
        [program], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    ) as process:
        try:
            yield Firing(process)
        finally:
            process.kill()
