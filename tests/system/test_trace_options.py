"""The command line of `hotline trace`, which is bpftrace's."""

import json
import os
import re
import shutil
import signal
import subprocess

import machine
import pytest
from processes import wait_until
from tracing import CALL, IDLE, lines_of, start_tracing, trace
from workloads import REPOSITORY

pytestmark = machine.needs_bpf

HELLO = 'begin { print("hello"); }'
# From bpftrace's man page and its --help.
LONG_OPTIONS = """bench cmd debug debuginfo dry-run dwarf-pid emit-elf emit-llvm fmt help include
    info list mode no-feature no-warnings output pid probe-filter quiet test traceable-functions
    unsafe usdt-file-activation verbose version warnings aot""".split()  # noqa: SIM905


def test_help_lists_every_option_within_80_columns(hotline):
    text = hotline.run("trace", "--help").stdout
    assert [name for name in LONG_OPTIONS if not re.search(rf"--{name}\s", text)] == []
    assert max(map(len, text.splitlines())) <= 80
    assert hotline.run("help", "trace").stdout == text


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "filename or -e 'program' required"),
        (["--dry-rum"], "did you mean --dry-run?"),
        (["-z"], "unknown option -z"),
        (["-e"], "-e needs a value"),
        (["--no", "-e", HELLO], "--no is short for several options"),
        (["--unsafe=1", "-e", HELLO], "--unsafe takes no value"),
        (["-f", "xml", "-e", HELLO], "-f takes 'text', 'json' or 'folded'"),
        (["-B", "some", "-e", HELLO], "-B takes 'line', 'full' or 'none'"),
        (["-d", "ast,llvm", "-e", HELLO], "not 'llvm'"),
        (["--no-feature", "btf", "-e", HELLO], "not 'btf'"),
        (["-k", "--no-warnings", "-e", HELLO], "conflicts"),
        (["--test", "--bench", "-e", HELLO], "conflicts"),
        (["-p", "1", "-c", "true", "-e", HELLO], "Cannot use both -c and -p"),
        (["-p", "one", "-e", HELLO], "Failed to parse pid"),
        (["-p", "5000000", "-e", HELLO], "Pid out of range"),
        (["-c", "no-such-program", "-e", HELLO], "'no-such-program' does not exist"),
        (["-o", "absent/out", "-e", HELLO], "Failed to open output file"),
        (["--probe-filter", "[", "-e", HELLO], "Invalid --probe-filter regex"),
        (["--tool", "no-such-tool"], "there is no tool called 'no-such-tool'"),
        (["absent.bt"], "failed to open file 'absent.bt': No such file or directory"),
    ],
)
def test_wrong_usage_is_named(hotline, arguments, message):
    tracer = hotline.run("trace", *arguments, status=1)
    assert re.search(r"^ERROR: ", tracer.stderr, re.MULTILINE)
    assert message in tracer.stderr
    assert tracer.stdout == ""


def test_options_may_be_joined_shortened_and_follow_operands(hotline, workdir):
    tracer = hotline.run("trace", "7", "-qebegin { print($1); }", "--outp=out", "-fjson")
    assert (tracer.stdout, tracer.stderr) == ("", "")
    assert json.loads((workdir / "out").read_text()) == {"type": "value", "data": 7}


def test_binary_called_bpftrace_runs_scripts_by_their_first_line(binary, workdir, spawn):
    (workdir / "bpftrace").symlink_to(binary)
    script = workdir / "greet.bt"
    script.write_text('#!/usr/bin/env bpftrace\nbegin { print((str($1), getopt("n", 1))); }\n')
    script.chmod(0o755)
    variables = {"PATH": f"{workdir}:{os.environ['PATH']}"}
    assert lines_of(spawn(script, "you", "--", "--n=5", env=variables).finish()) == ["(you, 5)"]
    assert re.match(r"bpftrace v\d+\.\d+", spawn(workdir / "bpftrace", "-V").finish().stdout)


def test_script_comes_from_standard_input(hotline):
    assert lines_of(hotline.run("trace", "-", stdin=HELLO.encode())) == ["hello"]


def test_script_in_utf16_is_named_as_such(hotline, workdir):
    (workdir / "wide.bt").write_text(HELLO, encoding="utf-16")
    assert "wide.bt is in UTF-16" in hotline.run("trace", "wide.bt", status=1).stderr


