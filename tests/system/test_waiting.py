"""`--mode off-cpu` and `--mode wall`, against a program that times its own waits."""

import gzip
import json
import os
import re
import shutil
import signal
import time
from collections import Counter
from pathlib import Path

import machine
import pytest
from agents import Device, complete_summary, totals_by_function
from checks import assert_error
from harness import Stack, weight
from processes import wait_until

pytestmark = machine.needs_sampling

SLEEP, IO_WAIT, CPU_WAIT = STATES = ("[sleep]", "[I/O wait]", "[waiting for CPU]")
TOLERANCE = 0.1 if machine.IN_GUEST else 0.03
SECONDS = 2
DEPTH = 100


@pytest.fixture
def waits(workload):
    return workload("waits.c", flags=["-pthread"])


def start_hung(spawn, program, **keywords):
    process = spawn(program, "hung", **keywords).wait_for("ready")
    tasks = Path(f"/proc/{process.pid}/task")

    def is_blocked():
        states = [(task / "stat").read_text().rpartition(") ")[2][0] for task in tasks.iterdir()]
        return states == ["S", "S"]

    wait_until(is_blocked, "both threads to block")
    return process


@pytest.fixture
def hung(waits, spawn):
    return start_hung(spawn, waits)


def timed_stacks(recording, *options):
    folded = recording.report("--format", "folded", *options).stdout
    return [Stack.parse(line) for line in folded.splitlines()]


def time_in(stacks, *names):
    return weight(stack for stack in stacks if set(names) <= set(stack.frames))


def time_of(stacks, thread):
    return weight(stack for stack in stacks if stack.thread == thread)


def threads_of(recording):
    return {stack.thread for stack in timed_stacks(recording)}


def duration_us(recording):
    return recording.json()["duration"] * 1e6


def near(expected, tolerance=TOLERANCE):
    return pytest.approx(expected, rel=tolerance)


def assert_total_is_lifetime(recording, *threads, tolerance=TOLERANCE):
    """The program's clock misses its own start and exit, which are slow in a guest."""
    least = json.loads(recording.recorder.stdout)["elapsed"] * (1 - tolerance)
    most = duration_us(recording) * (1 + tolerance)
    stacks = timed_stacks(recording)
    for thread in threads:
        assert least <= time_of(stacks, thread) <= most, thread


def switches(pid):
    statuses = "".join(path.read_text() for path in Path(f"/proc/{pid}/task").glob("*/status"))
    return re.findall(r"ctxt_switches:\s+(\d+)", statuses)


def assert_hung_stacks(stacks, length_us):
    (locker,) = (stack for stack in stacks if stack.thread == "locker")
    (main,) = (stack for stack in stacks if "descend" in stack.frames)
    assert not locker.truncated and not main.truncated
    assert locker.has_calls("locker", "wait_for_lock")
    assert main.has_calls("main", "hang", *["descend"] * DEPTH, "receive")
    assert locker.frames[-1] == main.frames[-1] == SLEEP
    assert locker.weight == near(length_us) and main.weight == near(length_us)
    return main


@pytest.mark.kernel
def test_known_waits_are_timed_with_whole_stacks(profiler, waits):
    recording = profiler.record("--mode", "off-cpu", "--", waits, "known", SECONDS)
    truth = json.loads(recording.recorder.stdout)
    stacks = timed_stacks(recording)

    for name in ("ask", "long_nap"):
        assert time_in(stacks, "main", name) == near(truth[name])
    assert time_in(stacks, "main", "short_nap") == near(truth["short_nap"], TOLERANCE * 2)
    assert all(stack.frames[-1] in STATES for stack in stacks)
    assert time_in(stacks, "spin", SLEEP) == 0
    asleep = [stack for stack in stacks if {"long_nap", SLEEP} <= set(stack.frames)]
    assert all("schedule" in stack.kernel[-1] and len(stack.kernel) > 3 for stack in asleep)
    assert not [name for name in recording.names() if re.match("_*(bpf|perf_trace|trace)", name)]
    summary = json.loads(recording.report("--format", "json").stdout)
    assert (summary["event"], summary["unit"], summary["lost"]) == ("off-cpu", "microseconds", 0)


@pytest.mark.kernel
def test_wall_total_of_each_thread_is_its_lifetime(profiler, waits):
    recording = profiler.record("--mode", "wall", "--", waits, "known", SECONDS)
    truth = json.loads(recording.recorder.stdout)
    stacks = timed_stacks(recording)

    assert_total_is_lifetime(recording, "waits", "partner")
    assert time_in(stacks, "spin") == near(truth["spin"], 0.15)
    assert any("spin" in stack.frames and stack.frames[-1] not in STATES for stack in stacks)


