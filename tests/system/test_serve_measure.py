"""From a function of a live profile to a count and a histogram of its calls."""

import re
import shutil
import subprocess

import machine
import pytest
import viewers
from processes import wait_until
from test_serve_tracing import data_of, read_to_end
from workloads import SOURCES

pytestmark = machine.needs_bpf

# In each of three rounds: the calls, and those of them that throw no exception.
CALLS = {"shop::descend": (5, 5), "shop::price": (10, 8), "shop::forward": (1, 1)}


@pytest.fixture
def tracer(serve):
    return serve("--allow-trace")


def profile(server, process, *names):
    def has_names():
        rows = server.get("/api/functions", device="local", limit=1000)["functions"]
        return set(names) <= {row["name"] for row in rows}

    assert server.command("start", device="local", pid=process.pid, frequency=999)["ok"]
    wait_until(has_names, f"samples of {names}")
    server.command("stop", device="local")


def measure(server, process, name):
    """Returns how many calls were counted, and the histogram's buckets."""
    made = server.get("/api/trace/measure", function=name)
    assert (made["pid"], made["device"]) == (process.pid, "local")
    process.proceed()
    process.wait_for("ready")
    run = server.post("/api/trace/runs", {"script": made["script"], "pid": made["pid"]})
    assert (run["state"], run["diagnostics"]) == ("running", [])
    process.finish()
    output = read_to_end(server, run)
    assert not data_of(output, "message")
    return data_of(output, "map")[-1]["@total_calls"], data_of(output, "hist")[-1]["@latency_ns"]


def assert_counts(measured, name):
    calls, buckets = measured
    assert (calls, sum(bucket["count"] for bucket in buckets)) == tuple(3 * n for n in CALLS[name])


@pytest.mark.parametrize("name", CALLS)
def test_recursion_overloads_exceptions_and_tail_calls_count_exactly(tracer, workload, spawn, name):
    program = workload("measured.cc")
    process = spawn(program)
    spawn(program)
    profile(tracer, process, name)
    measured = measure(tracer, process, name)
    assert_counts(measured, name)
    if name == "shop::descend":
        assert all(bucket["max"] >= 20_000_000 for bucket in measured[1] if bucket["count"])


def test_a_stripped_function_is_found_by_its_offset(tracer, workload, spawn):
    program = workload("measured.cc", name='odd "name": {\n} $1 é')
    symbols = subprocess.run(["nm", program], check=True, capture_output=True, text=True).stdout
    name = f"+0x{int(re.search(r'([0-9a-f]+) T _ZN4shop7descendEi', symbols)[1], 16):x}]"
    subprocess.run(["strip", program], check=True)
    process = spawn(program)
    assert tracer.command("start", device="local", pid=process.pid, frequency=999)["ok"]

    def names():
        rows = tracer.get("/api/functions", device="local")["functions"]
        return [row["name"] for row in rows if row["name"].endswith(name)]

    wait_until(names, "a sample")
    assert_counts(measure(tracer, process, names()[0]), "shop::descend")


def test_a_file_that_only_the_process_sees_and_that_was_replaced(tracer, workload, spawn, workdir):
    program, other = workload("measured.cc"), workload("split.c")
    (workdir / "box").mkdir()
    shutil.copy(other, workdir / "box" / "app")
    script = f"mount -t tmpfs none box && cp {program} box/app && exec box/app"
    process = spawn("unshare", "--mount", "sh", "-c", script)
    profile(tracer, process, "shop::descend")
    subprocess.run(["rm", f"/proc/{process.pid}/root{workdir}/box/app"], check=True)
    assert_counts(measure(tracer, process, "shop::descend"), "shop::descend")


def test_another_build_is_not_probed(tracer, workload, spawn):
    program = workload("measured.cc", flags=["-DANOTHER", "-O1"])
    process = spawn(program)
    profile(tracer, process, "shop::descend")
    script = tracer.get("/api/trace/measure", function="shop::descend")["script"]
    process.finish()
    assert tracer.post("/api/trace/check", {"script": script})["ok"]
    workload("measured.cc")
    diagnostics = tracer.post("/api/trace/check", {"script": script})["diagnostics"]
    assert "that was profiled is not on this machine" in diagnostics[0]["message"]


def test_inlined_code_is_refused_with_its_caller(tracer, workload, spawn):
    profile(tracer, spawn(workload("measured.cc", flags=["-g"])), "melted")
    refusal = tracer.get("/api/trace/measure", function="melted", status=400)["error"]
    assert (refusal["code"], refusal["hint"][:14]) == ("not_measurable", "measure shop::")


def test_go_is_refused_by_the_profile_and_by_the_tracer(tracer, hotline, spawn, workload_cache):
    variables = {"GOCACHE": str(workload_cache / "go"), "CGO_ENABLED": "0"}
    spawn(viewers.program("go"), "build", SOURCES / "spin.go", env=variables).finish()
    program = "./spin"
    recording = tracer.upload(hotline.record("--", program, "cpu.pprof").path)
    refusal = tracer.get(
        "/api/trace/measure", function="main.spin", recording=recording, status=400
    )
    assert "Go moves calls" in refusal["error"]["message"]
    script = f"uprobe:{program}:leaving:0x2000 {{}}"
    assert "written in Go" in hotline.run("trace", "-e", script, status=1).stderr


def test_a_profile_of_names_alone_is_refused(tracer):
    recording = tracer.upload("app;main;work 5\n")
    refusal = tracer.get("/api/trace/measure", function="work", recording=recording, status=400)
    assert refusal["error"]["code"] == "not_measurable"


@pytest.mark.kernel
def test_a_kernel_function_is_measured_with_kprobes(tracer, spawn):
    process = spawn("dd", "if=/dev/zero", "of=/dev/null", "bs=1M")
    profile(tracer, process, "vfs_read")
    made = tracer.get("/api/trace/measure", function="vfs_read")
    assert (made["probe"], made["pid"]) == ('kprobe:"vfs_read"', process.pid)
    if not machine.IN_GUEST:
        timed = re.sub(r'k(ret)?probe:"vfs_read"', "interval:s:1", made["script"])
        assert tracer.post("/api/trace/check", {"script": timed}) == {"ok": True, "diagnostics": []}
        return
    run = tracer.post("/api/trace/runs", {"script": made["script"], "pid": process.pid})
    wait_until(lambda: data_of(tracer.get(f"/api/trace/runs/{run['id']}"), "hist"), "timed calls")
    # The run ends with its process, so that no call falls between the two probes' detaching.
    process.signal(9)
    output = read_to_end(tracer, run)
    calls = data_of(output, "map")[-1]["@total_calls"]
    timed = sum(bucket["count"] for bucket in data_of(output, "hist")[-1]["@latency_ns"])
    assert calls > 0 and calls - timed in (0, 1)
