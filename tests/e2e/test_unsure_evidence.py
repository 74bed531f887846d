"""Evidence that invites a false statement: a partial view, a missed frame, a damaged timestamp."""
import random
import struct

import pytest
from capture_faults import Capture
from conftest import LAB, alarms, findings_of, report, run
from constructed_support import NS3_TRUTH, constructed, constructed_file, needs_ns3, simulated
from report_support import PCAP_HEADER, pcap_record

SEND, ACK = 4, 17


def roce(time, host, port, opcode, qp, psn):
    """Between 10.0.0.1 and 10.0.0.2 at `time` µs, with no IP ID, cut after its headers."""
    aeth = struct.pack(">I", 0x1F << 24 | psn + 1) if opcode == ACK else b""
    length = 24 + (4 if opcode == ACK else 1024)
    ip = struct.pack(">BBHHHBBH4B4B", 0x45, 0x6A, 20 + length, 0, 0x4000, 64, 17, 0,
                     10, 0, 0, host, 10, 0, 0, 3 - host)
    headers = struct.pack(">HHHHBBHII", port, 4791, length, 0, opcode, 0, 0xFFFF, qp,
                          (opcode == SEND) << 31 | psn)
    macs = bytes([2, 0, 0, 0, 0, 3 - host, 2, 0, 0, 0, 0, host, 8, 0])
    return pcap_record(round(time * 1000), macs + ip + headers + aeth, 34 + length)


def analyze(folder, records):
    (folder / "x.pcap").write_bytes(PCAP_HEADER + b"".join(records))
    return report(folder / "x.pcap")


def busy_qps(seed, first_psn=0, split=False, ack_port=50_000, count=2400):
    """Eight QPs take random turns. With `split`, odd ones show only requests and even ones ACKs."""
    turns = random.Random(seed)
    psns = [qp * first_psn for qp in range(8)]
    for step in range(count):
        qp = turns.randrange(8)
        if not split or qp % 2 == 1:
            yield roce(2 * step, 1, 50_000 + qp, SEND, 0x200 + qp, psns[qp])
        if not split or qp % 2 == 0:
            yield roce(2 * step + 1, 2, ack_port + qp, ACK, 0x100 + qp, psns[qp])
        psns[qp] += 1


def duration(stream):
    return stream["last_time_s"] - stream["first_time_s"]


def without(folder, path, frames):
    capture = Capture(path)
    kept = [each for frame, each in enumerate(capture.records, 1) if frame not in frames]
    return report(capture.write(folder / "less.pcap", kept))


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("first_psn", [0, 1_000_000])
def test_the_acks_of_other_qps_prove_nothing(seed, first_psn, tmp_path):
    entry = analyze(tmp_path, busy_qps(seed, first_psn, split=True))
    assert entry["health"] == "unproven"
    assert [each["pairing"] for each in entry["streams"]] == ["unpaired"] * 4
    assert [each["response_packets"] for each in entry["streams"]] == [0] * 4
    assert [each["rule"] for each in entry["findings"]] == ["capture-one-way"]


@pytest.mark.parametrize("seed", range(4))
def test_qps_whose_directions_differ_in_port_are_still_paired(seed, tmp_path):
    entry = analyze(tmp_path, busy_qps(seed, ack_port=60_000))
    assert entry["health"] == "healthy"
    assert {each["dst_qp"] - each["src_qp"] for each in entry["streams"]} == {0x100}


def test_a_chance_pairing_at_a_late_start_gives_way_to_the_ports(tmp_path):
    entry = without(tmp_path, constructed_file("healthy-two-thirds-missed"), range(2858))
    whole = constructed("healthy-two-thirds-missed")
    assert entry["health"] == "healthy"
    pairs = [{(s["src"], s["dst"], s["dst_qp"], s["src_qp"]) for s in each["streams"]}
             for each in (entry, whole)]
    assert pairs[0] == pairs[1]


@pytest.mark.parametrize("seed", range(8))
def test_a_late_start_pairs_qps_by_their_ports(seed, tmp_path):
    records = list(busy_qps(seed, count=600))
    # Responses trail their requests here, so that some come before any request of their QP.
    records[1::2] = records[:8][1::2] + records[1:-8:2]
    times = [each[:8] for each in busy_qps(seed, count=600)]
    entry = analyze(tmp_path, [time + each[8:] for time, each in zip(times, records)][400:])
    assert {each["dst_qp"] - each["src_qp"] for each in entry["streams"]} == {0x100}


@pytest.mark.parametrize("wait", [16.4, 65.5, 262])
def test_a_short_timer_without_ip_ids_is_no_mirror(wait, tmp_path):
    entry = analyze(tmp_path, [roce(attempt * wait + psn / 4, 1, 50_000, SEND, 0x200, psn)
                               for attempt in range(8) for psn in range(4)])
    assert alarms(entry) == {"no-response", "ack-timeout"}


@pytest.mark.parametrize("name, frame", [
    ("fpga-never-acknowledged", 8), ("gives-up-under-load", 800)])
def test_a_missed_original_in_a_silence_is_no_loss(name, frame, tmp_path):
    assert alarms(without(tmp_path, constructed_file(name), {frame})) == alarms(constructed(name))


@pytest.mark.parametrize("frame", [36, 44, 52])
def test_a_missed_retry_ends_no_black_hole_and_changes_no_timeout(frame, tmp_path):
    entry = without(tmp_path, LAB / "blackhole-4791-return.receiver.pcap", {frame})
    assert alarms(entry) == {"no-response", "ack-timeout"}
    assert findings_of(entry, "ack-timeout")[0]["evidence"]["timeout_exponent"] == 14


