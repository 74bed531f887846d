"""Builders of what switches put around packets, and of the newer transports. Frames are bytes."""
import gzip
import struct
import zlib

from report_support import PCAP_HEADER, pcap_record

OUTER_MACS = bytes.fromhex("02aa00000002" "02aa00000001")
EPOCH = 1_700_000_000 * 10**9


def read_pcap(path):
    """Each record of a little-endian pcap, as its time from the first, frame and wire length."""
    data = gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()
    tick = 1 if data[:2] == b"\x4d\x3c" else 1000
    records, at = [], 24
    while at < len(data):
        seconds, fraction, captured, wire = struct.unpack_from("<4I", data, at)
        records.append((seconds * 10**9 + fraction * tick, data[at + 16:at + 16 + captured], wire))
        at += 16 + captured
    return [(time - records[0][0], frame, wire) for time, frame, wire in records]


def write_pcap(path, records, link_type=1):
    path.write_bytes(PCAP_HEADER[:-4] + struct.pack("<I", link_type)
                     + b"".join(pcap_record(*record) for record in records))
    return path


def ipv4(protocol, body, missing=0, tos=0, src=101, dst=102, fragment=0x4000):
    """With its EtherType in front. `missing` bytes follow the body on the wire."""
    header = struct.pack(">BBHHHBBH8B", 0x45, tos, 20 + len(body) + missing, 0, fragment, 64,
                         protocol, 0, 10, 0, 0, src, 10, 0, 0, dst)
    checksum = 0xffff - sum(struct.unpack(">10H", header)) % 0xffff
    return b"\x08\x00" + header[:10] + struct.pack(">H", checksum) + header[12:] + body


def ipv6(protocol, body, missing=0, tos=0):
    return (struct.pack(">HIHBB", 0x86dd, 6 << 28 | tos << 20, len(body) + missing, protocol, 64)
            + b"".join(b"\xfc" + bytes(14) + bytes([host]) for host in (1, 2)) + body)


def udp(port, body, missing=0, **fields):
    header = struct.pack(">4H", 50000, port, 8 + len(body) + missing, 0)
    return OUTER_MACS + ipv4(17, header + body, missing, **fields)


def label(number, bottom=True):
    return struct.pack(">I", number << 12 | bottom << 8 | 64)


def shim(header):
    return lambda frame, missing: frame[:12] + bytes.fromhex(header) + frame[12:]


def of_ip(wrap):
    """A wrapping of the IP packet, which leaves other frames alone."""
    def wrapped(frame, missing, **fields):
        version = {b"\x08\x00": 4, b"\x86\xdd": 6}.get(frame[12:14])
        return frame[:12] + wrap(frame[14:], missing, version, **fields) if version else frame
    return wrapped


def routing_header(protocol):
    return bytes([protocol, 2, 4, 0, 0, 0, 0, 0, 0xfc]) + bytes(14) + b"\x02"


def arista(frame, time, short=False):
    seconds, rest = divmod(time, 10**9)
    stamp = (struct.pack(">HHI", 0x20, seconds % 65536, rest) if short
             else struct.pack(">HII", 0x10, seconds, rest))
    return frame[:12] + b"\xd2\x8b\x00\x01" + stamp + frame[12:]


def geneve(frame, missing, vni=7, **fields):
    option = bytes.fromhex("ffff0101 00000000")
    return udp(6081,
               struct.pack(">BBHI", 2, 0, 0x6558, vni << 8) + option + frame, missing, **fields)


