"""The Arm agents as users run them: sampling under Debian's kernels, and on the link."""

import os
import shutil
from pathlib import Path

import arm
import pytest
from agents import Agent, pair
from harness import weight
from machine import require_programs

pytestmark = pytest.mark.arm

SCRIPT = """
set -e
export {bind_now}
cp agent {programs} /tmp
for program in {programs}; do
    for sampler in {samplers}; do
        rm -f /tmp/log
        until grep -qs sampling /tmp/log; do sleep 0.1; done | /tmp/$program run 1000 &
        /tmp/agent -o $program.$sampler -p $! --sampler $sampler -f 299 -d 1h 2>&1 | tee /tmp/log
    done
done
"""
GUESTS = {
    "arm64": (
        ["--cpu", "max,pauth-impdef=on"],
        ["a64-signed", "a64-no-tables", "a64-musl"],
        ["bpf", "perf"],
    ),
    "armhf": ([], ["thumb-glibc", "thumb-debug", "a32-exidx", "thumb-musl"], ["perf"]),
}


@pytest.mark.parametrize("guest", GUESTS)
def test_live_stacks_are_whole_and_named_on_the_host(guest, workload, workdir, hotline):
    options, names, samplers = GUESTS[guest]
    variants = [variant for variant in arm.VARIANTS if variant.name in names]
    require_programs("qemu-system-aarch64", "qemu-system-arm")
    shutil.copy(variants[0].target.agent, workdir / "agent")
    for variant in variants:
        program = variant.build(workload)
        named = workdir / "sysroot" / "tmp" / program.name
        named.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(program if variant.strip is None else f"{program}.full", named)
    script = SCRIPT.format(
        bind_now=arm.BIND_NOW, programs=" ".join(names), samplers=" ".join(samplers)
    )

    options = ["--arch", guest, "--timeout", "900", *options]
    arm.output_of(arm.GUEST, *options, workdir, "sh", "-c", script, timeout=1000)

    for name in names:
        for sampler in samplers:
            stacks = hotline.open(f"{name}.{sampler}").stacks("--sysroot", workdir / "sysroot")
            assert weight(stacks) >= 100, (name, sampler)
            assert any(stack.kernel for stack in stacks), (name, sampler)
            arm.check_stacks(stacks, whole_share=0.98)


@arm.each_target
def test_agent_pairs_answers_and_sends_health(target, server, workdir, spawn):
    require_programs(target.emulator)
    process = Agent(target.agent, workdir, spawn).listen(prefix=[target.emulator])
    server.post(
        "/api/agent/connect",
        {"host": "127.0.0.1", "port": process.port, "token": "0" * 32},
        status=None,
    )
    assert [row["id"] for row in server.get("/api/devices")["devices"]] == ["local"]

    device = pair(server, process)

    stream = server.stream(device=device.id)
    assert device.order("status")["state"] == "idle"
    assert device.order("configure", frequency=259)["frequency"] == 259
    assert device.order("verify_pid", pid=os.getpid())["exists"]
    assert device.order("list_processes")["processes"]
    health = stream.wait_for("metrics", lambda frame: frame["type"] == "system")
    assert health["mem"]["total_kb"] == int(Path("/proc/meminfo").read_text().split()[1])


def test_big_endian_agent_is_of_the_kind_that_armv7_runs():
    assert "BE8" in arm.ARMEB.tool("readelf", "-h", arm.ARMEB.agent)


@arm.each_target
def test_stream_that_a_target_encodes_is_read_here(target, workdir, hotline):
    target.check("stream_check", workdir / "stream")

    report = hotline.run("report", "stream", "--format", "folded", "--weight", "period")

    assert sorted(report.stdout.splitlines()) == [
        "worker;outer 258",
        "worker;outer;[program+0x123456789a] 5000000001",
    ]
