"""Measures `hotline serve --store` over a simulated fleet. docs/clickhouse.md has the method."""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from http.client import HTTPConnection
from pathlib import Path
from typing import Any
from urllib.parse import urlencode

import usage
from importing import table
from serving import Server, cpu_seconds, running_server
from tables import MB, judged
from tracing import row

TOP = Path(__file__).resolve().parents[1]
HOSTS = 1000
HOURS = 2
# At 19 Hz, hosts that keep 0.73 cores busy and push at the default interval.
FLEET = "--services 20 --versions 2 --stacks 4000 --interval 10 --samples 139"
SERVICES = ["checkout", "search", "cart"]
WRITERS = 4
WRITER_BATCHES = 100
TARGET_SECONDS = 2
PATIENCE_SECONDS = 1800
HOUR = 3600


class Shards:
    def __init__(self, facts: dict[str, Any]) -> None:
        self.url: str = facts["url"]
        self.plain_url: str = facts["plain_url"]
        self.ports: list[int] = facts["http_ports"]
        self.pids: list[int] = facts["pids"]

    def cpu_seconds(self) -> float:
        return sum(map(cpu_seconds, self.pids))

    def wait_for_merges(self) -> None:
        wait_until(lambda: self.sum_of_each("SELECT count() FROM system.merges") == 0, "the merges")

    def number(self, sql: str, port: int | None = None) -> int:
        with closing(HTTPConnection("127.0.0.1", port or self.ports[0])) as connection:
            connection.request("POST", "/", sql)
            reply = connection.getresponse()
            text = reply.read().decode()
        if reply.status != 200:
            raise usage.RunError(f"{sql}: {text}")
        return int(text or 0)

    def sum_of_each(self, sql: str) -> int:
        return sum(self.number(sql, port) for port in self.ports)

    def bytes_of(self, *tables: str) -> int:
        names = ", ".join(f"'{name}_local'" for name in tables)
        where = f"active AND database = 'hotline' AND table IN ({names})"
        return self.sum_of_each(f"SELECT sum(bytes_on_disk) FROM system.parts WHERE {where}")


@contextmanager
def running_shards() -> Iterator[Shards]:
    install = [str(TOP / "scripts/install-clickhouse"), os.environ.get("HOTLINE_CLICKHOUSE", "")]
    if subprocess.run(install, check=False).returncode != 0:
        raise usage.RunError("scripts/install-clickhouse failed")
    command = [sys.executable, str(TOP / "tests/system/clickhouse.py")]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        line = process.stdout.readline() if process.stdout else b""
        if not line:
            raise usage.RunError("ClickHouse did not start")
        yield Shards(json.loads(line))


def wait_until(is_done: Callable[[], bool], what: str) -> float:
    """Returns the seconds that it took."""
    began = time.monotonic()
    while not is_done():
        if time.monotonic() - began > PATIENCE_SECONDS:
            raise usage.RunError(f"gave up waiting for {what}")
        time.sleep(0.5)
    return time.monotonic() - began


