"""What `make package` made, and a build from a git URL, each used where nothing else is."""

import functools
import hashlib
import http.server
import os
import platform
import re
import shutil
import signal
from pathlib import Path

import machine
import pytest
from harness import Hotline, Stack, weight
from installing import BUILD, files_below, run
from processes import in_background
from serving import NO_SECRETS, Server
from workloads import REPOSITORY

pytestmark = [pytest.mark.package, machine.needs_bpf]

RELEASE = BUILD / "package"
AGENTS = [
    f"hotline-agent-linux-{name}" for name in ("x86_64", "aarch64", "aarch64_be", "armv7", "armeb")
]
# The mounts exist only in the command's own namespace, so deleting the folder never meets them.
ENTER_ROOT = """
    mount --bind "$0" "$0"
    cd "$0"
    mkdir -p proc sys dev tmp
    mount -t proc proc proc
    mount --rbind /sys sys
    mount -t tmpfs dev dev
    for file in dev/null dev/zero dev/urandom; do touch $file; mount --bind /$file $file; done
    exec chroot . "$@"
"""


def inside(root):
    return ["unshare", "--mount", "--propagation", "private", "sh", "-ec", ENTER_ROOT, root]


def released(pattern):
    found = list(RELEASE.glob(pattern))
    assert len(found) == 1, f"{RELEASE} has no {pattern}: run make package"
    return found[0]


@pytest.fixture(scope="module")
def unpacked(tmp_path_factory):
    """The one folder in the tarball."""
    folder = tmp_path_factory.mktemp("tarball")
    run("tar", "-xf", released("*.tar.gz"), "-C", folder)
    (top,) = folder.iterdir()
    return top


class Installed(Hotline):
    """hotline at `path` below `root`, which also holds the workload /split."""

    def __init__(self, root, path, spawn, workload):
        super().__init__(path, root, spawn)
        self.root = root
        shutil.copy(workload("split.c", flags=["-static"]), root / "split")

    def start(self, *arguments, **keywords):
        return super().start(*arguments, prefix=inside(self.root), **keywords)

    def serve(self, *options, **env):
        ports = ["--http-port", 0, "--bind", "127.0.0.1", "--port", 0]
        return Server(self.start("serve", *ports, *options, env={**NO_SECRETS, **env}))


def check_records_reports_traces_and_serves(hotline):
    for sampler in ("bpf", "perf"):
        hotline.run("record", "--sampler", sampler, "-o", "/a.rec", "--", "/split", 600)
        folded = hotline.run("report", "/a.rec", "-f", "folded").stdout
        stacks = [Stack.parse(line) for line in folded.splitlines()]
        whole = [s for s in stacks if s.frames[:1] == ("_start",) and s.has_calls("main", "sixty")]
        assert weight(whole) > weight(stacks) / 4, folded
    assert "sixty" in hotline.run("report", "/a.rec", "-f", "html").stdout

    script = "uprobe:/split:thirty { @calls = count(); } tracepoint:sched:sched_process_exit {}"
    assert "@calls: 3\n" in hotline.run("trace", "-e", script, "-c", "/split 30").stdout

    server = hotline.serve("--sessions-dir", "/kept")
    page = server.request("GET", "/").text
    script = server.request("GET", "/" + re.search(r'<script[^>]* src="/?([^"]+)', page)[1])
    assert len(script.body) > 50_000
    assert server.request("GET", "/api/sessions").status == 200
    server.process.signal(signal.SIGTERM)
    server.process.finish()


def test_deb_works_in_a_clean_debian_and_leaves_nothing_when_purged(workdir, spawn, workload):
    root = workdir / "debian"
    root.mkdir()
    run("tar", "-xf", run(REPOSITORY / "scripts/debian-root").strip(), "-C", root)
    for name in ("etc/resolv.conf", "etc/hosts"):
        shutil.copy(Path("/", name), root / name)
    shutil.copy(released("*.deb"), root / "hotline.deb")
    apt = [*inside(root), "apt-get", "-qy", "-o", "Acquire::Retries=3", "--no-install-recommends"]
    run(*apt, "update")
    run(*apt, "install", "/hotline.deb", env={"DEBIAN_FRONTEND": "noninteractive"})

    assert run(*inside(root), "dpkg", "--verify", "hotline") == ""
    (settings,) = (root / "var/lib/dpkg/info/hotline.conffiles").read_text().split()
    assert (root / settings[1:]).stat().st_mode & 0o777 == 0o600
    unit = (root / "usr/lib/systemd/system/hotline-push.service").read_text()
    assert "ExecStart=/usr/bin/hotline " in unit
    assert settings in unit
    assert not list(root.glob("etc/systemd/**/hotline*"))
    assert set(AGENTS) < files_below(root / "usr/lib/hotline/agents")
    check_records_reports_traces_and_serves(Installed(root, "hotline", spawn, workload))

    run(*apt, "purge", "hotline")
    assert [name for name in files_below(root / "usr") if "hotline" in name] == []
    assert not (root / settings[1:]).exists()


def test_deb_passes_lintian():
    machine.require_programs("lintian")
    assert run("lintian", "--fail-on", "error,warning", released("*.deb")) == ""


