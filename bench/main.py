"""Runs hotline and its peer in turn, and prints Markdown. docs/performance.md has the method."""

import argparse
import os
import platform
import shutil
import sys
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from keyword import iskeyword
from pathlib import Path

import cpython
import device
import importing
import kernel
import page
import profilers
import pushing
import serving
import slowdown
import storing
import tables
import top
import tracing
import usage
import waiting
import workloads

SHORT_SECONDS = 5
TOOLS = ["bpf", "perf", "peer"]
MEASUREMENTS = ["short", "long", "compressed", "split", "slowdown", "top", "trace", "import"]
MEASUREMENTS += ["device", "serve", "web", "waiting", "python", "push", "fleet"]
ONE_PROCESS = [name for name in workloads.WORKLOADS if name != "make"]
PLANS: dict[str, dict[str, object]] = {
    "full": {"rounds": 3, "long_workloads": ONE_PROCESS, "pairs": 500},
    "medium": {"rounds": 2, "long_workloads": ["python3"], "pairs": 250},
    "quick": {"rounds": 1, "long_workloads": [], "pairs": 100},
}


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="make bench ARGS=", description=__doc__)

    def add_list(option: str, choices: list[str], purpose: str) -> None:
        parser.add_argument(option, nargs="+", choices=choices, default=choices, help=purpose)

    def add_count(option: str, purpose: str, default: int | None = None) -> None:
        parser.add_argument(option, type=positive, metavar="N", default=default, help=purpose)

    parser.add_argument("--plan", choices=PLANS, default="full", help="sets the other defaults")
    add_list("--measure", MEASUREMENTS, "5 s runs, 60 s runs, the peer's -z, and the others")
    add_list("--tools", TOOLS, "hotline's two samplers, and the peer")
    add_list("--workloads", list(workloads.WORKLOADS), "what to profile")
    add_list("--long-workloads", list(workloads.WORKLOADS), "which of those also run for 60 s")
    add_list("--trace-parts", tracing.PARTS, "what to measure of the tracer")
    add_count("--rounds", "of the 5 s runs")
    add_count("--long-rounds", "of the 60 s runs", default=1)
    add_count("--pairs", "of slices, for the slowdown")
    parser.add_argument("--stackcollapse", type=Path, help="FlameGraph's stackcollapse-perf.pl")
    parser.add_argument("--cache", type=Path, default=Path("build/bench"), help="for inputs")
    parser.set_defaults(**PLANS[parser.parse_args().plan])
    return parser.parse_args()


