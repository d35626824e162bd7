"""The writer and the reader of src/fleet/clickhouse, against real servers.

What is expected comes from the simulated fleet's log of what it sent, added up here.
"""

import json
import os
import re
import subprocess
import time
from collections import Counter, namedtuple
from concurrent.futures import ThreadPoolExecutor

import clickhouse as servers
import pytest
from clickhouse_proxy import proxy_before

TOOLS = servers.HOTLINE.parent / "tests"
HOUR, DAY = 3600, 86400
START = 20_000 * DAY + 10 * HOUR
END = START + 3 * HOUR
NEVER = 2**64 - 1
GATEWAY_FAILURE = (502, b"bad gateway")
# A current server takes such an expression for Latin-1, so there it needs another fault.
NOT_UTF8 = "(\udcff" if servers.IS_CURRENT else "\udcff"

Count = namedtuple("Count", "time host service version exe samples stack period")


def tool(name, *arguments):
    words = [word if isinstance(word, bytes) else str(word) for word in arguments]
    return subprocess.run(
        [TOOLS / name, *words], capture_output=True, errors="replace", timeout=240, check=False
    )


def words_of(options):
    defaults = {"start": START, "batches": 9, "interval": 1200, "samples": 30, "stacks": 20}
    pairs = {**defaults, **options}.items()
    return [word for name, value in pairs for word in (f"--{name.replace('_', '-')}", str(value))]


def passes(count, name, sign, value):
    found = getattr(count, name, "")
    is_match = re.fullmatch(value, found) if sign.endswith("~") else found == value
    return bool(is_match) != sign.startswith("!")


