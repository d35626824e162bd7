"""Checks that each folder of src/ includes only from itself and from the rows above its own.

usage: check_includes.py SRC
"""

import os
import re
import sys
from collections.abc import Iterator
from pathlib import Path

ROWS = [
    "base",
    "arch net",
    "obj ebpf profile",
    "sys lang unwind symbol",
    "process compile debuginfod",
    "runtime",
    "sample probe format",
    "trace wire capture",
    "import fleet",
    "service agent",
    "hub",
    "api",
    "server mcp tui",
    "cli",
]
ROW_OF = {folder: row for row, folders in enumerate(ROWS, 1) for folder in folders.split()}
INCLUDE = re.compile(r'\s*#\s*include\s*[<"]([^>"]+)[>"]')


def included_folder(source: Path, file: Path, name: str) -> str | None:
    """None for a header that is not ours, such as <sys/stat.h>."""
    for start in (file.parent, source):
        header = Path(os.path.normpath(start / name))
        if header.is_file() and header.is_relative_to(source):
            return header.relative_to(source).parts[0]
    return None


def violations(source: Path) -> Iterator[str]:
    for file in sorted(source.rglob("*.[chS]")):
        shown = file.relative_to(source.parent)
        folder = file.relative_to(source).parts[0]
        if folder not in ROW_OF:
            yield f"{shown}: {folder} has no row; give it one in scripts/check_includes.py"
            continue
        for number, line in enumerate(file.read_text().splitlines(), 1):
            match = INCLUDE.match(line)
            other = included_folder(source, file, match[1]) if match else None
            if other in ROW_OF and other != folder and ROW_OF[other] >= ROW_OF[folder]:
                yield (
                    f"{shown}:{number}: {folder} (row {ROW_OF[folder]}) may not include "
                    f"from {other} (row {ROW_OF[other]})"
                )


if __name__ == "__main__":
    sys.exit("\n".join(violations(Path(sys.argv[1]).resolve(strict=True))) or 0)
