"""Measures the profile of a Python program beside py-spy's. docs/runtimes.md has the method."""

import os
import subprocess
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import kernel
import usage
import workloads
from importing import table
from tables import fraction, judged, show
from tracing import row

PROGRAM = workloads.PROGRAMS / "shares.py"
INSTALLER = Path(__file__).resolve().parent.parent / "scripts/install-runtimes"
FUNCTIONS = ["recurse", "generate", "serialise", "compress", "search", "squares", "dumps", "loads"]
SHARE_RATE = 499
# py-spy's default, and ours.
COST_RATES = [100, 499]
POINTS_TARGET = 2
COST_TARGET = 10


@dataclass(frozen=True)
class Profile:
    cpu_seconds: float
    samples: int
    totals: Counter[str]  # by function

    def share(self, function: str) -> float:
        return 100 * self.totals[function] / self.samples


def read_folded(text: str, cpu_seconds: float) -> Profile:
    """py-spy follows a function's name with its place."""
    totals: Counter[str] = Counter()
    samples = 0
    for line in text.splitlines():
        frames, _, count = line.rpartition(" ")
        totals.update({frame.split(" (")[0]: int(count) for frame in frames.split(";")})
        samples += int(count)
    if not totals[FUNCTIONS[0]]:
        raise usage.RunError("the profile has no Python frames")
    return Profile(cpu_seconds, samples, totals)


@contextmanager
def target() -> Iterator[int]:
    with subprocess.Popen(["/usr/bin/python3", PROGRAM]) as process:
        try:
            yield process.pid
        finally:
            process.kill()


class CPython:
    def __init__(self, hotline: str, cache: Path, is_quick: bool) -> None:
        self.hotline, self.cache = hotline, cache
        self.peer = cache / "runtimes/py-spy/bin/py-spy"
        self.samples, self.seconds = (2000, 5) if is_quick else (10_000, 30)
        self.shares: tuple[Profile, Profile] | None = None  # ours, and the peer's
        self.costs: dict[int, tuple[Profile, Profile]] = {}  # by rate

    def install_peer(self) -> None:
        if subprocess.call([INSTALLER, "py-spy"], env={**os.environ, "BUILD": str(self.cache)}):
            raise usage.RunError("py-spy could not be installed")

    def ours(self, pid: int, rate: int, seconds: int) -> Profile:
        """Its time includes the BPF programs' and the report's."""
        recording, folded = self.cache / "python.rec", self.cache / "python.folded"
        record = [self.hotline, "record", "--sampler", "bpf", "-o", str(recording)]
        timing = kernel.enable_bpf_timing()
        try:
            options = ["-F", str(rate), "-d", str(seconds), "-p", str(pid)]
            used = usage.measure([*record, *options], folded, seconds)
        finally:
            os.close(timing)
        report = [self.hotline, "report", "-f", "folded", "--weight", "samples", str(recording)]
        reporting = usage.measure(report, folded)
        return read_folded(
            folded.read_text(), used.cpu_seconds + used.bpf_seconds + reporting.cpu_seconds
        )

    def theirs(self, pid: int, rate: int, seconds: int, is_native: bool = False) -> Profile:
        """With -d it runs until it has its samples, so its cost is taken with a time limit."""
        folded = self.cache / "py-spy.folded"
        record = [str(self.peer), "record", "-f", "raw", "-o", str(folded), "-r", str(rate)]
        if is_native:
            limit = ["timeout", "--foreground", "--preserve-status", "-s", "INT", str(seconds)]
            record = [*limit, *record, "--native"]
        else:
            record += ["-d", str(seconds)]
        used = usage.measure([*record, "-p", str(pid)], self.cache / "py-spy.out", seconds)
        return read_folded(folded.read_text(), used.cpu_seconds)

    def measure_shares(self) -> None:
        """Both watch one run, whose shares py-spy moves by pausing it for half of the time."""
        seconds = 2 * self.samples // SHARE_RATE + 1
        with target() as pid, ThreadPoolExecutor() as pool:
            theirs = pool.submit(self.theirs, pid, SHARE_RATE, seconds)
            self.shares = self.ours(pid, SHARE_RATE, seconds), theirs.result()

    def measure_cost(self) -> None:
        for rate in COST_RATES:
            with target() as pid:
                ours = self.ours(pid, rate, self.seconds)
            with target() as pid:
                self.costs[rate] = ours, self.theirs(pid, rate, self.seconds, is_native=True)

    def share_rows(self) -> Iterator[str]:
        if not self.shares:
            return
        for function in FUNCTIONS:
            ours, theirs = (profile.share(function) for profile in self.shares)
            gap = judged(ours - theirs, "+.2f", abs(ours - theirs) <= POINTS_TARGET)
            yield row(function, f"{ours:.2f}%", f"{theirs:.2f}%", gap)
        yield row("samples", *(f"{profile.samples:,}" for profile in self.shares), "-")

    def cost_rows(self) -> Iterator[str]:
        for rate, both in self.costs.items():
            yield row(
                str(rate),
                *(show(profile.cpu_seconds, ".3f") for profile in both),
                fraction(both[0].cpu_seconds, both[1].cpu_seconds, COST_TARGET),
                " / ".join(f"{profile.samples:,}" for profile in both),
            )

    def markdown(self) -> str:
        return "\n".join(
            table(
                "Python: shares",
                f"each within {POINTS_TARGET} points of py-spy's",
                ["function, with its callees", "hotline", "py-spy", "difference, points"],
                list(self.share_rows()),
            )
            + table(
                "Python: the profiler's own CPU",
                f"1/{COST_TARGET} of that of `py-spy record --native` over {self.seconds} s",
                ["rate, Hz", "hotline, s", "py-spy, s", "ratio", "samples"],
                list(self.cost_rows()),
            )
        )
