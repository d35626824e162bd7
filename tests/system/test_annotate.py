"""`hotline annotate`: on a file whose lines are known, and on a real program."""

import json
import os

import pytest
from machine import needs_sampling
from test_report import SAMPLE
from workloads import BURN_MS, line_of


@pytest.fixture
def annotate(hotline):
    def run(*arguments, source=SAMPLE):
        return json.loads(hotline.run("annotate", source, *arguments, "-f", "json").stdout)

    return run


def write_source(path, count=30, mark="line"):
    """It is older than the recording."""
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(f"{mark} {number}\n" for number in range(1, count + 1)))
    os.utime(path, (0, 0))


def heat(annotation):
    return [
        (part["function"], part["file"], line["line"], line["self"], line["total"])
        for part in annotation["parts"]
        for line in part["lines"]
        if line["total"]
    ]


def texts(annotation):
    return [line["text"] for line in annotation["parts"][0]["lines"]]


def test_without_source_it_gives_file_line_and_share(hotline):
    shown = hotline.run("annotate", SAMPLE, "parse").stdout

    assert "/src/parse.c (no source)\n  Self   Total  Line\n30.00%  30.00%    10\n" in shown
    assert "--source-dir" in shown
    assert "3 samples were lost" in shown


def test_inlined_code_is_included_and_can_be_asked_for(annotate):
    render = annotate("render")
    blend = ("blend", "/src/blend.c", 7, 200, 200)

    assert (render["self"], render["inlined"], render["total"]) == (0, 200, 200)
    assert heat(render) == [("render", "/src/render.c", 20, 0, 200), blend]
    assert heat(annotate("blend")) == [blend]


@pytest.mark.parametrize(
    ("name", "own", "total"), [("walk", 100, 100), ("main", 0, 800), ("[app+0xbeef]", 100, 100)]
)
def test_a_function_with_no_lines_still_has_its_figures(annotate, name, own, total):
    annotation = annotate(name)

    assert heat(annotation) == [(name, "", 0, own, total)]
    assert "record a build with -g" in annotation["notices"][0]


def test_source_is_found_by_folder_and_by_map(annotate, workdir):
    write_source(workdir / "tree" / "parse.c", mark="top")
    write_source(workdir / "tree" / "src" / "parse.c")
    write_source(workdir / "moved" / "parse.c", mark="moved")

    assert texts(annotate("parse", "--source-dir", "tree")) == [f"line {n}" for n in range(7, 14)]
    assert texts(annotate("parse", "--path-map", "/src=moved", "-C", "1"))[0] == "moved 9"
    assert texts(annotate("parse", "--path-map", "/sr=moved")) == [None]


def test_source_that_may_have_changed_is_said_to(annotate, workdir):
    write_source(workdir / "parse.c", count=8)
    assert "shorter" in annotate("parse", "--source-dir", ".")["notices"][0]

    write_source(workdir / "parse.c")
    assert "parse.c" not in str(annotate("parse", "--source-dir", ".")["notices"])

    os.utime(workdir / "parse.c")
    assert "newer" in annotate("parse", "--source-dir", ".")["notices"][0]


def test_source_is_shown_as_text(hotline, annotate, workdir):
    (workdir / "parse.c").write_bytes(b"\n" * 9 + b"\tputs(\x1b[2J\xff%s);\r\n")
    shown = hotline.run("annotate", SAMPLE, "parse", "--source-dir", ".").stdout

    assert "10          puts(\\x1b[2J\\xff%s);\n" in shown
    assert texts(annotate("parse", "--source-dir", "."))[-1] == "\tputs(\\x1b[2J\\xff%s);"


def test_a_pipe_in_the_place_of_source_is_not_read(annotate, workdir):
    os.mkfifo(workdir / "parse.c")

    assert texts(annotate("parse", "--source-dir", ".", "--path-map", "/src=.")) == [None]


@pytest.fixture
def names(workdir):
    functions = [
        ("shape::Circle::area(int) const", "app"),
        ("shape::Square::area(int) const", "app"),
        ("shape::draw(area)", "app"),
        ("parse", "app"),
        ("parse.cold", "app"),
        ("init", "app"),
        ("init", "libz.so"),
    ]
    (workdir / "names").write_text(
        "".join(f"app 7 1.0: 1 cycles:\n\t400 {name} (/bin/{file})\n\n" for name, file in functions)
    )
    return "names"


@pytest.mark.parametrize(
    ("arguments", "name", "total"),
    [
        (["Circle::area"], "shape::Circle::area(int) const", 1),
        (["draw"], "shape::draw(area)", 1),
        (["parse"], "parse", 2),
        (["init", "--object", "libz.so"], "init", 1),
    ],
)
def test_a_name_need_not_be_whole(annotate, names, arguments, name, total):
    annotation = annotate(*arguments, source=names)

    assert (annotation["function"], annotation["total"]) == (name, total)


@pytest.mark.parametrize(
    ("arguments", "status", "words"),
    [
        (["area"], 1, ["several functions", "Circle::area", "Square::area"]),
        (["init"], 1, ["--object", "/bin/app", "/bin/libz.so"]),
        (["prase"], 1, ["no function 'prase'", "the closest: 'parse"]),
        (["circ"], 1, ["the closest: 'shape::Circle"]),
        (["zzzzzz"], 1, ["the hottest: "]),
        (["parse", "--path-map", "/src"], 2, ["FROM=TO"]),
        (["parse", "--source-dir", "gone"], 1, ["--source-dir gone"]),
        ([], 2, ["a file and a function"]),
    ],
)
def test_a_mistake_gets_the_closest_matches(hotline, names, arguments, status, words):
    said = hotline.run("annotate", names, *arguments, status=status).stderr

    assert [word for word in words if word not in said] == []


@needs_sampling
def test_the_hot_line_of_a_real_program(hotline, workload, annotate):
    recording = hotline.record("--", workload("inlined.c", flags=["-g"]), BURN_MS)
    annotation = annotate("host", source=recording.path)
    lines = [line for part in annotation["parts"] for line in part["lines"]]
    hottest = max(lines, key=lambda line: line["self"])

    assert hottest["line"] == line_of("inlined.c", "the hot line")
    assert "the hot line" in hottest["text"]
    assert annotation["total"] == recording.function("host")["total"]
    assert annotation["parts"][0]["function"] == "host"
