"""Measures the web page beside speedscope, through web/bench. docs/web.md has the method."""

import gzip
import json
import os
import random
import shutil
import statistics
import subprocess
from collections import defaultdict
from itertools import pairwise, product
from math import nan
from pathlib import Path

import usage
from importing import table
from tables import MB, judged, show
from tracing import row

TOP = Path(__file__).resolve().parent.parent
STACKS = 200_000
FUNCTIONS_A_LAYER = 250
LAYERS = 24
SOONER_TARGET = 3
ANSWER_TARGET_MS = 100
BUNDLE_TARGET_KB = 300
HEAP_GROWTH_TARGET = 0.1
LIVE_SECONDS_A_ROUND = 30

WORDS = (
    ["net", "store", "query", "index", "log", "auth", "codec", "sched"],
    ["buffer", "cache", "page", "row", "token", "frame", "queue", "table"],
    ["read", "write", "parse", "alloc", "free", "flush", "scan", "merge"],
)


def write_profile(path: Path) -> None:
    """Folded stacks, all distinct: walks down a call graph in which a few callees are hot."""
    chance = random.Random(1)
    names = [f"{module}::{noun}_{verb}" for module, noun, verb in product(*WORDS)]
    layers = [
        [f"{chance.choice(names)}{layer * FUNCTIONS_A_LAYER + i}" for i in range(FUNCTIONS_A_LAYER)]
        for layer in range(LAYERS)
    ]
    callees = {"main": chance.sample(layers[0], 6)}
    for layer, below in pairwise(layers):
        callees |= {name: chance.sample(below, 6) for name in layer}

    stacks: dict[str, int] = defaultdict(int)
    while len(stacks) < STACKS:
        frames = [f"worker-{chance.randrange(4)}", "main"]
        for _ in range(chance.randint(4, LAYERS)):
            frames.append(callees[frames[-1]][min(int(chance.expovariate(1.2)), 5)])
        stacks[";".join(frames)] += 1
    path.write_text("".join(f"{stack} {weight}\n" for stack, weight in sorted(stacks.items())))


def run(*command: str | Path, env: dict[str, str]) -> None:
    result = subprocess.run(command, env=env, capture_output=True, text=True, check=False)
    if result.returncode != 0:
        raise usage.RunError(f"{command[0]} failed: {result.stdout}{result.stderr}")


class Web:
    def __init__(self, hotline: str, cache: Path, rounds: int) -> None:
        self.hotline = Path(hotline).resolve()
        self.profile = cache / "web.folded"
        self.output = cache / "web.jsonl"
        self.rounds = rounds
        self.user_env = dict(os.environ)  # HOME, with npm's settings, is about to change
        self.figures: dict[str, list[float]] = defaultdict(list)

    def play(self, *options: str) -> None:
        env = os.environ | {
            "HOTLINE": str(self.hotline),
            "BENCH_PROFILE": str(self.profile),
            "BENCH_FIGURES": str(self.output),
            "BENCH_LIVE_SECONDS": str(LIVE_SECONDS_A_ROUND * self.rounds),
        }
        playwright = TOP / "web/node_modules/.bin/playwright"
        self.output.write_text("")
        try:
            run(playwright, "test", "--config", TOP / "web/bench", *options, env=env)
        finally:
            for name, value in map(json.loads, self.output.read_text().splitlines()):
                self.figures[name].append(value)

    def measure(self) -> None:
        if not shutil.which("chromium"):
            raise usage.RunError("there is no chromium: run scripts/install-packages browser")
        run(TOP / "scripts/install-npm", "all", env=self.user_env)
        if not (TOP / "scripts/viewers/node_modules/speedscope").is_dir():
            options = ["--silent", "--ignore-scripts", "--no-audit", "--no-fund"]
            run("npm", "ci", "--prefix", TOP / "scripts/viewers", *options, env=self.user_env)
        if not self.profile.exists():
            write_profile(self.profile)
        for _ in range(self.rounds):
            self.play("--grep-invert", "memory")
        self.play("--grep", "memory")

    def median(self, name: str) -> float:
        return statistics.median(self.figures[name] or [nan])

    def opening(self, title: str, name: str) -> str:
        ours, theirs = self.median(name), self.median("peer")
        times = judged(theirs / ours, ".1f", theirs / ours >= SOONER_TARGET)
        return row(title, show(ours, ",.0f"), show(theirs, ",.0f"), times)

    def answer(self, title: str, name: str) -> str:
        times = (self.median(name), max(self.figures[name], default=nan))
        return row(title, *(judged(time, ".0f", time <= ANSWER_TARGET_MS) for time in times))

    def bundle(self) -> str:
        files = [path for path in (self.hotline.parent / "web").glob("*.*") if path.suffix != ".c"]
        size = sum(len(gzip.compress(path.read_bytes())) for path in files) / 1000 or nan
        return row(str(len(files)), judged(size, ".0f", size < BUNDLE_TARGET_KB))

    def memory(self) -> str:
        early, late = self.median("heap, early"), self.median("heap, late")
        return row(
            str(LIVE_SECONDS_A_ROUND * self.rounds),
            *(show(heap / MB, ".2f") for heap in (early, late)),
            judged(late / early - 1, "+.1%", late / early - 1 < HEAP_GROWTH_TARGET),
            *(show(self.median(f"nodes, {when}"), ",.0f") for when in ("early", "late")),
        )

    def markdown(self) -> str:
        openings = [
            self.opening("dropping the file on the page", "dropped"),
            self.opening("opening its link, on a server just started", "stored"),
            self.opening("opening its link again", "stored, open"),
        ]
        answers = [
            self.answer("zoom, drawn", "zoom"),
            self.answer("zoom, with the server's finer detail", "zoom, refined"),
            self.answer("search, marked", "search"),
            self.answer("search, with the exact share", "search, counted"),
        ]
        memory = ["seconds", "heap at a third, MB", "at the end", "growth", "nodes", "at the end"]
        return "\n".join(
            table(
                "The page: first flame graph",
                f"{SOONER_TARGET} times sooner than speedscope, on {STACKS:,} distinct stacks",
                ["from", "ms", "speedscope, from the drop", "times"],
                openings,
            )
            + table(
                "The page: zoom and search",
                f"{ANSWER_TARGET_MS} ms on that profile",
                ["step", "median, ms", "worst, ms"],
                answers,
            )
            + table(
                "The page: its size",
                f"under {BUNDLE_TARGET_KB} KB",
                ["files", "gzipped, KB"],
                [self.bundle()],
            )
            + table(
                "The page: memory during a live capture",
                f"flat, as under {HEAP_GROWTH_TARGET:.0%} of growth",
                memory,
                [self.memory()],
            )
        )
