"""What the tests of `hotline trace` share."""

import re

# `events calls N` in tests/workloads fires this N times, and nothing else is likely to.
CALL = "tracepoint:syscalls:sys_enter_sched_get_priority_max"
# A probe that keeps a script running, and never fires.
IDLE = "interval:s:100000 { }"


def start_tracing(hotline, script, *options, **keywords):
    """Returns once the probes are attached."""
    return hotline.start("trace", *options, "-e", script, **keywords).wait_for("Attached ")


def trace(hotline, script, *options, **keywords):
    return hotline.run("trace", "-e", script, *options, **keywords)


def lines_of(process):
    return [line for line in process.stdout.split("\n") if line]


def numbers_in(text, pattern):
    return [int(number) for number in re.findall(pattern, text, re.MULTILINE)]