def test_a_capture_that_ends_in_a_retry_on_a_lossy_path_shows_no_dead_peer(tmp_path):
    assert "no-response" not in alarms(
        without(tmp_path, LAB / "loss-storm.sender.pcap", range(758, 10_000)))


def test_a_missed_resume_is_no_ignored_pause(tmp_path):
    path = constructed_file("fixed-port-with-pauses")
    resumes = [frame for frame, each in enumerate(Capture(path).records, 1)
               if each[28:30] == b"\x88\x08" and not any(each[34:50])]
    for frame in resumes[::4]:
        assert not alarms(without(tmp_path, path, {frame}))


def test_a_silence_too_short_for_a_finding_is_no_all_clear(tmp_path):
    records = list(busy_qps(1, 1000, count=400))
    silent = [roce(800 + step, 1, 50_000, SEND, 0x300, step) for step in range(40)]
    silent.insert(1, roce(800.5, 2, 50_000, ACK, 0x400, 0))
    for end, health in ((850, "healthy"), (1000, "unproven")):
        last = pcap_record(end * 1000, bytes(12) + b"\x08\x06" + bytes(46))
        assert analyze(tmp_path, [*records, *silent, last])["health"] == health


@pytest.mark.parametrize("seconds", [0, 1_900_000_000, 2**32 - 1])
@pytest.mark.parametrize("name", ["loss-storm.sender", "blackhole-4791.sender", "rc-write.sender"])
def test_one_stray_timestamp_changes_nothing(name, seconds, tmp_path):
    capture = Capture(LAB / f"{name}.pcap")
    whole = report(LAB / f"{name}.pcap")
    records = list(capture.records)
    middle = len(records) // 2
    records[middle] = struct.pack("<I", seconds) + records[middle][4:]
    entry = report(capture.write(tmp_path / "x.pcap", records))
    assert (alarms(entry), entry["totals"]) == (alarms(whole), whole["totals"])
    assert [each["goodput_bps"] for each in entry["streams"]] == \
        pytest.approx([each["goodput_bps"] for each in whole["streams"]], rel=0.01)


@pytest.mark.parametrize("name, undelivered", [
    ("fpga-never-acknowledged", 16_384), ("gives-up-under-load", 32 * 4096),
    ("dead-peer-whole", 1952 * 4096), ("adaptive-tail-loss", 0), ("one-source-port", 0)])
def test_goodput_leaves_out_what_never_got_through(name, undelivered):
    streams = constructed(name)["streams"]
    assert sum(each["undelivered_bytes"] for each in streams) == undelivered
    for each in streams:
        assert each["goodput_bps"] * duration(each) / 8 == \
            pytest.approx(each["payload_bytes"] - each["undelivered_bytes"], rel=0.01)


def test_a_refused_write_has_no_goodput():
    refused = [each for each in constructed("path-mtus-differ")["streams"] if each["naks"]]
    assert [each["goodput_bps"] for each in refused] == [0, 0]


def test_a_hundred_links_each_get_their_own_pauses():
    streams = constructed("hundred-paused-links")["streams"]
    assert all(0.2 < each["paused_s"] / duration(each) < 0.8 for each in streams)


@pytest.mark.parametrize("name, words", [
    ("one-source-port", "A source port for each would spread them"),
    ("incast-priority-zero", "default class, priority 0, and no packet is marked CE"),
    ("incast-priority-zero", "CNPs do not show that ECN works")])
def test_the_default_text_says_what_matters(name, words):
    assert words in " ".join(run(constructed_file(name)).stdout.split())


@pytest.mark.parametrize("name, line, words", [
    ("one-source-port", "Do first", "Give each QP its own flow label or source port"),
    ("fixed-port-with-pauses", "Do first", "Give each QP its own flow label or source port"),
    ("incast-priority-zero", "What happened", "always before the capture point"),
    ("incast-priority-zero", "Do first", "give RoCE a class with PFC and ECN"),
    ("drops-despite-pauses", "What happened", "Packets were lost 4 times"),
    ("born-congested", "At fault", "The traffic class that the hosts are set to."),
    ("fpga-never-acknowledged", "Do first", "its QP exists, reached RTR and expects this PSN"),
    ("dead-peer-before-a-retry", "Impact", "It cost 591 µs of waiting."),
    ("dead-peer-one-retry", "Impact", "68.7 s of waiting, summed over its streams")])
def test_the_first_five_lines_say_what_matters(name, line, words):
    opening = run(constructed_file(name)).stdout.splitlines()[:5]
    assert words in dict(each.split(": ", 1) for each in opening)[line]


@needs_ns3
@pytest.mark.parametrize("name", [
    "lossy-irn.s1.spine", "lossy-irn.s1.receiver", "lossy-gbn.s3.receiver", "lossy-gbn.s3.spine"])
def test_no_loss_is_put_on_a_side_where_the_simulator_dropped_nothing(name):
    truth = NS3_TRUTH[f"{name}.pcap.gz"]["true_counts"]
    for side in ("before", "after"):
        placed = sum(each["evidence"].get(f"lost_{side}_tap", 0)
                     for each in findings_of(simulated(name), "packet-loss"))
        assert placed <= truth[f"data_dropped_{side}_tap"]


@needs_ns3
def test_one_wait_near_a_timeout_gives_no_exponent():
    timeouts = findings_of(simulated("lossy-irn.s1.receiver"), "ack-timeout")
    assert {each["evidence"]["timeout_exponent"] for each in timeouts} == {None}
