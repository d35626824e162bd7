"""Seeds for the fuzzers that several readers share. Each starts with the letter of its reader."""

import io
import struct
import zipfile
from pathlib import Path

import binary_seeds

DATA = Path(__file__).resolve().parents[1] / "data"

GNU_MAP = b"""Linker script and memory map

LOAD a.o
                0x0000000000400000                PROVIDE (__executable_start = 0x400000)
.text           0x0000000000401000       0x40
 *(.text .text.*)
 .text.a_long_name_of_a_section
                0x0000000000401000       0x20 a.o
                0x0000000000401000                main
 .ARM.exidx     0x0000000000401020       0x20 libb.a(b.o)
OUTPUT(a elf64-x86-64)
"""
LLD_MAP = b"""     VMA      LMA     Size Align Out     In      Symbol
    1000     1000       40    16 .text
    1000     1000       20    16         a.o:(.text)
    1001     1001       10     1                 main
"""
TRACEPOINT = b"""name: a
ID: 7
format:
\tfield:int common_pid;\toffset:4;\tsize:4;\tsigned:1;

\tfield:char comm[16];\toffset:8;\tsize:16;\tsigned:0;
\tfield:__data_loc char[] name;\toffset:24;\tsize:4;\tsigned:0;
\tfield:const struct file *const * files;\toffset:32;\tsize:8;\tsigned:0;
\tfield:unsigned long args[6];\toffset:40;\tsize:48;\tsigned:0;
"""
KALLSYMS = b"""ffffffff81000000 T _stext
ffffffff81000010 t __pfx_a
ffffffff81000020 W a
ffffffff81000040 T _etext
ffffffffc0000000 t b\t[module]
ffffffffc0000100 t bpf_prog_0123456789abcdef_c\t[bpf]
"""
HEALTH = b'{"type":"system","ts":9.5,"uptime_sec":3,"cpu":{"overall_pct":1},"temp_c":40}'


def archive():
    out = io.BytesIO()
    with zipfile.ZipFile(out, "w") as writer:
        for name in ("b", "lib/a.so"):
            writer.writestr(zipfile.ZipInfo(name), "content")
    return out.getvalue()


def system_files():
    return [
        b"b" + binary_seeds.btf(),
        b"k" + KALLSYMS,
        b"p1000 20 JS:*a /b.js:1:2\n0x1010 0x8 c\r\n1000 100 d\n",
        b"m" + GNU_MAP,
        b"m" + LLD_MAP,
        b"u-4@%esi 8@a+16(%rip) 2@-8(%rbp,%eax,4) 1f@$-0x3",
        b"t" + TRACEPOINT,
        b"c" + struct.pack("<20sI24x3I12x", b"glibc-ld.so.cache1.1", 1, 0, 72, 72) + b"/a.so\0",
        b"z" + archive(),
        b"s_ZNK1a1bIiLi2EEclEi.cold",
        b"s_ZN1a8$LT$b$GT$17h0123456789abcdefE",
        b"s_RNvCs1234_1a1b",
        b"y\x80\x00\xd8\x04\x05\xe8\x02\xf0\x03\x01\x01\x01",
    ]


def order():
    fields = {"goal": b"\1", "parameter": b"7", "unsafe": b"", "dwarf-pid": b"\2", "archive": b""}
    fields |= {"script": b"\0a.bt\0begin {}", "file": b"b.h\0/b.h\0int c;"}
    return b"".join(name.encode() + bytes([0, len(part)]) + part for name, part in fields.items())


def messages():
    strings = b"--unsafe\0\0a.bt\0begin {}\0b.h\0/b.h\0int c;\0"
    session = [b'{"timestamp":"2020-01-02T03:04:05"}', b'{"system":[%s]}' % HEALTH]
    return [
        b"o" + bytes(5) + order(),
        b'r{"type":"printf","data":"a"}\n{"type":"map","data":{"@":1}}\nb\n',
        b"dbegin {\n\tb\n}\0script:2:2-3: ERROR: c\n\tb\n\t~\nHINT: d\nscript:1-3: WARNING: e\n",
        b"b" + strings + struct.pack("=Q16s", len(strings), b"hotline script\n"),
        b"h" + HEALTH,
        b"s" + b"\f".join([*session, (DATA / "sample.perf_script").read_bytes()]),
        rb"n^a\d+(b|[[:alpha:]\w]{2,3})*\b$",
        b"k\x1b[<0;12;3M\x1b[1;5A\x1bOH\x1b[6~q",
        b"wHTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nab",
        b"wHTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n2\r\nab\r\n0\r\n\r\n",
        b"wHTTP/1.1 302 Found\r\nLocation: //b:1/c?d#e\r\n\r\n",
    ]
