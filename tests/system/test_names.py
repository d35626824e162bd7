"""Where names and lines come from."""

import lzma
import re
import shutil
import signal
from pathlib import Path

import pytest
import workloads
from binaries import build_id, split_debug_file, symbol_addresses, tool
from checks import assert_chain, assert_rooted, assert_sampled
from harness import weight
from machine import IN_GUEST, needs_root, needs_sampling
from workloads import BURN_MS, OTHER_BUILD, line_of

pytestmark = needs_sampling

INLINED_CALLS = ("main", "host", "inlined_outer_[i]", "inlined_inner_[i]")


def assert_inlining_and_lines(recording):
    assert_rooted(assert_sampled(recording, "inlined_inner_[i]", BURN_MS), *INLINED_CALLS)
    hottest = recording.json()["functions"][0]
    assert hottest["name"] == "inlined_inner"
    assert Path(hottest["file"]).name == "inlined.c"
    assert hottest["line"] == line_of("inlined.c", "the hot line")


def path_by_build_id(directory, program):
    identity = build_id(program)
    return directory / ".build-id" / identity[:2] / f"{identity[2:]}.debug"


def kernel_symbols():
    """Maps each name in /proc/kallsyms to its module, or to None."""
    rows = map(str.split, Path("/proc/kallsyms").read_text().splitlines())
    return {row[2]: row[3].strip("[]") if len(row) > 3 else None for row in rows}


@pytest.mark.parametrize(
    "build",
    ["gcc -g", "gcc -gdwarf-4", "gcc -g -gz", "gcc -g -flto", "clang -g", "clang -gdwarf-4"],
)
def test_dwarf_gives_inlined_frames_and_lines(hotline, workload, build):
    compiler, *flags = build.split()
    program = workload("inlined.c", compiler=compiler, flags=flags)

    assert_inlining_and_lines(hotline.record("--", program, BURN_MS))


@pytest.mark.parametrize("build", ["gcc -gdwarf-5", "gcc -gdwarf-4", "clang -gdwarf-5"])
def test_s9_split_dwarf(hotline, workdir, spawn, build):
    compiler, version = build.split()
    shutil.copy(workloads.SOURCES / "inlined.c", workdir)
    flags = ["-O2", version, "-gsplit-dwarf", f"-I{workloads.SOURCES}"]
    spawn(compiler, *flags, "-fno-optimize-sibling-calls", "-c", "inlined.c").finish()
    spawn(compiler, "inlined.o", "-o", "inlined").finish()
    assert (workdir / "inlined.dwo").exists()

    assert_inlining_and_lines(hotline.record("--", "./inlined", BURN_MS))


@pytest.mark.parametrize("place", ["inlined.debug", ".debug/inlined.debug"])
@pytest.mark.parametrize("identity", ["sha1", "none"])
def test_s9_debuglink(hotline, workload, workdir, place, identity):
    program = workload("inlined.c", flags=["-g", f"-Wl,--build-id={identity}"])
    split_debug_file(program, workdir / place)

    assert_inlining_and_lines(hotline.record("--", program, BURN_MS))


@pytest.mark.parametrize("identity", ["sha1", "none"])
def test_debuglink_to_another_builds_file_is_not_believed(hotline, workload, workdir, identity):
    flags = ["-g", f"-Wl,--build-id={identity}"]
    program = workload("chain.c", flags=flags)
    debug_file = split_debug_file(program, workdir / "chain.debug")
    split_debug_file(workload("chain.c", flags=flags + OTHER_BUILD, name="other"), debug_file)

    recording = hotline.record("--", program, BURN_MS)

    assert recording.json()["functions"][0]["name"].startswith("[chain+0x")
    assert not recording.names() & {"other_leaf", "middle"}


def test_debug_file_is_found_by_build_id(hotline, workload, workdir):
    program = workload("inlined.c", flags=["-g"])
    split_debug_file(program, path_by_build_id(workdir / "symbols", program), link=False)

    assert_inlining_and_lines(hotline.record("--debug-dir", "symbols", "--", program, BURN_MS))


def test_debug_file_can_name_a_recording_afterwards(hotline, workload, workdir):
    program = workload("inlined.c", flags=["-g"])
    split_debug_file(program, path_by_build_id(workdir / "symbols", program), link=False)
    recording = hotline.record("--", program, BURN_MS)
    program.unlink()

    assert "host" not in recording.names()
    assert_rooted(recording.through("inlined_inner_[i]", "--debug-dir", "symbols"), *INLINED_CALLS)


