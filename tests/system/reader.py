"""Follows a page of the manual as its reader would, typing each example as it is printed.

The reader has a network and an /etc/hosts of its own, so every host and port that an example names
is on this machine. `sudo` and `ssh` run their command here.
"""

import os
import re
import shlex
import signal
from dataclasses import dataclass

from processes import wait_until
from workloads import REPOSITORY

PAGES = ["README.md", "docs/*.md", "skills/**/*.md"]
BLOCK = re.compile(r"^( *)```(\w*)\n(.*?)^\1```", re.MULTILINE | re.DOTALL)
ASSIGNMENT = re.compile(r"(export )?\w+=(\$\(.*\)|\S*)\s*(#.*)?")
HOSTS = "127.0.0.1 localhost board board.local device WORKSTATION example.org\n"
STAND_INS = {
    "sudo": 'case $1 in --preserve-env=*) shift; esac\nexec "$@"',
    "ssh": """while getopts tTp:i:o: option; do :; done
shift "$OPTIND"
cd && exec bash -c "$*"
""",
}


@dataclass
class Example:
    language: str  # "sh" for a command
    text: str
    shown: str = ""  # the output that the page prints below it


def examples_of(page):
    """Blocks with no language are synopses or output, unless they start with a prompt."""
    found = []
    for _, language, text in BLOCK.findall(page.read_text()):
        if language == "sh":
            lines = text.replace("\\\n", "").splitlines()
            found += [Example("sh", line.strip()) for line in lines if line.strip()]
        elif text.startswith("$ "):
            found.append(Example("sh", *text[2:].split("\n", 1)))
        elif language:
            found.append(Example(language, text))
    return found


def pages_with_examples():
    pages = (page for pattern in PAGES for page in REPOSITORY.glob(pattern))
    return {str(page.relative_to(REPOSITORY)) for page in pages if examples_of(page)}


class Reader:
    def __init__(self, page, binary, folder, spawn):
        self.untried = examples_of(REPOSITORY / page)
        self.folder = folder
        self.placeholders = {}
        self.variables = {
            "HOME": str(folder),
            "PATH": f"{folder / 'programs'}:{binary.parent}:{os.environ['PATH']}",
            "TERM": "xterm-256color",
            "no_proxy": "*",
        }
        self._spawn = spawn
        for name, script in STAND_INS.items():
            self.write(f"programs/{name}", f"#!/bin/sh\n{script}").chmod(0o755)
        self.write("hosts", HOSTS)
        prepare = "ip link set lo up && ip address add 10.0.0.2 dev lo && mount -B hosts /etc/hosts"
        self._keeper = spawn("unshare", "-nm", "sh", "-c", f"{prepare} && echo ready && exec cat")
        self._keeper.wait_for("ready")

    def write(self, name, text):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
        return path

    def shell(self, command):
        """Starts a command where the examples run."""
        enter = ["nsenter", "-t", self._keeper.pid, "-n", "-m", f"--wd={self.folder}"]
        return self._spawn(*enter, "bash", "-eo", "pipefail", "-c", command, env=self.variables)

    def take(self, fragment):
        """The next example, which must hold `fragment`. Assignments before it are carried out."""
        while ASSIGNMENT.fullmatch(self.untried[0].text):
            assignment = self.untried.pop(0).text
            name = assignment.removeprefix("export ").partition("=")[0]
            self.variables[name] = self.shell(f'{assignment}\nprintf %s "${name}"').finish().stdout
        example = self.untried.pop(0)
        assert fragment in example.text, f"the page goes on with {example.text!r}"
        for word, value in self.placeholders.items():
            example.text = re.sub(rf"\b{re.escape(word)}\b", str(value), example.text)
        return example

    def start(self, fragment, ready=None):
        process = self.shell(self.take(fragment).text)
        return process.wait_for(ready) if ready else process

    def run(self, fragment, prints="", status=0):
        return printing(self.start(fragment).finish(status), prints)

    def interrupt(self, fragment, ready, prints=""):
        return printing(press_ctrl_c(self.start(fragment, ready)), prints)

    def watch(self, fragment, shows, before=""):
        """Runs it on a terminal until that shows some text, and quits."""
        command = f"stty rows 40 cols 120\n{before}\n{self.take(fragment).text}"
        terminal = self.shell(f"SHELL=/bin/bash script -qec {shlex.quote(command)} /dev/null")
        terminal.wait_for(shows).finish(stdin=b"q")

    def leave_to_ci(self, fragment, spelt=None):
        """For a command that CI itself runs."""
        command = self.take(fragment).text.split(" #")[0].strip()
        steps = "".join(path.read_text() for path in (REPOSITORY / ".ci").iterdir())
        assert (spelt or command) in steps

    def await_success(self, command):
        wait_until(lambda: self.shell(command).finish(None).returncode == 0, command)


def press_ctrl_c(process):
    os.killpg(process.pid, signal.SIGINT)
    return process.finish()


def printing(process, pattern):
    assert re.search(pattern, process.stdout + process.stderr), (process, process.stdout)
    assert "WARNING" not in process.stderr
    return process
