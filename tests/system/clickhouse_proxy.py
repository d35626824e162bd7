"""Stands before a ClickHouse server of the tests, to see its requests and to spoil some."""

import contextlib
import http.client
import http.server
import socket
import urllib.parse
from dataclasses import dataclass

from processes import in_background


@dataclass
class Request:
    target: str
    headers: dict
    body: bytes
    port: int

    @property
    def sql(self):
        query = urllib.parse.parse_qs(urllib.parse.urlsplit(self.target).query).get("query")
        return query[0] if query else self.body.decode()

    def inserts_into(self, table):
        return self.sql.startswith("INSERT") and f".{table} " in self.sql.split("SELECT")[0]

    def forward(self):
        """The server's status and reply."""
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=120)
        with contextlib.closing(connection):
            connection.request("POST", self.target, self.body, self.headers)
            reply = connection.getresponse()
            return reply.status, reply.read()

    def forward_cut(self, size):
        """Ends the connection after `size` bytes of the body, and waits for the server to."""
        lines = [f"POST {self.target} HTTP/1.1", *(f"{n}: {v}" for n, v in self.headers.items())]
        with socket.create_connection(("127.0.0.1", self.port), 120) as connection:
            connection.sendall("\r\n".join([*lines, "", ""]).encode() + self.body[:size])
            connection.shutdown(socket.SHUT_WR)
            with contextlib.suppress(ConnectionError):
                while connection.recv(65536):
                    pass


class Handler(http.server.BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        request = Request(self.path, dict(self.headers), body, self.server.upstream)
        self.server.requests.append(request)
        status, reply = self.server.meddle(request) or request.forward()
        self.send_response(status)
        self.send_header("Content-Length", str(len(reply)))
        self.end_headers()
        self.wfile.write(reply)

    def log_message(self, *_):
        pass


@contextlib.contextmanager
def proxy_before(upstream):
    """Its `meddle(request)` gives a status and a reply, or None to leave it to the server."""
    with in_background(http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler)) as server:
        server.upstream, server.requests, server.meddle = upstream, [], lambda _: None
        yield server
