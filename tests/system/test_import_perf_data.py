"""perf.data: real files against what perf itself says of them, and made-up ones for the rest."""

import gzip
import json
import os
import re
import shutil
from collections import Counter

import perf_data
import pytest
from binaries import as_another_build, build_id, split_debug_file, write_program
from harness import weight
from perf_data import KERNEL, KERNEL_START, PerfData, small_run

APP = "app;[app+0x100];[app+0x10]"
SPLIT = ("_start", "main", "sixty")


@pytest.fixture
def read(hotline, workdir):
    def run(content, *options, status=0):
        (workdir / "made.data").write_bytes(content)
        return hotline.run("report", "made.data", "-f", "folded", *options, status=status)

    return run


@pytest.fixture
def perf(spawn, workdir):
    """Runs perf with a build-id cache of its own, in the test's folder."""
    program = shutil.which("perf-new") or shutil.which("perf")
    if not program or os.geteuid() != 0:
        pytest.skip("it takes perf, and root")
    variables = {"HOME": str(workdir), "DEBUGINFOD_URLS": ""}
    return lambda *arguments: spawn(program, *arguments, env=variables).finish()


def record(perf, *arguments, output="perf.data"):
    return perf("record", "-q", "-e", "cpu-clock", "-F", "999", "-o", output, *arguments)


def counts_from_perf(perf, key):
    """{event: {the key's value: samples}}"""
    options = ["--stdio", "--no-children", "-g", "none", "-v", "-F", f"sample,{key}"]
    text = perf("report", "-i", "perf.data", *options)
    counts = {}
    for line in text.stdout.splitlines():
        if event := re.match(r"# Samples: .* of event '(.*)'", line):
            current = counts[event[1]] = Counter()
        elif row := re.match(r" *(\d+) +(\S+)", line):
            current[row[2].split(":")[0]] += int(row[1])
    return counts


@pytest.mark.parametrize("options", ["-g", "--call-graph dwarf", "--call-graph dwarf -z", ""])
def test_counts_by_event_thread_and_object_are_those_of_perf_report(
    hotline, perf, workload, options
):
    script = f"{workload('split.c')} 60 & ls -R /usr/include >/dev/null; wait"
    record(perf, "-e", "page-faults", *options.split(), "sh", "-c", script)
    by_thread, by_object = counts_from_perf(perf, "pid"), counts_from_perf(perf, "dso")

    assert {"cpu-clock", "page-faults"} <= by_thread.keys()
    for event in ("cpu-clock", "page-faults"):
        ours = hotline.open("perf.data").json("--event", event)
        threads = Counter()
        for row in ours["threads"]:
            threads[str(row["tid"])] += row["weight"]
        assert threads == by_thread[event]
        objects = {row["path"]: row["self"] for row in ours["objects"] if row["self"]}
        assert sorted(objects.values()) == sorted(by_object[event].values())


def test_stack_copies_are_unwound_to_the_root(hotline, perf, workload):
    record(perf, "--call-graph", "dwarf", workload("split.c"), 200)
    stacks = hotline.open("perf.data").through("sixty")

    assert weight(stacks) > 50
    for stack in stacks:
        assert not stack.truncated
        assert tuple(frame for frame in stack.frames if frame in SPLIT) == SPLIT


def test_frame_pointer_chains_and_the_kernel_are_named_as_perf_names_them(hotline, perf, workdir):
    record(perf, "-g", "dd", "if=/dev/zero", "of=/dev/null", "count=200000")
    (workdir / "perf.txt").write_text(perf("script", "-i", "perf.data").stdout)

    def in_reads(path):
        return weight(hotline.open(path).through("vfs_read_[k]"))

    assert in_reads("perf.data") == in_reads("perf.txt") > 0


@pytest.mark.parametrize("options", [[], ["-z"]])
def test_i11_pipe_mode_is_read_from_a_pipe(hotline, perf, workload, workdir, options):
    command = ["sh", "-c", f"{workload('split.c')} 100 >/dev/null"]
    stream = record(perf, "--call-graph", "dwarf", *options, *command, output="-").stdout_bytes
    (workdir / "perf.data").write_bytes(stream)
    piped = hotline.run("report", "-", "-f", "folded", "--weight", "samples", stdin=stream).stdout

    assert ";main;sixty " in piped
    counts = [int(line.split()[-1]) for line in piped.splitlines()]
    assert sum(counts) == counts_from_perf(perf, "pid")["cpu-clock"].total()


def test_another_build_is_reported_and_the_right_one_is_found_elsewhere(
    hotline, perf, workload, workdir
):
    program = workload("split.c", flags=["-g"])
    record(perf, "--call-graph", "dwarf", program, 100)
    copy = workdir / "root" / program.relative_to("/")
    copy.parent.mkdir(parents=True)
    shutil.copy(program, copy)
    program.unlink()  # perf's cache holds a hard link to it
    write_program(program, as_another_build(copy.read_bytes(), 1))

    def report(*options, home="/nonexistent"):
        return hotline.run("report", "perf.data", "-f", "folded", *options, env={"HOME": home})

    assert "sixty" not in report().stdout
    assert f"{program} was not used: it does not match" in report().stderr
    assert build_id(copy) in report().stderr
    for found in (report("--debug-dir", copy.parent), report(home=str(workdir))):
        assert ";main;sixty " in found.stdout
        assert "not used" not in found.stderr
    split_debug_file(copy, workdir / "debug" / "split.debug")
    assert "sixty" not in report("--sysroot", "root").stdout
    assert ";main;sixty " in report("--sysroot", "root", "--debug-dir", "debug").stdout