class Store:
    def __init__(self, url, folder):
        self.url = url
        self.log = folder / "log"
        self.counts = []

    def expect(self, **options):
        """Notes what a fleet with these options sends, without sending it."""
        totals = json.loads(tool("simulated_fleet", "--log", self.log, *words_of(options)).stdout)
        for line in self.log.read_text().splitlines():
            second, *labels, samples, stack = line.split("\t")
            self.counts.append(
                Count(int(second), *labels, int(samples), stack, totals["period_ns"])
            )

    def try_to_send(self, url=None, **options):
        return tool("simulated_fleet", "--to", url or self.url, *words_of(options))

    def send_again(self, url=None, **options):
        done = self.try_to_send(url, **options)
        assert done.returncode == 0, done.stderr

    def send(self, url=None, **options):
        self.expect(**options)
        self.send_again(url, **options)

    def try_to_maintain(self, now=END + HOUR, retention=0, url=None):
        return tool("ask_store", url or self.url, "maintain", now, retention)

    def maintain(self, *arguments, **keywords):
        done = self.try_to_maintain(*arguments, **keywords)
        assert done.returncode == 0, done.stderr

    def try_to_ask(self, verb, argument, matchers=(), span=(0, NEVER), url=None):
        words = [word for matcher in matchers for word in matcher]
        return tool("ask_store", url or self.url, verb, *span, argument, *words)

    def ask(self, verb, *arguments, **keywords):
        """Samples and CPU time by key. Notices are left in `said`."""
        done = self.try_to_ask(verb, *arguments, **keywords)
        assert done.returncode == 0, done.stderr
        self.said = done.stderr
        decode = {"profile": str, "timeline": int}.get(
            verb, lambda k: os.fsdecode(bytes.fromhex(k))
        )
        rows = [line.split("\t") for line in done.stdout.splitlines()]
        answer = {decode(key): (int(samples), int(cpu)) for key, samples, cpu in rows}
        assert len(answer) == len(rows)
        return answer

    def expected(self, key, matchers=(), span=(0, NEVER)):
        samples, cpu = Counter(), Counter()
        for count in self.counts:
            if span[0] <= count.time < span[1] and all(passes(count, *each) for each in matchers):
                samples[key(count)] += count.samples
                cpu[key(count)] += count.samples * count.period
        return {name: (samples[name], cpu[name]) for name in samples}

    def check_profile(self, matchers=(), span=(0, NEVER), url=None):
        found = self.ask("profile", 10**6, matchers, span, url)
        found.pop("lost", None)
        assert found == self.expected(lambda count: count.stack, matchers, span)
        assert "names missing" not in self.said

    def check(self, matchers=(), span=(0, NEVER), url=None):
        self.check_profile(matchers, span, url)
        hosts = self.expected(lambda count: count.host, matchers, span)
        assert self.ask("values", "host", matchers, span, url) == hosts
        steps = self.expected(lambda count: count.time // 5400 * 5400, matchers, span)
        assert self.ask("timeline", 5400, matchers, span, url) == steps


@pytest.fixture
def store(clickhouse, tmp_path):
    return Store(clickhouse.url(), tmp_path)


@pytest.fixture
def proxy(clickhouse):
    with proxy_before(clickhouse.shards[0].http_port) as server:
        server.url = clickhouse.url(port=server.server_port)
        yield server


def on_shards(clickhouse, sql):
    return [shard.query(sql) for shard in clickhouse.shards]


def hours_from_rollups(store, proxy):
    """How many hours a profile of everything takes from the roll-up."""
    proxy.requests.clear()
    store.check_profile(url=proxy.url)
    (sums,) = [request.sql for request in proxy.requests if "ARRAY JOIN" in request.sql]
    spans = re.findall(r">= toDateTime\((\d+)\).*?(\d+)", sums.partition(".hourly_stacks ")[2])
    return sum(int(end) - int(start) for start, end in spans) // HOUR


@pytest.fixture
def stepped(store):
    """stepped(...) starts one writer, and returns a function that lets it send the next round."""
    started = []

    def start(url=None, **options):
        command = [TOOLS / "simulated_fleet", "--to", url or store.url, "--step"]
        command += words_of(options)
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        process = subprocess.Popen(command, text=True, **pipes)
        started.append(process)
        store.expect(**options)
        assert process.stdout.readline() == "sent\n"

        def step():
            print(file=process.stdin, flush=True)
            assert process.stdout.readline() == "sent\n"

        return step

    yield start
    for process in started:
        process.kill()
        process.communicate()


def test_plain_server_needs_no_set_up(clickhouse, tmp_path):
    store = Store(f"clickhouse://127.0.0.1:{clickhouse.shards[0].http_port}", tmp_path)
    store.send(stacks=120, samples=300, batches=3)
    store.check()
    kept = "".join(count.stack for count in store.counts)
    assert all(mark in kept for mark in (";cut ", "kind 2", "]? :0", "libz.so.1 1f95d549"))
    store.maintain(retention=DAY)
    store.check([("service", "=", "search")])


def test_shards_on_their_own_hosts_are_found(tmp_path):
    if not servers.find_server():
        pytest.skip(servers.MISSING)
    with servers.running_cluster(is_apart=True) as cluster:
        store = Store(f"{cluster.plain_url()}?cluster={servers.CLUSTER}", tmp_path)
        store.send(hosts=8)
        store.maintain(now=END, retention=2 * HOUR, url=cluster.plain_url())
        store.counts = [count for count in store.counts if count.time >= START + HOUR]
        store.check()
        assert "0" not in on_shards(cluster, "SELECT count() FROM hotline.samples_local")


def test_selections_are_exact_before_and_after_roll_ups(store, clickhouse, proxy):
    store.send(hosts=8)
    store.send(hosts=3, rate=99, seed=2, start=START + 7)
    assert "0" not in on_shards(clickhouse, "SELECT count() FROM hotline.samples_local")
    for rolled_up in (0, 3):
        assert hours_from_rollups(store, proxy) == rolled_up
        store.check(
            [("service", "=", "checkout"), ("version", "!=", "1.0")], (START + 7, END - 1200)
        )
        store.check([("exe", "=~", "pro.y|sear"), ("nowhere", "=", "")], (START + 1, END))
        store.check([("host", "!~", ".*[015]")], (START, START + HOUR + 8))
        store.check_profile(span=(START + 1200, START + 1201))
        store.check_profile(span=(END, START))
        store.maintain()
    everything = sum(count.samples for count in store.counts)
    names = store.ask("names", "-")
    assert set(names) == {"host", "service", "version", "exe", "container", "unit"}
    assert names["host"][0] == names["container"][0] + names["unit"][0] == everything
    assert store.ask("values", "unit")[""] == names["container"]


def test_only_closed_hours_are_rolled_up(store, proxy):
    store.send()
    store.maintain(now=END + 60)
    assert hours_from_rollups(store, proxy) == 2


def test_values_beyond_the_limit_are_told_of(store):
    store.send(hosts=101, batches=1, samples=2)
    assert len(store.ask("values", "host")) == 100
    assert "there are more" in store.said


def test_batches_sent_again_count_once(store, clickhouse, proxy):
    store.send(batches=1, seed=9)
    on_shards(clickhouse, "SYSTEM STOP MERGES")
    try:
        store.send()
        store.send_again(group=4)
        stored, distinct = (
            int(clickhouse.query(f"SELECT count() FROM hotline.samples {final}"))
            for final in ("", "FINAL")
        )
        assert stored > distinct
        store.check()
        store.check([("exe", "=", "checkout")])
    finally:
        on_shards(clickhouse, "SYSTEM START MERGES")
    store.maintain()
    assert hours_from_rollups(store, proxy) == 3
    store.send_again()
    store.check()


def test_late_batch_shows_in_an_hour_that_was_rolled_up(store, proxy):
    store.send()
    store.maintain()
    store.send(seed=2, batches=1, start=START + HOUR + 5, stacks=40, sent_at=END + 3 * DAY)
    assert hours_from_rollups(store, proxy) == 2
    store.check()
    store.maintain()
    assert hours_from_rollups(store, proxy) == 3
    store.check()


def test_roll_ups_survive_interruption_and_each_other(store, clickhouse, proxy):
    store.send(hosts=8)
    store.maintain()
    for table in ("hourly_stacks", "hourly_totals"):
        drop = f"ALTER TABLE hotline.{table}_local DROP PARTITION {START // HOUR}"
        clickhouse.shards[1].query(drop)
    assert hours_from_rollups(store, proxy) == 2
    store.check()
    store.send(seed=2)
    with ThreadPoolExecutor() as pool:
        list(pool.map(lambda _: store.maintain(), range(3)))
    assert hours_from_rollups(store, proxy) == 3
    store.check()


def test_roll_up_follows_samples_that_were_removed(store, clickhouse, proxy):
    store.send()
    store.maintain()
    on_shards(clickhouse, f"ALTER TABLE hotline.samples_local DROP PARTITION {START // HOUR}")
    store.counts = [count for count in store.counts if count.time >= START + HOUR]
    store.send(seed=2, batches=1)
    store.check()
    store.maintain()
    assert hours_from_rollups(store, proxy) == 3


@pytest.mark.parametrize("table", ["frames", "stacks", "samples"])
def test_failure_between_inserts_is_mended_by_sending_again(store, proxy, table):
    def lose_reply(request):
        return request.inserts_into(table) and request.forward() and GATEWAY_FAILURE

    proxy.meddle = lose_reply
    assert "502" in store.try_to_send(proxy.url).stderr
    store.ask("profile", 1000)
    assert not store.said
    store.send()
    store.check()


def test_cut_request_commits_nothing(store, clickhouse, proxy):
    def cut(request):
        if not request.inserts_into("samples"):
            return None
        for share in (0, 0.01, 0.3, 0.6, 0.9):
            request.forward_cut(int(len(request.body) * share))
        return GATEWAY_FAILURE

    proxy.meddle = cut
    options = {"services": 1, "versions": 1, "batches": 300, "interval": 1, "group": 1200}
    assert "502" in store.try_to_send(proxy.url, samples=400, stacks=500, **options).stderr
    assert clickhouse.query("SELECT count() FROM hotline.samples") == "0"


def test_shard_that_is_down_is_an_error_and_loses_nothing(store, clickhouse):
    store.send(hosts=8, batches=1)
    clickhouse.shards[1].stop()
    assert store.try_to_send(hosts=8, seed=2).returncode == 1
    for verb, argument in (("profile", 10), ("timeline", 60)):
        done = store.try_to_ask(verb, argument)
        assert (done.returncode, done.stdout) == (1, "")
        assert "every shard" in done.stderr
    assert store.try_to_maintain().returncode == 1
    clickhouse.start()
    store.send(hosts=8, seed=2)
    store.check()


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda reply: reply + b"Code: 241, e.displayText() = DB::Exception: No room", "No room"),
        (lambda reply: reply + b"Code: 241. DB::Exception: No room. (MEMORY)\n", "No room"),
        (lambda reply: reply[:-3], "cut short"),
        (lambda _: b"<html>Welcome</html>", "HTTP interface"),
    ],
)
def test_bad_reply_with_status_200_is_an_error(store, proxy, spoil, message):
    store.send(batches=1)
    proxy.meddle = lambda request: (
        "ARRAY JOIN" in request.sql and (200, spoil(request.forward()[1]))
    )
    done = store.try_to_ask("profile", 1000, url=proxy.url)
    assert (done.returncode, done.stdout) == (1, "")
    assert message in done.stderr


