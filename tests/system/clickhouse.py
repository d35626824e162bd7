"""Debian's ClickHouse on loopback, as two shards, for the tests and the benchmark.

As a script it starts them, prints a line of JSON with their `url`, and runs until its standard
input ends or it is signalled. Each line of input, `stop N` or `start N`, is answered with `done`.

With HOTLINE_CLICKHOUSE=current, they are those of `scripts/install-clickhouse current`.
"""

import base64
import contextlib
import ctypes
import http.client
import json
import os
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
import urllib.parse
from collections.abc import Iterator
from pathlib import Path

REPOSITORY = Path(__file__).resolve().parents[2]
HOTLINE = Path(os.environ.get("HOTLINE", REPOSITORY / "build" / "hotline"))
CLUSTER = "fleet"
# ACCOUNTS has more users with this password.
USER = "profiler"
PASSWORD = "s3cret-Pa55"
IS_CURRENT = os.environ.get("HOTLINE_CLICKHOUSE") == "current"
MISSING = "needs ClickHouse: run scripts/install-clickhouse" + (" current" if IS_CURRENT else "")
PATIENCE_S = 120
PR_SET_PDEATHSIG = 1

CONFIG = """<yandex>
  <logger><level>warning</level><log>{folder}/server.log</log></logger>
  <listen_host>{host}</listen_host>
  <http_port>{http_port}</http_port>
  <tcp_port>{tcp_port}</tcp_port>
  <path>{folder}/data/</path>
  <tmp_path>{folder}/tmp/</tmp_path>
  <users_config>users.xml</users_config>
  <default_profile>default</default_profile>
  <mark_cache_size>1073741824</mark_cache_size>
  <keep_alive_timeout>3</keep_alive_timeout>
  <timezone>Asia/Kolkata</timezone> <!-- Its hours are not those of UTC. -->
  <remote_servers>
    <{cluster}>{shards}</{cluster}>
    <mirrored><shard>{replicas}</shard></mirrored>
  </remote_servers>
</yandex>"""
REPLICA = """<replica><host>{host}</host><port>{port}</port>
  <user>{user}</user><password>{password}</password></replica>"""
USERS = """<yandex>
  <profiles>
    <default><background_pool_size>4</background_pool_size>
      <connect_timeout_with_failover_ms>5000</connect_timeout_with_failover_ms></default>
    <no_ddl><allow_ddl>0</allow_ddl></no_ddl>
    <read_only><readonly>1</readonly></read_only>
  </profiles>
  <users>{users}</users>
  <quotas><default/></quotas>
</yandex>"""
ACCOUNT = """<{name}><password>{password}</password><profile>{profile}</profile>
  <networks><ip>127.0.0.0/8</ip></networks><quota>default</quota>{grants}</{name}>"""
# Each user's profile, and the rights that docs/clickhouse.md gives. 18.16 has no grants.
CLUSTERS = "SELECT ON system.clusters"
MAKING = "CREATE DATABASE, CREATE TABLE, CREATE VIEW, DROP VIEW"
ENGINES = ["TABLE ENGINE ON ReplacingMergeTree", "TABLE ENGINE ON Distributed"]
ACCOUNTS = {
    "default": ("default", []),
    USER: ("default", []),
    "pusher": ("no_ddl", ["INSERT ON hotline.*"]),
    "reader": ("read_only", ["SELECT ON hotline.*"]),
    "keeper": ("default", ["SELECT, INSERT, OPTIMIZE, ALTER DELETE ON hotline.*", CLUSTERS]),
    "maker": ("default", [f"INSERT, {MAKING} ON hotline.*", CLUSTERS, *ENGINES]),
}


def account_of(name: str) -> str:
    profile, rights = ACCOUNTS[name]
    queries = "".join(f"<query>GRANT {right}</query>" for right in rights)
    grants = f"<grants>{queries}</grants>" if rights and IS_CURRENT else ""
    password = "" if name == "default" else PASSWORD
    return ACCOUNT.format(name=name, password=password, profile=profile, grants=grants)


def find_server() -> str | None:
    builds = [HOTLINE.parent, REPOSITORY / "build"]
    if IS_CURRENT:
        libraries = (build / "clickhouse-current/libchdb.so" for build in builds)
        return next((str(path) for path in libraries if path.exists()), None)
    folders = [str(build / "clickhouse/usr/sbin") for build in builds]
    path = ":".join([*folders, os.environ.get("PATH", ""), "/usr/sbin"])
    return shutil.which("clickhouse-server", path=path)


def server_command(config: Path) -> list[str]:
    server = find_server() or sys.exit(MISSING)
    if IS_CURRENT:
        runner = Path(__file__).with_name("clickhouse_current.py")
        return [sys.executable, str(runner), server, str(config)]
    return [server, f"--config-file={config}"]


def reserve_port(host: str, port: int = 0) -> socket.socket:
    """Bound but not listening: the server can bind it too, and the kernel gives it to no other."""
    holder = socket.socket()
    holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    holder.bind((host, port))
    return holder


def die_with_parent() -> None:
    ctypes.CDLL(None).prctl(PR_SET_PDEATHSIG, signal.SIGKILL)


