"""Drives a headless Chromium over its debugging pipe, with real mouse and key events."""

import fcntl
import json
import os
import select
import shutil
import subprocess

import machine
import pytest
from processes import PATIENCE_SECONDS

CHROMIUM = shutil.which("chromium")

# It talks to us alone: no name resolves, and nothing runs in the background.
FLAGS = (
    "--headless",
    "--remote-debugging-pipe",
    "--disable-gpu",
    "--no-first-run",
    "--no-proxy-server",
    "--disable-background-networking",
    "--disable-component-update",
    "--host-resolver-rules=MAP * ~NOTFOUND",
    "--window-size=1200,800",
)
NO_BUSES = {"DBUS_SYSTEM_BUS_ADDRESS": "disabled:", "DBUS_SESSION_BUS_ADDRESS": "disabled:"}


class Browser:
    """`home` is a folder of `user`'s. Chromium's sandbox needs a user other than root."""

    def __init__(self, home, user=None):
        commands, self._commands = os.pipe()
        self._replies, replies = os.pipe()

        def move_pipes():
            spare = [fcntl.fcntl(end, fcntl.F_DUPFD_CLOEXEC, 10) for end in (commands, replies)]
            os.dup2(spare[0], 3)
            os.dup2(spare[1], 4)

        self._log = home / "chromium.log"
        with self._log.open("wb") as log:
            self._process = subprocess.Popen(
                [CHROMIUM, *FLAGS, f"--user-data-dir={home}/profile"],
                cwd=home,
                env={"HOME": str(home), "PATH": os.environ["PATH"], **NO_BUSES},
                stdout=log,
                stderr=log,
                close_fds=False,
                preexec_fn=move_pipes,  # noqa: PLW1509 (the tests start no threads)
                **({} if user is None else {"user": user, "group": user, "extra_groups": []}),
            )
        os.close(commands)
        os.close(replies)
        self._unread = b""
        self._last_id = 0
        self._session = {}
        self._events = []

    def _receive(self):
        while b"\0" not in self._unread:
            assert select.select([self._replies], [], [], PATIENCE_SECONDS)[0], "Chromium hangs"
            piece = os.read(self._replies, 1 << 20)
            if not piece and "sandbox" in self._log.read_text():
                pytest.skip("Chromium cannot set up its sandbox here")
            assert piece, f"Chromium ended: {self._log.read_text()}"
            self._unread += piece
        text, _, self._unread = self._unread.partition(b"\0")
        message = json.loads(text)
        if "method" in message:
            self._events.append(message)
        return message

    def call(self, method, **parameters):
        self._last_id += 1
        request = {"id": self._last_id, "method": method, "params": parameters, **self._session}
        os.write(self._commands, json.dumps(request).encode() + b"\0")
        while (reply := self._receive()).get("id") != self._last_id:
            pass
        assert "error" not in reply, reply
        return reply["result"]

    def open(self, path, scripts=True, fragment=""):
        """Shows a file in a new tab."""
        self._session = {}
        target = self.call("Target.createTarget", url="about:blank")
        self._session = self.call("Target.attachToTarget", **target, flatten=True)
        self.call("Page.enable")
        self.call("Runtime.enable")
        self.call("Log.enable")
        self.call("Emulation.setScriptExecutionDisabled", value=not scripts)
        self._events.clear()
        self.call("Page.navigate", url=path.as_uri() + fragment)
        while not self.events("Page.loadEventFired"):
            self._receive()

    def events(self, method):
        return [event["params"] for event in self._events if event["method"] == method]

    def evaluate(self, expression):
        result = self.call("Runtime.evaluate", expression=expression, returnByValue=True)
        assert "exceptionDetails" not in result, result
        return result["result"].get("value")

    def hover(self, x, y):
        self.call("Input.dispatchMouseEvent", type="mouseMoved", x=x, y=y)

    def click(self, x, y):
        for kind in ("mousePressed", "mouseReleased"):
            self.call("Input.dispatchMouseEvent", type=kind, x=x, y=y, button="left", clickCount=1)

    def press(self, *keys):
        for key in keys:
            text = {"text": key} if len(key) == 1 else {}
            self.call("Input.dispatchKeyEvent", type="keyDown", key=key, **text)
            self.call("Input.dispatchKeyEvent", type="keyUp", key=key)

    def close(self):
        """Chromium exits when its pipe closes."""
        os.close(self._commands)
        os.close(self._replies)
        try:
            self._process.wait(PATIENCE_SECONDS)
        finally:
            self._process.kill()


class FlamePage:
    def __init__(self, tab):
        self.tab = tab

    def text(self, element_id):
        return self.tab.evaluate(f"document.getElementById('{element_id}').textContent")

    def box(self, selector):
        return self.tab.evaluate(
            f"document.querySelector('{selector}').getBoundingClientRect().toJSON()"
        )

    def frames(self, selector="g"):
        """The box on the screen of each frame in view, by name."""
        return self.tab.evaluate(
            f"Object.fromEntries(Array.from(document.querySelectorAll('#frames {selector}'), g => ["
            "g.querySelector('title').textContent.split('\\n')[0],"
            "g.querySelector('rect').getBoundingClientRect().toJSON()]))"
        )

    def share(self, name):
        frames = self.frames()
        return pytest.approx(frames[name]["width"] / frames["all"]["width"], abs=0.002)


def middle(box):
    return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2


@pytest.fixture
def tab(workdir):
    """A browser in which no script may fail, and no page may break its own policy."""
    machine.require_programs("chromium")
    user = machine.NOBODY if os.geteuid() == 0 else None
    home = workdir / "home"
    home.mkdir()
    if user:
        os.chown(home, user, user)
    browser = Browser(home, user)
    try:
        yield browser
        assert browser.events("Runtime.exceptionThrown") == []
        assert "Content Security Policy" not in str(browser.events("Log.entryAdded"))
    finally:
        browser.close()
