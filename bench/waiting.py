"""Measures `--mode off-cpu` and `--mode wall`, beside bpftrace. docs/waiting.md has the method."""

import json
import os
import shutil
import statistics
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from math import nan
from pathlib import Path

import tracers
import workloads
from importing import table
from tables import judged, show
from tracing import row

SOURCE = Path(__file__).resolve().parent.parent / "tests/workloads/waits.c"
ERROR_TARGET = 0.03
SLOWDOWN_TARGET = 0.15
SWITCHES_A_SECOND = 100_000
RALLY_SECONDS = 0.5
PEER_SCRIPT = """
tracepoint:sched:sched_switch {
    if (comm == "waits" || comm == "partner") {
        @since[tid] = nsecs; @user[tid] = ustack; @kernel[tid] = kstack;
    }
    $since = @since[(uint32)args.next_pid];
    if ($since) {
        $tid = (uint32)args.next_pid;
        @waited[@user[$tid], @kernel[$tid]] = sum(nsecs - $since);
    }
}
"""


class Waiting:
    def __init__(self, hotline: str, cache: Path, is_quick: bool) -> None:
        self.hotline, self.cache = hotline, cache
        self.recording = cache / "waiting.rec"
        self.seconds, self.pairs = (2, 5) if is_quick else (10, 21)
        self.peer = shutil.which(os.environ.get("BPFTRACE", "bpftrace"))
        self.times: list[tuple[str, float, float]] = []  # what, ours, the program's own
        self.slowdowns: dict[str, list[float]] = defaultdict(list)
        self.rates: list[float] = []

    def program(self) -> Path:
        gcc = ["gcc", "-O2", "-g", "-pthread", str(SOURCE), "-o"]
        return workloads.cached(
            self.cache, "waits", lambda path: workloads.run(*gcc, path), SOURCE.read_text()
        )

    def record(self, mode: str, *command: str | Path) -> dict[str, int]:
        """What the program says of itself."""
        record = [self.hotline, "record", "--mode", mode, "-o", str(self.recording), "--"]
        said: dict[str, int] = json.loads(workloads.run(*record, *command))
        return said

    def time_in(self, name: str) -> int:
        """Microseconds under a thread or a function."""
        folded = workloads.run(self.hotline, "report", self.recording, "--format", "folded")
        lines = [line.rpartition(" ") for line in folded.splitlines()]
        return sum(int(weight) for names, _, weight in lines if name in names.split(";"))

    def measure_accuracy(self) -> None:
        known = [str(self.program()), "known", str(self.seconds)]
        truth = self.record("off-cpu", *known)
        for name, title in (("short_nap", "3 ms"), ("long_nap", "90 ms"), ("ask", "on a pipe")):
            self.times.append((f"off-cpu, {title}", self.time_in(name), truth[name]))
        truth = self.record("wall", *known)
        for thread in ("waits", "partner"):
            self.times.append((f"wall, thread {thread}", self.time_in(thread), truth["elapsed"]))
        truth = self.record("wall", *self.rally_command(self.seconds, self.calibrate()))
        self.times.append(("wall, switching fast", self.time_in("waits"), truth["elapsed"]))
        self.times.append(("sampled short waits", self.time_in("ask"), truth["ask"]))
        self.times.append(("90 ms among those", self.time_in("long_nap"), truth["long_nap"]))

    def rally_command(self, seconds: float, work_ns: int) -> list[str]:
        """On one CPU, a turn is two switches, and all that they cost delays the program."""
        pinned = ["taskset", "-c", str(max(os.sched_getaffinity(0)))]
        return [*pinned, str(self.program()), "rally", str(seconds), str(work_ns)]

    @staticmethod
    def switch_ns(said: dict[str, int]) -> float:
        return (said["elapsed"] - said["long_nap"]) * 1000 / (2 * said["turns"])

    def rally(self, work_ns: int) -> float:
        return self.switch_ns(
            json.loads(workloads.run(*self.rally_command(RALLY_SECONDS, work_ns)))
        )

    def calibrate(self) -> int:
        """The work between two switches that gives the rate."""
        return max(0, round(1e9 / SWITCHES_A_SECOND - min(self.rally(0) for _ in range(3))))

    @contextmanager
    def peer_tracing(self) -> Iterator[None]:
        with tracers.tracing([str(self.peer)], "-e", PEER_SCRIPT) as trace:
            trace.wait_until_ready()
            yield

    def measure_slowdown(self) -> None:
        work_ns = self.calibrate()
        if self.peer:
            tracers.mount_tracefs_privately()
        for _ in range(self.pairs):
            alone = self.rally(work_ns)
            self.rates.append(1e9 / alone)
            said = self.record("off-cpu", *self.rally_command(RALLY_SECONDS, work_ns))
            self.slowdowns["hotline"].append(self.switch_ns(said) / alone - 1)
            if self.peer:
                with self.peer_tracing():
                    self.slowdowns["peer"].append(self.rally(work_ns) / alone - 1)

    def markdown(self) -> str:
        errors = [
            row(
                title,
                *(show(time / 1000, ",.1f") for time in (ours, own)),
                judged(ours / own - 1, "+.2%", abs(ours / own - 1) <= ERROR_TARGET),
            )
            for title, ours, own in self.times
            if own  # On a very slow machine, the rally may end before its first long wait.
        ]
        ours, theirs = (statistics.median(self.slowdowns[n] or [nan]) for n in ("hotline", "peer"))
        slowdown = row(
            show(statistics.median(self.rates or [nan]), ",.0f"),
            judged(ours, ".1%", ours <= SLOWDOWN_TARGET),
            show(theirs, ".1%"),
        )
        return "\n".join(
            table(
                "Waiting: known waits",
                f"each within {ERROR_TARGET:.0%} of the program's own clock",
                ["time", "hotline, ms", "the program, ms", "error"],
                errors,
            )
            + table(
                "Waiting: slowdown",
                f"at most {SLOWDOWN_TARGET:.0%} at {SWITCHES_A_SECOND:,} switches a second",
                ["switches a second", "hotline", "bpftrace, with stacks"],
                [slowdown],
            )
        )
