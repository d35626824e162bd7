"""Each script of tools/ reports an event that the test causes."""

import contextlib
import ctypes
import mmap
import os
import re
import signal
import socket
import ssl
import struct
import subprocess
import sys
import threading
import time
from pathlib import Path

import machine
import pytest
from processes import wait_until
from workloads import REPOSITORY

pytestmark = machine.needs_bpf

LIBC = ctypes.CDLL(None, use_errno=True)
PID = os.getpid()
ONLY_US = f"--pid={PID}"
TIME = r"\d\d:\d\d:\d\d\.\d{3}"
BLOCK = 64 * 1024


def guest_only(test):
    skip = pytest.mark.skipif(not machine.IN_GUEST, reason="needs a guest: use scripts/guest")
    return pytest.mark.kernel(skip(test))


def our_name():
    return Path("/proc/self/comm").read_text().strip()


def us():
    """Matches the PID and COMM columns of this process."""
    return rf"{PID} {re.escape(our_name())} +"


def run(*command):
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout.strip()


class Tool:
    def __init__(self, process):
        self.process = process

    def find(self, pattern):
        return re.search(pattern, self.process.stdout, re.MULTILINE)

    def sees(self, pattern):
        """Waits for something that the tool prints as it runs."""
        wait_until(
            lambda: self.find(pattern) or self.process.returncode is not None,
            f"{pattern!r} from {self.process}",
        )
        assert self.find(pattern), (self.process, self.process.stdout)
        return self.find(pattern)

    def stop(self):
        if self.process.returncode is None:
            self.process.signal(signal.SIGINT)
        self.process.finish()
        assert "WARNING" not in self.process.stderr
        return self.process.stdout

    def sums_up(self, pattern):
        """Ends the tool, and finds something in all that it printed."""
        output = self.stop()
        assert self.find(pattern), output
        return self.find(pattern)


@pytest.fixture
def tool(binary, spawn):
    """tool("opens", "--failed") returns once its probes are attached."""

    def start(name, *parameters):
        process = spawn(binary, "trace", "--tool", name, "--", *parameters)
        return Tool(process.wait_for("Attached "))

    return start


def bucket_total(chart):
    return sum(int(count) for count in re.findall(r"(\d+) \|", chart))


def chart(title):
    """Matches a histogram, and captures its lines."""
    return re.escape(title) + r":\n((?:.+\|\n)+)"


def test_every_tool_is_listed_with_a_summary_and_documented(binary):
    names = sorted(path.stem for path in (REPOSITORY / "tools").glob("*.bt"))
    listed = dict(line.split(maxsplit=1) for line in run(binary, "trace", "--tools").splitlines())
    manual = (REPOSITORY / "docs" / "tools.md").read_text()
    assert sorted(listed) == names
    assert all(summary.endswith(".") for summary in listed.values())
    assert sorted(re.findall(r"^\| `([a-z-]+)` \|", manual, re.MULTILINE)) == names


# Processes


def test_execs_shows_the_arguments(tool, spawn):
    execs = tool("execs", ONLY_US)
    child = spawn("true", "one", "two").finish()
    execs.sums_up(rf"^{TIME} +{child.pid} +{PID} root +true one two$")


def test_forks_tells_processes_from_threads(tool):
    forks = tool("forks")
    for _ in range(3):
        thread = threading.Thread()
        thread.start()
        thread.join()
    run("true")
    forks.sees(r"^\S+ +[1-9]\d* +\d+$")
    forks.sees(r"^\S+ +\d+ +[1-9]\d*$")
    assert int(forks.sums_up(rf"@by_creator\[{our_name()}\]: (\d+)")[1]) >= 4


def test_threads_names_the_function(tool):
    threads = tool("threads", ONLY_US)
    thread = ctypes.c_ulong()
    assert LIBC.pthread_create(ctypes.byref(thread), None, LIBC.getpagesize, None) == 0
    LIBC.pthread_join(thread, None)
    threads.sums_up(rf"{us()}_*getpagesize$")


def test_signals_shows_sender_and_target(tool, spawn):
    sleeper = spawn("sleep", "100")
    signals = tool("signals", f"--signal={signal.SIGUSR2.value}")
    sleeper.signal(signal.SIGUSR2)
    signals.sums_up(
        rf"{us()}{sleeper.pid} sleep +sent +{signal.SIGUSR2.value} User defined signal 2$"
    )


