"""The command line and `hotline report`, on a file whose content is known. Nothing is sampled.

`describe_sample` in tests/unit/recording_damage_test.c says what the file holds.
"""

import json
import os
import pty
import re
import shutil
import subprocess

import pytest
from workloads import REPOSITORY

SAMPLE = REPOSITORY / "tests" / "data" / "version1.recording"
FORMATS = ["text", "json", "folded", "svg"]
FOLDED = r"""app;main;[app+0xbeef] 100
app;main;parse 300
app;main;read;sys_read_[k] 100
app;main;render;blend_[i] 200
app;main;walk;walk;walk 100
worker:1;[truncated];deep 50
worker:1;start;</script]]\x1b[2J\xff&" 100
worker:1;start;hot_loop 50
"""


@pytest.fixture
def sample(hotline, workdir):
    shutil.copy(SAMPLE, workdir / "hotline.rec")
    return hotline.open("hotline.rec")


def shell(hotline, script, status=0):
    """Runs `script` with hotline as $0."""
    return hotline.run(prefix=["sh", "-c", script], status=status)


def test_folded_follows_the_contract_and_says_the_rest_on_stderr(sample):
    report = sample.report("--format", "folded")

    assert report.stdout == FOLDED
    for caveat in ("3 samples were lost", "page-faults", "a notice from the recorder"):
        assert caveat in report.stderr


def test_json_has_the_contracts_keys(sample):
    report = json.loads(sample.report("--format=json").stdout)

    contract = {"event": "cpu-clock", "unit": "samples", "samples": 1000, "lost": 3}
    assert contract.items() <= report.items()
    assert (report["truncated"], report["truncated_by_reason"]) == (50, {"copy-limit": 50})
    assert [row["self"] for row in report["functions"]][:3] == [300, 200, 100]
    assert report["functions"][1] == {
        "name": "blend",
        "object": "/opt/app",
        "self": 200,
        "total": 200,
        "file": "/src/blend.c",
        "line": 7,
    }
    assert sample.function("walk")["total"] == 100
    assert report["events"] == ["cpu-clock", "page-faults"]
    assert (report["duration"], report["complete"]) == (1, True)
    assert report["threads"][1] == {"pid": 100, "tid": 101, "name": "worker;1", "weight": 200}
    app = {"path": "/opt/app", "build_id": "abc123", "self": 850, "unnamed": 100}
    assert report["objects"][0] == app


def test_text_fits_80_columns_and_explains_what_is_missing(hotline, sample):
    text = hotline.run("report").stdout

    assert max(map(len, text.splitlines())) <= 80
    assert re.search(r"^30\.00% +30\.00% +parse +app +parse\.c:10$", text, re.MULTILINE)
    assert "1,000 samples of cpu-clock, 3 lost, 50 truncated" in text
    for phrase in ("0.500 CPUs utilized", "2.500 insn per cycle", "--sampler bpf", "abc123"):
        assert phrase in text
    assert "and 10 more functions with 50.00%" in sample.report("--top", "2").stdout


@pytest.mark.parametrize(
    ("variables", "has_colour"), [({}, True), ({"NO_COLOR": "1"}, False), ({"TERM": "dumb"}, False)]
)
def test_colour_is_for_terminals_that_want_it(binary, sample, variables, has_colour):
    ours, theirs = pty.openpty()
    command = [binary, "report", sample.path, "--top", "1"]
    subprocess.run(command, stdout=theirs, env={"TERM": "xterm", **variables}, check=True)
    shown = os.read(ours, 4096)
    os.close(ours)
    os.close(theirs)

    assert (b"\x1b[" in shown) == has_colour
    assert "\x1b" not in sample.report().stdout


@pytest.mark.parametrize(
    ("options", "samples"),
    [
        (["--thread", "worker;1"], 200),
        (["--thread", "100"], 800),
        (["--from", "0", "--to", "0.25"], 250),
        (["--from=900ms"], 100),
        (["-tapp", "--from", ".7"], 100),
        (["--event", "page-faults"], 4),
        (["--from", "1m"], 0),
    ],
)
def test_filters_select_exactly(sample, options, samples):
    assert sample.json(*options)["samples"] == samples
    assert sum(stack.weight for stack in sample.stacks(*options)) == samples


def test_periods_are_summed_when_they_differ(sample):
    report = json.loads(sample.report("-f", "json", "-e", "page-faults").stdout)

    assert report["unit"] == "events"
    assert [row["self"] for row in report["functions"]][:2] == [3 + 4, 1 + 2]


@pytest.mark.parametrize("form", FORMATS)
def test_empty_selection_says_so(sample, form):
    report = sample.report("--format", form, "--from", "5")

    assert "no samples" in report.stdout + report.stderr


