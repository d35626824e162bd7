"""Every example in the README and the manual works as it is printed. There is a test for each page,
which goes through its examples in order, and fails if it leaves one out."""

import functools
import gzip
import hashlib
import json
import platform
import re
import shutil
import sqlite3
import time
from contextlib import closing

import clickhouse
import pushing
import pytest
import tls_front
import viewers
from machine import needs_bpf, require_programs
from processes import wait_until
from reader import Reader, pages_with_examples, press_ctrl_c, printing
from test_clickhouse import Store
from workloads import FOREVER_MS, REPOSITORY, SOURCES

pytestmark = needs_bpf

PAGES_WITH_TESTS = set()
AGENT = f"hotline-agent-linux-{platform.machine()}"
SERVING, RECORDING, ATTACHED = "serving on", "hotline: recording", "Attached "
PAIRING = "Pairing code: "
WORK_PY = """import time
def parse():
    while time.process_time() < 0.4:
        sum(range(10000))
parse()
"""
RECEIVER_PY = """import http.server, sys
class Handler(http.server.BaseHTTPRequestHandler):
    def do_POST(self):
        self.rfile.read(int(self.headers["Content-Length"]))
        self.send_response(200)
        self.end_headers()
server = http.server.HTTPServer(("127.0.0.1", int(sys.argv[1])), Handler)
print("ready")
server.serve_forever()
"""


def page(name):
    PAGES_WITH_TESTS.add(name)

    def decorate(follow):
        @functools.wraps(follow)
        def test(reader, **fixtures):
            follow(reader, **fixtures)
            assert not reader.untried

        return pytest.mark.parametrize("reader", [name], indirect=True)(test)

    return decorate


@pytest.fixture
def reader(request, binary, workdir, spawn, workload):
    require_programs("ip", "unshare", "nsenter", "script", "curl")
    workload("app.c", flags=["-g"], name="app")
    (workdir / "work.py").write_text(WORK_PY)
    following = Reader(request.param, binary, workdir, spawn)
    # Not a shim of pyenv's.
    (workdir / "programs" / "python3").symlink_to("/usr/bin/python3")
    return following


@pytest.fixture
def running(reader, spawn):
    """The process that the examples call 4211."""
    process = spawn(reader.folder / "app", FOREVER_MS)
    reader.placeholders |= {"4211": process.pid, "PID": process.pid}
    return process


@pytest.fixture
def installed(reader, binary, agent):
    """hotline and an agent, in a build folder that is also on the PATH."""
    build = reader.folder / "build"
    (build / "agents").mkdir(parents=True)
    shutil.copy(binary, build)
    shutil.copy(agent.binary, build / "hotline-agent")
    shutil.copy(agent.binary, build / "agents" / AGENT)
    shutil.copy(reader.folder / "app", build)
    reader.variables["PATH"] = f"{build}:{reader.variables['PATH']}"
    return build


@pytest.fixture
def perf_data(reader):
    require_programs("perf")
    reader.shell("perf record -q -e cpu-clock -g ./app").finish()


@pytest.fixture
def store_port(reader):
    """ClickHouse on the reader's network, and a place for the default spool."""
    if not clickhouse.find_server():
        pytest.skip(clickhouse.MISSING)
    store = reader.shell(f"exec python3 -B {clickhouse.__file__}").wait_for("}")
    reader.shell("mount -t tmpfs spool /var/lib").finish()
    yield reply(store)["http_ports"][0]
    store.finish()


def record(reader, *names):
    for name in names:
        reader.shell(f"hotline record -o {name} -- ./app").finish()


def pairing_code(agent):
    return re.search(rf"{PAIRING}(\S+)", agent.stderr)[1]


def make_certificate(reader):
    request = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2"
    names = "-subj /CN=example.org -addext subjectAltName=DNS:example.org"
    reader.shell(f"{request} {names} -keyout key.pem -out cert.pem").finish()


def reply(process):
    answer = json.loads(process.stdout)
    assert not answer.get("error"), answer
    return answer


def await_samples(reader):
    reader.await_success("curl -s 127.0.0.1:8080/api/functions?device=local | grep -q parse")


def check_bench(reader, count=1):
    for _ in range(count):
        command = reader.take("make bench").text
        arguments = "".join(re.findall(r"""ARGS=['"](.*)['"]""", command))
        checked = reader.shell(f"python3 -B {REPOSITORY}/bench/main.py {arguments} --help")
        printing(checked.finish(), "usage")


