"""perf script text, folded stacks and bpftrace's maps; and what all formats share."""

import gzip
import json
import os
import pty
import subprocess
import time

import pytest
from perf_data import zstd_frame
from perflens import CAPTURES
from workloads import REPOSITORY

DATA = REPOSITORY / "tests" / "data"
SCRIPT = (DATA / "sample.perf_script").read_text()
SCRIPT_FOLDED = (
    "render pool 2;[unknown];ns::Grid<int, 2>::operator()(int) const;"
    "ns::Grid<int, 2>::at(int) const_[i];clear_page_erms_[k] 250000\n"
    "render pool 2;main;[libm.so.6+0x9a2b0] 500000\n"
)
MAIN = "401136 main+0x10 (/bin/app)"


@pytest.fixture
def report(hotline):
    def run(content, *options, **keywords):
        data = content.encode() if isinstance(content, str) else content
        return hotline.run("report", "-", *options, stdin=data, **keywords)

    return run


@pytest.fixture
def folded(report):
    return lambda content, *options: report(content, "-f", "folded", *options).stdout


@pytest.fixture
def facts(report):
    return lambda content, *options: json.loads(report(content, "-f", "json", *options).stdout)


def sample(*frames, header="app   100 5.000000:       1000 cycles:"):
    return "".join([f"{header} \n", *(f"\t    {frame}\n" for frame in frames or [MAIN]), "\n"])


def threads_of(result):
    return sorted((row["name"], row["pid"], row["tid"]) for row in result["threads"])


def faults_of(result):
    return [notice for notice in result["notices"] if "has no name" not in notice]


@pytest.mark.parametrize(
    "name", ["render pool 2", "12345", "kworker/u8:3", "a: b [7]", "# 1", "#x", "", "dd", "1.5: x"]
)
@pytest.mark.parametrize("has_chain", [True, False])
def test_i1_thread_name_is_split_from_the_ids(facts, name, has_chain):
    fields = " 8123/8130  [001]  5021.300412:     250000 cycles:"
    text = sample(header=f"{name} {fields}") if has_chain else f"{name:>16} {fields} {MAIN:>40}\n"
    result = facts(text * 2)

    assert threads_of(result) == [(name, 8123, 8130)]
    assert (result["samples"], result["functions"][0]["name"]) == (2, "main")


def test_i1_task_that_has_exited(facts):
    result = facts(sample(header=":-1    -1/-1    [003] 5.000000: 1 cycles:"))

    assert threads_of(result) == [(":-1", -1, -1)]


@pytest.mark.parametrize(
    ("header", "thread", "event", "period"),
    [
        ("pool 2  8130 [001] 5021.300412: cycles:", ("pool 2", 8130, 8130), "cycles", 1),
        ("pool 2  8130 cycles:", ("pool 2", 8130, 8130), "cycles", 1),
        ("pool 2  8130     250000 cycles:u:", ("pool 2", 8130, 8130), "cycles:u", 250000),
        ("pool 2  8130", ("pool 2", 8130, 8130), "samples", 1),
        ("pool  5021.300412123:          7", ("pool", 0, 0), "samples", 7),
        ("pool  8130 [001] U     5.300412:  9 cs:", ("pool", 8130, 8130), "cs", 9),
        ("pool  8130 2020-08-05 12:00:00.123456  5.3004: 9 cs:", ("pool", 8130, 8130), "cs", 9),
        ("pool  8130 [001] 5.300412: d.h1 9 cs:", ("pool", 8130, 8130), "cs", 9),
        ("", ("", 0, 0), "samples", 1),
    ],
)
def test_any_choice_of_fields_is_read(facts, header, thread, event, period):
    result = facts(sample(header=header) * 3, "--weight", "period")

    assert (threads_of(result), result["event"]) == ([thread], event)
    assert (result["functions"][0]["self"], faults_of(result)) == (3 * period, [])


def test_number_is_part_of_the_name_when_other_headers_show_that_there_are_no_ids(facts):
    text = sample(header="pool 2  5.000000: cycles:") + sample(header="app  5.000001: cycles:")

    assert threads_of(facts(text)) == [("app", 0, 0), ("pool 2", 0, 0)]


