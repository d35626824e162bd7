"""How the agent gets onto a device: --update, the install script, and push-agent."""

import hashlib
import http.server
import os
import platform
import shutil
import socket
import ssl
import subprocess
import threading

import pytest
from checks import assert_error
from machine import needs_root, require_programs
from workloads import REPOSITORY

BUILD = f"hotline-agent-linux-{platform.machine()}"
NEWER = b"#!/bin/sh\necho hotline-agent 9.9.9\n"
INSTALLER = REPOSITORY / "scripts" / "install-agent.sh"


class Site(http.server.ThreadingHTTPServer):
    """Serves `files`, whose values are content, or else where to redirect to."""

    class Handler(http.server.BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"

        def do_GET(self):
            found = self.server.files.get(self.path)
            content = found if isinstance(found, bytes) else b""
            self.send_response(404 if found is None else 302 if isinstance(found, str) else 200)
            if isinstance(found, str):
                self.send_header("Location", found)
            if self.server.is_chunked:
                self.send_header("Transfer-Encoding", "chunked")
                parts = [*(content[i : i + 20] for i in range(0, len(content), 20)), b""]
                content = b"".join(b"%x\r\n%s\r\n" % (len(part), part) for part in parts)
            else:
                self.send_header("content-length", str(len(content) + self.server.missing))
            self.end_headers()
            self.wfile.write(content)
            self.close_connection = True

        def log_message(self, *_):
            pass

    def __init__(self, certificate=None):
        super().__init__(("127.0.0.1", 0), self.Handler)
        self.files, self.is_chunked, self.missing = {}, False, 0
        self.url = f"http{'s' if certificate else ''}://localhost:{self.server_port}/builds"
        if certificate:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(certificate)
            self.socket = context.wrap_socket(self.socket, server_side=True)
        threading.Thread(target=self.serve_forever, args=[0.02], daemon=True).start()

    def publish(self, program, name=BUILD, form="{}  {}\n"):
        sums = form.format(hashlib.sha256(program).hexdigest(), name)
        self.files |= {f"/builds/{name}": program, "/builds/SHA256SUMS": sums.encode()}
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


@pytest.fixture
def site():
    with Site() as started:
        yield started.publish(NEWER)


@pytest.fixture
def certificate(workdir):
    require_programs("openssl")
    path = workdir / "site.pem"
    request = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2"
    names = "-subj /CN=localhost -addext subjectAltName=DNS:localhost"
    files = ["-keyout", path, "-out", path]
    subprocess.run([*request.split(), *names.split(), *files], check=True, capture_output=True)
    return path


def assert_refused(agent, url, phrase, **keywords):
    before = agent.binary.read_bytes()
    assert_error(agent.run("--update", "--update-url", url, status=1, **keywords), phrase)
    assert agent.binary.read_bytes() == before
    assert os.listdir(agent.binary.parent) == [agent.binary.name]


@pytest.mark.parametrize("variable", ["HOTLINE_UPDATE_URL", "PERFLENS_UPDATE_URL"])
def test_update_replaces_the_file_in_one_step(agent, site, variable):
    with agent.binary.open("rb") as old:
        assert "to 9.9.9" in agent.run("--update", env={variable: site.url}).stderr
        assert old.read(4) == b"\x7fELF"
    assert agent.run("--version").stdout == "hotline-agent 9.9.9\n"
    assert os.listdir(agent.binary.parent) == [agent.binary.name]


def test_update_follows_redirections_and_reads_chunks(agent, site):
    site.publish(NEWER, form="\ufeff{} *{}\r\n\r\n").is_chunked = True
    site.files |= {f"/builds/{BUILD}": "moved", "/builds/moved": "/far?x=1", "/far?x=1": NEWER}
    agent.run("--update", "--update-url", site.url + "/")
    assert agent.binary.read_bytes() == NEWER


def test_update_to_the_same_build_downloads_nothing(agent, site):
    del site.publish(agent.binary.read_bytes()).files[f"/builds/{BUILD}"]
    assert "up to date" in agent.run("--update", "--update-url", site.url).stderr


@pytest.mark.parametrize(
    ("spoil", "phrase"),
    [
        (lambda site: site.files.update({f"/builds/{BUILD}": NEWER + b"#"}), "does not match"),
        (lambda site: site.publish(b"\x7fELF of another machine"), "does not run here"),
        (lambda site: site.publish(b"#!/bin/sh\necho other 1\n"), "is not hotline-agent"),
        (lambda site: site.publish(NEWER, name="other"), "has no line for"),
        (lambda site: site.files.clear(), "404"),
        (lambda site: site.files.update({f"/builds/{BUILD}": BUILD}), "redirections"),
        (lambda site: setattr(site, "missing", 1), "cut short"),
        (lambda site: setattr(site, "missing", 10**10), "larger than"),
    ],
)
def test_bad_update_changes_nothing(agent, site, spoil, phrase):
    spoil(site)
    assert_refused(agent, site.url, phrase)


def test_update_over_https_verifies_the_certificate(agent, certificate, site):
    trust = {"SSL_CERT_FILE": str(certificate)}
    with Site(certificate) as secure:
        assert_refused(agent, secure.publish(NEWER).url, "certificate")
        assert_refused(agent, secure.url.replace("localhost", "127.0.0.1"), "certific", env=trust)
        secure.files[f"/builds/{BUILD}"] = f"{site.url}/{BUILD}"
        assert_refused(agent, secure.url, "redirected from HTTPS", env=trust)
        agent.run("--update", "--update-url", secure.publish(NEWER).url, env=trust)
    assert agent.binary.read_bytes() == NEWER


def test_update_says_what_it_lacks(agent, hotline, site):
    assert_error(agent.run("--update", status=1), "HOTLINE_UPDATE_URL")
    whole = hotline.run("agent", "--update", "--update-url", site.url, status=1)
    assert_error(whole, "only hotline-agent")


@pytest.fixture(params=["curl", "wget", "busybox"])
def install(request, workdir, spawn):
    """Runs the script with no way to download but one."""
    require_programs(request.param)
    tools = workdir / "tools"
    tools.mkdir()
    is_busybox = request.param == "busybox"
    names = ["sh", "uname", "dd", "mkdir", "rm", "mv", "chmod", "grep", "sha256sum"]
    for name in [*names, "wget" if is_busybox else request.param]:
        (tools / name).symlink_to(shutil.which("busybox" if is_busybox else name))
    env = {"PATH": str(tools), "HOME": str(workdir), "HOTLINE_UPDATE_URL": "", "no_proxy": "*"}
    return lambda *arguments: spawn(tools / "sh", INSTALLER, *arguments, env=env)


def test_script_installs_only_what_matches(install, site, workdir):
    installed = workdir / ".hotline" / "bin" / "hotline-agent"
    url = site.url.replace("localhost", "127.0.0.1")
    assert "9.9.9" in install(url).finish().stdout
    site.files[f"/builds/{BUILD}"] += b"# changed"
    assert "does not match" in install(url).finish(1).stderr
    assert "give the URL" in install().finish(2).stderr
    assert installed.read_bytes() == NEWER
    assert os.listdir(installed.parent) == [installed.name]


@pytest.fixture
def builds(workdir):
    """Stand-ins for the five builds, which give their own names as their versions."""
    folder = workdir / "builds"
    folder.mkdir()
    for name in ("x86_64", "aarch64", "aarch64_be", "armv7", "armeb"):
        (folder / f"hotline-agent-linux-{name}").write_text(f"#!/bin/sh\necho {name}\n")
    return folder


def pretend_device(workdir, machine, header):
    """An environment whose ssh runs the command here, on what claims to be that machine."""
    tools = workdir / "tools"
    tools.mkdir()
    scripts = {
        "ssh": 'echo Welcome; for last; do :; done; exec sh -c "$last"',
        "uname": f'[ "$1" = -s ] && echo Linux || echo {machine}',
        "dd": rf"printf '\177ELF{header}'",
    }
    for name, script in scripts.items():
        (tools / name).write_text(f"#!/bin/sh\n{script}\n")
        (tools / name).chmod(0o755)
    return {"PATH": f"{tools}:{os.environ['PATH']}"}


@pytest.mark.parametrize(
    ("machine", "header", "build"),
    [
        ("x86_64", r"\2\1", "x86_64"),
        ("aarch64", r"\2\1", "aarch64"),
        ("aarch64_be", r"\2\2", "aarch64_be"),
        ("aarch64", r"\1\1", "armv7"),
        ("armv7l", r"\1\1", "armv7"),
        ("armv7b", r"\1\2", "armeb"),
    ],
)
def test_push_picks_the_build(hotline, workdir, builds, machine, header, build):
    env = pretend_device(workdir, machine, header)
    hotline.run("push-agent", "--agents", builds, "--to", "it's $HOME", "device", env=env)
    assert (workdir / "it's $HOME" / "hotline-agent").read_text().split()[-1] == build


def test_push_explains_what_it_cannot_do(hotline, workdir, builds):
    env = pretend_device(workdir, "mips", r"\1\2")
    assert_error(hotline.run("push-agent", "device", env=env, status=1), "no agent for mips")
    for host in ("-oProxyCommand=false", "me@-oProxyCommand=false", "a b"):
        refused = hotline.run("push-agent", "--agents", builds, "--", host, env=env, status=2)
        assert_error(refused, "not the name of a host")


@needs_root
def test_push_over_real_ssh(hotline, agent, workdir, spawn):
    """The server has its own users, so that it uses nobody's home."""
    require_programs("sshd", "ssh", "ssh-keygen", "unshare")
    key = workdir / "key"
    spawn("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", key).finish()
    (workdir / "passwd").write_text(f"root:*:0:0::{workdir}:/bin/sh\nsshd:*:99:99::/:/bin/false\n")
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    settings = [f"ListenAddress=127.0.0.1:{port}", f"AuthorizedKeysFile={key}.pub"]
    settings += ["StrictModes=no", "PidFile=none", "PasswordAuthentication=no"]
    prepare = "mount --bind passwd /etc/passwd && mount -t tmpfs run /run && mkdir /run/sshd"
    sshd = [
        shutil.which("sshd"),
        "-De",
        "-f",
        "/dev/null",
        "-h",
        key,
        *(f"-o{s}" for s in settings),
    ]
    spawn("unshare", "-m", "sh", "-c", f'{prepare} && exec "$@"', "-", *sshd).wait_for("listening")
    shutil.copy(agent.binary, workdir / BUILD)
    trust = ["-o", "StrictHostKeyChecking=no", "-o", "UserKnownHostsFile=/dev/null"]
    hotline.run("push-agent", "--agents", workdir, "-i", key, *trust, "root@127.0.0.1", port)
    installed = workdir / ".hotline" / "bin" / "hotline-agent"
    assert installed.read_bytes() == agent.binary.read_bytes()
    assert os.access(installed, os.X_OK)
