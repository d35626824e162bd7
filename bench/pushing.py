"""Measures `hotline push` on a busy machine. docs/fleet.md has the method."""

import http.server
import json
import os
import re
import signal
import socket
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import kernel
import usage
import workloads
from importing import table
from tables import MB, judged
from tracing import row

CLICKHOUSE = Path(__file__).resolve().parents[1] / "tests" / "system" / "clickhouse.py"
PROCESSES = 500
WORKLOADS = ["python3", "sqlite3", "xz", "make"]
RUNS = [("clickhouse", 10), ("clickhouse", 60), ("pyroscope", 10), ("otlp", 10)]
SECONDS = 120
SHORT_LIVED = 20_000
CPU_TARGET_PERCENT = 0.5
MEMORY_TARGET_MB = 100
GROWTH_TARGET_MB = 2
HOSTS = 10_000
TOTALS = re.compile(r"took ([\d,]+) samples, .* lost ([\d,]+)")


class Sink(http.server.BaseHTTPRequestHandler):
    """Takes whatever is posted."""

    def do_POST(self) -> None:
        self.rfile.read(int(self.headers["Content-Length"]))
        self.send_response(200)
        self.send_header("Content-Length", "0")
        self.end_headers()

    def log_message(self, *_: object) -> None:
        pass


class Meter:
    """Passes connections on to a port, and notes each batch, which is in the spool meanwhile."""

    def __init__(self, port: int, spool: Path) -> None:
        self.listener = socket.create_server(("127.0.0.1", 0))
        self.port: int = self.listener.getsockname()[1]
        self.sizes: list[int] = []
        self.files: dict[Path, int] = {}
        self.requests = 0
        threading.Thread(target=self.serve, args=[port, spool], daemon=True).start()

    def serve(self, port: int, spool: Path) -> None:
        while True:
            caller, _ = self.listener.accept()
            self.requests += 1
            self.files.update({path: path.stat().st_size for path in spool.glob("*.batch")})
            with caller, socket.create_connection(("127.0.0.1", port)) as called:
                replies = threading.Thread(target=self.copy, args=[called, caller])
                replies.start()
                self.copy(caller, called)
                replies.join()

    def copy(self, source: socket.socket, sink: socket.socket) -> None:
        with suppress(OSError):
            while data := source.recv(65536):
                self.sizes.append(len(data))
                sink.sendall(data)
            sink.shutdown(socket.SHUT_WR)


class Push:
    def __init__(self, hotline: str, scheme: str, interval: int, port: int, spool: Path) -> None:
        self.meter = Meter(port, spool)
        url = f"{scheme}://127.0.0.1:{self.meter.port}"
        options = ["--to", url, "--spool", str(spool), "--interval", str(interval)]
        self.process = subprocess.Popen([hotline, "push", *options], stderr=subprocess.PIPE)
        self.watcher = usage.Watcher(self.process.pid)
        if not self.process.stderr or b"pushing" not in (line := self.process.stderr.readline()):
            raise usage.RunError(f"push did not start as it should: {line.decode()}")
        self.started = time.monotonic()
        self.half = self.started, 0.0

    def look(self) -> None:
        self.watcher.look_at_kernel_objects()
        self.watcher.look_at_resident_memory()

    def resident_megabytes(self) -> float:
        resident = kernel.fields(f"/proc/{self.process.pid}/status")["VmRSS"]
        return int(resident.split()[0]) * 1024 / MB

    def cpu_seconds(self) -> float:
        ticks = Path(f"/proc/{self.process.pid}/stat").read_text().split()[13:15]
        return sum(map(int, ticks)) / os.sysconf("SC_CLK_TCK") + self.watcher.bpf_seconds()

    def mark_half(self) -> None:
        self.half = time.monotonic(), self.cpu_seconds()

    def milliseconds_a_second(self) -> float:
        """Since the half, by when it has started and met most of the code."""
        return 1000 * (self.cpu_seconds() - self.half[1]) / (time.monotonic() - self.half[0])

    def finish(self) -> tuple[float, float, str]:
        """Returns how long it ran, its share of the machine in per cent, and its samples."""
        self.look()
        seconds = time.monotonic() - self.started
        self.process.terminate()
        said = self.process.stderr.read().decode() if self.process.stderr else ""
        _, status, resources = os.wait4(self.process.pid, 0)
        self.process.returncode = os.waitstatus_to_exitcode(status)
        totals = TOTALS.search(said)
        if not totals or "could not be sent" in said:
            raise usage.RunError(f"push failed: {said}")
        used = resources.ru_utime + resources.ru_stime + self.watcher.take_bpf_seconds()
        share = 100 * used / seconds / len(os.sched_getaffinity(0))
        return seconds, share, f"{totals[1]} ({totals[2]} lost)"


@contextmanager
def running(command: list[str]) -> Iterator["subprocess.Popen[bytes]"]:
    """With whatever it starts."""
    pipe = subprocess.PIPE
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, start_new_session=True) as process:
        try:
            yield process
        finally:
            os.killpg(process.pid, signal.SIGTERM)


