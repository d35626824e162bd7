"""The views of `hotline top` on a recording, against `hotline report` and the workload's source."""

import base64
import re

import machine
import pytest
import workloads
from harness import weight
from tmux import (
    BACKSPACE,
    CTRL_U,
    DOWN,
    ENTER,
    ESC,
    LEFT,
    PAGE_DOWN,
    PAGE_UP,
    RIGHT,
    UP,
    WHEEL_DOWN,
    WHEEL_UP,
    click,
    hover,
)

pytestmark = machine.needs_sampling

HOTTEST = workloads.line_of("scene.c", "hottest line")
MANGLED = "space::Box<int>::size"
TRUE_COLOUR = {"COLORTERM": "truecolor"}


def share(part, whole):
    return f"{100 * part / whole:.1f}%"


def colour_before(terminal, pattern):
    codes = terminal.wait_for(rf"38;2;(\d+);(\d+);(\d+)m(?:\x1b\[\d+m)*{pattern}", "-e")
    return tuple(map(int, codes.groups()))


def test_the_flat_profile_agrees_with_the_report(viewer, scene):
    whole = weight(scene.stacks())
    assert viewer.samples() == whole
    viewer.wait_for(rf"^>.* █{{12}} .* hot_leaf  scene.c:{HOTTEST}\n.* {MANGLED}")
    viewer.wait_for(r"^ ● scene [\d.]+%  ● kernel")
    for name in ["hot_leaf", "recurse", "main"]:
        row = scene.function(name)
        figures = rf"{share(row['self'], whole)} .* {row['self']:,} +{share(row['total'], whole)}"
        viewer.select_function(name).wait_for(rf"^> *{figures}  ● {name}")


def test_rows_are_walked_by_keys_and_mouse(viewer):
    moves = [("j", 4), (DOWN, 5), (WHEEL_DOWN, 6), ("k", 5), (UP, 4), (WHEEL_UP, 3)]
    for key, y in [*moves, (click(9, 7), 7), (PAGE_UP, 3), ("j", 4), ("g", 3)]:
        viewer.press(key).wait_for(rf"\A(.*\n){{{y}}}>")
    viewer.resize(100, 8)
    for away in ["G", PAGE_DOWN]:
        viewer.press(away).wait_for_no("hot_leaf")
        viewer.press("g").wait_for("^>.* hot_leaf")


def test_heat_the_kernel_and_the_parts_of_a_name_have_colours(terminal, scene):
    terminal.top("scene.rec", env=TRUE_COLOUR).wait_for_view("functions")
    bars = ["█{12}", r" \d\d\.\d% █{3,6}[^█]", r" +\d\.\d%"]
    hot, warm, cool = (colour_before(terminal, bar) for bar in bars)
    assert hot[0] > 1.5 * hot[1] and warm[0] > warm[1] > 1.5 * warm[2] and cool[1] > cool[0]
    red, green, blue = colour_before(terminal, "kernel")
    assert blue > red > green
    assert colour_before(terminal, "space") != colour_before(terminal, "int\x1b")


def test_callers_and_callees_agree_with_the_stacks(viewer, scene):
    def row(relation, name, *calls):
        count = weight(stack for stack in scene.stacks() if stack.has_calls(*calls))
        return rf"^.{relation} .* {count:,} +{name} "

    viewer.press("c").wait_for(row("caller", "wide", "wide", "hot_leaf"))
    viewer.wait_for(row("caller", "recurse", "recurse", "hot_leaf"))
    viewer.press("/recurse", ENTER).wait_for_no(" wide ")
    viewer.press("k", ENTER, ESC).wait_for(row("caller", "narrow", "narrow", "recurse"))
    viewer.wait_for(row("callee", "recurse", "recurse", "recurse"))
    viewer.wait_for(row("callee", "hot_leaf", "recurse", "hot_leaf"))


