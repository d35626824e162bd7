"""The programs that are profiled. Their inputs are made once, and kept in a cache folder."""

import hashlib
import random
import re
import subprocess
from collections.abc import Callable
from pathlib import Path

PROGRAMS = Path(__file__).resolve().parent / "programs"
DEBUG_INFORMATION_BYTES = 110_000_000

Command = list[str]


def run(*command: str | Path) -> str:
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def cached(cache: Path, name: str, make: Callable[[Path], object], source: str = "") -> Path:
    """The file `name`, which `make` writes unless it has done so for the same `source`."""
    path = cache / hashlib.sha256(source.encode()).hexdigest()[:8] / name
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        partial = path.with_name(f"partial-{name}")
        make(partial)
        partial.rename(path)
    return path


def cached_text(cache: Path, name: str, text: str) -> Path:
    return cached(cache, name, lambda path: path.write_text(text), text)


def c_program(cache: Path, name: str) -> str:
    source = PROGRAMS / f"{name}.c"
    gcc = ["gcc", "-O2", "-g", "-fomit-frame-pointer", "-D_GNU_SOURCE", str(source)]
    return str(cached(cache, name, lambda path: run(*gcc, "-o", path), source.read_text()))


def c_functions(count: int) -> str:
    """Loops and branches for a compiler to optimise."""
    return "".join(
        f"long f{n}(long *a, int n) {{ long s = {n}; for (int i = 0; i < n; i++) {{"
        f" switch (a[i] % {3 + n % 5}) {{ case 0: s += a[i] * {n + 3}; break;"
        f" case 1: for (int j = 0; j < i; j++) s ^= a[j] >> {n % 7}; break;"
        f" default: a[i] = s / {n + 2}; }} }} return s; }}\n"
        for n in range(count)
    )


def python3(_: Path) -> Command:
    return ["/usr/bin/python3", str(PROGRAMS / "work.py")]


def sqlite3(_: Path) -> Command:
    return ["/usr/bin/sqlite3", "-bail", ":memory:", f".read '{PROGRAMS / 'work.sql'}'"]


def xz(cache: Path) -> Command:
    def write_words(path: Path) -> None:
        source = random.Random(1)
        words = [source.randbytes(source.randint(1, 5)).hex() for _ in range(20_000)]
        path.write_text(" ".join(source.choices(words, k=1_000_000)))

    return ["/usr/bin/xz", "-T1", "-c", *[str(cached(cache, "words.txt", write_words))] * 200]


def gcc(cache: Path) -> Command:
    source = cached_text(cache, "long.c", c_functions(4000))
    return ["/usr/bin/gcc", "-O2", "-S", "-o", "-", str(source)]


def make(cache: Path) -> Command:
    source = cached_text(cache, "short.c", c_functions(1))
    jobs = " ".join(f"job{n}" for n in range(1000))
    rules = f"all: {jobs}\njob%:\n\t/usr/bin/gcc -O2 -pipe -c -o /dev/null '{source}'\n"
    return ["/usr/bin/make", "-j2", "-rsf", str(cached_text(cache, "Makefile", rules))]


def debug_information_bytes(path: Path) -> int:
    sizes = re.findall(r"^\.debug_\w+ +(\d+)", run("size", "-A", path), re.MULTILINE)
    return sum(map(int, sizes))


def link_copies(unit: Path, count: int, program: Path) -> None:
    """Links `count` private copies of `unit`, and a main that calls each in turn for ever."""
    names = [f"unit{n}" for n in range(count)]
    copies = [unit.with_name(f"{name}.o") for name in names]
    for name, copy in zip(names, copies, strict=True):
        run("objcopy", f"--redefine-sym=unit={name}", f"--keep-global-symbol={name}", unit, copy)
    main = unit.with_name("main.cc")
    main.write_text(
        "".join(f'extern "C" unsigned long {name}(unsigned);\n' for name in names)
        + "int main() { for (unsigned seed = 0;;) {\n"
        + "".join(f"{name}(seed++);\n" for name in names)
        + "} }\n"
    )
    run("g++", "-O2", "-g", main, *copies, "-o", program)
    for copy in copies:
        copy.unlink()


def large(cache: Path) -> Command:
    source = PROGRAMS / "unit.cc"

    def build(program: Path) -> None:
        grouped, unit = program.with_name("grouped.o"), program.with_name("unit.o")
        run("g++", "-O2", "-g", "-fno-gnu-unique", "-c", source, "-o", grouped)
        # Outside their groups, the copies of a template's code are not merged by the linker.
        run("ld", "-r", "--force-group-allocation", grouped, "-o", unit)
        sizes = []
        for count in (1, 2):
            link_copies(unit, count, program)
            sizes.append(debug_information_bytes(program))
        link_copies(unit, DEBUG_INFORMATION_BYTES // (sizes[1] - sizes[0]) + 1, program)

    return [str(cached(cache, "large", build, source.read_text()))]


WORKLOADS: dict[str, Callable[[Path], Command]] = {
    workload.__name__: workload for workload in (python3, sqlite3, xz, gcc, large, make)
}
