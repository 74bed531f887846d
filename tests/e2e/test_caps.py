"""Every cap in analyzer/model/limits.h is reached, and capture-limit names it.

A case is named as its constant is, and takes the cap that docs/limits.md states. It yields a
capture that goes past the cap. Frames are cut to the headers that matter.
"""
import json
import re
import struct
import subprocess

import pytest

from conftest import PROGRAM, ROOT, findings_of

ETHERNET, RAW_IP, INFINIBAND = 1, 101, 247
LIMITS = dict(re.findall(r'constexpr Limit (\w+)\{[^"]*"([^"]*)"',
                         (ROOT / "analyzer" / "model" / "limits.h").read_text()))
CASES = {}
# One pair of hosts lies in one shard. Among this many times a cap, some shard gets more than it.
SHARDS = 16
MARKED = 0x6b


def case(cap, link_type, points=1):
    """With two points, the case is for `path`, and is called with the number of each."""
    def register(records):
        CASES[records.__name__] = (cap, link_type, points, records)
        return records
    return register


def record(frame, microseconds=0, missing=0):
    seconds, rest = divmod(microseconds, 10**6)
    return struct.pack("<IIII", 1 + seconds, rest, len(frame), len(frame) + missing) + frame


def ethernet(host, ethertype, body):
    return struct.pack(">HIHIH", 0x0200, 0xffffffff, 0x0200, host, ethertype) + body


def ipv4(src, dst, protocol, body, missing=0, tos=0x6a):
    return struct.pack(">BBHIBBHII", 0x45, tos, 20 + len(body) + missing, 0x4000, 64, protocol, 0,
                       0x0a000000 + src, 0x0a000000 + dst) + body


def roce(src, dst, qp=9, psn=0, opcode=0x04, missing=68, rest=b"", tos=0x6a):
    """By default a SEND Only, of which the payload and the ICRC are `missing`."""
    headers = struct.pack(">HHHHBBHII", 0xc000, 4791, 20 + len(rest) + missing, 0,
                          opcode, 0, 0xffff, qp, psn)
    return ipv4(src, dst, 17, headers + rest, missing, tos)


def send(src, dst, microseconds=0, **fields):
    return record(roce(src, dst, **fields), microseconds, missing=68)


def cnp(src, dst, **fields):
    """It has a flow and a traffic class, but opens no stream, which keeps the report short."""
    return record(roce(src, dst, opcode=0x81, missing=20, **fields), missing=20)


def cm(serial, message):
    """It is cut after the two communication IDs."""
    rest = struct.pack(">II" "BBBBIQHHI" "II", 0x80010000, 1, 1, 7, 2, 3, 0, serial, message, 0, 0,
                       serial, serial)
    return record(roce(1, 2, 1, serial, 0x64, 228, rest), missing=228)


