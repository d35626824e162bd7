"""Measures how `hotline report` reads perf's files. docs/formats.md has the method."""

import json
import os
import re
import shutil
import signal
import statistics
import subprocess
import tempfile
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass
from math import nan
from pathlib import Path

import usage
import workloads
from tables import MB, judged, show
from tracing import row

WORKLOADS = ["python3", "gcc"]
DATA_BYTES = 500_000_000
FREQUENCY = 5000
RECORDING_LIMIT_SECONDS = 120
MEMORY_TARGET_MB = 100

Command = list[str]


@dataclass(frozen=True)
class Cost:
    seconds: float = nan
    megabytes: float = nan


def table(title: str, target: str, heading: list[str], rows: list[str]) -> list[str]:
    ruler = row(*["---"] * len(heading))
    return [f"### {title}", "", f"Target: {target}.", "", row(*heading), ruler, *rows, ""]


def repeat(source: Path, times: int, path: Path) -> Path:
    with source.open("rb") as original, path.open("wb") as copy:
        for _ in range(times):
            original.seek(0)
            shutil.copyfileobj(original, copy)
    return path


class Importing:
    def __init__(self, hotline: str, peer: str, cache: Path, rounds: int) -> None:
        self.hotline = hotline
        self.peer = peer
        self.cache = cache
        self.rounds = rounds
        self.counts: list[str] = []
        self.speeds: list[str] = []
        self.growths: list[str] = []

    def record(self, name: str, size: int, path: Path) -> Path:
        options = f"-q -e cpu-clock -F {FREQUENCY} --call-graph dwarf --max-size {size}B".split()
        workload = workloads.WORKLOADS[name](self.cache)
        again = ["sh", "-c", 'while "$@" >/dev/null; do :; done', "sh", *workload]
        command = [self.peer, "record", *options, "-o", str(path), "--", *again]
        with subprocess.Popen(command, stderr=subprocess.DEVNULL, start_new_session=True) as perf:
            with suppress(subprocess.TimeoutExpired):
                perf.wait(RECORDING_LIMIT_SECONDS)
            # perf ends the command that it started, but not that command's children.
            with suppress(ProcessLookupError):
                os.killpg(perf.pid, signal.SIGKILL)
        if not path.exists() or path.stat().st_size < size:
            raise usage.RunError(f"perf record wrote fewer than {size} bytes")
        return path

    def costs(self, *commands: Command) -> list[Cost]:
        """The medians of each command, run in turn."""
        nowhere = Path(os.devnull)
        rounds = [[usage.measure(each, nowhere) for each in commands] for _ in range(self.rounds)]
        return [
            Cost(
                statistics.median(run.ended - run.started for run in runs),
                statistics.median(run.peak_bytes for run in runs) / MB,
            )
            for runs in zip(*rounds, strict=True)
        ]

    def fold(self, path: Path) -> Command:
        return [self.hotline, "report", str(path), "--format", "folded"]

    def peer_counts(self, path: Path, key: str) -> Counter[str]:
        options = ["--stdio", "--no-children", "-g", "none", "-v", "-F", f"sample,{key}"]
        output = path.with_name("counts.txt")
        usage.measure([self.peer, "report", "-i", str(path), *options], output)
        counts: Counter[str] = Counter()
        for samples, name in re.findall(r"^ *(\d+) +([^\s:]+)", output.read_text(), re.MULTILINE):
            is_kernel = "/vmlinux" in name or name.startswith("[kernel")
            counts["[kernel]" if is_kernel else name] += int(samples)
        return counts

    def compare_counts(self, name: str, path: Path) -> None:
        options = ["--format", "json", "--weight", "samples"]
        report = json.loads(workloads.run(self.hotline, "report", path, *options))
        threads: Counter[str] = Counter()
        for thread in report["threads"]:
            threads[str(thread["tid"])] += thread["weight"]
        objects = Counter({each["path"]: each["self"] for each in report["objects"]})
        peer_threads, peer_objects = self.peer_counts(path, "pid"), self.peer_counts(path, "dso")
        cells = [f"{report['samples']:,}", f"{peer_threads.total():,}"]
        for ours, theirs in ((threads, peer_threads), (objects, peer_objects)):
            differing = sum(ours[key] != theirs[key] for key in ours.keys() | theirs.keys())
            cells += [str(len(theirs)), judged(differing, "d", differing == 0)]
        self.counts.append(row(name, *cells))

    def compare_speed(self, title: str, path: Path, peer: Command | None, target: int) -> None:
        ours, *others = self.costs(self.fold(path), *([peer] if peer else []))
        theirs = others[0] if others else Cost()
        times = theirs.seconds / ours.seconds
        self.speeds.append(
            row(
                f"{title}, {path.stat().st_size / MB:,.0f} MB",
                show(ours.seconds, ".2f"),
                show(theirs.seconds, ".2f"),
                judged(times, ".1f", times >= target),
                judged(ours.megabytes, ".0f", ours.megabytes < MEMORY_TARGET_MB),
                show(theirs.megabytes, ".0f"),
            )
        )

    def compare_sizes(self, title: str, small: Path, large: Path) -> None:
        less, more = self.costs(self.fold(small), self.fold(large))
        times = more.seconds / less.seconds
        self.growths.append(
            row(
                f"{title}, {small.stat().st_size / MB:,.0f} MB",
                *(show(cost.seconds, ".2f") for cost in (less, more)),
                judged(times, ".1f", times <= 11),
                *(show(cost.megabytes, ".0f") for cost in (less, more)),
            )
        )
        large.unlink()

    def measure(self, name: str, stackcollapse: Path | None) -> None:
        with tempfile.TemporaryDirectory(dir=self.cache) as scratch:
            folder = Path(scratch)
            data = self.record(name, DATA_BYTES, folder / "perf.data")
            text, folded = folder / "perf.txt", folder / "perf.folded"
            script = [self.peer, "script", "--no-inline", "-i", str(data)]
            usage.measure(script, text)
            usage.measure(self.fold(data), folded)
            self.compare_counts(name, data)
            self.compare_speed(f"{name}, perf.data", data, script, 4)
            collapse = ["perl", str(stackcollapse), str(text)] if stackcollapse else None
            self.compare_speed(f"{name}, text", text, collapse, 10)
            tenth = self.record(name, DATA_BYTES // 10, folder / "tenth.data")
            self.compare_sizes(f"{name}, perf.data", tenth, data)
            for title, path in (("text", text), ("folded", folded)):
                self.compare_sizes(f"{name}, {title}", path, repeat(path, 10, folder / "tenfold"))

    def markdown(self) -> str:
        counts = ["workload", "samples", "peer", "threads", "differ", "objects", "differ"]
        speeds = ["input", "seconds", "peer", "times", "memory, MB", "peer"]
        growths = ["input", "seconds", "ten times it", "times", "memory, MB", "ten times it"]
        speed_target = (
            "perf.data 4 times faster than `perf script --no-inline`, and its text 10 times faster "
            f"than stackcollapse-perf.pl (`--stackcollapse PATH`), in under {MEMORY_TARGET_MB} MB"
        )
        growth_target = "ten times the input in at most 11 times as long"
        return "\n".join(
            table("Imported counts", "those of `perf report`", counts, self.counts)
            + table("Importing to folded stacks", speed_target, speeds, self.speeds)
            + table("Importing more", growth_target, growths, self.growths)
        )