def test_i2_periods_are_weights_when_they_differ(folded):
    text = "".join(sample(header=f"app   100 5.0: {period} cycles:") for period in (10, 32))

    assert folded(text) == "app;main 42\n"
    assert folded(text, "--weight", "samples") == "app;main 2\n"
    assert folded(sample(header="app   100 5.0: cycles:") * 3) == "app;main 3\n"


def test_i3_events_are_kept_apart(report, facts):
    counts = {"cpu_core/cycles/P": 1, "cpu_atom/cycles/P": 2, "instructions:u": 3}
    text = "".join(sample(header=f"app   100 5.0: 7 {name}:") * n for name, n in counts.items())

    for name, count in counts.items():
        assert facts(text, "--event", name)["samples"] == count
    assert facts(text, "--event", "instructions")["event"] == "instructions:u"
    assert "more than one" in report(text, "--event", "cycles", status=1).stderr
    notice = report(text, "-f", "folded").stderr
    assert "showing cpu_core/cycles/P" in notice
    assert "cpu_atom/cycles/P (2 samples), instructions:u (3 samples)" in notice


@pytest.mark.parametrize(
    "name",
    [
        "(anonymous namespace)::run(std::function<void (int)>)",
        "Grid::operator()(int) const",
        "operator+",
        "Ljava/lang/String;::equals",
        "JS:*render (/srv/app.js:3:9)",
        "add",
    ],
)
@pytest.mark.parametrize("path", ["/opt/my app/bin/view (deleted)", "/a (b/c", "[vdso]"])
def test_i4_i5_names_and_paths_are_whole(facts, name, path):
    (function,) = facts(sample(f"11f9 {name}+0x19 ({path})"))["functions"]

    assert (function["name"], function["object"]) == (name, path)


def test_i5_frames_with_no_name_are_kept(folded):
    text = sample("2a [unknown] ([unknown])", "7f002b [unknown] (/lib/libc.so.6+0x2b)", MAIN)

    assert folded(text) == "app;main;[libc.so.6+0x2b];[unknown] 1\n"


def test_i6_source_lines_and_inlining_add_no_frames(folded, facts):
    text = (
        "app   100 5.0: 1 cycles:\n\t    11f9 inner+0x9\n  util.h:7 (inlined)\n"
        "\t    11f9 outer+0x19 (/bin/app)\n  app.c:41 (discriminator 2)\n"
        "\t    2724a start+0x7a (/lib/libc.so.6)\n  libc.so.6[2724a]\n"
        "\t    1080 _start+0x20 (/bin/app)\n  ??:0\n|7        return x;\n"
    )
    result = facts(text)
    inner = result["functions"][0]

    assert folded(text) == "app;_start;start;outer;inner_[i] 1\n"
    assert (inner["object"], inner["file"], inner["line"]) == ("/bin/app", "util.h", 7)
    assert faults_of(result) == []


def test_i7_samples_on_one_line(folded):
    text = (
        "             cc1   100 5.000001:   1 cycles:            401136 main+0x10 (/bin/app)\n"
        "             cc1   100 5.000002:   1 cycles:  ffffffff81a4b2c0 idle ([kernel.kallsyms])\n"
        "             cc1   100 5.000003: syscalls:sys_enter_read: fd: 0x00000003, count: 10\n"
    )

    assert folded(text) == "cc1;idle_[k] 1\ncc1;main 1\n"
    assert folded(text, "-e", "syscalls:sys_enter_read") == "cc1;[unknown] 1\n"
    assert folded(SCRIPT, "-e", "sched:sched_switch") == "swapper;__schedule_[k] 1\n"


@pytest.mark.parametrize(
    "change",
    [
        lambda text: text,
        lambda text: text.replace("\n", "\r\n"),
        lambda text: text.replace("\n", "\r"),
        lambda text: text.replace("\t", "        "),
        lambda text: text[: text.index("\n\n         swapper")],
        lambda text: text.replace("\n\n", "\n"),
        lambda text: text.encode("utf-8-sig"),
        lambda text: text.encode("utf-16"),
        lambda text: gzip.compress(text[:200].encode()) + gzip.compress(text[200:].encode()),
        lambda text: zstd_frame(text.encode()),
    ],
    ids=["plain", "crlf", "cr", "spaces", "unterminated", "packed", "bom", "utf16", "gzip", "zstd"],
)
def test_i8_the_way_that_text_was_saved_does_not_matter(folded, facts, change):
    assert folded(change(SCRIPT)) == SCRIPT_FOLDED
    assert faults_of(facts(change(SCRIPT))) == []


