"""Runs the scripts in tests/trace/AREA.bt-cases, and compares what they print.

A case starts at a line `== NAME`, and is selected by `-k "AREA and WORD"`. Lines before the first
case are comments. Optional settings come first, then the script, then what is expected:

    == a parameter reaches a probe
    arguments: -f json 7
    workload: chain.c
    command: ./chain 1
    uprobe:./chain:main { print($1); }
    -- stdout
    ...

Settings. Those marked * may repeat.

    arguments: WORDS    after `-e SCRIPT`, split as a shell would
    environment: WORDS  each is NAME=VALUE
    workload: WORDS *   sources in tests/workloads, then compiler flags; built as ./FIRST_SOURCE
    command: TEXT       given to -c
    before: TEXT *      a shell command that runs to its end first
    after: TEXT *       one that runs once probes are attached; SIGINT follows the last
    needs: WORDS        of `kprobes`, `fentry`, `iterators` and `guest`: these cases run in guests,
                        and skip elsewhere; `kernel` runs a case both there and on the host;
                        `linux-6.12` asks for that version or later, and another word for a program
    status: NUMBER      0 by default

Sections. Empty lines at the start and the end count neither in a section nor in the output.

    -- stdout           all of it, exactly
    -- stdout matches   a regular expression for all of it
    -- stdout has       lines that each appear in it, anywhere in a line
    -- stdout lacks     lines that do not
    -- stderr           with the same four forms
    -- file NAME        written before the run

With no section for stderr, it must have no ERROR and no WARNING. To check the cases themselves,
set HOTLINE_ORACLE to a command that runs bpftrace.
"""

import os
import re
import shlex
import signal
from dataclasses import dataclass, field
from pathlib import Path

import machine
import pytest
from processes import wait_until
from workloads import REPOSITORY

SETTING = re.compile(r"(arguments|environment|workload|command|before|after|needs|status): (.*)")
SECTION = re.compile(r"-- (stdout|stderr)(?: (matches|has|lacks))?|-- (file) (\S+)")
GUEST_NEEDS = {"kprobes", "fentry", "iterators", "guest"}
ORACLE = shlex.split(os.environ.get("HOTLINE_ORACLE", ""))


@dataclass
class Case:
    name: str
    settings: list = field(default_factory=list)  # (key, value)
    script: list = field(default_factory=list)
    sections: list = field(default_factory=list)  # (stream or "file", form or name, lines)

    def add(self, line):
        if section := SECTION.fullmatch(line):
            self.sections.append((section[1] or section[3], section[2] or section[4], []))
        elif self.sections:
            self.sections[-1][2].append(line)
        elif not self.script and (setting := SETTING.fullmatch(line)):
            self.settings.append(setting.groups())
        else:
            self.script.append(line)

    def values(self, key):
        return [value for name, value in self.settings if name == key]

    def words(self, key):
        return [word for value in self.values(key) for word in shlex.split(value)]

    def texts(self, kind):
        return [(form, joined(lines)) for name, form, lines in self.sections if name == kind]


def joined(lines):
    return "\n".join(lines).strip("\n")


def read_cases(path):
    cases = []
    for line in path.read_text().split("\n"):
        if line.startswith("== "):
            cases.append(Case(f"{path.stem}: {line[3:]}"))
        elif cases:
            cases[-1].add(line)
    return cases


def parameters():
    for path in sorted((REPOSITORY / "tests" / "trace").glob("*.bt-cases")):
        for case in read_cases(path):
            runs_in_guests = set(case.words("needs")) & (GUEST_NEEDS | {"kernel"})
            yield pytest.param(
                case,
                id=("guest only, " if set(case.words("needs")) & GUEST_NEEDS else "") + case.name,
                marks=[pytest.mark.kernel] if runs_in_guests else [],
            )


def version(text):
    return [int(number) for number in re.findall(r"\d+", text)[:2]]


def require(need):
    if need in GUEST_NEEDS:
        if not machine.IN_GUEST:
            pytest.skip(f"needs {need}: use scripts/guest")
    elif need.startswith("linux-"):
        if version(os.uname().release) < version(need):
            pytest.skip(f"needs {need}")
    elif need != "kernel":
        machine.require_programs(need)


def prepare(case, workdir, workload, spawn):
    for need in case.words("needs"):
        require(need)
    for words in map(shlex.split, case.values("workload")):
        sources = [word for word in words if not word.startswith("-")]
        workload(*sources, flags=[word for word in words if word.startswith("-")])
    for name, text in case.texts("file"):
        path = Path(workdir, name)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text + "\n")
    for command in case.values("before"):
        spawn("sh", "-c", command).finish()


def is_ready(tracer):
    has_said_so = "Attached " in tracer.stderr or '"attached_probes"' in tracer.stdout
    return has_said_so or tracer.returncode is not None


def compare(form, expected, output):
    output = output.strip("\n")
    lines = [line for line in expected.split("\n") if line]
    if form == "matches":
        assert re.fullmatch(expected, output), output
    elif form == "has":
        assert [line for line in lines if line not in output] == [], output
    elif form == "lacks":
        assert [line for line in lines if line in output] == [], output
    else:
        assert output == expected


def check(case, tracing_command, spawn):
    tracer = spawn(
        *tracing_command,
        *("-e", joined(case.script)),
        *(word for command in case.values("command") for word in ("-c", command)),
        *case.words("arguments"),
        env=dict(word.split("=", 1) for word in case.words("environment")),
    )
    if case.values("after"):
        wait_until(lambda: is_ready(tracer), f"the probes of {tracer}")
        for command in case.values("after"):
            spawn("sh", "-c", command).finish()
        tracer.signal(signal.SIGINT)
    tracer.finish(int(*case.values("status")))

    for form, expected in case.texts("stdout"):
        compare(form, expected, tracer.stdout)
    for form, expected in case.texts("stderr"):
        compare(form, expected, tracer.stderr)
    if not case.texts("stderr") and not ORACLE:
        compare("lacks", "ERROR\nWARNING", tracer.stderr)


@machine.needs_bpf
@pytest.mark.parametrize("case", parameters())
def test_script(case, binary, workdir, workload, spawn):
    assert case.texts("stdout") or case.texts("stderr"), "the case expects nothing"
    prepare(case, workdir, workload, spawn)
    check(case, ORACLE or [binary, "trace"], spawn)
