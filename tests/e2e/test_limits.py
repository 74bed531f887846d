"""Hostile sizes end with a finding or a message, within a gigabyte of address space."""
import json
import re
import resource
import struct
import subprocess

import pytest

import report_support
from cluster_support import Cluster
from conftest import findings_of, report, run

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


@pytest.mark.parametrize("command", ["decode", "annotate"])
def test_verdicts_on_every_frame_keep_to_the_memory_limit(tmp_path, command):
    capture, output = tmp_path / "long.pcap", tmp_path / "out"
    capture.write_bytes(PCAP_HEADER + b"".join(
        record(send_only(1, qp)) for qp in range(2, 100_000)))
    result = run(command, capture, "-o", output, "--max-memory", "60M")
    assert result.returncode == 2 and not output.exists()
    assert "long.pcap" in result.stderr and "raise --max-memory" in result.stderr
    assert int(re.search(r"first ([\d,]+) frames", result.stderr)[1].replace(",", "")) < 90_000


def test_a_thousand_pausers_that_may_pause_anyone_still_give_findings(tmp_path):
    """80 classes of traffic run through the pauses of each port, which is more than can be kept."""
    pause = bytes.fromhex("880801010008") + b"\xff\xff" * 8 + bytes(26)
    cluster = Cluster()
    for port in range(1000):
        frame = bytes.fromhex("0180c2000001") + (0x04 << 40 | port).to_bytes(6, "big") + pause
        cluster.frames += [(time, frame, 60) for time in range(0, 1_200_000, 200_000)]
    for host in range(1, 41):
        cluster.exchange(host, 100, rounds=12)
    capture = tmp_path / "pauses.pcap"
    capture.write_bytes(report_support.PCAP_HEADER + b"".join(
        report_support.pcap_record(*each) for each in sorted(cluster.frames)))
    entry = report(capture, "--link-speed", "100G")
    assert "sending during pauses" in findings_of(entry, "capture-limit")[0]["summary"]
    assert findings_of(entry, "pause-ignored")
