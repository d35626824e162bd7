"""Runs a command, and measures its CPU time and peak memory, counting what it has in the kernel."""

import os
import re
import select
import subprocess
import tempfile
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import kernel

SLOW_POLL_SECONDS = 0.25
FAST_POLL_SECONDS = 0.002
SHARED_MAPPING = re.compile(
    r"anon_inode:(bpf-map|\[perf_event\])\nSize: +(\d+) kB\n.*?\nRss: +(\d+) kB", re.DOTALL
)


class RunError(Exception):
    """A profiler or a workload failed."""


@dataclass(frozen=True)
class Usage:
    cpu_seconds: float  # with the children that it waited for
    bpf_seconds: float
    peak_bytes: int
    started: float
    ended: float


class Watcher:
    """Looks at a running process from outside."""

    def __init__(self, pid: int) -> None:
        self.pid = pid
        self.resident_peak = 0
        self.kernel_peak = 0
        self.programs: dict[int, int] = {}  # our own descriptors, which outlive the process

    def look_at_resident_memory(self) -> None:
        peak = kernel.fields(f"/proc/{self.pid}/status").get("VmHWM", "0 kB")
        self.resident_peak = max(self.resident_peak, int(peak.split()[0]) * 1024)

    def bpf_objects(self, kind: str) -> dict[int, int]:
        """The bytes that each `map` or `prog` takes, by id."""
        numbers = kernel.descriptors(self.pid, f"bpf-{kind}")
        infos = [kernel.fields(f"/proc/{self.pid}/fdinfo/{number}") for number in numbers]
        key = f"{kind}_id"
        return {int(info[key]): int(info["memlock"]) for info in infos if key in info}

    def look_at_kernel_objects(self) -> None:
        maps, programs = self.bpf_objects("map"), self.bpf_objects("prog")
        for program_id in programs.keys() - self.programs.keys():
            self.programs[program_id] = kernel.open_bpf_program(program_id)
        # Each map and sample buffer counts once, whole, however much of it the resident set shows.
        total = sum(maps.values()) + sum(programs.values())
        mappings = Path(f"/proc/{self.pid}/smaps").read_text()
        for kind, size, resident in SHARED_MAPPING.findall(mappings):
            total += ((0 if kind == "bpf-map" else int(size)) - int(resident)) * 1024
        if mappings:
            self.kernel_peak = max(self.kernel_peak, total)

    def watch(self, busy_until: float) -> None:
        """Returns when the process exits. Until `busy_until` it keeps out of the workload's way."""
        exited = os.pidfd_open(self.pid)
        while True:
            quiet_seconds = min(SLOW_POLL_SECONDS, busy_until - time.monotonic())
            if select.select([exited], [], [], max(FAST_POLL_SECONDS, quiet_seconds))[0]:
                break
            self.look_at_resident_memory()
            if quiet_seconds > 0:
                with suppress(FileNotFoundError, ProcessLookupError):
                    self.look_at_kernel_objects()
        os.close(exited)

    def bpf_seconds(self) -> float:
        infos = [kernel.fields(f"/proc/self/fdinfo/{each}") for each in self.programs.values()]
        return sum(int(info["run_time_ns"]) for info in infos) / 1e9

    def take_bpf_seconds(self) -> float:
        seconds = self.bpf_seconds()
        for program in self.programs.values():
            os.close(program)
        return seconds


def measure(command: list[str], output: Path, workload_seconds: float = 0) -> Usage:
    with output.open("wb") as stdout, tempfile.TemporaryFile() as stderr:
        started = time.monotonic()
        process = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=stdout, stderr=stderr)
        watcher = Watcher(process.pid)
        watcher.watch(started + workload_seconds)
        ended = time.monotonic()
        _, status, resources = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
        bpf_seconds = watcher.take_bpf_seconds()
        if process.returncode != 0:
            stderr.seek(0)
            message = stderr.read().decode(errors="replace").strip()
            raise RunError(f"{' '.join(command[:2])} exited with {process.returncode}: {message}")
    peak = watcher.resident_peak + watcher.kernel_peak
    return Usage(resources.ru_utime + resources.ru_stime, bpf_seconds, peak, started, ended)
