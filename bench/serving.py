"""Measures `hotline serve` under simulated agents. docs/server.md has the method."""

import json
import os
import re
import shutil
import socket
import statistics
import subprocess
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from http.client import HTTPConnection
from pathlib import Path
from typing import Any

import kernel
import usage
from importing import table
from tables import MB, judged
from tracing import row

PAIRING_CODE = "bench"
SAMPLES = 10_000_000
SAMPLES_PER_SECOND = 10_000
STACKS = 20_000
MEMORY_TARGET_MB = 150
VIEW_TARGET_MS = 200
AGENTS = 100
CLIENTS = 50
FREQUENCY = 99
SECONDS = 60
PATIENCE_SECONDS = 150


def cpu_seconds(pid: int) -> float:
    ticks = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[11:13]
    return sum(map(int, ticks)) / os.sysconf("SC_CLK_TCK")


class Server:
    def __init__(self, pid: int, log: Path) -> None:
        self.pid = pid
        deadline = time.monotonic() + 10
        while "serving on" not in log.read_text():
            if time.monotonic() > deadline:
                raise usage.RunError(f"hotline serve did not start: {log.read_text()}")
            time.sleep(0.05)
        self.agent_port, self.port = map(int, re.findall(r"127.0.0.1:(\d+)", log.read_text())[:2])

    def fetch(self, target: str, posted: str | None = None) -> bytes:
        connection = HTTPConnection("127.0.0.1", self.port, timeout=PATIENCE_SECONDS)
        headers = {"Content-Type": "application/json"} if posted else {}
        connection.request("POST" if posted else "GET", target, posted, headers)
        with connection.getresponse() as response:
            body = response.read()
        connection.close()
        if response.status != 200:
            raise usage.RunError(f"{target}: {body.decode()}")
        return body

    def get(self, target: str) -> Any:
        return json.loads(self.fetch(target))

    def post(self, target: str, value: object) -> Any:
        return json.loads(self.fetch(target, json.dumps(value)))

    def milliseconds(self, target: str) -> float:
        began = time.monotonic()
        self.fetch(target)
        return (time.monotonic() - began) * 1000

    def subscribe(self) -> socket.socket:
        """HTTP/1.0 has no chunks, so the bytes that follow the head are the events."""
        client = socket.create_connection(("127.0.0.1", self.port), PATIENCE_SECONDS)
        client.sendall(b"GET /api/stream?device=* HTTP/1.0\r\n\r\n")
        client.recv(1, socket.MSG_PEEK)
        return client

    def peak_megabytes(self) -> float:
        return int(kernel.fields(f"/proc/{self.pid}/status")["VmHWM"].split()[0]) * 1024 / MB

    def cpu_seconds(self) -> float:
        return cpu_seconds(self.pid)


@contextmanager
def running_server(hotline: str, folder: Path, *more: str) -> Iterator[Server]:
    options = f"--http-port 0 --bind 127.0.0.1 --port 0 --token {PAIRING_CODE}".split()
    command = [hotline, "serve", *options, *more, "--sessions-dir", str(folder / "sessions")]
    log = folder / "log"
    with log.open("wb") as stderr, subprocess.Popen(command, stderr=stderr) as process:
        try:
            yield Server(process.pid, log)
        finally:
            process.terminate()


def save_stream(client: socket.socket, path: Path) -> Path:
    with client, client.makefile("rb") as source, path.open("wb") as copy:
        shutil.copyfileobj(source, copy)
    return path


def versions_in(path: Path) -> list[bytes]:
    return re.findall(rb"^event: data_version\ndata: (.*)$", path.read_bytes(), re.MULTILINE)


def samples_announced(versions: list[bytes]) -> int:
    last = {data["recording"]: data["total_samples"] for data in map(json.loads, versions)}
    return int(sum(last.values()))


def views_of(server: Server) -> list[str]:
    summary = server.get("/api/summary")
    start, seconds = summary["started"], summary["duration"]
    tid = server.get("/api/threads")["threads"][0]["tid"]
    function = server.get("/api/functions")["functions"][0]["name"]
    middle = f"from={seconds * 0.13:.1f}&to={seconds * 0.87:.1f}"
    baseline = f"baseline={summary['recording']}&baseline_to={seconds / 2:.1f}"
    return [
        *("summary", "functions", "flame", "flame?inverted=true", "flame?q=function_1"),
        *(f"flame?{middle}", f"flame?tid={tid}", f"flame?{baseline}", f"diff?{baseline}"),
        *(f"calls?function={function}", f"annotate?function={function}", "stacks"),
        *("activity", "timeline", "snapshot", "threads", f"threads/{tid}"),
        f"window?start={start + seconds * 0.2:.0f}&end={start + seconds * 0.9:.0f}",
    ]


