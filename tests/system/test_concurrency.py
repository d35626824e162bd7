"""Many things at once. These find most under ThreadSanitizer: see scripts/check-threads."""

import json
from concurrent.futures import ThreadPoolExecutor

import machine
from agents import Device, complete_summary
from processes import wait_until
from workloads import FOREVER_MS, REPOSITORY

SOURCES = REPOSITORY / "tests" / "workloads"
VIEWS = [
    *("summary", "functions", "flame", "stacks", "threads", "timeline", "activity", "snapshot"),
    *("calls?function=sixty", "annotate?function=sixty", "live/export"),
]
STATE = ["status", "devices", "sessions", "config", "index/status", "metrics/history"]


@machine.needs_sampling
def test_clients_read_two_captures_while_others_change_things(device, server, workload, spawn):
    program = workload("split.c", flags=["-O2", "-g"])
    target = spawn(program, FOREVER_MS)
    devices = [device, Device(server, None, "local")]
    recordings = [each.start(pid=target.pid) for each in devices]
    stream = server.stream()

    def has_names(recording):
        return server.get("/api/functions", recording=recording, q="^sixty$")["functions"]

    def read(recording):
        totals = []
        # Until it has grown twice, so that reading and storing are sure to have overlapped.
        while len(set(totals)) < 3:
            for view in VIEWS:
                joiner = "&" if "?" in view else "?"
                server.request("GET", f"/api/{view}{joiner}recording={recording}")
            totals.append(server.get("/api/summary", recording=recording)["samples"])
        assert totals == sorted(totals)

    def change(turn):
        server.patch("/api/config", {"binary": str(program), "source_dir": str(SOURCES)})
        upload = server.upload(f"app;main {turn + 1}")
        assert server.get("/api/summary", recording=upload)["samples"] == turn + 1
        server.delete(f"/api/sessions/{upload}")
        assert devices[turn % 2].order("status")["state"] == "profiling"
        for path in STATE:
            server.get(f"/api/{path}")
        server.patch("/api/config", {"path_map": {f"/{turn}": "/"}})

    wait_until(lambda: all(map(has_names, recordings)), "both captures to have names")
    with ThreadPoolExecutor(7) as pool:
        for task in [pool.map(read, recordings * 2), pool.map(change, range(9))]:
            list(task)
    stream.wait_for("data_version")
    for each, recording in zip(devices, recordings, strict=True):
        each.order("stop")
        assert complete_summary(server, recording)["samples"] > 0
    server.stop()


@machine.needs_bpf
def test_an_assistant_s_jobs_run_side_by_side(hotline, workload, spawn, workdir):
    target = spawn(workload("split.c", flags=["-O2", "-g"]), FOREVER_MS)
    (workdir / "a.folded").write_text("app;main 7\n")
    script = "begin { @n = count(); exit(); }"
    calls = [
        ("record", {"pid": target.pid, "seconds": 2}),
        ("run_trace", {"script": script}),
        ("check_trace", {"script": script}),
        *[("open_profile", {"path": str(workdir / "a.folded")})] * 2,
        *[("status", {}), ("list_sessions", {})] * 2,
    ]
    assistant = hotline.start("mcp", "--standalone", "--allow-trace", env={"HOME": str(workdir)})

    def replies():
        return [json.loads(line) for line in assistant.stdout.split("\n")[:-1]]

    def ask(requests):
        known = len(replies())
        for number, (method, params) in enumerate(requests, known):
            message = {"jsonrpc": "2.0", "id": number, "method": method, "params": params}
            assistant.send(json.dumps(message).encode() + b"\n")
        wait_until(lambda: len(replies()) == known + len(requests), "every reply")
        return [reply["result"] for reply in sorted(replies()[known:], key=lambda r: r["id"])]

    def call(tools):
        results = ask([("tools/call", {"name": f"hotline_{n}", "arguments": a}) for n, a in tools])
        assert not any(result.get("isError") for result in results), results
        return [result["structuredContent"] for result in results]

    ask([("initialize", {"protocolVersion": "2025-11-25"})])
    source = {"source": call(calls)[0]["source"]}
    for answer in call([("hot_functions", source), ("hot_stacks", source)] * 3):
        assert "sixty" in json.dumps(answer)
    assistant.finish()
