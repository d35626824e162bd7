"""Builds programs for Arm, and knows which stacks tests/workloads/frames.c can have."""

import os
import re
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path

import pytest
import workloads
from harness import weight
from machine import require_programs
from processes import PATIENCE_SECONDS

BUILD = Path(os.environ.get("HOTLINE", workloads.REPOSITORY / "build" / "hotline")).parent
GUEST = workloads.REPOSITORY / "scripts" / "guest-arm"


@dataclass(frozen=True)
class Target:
    name: str
    triplet: str  # of Debian's cross tools, which read either byte order
    emulator: str

    def built(self, path):
        if not path.is_file():
            pytest.skip(f"{path} is missing: run make agents")
        return path

    @property
    def agent(self):
        return self.built(BUILD / "agents" / f"hotline-agent-linux-{self.name}")

    @property
    def gcc(self):
        """Against glibc, and little-endian."""
        return f"{self.triplet}-gcc"

    @property
    def clang(self):
        """Against musl."""
        return str(self.built(BUILD / "agent-work" / self.name / "cc"))

    def tool(self, name, *arguments):
        require_programs(f"{self.triplet}-{name}")
        return output_of(f"{self.triplet}-{name}", *arguments)

    def emulate(self, *command, **keywords):
        require_programs(self.emulator)
        return output_of(self.emulator, "-L", f"/usr/{self.triplet}", *command, **keywords)

    def check(self, name, *arguments, lines=()):
        """Runs a program of tests/cross, and returns the lines that it prints."""
        program = self.built(BUILD / "agent-work" / self.name / name)
        text = "".join(f"{line}\n" for line in lines)
        return self.emulate(program, *arguments, input=text).splitlines()

    def strip(self, program, *options):
        """Leaves the original beside it, ending in ".full"."""
        shutil.copy(program, f"{program}.full")
        self.tool("strip", *options, program)


X86_64 = Target("x86_64", "x86_64-linux-gnu", "qemu-x86_64-static")
AARCH64 = Target("aarch64", "aarch64-linux-gnu", "qemu-aarch64-static")
AARCH64_BE = Target("aarch64_be", "aarch64-linux-gnu", "qemu-aarch64_be-static")
ARMV7 = Target("armv7", "arm-linux-gnueabihf", "qemu-arm-static")
ARMEB = Target("armeb", "arm-linux-gnueabihf", "qemu-armeb-static")
TARGETS = [AARCH64, AARCH64_BE, ARMV7, ARMEB]
each_target = pytest.mark.parametrize("target", TARGETS, ids=lambda target: target.name)


@dataclass(frozen=True)
class Variant:
    """One way to build a program. `strip` has strip's options, or is None to keep everything."""

    name: str
    target: Target
    compiler: str
    flags: tuple[str, ...] = ()
    strip: tuple[str, ...] | None = ()

    def build(self, workload, source="frames.c"):
        compiler = getattr(self.target, self.compiler)
        program = workload(source, flags=self.flags, compiler=compiler, name=self.name)
        if self.strip is not None:
            self.target.strip(program, *self.strip)
        return program


