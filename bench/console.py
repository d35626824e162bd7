"""Runs a program on a pseudo-terminal, and times its answers."""

import os
import pty
import re
import select
import subprocess
import termios
import time
from collections.abc import Iterator
from contextlib import contextmanager

from usage import RunError

ROWS, COLUMNS = 50, 160
PATIENCE_SECONDS = 30
STYLE = re.compile(rb"\x1b\[[\d;]*m")


class Console:
    def __init__(self, pid: int, descriptor: int) -> None:
        self.pid = pid
        self.descriptor = descriptor
        self.received = b""  # since the last key

    def read(self, seconds: float) -> bool:
        """Whether anything came in that time."""
        if not select.select([self.descriptor], [], [], max(0, seconds))[0]:
            return False
        try:
            self.received += os.read(self.descriptor, 1 << 16)
        except OSError as error:
            raise RunError(f"it exited, after printing {self.received[-200:]!r}") from error
        return True

    def idle(self, seconds: float) -> None:
        end = time.monotonic() + seconds
        while self.read(end - time.monotonic()):
            self.received = self.received[-1000:]

    def expect(self, pattern: str) -> re.Match[str]:
        deadline = time.monotonic() + PATIENCE_SECONDS
        while not (match := re.search(pattern, self.text())):
            if time.monotonic() > deadline:
                raise RunError(f"the screen never showed {pattern}")
            self.read(1)
        return match

    def text(self) -> str:
        """What was received, with a line for each row that was drawn."""
        plain = STYLE.sub(b"", self.received).decode(errors="replace")
        return re.sub(r"\x1b\[\d+H", "\n", plain.replace("\x1b[K", ""))

    def answer(self, keys: str, pattern: str) -> float:
        """The seconds from typing `keys` until `pattern` is drawn."""
        self.idle(0)
        self.received = b""
        started = time.monotonic()
        os.write(self.descriptor, keys.encode())
        self.expect(pattern)
        return time.monotonic() - started


@contextmanager
def running(command: list[str], terminal: int = subprocess.DEVNULL) -> Iterator[int]:
    """Gives the id of a process that lasts as long as the block."""
    variables = {**os.environ, "TERM": "xterm-256color", "LC_ALL": "C.UTF-8"}
    with subprocess.Popen(
        command, stdin=terminal, stdout=terminal, stderr=terminal, env=variables
    ) as process:
        try:
            yield process.pid
        finally:
            process.kill()


@contextmanager
def console(command: list[str]) -> Iterator[Console]:
    ours, theirs = pty.openpty()
    termios.tcsetwinsize(theirs, (ROWS, COLUMNS))
    try:
        # A program such as perf opens /dev/tty, so this must be its controlling terminal.
        with running(["setsid", "--ctty", *command], theirs) as pid:
            os.close(theirs)
            yield Console(pid, ours)
    finally:
        os.close(ours)
