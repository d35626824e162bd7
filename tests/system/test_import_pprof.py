"""pprof profiles, against the totals of `go tool pprof`."""

import gzip
import json
import re

import viewers
from workloads import REPOSITORY, SOURCES

GO_PROFILE = REPOSITORY / "tests" / "data" / "go-cpu.pprof"


def totals(hotline, path, *options):
    result = json.loads(hotline.run("report", path, "-f", "json", *options).stdout)
    return {row["name"]: (row["self"], row["total"]) for row in result["functions"]}


def varint(number):
    number %= 1 << 64
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


def message(*fields):
    """Each field is its number and an int or bytes."""
    return b"".join(
        varint(number << 3) + varint(value)
        if isinstance(value, int)
        else varint(number << 3 | 2) + varint(len(value)) + value
        for number, value in fields
    )


def heap_profile(*samples):
    """Location 1 is `keep`, and 2 has an address only. A sample is (locations, objects, bytes)."""
    strings = [b"", b"objects", b"count", b"space", b"bytes", b"keep", b"/bin/app"]
    return message(
        (1, message((1, 1), (2, 2))),
        (1, message((1, 3), (2, 4))),
        *[
            (2, message(*[(1, at) for at in stack], (2, count), (2, size)))
            for stack, count, size in samples
        ],
        (3, message((1, 1), (2, 0x400000), (4, 0x1000), (5, 6))),
        (4, message((1, 1), (2, 1), (4, message((1, 1))))),
        (4, message((1, 2), (2, 1), (3, 0x400010))),
        (5, message((1, 1), (2, 5))),
        *[(6, text) for text in strings],
    )


def test_stored_go_profile_has_the_totals_that_pprof_printed(hotline):
    """It is of workloads/spin.go."""
    assert totals(hotline, GO_PROFILE) == {
        "runtime.asyncPreempt": (15, 15),
        "main.mix": (12, 19),
        "main.spin": (8, 35),
        "main.heavy": (0, 26),
        "main.light": (0, 9),
        "main.main": (0, 35),
        "runtime.main": (0, 35),
    }
    assert totals(hotline, GO_PROFILE, "--weight", "period")["main.main"] == (0, 350_000_000)
    assert "main.spin;main.mix_[i] " in hotline.run("report", GO_PROFILE, "-f", "folded").stdout


def test_fresh_go_profile_has_the_totals_of_pprof(hotline, spawn, workload_cache):
    variables = {"GOCACHE": str(workload_cache / "go"), "CGO_ENABLED": "0"}
    spawn(viewers.program("go"), "run", SOURCES / "spin.go", "cpu.pprof", env=variables).finish()
    options = ["-top", "-sample_index=samples", "-nodefraction=0", "-symbolize=none"]
    table = spawn(viewers.program("pprof"), *options, "cpu.pprof").finish().stdout
    rows = re.findall(r"^ *(\d+) +\S+% +\S+% +(\d+) +\S+% +(\S+)", table, re.MULTILINE)

    assert totals(hotline, "cpu.pprof") == {name: (int(a), int(b)) for a, b, name in rows} != {}


def test_each_sample_type_is_an_event_and_the_last_is_shown(hotline):
    profile = heap_profile(([1, 2], 2, 64), ([2], 1, 32))

    def folded(*options):
        return hotline.run("report", "-", "-f", "folded", *options, stdin=profile).stdout

    assert folded() == "app;[app+0x1010] 32\napp;[app+0x1010];keep 64\n"
    assert folded("-e", "objects") == "app;[app+0x1010] 1\napp;[app+0x1010];keep 2\n"


def test_samples_that_cannot_be_used_are_counted(hotline):
    profile = heap_profile(([1], 1, 8), ([9], 1, 8), ([1], -1, -8))
    result = hotline.run("report", "-", "-f", "folded", stdin=profile)

    assert result.stdout == "app;keep 8\n"
    assert "1 of the stacks" in result.stderr
    assert "2 negative values" in result.stderr


def test_cut_profile_says_where_it_ends(hotline):
    cut = gzip.decompress(GO_PROFILE.read_bytes())[:-30]
    result = json.loads(hotline.run("report", "-", "-f", "json", stdin=cut).stdout)

    assert result["samples"] == 35
    assert any("is incomplete" in notice for notice in result["notices"])