def test_server_that_only_says_200_has_not_taken_the_batch(store, clickhouse, proxy):
    proxy.meddle = lambda _: (200, b"")
    done = store.try_to_send(clickhouse.plain_url(port=proxy.server_port), batches=1)
    assert done.returncode == 1
    assert "HTTP interface" in done.stderr


def test_cpu_time_beyond_64_bits_does_not_wrap(store, clickhouse):
    """The manual's 10,000 hosts get there in eleven days."""
    store.maintain()
    count, period = 2**36, 2**26
    clickhouse.query(
        "INSERT INTO hotline.samples_local (time, batch, period_ns, total, stacks, counts) VALUES "
        + ", ".join(f"({START}, {n}, {period}, {count}, [{100 + n}], [{count}])" for n in range(5))
    )
    assert store.ask("values", "host") == {"": (5 * count, 5 * count * period)}
    for stack_limit in (1, 1000):
        done = store.try_to_ask("profile", stack_limit)
        assert done.returncode == 2
        assert "a shorter range" in done.stderr


def test_rare_stacks_beyond_the_limit_keep_the_total(store):
    store.send(lost=5)
    found = store.ask("profile", 10)
    assert found.pop("lost")[0] == 4 * 5
    other = found.pop(next(name for name in found if name.startswith("[other stacks]")))
    everything = store.expected(lambda count: count.stack)
    assert found.items() <= everything.items()
    assert sorted(found.values()) == sorted(everything.values())[-10:]
    rest = [sums for name, sums in everything.items() if name not in found]
    assert other == tuple(map(sum, zip(*rest, strict=True)))
    assert f"more than 10 distinct stacks. The rarest, with {other[0]} samples" in store.said
    store.ask("profile", len(everything))
    assert not store.said


