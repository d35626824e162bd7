"""The results as Markdown: the median of the rounds, each beside its target."""

import statistics
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from math import isnan, nan

from profilers import FREQUENCY, Run
from slowdown import Slowdown
from top import Figures

MB = 1e6
SAMPLERS = ("bpf", "perf")
SHARES = (60, 30, 10)
LONG_SECONDS = 60

Case = tuple[str, int]  # a workload, and the seconds it ran for
Row = list[str]


@dataclass
class Results:
    runs: dict[Case, dict[str, list[Run]]] = field(default_factory=lambda: defaultdict(dict))
    compressed_bytes: dict[Case, int] = field(default_factory=dict)
    split: dict[str, list[Run]] = field(default_factory=dict)
    slowdown: dict[str, Slowdown] = field(default_factory=dict)
    top: Figures = field(default_factory=Figures)

    def median(self, case: Case, tool: str, figure: Callable[[Run], float]) -> float:
        """NaN stands for what was not measured, and passes through any arithmetic."""
        runs = self.runs[case].get(tool)
        return statistics.median(map(figure, runs)) if runs else nan


def show(value: float, form: str) -> str:
    return "-" if isnan(value) else format(value, form)


def judged(value: float, form: str, is_met: bool) -> str:
    return "-" if isnan(value) else f"{value:{form}} {'met' if is_met else '**missed**'}"


def fraction(ours: float, theirs: float, target: int | None = None) -> str:
    """`1/N`, judged against a target of at most 1/`target`."""
    times = theirs / ours
    if isnan(times):
        return "-"
    return "1/" + (judged(times, ".1f", times >= target) if target else show(times, ".1f"))


def label(case: Case) -> str:
    return f"{case[0]}, {case[1]} s"


def whole_share(run: Run) -> float:
    return run.tally.whole / max(1, run.tally.whole + run.tally.broken)


def whole_share_within_copy(run: Run) -> float:
    """Excuses the stacks that are larger than the kernel will copy."""
    excused = run.truncated_by_reason.get("copy-limit", 0)
    return run.tally.whole / max(1, run.tally.whole + run.tally.broken - excused)


def truncation_reasons(tools: dict[str, list[Run]]) -> str:
    counts: Counter[str] = Counter()
    for sampler in SAMPLERS:
        for run in tools.get(sampler, []):
            counts.update({f"`{sampler}` {why}": n for why, n in run.truncated_by_reason.items()})
    return ", ".join(f"{why} {count}" for why, count in counts.items() if count) or "-"


def whole_stacks(results: Results) -> Iterator[Row]:
    yield ["workload", "`bpf`", "`perf`", "peer", "lost", "no user part", "marked truncated"]
    for case, tools in results.runs.items():
        shares = [
            results.median(case, "bpf", whole_share),
            results.median(case, "perf", whole_share_within_copy),
        ]
        ours = [run for sampler in SAMPLERS for run in tools.get(sampler, [])]
        lost = sum(run.lost for run in ours) if ours else nan
        kernel_only = [
            results.median(case, tool, lambda run: run.tally.kernel_only / run.tally.samples)
            for tool in (*SAMPLERS, "peer")
        ]
        yield [
            label(case),
            *(judged(share, ".2%", share >= 0.995) for share in shares),
            show(results.median(case, "peer", whole_share), ".2%"),
            judged(lost, "d", lost == 0),
            " / ".join(show(share, ".1%") for share in kernel_only),
            truncation_reasons(tools),
        ]


def sampled_time(results: Results) -> Iterator[Row]:
    def error(run: Run) -> float:
        return run.tally.samples / FREQUENCY / run.workload_cpu - 1

    yield ["workload", "`bpf`", "`perf`", "peer"]
    for case in results.runs:
        bpf, *others = (results.median(case, tool, error) for tool in (*SAMPLERS, "peer"))
        yield [
            label(case),
            judged(bpf, "+.1%", abs(bpf) <= 0.03),
            *(show(x, "+.1%") for x in others),
        ]


def split(results: Results) -> Iterator[Row]:
    yield ["profiler", *(f"{share}%" for share in SHARES), "largest error, points"]
    for tool, runs in results.split.items():
        found = [
            statistics.median(
                100 * r.tally.shares[f"share_{share}"] / r.tally.samples for r in runs
            )
            for share in SHARES
        ]
        error = max(abs(value - share) for value, share in zip(found, SHARES, strict=True))
        verdict = judged(error, ".2f", error <= 1) if tool in SAMPLERS else show(error, ".2f")
        yield [tool_name(tool), *(f"{value:.2f}%" for value in found), verdict]


def own_cpu(results: Results) -> Iterator[Row]:
    parts: list[Callable[[Run], float]] = [
        lambda run: run.record_cpu,
        lambda run: run.bpf_cpu,
        lambda run: run.report_cpu,
    ]
    yield [
        "workload",
        "peer, s",
        "`bpf`, s",
        "record + BPF + report",
        "ratio",
        "`perf`, s",
        "ratio",
    ]
    for case in results.runs:
        bpf, perf, peer = (
            results.median(case, tool, lambda run: run.own_cpu) for tool in (*SAMPLERS, "peer")
        )
        target = 10 if case[0] == "make" or case[1] >= LONG_SECONDS else 3
        yield [
            label(case),
            show(peer, ".3f"),
            show(bpf, ".3f"),
            " + ".join(show(results.median(case, "bpf", part), ".3f") for part in parts),
            fraction(bpf, peer, target),
            show(perf, ".3f"),
            fraction(perf, peer),
        ]