def test_the_source_opens_at_the_hottest_line(viewer, scene):
    pattern = r"^. *([\d.]+)% .* {} .*BURN.*{} line"
    hottest = viewer.press("s").wait_for(pattern.format(HOTTEST, "hottest"))
    cooler = viewer.wait_for(pattern.format(HOTTEST - 1, "cooler"))
    assert hottest[0].startswith(">")
    assert float(hottest[1]) > 2 * float(cooler[1])
    expected = 100 * scene.function("hot_leaf")["self"] / weight(scene.stacks())
    assert float(hottest[1]) + float(cooler[1]) == pytest.approx(expected, abs=2)
    viewer.press("/usleep", ENTER, "n").wait_for("^>.*usleep")


def test_one_thread_narrows_the_views_and_what_is_saved(viewer, scene, hotline):
    count = weight(stack for stack in scene.stacks() if stack.thread == "sidekick")
    viewer.press("T").wait_for("All threads")
    tid = viewer.press("/sidek", ENTER).wait_for(r"^>.* (\d+)  sidekick")[1]
    viewer.press(ENTER).wait_for(f"thread {tid} only")
    assert "hot_leaf" not in viewer.wait_for_view("functions")
    assert "wide" not in viewer.press("f").wait_for_view("flame")
    viewer.press("w", CTRL_U, "one.rec", ENTER).wait_for("saved")
    saved = hotline.open("one.rec").stacks()
    assert saved == scene.stacks("--thread", tid) and weight(saved) >= count > 0
    viewer.press("T", "g", ENTER).wait_for("▏wide")


def test_the_flame_is_sized_by_share_with_the_hottest_leftmost(viewer, scene):
    viewer.press("f").wait_for_view("flame")
    (wide_x, wide_y), (narrow_x, narrow_y) = viewer.place("▏wide"), viewer.place("▏narrow")
    assert (wide_x, wide_y) == (0, narrow_y) == (0, viewer.place("▏main")[1] + 1)
    assert narrow_x == round(100 * scene.function("wide")["total"] / weight(scene.stacks()))


def test_a_function_has_one_warm_fill_wherever_it_is(terminal, scene):
    terminal.top("scene.rec", env=TRUE_COLOUR).wait_for_view("functions")
    terminal.press("f").wait_for_view("flame")
    fills = re.findall(r"48;2;(\d+);(\d+);(\d+)m▏hot_leaf", terminal.text("-e"))
    assert len(fills) == 2 and fills[0] == fills[1]
    assert int(fills[0][0]) > int(fills[0][1]) > int(fills[0][2])


def test_the_flame_is_walked_zoomed_and_reset(viewer):
    viewer.press("f").wait_for("^>all")
    viewer.press(click(*viewer.place("▏main"))).wait_for(">main")
    for keys in ["jlhk", (DOWN, RIGHT, LEFT, UP)]:
        for key, name in zip(keys, ["wide", "narrow", "wide", "main"], strict=True):
            viewer.press(key).wait_for(f">{name}")
    viewer.press("jl", ENTER).wait_for(r"\A.*\n.*\n>narrow *\n▏recurse(?s:.*)zoomed")
    viewer.press(ESC).wait_for(r"▏wide +>narrow")
    viewer.press(ENTER).wait_for("zoomed")
    viewer.press("r").wait_for("^>all")
    viewer.press(ESC).wait_for_view("functions")


def test_hovering_over_a_block_breaks_it_down(viewer, scene):
    row, whole = scene.function("wide"), weight(scene.stacks())
    total = share(row["total"], whole)
    viewer.press("f").press(hover(*viewer.place("▏wide")))
    viewer.wait_for(f"total {row['total']:,} samples, {total} of view, {total} of all")
    depth = max(scene.through("wide"), key=lambda stack: stack.weight).frames.index("wide") + 1
    viewer.wait_for(rf"self {row['self']}, fan-out \d, depth {depth}")
    viewer.wait_for(r"│ scene  scene.c:\d+")
    viewer.wait_for(rf"│ +[\d.]+% █+.* hot_leaf.*\n.*│ +[\d.]+% █+.* {MANGLED}")
    viewer.press(hover(0, 26)).wait_for_no("fan-out")
    viewer.press(click(*viewer.place("▏wide")), ENTER, hover(3, 2))
    viewer.wait_for(f"100.0% of view, {total} of all")


