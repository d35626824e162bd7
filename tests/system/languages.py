"""What the tests of Go, Node and the JVM share. Their workloads wait at "ready" and at "done"."""

import signal

from agents import complete_summary
from harness import FREQUENCY, Stack, weight
from tracing import lines_of, start_tracing


def work(process):
    process.proceed()
    process.wait_for("done")


def record_work(hotline, process, *options, pid=None, **keywords):
    """Records from one checkpoint to the other, and leaves the process running."""
    recording = hotline.start_recording("-p", pid or process.pid, *options, **keywords)
    work(process)
    recording.recorder.signal(signal.SIGINT)
    return recording.finish()


def trace_work(hotline, process, probe="profile:hz:499", *, exits=False):
    """The tracer, and the `ustack`s that it counted."""
    script = f"{probe} /pid == {process.pid}/ {{ @[ustack] = count(); }}"
    tracer = start_tracing(hotline, script, "-f", "folded")
    work(process)
    if exits:
        process.finish()
    tracer.signal(signal.SIGINT)
    tracer.finish()
    return tracer, [Stack.parse(line) for line in lines_of(tracer) if line.startswith("@")]


def serve_work(device, process):
    """The server's rows for the functions that a device sampled, by name, and its summary."""
    recording = device.start(pid=process.pid, frequency=FREQUENCY)
    work(process)
    device.order("stop")
    summary = complete_summary(device.server, recording)
    rows = device.server.get("/api/functions", recording=recording)["functions"]
    return {row["name"]: row for row in rows}, summary


def share(stacks, is_right):
    assert stacks, "there are no such stacks"
    return weight(stack for stack in stacks if is_right(stack)) / weight(stacks)
