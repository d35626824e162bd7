"""hotline serve as a command: its options, its environment, and how it starts and ends."""

import signal
import socket

import pytest
from serving import NO_SECRETS, Server

FOLDED = "app;main;work 30\napp;main;rest 12\n"


def test_the_agents_port_opens_only_with_a_code_or_plaintext(serve):
    assert serve().agent_port is None
    for server in (
        serve("--token", "code"),
        serve("--allow-plaintext"),
        serve(env={"PERFLENS_TOKEN": "code"}),
        serve(env={"HOTLINE_TOKEN": "code"}),
    ):
        assert f"agents on 127.0.0.1:{server.agent_port}\n" in server.process.stderr
        socket.create_connection(("127.0.0.1", server.agent_port)).close()


def test_a_command_line_of_perflens_works(serve, workdir, binary):
    for name in ("source", "sysroot", "a", "b"):
        (workdir / name).mkdir()
    server = serve(
        *["--source-dir", "source", "--sysroot", "sysroot", "--binary", binary, "--no-inline"],
        *["--path-map", f"/x={workdir}/a,/y={workdir}/b", "--max-samples", 1000],
        *["--addr2line", "a2l", "--readelf", "re", "--toolchain-prefix", "arm-linux-"],
    )
    for option in ("addr2line", "readelf", "toolchain-prefix", "max-samples"):
        assert f"--{option} is not needed" in server.process.stderr
    expected = {
        "source_dir": f"{workdir}/source",
        "sysroot": f"{workdir}/sysroot",
        "binary": str(binary),
        "path_map": {"/x": f"{workdir}/a", "/y": f"{workdir}/b"},
        "inline": False,
    }
    settings = server.get("/api/config")
    assert {name: settings[name] for name in expected} == expected


def test_the_last_word_on_inlining_wins(serve):
    assert serve("--no-inline", "--inline").get("/api/config")["inline"] is True


@pytest.mark.parametrize(
    ("variables", "folder"),
    [
        ({"HOTLINE_HOME": "ours", "PERFLENS_HOME": "theirs"}, "ours/sessions"),
        ({"HOTLINE_HOME": "", "PERFLENS_HOME": "theirs"}, "theirs/sessions"),
        ({"HOTLINE_HOME": "", "PERFLENS_HOME": ""}, ".hotline/sessions"),
    ],
)
def test_recordings_go_where_the_environment_says(hotline, workdir, variables, folder):
    env = {**NO_SECRETS, "HOME": str(workdir), **variables}
    server = Server(hotline.start("serve", "--http-port", 0, env=env))
    session = server.upload(FOLDED)
    assert any(session in path.name for path in (workdir / folder).iterdir())
    assert server.get("/api/browse")["path"] == str(workdir)


@pytest.mark.parametrize(("command", "option"), [("serve", ["--import"]), ("import", [])])
def test_an_import_is_stored_and_shown_at_once(serve, workdir, command, option):
    (workdir / "run.folded").write_text(FOLDED)
    server = serve(*option, "run.folded", command=command)
    assert [s["total_samples"] for s in server.get("/api/sessions")["sessions"]] == [42]
    assert server.get("/api/status")["total_samples"] == 42
    assert server.get("/api/functions")["functions"][0]["name"] == "work"
    assert server.stream().wait_for("data_version")["total_samples"] == 42


@pytest.mark.parametrize(
    ("options", "status", "complaint"),
    [
        (["--http-port", "65536"], 2, "from 0 to 65535"),
        (["--token", ""], 2, "--token is empty"),
        (["--tls-key", "key.pem"], 2, "needs --tls-cert"),
        (["--path-map", "nothing"], 2, "FROM=TO"),
        (["stray"], 2, "--import FILE"),
        (["--import", "missing.data"], 1, "missing.data"),
        (["--binary", "missing.elf"], 1, "missing.elf"),
        (["--browse-root", "missing"], 1, "--browse-root missing"),
        (["--tls-cert", "missing.pem"], 1, "missing.pem"),
        (["--sessions-dir", "/dev/null/sessions"], 1, "/dev/null"),
    ],
)
def test_a_bad_option_is_explained(hotline, options, status, complaint):
    safe = ["--http-port", 0, "--sessions-dir", "sessions"]
    ended = hotline.run("serve", *safe, *options, status=status, env=NO_SECRETS)
    assert complaint in ended.stderr
    assert "serving on" not in ended.stderr


@pytest.mark.parametrize("option", ["--http-port", "--port"])
def test_a_busy_port_names_the_option_that_changes_it(hotline, option):
    free = ["--http-port", 0, "--port", 0, "--bind", "127.0.0.1", "--token", "code"]
    with socket.create_server(("127.0.0.1", 0)) as holder:
        port = holder.getsockname()[1]
        ended = hotline.run("serve", *free, "--sessions-dir", "sessions", option, port, status=1)
    assert f"port {port}: Address already in use" in ended.stderr
    assert f" {option} PORT" in ended.stderr


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_ends_it_with_0_and_the_port_can_be_taken_again(serve, number):
    first = serve()
    session = first.upload(FOLDED)
    first.stream()
    first.stop(number)
    second = serve("--http-port", first.port)
    assert second.get("/api/summary", recording=session)["samples"] == 42
