"""The API's tracing, on the server's own machine and through an agent."""

import machine
import pytest
from agents import pair
from processes import wait_until

TICKS = "interval:ms:20 { @ticks = count(); print(7); }"


def read_to_end(server, run):
    """Returns the last reply, with every record and the sum of those that were dropped."""
    records, after, dropped = [], 0, 0
    while True:
        reply = server.get(f"/api/trace/runs/{run['id']}", after=after, wait=30)
        records += reply["records"]
        after, dropped = reply["next"], dropped + reply["dropped"]
        if reply["state"] in ("ended", "failed"):
            return {**reply, "records": records, "dropped": dropped}


def data_of(output, kind):
    return [record["data"] for record in output["records"] if record["type"] == kind]


def place(diagnostic):
    return [diagnostic[key] for key in ("line", "column", "end_line", "end_column")]


@pytest.fixture
def tracer(serve):
    return serve("--allow-trace")


def test_only_running_needs_the_flag(server):
    refusal = server.post("/api/trace/runs", {"script": TICKS}, status=403)["error"]
    assert refusal["code"] == "trace_not_allowed"
    assert "--allow-trace" in refusal["hint"]
    assert server.post("/api/trace/check", {"script": TICKS}) == {"ok": True, "diagnostics": []}
    assert [row["can_trace"] for row in server.get("/api/devices")["devices"]] == [False]
    tools = server.get("/api/trace/tools")["tools"]
    assert tools and all(tool["summary"] in tool["script"] for tool in tools)


def test_an_error_has_its_place_in_characters(server):
    check = server.post("/api/trace/check", {"script": 'begin {\r\n\tprint("é"); pritn(1);\n}'})
    (error,) = check["diagnostics"]
    assert not check["ok"]
    assert error["severity"] == "error"
    assert "pritn" in error["message"] and "\n" not in error["message"]
    assert "print" in error["hint"]
    assert place(error)[:3] == [2, 14, 2]


@pytest.mark.parametrize("name", ["{}/secret.h", "../..{}/secret.h"])
def test_a_script_cannot_include_the_servers_files(server, workdir, name):
    (workdir / "secret.h").write_text("#error swordfish\n")
    script = f"#include <{name.format(workdir)}>\nbegin {{}}"
    (error,) = server.post("/api/trace/check", {"script": script})["diagnostics"]
    assert "file not found" in error["message"]


def test_an_import_is_refused(server):
    (error,) = server.post("/api/trace/check", {"script": 'import "a.bt"; begin {}'})["diagnostics"]
    assert "cannot import a.bt" in error["message"]


@machine.needs_bpf
def test_probes_are_paged_and_described(server):
    pattern = "tracepoint:syscalls:sys_enter_open*"
    names = [row["name"] for row in server.get("/api/trace/probes", pattern=pattern)["probes"]]
    offset = names.index("tracepoint:syscalls:sys_enter_openat")
    page = server.get("/api/trace/probes", pattern=pattern, details="true", offset=offset, limit=1)
    (probe,) = page["probes"]
    assert (page["total"], probe["name"]) == (len(names), names[offset])
    assert "const char * filename" in probe["arguments"]


@machine.needs_bpf
def test_a_run_gives_records_and_its_exit_code(tracer):
    script = 'begin { print(($1, getopt("n", 0))); print(0xffffffffffffffff); exit(3); }'
    run = tracer.post("/api/trace/runs", {"script": script, "parameters": ["5", "--n=6"]})
    output = read_to_end(tracer, run)
    assert (output["state"], output["exit_code"], output["device"]) == ("ended", 3, "local")
    assert data_of(output, "value") == [[5, 6], str(2**64 - 1)]


@machine.needs_bpf
@pytest.mark.parametrize("is_stopped", [True, False])
def test_the_maps_are_printed_when_it_is_stopped_or_its_time_is_up(server, agent, is_stopped):
    device = pair(server, agent.listen("--allow-trace"))
    assert device.row["can_trace"]
    run = server.post("/api/trace/runs", {"script": TICKS, "seconds": 600 if is_stopped else 0.5})
    path = f"/api/trace/runs/{run['id']}"
    assert run["device"] == device.id
    if is_stopped:
        wait_until(lambda: data_of(server.get(path), "value"), "a tick")
        server.delete(path)
    output = read_to_end(server, run)
    assert (output["state"], output["exit_code"]) == ("ended", 0)
    assert data_of(output, "map") == [{"@ticks": len(data_of(output, "value"))}]


def test_an_agent_without_the_flag_refuses_everything(tracer, agent):
    device = pair(tracer, agent.listen())
    assert not device.row["can_trace"]
    for path in ("/api/trace/runs", "/api/trace/check"):
        refusal = tracer.post(path, {"script": TICKS}, status=403)["error"]
        assert refusal["code"] == "trace_not_allowed"
    tracer.get("/api/trace/probes", status=403)


@machine.needs_bpf
def test_nothing_is_unsafe_whatever_the_agent_allows(server, agent, workdir):
    pair(server, agent.listen("--allow-trace", "--allow-unsafe"))
    run = server.post("/api/trace/runs", {"script": 'begin { system("touch made"); exit(); }'})
    output = read_to_end(server, run)
    assert (output["state"], output["exit_code"]) == ("failed", 1)
    assert "unsafe" in output["error"]
    assert place(output["diagnostics"][0])[:2] == [1, 9]
    assert not (workdir / "made").exists()


@machine.needs_bpf
def test_a_run_fails_with_its_link(server, agent):
    process = agent.listen("--allow-trace")
    pair(server, process)
    run = server.post("/api/trace/runs", {"script": TICKS})
    process.signal(9)
    output = read_to_end(server, run)
    assert output["state"] == "failed"
    assert "link" in output["error"]


@machine.needs_bpf
def test_a_ninth_run_is_refused_until_one_ends(tracer):
    runs = [tracer.post("/api/trace/runs", {"script": "interval:s:60 {}"}) for _ in range(8)]
    refusal = tracer.post("/api/trace/runs", {"script": TICKS}, status=409)["error"]
    assert "8 scripts" in refusal["message"]
    tracer.delete(f"/api/trace/runs/{runs[0]['id']}")
    read_to_end(tracer, runs[0])
    assert tracer.post("/api/trace/runs", {"script": TICKS})["state"] != "failed"
    tracer.get("/api/trace/runs/none", status=404)


@machine.needs_bpf
def test_records_that_nobody_read_in_time_are_counted(tracer):
    script = """interval:ms:2 {
        if (@n == 300) { exit(); }
        @n++;
        printf("%50000d", @n);
    }
    end { clear(@n); }"""
    run = tracer.post("/api/trace/runs", {"script": script})
    path = f"/api/trace/runs/{run['id']}"
    wait_until(lambda: tracer.get(path, after=10**6)["state"] == "ended", "the end")
    output = read_to_end(tracer, run)
    numbers = [int(text) for text in data_of(output, "printf")]
    assert output["dropped"] > 0
    assert numbers == list(range(output["dropped"], 301))


@machine.needs_bpf
def test_rich_output_folds_stacks_and_shows_an_emptied_map(tracer):
    script = """begin {
      @few[1] = 1; clear(@few); print(@few);
      @stacks["name", kstack] = sum(7);
      exit();
    }"""
    output = read_to_end(tracer, tracer.post("/api/trace/runs", {"script": script, "rich": True}))
    (folded,) = data_of(output, "folded")
    assert folded["@stacks"].startswith("name") and folded["@stacks"].endswith(" 7\n")
    assert data_of(output, "empty") == [{"@few": ""}]