@pytest.mark.parametrize("order", ["le", "be"])
def test_utf16_of_every_width_is_read_and_half_a_pair_is_named(report, order):
    def wide(text):
        return f"\ufeff{text}".encode(f"utf-16-{order}", "surrogatepass")

    # Enough for characters to lie across the ends of buffers.
    lines = "main;aé€𝄞 1\n" * 50_000
    assert "main;aé€𝄞 50000\n" in report(wide(lines), "-f", "folded").stdout
    assert "UTF-16 data is damaged" in report(wide(f"{lines}\ud834 1\n"), "-f", "folded").stderr


def test_i8_warnings_are_reported_by_line_and_change_no_total(report):
    lines = SCRIPT.splitlines(keepends=True)
    lines.insert(5, "Failed to open /x, continuing without symbols\n")
    lines.insert(10, "Warning:\nProcessed 812 events and lost 2 chunks!\n")
    result = report("".join(lines), "-f", "folded")

    assert result.stdout == SCRIPT_FOLDED
    assert "3 lines of standard input could not be read: line 6 " in result.stderr
    assert "line 11, line 12" in result.stderr


@pytest.mark.parametrize("text", ["", "\n", "# ========\n# cmdline : perf record echo 1.5: x\n#\n"])
def test_i8_empty_input_has_no_samples(report, text):
    assert "no samples" in report(text).stdout


def test_frames_of_a_damaged_header_are_not_given_to_another_sample(report):
    result = report(sample() + sample("1 other (/b)", header="ap\0\0\0") + sample(), "-f", "folded")

    assert result.stdout == "app;main 2\n"
    assert "line 4 " in result.stderr


def test_sample_that_is_cut_short_is_left_out(report):
    result = report((sample(MAIN, MAIN) * 2)[:-20], "-f", "folded")

    assert result.stdout == "app;main;main 1\n"
    assert "it ends in line 7" in result.stderr


@pytest.mark.parametrize("compress", [gzip.compress, zstd_frame])
def test_cut_compressed_file_gives_what_is_whole(facts, compress):
    text = "".join(sample(header=f"app   100 5.{n:06}: 1 cycles:") for n in range(20_000))
    packed = compress(text.encode())
    result = facts(packed[: len(packed) // 2])

    assert 8000 < result["samples"] < 12_000
    assert result["functions"][0]["self"] == result["samples"]
    assert any(f"cut short after {len(packed) // 2} bytes" in text for text in result["notices"])


def test_counters_of_all_rounds_are_added_up(report):
    text = report(SCRIPT * 2).stdout

    assert "4,800,000  cycles" in text
    assert "1.50 msec  task-clock" in text


def test_time_range_counts_from_the_first_sample(report, folded):
    assert folded(SCRIPT, "--from", "0.0002") == "render pool 2;main;[libm.so.6+0x9a2b0] 1\n"
    assert "no times" in report("a;b 1\n", "--from", "1", status=1).stderr


@pytest.mark.parametrize(
    ("device", "counts"),
    [
        ("aarch64", {"cycles": 2654, "instructions": 2765, "cache-misses": 2162}),
        ("x86_64", {"cycles": 2623, "branch-misses": 2024, "cache-misses": 79}),
    ],
)
def test_real_captures_have_their_known_counts(facts, device, counts):
    chunks = sorted((CAPTURES / f"perflens-{device}").glob("chunk_*"))
    if not chunks:
        pytest.skip("PerfLens's captures are not in HOTLINE_SAMPLES")
    for event, count in counts.items():
        result = facts(b"".join(chunk.read_bytes() for chunk in chunks), "--event", event)
        assert (result["samples"], faults_of(result)) == (count, [])


def test_our_own_folded_stacks_come_back_as_they_were(folded, facts):
    text = (DATA / "sample.folded").read_text()

    assert folded(text) == text
    assert (facts(text)["samples"], facts(text)["truncated"]) == (1521, 7)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("t;f 2 3\nt;f 2\t4\r\n\nt;f  5  \n", "t;f 2 7\nt;f 5\n"),
        ("t;f 9007199254740993\nt;f 2\nt;g 0\n", "t;f 9007199254740995\n"),
        ("t;f 0.1\n" * 10 + "t;g 2.5e1\n", "t;f 1\nt;g 25\n"),
        ("t;f 1.25\nt;f .5\nt;g 3\n", "t;f 1.75\nt;g 3\n"),
        ("t;f 1.5", "t;f 1.5\n"),
        ("# made on day 2\n#1;f 3\n", "#1;f 3\n"),
    ],
)
def test_i9_folded_weights_are_summed_exactly(folded, text, expected):
    assert folded(text) == expected