def test_error_points_into_the_file(hotline, workdir):
    (workdir / "wrong.bt").write_text("begin {\n  print($missing);\n}\n")
    lines = hotline.run("trace", "wrong.bt", status=1).stderr.splitlines()
    assert lines[0].startswith("wrong.bt:2:9-17: ERROR: ")
    assert lines[1] == "  print($missing);"


def test_script_lists_its_named_parameters_and_refuses_others(hotline):
    script = 'begin { print((getopt("size", 1, "In pages"), getopt("all"))); }'
    tracer = trace(hotline, script, "--", "--help", status=1)
    assert {"--size: In pages", "--all"} <= set(tracer.stderr.splitlines())
    tracer = trace(hotline, script, "--", "--sise=2", status=1)
    assert "unexpected program command line options: --sise" in tracer.stderr


def test_output_file_gets_the_output_but_not_the_messages(hotline, workdir):
    tracer = trace(hotline, 'begin { print(1); warnf("careful"); @a = 2; }', "-o", "out")
    assert (workdir / "out").read_text() == "1\n\n\n@a: 2\n"
    assert tracer.stdout == ""
    assert "careful" in tracer.stderr


def test_full_buffering_holds_output_until_the_end(hotline, workdir):
    script = f'begin {{ print("held"); system("touch begun"); }} {IDLE}'
    tracer = start_tracing(hotline, script, "--unsafe", "-B", "full")
    wait_until((workdir / "begun").exists, "begin")
    assert tracer.stdout == ""
    tracer.signal(signal.SIGINT)
    assert lines_of(tracer.finish()) == ["held"]


def test_output_and_messages_keep_their_order(binary, spawn):
    script = 'begin { print("one"); errorf("two"); print("three"); }'
    output = spawn("sh", "-c", '"$0" trace -q -e "$1" 2>&1', binary, script).finish().stdout
    assert re.search(r"\Aone\n.*ERROR: two\n(.*\n)*three\n", output)


def test_warnings_can_be_hidden_and_added(hotline):
    script = 'begin { warnf("careful"); print(*(uint64 *)kptr(8)); }'
    assert "WARNING" not in trace(hotline, script, "--no-warnings").stderr
    assert "probe_read" not in trace(hotline, script).stderr
    assert "probe_read" in trace(hotline, script, "-k").stderr


def test_colour_follows_its_variable(hotline):
    assert "\033[31m" in trace(hotline, "{", env={"BPFTRACE_COLOR": "always"}, status=1).stderr
    assert "\033" not in trace(hotline, "{", status=1).stderr


def test_dry_run_prints_nothing_and_runs_no_command(hotline, workdir):
    tracer = trace(hotline, f"{HELLO} {CALL} {{ @ = count(); }}", "--dry-run", "-c", "touch ran")
    assert (tracer.stdout, tracer.stderr) == ("", "")
    assert not (workdir / "ran").exists()


def test_probe_filter_keeps_begin_and_what_matches(hotline):
    script = HELLO + ' interval:ms:1 { print("no"); } interval:ms:20 { print("yes"); exit(); }'
    assert lines_of(trace(hotline, script, "--probe-filter", ":(20|30)$")) == ["hello", "yes"]
    assert trace(hotline, IDLE, "--probe-filter", "x", status=1).stdout == "No probes to attach\n"


def test_headers_come_from_include_options(hotline, workdir):
    (workdir / "headers").mkdir()
    (workdir / "headers" / "answer.h").write_text("#define ANSWER 42\n")
    tracer = trace(hotline, "begin { print(ANSWER); }", "-I", "headers", "--include", "answer.h")
    assert lines_of(tracer) == ["42"]


def test_listing_takes_a_pattern_a_script_or_a_program(hotline, workdir):
    (workdir / "listed.bt").write_text(f"{CALL} {{ }}")
    for arguments in (
        ["t:syscalls:*enter_sched_get_priority_max"],
        ["listed.bt"],
        ["-e", CALL + "{}"],
    ):
        assert lines_of(hotline.run("trace", "-l", *arguments)) == [CALL]
    assert "    int policy" in lines_of(hotline.run("trace", "-lv", CALL))


def test_info_describes_the_kernel(hotline):
    assert os.uname().release in hotline.run("trace", "--info").stdout


def test_formatting_replaces_a_file_only_when_it_parses(hotline, workdir):
    script = workdir / "script.bt"
    script.write_text("begin{print(1);}")
    hotline.run("trace", "--fmt", script, "-o", script)
    formatted = script.read_text()
    assert formatted != "begin{print(1);}"
    assert "".join(formatted.split()) == "begin{print(1);}"
    hotline.run("trace", "--fmt", "-e", "begin{", "-o", script, status=1)
    assert script.read_text() == formatted


