"""What this machine allows, found without asking hotline, and marks that skip a test otherwise."""

import os
import shutil
from functools import cache
from pathlib import Path

import pytest

IN_GUEST = os.environ.get("HOTLINE_GUEST") == "1"
PARANOID = Path("/proc/sys/kernel/perf_event_paranoid")
NOBODY = 65534
CAP_SYS_ADMIN = 21


def status_field(pid, name):
    """The value of one line of /proc/PID/status."""
    lines = Path(f"/proc/{pid}/status").read_text().splitlines()
    return dict(line.split(":", 1) for line in lines)[name].strip()


def mount_points(file_system):
    mounts = (line.split() for line in Path("/proc/self/mounts").read_text().splitlines())
    return [Path(fields[1]) for fields in mounts if fields[2] == file_system]


@cache
def has_hardware_counters():
    """The kernel registers the processor's own counters as the event source of type 4."""
    sources = Path("/sys/bus/event_source/devices").glob("*/type")
    return any(source.read_text().strip() == "4" for source in sources)


def require_programs(*names):
    for name in names:
        if shutil.which(name) is None:
            pytest.skip(f"{name} is not installed")


IS_ROOT = os.geteuid() == 0 and bool(int(status_field("self", "CapEff"), 16) >> CAP_SYS_ADMIN & 1)
CAN_SAMPLE = PARANOID.exists() and (IS_ROOT or int(PARANOID.read_text()) <= 2)
CAN_USE_BPF = IS_ROOT and Path("/sys/kernel/btf/vmlinux").exists()

needs_root = pytest.mark.skipif(not IS_ROOT, reason="needs root")
needs_bpf = pytest.mark.skipif(not CAN_USE_BPF, reason="needs root and a kernel with BTF")
needs_sampling = pytest.mark.skipif(
    not CAN_SAMPLE, reason="needs root, or kernel.perf_event_paranoid at 2 or less"
)
