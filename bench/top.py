"""How quickly `hotline top` answers, and what it costs. docs/performance.md has the method."""

import os
import tempfile
import time
from dataclasses import dataclass, field
from pathlib import Path

import kernel
import usage
import workloads
from console import Console, console, running

OPENED = ["python3", "large"]
OPENINGS = 5
STACKS = 100_000
MAZE_FUNCTIONS = 5000
MAZE_FREQUENCY = 9973
WARM_UP_SECONDS = 5
WATCH_SECONDS = 20

# A row of the flat profile whose function is neither pending nor the kernel's stand-in.
NAMED_ROW = r"%  [●■▲◆] [A-Za-z_]"
ESCAPE = "\x1b"
# What is done, its keys, and what shows that it has been done.
TOUR = [
    ("down", "j", r"\n>"),
    ("to the end", "G", r"\n>"),
    ("to the start", "g", r"\n>"),
    ("sort by total", "i", r"total +samples"),
    ("callers", "c", "hotline  callers"),
    ("source", "s", "hotline  source"),
    ("flame", "f", "hotline  flame"),
    ("walk", "j", r"\n>maze"),
    ("zoom", "\r", "zoomed"),
    ("hover", "\x1b[<35;5;5M", "fan-out"),
    ("reset", "r", r"\n>all"),
    ("search", "/", r"\n /"),
    *(("type a search", key, r"\n /r") for key in "room.*7"),
    ("end a search", "\r", "esc clears"),
    ("stream", "t", "hotline  stream"),
    ("searched functions", "t", "hotline  functions"),
    ("clear the search", ESCAPE, "f flame"),
    ("threads", "T", "hotline  threads"),
    ("choose a thread", "G", r"\n>"),
    ("filter by thread", "\r", "hotline  functions"),
    ("filtered stream", "t", "hotline  stream"),
    ("threads", "T", "hotline  threads"),
    ("choose a thread", "g", r"\n>"),
    ("all threads", "\r", "hotline  stream"),
    ("help", "?", "hotline  help"),
    ("back", ESCAPE, "hotline  stream"),
    ("functions", "t", "hotline  functions"),
    ("sort by self", "i", r"self +samples"),
]


@dataclass(frozen=True)
class Opening:
    named_seconds: float
    slowest_key_seconds: float


@dataclass(frozen=True)
class Tour:
    stacks: int
    answers: list[tuple[float, str]]  # seconds, and what was done


@dataclass(frozen=True)
class Watch:
    process_share: float  # of one core
    bpf_share: float
    early_bytes: int
    late_bytes: int


@dataclass
class Figures:
    openings: dict[tuple[str, str], list[Opening]] = field(default_factory=dict)
    tours: dict[str, Tour] = field(default_factory=dict)
    watches: dict[str, Watch] = field(default_factory=dict)


def open_process(command: list[str], pid: int) -> Opening:
    with console(command) as screen:
        screen.expect("q quit")
        screen.answer(f"/^{pid}$\r", "esc clears")
        named_seconds = screen.answer("\r", NAMED_ROW)
    with console([*command, str(pid)]) as screen:
        screen.expect("q quit")
        answers = []
        for title in ["flame", "functions"] * 20:
            answers.append(screen.answer("f", f"hotline  {title}"))
            screen.idle(0.01)
    return Opening(named_seconds, max(answers))


def openings(command: list[str], workload: list[str]) -> list[Opening]:
    with running(workload) as pid:
        time.sleep(0.5)
        return [open_process(command, pid) for _ in range(OPENINGS)]


def maze(cache: Path) -> str:
    """A program whose two threads call their way through its functions at random."""
    rooms = "".join(f"ROOM({number})\n" for number in range(MAZE_FUNCTIONS))
    source = workloads.PROGRAMS / "maze.c"

    def build(program: Path) -> None:
        listing = workloads.cached_text(cache, "rooms.h", rooms)
        options = ["-O1", "-g", "-pthread", f'-DROOMS="{listing}"']
        workloads.run("gcc", *options, source, "-o", program)

    return str(workloads.cached(cache, "maze", build, source.read_text() + rooms))


def take_tour(screen: Console) -> list[tuple[float, str]]:
    answers = []
    for step, keys, pattern in TOUR * 3:
        screen.idle(0.02)
        answers.append((screen.answer(keys, pattern), step))
    return answers


def tours(hotline: str, cache: Path) -> dict[str, Tour]:
    with tempfile.TemporaryDirectory(dir=cache) as folder:
        recording = f"{folder}/maze.rec"
        with (
            running([maze(cache)]) as pid,
            console([hotline, "top", "-F", str(MAZE_FREQUENCY), str(pid)]) as screen,
        ):
            while int(screen.expect(r"([\d,]+) samples in")[1].replace(",", "")) < STACKS * 1.08:
                screen.received = b""
            screen.answer(f"w\x15{recording}\r", "saved")
            live = take_tour(screen)
        stacks = workloads.run(hotline, "report", "--format", "folded", recording).count("\n")
        if stacks < STACKS:
            raise usage.RunError(f"the profile has only {stacks} distinct stacks")
        with console([hotline, "top", recording]) as screen:
            screen.expect("q quit")
            return {"live": Tour(stacks, live), "recording": Tour(stacks, take_tour(screen))}


def readings(pid: int) -> tuple[float, float, int]:
    """A process's CPU seconds, those of its BPF programs, and its resident bytes."""
    cpu_clock = ~pid << 3 | 2  # as clock_getcpuclockid makes it
    numbers = kernel.descriptors(pid, "bpf-prog")
    infos = [kernel.fields(f"/proc/{pid}/fdinfo/{number}") for number in numbers]
    bpf_ns = {info["prog_id"]: int(info["run_time_ns"]) for info in infos}
    resident_kb = int(kernel.fields(f"/proc/{pid}/status")["VmRSS"].split()[0])
    return time.clock_gettime(cpu_clock), sum(bpf_ns.values()) / 1e9, resident_kb * 1024


def watch(command: list[str], tool: str, cache: Path) -> Watch:
    """`command` is to be followed by a process id."""
    timing = kernel.enable_bpf_timing()
    try:
        with running(workloads.python3(cache)) as pid, console([*command, str(pid)]) as screen:
            screen.idle(WARM_UP_SECONDS)
            early = readings(screen.pid)
            screen.idle(WATCH_SECONDS)
            late = readings(screen.pid)
    finally:
        os.close(timing)
    if tool == "bpf" and late[1] == 0:
        raise usage.RunError("the sampler's BPF programs were not found, so their time is unknown")
    shares = [(late[part] - early[part]) / WATCH_SECONDS for part in (0, 1)]
    return Watch(shares[0], shares[1], early[2], late[2])