def test_losses_belong_to_hosts(store):
    store.send(lost=7)
    store.send_again(lost=7)
    for _ in range(2):
        assert store.ask("profile", 1000)["lost"][0] == 4 * 7
        assert store.ask("profile", 1000, [("host", "=", "host-0001")])["lost"][0] == 7
        narrow = [("exe", "=", "proxy"), ("service", "=", "search")]
        assert store.ask("profile", 1000, narrow)["lost"][0] == 2 * 7
        assert "counted by host" in store.said
        assert "lost" not in store.ask("profile", 1000, span=(START + 1, END))
        store.check()
        store.maintain()


def test_ids_are_the_same_whatever_the_kernel_addresses(store, clickhouse):
    for seed in (1, 2):
        store.send(seed=seed, samples=300, batches=1)
    ids = int(clickhouse.query("SELECT uniqExact(id) FROM hotline.stacks"))
    assert ids == len({count.stack for count in store.counts})


def test_names_are_sent_once(store, proxy):
    one_host = {"hosts": 1, "services": 1, "versions": 1, "group": 1}
    store.send(proxy.url, samples=20_000, stacks=5, batches=4, **one_host)
    tables = ("frames", "stacks", "samples")
    assert [sum(r.inserts_into(table) for r in proxy.requests) for table in tables] == [1, 1, 4]


def test_names_are_sent_once_through_a_balancer(store, clickhouse, proxy):
    def take_turns(request):
        request.port = clickhouse.shards[len(proxy.requests) % 2].http_port

    store.maintain()
    proxy.meddle = take_turns
    one_host = {"hosts": 1, "services": 1, "versions": 1, "group": 1}
    store.send(proxy.url, samples=20_000, stacks=5, batches=4, **one_host)
    tables = ("frames", "stacks", "samples")
    assert [sum(r.inserts_into(table) for r in proxy.requests) for table in tables] == [1, 1, 4]
    store.check()


def test_clock_that_is_ahead_of_clickhouse_drops_nothing_early(store):
    now = int(time.time())
    store.send(batches=1, start=now - HOUR)
    store.send(batches=1, start=now - 3 * DAY)
    store.maintain(now=now + 400 * DAY, retention=DAY)
    store.counts = [count for count in store.counts if count.time > now - DAY]
    store.check()