# The tables of the lazy binder in glibc 2.36 for aarch64 are wrong at its first instruction.
BIND_NOW = "LD_BIND_NOW=1"
NO_TABLES = ("-R", ".eh_frame", "-R", ".eh_frame_hdr")
SIGNED = ("-mbranch-protection=standard",)
THUMB = ("-DMIX_WITH_THUMB",)
VARIANTS = [
    Variant("a64-glibc", AARCH64, "gcc"),
    Variant("a64-signed", AARCH64, "gcc", SIGNED, strip=None),
    Variant("a64-no-tables", AARCH64, "gcc", SIGNED, strip=NO_TABLES),
    Variant("a64-musl", AARCH64, "clang"),
    Variant("a64-be", AARCH64_BE, "clang"),
    Variant("a64-be-bare", AARCH64_BE, "clang", strip=NO_TABLES),
    Variant("thumb-glibc", ARMV7, "gcc"),
    Variant("thumb-debug", ARMV7, "gcc", ("-g",), strip=None),
    Variant("thumb-exidx", ARMV7, "gcc", ("-funwind-tables",)),
    Variant("thumb-static", ARMV7, "gcc", ("-static", "-Os")),
    Variant("thumb-O0", ARMV7, "gcc", ("-O0",)),
    Variant("a32-glibc", ARMV7, "gcc", ("-marm",)),
    Variant("a32-exidx", ARMV7, "gcc", ("-marm", "-funwind-tables", "-fno-omit-frame-pointer")),
    Variant("a32-musl", ARMV7, "clang"),
    Variant("thumb-musl", ARMV7, "clang", THUMB),
    Variant("a32-be", ARMEB, "clang"),
    Variant("thumb-be", ARMEB, "clang", THUMB),
    Variant("thumb-be-debug", ARMEB, "clang", (*THUMB, "-g"), strip=None),
]


def output_of(*command, timeout=PATIENCE_SECONDS, **keywords):
    return subprocess.run(
        command, check=True, stdout=subprocess.PIPE, text=True, timeout=timeout, **keywords
    ).stdout


# The stacks of frames.c, by its own functions. Each "*" is a stretch of the C library.
CHAIN = ["with_big_frame", "with_alloca", "with_varargs", "with_floats", "with_switch"]
CHAIN += ["returns_early", "recursive", "recursive", "recursive", "leaf"]
BRANCHES = [
    CHAIN,
    ["sorts", "*", "compare"],
    ["signals", "*", "plain_handler", "in_handler"],
    ["signals", "*", "informed_handler", "in_handler"],
    ["now_ms", "*"],
    ["with_big_frame", "with_alloca", "with_varargs", "with_floats", "*"],  # floats in software
]
TRUNKS = [["*", "main", "run_chain"], ["*", "second_thread", "never_returns", "run_chain"]]
PATHS = [trunk + branch for trunk in TRUNKS for branch in BRANCHES]
PATHS += [["*", "main", "*"], ["*", "second_thread", "*"], [*TRUNKS[1][:3], "*"]]
OWN = {name for path in PATHS for name in path} - {"*"}
EXPECTED = {tuple(path[:depth]) for path in PATHS for depth in range(1, len(path) + 1)}
# musl's first functions keep no return address. glibc's clone has no symbol where a thread begins.
ROOT = re.compile(
    r"_start|libc_start_main_stage2|start|_*clone|\[(libc\.so\.6|thumb-static)\+0x\w+\]"
)


def outline(frames):
    names = [name if name in OWN else "*" for name in frames if not name.endswith("_[i]")]
    return tuple(name for i, name in enumerate(names) if name != "*" or names[i - 1 : i] != ["*"])


def is_expected(stack):
    """A whole stack is one of the program's, and a cut one is the inner end of one."""
    found = outline(stack.user)
    if stack.truncated and stack.kernel:
        return True  # the kernel may be halfway through changing registers for a signal
    if stack.truncated:
        return any(path[len(path) - len(found) :] == found for path in EXPECTED)
    return found in EXPECTED and bool(ROOT.fullmatch(stack.user[0]))


def check_stacks(stacks, whole_share):
    stacks = [stack for stack in stacks if stack.user]
    unexpected = {(stack.truncated, *stack.user) for stack in stacks if not is_expected(stack)}
    assert not unexpected, "\n".join(map(str, unexpected))

    cut = [stack for stack in stacks if stack.truncated]
    assert weight(cut) <= (1 - whole_share) * weight(stacks), cut

    whole = {outline(stack.user) for stack in stacks if not stack.truncated}
    for trunk in TRUNKS:
        assert any(path[: len(trunk) + 7] == (*trunk, *CHAIN[:7]) for path in whole)
    assert {"leaf", "compare", "plain_handler", "informed_handler"} <= set().union(*whole)
