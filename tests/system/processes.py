"""Starts programs, waits for what they print, and ends whatever a test leaves running."""

import contextlib
import os
import signal
import subprocess
import tempfile
import threading
import time
from pathlib import Path

import pytest
from machine import IN_GUEST

# Only a hang reaches this limit; it is not a timing target.
PATIENCE_SECONDS = 120

# These would change what hotline or a workload does, according to how the tests were started.
UNWANTED_VARIABLES = ("SUDO_", "MAKE", "MFLAGS", "DEBUGINFOD_", "NO_COLOR", "PYTHON", "TMPDIR")


@contextlib.contextmanager
def in_background(server):
    """Runs a socketserver on a thread for the length of the block."""
    with server:
        threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()


def wait_until(condition, description):
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not condition():
        if time.monotonic() > deadline:
            pytest.fail(f"gave up waiting for {description}")
        time.sleep(0.05 if IN_GUEST else 0.005)


def open_files(pid):
    """What each descriptor leads to. A running process may close one while they are read."""
    targets = []
    for descriptor in Path(f"/proc/{pid}/fd").iterdir():
        with contextlib.suppress(FileNotFoundError):
            targets.append(os.readlink(descriptor))
    return targets


def environment(additions):
    kept = {k: v for k, v in os.environ.items() if not k.startswith(UNWANTED_VARIABLES)}
    return {**kept, "LC_ALL": "C.UTF-8", **(additions or {})}


def output_file():
    return tempfile.TemporaryFile("a+b")


class Process:
    """A program in a process group of its own. Its output goes to files, so it never blocks."""

    def __init__(self, arguments, cwd, env=None, user=None):
        self.arguments = [str(argument) for argument in arguments]
        self._stdout = output_file()
        self._stderr = output_file()
        self._popen = subprocess.Popen(
            self.arguments,
            cwd=cwd,
            env=environment(env),
            stdin=subprocess.PIPE,
            stdout=self._stdout,
            stderr=self._stderr,
            bufsize=0,
            start_new_session=True,
            **({} if user is None else {"user": user, "group": user, "extra_groups": []}),
        )
        self.pid = self._popen.pid

    def __repr__(self):
        return f"<{' '.join(self.arguments)}: status {self.returncode}, stderr {self.stderr!r}>"

    @staticmethod
    def _content(file):
        return os.pread(file.fileno(), os.fstat(file.fileno()).st_size, 0)

    @property
    def stdout_bytes(self):
        return self._content(self._stdout)

    @property
    def stdout(self):
        return self.stdout_bytes.decode(errors="replace")

    @property
    def stderr(self):
        return self._content(self._stderr).decode(errors="replace")

    @property
    def returncode(self):
        """None while it runs."""
        return self._popen.poll()

    def children(self):
        """The ids of its children, as they are known in our PID namespace."""
        found = []
        for stat in Path("/proc").glob("[0-9]*/stat"):
            with contextlib.suppress(OSError):
                if int(stat.read_bytes().rpartition(b")")[2].split()[1]) == self.pid:
                    found.append(int(stat.parent.name))
        return found

    def wait_for(self, text):
        """Returns once `text` is on its stdout or stderr."""

        def has_printed():
            return text in self.stdout or text in self.stderr

        wait_until(lambda: has_printed() or self.returncode is not None, f"{text!r} from {self}")
        assert has_printed(), f"{self} ended without printing {text!r}"
        return self

    def send(self, data):
        self._popen.stdin.write(data)

    def proceed(self):
        """Lets a workload pass one `checkpoint`."""
        self.send(b"\n")

    def signal(self, number):
        self._popen.send_signal(number)

    def signal_child(self, number):
        """For a program that runs under a wrapper, such as `unshare --fork`."""
        (child,) = self.children()
        os.kill(child, number)

    def finish(self, status=0, stdin=b""):
        """Closes its input, which opens every checkpoint, and waits. None accepts any status."""
        try:
            self._popen.communicate(stdin or None, timeout=PATIENCE_SECONDS)
        except subprocess.TimeoutExpired:
            pytest.fail(f"{self} hangs")
        assert status is None or self.returncode == status, self
        return self

    def wait(self, status=0):
        """Waits for it to end with its input still open."""
        wait_until(lambda: self.returncode is not None, f"the end of {self}")
        assert status is None or self.returncode == status, self
        return self

    def close(self):
        if self.returncode is None:
            os.killpg(self.pid, signal.SIGKILL)
        self._popen.stdin.close()
        self._popen.wait()
        self._stdout.close()
        self._stderr.close()


def descriptor_infos(pid):
    """All of /proc/PID/fdinfo, without the descriptors that close meanwhile."""
    infos = ""
    for path in Path(f"/proc/{pid}/fdinfo").iterdir():
        with contextlib.suppress(FileNotFoundError):
            infos += path.read_text()
    return infos
