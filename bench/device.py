"""Measures the agent beside PerfLens's pipeline. docs/agent.md has the method."""

import os
import shlex
import socket
import subprocess
import tempfile
import threading
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

import kernel
import usage
import workloads
from importing import table
from serving import PAIRING_CODE, Server, running_server
from tables import MB, SAMPLERS, fraction, judged
from tracing import row

WORKLOADS = ["python3", "sqlite3"]  # each is one process, which runs for ever
SECONDS = 60
FREQUENCY = 99
STARTS = 5
ROUND_SECONDS = 8
PIPELINES = ["rounds", "pipe"]
PERFLENS_FIELDS = "comm,tid,pid,time,period,event,ip,sym,symoff,dso"
CPU_TARGET = 10
BYTES_TARGET = 3
MEMORY_TARGET_MB = 16
FIRST_SAMPLES_TARGET_MS = 1000
PATIENCE_SECONDS = 20
WITHOUT_HEALTH = "`perf`, no health"  # like the baseline, which has none

Cost = tuple[float, int]  # CPU seconds, and bytes


class Meter:
    """Passes one connection on to a port, and counts its bytes both ways."""

    def __init__(self, port: int) -> None:
        self.listener = socket.create_server(("127.0.0.1", 0))
        self.port: int = self.listener.getsockname()[1]
        self.sizes: list[int] = []
        threading.Thread(target=self.join, args=[port], daemon=True).start()

    def join(self, port: int) -> None:
        caller, _ = self.listener.accept()
        with self.listener, caller, socket.create_connection(("127.0.0.1", port)) as called:
            threading.Thread(target=self.copy, args=[called, caller], daemon=True).start()
            self.copy(caller, called)

    def copy(self, source: socket.socket, sink: socket.socket) -> None:
        sink.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        with suppress(OSError):
            while data := source.recv(65536):
                self.sizes.append(len(data))
                sink.sendall(data)


class Agent:
    def __init__(self, program: Path, sampler: str, server: Server) -> None:
        known = self.devices_of(server)
        self.server = server
        self.sampler = sampler
        self.meter = Meter(server.agent_port)
        options = f"--server 127.0.0.1:{self.meter.port} --token {PAIRING_CODE} --sampler {sampler}"
        self.process = subprocess.Popen([program, *options.split()], stderr=subprocess.DEVNULL)
        self.watcher = usage.Watcher(self.process.pid)
        for _ in polling("the agent to call"):
            if new := self.devices_of(server) - known:
                self.device = new.pop()
                break

    @staticmethod
    def devices_of(server: Server) -> set[str]:
        return {device["id"] for device in server.get("/api/devices")["devices"]}

    def order(self, command: str, **arguments: int) -> None:
        body = {"cmd": command, "args": arguments}
        reply = self.server.post(f"/api/agent/command?device={self.device}", body)
        if not reply["ok"]:
            raise usage.RunError(f"{command}: {reply['error']}")

    def view(self, name: str) -> Any:
        return self.server.get(f"/api/{name}?device={self.device}")

    def milliseconds_to_names(self, pid: int) -> float:
        began = time.monotonic()
        self.order("start", pid=pid)
        for _ in polling("named samples"):
            if any(
                function["kind"] == "native" for function in self.view("functions")["functions"]
            ):
                break
        taken = time.monotonic() - began
        self.order("stop")
        return taken * 1000

    def samples(self) -> str:
        summary = self.view("summary")
        return f"{summary['samples']:,} ({summary['lost']} lost)"

    def memory(self) -> str:
        megabytes = (self.watcher.resident_peak + self.watcher.kernel_peak) / MB
        is_met = megabytes < MEMORY_TARGET_MB
        return judged(megabytes, ".1f", is_met) if self.sampler == "perf" else f"{megabytes:.1f}"

    def finish(self) -> float:
        """Returns its CPU time."""
        self.watcher.look_at_resident_memory()
        self.process.terminate()
        _, status, resources = os.wait4(self.process.pid, 0)
        self.process.returncode = os.waitstatus_to_exitcode(status)
        return float(resources.ru_utime + resources.ru_stime) + self.watcher.take_bpf_seconds()


def compare(ours: Cost, rounds: Cost, pipe: Cost) -> list[str]:
    def shares(index: int, target: int) -> str:
        of_rounds = fraction(ours[index], rounds[index], target)
        return f"{of_rounds} ({fraction(ours[index], pipe[index])})"

    return [f"{ours[0]:.2f}", shares(0, CPU_TARGET), f"{ours[1]:,}", shares(1, BYTES_TARGET)]


def polling(awaited: str) -> Iterator[None]:
    deadline = time.monotonic() + PATIENCE_SECONDS
    while time.monotonic() < deadline:
        yield
        time.sleep(0.01)
    raise usage.RunError(f"gave up waiting for {awaited}")


