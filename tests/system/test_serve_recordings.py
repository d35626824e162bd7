"""The folder of recordings: imports, PerfLens's sessions, and what may be named or deleted."""

import gzip
import json
import shutil
from urllib.parse import quote

import pytest
from agents import totals_by_function
from perflens import packed, saved_session, script


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.fixture
def old_session(workdir):
    """As PerfLens leaves one, in the folder that the server is given."""
    folder = workdir / "sessions" / "20260101_120000_10.0.0.2:9999"
    folder.mkdir(parents=True)
    (folder / "chunk_002.txt").write_bytes(script(2, second=100))
    (folder / "chunk_00010.zst").write_bytes(packed(script(3, second=108)))
    metadata = {"session_id": folder.name, "agent": "10.0.0.2:9999", "total_samples": 5}
    (folder / "metadata.json").write_text("\ufeff" + json.dumps(metadata))
    frames = [{"type": "system", "ts": 1e9 + up, "uptime_sec": up} for up in (90, 120)]
    (folder / "metrics.json").write_text(json.dumps({"system": frames}))
    return folder


def test_perflens_s_folder_is_read_and_left_as_it_is(old_session, server):
    before = contents(old_session)
    (row,) = server.get("/api/sessions")["sessions"]
    assert (row["session_id"], row["agent"]) == (old_session.name, "10.0.0.2:9999")
    assert row["size"] == sum(map(len, before.values()))
    assert totals_by_function(server, old_session.name) == {"main": 5, "work": 5}
    summary = server.get("/api/summary", recording=old_session.name)
    assert (summary["started"], round(summary["duration"])) == (1e9 + 100, 8)
    replay = server.get(f"/api/sessions/{quote(old_session.name)}")
    assert [frame["uptime_sec"] for frame in replay["metrics"]["system"]] == [90, 120]
    assert contents(old_session) == before


def test_report_reads_a_session_s_folder(old_session, hotline, server):
    for folder in (old_session, old_session.parent / server.upload(script(5))):
        assert hotline.run("report", folder, "--format", "folded").stdout == "app;main;work 5\n"


@pytest.mark.parametrize(
    ("name", "cycles"), [("perflens-aarch64", 2654), ("perflens-x86_64", 2623)]
)
def test_a_real_session_imports_with_its_health(serve, name, cycles):
    folder = saved_session(name)
    saved = json.loads((folder / "metadata.json").read_text())
    serve("--import", folder).kill()
    server = serve()
    (row,) = server.get("/api/sessions")["sessions"]
    for key in ("total_samples", "event_types", "chunks", "platform", "metrics_summary"):
        assert row[key] == saved[key]
    replay = server.get(f"/api/sessions/{row['session_id']}")
    assert replay["per_event"]["cycles"]["function_summary"]["total_samples"] == cycles
    assert replay["metrics"] == json.loads((folder / "metrics.json").read_text())


def test_uploads_outlast_the_cache_and_the_server_and_list_newest_first(serve):
    server = serve()
    ids = [server.upload(gzip.compress(b"t;main %d\n" % n), f"<{n}>") for n in range(1, 13)]
    assert totals_by_function(server, ids[0])["main"] == 1
    server.kill()
    server = serve()
    page = server.get("/api/sessions", offset=1, limit=2)
    assert (page["total"], [row["name"] for row in page["sessions"]]) == (12, ["<11>", "<10>"])
    assert totals_by_function(server, ids[-1])["main"] == 12


@pytest.mark.parametrize("content", [b"\x00\x01 no profile", b"# only a comment\n"])
def test_a_bad_upload_is_explained_and_leaves_nothing(server, workdir, content):
    error = server.post("/api/sessions/import", content, name="notes.bin", status=400)["error"]
    assert error["code"] == "import_failed"
    assert error["message"].startswith("notes.bin ")
    assert list((workdir / "sessions").glob("[!.]*")) == []


def test_deleting_removes_one_recording_and_follows_no_link(old_session, server, workdir):
    outside = shutil.copytree(old_session, workdir / "outside")
    before = contents(outside)
    (old_session / "link").symlink_to(outside)
    (workdir / "sessions" / "linked").symlink_to(outside)
    for name in ("linked", "../outside", "..", str(outside), f"{old_session.name}/link"):
        server.get("/api/summary", recording=name, status=404)
        server.get("/api/metrics/history", recording=name, status=404)
        server.delete(f"/api/sessions/{quote(name, safe='')}", status=404)
    server.get("/api/summary", recording=old_session.name)
    assert server.delete(f"/api/sessions/{quote(old_session.name)}")["ok"]
    server.get("/api/summary", recording=old_session.name, status=404)
    assert server.get("/api/sessions")["total"] == 0
    assert not old_session.exists()
    assert contents(outside) == before


def test_broken_metadata_hides_no_other_recording(old_session, server):
    for name, text in {"cut": '{"a', "odd": '{"total_samples": "many", "platform": 1}'}.items():
        (old_session.parent / name).mkdir()
        (old_session.parent / name / "metadata.json").write_text(text)
    rows = server.get("/api/sessions")["sessions"]
    assert {row["session_id"]: row["total_samples"] for row in rows} == {
        old_session.name: 5,
        "odd": 0,
    }


def test_a_change_of_settings_applies_whole_or_not_at_all(server, workdir):
    before = server.get("/api/config")
    changes = {"source_dir": str(workdir), "path_map": {"/build": "/src"}, "sysroot": str(workdir)}
    refusal = server.patch("/api/config", {**changes, "binary": "missing"}, status=400)
    assert refusal["error"]["code"] == "bad_path"
    assert server.get("/api/config") == before
    assert server.patch("/api/config", changes) == {**before, **changes}
    assert server.patch("/api/config", {"sysroot": "", "path_map": {}})["sysroot"] is None
