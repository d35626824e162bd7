"""The flame graph: as plain XML, and in a real browser."""

import re
from xml.etree import ElementTree

import pytest
from browser import FlamePage, middle
from test_report import SAMPLE

SVG = "{http://www.w3.org/2000/svg}"
GRAPH_WIDTH = 1180
HOSTILE_NAME = r'</script]]\x1b[2J\xff&"'


@pytest.fixture
def picture(hotline, workdir):
    hotline.run("report", SAMPLE, "--format", "svg", "-o", "flame.svg")
    (workdir / "flame.svg").chmod(0o644)
    return workdir / "flame.svg"


def test_picture_is_whole_without_scripts_or_other_files(picture):
    root = ElementTree.parse(picture).getroot()
    frames = {
        frame.find(f"{SVG}title").text.rpartition(" (")[0]: frame
        for frame in root.find(f"{SVG}g[@id='frames']")
    }

    for name, share, kind in [
        ("parse", 0.3, "native"),
        ("blend_[i]", 0.2, "inlined"),
        ("sys_read_[k]", 0.1, "kernel"),
        ("hot_loop", 0.05, "generated"),
        ("[truncated]", 0.05, "cut"),
        (HOSTILE_NAME, 0.1, "native"),
    ]:
        width = float(frames[name].find(f"{SVG}rect").get("width"))
        assert width == pytest.approx(share * GRAPH_WIDTH, abs=0.1)
        assert kind in frames[name].get("class").split()
    assert frames["parse"].find(f"{SVG}text").text == "parse"
    assert len(root.findall(f".//{SVG}script")) == 1
    assert not re.search(r"href|url\(|@import|src=", picture.read_text())


@pytest.fixture
def page(picture, tab):
    tab.open(picture)
    return FlamePage(tab)


def test_browser_shows_details_and_zooms_by_mouse(page):
    assert page.share("parse") == 0.3

    page.tab.hover(*middle(page.frames()["blend"]))
    assert page.text("name") == "blend"
    assert page.text("figures") == "200 samples, 20.00% of all, self 20.00%, app, inlined"

    page.tab.click(*middle(page.frames()["start"]))
    assert page.share(HOSTILE_NAME) == 2 / 3
    assert "parse" not in page.frames()

    page.tab.click(*middle(page.box("#reset")))
    assert page.share("parse") == 0.3


def test_browser_searches_and_zooms_by_keyboard(page):
    page.tab.press("/", *"^wa|read$", "Enter")
    assert page.text("matched") == "Matched: 20.00% of all"  # nested matches count once
    assert set(page.frames(".match")) == {"walk", "read", "sys_read"}

    page.tab.press("Escape", "/", *"[app+", "Enter")  # no valid pattern
    assert set(page.frames(".match")) == {"[app+0xbeef]"}

    page.tab.press("Escape", "ArrowDown", "ArrowDown", "ArrowDown", "ArrowRight", "Enter")
    assert page.text("matched") == ""
    assert page.text("name") == "read"
    assert page.share("sys_read") == 1

    page.tab.press("Backspace")
    assert page.share("parse") == 3 / 8

    page.tab.press("Escape")
    assert page.share("parse") == 0.3
