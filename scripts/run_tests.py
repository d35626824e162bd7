"""Runs the unit, script, system and web tests, and adds up their results.

usage: run_tests.py BUILD [unit | system | web] [OPTIONS OF PYTEST OR PLAYWRIGHT]...

With CI=true, a skipped test fails the run unless .ci/expected-skips lists it.
"""

import os
import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from pathlib import Path
from xml.etree import ElementTree

TOP = Path(__file__).resolve().parent.parent
UNIT_TIMEOUT_SECONDS = 300
CMOCKA_VERDICT = re.compile(r"^\[ +(OK|FAILED|SKIPPED) +\] (\w+)$", re.MULTILINE)


@dataclass
class Results:
    """Tests by outcome, each named `FILE::TEST`."""

    passed: list[str] = field(default_factory=list)
    failed: list[str] = field(default_factory=list)
    skipped: list[str] = field(default_factory=list)


def add_cmocka_output(results: Results, program: str, output: str, status: int) -> None:
    # cmocka names failed and skipped tests twice.
    verdicts = {name: verdict for verdict, name in CMOCKA_VERDICT.findall(output)}
    outcomes = {"OK": results.passed, "FAILED": results.failed, "SKIPPED": results.skipped}
    for name, verdict in verdicts.items():
        outcomes[verdict].append(f"{program}::{name}")
    if status != 0 and "FAILED" not in verdicts.values():
        results.failed.append(f"{program} (exit status {status})")
    elif not verdicts:
        results.failed.append(f"{program} (ran no test)")


def run_unit_tests(results: Results, build: Path) -> None:
    for source in sorted(TOP.glob("tests/unit/*_test.c")):
        run = subprocess.run(
            ["timeout", str(UNIT_TIMEOUT_SECONDS), str(build / "tests" / source.stem)],
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            errors="replace",
            check=False,
        )
        failures = len(results.failed)
        add_cmocka_output(results, source.stem, run.stdout, run.returncode)
        has_failed = len(results.failed) > failures
        if has_failed or "SKIPPED" in run.stdout:
            print(run.stdout, end="")
        print(f"{source.stem}: {'FAILED' if has_failed else 'ok'}", flush=True)


def add_junit_report(results: Results, report: str) -> None:
    for case in ElementTree.fromstring(report).iter("testcase"):
        file = case.get("classname", "").removesuffix(".spec.ts").rpartition(".")[2]
        name = f"{file}::{case.get('name')}"
        if case.find("failure") is not None or case.find("error") is not None:
            results.failed.append(name)
        elif case.find("skipped") is not None:
            results.skipped.append(name)
        else:
            results.passed.append(name)


def run_reporting(results: Results, folder: str, command: Callable[[Path], list[str]]) -> None:
    """`command` is given the path at which to write a JUnit report."""
    failures = len(results.failed)
    with tempfile.TemporaryDirectory() as scratch:
        report = Path(scratch, "report.xml")
        status = subprocess.call(command(report), cwd=TOP / folder)
        if report.exists():
            add_junit_report(results, report.read_text())
    if status != 0 and len(results.failed) == failures:
        results.failed.append(f"{folder} (exit status {status})")


def run_pytest(results: Results, folder: str, options: list[str]) -> None:
    pytest = [sys.executable, "-B", "-m", "pytest", "-p", "no:cacheprovider", "-rfEs"]
    run_reporting(results, folder, lambda report: [*pytest, f"--junitxml={report}", *options])


def run_playwright(results: Results, options: list[str]) -> None:
    if not shutil.which("chromium"):
        print("the web page's tests need Chromium: scripts/install-packages browser")
        results.skipped.append("web::all")
        return
    playwright = ["node_modules/.bin/playwright", "test", "--reporter=list,junit", *options]
    run_reporting(
        results,
        "web",
        lambda report: ["env", f"PLAYWRIGHT_JUNIT_OUTPUT_FILE={report}", *playwright],
    )


def fail_unexpected_skips(results: Results, listing: str, environment: str) -> None:
    rows = [line.partition("#")[0].split() for line in listing.splitlines()]
    patterns = [row[1] for row in rows if row and row[0] == environment]
    for name in list(results.skipped):
        if not any(fnmatchcase(name, pattern) for pattern in patterns):
            results.skipped.remove(name)
            results.failed.append(f"{name} (skipped, and not in .ci/expected-skips)")


def main(arguments: list[str]) -> int:
    build, *options = arguments
    only = options.pop(0) if options[:1] in (["unit"], ["system"], ["web"]) else None
    results = Results()
    if only in (None, "unit"):
        run_unit_tests(results, Path(build))
    if only is None:
        run_pytest(results, "tests/scripts", ["-q"])
    if only in (None, "system"):
        run_pytest(results, "tests/system", options)
    if only == "web" or (only is None and not options):
        run_playwright(results, options)
    if os.environ.get("CI") == "true":
        environment = "guest" if os.environ.get("HOTLINE_GUEST") else "host"
        fail_unexpected_skips(results, (TOP / ".ci/expected-skips").read_text(), environment)
    for name in results.failed:
        print(f"failed: {name}")
    print(
        f"{len(results.passed)} passed, {len(results.failed)} failed, "
        f"{len(results.skipped)} skipped"
    )
    return 1 if results.failed or not results.passed else 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
