"""`hotline push`: its options, its spool, its credentials and its systemd unit."""

import base64
import itertools
import re
import shutil
import signal
import time
from pathlib import Path

import machine
import pytest
from checks import assert_rooted
from processes import open_files, wait_until
from pushing import UNIT, await_spooled, settings_of_unit, spooled, start_push, stop_push, totals_of
from workloads import BURN_MS, REPOSITORY

SECRET = "hunter2Secret"
NOWHERE = "pyroscope://127.0.0.1:1"  # for runs that end before they send


@pytest.fixture
def busy(workload, spawn):
    """So that no batch is empty."""
    return spawn(workload("split.c", name="busy"), 120000)


@pytest.mark.parametrize(
    ("arguments", "phrase"),
    [
        ([], "HOTLINE_TO"),
        ([f"pyroscope://me:{SECRET}@127.0.0.1"], "--to URL"),
        (["--to", f"me:{SECRET}@127.0.0.1"], "pyroscope://"),
        (["--to", f"https://me:{SECRET}@127.0.0.1"], "otlp://"),
        (["--to", f"otlp://me:{SECRET}/x@127.0.0.1"], "%2F"),
        (["--to", NOWHERE, "--label", "a-b=c"], "NAME=VALUE"),
        (["--to", NOWHERE, "--label", "zone"], "NAME=VALUE"),
        (["--to", NOWHERE, "--label", "zone="], "a value of 1 to 256"),
        (["--to", NOWHERE, "--label", "zone=\x1b"], "printable"),
        (["--to", NOWHERE, "--label", "unit=a"], "sets the label unit itself"),
        (["--to", NOWHERE, "--label", "a=1", "--label", "a=2"], "twice"),
        (["--to", NOWHERE, "--interval", "500ms"], "from 1s to 1h"),
        (["--to", NOWHERE, "--spool-limit", "1K"], "16K or more"),
        (["--to", NOWHERE, "--spool-limit", "1.5x"], "such as 64K"),
        (["--to", NOWHERE, "--spool-limit", "99999999999T"], "such as 64K"),
    ],
)
def test_wrong_usage_is_explained_without_the_password(hotline, arguments, phrase):
    push = hotline.run("push", "--spool", "spool", *arguments, status=2, env={"HOTLINE_TO": ""})

    assert phrase in push.stderr
    assert SECRET not in push.stderr


@pytest.mark.parametrize("words", ["push --interval", "serve", "report"])
@pytest.mark.parametrize("login", [f"me:{SECRET}", f"me:a/b@{SECRET}", SECRET])
def test_url_in_the_wrong_place_is_quoted_without_its_credentials(hotline, words, login):
    refused = hotline.run(*words.split(), f"clickhouse://{login}@db/fleet", status=None)

    assert "clickhouse://...@db/fleet" in refused.stderr
    assert SECRET not in refused.stderr


