"""The real readers of the formats that hotline writes. scripts/install-viewers fetches them."""

import os
import shutil
from pathlib import Path

import pytest
from workloads import REPOSITORY

MISSING = "is not installed: run scripts/install-viewers"


def program(name, folder="viewers"):
    """The path of go, node or pprof; or in "otlp", of a python with OpenTelemetry's schemas."""
    build = Path(os.environ.get("HOTLINE", REPOSITORY / "build" / "hotline")).parent
    return shutil.which(name, path=build / folder / "bin") or pytest.skip(f"{name} {MISSING}")


def package(name):
    """The folder of an npm package."""
    path = REPOSITORY / "scripts" / "viewers" / "node_modules" / name
    return path if path.is_dir() else pytest.skip(f"{name} {MISSING}")
