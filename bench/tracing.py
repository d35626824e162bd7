"""Measures `hotline trace` beside bpftrace. docs/trace-performance.md has the method."""

import os
import shutil
import statistics
import time
from collections import defaultdict
from collections.abc import Callable
from contextlib import AbstractContextManager, suppress
from dataclasses import dataclass
from functools import partial
from math import isnan, nan
from pathlib import Path

import kernel
import workloads
from tables import MB, judged, show
from tracers import firing, mount_tracefs_privately, output_file, tracing
from usage import RunError

PARTS = ["start", "events", "flood", "uprobes", "map", "tools"]
ENTER = "tracepoint:syscalls:sys_enter_sched_get_priority_max"
EXIT = "tracepoint:syscalls:sys_exit_sched_get_priority_max"
STACKS = f"{ENTER} {{ @[ustack] = count(); }}"
PER_EVENT = {
    "`@ = count()`": f"{ENTER} {{ @ = count(); }}",
    "`@[comm] = count()`": f"{ENTER} {{ @[comm] = count(); }}",
    "`@ = hist(args.policy)`": f"{ENTER} {{ @ = hist(args.policy); }}",
    "a store and a delete": f"{ENTER} {{ @s[tid] = nsecs; }} {EXIT} {{ delete(@s, tid); }}",
    "`@[ustack] = count()`, with frame pointers": STACKS,
}
EVENTS_PER_BATCH, BATCHES = 200_000, 5
FLOOD_SECONDS = 2
UPROBES, KEYS = 1000, 100_000

Command = list[str]


@dataclass(frozen=True)
class Figure:
    title: str
    unit: str
    target: float | None  # how many times better than the peer's
    is_rate: bool = False  # so more is better


Sample = dict[Figure, float]


def exit_at_once(command: Command) -> Sample:
    with tracing(command, "-e", "begin { exit(); }") as trace:
        return {Figure("`begin { exit(); }`, start to exit", "ms", 50): trace.finish() * 1e3}


def first_event(cache: Path, command: Command) -> Sample:
    with firing(cache) as workload:
        workload.begin(10**9, pause_microseconds=250)
        with tracing(command, "-e", f'{ENTER} {{ printf("policy %d\\n", args.policy); }}') as trace:
            seconds = trace.wait_for(b"policy ")
            return {
                Figure("A tracepoint with `args`, start to first event", "ms", 15): seconds * 1e3,
                Figure("Its peak memory", "MB", 10): trace.peak_bytes() / MB,
            }


def event_cost(cache: Path, figure: Figure, script: str, command: Command) -> Sample:
    """The figure with no target is the one without frame pointers."""
    with (
        firing(cache, figure.target is not None) as workload,
        tracing(command, "-e", script) as trace,
    ):
        trace.wait_until_ready()
        workload.fire(EVENTS_PER_BATCH)  # fills maps and caches
        costs = []
        for _ in range(BATCHES):
            before = trace.bpf_seconds()
            workload.fire(EVENTS_PER_BATCH)
            costs.append((trace.bpf_seconds() - before) / EVENTS_PER_BATCH * 1e9)
    return {figure: statistics.median(costs)}


def flood(cache: Path, command: Command) -> Sample:
    script = f'{ENTER} {{ printf("%s %d %d\\n", comm, pid, args.policy); }}'
    with (
        firing(cache) as workload,
        output_file() as output,
        tracing(command, "-o", str(output), "-e", script) as trace,
    ):
        trace.wait_until_ready()
        started = time.monotonic()
        workload.begin(10**12)
        time.sleep(FLOOD_SECONDS)
        size, seconds = output.stat().st_size, time.monotonic() - started
        trace.process.kill()
        lines = output.read_bytes().count(b"\n", 0, size)
    figure = Figure("`printf` events delivered under a flood", "thousands a second", 3, True)
    return {figure: lines / seconds / 1e3}


def many_uprobes(cache: Path, command: Command) -> Sample:
    text = "".join(f"int probed_{n}(int x) {{ return x + {n}; }}\n" for n in range(UPROBES))
    source = workloads.cached_text(cache, "probed.c", text + "int main(void) { return 0; }\n")
    program = workloads.cached(
        cache, "probed", lambda path: workloads.run("gcc", source, "-o", path), text
    )
    script = f"uprobe:{program}:probed_* {{ @ = count(); }} begin {{ exit(); }}"
    with tracing(command, "-e", script) as trace:
        trace.wait_for(f"Attached {UPROBES + 1} probes".encode())
        return {Figure("Attaching to and leaving 1,000 uprobes", "ms", 3): trace.finish() * 1e3}


def seconds_to_print(command: Command, keys: int) -> float:
    script = (
        f"config = {{ max_map_keys = {KEYS} }} self:signal:SIGUSR1 {{ }}"
        f" begin {{ for ($i : 0..{keys}) {{ @[$i] = sum($i * 7919 % 100003); }} }}"
    )
    with output_file() as output, tracing(command, "-o", str(output), "-e", script) as trace:
        trace.wait_until_ready()
        time.sleep(0.05)
        seconds = trace.interrupt()
        if (printed := output.read_bytes().count(b"@[")) != keys:
            raise RunError(f"{printed} keys were printed, not {keys}")
    return seconds


def large_map(command: Command) -> Sample:
    seconds = seconds_to_print(command, KEYS) - seconds_to_print(command, 1)
    return {Figure("Printing a map of 100,000 keys", "ms", 3): seconds * 1e3}


