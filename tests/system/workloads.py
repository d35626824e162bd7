"""Compiles the programs in tests/workloads, once for each source and set of flags."""

import hashlib
import os
import subprocess
from pathlib import Path

from machine import IN_GUEST, require_programs

REPOSITORY = Path(__file__).resolve().parents[2]
SOURCES = REPOSITORY / "tests" / "workloads"

# As distributions build, except that every call stays a call, so that a stack is known in advance.
NATIVE_FLAGS = ["-O2", "-fomit-frame-pointer", "-fno-optimize-sibling-calls", "-D_GNU_SOURCE"]
NATIVE_FLAGS += ["-Wall", "-Wextra", "-pthread"]
COMPILERS = {".c": "gcc", ".cc": "g++", ".S": "gcc"}

# Long enough for a function to be sure of its samples.
BURN_MS = 300 if IN_GUEST else 120
FOREVER_MS = 10**9
# The bpf sampler walks beyond a 64 KB copy only once it has loaded a program's tables.
WARM_UP_MS = 2000 if IN_GUEST else 300

OTHER_BUILD = ["-DLEAF=other_leaf"]


def build(cache, names, flags, compiler=None):
    """The path of the program made of the source files `names`, called after the first."""
    sources = [SOURCES / name for name in names]
    compiler = compiler or COMPILERS[sources[0].suffix]
    command = [compiler, *NATIVE_FLAGS, *flags]

    digest = hashlib.sha256("\0".join(command).encode())
    for source in [*sources, *sorted(SOURCES.glob("*.h"))]:
        digest.update(source.read_bytes())
    program = cache / digest.hexdigest()[:16] / sources[0].stem

    if not program.exists():
        require_programs(compiler)
        program.parent.mkdir(parents=True, exist_ok=True)
        partial = program.with_name(f"partial{os.getpid()}")
        subprocess.run([*command, *sources, "-o", partial], check=True)
        partial.rename(program)
    return program


def line_of(name, marker):
    """The number of the one line of a workload's source that holds `marker`."""
    lines = (SOURCES / name).read_text().splitlines()
    (number,) = (number for number, line in enumerate(lines, 1) if marker in line)
    return number


def plugin_flags(leaf, frame_bytes=16):
    return ["-shared", "-fPIC", f"-DLEAF={leaf}", f"-DFRAME_BYTES={frame_bytes}"]
