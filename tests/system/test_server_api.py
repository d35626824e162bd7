"""The API as a whole: its routes, its document, and how arguments are read."""

import json
import os
import re

import jsonschema
import machine
import pytest
from processes import wait_until
from workloads import REPOSITORY

# From the table in PerfLens's README.
PERFLENS_ROUTES = """
    GET /api/status, GET /api/snapshot, GET /api/stream, GET /api/sessions, GET /api/sessions/{},
    DELETE /api/sessions/{}, GET /api/sessions/{}/export, POST /api/sessions/import,
    GET /api/live/export, GET /api/threads, GET /api/threads/{}, GET /api/window, GET /api/source,
    GET /api/index/status, GET /api/index/files, GET /api/metrics/current,
    GET /api/metrics/history, GET /api/browse, GET /api/wizard, PUT /api/wizard, GET /api/agent,
    DELETE /api/agent, POST /api/agent/connect, POST /api/agent/command, GET /api/config,
    PATCH /api/config, GET /api/openapi.json
"""


def operations(server):
    return {
        f"{method.upper()} {re.sub(r'{.*}', '{}', path)}": operation
        for path, methods in server.contract.document["paths"].items()
        for method, operation in methods.items()
    }


def test_every_route_of_perflens_exists(server):
    assert {route.strip() for route in PERFLENS_ROUTES.split(",")} <= set(operations(server))


def test_the_documented_openapi_is_the_served_one(server):
    path = REPOSITORY / "docs" / "openapi.json"
    if os.environ.get("HOTLINE_UPDATE"):
        path.write_text(json.dumps(server.contract.document, indent=1) + "\n")
    assert json.loads(path.read_text()) == server.contract.document, (
        "run: HOTLINE_UPDATE=1 scripts/test system -k documented_openapi"
    )


def test_the_manual_names_every_route(server):
    manual = re.sub(r"{\w+}", "{}", (REPOSITORY / "docs" / "api.md").read_text())
    assert [route for route in operations(server) if f"`{route}`" not in manual] == []


def test_the_document_is_sound(server):
    document = server.contract.document
    schemas = document["components"]["schemas"]
    names = [operation["operationId"] for operation in operations(server).values()]
    assert len(names) == len(set(names))
    assert set(re.findall(r'"#/components/schemas/(\w+)"', json.dumps(document))) <= set(schemas)
    for schema in schemas.values():
        jsonschema.Draft202012Validator.check_schema(schema)
    files = (REPOSITORY / "src" / "api" / "schemas").glob("*.json")
    assert sum(len(json.loads(file.read_text())) for file in files) == len(schemas)
    for operation in operations(server).values():
        parameters = [parameter["name"] for parameter in operation["parameters"]]
        assert len(parameters) == len(set(parameters)), operation["operationId"]


def test_a_reply_of_the_wrong_shape_would_be_noticed(server):
    with pytest.raises(AssertionError, match="'message' is a required property"):
        server.contract.validate({"error": {"code": "x"}}, "ErrorResponse")


@pytest.mark.parametrize(
    ("target", "complaint"),
    [
        ("/api/threads/main", "tid: must be a whole number"),
        ("/api/window?start=1", "end: is required"),
        ("/api/window?start=nan&end=2", "start: must be a number"),
        ("/api/flame?inverted=perhaps", "inverted: must be true or false"),
        ("/api/flame?nodes=-5", "nodes: must be from"),
        ("/api/functions?sort=size", "sort: must be one of self, total"),
        ("/api/functions?recoding=x", "did you mean recording?"),
    ],
)
def test_a_bad_argument_is_named(server, target, complaint):
    refused = server.request("GET", target, status=400)
    assert refused.code == "validation"
    assert complaint in refused.message


def test_what_perflens_tolerates_is_tolerated(server):
    assert server.get("/api/status?_=123&&cache") == server.get("/api/status")
    assert server.put("/api/wizard", {"agent_port": "7", "pid": None})["agent_port"] == 7


@machine.needs_bpf
def test_every_operation_answers_as_documented(serve, hotline, spawn, workload):
    program = spawn(workload("split.c", flags=["-O2", "-g"]), 120_000)
    agent = hotline.start(
        "agent", "--listen", "--bind", "127.0.0.1", "--port", 0, "--token", "code", "--allow-trace"
    )
    port = re.search(r"127.0.0.1:(\d+)", agent.wait_for("Listening on").stderr)[1]
    server = serve("--require-login", "--source-dir", REPOSITORY / "tests" / "workloads")
    server.post("/api/login", {"token": server.login_token})
    stream = server.stream()
    server.post("/api/agent/connect", {"host": "127.0.0.1", "port": int(port), "token": "code"})
    assert server.command("start", pid=program.pid, frequency=499)["ok"]
    session = stream.wait_for("data_version", lambda data: data["total_samples"] > 50)["recording"]
    stream.wait_for("metrics")
    wait_until(lambda: server.get("/api/functions")["functions"][0]["file"], "names")
    (top,) = server.get("/api/functions", q="^sixty$")["functions"]
    script = {"script": "interval:s:1 {}"}
    assert server.post("/api/trace/check", script)["ok"]
    needs = {
        "run_id": server.post("/api/trace/runs", script)["id"],
        "session_id": session,
        "baseline": session,
        "tid": program.pid,
        "function": top["name"],
        "file": top["file"],
        "start": 0,
        "end": 2**32,
    }
    for path, methods in server.contract.document["paths"].items():
        if "get" in methods and path != "/api/stream" and not path.startswith("/api/store/"):
            parameters = methods["get"]["parameters"]
            wanted = [p for p in parameters if p["required"] or p["name"] == "baseline"]
            query = {p["name"]: needs[p["name"]] for p in wanted if p["in"] == "query"}
            server.request("GET", path.format(**needs), query=query)
    server.delete(f"/api/trace/runs/{needs['run_id']}")
    server.put("/api/wizard", {"step": 1})
    server.patch("/api/config", {"path_map": {}})
    server.delete("/api/agent")
    server.delete(f"/api/sessions/{server.upload('app;main 1')}")
    of_a_store = {"list_labels", "list_label_values", "get_store_timeline"}  # test_serve_store.py
    documented = {o["operationId"] for o in operations(server).values()}
    assert server.contract.exercised == documented - of_a_store
