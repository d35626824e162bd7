"""Builds tests/workloads/go_chains with a real Go, once for each way of linking it."""

import hashlib
import os
import subprocess

import machine
import viewers
from workloads import SOURCES

# The variables and options of `go build`. C's names survive stripping as exported symbols.
LINKINGS = {
    "stripped": ({}, ["-ldflags=-s -w"]),
    "cgo": ({"CGO_ENABLED": "1"}, ["-ldflags=-s -w -extldflags=-Wl,--export-dynamic"]),
    "position-independent": ({}, ["-buildmode=pie"]),
    "big-endian 32-bit": ({"GOARCH": "mips"}, []),
}


def compiler(origin):
    if origin == "conda":
        return viewers.program("go")
    machine.require_programs("/usr/bin/go")
    return "/usr/bin/go"


def build(cache, origin, linking):
    go, folder = compiler(origin), SOURCES / "go_chains"
    own_variables, options = LINKINGS[linking]
    digest = hashlib.sha256(repr((origin, os.stat(go).st_size, own_variables, options)).encode())
    for source in sorted(folder.iterdir()):
        digest.update(source.read_bytes())
    program = cache / digest.hexdigest()[:16] / "chains"

    if not program.exists():
        partial = program.with_name(f"partial{os.getpid()}")
        variables = {
            "PATH": os.environ["PATH"],
            "GOCACHE": str(cache / "go"),
            "GOPATH": str(cache / "gopath"),
            "CC": "gcc",
            "CGO_ENABLED": "0",
            "CGO_CFLAGS": "-O2 -fomit-frame-pointer -fno-optimize-sibling-calls",
        }
        command = [go, "build", "-buildvcs=false", *options, "-o", partial]
        subprocess.run(command, cwd=folder, env=variables | own_variables, check=True)
        partial.rename(program)
    return program