def check_script(reader, fragment=""):
    script = reader.take(fragment).text
    reader.write("example.bt", script)
    tracer = reader.shell("hotline trace example.bt").wait_for(ATTACHED)
    printing(tracer.finish() if "exit()" in script else press_ctrl_c(tracer), ATTACHED)


def check_developer_command(reader):
    """These build and test, which CI does too. What they name must exist."""
    command = reader.take("").text
    tests = "".join(path.read_text() for path in (REPOSITORY / "tests" / "system").glob("*.py"))
    named = [f"scripts/{name}" for name in re.findall(r"scripts/(\S+)", command)]
    named += [f"tests/unit/{name}.c" for name in re.findall(r"\b\w+_test\b", command)]
    assert named, command
    assert all((REPOSITORY / name).is_file() for name in named), command
    for part in re.findall(r" -k (\w+)", command):
        assert re.search(rf"def test_\w*{part}", tests), command


def test_every_page_with_an_example_has_a_test():
    assert pages_with_examples() == PAGES_WITH_TESTS


@page("README.md")
def test_readme(reader, running, installed, perf_data, store_port):
    record(reader, "old.rec", "new.rec")
    reader.leave_to_ci("make demo")
    reader.leave_to_ci("make test")
    reader.watch("sudo build/hotline ", shows="PID")
    reader.run("work.py", prints="samples")
    # It has a `parse` too, and would stay until the next recording's first commit.
    (reader.folder / "hotline.rec").unlink()
    waiting = reader.start("--mode wall", ready=RECORDING)
    reader.await_success("hotline report | grep -q parse")
    press_ctrl_c(waiting)
    reader.run("report", prints="parse")
    reader.run("-f html")
    assert "parse" in (reader.folder / "profile.html").read_text()
    reader.run("annotate", prints=r"BURN\(15\)")
    reader.run("diff", prints="beyond noise")
    reader.interrupt("trace -e", ready=ATTACHED, prints=r"@\[")
    reader.run("--tools", prints="opens")
    reader.run("doctor", prints="BPF sampler")

    reader.interrupt("serve", ready="http://127.0.0.1:8080")
    reader.interrupt("--open", ready="http://127.0.0.1")
    reader.leave_to_ci("make agents", spelt="make all agents")
    reader.run("push-agent")
    reader.interrupt("--listen", ready=PAIRING)

    reader.placeholders["localhost"] = f"localhost:{store_port}"
    reader.interrupt("push --to", ready="is taking batches", prints=r"sent [1-9]")
    reader.interrupt("--store", ready="answers")


@page("docs/agent.md")
def test_agent(reader, installed):
    reader.run("push-agent")
    agent = reader.start("--listen", ready=PAIRING)
    reader.interrupt("serve", ready=SERVING)
    press_ctrl_c(agent)

    shutil.rmtree(reader.folder / ".hotline")
    site = shutil.copytree(installed / "agents", reader.folder / "site" / "hotline")
    shutil.copy(REPOSITORY / "scripts" / "install-agent.sh", site)
    digest = hashlib.sha256((site / AGENT).read_bytes()).hexdigest()
    (site / "SHA256SUMS").write_text(f"{digest}  {AGENT}\n")
    make_certificate(reader)
    serve = "openssl s_server -WWW -accept 127.0.0.1:443 -cert ../cert.pem -key ../key.pem"
    reader.shell(f"cd site && {serve}").wait_for("ACCEPT")
    trusted = str(reader.folder / "cert.pem")
    reader.variables |= {"CURL_CA_BUNDLE": trusted, "SSL_CERT_FILE": trusted}
    reader.run("install-agent.sh")
    reader.run("--update", prints="up to date")


@page("docs/api.md")
def test_api(reader, running, perf_data):
    reader.shell("hotline serve --allow-trace").wait_for(SERVING)
    assert reply(reader.run('"start"'))["ok"]
    await_samples(reader)
    assert "parse" in reader.run("functions").stdout
    assert reply(reader.run('"stop"'))["ok"]
    assert reply(reader.run("import"))["total_samples"] > 0
    reader.variables["id"] = str(reply(reader.run("trace/runs"))["id"])
    assert reply(reader.run("after=0"))["state"] != "failed"
    assert json.loads(reader.take("error").text)["error"].keys() == {"code", "message"}
    check_developer_command(reader)


@page("docs/api-views.md")
def test_api_views(reader):
    lines = (f"app 1 {second}.0: cpu-clock:\n\t1 f{second} (app)\n\n" for second in range(30))
    reader.write("seconds.txt", "".join(lines))
    reader.shell("hotline import seconds.txt").wait_for(SERVING)
    functions = reply(reader.run("from=10"))["functions"]
    assert len(functions) == 5
    assert all(10 <= int(function["name"][1:]) <= 20 for function in functions)


