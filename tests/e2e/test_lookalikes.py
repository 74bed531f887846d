"""Loss and what resembles it, and the figures of streams whose packets the capture missed."""
import json
import random
import struct

import pytest
from capture_faults import Capture
from conftest import LAB, LAB_TRUTH, PUBLIC, alarms, findings_of, needs_public, report, run
from report_support import PCAP_HEADER, pcap_record

NS3 = PUBLIC.parent / "ns3"
NS3_TRUTH = json.loads((NS3 / "truth.json").read_text()) if NS3.is_dir() else {}
LOSS_RULES = {"packet-loss", "ack-timeout", "reordering", "retransmission-storm", "outage"}
MILLISECOND = 1000


class Wire:
    """RC packets between 10.0.0.1 and 10.0.0.2, cut after their headers. Times are in µs."""

    def __init__(self):
        self.records = []

    def packet(self, time, host, opcode, qp, psn, headers, size=0, ip_id=0):
        length = 8 + 12 + len(headers) + size + 4
        ip = struct.pack(">BBHHHBBH4B4B", 0x45, 0x6A, 20 + length, ip_id, 0x4000, 64, 17, 0,
                         10, 0, 0, host, 10, 0, 0, 3 - host)
        macs = bytes([2, 0, 0, 0, 0, 3 - host, 2, 0, 0, 0, 0, host, 8, 0])
        udp = struct.pack(">HHHH", 49152, 4791, length, 0)
        bth = struct.pack(">BBHII", opcode, 0, 0xFFFF, qp, psn)
        self.records.append(
            (time, pcap_record(round(time * 1000), macs + ip + udp + bth + headers, 34 + length)))

    def send(self, time, psn, ip_id):
        self.packet(time, 1, 4, 0x22, psn, b"", 1024, ip_id)

    def ack(self, time, psn, syndrome=0x1F):
        self.packet(time, 2, 17, 0x11, psn, struct.pack(">I", syndrome << 24 | psn + 1))

    def nak(self, time, psn):
        self.ack(time, psn, 0x60)

    def warm_up(self, round_trip):
        """PSNs 0 to 19, in the first 200 µs, each with its number for an IP ID."""
        for psn in range(20):
            self.send(psn * 10, psn, psn)
            self.ack(psn * 10 + round_trip, psn)
        return self

    def analyze(self, folder):
        path = folder / "wire.pcap"
        ordered = sorted(self.records, key=lambda each: each[0])
        path.write_bytes(PCAP_HEADER + b"".join(record for _, record in ordered))
        return report(path)


@pytest.mark.parametrize("original_arrives", [False, True])
def test_an_original_that_comes_after_its_resend_was_not_lost(original_arrives, tmp_path):
    wire = Wire().warm_up(0.1)
    wire.send(200, 21, 21)
    wire.nak(200.1, 20)
    for step, psn in enumerate(range(20, 26)):
        wire.send(210 + step, psn, 22 + step)
        wire.ack(210.1 + step, psn)
    if original_arrives:
        wire.send(230, 20, 20)
    entry = wire.analyze(tmp_path)
    assert alarms(entry) == {"reordering" if original_arrives else "packet-loss"}
    assert entry["totals"]["reordered_packets"] == original_arrives
    assert entry["totals"]["retransmitted_packets"] == 2


@pytest.mark.parametrize("ack_after, rule", [(0.5, "reordering"), (8.5, "packet-loss")])
def test_a_nak_taken_back_within_the_round_trip_was_for_a_late_packet(ack_after, rule, tmp_path):
    wire = Wire().warm_up(8)
    wire.send(200, 20, 20)
    wire.send(201, 21, 21)
    wire.nak(209, 20)
    wire.send(209.2, 20, 22)
    wire.send(209.3, 21, 23)
    wire.ack(209 + ack_after, 20)
    wire.ack(218, 21)
    assert alarms(wire.analyze(tmp_path)) == {rule}


def test_a_replay_with_holes_of_its_own_is_no_reordering(tmp_path):
    wire = Wire().warm_up(0.1)
    wire.send(200, 24, 24)
    wire.nak(200.1, 20)
    for time, psn, ip_id in [(210, 20, 25), (211, 23, 28), (212, 24, 29),
                             (220, 21, 30), (221, 23, 32), (222, 24, 33),
                             (230, 22, 34), (231, 23, 35), (232, 24, 36)]:
        wire.send(time, psn, ip_id)
    wire.nak(211.1, 21)
    wire.nak(221.1, 22)
    wire.ack(232.1, 24)
    entry = wire.analyze(tmp_path)
    assert entry["totals"]["reordered_packets"] == 0
    assert findings_of(entry, "packet-loss")[0]["evidence"]["lost_before_tap"] == 3


@pytest.mark.parametrize("waits_ms, exponent", [
    ([67.2], 14), ([67.2, 68.0], 14), ([12.3], None), ([16.8, 33.6], None)])
def test_an_exponent_is_given_only_where_the_waits_bear_it_out(waits_ms, exponent, tmp_path):
    wire = Wire().warm_up(8)
    time = 200
    for step, wait in enumerate(waits_ms):
        wire.send(time, 20 + step, 20 + 2 * step)
        time += wait * MILLISECOND
        wire.send(time, 20 + step, 21 + 2 * step)
        wire.ack(time + 8, 20 + step)
        time += 20
    finding, = findings_of(wire.analyze(tmp_path), "ack-timeout")
    assert finding["evidence"]["timeout_exponent"] == exponent
    assert ("lower timeout" in finding["advice"]) == (exponent is not None)
    assert ("roce_adp_retrans" in finding["advice"]) == (exponent is None)


