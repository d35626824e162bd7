"""Fixtures of the system tests.

HOTLINE names the binary under test, and HOTLINE_WORKLOADS the folder that keeps compiled workloads.
HOTLINE_GUEST=1 says that this is a throwaway virtual machine: slow, and ours to reconfigure.
"""

import os
import shutil
import signal
import tempfile
from pathlib import Path

import pytest

pytest.register_assert_rewrite("checks", "harness", "processes")
pytest_plugins = ["browser", "serving", "agents", "tmux", "pushing"]

import clickhouse as clickhouse_servers  # noqa: E402
import machine  # noqa: E402
import workloads  # noqa: E402
from harness import Hotline  # noqa: E402
from processes import Process  # noqa: E402


def pytest_configure():
    # A shell starts background jobs with SIGINT ignored, and our children would inherit that.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    # binutils, elfutils and perf would ask the developer's servers, as hotline would.
    os.environ.pop("DEBUGINFOD_URLS", None)


def public_directory():
    """Other users can enter it, which is true of neither pytest's folders nor every checkout."""
    path = Path(tempfile.mkdtemp(prefix="hotline-test-", dir="/tmp"))
    path.chmod(0o755)
    return path


@pytest.fixture(scope="session")
def binary():
    """A copy of hotline that any user can run."""
    built = Path(os.environ.get("HOTLINE", workloads.REPOSITORY / "build" / "hotline"))
    if not built.is_file():
        pytest.exit(f"{built} does not exist: run make, or set HOTLINE", returncode=1)
    directory = public_directory()
    copy = Path(shutil.copy(built, directory / "hotline"))
    copy.chmod(0o755)
    yield copy
    shutil.rmtree(directory)


@pytest.fixture(scope="session")
def workload_cache(tmp_path_factory):
    cache = Path(os.environ.get("HOTLINE_WORKLOADS", workloads.REPOSITORY / "build" / "workloads"))
    try:
        cache.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=cache).close()
    except OSError:
        writable = tmp_path_factory.mktemp("workloads")
        if cache.is_dir():
            shutil.copytree(cache, writable, dirs_exist_ok=True)
        return writable
    return cache.resolve()


@pytest.fixture
def workdir():
    """The test's own folder, where every process starts."""
    path = public_directory()
    yield path
    shutil.rmtree(path)


@pytest.fixture
def workload(workload_cache, workdir):
    """workload("split.c", flags=["-g"]) gives the test its own copy of that program."""

    def install(*sources, flags=(), compiler=None, name=None):
        program = workloads.build(workload_cache, sources, flags, compiler)
        copy = workdir / (name or program.name)
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(program, copy)
        copy.chmod(0o755)
        return copy

    return install


@pytest.fixture
def meddling(workload):
    """meddling(VARIABLE=value) gives an environment that preloads meddler.c."""
    library = workload("meddler.c", flags=["-shared", "-fPIC"], name="meddler.so")
    return lambda **variables: {"LD_PRELOAD": str(library), **variables}


@pytest.fixture
def spawn(workdir):
    """spawn(program, argument...) starts a Process, which does not outlive the test."""
    started = []

    def start(*arguments, **keywords):
        started.append(Process(arguments, workdir, **keywords))
        return started[-1]

    yield start
    for process in reversed(started):
        process.close()


@pytest.fixture
def hotline(binary, workdir, spawn):
    """hotline, left to choose its sampler."""
    return Hotline(binary, workdir, spawn)


@pytest.fixture(
    params=[
        pytest.param("bpf", marks=machine.needs_bpf),
        pytest.param("perf", marks=machine.needs_sampling),
    ]
)
def profiler(request, binary, workdir, spawn):
    """hotline with each sampler in turn."""
    return Hotline(binary, workdir, spawn, sampler=request.param)


@pytest.fixture
def nobody(workdir):
    """The uid, and gid, of an ordinary user, who now owns the test's folder."""
    if not machine.IS_ROOT:
        pytest.skip("needs root, to act as another user")
    os.chown(workdir, machine.NOBODY, machine.NOBODY)
    return machine.NOBODY


@pytest.fixture
def paranoid():
    """paranoid(2) sets kernel.perf_event_paranoid in a guest. Elsewhere it must be so already."""
    original = int(machine.PARANOID.read_text())

    def require(level):
        if machine.IN_GUEST and machine.IS_ROOT:
            machine.PARANOID.write_text(str(level))
        elif level != original:
            pytest.skip(f"needs kernel.perf_event_paranoid={level}, and it is {original}")

    yield require
    if machine.IN_GUEST and machine.IS_ROOT:
        machine.PARANOID.write_text(str(original))


@pytest.fixture
def cgroup():
    """A new group with a group called "nested" inside it. Its processes must end before it does."""
    roots = machine.mount_points("cgroup2")
    if not roots or not os.access(roots[0], os.W_OK):
        pytest.skip("needs a writable cgroup2 mount")
    if machine.IN_GUEST:
        # Groups get their perf_event state once an init system has enabled some controller.
        (roots[0] / "cgroup.subtree_control").write_text("+pids")
    group = roots[0] / f"hotline-test-{os.getpid()}"
    (group / "nested").mkdir(parents=True)
    yield group
    (group / "nested").rmdir()
    group.rmdir()


@pytest.fixture(scope="session")
def clickhouse_cluster():
    if not clickhouse_servers.find_server():
        pytest.skip(clickhouse_servers.MISSING)
    with clickhouse_servers.running_cluster() as cluster:
        yield cluster


@pytest.fixture
def clickhouse(clickhouse_cluster):
    """Two running shards with no database of hotline's. A test may leave them stopped."""
    clickhouse_cluster.start()
    for shard in clickhouse_cluster.shards:
        for name in set(shard.query("SHOW DATABASES").split()) - {"default", "system"}:
            shard.query(f"DROP DATABASE {name}")
    return clickhouse_cluster