@machine.needs_root
@pytest.mark.kernel
@pytest.mark.parametrize("flags", [[], ["-O0", "-fno-omit-frame-pointer"]], ids=["O2", "O0"])
def test_hung_threads_are_counted_without_being_woken(profiler, workload, spawn, flags):
    process = start_hung(spawn, workload("waits.c", flags=["-pthread", *flags]))
    before = switches(process.pid)
    recording = profiler.record("--mode", "off-cpu", "-p", process.pid, "-d", 1)

    main = assert_hung_stacks(timed_stacks(recording), duration_us(recording))
    assert any("pipe_read" in frame for frame in main.kernel)
    assert switches(process.pid) == before


def test_threads_that_still_wait_at_the_end_are_counted(profiler, waits):
    recording = profiler.record("--mode", "off-cpu", "-d", 2, "--", waits, "hung")
    stacks = timed_stacks(recording, "--from", 1, "--to", 1.5)

    assert time_in(stacks, "main", "descend", SLEEP) == 500_000
    assert time_in(stacks, "wait_for_lock", SLEEP) == 500_000


@machine.needs_root
@pytest.mark.kernel
def test_whole_system_has_the_hung_threads(profiler, hung):
    recording = profiler.record("--mode", "wall", "-a", "-d", 1)
    stacks = timed_stacks(recording, "--thread", hung.pid)

    assert time_in(stacks, "main", "descend", SLEEP) == near(duration_us(recording))


@pytest.mark.kernel
def test_cgroup_has_its_hung_threads_and_no_others(cgroup, profiler, hung):
    (cgroup / "nested" / "cgroup.procs").write_text(str(hung.pid))
    recording = profiler.record("--mode", "off-cpu", "--cgroup", cgroup, "-d", 1)
    hung.close()

    assert_hung_stacks(timed_stacks(recording), duration_us(recording))
    assert {thread["pid"] for thread in recording.json()["threads"]} == {hung.pid}


@machine.needs_root
def test_process_that_leaves_the_cgroup_is_counted_no_further(cgroup, profiler, hung, waits, spawn):
    busy = spawn(waits, "known", 600)
    for process in (hung, busy):
        (cgroup / "nested" / "cgroup.procs").write_text(str(process.pid))
    started = time.monotonic()
    recording = profiler.start_recording("--mode", "wall", "--cgroup", cgroup / "nested")
    wait_until(recording.path.exists, "the first commit")
    wait_until(lambda: {"locker", "partner"} <= threads_of(profiler.open(recording.path)), "both")
    for process in (hung, busy):
        (cgroup / "cgroup.procs").write_text(str(process.pid))
    # A wait that is under way at the move may be counted to its end.
    before = switches(busy.pid)[::2]
    wait_until(lambda: all(map(str.__ne__, before, switches(busy.pid)[::2])), "new waits")
    within_us = (time.monotonic() - started) * 1e6
    time.sleep(2)
    recording.recorder.signal(signal.SIGINT)
    recording.finish()
    hung.close()
    busy.close()

    stacks = timed_stacks(recording)
    for thread in ("locker", "partner"):
        assert 0 < time_of(stacks, thread) < within_us * 1.1, thread


def test_thread_that_calls_exec_is_not_counted_beside_its_new_self(profiler, waits):
    recording = profiler.record("--mode", "wall", "--", waits, "replaced")
    stacks = timed_stacks(recording)

    assert time_of(stacks, "sleep") > 1_900_000
    assert time_in(stacks, "replacer", "long_nap") > 0
    assert weight(stacks) - time_of(stacks, "sleep") < 2 * (duration_us(recording) - 1_900_000)


@machine.needs_bpf
@pytest.mark.kernel
def test_waits_are_timed_in_a_pid_namespace(hotline, waits):
    prefix = ["unshare", "--pid", "--fork", "--mount-proc"]
    recording = hotline.record("--mode", "wall", "--", waits, "known", 1, prefix=prefix)
    truth = json.loads(recording.recorder.stdout)

    assert time_in(timed_stacks(recording), "main", "long_nap") == near(truth["long_nap"])
    assert_total_is_lifetime(recording, "partner")


