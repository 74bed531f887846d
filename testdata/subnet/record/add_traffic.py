#!/usr/bin/env python3
"""Add SIMULATED RC traffic to recorded management traffic: failover/ and its truth.json.

mgmt01 (LID 1), whose link was captured, writes to node02 (LID 7). The path is dead for a set time,
and the requester goes back to the first unanswered packet after each timeout.
"""
import gzip
import json
import struct
import zlib
from pathlib import Path
from typing import Any, Iterator

HERE = Path(__file__).resolve().parent.parent
SENDER, RECEIVER = 1, 7
SENDER_QP, RECEIVER_QP = 0x41, 0x42
SPACING, ROUND_TRIP = 100e-6, 4e-6
TIMEOUT = 4.096e-6 * 2**12
WINDOW, RETRY_COUNT, FIRST_PSN, LEAD = 8, 7, 1000, 40

Timed = tuple[float, bytes]


def packet(slid: int, dlid: int, opcode: int, qp: int, psn: int, rest: bytes) -> bytes:
    words = (8 + 12 + len(rest) + 4) // 4
    ack_request = 0 if opcode == 0x11 else 1 << 31
    data = struct.pack(">BBHHHBBHII", 0, 2, dlid, words, slid, opcode, 0x40, 0xFFFF, qp,
                       ack_request | psn) + rest
    data += struct.pack("<I", zlib.crc32(b"\xf0" + data[1:12] + b"\xff" + data[13:]))
    crc = 0xFFFF
    for byte in data:
        crc ^= byte
        for _ in range(8):
            crc = crc >> 1 ^ (0xD008 if crc & 1 else 0)
    return data + struct.pack("<H", crc ^ 0xFFFF)


def write(index: int) -> bytes:
    reth = struct.pack(">QII", 0x10000 + 64 * index, 0x77, 64)
    return packet(SENDER, RECEIVER, 0x0A, RECEIVER_QP, FIRST_PSN + index, reth + bytes(64))


def ack(index: int) -> bytes:
    aeth = struct.pack(">I", 0x1F << 24 | index + 1)
    return packet(RECEIVER, SENDER, 0x11, SENDER_QP, FIRST_PSN + index, aeth)


def delivered(start: float, first: int, count: int) -> Iterator[Timed]:
    for i in range(count):
        yield start + i * SPACING, write(first + i)
        yield start + i * SPACING + ROUND_TRIP, ack(first + i)


def across_failure(fails: float, heals: float | None) -> tuple[list[Timed], dict[str, object]]:
    packets = list(delivered(fails - LEAD * SPACING, 0, LEAD))
    for attempt in range(RETRY_COUNT + 1):
        start = fails + attempt * TIMEOUT
        if heals is not None and start >= heals:
            packets += delivered(start, LEAD, WINDOW + LEAD)
            return packets, {"outage_s": round(attempt * TIMEOUT + ROUND_TRIP, 6),
                             "packets_lost": WINDOW}
        packets += [(start + i * SPACING, write(LEAD + i)) for i in range(WINDOW)]
    return packets, {"outage_s": None, "packets_lost": WINDOW}


def sprayed(start: float) -> list[Timed]:
    """Every fourth pair of packets changes places, and the responder waits for both."""
    packets = []
    for i in range(0, 2 * LEAD, 2):
        at = start + i * SPACING
        first, second = (i + 1, i) if i % 8 == 6 else (i, i + 1)
        packets += [(at, write(first)), (at + 1e-6, write(second)), (at + ROUND_TRIP, ack(i + 1))]
    return packets


def records(name: str) -> tuple[bytes, list[Timed]]:
    data = gzip.decompress((HERE / "captures" / f"{name}.pcap.gz").read_bytes())
    found, at = [], 24
    while at < len(data):
        end = at + 16 + struct.unpack_from("<I", data, at + 8)[0]
        found.append((struct.unpack_from("<Q", data, at + 16)[0] / 2**32, data[at:end]))
        at = end
    return data[:24], found


def record(time: float, data: bytes) -> bytes:
    erf = struct.pack("<Q", int(time * 2**32))
    erf += struct.pack(">BBHHH", 21, 4, 16 + len(data), 0, len(data)) + data
    return struct.pack("<IIII", int(time), int(time % 1 * 1e6), len(erf), len(erf)) + erf


def main() -> None:
    link_failure = records("02-link-failure")[1]
    # The MAD starts 60 bytes into a record; its method and attribute pick out the two moments.
    trap = next(time for time, data in link_failure if data[63] == 0x05)
    rerouted = max(time for time, data in link_failure if data[77] == 0x19 and time < trap + 1)
    orphaned = records("05b-sm-stops")[1][0][0] + 14
    cases: dict[str, tuple[Any, ...]] = {
        "sm-reroute": ("02-link-failure", *across_failure(trap - 200e-6, rerouted)),
        "self-healed": ("05b-sm-stops", *across_failure(orphaned, orphaned + 0.02)),
        "none": ("05b-sm-stops", *across_failure(orphaned, None)),
        "adaptive-routing": ("01-bringup", sprayed(records("01-bringup")[1][-1][0] + 0.1),
                             {"reordered_packets": LEAD // 4, "packets_lost": 0})}
    (HERE / "failover").mkdir(exist_ok=True)
    truth = {}
    for name, (base, packets, facts) in cases.items():
        header, real = records(base)
        merged = sorted(real + [(time, record(time, data)) for time, data in packets],
                        key=lambda entry: entry[0])
        file = f"{name}.simulated-rc.pcap.gz"
        pcap = header + b"".join(data for _, data in merged)
        (HERE / "failover" / file).write_bytes(gzip.compress(pcap, mtime=0))
        truth[name] = {"file": file, "management_traffic": base, "rc_traffic": "simulated", **facts}
    (HERE / "failover" / "truth.json").write_text(json.dumps(truth, indent=1) + "\n")


if __name__ == "__main__":
    main()
