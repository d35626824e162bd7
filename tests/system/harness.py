"""Runs hotline as a user would, and reads its reports by the documented formats."""

import json
from dataclasses import dataclass
from pathlib import Path

from machine import IN_GUEST

FREQUENCY = 499 if IN_GUEST else 999
TRUNCATED = "[truncated]"


@dataclass(frozen=True)
class Stack:
    """One line of the folded format."""

    thread: str
    truncated: bool
    frames: tuple[str, ...]  # outermost first
    weight: int

    @classmethod
    def parse(cls, line):
        names, _, weight = line.rpartition(" ")
        thread, *frames = names.split(";")
        truncated = frames[:1] == [TRUNCATED]
        return cls(thread, truncated, tuple(frames[1:] if truncated else frames), int(weight))

    @property
    def user(self):
        return tuple(frame for frame in self.frames if not frame.endswith("_[k]"))

    @property
    def kernel(self):
        return tuple(frame for frame in self.frames if frame.endswith("_[k]"))

    def has_calls(self, *names):
        """Whether `names` are consecutive frames."""
        return any(self.frames[i : i + len(names)] == names for i in range(len(self.frames)))


def weight(stacks):
    return sum(stack.weight for stack in stacks)


class Recording:
    """A recording's file and its reports. `options` are those of `hotline report`."""

    def __init__(self, hotline, path, recorder=None):
        self.path = Path(path)
        self.recorder = recorder
        self._hotline = hotline
        self._reports = {}

    def report(self, *options):
        """The finished `hotline report` process."""
        if options not in self._reports:
            self._reports[options] = self._hotline.run("report", self.path, *options)
        return self._reports[options]

    def json(self, *options):
        return json.loads(self.report("--format", "json", "--weight", "samples", *options).stdout)

    def stacks(self, *options):
        folded = self.report("--format", "folded", "--weight", "samples", *options).stdout
        return [Stack.parse(line) for line in folded.split("\n") if line]

    def through(self, name, *options):
        """The stacks that have a frame called `name`."""
        return [stack for stack in self.stacks(*options) if name in stack.frames]

    def names(self, *options):
        return {frame for stack in self.stacks(*options) for frame in stack.frames}

    def function(self, name):
        """The one row of the JSON report for `name`."""
        rows = [row for row in self.json()["functions"] if row["name"] == name]
        assert len(rows) == 1, f"{len(rows)} rows for {name} among {sorted(self.names())}"
        return rows[0]

    def finish(self, status=0):
        """Waits for the recorder that `Hotline.start_recording` began."""
        self.recorder.finish(status)
        return self


class Hotline:
    """The program under test, run in a test's own folder.

    Keyword arguments: `env` adds variables, `user` is a uid to run as, and `prefix` is a command
    that runs hotline, such as unshare.
    """

    def __init__(self, binary, workdir, spawn, sampler=None):
        self.binary = binary
        self.sampler = sampler
        self._workdir = workdir
        self._spawn = spawn

    def start(self, *arguments, prefix=(), **keywords):
        return self._spawn(*prefix, self.binary, *arguments, **keywords)

    def run(self, *arguments, status=0, stdin=b"", **keywords):
        """Runs to the end and checks the exit status, unless that is None."""
        return self.start(*arguments, **keywords).finish(status, stdin)

    def record_arguments(self, output, frequency=FREQUENCY):
        sampler = ["--sampler", self.sampler] if self.sampler else []
        return ["record", "-o", output, *sampler, *(["-F", frequency] if frequency else [])]

    def start_recording(self, *arguments, output="test.rec", frequency=FREQUENCY, **keywords):
        """Returns once sampling is on. A `frequency` of None leaves it to hotline."""
        recorder = self.start(*self.record_arguments(output, frequency), *arguments, **keywords)
        return Recording(self, self._workdir / output, recorder.wait_for("hotline: recording"))

    def record(self, *arguments, status=0, **keywords):
        return self.start_recording(*arguments, **keywords).finish(status)

    def record_running(self, process, *arguments, **keywords):
        """Attaches to a workload that waits at a checkpoint, and records the rest of its life."""
        recording = self.start_recording("-p", process.pid, *arguments, **keywords)
        process.finish()
        return recording.finish()

    def open(self, path):
        return Recording(self, self._workdir / path)
