"""Starts agents, and pairs them with servers."""

import os
import re
import shutil
import signal
from pathlib import Path

import pytest
import workloads
from harness import Hotline
from processes import wait_until
from serving import NO_SECRETS

CODE = "5d1c0a7e9b3f4c28a6e17d40b9f2c835"
LOOPBACK = ("--listen", "--bind", "127.0.0.1", "--port", 0)
UNSET = {**NO_SECRETS, "HOTLINE_UPDATE_URL": "", "PERFLENS_UPDATE_URL": ""}


class Agent(Hotline):
    """The test's own copy of hotline-agent."""

    def start(self, *arguments, env=None, **keywords):
        return super().start(*arguments, env={**UNSET, **(env or {})}, **keywords)

    def listen(self, *options, **keywords):
        """A process that has `port`, and the `code` that it made up or None."""
        process = self.start(*LOOPBACK, *options, **keywords).wait_for("Listening on")
        if "--token" not in options and not keywords.get("env"):
            process.wait_for("Pairing code: ")
        process.port = int(re.search(r"Listening on \S+:(\d+)", process.stderr)[1])
        code = re.search(r"Pairing code: (\S+)", process.stderr)
        process.code = code and code[1]
        return process

    def start_writing(self, target, *options, output="agent.out", **keywords):
        """Returns once sampling is on. It lasts until the target exits."""
        arguments = ["--output", output, "--pid", target.pid, "--duration", "1h", *options]
        return self.start(*arguments, **keywords).wait_for("hotline: sampling")


class Device:
    """An agent, as a server's client sees it."""

    def __init__(self, server, process, name):
        self.server, self.process, self.id = server, process, name

    def ask(self, command, **arguments):
        return self.server.command(command, device=self.id, **arguments)

    def order(self, command, **arguments):
        reply = self.ask(command, **arguments)
        assert reply["ok"], reply
        return reply

    @property
    def row(self):
        (row,) = (d for d in self.server.get("/api/devices")["devices"] if d["id"] == self.id)
        return row

    def wait_until(self, **fields):
        wait_until(lambda: fields.items() <= self.row.items(), f"the device to have {fields}")

    def start(self, **arguments):
        """Returns the id of the recording."""
        before = self.row["recording"]
        self.order("start", **arguments)
        wait_until(lambda: self.row["recording"] not in (before, None), "a new recording")
        return self.row["recording"]


def pair(server, process, code=None, host="127.0.0.1"):
    request = {"host": host, "port": process.port, "token": code or process.code}
    return Device(server, process, server.post("/api/agent/connect", request)["device"])


def wait_for_caller(server, process):
    def callers():
        rows = server.get("/api/devices")["devices"]
        return [row["id"] for row in rows if row["kind"] == "hotline" and row["connected"]]

    wait_until(callers, "an agent to call")
    return Device(server, process, callers()[0])


def complete_summary(server, recording):
    def is_complete():
        sessions = server.get("/api/sessions")["sessions"]
        return any(row["session_id"] == recording and row["complete"] for row in sessions)

    wait_until(is_complete, "the end of the capture")
    return server.get("/api/summary", recording=recording)


def totals_by_function(server, recording, **query):
    rows = server.get("/api/functions", recording=recording, **query)["functions"]
    return {row["name"]: row["total"] for row in rows}


def logged_totals(process):
    """The samples that the agent says it kept, and lost, in its last capture."""
    process.wait_for(" truncated")
    return tuple(map(int, re.findall(r"(\d+) samples in \S+ s, (\d+) lost", process.stderr)[-1]))


def stop(process):
    process.signal(signal.SIGTERM)
    return process.wait()


@pytest.fixture
def agent(workdir, spawn):
    """HOTLINE_AGENT names it; by default it is beside hotline."""
    hotline = Path(os.environ.get("HOTLINE", workloads.REPOSITORY / "build" / "hotline"))
    built = os.environ.get("HOTLINE_AGENT", hotline.with_name("hotline-agent"))
    (workdir / "bin").mkdir()
    copy = Path(shutil.copy(built, workdir / "bin" / "hotline-agent"))
    copy.chmod(0o755)
    return Agent(copy, workdir, spawn)


@pytest.fixture
def device(server, agent):
    """A listening agent that `server` has paired with."""
    return pair(server, agent.listen())
