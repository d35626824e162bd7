"""Who may use the server, and which files they may see. docs/security.md has the model."""

import http.client
import ssl
import subprocess
import time

import machine
import pytest

TOKEN = "the-login-token"
ANONYMOUS = {"Authorization": None}


@pytest.fixture
def guarded(serve):
    return serve("--login-token", TOKEN, login_token=TOKEN)


@pytest.fixture
def certificate(workdir):
    machine.require_programs("openssl")
    request = "openssl req -x509 -newkey rsa:2048 -nodes -keyout key.pem -out cert.pem -subj /CN=t"
    names = ["-addext", "subjectAltName=IP:127.0.0.1"]
    subprocess.run([*request.split(), *names], cwd=workdir, check=True, capture_output=True)
    return workdir / "cert.pem"


def status_with(server, headers, method="GET", path="/api/wizard", body=None):
    return server.request(method, path, body, headers=headers, status=None).status


def test_only_names_of_loopback_are_answered(server):
    for host in ("localhost", "LOCALHOST:1234", "127.0.0.1:80", "[::1]:8080"):
        assert status_with(server, {"Host": host}) == 200, host
    for host in ("example.test", "localhost.example.test", "127.0.0.1.example.test:80", "",
                 "localhost:80@example.test", "[::1].example.test"):  # fmt: skip
        assert status_with(server, {"Host": host}) == 403, host
        assert status_with(server, {"Host": host}, path="/") == 403, host


@pytest.mark.parametrize("content_type", ["application/json", "text/plain", None])
def test_another_site_cannot_change_anything(server, content_type):
    def put(origin, step):
        headers = {"Origin": origin, "Content-Type": content_type}
        return status_with(server, headers, "PUT", body=b'{"step": %d}' % step)

    assert put(server.url, 1) == 200
    for origin in ("http://example.test", "null", f"http://127.0.0.1:{server.port + 1}"):
        assert put(origin, 2) == 403
    assert server.get("/api/wizard")["step"] == 1


def test_another_site_may_link_here_but_not_embed_or_read(server):
    foreign = {"Sec-Fetch-Site": "cross-site"}
    assert status_with(server, {**foreign, "Sec-Fetch-Dest": "document"}, path="/") == 200
    assert status_with(server, {**foreign, "Sec-Fetch-Dest": "script"}) == 403
    assert "Access-Control-Allow-Origin" not in server.request("GET", "/api/wizard").headers


def test_every_route_but_the_login_needs_the_token(guarded):
    routes = [
        (method.upper(), path.replace("{", "").replace("}", ""))
        for path, methods in guarded.contract.document["paths"].items()
        for method in methods
        if path != "/api/login"
    ]
    assert ("GET", "/api/stream") in routes
    for method, path in routes:
        assert guarded.request(method, path, headers=ANONYMOUS, status=401).code == "unauthorized"
    assert status_with(guarded, ANONYMOUS, path="/") == 200
    assert status_with(guarded, ANONYMOUS, path=f"/api/wizard?token={TOKEN}") == 401
    for wrong in (TOKEN[:-1], TOKEN + "x", ""):
        assert status_with(guarded, {"Authorization": f"Bearer {wrong}"}) == 401
    assert status_with(guarded, {}) == 200
    assert TOKEN not in guarded.process.stderr


def test_logging_in_gives_a_cookie_that_scripts_and_other_sites_cannot_use(guarded):
    wrong = guarded.request("POST", "/api/login", {"token": "x"}, headers=ANONYMOUS, status=401)
    assert "Set-Cookie" not in wrong.headers
    right = guarded.request("POST", "/api/login", {"token": TOKEN}, headers=ANONYMOUS)
    cookie, *attributes = right.headers["Set-Cookie"].split("; ")
    assert {"HttpOnly", "SameSite=Strict"} <= set(attributes)
    assert TOKEN not in cookie
    assert status_with(guarded, {**ANONYMOUS, "Cookie": f"a=b; {cookie}"}) == 200
    assert status_with(guarded, {**ANONYMOUS, "Cookie": cookie[:-1] + "x"}) == 401
    assert status_with(guarded, {"Cookie": cookie, "Origin": "http://example.test"}) == 403


def test_wrong_logins_are_slowed_but_lock_nobody_out(guarded):
    began = time.monotonic()
    for _ in range(10):
        guarded.post("/api/login", {"token": "guess"}, status=401)
        assert status_with(guarded, {"Authorization": "Bearer guess"}) == 401
    assert time.monotonic() - began > 2  # ten are free, and then there are four a second
    assert guarded.post("/api/login", {"token": TOKEN}) == {"ok": True}


def test_the_pairing_code_is_no_login_token(serve, hotline):
    server = serve("--token", "pairing", "--require-login")
    assert len(server.login_token) == 32
    assert status_with(server, {"Authorization": "Bearer pairing"}) == 401
    same = hotline.run("serve", "--token", "same", "--login-token", "same", status=2)
    assert "must differ" in same.stderr


def test_the_login_token_may_come_from_the_environment(serve):
    server = serve(env={"HOTLINE_LOGIN_TOKEN": TOKEN}, login_token=TOKEN)
    assert (status_with(server, ANONYMOUS), status_with(server, {})) == (401, 200)