@contextmanager
def ending(process: "subprocess.Popen[bytes]") -> Iterator["subprocess.Popen[bytes]"]:
    with process:
        try:
            yield process
        finally:
            process.terminate()


class Device:
    def __init__(self, hotline: str, peer: str, cache: Path, is_quick: bool) -> None:
        self.hotline = hotline
        self.program = Path(hotline).absolute().with_name("hotline-agent")
        self.peer = shlex.quote(peer)
        self.cache = cache
        self.seconds = SECONDS // 6 if is_quick else SECONDS
        self.starts: list[str] = []
        self.costs: list[str] = []

    @contextmanager
    def agents(self) -> Iterator[tuple[Path, dict[str, Agent]]]:
        with ExitStack() as stack:
            folder = Path(stack.enter_context(tempfile.TemporaryDirectory(dir=self.cache)))
            server = stack.enter_context(running_server(self.hotline, folder))
            stack.callback(os.close, kernel.enable_bpf_timing())
            agents = {}
            for label, sampler in [*((f"`{s}`", s) for s in SAMPLERS), (WITHOUT_HEALTH, "perf")]:
                agents[label] = Agent(self.program, sampler, server)
                stack.enter_context(ending(agents[label].process))
            agents[WITHOUT_HEALTH].order("configure_metrics", enabled=False)
            yield folder, agents

    def measure_start(self) -> None:
        command = [workloads.c_program(self.cache, "split")]
        with self.agents() as (_, agents):
            for label, agent in agents.items():
                times = []
                for _ in range(STARTS):
                    with ending(subprocess.Popen(command, stdout=subprocess.DEVNULL)) as target:
                        times.append(agent.milliseconds_to_names(target.pid))
                slowest = judged(max(times), ".0f", max(times) <= FIRST_SAMPLES_TARGET_MS)
                self.starts.append(row(label, f"{min(times):.0f}", slowest))

    def run_pipeline(self, pid: int, output: Path, has_rounds: bool) -> Cost:
        record = f"{self.peer} record -q -F {FREQUENCY} --call-graph dwarf -p {pid} -o"
        script = f"{self.peer} script -F {PERFLENS_FIELDS} -i"
        data = shlex.quote(f"{output}.data")
        one_round = f"{record} {data} -- sleep {ROUND_SECONDS}; {script} {data} | zstd -1"
        rounds = f"while kill -0 {pid}; do {one_round}; done"
        pipe = f"{record} - | {script} - | zstd -1"
        used = usage.measure(["sh", "-c", rounds if has_rounds else pipe], output, self.seconds)
        return used.cpu_seconds, output.stat().st_size

    def measure_cost(self, name: str) -> None:
        with self.agents() as (folder, agents), ThreadPoolExecutor() as pool:
            command = workloads.WORKLOADS[name](self.cache)
            with ending(subprocess.Popen(command, stdout=subprocess.DEVNULL)) as target:
                runs = [
                    pool.submit(self.run_pipeline, target.pid, folder / kind, kind == "rounds")
                    for kind in PIPELINES
                ]
                for agent in agents.values():
                    agent.order("start", pid=target.pid, frequency=FREQUENCY)
                    agent.watcher.look_at_kernel_objects()
                time.sleep(self.seconds)
            ours = {label: (a.finish(), sum(a.meter.sizes)) for label, a in agents.items()}
            peers = [run.result() for run in runs]
            for kind, (seconds, size) in zip(PIPELINES, peers, strict=True):
                text = workloads.run("zstd", "-dc", folder / kind)
                samples = text.count("\n\n")
                cells = [f"{seconds:.2f}", "-", f"{size:,}", "-", "-"]
                self.costs.append(row(name, f"peer, {kind}", f"{samples:,}", *cells))
            for label, agent in agents.items():
                cells = compare(ours[label], *peers)
                self.costs.append(row(name, label, agent.samples(), *cells, agent.memory()))

    def markdown(self) -> str:
        costs = ["workload", "tool", "samples", "CPU, s", "share", "bytes", "share", "memory, MB"]
        cost_target = (
            f"over {self.seconds} s, at most 1/{CPU_TARGET} of the CPU time and "
            f"1/{BYTES_TARGET} of the bytes of the peer's rounds (in brackets, of its pipe); "
            f"under {MEMORY_TARGET_MB} MB with the `perf` sampler"
        )
        starts = ["sampler", "quickest, ms", "slowest, ms"]
        return "\n".join(
            [
                *table("The agent's first named samples", "within 1 s", starts, self.starts),
                *table("The agent's cost", cost_target, costs, self.costs),
            ]
        )
