"""The agent with no server: its options, its file, its memory, and old kernels."""

import json
import platform
import re
import shutil
import signal
from pathlib import Path

import pytest
from agents import logged_totals, stop
from checks import assert_error, assert_rooted, assert_sampled
from harness import FREQUENCY, weight
from machine import needs_sampling, status_field
from processes import wait_until
from workloads import BURN_MS, FOREVER_MS, line_of

pytestmark = needs_sampling
RINGS_KB = 4608
RATE = ("--frequency", FREQUENCY)


@pytest.mark.parametrize(
    ("arguments", "phrase"),
    [
        ([], "one of --listen"),
        (["--listen", "--server", "localhost"], "only one of"),
        (["--output", "x"], "needs --pid"),
        (["--listen", "--port", "65536"], "--port"),
        (["--listen", "--frequency", "0"], "--frequency"),
        (["--server", "127.0.0.1"], "HOTLINE_TOKEN"),
    ],
)
def test_wrong_usage_is_explained(agent, arguments, phrase):
    assert_error(agent.run(*arguments, status=2), phrase)


def test_both_programs_are_the_agent(agent, hotline):
    assert re.fullmatch(r"hotline-agent \d+\.\d+\.\d+\n", agent.run("--version").stdout)
    assert agent.run("--help").stdout.startswith("Usage: hotline-agent ")
    assert hotline.run("agent", "--help").stdout.startswith("Usage: hotline agent ")


def test_failure_to_start_leaves_the_old_file(agent, workdir):
    (workdir / "old").write_text("kept")
    assert_error(agent.run("-o", "old", "-p", 2**31 - 1, status=1), "not found")
    assert (workdir / "old").read_text() == "kept"


@pytest.mark.kernel
def test_file_has_the_whole_life_of_a_family(agent, profiler, workload, spawn):
    target = spawn(workload("family.c"), BURN_MS).wait_for("ready")
    writer = agent.start_writing(target, *RATE, "--sampler", profiler.sampler)
    target.finish()
    assert "target exited" in writer.finish().stderr
    recording = profiler.open("agent.out")
    for name in ("early_thread", "late_thread", "in_child"):
        assert_sampled(recording, name, BURN_MS)
    assert_rooted(assert_sampled(recording, "in_grandchild", BURN_MS), "main", "in_grandchild")
    assert recording.json()["samples"] == logged_totals(writer)[0]


def test_rounds_follow_one_another_on_standard_output(agent, hotline, workload, spawn):
    target = spawn(workload("split.c"), FOREVER_MS)
    writer = agent.run("-o", "-", "-p", target.pid, "--duration", "0.2", "--rounds", 3, *RATE)
    report = hotline.run("report", "-", "--format", "json", stdin=writer.stdout_bytes)
    assert float(re.search(r"samples in (\S+) s", writer.stderr)[1]) >= 0.6
    assert "sixty" in {row["name"] for row in json.loads(report.stdout)["functions"]}


def test_file_survives_a_kill(agent, hotline, workload, spawn):
    writer = agent.start_writing(spawn(workload("split.c"), FOREVER_MS))
    wait_until(lambda: "sixty" in hotline.run("report", "agent.out", status=None).stdout, "a batch")
    writer.signal(signal.SIGKILL)
    writer.wait(-signal.SIGKILL)
    assert_rooted(hotline.open("agent.out").through("sixty"), "main", "sixty")


@pytest.mark.parametrize("options", [[], ["--lines"]])
def test_lines_are_read_only_on_request(agent, hotline, workload, spawn, options):
    target = spawn(workload("stages.c", flags=["-g"]), BURN_MS).wait_for("ready")
    writer = agent.start_writing(target, *RATE, *options)
    target.finish()
    writer.finish()
    line = hotline.open("agent.out").function("first")["line"]
    assert line == (line_of("stages.c", "void first") + 2 if options else 0)


