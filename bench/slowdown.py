"""How much sampling slows a process, from pairs of short slices with sampling on and off.

The profiler stays attached while we switch its perf events. So the two slices of a pair are
milliseconds apart, and the machine's own drift cancels out.
"""

import fcntl
import math
import os
import signal
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import kernel
import profilers
import usage
import workloads

SLICE_SECONDS = 0.02
ATTACH_SECONDS = 1.5


@dataclass(frozen=True)
class Slowdown:
    ratios: list[float]  # of each pair, sorted
    samples_per_second: float  # of the slices with sampling on: shows that the switch works

    def median_and_interval(self) -> tuple[float, float, float]:
        """As fractions. The 95% interval of the median assumes nothing about the distribution."""
        count = len(self.ratios)
        low = max(0, math.floor(count / 2 - 0.98 * math.sqrt(count)))
        return statistics.median(self.ratios) - 1, self.ratios[low] - 1, self.ratios[-1 - low] - 1


def time_pairs(pid: int, run_slice: Callable[[], float], count: int) -> list[dict[bool, float]]:
    """The seconds that each slice took, by whether the profiler `pid` was sampling."""
    events = [kernel.copy_descriptor(pid, n) for n in kernel.descriptors(pid, "[perf_event]")]
    if not events:
        raise usage.RunError("the profiler has opened no perf event")

    def time_slice(sampling: bool) -> float:
        request = kernel.PERF_EVENT_IOC_ENABLE if sampling else kernel.PERF_EVENT_IOC_DISABLE
        for event in events:
            fcntl.ioctl(event, request)
        return run_slice()

    try:
        orders = [(True, False), (False, True)]
        return [{on: time_slice(on) for on in orders[pair % 2]} for pair in range(count)]
    finally:
        for event in events:
            os.close(event)


def measure(profiler: profilers.Profiler, count: int, cache: Path) -> Slowdown:
    program = workloads.c_program(cache, "slices")
    pipe, nowhere = subprocess.PIPE, subprocess.DEVNULL
    with (
        tempfile.TemporaryDirectory(dir=cache) as folder,
        subprocess.Popen([program], stdin=pipe, stdout=pipe, text=True) as workload,
    ):

        def work(rounds: int) -> float:
            assert workload.stdin and workload.stdout
            print(rounds, file=workload.stdin, flush=True)
            return int(workload.stdout.readline()) / 1e9

        rounds = round(SLICE_SECONDS * 1000 / min(work(1000) for _ in range(20)))
        record = [*profiler.record, "-o", f"{folder}/recording", "-p", str(workload.pid)]
        with subprocess.Popen(record, stdout=nowhere, stderr=nowhere) as recorder:
            try:
                time.sleep(ATTACH_SECONDS)
                pairs = time_pairs(recorder.pid, lambda: work(rounds), count)
            finally:
                recorder.send_signal(signal.SIGINT)
        _, tally = profilers.report(profiler, Path(folder))
    ratios = sorted(pair[True] / pair[False] for pair in pairs)
    return Slowdown(ratios, tally.samples / sum(pair[True] for pair in pairs))