@pytest.mark.parametrize("order", ["<", ">"])
@pytest.mark.parametrize("compression", [None, 81, 83])
@pytest.mark.parametrize("mode", [PerfData.file, PerfData.pipe])
def test_i10_i11_i12_every_encoding_gives_the_same(hotline, read, order, compression, mode):
    data = small_run(order)
    if compression:
        data.compress(compression)
    content = mode(data)
    piped = hotline.run("report", "-", "-f", "folded", stdin=gzip.compress(content))

    assert read(content).stdout == piped.stdout == f"{APP} 6\n"
    assert read(content, "--event", "instructions", "--thread", "11").stdout == f"{APP} 4\n"
    assert "showing cycles:P" in piped.stderr
    assert "incomplete" not in piped.stderr


def test_i12_killed_perf_leaves_every_whole_sample(read):
    result = read(small_run().file(was_killed=True)[:-10], "--event", "instructions")

    assert result.stdout == f"{APP} 3\n"
    assert "perf was killed" in result.stderr


@pytest.mark.parametrize("mode", [PerfData.file, PerfData.pipe])
def test_i12_file_cut_in_any_sample_gives_those_before(read, mode):
    data = small_run()
    content, samples = mode(data), data.records[-10:]
    for whole in range(1, 6):
        start = content.index(samples[whole])
        result = read(content[: start + whole * 7])

        assert result.stdout == f"{APP} {whole}\n"
        assert f"first {start} bytes" in result.stderr


def test_file_cut_in_its_header_is_refused(read):
    assert "cut short" in read(small_run().file()[:150], status=1).stderr


def test_damaged_record_ends_the_file_with_a_notice(read):
    data = small_run()
    data.records[-7] = bytes(len(data.records[-7]))
    result = read(data.file())

    assert result.stdout == f"{APP} 3\n"
    assert "it is damaged" in result.stderr


def test_each_sample_sees_the_mappings_of_its_time_across_rounds(read):
    data = PerfData()
    data.name(10, "app")
    data.map(10, "/missing/old", 0x400000, time=10)
    data.sample(10, 40, [0x400010])
    data.end_round()
    data.map(10, "/missing/new", 0x400000, time=30)
    data.sample(10, 20, [0x400020])
    data.end_round()
    data.sample(10, 60, [0x400030])
    data.name(10, "next", time=50, is_exec=True)

    assert read(data.file()).stdout == "app;[new+0x10] 1\napp;[old+0x20] 1\nnext;[unknown] 1\n"


def test_lost_records_are_counted_for_their_event(read):
    data = small_run()
    data.lose(5, 200)
    data.lose(7, 201)
    data.lose(100, 202, event=1)

    assert json.loads(read(data.file(), "-f", "json").stdout)["lost"] == 12


def test_members_of_a_group_are_weighted_by_what_they_counted(read):
    data = PerfData(events=("cycles", "instructions"), fields=perf_data.READ)
    data.name(10, "app")
    for time, counters in enumerate([(10, 3), (20, 3), (30, 8)], 1):
        data.sample(10, time, [0x10], counters=counters)

    assert read(data.file()).stdout == "app;[unknown] 3\n"
    assert read(data.file(), "--event", "instructions").stdout == "app;[unknown] 8\n"


def test_another_kernel_is_named_only_from_its_own_list(read, workdir):
    data = small_run()
    data.sample(10, 200, [0x400010], [KERNEL_START + 0x110, KERNEL_START + 0x300])
    data.map(2**32 - 1, "/lib/modules/nf-nat.ko.xz", 0xFFFFFFFFC0000000, mode=KERNEL)
    data.sample(10, 201, [0x400010], [0xFFFFFFFFC0000020])
    symbols = {"_text": 0, "inner": 0x100, "outer": 0x200, "after": 0x300, "_etext": 0x400}
    moved = KERNEL_START + 0x5000000
    lines = [f"{moved + offset:x} T {name}\n" for name, offset in symbols.items()]
    (workdir / "kallsyms").write_text("".join(lines))
    named = read(data.file(), "--debug-dir", ".").stdout

    assert "another kernel was recorded" in read(data.file()).stderr
    assert "app;[app+0x10];outer_[k];inner_[k] 1\n" in named
    assert "app;[app+0x10];[nf_nat+0x20]_[k] 1\n" in named


def test_stack_copy_from_another_processor_is_marked_as_truncated(read):
    data = small_run(fields=perf_data.REGISTERS | perf_data.STACK)
    data.architecture = "aarch64"

    assert read(data.file()).stdout == "app;[truncated];[app+0x10] 6\n"