class Fleet:
    def __init__(self, hotline: str, cache: Path, is_quick: bool) -> None:
        self.hotline = hotline
        self.cache = cache
        self.hosts = HOSTS // 10 if is_quick else HOSTS
        self.start = (int(time.time()) // HOUR - HOURS - 1) * HOUR
        self.stored: list[str] = []
        self.views: list[str] = []
        self.intake: list[str] = []

    def simulate(self, url: str, options: str) -> dict[str, Any]:
        program = Path(self.hotline).parent / "tests" / "simulated_fleet"
        command = ["timeout", str(PATIENCE_SECONDS), str(program), "--to", url, *options.split()]
        done = subprocess.run(command, capture_output=True, check=False)
        if done.returncode != 0:
            raise usage.RunError(f"simulated_fleet: {done.returncode} {done.stderr.decode()}")
        return dict(json.loads(done.stdout))

    def load(self, shards: Shards) -> list[Any]:
        """Each hour by its own process. Returns what each sent."""
        self.simulate(shards.url, "--batches 1 --samples 0")
        options = f"{FLEET} --hosts {self.hosts} --group 1000 --hours 1 --start"
        starts = range(self.start, self.start + HOURS * HOUR, HOUR)
        with ThreadPoolExecutor(HOURS) as pool:
            return list(pool.map(lambda at: self.simulate(shards.url, f"{options} {at}"), starts))

    def measure_view(
        self,
        server: Server,
        shards: Shards,
        title: str,
        asked: list[tuple[str, int]],
        has_target: bool,
    ) -> None:
        """`asked` has selectors, with the samples that were sent. No answer is a cached one."""
        times, is_exact, cpu = [], True, shards.cpu_seconds() + server.cpu_seconds()
        for number, (selector, sent) in enumerate(asked):
            since, until = self.start - number, self.start + HOURS * HOUR
            query = urlencode({"selector": selector, "since": since, "until": until})
            times.append(server.milliseconds(f"/api/flame?{query}") / 1000)
            is_exact &= server.get(f"/api/summary?{query}")["samples"] == sent
        worst = max(times)
        self.views.append(
            row(
                title,
                f"{asked[0][1]:,}",
                "yes" if is_exact else "**no**",
                f"{(shards.cpu_seconds() + server.cpu_seconds() - cpu) / len(asked):.2f}",
                f"{statistics.median(times):.2f}",
                judged(worst, ".2f", worst <= TARGET_SECONDS) if has_target else f"{worst:.2f}",
            )
        )

    def measure_views(self, server: Server, shards: Shards, sent: list[Any]) -> None:
        everything = sum(hour["samples"] for hour in sent)
        builds = [build for hour in sent for build in hour["builds"]]
        of = {name: sum(b["samples"] for b in builds if b["service"] == name) for name in SERVICES}
        # A matcher on the host keeps the roll-ups out of it.
        raw = 'host=~"host-.*"'
        for title, asked, has_target in (
            ("One service", [(f'service="{name}"', of[name]) for name in of], True),
            ("The whole fleet", [("{}", everything)] * 3, True),
            ("One service, no roll-ups", [(f'service="{n}",{raw}', of[n]) for n in of], True),
            ("The whole fleet, no roll-ups", [(raw, everything)], False),
            ("One host", [('host="host-0007"', everything // self.hosts)] * 3, False),
        ):
            self.measure_view(server, shards, title, asked, has_target)

    def note_size(self, shards: Shards, sent: list[Any], loading: float, rolling: float) -> None:
        samples = sum(hour["samples"] for hour in sent)
        raw, names = shards.bytes_of("samples"), shards.bytes_of("stacks", "frames")
        rolled = shards.bytes_of("hourly_stacks", "hourly_totals")
        figures = {
            "Hosts": f"{self.hosts:,}",
            "Samples": f"{samples:,}",
            "Rows of `samples`": f"{shards.number('SELECT count() FROM hotline.samples'):,}",
            "Counts in those rows": f"{sum(hour['counts'] for hour in sent):,}",
            "Distinct stacks": f"{shards.number('SELECT uniqExact(id) FROM hotline.stacks'):,}",
            "Bytes on disk a sample, all tables": f"{(raw + rolled + names) / samples:.1f}",
            "`samples`, MB a host and day": f"{raw / self.hosts / HOURS * 24 / MB:.1f}",
            "Roll-ups, MB a day": f"{rolled / HOURS * 24 / MB:.0f}",
            "`stacks` and `frames`, MB a day": f"{names / MB:.0f}",
            "Loading, s": f"{loading:.0f}",
            "Rolling up an hour, s": f"{rolling / HOURS:.1f}",
        }
        self.stored += [row(*figure) for figure in figures.items()]

    def measure_intake(self, shards: Shards, title: str, url: str, stacks: int) -> None:
        """Batches one at a time from writers that each have their own names, as push sends them."""
        url = url.replace("/hotline", "/intake")
        options = "--hosts 1 --services 1 --versions 1 --interval 10 --samples 139 --group 1"
        options += f" --stacks {stacks} --batches {WRITER_BATCHES} --start {self.start}"
        hosts = [f"{options} --seed {n} --label host=host-{n}" for n in range(1, WRITERS + 1)]
        self.simulate(url, "--batches 1 --samples 0")
        began, cpu = time.monotonic(), shards.cpu_seconds()
        with ThreadPoolExecutor(WRITERS) as pool:
            sent = list(pool.map(lambda host: self.simulate(url, host), hosts))
        batches = sum(each["batches"] for each in sent)
        rate = batches / (time.monotonic() - began)
        shards.wait_for_merges()
        milliseconds = (shards.cpu_seconds() - cpu) * 1000 / batches
        self.intake.append(row(title, f"{stacks:,}", f"{milliseconds:.1f}", f"{rate:.0f}"))
        shards.sum_of_each("DROP DATABASE IF EXISTS intake")

    def measure(self) -> None:
        with running_shards() as shards, tempfile.TemporaryDirectory(dir=self.cache) as folder:
            for title, url in (("One server", shards.plain_url), ("Two shards", shards.url)):
                # With many stacks every batch has some new names, and with few hardly any has.
                for stacks in (4000, 40):
                    self.measure_intake(shards, title, url, stacks)
            began = time.monotonic()
            sent = self.load(shards)
            loading = time.monotonic() - began
            rows = shards.number("SELECT count() FROM hotline.samples")
            with running_server(self.hotline, Path(folder), "--store", shards.url) as server:
                covered = "SELECT sum(covered) FROM hotline.hourly_totals FINAL"
                rolling = wait_until(lambda: shards.number(covered) == rows, "the roll-ups")
                shards.wait_for_merges()
                self.measure_views(server, shards, sent)
            self.note_size(shards, sent, loading, rolling)

    def markdown(self) -> str:
        stored = ["what", "measured"]
        views = ["flame graph", "samples", "exact", "CPU, s", "median, s", "slowest, s"]
        intake = [
            "store",
            "stacks of the service",
            "ClickHouse's CPU a batch, ms",
            "batches a second",
        ]
        target = f"one service, or the whole fleet from roll-ups, within {TARGET_SECONDS} s"
        return "\n".join(
            [
                *table("A fleet's store", "100 million samples", stored, self.stored),
                *table("A fleet's flame graphs", target, views, self.views),
                *table("Single batches", "none", intake, self.intake),
            ]
        )
