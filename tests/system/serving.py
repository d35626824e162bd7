"""Starts `hotline serve`, and talks to it as a client would.

Every reply that passes through a `Server` is checked against the OpenAPI document that it serves.
"""

import functools
import gzip
import http.client
import json
import re
import signal
import socket
import threading
from dataclasses import dataclass
from urllib.parse import urlencode, urlsplit

import jsonschema
import pytest
from processes import PATIENCE_SECONDS, wait_until

NO_SECRETS = dict.fromkeys(["HOTLINE_TOKEN", "PERFLENS_TOKEN", "HOTLINE_LOGIN_TOKEN"], "")


@dataclass
class Reply:
    status: int
    headers: http.client.HTTPMessage
    body: bytes  # after any gzip is undone

    @functools.cached_property
    def json(self):
        return json.loads(self.body)

    @property
    def text(self):
        return self.body.decode()

    @property
    def code(self):
        return self.json["error"]["code"]

    @property
    def message(self):
        return self.json["error"]["message"]


class Contract:
    """An OpenAPI document, and which of its operations have succeeded."""

    def __init__(self, document):
        self.document = document
        self.exercised = set()

    def operation(self, method, path):
        matching = [
            template
            for template, methods in self.document["paths"].items()
            if method.lower() in methods and re.fullmatch(re.sub(r"{\w+}", "[^/]+", template), path)
        ]
        best = min(matching, key=lambda template: "{" in template, default=None)
        return best and self.document["paths"][best][method.lower()]

    def validate(self, value, schema):
        """`schema` is one, or the name of one."""
        if isinstance(schema, str):
            schema = {"$ref": f"#/components/schemas/{schema}"}
        whole = {**schema, "components": self.document["components"]}
        error = next(jsonschema.Draft202012Validator(whole).iter_errors(value), None)
        assert error is None, f"{schema} at {list(error.absolute_path)}: {error.message[:500]}"

    def check(self, method, path, reply):
        if reply.status >= 400:
            assert reply.headers["Content-Type"] == "application/json"
            self.validate(reply.json, "ErrorResponse")
        elif path.startswith("/api/"):
            operation = self.operation(method, path)
            assert operation, f"{method} {path} is not in the OpenAPI document"
            content = operation["responses"][str(reply.status)]["content"]
            if "*/*" not in content:
                self.validate(reply.json, content[reply.headers["Content-Type"]]["schema"])
            self.exercised.add(operation["operationId"])


class Stream:
    """A client of /api/stream. `events` grows by (name, data) as they come."""

    def __init__(self, connection, target, headers):
        self.events = []
        self.comments = 0
        connection.request("GET", target, headers=headers)
        self._socket = connection.sock
        self.response = connection.getresponse()
        assert self.response.status == 200, self.response.read()
        self._connection = connection
        self._reader = threading.Thread(target=self._read, daemon=True)
        self._reader.start()

    def _read(self):
        name = None
        try:
            for line in self.response:
                field, _, value = line.decode().rstrip("\n").partition(": ")
                if field == "event":
                    name = value
                elif field == "data":
                    self.events.append((name, json.loads(value)))
                elif line.startswith(b":"):
                    self.comments += 1
        except (OSError, http.client.HTTPException):
            pass

    @property
    def is_open(self):
        return self._reader.is_alive()

    def named(self, name):
        return [data for event, data in list(self.events) if event == name]

    def wait_for(self, name, condition=lambda _: True):
        """The data of the first such event, past or future."""
        wait_until(lambda: any(map(condition, self.named(name))), f"the event {name}")
        return next(filter(condition, self.named(name)))

    def close(self):
        if self.is_open:
            self._socket.shutdown(socket.SHUT_RDWR)
        self._reader.join()
        self._connection.close()