def slowdown(results: Results) -> Iterator[Row]:
    yield ["profiler", "slowdown", "95% interval", "pairs", "samples a second while on"]
    for tool, result in results.slowdown.items():
        median, low, high = result.median_and_interval()
        yield [
            tool_name(tool),
            judged(median, ".2%", median <= 0.02) if tool == "bpf" else show(median, ".2%"),
            f"{low:.2%} to {high:.2%}",
            str(len(result.ratios)),
            show(result.samples_per_second, ".0f"),
        ]


def wait(results: Results) -> Iterator[Row]:
    yield ["workload", "peer, s", "`bpf`, s", "ratio"]
    for case in results.runs:
        bpf, peer = (results.median(case, x, lambda run: run.wait_seconds) for x in ("bpf", "peer"))
        target = 20 if case[1] >= LONG_SECONDS else None
        yield [label(case), show(peer, ".3f"), show(bpf, ".3f"), fraction(bpf, peer, target)]


def size(results: Results) -> Iterator[Row]:
    yield ["workload", "`bpf`, MB", "peer, MB", "ratio", "peer `-z`, MB", "ratio"]
    for case in results.runs:
        bpf, peer = (results.median(case, x, lambda run: run.file_bytes) for x in ("bpf", "peer"))
        compressed = results.compressed_bytes.get(case, nan)
        yield [
            label(case),
            show(bpf / MB, ".3f"),
            show(peer / MB, ".1f"),
            fraction(bpf, peer, 100),
            show(compressed / MB, ".3f"),
            fraction(bpf, compressed, 3),
        ]


def memory(results: Results) -> Iterator[Row]:
    def peak(run: Run) -> float:
        return max(run.record_peak_bytes, run.report_peak_bytes) / MB

    yield ["workload", "`bpf`, MB", "growth", "`perf`, MB", "peer, MB"]
    for case in results.runs:
        bpf, perf, peer = (results.median(case, tool, peak) for tool in (*SAMPLERS, "peer"))
        shortest = min(other for other in results.runs if other[0] == case[0])
        is_long = case[1] >= 10 * shortest[1]
        growth = bpf / results.median(shortest, "bpf", peak) - 1 if is_long else nan
        yield [
            label(case),
            show(bpf, ".1f") if case[0] == "make" else judged(bpf, ".1f", bpf < 60),
            judged(growth, "+.1%", growth < 0.1),
            show(perf, ".1f"),
            show(peer, ".1f"),
        ]


def milliseconds(seconds: float, target: int) -> str:
    return judged(seconds * 1000, ".1f", seconds * 1000 <= target)


def top_opening(results: Results) -> Iterator[Row]:
    yield ["workload", "sampler", "median, ms", "worst, ms", "slowest key meanwhile, ms"]
    for (name, sampler), runs in results.top.openings.items():
        waits = [run.named_seconds for run in runs]
        yield [
            name,
            tool_name(sampler),
            milliseconds(statistics.median(waits), 250),
            milliseconds(max(waits), 250),
            milliseconds(max(run.slowest_key_seconds for run in runs), 30),
        ]


def top_keys(results: Results) -> Iterator[Row]:
    yield ["profile", "distinct stacks", "keys", "median, ms", "worst, ms", "which was"]
    for name, tour in results.top.tours.items():
        worst, step = max(tour.answers)
        median = statistics.median(seconds for seconds, _ in tour.answers)
        counts = [f"{tour.stacks:,}", str(len(tour.answers))]
        yield [name, *counts, milliseconds(median, 30), milliseconds(worst, 30), step]


def top_watching(results: Results) -> Iterator[Row]:
    yield ["tool", "process, %", "BPF, %", "both, %", "early, MB", "late, MB"]
    for tool, watch in results.top.watches.items():
        both = 100 * (watch.process_share + watch.bpf_share)
        yield [
            "`perf top -g`" if tool == "peer" else tool_name(tool),
            show(100 * watch.process_share, ".2f"),
            show(100 * watch.bpf_share, ".2f"),
            show(both, ".2f") if tool == "peer" else judged(both, ".2f", both < 1),
            show(watch.early_bytes / MB, ".1f"),
            show(watch.late_bytes / MB, ".1f"),
        ]


def tool_name(tool: str) -> str:
    return f"`{tool}`" if tool in SAMPLERS else tool


TABLES: list[tuple[str, str, Callable[[Results], Iterator[Row]]]] = [
    ("Whole stacks", "99.5% of user stacks with each sampler, and no sample lost", whole_stacks),
    ("A known split", "each share within 1 point", split),
    ("Sampled time against real CPU time", "within 3% with `bpf`", sampled_time),
    ("The profiler's own CPU", "1/3 of the peer's at 5 s; 1/10 at 60 s, and on make", own_cpu),
    ("Slowdown", "2% with `bpf`", slowdown),
    ("From the end of the run to its report", "1/20 of the peer's time at 60 s", wait),
    ("Size of the recording", "1/100 of the peer's, and 1/3 of its compressed one", size),
    ("Peak memory", "under 60 MB for one process, and under 10% more at 60 s than at 5 s", memory),
    ("`top`: from opening to named rows", "250 ms, with keys answered meanwhile", top_opening),
    ("`top`: answering a key", "30 ms on 100,000 distinct stacks", top_keys),
    ("`top`: watching at 999 Hz", "under 1% of a core, and flat memory", top_watching),
]


def markdown(results: Results) -> str:
    lines = []
    for title, target, make_rows in TABLES:
        header, *rows = make_rows(results)
        if rows:
            lines += [f"### {title}", "", f"Target: {target}.", ""]
            lines += [f"| {' | '.join(row)} |" for row in (header, ["---"] * len(header), *rows)]
            lines += [""]
    return "\n".join(lines)