@pytest.fixture
def alone(unpacked, workdir, spawn, workload):
    """The static hotline in an empty root."""
    (workdir / "empty").mkdir()
    shutil.copy(unpacked / "bin/hotline", workdir / "empty")
    return Installed(workdir / "empty", "/hotline", spawn, workload)


def test_static_hotline_is_small_and_works_in_an_empty_root(alone):
    assert (alone.root / "hotline").stat().st_size < 10_000_000
    check_records_reports_traces_and_serves(alone)

    (alone.root / "wide").write_text("main;é𝄞 7\n", encoding="utf-16")
    assert "é𝄞 7" in alone.run("report", "/wide", "-f", "folded").stdout


def test_static_hotline_finds_hosts_and_users_whatever_nsswitch_names(alone):
    etc = alone.root / "etc"
    etc.mkdir()
    (etc / "nsswitch.conf").write_text("passwd: ldap\nhosts: mdns\n")
    (etc / "hosts").write_text("127.0.0.1 board\n")
    (etc / "passwd").write_text("keeper:x:0:0::/keeper:/bin/sh\n")
    code = {"HOTLINE_TOKEN": "a-pairing-code-of-some-length"}

    listen = ["--listen", "--bind", "127.0.0.1", "--port", 0, "--allow-trace"]
    agent = alone.start("agent", *listen, env=code).wait_for("127.0.0.1:")
    device = "board:" + re.search(r"127\.0\.0\.1:(\d+)", agent.stderr)[1]
    script = "begin { print(6 * 7); exit(); }"
    assert "42\n" in alone.run("trace", "--device", device, "-e", script, env=code).stdout

    # With no HOME, recordings go to the home that the user's entry names.
    (alone.root / "keeper").mkdir()
    alone.serve(HOME="", HOTLINE_HOME="")
    assert (alone.root / "keeper/.hotline").is_dir()


def test_release_has_the_supported_mbedtls_and_no_path_of_this_machine(unpacked, workdir):
    run("dpkg-deb", "-x", released("*.deb"), workdir)
    for program in (unpacked / "bin/hotline", workdir / "usr/bin/hotline"):
        # Versions before 3.0 have no TLS 1.3.
        assert b"TLS1-3-AES-128-GCM-SHA256" in program.read_bytes()
    notices = (unpacked / "share/doc/hotline/NOTICES").read_text()
    for phrase in ("mbedtls 3.6", "elfutils", "musl", "LDFLAGS", "GNU LESSER GENERAL PUBLIC"):
        assert phrase in notices

    paths = [f"{path}/".encode() for path in (BUILD, REPOSITORY / "src", Path.home() / ".cache")]
    for folder in (unpacked, workdir, RELEASE):
        for file in filter(Path.is_file, folder.rglob("*")):
            content = file.read_bytes()
            assert [path for path in paths if path in content] == [], file


def test_checksums_cover_every_file():
    sums = dict(line.split()[::-1] for line in released("SHA256SUMS").read_text().splitlines())
    assert set(sums) == files_below(RELEASE) - {"SHA256SUMS"} > set(AGENTS)
    for name, digest in sums.items():
        assert hashlib.sha256((RELEASE / name).read_bytes()).hexdigest() == digest


def test_published_folder_installs_and_updates_an_agent(workdir):
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=RELEASE)
    published = released(f"hotline-agent-linux-{platform.machine()}").read_bytes()
    agent = workdir / "hotline-agent"
    with in_background(http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler)) as server:
        url = f"http://127.0.0.1:{server.server_port}"
        run("sh", RELEASE / "install-agent.sh", url, workdir, env={"no_proxy": "127.0.0.1"})
        assert agent.read_bytes() == published
        agent.write_bytes(published + b"older")
        run(agent, "--update", "--update-url", url)
    assert agent.read_bytes() == published


class Built(Installed):
    """On this machine, so the paths that the checks give are moved into the test's folder."""

    def start(self, *arguments, **keywords):
        moved = [re.sub(r"/(?=split|a\.rec|kept)", f"{self.root}/", str(a)) for a in arguments]
        return Hotline.start(self, *moved, **keywords)


def test_build_from_a_git_url_works_with_the_checkout_gone(workdir, spawn, workload):
    checkout, prefix = workdir / "checkout", workdir / "prefix"
    # The tests run as root, in what may be someone else's repository.
    (workdir / "gitconfig").write_text("[safe]\ndirectory = *\n")
    settings = {"GIT_CONFIG_GLOBAL": str(workdir / "gitconfig"), "BUILD": "build"}
    run("git", "clone", "-q", "--depth=1", f"file://{REPOSITORY}", checkout, env=settings)
    run("make", cwd=checkout, env=settings)
    run("make", "install", f"PREFIX={prefix}", cwd=checkout, env=settings)
    shutil.rmtree(checkout)

    assert os.fsencode(checkout) not in run("strings", "-d", prefix / "bin/hotline").encode()
    check_records_reports_traces_and_serves(Built(prefix, prefix / "bin/hotline", spawn, workload))