@machine.needs_bpf
class TestRunning:
    def test_batches_are_aligned_and_a_run_ends_by_its_duration(self, hotline, mock_store, busy):
        push = start_push(hotline, mock_store.url, "--interval", 2, "-d", 4.1).finish()

        times = sorted({(part.since, part.until) for part in mock_store.parts})
        assert len(times) >= 3
        assert all(one[1] == other[0] for one, other in itertools.pairwise(times))
        assert all(since % 2 == 0 for since, _ in times[1:])
        assert totals_of(push)[:2] == (mock_store.samples(), mock_store.samples())
        assert push.stderr.count("is taking batches") == 1

    def test_signal_sends_the_partial_batch(self, hotline, mock_store, workload, spawn):
        push = start_push(hotline, mock_store.url, "--interval", "1h")
        spawn(workload("split.c", name="last"), BURN_MS).finish()
        stop_push(push)

        assert mock_store.samples(exe="last") > 0

    @pytest.mark.parametrize("ends_at_once", [False, True])
    def test_stall_loses_no_batch_to_a_disk_that_keeps_up(
        self, hotline, mock_store, busy, meddling, ends_at_once
    ):
        push = start_push(hotline, mock_store.url, frequency=19, env=meddling(SLOW_SYNC="1"))
        wait_until(lambda: mock_store.samples(exe="busy"), "samples")
        push.signal(signal.SIGSTOP)
        time.sleep(11)
        resumed = time.time()
        if ends_at_once:
            push.signal(signal.SIGTERM)
        push.signal(signal.SIGCONT)
        if not ends_at_once:
            wait_until(lambda: any(p.since > resumed for p in mock_store.parts), "a later batch")
            push.signal(signal.SIGTERM)

        assert "too slow" not in push.wait().stderr

    def test_batch_ends_when_the_clock_is_set(self, hotline, mock_store, busy, meddling, workdir):
        wait_until(lambda: time.time() % 3600 < 3585, "the hour to pass, which ends a batch too")
        variables = meddling(CLOCK_AHEAD_UNTIL="set")
        push = start_push(hotline, mock_store.url, "--interval", "1h", env=variables)
        time.sleep(0.5)
        (workdir / "set").touch()
        await_spooled(workdir / "spool", 1)
        time.sleep(0.5)
        stop_push(push)

        assert min(part.since for part in mock_store.parts) < time.time()

    def test_batches_outlast_an_outage_and_a_kill(self, hotline, mock_store, busy, workdir):
        mock_store.status = 503
        first = start_push(hotline, mock_store.url)
        wait_until(lambda: mock_store.requests >= 2, "two tries")
        await_spooled(workdir / "spool", 2)
        first.signal(9)
        first.wait(-9)
        waiting = sum(spooled(workdir / "spool").values())
        mock_store.status = 200
        took, sent, _ = stop_push(start_push(hotline, mock_store.url))

        assert first.stderr.count("answered 503") == 1
        assert mock_store.samples() == sent == waiting + took
        assert [p.since for p in mock_store.parts] == sorted(p.since for p in mock_store.parts)
        assert not spooled(workdir / "spool")

    def test_store_that_hangs_holds_up_neither_spool_nor_end(
        self, hotline, mock_store, busy, workdir
    ):
        mock_store.may_answer.clear()
        push = start_push(hotline, mock_store.url)
        wait_until(lambda: mock_store.requests, "a request")
        await_spooled(workdir / "spool", len(spooled(workdir / "spool")) + 1)
        wait_until(lambda: push.signal(15) or push.returncode is not None, "its end")

        assert push.returncode == 0
        assert sum(spooled(workdir / "spool").values()) == totals_of(push)[0]

    def test_limit_drops_the_oldest_and_counts_them(self, hotline, mock_store, busy, workdir):
        mock_store.status = 503
        first = start_push(hotline, mock_store.url, "--spool-limit", "16K", frequency=49)
        first.wait_for("the spool is at its limit")
        # It is spared for as long as it is being sent.
        wait_until(lambda: not any(workdir.glob("spool/000000000000-*.batch")), "the oldest to go")
        took, _, lost = stop_push(first)
        left = spooled(workdir / "spool")

        assert sum(path.stat().st_size for path in left) <= 16 * 1024
        assert lost == took - sum(left.values()) > 0
        mock_store.status = 200
        second = start_push(hotline, mock_store.url, "-d", 0.3).finish()
        assert mock_store.samples() + mock_store.lost() == took + totals_of(second)[0]

    def test_damaged_file_is_said_and_counted(self, hotline, mock_store, busy, workdir):
        mock_store.status = 503
        first = start_push(hotline, mock_store.url, "-d", 0.5).finish(1)
        path, samples = next(iter(spooled(workdir / "spool").items()))
        content = bytearray(path.read_bytes())
        content[len(content) // 2] ^= 1
        path.write_bytes(content)
        mock_store.status = 200
        second = start_push(hotline, mock_store.url).wait_for(f"{path.name} is damaged")
        wait_until(mock_store.lost, "word of the loss")
        took, sent, lost = stop_push(second)

        assert "could not be sent yet" in first.stderr
        assert lost == mock_store.lost() == samples
        assert sent == totals_of(first)[0] + took - samples

    def test_loss_waits_for_a_batch_with_samples(self, hotline, mock_store, busy, workdir):
        (workdir / "spool").mkdir()
        (workdir / "spool" / "000000000001-0-37.lost").touch()
        start_push(hotline, mock_store.url, "-d", 0.05, frequency=1).finish()
        push = start_push(hotline, mock_store.url)
        wait_until(mock_store.lost, "word of the loss")
        stop_push(push)

        assert mock_store.lost() == 37
        assert not list((workdir / "spool").glob("*.lost"))

    def test_full_disk_is_said_and_counted(self, hotline, mock_store, busy, workdir):
        machine.require_programs("unshare")
        (workdir / "disk").mkdir()
        own_disk = [
            "unshare",
            "-m",
            "sh",
            "-c",
            'mount -t tmpfs -o size=1m d disk && exec "$@"',
            "-",
        ]
        push = start_push(hotline, mock_store.url, spool="disk/spool", prefix=own_disk)
        filler = Path(f"/proc/{push.pid}/cwd/disk/filler")

        def is_full():
            with pytest.raises(OSError, match="No space"), filler.open("ab") as file:
                file.write(bytes(1 << 20))
            return "No space left on device" in push.stderr

        wait_until(is_full, "a full disk")
        filler.unlink()
        push.wait_for("were lost while the spool could not be written")
        took, sent, lost = stop_push(push)

        assert lost == took - sent == mock_store.lost() > 0

    def test_refused_batches_are_counted_and_block_nothing(self, hotline, mock_store, busy):
        mock_store.status = 400
        push = start_push(hotline, mock_store.url).wait_for("refuses batches")
        mock_store.status = 200
        wait_until(mock_store.lost, "word of the loss")
        took, sent, lost = stop_push(push)

        assert (sent, lost) == (mock_store.samples(), took - sent)

    def test_spool_serves_one_push_and_one_destination(self, hotline, mock_store, busy, workdir):
        mock_store.status = 503
        first = start_push(hotline, mock_store.url)
        rival = hotline.run("push", "--to", mock_store.url, "--spool", "spool", status=1)
        await_spooled(workdir / "spool", 1)
        waiting, _, _ = stop_push(first)
        mock_store.status = 200
        other = mock_store.url + "?tenant=other"
        stranger = hotline.run("push", "--to", other, "--spool", "spool", status=1)

        assert "another hotline push is using the spool" in rival.stderr
        assert f"for {mock_store.url}\n  try: --adopt-spool" in stranger.stderr
        assert sum(spooled(workdir / "spool").values()) == waiting
        took, sent, _ = stop_push(start_push(hotline, other, "--adopt-spool"))
        assert mock_store.samples() == sent == waiting + took

    def test_first_version_of_the_spool_is_still_sent(self, hotline, mock_store, workdir):
        (workdir / "spool").mkdir()
        sample = REPOSITORY / "tests" / "data" / "version1.batch"
        shutil.copy(sample, workdir / "spool" / "000000000007-5-0.batch")
        stop_push(start_push(hotline, mock_store.url, "--adopt-spool"))

        assert mock_store.samples(host="web-1", exe="nginx", unit="nginx.service") == 3
        assert mock_store.samples(host="web-1", exe="[kernel]") == 2

    def test_stacks_stay_right_as_tables_are_shed(
        self, hotline, mock_store, workload, spawn, workdir
    ):
        """Each sample adds some 4 KB to the tables, which are shed at 4 MB."""
        program = workload("wanderer.c", flags=["-g"])
        push = start_push(hotline, mock_store.url, frequency=1999)
        spawn(program, 120000).proceed()

        def stacks_sent():
            return sum(len(part.text) for part in mock_store.select(exe="wanderer")) // 220

        wait_until(lambda: stacks_sent() > 1500, "more stacks than one table holds")
        earlier, enough = len(mock_store.select(exe="wanderer")), stacks_sent() + 500
        wait_until(lambda: stacks_sent() > enough, "some more")
        took, sent, _ = stop_push(push)

        assert took == sent == mock_store.samples()
        later = [part.body for part in mock_store.select(exe="wanderer")[earlier:]]
        (workdir / "later.pprof").write_bytes(max(later, key=len))
        profile = hotline.open("later.pprof")
        whole = [stack for stack in profile.through("arrive") if not stack.truncated]
        assert_rooted(whole, "main", "left")
        assert all(set(stack.user[-201:]) <= {"left", "right", "arrive"} for stack in whole)
        assert profile.function("arrive")["file"].endswith("wanderer.c")

    def test_file_that_nobody_runs_is_closed(self, hotline, mock_store, workload, spawn):
        """Or its file system could not be unmounted, nor its space be freed."""
        program = workload("split.c", name="passing")
        push = start_push(hotline, mock_store.url)
        running = spawn(program, 120000)
        wait_until(lambda: mock_store.samples(exe="passing"), "its samples")
        assert str(program) in open_files(push.pid)
        running.signal(9)

        wait_until(lambda: str(program) not in open_files(push.pid), "the file to be closed")

    @pytest.mark.parametrize("way", ["url", "environment"])
    def test_credentials_work_over_https_and_never_show(
        self, way, hotline, mock_store, busy, spawn, workdir
    ):
        machine.require_programs("openssl")
        request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=localhost"
        spawn("openssl", *request.split(), "-keyout", "key.pem", "-out", "cert.pem").finish()
        mock_store.use_tls(workdir / "cert.pem", workdir / "key.pem")
        mock_store.authorization = "Basic other"
        encoded = base64.b64encode(f"me:{SECRET}".encode()).decode()
        url = f"pyroscope+https://me:{SECRET}@localhost:{mock_store.server_port}"
        options = ["--ca-cert", "cert.pem"]
        given = None if way == "environment" else url
        push = start_push(hotline, given, *options, env={} if given else {"HOTLINE_TO": url})
        push.wait_for("check the credentials")
        shown = [path.read_bytes() for path in spooled(workdir / "spool")]
        shown += [(workdir / "spool/destination").read_bytes()]
        shown += [Path(f"/proc/{push.pid}/cmdline").read_bytes()]
        mock_store.authorization = f"Basic {encoded}"
        took, sent, lost = stop_push(push)

        assert (mock_store.samples(), sent, lost) == (took, took, 0)
        for text in [*shown, push.stderr.encode(), *(part.text for part in mock_store.parts)]:
            assert SECRET.encode() not in text
            assert encoded.encode() not in text


def test_user_without_rights_is_told(hotline, nobody, paranoid):
    paranoid(2)
    push = hotline.run("push", "--to", NOWHERE, "--spool", "spool", user=nobody, status=1)

    assert "cannot sample the whole system" in push.stderr
    assert "sudo" in push.stderr


def test_unit_is_valid(binary, spawn, workdir):
    machine.require_programs("systemd-analyze")
    unit = workdir / UNIT.name
    unit.write_text(UNIT.read_text().replace("@BINDIR@", str(binary.parent)))
    verify = spawn("systemd-analyze", "verify", "--man=no", unit).finish()

    assert UNIT.name not in verify.stderr


@machine.needs_bpf
def test_unit_allows_every_system_call_that_it_makes(profiler, mock_store, busy, spawn, workdir):
    machine.require_programs("systemd-analyze", "strace")

    def members(name):
        if not name.startswith("@"):
            return {name}
        lines = spawn("systemd-analyze", "syscall-filter", name).finish().stdout.splitlines()[1:]
        names = [line.strip() for line in lines if line.strip() and "#" not in line]
        return set().union(*map(members, names))

    traced = ["strace", "-f", "-qq", "-o", "calls"]
    push = start_push(profiler, mock_store.url.replace("127.0.0.1", "localhost"), prefix=traced)
    spawn("/usr/bin/python3", "-c", "while True: pass", user=machine.NOBODY)
    wait_until(lambda: any(b"PyEval" in part.text for part in mock_store.parts), "Python's samples")
    push.signal_child(15)
    push.wait()

    made = set(re.findall(r"^\d+ +(\w+)\(", (workdir / "calls").read_text(), re.MULTILINE))
    assert {"perf_event_open", "connect"} <= made
    assert made <= set().union(*map(members, settings_of_unit("SystemCallFilter")))


@machine.needs_bpf
@pytest.mark.kernel
@pytest.mark.parametrize("level", [2, 3] if machine.IN_GUEST else [2])
def test_confined_as_by_the_unit_it_names_the_code_of_other_users(
    level, profiler, mock_store, workload, spawn, workdir, paranoid
):
    """Debian's default of 3 can be tried only in a guest. At 2 it needs no CAP_SYS_ADMIN."""
    machine.require_programs("setpriv", "unshare")
    if machine.IN_GUEST:
        paranoid(level)
    names = [
        name.lower().removeprefix("cap_") for name in settings_of_unit("CapabilityBoundingSet")
    ]
    is_lenient = level == 2 and int(machine.PARANOID.read_text()) <= 2
    kept = "".join(f",+{name}" for name in names if name != "sys_admin" or not is_lenient)
    (workdir / "spool").mkdir()
    read_only = 'mount --bind spool spool && mount -o remount,bind,ro / && exec "$@"'
    confined = ["unshare", "-m", "sh", "-c", read_only, "-", "setpriv", "--no-new-privs"]
    confined += [f"--bounding-set=-all{kept}", "--inh-caps=-all"]
    programs = [workload("split.c", name=f"home/{name}") for name in ("deleted", "private")]
    for path in [*programs, workdir / "home"]:
        shutil.chown(path, machine.NOBODY)
        path.chmod(0o700)
    early = spawn(programs[0], 120000, user=machine.NOBODY)
    programs[0].unlink()
    push = start_push(profiler, mock_store.url, prefix=confined)
    late = spawn(programs[1], 120000, user=machine.NOBODY)
    zeros = spawn("dd", "if=/dev/zero", "of=/dev/null", "bs=1M", "count=10000000")

    for exe, function in [("deleted", b"sixty"), ("private", b"sixty"), ("dd", b"read_zero")]:
        wait_until(
            lambda e=exe, f=function: any(f in part.text for part in mock_store.select(exe=e)),
            f"{function} in {exe}",
        )
    for process in (early, late, zeros):
        process.signal(9)
    stop_push(push)
    assert f"with the {profiler.sampler} sampler" in push.stderr