def test_naps_compares_the_wish_with_the_sleep(tool):
    naps = tool("naps", ONLY_US)
    LIBC.usleep(12345)
    assert int(naps.sums_up(rf"{us()}12345 +(\d+)$")[1]) >= 12345


def test_syscalls_counts_by_name(tool):
    syscalls = tool("syscalls", ONLY_US)
    for _ in range(37):
        os.getpgid(0)
    syscalls.sums_up(r"^@by_call\[getpgid\]: 37$")
    assert syscalls.find(rf"^@by_process\[{our_name()}, {PID}\]: \d+$")


def test_shell_lines_shows_what_was_typed(tool, spawn):
    lines = tool("shell-lines")
    shell = spawn("/bin/bash", "--norc", "-i", env={"HISTFILE": "/dev/null"})
    shell.finish(stdin=b": typed by a test\n")
    lines.sums_up(rf"{shell.pid} root +: typed by a test$")


def test_uid_changes_shows_before_and_after(tool, spawn):
    changes = tool("uid-changes")
    child = spawn(sys.executable, "-Sc", "import os; os.setresuid(11, 12, 13); os.setuid(0)")
    child.finish(status=1)
    changes.sums_up(rf"{child.pid} \S+ +setresuid +\(0, 0, 0\) +\(11, 12, 12\) +Success$")
    assert changes.find(rf"{child.pid} \S+ +setuid .* Operation not permitted$")


@pytest.mark.kernel
def test_capabilities_names_a_denied_check_once(tool, spawn):
    checks = tool("capabilities", "--denied")
    child = spawn("chroot", "/", user=machine.NOBODY, env={"PATH": "/usr/sbin:/usr/bin"})
    child.finish(status=None)
    line = rf"{child.pid} chroot +{machine.NOBODY} denied +CAP_SYS_CHROOT\n"
    assert len(re.findall(line, checks.stop())) == 1


# CPUs


def spin_on(cpu, spawn):
    spinner = spawn("sh", "-c", "while :; do :; done")
    os.sched_setaffinity(spinner.pid, {cpu})
    return spinner


def wait_for_cpu_time(process, seconds):
    def used():
        return int(Path(f"/proc/{process.pid}/schedstat").read_text().split()[0]) / 1e9

    target = used() + seconds
    wait_until(lambda: used() >= target, f"{process} to run")


def test_cpu_use_finds_a_spinner_on_its_cpu(tool, spawn):
    cpu = max(os.sched_getaffinity(0))
    spinner = spin_on(cpu, spawn)
    use = tool("cpu-use", f"--pid={spinner.pid}")
    wait_for_cpu_time(spinner, 0.1)
    use.sums_up(rf"^@by_program\[sh, {cpu}\]: \d+$")
    assert re.findall(r"@by_cpu\[(\d+)\]", use.stop()) == [str(cpu)]


def test_runq_length_sees_threads_that_share_a_cpu(tool, spawn):
    cpu = max(os.sched_getaffinity(0))
    length = tool("runq-length")
    spinners = [spin_on(cpu, spawn) for _ in range(3)]
    wait_for_cpu_time(spinners[0], 0.05)
    lines = length.sums_up(chart(f"@waiting[{cpu}]"))[1]
    assert max(int(waiting) for waiting in re.findall(r"\[(\d+)", lines)) >= 2


def test_runq_latency_has_a_wait_for_each_wakeup(tool):
    latency = tool("runq-latency", ONLY_US)
    for _ in range(20):
        time.sleep(0.002)
    assert bucket_total(latency.sums_up(chart("@microseconds"))[1]) >= 10


def test_load_shows_the_kernels_averages(tool):
    tool("load").sees(r"^\d\d:\d\d:\d\d (\d+\.\d\d ){3}\d+/\d+ \d+$")


# Files


def test_opens_shows_descriptors_and_errors(tool, workdir):
    opens = tool("opens", ONLY_US)
    descriptor = os.open(workdir / "made", os.O_CREAT)
    os.close(descriptor)
    with pytest.raises(FileNotFoundError):
        os.open(workdir / "absent", os.O_RDONLY)
    opens.sums_up(rf"{us()}{descriptor} +{os.O_CREAT | os.O_CLOEXEC:x} {workdir}/made$")
    assert opens.find(rf"{us()}- +\w+ {workdir}/absent \(No such file or directory\)$")


