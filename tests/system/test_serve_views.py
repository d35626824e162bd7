"""The server's views, on files whose content is known.

`describe_sample` in tests/unit/recording_damage_test.c says what the recording holds: a sample each
millisecond, in the order of its lines there.
"""

import functools
import json
import random
import re
from collections import Counter

import pytest
from harness import TRUNCATED
from machine import needs_sampling
from test_annotate import write_source
from test_report import FOLDED, SAMPLE

ODD_NAME = r'</script]]\x1b[2J\xff&"'
BEFORE = "app;main;parse 5000\napp;main;render 4000\napp;main;gone 1000\n"
AFTER = "app;main;parse.isra.0 2000\napp;main;render 4000\napp;main;render;slow 4000\n"


def viewer(server, recording):
    return functools.partial(server.get, recording=recording)


@pytest.fixture
def view(server):
    return viewer(server, server.upload(SAMPLE))


def paths(flame, column="self"):
    """The nodes with any weight in `column`, by their names joined with ";"."""
    names = [()]
    for parent, label in list(zip(flame["parent"], flame["label"], strict=True))[1:]:
        names.append((*names[parent], flame["labels"]["name"][label]))
    return {";".join(path): n for path, n in zip(names, flame[column], strict=True) if n}


def weights(rows, key="weight"):
    return {row["name"]: row[key] for row in rows if row[key]}


def test_the_summary_says_what_would_mislead(view):
    summary = view("/api/summary")
    warnings = {warning["kind"]: warning for warning in summary["warnings"]}

    assert (summary["samples"], summary["lost"], summary["truncated"]) == (1000, 3, 50)
    assert (summary["started"], summary["duration"]) == (1700000000, 1)
    assert (summary["event"], summary["target"]) == ("cpu-clock", "./app --demo")
    assert weights(summary["events"], "samples") == {"cpu-clock": 1000, "page-faults": 4}
    assert summary["perf_stat"]["ipc"]["value"] == 2.5
    assert (warnings["truncated"]["share"], warnings["unnamed"]["share"]) == (0.05, 0.1)
    assert warnings["lost"]["share"] == pytest.approx(3 / 1003)
    assert "--debug-dir" in warnings["unnamed"]["fix"]
    assert warnings["notice"]["message"] == "a notice from the recorder"


@pytest.mark.parametrize(
    ("query", "options"),
    [
        ({}, []),
        ({"tid": 101}, ["--thread", "101"]),
        ({"thread": "app", "from": 0.25}, ["--thread", "app", "--from", "0.25"]),
        ({"from": 0.299, "to": 0.501}, ["--from", "0.299", "--to", "0.501"]),
        ({"event": "page-faults"}, ["--event", "page-faults"]),
    ],
)
def test_functions_agree_with_the_report(hotline, view, query, options):
    report = json.loads(hotline.run("report", SAMPLE, "--format", "json", *options).stdout)
    reply = view("/api/functions", **query)

    assert (reply["unit"], reply["weight"]) == (report["unit"], report["weight"])
    for ours, theirs in zip(reply["functions"], report["functions"], strict=True):
        del ours["kind"]
        assert {**ours, "file": ours["file"] or "", "line": ours["line"] or 0} == theirs


def test_functions_are_sorted_searched_and_paged(view):
    def names(**query):
        return [row["name"] for row in view("/api/functions", **query)["functions"]]

    kinds = weights(view("/api/functions")["functions"], "kind")

    assert names(sort="total", limit=2) == ["main", "parse"]
    assert names(sort="name", q="^RE", order="desc") == ["render", "read"]
    assert names(q=r"\bapp\+\d") == ["[app+0xbeef]"]
    assert names(q=r"^([\w]+_)+(read|loop)$", sort="name") == ["hot_loop", "sys_read"]
    assert names(offset=1, limit=1) == ["blend"]
    assert view("/api/functions", q="read", limit=1)["total"] == 2
    assert [kinds[name] for name in ("main", "blend", "sys_read", "hot_loop", "[app+0xbeef]")] == [
        *("native", "inlined", "kernel", "generated", "unnamed")
    ]


@pytest.mark.parametrize("pattern", ["(", r"(a*)\1", "(a{99}){99}", "a" * 257, "^" + "(a*)*" * 50])
def test_a_wrong_or_costly_search_is_refused(view, pattern):
    for path in ("/api/functions", "/api/flame"):
        assert view(path, q=pattern, status=400)["error"]["message"]


def test_a_filter_that_cannot_hold_is_refused(server, view):
    folded = viewer(server, server.upload(BEFORE))

    assert "page-faults" in view("/api/flame", event="nothing", status=404)["error"]["message"]
    assert "is after" in view("/api/flame", from_=2, to=1, status=400)["error"]["message"]
    assert "no times" in folded("/api/flame", to=1, status=400)["error"]["message"]
    assert view("/api/flame", tid=7)["total"] == [0]
    server.get("/api/flame", recording="missing", status=404)


