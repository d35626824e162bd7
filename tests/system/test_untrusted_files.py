"""hotline often runs as root, over files and names that belong to someone else."""

import json
import os
import random
import re
from pathlib import Path
from xml.etree import ElementTree

import pytest
from binaries import as_another_build, regions, split_debug_file, tool, write_program
from checks import assert_chain, assert_sampled, fewest_samples
from harness import weight
from machine import needs_sampling
from workloads import BURN_MS, plugin_flags

pytestmark = needs_sampling

SECRET_MAP = "10000000 1000 secret_name\n"  # covers all that jit.c generates
CONTROL_CHARACTERS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")

# The kernel and the loader need none of these to run a program.
DAMAGEABLE = {
    "headers": ["section table", "section table's offset", "section table's size", ".shstrtab"],
    "unwind tables": [".eh_frame", ".eh_frame_hdr"],
    "symbols": [".symtab", ".strtab", ".note.gnu.build-id"],
    "dwarf": [".debug_info", ".debug_abbrev", ".debug_line", ".debug_str", ".debug_aranges"],
}


def damaged_versions(content, generator):
    yield generator.randbytes(len(content))
    yield b"\xff" * len(content)
    for _ in range(3):
        scratched = bytearray(content)
        for _ in range(1 + len(content) // 30):
            scratched[generator.randrange(len(content))] = generator.randrange(256)
        yield scratched


def thread_weight(recording, thread):
    return weight(stack for stack in recording.stacks() if stack.thread == thread)


def assert_unnamed_but_sampled(recording, thread, secret):
    assert thread_weight(recording, thread) >= fewest_samples(BURN_MS)
    assert secret not in recording.names()
    assert secret not in recording.recorder.stderr
    assert secret.encode() not in recording.path.read_bytes()


@pytest.fixture
def users_jit(workload, spawn, nobody):
    """An ordinary user's process that runs generated code, and the unused path of its perf map."""
    process = spawn(workload("jit.c"), BURN_MS / 3, "unmapped", user=nobody).wait_for("ready")
    path = Path(f"/tmp/perf-{process.pid}.map")
    path.unlink(missing_ok=True)
    yield process, path
    path.unlink(missing_ok=True)


@pytest.fixture
def users_program(workload, workdir, nobody):
    """A stripped chain.c in an ordinary user's folder, and the debug file that it links to."""
    program = workload("chain.c", flags=["-g", "-DLEAF=secret_leaf"])
    return program, split_debug_file(program, workdir / "chain.debug")


@pytest.mark.parametrize("part", DAMAGEABLE)
def test_corrupt_programs_are_sampled_and_harm_no_other(profiler, workload, workdir, part):
    image = workload("relay.c", flags=["-g", "-DLEAF=damaged_leaf"]).read_bytes()
    generator = random.Random(part)
    names = []
    for region in (regions(image)[name] for name in DAMAGEABLE[part]):
        for content in damaged_versions(image[region], generator):
            copy = as_another_build(image, len(names))
            copy[region] = content
            names.append(write_program(workdir / f"damaged{len(names)}", copy).name)
    script = "".join(f"./{name} 30 && " for name in names) + f"{workload('chain.c')} {BURN_MS}"

    recording = profiler.record("--", "sh", "-c", script)

    assert_chain(recording)
    assert [name for name in names if thread_weight(recording, name) == 0] == []


@pytest.mark.parametrize("size", [0, 5000])
def test_library_cut_short_while_open(profiler, workload, size):
    library = workload("plugin.c", flags=["-g", *plugin_flags("plugin_leaf")])
    recording = profiler.start_recording("--", workload("loader.c"), BURN_MS, library, library)
    recording.recorder.proceed()
    recording.recorder.wait_for("done")

    os.truncate(library, size)

    assert recording.finish().json()["complete"]
    assert thread_weight(recording, "loader") >= fewest_samples(2 * BURN_MS)


def test_users_own_perf_map_is_read_despite_malformed_lines(hotline, users_jit, nobody):
    process, path = users_jit
    noise = b"\n\nzz zz name\n10000000\nffffffffffffffff ffffffffffffffff wraps\n\0\xff\n"
    path.write_bytes(noise + b"1 1 " + b"long" * 100_000 + b"\n" + SECRET_MAP.encode() + b"100")
    os.chown(path, nobody, nobody)

    assert_sampled(hotline.record_running(process), "secret_name", BURN_MS)


@pytest.mark.parametrize("kind", ["fifo", "link to a device", "huge and sparse"])
def test_endless_perf_map_hangs_nothing(hotline, users_jit, nobody, kind):
    process, path = users_jit
    if kind == "fifo":
        os.mkfifo(path)
    elif kind == "link to a device":
        path.symlink_to("/dev/zero")
    else:
        path.touch()
        os.truncate(path, 1 << 40)
    os.lchown(path, nobody, nobody)

    recording = hotline.record_running(process)

    assert_sampled(recording, "[unknown]", BURN_MS)
    assert path.name in recording.recorder.stderr + " ".join(recording.json()["notices"])


@pytest.mark.parametrize("kind", ["symbolic link", "hard link"])
def test_perf_map_reveals_no_file_of_roots(hotline, users_jit, workdir, nobody, kind):
    process, path = users_jit
    secret = workdir / "secret"
    secret.write_text(SECRET_MAP)
    secret.chmod(0o600)
    if kind == "symbolic link":
        path.symlink_to(secret)
        os.lchown(path, nobody, nobody)
    else:
        os.link(secret, path)

    assert_unnamed_but_sampled(hotline.record_running(process), "jit", "secret_name")


def test_debug_file_that_the_user_can_read_is_used(hotline, users_program, spawn, nobody):
    program, _ = users_program
    process = spawn(program, BURN_MS, user=nobody).wait_for("ready")

    assert_chain(hotline.record_running(process), "secret_leaf")


@pytest.mark.parametrize("kind", ["fifo", "device", "closed file", "link into a closed folder"])
@pytest.mark.parametrize("target", ["process", "command"])
def test_debuglink_neither_hangs_nor_reveals_a_file_of_roots(
    hotline, users_program, spawn, workdir, nobody, kind, target
):
    program, debug_file = users_program
    (workdir / "closed").mkdir(mode=0o700)
    hidden = debug_file.rename(workdir / "closed" / debug_file.name)
    if kind == "fifo":
        os.mkfifo(debug_file)
    elif kind == "closed file":
        hidden.rename(debug_file).chmod(0o640)
    else:
        debug_file.symlink_to("/dev/zero" if kind == "device" else hidden)

    if target == "process":
        recording = hotline.record_running(spawn(program, BURN_MS, user=nobody).wait_for("ready"))
    else:
        become_user = ["setpriv", f"--reuid={nobody}", f"--regid={nobody}", "--clear-groups"]
        recording = hotline.record("--", *become_user, program, BURN_MS)

    assert_unnamed_but_sampled(recording, "chain", "secret_leaf")


def test_escape_sequences_in_names_stay_text(hotline, workload):
    program = workload("chain.c", name=os.fsdecode(b"\x1b[2J;a\nb\xff<i>"))  # the thread's name too
    symbol = "\x1b]0;title\x07\x9b<evil>&';--"
    tool("objcopy", "--redefine-sym", f"leaf={symbol}", program)

    recording = hotline.record("--", program, BURN_MS)

    assert not CONTROL_CHARACTERS.search(recording.recorder.stderr)
    outputs = {}
    for form in ("text", "folded", "json", "svg"):
        report = recording.report("--format", form)
        outputs[form] = report.stdout_bytes.decode()
        assert not CONTROL_CHARACTERS.search(outputs[form] + report.stderr), form
    assert "<evil>" in outputs["text"]
    assert "<evil>" in json.loads(outputs["json"])["functions"][0]["name"]
    tags = {element.tag.rpartition("}")[2] for element in ElementTree.XML(outputs["svg"]).iter()}
    assert not tags & {"evil", "i"}
    heaviest = max(recording.stacks(), key=lambda stack: stack.weight)
    assert "[2J:a" in heaviest.thread
    assert heaviest.frames[-2] == "middle"
    assert heaviest.frames[-1].endswith("<evil>&':--")