@page("docs/clickhouse.md")
def test_clickhouse_sql(reader, clickhouse, tmp_path):
    store = Store(clickhouse.url(), tmp_path)
    store.send(start=int(time.time()) - 4 * 3600, lost=1)
    seconds, functions = (
        dict(line.split("\t") for line in clickhouse.query(reader.take(part).text).splitlines())
        for part in ("AS seconds", "AS samples")
    )
    by_exe = store.expected(lambda count: count.exe)
    assert {exe: float(text) for exe, text in seconds.items()} == pytest.approx(
        {exe: cpu / 1e9 for exe, (_, cpu) in by_exe.items()}
    )
    by_leaf = store.expected(lambda count: re.match(r"[^ ?]*", count.stack.split(";")[-1])[0])
    assert len(functions) == 20
    assert all(int(samples) == by_leaf[name][0] for name, samples in functions.items())


@page("docs/contributing.md")
def test_contributing(reader):
    while reader.untried:
        check_developer_command(reader)


@page("docs/devices.md")
def test_devices(reader, running, installed):
    agent = reader.shell("hotline-agent --listen --bind 10.0.0.2").wait_for(PAIRING)
    reader.placeholders["PAIRING_CODE"] = pairing_code(agent)
    reader.shell("hotline serve").wait_for(SERVING)
    reply(reader.run("connect"))
    assert len(reply(reader.run("devices"))["devices"]) == 2
    assert reply(reader.run('"start"'))["ok"]
    await_samples(reader)
    reader.run("functions", prints="parse")


@page("docs/fleet.md")
def test_fleet(reader, running, store_port):
    reader.placeholders |= {"localhost": f"localhost:{store_port}", "PASSWORD": clickhouse.PASSWORD}
    sent = pushing.totals_of(reader.run("push", prints="is taking batches"))[1]
    server = reader.start("--store", ready=SERVING)

    # The server keeps a selection for some seconds, so each look asks for a range of its own.
    def stored(until):
        query = f"--data-urlencode 'selector={{region=\"eu\"}}' -d until={until}"
        return reply(reader.shell(f"curl -sG {query} 127.0.0.1:8080/api/functions").finish())

    assert stored("now%2B1m")["weight"] == sent > 0

    make_certificate(reader)
    reader.shell(f"exec python3 -B {tls_front.__file__} 8443 {store_port}").wait_for("ready")
    reader.write("settings", reader.take("HOTLINE_TO").text)
    reader.variables |= {"SSL_CERT_FILE": "cert.pem", "STATE_DIRECTORY": "/var/lib/hotline-push"}
    start = " ".join(pushing.settings_of_unit("ExecStart")).removeprefix("@BINDIR@/")
    service = reader.shell(f"set -a && . ./settings && exec {start}").wait_for("every 60 s")
    reader.shell("./app").finish()
    took, also_sent, _ = pushing.stop_push(service)
    assert took == also_sent > 0
    assert clickhouse.PASSWORD not in service.stderr
    assert stored("now%2B2m")["weight"] == sent + also_sent

    press_ctrl_c(server)
    check_bench(reader)


@page("docs/fleet-views.md")
def test_fleet_views(reader, store_port):
    reader.placeholders["8123"] = store_port
    reader.shell(
        f"{clickhouse.HOTLINE.parent}/tests/simulated_fleet --label unit=api.service --batches 5 "
        f"--to clickhouse://127.0.0.1:{store_port} --start $((EPOCHSECONDS - 600))"
    ).finish()
    server = reader.start("--store", ready=SERVING)
    reader.run("labels/unit", prints='"api.service"')
    reader.run("flame", prints="compile_pattern")
    assert reply(reader.run("diff"))["functions"][0]["name"] == "compile_pattern"
    press_ctrl_c(server)


@page("docs/formats.md")
def test_formats(reader, perf_data):
    reader.run("report perf.data", prints="parse")
    reader.run("perf record", prints="samples of")
    reader.run("ssh device")
    assert "parse" in (reader.folder / "flame.svg").read_text()
    for number in (1, 2):
        text = f"app 1 {number}.0: cycles:\n\t1 parse (app)\n\n"
        (reader.folder / f"chunk_{number}.txt.gz").write_bytes(gzip.compress(text.encode()))
    reader.run("chunk_", prints="2 samples of cycles")
    check_bench(reader)
    record(reader, "hotline.rec")
    reader.write("programs/go", f'#!/bin/sh\nshift 2\nexec {viewers.program("pprof")} "$@"').chmod(
        0o755
    )
    reader.run("go tool pprof", prints="parse")
    for viewer, name in (("speedscope", "cpu.speedscope.json"), ("firefox", "cpu.json")):
        reader.run(viewer)
        assert "parse" in (reader.folder / name).read_text()


