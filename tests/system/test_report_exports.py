"""pprof, speedscope, Firefox Profiler and HTML reports, each opened by its real reader."""

import base64
import gzip
import json
import os
import pty
import re
import shutil
import subprocess
from collections import Counter

import pytest
import viewers
from browser import FlamePage, middle
from machine import needs_sampling
from processes import wait_until
from test_report import FOLDED, SAMPLE
from test_report_svg import HOSTILE_NAME
from workloads import BURN_MS, line_of

# Self and total samples, from `describe_sample`.
APP = {
    "main": (0, 800),
    "parse": (300, 300),
    "render": (0, 200),
    "blend": (200, 200),
    "walk": (100, 100),
    "read": (0, 100),
    "sys_read": (100, 100),
    "[app+0xbeef]": (100, 100),
}
WORKER = {
    "[truncated]": (0, 50),
    "deep": (50, 50),
    "start": (0, 150),
    HOSTILE_NAME: (100, 100),
    "hot_loop": (50, 50),
}
EXPORTS = ["pprof", "speedscope", "firefox", "html"]


@pytest.fixture
def export(hotline, workdir):
    def write(format_name, *options, source=SAMPLE):
        path = workdir / f"profile.{format_name}"
        hotline.run("report", source, "--format", format_name, "-o", path, *options)
        path.chmod(0o644)
        return path

    return write


@pytest.fixture
def folded(workdir):
    """A source with no times."""
    (workdir / "stacks").write_text("app;main;parse 30\napp;main 10\n")
    return workdir / "stacks"


@pytest.mark.parametrize("format_name", EXPORTS)
def test_losses_and_cut_stacks_are_said(hotline, format_name):
    said = hotline.run("report", SAMPLE, "--format", format_name).stderr

    assert "3 samples were lost" in said
    assert "50 stacks (5.00%) did not reach the root" in said


def test_binary_output_is_refused_on_a_terminal(binary):
    ours, theirs = pty.openpty()
    command = [binary, "report", SAMPLE, "--format", "pprof"]
    result = subprocess.run(command, stdout=theirs, stderr=subprocess.PIPE, text=True, check=False)
    os.close(ours)
    os.close(theirs)

    assert result.returncode == 2
    assert "name a file with -o" in result.stderr


@pytest.fixture
def pprof(spawn, workdir):
    program = viewers.program("pprof")
    return lambda *arguments: spawn(program, *arguments, env={"HOME": str(workdir)}).finish().stdout


def pprof_top(pprof, path, *options):
    rows = re.findall(
        r"^ *(\d+) +\S+% +\S+% +(\d+) +\S+%  (.*?)(?: \(inline\))?$",
        pprof("-top", "-nodefraction=0", "-sample_index=samples", *options, path),
        re.MULTILINE,
    )
    return {name: (int(own), int(total)) for own, total, name in rows}


def test_pprof_reads_functions_and_threads(export, pprof):
    path = export("pprof")

    assert gzip.decompress(path.read_bytes())
    assert pprof_top(pprof, path) == APP | WORKER
    assert pprof_top(pprof, path, "-tagfocus=thread=worker") == WORKER
    assert pprof_top(pprof, path, "-tagfocus=tid=100") == APP


def test_pprof_reads_units_mappings_lines_and_losses(export, pprof):
    path = export("pprof")
    top = pprof("-top", "-lines", path)

    for fact in ("File: app", "Build ID: abc123", "Type: cpu-clock", "3 samples were lost"):
        assert fact in top
    assert re.search(r"Duration: 1s, Total samples = (1s|1000ms)", top)
    assert re.search(r"200ms .* blend /src/blend.c:7 \(inline\)", top)
    assert re.search(r"200ms .* render /src/render.c:20", top)
    assert "page-faults/count" in pprof("-raw", export("pprof", "--event", "page-faults"))


def test_pprof_reads_a_source_with_no_times_and_one_with_no_samples(export, pprof, folded):
    assert pprof_top(pprof, export("pprof", source=folded)) == {"main": (10, 40), "parse": (30, 30)}
    assert pprof_top(pprof, export("pprof", "--from", "1m")) == {}


def test_pprof_comes_back_as_it_went(hotline, export):
    assert hotline.run("report", export("pprof"), "--format", "folded").stdout == FOLDED