def test_search_takes_a_regular_expression_in_every_view(viewer, scene):
    viewer.press("/^(wide|narrow)$", ENTER).wait_for(r"\(2 of \d+\)")
    matched = scene.function("wide")["total"] + scene.function("narrow")["total"]
    viewer.press("f").wait_for(f"{share(matched, weight(scene.stacks()))} matched")
    viewer.press("n").wait_for(">wide")
    viewer.press("t").wait_for_view("stream")
    marked = viewer.text("-e").split("\n")[2:-3]
    viewer.press(ESC).wait_for_no("esc clears")
    assert viewer.text("-e").split("\n")[2:-3] != marked
    viewer.press("t", "/size(x").wait_for("No function matches(?s:.*)as plain text")
    viewer.press(BACKSPACE * 2).wait_for(f"^>.*{MANGLED}")


def test_a_pattern_that_would_take_minutes_is_plain_text(viewer):
    for pattern in ["c" + "+" * 40, "((a{99}){99}){99}"]:
        viewer.press("/", pattern).wait_for(re.escape(pattern) + " +.as plain text")
        viewer.press(ESC).wait_for("hot_leaf")


def test_the_keys_that_switch_views(viewer):
    tour = [("t", "stream"), ("f", "flame"), ("t", "stream"), ("t", "functions"), ("t", "stream")]
    for key, title in [*tour, (ESC, "functions"), ("?", "help"), (ESC, "functions")]:
        viewer.press(key).wait_for_view(title)
    viewer.press("?").wait_for("freeze the view")


@pytest.mark.parametrize(
    ("options", "start"),
    [
        (["--repo", "me/svc"], "https://github.com/me/svc/blob/main"),
        (["--repo=https://git.example/a/b", "--rev=v1"], "https://git.example/a/b/blob/v1"),
    ],
)
def test_a_function_links_to_its_hottest_line(terminal, scene, options, start):
    url = f"{start}/workloads/scene.c#L{HOTTEST}".encode()
    copy = b"\x1b]52;c;" + base64.b64encode(url) + b"\a"
    link = re.compile(rb"\x1b]8;;" + re.escape(url) + rb"\x1b\\(\x1b\[[\d;]*m)*hot_leaf")
    terminal.top("scene.rec", *options, f"--strip={workloads.SOURCES.parent}/")
    terminal.wait_until(lambda: link.search(terminal.output()), "a link")
    terminal.press("o").wait_for("link copied")
    terminal.press("f").press(click(*terminal.place("▏hot_leaf")), "o")
    terminal.wait_until(lambda: terminal.output().count(copy) == 2, "two copies")


def test_a_path_outside_the_repository_gets_no_link(terminal, scene):
    terminal.top("scene.rec", "--repo=me/svc", "--strip=/elsewhere").wait_for_view("functions")
    terminal.press("o").wait_for("no link: --strip")
    terminal.wait_until(lambda: b"no link" in terminal.output(), "the output")
    assert b"\x1b]" not in terminal.output()


def test_a_recording_with_two_events_shows_each(terminal, hotline, workload):
    events = ["-e", "cpu-clock", "-e", "page-faults"]
    recording = hotline.record(*events, "--", workload("scene.c"), 100)
    terminal.top("test.rec").wait_for(rf"^ {recording.json()['samples']:,} samples of cpu-clock")
    faults = recording.json("--event", "page-faults")["samples"]
    terminal.press("e").wait_for(rf"^ {faults:,} samples of page-faults")