PROTOCOL = {4: 4, 6: 41}
ETHERTYPE = {4: 0x0800, 6: 0x86dd}
# Each takes a frame and the number of its bytes that the capture lacks.
WRAPPINGS = {
    "mpls": of_ip(lambda ip, missing, version: b"\x88\x47" + label(100, False) + label(200) + ip),
    "pseudowire": lambda frame, missing: OUTER_MACS + b"\x88\x47" + label(300) + bytes(4) + frame,
    "mpls-in-udp": of_ip(lambda ip, missing, version: udp(6635,
                                                          label(200) + ip, missing)[12:]),
    "geneve": geneve,
    "geneve-ip": of_ip(lambda ip, missing, version: udp(
        6081,
        struct.pack(">HHI", 0, ETHERTYPE[version], 7 << 8) + ip, missing)[12:]),
    "vxlan": lambda frame, missing, vni=7, **fields: udp(
        4789,
        struct.pack(">II", 8 << 24, vni << 8) + frame, missing, **fields),
    "vxlan-gpe": lambda frame, missing, vni=7, **fields: udp(
        4790,
        struct.pack(">II", 0x0c000003, vni << 8) + frame, missing, **fields),
    "vxlan-gpe-ip": of_ip(lambda ip, missing, version: udp(
        4790,
        struct.pack(">II", 0x0c000000 + version // 3, 7 << 8) + ip, missing)[12:]),
    "nvgre": lambda frame, missing, vni=7, **fields: OUTER_MACS + ipv4(
        47,
        struct.pack(">HHI", 0x2000, 0x6558, vni << 8) + frame, missing, **fields),
    "in-ipv4": of_ip(
        lambda ip, missing, version, **fields: ipv4(PROTOCOL[version], ip, missing, **fields)),
    "in-ipv6": of_ip(
        lambda ip, missing, version, **fields: ipv6(PROTOCOL[version], ip, missing, **fields)),
    "srv6": of_ip(lambda ip, missing, version, **fields: ipv6(
        43,
        routing_header(PROTOCOL[version]) + ip, missing, **fields)),
    "srv6-ethernet": lambda frame, missing: OUTER_MACS + ipv6(43,
                                                              routing_header(143) + frame, missing),
    "tzsp": lambda frame, missing, **fields: udp(
        37008,
        bytes.fromhex("01000001 00 280400000001 01") + frame, missing, **fields),
    "vn-tag": shim("8926 00010002"),
    "e-tag": shim("893f 000000010000"),
}


def wrap_all(records, wrap, **fields):
    wrapped = [wrap(frame, wire - len(frame), **fields) for _, frame, wire in records]
    return [(time, new, len(new) + wire - len(frame))
            for (time, frame, wire), new in zip(records, wrapped)]


def bth_packet(opcode, rest, src=1, dst=2, qp=0x12, psn=0, flags=0, tos=0x6a, port=4791,
               udp_length=None):
    """A whole packet with a right ICRC."""
    body = struct.pack(">BBHII", opcode, 0, 0xffff, qp, flags << 24 | psn) + rest
    header = struct.pack(">4H", 50000, port, udp_length or len(body) + 12, 0)
    ip = ipv4(17, header + body, 4, tos=tos, src=src, dst=dst)[2:]
    masked = bytearray(ip)
    for at in (1, 8, 10, 11, 26, 27, 32):
        masked[at] = 0xff
    macs = bytes([2, 0, 0, 0, 0, dst, 2, 0, 0, 0, 0, src])
    return macs + b"\x08\x00" + ip + struct.pack("<I", zlib.crc32(b"\xff" * 8 + masked))


def trim(frame, size=128, dscp=11):
    """As a switch does it: the IP length and the DSCP change, and the UDP length does not."""
    return frame[:15] + struct.pack(">BH", dscp << 2 | 2, size - 14) + frame[18:size]


def words(*values):
    return struct.pack(f">{len(values)}I", *values)


def opaque(data):
    return words(len(data)) + data + bytes(-len(data) % 4)


def tagged(tag, body):
    return words(tag) + opaque(body)


def header_record(frame, wire=None):
    return tagged(1, words(1, (wire or len(frame)) + 4, 4) + opaque(frame[:128]))


def packet_sample(frame, wire=None, rate=100, source=1, ports=(1, 2), expanded=False, number=0):
    fixed = (words(number, 0, source, rate, 0, 0, 0, ports[0], 0, ports[1]) if expanded
             else words(number, source, rate, 0, 0, *ports))
    return tagged(3 if expanded else 1,
                  fixed + words(2) + tagged(1001, words(0, 0, 0, 0)) + header_record(frame, wire))


def discard(frame, reason, ports=(3, 9), lost=0):
    return tagged(5, words(1, 0, ports[0], lost, *ports, reason, 2)
                  + header_record(frame) + tagged(1036, words(3)))


def counter_sample(port, *records):
    return tagged(2, words(1, port, len(records)) + b"".join(records))


def sflow(samples, agent=201, number=1, port=6343):
    return udp(port, words(5, 1, 0x0a000000 + agent, 0, number, 1000, len(samples))
               + b"".join(samples))