def positive(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError("must be 1 or more")
    return int(text)


def find_peer() -> str:
    program = shutil.which("perf-new") or shutil.which(os.environ.get("PERF", "perf"))
    return program or sys.exit("bench: there is no perf: install it, or name it in PERF")


class Bench:
    def __init__(self, options: argparse.Namespace) -> None:
        self.options = options
        self.cache: Path = options.cache.resolve()
        self.cache.mkdir(parents=True, exist_ok=True)
        self.results = tables.Results()
        self.failures: list[str] = []
        self.peer = find_peer()
        self.hotline = os.environ.get("HOTLINE", "build/hotline")
        self.tracing = tracing.Tracing(self.hotline, self.cache, options.rounds, self.step)
        self.importing = importing.Importing(self.hotline, self.peer, self.cache, options.rounds)
        self.device_costs = device.Device(
            self.hotline, self.peer, self.cache, options.plan == "quick"
        )
        self.serving = serving.Serving(self.hotline, self.cache, options.plan == "quick")
        self.page = page.Web(self.hotline, self.cache, options.rounds)
        self.waits = waiting.Waiting(self.hotline, self.cache, options.plan == "quick")
        self.cpython = cpython.CPython(self.hotline, self.cache, options.plan == "quick")
        self.pushing = pushing.Pushing(self.hotline, self.cache, options.plan == "quick")
        self.store = storing.Fleet(self.hotline, self.cache, options.plan == "quick")
        self.profilers = [
            profilers.peer(self.peer) if tool == "peer" else profilers.hotline(self.hotline, tool)
            for tool in options.tools
        ]

    @contextmanager
    def step(self, title: str) -> Iterator[None]:
        """One failed run is reported, and does not waste the others."""
        sys.stderr.write(f"bench: {title}\n")
        try:
            yield
        except (usage.RunError, OSError) as error:
            print(f"bench: failed: {error}", file=sys.stderr)
            self.failures.append(f"{title}: {error}")

    def run_round(
        self, case: tables.Case, command: list[str], runs: dict[str, list[profilers.Run]]
    ) -> None:
        for profiler in self.profilers:
            if profiler.name == "perf" and case[1] == tables.LONG_SECONDS:
                continue  # no target asks for it
            with self.step(f"{tables.label(case)}, {profiler.name}"):
                run = profilers.profile(profiler, command, case[1], self.cache)
                runs.setdefault(profiler.name, []).append(run)

    def command(self, case: tables.Case) -> list[str]:
        return workloads.WORKLOADS[case[0]](self.cache)

    def run_cases(self, cases: list[tables.Case], rounds: int) -> None:
        for _ in range(rounds):
            for case in cases:
                self.run_round(case, self.command(case), self.results.runs[case])

    def short(self) -> None:
        cases = [(name, SHORT_SECONDS) for name in self.options.workloads]
        self.run_cases(cases, self.options.rounds)

    def long(self) -> None:
        names = [name for name in self.options.workloads if name in self.options.long_workloads]
        self.run_cases([(name, tables.LONG_SECONDS) for name in names], self.options.long_rounds)

    def compressed(self) -> None:
        def measure(case: tables.Case) -> None:
            with self.step(f"{tables.label(case)}, peer -z"):
                self.results.compressed_bytes[case] = profilers.recording_bytes(
                    profilers.peer(self.peer, "-z"), self.command(case), case[1], self.cache
                )

        cases = [case for case, tools in self.results.runs.items() if "peer" in tools]
        # Only the size is taken, so workloads of one process can have a core each.
        for is_make, workers in ((False, len(os.sched_getaffinity(0))), (True, 1)):
            with ThreadPoolExecutor(workers) as pool:
                list(pool.map(measure, [case for case in cases if (case[0] == "make") == is_make]))

    def split(self) -> None:
        command = [workloads.c_program(self.cache, "split")]
        for _ in range(self.options.rounds):
            self.run_round(("split", SHORT_SECONDS), command, self.results.split)

    def slowdown(self) -> None:
        for profiler in self.profilers:
            with self.step(f"slowdown, {profiler.name}"):
                result = slowdown.measure(profiler, self.options.pairs, self.cache)
                self.results.slowdown[profiler.name] = result

    def top(self) -> None:
        figures = self.results.top
        for sampler in [tool for tool in self.options.tools if tool != "peer"]:
            command = [self.hotline, "top", "--sampler", sampler]
            for name in top.OPENED:
                with self.step(f"top, opening {name}, {sampler}"):
                    workload = workloads.WORKLOADS[name](self.cache)
                    figures.openings[name, sampler] = top.openings(command, workload)
            with self.step(f"top, watching, {sampler}"):
                figures.watches[sampler] = top.watch([*command, "-F", "999"], sampler, self.cache)
        if "peer" in self.options.tools:
            with self.step("top, watching, peer"):
                command = [self.peer, "top", "-g", "-F", "999", "-p"]
                figures.watches["peer"] = top.watch(command, "peer", self.cache)
        with self.step("top, keys"):
            figures.tours = top.tours(self.hotline, self.cache)

    def trace(self) -> None:
        with self.step("trace"):
            self.tracing.measure(self.options.trace_parts)

    def import_(self) -> None:
        for name in importing.WORKLOADS:
            with self.step(f"import, {name}"):
                self.importing.measure(name, self.options.stackcollapse)

    def device(self) -> None:
        with self.step("device, first samples"):
            self.device_costs.measure_start()
        for name in device.WORKLOADS:
            with self.step(f"device, {name}"):
                self.device_costs.measure_cost(name)

    def serve(self) -> None:
        with self.step("serve, a large capture"):
            self.serving.measure_large_capture()
        with self.step("serve, many agents and clients"):
            self.serving.measure_crowd()

    def web(self) -> None:
        with self.step("web"):
            self.page.measure()

    def waiting(self) -> None:
        with self.step("waiting, known waits"):
            self.waits.measure_accuracy()
        with self.step("waiting, slowdown"):
            self.waits.measure_slowdown()

    def python(self) -> None:
        with self.step("python, beside py-spy"):
            self.cpython.install_peer()
            self.cpython.measure_shares()
            self.cpython.measure_cost()

    def push(self) -> None:
        with self.step("push, a busy machine"):
            self.pushing.measure_cost()
        with self.step("push, short-lived processes"):
            self.pushing.measure_growth()

    def fleet(self) -> None:
        with self.step("fleet"):
            self.store.measure()

    def conditions(self) -> str:
        processor = kernel.fields("/proc/cpuinfo").get("model name", platform.machine())
        return (
            f"Measured on {os.cpu_count()} cores of {processor}, under Linux {platform.release()}. "
            f"The peer is {workloads.run(self.peer, '--version').strip()}. Rounds: "
            f"{self.options.rounds} of the 5 s runs, {self.options.long_rounds} of the 60 s runs."
        )


def main() -> int:
    options = parse_options()
    if os.geteuid() != 0:
        sys.exit("bench: measuring BPF programs takes root: use `make bench`, which calls sudo")
    bench = Bench(options)
    # The peer keeps a cache in HOME, and must not ask a server for symbols.
    os.environ.update(HOME=str(bench.cache), DEBUGINFOD_URLS="", MAKEFLAGS="")
    try:
        for name in MEASUREMENTS:
            if name in options.measure:
                measurement: Callable[[], None] = getattr(bench, name + "_" * iskeyword(name))
                measurement()
    except KeyboardInterrupt:
        bench.failures.append("interrupted")
    failures = [f"**Failed:** {failure}\n" for failure in bench.failures]
    own_tables = {
        "trace": bench.tracing.markdown,
        "import": bench.importing.markdown,
        "device": bench.device_costs.markdown,
        "serve": bench.serving.markdown,
        "web": bench.page.markdown,
        "waiting": bench.waits.markdown,
        "python": bench.cpython.markdown,
        "push": bench.pushing.markdown,
        "fleet": bench.store.markdown,
    }
    parts = [tables.markdown(bench.results)]
    parts += [markdown() for name, markdown in own_tables.items() if name in options.measure]
    text = "\n".join([bench.conditions(), "", *parts, *failures])
    print(text)
    (bench.cache / "results.md").write_text(text)
    return 1 if bench.failures else 0


if __name__ == "__main__":
    sys.exit(main())
