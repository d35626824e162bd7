"""`hotline top` as a guest of the terminal: sizes, colours, locales, and leaving it as it was."""

import os
import random
import re
import signal
import subprocess

import machine
import pytest
from tmux import BACKSPACE, CTRL_C, CTRL_Z, ENTER, ESC, PAGE_DOWN, PAGE_UP, mouse

pytestmark = machine.needs_sampling

TOUR = [
    ("c", "callers"),
    ("s", "source"),
    ("T", "threads"),
    ("f", "flame"),
    ("t", "stream"),
    ("?", "help"),
]
# It would set the title and clear the screen.
UNRULY = "\x1b]2;x\a\x1b[2J"


def tour(terminal):
    screens = [terminal.wait_for_view("functions")]
    screens += [terminal.press(key).wait_for_view(title) for key, title in TOUR]
    assert terminal.press("q").status() == 0
    terminal.wait_until(lambda: b"status=0" in terminal.output(), "the output")
    return screens


def test_every_view_is_readable_at_80_by_24(terminal, scene):
    terminal.resize(80, 24)
    screens = tour(terminal.top("scene.rec"))
    assert [screen.count("\n") for screen in screens] == [23] * len(screens)
    assert all("hot_leaf" in screens[view] for view in (0, 1, 2, 4))


def test_a_view_reflows_and_survives_tiny_sizes(viewer):
    viewer.press("f").wait_for_view("flame")
    before = viewer.place("▏narrow")[0]
    for size in [(20, 5), (1, 1), (3, 2)]:
        viewer.resize(*size)
        viewer.press("tTf")
    viewer.resize(200, 40)
    viewer.wait_until(lambda: abs(viewer.place("▏narrow")[0] - 2 * before) <= 1, "a wider graph")
    viewer.wait_for(r"\A(.*\n){39}.*q quit")


@pytest.mark.parametrize(
    ("env", "expected"),
    [
        ({"COLORTERM": "truecolor"}, {"true"}),
        ({}, {"256"}),
        ({"TERM": "xterm"}, {"16"}),
        ({"COLORTERM": "truecolor", "NO_COLOR": "1"}, set()),
    ],
)
def test_only_the_colours_that_the_terminal_has_are_used(terminal, scene, env, expected):
    tour(terminal.top("scene.rec", env=env))
    styles = b" ".join(re.findall(rb"\x1b\[([\d;]*)m", terminal.output())).decode()
    found = set()
    for kind, code in [("true", r"[34]8;2(;\d+){3}"), ("256", r"[34]8;5;\d+"), ("16", r"\d\d+")]:
        styles, count = re.subn(code, "", styles)
        found |= {kind} if count else set()
    assert found == expected


def test_a_locale_without_utf8_gets_ascii(terminal, scene):
    screens = tour(terminal.top("scene.rec", env={"LC_ALL": "C"}))
    assert terminal.output().isascii()
    assert re.search(r"#{12} .* hot_leaf", screens[0])


def test_wide_characters_line_up(terminal, start_scene):
    wide, plain = (start_scene(name=name, is_busy=False) for name in ["日本", "abcd"])
    terminal.top().wait_for_view("processes")
    terminal.press(f"/^({wide.name}|{plain.name})$", ENTER).wait_for("esc clears")
    gaps = [terminal.wait_for(rf" {process.name}( +)/")[1] for process in (wide, plain)]
    assert gaps[0] == gaps[1]


def test_escape_sequences_in_names_are_shown_as_text(terminal, workload, spawn):
    program = workload("scene.c", name=UNRULY)
    subprocess.run(["objcopy", f"--redefine-sym=hot_leaf=leaf{UNRULY}", program], check=True)
    process = spawn(program, 10**9).wait_for("ready")
    process.proceed()
    terminal.resize(140, 30)
    terminal.top().wait_for_view("processes")
    terminal.press(f"/^{process.pid}$", ENTER).wait_for(rf"^> +{process.pid} .*\]2;x.*\[2J")
    terminal.press(ENTER).wait_for(r"^>.* leaf.*\]2;x.*\[2J")
    tour(terminal)
    assert not re.search(rb"\x1b]2|\x1b\[2J|\a", terminal.output())


@pytest.mark.parametrize("ending", ["q", CTRL_C, signal.SIGTERM, signal.SIGSEGV, signal.SIGABRT])
def test_the_terminal_is_restored_at_the_end(terminal, start_scene, ending):
    before = terminal.modes()
    terminal.press("ulimit -c 0", ENTER).top(start_scene().pid).wait_for_view("functions")
    assert terminal.modes() != before
    if isinstance(ending, str):
        terminal.press(ending)
    else:
        os.kill(terminal.pid(), ending)
    assert terminal.status() == (128 + ending if ending in (signal.SIGSEGV, signal.SIGABRT) else 0)
    assert terminal.modes() == before


def test_the_terminal_is_lent_back_on_ctrl_z(terminal, start_scene):
    before = terminal.modes()
    terminal.top(start_scene().pid).wait_for("hot_leaf")
    during = terminal.modes()
    terminal.press(CTRL_Z).wait_for("Stopped")
    assert terminal.modes() == before
    terminal.press("fg", ENTER).wait_for_view("functions")
    assert terminal.modes() == during
    terminal.wait_for_more_samples(10)


@pytest.mark.parametrize("source", ["file", "live"])
def test_random_keys_and_sizes_never_break_it(terminal, scene, start_scene, source):
    """Live, it lacks the keys that lead back to the table, where it might open any process."""
    chance = random.Random(int(os.environ.get("HOTLINE_SEED", "1")))
    keys = [*"jjkklgGftcsTeoinr ?(*é日", ENTER, ENTER, BACKSPACE, PAGE_UP, PAGE_DOWN]
    keys += [f"/{pattern}{ENTER}" for pattern in ["", "", "e", "^$", "[", "w.*e"]]
    keys += [ESC + "j", "h"] * 2 if source == "file" else []
    buttons = [0, 0, 35, 35, 64, 65] + [2] * (source == "file")
    terminal.top("scene.rec" if source == "file" else start_scene().pid, "--repo=a/b")
    terminal.wait_for_view("functions")
    for _ in range(12):
        width, height = chance.choice([1, 2, 7, 30, 80, 200]), chance.choice([1, 3, 4, 6, 24, 60])
        terminal.resize(width, height)
        for _ in range(4):
            burst = chance.choices(keys, k=40)
            for _ in range(12):
                x, y = chance.randrange(width + 2), chance.randrange(height + 2)
                burst.insert(chance.randrange(len(burst)), mouse(chance.choice(buttons), x, y))
            terminal.press(*burst)
    terminal.resize(100, 30)
    terminal.press("/the end", ENTER).wait_for(r"/the end \(esc clears\)")
    assert terminal.press("q").status() == 0
