"""`report --sysroot` and `--debug-dir` name what was recorded without symbols."""

import shutil

import pytest
from binaries import build_id, split_debug_file, tool
from machine import needs_sampling, require_programs
from workloads import BURN_MS, OTHER_BUILD, line_of

pytestmark = needs_sampling


def place(source, target):
    target.parent.mkdir(parents=True, exist_ok=True)
    return shutil.copy(source, target)


def by_build_id(folder, program):
    identity = build_id(program)
    return folder / ".build-id" / identity[:2] / f"{identity[2:]}.debug"


def record_stripped(hotline, program):
    tool("strip", program)
    recording = hotline.record("--", program, BURN_MS)
    assert "leaf" not in recording.names()
    return recording


def assert_named(recording, *options):
    stacks = recording.through("leaf", *options)
    assert any(stack.has_calls("main", "outer", "middle", "leaf") for stack in stacks)
    (leaf,) = (row for row in recording.json(*options)["functions"] if row["name"] == "leaf")
    assert (leaf["file"].rpartition("/")[2], leaf["line"]) == (
        "chain.c",
        line_of("chain.c", "the hot line"),
    )


def test_debug_file_names_a_binary_that_is_still_there(hotline, workload, workdir):
    program = workload("chain.c", flags=["-g"])
    split_debug_file(program, by_build_id(workdir / "debug", program), link=False)

    assert_named(record_stripped(hotline, program), "--debug-dir", "debug")


@pytest.mark.parametrize("flags", [[], ["-no-pie"]], ids=["pie", "no-pie"])
@pytest.mark.parametrize("linker", ["bfd", "gold", "lld", "mold"])
def test_debug_file_alone_names_a_binary_that_is_gone(hotline, workload, workdir, linker, flags):
    require_programs(f"ld.{linker}")
    program = workload("chain.c", flags=["-g", f"-fuse-ld={linker}", "-Wl,--build-id", *flags])
    split_debug_file(program, by_build_id(workdir / "debug", program), link=False)
    recording = record_stripped(hotline, program)
    program.unlink()

    assert_named(recording, "--debug-dir", "debug")


@pytest.mark.parametrize("option", ["--sysroot", "--debug-dir"])
def test_unstripped_copy_names_a_binary_that_is_gone(hotline, workload, workdir, option):
    program = workload("chain.c", flags=["-g"])
    below = program.relative_to("/") if option == "--sysroot" else program.name
    place(program, workdir / "copy" / below)
    recording = record_stripped(hotline, program)
    program.unlink()

    assert_named(recording, option, "copy")


def test_another_build_is_reported_and_not_used(hotline, workload, workdir):
    program = workload("chain.c", flags=["-g"])
    other = workload("chain.c", flags=["-g", *OTHER_BUILD], name="other")
    place(other, workdir / "root" / program.relative_to("/"))
    recording = record_stripped(hotline, program)

    report = recording.report("--format", "folded", "--sysroot", "root")

    assert report.stdout == recording.report("--format", "folded").stdout
    assert "does not match" in report.stderr
    assert build_id(other) in report.stderr


def test_stripped_copy_takes_no_name_away(hotline, workload, workdir):
    program = workload("chain.c")
    recording = hotline.record("--", program, BURN_MS)
    tool("strip", place(program, workdir / "root" / program.relative_to("/")))

    assert "leaf" in recording.names()
    assert recording.stacks("--sysroot", "root") == recording.stacks()


def test_plain_report_looks_at_no_binary(hotline, workload):
    program = workload("chain.c", flags=["-g"])
    unstripped = program.read_bytes()
    recording = record_stripped(hotline, program)
    program.write_bytes(unstripped)

    assert "leaf" not in hotline.open(recording.path).names()
    assert_named(recording, "--sysroot", "/")
