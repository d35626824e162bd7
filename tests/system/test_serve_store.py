"""`hotline serve --store`: the views of a fleet, from two real shards of ClickHouse."""

import base64
import json
import socket
import subprocess
import time
from collections import Counter, namedtuple
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime
from urllib.parse import quote

import machine
import pytest
from clickhouse import HOTLINE, PASSWORD, REPOSITORY, USER
from processes import PATIENCE_SECONDS, wait_until

HOUR = 3600
DAY = 24 * HOUR
Count = namedtuple("Count", "time host service version exe samples thread")


@pytest.fixture
def send(clickhouse, workdir):
    """send(option=value...) runs simulated_fleet, and gives its totals with each count sent."""

    def run(**options):
        log = workdir / "sent.tsv"
        given = {"to": clickhouse.url(), "log": log, "interval": 600, **options}
        words = [str(word) for name, value in given.items() for word in (f"--{name}", value)]
        program = HOTLINE.parent / "tests/simulated_fleet"
        totals = json.loads(subprocess.check_output([program, *words], timeout=PATIENCE_SECONDS))
        rows = [line.split("\t") for line in log.read_text().splitlines()]
        counts = [Count(int(r[0]), *r[1:5], int(r[5]), r[6].partition(";")[0]) for r in rows]
        return totals, counts

    return run


@pytest.fixture
def fleet_server(serve, clickhouse):
    return lambda *options: serve("--store", clickhouse.url(), *options)


def samples_of(counts, is_wanted=lambda _: True):
    return sum(count.samples for count in counts if is_wanted(count))


def samples_by(counts, key):
    sums = Counter()
    for count in counts:
        sums[key(count)] += count.samples
    return sums


def await_state(server, state):
    wait_until(lambda: server.get("/api/store")["state"] == state, f"the store to be {state}")


def test_totals_are_exact_for_any_labels_and_time(send, fleet_server):
    totals, counts = send(hosts=8, hours=3, lost=2)
    server = fleet_server()
    start, end = totals["from"], totals["to"]
    selectors = {
        "": lambda c: True,
        '{service="checkout"}': lambda c: c.service == "checkout",
        'version!="1.0", exe=~"search|pro.y"': lambda c: (
            c.version != "1.0" and c.exe in ("search", "proxy")
        ),
        "{host!~`host-000[0-5]`,unit=''}": lambda c: c.host > "host-0005" and c.exe == c.service,
        '{host=~"host"}': lambda c: False,
    }
    for selector, is_selected in selectors.items():
        for since, until in [(start, end), (start + 601, end - 1200)]:
            in_time = [count for count in counts if since <= count.time < until]
            flame = server.get("/api/flame", selector=selector, since=since, until=until)
            assert flame["total"][0] == samples_of(in_time, is_selected), selector

    iso = datetime.fromtimestamp(start, UTC).isoformat()
    summary = server.get("/api/summary", since=iso, until=end)
    assert (summary["samples"], summary["lost"]) == (totals["samples"], totals["lost"])
    assert (summary["started"], summary["duration"]) == (start, end - start)
    last_hour = server.get("/api/summary", selector="{}", now=end)
    assert last_hour["samples"] == samples_of(counts, lambda c: c.time >= end - HOUR)


