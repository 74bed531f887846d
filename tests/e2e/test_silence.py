"""Requests that get no answer or a refusal, and what the report gives as the reason."""
import ipaddress
import struct

import pytest
from conftest import PUBLIC, alarms, findings_of, needs_public, report, run
from constructed_support import constructed, constructed_file

A, B = 1, 2
SEND, WRITE_FIRST, WRITE, READ, FIRST, MIDDLE, LAST, ONLY, ACK = 4, 6, 10, 12, 13, 14, 15, 16, 17
REQ, REJ, REP, RTU = 0x10, 0x12, 0x13, 0x14


def mac(host):
    return struct.pack(">HI", 0x0200, host)


class Wire:
    """Frames between hosts A and B, with times in microseconds. RoCE is cut before its ICRC."""

    def __init__(self, folder, version=4):
        self.path, self.version, self.frames = folder / "wire.pcap", version, []

    def address(self, host):
        network = "192.0.2.0" if self.version == 4 else "2001:db8::"
        return (ipaddress.ip_address(network) + host).packed

    def ethernet(self, time, src, ethertype, body, missing=0, vlan=0, to_mac=None):
        tag = struct.pack(">HH", 0x8100, vlan) if vlan else b""
        head = (to_mac or mac(A + B - src)) + mac(src) + tag + struct.pack(">H", ethertype)
        self.frames.append((time, head + body, missing))

    def ip(self, time, src, protocol, body, missing=0, tos=106, ttl=64, **link):
        hosts = self.address(src) + self.address(A + B - src)
        length = len(body) + missing
        if self.version == 4:
            head = struct.pack(">BBHHHBBH", 0x45, tos, 20 + length, len(self.frames) + 2, 0x4000,
                               ttl, protocol, 0)
        else:
            head = struct.pack(">IHBB", 6 << 28 | tos << 20, length, protocol, ttl)
        self.ethernet(time, src, 0x0800 if self.version == 4 else 0x86dd, head + hosts + body,
                      missing, **link)

    def udp(self, time, src, **options):
        self.ip(time, src, 17, struct.pack(">HHHH", 5000, 5000, 8, 0), **options)

    def roce(self, time, src, opcode, psn, headers=b"", size=0, qp=0, **options):
        dest_qp = 1 if opcode == 0x64 else 0x100 * (A + B - src) + qp
        asks = opcode in (SEND, WRITE, READ)
        self.ip(time, src, 17, struct.pack(">HHHHBBHII", 0xc000 + qp, 4791,
                                           24 + len(headers) + size, 0, opcode, 0, 0xffff, dest_qp,
                                           asks << 31 | psn) + headers, size + 4, **options)

    def request(self, time, opcode, psn, length=64, rkey=7, **options):
        reth = b"" if opcode == SEND else struct.pack(">QII", 0x1000, rkey, length)
        self.roce(time, A, opcode, psn, reth, 0 if opcode == READ else length, **options)

    def respond(self, time, psn, opcode=ACK, size=0, syndrome=0x1f, **options):
        aeth = b"" if opcode == MIDDLE else struct.pack(">I", syndrome << 24 | psn % 100 + 1)
        self.roce(time, B, opcode, psn, aeth, size, **options)

    def cm(self, time, src, message, own, peers, fields=()):
        body = bytearray(struct.pack(">II", own, peers) + bytes(224))
        for offset, value in fields:
            body[offset:offset + len(value)] = value
        self.roce(time, src, 0x64, len(self.frames), struct.pack(
            ">IIBBBBIQHHI", 0x80010000, 1, 1, 7, 2, 3, 0, own, message, 0, 0) + body)

    def ask(self, time, number=1, port=4000, tclass=106, mtu_code=5):
        self.cm(time, A, REQ, number, 0, [(8, struct.pack(">Q", 0x01060000 + port)),
                                          (32, b"\x00\x01\x00\x04"), (39, b"\x04"),
                                          (48, bytes([255, 255, mtu_code << 4])),
                                          (92, bytes([tclass, 64, 0, 20 << 3]))])

    def connect(self, time, number=1, reply_after=10, **asked):
        """A's first PSN is 100."""
        self.ask(time, number, **asked)
        self.cm(time + reply_after, B, REP, 9, number,
                [(12, b"\x00\x02\x00"), (20, b"\x00\x00\x64"), (24, b"\x04\x04")])
        self.cm(time + reply_after + 10, A, RTU, number, 9)

    def neighbour(self, time, src, sought=None, owner_mac=None):
        """A request for `sought`, or else an announcement."""
        own, target = owner_mac or mac(src), self.address(sought or src)
        if self.version == 4:
            self.ethernet(time, src, 0x0806, struct.pack(">HHBBH", 1, 0x0800, 6, 4, 1) + own
                          + self.address(src) + bytes(6) + target)
        else:
            self.ip(time, src, 58, bytes([135 if sought else 136]) + bytes(7) + target
                    + bytes([1 if sought else 2, 1]) + own)

    def work(self, qps=1):
        """PSNs 100 to 104 of each QP are acknowledged within 5 µs."""
        for qp in range(qps):
            for psn in range(100, 105):
                self.request(10 * psn, WRITE, psn, qp=qp)
                self.respond(10 * psn + 5, psn, qp=qp)

    def retry(self, psn, opcode=WRITE, **options):
        for attempt in range(8):
            self.request(2000 + attempt * 67_000, opcode, psn, **options)

    def end_at(self, time):
        self.ethernet(time, 3, 0x88b5, bytes(46), to_mac=mac(4))

    def report(self):
        self.path.write_bytes(struct.pack("<IHHiIII", 0xa1b2c3d4, 2, 4, 0, 0, 65535, 1) + b"".join(
            struct.pack("<IIII", 1 + time // 10**6, time % 10**6, len(data), len(data) + missing)
            + data for time, data, missing in sorted(self.frames, key=lambda frame: frame[0])))
        return report(self.path)

    def finding(self, rule):
        found, = findings_of(self.report(), rule)
        return found

    def reason(self):
        return self.finding("no-response")["evidence"]["likely_reason"]


@pytest.fixture
def wire(tmp_path):
    return Wire(tmp_path)


def doubts(entry):
    return {each["rule"] for each in entry["inconclusive"]}


def words(entry, rule):
    return " ".join(f"{each['summary']} {each['advice']}" for each in findings_of(entry, rule))


@pytest.mark.parametrize("name, rule, statements", [
    ("dead-peer-before-a-retry", "unanswered-requests", ["1,952 packets on 16 QPs to 10.0.0.6"]),
    ("dead-peer-one-retry", "no-response", ["16 QPs retried once", "10.0.0.6 stopped answering"]),
    ("dead-peer-whole", "no-response", ["Each of 16 QPs retried 7 times", "stopped answering"]),
    ("adaptive-dead-peer", "no-response", ["stopped answering", "to 8.59 s"]),
    ("gives-up-under-load", "no-response", ["stopped answering", "to 904 µs", "congestion"]),
    ("fpga-never-acknowledged", "no-response", ["never answered", "expects this PSN"]),
    ("hop-limit-one", "no-response", ["TTL of 1", "hop limit"]),
    ("unroutable-gid", "no-response", ["never answered", "NCCL_IB_GID_INDEX"]),
    ("every-icrc-wrong", "no-response", ["wrong CRC"]),
    ("stale-mac-after-failover", "no-response", ["MAC 00:00:5e:00:53:02, which is stale"]),
    ("slow-connect", "slow-setup", ["took 18.5 s", "REQ had to be repeated"]),
    ("rnr-wait-cut-short", "protocol-violation", ["after 67.1 ms", "wait 492 ms", "6 times"]),
    ("read-depth-not-honoured", "fatal-nak", ["9 READs were", "up to 8", "agreed to accept 16"]),
    ("path-mtus-differ", "mtu-mismatch", ["192.0.2.1 uses 4,096", "192.0.2.2 uses 1,024"]),
    ("nvme-reject", "connection-failed", ["status 8 (invalid ORD)", "1 responder resource "]),
    ("fpdu-exceeds-mss", "iwarp-protocol", ["at most 1,460", "some NICs refuse"]),
])
def test_constructed_cases_say_the_right_thing(name, rule, statements):
    text = words(constructed(name), rule)
    assert [each for each in statements if each not in text] == []


def test_the_evidence_of_a_dead_peer_gets_the_same_diagnosis(tmp_path):
    extracted = tmp_path / "evidence.pcapng"
    run("extract", constructed_file("dead-peer-whole"), "--finding", 0, "-o", extracted)
    text = words(report(extracted), "no-response")
    assert "Each of 16 QPs" in text and "10.0.0.6 stopped answering" in text


@needs_public
def test_recorded_breaches_of_the_protocol():
    extra = PUBLIC.parent / "public-extra"
    entry = report(extra / "rocev2-handmade-psn-reuse.pcapng")
    assert alarms(entry) == {"protocol-violation"}
    assert "new SEND with PSN 7488513" in words(entry, "protocol-violation")
    assert entry["totals"]["retransmitted_packets"] == 0
    text = words(report(extra / "iwarp-userspace-ddp-version-0.pcap"), "iwarp-protocol")
    assert "DDP version 0, where it must be 1" in text and "163 µs later" in text


@pytest.mark.parametrize("version", [4, 6])
def test_a_stale_mac_and_a_peer_that_does_not_resolve(tmp_path, version):
    stale, absent, fine = (Wire(tmp_path, version) for _ in range(3))
    stale.neighbour(0, B, owner_mac=mac(9))
    fine.neighbour(0, B)
    for time in (0, 100_000, 200_000):
        absent.neighbour(time, A, sought=B)
    for each in (stale, absent, fine):
        each.retry(100)
    assert (stale.reason(), absent.reason()) == ("stale-mac", "no-arp-reply")
    assert "qp-not-ready" in fine.finding("no-response")["evidence"]["candidates"]


def test_a_broadcast_mac(wire):
    wire.retry(100, to_mac=b"\xff" * 6)
    assert wire.reason() == "bad-mac"


@pytest.mark.parametrize("vlan, reason", [(20, "vlan"), (10, "udp-4791-filtered")])
def test_a_vlan_counts_only_against_the_senders_own_traffic(wire, vlan, reason):
    wire.udp(0, A, vlan=10)
    wire.udp(10, B)
    wire.retry(100, vlan=vlan)
    assert wire.reason() == reason


def test_a_ttl_of_one_is_no_reason_where_the_peer_is_on_the_link(wire):
    wire.retry(100, ttl=1)
    assert wire.reason() == "ttl-1"
    wire.neighbour(0, B)
    assert wire.reason() == "unknown"


def test_a_handshake_that_worked_rules_out_a_filter(wire):
    wire.connect(0)
    wire.retry(100, length=4096)
    assert wire.finding("no-response")["evidence"]["candidates"] == [
        "class-dropped", "qp-not-ready", "mtu"]


@pytest.mark.parametrize("qps, wait, verdict", [
    (4, 20, "in flight"), (4, 5_000, "fault"), (1, 5_000, "doubt"), (1, 900_000, "fault")])
def test_requests_left_waiting(wire, qps, wait, verdict):
    wire.work(qps)
    for qp in range(qps):
        wire.request(2000, WRITE, 105, qp=qp)
    wire.end_at(2000 + wait)
    entry = wire.report()
    assert alarms(entry) == ({"unanswered-requests"} if verdict == "fault" else set())
    assert ("unanswered-requests" in doubts(entry)) == (verdict == "doubt")


def test_a_last_ack_that_the_capture_missed_is_only_a_doubt(wire):
    wire.work()
    wire.request(2000, WRITE, 105)
    wire.udp(900_000, B)
    entry = wire.report()
    assert not alarms(entry) and "unanswered-requests" in doubts(entry)


def test_a_sender_that_keeps_going_may_be_getting_its_answers(wire):
    wire.work(3)
    for psn in range(105, 200):
        for qp in range(3):
            wire.request(100 * psn, WRITE, psn, qp=qp)
    entry = wire.report()
    assert not alarms(entry) and entry["health"] == "unproven"


def test_a_backlog_is_forgotten_once_it_is_answered(wire):
    wire.work()
    wire.request(2000, WRITE, 105)
    wire.respond(100 * 10**6, 105)
    wire.end_at(200 * 10**6)
    entry = wire.report()
    assert not alarms(entry) and "unanswered-requests" not in doubts(entry)


def test_an_open_handshake_is_a_doubt(wire):
    wire.ask(0)
    wire.end_at(10**6)
    entry = wire.report()
    assert not alarms(entry) and "unanswered-requests" in doubts(entry)


@pytest.mark.parametrize("seen", [(), (LAST,), (FIRST, MIDDLE, LAST)])
def test_an_mtu_black_hole_for_read_responses(wire, seen):
    """At the requester, with and without the short last response; and at the responder."""
    wire.connect(0)
    wire.request(100, WRITE, 100, 4096)
    wire.respond(105, 100)
    for time in range(2000, 500_000, 67_000):
        wire.request(time, READ, 101, 8192 + 64)
        for opcode in seen:
            wire.respond(time + 5, 101 + opcode - FIRST, opcode, 64 if opcode == LAST else 4096)
    entry = wire.report()
    assert [each["rule"] for each in entry["findings"]
            if each["severity"] == "error" and not each["caused_by"]] == ["mtu-mismatch"]
    assert "a link from 192.0.2.2 to 192.0.2.1" in words(entry, "mtu-mismatch")


def test_a_peer_that_dies_after_large_reads_is_no_black_hole(wire):
    wire.connect(0)
    wire.request(100, READ, 100, 4096)
    wire.respond(105, 100, ONLY, 4096)
    wire.retry(101, READ, length=4096)
    assert "mtu-mismatch" not in alarms(wire.report()) and wire.reason() == "stopped"


@pytest.mark.parametrize("delay, port, severity", [
    (100, 4000, "note"), (100, 4001, "note"), (5 * 10**6, 4000, "warning"),
    (5 * 10**6, 4001, "error")])
def test_a_reject_is_judged_with_what_follows(wire, delay, port, severity):
    wire.ask(0)
    wire.cm(10, B, REJ, 8, 1, [(10, b"\x00\x1a")])
    wire.connect(delay, number=2, port=port, mtu_code=3)
    found = wire.finding("connection-failed")
    assert found["severity"] == severity
    assert "asked for a path MTU of 4,096" in found["summary"]
    assert ("a path MTU of 1,024" in found["summary"]) == (severity != "error")


def test_a_slow_listener(wire):
    wire.connect(0, reply_after=3 * 10**6)
    assert "192.0.2.2 took 3" in wire.finding("slow-setup")["summary"]


def test_a_class_that_was_asked_for_and_not_used(wire):
    wire.connect(0)
    wire.request(100, WRITE, 100, tos=0)
    wire.respond(105, 100, tos=0)
    entry = wire.report()
    assert alarms(entry) == {"priority-mismatch"}
    assert "asked for DSCP 26" in words(entry, "priority-mismatch")


def test_a_refusal_is_set_beside_what_had_worked(wire):
    wire.work()
    wire.request(2000, WRITE, 105, rkey=8)
    wire.respond(2005, 105, syndrome=0x62)
    assert "5 messages had succeeded, the last remote access with R_Key 0x7" \
        in wire.finding("fatal-nak")["summary"]


def test_more_reads_than_were_agreed(wire):
    wire.connect(0)
    for psn in range(100, 105):
        wire.request(psn, READ, psn)
    for psn in range(100, 104):
        wire.respond(10 + psn, psn, ONLY, 64)
    wire.respond(200, 104, syndrome=0x61)
    assert "192.0.2.1 issues more READs than were agreed" in wire.finding("fatal-nak")["advice"]


@pytest.mark.parametrize("opcode, broken", [(SEND, True), (WRITE, False)])
def test_a_used_psn_is_a_breach_only_on_another_kind_of_request(wire, opcode, broken):
    wire.work()
    wire.request(70_000, opcode, 104)
    assert ("protocol-violation" in alarms(wire.report())) == broken


@pytest.mark.parametrize("psn, broken", [(0x700000, True), (110, False)])
def test_a_response_far_outside_the_window(wire, psn, broken):
    wire.connect(0)
    wire.work()
    wire.respond(1100, psn)
    assert ("protocol-violation" in alarms(wire.report())) == broken
