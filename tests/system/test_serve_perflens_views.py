"""PerfLens's routes for looking at a profile: its shapes, its defaults and its errors."""

import pytest
from test_annotate import write_source
from test_report import SAMPLE
from test_serve_views import export, viewer, weights

STARTED = 1700000000
EMPTY = {
    "flamegraph": {"name": "root", "value": 0, "children": []},
    "function_summary": {"total_samples": 0, "functions": []},
}


@pytest.fixture
def server(serve, workdir):
    write_source(workdir / "tree" / "src" / "parse.c")
    return serve("--source-dir", workdir / "tree")


@pytest.fixture
def view(server):
    return viewer(server, server.upload(SAMPLE))


def perf_script(*events):
    return "".join(
        f"app 10/11 {5 + i}.000000: 100 {event}:\n\t1000 f{i}+0x1 (/opt/app)\n\n"
        for i, event in enumerate(events)
    )


def test_a_snapshot_has_each_event_or_the_one_asked_for(view):
    everything = view("/api/snapshot")
    one = view("/api/snapshot", event="cpu-clock")
    entry = one["data"]
    main = next(node for node in entry["flamegraph"]["children"] if node["name"] == "main")
    render = next(node for node in main["children"] if node["name"] == "render")

    assert everything["per_event"]["cpu-clock"] == entry
    assert everything["per_event"]["page-faults"]["flamegraph"]["value"] == 4
    assert (one["event"], one["version"]["total_samples"]) == ("cpu-clock", 1004)
    assert render["children"] == [
        {"name": "blend", "value": 200, "children": [], "inlined": True, "module": "/opt/app"}
    ]
    assert entry["function_summary"]["functions"][0] == {
        "name": "parse",
        "module": "/opt/app",
        "samples": 300,
        "percent": 30,
        "self_samples": 300,
        "self_percent": 30,
        "total_samples": 300,
        "total_percent": 30,
    }
    assert entry["source_files"] == [
        {"path": "/src/parse.c", "found": True, "total_samples": 300, "functions": ["parse"]},
        {"path": "/src/blend.c", "found": False, "total_samples": 200, "functions": ["blend"]},
    ]
    assert entry["threads"] == [{"tid": 100, "comm": "app"}, {"tid": 101, "comm": "worker;1"}]


def test_cycles_falls_back_on_the_clock_and_an_unknown_event_does_not(view):
    assert view("/api/snapshot", event="cycles")["event"] == "cpu-clock"
    assert view("/api/threads", event="cycles") == view("/api/threads")
    assert view("/api/snapshot", event="other", status=404)["error"]["code"] == "not_found"
    assert view("/api/threads", event="other") == {"total_samples": 0, "threads": []}


def test_cycles_means_both_kinds_of_core(server):
    events = ["instructions", "cpu_core/cycles/", "cpu_atom/cycles/", "cpu_atom/cycles/"]
    view = viewer(server, server.upload(perf_script(*events)))

    assert view("/api/threads")["total_samples"] == 3
    assert view("/api/snapshot", event="cycles", status=400)["error"]["code"] == "ambiguous_event"
    assert view("/api/snapshot", event="cpu_atom/cycles/")["data"]["flamegraph"]["value"] == 2


def test_threads_have_their_top_functions(view):
    app, worker = view("/api/threads")["threads"]

    assert (app["tid"], app["percent"], app["top_function"]) == (100, 80, "parse")
    assert app["top_functions"][1] == {"name": "blend", "samples": 200, "percent": 25}
    assert (worker["samples"], worker["top_function_samples"]) == (200, 100)
    assert view("/api/threads/101")["flamegraph"]["value"] == 200
    assert view("/api/threads/7") == {**EMPTY, "source_files": []}


