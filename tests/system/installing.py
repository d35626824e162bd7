"""Runs `make install` on the build that is under test."""

import os
import subprocess
from pathlib import Path

from processes import environment
from workloads import REPOSITORY

BUILD = Path(os.environ.get("HOTLINE", REPOSITORY / "build" / "hotline")).parent
if not (BUILD / "build.ninja").exists():
    BUILD = REPOSITORY / "build"
# Only a hang reaches this limit.
PATIENCE_SECONDS = 1800


def run(*words, status=0, cwd=None, env=None):
    """The output, with standard error after it if the command fails."""
    result = subprocess.run(
        list(map(str, words)),
        cwd=cwd,
        env=environment(env),
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        timeout=PATIENCE_SECONDS,
        check=False,
    )
    assert result.returncode == status, f"{words}: {result.stdout[-3000:]}{result.stderr[-3000:]}"
    return result.stdout + (result.stderr if status else "")


def make(*words, **keywords):
    return run("make", "-C", REPOSITORY, f"BUILD={BUILD}", *words, **keywords)


def files_below(folder):
    paths = (path for path in folder.rglob("*") if path.is_symlink() or not path.is_dir())
    return {str(path.relative_to(folder)) for path in paths}