@pytest.mark.parametrize(
    ("arguments", "status", "phrase"),
    [
        (["report", "--event", "cycles"], 1, "cpu-clock, page-faults"),
        (["report", "--thread", "nobody"], 1, "app (100)"),
        (["report", "missing.rec"], 1, "No such file"),
        (["report", "."], 1, "Is a directory"),
        (["report", "/dev/zero"], 1, "not a hotline recording"),
        (["report", "/bin/sh"], 1, "not a hotline recording"),
        (["report", "\x1b[2J"], 1, "\\x1b[2J"),
        (["report", "--debug-dir", "missing"], 1, "missing"),
        (["report", "-o", "missing/out"], 1, "missing/out"),
        (["report", "-o", "./hotline.rec"], 1, "overwrite"),
        (["reprot"], 2, "did you mean 'report'?"),
        (["help", "nothing"], 2, "unknown command"),
        (["report", "--fromat", "svg"], 2, "did you mean --format?"),
        (["report", "--format", "png"], 2, "text, json, folded, svg, html, pprof"),
        (["report", "--format"], 2, "needs a value"),
        (["report", "-x"], 2, "unknown option -x"),
        (["report", "--top", "0"], 2, "from 1 to"),
        (["report", "--top", "9" * 30], 2, "from 1 to"),
        (["report", "--from", "-1"], 2, "takes a time"),
        (["report", "--from", "nan"], 2, "takes a time"),
        (["report", "--to", "9" * 30], 2, "at most"),
        (["report", "--from", "2", "--to", "1"], 2, "later than"),
        (["report", "a", "b"], 2, "one file"),
    ],
)
def test_bad_request_names_its_cause(hotline, sample, arguments, status, phrase):
    failure = hotline.run(*arguments, status=status)

    assert failure.stderr.startswith("hotline: ")
    assert phrase in failure.stderr
    assert failure.stdout == ""
    assert sample.path.read_bytes() == SAMPLE.read_bytes()


def test_help_is_reached_every_usual_way(hotline):
    overview = hotline.run().stdout
    commands = re.findall(r"^  (\w+)  ", overview, re.MULTILINE)

    assert "report" in commands
    assert {hotline.run(word).stdout for word in ("help", "-h", "--help")} == {overview}
    assert re.fullmatch(r"hotline \d+\.\d+\.\d+\n", hotline.run("--version").stdout)
    for command in commands:
        text = hotline.run("help", command).stdout
        # The tracer's help is laid out as bpftrace's.
        assert re.search(rf"^(Usage: |USAGE:\n  )hotline {command}", text, re.MULTILINE)
        assert hotline.run(command, "--help").stdout == text
        assert max(map(len, (overview + text).splitlines())) <= 80


@pytest.mark.parametrize("command", ["record", "top", "agent"])
def test_commands_that_sample_spell_their_options_alike_and_name_the_choices(hotline, command):
    text = hotline.run("help", command).stdout
    for option in ("--frequency HZ", "--mode cpu|off-cpu|wall", "--sampler auto|bpf|perf"):
        assert option in text


@pytest.mark.parametrize(
    "script",
    [
        'cat hotline.rec | "$0" report - -f folded',
        'cat hotline.rec | "$0" report /dev/stdin -f folded',
        '"$0" report -f folded - < hotline.rec',
        'cp hotline.rec ./-a.svg && "$0" report -f folded -- -a.svg',
        '"$0" report -f folded -o /dev/stdout | cat',
        'echo old > out && "$0" report -f folded -o out && cat out',
    ],
)
def test_any_way_in_and_out_gives_the_same_report(hotline, sample, script):
    assert shell(hotline, script).stdout == FOLDED


@pytest.mark.parametrize("arguments", [f"report -f {form}" for form in FORMATS] + ["--help"])
def test_write_error_is_a_failure(hotline, sample, arguments):
    assert "No space left" in shell(hotline, f'"$0" {arguments} > /dev/full', status=1).stderr


@pytest.mark.parametrize("ignores_sigpipe", [False, True])
def test_closed_pipe_is_quiet(binary, sample, ignores_sigpipe):
    read_end, write_end = os.pipe()
    os.close(read_end)

    result = subprocess.run(
        [binary, "report", sample.path],
        stdout=write_end,
        stderr=subprocess.PIPE,
        restore_signals=not ignores_sigpipe,  # Python itself ignores it
        check=False,
    )
    os.close(write_end)

    assert result.stderr == b""
    assert result.returncode != 0


@pytest.mark.parametrize(
    "script", ['"$0" report missing -o out', 'ulimit -f 4; "$0" report -f svg -o out']
)
def test_failure_keeps_the_existing_output(hotline, sample, workdir, script):
    (workdir / "out").write_text("precious")

    shell(hotline, script, status=1)

    assert (workdir / "out").read_text() == "precious"
    assert sorted(os.listdir(workdir)) == ["hotline.rec", "out"]


def test_reading_needs_no_write_access(hotline, sample, nobody, workdir):
    sample.path.chmod(0o444)
    workdir.chmod(0o555)

    assert hotline.run("report", "-f", "folded", user=nobody).stdout == FOLDED