def test_a_window_includes_both_its_ends(view):
    start, end = STARTED + 0.299, STARTED + 0.301
    window = view("/api/window", start=start, end=end)

    assert window["window"] == {"start": start, "end": end, "samples": 3}
    assert weights(window["function_summary"]["functions"], "samples") == {"parse": 1, "blend": 2}
    assert view("/api/window", start=0, end=2e9, tid=101)["window"]["samples"] == 200
    assert EMPTY.items() <= view("/api/window", start=STARTED + 1, end=STARTED).items()
    view("/api/window", start=1, status=400)


def test_source_has_every_line_and_by_default_every_event(view):
    lines = view("/api/source", file="/src/parse.c", event="cpu-clock")["lines"]

    assert len(lines) == 30
    assert lines[9] == {"line": 10, "source": "line 10", "samples": 300, "percent": 100}
    assert view("/api/source", file="/src/parse.c")["lines"][9]["samples"] == 302
    assert view("/api/source", file="/src/blend.c")["lines"] == []
    view("/api/source", file="/src/parse.c", tid=101, status=404)


def test_a_client_that_moves_the_roots_gets_no_private_file(serve, workdir):
    for folder in ("own", "picked", "other"):
        write_source(workdir / folder / "src" / "parse.c")
        (workdir / folder / "src" / "parse.c").chmod(0o600)
    server = serve("--source-dir", "own", "--browse-root", "picked")
    recording = server.upload(SAMPLE)

    def lines_with(**changes):
        server.patch("/api/config", {"source_dir": "own", "path_map": {}, "sysroot": "", **changes})
        return len(server.get("/api/source", file="/src/parse.c", recording=recording)["lines"])

    (workdir / "empty").mkdir()
    assert lines_with() == lines_with(source_dir="picked") == 30
    assert lines_with(source_dir="other") == 0
    assert lines_with(source_dir="empty", sysroot="other") == 0
    assert lines_with(source_dir="empty", path_map={"/": "other"}) == 0
    (workdir / "other" / "src" / "parse.c").chmod(0o644)
    assert lines_with(source_dir="other") == 30


def test_a_replay_carries_its_source(server):
    recording = server.upload(SAMPLE)
    replay = server.get(f"/api/sessions/{recording}")

    assert replay["metadata"]["session_id"] == recording
    assert sorted(replay["per_event"]) == sorted(replay["metadata"]["event_types"])
    assert list(replay["per_event"]["cpu-clock"]["source"]) == ["/src/parse.c"]
    assert server.get("/api/sessions/missing", status=404)["error"]["code"] == "not_found"


def test_exports_are_collapsed_by_default(server):
    recording = server.upload("a;main;g_[k] 2\nb;main;f 3\na;main;f 4\n")
    whole = export(server, recording, format="json").json
    refusal = server.get(f"/api/sessions/{recording}/export", format="gif", status=400)

    assert export(server, recording).text == "main;f 7\nmain;g 2\n"
    assert server.request("GET", f"/api/live/export?recording={recording}").text.endswith("g 2\n")
    assert [entry["flamegraph"]["value"] for entry in whole["per_event"].values()] == [9]
    assert whole["metadata"]["session_id"] == recording
    assert refusal["error"]["code"] == "bad_format"


def test_a_deep_tree_is_cut_where_its_clients_expect(server):
    recording = server.upload(f"app{';f' * 2000} 1\n")
    reply = server.request("GET", f"/api/sessions/{recording}/export?format=json")
    (entry,) = reply.json["per_event"].values()
    node = entry["flamegraph"]
    for _ in range(100):
        (node,) = node["children"]

    assert (node["children"], node["truncated"], node["value"]) == ([], True, 1)


def test_before_anything_is_captured(server):
    nothing = {"per_event": {}, "version": {"chunk_count": 0, "total_samples": 0}}

    assert server.get("/api/snapshot") == nothing
    assert server.get("/api/snapshot", event="cycles", status=404)["error"]["code"] == "not_found"
    assert server.get("/api/threads") == {"total_samples": 0, "threads": []}
    assert EMPTY.items() <= server.get("/api/window", start=0, end=1).items()
    assert server.get("/api/live/export", status=404)["error"]["code"] == "no_data"