def test_stat_calls_can_keep_to_failures(tool, workdir):
    calls = tool("stat-calls", ONLY_US, "--failed")
    assert workdir.exists()
    assert not (workdir / "absent").exists()
    calls.sums_up(rf"{us()}\w*stat\w* +{workdir}/absent \(No such file or directory\)$")
    assert not calls.find(rf"{workdir}$")


def test_syncs_names_the_call(tool, workdir):
    syncs = tool("syncs", ONLY_US)
    with open(workdir / "file", "w") as file:
        os.fdatasync(file)
    syncs.sums_up(rf"{us()}\d+ fdatasync$")


def test_file_rates_counts_each_write(tool):
    rates = tool("file-rates", ONLY_US)
    with open(os.devnull, "wb", buffering=0) as file:
        for _ in range(500):
            file.write(b"x")

    def writes():
        return sum(int(line.split()[2]) for line in rates.process.stdout.splitlines()[1:] if line)

    wait_until(lambda: writes() >= 500, "the writes")
    assert writes() == 500


def test_fs_latency_keeps_to_one_type(tool):
    latency = tool("fs-latency", ONLY_US, "--type=tmpfs")
    with open(os.memfd_create("test"), "wb", buffering=0) as file:
        for _ in range(9):
            file.write(b"x")
    Path("/proc/self/stat").read_text()
    assert bucket_total(latency.sums_up(chart("@microseconds[tmpfs, write]"))[1]) == 9
    assert not latency.find("proc")


@guest_only
def test_guest_vfs_counts_counts_by_function(tool, workdir):
    counts = tool("vfs-counts", ONLY_US)
    for index in range(5):
        (workdir / str(index)).mkdir()
    counts.sums_up(r"^@calls\[vfs_mkdir\]: 5$")


@guest_only
def test_guest_dentry_cache_misses_a_new_name_and_then_hits(tool, workdir):
    cache = tool("dentry-cache", ONLY_US, "--hits")
    assert not (workdir / "new").exists()
    cache.sums_up(rf"{us()}miss {workdir.name}/new$")
    assert cache.find(rf"{us()}hit  //tmp$")


# Disks


@contextlib.contextmanager
def loop_device(backing_file):
    machine.require_programs("losetup")
    if machine.IN_GUEST:
        run("modprobe", "loop")
    elif not Path("/dev/loop-control").exists():
        pytest.skip("needs loop devices")
    with open(backing_file, "wb") as file:
        file.truncate(32 << 20)
    device = Path(run("losetup", "--find", "--show", backing_file))
    try:
        yield device
    finally:
        run("losetup", "--detach", device)


@pytest.fixture
def disk(workdir):
    with loop_device(workdir / "disk") as device:
        yield device


def write_blocks(device, count):
    """Each is a request of its own, the first at the second block."""
    descriptor = os.open(device, os.O_WRONLY | os.O_DIRECT)
    with mmap.mmap(-1, BLOCK) as aligned:
        for index in range(count):
            os.pwrite(descriptor, aligned, (1 + index) * BLOCK)
    os.close(descriptor)


def test_disk_io_shows_who_wrote_where(tool, disk):
    requests = tool("disk-io")
    write_blocks(disk, 1)
    requests.sums_up(rf"{us()}{disk.name} +write +{BLOCK // 512} +{BLOCK} +\d+$")


def test_disk_latency_counts_each_request(tool, disk):
    latency = tool("disk-latency")
    write_blocks(disk, 7)
    assert bucket_total(latency.sums_up(chart(f"@microseconds[{disk.name}, write]"))[1]) == 7


def test_disk_queueing_counts_each_request(tool, disk):
    queueing = tool("disk-queueing")
    write_blocks(disk, 7)
    assert bucket_total(queueing.sums_up(chart(f"@microseconds[{disk.name}]"))[1]) >= 7


def test_disk_sizes_finds_the_size(tool, disk):
    sizes = tool("disk-sizes")
    write_blocks(disk, 7)
    sizes.sums_up(rf"^@bytes\[{our_name()}, {disk.name}\]:\n\[64K, 128K\) +7 ")


def test_disk_stacks_reaches_the_system_call(tool, disk):
    stacks = tool("disk-stacks")
    write_blocks(disk, 1)
    stacks.sums_up(rf"^@microseconds\[{our_name()}, \n( .*\n)* +\w*sys_pwrite64\+")


def test_flushes_shows_who_asked(tool, disk):
    flushes = tool("flushes", f"--disk={disk.name}")
    with open(disk, "wb") as file:
        os.fsync(file)
    flushes.sums_up(rf"{us()}{disk.name}$")


