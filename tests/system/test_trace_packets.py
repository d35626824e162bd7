"""skboutput() writes files that follow the pcap format."""

import signal
import struct
import sys
import time

import machine
import pytest
from tracing import start_tracing

PAYLOADS = [b"first", b"the second one"]
# In a network namespace of its own, whose loopback device it must first bring up.
SENDER = f"""
import fcntl, socket, struct
with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as udp:
    fcntl.ioctl(udp, 0x8914, struct.pack("16sH22x", b"lo", 1))
    udp.bind(("127.0.0.1", 0))
    for payload in {PAYLOADS!r}:
        udp.sendto(payload, udp.getsockname())
"""
IP_AND_UDP_HEADERS = 28


def read_pcap(data):
    magic, major, minor, _, _, _, link_type = struct.unpack_from("IHHIIII", data)
    assert (magic, major, minor, link_type) == (0xA1B2C3D4, 2, 4, 101)
    offset = 24
    while offset < len(data):
        seconds, microseconds, size, _ = struct.unpack_from("IIII", data, offset)
        yield seconds + microseconds / 1e6, data[offset + 16 : offset + 16 + size]
        offset += 16 + size


@machine.needs_bpf
@pytest.mark.skipif(not machine.IN_GUEST, reason="needs fentry: use scripts/guest")
@pytest.mark.kernel
def test_packets_are_saved_from_their_ip_header_with_the_time(hotline, spawn, workdir):
    script = """fentry:__dev_queue_xmit /comm == "udp-sender"/ {
        _ = skboutput("sent.pcap", args.skb, args.skb.len, 14); }"""
    (workdir / "udp-sender").symlink_to(sys.executable)
    tracer = start_tracing(hotline, script)
    started = time.time()
    spawn("unshare", "--net", "./udp-sender", "-c", SENDER).finish()
    tracer.signal(signal.SIGINT)
    tracer.finish()

    packets = list(read_pcap((workdir / "sent.pcap").read_bytes()))
    assert [packet[IP_AND_UDP_HEADERS:] for _, packet in packets] == PAYLOADS
    assert all(packet[0] == 0x45 and started - 1 < at < time.time() + 1 for at, packet in packets)