class Serving:
    def __init__(self, hotline: str, cache: Path, is_quick: bool) -> None:
        self.hotline = hotline
        self.cache = cache
        self.scale = 10 if is_quick else 1
        self.sizes: list[str] = []
        self.views: list[str] = []
        self.crowds: list[str] = []

    def simulate(self, server: Server, options: str) -> int:
        """Returns how many samples were sent, once the server has acknowledged them all."""
        program = Path(self.hotline).parent / "tests" / "simulated_agent"
        link = f"--server 127.0.0.1:{server.agent_port} --token {PAIRING_CODE}"
        done = subprocess.run(
            ["timeout", str(PATIENCE_SECONDS), str(program), *link.split(), *options.split()],
            capture_output=True,
            check=False,
        )
        if done.returncode != 0:
            raise usage.RunError(f"simulated_agent: {done.returncode} {done.stderr.decode()}")
        return int(json.loads(done.stdout)["samples"])

    def measure_view(self, server: Server, view: str) -> None:
        cpu_before = server.cpu_seconds()
        first, *again = times = [server.milliseconds(f"/api/{view}") for _ in range(4)]
        cpu = (server.cpu_seconds() - cpu_before) * 1000 / len(times)
        label = re.sub(r"(?<=/)\d+", "TID", re.sub(r"=[^&]*", "", view))
        verdict = judged(first, ".0f", first <= VIEW_TARGET_MS)
        self.views.append(
            row(f"`{label}`", verdict, f"{statistics.median(again):.0f}", f"{cpu:.0f}")
        )

    def measure_large_capture(self) -> None:
        options = f"--samples {SAMPLES // self.scale} --rate {SAMPLES_PER_SECOND} --stacks {STACKS}"
        with (
            tempfile.TemporaryDirectory(dir=self.cache) as name,
            running_server(self.hotline, Path(name)) as server,
        ):
            sent = self.simulate(server, f"--fast {options}")
            stored = server.get("/api/status")["total_samples"]
            for view in views_of(server):
                self.measure_view(server, view)
            peak = server.peak_megabytes()
            on_disk = sum(path.stat().st_size for path in Path(name).rglob("*")) / MB
        memory = judged(peak, ".0f", peak < MEMORY_TARGET_MB)
        self.sizes.append(
            row(f"{sent:,}", judged(stored, ",", stored == sent), memory, f"{on_disk:.0f}")
        )

    def measure_crowd(self) -> None:
        seconds = SECONDS // self.scale
        options = f"--agents {AGENTS} --rate {FREQUENCY} --samples {FREQUENCY * seconds}"
        with tempfile.TemporaryDirectory(dir=self.cache) as name:
            with (
                ThreadPoolExecutor(CLIENTS) as pool,
                running_server(self.hotline, Path(name)) as server,
            ):
                saved = [
                    pool.submit(save_stream, server.subscribe(), Path(name) / f"client-{i}")
                    for i in range(CLIENTS)
                ]
                sent = self.simulate(server, options)
                time.sleep(2)  # for the last events
                sessions = server.get(f"/api/sessions?limit={AGENTS}")["sessions"]
                costs = [f"{server.cpu_seconds() / seconds:.0%}", f"{server.peak_megabytes():.0f}"]
            heard = [versions_in(future.result()) for future in saved]
        stored = sum(session["total_samples"] for session in sessions)
        longest = max(heard, key=len)
        whole = heard.count(longest) if samples_announced(longest) == sent else 0
        verdicts = [judged(stored, ",", stored == sent), judged(whole, "d", whole == CLIENTS)]
        self.crowds.append(row(f"{sent:,}", *verdicts, f"{len(longest):,}", *costs))

    def markdown(self) -> str:
        sizes = ["samples sent", "stored", "peak memory, MB", "on disk, MB"]
        views = ["view", "first, ms", "again, ms", "CPU, ms"]
        crowds = ["samples sent", "stored", "clients with every event", "events each"]
        crowds += ["server's CPU", "peak memory, MB"]
        size_target = f"under {MEMORY_TARGET_MB} MB; PerfLens takes 1.7 KB a sample"
        crowd_title = f"{AGENTS} agents at {FREQUENCY} Hz and {CLIENTS} stream clients"
        return "\n".join(
            table(f"Serving a large capture of {STACKS:,} stacks", size_target, sizes, self.sizes)
            + table("Its views", f"each within {VIEW_TARGET_MS} ms", views, self.views)
            + table(crowd_title, "nothing lost", crowds, self.crowds)
        )
