"""`hotline diff`: on stacks whose changes are known, on simulated runs, and on real ones."""

import json
import random
from collections import Counter
from xml.etree import ElementTree

import pytest
from browser import FlamePage, middle
from machine import needs_sampling
from test_report import SAMPLE
from test_report_svg import SVG
from workloads import BURN_MS

BEFORE = {"main;parse": 300, "main;walk;visit": 300, "main;old": 100, "main;same": 300}
AFTER = {"main;parse": 1000, "main;walk;visit": 300, "main;new": 100, "main;same": 600}


@pytest.fixture
def diff(hotline, workdir):
    """Compares two sets of stacks, or two texts."""

    def run(before, after, *options, status=0):
        for name, stacks in ("before", before), ("after", after):
            if isinstance(stacks, dict):
                text = "".join(f"app;{stack} {weight}\n" for stack, weight in stacks.items())
            else:
                text = stacks
            (workdir / name).write_text(text)
        return hotline.run("diff", "before", "after", *options, status=status)

    return run


def rows(process):
    return {row["name"]: row for row in json.loads(process.stdout)["functions"]}


def changed(process):
    return {name for name, row in rows(process).items() if row["self"]["significant"]}


def perf_script(samples, event="cycles"):
    """Each sample is a function and a period."""
    return "".join(
        f"app 7 {1 + i / 1000:.6f}: {period} {event}:\n\t400 {name} (/bin/app)\n\n"
        for i, (name, period) in enumerate(samples)
    )


def test_shares_are_compared_and_not_counts(diff):
    found = rows(diff(BEFORE, AFTER, "--format", "json"))

    assert {name: row["self"]["change"] for name, row in found.items()} == pytest.approx(
        {"parse": 20, "visit": -15, "old": -10, "new": 5, "walk": 0, "same": 0, "main": 0}
    )
    assert found["walk"]["total"]["change"] == pytest.approx(-15)
    assert list(found)[:5] == ["parse", "visit", "old", "new", "walk"]


def test_text_marks_what_is_within_noise(diff):
    lines = [line.split() for line in diff(BEFORE, AFTER).stdout.splitlines()]
    short = diff({"a": 3, "b": 7}, {"a": 5, "b": 5}).stdout

    assert ["30.00%", "50.00%", "+20.00", "+20.00", "parse"] in lines
    assert ["30.00%", "30.00%", "0.00", "~", "0.00", "~", "same"] in lines
    assert "+20.00 ~" in short
    assert "No function changed beyond noise" in short


def test_folded_has_two_columns_with_one_sum(diff):
    assert diff(BEFORE, AFTER, "--format", "folded").stdout == (
        "app;main;new 0 100\n"
        "app;main;old 200 0\n"
        "app;main;parse 600 1000\n"
        "app;main;same 600 600\n"
        "app;main;walk;visit 600 300\n"
    )
    assert diff({"a": 1, "b": 3}, {"a": 1}, "-f", "folded").stdout == "app;a 0.25 1\napp;b 0.75 0\n"


def test_svg_is_red_for_growth_and_blue_for_decline(diff, tab, workdir):
    picture = diff(BEFORE, AFTER, "--format", "svg").stdout
    titles = [title.text for title in ElementTree.fromstring(picture).iter(f"{SVG}title")]
    (workdir / "diff.svg").write_text(picture)
    (workdir / "diff.svg").chmod(0o644)
    tab.open(workdir / "diff.svg")
    redness = tab.evaluate(
        "Object.fromEntries(Array.from(document.querySelectorAll('#frames g'), g => {"
        "const [r, , b] = getComputedStyle(g.querySelector('rect')).fill.match(/\\d+/g);"
        "return [g.querySelector('text').textContent, Math.trunc((r - b) / 40)]}))"
    )

    assert "parse (30.00% to 50.00%, +20.00 points)" in titles
    assert {name for name, red in redness.items() if red > 0} == {"parse", "new"}
    assert {name for name, red in redness.items() if red < 0} == {"walk", "visit", "old"}
    assert FlamePage(tab).share("old") == 0.05


def test_html_gives_both_shares(diff, tab, workdir):
    diff(BEFORE, AFTER, "--format", "html", "-o", "diff.html")
    (workdir / "diff.html").chmod(0o644)
    tab.open(workdir / "diff.html")
    page = FlamePage(tab)

    tab.hover(*middle(page.frames()["visit"]))
    assert page.text("figures") == "30.00% to 15.00%, -15.00 points"
    tab.press("/", *"parse|new")
    assert page.text("matched") == "Matched: 30.00% to 55.00%"
    assert tab.evaluate("document.querySelector('td.more').textContent") == "+20.00"


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("parse", "parse.isra.0"),
        ("parse.part.1", "parse.constprop.0.isra.0.cold"),
        ("parse.llvm.123", "parse.llvm.456"),
        ("f(int) [clone .isra.0] [clone .cold]", "f(int)"),
        ("a::b::h0123456789abcdef", "a::b::hfedcba9876543210"),
        ("main;parse_[i]", "main;parse"),
        ("[libz.so.1.2+0x10]", "[libz.so.1.3+0x20]"),
        ("[app-1+0x10]", "[app-2+0x20]"),
    ],
)
def test_the_same_code_is_matched_across_builds(diff, before, after):
    assert changed(diff({before: 500}, {after: 500}, "-f", "json")) == set()


@pytest.mark.parametrize(
    ("before", "after"),
    [("read", "read_[k]"), ("main.func1.1", "main.func1.2"), ("x.partial", "x"), ("f(int)", "f()")],
)
def test_other_code_is_kept_apart(diff, before, after):
    assert len(json.loads(diff({before: 5}, {after: 5}, "-f", "json").stdout)["functions"]) == 2


