"""One profiled run of a workload, from the start of recording to its stacks as text."""

import json
import os
import tempfile
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

import kernel
import stacks
import usage
import workloads

FREQUENCY = 999


@dataclass(frozen=True)
class Profiler:
    name: str
    record: list[str]  # to be followed by -o FILE, and the target
    report: list[str]  # to be followed by FILE
    read: Callable[[Iterable[str]], Iterator[stacks.Stack]]
    summary: list[str] | None = None  # to be followed by FILE; prints hotline's JSON


def hotline(program: str, sampler: str) -> Profiler:
    return Profiler(
        sampler,
        [program, "record", "-F", str(FREQUENCY), "--sampler", sampler],
        [program, "report", "--format", "folded", "--weight", "samples"],
        stacks.read_folded,
        [program, "report", "--format", "json", "--weight", "samples"],
    )


def peer(program: str, *options: str) -> Profiler:
    return Profiler(
        " ".join(["peer", *options]),
        [program, "record", "-F", str(FREQUENCY), "--call-graph", "dwarf", *options],
        [program, "script", "--no-inline", "-i"],
        stacks.read_perf_script,
    )


@dataclass(frozen=True)
class Run:
    workload_cpu: float
    record_cpu: float
    bpf_cpu: float
    report_cpu: float
    wait_seconds: float  # from the workload's end to the report's
    file_bytes: int
    record_peak_bytes: int
    report_peak_bytes: int
    tally: stacks.Tally
    lost: int
    truncated_by_reason: dict[str, int]

    @property
    def own_cpu(self) -> float:
        return self.record_cpu + self.bpf_cpu + self.report_cpu


def record(
    profiler: Profiler, command: list[str], seconds: int, folder: Path
) -> tuple[usage.Usage, float, float]:
    """Writes folder/recording. Also returns the workload's CPU time, and when it ended."""
    timed = [workloads.c_program(folder.parent, "timed"), str(seconds), str(folder / "times")]
    arguments = [*profiler.record, "-o", str(folder / "recording"), "--", *timed, *command]
    timing = kernel.enable_bpf_timing() if profiler.name == "bpf" else None
    try:
        used = usage.measure(arguments, folder / "output", seconds)
    finally:
        if timing is not None:
            os.close(timing)
    if timing is not None and used.bpf_seconds == 0:
        raise usage.RunError("the sampler's BPF programs were not found, so their time is unknown")
    workload_cpu, workload_ended = map(float, (folder / "times").read_text().split())
    return used, workload_cpu, workload_ended


def report(profiler: Profiler, folder: Path) -> tuple[usage.Usage, stacks.Tally]:
    used = usage.measure([*profiler.report, str(folder / "recording")], folder / "stacks")
    with (folder / "stacks").open(errors="replace") as lines:
        tally = stacks.tally(profiler.read(lines))
    if tally.samples == 0:
        raise usage.RunError("the recording has no samples")
    return used, tally


def profile(profiler: Profiler, command: list[str], seconds: int, cache: Path) -> Run:
    with tempfile.TemporaryDirectory(dir=cache) as name:
        folder = Path(name)
        recording, workload_cpu, workload_ended = record(profiler, command, seconds, folder)
        reporting, tally = report(profiler, folder)
        summary = {}
        if profiler.summary:
            usage.measure([*profiler.summary, str(folder / "recording")], folder / "summary")
            summary = json.loads((folder / "summary").read_text())
        return Run(
            workload_cpu=workload_cpu,
            record_cpu=recording.cpu_seconds - workload_cpu,
            bpf_cpu=recording.bpf_seconds,
            report_cpu=reporting.cpu_seconds,
            wait_seconds=recording.ended - workload_ended + reporting.ended - reporting.started,
            file_bytes=(folder / "recording").stat().st_size,
            record_peak_bytes=recording.peak_bytes,
            report_peak_bytes=reporting.peak_bytes,
            tally=tally,
            lost=summary.get("lost", 0),
            truncated_by_reason=summary.get("truncated_by_reason", {}),
        )


def recording_bytes(profiler: Profiler, command: list[str], seconds: int, cache: Path) -> int:
    with tempfile.TemporaryDirectory(dir=cache) as name:
        record(profiler, command, seconds, Path(name))
        return Path(name, "recording").stat().st_size