@guest_only
def test_guest_flushes_can_keep_to_md_devices(tool, disk):
    run("modprobe", "raid0")
    Path("/sys/module/md_mod/parameters/new_array").write_text("md7")
    number = disk.stat().st_rdev
    array = Path("/sys/block/md7/md")
    for name, value in [
        ("metadata_version", "none"),
        ("level", "raid0"),
        ("raid_disks", "1"),
        ("chunk_size", "65536"),
        ("new_dev", f"{os.major(number)}:{os.minor(number)}"),
        (f"dev-{disk.name}/slot", "0"),
        ("array_state", "active"),
    ]:
        (array / name).write_text(value)
    flushes = tool("flushes", "--disk=md")
    with open("/dev/md7", "wb") as file:
        os.fsync(file)
    (array / "array_state").write_text("clear")
    flushes.sums_up(rf"{us()}md7$")
    assert not flushes.find(disk.name)


def test_writeback_counts_the_pages_of_a_sync(tool, disk, spawn, workdir):
    machine.require_programs("mkfs.ext4")
    run("mkfs.ext4", "-q", "-O", "^has_journal", disk)
    number = disk.stat().st_rdev
    writeback = tool("writeback")
    script = f"mount {disk} {workdir} && head -c 1M /dev/zero >{workdir}/a && sync -f {workdir}/a"
    spawn("unshare", "--mount", "sh", "-c", script).finish()
    line = rf" {os.major(number)}:{os.minor(number)} +(\d+) +\d+ WB_REASON_\w+\n"
    assert sum(map(int, re.findall(line, writeback.stop()))) >= (1 << 20) // mmap.PAGESIZE


# Memory


@guest_only
def test_guest_oom_kills_names_the_victim(tool, spawn, cgroup):
    (cgroup.parent / "cgroup.subtree_control").write_text("+memory")
    (cgroup / "memory.max").write_text("8M")
    kills = tool("oom-kills")
    victim = spawn("sh", "-c", f"echo $$ >{cgroup}/cgroup.procs && exec tail /dev/zero")
    victim.finish(status=-signal.SIGKILL)
    assert int(kills.sums_up(rf"{victim.pid} tail +(\d+) +{victim.pid} tail$")[1]) > 4096


@guest_only
def test_guest_swap_ins_counts_a_page_that_comes_back(tool):
    """On a RAM disk, since the guest would swap a loop device's own file out to it, and hang."""
    madv_pageout = 21
    run("modprobe", "brd", "rd_nr=1", "rd_size=16384")
    run("mkswap", "/dev/ram0")
    run("swapon", "/dev/ram0")
    try:
        swap_ins = tool("swap-ins")
        with mmap.mmap(-1, 1 << 20, flags=mmap.MAP_PRIVATE) as memory:
            memory.write(b"x" * len(memory))
            memory.madvise(madv_pageout)
            assert memory.find(b"y", 0) == -1
        swap_ins.sums_up(rf"^@reads\[{our_name()}, {PID}\]: \d+$")
    finally:
        run("swapoff", "/dev/ram0")


# Networks


def port_of(connection):
    return connection.getsockname()[1]


@pytest.fixture(params=["127.0.0.1", "::1"])
def loopback(request):
    try:
        listen_at(request.param).close()
    except OSError:
        pytest.skip(f"this machine has no {request.param}")
    return request.param


def listen_at(address="127.0.0.1", backlog=8):
    family = socket.AF_INET6 if ":" in address else socket.AF_INET
    return socket.create_server((address, 0), family=family, backlog=backlog)


@contextlib.contextmanager
def connection_at(address="127.0.0.1"):
    """Gives the client's end and the server's."""
    with listen_at(address) as listener:
        client = socket.create_connection((address, port_of(listener)))
        with client, listener.accept()[0] as server:
            yield client, server


def route(address, source, destination):
    return re.escape(f"{address} {port_of(source)} -> {address} {port_of(destination)}")


def drop_all_input(connection):
    """Through a socket filter whose one instruction keeps no byte."""
    so_attach_filter = 26
    program = ctypes.create_string_buffer(struct.pack("HBBI", 6, 0, 0, 0))
    filter_ = struct.pack("HP", 1, ctypes.addressof(program))
    connection.setsockopt(socket.SOL_SOCKET, so_attach_filter, filter_)
    connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))


def test_tcp_accepts_shows_both_ends(tool, loopback):
    accepts = tool("tcp-accepts", ONLY_US)
    with connection_at(loopback) as (client, server):
        accepts.sums_up(rf"{us()}{route(loopback, client, server)}$")


