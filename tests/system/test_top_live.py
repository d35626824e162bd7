"""`hotline top` on running processes: the table, operands, sampling and who may do it."""

import contextlib
import ctypes
import os
import re
import signal
from pathlib import Path

import machine
import pytest
from processes import open_files
from tmux import (
    CTRL_U,
    DOWN,
    ENTER,
    ESC,
    LEFT,
    PAGE_DOWN,
    PAGE_UP,
    RIGHT,
    RIGHT_CLICK,
    UP,
    WHEEL_DOWN,
    WHEEL_UP,
    click,
)
from workloads import FOREVER_MS

pytestmark = machine.needs_sampling

AS_NOBODY = ["setpriv", f"--reuid={machine.NOBODY}", f"--regid={machine.NOBODY}", "--clear-groups"]


def is_sampling(pid):
    return any("perf_event" in link or "bpf" in link for link in open_files(pid))


@contextlib.contextmanager
def thread_held(tid):
    seize, interrupt, detach, any_thread = 0x4206, 0x4207, 17, 0x40000000
    ptrace = ctypes.CDLL(None).ptrace
    if ptrace(seize, tid, None, None) != 0:
        pytest.skip("this machine does not let us trace hotline")
    try:
        ptrace(interrupt, tid, None, None)
        os.waitpid(tid, any_thread)
        yield
    finally:
        ptrace(detach, tid, None, None)


def filter_table(terminal, pattern, **keywords):
    terminal.top(command=(), **keywords).wait_for_view("processes")
    terminal.press("/", pattern, ENTER).wait_for("esc clears")


def test_a_process_is_sampled_only_while_it_is_open(terminal, start_scene):
    busy = start_scene()
    filter_table(terminal, f"^{busy.name}$")
    for forth, back in [(ENTER, ESC), ("l", "h"), (RIGHT, LEFT), (click(9, 2), RIGHT_CLICK)]:
        terminal.wait_for(rf"^> +{busy.pid} ")
        assert not is_sampling(terminal.pid())
        terminal.press(forth).wait_for(r"^> *[\d.]+% .* hot_leaf")
        terminal.wait_for(rf"{busy.name} \({busy.pid}\) +sampling 499 Hz")
        assert is_sampling(terminal.pid())
        terminal.press(back).wait_for_view("processes")
    assert b"arming sampler" in terminal.output()
    assert terminal.press("q").status() == 0


def test_the_table_describes_processes_busiest_first(terminal, start_scene):
    idle, busy = start_scene(name="aa", is_busy=False), start_scene(name="zz")
    terminal.resize(140, 30)
    filter_table(terminal, f"^({idle.name}|{busy.name})$")
    terminal.wait_for(r"PID USER +CPU% CONTAINER +NAME +COMMAND")
    user = re.escape(Path(f"/proc/{busy.pid}").owner()[:8])
    command = re.escape(" ".join(busy.arguments))
    terminal.wait_for(rf"{busy.pid} {user} +[1-9][\d.]+ \S+ +{busy.name} +{command}\n +{idle.pid} ")
    terminal.press("s").wait_for(rf"{idle.pid} .*\n. *{busy.pid} ")


@machine.needs_root
def test_a_process_in_a_container_is_marked_and_profiled(terminal, spawn, workload):
    program = workload("scene.c", flags=["-g"])
    unshare = ["unshare", "--mount", "--pid", "--fork", "--kill-child", "--mount-proc"]
    container = spawn(*unshare, program, FOREVER_MS).wait_for("ready")
    (pid,) = container.children()
    label = f"ns:{Path(f'/proc/{pid}/ns/pid').stat().st_ino}"
    container.proceed()
    filter_table(terminal, f"^{label}$")
    terminal.wait_for(rf"^> +{pid} .* {label} ")
    terminal.press(ENTER).wait_for(r"^>.* hot_leaf +scene\.c:\d+")


def test_a_spinner_turns_while_names_are_pending(terminal, start_scene):
    process = start_scene(is_busy=False)
    terminal.top(process.pid).wait_for("No samples yet")
    # The thread that finds names is the last to start.
    with thread_held(int(os.listdir(f"/proc/{terminal.pid()}/task")[-1])):
        process.proceed()
        first = terminal.wait_for(r"\?\? ([⠀-⣿])")[1]
        terminal.wait_for(rf"\?\? (?!{first})[⠀-⣿]")
    terminal.wait_for(r"^>.* hot_leaf")
    terminal.wait_for_no(r"\?\?")


def test_the_table_is_walked_by_keys_and_mouse(terminal, start_scene):
    rows = [start_scene(name=f"row{n}-", is_busy=False) for n in range(8)]
    terminal.resize(100, 7)
    filter_table(terminal, rf"^row.-{os.getpid()}$")
    terminal.press("s")
    moves = [("j", 1), (DOWN, 2), (WHEEL_DOWN, 3), ("k", 2), (UP, 1), (WHEEL_UP, 0), ("G", 7)]
    for key, row in [*moves, (PAGE_UP, 3), ("g", 0), (click(9, 4), 2), (PAGE_DOWN, 6)]:
        terminal.press(key).wait_for(rf"^> +{rows[row].pid} ")
    rows[6].signal(signal.SIGKILL)
    rows[6].wait(-signal.SIGKILL)
    terminal.press("r").wait_for_no(rows[6].name)


