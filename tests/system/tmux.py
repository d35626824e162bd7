"""A real terminal for `hotline top`: a shell in a private tmux server, and fixtures around it."""

import os
import re
import shlex
import shutil
import subprocess
import termios
import time
from pathlib import Path

import machine
import pytest
import workloads
from harness import Hotline
from processes import Process, environment

# Only a failure reaches this limit; it is not a timing target.
PATIENCE_SECONDS = float(os.environ.get("HOTLINE_SCREEN_PATIENCE", "60"))

ESC, ENTER, CTRL_C, CTRL_U, CTRL_Z, BACKSPACE = "\x1b", "\r", "\x03", "\x15", "\x1a", "\x7f"
UP, DOWN, RIGHT, LEFT = (f"\x1b[{letter}" for letter in "ABCD")
PAGE_UP, PAGE_DOWN = "\x1b[5~", "\x1b[6~"


def mouse(button, x, y, end="M"):
    return f"\x1b[<{button};{x + 1};{y + 1}{end}"


def click(x, y, button=0):
    return mouse(button, x, y) + mouse(button, x, y, "m")


def hover(x, y):
    return mouse(35, x, y)


RIGHT_CLICK, WHEEL_UP, WHEEL_DOWN = click(5, 5, 2), mouse(64, 5, 5), mouse(65, 5, 5)


class Terminal:
    """The shell is dash, which unlike bash repairs nothing that a program leaves behind."""

    def __init__(self, binary, folder):
        self.binary = binary
        self.folder = folder
        self._output = folder / "terminal-output"
        shell = ["env", "PS1=$ ", "dash", "-i"]
        self.tmux("new-session", "-d", "-x", 100, "-y", 30, "-c", folder, *shell)
        self.tmux("set", "status", "off")
        self.resize(100, 30)
        self.tmux("pipe-pane", f"cat > {self._output}")
        self.wait_for(r"^\$")

    def tmux(self, *arguments):
        command = ["tmux", "-u", "-S", self.folder / "tmux", "-f", "/dev/null", *arguments]
        variables = {k: v for k, v in environment({}).items() if k not in ("TMUX", "COLORTERM")}
        return subprocess.check_output(list(map(str, command)), env=variables, text=True)

    def ask(self, variables):
        return self.tmux("display-message", "-p", variables).strip()

    def resize(self, width, height):
        self.tmux("resize-window", "-x", width, "-y", height)
        tty = os.open(self.ask("#{pane_tty}"), os.O_RDONLY | os.O_NOCTTY)
        self.wait_until(lambda: os.get_terminal_size(tty) == (width, height), "the new size")
        os.close(tty)

    def modes(self):
        """The line discipline; and the alternate screen, the mouse, the cursor and wrapping."""
        tty = os.open(self.ask("#{pane_tty}"), os.O_RDONLY | os.O_NOCTTY)
        settings = termios.tcgetattr(tty)
        os.close(tty)
        names = ["alternate_on", "mouse_any_flag", "mouse_sgr_flag", "cursor_flag", "wrap_flag"]
        return settings, self.ask(" ".join(f"#{{{name}}}" for name in names))

    def press(self, *keys):
        self.tmux("send-keys", "-H", *(f"{byte:02x}" for byte in "".join(keys).encode()))
        return self

    def top(self, *arguments, env=None, prefix=(), command=("top",)):
        variables = [f"{k}={v}" for k, v in {"TERM": "xterm-256color", **(env or {})}.items()]
        words = ["env", *variables, *prefix, self.binary, *command, *arguments]
        return self.press(shlex.join(map(str, words)), ENTER)

    def pid(self):
        """Of the program that the shell is running."""
        shell = self.ask("#{pane_pid}")
        return int(Path(f"/proc/{shell}/stat").read_text().rpartition(")")[2].split()[5])

    def status(self):
        """Waits for the program to end."""
        shell = int(self.ask("#{pane_pid}"))
        self.wait_until(lambda: self.pid() == shell, "the shell")
        return int(self.press(CTRL_U, "echo status=$?", ENTER).wait_for(r"status=(\d+)")[1])

    def text(self, *options):
        return self.tmux("capture-pane", "-p", *options)

    def output(self):
        """Every byte that the terminal has been sent."""
        return self._output.read_bytes()

    def wait_until(self, condition, description):
        deadline = time.monotonic() + PATIENCE_SECONDS
        while not (result := condition()):
            if time.monotonic() > deadline:
                pytest.fail(f"gave up waiting for {description}:\n{self.text()}")
            time.sleep(0.01)
        return result

    def wait_for(self, pattern, *options):
        """The match, in which ^ and $ are the ends of a row."""
        return self.wait_until(lambda: re.search(pattern, self.text(*options), re.M), pattern)

    def wait_for_no(self, pattern):
        self.wait_until(lambda: not re.search(pattern, self.text(), re.M), f"no {pattern}")

    def wait_for_view(self, title):
        """The whole screen, once it is no longer being drawn."""
        pattern = rf"\A hotline  {title} (?s:.*)q quit"
        while (match := self.wait_for(pattern)).string != self.text():
            continue
        return match[0]

    def place(self, pattern):
        """The column and row where a match starts."""
        match = self.wait_for(pattern)
        before = match.string[: match.start()]
        return len(before.rpartition("\n")[2]), before.count("\n")

    def samples(self):
        return int(self.wait_for(r"^ ([\d,]+) samples")[1].replace(",", ""))

    def wait_for_more_samples(self, more):
        wanted = self.samples() + more
        self.wait_until(lambda: self.samples() >= wanted, f"{wanted} samples")

    def select_function(self, name):
        self.press("/^", name, "$", ENTER).wait_for(rf"^>.* {name}\b")
        return self


@pytest.fixture
def terminal(binary, workdir):
    machine.require_programs("tmux", "dash")
    opened = Terminal(binary, workdir)
    yield opened
    opened.tmux("kill-server")


@pytest.fixture(scope="session")
def scene_file(binary, workload_cache, tmp_path_factory):
    folder = tmp_path_factory.mktemp("scene")
    program = workloads.build(workload_cache, ["scene.c"], ["-g"])
    recorder = Hotline(binary, folder, lambda *command: Process(command, folder))
    recorder.run(*recorder.record_arguments("scene.rec"), "--", program, 1000).close()
    return folder / "scene.rec"


@pytest.fixture
def scene(scene_file, hotline, workdir):
    """A recording of scene.c, as scene.rec in the test's folder."""
    return hotline.open(shutil.copy(scene_file, workdir))


@pytest.fixture
def viewer(terminal, scene):
    """A terminal that shows that recording's functions."""
    terminal.top("scene.rec").wait_for_view("functions")
    return terminal


@pytest.fixture
def start_scene(workload, spawn):
    """Starts scene.c under a name that no other process has, by default for ever in hot_leaf."""

    def start(*arguments, name="busy", is_busy=True, flags=("-g",), **keywords):
        unique = f"{name}{os.getpid()}"
        program = Path(workload("scene.c", flags=flags, name=f"{len(started)}/{unique}"))
        process = spawn(program, *(arguments or [workloads.FOREVER_MS]), **keywords)
        process.wait_for("ready").name = unique
        if is_busy:
            process.proceed()
        started.append(process)
        return process

    started = []
    return start
