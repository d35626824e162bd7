"""The distribution's own optimised, stripped programs, and the accuracy of the numbers."""

import random
import re
import time

import pytest
from checks import allowed_failures, samples_in, summary
from harness import weight
from machine import IN_GUEST, require_programs
from workloads import SOURCES

PYTHON_WORK = """
import json, re, time, zlib
while time.process_time() < 0.6:
    text = json.dumps([{"key": i, "values": list(range(20))} for i in range(500)])
    zlib.compress(text.encode())
    sorted(json.loads(text), key=lambda row: re.sub("1", "2", str(row)))
"""

SQL_WORK = """
create table t as with recursive n(i) as (select 1 union all select i + 1 from n where i < 300000)
    select i, hex(i * 7919 % 100003) as word from n;
create index by_word on t(word);
select count(distinct word) from t;
"""

MAKEFILE = """
.PHONY: all
all: $(addsuffix .o, $(shell seq 30))
%.o:
\techo 'int f$*(int x) { return x * $*; }' | gcc -O2 -xc -c - -o $@
"""

# A process begins in the loader or at its entry point, and a thread or a spawned child in the C
# library. Without their debug files, those frames have no names.
ROOT = re.compile(r"_start|_dl_start_user|_*clone3?|\[(ld-linux|libc\.so).*")


def reaches_root(stack):
    calls_main = any(frame.startswith("__libc_start_main") for frame in stack.user[1:2])
    return not stack.truncated and (calls_main or ROOT.fullmatch(stack.user[0]))


def assert_stacks_reach_their_roots(recording):
    report = recording.json()
    stacks = [stack for stack in recording.stacks() if stack.user or stack.truncated]
    short = [stack for stack in stacks if not reaches_root(stack)]
    excused = report["truncated_by_reason"].get("copy-limit", 0)

    assert weight(stacks) >= 50
    assert excused < weight(stacks) / 4
    assert weight(short) - excused <= allowed_failures(weight(stacks)), (
        f"{report['truncated_by_reason']} of {weight(stacks)}:\n{summary(short)}"
    )


def share(recording, name):
    return weight(recording.through(name)) / weight(recording.stacks())


def test_python(profiler):
    recording = profiler.record("--", "/usr/bin/python3", "-c", PYTHON_WORK)

    assert_stacks_reach_their_roots(recording)
    running = "<module>" if profiler.sampler == "bpf" else "_PyEval_EvalFrameDefault"
    assert share(recording, running) > 0.5


def test_sqlite(profiler):
    require_programs("/usr/bin/sqlite3")

    recording = profiler.record("--", "/usr/bin/sqlite3", ":memory:", SQL_WORK)

    assert_stacks_reach_their_roots(recording)
    assert share(recording, "sqlite3_step") > 0.5


def test_xz(profiler, workdir):
    require_programs("/usr/bin/xz")
    words = random.Random(1).choices([f"word{i}" for i in range(5000)], k=150_000)
    (workdir / "words").write_text(" ".join(words))

    recording = profiler.record("--", "/usr/bin/xz", "-T1", "words")

    assert_stacks_reach_their_roots(recording)
    assert share(recording, "lzma_code") > 0.5


def test_gcc(profiler):
    sources = [SOURCES / name for name in ("edges.c", "events.c", "family.c", "jit.c")]

    recording = profiler.record("--", "gcc", "-O3", "-g", "-D_GNU_SOURCE", "-c", *sources)

    assert_stacks_reach_their_roots(recording)
    assert "cc1" in {stack.thread for stack in recording.stacks()}


def test_parallel_make_of_short_processes(profiler, workdir):
    (workdir / "Makefile").write_text(MAKEFILE)

    recording = profiler.record("--", "make", "-s", "-j2")

    assert_stacks_reach_their_roots(recording)
    assert {"gcc", "cc1", "as"} <= {stack.thread for stack in recording.stacks()}


@pytest.mark.skipif(IN_GUEST, reason="needs timers that keep step with CPU time")
def test_known_split_and_total_are_reported(profiler, workload):
    program = workload("split.c")
    start = time.monotonic()

    recording = profiler.record("--", program, 2000)

    wall_ms = (time.monotonic() - start) * 1000
    counts = {name: recording.function(name)["total"] for name in ("sixty", "thirty", "ten")}
    total = sum(counts.values())
    for name, expected in {"sixty": 0.6, "thirty": 0.3, "ten": 0.1}.items():
        five_sigma = 5 * (expected * (1 - expected) / total) ** 0.5
        assert counts[name] / total == pytest.approx(expected, abs=five_sigma)
    assert recording.json()["functions"][0]["name"] == "sixty"
    # Time that a hypervisor takes away is sampled but is not CPU time, hence the upper bound.
    assert total + recording.json()["lost"] >= 0.85 * samples_in(float(recording.recorder.stdout))
    assert total <= samples_in(wall_ms)