def test_tcp_connects_tells_success_from_refusal(tool, loopback):
    connects = tool("tcp-connects", ONLY_US)
    with connection_at(loopback) as (client, server), socket.socket(client.family) as deaf:
        deaf.bind((loopback, 0))
        with pytest.raises(ConnectionRefusedError):
            socket.create_connection((loopback, port_of(deaf)))
        connects.sums_up(rf"{us()}ok +\d+ {route(loopback, client, server)}$")
        assert connects.find(rf"{us()}failed .* -> {loopback} {port_of(deaf)}$")


def test_tcp_life_counts_the_bytes_each_way(tool):
    life = tool("tcp-life")
    with connection_at() as (client, server):
        client.sendall(b"x" * 300)
        server.sendall(b"y" * 20)
        client.recv(20, socket.MSG_WAITALL)
        server.recv(300, socket.MSG_WAITALL)
        out, back = route("127.0.0.1", client, server), route("127.0.0.1", server, client)
    life.sees(rf"{us()}\d+ +300 +20 {out}$")
    life.sees(rf"{us()}\d+ +20 +300 {back}$")


def test_tcp_drops_gives_the_reason(tool, loopback):
    drops = tool("tcp-drops")
    with connection_at(loopback) as (client, server):
        drop_all_input(server)
        client.send(b"x")
        drops.sees(rf"{route(loopback, client, server)} SKB_DROP_REASON_SOCKET_FILTER in \w*tcp")


def test_tcp_retransmits_shows_a_segment_that_was_lost(tool):
    retransmits = tool("tcp-retransmits")
    with connection_at() as (client, server):
        drop_all_input(server)
        client.send(b"x")
        retransmits.sees(rf"ESTABLISHED +{route('127.0.0.1', client, server)}$")


def test_tcp_backlog_sees_a_full_queue(tool):
    backlog = tool("tcp-backlog", ONLY_US)
    with listen_at(backlog=3) as listener, contextlib.ExitStack() as clients:
        for _ in range(4):
            clients.enter_context(socket.create_connection(listener.getsockname()))
        listener.accept()[0].close()
        key = f"{our_name()}, {port_of(listener)}"
    backlog.sums_up(rf"^@waiting\[{key}, 3\]:\n\[4, 8\) +1 ")
    assert backlog.find(rf"^@found_full\[{key}\]: 1$")


def test_unix_sockets_shows_the_data_of_each_way_to_send(tool, workdir):
    messages = tool("unix-sockets", ONLY_US, "--bytes=6")
    path = str(workdir / "socket")
    with socket.socket(socket.AF_UNIX) as listener, socket.socket(socket.AF_UNIX) as client:
        listener.bind(path)
        listener.listen()
        client.connect(path)
        client.send(b"sent\1 and cut")
        os.write(client.fileno(), b"wrote")
        client.sendmsg([b"one", b"two"])
    lines = re.findall(rf"{us()}(\d+) {path} +(.*)", messages.stop())
    assert lines == [("13", r"sent\x01 "), ("5", "wrote"), ("3", "one"), ("3", "two")]


def test_name_lookups_shows_each_call_once(tool):
    lookups = tool("name-lookups", ONLY_US)
    socket.getaddrinfo("127.0.0.7", None, flags=socket.AI_NUMERICHOST)
    LIBC.gethostbyname(b"127.0.0.8")
    assert re.findall(rf"{us()}\d+ (.*)", lookups.stop()) == ["127.0.0.7", "127.0.0.8"]


def start_handshake():
    """In memory, with nobody to answer."""
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT).wrap_bio(
        ssl.MemoryBIO(), ssl.MemoryBIO(), server_hostname="test"
    )
    with pytest.raises(ssl.SSLWantReadError):
        tls.do_handshake()
    return tls


def test_tls_calls_shows_results(tool):
    calls = tool("tls-calls", ONLY_US)
    with pytest.raises(ssl.SSLWantReadError):
        start_handshake().read()
    calls.sums_up(rf"{us()}handshake +\d+ -1\n.*{us()}read +\d+ (0|-1)$")


def test_tls_latency_counts_each_handshake(tool):
    latency = tool("tls-latency", ONLY_US)
    for _ in range(3):
        start_handshake()
    assert bucket_total(latency.sums_up(chart(f"@microseconds[{our_name()}, handshake]"))[1]) == 3