@pytest.mark.parametrize("line", ["t;g", "t;g -1", "t;g 1,234", "t;g 18446744073709551615", "7"])
def test_folded_line_that_cannot_be_read_is_reported(report, line):
    result = report(f"t;f 1\n{line}\nt;f 2\n", "-f", "folded")

    assert result.stdout == "t;f 3\n"
    assert "1 line of standard input could not be read: line 2 " in result.stderr


def test_line_over_the_limit_is_reported_and_passed_over(report):
    result = report(f"t;f 1\nt;{'x' * 20_000_000} 1\nt;f 2\n", "-f", "folded")

    assert result.stdout == "t;f 3\n"
    assert "line 2 is longer than the limit of 16 MiB" in result.stderr


def test_stack_over_the_depth_limit_keeps_its_innermost_frames(report):
    result = report(f"t;f 1\nt;root{';f' * 70_000};leaf 1\n", "-f", "folded")

    assert f"t;[truncated]{';f' * 65_534};leaf 1\n" in result.stdout
    assert "65,536 frames" in result.stderr


def test_decompression_stops_at_its_limit(report):
    result = report(zstd_frame(b"t;f 1\n" * 50_000, runs=100_000), "-f", "folded")

    assert result.stdout == "t;f 50000\n"
    assert "decompresses to more than the limit" in result.stderr


def test_bpftrace_maps_are_events_and_other_keys_are_threads(folded, facts):
    text = (DATA / "sample.bpftrace").read_text()

    assert folded(text) == (
        "view;[unknown];main;ns::Grid<int, 2>::operator+(int) const;"
        "asm_exc_page_fault_[k];clear_page_erms_[k] 12\nview;main;step 30\n"
    )
    assert (facts(text)["event"], faults_of(facts(text))) == ("@stacks", [])


def test_bpftrace_user_stack_may_come_first_and_be_in_perf_mode(folded):
    text = "@[app, \n\t401136 main+16 (/bin/app)\n, \n\tffffffff81a4b2c0 vfs_read+9\n]: 5\n"

    assert folded(text) == "app;main;vfs_read_[k] 5\n"


def test_bpftrace_raw_addresses_are_frames_with_no_name(folded):
    text = "@[\nffffffff81a4b2c0\n, \n7ff506048350\n, dd]: 8\n"

    assert folded(text) == "dd;[unknown];[unknown]_[k] 8\n"


def test_bpftrace_entry_that_is_cut_short_is_left_out(report):
    result = report("@[\n    f+1\n]: 2\n@[\n    g+1\n", "-f", "folded")

    assert result.stdout == "@;f 2\n"
    assert "the entry from line 4 is left out" in result.stderr


@pytest.mark.parametrize("mode", ["text", "folded"])
def test_maps_that_the_tracer_prints_are_read(hotline, workload, folded, mode):
    if os.geteuid() != 0:
        pytest.skip("tracing takes root")
    program = workload("split.c")
    script = f"uprobe:{program}:sixty {{ @[comm, ustack(2)] = count(); }}"
    printed = hotline.run("trace", "-f", mode, "-e", script, "-c", f"{program} 3").stdout

    assert folded(printed).replace("[truncated];", "") == "split;main;sixty 3\n"


def test_top_opens_other_formats(hotline):
    assert "1,521 samples" in hotline.run("top", DATA / "sample.folded").stdout


def test_slow_import_shows_progress_on_a_terminal(binary):
    ours, theirs = pty.openpty()
    os.set_blocking(ours, False)
    shown = b""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.DEVNULL, "stderr": theirs}
    with subprocess.Popen([binary, "report", "-"], bufsize=0, **pipes) as process:
        for _ in range(1000):
            process.stdin.write(b"t;f 1\n" * 100)
            time.sleep(0.02)
            try:
                shown = os.read(ours, 1000)
                break
            except BlockingIOError:
                continue
    os.close(ours)
    os.close(theirs)

    assert shown.startswith(b"\rhotline: reading ")