@machine.needs_root
@pytest.mark.kernel
def test_sampled_waits_keep_their_totals_and_long_ones_are_exact(profiler, waits):
    turns_per_nap = 2000 if machine.IN_GUEST else 20_000
    recording = profiler.record("--mode", "wall", "--", waits, "rally", 4, 5000, turns_per_nap)
    truth = json.loads(recording.recorder.stdout)
    stacks = timed_stacks(recording)

    assert time_in(stacks, "main", "long_nap") == near(truth["long_nap"])
    # The guests' kernels sample by lot, and their waits are few and uneven.
    spread = 0.35 if machine.IN_GUEST else 0.1
    assert_total_is_lifetime(recording, "waits", "partner", tolerance=spread)
    # The kernel leaves the odd switch unreported, and that wait counts as lost.
    assert profiler.sampler == "perf" or recording.json()["lost"] <= truth["turns"] // 10_000
    if truth["turns"] > 20_000:
        assert "sampled and scaled up" in " ".join(recording.report().stdout.split())


@machine.needs_root
def test_two_spinners_on_one_cpu_wait_for_it(profiler, spawn):
    spinner = ["taskset", "-c", min(os.sched_getaffinity(0)), "sh", "-c", "while :; do :; done"]
    spawn(*spinner)
    recording = profiler.record("--mode", "off-cpu", "-d", 1, "--", *spinner)
    stacks = timed_stacks(recording)

    assert time_in(stacks, CPU_WAIT) > 0.4 * duration_us(recording)
    assert time_in(stacks, SLEEP) < 0.1 * duration_us(recording)


@machine.needs_root
def test_waiting_for_the_disk_is_not_sleep(profiler, workdir):
    if workdir.stat().st_dev >> 8 == 0:
        pytest.skip("needs /tmp on a block device")
    copy = ["dd", "if=/dev/zero", "of=blocks", "bs=64k", "count=200", "oflag=direct"]
    stacks = timed_stacks(profiler.record("--mode", "off-cpu", "--", *copy))

    assert time_in(stacks, IO_WAIT) > 5 * time_in(stacks, SLEEP)


@pytest.mark.kernel
def test_ordinary_user_gets_waits_and_is_told_what_is_missing(hotline, waits, nobody, paranoid):
    paranoid(2)
    recording = hotline.record("--mode", "wall", "--", waits, "known", SECONDS, user=nobody)
    truth = json.loads(recording.recorder.stdout)
    stacks = timed_stacks(recording)

    assert_total_is_lifetime(recording, "waits")
    assert time_in(stacks, "main", "long_nap") == near(truth["long_nap"], 0.25)
    assert "without root, waits have no kernel frames" in recording.recorder.stderr


@machine.needs_root
def test_python_that_hangs_has_its_own_frames(profiler, spawn):
    machine.require_programs("/usr/bin/python3")
    script = "import time\ndef stuck(): print('ready', flush=True); time.sleep(1000)\nstuck()"
    old = spawn("/usr/bin/python3", "-c", script).wait_for("ready")

    for target in (["-p", old.pid], ["--", "/usr/bin/python3", "-c", script]):
        stacks = timed_stacks(profiler.record("--mode", "off-cpu", "-d", 2, *target))
        asleep = [stack for stack in stacks if stack.frames[-1] == SLEEP]
        assert any("stuck" in frame for frame in max(asleep, key=lambda s: s.weight).frames)


def test_exports_say_that_weights_are_microseconds(hotline, hung):
    recording = hotline.record("--mode", "off-cpu", "-p", hung.pid, "-d", 0.5)
    total = weight(timed_stacks(recording))

    def export(name):
        return recording.report("--format", name)

    profiles = json.loads(export("speedscope").stdout)["profiles"]
    assert {profile["unit"] for profile in profiles} == {"microseconds"}
    threads = json.loads(export("firefox").stdout)["threads"]
    assert {thread["samples"]["weightType"] for thread in threads} == {"tracing-ms"}
    assert sum(sum(thread["samples"]["weight"]) for thread in threads) == near(total / 1000, 1e-6)
    assert b"microseconds" in gzip.decompress(export("pprof").stdout_bytes)
    for picture in (export("svg").stdout, export("html").stdout):
        assert '<g class="sleep ' in picture
        assert re.search(r'in-sleep"><title>descend \([\d,]+ microseconds', picture)
    assert re.search(r"\[sleep\] +\S+ < receive < descend", export("text").stdout)
    annotation = hotline.run("annotate", recording.path, "descend").stdout
    assert re.search(r"total, of [\d.]+ m?s of off-cpu time", annotation)


