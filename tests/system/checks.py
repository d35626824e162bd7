"""Assertions that many tests share.

Sampling is statistical and test machines are busy, so each bound here is one that chance alone
does not cross. `make bench` measures the tight ones.
"""

import math

from harness import FREQUENCY, weight
from machine import IN_GUEST
from workloads import BURN_MS


def summary(stacks):
    heaviest = sorted(stacks, key=lambda stack: -stack.weight)[:12]
    return "\n".join(
        f"{s.weight} {s.thread} {'(cut) ' * s.truncated}{';'.join(s.frames)[-500:]}"
        for s in heaviest
    )


def samples_in(milliseconds):
    return milliseconds * FREQUENCY / 1000


def fewest_samples(milliseconds):
    """While a busy host keeps an emulator waiting, the guest counts CPU time but no timer fires."""
    return samples_in(milliseconds) / (20 if IN_GUEST else 3)


def assert_sampled(recording, name, milliseconds):
    """The function `name`, which burned that much CPU time, has its samples. Returns its stacks."""
    stacks = recording.through(name)
    assert weight(stacks) >= fewest_samples(milliseconds), (
        f"{name} has {weight(stacks)} samples for {milliseconds} ms:\n{summary(recording.stacks())}"
    )
    return stacks


def allowed_failures(samples):
    """How many of `samples` stacks may miss their root, if 99.5% reach it in the long run."""
    expected = samples * 0.005
    return expected + 4 * math.sqrt(expected) + 1


def assert_all(stacks, is_right):
    """Every stack that claims to be whole is right, and next to none is marked as cut."""
    assert stacks, "there are no such stacks"
    wrong = [stack for stack in stacks if not stack.truncated and not is_right(stack)]
    assert not wrong, f"wrong stacks:\n{summary(wrong)}"
    cut = [stack for stack in stacks if stack.truncated]
    assert weight(cut) < min(weight(stacks), allowed_failures(weight(stacks))), (
        f"{weight(cut)} of {weight(stacks)} are truncated:\n{summary(cut)}"
    )


def assert_rooted(stacks, *calls):
    """The stacks go from the program's entry point through `calls`, one directly after another."""
    assert_all(stacks, lambda stack: stack.frames[0] == "_start" and stack.has_calls(*calls))


def assert_thread_rooted(stacks, *calls):
    """As `assert_rooted`, below the C library's thread start, whose names need its debug file."""
    assert_all(stacks, lambda stack: stack.has_calls(*calls) and stack.frames.index(calls[0]) >= 2)


def assert_error(process, *phrases):
    """It said what is wrong, in hotline's name and on stderr alone."""
    assert process.stdout == ""
    assert "hotline: " in process.stderr
    for phrase in phrases:
        assert str(phrase).lower() in process.stderr.lower()


def assert_chain(recording, leaf="leaf"):
    """The workload chain.c, run for BURN_MS, has its samples, its names and whole stacks."""
    assert_rooted(assert_sampled(recording, leaf, BURN_MS), "main", "outer", "middle", leaf)