class Server:
    """A running server. The keywords of `get`, `post` and the like are the query."""

    def __init__(self, process, tls=None, login_token=None):
        self.process = process.wait_for("hotline: serving on ")
        wait_until(lambda: self._printed(r"serving on (\S+)\n"), "the whole address")
        self.url = self._printed(r"serving on (\S+)")
        self.host, self.port = urlsplit(self.url).hostname, urlsplit(self.url).port
        self.agent_port = int(self._printed(r"listening for agents on \S+:(\d+)") or 0) or None
        self.login_token = login_token or self._printed(r"login token: (\S+)")
        self._tls = tls
        self._streams = []

    def _printed(self, pattern):
        found = re.search(pattern, self.process.stderr)
        return found and found[1]

    @functools.cached_property
    def contract(self):
        return Contract(self._exchange("GET", "/api/openapi.json", None, {}).json)

    def connect(self):
        """An http.client connection."""
        if self._tls:
            return http.client.HTTPSConnection(
                self.host, self.port, timeout=PATIENCE_SECONDS, context=self._tls
            )
        return http.client.HTTPConnection(self.host, self.port, timeout=PATIENCE_SECONDS)

    def _headers(self, given):
        login = {"Authorization": f"Bearer {self.login_token}"} if self.login_token else {}
        return {name: value for name, value in {**login, **given}.items() if value is not None}

    def _exchange(self, method, target, body, headers):
        connection = self.connect()
        try:
            connection.request(method, target, body, self._headers(headers))
            response = connection.getresponse()
            content = response.read()
        finally:
            connection.close()
        if response.headers["Content-Encoding"] == "gzip":
            content = gzip.decompress(content)
        return Reply(response.status, response.headers, content)

    def request(self, method, path, body=None, query=None, headers=None, status=200):
        """The whole Reply. A dict as `body` goes as JSON. A `status` of None accepts any, and a
        header of None is left out."""
        headers = headers or {}
        if isinstance(body, dict):
            body, headers = json.dumps(body), {"Content-Type": "application/json", **headers}
        reply = self._exchange(method, address(path, query or {}), body, headers)
        assert status in (None, reply.status), f"{method} {path}: {reply.status} {reply.body[:999]}"
        if method != "HEAD":
            self.contract.check(method, path.partition("?")[0], reply)
        return reply

    def get(self, path, /, status=200, **query):
        return self.request("GET", path, None, query, status=status).json

    def delete(self, path, /, status=200, **query):
        return self.request("DELETE", path, None, query, status=status).json

    def post(self, path, body, /, status=200, **query):
        return self.request("POST", path, body, query, status=status).json

    def put(self, path, body, /, status=200, **query):
        return self.request("PUT", path, body, query, status=status).json

    def patch(self, path, body, /, status=200, **query):
        return self.request("PATCH", path, body, query, status=status).json

    def upload(self, content, name=None):
        """Imports text, bytes or the file at a Path, and returns the session's id."""
        content = content.read_bytes() if hasattr(content, "read_bytes") else content
        content = content.encode() if isinstance(content, str) else content
        return self.post("/api/sessions/import", content, name=name)["session_id"]

    def command(self, name, /, device=None, **arguments):
        """An agent's reply to a command."""
        return self.post("/api/agent/command", {"cmd": name, "args": arguments}, device=device)

    def stream(self, **query):
        target = address("/api/stream", query)
        self._streams.append(Stream(self.connect(), target, self._headers({})))
        self.contract.exercised.add("stream")
        return self._streams[-1]

    def stop(self, number=signal.SIGTERM):
        """Ends it as a user would, and checks that it exits with 0."""
        self.process.signal(number)
        self.process.wait()

    def kill(self):
        self.process.signal(signal.SIGKILL)
        self.process.wait(-signal.SIGKILL)

    def close_streams(self):
        for stream in self._streams:
            stream.close()


def address(path, query):
    """None is left out, a list repeats, and a last underscore is dropped, as in `from_`."""
    given = {
        name.rstrip("_"): str(value).lower() if isinstance(value, bool) else value
        for name, value in query.items()
        if value is not None
    }
    return f"{path}?{urlencode(given, doseq=True)}" if given else path


@pytest.fixture
def serve(hotline, workdir):
    """serve(option...) starts a Server on free ports of loopback, with its recordings in the test's
    `sessions` folder. Later options win. Other keywords are those of `Hotline.start`."""
    servers = []

    def start(*options, tls=None, login_token=None, env=None, command="serve", **keywords):
        process = hotline.start(
            command,
            *["--http-port", 0, "--bind", "127.0.0.1", "--port", 0],
            *["--sessions-dir", workdir / "sessions", "--browse-root", workdir],
            *options,
            env={**NO_SECRETS, **(env or {})},
            **keywords,
        )
        servers.append(Server(process, tls, login_token))
        return servers[-1]

    yield start
    for started in servers:
        started.close_streams()
        assert started.process.returncode in (None, 0, -signal.SIGKILL), started.process


@pytest.fixture
def server(serve):
    """A server with no options."""
    return serve()
