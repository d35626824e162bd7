"""`m` in `hotline top`: the rate and the latency of a function's calls."""

import re

import machine
from processes import descriptor_infos
from tmux import CTRL_U, ENTER, ESC

pytestmark = machine.needs_bpf

BUCKET = r"^ \[([\d.]+) (\S+), ([\d.]+) (\S+)\) +([\d,]+) "
NS_PER = {"ns": 1, "µs": 1e3, "us": 1e3, "ms": 1e6, "s": 1e9}


def uprobe_programs(terminal):
    return len(re.findall(r"^prog_type:\s+2$", descriptor_infos(terminal.pid()), re.M))


def buckets(terminal):
    """The end of each in nanoseconds, and its calls."""
    rows = re.findall(BUCKET, terminal.text(), re.M)
    return [(float(end) * NS_PER[unit], int(calls)) for _, _, end, unit, calls in rows]


def watch(terminal, process, function, **keywords):
    terminal.top(process.pid, **keywords).wait_for(function)
    return terminal.select_function(function)


def test_calls_are_counted_and_timed_exactly(terminal, workload, spawn):
    program = workload("measured.cc")
    process = spawn(program)
    spawn(program)
    watch(terminal, process, "shop::descend")
    process.proceed()
    process.wait_for("ready")
    terminal.press("m").wait_for(rf"In process {process.pid}, calls of shop::descend")
    terminal.wait_for(r"^ 0 calls/s +0 timed")
    terminal.wait_for("No call has both begun and returned")

    # Three rounds of five calls, of which the innermost sleeps for 20 ms.
    process.proceed()
    terminal.wait_for(r" 15 timed +median < ")
    terminal.wait_for(r"calls in each second  at most ([1-9]|1[0-5])\n(.*\n)*.*█")
    terminal.wait_until(lambda: sum(calls for _, calls in buckets(terminal)) == 15, "the buckets")
    assert all(end > 20e6 for end, _ in buckets(terminal))

    process.finish()
    terminal.wait_for(r"The process has ended(.*\n)+ 15 timed")
    assert terminal.press("q").status() == 0


def test_the_probes_stay_only_while_their_view_does(terminal, workload, spawn):
    watch(terminal, spawn(workload("measured.cc")), "shop::forward")
    terminal.press("m").wait_for(r"^ [1-9][\d,]* calls/s")
    terminal.press("?").wait_for_view("help")
    assert uprobe_programs(terminal) > 0
    terminal.press("?", "a").wait_for(r"In every process(.*\n)+ [1-9][\d,]* calls/s")

    terminal.press("c").wait_for_view("callers")
    assert uprobe_programs(terminal) == 0
    terminal.press("/", CTRL_U, ENTER, ESC).wait_for_view("functions")


def test_a_small_ascii_terminal_shows_every_call(terminal, workload, spawn):
    watch(terminal, spawn(workload("measured.cc")), "shop::descend", env={"LC_ALL": "C"})
    terminal.press("m").wait_for(BUCKET)
    terminal.resize(60, 12)

    def shows_all():
        shares = re.findall(r"\) +[\d,]+ +<?([\d.]+)%", terminal.text())
        return len(shares) <= 3 and abs(sum(map(float, shares)) - 100) < 0.5

    terminal.wait_until(shows_all, "shares that add up")
    assert terminal.text().isascii()
    terminal.resize(5, 3)
    terminal.press("r").wait_for(r"\A hotl$")
    terminal.resize(100, 30)
    terminal.wait_for(BUCKET)
    assert terminal.press("q").status() == 0


def test_a_refusal_says_what_to_do(terminal, workload, spawn):
    watch(terminal, spawn(workload("measured.cc", flags=["-g"])), "melted")
    terminal.press("m").wait_for(r"melted is inlined, so nothing calls it\n try: measure shop::")


def test_a_recording_is_measured_in_every_process(terminal, scene):
    terminal.top("scene.rec").wait_for_view("functions")
    terminal.select_function("hot_leaf").press("m").wait_for("In every process, calls of hot_leaf")
    terminal.wait_for(r"^ [\d,]+ calls/s")


def test_without_root_it_asks_for_sudo(terminal, scene):
    terminal.top("scene.rec", prefix=["setpriv", "--bounding-set=-all"]).wait_for_view("functions")
    terminal.select_function("hot_leaf").press("m").wait_for(r"needs root.*\n try: .* sudo")