@machine.needs_root
def test_the_whole_system_is_a_row(terminal, start_scene):
    start_scene()
    terminal.top().wait_for(r"^>.* Whole system")
    terminal.press(ENTER).wait_for(r"Whole system +sampling")
    terminal.select_function("hot_leaf")


def test_a_name_opens_its_one_process_and_filters_the_table_for_many(terminal, start_scene):
    first = start_scene()
    terminal.top(first.name, "--freq=997").wait_for(rf"\({first.pid}\) +sampling 997 Hz")
    assert terminal.press("q").status() == 0
    second = start_scene(is_busy=False)
    screen = terminal.top(first.name, command=()).wait_for_view("processes")
    assert {first.pid, second.pid} <= set(map(int, re.findall(r"^. +(\d+) ", screen, re.M)))


def test_a_name_with_no_process_is_an_error(terminal):
    terminal.top("no-such-program").wait_for("no process or file is called 'no-such-program'")
    assert terminal.status() != 0


def test_with_no_terminal_there_is_a_report(hotline, start_scene):
    busy = start_scene()
    assert "hot_leaf" in (report := hotline.run("top", busy.pid, "-d", 1).stdout)
    assert ESC not in report
    assert "for 5 s" in hotline.start("top", busy.pid).wait_for("sampling").stderr
    assert "needs a terminal" in hotline.run("top", status=2).stderr
    other = start_scene(is_busy=False)
    assert str(other.pid) in hotline.run("top", busy.name, status=1).stderr


@pytest.mark.parametrize("key", ["f", "t"])
def test_a_frozen_view_stands_still_while_sampling_goes_on(terminal, start_scene, key):
    terminal.top(start_scene().pid).wait_for("hot_leaf")
    terminal.press(key, " ").wait_for("frozen")
    terminal.wait_for_more_samples(1)
    still = terminal.text().split("\n")[2:]
    terminal.wait_for_more_samples(250)
    assert terminal.text().split("\n")[2:] == still
    terminal.press(" ").wait_for_no("frozen")


def test_what_is_saved_is_what_was_on_screen(terminal, start_scene, hotline):
    terminal.top(start_scene().pid).wait_for(r"^>.* hot_leaf")
    terminal.press(" ").wait_for("frozen")
    terminal.wait_for_more_samples(50)
    shown = int(terminal.press("T").wait_for(r"([\d,]+) +All threads")[1].replace(",", ""))
    terminal.press("w", CTRL_U, "kept.rec", ENTER).wait_for("saved .* to kept.rec")
    kept = hotline.open("kept.rec")
    # A sample from just before the freeze may have been on its way.
    assert shown <= kept.json()["samples"] <= shown + 2
    terminal.press("w", CTRL_U, "kept.rec", ENTER).wait_for("Replace the existing file")
    terminal.press("n", "w", CTRL_U, "missing/x.rec", ENTER).wait_for("No such file")
    assert terminal.press("q").status() == 0
    terminal.top("kept.rec").wait_for(rf"^>.* {kept.function('hot_leaf')['self']:,} .* hot_leaf")


def test_an_idle_spell_is_a_gap_and_the_profile_outlives_its_process(terminal, start_scene):
    process = start_scene(2000, 1700, is_busy=False)
    terminal.top(process.pid).wait_for("No samples yet")
    process.proceed()
    terminal.wait_for("process exited")
    terminal.wait_for(r"^>.* hot_leaf")
    terminal.press("t").wait_for_view("stream")
    # A column is 400 ms, so 1.7 s hold at least three whole ones. Each spell is one bar.
    bars = terminal.wait_for(r"^ +▏bu[^▏\n]*? {3,}▏b.*$")[0]
    assert bars.count("▏") == 2
    terminal.press("f").wait_for("▏narrow")


def test_an_ordinary_user_samples_their_own_process(terminal, start_scene, nobody, paranoid):
    paranoid(2)
    terminal.top(start_scene(user=nobody).pid, prefix=AS_NOBODY).wait_for(r"^>.* hot_leaf")
    terminal.wait_for(r"sampling 499 Hz \(perf\)")


def test_a_refusal_says_what_to_do_and_leaves_the_table(terminal, start_scene, nobody):
    busy = start_scene()
    filter_table(terminal, f"^{busy.name}$", prefix=AS_NOBODY)
    terminal.press(ENTER).wait_for(rf"cannot sample process {busy.pid}(?s:.*)try: .*sudo")
    terminal.wait_for(rf"^> +{busy.pid} ")
    assert terminal.press("q").status() == 0


def test_the_demos_have_whole_named_stacks(terminal, spawn):
    built = Path(os.environ.get("HOTLINE", Path(__file__).parents[2] / "build/hotline")).parent
    for name, functions in [("observatory", ["observe", "steer_mount"]), ("cave", ["drip"])]:
        demo = spawn(built.resolve() / "demo" / name)
        terminal.top(demo.pid).wait_for_view("functions")
        for function in ["_start", *functions]:
            terminal.select_function(function)
        terminal.press("q").status()
        demo.signal(signal.SIGKILL)
