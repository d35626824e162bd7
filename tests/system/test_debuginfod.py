"""Debug files, binaries and source from Debian's debuginfod, and from servers that misbehave."""

import contextlib
import http.server
import json
import os
import re
import shutil
import signal
import socket
import ssl
import threading

import machine
import pytest
from binaries import build_id, split_debug_file, symbol_addresses, tool
from perf_data import PerfData
from processes import in_background, wait_until
from pushing import start_push, stop_push
from test_server_security import certificate  # noqa: F401
from tmux import CTRL_C
from tracing import trace
from workloads import BURN_MS, OTHER_BUILD, REPOSITORY, line_of

HOT_LINE = line_of("chain.c", "the hot line")


class Mock(http.server.ThreadingHTTPServer):
    """Serves `files` by the end of their paths, once `gate` is open."""

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            server = self.server
            server.requests.append((self.path, self.headers))
            content = server.files.get(self.path.removeprefix("/buildid/"))
            with contextlib.suppress(OSError):
                server.gate.wait()
                self.send_response(404 if content is None else 200)
                if server.tells_size:
                    self.send_header("Content-Length", len(content or b"") + server.missing)
                self.end_headers()
                self.wfile.write((content or b"")[:1000])
                server.rest.wait()
                self.wfile.write((content or b"")[1000:])

        def log_message(self, *_):
            pass

    def __init__(self):
        super().__init__(("127.0.0.1", 0), self.Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.files, self.requests = {}, []
        self.tells_size, self.missing = True, 0
        self.gate, self.rest = threading.Event(), threading.Event()
        self.tls = None
        self.open()

    def get_request(self):
        connection, address = super().get_request()
        return self.tls.wrap_socket(connection, True) if self.tls else connection, address

    def open(self):
        self.gate.set()
        self.rest.set()

    def asked(self, ending):
        return [headers for path, headers in self.requests if path.endswith(ending)]


@pytest.fixture
def mock():
    with in_background(Mock()) as server:
        yield server
        server.open()


@pytest.fixture
def program(workdir):
    """Stripped. served/ has its debug file, and src/ its source."""
    for name in ("src", "served"):
        (workdir / name).mkdir()
    for name in ("chain.c", "workload.h"):
        shutil.copy(REPOSITORY / "tests" / "workloads" / name, workdir / "src")
    return build(workdir, "chain")


def build(workdir, name, *flags):
    options = ["-O2", "-g", "-D_GNU_SOURCE", "-fno-optimize-sibling-calls", "-Wl,--build-id"]
    tool("gcc", *options, *flags, "-o", workdir / name, workdir / "src" / "chain.c")
    split_debug_file(workdir / name, workdir / "served" / f"{name}.debug", link=False)
    return workdir / name


@pytest.fixture
def offered(mock, program, workdir):
    """The key of the program's debug file among the mock's files."""
    key = f"{build_id(program)}/debuginfo"
    mock.files[key] = (workdir / "served" / "chain.debug").read_bytes()
    return key


@pytest.fixture
def debuginfod(spawn, workdir):
    """debuginfod(build id...) serves served/, and returns once it knows those builds. It cannot
    be told to listen on loopback alone, so it gets a network of its own. The result is the
    keywords that run hotline there."""
    machine.require_programs("debuginfod", "debuginfod-find", "unshare", "nsenter", "ip")
    if not machine.IS_ROOT:
        pytest.skip("needs root, for a network namespace")

    def start(*build_ids):
        script = "ip link set lo up && exec debuginfod -p 8002 -d :memory: -c 1 -F served"
        server = spawn("unshare", "--net", "sh", "-c", script).wait_for("started http server")
        inside = ["nsenter", "-t", server.pid, "--net"]
        for identity in build_ids:

            def is_known(identity=identity):
                shutil.rmtree(workdir / "probe", ignore_errors=True)
                variables = using("http://127.0.0.1:8002", DEBUGINFOD_CACHE_PATH="probe")
                find = spawn(*inside, "debuginfod-find", "debuginfo", identity, env=variables)
                return find.finish(None).returncode == 0

            wait_until(is_known, "debuginfod to index its files")
        return {"prefix": inside, "env": using("http://127.0.0.1:8002")}

    return start


def using(*urls, **others):
    return {"DEBUGINFOD_URLS": " ".join(urls), "DEBUGINFOD_CACHE_PATH": "cache", **others}


def profile_of(*programs, path):
    """A perf.data with a sample in `leaf` of each. Its code is mapped as it was linked."""
    data = PerfData()
    for pid, program in enumerate(programs, 10):
        leaf = symbol_addresses(program.parent / "served" / f"{program.name}.debug")["leaf"]
        data.name(pid, "app")
        data.map(pid, program, 0x400000)
        data.build_ids[program] = build_id(program)
        data.sample(pid, 100, [0x400000 + leaf + 1])
    path.write_bytes(data.file())
    return path


@pytest.fixture
def profile(program, workdir):
    return profile_of(program, path=workdir / "perf.data")


def report(hotline, path, **keywords):
    process = hotline.run("report", path, "--format", "folded", **keywords)
    return "leaf" in process.stdout, process.stderr


def cached(workdir):
    files = (path for path in (workdir / "cache").rglob("*") if path.is_file())
    return {str(p.relative_to(workdir / "cache")) for p in files if not p.name.endswith("_s")}


@machine.needs_sampling
class TestDebiansServer:
    def test_record_stores_the_names_and_shares_the_cache(
        self, hotline, program, debuginfod, spawn
    ):
        served = debuginfod(build_id(program))
        recording = hotline.record("--", program, BURN_MS, **served)

        assert "downloading the debug file of chain (" in recording.recorder.stderr
        shutil.move(program.parent / "served", program.parent / "gone")
        assert recording.function("leaf")["line"] == HOT_LINE
        find = spawn(*served["prefix"], "debuginfod-find", "debuginfo", program, env=served["env"])
        assert find.finish().stdout == f"cache/{build_id(program)}/debuginfo\n"

    def test_an_old_recording_gains_names_and_source(self, hotline, program, debuginfod, workdir):
        recording = hotline.record("--", program, BURN_MS)
        assert "leaf" not in recording.names()
        identity = build_id(program)
        served = debuginfod(identity)
        program.unlink()

        assert (
            "leaf" in hotline.run("diff", "test.rec", "test.rec", "-f", "folded", **served).stdout
        )
        # The server must still see the source, so only hotline loses sight of it.
        hide = ["unshare", "--mount", "sh", "-c", 'mount -t tmpfs none src && exec "$@"', "sh"]
        annotate = hotline.run(
            "annotate", "test.rec", "leaf", env=served["env"], prefix=[*served["prefix"], *hide]
        )
        assert "/* the hot line */" in annotate.stdout
        assert "may have moved" not in annotate.stdout + annotate.stderr
        source = workdir / "src" / "chain.c"
        theirs = {**served["env"], "DEBUGINFOD_CACHE_PATH": "theirs"}
        find = [*map(str, served["prefix"]), "debuginfod-find", "source", identity, source]
        name = os.path.basename(tool(*find, env={**os.environ, **theirs}, cwd=workdir, text=True))
        if name.startswith("source##"):  # later versions put a hash in it
            assert f"{identity}/{name.strip()}" in cached(workdir)

    def test_dwz_and_a_missing_binary(self, hotline, program, debuginfod, workdir):
        machine.require_programs("dwz")
        build(workdir, "other", *OTHER_BUILD)
        served = workdir / "served"
        tool(
            "dwz", "-m", "common", "-M", "/nowhere/common", "chain.debug", "other.debug", cwd=served
        )
        profile = profile_of(program, path=workdir / "perf.data")
        identities = build_id(program), build_id(served / "common")
        shutil.move(program, served)
        server = debuginfod(*identities)

        def is_named():
            shutil.rmtree(workdir / "cache", ignore_errors=True)
            return report(hotline, profile, **server)[0] and len(cached(workdir)) == 3

        wait_until(is_named, "debuginfod to index the binary too")
        expected = {f"{identity}/debuginfo" for identity in identities}
        assert cached(workdir) == {*expected, f"{identities[0]}/executable"}
        assert all((workdir / "cache" / name).stat().st_size for name in cached(workdir))


def test_servers_are_tried_in_order_with_the_headers(hotline, mock, offered, profile, workdir):
    (workdir / "headers").write_bytes(b"\xef\xbb\xbfAuthorization: Bearer abc\r\n \r\nX-Team: 7")
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        dead = f"127.0.0.1:{closed.getsockname()[1]}"
        urls = dead, f"http://me:hunter2@{dead}", f"{mock.url}/empty", f"{mock.url}/"
        is_named, told = report(
            hotline, profile, env=using(*urls, DEBUGINFOD_HEADERS_FILE="headers")
        )

    assert is_named
    assert "Connection refused" in told
    assert "hunter2" not in told
    assert [(h["Authorization"], h["X-Team"]) for h in mock.asked(offered)] == [
        ("Bearer abc", "7")
    ] * 2
    assert report(hotline, profile, env=using(mock.url)) == (True, "")
    assert len(mock.requests) == 2


def test_https_needs_a_trusted_certificate(hotline, mock, offered, profile, workdir, certificate):  # noqa: F811
    mock.tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    mock.tls.load_cert_chain(certificate, workdir / "key.pem")
    url = mock.url.replace("http:", "https:")
    is_named, told = report(hotline, profile, env=using(url))

    assert not is_named
    assert "cannot download" in told
    assert not mock.requests
    assert report(hotline, profile, env=using(url, SSL_CERT_FILE=str(certificate)))[0]


def test_a_miss_is_remembered_for_a_while(hotline, mock, offered, profile, workdir):
    content = mock.files.pop(offered)
    assert not report(hotline, profile, env=using(mock.url))[0]
    mock.files[offered] = content

    assert not report(hotline, profile, env=using(mock.url))[0]
    assert (workdir / "cache" / offered).stat().st_size == 0
    (workdir / "cache" / "cache_miss_s").write_text("0\n")
    assert report(hotline, profile, env=using(mock.url))[0]


def test_what_is_long_unused_is_cleaned_away(hotline, mock, offered, profile, workdir):
    old = [
        workdir / "cache" / name for name in ("cache_clean_interval_s", "ab" * 20 + "/debuginfo")
    ]
    old[1].parent.mkdir(parents=True)
    for path in old:
        path.write_text("86400")
        os.utime(path, (0, 0))

    assert report(hotline, profile, env=using(mock.url))[0]
    assert cached(workdir) == {offered}


@pytest.mark.parametrize(
    ("flaw", "phrase"),
    [
        ("other build", "another build"),
        ("page", "another build"),
        ("cut", "cut short"),
        ("cut unseen", "damaged"),
        ("size", "DEBUGINFOD_MAXSIZE"),
        ("time", "DEBUGINFOD_MAXTIME"),
    ],
)
def test_a_bad_download_is_told_and_not_kept(
    hotline, mock, offered, profile, workdir, flaw, phrase
):
    variables = using(mock.url)
    if flaw == "other build":
        mock.files[offered] = build(workdir, "other", *OTHER_BUILD).read_bytes()
    elif flaw == "page":
        mock.files[offered] = b"<html>Log in</html>"
    elif flaw == "cut":
        mock.missing = 1
    elif flaw == "cut unseen":
        mock.files[offered], mock.tells_size = mock.files[offered][:-100], False
    elif flaw == "size":
        variables["DEBUGINFOD_MAXSIZE"] = "2048"
    else:
        variables["DEBUGINFOD_MAXTIME"] = "1"
        mock.rest.clear()
    is_named, told = report(hotline, profile, env=variables)

    assert not is_named
    assert phrase in told
    assert not cached(workdir)


def test_a_silent_server_costs_one_timeout(hotline, mock, program, workdir):
    other = build(workdir, "other", "-O1")
    profile = profile_of(program, other, path=workdir / "perf.data")
    mock.gate.clear()
    told = hotline.run("diff", profile, profile, env=using(mock.url, DEBUGINFOD_TIMEOUT="1")).stderr

    assert told.count("silent for 1 s (DEBUGINFOD_TIMEOUT); leaving that server out") == 1
    wait_until(lambda: mock.requests, "the request")
    assert len(mock.requests) == 1
    assert not cached(workdir)


def test_a_terminal_shows_progress_and_ctrl_c_leaves_nothing(
    terminal, mock, offered, profile, workdir
):
    mock.rest.clear()
    terminal.top(profile, command=["report"], env=using(mock.url))
    terminal.wait_for(r"downloading chain 0\.0 MB \d+% \(Ctrl-C stops\)")

    assert terminal.press(CTRL_C).status() == 130
    assert not cached(workdir)


@pytest.mark.parametrize(
    ("variables", "folder"),
    [
        ({}, ".cache/debuginfod_client"),
        ({"XDG_CACHE_HOME": "home/xdg"}, "xdg/debuginfod_client"),
        ({"XDG_CACHE_HOME": "home/xdg"}, ".debuginfod_client_cache"),
    ],
)
def test_the_cache_in_a_users_home_stays_theirs(
    hotline, mock, offered, profile, workdir, nobody, variables, folder
):
    home = workdir / "home"
    for made in [home, *[home / folder] * folder.endswith("_cache")]:
        made.mkdir()
        os.chown(made, nobody, nobody)
    sudo = {
        "SUDO_UID": str(nobody),
        "SUDO_GID": str(nobody),
        "HOME": str(home),
        "XDG_CACHE_HOME": "",
    }

    assert report(hotline, profile, env={"DEBUGINFOD_URLS": mock.url, **sudo, **variables})[0]
    assert (home / folder / offered).is_file()
    assert {(path.stat().st_uid, path.stat().st_gid) for path in home.rglob("*")} == {
        (nobody, nobody)
    }


def test_root_does_not_use_its_own_rights_below_a_users_folder(
    hotline, mock, offered, profile, workdir, nobody
):
    (workdir / "home" / "roots").mkdir(parents=True)
    os.chown(workdir / "home", nobody, nobody)
    variables = using(mock.url, DEBUGINFOD_CACHE_PATH="home/roots")

    assert f"as user {nobody}, who owns a folder" in report(hotline, profile, env=variables)[1]
    assert not list((workdir / "home" / "roots").iterdir())


@pytest.mark.parametrize(
    ("mistake", "phrase"),
    [
        ({"DEBUGINFOD_MAXSIZE": "10M"}, "DEBUGINFOD_MAXSIZE is ignored"),
        ({"DEBUGINFOD_TIMEOUT": "soon"}, "DEBUGINFOD_TIMEOUT is ignored"),
        ({"DEBUGINFOD_URLS": "http:// {}"}, "write http://HOST"),
        ({"DEBUGINFOD_URLS": "127.0.0.1:99999 {}"}, "write http://HOST"),
        ({"DEBUGINFOD_URLS": "{0},{0} {0}"}, "with spaces between servers"),
    ],
)
def test_a_mistaken_setting_is_told_and_the_rest_still_work(
    hotline, mock, offered, profile, mistake, phrase
):
    variables = using(mock.url, **{name: text.format(mock.url) for name, text in mistake.items()})
    is_named, told = report(hotline, profile, env=variables)

    assert is_named
    assert phrase in told
    assert phrase in " ".join(hotline.run("doctor", env=variables, status=None).stdout.split())


def test_doctor_names_the_servers_and_asks_none(hotline, mock):
    assert mock.url in hotline.run("doctor", env=using(mock.url), status=None).stdout
    assert not mock.requests


@machine.needs_sampling
class TestNothingWaits:
    def test_record_samples_during_a_download(self, hotline, mock, offered, program):
        mock.gate.clear()
        recording = hotline.start_recording("--", program, BURN_MS, env=using(mock.url))
        recording.recorder.proceed()
        recording.recorder.proceed()
        recording.recorder.wait_for("waiting for the debuginfod server")
        mock.open()

        assert recording.finish().through("leaf")
        assert not any(name.startswith("[chain+") for name in recording.names())
        assert recording.json()["lost"] == 0

    def test_ctrl_c_ends_the_wait_and_keeps_the_recording(self, hotline, mock, offered, program):
        mock.gate.clear()
        recording = hotline.start_recording("--", program, BURN_MS, env=using(mock.url))
        recording.recorder.proceed()
        recording.recorder.proceed()
        recording.recorder.wait_for("waiting for the debuginfod server").signal(signal.SIGINT)

        assert "gave up on" in recording.finish().recorder.stderr
        assert any(name.startswith("[chain+") for name in recording.names())

    @pytest.mark.parametrize("is_live", [True, False], ids=["live", "file"])
    def test_top_takes_names_and_source_as_they_come(
        self, terminal, mock, offered, program, spawn, hotline, workdir, is_live
    ):
        source = workdir / "src" / "chain.c"
        mock.files[f"{build_id(program)}/source{source}"] = source.read_bytes()
        source.unlink()
        if is_live:
            running = spawn(program, 120000).wait_for("ready")
            running.proceed()
        subject = running.pid if is_live else hotline.record("--", program, BURN_MS).path
        mock.gate.clear()
        terminal.resize(160, 30)
        terminal.top(subject, env=using(mock.url)).wait_for("asking debuginfod for")
        terminal.wait_for(r"\[chain\+0x")
        mock.open()
        terminal.wait_for(r"\bmiddle\b")
        terminal.wait_for_no("debuginfod|downloading")

        mock.gate.clear()
        terminal.select_function("middle").press("s").wait_for("debuginfod for chain.c")
        mock.open()
        terminal.wait_for(r"LEAF\(milliseconds\);")
        assert terminal.press("q").status() == 0


def test_the_server_answers_during_a_download(serve, mock, offered, program, profile, workdir):
    source = workdir / "src" / "chain.c"
    mock.files[f"{build_id(program)}/source{source}"] = source.read_bytes()
    source.unlink()
    mock.gate.clear()
    server = serve(env=using(mock.url))
    recording = server.upload(profile)

    def ask(path, **query):
        return json.dumps(server.get(path, recording=recording, **query))

    assert "leaf" not in ask("/api/flame")
    assert "on their way from debuginfod" in ask("/api/summary")
    mock.open()
    wait_until(lambda: "leaf" in ask("/api/flame"), "names")
    wait_until(lambda: "the hot line" in ask("/api/annotate", function="leaf"), "source")
    assert "debuginfod" not in ask("/api/summary")


@machine.needs_bpf
class TestWithBpf:
    def test_push_goes_on_during_a_download(
        self, hotline, mock, offered, program, spawn, mock_store
    ):
        spawn(program, 120000).wait_for("ready").proceed()
        mock.gate.clear()
        push = start_push(hotline, mock_store.url, env=using(mock.url))

        def has_sent(text):
            return any(text in part.text for part in mock_store.select(exe="chain"))

        wait_until(lambda: has_sent(b"[chain+0x"), "a batch without names")
        mock.open()
        wait_until(lambda: has_sent(b"middle"), "a batch with names")
        stop_push(push)

    def test_a_probe_gets_the_symbol_and_types_that_it_needs(self, hotline, mock, offered, program):
        script = f'uprobe:{program}:main {{ printf("argc %d\\n", args.argc); }}'

        assert "argc 2" in trace(hotline, script, "-c", f"{program} 1", env=using(mock.url)).stdout

    def test_a_probe_that_needs_nothing_asks_for_nothing(self, hotline, mock, workload, workdir):
        program = workload("chain.c", flags=["-rdynamic", "-s"])
        script = f"uprobe:{program}:main {{ @ = count(); }}"

        assert "@: 1" in trace(hotline, script, "-c", f"{program} 1", env=using(mock.url)).stdout
        assert not mock.requests

    def test_stacks_are_named_and_do_not_wait_for_long(self, hotline, mock, offered, program):
        script = "profile:hz:199 /pid == cpid/ { @[ustack] = count(); }"

        def stacks():
            return trace(hotline, script, "-c", f"{program} {BURN_MS}", env=using(mock.url))

        mock.gate.clear()
        assert "gave up on" in stacks().stderr
        mock.open()
        wait_until(lambda: re.search(r"middle\+\d+", stacks().stdout), "named stacks")
