"""The examples in the tracer's manual load and attach."""

import re
import shlex

import machine
import pytest
from workloads import REPOSITORY


def examples():
    for page in ("tracing.md", "language.md"):
        text = (REPOSITORY / "docs" / page).read_text()
        for block in re.finditer(r"^```(sh|bt)\n(.*?)^```", text, re.MULTILINE | re.DOTALL):
            place = f"{page}:{text.count(chr(10), 0, block.start()) + 1}"
            if block[1] == "bt":
                yield pytest.param(["-e", block[2]], id=place)
            else:
                for command in block[2].replace("\\\n", "").splitlines():
                    yield pytest.param(shlex.split(command.removeprefix("hotline trace")), id=place)


@machine.needs_bpf
@pytest.mark.parametrize("arguments", examples())
def test_example_runs_without_complaint(hotline, arguments):
    assert "WARNING" not in hotline.run("trace", "--dry-run", *arguments).stderr