def test_a_renamed_program_keeps_its_stacks(diff):
    result = diff("app-1;main 5\n", "app-2;main 5\n", "--format", "folded")

    assert result.stdout == "app-2;main 5 5\n"
    assert "threads 'app-1' and 'app-2' are taken to be the same" in result.stderr


def test_unnamed_code_keeps_its_offset_in_one_build(hotline):
    result = hotline.run("diff", SAMPLE, "-", "--format", "json", stdin=SAMPLE.read_bytes())

    assert rows(result)["[app+0xbeef]"]["self"]["after"] == pytest.approx(10)
    assert changed(result) == set()
    assert "standard input: 3 samples were lost" in result.stdout


def test_filters_apply_to_both(hotline):
    result = hotline.run("diff", SAMPLE, SAMPLE, "-f", "json", "--thread", "app", "--from", "0.3")
    blend = rows(result)["blend"]["self"]

    assert (blend["before"], blend["after"]) == pytest.approx((40, 40))


@pytest.mark.parametrize(
    ("after", "options", "status", "words"),
    [
        (perf_script([("f", 1)], "faults"), [], 1, "record both with the same -e"),
        (perf_script([("f", 1)] * 2, "faults") + perf_script([("f", 1)]), [], 1, "--event cycles"),
        (perf_script([("f", 1)], "faults"), ["-e", "cycles"], 1, "after: "),
        (perf_script([("f", 1)]), ["--from", "1m"], 1, "before has nothing to compare"),
        ("", ["--fail-above", "much"], 2, "a number from 0 to 100"),
        ("", ["third"], 2, "two files"),
        ("", ["-o", "after"], 1, "would overwrite"),
    ],
)
def test_what_cannot_be_compared_names_the_fix(diff, after, options, status, words):
    assert words in diff(perf_script([("f", 1)]), after, *options, status=status).stderr


def test_modifiers_do_not_make_another_event(diff):
    result = diff(perf_script([("f", 1)], "cycles:u"), perf_script([("f", 1)], "cycles:P"))

    assert "'cycles:u' and 'cycles:P' are taken to be the same" in result.stdout


def test_gate_fires_above_its_limit_and_still_writes_the_report(diff):
    result = diff(BEFORE, AFTER, "--fail-above", "19.5%", status=1)

    assert "parse grew: self 30.00% to 50.00%" in result.stderr
    assert "+20.00" in result.stdout
    assert diff(BEFORE, AFTER, "--fail-above", "20.5").stderr == ""


def test_gate_says_when_the_runs_are_too_short_to_tell(diff):
    assert "within noise" in diff({"a": 3, "b": 7}, {"a": 5, "b": 5}, "--fail-above", "5").stderr


def test_gate_sees_growth_that_is_spread_over_callees_but_not_a_new_wrapper(diff):
    before = {f"main;load;step{i}": 100 for i in range(20)} | {"main;rest": 8000}
    slower = {f"main;load;step{i}": 200 for i in range(20)} | {"main;rest": 8000}
    wrapped = {f"wrapper;{stack}": weight for stack, weight in before.items()}

    assert "load grew: total" in diff(before, slower, "--fail-above", "5", status=1).stderr
    diff(before, wrapped, "--fail-above", "0")


def test_one_heavy_sample_is_no_finding(diff):
    steady = [("a", 1000), ("b", 1001)] * 500
    one = [*steady, ("wait", 300_000)]
    many = steady + [("wait", 1000)] * 300

    assert changed(diff(perf_script(steady), perf_script(one), "-f", "json")) == set()
    assert "wait" in changed(diff(perf_script(steady), perf_script(many), "-f", "json"))


def simulate(chance, samples, spread, slower=1, period=1):
    """A run of 300 functions, each of whose costs varies. The third is `slower` times as dear."""
    costs = [chance.lognormvariate(0, spread) / rank for rank in range(1, 301)]
    costs[2] *= slower
    counts = Counter(chance.choices(range(300), costs, k=samples))
    return {f"main;f{i}": count * period for i, count in counts.items()}


@pytest.mark.parametrize(
    ("sizes", "spread", "period"),
    [
        ((2000, 2000), 0, 1),
        ((100, 30000), 0, 1),
        ((30000, 30000), 0.05, 1),
        ((30000, 30000), 0.2, 1),  # far above the least that is assumed
        ((1000, 1000), 0, 1001001),  # folded stacks that hold periods
    ],
)
def test_false_alarms_are_rare(diff, sizes, spread, period):
    chance = random.Random(1)
    pairs = [[simulate(chance, size, spread, period=period) for size in sizes] for _ in range(30)]

    # At 1% for each pair, more than two in thirty has a chance of 0.3%.
    assert sum(bool(changed(diff(*pair, "-f", "json"))) for pair in pairs) <= 2


def test_a_doubled_function_is_found_among_hundreds(diff):
    chance = random.Random(2)

    for _ in range(10):
        pair = simulate(chance, 10000, 0.05), simulate(chance, 10000, 0.05, slower=2)
        assert "f2 grew" in diff(*pair, "--fail-above", "2", status=1).stderr


@needs_sampling
def test_gate_tells_a_real_regression_from_another_run(hotline, workload):
    first = workload("chores.c", name="first")
    second = workload("chores.c", name="second", flags=["-g", "-Wl,--build-id=md5"])
    rounds = 4 * BURN_MS
    hotline.record("--", first, rounds, 1, output="base")
    hotline.record("--", second, 2 * rounds, 1, output="longer")
    hotline.record("--", second, rounds, 4, output="slower")

    hotline.run("diff", "base", "longer", "--fail-above", "5")
    slower = hotline.run("diff", "base", "slower", "--fail-above", "5", "-f", "json", status=1)
    assert rows(slower)["sort"]["total"]["significant"]