class Shard:
    """One server process. It keeps its ports and its data when it is stopped."""

    def __init__(self, folder: Path, host: str = "127.0.0.1", http_port: int = 0) -> None:
        self.folder = folder
        self.host = host
        self.holders = [reserve_port(host, http_port), reserve_port(host)]
        self.http_port, self.tcp_port = (int(each.getsockname()[1]) for each in self.holders)
        self.process: subprocess.Popen[bytes] | None = None

    def configure(self, replicas: list[str]) -> None:
        self.folder.mkdir(parents=True)
        ports = {"http_port": self.http_port, "tcp_port": self.tcp_port}
        shards = "".join(f"<shard>{replica}</shard>" for replica in replicas)
        clusters = {"cluster": CLUSTER, "shards": shards, "replicas": "".join(replicas)}
        config = CONFIG.format(folder=self.folder, host=self.host, **clusters, **ports)
        users = "".join(map(account_of, ACCOUNTS))
        (self.folder / "config.xml").write_text(config)
        (self.folder / "users.xml").write_text(USERS.format(users=users))

    def launch(self) -> None:
        if self.process:
            return
        with (self.folder / "output").open("wb") as output:
            self.process = subprocess.Popen(
                server_command(self.folder / "config.xml"),
                cwd=self.folder,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                preexec_fn=die_with_parent,  # noqa: PLW1509
            )

    def start(self) -> None:
        """Returns once it answers. It may be running already."""
        self.launch()
        deadline = time.monotonic() + PATIENCE_S
        while self.process and self.process.poll() is None and time.monotonic() < deadline:
            with contextlib.suppress(OSError):
                socket.create_connection((self.host, self.tcp_port)).close()
                self.query("SELECT 1")
                return
            time.sleep(0.05)
        logs = [self.folder / "output", self.folder / "server.log"]
        said = "".join(log.read_text(errors="replace")[-2000:] for log in logs if log.exists())
        raise RuntimeError(f"ClickHouse did not start: {said}")

    def stop(self) -> None:
        """As a crash would."""
        if self.process:
            self.process.kill()
            self.process.wait()
            self.process = None

    def query(self, sql: str) -> str:
        """The reply, with tabs between its columns and no final newline."""
        token = base64.b64encode(f"{USER}:{PASSWORD}".encode()).decode()
        connection = http.client.HTTPConnection(self.host, self.http_port, timeout=600)
        with contextlib.closing(connection):
            connection.request("POST", "/", sql.encode(), {"Authorization": f"Basic {token}"})
            reply = connection.getresponse()
            text = reply.read().decode(errors="replace")
        if reply.status != http.HTTPStatus.OK:
            raise RuntimeError(f"{sql}: {text}")
        return text.removesuffix("\n")


class Cluster:
    def __init__(self, folder: Path, is_apart: bool = False) -> None:
        """Shards that are apart have an address each and one HTTP port, as on two machines."""
        first = Shard(folder / "shard0")
        place = ("127.0.0.2", first.http_port) if is_apart else (first.host, 0)
        self.shards = [first, Shard(folder / "shard1", *place)]
        replicas = [
            REPLICA.format(host=shard.host, port=shard.tcp_port, user=USER, password=PASSWORD)
            for shard in self.shards
        ]
        for shard in self.shards:
            shard.configure(replicas)

    def start(self) -> None:
        for shard in self.shards:
            shard.launch()
        for shard in self.shards:
            shard.start()

    def stop(self) -> None:
        for shard in self.shards:
            shard.stop()

    def query(self, sql: str) -> str:
        return self.shards[0].query(sql)

    def plain_url(self, database: str = "hotline", user: str | None = USER, port: int = 0) -> str:
        """The first server as if it stood alone. `port` is that of a proxy before it."""
        account = f"{user}:{urllib.parse.quote(PASSWORD)}@" if user else ""
        return f"clickhouse://{account}127.0.0.1:{port or self.shards[0].http_port}/{database}"

    def url(self, database: str = "hotline", user: str | None = USER, port: int = 0) -> str:
        shards = ",".join(f"{shard.host}:{shard.http_port}" for shard in self.shards)
        return f"{self.plain_url(database, user, port)}?cluster={CLUSTER}&shards={shards}"

    def drop(self, database: str) -> None:
        for shard in self.shards:
            shard.query(f"DROP DATABASE IF EXISTS {database}")


@contextlib.contextmanager
def running_cluster(is_apart: bool = False) -> Iterator[Cluster]:
    with tempfile.TemporaryDirectory(prefix="hotline-clickhouse-") as folder:
        cluster = Cluster(Path(folder), is_apart)
        try:
            cluster.start()
            yield cluster
        finally:
            cluster.stop()


def main() -> None:
    if not find_server():
        sys.exit(MISSING)
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    with running_cluster() as cluster:
        ports = [shard.http_port for shard in cluster.shards]
        facts = {"url": cluster.url(), "plain_url": cluster.plain_url(), "http_ports": ports}
        pids = [shard.process.pid for shard in cluster.shards if shard.process]
        print(json.dumps({**facts, "pids": pids}), flush=True)
        for line in sys.stdin:
            verb, number = line.split()
            shard = cluster.shards[int(number)]
            {"start": shard.start, "stop": shard.stop}[verb]()
            print("done", flush=True)


if __name__ == "__main__":
    main()