def test_labels_and_timeline_add_up(send, fleet_server):
    totals, counts = send(hosts=8, hours=2)
    server = fleet_server()
    whole = {"since": totals["from"], "until": totals["to"]}

    names = {label["name"] for label in server.get("/api/store/labels", **whole)["labels"]}
    assert names == {"host", "service", "version", "exe", "container", "unit"}
    values = server.get("/api/store/labels/exe", **whole)["values"]
    expected = samples_by(counts, lambda c: c.exe)
    assert {row["value"]: row["samples"] for row in values} == expected
    assert [row["samples"] for row in values] == sorted(expected.values(), reverse=True)
    assert values[0]["cpu_seconds"] == pytest.approx(values[0]["samples"] / 19)
    assert server.get("/api/store/labels/host", limit=3, **whole)["has_more"]

    steps = server.get("/api/store/timeline", selector='exe="proxy"', step=1800, **whole)["steps"]
    of_proxy = [count for count in counts if count.exe == "proxy"]
    expected = samples_by(of_proxy, lambda c: c.time // 1800 * 1800)
    assert [(step["time"], step["samples"]) for step in steps] == sorted(expected.items())
    assert server.get("/api/store/timeline", since="now-7d")["step"] == HOUR


def test_every_view_takes_a_selection(send, fleet_server):
    totals, counts = send()
    server = fleet_server()
    chosen = {"selector": '{exe="checkout"}', "since": totals["from"]}
    counts = [count for count in counts if count.exe == "checkout"]
    hot = sum(build["regression_samples"] for build in totals["builds"])

    (function,) = server.get("/api/functions", q="^compile_pattern$", **chosen)["functions"]
    assert function["total"] == hot
    assert server.get("/api/flame", q="^compile_pattern$", **chosen)["matched"] == hot
    calls = server.get("/api/calls", function="compile_pattern", **chosen)
    assert sum(caller["weight"] for caller in calls["callers"]) == hot
    lined = next(row for row in server.get("/api/functions", **chosen)["functions"] if row["line"])
    assert server.get("/api/annotate", function=lined["name"], **chosen)["files"][0]["heat"]
    assert server.get("/api/source", file=lined["file"], **chosen)["file"] == lined["file"]
    assert server.get("/api/stacks", **chosen)["weight"] == samples_of(counts)
    threads = {
        row["name"]: row["weight"] for row in server.get("/api/activity", **chosen)["threads"]
    }
    assert threads == samples_by(counts, lambda c: c.thread)
    for name, weight in threads.items():
        assert server.get("/api/summary", thread=name, **chosen)["samples"] == weight
    for route in "snapshot", "threads", "waits":
        server.get(f"/api/{route}", **chosen)

    def export(format):
        return server.request("GET", "/api/live/export", query={"format": format, **chosen})

    folded = export("folded").text.splitlines()
    assert sum(int(line.rpartition(" ")[2]) for line in folded) == samples_of(counts)
    for format in "svg", "html", "text", "speedscope", "firefox", "json", "collapsed":
        assert "compile_pattern" in export(format).text
    again = server.upload(export("pprof").body)
    diff = server.get("/api/diff", baseline=again, **chosen)
    assert not any(row["self"]["significant"] for row in diff["functions"])


def test_diff_finds_the_regression_across_builds_and_numbers_of_hosts(send, fleet_server):
    """So many samples of so few stacks must not be taken for periods, as in folded stacks."""
    totals, _ = send(hosts=6, services=1, stacks=20, samples=250_000)
    server = fleet_server()
    new = {"selector": '{exe="checkout",version="1.1"}', "since": totals["from"]}
    one_old_host = '{exe="checkout",host="host-0000"}'

    diff = server.get("/api/diff", baseline_selector=one_old_host, **new)
    assert diff["after"]["samples"] == pytest.approx(3 * diff["before"]["samples"], rel=0.01)
    worst = diff["functions"][0]
    assert worst["name"] == "compile_pattern"
    assert worst["self"]["significant"]
    assert (worst["self"]["before"], worst["self"]["after"]) == pytest.approx((1, 20), abs=0.5)
    assert all(row["total"]["before"] and row["total"]["after"] for row in diff["functions"][:5])
    ranked = server.get("/api/functions", baseline_selector=one_old_host, sort="impact", **new)
    assert ranked["functions"][0]["name"] == "compile_pattern"
    flame = server.get("/api/flame", baseline_selector=one_old_host, **new)
    assert flame["baseline_weight"] == diff["before"]["samples"]

    same = server.get("/api/diff", baseline_selector='{exe="checkout",host="host-0001"}', **new)
    assert not any(row["self"]["significant"] for row in same["functions"])


def test_one_end_of_a_baseline_implies_the_other(send, fleet_server):
    totals, counts = send(hours=2)
    server = fleet_server()
    start, end = totals["from"], totals["to"]
    query = {"selector": 'exe="search"', "since": "now-30m", "now": end}
    expected = samples_of(counts, lambda c: c.exe == "search" and c.time < start + 1800)

    for baseline in {"baseline_since": start}, {"baseline_until": "now-90m"}:
        assert server.get("/api/diff", **query, **baseline)["before"]["samples"] == expected


def test_any_value_of_a_label_is_only_data(send, fleet_server):
    values = ["' OR 1=1 --", 'a"b\\', "<img src=x>", "new\nline\x1b[31m", "\\x0a", "\n", "é,}{`"]
    for number, value in enumerate(values, 1):
        totals, _ = send(hosts=1, batches=1, samples=number, seed=number, label=f"team={value}")
    server = fleet_server()
    since = totals["from"] - DAY

    rows = server.get("/api/store/labels/team", since=since)["values"]
    assert [row["samples"] for row in rows] == list(range(len(values), 0, -1))
    for row, value in zip(rows, reversed(values), strict=True):
        assert row["value"].isprintable()
        for selector in row["matcher"], f"team={json.dumps(value)}":
            summary = server.get("/api/summary", selector=selector, since=since)
            assert summary["samples"] == row["samples"]


def test_what_cannot_be_answered_is_explained(fleet_server):
    server = fleet_server()
    await_state(server, "up")
    refusals = [
        ("flame", {"selector": "unit=api"}, "selector: expected a value in quotes at character 6"),
        ("flame", {"selector": 'unit=~"("'}, "RE2"),
        ("flame", {"since": "yesterday"}, "now-1h"),
        ("flame", {"since": "now", "until": "now-1h"}, "not before"),
        ("flame", {"from": 5}, "'since' and 'until'"),
        ("flame", {"tid": 5}, "'thread'"),
        ("flame", {"recording": "a"}, "'recording'"),
        ("diff", {}, "baseline_selector"),
        ("diff", {"baseline_selector": "{"}, "baseline_selector: expected }"),
        ("diff", {"baseline_selector": "{}"}, "nothing to compare"),
        ("timeline", {}, "/api/store/timeline"),
        ("window", {"start": 0, "end": 1}, "no order in time"),
        ("trace/measure", {"function": "main"}, "no one process"),
        ("store/timeline", {"since": "now-1y", "step": 1}, "at least 3154"),
        (f"store/labels/{quote('a b')}", {}, "not a label's name"),
    ]
    for route, query, explanation in refusals:
        error = server.get(f"/api/{route}", status=400, **{"selector": "{}", **query})["error"]
        assert explanation in f"{error['message']} {error.get('hint')}"
    assert server.get("/api/flame", selector="{}")["weight"] == 0
    assert server.get("/api/store")["state"] == "up"


def test_a_selection_is_kept_only_for_a_moment_unless_now_is_pinned(send, fleet_server):
    totals, _ = send(batches=1)
    server = fleet_server()

    def samples(**query):
        return server.get("/api/summary", since=totals["from"], **query)["samples"]

    assert samples() == samples(now=totals["to"]) == totals["samples"]
    send(batches=1, seed=2, start=totals["from"])
    assert samples(now=totals["to"]) == totals["samples"]
    wait_until(lambda: samples() == 2 * totals["samples"], "the late batches")


def test_retention_drops_only_what_is_older(send, fleet_server):
    old, _ = send(start=int(time.time()) - 10 * DAY)
    recent, _ = send()

    def stored(server):
        steps = server.get("/api/store/timeline", since="now-30d")["steps"]
        return sum(step["samples"] for step in steps)

    keeping = fleet_server()
    await_state(keeping, "up")
    assert stored(keeping) == old["samples"] + recent["samples"]
    keeping.stop()
    dropping = fleet_server("--retention", "3d")
    assert dropping.get("/api/store")["retention"] == 3 * DAY
    wait_until(lambda: stored(dropping) == recent["samples"], "the old samples to go")


def test_server_works_while_the_store_is_down_and_finds_it_later(send, serve, clickhouse):
    totals, _ = send()
    clickhouse.shards[0].stop()
    server = serve(env={"HOTLINE_STORE": clickhouse.url()})
    server.process.wait_for("is down")
    state = server.get("/api/store")
    failure = server.get("/api/flame", status=502, since=totals["from"])
    assert (state["state"], failure["error"]["code"]) == ("down", "store_failed")
    assert server.get("/api/flame", recording=server.upload("app;main 3"))["weight"] == 3

    clickhouse.start()
    await_state(server, "up")
    assert server.get("/api/flame", since=totals["from"])["weight"] == totals["samples"]
    assert PASSWORD not in f"{state} {failure} {server.process.stderr}"


def test_credentials_come_from_a_file_and_are_never_shown(send, serve, clickhouse, workdir):
    totals, _ = send()
    file = workdir / "credentials"
    file.touch(0o600)
    options = ["--store", clickhouse.url(user=None), "--store-credentials-file", file]

    wrong = f"{USER}:not-{PASSWORD}"
    file.write_text(f"{wrong}\n")
    server = serve(*options)
    server.process.wait_for("refused the user or the password")
    said = f"{server.get('/api/store')} {server.get('/api/store/labels', status=502)}"
    for secret in PASSWORD, base64.b64encode(wrong.encode()).decode():
        assert secret not in said + server.process.stderr
    server.stop()

    file.write_text(f"{USER}:{PASSWORD}\n")
    server = serve(*options)
    assert server.get("/api/flame", since=totals["from"])["weight"] == totals["samples"]


def test_a_silent_store_holds_up_neither_requests_nor_the_exit(serve):
    with socket.create_server(("127.0.0.1", 0)) as silent, ThreadPoolExecutor() as pool:
        silent.settimeout(PATIENCE_SECONDS)
        server = serve("--store", f"clickhouse://127.0.0.1:{silent.getsockname()[1]}")
        recording = server.upload("app;main 3")
        compared = {"recording": recording, "baseline_selector": "{}"}
        waiting = [
            pool.submit(server.get, "/api/flame", baseline_since=f"now-{n}h", **compared)
            for n in (1, 2, 3)
        ]
        # The server's own first look is one more.
        callers = [silent.accept()[0] for _ in range(len(waiting) + 1)]

        assert server.get("/api/flame", recording=recording)["weight"] == 3
        assert server.get("/api/store")["state"] == "connecting"
        assert not any(request.done() for request in waiting)
        server.stop()
        assert "is down" not in server.process.stderr
        for caller in callers:
            caller.close()


def test_a_server_without_a_store_says_how_to_get_one(server):
    assert server.get("/api/store")["state"] == "none"
    for route in "flame", "store/labels":
        error = server.get(f"/api/{route}", status=409, selector="{}")["error"]
        assert error["code"] == "no_store"
        assert "--store" in error["hint"]


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        (["--retention", "30d"], "--store clickhouse://"),
        (["--store", "clickhouse://127.0.0.1:1", "--retention", "30"], "an hour or more"),
        (["--store", "clickhouse://127.0.0.1:1", "--retention", "6m"], "an hour or more"),
        (["--store", f"otlp://a:{PASSWORD}@127.0.0.1:1"], "only ClickHouse"),
    ],
)
def test_wrong_options_are_refused(hotline, workdir, options, complaint):
    run = hotline.run("serve", "--http-port", 0, "--sessions-dir", workdir, *options, status=2)
    assert complaint in run.stderr
    assert PASSWORD not in run.stderr


@machine.needs_bpf
def test_what_push_sends_is_named_and_shown_with_its_source(
    hotline, fleet_server, clickhouse, spawn, workload, workdir
):
    program = workload("split.c", flags=["-O2", "-g"])
    stripped = workdir / "stripped-split"
    subprocess.run(["strip", "-o", stripped, program], check=True)
    server = fleet_server("--source-dir", REPOSITORY / "tests/workloads", "--binary", program)
    spawn(stripped, 120_000)
    options = ["--spool", workdir / "spool", "--interval", 1, "-F", 99, "--label", "version=7"]
    hotline.start("push", "--to", clickhouse.url(), *options)
    chosen = {"selector": '{version="7",exe=~".*stripped-split"}', "function": "sixty"}

    def has_source():
        reply = server.request("GET", "/api/annotate", query=chosen, status=None)
        return any(file["found"] and file["heat"] for file in reply.json.get("files", []))

    wait_until(has_source, "the workload's lines")
    hosts = server.get("/api/store/labels/host", selector=chosen["selector"])["values"]
    assert [row["value"] for row in hosts] == [socket.gethostname()]