def first_line(process: "subprocess.Popen[bytes]") -> bytes:
    line = process.stdout.readline() if process.stdout else b""
    if not line:
        raise usage.RunError(f"{process.args!r} did not start")
    return line


class Pushing:
    def __init__(self, hotline: str, cache: Path, is_quick: bool) -> None:
        self.hotline = hotline
        self.cache = cache
        self.seconds = SECONDS // 4 if is_quick else SECONDS
        self.costs: list[str] = []
        self.sizes: list[str] = []
        self.growth: list[str] = []

    def prepare(self, stack: ExitStack) -> tuple[Path, int]:
        """Starts the crowd, and returns a folder and the port of a sink."""
        sink = stack.enter_context(http.server.ThreadingHTTPServer(("127.0.0.1", 0), Sink))
        threading.Thread(target=sink.serve_forever, daemon=True).start()
        stack.callback(sink.shutdown)
        stack.callback(os.close, kernel.enable_bpf_timing())
        crowd = [workloads.c_program(self.cache, "crowd"), str(PROCESSES)]
        first_line(stack.enter_context(running(crowd)))
        folder = stack.enter_context(tempfile.TemporaryDirectory(dir=self.cache))
        return Path(folder), sink.server_port

    def add_rows(self, scheme: str, interval: int, push: Push) -> None:
        steady = f"{push.milliseconds_a_second():.1f}"
        seconds, share, samples = push.finish()
        megabytes = (push.watcher.resident_peak + push.watcher.kernel_peak) / MB
        cpu = judged(share, ".2f", share < CPU_TARGET_PERCENT)
        memory = judged(megabytes, ".0f", megabytes < MEMORY_TARGET_MB)
        self.costs.append(row(scheme, str(interval), samples, cpu, steady, memory))
        wire, spool = sum(push.meter.sizes) / seconds, sum(push.meter.files.values()) / seconds
        requests = push.meter.requests / len(push.meter.files) / interval
        cells = [f"{wire:,.0f}", f"{spool:,.0f}", f"{256 * 2**20 / spool / 3600:,.0f}"]
        cells += [f"{wire * HOSTS / MB:,.1f}", f"{requests * HOSTS:,.0f}"]
        self.sizes.append(row(scheme, str(interval), *cells))

    def measure_cost(self) -> None:
        commands = [workloads.WORKLOADS[name](self.cache) for name in WORKLOADS]
        with ExitStack() as stack:
            servers = stack.enter_context(running([sys.executable, "-B", str(CLICKHOUSE)]))
            clickhouse_port = json.loads(first_line(servers))["http_ports"][0]
            folder, sink_port = self.prepare(stack)
            for command in commands:
                stack.enter_context(
                    running(["sh", "-c", 'while "$@" >/dev/null 2>&1; do :; done', "-", *command])
                )
            pushes = {}
            for scheme, interval in RUNS:
                port = clickhouse_port if scheme == "clickhouse" else sink_port
                push = Push(self.hotline, scheme, interval, port, folder / f"{scheme}{interval}")
                stack.callback(push.process.kill)
                pushes[scheme, interval] = push
            for elapsed in range(0, self.seconds, 5):
                for push in pushes.values():
                    push.look()
                    if elapsed == self.seconds // 2:
                        push.mark_half()
                time.sleep(5)
            for (scheme, interval), push in pushes.items():
                self.add_rows(scheme, interval, push)

    def measure_growth(self) -> None:
        with ExitStack() as stack:
            folder, sink_port = self.prepare(stack)
            push = Push(self.hotline, "otlp", 1, sink_port, folder)
            stack.callback(push.process.kill)
            push.look()
            megabytes = []
            for count in (SHORT_LIVED // 4, SHORT_LIVED):
                workloads.run("sh", "-c", f"for n in $(seq {count}); do /bin/true; done")
                time.sleep(2)
                megabytes.append(push.resident_megabytes())
            seconds, share, _ = push.finish()
        before, after = megabytes
        growth = judged(after - before, "+.1f", after - before < GROWTH_TARGET_MB)
        rate = f"{SHORT_LIVED * 1.25 / seconds:,.0f}"
        self.growth.append(row(f"{before:.1f}", f"{after:.1f}", growth, rate, f"{share:.2f}"))

    def markdown(self) -> str:
        run = ["store", "interval, s"]
        cost_target = (
            f"under {CPU_TARGET_PERCENT}% of the machine and {MEMORY_TARGET_MB} MB, over "
            f"{self.seconds} s among {PROCESSES} processes"
        )
        costs = [*run, "samples", "CPU, %", "second half, CPU ms/s", "memory, MB"]
        sizes = [*run, "wire, B/s", "spool, B/s", "hours in 256M"]
        sizes += [f"{HOSTS:,} hosts, MB/s", "their requests a second"]
        growth_target = f"flat (under {GROWTH_TARGET_MB} MB more) after {SHORT_LIVED:,} of them"
        growth = ["before, MB", "after, MB", "growth, MB", "processes a second", "CPU, %"]
        return "\n".join(
            [
                *table("The cost of push", cost_target, costs, self.costs),
                *table("The bytes of push", "none", sizes, self.sizes),
                *table("Push among short-lived processes", growth_target, growth, self.growth),
            ]
        )
