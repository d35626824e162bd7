"""The few Linux interfaces that the benchmark needs and Python lacks. They take root."""

import ctypes
import os
import platform
import struct
from contextlib import suppress
from pathlib import Path

SYS_BPF = {"x86_64": 321, "aarch64": 280}[platform.machine()]
SYS_PIDFD_GETFD = 438
BPF_PROG_GET_FD_BY_ID = 13
BPF_ENABLE_STATS = 32
PERF_EVENT_IOC_ENABLE = 0x2400
PERF_EVENT_IOC_DISABLE = 0x2401

LIBC = ctypes.CDLL(None, use_errno=True)


def syscall(number: int, *arguments: int | bytes) -> int:
    values = [ctypes.c_long(value) if isinstance(value, int) else value for value in arguments]
    result: int = LIBC.syscall(ctypes.c_long(number), *values)
    if result < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return result


def enable_bpf_timing() -> int:
    """The kernel times BPF programs for as long as this descriptor is open."""
    return syscall(SYS_BPF, BPF_ENABLE_STATS, struct.pack("I", 0), 4)


def open_bpf_program(program_id: int) -> int:
    return syscall(SYS_BPF, BPF_PROG_GET_FD_BY_ID, struct.pack("I", program_id), 4)


def copy_descriptor(pid: int, number: int) -> int:
    process = os.pidfd_open(pid)
    try:
        return syscall(SYS_PIDFD_GETFD, process, number, 0)
    finally:
        os.close(process)


def fields(path: str) -> dict[str, str]:
    """The `name: value` lines of a file in /proc, or none if it has gone."""
    try:
        lines = Path(path).read_text().splitlines()
    except OSError:
        return {}
    return {name.strip(): value.strip() for name, _, value in (x.partition(":") for x in lines)}


def descriptors(pid: int, kind: str) -> list[int]:
    """The numbers of a process's descriptors of one kind, such as `bpf-map`."""
    numbers = []
    for link in Path(f"/proc/{pid}/fd").iterdir():
        with suppress(OSError):
            if os.readlink(link) == f"anon_inode:{kind}":
                numbers.append(int(link.name))
    return numbers