@page("docs/install.md")
def test_installing(reader):
    reader.run("manual record")
    assert ".TH HOTLINE" in (reader.folder / "hotline-record.1").read_text()
    reader.run("completion bash")
    assert "_hotline" in reader.shell("source hotline.bash; complete -p hotline").finish().stdout


@page("docs/language.md")
def test_language(reader):
    while reader.untried:
        check_script(reader)


@page("docs/manual.md")
def test_manual(reader, cgroup):
    reader.write("Makefile", "all:\n\t./app\n")
    reader.run("make -j8", prints="samples")
    service = reader.shell(f"echo $$ >{cgroup}/cgroup.procs && echo in && exec ./app {FOREVER_MS}")
    try:
        service.wait_for("in")
        reader.placeholders |= {"4211": service.pid, "system.slice/nginx.service": cgroup.name}
        for target in ("-p", "--cgroup", "-a"):
            reader.interrupt(target, ready=RECORDING, prints="samples")
    finally:
        service.signal(9)
        service.wait(None)

    reader.run("before.rec")
    reader.run("report", prints="parse")
    reader.run("annotate", prints=r"BURN\(15\)")
    reader.run("after.rec")
    reader.run("diff", prints="beyond noise")
    shutil.copy(reader.folder / "before.rec", reader.folder / "after.rec")
    reader.run("--fail-above")


@page("docs/mcp.md")
def test_mcp(reader):
    server = json.loads(reader.take("mcpServers").text)["mcpServers"]["hotline"]
    client = reader.shell(" ".join([server["command"], *server["args"]]))
    client.finish(stdin=b'{"jsonrpc": "2.0", "id": 7, "method": "ping"}\n')
    assert reply(client)["id"] == 7


@page("docs/names.md")
def test_names(reader):
    require_programs("debuginfod", "objcopy")
    reader.shell("mkdir served && cp app served && objcopy --strip-all served/app app").finish()
    reader.shell("exec debuginfod -d :memory: -c 1 -F served").wait_for("started http server")
    probe = "DEBUGINFOD_URLS=localhost:8002 DEBUGINFOD_CACHE_PATH=$(mktemp -d -p .)"
    reader.await_success(f"{probe} debuginfod-find debuginfo ./app")
    reader.run("record", prints="downloading the debug file of app")
    reader.run("annotate", prints=r"BURN\(15\)")


@page("docs/performance.md")
def test_performance(reader):
    check_bench(reader, 4)


@page("docs/pyroscope-otlp.md")
def test_pyroscope_and_otlp(reader, running):
    reader.write("receiver.py", RECEIVER_PY)
    for port, scheme, route in (4040, "pyroscope", "/ingest?"), (4318, "otlp", "/v1development/"):
        receiver = reader.shell(f"exec python3 -u receiver.py {port}").wait_for("ready")
        reader.placeholders["push"] = f"push --spool {scheme} --interval 1"
        reader.interrupt(scheme, ready="is taking batches", prints="sent [1-9]")
        receiver.wait_for(f"POST {route}")


@page("docs/recording-format.md")
def test_recording_format(reader):
    record(reader, "new.rec")
    with closing(sqlite3.connect(reader.folder / "new.rec")) as database:
        tables = [sql for (sql,) in database.execute("SELECT sql FROM sqlite_master")]
    assert reader.take("CREATE").text.splitlines() == tables


@page("docs/reports.md")
def test_reports(reader):
    (reader.folder / "tests").symlink_to(REPOSITORY / "tests")
    shown = reader.untried[0].shown
    printed = reader.run("version1.recording").stdout
    assert all(part in printed for part in shown.split("...\n"))
    record(reader, "before.rec", "after.rec", "hotline.rec")
    reader.run("diff", prints="beyond noise")
    reader.run("annotate", prints="Self +Total +Line +Source")
    package = reader.take("apt install").text.split()[-1]
    assert package in (REPOSITORY / "scripts" / "packages").read_text().split()
    reader.run("--debug-dir", prints="parse")