def test_retention_drops_old_hours_and_leaves_names(store, clickhouse, stepped):
    step = stepped(batches=4, interval=DAY)
    step()
    store.maintain(now=START + DAY + 2 * HOUR)
    store.maintain(now=START + DAY + 2 * HOUR, retention=HOUR)
    step()
    step()
    store.maintain(now=START + 3 * DAY + HOUR - 1, retention=DAY)
    store.counts = [count for count in store.counts if count.time >= START + 2 * DAY]
    store.check()
    for table in ("stacks", "frames"):
        assert clickhouse.query(f"SELECT min(day) FROM hotline.{table}") == str(START // DAY + 2)
    for table in ("hourly_stacks", "hourly_totals"):
        oldest = clickhouse.query(f"SELECT toUInt32(min(time)) FROM hotline.{table}")
        assert oldest == str(START + 2 * DAY)


def test_spool_older_than_retention_keeps_its_names(store, stepped):
    now = START + 9 * DAY
    step = stepped(batches=2, sent_at=now)
    store.maintain(now=now, retention=DAY)
    step()
    store.counts = [count for count in store.counts if count.time > START]
    store.check()


@pytest.mark.parametrize("by_another", [False, True])
def test_names_are_sent_again_to_a_new_database(store, clickhouse, stepped, by_another):
    step = stepped(batches=2)
    clickhouse.drop("hotline")
    if by_another:
        store.maintain()
    step()
    store.check(span=(START + 1, END))


def test_shard_that_lost_its_tables_gets_them_and_their_names(store, clickhouse, stepped):
    step = stepped(batches=2, hosts=8)
    clickhouse.shards[1].query("DROP DATABASE hotline")
    assert "make missing tables" in store.try_to_ask("profile", 10).stderr
    step()
    store.check(span=(START + 1, END))


def test_database_made_anew_in_the_middle_of_a_batch(store, clickhouse, proxy):
    def recreate(request):
        if request.inserts_into("samples"):
            proxy.meddle = lambda _: None
            clickhouse.drop("hotline")
            store.maintain()

    proxy.meddle = recreate
    store.send(proxy.url, hosts=1)
    store.check()


@pytest.mark.parametrize("table", ["stacks", "frames"])
def test_removed_names_show_as_missing(store, clickhouse, table):
    store.send(batches=1)
    on_shards(clickhouse, f"ALTER TABLE hotline.{table}_local DROP PARTITION {START // DAY}")
    lines = store.try_to_ask("profile", 1000)
    rows = [line.split("\t") for line in lines.stdout.splitlines()]
    assert all("[names missing]" in stack for stack, _, _ in rows)
    assert sum(int(samples) for _, samples, _ in rows) == 4 * 30
    assert "removed from the store" in lines.stderr


def test_hosts_that_start_together_make_one_set_of_tables(store):
    with ThreadPoolExecutor(6) as pool:
        list(pool.map(lambda seed: store.try_to_send(seed=seed, batches=1), range(1, 7)))
    for seed in range(1, 7):
        store.send(seed=seed, batches=1)
    store.check()


def test_labels_stay_data(store, clickhouse):
    values = ["' OR 1=1 --", "a\\", "\\'", "two\nlines\t", "%s%n", '`x`"', "é\udcff\udcfe", "{x:a}"]
    for seed, value in enumerate(values, 1):
        store.send(hosts=1, batches=1, samples=seed, seed=seed, label=f"note={value}")
    for _ in range(2):
        found = store.ask("values", "note")
        assert {value: sums[0] for value, sums in found.items()} == {
            value: seed for seed, value in enumerate(values, 1)
        }
        for seed, value in enumerate(values, 1):
            stacks = store.ask("profile", 1000, [("note", "=", value)])
            assert sum(samples for samples, _ in stacks.values()) == seed
        store.maintain()
    for value in values[:6]:
        assert list(store.ask("values", "note", [("note", "=~", re.escape(value))])) == [value]
        assert list(store.ask("values", value, [(value, "!=", value)])) == [""]
    clickhouse.query(
        "INSERT INTO hotline.samples_local (time, label_names, label_values, total) "
        f"VALUES ({END}, ['zero'], ['a\\0b'], 1)"
    )
    assert "a\\x00b" in store.ask("values", "zero")


@pytest.mark.parametrize("expression", ["(", "a)|(b", "*", "a\\", NOT_UTF8])
def test_bad_expression_is_a_usage_error(store, expression):
    done = store.try_to_ask("profile", 10, [("host", "=~", expression)])
    assert done.returncode == 2
    assert "RE2" in done.stderr


def test_expressions_match_whole_values(store):
    store.send(batches=1)
    for expression in ["check", "(?i)CHECKOUT", "", ".*", "c.*|x", "[^c]+", r"\w{6}", "(se)?arch"]:
        matchers = [("service", "=~", expression)]
        assert store.ask("values", "host", matchers) == store.expected(lambda c: c.host, matchers)


def test_users_with_fewer_rights(store, clickhouse, proxy):
    refused = store.try_to_send(clickhouse.url(user="pusher"))
    assert "cannot make the tables" in refused.stderr
    assert "more rights" in refused.stderr
    store.maintain()
    store.send(clickhouse.plain_url(user="pusher", port=proxy.server_port))
    # 18.16 has no grants. These are all that today's would let a user with only INSERT do.
    assert all(re.match(r"INSERT|SELECT .* FROM system\.tables ", r.sql) for r in proxy.requests)
    store.maintain()
    proxy.url = clickhouse.plain_url(user="reader", port=proxy.server_port)
    store.check([("exe", "=~", "s.*")], url=proxy.url)
    proxy.meddle = lambda r: "'parts'" in r.sql and (403, b"Code: 497. DB::Exception: Denied")
    assert hours_from_rollups(store, proxy) == 3


@pytest.mark.parametrize("form", ["plain_url", "url"])
def test_rights_that_the_manual_lists_are_enough(store, clickhouse, form):
    url_of = getattr(clickhouse, form)
    store.send(url_of(user="maker"), batches=1)
    clickhouse.query("DROP TABLE hotline.hourly_totals")
    store.send(url_of(user="maker"), seed=2)
    store.send_again(url_of(user="pusher"), seed=2)
    store.maintain(retention=3 * HOUR, url=url_of(user="keeper"))
    store.counts = [count for count in store.counts if count.time >= START + HOUR]
    for user in ("keeper", "reader"):
        store.check([("exe", "=~", "s.*")], url=url_of(user=user))


def test_wrong_password_is_not_repeated(store):
    said = store.try_to_send(store.url.replace(servers.PASSWORD, "not-this-one")).stderr
    assert "check the credentials" in said
    assert "not-this-one" not in said
    assert servers.USER not in said


def test_newer_schema_is_refused(store, clickhouse):
    clickhouse.query("CREATE DATABASE hotline")
    clickhouse.query("CREATE VIEW hotline.schema_version AS SELECT 'hotline schema 2' AS about")
    for done in (store.try_to_send(), store.try_to_maintain(), store.try_to_ask("names", "-")):
        assert "version 2 of the schema" in done.stderr
        assert "upgrade hotline" in done.stderr
    assert clickhouse.query("SHOW TABLES FROM hotline") == "schema_version"


def test_version_1_is_read_and_its_batch_is_known_again(clickhouse, tmp_path):
    for statement in (
        (servers.REPOSITORY / "tests/data/version1.clickhouse").read_text().splitlines()
    ):
        clickhouse.query(statement)
    store = Store(clickhouse.plain_url("sample"), tmp_path)
    options = {"hosts": 1, "services": 1, "versions": 1, "batches": 1, "samples": 3, "stacks": 4}
    options |= {"lost": 2, "start": 1798200000}
    store.expect(**options)
    store.check()
    store.send_again(**options)
    store.check()


@pytest.mark.parametrize(
    ("ending", "message"),
    [
        ("/a;b", "database's name"),
        ("/a?cluster=x'y", "cluster's name"),
        ("/a?clustre=fleet", "unknown parameter"),
        ("/a?shards=127.0.0.1", "no cluster="),
        ("/a?cluster=fleet&shards=127.0.0.1/x", "HOST:PORT"),
        ("/a?cluster=nowhere", "knows no cluster 'nowhere'"),
        ("/a?cluster=mirrored", "has replicas"),
        ("/a?cluster=fleet", "shards=HOST:PORT"),
        ("/a?cluster=fleet&shards=127.0.0.1:PORT", "has 2 servers, and the URL lists 1"),
    ],
)
def test_mistakes_in_the_url(store, clickhouse, ending, message):
    port = str(clickhouse.shards[0].http_port)
    done = store.try_to_send(f"clickhouse://127.0.0.1:PORT{ending}".replace("PORT", port))
    assert done.returncode == 1
    assert message in done.stderr


def test_single_server_is_not_taken_for_a_cluster(store, clickhouse):
    store.send(clickhouse.plain_url(), batches=1)
    assert "made for a single server" in store.try_to_send().stderr