def tool_start(command: Command, tool: Path, stay_seconds: float = 0) -> tuple[float, float]:
    """Milliseconds until it is ready, and its megabytes."""
    with tracing(command, "-o", os.devnull, str(tool)) as trace:
        seconds, size = trace.wait_until_ready(), trace.peak_bytes()
        time.sleep(stay_seconds)
        if not size or trace.process.poll() is not None:
            raise RunError(f"{tool.name} ended by itself: it found none of its probes")
    return seconds * 1e3, size / MB


def find_tools(peer: str) -> list[Path]:
    named = os.environ.get("BPFTRACE_TOOLS")
    prefix = Path(peer).parent.parent
    usual = [prefix / "share/bpftrace/tools", prefix / "sbin", prefix / "root/usr/sbin"]
    found = (sorted(folder.glob("*.bt")) for folder in ([Path(named)] if named else usual))
    return next(filter(None, found), [])


def row(*cells: str) -> str:
    return f"| {' | '.join(cells)} |"


def figure_row(figure: Figure, ours: float, theirs: float) -> str:
    times = ours / theirs if figure.is_rate else theirs / ours
    return row(
        f"{figure.title}, {figure.unit}",
        show(ours, ",.1f"),
        show(theirs, ",.1f"),
        judged(times, ".2f", times >= figure.target) if figure.target else "-",
        f"{figure.target:g}" if figure.target else "-",
    )


class Tracing:
    def __init__(
        self,
        hotline: str,
        cache: Path,
        rounds: int,
        step: Callable[[str], AbstractContextManager[None]],
    ) -> None:
        self.cache, self.rounds, self.step = cache, rounds, step
        self.peer = shutil.which(os.environ.get("BPFTRACE", "bpftrace"))
        self.commands = {
            "hotline": [hotline, "trace"],
            **({"peer": [self.peer]} if self.peer else {}),
        }
        self.samples: dict[Figure, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
        self.tool_starts: dict[str, dict[str, tuple[float, float]]] = defaultdict(dict)
        self.tool_count = 0

    def take_turns(self, title: str, measure: Callable[[Command], Sample], times: int = 1) -> None:
        for _ in range(self.rounds * times):
            for name, command in self.commands.items():
                with self.step(f"trace, {title}, {name}"):
                    for figure, value in measure(command).items():
                        self.samples[figure][name].append(value)

    def start(self) -> None:
        self.take_turns("exit at once", exit_at_once, times=3)
        self.take_turns("first event", partial(first_event, self.cache), times=3)

    def events(self) -> None:
        scripts = {Figure(f"Per event: {name}", "ns", 1): text for name, text in PER_EVENT.items()}
        scripts[Figure("The same without them, where the peer's stacks are cut", "ns", None)] = (
            STACKS
        )
        timing = kernel.enable_bpf_timing()
        for figure, script in scripts.items():
            self.take_turns(figure.title, partial(event_cost, self.cache, figure, script))
        os.close(timing)

    def flood(self) -> None:
        self.take_turns("flood", partial(flood, self.cache))

    def uprobes(self) -> None:
        self.take_turns("uprobes", partial(many_uprobes, self.cache))

    def map(self) -> None:
        self.take_turns("large map", large_map)

    def tools(self) -> None:
        """Only those that the peer can run on this kernel count."""
        tools = find_tools(self.peer) if self.peer else []
        self.tool_count = len(tools)
        for tool in tools:
            with suppress(RunError):
                self.tool_starts[tool.stem]["peer"] = tool_start(self.commands["peer"], tool, 0.5)
                with self.step(f"trace, {tool.name}"):
                    starts = [tool_start(self.commands["hotline"], tool) for _ in range(3)]
                    self.tool_starts[tool.stem]["hotline"] = sorted(starts)[1]

    def measure(self, parts: list[str]) -> None:
        mount_tracefs_privately()
        for name in parts:
            part: Callable[[], None] = getattr(self, name)
            part()

    def tool_table(self) -> list[str]:
        lines, sooner, smaller = [], [], []
        for name, starts in self.tool_starts.items():
            (ms, mb), (peer_ms, peer_mb) = starts.get("hotline", (nan, nan)), starts["peer"]
            sooner.append(0 if isnan(ms) else peer_ms / ms)
            smaller.append(0 if isnan(mb) else peer_mb / mb)
            figures = (ms, peer_ms, sooner[-1], mb, peer_mb, smaller[-1])
            lines.append(row(name, *(show(value, ",.1f") for value in figures)))
        time_ratio, memory_ratio = statistics.median(sooner), statistics.median(smaller)
        verdicts = (
            judged(time_ratio, ".1f", time_ratio >= 10),
            judged(memory_ratio, ".1f", memory_ratio >= 8),
        )
        return [
            "### bpftrace's tools",
            "",
            "Target: ready 10 times sooner, as a median, in 1/8 of the memory. "
            f"The peer runs {len(lines)} of its {self.tool_count} tools on this kernel.",
            "",
            row("tool", "ready, ms", "peer", "times", "memory, MB", "peer", "times"),
            row(*["---"] * 7),
            *lines,
            row("median", "", "", verdicts[0], "", "", verdicts[1]),
            "",
        ]

    def markdown(self) -> str:
        version = workloads.run(self.peer, "--version").strip() if self.peer else "not installed"
        lines = ["### The tracer", "", f"The peer is {version}. Rounds: {self.rounds}.", ""]
        if self.samples:
            lines += [row("figure", "hotline", "peer", "times better", "target"), row(*["---"] * 5)]
        for figure, values in self.samples.items():
            ours, theirs = (
                statistics.median(values[name] or [nan]) for name in ("hotline", "peer")
            )
            lines.append(figure_row(figure, ours, theirs))
        return "\n".join([*lines, "", *(self.tool_table() if self.tool_starts else [])])