def test_the_flame_graph_holds_every_stack(view):
    flame = view("/api/flame")

    assert paths(flame) == {
        "app;main;[app+0xbeef]": 100,
        "app;main;parse": 300,
        "app;main;read;sys_read": 100,
        "app;main;render;blend": 200,
        "app;main;walk;walk;walk": 100,
        "worker;1;[truncated];deep": 50,
        f"worker;1;start;{ODD_NAME}": 100,
        "worker;1;start;hot_loop": 50,
    }
    assert list(paths(flame)) == sorted(paths(flame))
    assert (flame["total"][0], flame["omitted"]) == (1000, 0)


def test_the_flame_graph_is_cut_zoomed_searched_and_inverted(view):
    cut = view("/api/flame", nodes=3, by_thread=False, q="blend|hot_")
    zoomed = view("/api/flame", focus=["app", "main", "walk", "absent"], q="walk")
    odd = view("/api/flame", focus=[ODD_NAME], inverted=True)

    assert paths(cut, "total") == {"": 1000, "main": 800, "main;parse": 300}
    assert (cut["matched"], cut["omitted"]) == (250, 6)
    assert (zoomed["focus"], zoomed["total"]) == (3, [1000, 800, 800, 100, 100, 100])
    assert (zoomed["matched"], zoomed["labels"]["matches"]) == (100, [False, False, False, True])
    assert paths(odd) == {f"{ODD_NAME};start;worker;1": 100}


def test_calls_count_recursion_once(view):
    walk, main = (view("/api/calls", function=name) for name in ("walk", "main"))

    assert weights(walk["callers"]) == {"main": 100, "walk": 100}
    assert weights(walk["callees"]) == {"walk": 100}
    assert (main["callers"], main["function"]["total"]) == ([], 800)
    assert [row["name"] for row in main["callees"]][:2] == ["parse", "render"]
    assert weights(view("/api/calls", function=ODD_NAME)["callers"]) == {"start": 100}
    assert "parse" in view("/api/calls", function="prase", status=404)["error"]["hint"]


def test_stacks_are_ranked_and_merged_across_threads(server):
    view = viewer(server, server.upload("a;main;f 3\nb;main;f 4\na;main;g;h 5\na;other 1\n"))

    (first,) = view("/api/stacks", limit=1)["stacks"]
    assert first == {"frames": ["main", "f"], "kinds": ["native", "native"], "weight": 7}
    (last,) = view("/api/stacks", offset=2)["stacks"]
    assert last == {"frames": ["other"], "kinds": ["native"], "weight": 1}
    assert view("/api/stacks", function="g")["total"] == 1


def test_source_comes_with_its_heat_and_only_from_the_source_folder(serve, workdir):
    write_source(workdir / "tree" / "src" / "render.c")
    (workdir / "tree" / "src" / "parse.c").write_bytes(b'\tone "\xff"\r\ntwo')
    server = serve("--source-dir", workdir / "tree")
    view = viewer(server, server.upload(SAMPLE))
    own, inlined = view("/api/annotate", function="render")["files"]

    assert own["heat"] == [{"line": 20, "self": 0, "total": 200}]
    assert own["text"].split("\n")[own["hottest_line"] - 1] == "line 20"
    assert (inlined["path"], inlined["self"], inlined["text"]) == ("/src/blend.c", 200, None)
    assert view("/api/annotate", function="parse")["files"][0]["text"] == '\tone "\\xff"\ntwo'
    assert "--source-dir" in view("/api/annotate", function="blend")["fix"]
    assert "-g" in view("/api/annotate", function="walk")["fix"]


def test_activity_divides_the_time(view):
    activity = view("/api/activity", buckets=4)
    busiest = view("/api/activity", buckets=2, limit=1, from_=0.7, to=0.9)

    assert (activity["from"], activity["to"], activity["total"]) == (0, 1, [250] * 4)
    assert weights(activity["threads"], "buckets") == {
        "app": [250, 250, 250, 50],
        "worker;1": [0, 0, 0, 200],
    }
    assert (len(busiest["threads"]), busiest["thread_count"], busiest["total"]) == (1, 2, [100] * 2)


def test_the_timeline_is_in_order_of_time(view):
    def boxes(**query):
        chart = view("/api/timeline", **query)
        names = [chart["labels"]["name"][label] for label in chart["label"]]
        return list(zip(chart["depth"], names, chart["start"], chart["end"], strict=True))

    assert boxes(to=0.5) == [
        (0, "main", 0, 0.5),
        (1, "parse", 0, 0.3),
        (1, "render", 0.3, 0.5),
        (2, "blend", 0.3, 0.5),
    ]
    assert boxes(tid=101, from_=0.949, to=0.951) == [
        (0, "start", 0.949, 0.951),
        (1, ODD_NAME, 0.949, 0.95),
        (1, "hot_loop", 0.95, 0.951),
    ]