def test_s9_mini_debug_info(hotline, workload, workdir):
    program = workload("chain.c")
    symbols = split_debug_file(program, workdir / "mini", link=False)
    symbols.write_bytes(lzma.compress(symbols.read_bytes()))
    tool("objcopy", f"--add-section=.gnu_debugdata={symbols}", program)
    symbols.unlink()

    assert_chain(hotline.record("--", program, BURN_MS))


def test_stripped_code_is_one_row_a_function_and_never_its_neighbour(profiler, workload):
    program = workload("neighbours.c", flags=["-rdynamic", "-fno-toplevel-reorder", "-pie"])
    addresses = symbol_addresses(program)  # which are file offsets too, as GNU ld lays out a PIE
    tool("strip", program)

    recording = profiler.record("--", program, BURN_MS)

    assert not recording.names() & {"idle_before", "idle_after"}
    for function in ("first_local", "second_local"):
        name = f"[neighbours+{addresses[function]:#x}]"
        assert_rooted(assert_sampled(recording, name, BURN_MS), "main", name)
    rows = [row for row in recording.json()["functions"] if row["name"].startswith("[neighbours")]
    assert len([row for row in rows if row["self"] > 5]) == 2


def test_report_says_which_object_lacks_symbols_and_how_to_get_them(hotline, workload):
    program = workload("chain.c", flags=["-s"], name="bare-program")

    recording = hotline.record("--", program, BURN_MS)

    (notice,) = (notice for notice in recording.json()["notices"] if "bare-program" in notice)
    assert "symbols" in notice
    assert "--debug-dir" in notice
    assert "--debug-dir" in recording.report().stdout + recording.report().stderr


@pytest.mark.parametrize("flags", [[], ["-g"]], ids=["symbols", "dwarf"])
def test_s10_cpp_and_rust_are_each_demangled_by_their_own_rules(hotline, workload, flags):
    names = hotline.record("--", workload("mangled.cc", flags=flags), 40).names()

    assert {
        "demo::parser::parse",
        "core::ptr::drop_in_place<alloc::string::String>",
        "demo::lexer::scan",
        "demo::largest::<i32>",
    } <= names
    for pattern in (
        r"geometry::Grid<int, 2>::operator\(\)(\(int\) const)?",
        r"geometry::with_lambda\(\)::\{lambda\(long\)#1\}::operator\(\)(\(long\) const)?",
        r"\(anonymous namespace\)::unexported(\(\))?",
    ):
        assert any(re.fullmatch(pattern, name) for name in names), f"no {pattern} in {names}"


def test_recording_reads_the_same_with_the_binaries_gone(hotline, workload, workdir):
    program = workload("inlined.c", flags=["-g"], name="bin/inlined")
    recording = hotline.record("--", program, BURN_MS)
    before = recording.json()

    shutil.rmtree(program.parent)
    moved = hotline.open(recording.path.rename(workdir / "moved"))

    assert moved.json() == before
    assert_inlining_and_lines(moved)


@needs_root
@pytest.mark.kernel
def test_bpf_program_loaded_during_the_recording_is_named(profiler, workload, spawn):
    process = spawn(workload("bpf_filter.c"), 2 * BURN_MS).wait_for("ready")
    recording = profiler.start_recording("-p", process.pid)

    process.proceed()
    process.wait_for("done")
    names = [name for name in kernel_symbols() if name.endswith("_busy_filter")]
    recording.recorder.signal(signal.SIGINT)
    recording.finish()

    if not names:
        pytest.skip("this kernel does not list compiled BPF programs in /proc/kallsyms")
    assert_rooted(assert_sampled(recording, f"{names[0]}_[k]", BURN_MS), "main", "run_filter")


@needs_root
@pytest.mark.kernel
@pytest.mark.skipif(not IN_GUEST, reason="needs a guest, whose file system is a kernel module")
def test_kernel_module_is_named(hotline, workload):
    recording = hotline.record("--", workload("events.c"), "open-ms", 4 * BURN_MS)

    modules = kernel_symbols()
    rows = [row for row in recording.json()["functions"] if modules.get(row["name"]) == "overlay"]
    assert rows
    assert all("overlay" in row["object"] for row in rows)
    assert weight(recording.through(f"{rows[0]['name']}_[k]")) == rows[0]["total"]
