#!/usr/bin/python3
"""Runs `hotline top` on the observatory demo in tmux, and draws what it shows as an SVG.

sudo scripts/capture_top.py > docs/top.svg
"""

import argparse
import html
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

COLUMNS, ROWS = 110, 22
CELL_WIDTH, CELL_HEIGHT, MARGIN = 8, 17, 10
THEMES = {"dark": ("#d8dee9", "#14171c"), "light": ("#1f2328", "#ffffff")}
BLOCK_EIGHTHS = {block: eighths for eighths, block in enumerate("▏▎▍▌▋▊▉█", 1)}


@dataclass(frozen=True)
class Style:
    text: str = ""
    fill: str = ""
    attributes: frozenset[int] = frozenset()  # by their SGR codes


def restyled(style: Style, parameters: str) -> Style:
    codes = iter(int(code or 0) for code in parameters.split(";"))
    for code in codes:
        colour = ""
        if code in (38, 48):
            _, *rgb = (next(codes) for _ in range(4))
            colour = "#" + bytes(rgb).hex()
        if code == 0:
            style = Style()
        elif code in (38, 39):
            style = replace(style, text=colour)
        elif code in (48, 49):
            style = replace(style, fill=colour)
        else:
            style = replace(style, attributes=style.attributes | {code})
    return style


def runs(screen: str) -> Iterator[tuple[int, int, str, Style]]:
    """The column, row, text and style of each stretch. A block character is one of its own."""
    style = Style()
    for y, row in enumerate(screen.splitlines()):
        x = 0
        for parameters, text in re.findall(r"\x1b\[([\d;]*)m|([^\x1b]+)", row):
            if not text:
                style = restyled(style, parameters)
            for part in re.findall(r"█+|[▉-▏]|[^█-▏]+", text):
                yield x, y, part, style
                x += len(part)


def shapes(column: int, row: int, text: str, style: Style, theme: str) -> Iterator[str]:
    ink, fill = style.text or THEMES[theme][0], style.fill
    if 7 in style.attributes:
        ink, fill = fill or THEMES[theme][1], ink
    x, y = column * CELL_WIDTH, row * CELL_HEIGHT

    def box(width: int, colour: str) -> str:
        return f'<rect x="{x}" y="{y}" width="{width}" height="{CELL_HEIGHT - 1}" fill="{colour}"/>'

    if fill:
        yield box(len(text) * CELL_WIDTH, fill)
    if text[0] in BLOCK_EIGHTHS:
        yield box(len(text) * CELL_WIDTH * BLOCK_EIGHTHS[text[0]] // 8, ink)
    elif words := text.strip():
        markup = html.escape(words).replace(" ", "\N{NO-BREAK SPACE}")
        extra = ' font-weight="bold"' * (1 in style.attributes)
        extra += ' opacity=".6"' * (2 in style.attributes)
        yield (
            f'<text x="{x + text.index(words) * CELL_WIDTH}" y="{y + 12}" fill="{ink}"{extra}'
            f' textLength="{len(words) * CELL_WIDTH}">{markup}</text>'
        )


def svg(screen: str, theme: str) -> str:
    width = COLUMNS * CELL_WIDTH + 2 * MARGIN
    height = screen.count("\n") * CELL_HEIGHT + 2 * MARGIN
    lines = [
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width} {height}" width="{width}"'
        ' font-family="Menlo, Consolas, DejaVu Sans Mono, monospace" font-size="13">',
        f'<rect width="{width}" height="{height}" rx="6" fill="{THEMES[theme][1]}"/>',
        f'<g transform="translate({MARGIN} {MARGIN})">',
        *(shape for run in runs(screen) for shape in shapes(*run, theme)),
        "</g></svg>\n",
    ]
    return "\n".join(lines)


def capture(build: Path, seconds: float, steps: list[str]) -> str:
    with (
        tempfile.TemporaryDirectory() as folder,
        subprocess.Popen([build / "demo/observatory"]) as demo,
    ):

        def tmux(*words: object) -> str:
            command = ["tmux", "-u", "-S", f"{folder}/socket", "-f", "/dev/null", *map(str, words)]
            return subprocess.check_output(command, encoding="utf-8")

        top = ["env", "-i", "COLORTERM=truecolor", "LC_ALL=C.UTF-8", build / "hotline", demo.pid]
        screens = []
        try:
            tmux("new-session", "-d", "-x", COLUMNS, "-y", ROWS, *top)
            time.sleep(seconds)
            for keys in steps:
                tmux("send-keys", "-l", keys)
                time.sleep(0.3)
                screens.append(tmux("capture-pane", "-peN") + "\x1b[0m")
        finally:
            demo.kill()
            tmux("kill-server")
        return "\n".join(screens)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, default=Path("build"))
    parser.add_argument("--theme", choices=THEMES, default="dark")
    parser.add_argument("--seconds", type=float, default=10, help="before the first keys")
    parser.add_argument("steps", nargs="*", default=["fjjjjjj"], help="the keys before each screen")
    options = parser.parse_args()
    screen = capture(options.build.resolve(), options.seconds, options.steps)
    sys.stdout.write(svg(screen, options.theme))


if __name__ == "__main__":
    main()