def test_a_proxy_s_name_is_answered_but_needs_a_login(serve):
    server = serve("--public-host", "profiles.test")
    proxied = {"Host": "profiles.test", "Origin": "https://profiles.test"}
    assert status_with(server, proxied) == 200
    assert status_with(server, {**proxied, **ANONYMOUS}) == 401
    assert status_with(server, {"Host": "other.test"}) == 403


ASK_INSIDE = """
import http.client, sys
for headers in ({}, {"Authorization": "Bearer " + sys.argv[2], "Host": "workstation.test"}):
    client = http.client.HTTPConnection("127.0.0.1", int(sys.argv[1]))
    client.request("GET", "/api/wizard", headers=headers)
    print(client.getresponse().status)
"""


@machine.needs_root
def test_any_other_address_gets_a_generated_token(serve, spawn):
    machine.require_programs("ip")
    isolated = ["unshare", "--net", "sh", "-c", 'ip link set lo up && exec "$@"', "sh"]
    server = serve("--http-bind", "0.0.0.0", prefix=isolated)
    assert "in clear" in server.process.stderr
    inside = ["nsenter", "--net", "--target", server.process.pid, "python3", "-c", ASK_INSIDE]
    assert spawn(*inside, server.port, server.login_token).finish().stdout.split() == ["401", "200"]


def test_https_carries_large_bodies_and_the_stream(serve, certificate):
    trust = ssl.create_default_context(cafile=certificate)
    server = serve("--tls-cert", "cert.pem", "--tls-key", "key.pem", "--require-login", tls=trust)
    assert server.url.startswith("https://")
    login = server.request("POST", "/api/login", {"token": server.login_token})
    assert "Secure" in login.headers["Set-Cookie"]
    stream = server.stream()
    folded = "".join(f"app;main;function_{i} 1\n" for i in range(100_000))
    exported = server.request("GET", f"/api/sessions/{server.upload(folded)}/export")
    assert exported.text.count("function_") == 100_000
    stream.wait_for("sessions")

    plain = http.client.HTTPConnection(server.host, server.port)
    plain.request("GET", "/api/wizard")
    with plain.getresponse() as refusal:
        assert (refusal.status, b"HTTPS" in refusal.read()) == (400, True)


def test_a_certificate_without_its_key_is_explained(hotline, certificate):
    options = ["--http-port", 0, "--sessions-dir", "sessions", "--tls-cert", certificate]
    assert "key" in hotline.run("serve", *options, status=1).stderr


@pytest.fixture
def browsing(serve, workdir):
    for folder in ("root/inner", "root-secret"):
        (workdir / folder).mkdir(parents=True)
    (workdir / "root-secret" / "hidden").write_text("secret")
    (workdir / "root" / "file").write_text("12345")
    (workdir / "root" / "in").symlink_to("inner")
    (workdir / "root" / "out").symlink_to("../root-secret")
    (workdir / "root" / "broken").symlink_to("../root-secret/missing")
    return serve("--browse-root", "root")


def test_browsing_lists_the_root_but_no_link_that_leaves_it(browsing, workdir):
    root = workdir / "root"
    assert browsing.get("/api/browse")["entries"] == [
        {"name": "file", "path": f"{root}/file", "is_dir": False, "size": 5},
        {"name": "in", "path": f"{root}/in", "is_dir": True},
        {"name": "inner", "path": f"{root}/inner", "is_dir": True},
    ]
    inner = browsing.get("/api/browse", path=root / "in")
    assert (inner["path"], inner["parent"]) == (f"{root}/inner", str(root))
    for name in ("file", "missing"):
        refused = browsing.get("/api/browse", path=root / name, status=400)
        assert refused["error"]["code"] == "not_directory"


def test_browsing_outside_gives_the_root_whether_or_not_anything_is_there(browsing, workdir):
    root = workdir / "root"
    for path in ("..", "../root-secret", f"{root}-secret", f"{root}/..", f"{root}/out", "/",
                 f"{root}/out/hidden", f"{root}/out/missing", f"{root}/broken"):  # fmt: skip
        assert browsing.get("/api/browse", path=path)["path"] == str(root), path


def test_a_long_folder_says_how_much_is_left_out(server, workdir):
    (workdir / "many").mkdir()
    for i in range(510):
        (workdir / "many" / f"{i:03}\udcff").touch()
    listing = server.get("/api/browse", path=workdir / "many")
    assert (len(listing["entries"]), listing["omitted"]) == (500, 10)


def test_no_path_reaches_a_file_beside_the_sessions(server, workdir):
    (workdir / "private").write_text("app;secret 1\n")
    for path in ("/../private", "/%2e%2e/private", f"/{workdir}/private",
                 "/api/sessions/..%2fprivate", "/api/sessions/..%2fprivate/export"):  # fmt: skip
        assert status_with(server, {}, path=path) == 404, path
    server.delete("/api/sessions/..%2fprivate", status=404)
    server.delete("/api/sessions/..", status=404)
    assert (workdir / "private").exists()


def test_the_wizard_never_keeps_a_pairing_code(server):
    answers = {"step": 2, "token": "s3cret", "form": [{"agent_token": "s3cret", "tab": "a"}]}
    assert "s3cret" not in str(server.put("/api/wizard", answers))
    kept = server.put("/api/wizard", {"pid": 7})
    assert (kept["step"], kept["pid"], kept["form"]) == (2, 7, [{"tab": "a"}])
    assert server.get("/api/wizard") == kept
    server.put("/api/wizard", {"notes": "x" * 70_000}, status=413)
