"""Hostile sizes end with a finding or a message, within a gigabyte of address space."""
import json
import resource
import struct
import subprocess

from conftest import findings_of, run

PCAP_HEADER = struct.pack("<IHHiIII", 0xa1b2c3d4, 2, 4, 0, 0, 262144, 101)


def capped(*arguments):
    def cap():
        resource.setrlimit(resource.RLIMIT_AS, (10**9, 10**9))
    return run(*arguments, preexec_fn=cap)


def record(packet, length=None):
    return struct.pack("<IIII", 1, 0, length or len(packet), length or len(packet)) + packet


def send_only(host, qp):
    """Raw IPv4, cut before its payload."""
    return struct.pack(">BBHIBBHIIHHHHBBHII", 0x45, 0, 108, 0, 64, 17, 0, 0x0a000000 + host,
                       0x0b000001, 0xc000, 4791, 88, 0, 4, 0, 0xffff, qp, 0)


def test_a_million_one_packet_qps(tmp_path):
    for name, hosts in (("two-hosts", 1), ("a-host-each", 10**6)):
        capture = tmp_path / name
        capture.write_bytes(PCAP_HEADER + b"".join(
            record(send_only(qp % hosts, qp + 2)) for qp in range(10**6)))
        result = capped(capture, "--fail-on", "warning")
        assert result.returncode == 1, result.stderr
        assert "capture-limit" in result.stdout
        assert "1,000,000 RoCEv2 packets" in result.stdout


def test_a_record_of_four_gigabytes(tmp_path):
    capture = tmp_path / "huge.pcap"
    capture.write_bytes(PCAP_HEADER + record(send_only(1, 9)) + record(b"x", 0xfffffff0))
    entry = json.loads(capped(capture, "--format", "json").stdout)["captures"][0]
    assert entry["totals"]["frames"] == 1
    problem, = findings_of(entry, "capture-damaged") + findings_of(entry, "capture-limit")
    assert "4,294,967,280 bytes, over the limit of 1 MiB, after frame 1" in problem["summary"]


def test_a_decompression_bomb(tmp_path):
    def packed(data):
        return subprocess.run(["zstd", "-c"], input=data, capture_output=True, check=True).stdout
    bomb = tmp_path / "bomb.pcap.zst"
    bomb.write_bytes(packed(PCAP_HEADER + record(send_only(1, 9))) + packed(bytes(2**26)) * 1600)
    entry = json.loads(capped(bomb, "--format", "json").stdout)["captures"][0]
    assert entry["totals"]["rdma_packets"] == 1
    assert findings_of(entry, "capture-damaged") + findings_of(entry, "capture-limit")