def test_ever_new_stacks_take_bounded_memory(agent, hotline, workload, spawn):
    """Its 3,000 stacks have half a million rows, which would take 9 MB more."""
    target = spawn(workload("wanderer.c"), 3000).wait_for("ready")
    writer = agent.start_writing(target, "--frequency", 999, "--sampler", "perf")
    target.proceed()
    target.wait_for("done")
    peak_kb = int(status_field(writer.pid, "VmHWM").split()[0])
    recording = hotline.open("agent.out")
    samples, _ = logged_totals(stop(writer))
    assert peak_kb < 16 * 1024 - RINGS_KB
    assert recording.json()["samples"] == samples
    stacks = recording.through("arrive")
    assert len(stacks) > 500
    assert_rooted(stacks, "main", "left")
    assert {sum(name in ("left", "right") for name in s.frames) for s in stacks} == {201}


def test_ever_new_programs_do_not_fill_the_tables(agent, hotline, workload, spawn, workdir):
    """Their paths alone are more than the 1 MB that the tables may take."""
    folder = workdir.joinpath(*["long" * 60] * 14)
    folder.mkdir(parents=True)
    program = workload("wanderer.c")
    for number in range(400):
        shutil.copy(program, folder / str(number))
    script = 'read go; for program in "$0"/*; do "$program" 6; done </dev/null; sleep 1; "$1" 300'
    target = spawn("sh", "-c", script, folder, workload("split.c"))
    writer = agent.start_writing(target, "--frequency", 499, "--buffer", 16384)
    target.finish(stdin=b"\n")
    writer.finish()
    assert hotline.open("agent.out").through("sixty")


def test_tables_wait_for_a_map_that_is_written_late(agent, hotline, workload, spawn):
    """The wanderer's stacks take more than the usual third of the tables, and less than half."""
    script = 'read go; "$0" 100 unmapped | { read a; read b; "$1" 4000 </dev/null; cat; }'
    target = spawn("sh", "-c", script, workload("jit.c"), workload("wanderer.c"))
    writer = agent.start_writing(target, "--frequency", 99)
    target.send(b"\n\n")
    target.wait_for("done")
    (pid,) = (pid for pid in target.children() if status_field(pid, "Name") == "jit")
    late = Path(f"/tmp/perf-{pid}.map")
    late.write_text("10000000 1000 named_late\n")
    target.finish()
    writer.finish()
    late.unlink()
    assert "named_late" in hotline.open("agent.out").names()


@pytest.mark.skipif(platform.machine() != "x86_64", reason="knows the calls of x86-64")
class TestLinux310:
    def test_stacks_are_whole_and_named(self, agent, hotline, workload, spawn):
        target = spawn(workload("family.c"), BURN_MS).wait_for("ready")
        writer = agent.start_writing(target, *RATE, prefix=[workload("old_kernel.c")])
        target.finish()
        assert "with the perf sampler" in writer.finish().stderr
        recording = hotline.open("agent.out")
        assert_sampled(recording, "late_thread", BURN_MS)
        assert_rooted(assert_sampled(recording, "in_grandchild", BURN_MS), "main", "in_grandchild")

    def test_times_are_those_of_the_capture(self, agent, hotline, workload, spawn):
        target = spawn(workload("split.c"), FOREVER_MS)
        prefix = [workload("old_kernel.c")]
        agent.run("-o", "agent.out", "-p", target.pid, "-d", 1.5, *RATE, prefix=prefix)
        recording = hotline.open("agent.out")
        assert weight(recording.stacks("--to", "0.75")) > 0
        assert weight(recording.stacks("--from", "0.75")) > 0

    def test_ordinary_user_may_sample(self, agent, hotline, workload, spawn, nobody, paranoid):
        paranoid(2)
        target = spawn(workload("stages.c"), BURN_MS, user=nobody).wait_for("ready")
        writer = agent.start_writing(target, *RATE, prefix=[workload("old_kernel.c")], user=nobody)
        target.finish()
        writer.finish()
        assert_rooted(assert_sampled(hotline.open("agent.out"), "third", BURN_MS), "main", "third")

    def test_frame_pointers_stand_in_for_copied_stacks(self, agent, hotline, workload, spawn):
        program = workload("stages.c", flags=["-fno-omit-frame-pointer"])
        target = spawn(program, BURN_MS).wait_for("ready")
        prefix = [workload("old_kernel.c"), "--no-stacks"]
        writer = agent.start_writing(target, *RATE, prefix=prefix)
        target.finish()
        assert "built with frame pointers" in writer.finish().stderr
        stacks = assert_sampled(hotline.open("agent.out"), "second", BURN_MS)
        assert all(stack.has_calls("main", "second") for stack in stacks)