@needs_sampling
def test_pprof_reads_a_real_recording(hotline, workload, export, pprof):
    recording = hotline.record("--", workload("inlined.c", flags=["-g"]), BURN_MS)
    path = export("pprof", source=recording.path)
    hot = recording.function("inlined_inner")

    assert pprof_top(pprof, path)["inlined_inner"] == (hot["self"], hot["total"])
    assert f"inlined.c:{line_of('inlined.c', 'the hot line')}" in pprof("-top", "-lines", path)


def speedscope_threads(path):
    """For each thread: its unit, and its stacks in order with their weights."""
    content = json.loads(path.read_text())
    names = [frame["name"] for frame in content["shared"]["frames"]]
    return {
        thread["name"]: (
            thread["unit"],
            [
                (";".join(names[i] for i in stack), weight)
                for stack, weight in zip(thread["samples"], thread["weights"], strict=True)
            ],
        )
        for thread in content["profiles"]
    }


def test_speedscope_has_each_thread_in_order_of_time(export):
    threads = speedscope_threads(export("speedscope", "--from", "0.25", "--to", "0.85"))

    assert threads == {
        "app (100)": (
            "nanoseconds",
            [
                ("main;parse", 50e6),
                ("main;render;blend", 200e6),
                ("main;walk;walk;walk", 100e6),
                ("main;read;sys_read", 100e6),
                ("main;[app+0xbeef]", 100e6),
            ],
        ),
        "worker;1 (101)": ("nanoseconds", [("[truncated];deep", 50e6)]),
    }


@needs_sampling
def test_speedscope_shows_the_rounds_of_a_real_run(hotline, workload, export):
    recording = hotline.record("--", workload("split.c"), 5 * BURN_MS)
    threads = speedscope_threads(export("speedscope", source=recording.path))
    _, stacks = next(iter(threads.values()))
    phases = re.findall(r"main;(sixty|thirty|ten)", " ".join(stack for stack, _ in stacks))

    assert [name for i, name in enumerate(phases) if phases[i - 1 : i] != [name]] == 3 * [
        "sixty",
        "thirty",
        "ten",
    ]


@pytest.fixture
def speedscope(tab, workdir):
    """Opens a file as speedscope's own command does, and returns the text of its table."""
    folder = shutil.copytree(viewers.package("speedscope") / "dist" / "release", workdir / "app")

    def table(path):
        loader = workdir / "load.js"
        content = base64.b64encode(path.read_bytes()).decode()
        loader.write_text(f"speedscope.loadFileFromBase64('profile', '{content}')")
        loader.chmod(0o644)
        tab.open(folder / "index.html", fragment=f"#localProfilePath={loader}&view=sandwich")
        wait_until(lambda: "Symbol Name" in tab.evaluate("document.body.innerText"), "the table")
        wait_until(lambda: "main" in tab.evaluate("document.body.innerText"), "its rows")
        return " ".join(tab.evaluate("document.body.innerText").split())

    return table


def test_speedscope_opens_it(export, speedscope, folded):
    shown = speedscope(export("speedscope"))
    assert "app (100)" in shown
    assert "200.00ms (25%) 200.00ms (25%) blend" in shown
    assert "800.00ms (100%) 0.00ns (<0.01%) main" in shown

    assert "40 (100%) 10 (25%) main" in speedscope(export("speedscope", source=folded))


@pytest.fixture
def firefox(spawn, workdir):
    """Gives each thread's functions, as the Firefox Profiler's own command line sums them."""
    package = viewers.package("@firefox-devtools/profiler-cli")
    command = [viewers.program("node"), package / "dist" / "profiler-cli.js"]
    # Without the second it would ask a server for names.
    env = {"PROFILER_CLI_SESSION_DIR": str(workdir / "cli"), "PROFILER_CLI_NO_SYMBOLICATE": "1"}

    def run(*arguments, status=0):
        return spawn(*command, *arguments, "--session", "test", env=env).finish(status)

    def ask(*arguments):
        return json.loads(run(*arguments, "--json").stdout)

    def functions(path):
        # On a busy machine it gives up on its daemon, which carries on.
        loading = run("load", path, status=None)
        assert loading.returncode == 0 or "still starting" in loading.stderr
        wait_until(lambda: run("thread", "list", status=None).returncode == 0, "the daemon")
        return {
            thread["name"]: {
                row["name"]: (row["selfSamples"], row["totalSamples"])
                for row in ask("thread", "functions", "--thread", thread["threadHandle"])[
                    "functions"
                ]
            }
            for thread in ask("thread", "list")["threads"]
        }

    yield functions
    run("stop", status=None)