@page("docs/runtimes.md")
def test_runtimes(reader, running):
    require_programs("node", "java", "javac", "jar")
    reader.run("work.py")
    reader.run("annotate", prints="sum")
    reader.interrupt("ustack", ready=ATTACHED)
    check_bench(reader)
    reader.write("app.js", "function parse() { while (process.cpuUsage().user < 5e5); }\nparse();")
    node = reader.start("node").finish()
    assert "--perf" not in node.stderr, "it asks for another flag"
    reader.shell("hotline report -f folded | grep parse").finish()

    reader.shell(f"javac -d . {SOURCES}/Chains.java && jar cfe shop.jar Chains *.class").finish()
    java = reader.take("java").text.replace("&", f"{FOREVER_MS} </dev/null >/dev/null &")
    reader.watch("top $!", shows="Chains", before=f"{java}\ntrap 'kill $!' EXIT")


@page("docs/server.md")
def test_server(reader, installed, perf_data):
    (reader.folder / "src" / "app").mkdir(parents=True)
    reader.interrupt("hotline serve", ready="http://127.0.0.1:8080")
    reader.interrupt("import", ready=SERVING)
    server = reader.start("--source-dir", ready=SERVING)
    reader.placeholders["CODE"] = reader.variables["HOTLINE_TOKEN"]
    agent = reader.start("--server")
    devices = "curl -s 127.0.0.1:8080/api/devices"
    wait_until(lambda: len(reply(reader.shell(devices).finish())["devices"]) == 2, "the agent")
    press_ctrl_c(agent)
    press_ctrl_c(server)
    make_certificate(reader)
    reader.interrupt("--tls-cert", ready="https://", prints="token")


@page("docs/tools.md")
def test_tools(reader, running):
    reader.run("--tools", prints="execs")
    reader.interrupt("execs", ready=ATTACHED)
    reader.interrupt("--failed", ready="/no/such/file")
    reader.run("--help", prints="--failed", status=1)  # as bpftrace ends
    reader.interrupt("disk-stacks", ready=ATTACHED)


@page("docs/top.md")
def test_top(reader, running, spawn):
    nginx = reader.folder / "nginx"
    shutil.copy(reader.folder / "app", nginx)
    spawn(nginx, FOREVER_MS)
    record(reader, "hotline.rec")
    reader.watch("sudo hotline ", shows="PID")
    for target in ("top 4211", "nginx", "-a", "hotline.rec"):
        reader.watch(target, shows="parse")


@page("docs/trace-command.md")
def test_trace_command(reader, running, installed):
    reader.placeholders["CODE"] = pairing_code(reader.start("--listen", ready=PAIRING))
    reader.interrupt("--device", ready="/no/such/file")


@page("docs/trace-output.md")
def test_trace_output(reader):
    tracer = reader.start("-f folded", ready=ATTACHED)
    reader.shell("./app").finish()
    press_ctrl_c(tracer)
    assert "main;parse" in (reader.folder / "cpu.folded").read_text()


@page("docs/trace-performance.md")
def test_trace_performance(reader):
    check_bench(reader)
    arguments = reader.take("scripts/guest").text.partition("scripts/bench")[2]
    reader.shell(f"python3 -B {REPOSITORY}/bench/main.py {arguments} --help").finish()


@page("docs/tracing.md")
def test_tracing(reader, running):
    reader.interrupt("printf", ready="app /no/such/file")
    reader.run("-l ", prints="sys_enter_openat")
    reader.run("-lv", prints="filename")
    reader.interrupt("@calls", ready=ATTACHED, prints=r"@calls\[")
    reader.run("hist(", prints=r"\[512, 1K\) +5\d")
    check_script(reader, "@start")
    check_script(reader, "@switches")
    reader.run("malloc", prints=r"@bytes\[\n\s+\w*malloc")
    # It samples the whole machine, so it may rightly warn of another program's stack.
    assert "main;parse" in reader.start("-f folded").finish().stdout
    tracer = reader.start("real_parent", ready=ATTACHED)
    reader.shell("/bin/true; echo").finish()
    press_ctrl_c(tracer.wait_for("(bash, true)"))
    reader.write("writes.bt", reader.take("#!").text).chmod(0o755)
    tracer = reader.shell("./writes.bt -- --bytes=54321").wait_for(ATTACHED)
    reader.shell("dd if=/dev/zero of=/dev/null bs=54321 count=1").finish()
    press_ctrl_c(tracer.wait_for(" 54321"))


@page("docs/waiting.md")
def test_waiting(reader, running):
    reader.interrupt("off-cpu", ready=RECORDING)
    shutil.copy(reader.folder / "app", reader.folder / "server")
    reader.run("./server")
    reader.run("report", prints="usleep < main")
    reader.watch("top --mode wall", shows="parse")