def stalls(senders, count):
    """Each request is sent again after 50 ms of silence."""
    for step in range(2 * count):
        for host in senders:
            yield send(host, 1, 50_000 * step, psn=step // 2)


def pfc(host):
    return ethernet(host, 0x8808, struct.pack(">HH8H", 0x0101, 1 << 3, 0, 0, 0, 0xffff, 0, 0, 0, 0)
                    + bytes(26))


def tcp(host, sequence, payload, flags=0x18):
    header = struct.pack(">HHIIBBHI", 40000, 5000, sequence, 1, 0x50, flags, 0xffff, 0)
    return record(ipv4(host, 0xffffff, 6, header + payload))


def mpa_request(host):
    return tcp(host, 0, b"MPA ID Req Frame" + struct.pack(">BBH", 0, 1, 0))


def behind_a_hole(host, size):
    yield mpa_request(host)
    for offset in range(0, size + 1, 60_000):
        yield tcp(host, 1000 + offset, bytes(60_000))


def mad(lid, serial, attribute, modifier=0, data=b"", management_class=0x01, method=0x81):
    """From `lid` to LID 1; by default a response to a Get. It is cut after 64 bytes of data."""
    lane, qp = (15, 0) if management_class == 0x01 else (0, 1)
    return record(struct.pack(">BBHHH" "BBHII" "II" "BBBBIQHHI40x64s", lane << 4, 2, 1, 72, lid,
                              0x64, 0, 0xffff, qp, serial & 0xffffff, 0, qp,
                              1, management_class, 1, method, 0, serial, attribute, 0, modifier,
                              data), missing=134)


def node_info(lid, guid):
    """Of an adapter with one port."""
    return mad(lid, guid, 0x11, data=struct.pack(">BBBBQQQ8xB", 1, 1, 1, 1, guid, guid, guid, 1))


def table_block(lid, serial, number, port):
    return mad(lid, serial, 0x19, number, bytes([port]) * 64)


@case(16, ETHERNET)
def nesting_limit(cap):
    tags = struct.pack(">HH", 7, 0x8100) * cap + struct.pack(">HH", 7, 0x0800)
    yield record(ethernet(1, 0x8100, tags + roce(1, 2)), missing=68)


@case(4096, RAW_IP)
def faulty_sender_limit(cap):
    for host in range(cap + 1):
        # Its length is no multiple of four.
        yield record(roce(2 + host, 1, missing=67), missing=67)


@case(262_144, RAW_IP)
def flow_limit(cap):
    return (cnp(1, 2, qp=qp) for qp in range(2, cap + 3))


@case(8192, RAW_IP)
def host_pair_limit(cap):
    return (cnp(host, 1) for host in range(2, SHARDS * cap + 3))


@case(131_072, RAW_IP)
def open_connection_limit(cap):
    return (cm(serial, 0x10) for serial in range(1, cap + 2))


@case(131_072, RAW_IP)
def failed_connection_limit(cap):
    return (cm(serial, 0x12) for serial in range(1, cap + 2))


@case(262_144, RAW_IP)
def faulty_stream_limit(cap):
    # Each has a gap on UC, and has long been silent when the last packet comes.
    for qp in range(2, cap + 3):
        for psn in (0, 2):
            yield send(2 + qp % 2, 1, qp=qp, psn=psn, opcode=0x24)
    yield send(4, 1, 100 * 10**6)


@case(16_384, RAW_IP)
def pair_stall_limit(cap):
    return stalls([2], cap + 2)


@case(131_072, RAW_IP)
def stall_limit(cap):
    return stalls(range(2, 18), cap // 16 + 2)


@case(131_072, RAW_IP)
def fatal_nak_limit(cap):
    access_error = struct.pack(">I", 0x62 << 24)
    for qp in range(2, cap + 3):
        yield record(roce(1, 2, qp, opcode=0x11, missing=4, rest=access_error), missing=4)


@case(32_768, RAW_IP)
def class_limit(cap):
    for serial in range(SHARDS * cap + 1):
        host, dscp = divmod(serial, 64)
        yield cnp(2 + host, 1, tos=dscp << 2)


@case(512, ETHERNET)
def marking_limit(cap):
    for serial in range(cap + 1):
        pcp, dscp, capable = serial // 128, serial // 2 % 64, serial % 2
        packet = roce(1, 2, psn=serial, tos=dscp << 2 | capable)
        yield record(ethernet(1, 0x8100, struct.pack(">HH", pcp << 13 | 7, 0x0800) + packet),
                     missing=68)


@case(16_384, RAW_IP)
def congested_flow_limit(cap):
    return (send(1, 2, qp=qp, tos=MARKED) for qp in range(2, cap + 3))


@case(65_536, RAW_IP)
def judged_flow_limit(cap):
    return (send(2 + qp % 256, 1, qp=qp, tos=MARKED) for qp in range(2, cap + 3))


@case(8192, RAW_IP)
def congested_pair_limit(cap):
    return host_pair_limit(cap)


@case(1024, ETHERNET)
def pauser_limit(cap):
    return (record(pfc(host)) for host in range(1, cap + 2))


@case(65_536, ETHERNET)
def late_sender_limit(cap):
    yield record(pfc(1))
    for host in range(2, cap + 3):
        yield record(ethernet(host, 0x0800, roce(host, 1)), microseconds=30, missing=68)


@case(1024, ETHERNET)
def speaker_limit(cap):
    for host in range(1, cap + 2):
        chassis = struct.pack(">HBHI", 0x0207, 4, 0x0200, host)
        yield record(ethernet(host, 0x88cc, chassis + bytes.fromhex("04020531 06020078 0000")))


@case(50_000, RAW_IP)
def iwarp_connection_limit(cap):
    return (mpa_request(host) for host in range(1, cap + 2))


@case(50_000, RAW_IP)
def faulty_iwarp_limit(cap):
    """Each is seen in one direction only, and then reset."""
    for host in range(1, cap + 2):
        yield mpa_request(host)
        yield tcp(host, 20, b"", flags=0x14)


@case(8 << 20, RAW_IP)
def reassembly_limit(cap):
    return behind_a_hole(1, cap)


@case(128 << 20, RAW_IP)
def total_reassembly_limit(cap):
    for host in range(1, 34):
        yield from behind_a_hole(host, cap // 32)


@case(65_536, INFINIBAND)
def node_limit(cap):
    return (node_info(2 + guid % 40_000, guid) for guid in range(1, cap + 2))


@case(256, INFINIBAND)
def manager_limit(cap):
    for lid in range(2, cap + 3):
        yield mad(lid, lid, 0x20, data=struct.pack(">Q12xB", lid, 2))


@case(16, INFINIBAND)
def lid_holder_limit(cap):
    return (node_info(2, guid) for guid in range(1, cap + 2))


@case(4_194_304, INFINIBAND)
def block_limit(cap):
    # A whole table is built once, and only its sender changes: there are four million records.
    blocks = 768
    table = bytearray(b"".join(table_block(0, number, number, 255) for number in range(blocks)))
    size, source_lid = len(table) // blocks, 16 + 6
    for lid in range(2, cap // blocks + 3):
        table[source_lid::size] = bytes([lid >> 8]) * blocks
        table[source_lid + 1::size] = bytes([lid & 0xff]) * blocks
        yield table


@case(4_194_304, INFINIBAND)
def table_change_limit(cap):
    return (table_block(2, serial, 1, 1 + serial % 2) for serial in range(cap // 64 + 2))


@case(262_144, INFINIBAND)
def counted_port_limit(cap):
    for serial in range(cap + 1):
        lid, port = divmod(serial, 128)
        yield mad(2 + lid, serial, 0x12, data=bytes([0, 1 + port]), management_class=0x04)


@case(65_536, INFINIBAND)
def subnet_event_limit(cap):
    for serial in range(cap + 1):
        lid, port = divmod(serial, 128)
        link_integrity_trap = struct.pack(">IHHHHHB", 0x81000002, 129, 2, 0, 0, 2 + lid, 1 + port)
        yield mad(2, serial, 0x02, data=link_integrity_trap, method=0x05)


@case(524_288, RAW_IP, points=2)
def path_flow_limit(cap, point):
    # CNPs, which open no stream. The second point stops early, which keeps the report short.
    for qp in range(2, 100 if point else cap + 3):
        yield record(roce(1, 2, qp, opcode=0x81, missing=20), qp + point, missing=20)


@case(262_144, RAW_IP, points=2)
def path_look_ahead_limit(cap, point):
    # The first point sees a flood within one microsecond. The second sees only what surrounds it.
    flood = range(100, cap + 200)
    for psn in range(flood.stop + 100):
        if point == 0 or psn not in flood:
            time = psn if psn < flood.start else 1000 if psn in flood else 1002 + psn - flood.stop
            yield record(roce(1, 2, psn=psn), time + point, missing=68)


def sflow(sample):
    body = struct.pack(">7I", 5, 1, 1, 0, 0, 0, 1) + sample
    return record(ipv4(1, 2, 17, struct.pack(">4H", 6343, 6343, 8 + len(body), 0) + body))


def sampled(packet):
    return struct.pack(">7I", 1, 1, 16 + len(packet), 11, 200, 0, len(packet)) + packet


@case(131_072, RAW_IP)
def sampled_class_limit(cap):
    for n in range(cap + 1):
        body = struct.pack(">7I", 0, 1, 100, 0, 0, 1, 2) + sampled(roce(n >> 6, 1, tos=n % 64 << 2))
        yield sflow(struct.pack(">II", 1, len(body)) + body)


@case(65_536, RAW_IP)
def sflow_source_limit(cap):
    return (sflow(struct.pack(">5I", 2, 12, 0, port, 0)) for port in range(cap))


@case(16_384, RAW_IP)
def drop_site_limit(cap):
    for port in range(cap + 1):
        body = struct.pack(">7I", 0, 0, 1, 0, 1, port, 259) + sampled(roce(1, 2))
        yield sflow(struct.pack(">II", 5, len(body)) + body)


@case(65_536, RAW_IP)
def trimmed_pair_limit(cap):
    headers = roce(1, 2)[20:]
    return (record(ipv4(n >> 8, 256 + n % 256, 17, headers)) for n in range(cap + 1))


@case(262_144, RAW_IP)
def multipath_flow_limit(cap):
    return (send(1, 2, qp=qp, opcode=0xca) for qp in range(cap + 1))


def write_capture(file, link_type, records):
    file.write(struct.pack("<IHHiIII", 0xa1b2c3d4, 2, 4, 0, 0, 262144, link_type))
    for each in records:
        file.write(each)


def findings_past(name, folder):
    cap, link_type, points, records = CASES[name]
    output = folder / "report.json"
    options = ["--format", "json", "-o", output]
    if points == 1:
        # Through a pipe, since some are hundreds of megabytes.
        with subprocess.Popen([PROGRAM, "-", *options], stdin=subprocess.PIPE,
                              bufsize=1 << 20) as process:
            write_capture(process.stdin, link_type, records(cap))
    else:
        paths = [folder / f"{point}.pcap" for point in range(points)]
        for point, path in enumerate(paths):
            with path.open("wb") as file:
                write_capture(file, link_type, records(cap, point))
        process = subprocess.run([PROGRAM, "path", *paths, *options])
    assert process.returncode in (0, 1)
    return findings_of(json.loads(output.read_text())["captures"][0], "capture-limit")


def test_every_limit_was_found_in_the_header():
    header = (ROOT / "analyzer" / "model" / "limits.h").read_text()
    assert len(LIMITS) == len(re.findall(r"\bLimit \w+", header)) > 0
    assert set(CASES) <= set(LIMITS)


@pytest.mark.parametrize("name", LIMITS)
def test_the_cap_is_reached_and_reported(name, tmp_path):
    assert name in CASES, f"{name} needs a case"
    reported = {finding["evidence"].get("of"): finding["evidence"].get("limit")
                for finding in findings_past(name, tmp_path)}
    assert reported.get(LIMITS[name]) == CASES[name][0], reported