def test_a_baseline_shows_what_grew_and_what_has_gone(hotline, server, workdir):
    (workdir / "before").write_text(BEFORE)
    (workdir / "after").write_text(AFTER)
    view = functools.partial(viewer(server, server.upload(AFTER)), baseline=server.upload(BEFORE))
    rows = view("/api/functions", sort="change")["functions"]
    flame = view("/api/flame", by_thread=False)
    report = json.loads(hotline.run("diff", "before", "after", "--format", "json").stdout)

    assert weights(rows, "change") == pytest.approx({"slow": 0.4, "gone": -0.1, "parse": -0.3})
    assert [row["name"] for row in rows if not row["is_noise"]] == ["slow", "gone", "parse"]
    assert (rows[-1]["self"], rows[-1]["baseline_self"]) == (2000, 5000)
    assert paths(flame, "baseline_self") == {
        "main;gone": 1000,
        "main;parse": 5000,
        "main;render": 4000,
    }
    assert flame["tone"] == [3, 3, 0, 1, 5, 6]
    assert view("/api/diff", limit=2)["functions"] == report["functions"][:2]


def test_a_capture_is_its_own_baseline_even_with_nothing_since(server):
    recording = server.upload(SAMPLE)
    view = functools.partial(server.get, recording=recording, baseline=recording, baseline_to=0.3)
    later = view("/api/functions", from_=0.3, to=0.5)["functions"]

    assert weights(later, "change") == {"blend": 1, "parse": -1}
    assert paths(view("/api/flame", from_=5), "baseline_self") == {"app;main;parse": 300}
    assert weights(view("/api/functions", from_=5)["functions"], "baseline_self") == {"parse": 300}
    assert "nothing to compare" in view("/api/diff", from_=5, status=400)["error"]["message"]


def test_every_view_answers_before_anything_is_captured(server):
    for name in ("summary", "functions", "flame", "activity", "timeline", "stacks"):
        assert server.get(f"/api/{name}", event="cpu-clock").get("weight", 0) == 0


def test_a_stack_may_be_very_deep(server):
    frames = [f"f{depth % 700}" for depth in range(2000)]
    view = viewer(server, server.upload(f"app;{';'.join(frames)} 2\n"))

    assert view("/api/flame", inverted=True)["total"] == [2] * 2002
    assert view("/api/stacks")["stacks"][0]["frames"] == frames
    assert weights(view("/api/calls", function="f1")["callers"]) == {"f0": 2}


def test_a_large_flame_graph_keeps_its_heaviest_nodes(server):
    chance = random.Random(1)
    stacks = [[f"f{chance.randrange(5)}" for _ in range(chance.randint(1, 9))] for _ in range(3000)]
    totals = {"": len(stacks)}
    for stack in stacks:
        for depth in range(len(stack)):
            path = ";".join(stack[: depth + 1])
            totals[path] = totals.get(path, 0) + 1
    recording = server.upload("".join(f"t{i % 3};{';'.join(s)} 1\n" for i, s in enumerate(stacks)))

    shown = paths(
        server.get("/api/flame", recording=recording, nodes=200, by_thread=False), "total"
    )

    assert shown.items() <= totals.items()
    assert sorted(shown.values()) == sorted(totals.values())[-200:]


def export(server, recording, **query):
    return server.request("GET", f"/api/sessions/{recording}/export", query=query)


@pytest.mark.parametrize("name", ["svg", "html", "pprof", "speedscope", "firefox"])
def test_an_export_is_what_the_report_writes(hotline, server, workdir, name):
    hotline.run("report", SAMPLE, "--format", name, "-o", "expected")

    reply = export(server, server.upload(SAMPLE), format=name)

    assert reply.body == (workdir / "expected").read_bytes()
    assert "attachment" in reply.headers["Content-Disposition"]


def test_an_exported_recording_holds_what_the_filter_passes(hotline, server, workdir):
    recording = server.upload(SAMPLE)
    part = export(server, recording, format="recording", from_=0.9, tid=101)
    (workdir / "part.rec").write_bytes(part.body)

    assert export(server, recording, format="folded").text == FOLDED
    assert export(server, recording, format="report-json").json["samples"] == 1000
    assert "parse.c:10" in export(server, recording, format="text").text
    assert [stack.weight for stack in hotline.open("part.rec").stacks()] == [50, 50]


@needs_sampling
def test_a_real_program_agrees_with_its_report_in_every_view(hotline, server, workload):
    recording = hotline.record("--", workload("split.c"), 300)
    view = viewer(server, server.upload(recording.path))
    expected = Counter()
    for stack in recording.stacks():
        names = [stack.thread, *[TRUNCATED] * stack.truncated, *stack.frames]
        expected[";".join(re.sub(r"_\[[ki]\]$", "", name) for name in names)] += stack.weight

    assert paths(view("/api/flame")) == expected
    assert sum(view("/api/activity")["total"]) == expected.total() > 0
    assert "main" in view("/api/timeline")["labels"]["name"]


def test_a_thread_is_found_by_the_name_that_it_is_given_out_under(server):
    view = viewer(server, server.upload(b"wor\xd0;main;f 3\napp;main;g 2\n"))
    name = view("/api/activity")["threads"][0]["name"]

    assert name == r"wor\xd0"
    assert weights(view("/api/functions", thread=name)["functions"], "self") == {"f": 3}
