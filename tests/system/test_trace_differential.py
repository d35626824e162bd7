"""Runs random well-typed scripts in the kernel, and compares them with an evaluator in Python.

HOTLINE_SEEDS is a number of seeds, or a range FIRST:END. A failing script is reduced before it is
shown. To check the evaluator itself, set HOTLINE_ORACLE to a command that runs bpftrace, which
however cannot compile the larger scripts.
"""

import os
import shlex

import machine
import pytest
from random_scripts.statements import random_script

ORACLE = shlex.split(os.environ.get("HOTLINE_ORACLE", ""))
SEEDS = range(*map(int, os.environ.get("HOTLINE_SEEDS", "200").split(":")))
BATCH_SIZE = 25

pytestmark = machine.needs_bpf


@pytest.fixture
def check(binary, workdir, spawn):
    def run(script):
        """The exit status, the lines in the form of `Script.expected`, and any messages."""
        (workdir / "random.bt").write_text(script.text)
        tracer = spawn(*(ORACLE or [binary, "trace"]), "random.bt")
        status = tracer.finish(None).returncode
        lines = [line for line in tracer.stdout.splitlines() if line]
        printed = [line for line in lines if not line.startswith("@")]
        maps = sorted(line for line in lines if line.startswith("@"))
        messages = tracer.stderr
        tracer.close()
        return status, (printed, maps), messages

    def check_seed(seed):
        script = random_script(seed, suits_bpftrace=bool(ORACLE))
        status, output, _ = run(script)
        if (status, output) == (0, script.expected()):
            return

        def still_fails():
            new_status, new_output, _ = run(script)
            return new_status == status and new_output != script.expected()

        script.reduce(still_fails)
        status, output, messages = run(script)
        assert output == script.expected(), f"seed {seed}:\n{script.text}\n{messages}"
        pytest.fail(f"seed {seed} ended with status {status}:\n{script.text}\n{messages}")

    return check_seed


@pytest.mark.parametrize("first", SEEDS[::BATCH_SIZE])
def test_random_scripts_print_what_the_rules_say(check, first):
    for seed in range(first, min(first + BATCH_SIZE, SEEDS.stop)):
        check(seed)


@pytest.mark.kernel
def test_random_scripts_pass_this_kernels_verifier(check):
    for seed in range(SEEDS.stop, SEEDS.stop + 8):
        check(seed)