def test_diff_gives_the_time_of_a_wait_whose_share_stays(hotline, hung):
    lengths = [
        duration_us(hotline.record("--mode", "off-cpu", "-p", hung.pid, "-d", seconds, output=name))
        for name, seconds in (("old.rec", 0.2), ("new.rec", 0.6))
    ]
    text = hotline.run("diff", "old.rec", "new.rec", "--top", 100).stdout
    row = re.search(r"([\d.]+) (m?)s +([\d.]+) (m?)s .* wait_for_lock", text)

    times = [float(row[at]) * (1e3 if row[at + 1] else 1e6) for at in (1, 3)]
    assert times == near(lengths, 0.1)


def test_modes_are_not_mixed(hotline, waits):
    for mode in ("cpu", "wall"):
        hotline.record("--mode", mode, "--", waits, "known", 0.3, output=f"{mode}.rec")

    assert_error(hotline.run("diff", "cpu.rec", "wall.rec", status=1), "same --mode")
    refused = hotline.run("record", "--mode", "wall", "-e", "page-faults", "--", "true", status=2)
    assert_error(refused, "-e and -c do not apply")


def test_top_shows_a_wait_as_it_grows(terminal, hung):
    terminal.top("--mode", "off-cpu", hung.pid)
    terminal.wait_for("timing waits")
    terminal.wait_for(r"[1-9][\d.]* s of off-cpu time")
    terminal.wait_for(r" [\d.]+ s .*\[sleep\]")


def test_top_colours_callers_by_their_waits(hotline, terminal, waits):
    recording = hotline.record("--mode", "wall", "--", waits, "known", 0.5)
    terminal.resize(200, 50)
    terminal.top(recording.path, env={"COLORTERM": "truecolor"})
    terminal.wait_for("of wall time")
    terminal.press("f").wait_for(r"% running .*% sleep")

    def red_and_blue(name):
        fill = terminal.wait_for(rf"48;2;(\d+);\d+;(\d+)m[^\x1b]*\b{name}\b", "-e")
        return int(fill[1]), int(fill[2])

    red, blue = red_and_blue("long_nap")
    assert blue > red + 50


def test_agent_writes_waits(agent, hotline, hung):
    writer = agent.start_writing(hung, "--mode", "off-cpu")
    time.sleep(1)
    writer.signal(signal.SIGINT)
    writer.wait()
    recording = hotline.open("agent.out")

    assert time_in(timed_stacks(recording), "descend", SLEEP) == near(duration_us(recording), 0.1)


def test_server_gives_the_waits_of_many_threads_as_the_report_does(hotline, server, workdir):
    script = "for i in $(seq 200); do ./nap$((i % 8)) 0.001; done; sleep 0.3"
    for number in range(8):
        (workdir / f"nap{number}").symlink_to(shutil.which("sleep"))
    recording = hotline.record("--mode", "off-cpu", "--", "sh", "-c", script)
    view = {"recording": server.upload(recording.path)}

    def places(**query):
        rows = server.get("/api/waits", limit=1000, **view, **query)["places"]
        return {(row["kind"], row["place"]): row["weight"] for row in rows}

    threads = threads_of(recording)
    apart = sum((Counter(places(thread=thread)) for thread in threads), Counter())
    assert places() == apart
    collapsed = server.request("GET", f"/api/sessions/{view['recording']}/export").text
    assert weight(map(Stack.parse, collapsed.splitlines())) == weight(timed_stacks(recording))


def test_server_shows_a_wait_as_it_grows_and_not_while_paused(server, hung):
    device = Device(server, None, "local")
    assert "mode must be" in device.ask("start", pid=hung.pid, mode="idle")["error"]
    started = time.monotonic()
    recording = device.start(pid=hung.pid, mode="wall")

    def waited_us():
        return totals_by_function(server, recording).get("wait_for_lock", 0)

    wait_until(lambda: waited_us() > 500_000, "the wait to grow")
    assert "wall" in device.order("status")["capabilities"]["modes"]
    device.wait_until(mode="wall")
    device.order("pause")
    time.sleep(1)
    before = waited_us()
    device.order("resume")
    wait_until(lambda: waited_us() > before + 500_000, "the wait to grow again")
    device.order("stop")
    elapsed = time.monotonic() - started
    complete_summary(server, recording)

    assert waited_us() < (elapsed - 1) * 1e6
    rows = server.get("/api/functions", recording=recording)
    assert rows["unit"] == "microseconds"
    assert (rows["functions"][0]["name"], rows["functions"][0]["kind"]) == (SLEEP, "sleep")