def test_tests_pass_or_fail_each_on_its_own(hotline):
    script = """test:good { print("hidden"); } test:returns { return 1; }
        test:complains { errorf("shown"); } test:exits { exit(2); } test:after { }"""
    output = re.sub(r"\033\[\d+m", "", trace(hotline, script, "--test", status=1).stdout)
    assert set(re.findall(r"OK \] (\w+)", output)) == {"good", "after"}
    assert set(re.findall(r"FAILED  \] ([a-z]+)", output)) == {"returns", "complains", "exits"}
    assert "shown" in output
    assert "hidden" not in output
    assert "use --test" in trace(hotline, script, status=255).stderr


def test_benchmark_runs_its_body_as_often_as_it_says(hotline):
    script = 'bench:counting { @n++; print("hidden"); return; } end { print((uint64)@n); }'
    tracer = trace(hotline, script, "--bench", "-f", "json")
    result, total = (json.loads(line)["data"] for line in lines_of(tracer))
    assert 1 < result["counting"]["iters"] <= total < 3 * result["counting"]["iters"]
    assert tracer.stderr == ""


def test_benchmark_may_skip_itself_or_fail(hotline):
    script = 'bench:skips { return 1; } bench:fails { errorf("no"); } bench:runs { @ = count(); }'
    tracer = trace(hotline, script, "--bench", "-f", "json", status=1)
    assert [list(json.loads(line)["data"]) for line in lines_of(tracer)] == [["runs"]]
    assert tracer.stderr == "ERROR: Benchmark 'fails' failed.\n"


@pytest.mark.parametrize(
    ("stage", "text"),
    [("ast", "print"), ("types", "string"), ("dis", "exit"), ("verifier", "processed")],
)
def test_debug_stages_are_shown_and_the_script_still_runs(hotline, stage, text):
    lines = lines_of(trace(hotline, HELLO, "-d", stage))
    assert any(text in line for line in lines)
    assert lines[-1] == "hello"


def test_codegen_mode_needs_no_root_and_runs_nothing(hotline, nobody):
    assert trace(hotline, HELLO, "--mode", "codegen", user=nobody).stdout == ""
    assert "sudo" in trace(hotline, HELLO, user=nobody, status=1).stderr
    assert "sudo" in trace(hotline, f"{CALL} {{ }}", user=nobody, status=1).stderr


def test_elf_object_is_disassembled_by_llvm(hotline, workdir):
    objdump = shutil.which("llvm-objdump") or shutil.which("llvm-objdump-14")
    if not objdump:
        pytest.skip("llvm-objdump is not installed")
    assert trace(hotline, f"{CALL} {{ @ = pid(init); }}", "--emit-elf", "code.o").stdout == ""
    listing = subprocess.check_output([objdump, "-d", workdir / "code.o"], text=True)
    assert f"Disassembly of section {CALL}:" in listing
    assert "\texit" in listing
    assert re.search(r"\tcall (14|0xe)\n", listing), "bpf_get_current_pid_tgid is helper 14"


@pytest.mark.kernel
def test_executable_runs_without_its_script_imports_and_headers(hotline, workdir, spawn):
    sources = workdir / "sources"
    sources.mkdir(mode=0o755)
    (sources / "outer.h").write_text('#include "inner.h"\n')
    (sources / "inner.h").write_text("#define ANSWER 42\n")
    (sources / "twice.bt").write_text("macro twice(x) { 2 * x }\n")
    (sources / "main.bt").write_text("""#include <outer.h>
        import "twice.bt";
        begin { print((twice(ANSWER), getopt("n", 1), curtask->tgid == pid(init)));
            system("echo hi"); }""")
    built = hotline.run("trace", "--unsafe", "-I", sources, sources / "main.bt", "--aot", "tool")
    assert built.stdout == ""
    shutil.rmtree(sources)
    assert lines_of(spawn(workdir / "tool", "--", "--n=3").finish()) == ["(84, 3, true)", "hi"]


def test_tools_are_those_of_the_source_tree(hotline):
    names = sorted(path.stem for path in (REPOSITORY / "tools").glob("*.bt"))
    rows = [line.split(maxsplit=1) for line in lines_of(hotline.run("trace", "--tools"))]
    assert sorted(name for name, _ in rows) == names
    assert all(
        summary in (REPOSITORY / "tools" / f"{name}.bt").read_text() for name, summary in rows
    )