def reads_from_psn_zero(tails):
    """One QP for each size of a READ's last packet. All use one UDP port, in lock step."""
    wire = Wire()
    for turn in range(8):
        for qp, tail in enumerate(tails):
            time, psn = turn * 100 + qp, turn * 2
            wire.packet(time, 1, 12, 0x100 + qp, psn, struct.pack(">QII", 0, 1, 1024 + tail))
            aeth = struct.pack(">I", 0x1F << 24 | turn + 1)
            wire.packet(time + 20, 2, 13, 0x200 + qp, psn, aeth, 1024)
            wire.packet(time + 20.5, 2, 15, 0x200 + qp, psn + 1, aeth, tail)
    return wire


@pytest.mark.parametrize("tails", [(64, 128, 512), (64, 64, 64)])
def test_reads_from_the_same_psn_pair_by_their_sizes_and_keep_their_bytes(tails, tmp_path):
    entry = reads_from_psn_zero(tails).analyze(tmp_path)
    assert not alarms(entry)
    assert [stream["payload_bytes"] for stream in entry["streams"]] \
        == [8 * (1024 + tail) for tail in tails]
    assert [stream["src_qp"] for stream in entry["streams"]] \
        == ([0x200, 0x201, 0x202] if len(set(tails)) > 1 else [None] * 3)


@pytest.mark.parametrize("scenario", ["rc-write", "rc-send", "rc-read"])
def test_a_thinned_recording_keeps_the_completions_of_its_program(scenario, tmp_path):
    capture = Capture(LAB / f"{scenario}.sender.pcap")
    roce = [each for each in capture.records if each[52:54] == b"\x12\xb7"]
    chance = random.Random(1)
    kept = roce[:12] + [each for each in roce[12:-12] if chance.random() < 0.5] + roce[-12:]
    stream, = report(capture.write(tmp_path / "thinned.pcap", kept))["streams"]
    done = LAB_TRUTH[scenario]["application"][0]["sender"]["qps"][0]["succeeded"].values()
    assert len(kept) < 0.8 * len(roce)
    assert stream["messages"] == sum(verb["messages"] for verb in done)
    assert stream["payload_bytes"] == pytest.approx(sum(verb["bytes"] for verb in done), rel=0.05)


@needs_public
def test_the_sampled_hardware_capture_gives_what_its_acks_prove():
    entry = report(PUBLIC.parent / "public-extra" / "rocev2-mlx-16qp-bidir-sampled.pcap")
    stream, = [each for each in entry["streams"] if each["dst_qp"] == 0x132]
    # Its last ACK has MSN 57, and four more messages end after that.
    assert stream["messages"] == 57 + 4
    assert stream["goodput_bps"] == pytest.approx(1.64e9, rel=0.1)


@needs_public
@pytest.mark.parametrize("name", [name for name in NS3_TRUTH
                                  if name.startswith(("lossy", "link-error", "spray", "short"))])
def test_simulated_loss_and_spraying_are_told_apart(name):
    truth, entry = NS3_TRUTH[name], report(NS3 / name)
    assert set(truth["must"]) & LOSS_RULES <= alarms(entry)
    assert alarms(entry) & LOSS_RULES <= {*truth["must"], *truth["may"]}
    if not name.startswith("spray"):
        assert entry["totals"]["reordered_packets"] == 0


@pytest.mark.parametrize("depth", [100, 3_000])
@pytest.mark.parametrize("ids_follow", ["nothing", "psn", "wire"])
def test_deep_reordering_is_no_loss_whatever_the_ip_ids(depth, ids_follow, tmp_path):
    packets = 3 * depth
    wire, arrived, acknowledged = Wire(), set(), 0
    order = sorted((psn + depth * (psn % 2), psn) for psn in range(packets))
    for place, (time, psn) in enumerate(order):
        wire.send(time / 10, psn, {"nothing": 0, "psn": psn, "wire": place}[ids_follow])
        arrived.add(psn)
        while {*range(acknowledged, acknowledged + 16)} <= arrived:
            acknowledged += 16
            wire.ack(time / 10 + 0.05, acknowledged - 1)
    entry = wire.analyze(tmp_path)
    totals = entry["totals"]
    assert (totals["retransmitted_packets"], totals["capture_missed_packets"]) == (0, 0)
    assert totals["reordered_packets"] == packets // 2 - 1
    assert not alarms(entry)


def test_a_late_start_between_an_rnr_nak_and_its_sequence_nak_shows_no_loss(tmp_path):
    capture = Capture(LAB / "rnr.sender.pcap")
    starts = [capture.write(tmp_path / f"{at}.pcap", capture.records[at:]) for at in range(60)]
    entries = json.loads(run("--format", "json", *starts).stdout)["captures"]
    assert [each["path"] for each in entries if alarms(each) != {"receiver-not-ready"}] == []


def test_retries_whose_answers_are_out_of_sight_are_not_said_to_be_lost():
    entry = report(LAB / "rnr.sender.pcap", "--filter", "src 192.0.2.1")
    outages = findings_of(entry, "outage")
    assert outages and all("no buffer posted" in each["summary"] for each in outages)
    assert not any("Nothing got through" in each["summary"] for each in outages)
