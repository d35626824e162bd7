"""Nothing that a script counts or prints is lost silently."""

import json
import os
import signal

import machine
import pytest
from processes import wait_until
from tracing import CALL, lines_of, numbers_in, start_tracing, trace

pytestmark = machine.needs_bpf

CALLS = 100_000 if machine.IN_GUEST else 1_000_000
# Other tests may be making the same system call.
NAME = f"fire{os.getpid()}"
FIRED = f'{CALL} /comm == "{NAME}"/'
SMALL_RING = {"BPFTRACE_PERF_RB_PAGES": "4"}


@pytest.fixture
def fire(workload, spawn):
    """fire(N) fires FIRED that often, shared among processes that run at once."""
    program = workload("events.c", name=NAME)

    def run(count, processes=2):
        started = [spawn(program, "calls", count // processes) for _ in range(processes)]
        for process in started:
            process.wait_for("ready")
        for process in started:
            process.proceed()
        for process in started:
            process.finish()

    return run


def interrupt(tracer):
    tracer.signal(signal.SIGINT)
    return tracer.finish()


def stop(tracer):
    tracer.signal(signal.SIGSTOP)
    wait_until(lambda: machine.status_field(tracer.pid, "State").startswith("T"), "the stop")


@pytest.mark.kernel
@pytest.mark.parametrize("ring", [{}, SMALL_RING], ids=["default ring", "small ring"])
def test_printed_and_lost_events_add_up_to_those_fired(hotline, fire, ring):
    tracer = start_tracing(hotline, f'{FIRED} {{ printf("event %d\\n", cpu); }}', env=ring)
    fire(CALLS)
    interrupt(tracer)
    lost = sum(numbers_in(tracer.stderr, r"^Lost (\d+) events"))
    assert len(lines_of(tracer)) + lost == CALLS
    assert sum(numbers_in(tracer.stderr, r"Total lost event count: (\d+)")) == lost


def test_json_reports_the_events_lost_while_the_reader_was_stopped(hotline, fire):
    tracer = hotline.start("trace", "-f", "json", "-e", f"{FIRED} {{ print(1); }}", env=SMALL_RING)
    stop(tracer.wait_for("attached_probes"))
    fire(10_000)
    tracer.signal(signal.SIGCONT)
    records = [json.loads(line) for line in lines_of(interrupt(tracer))]
    lost = sum(record["data"]["events"] for record in records if record["type"] == "lost_events")
    assert 0 < lost == 10_000 - sum(record["type"] == "value" for record in records)


def test_each_lone_event_is_printed_without_waiting_for_another(hotline, fire):
    tracer = start_tracing(hotline, f'{FIRED} {{ @n++; printf("event %d.\\n", @n); }}')
    for number in range(1, 6):
        fire(1, processes=1)
        tracer.wait_for(f"event {number}.")


def test_t8_full_map_gives_one_notice_with_the_number_dropped(hotline):
    tracer = trace(hotline, "begin { for ($i : 0..10000) { @keys[$i] = count(); } }")
    (notice,) = (line for line in tracer.stderr.splitlines() if "Attached" not in line)
    assert len(lines_of(tracer)) == 4096
    assert all(word in notice for word in ("5904 updates", "@keys", "max_map_keys"))


def test_full_declared_map_points_at_its_declaration(hotline):
    tracer = trace(hotline, "let @a = hash(2); begin { @a[1] = 1; @a[2] = 2; @a[3] = 3; }")
    assert "1 update to @a was dropped: raise the size in its declaration above 2" in tracer.stderr


@pytest.mark.kernel
@pytest.mark.parametrize(
    "update",
    [
        "@n = count()",
        "@n[comm] = sum(1)",
        "@n++; if (@n < 0) { exit(); }",
        "@n[cpu] = count(); if (len(@n) > 9999 || @n[0] < 0 || delete(@n, 9999)) { exit(); }",
    ],
)
def test_t9_print_and_clear_on_an_interval_lose_no_count(hotline, fire, update):
    script = f"{FIRED} {{ {update}; }} interval:ms:10 {{ print(@n); clear(@n); }}"
    tracer = start_tracing(hotline, script)
    fire(CALLS)
    counts = numbers_in(interrupt(tracer).stdout, r"^@n.*: (\d+)$")
    assert len(counts) > 2
    assert sum(counts) == CALLS


def test_t9_holds_for_histograms(hotline, fire):
    script = f"{FIRED} {{ @h = hist(nsecs & 255); }} interval:ms:5 {{ print(@h); clear(@h); }}"
    tracer = start_tracing(hotline, script)
    fire(CALLS)
    assert sum(numbers_in(interrupt(tracer).stdout, r"(\d+) \|")) == CALLS


@pytest.mark.kernel
def test_t10_exit_in_a_flood_ends_the_run_and_end_runs(hotline, workload, spawn):
    spawn(workload("events.c", name=NAME), "calls", 10**12).wait_for("ready").proceed()
    script = f"""{FIRED} {{ printf("%s\\n", comm); @n++; if (@n == 50000) {{ exit(7); }} }}
        end {{ print("the end"); clear(@n); }}"""
    assert lines_of(trace(hotline, script, status=7, env=SMALL_RING))[-1] == "the end"


def test_prints_of_maps_and_exit_survive_a_ring_that_is_quite_full(hotline, fire):
    script = f"""begin {{ @shown = 1; }}
        {FIRED} {{ print(0); print(@shown); @n++; if (@n == 5000) {{ exit(3); }} }}
        end {{ clear(@shown); clear(@n); }}"""
    tracer = start_tracing(hotline, script, env=SMALL_RING)
    stop(tracer)
    fire(5000, processes=1)
    tracer.signal(signal.SIGCONT)
    assert lines_of(tracer.finish(3)).count("@shown: 1") == 5000


def test_begin_can_print_far_more_than_a_small_ring_holds(hotline):
    tracer = trace(hotline, "begin { for ($i : 0..100000) { print($i); } }")
    assert lines_of(tracer) == [str(number) for number in range(100_000)]


def test_large_map_is_printed_whole_and_in_order(hotline):
    script = "begin { for ($i : 0..100000) { @[$i] = 100000 - $i; } }"
    tracer = trace(hotline, script, env={"BPFTRACE_MAX_MAP_KEYS": "100000"})
    assert lines_of(tracer) == [f"@[{100_000 - value}]: {value}" for value in range(1, 100_001)]


def test_t3_idle_cpus_add_no_zeros(hotline):
    if len(os.sched_getaffinity(0)) < 2:
        pytest.skip("needs two CPUs")
    tracer = trace(hotline, "begin { @hi = max(-5); @lo = min(7); @mean = avg(-3); }")
    assert lines_of(tracer) == ["@hi: -5", "@lo: 7", "@mean: -3"]


@pytest.mark.kernel
def test_t5_several_long_strings_live_at_once(hotline):
    a, b, c = (letter * 1022 for letter in "abc")
    script = """tracepoint:syscalls:sys_enter_execve /pid == cpid/ {
        $a = str(args.argv[1]); $b = str(args.argv[2]); $c = str(args.argv[3]);
        $pair = ($b, $a); @map[$a, $c] = $pair; print($c); print($pair); }"""
    tracer = trace(hotline, script, "-c", f"true {a} {b} {c}")
    assert lines_of(tracer) == [c, f"({b}, {a})", f"@map[{a}, {c}]: ({b}, {a})"]


@pytest.mark.kernel
def test_t12_probes_that_interrupt_each_other_keep_their_own_strings(hotline, workload):
    """A timer interrupts a uprobe, which no other guard of the kernel's holds off."""
    first, second = "a" * 900, "b" * 900
    body = """{{ $s = str("{text}"); $t = ($s, nsecs);
        for ($i : 0..20) {{ $t = ($t.0, nsecs); }}
        @seen["{name}", $t.0] = count(); }}"""
    script = f"""uprobe:libc:sched_get_priority_max {body.format(text=first, name="uprobe")}
        profile:hz:{500 if machine.IN_GUEST else 10000} {body.format(text=second, name="timer")}"""
    tracer = trace(hotline, script, "-c", f"{workload('events.c')} calls {CALLS // 20}")
    keys = {line.rpartition(":")[0] for line in lines_of(tracer) if line.startswith("@")}
    assert keys == {f"@seen[uprobe, {first}]", f"@seen[timer, {second}]"}