def test_firefox_profiler_opens_it(export, firefox):
    assert firefox(export("firefox")) == {"app": APP, "worker;1": WORKER}


def test_firefox_profiler_weighs_a_source_with_no_times(export, firefox, folded):
    threads = firefox(export("firefox", source=folded))

    assert threads == {"app": {"main": (10, 40), "parse": (30, 30)}}


def test_firefox_profiler_opens_a_selection_with_no_samples(export, firefox):
    assert firefox(export("firefox", "--from", "1m")) == {"[unknown]": {}}


def test_firefox_profile_has_times_lines_kinds_and_losses(export):
    content = json.loads(export("firefox").read_text())
    thread = content["threads"][0]
    frames = thread["frameTable"]
    names = [content["shared"]["stringArray"][i] for i in thread["funcTable"]["name"]]
    kinds = [category["name"] for category in content["meta"]["categories"]]
    by_name = {
        names[function]: (frames["line"][i], frames["inlineDepth"][i], kinds[frames["category"][i]])
        for i, function in enumerate(frames["func"])
    }

    assert content["meta"]["interval"] == 1
    assert thread["samples"]["time"] == list(range(800))
    assert by_name["blend"] == (7, 1, "Inlined")
    assert by_name["sys_read"] == (None, 0, "Kernel")
    assert "3 samples were lost" in str(content["meta"]["extra"])


def test_html_loads_nothing_and_names_stay_text(hotline, workdir, tab):
    name = "</script><img src=x onerror=document.title=1></title>&amp"
    (workdir / "stacks").write_text(f"{name};{name} 1\n")
    hotline.run("report", "stacks", "--format", "html", "-o", "page.html")
    (workdir / "page.html").chmod(0o644)
    tab.open(workdir / "page.html")
    tags = Counter(tab.evaluate("Array.from(document.querySelectorAll('*'), e => e.localName)"))
    policy = tab.evaluate("document.querySelector('meta[http-equiv]').content")

    assert (tags["script"], tags["img"], tags["link"]) == (2, 0, 0)
    assert column(tab, 2) == [name]
    assert name in FlamePage(tab).frames()
    assert policy.startswith("default-src 'none'")
    assert "unsafe" not in policy


def column(tab, index):
    return tab.evaluate(
        f"Array.from(document.querySelector('tbody').rows, r => r.cells[{index}].textContent)"
    )


@pytest.fixture
def page(export, tab):
    tab.open(export("html"))
    return FlamePage(tab)


def test_html_zooms_and_searches_the_graph_and_the_table(page):
    assert "3 samples were lost" in page.tab.evaluate("document.body.innerText")

    page.tab.click(*middle(page.frames()["start"]))
    assert page.share(HOSTILE_NAME) == 2 / 3

    page.tab.press("Escape", "/", *"^wa|read$", "Enter")
    assert page.text("matched") == "Matched: 20.00% of all"
    assert set(column(page.tab, 2)) == {"walk", "read", "sys_read"}

    page.tab.press("Escape", "ArrowUp", "ArrowUp", "ArrowDown", "ArrowDown")
    assert page.text("name") == "main"
    assert len(column(page.tab, 2)) == len(APP | WORKER) - 1  # a cut is no function


def test_html_table_sorts_and_finds_a_function_in_the_graph(page):
    assert column(page.tab, 2)[:2] == ["parse", "blend"]

    page.tab.click(*middle(page.box("th:nth-child(2)")))
    assert column(page.tab, 1)[:2] == ["80.00%", "30.00%"]

    page.tab.click(*middle(page.box("td.name button")))
    assert set(page.frames(".match")) == {"main"}

    page.tab.press("Escape")
    page.tab.click(*middle(page.box("th:nth-child(2)")))
    assert column(page.tab, 1)[0] == "5.00%"


def test_html_of_no_samples_says_so(export, tab):
    tab.open(export("html", "--from", "1m"))

    assert "no samples pass the filters" in tab.evaluate("document.body.innerText")
    assert column(tab, 2) == []


def test_html_follows_the_colour_scheme(page):
    def brightness(scheme):
        features = [{"name": "prefers-color-scheme", "value": scheme}]
        page.tab.call("Emulation.setEmulatedMedia", features=features)
        colour = page.tab.evaluate("getComputedStyle(document.body).backgroundColor")
        return sum(map(int, re.findall(r"\d+", colour))) / 3

    assert brightness("dark") < 64
    assert brightness("light") > 192
