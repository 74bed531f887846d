"""Only a healthy capture says that nothing is wrong, and the others say why not."""
import json
import re
import struct
import subprocess
from xml.etree import ElementTree

import pytest
from conftest import LAB, PUBLIC, ROOT, alarms, findings_of, needs_public, report, run
from constructed_support import (CASES, NS3_TRUTH, constructed, constructed_file, needs_ns3,
                                 simulated, wrong_rules)
from report_support import HEALTHY, PCAP_HEADER, STORM, pcap_record
from scapy.contrib.mac_control import MACControlClassBasedFlowControl
from scapy.layers.l2 import Ether

ALL_CLEAR = re.compile("Nothing is wrong|No fault found")
SHARES = ["sending_s", "idle_s", "nak_recovery_s", "timeout_s", "rnr_wait_s", "paused_s"]
PAUSED = constructed_file("fixed-port-with-pauses")
UNDECODED = constructed_file("sflow")
SWITCH = 0xfe


def reasons(entry):
    return " ".join(reason["reason"] for reason in entry["health_reasons"])


def checklist(entry):
    return {line["id"]: line["result"] for line in entry["checklist"]}


def mac(host):
    return bytes([2, 0, 0, 0, 0, host])


def roce(src, dst, opcode, psn, tos=106, ttl=64, syndrome=0):
    """The headers of a SEND Only of 1,024 bytes, an ACK or a CNP, and its length on the wire."""
    extra = {0x11: struct.pack(">I", syndrome << 24 | psn + 1), 0x81: bytes(16)}.get(opcode, b"")
    length = 24 + (len(extra) or 1024)
    return (mac(dst) + mac(src) + b"\x08\x00"
            + struct.pack(">BBHHHBBH8B", 0x45, tos, 20 + length, psn, 0x4000, ttl, 17, 0,
                          10, 0, 0, src, 10, 0, 0, dst)
            + struct.pack(">HHHH" "BBHII", 49152, 4791, length, 0, opcode, 0, 0xffff,
                          0x10 + dst, psn)
            + extra), 34 + length


def transfer(src, dst, times, answered=True, ack_ttl=64, **marking):
    """A packet at each of the times, which are in microseconds, and its ACK."""
    frames = [(time, *roce(src, dst, 4, psn, **marking)) for psn, time in enumerate(times)]
    return frames + [(time + 0.05, *roce(dst, src, 0x11, psn, ttl=ack_ttl))
                     for psn, time in enumerate(times) if answered]


def pauses(host, starts, length, priority=3):
    def frame(quanta):
        fields = {f"c{priority}_enabled": 1, f"c{priority}_pause_time": quanta}
        return bytes(Ether(src=mac(host).hex(":"), dst="01:80:c2:00:00:01")
                     / MACControlClassBasedFlowControl(**fields))
    stop, resume = frame(0xffff), frame(0)
    return [(start, stop, 60) for start in starts] + [(s + length, resume, 60) for s in starts]


def dcbx(host, priorities):
    """An LLDP frame with IEEE PFC settings, from a port that is not willing."""
    bits = sum(1 << priority for priority in priorities)
    return [(0, bytes.fromhex("0180c200000e") + mac(host) + b"\x88\xcc\x02\x07\x04" + mac(host)
             + bytes.fromhex("0402053106020078")
             + bytes.fromhex("fe060080c20b08") + bytes([bits, 0, 0]), None)]


@pytest.fixture
def analyze(tmp_path):
    def analyze(frames, *options):
        records = [pcap_record(round(time * 1000), frame, length)
                   for time, frame, length in sorted(frames, key=lambda frame: frame[0])]
        (tmp_path / "made.pcap").write_bytes(PCAP_HEADER + b"".join(records))
        return report(tmp_path / "made.pcap", *options)
    return analyze


def between_pauses(rounds):
    """The times of packets that leave room for a pause from 40 to 100 of each 100 microseconds."""
    return [100 * n + offset for n in range(rounds) for offset in range(1, 40, 4)]


@pytest.mark.parametrize("format", ["text", "markdown", "html", "junit", "json"])
def test_every_format_opens_with_the_health(format):
    def opening(capture):
        return " ".join(run(capture, "--format", format).stdout.split())
    assert "Nothing is wrong" in opening(HEALTHY)
    for capture, verdict, why in [(PAUSED, "Traffic was held up", "paused priority 3 for 51%"),
                                  (UNDECODED, "Health is unproven", "shows only a sample")]:
        text = opening(capture)
        assert verdict in text and why in text and not ALL_CLEAR.search(text)


def test_a_fleet_and_its_merged_report_count_each_health(tmp_path):
    stored = tmp_path / "fleet.json"
    fleet = run(HEALTHY, PAUSED, UNDECODED, STORM, "--json", stored).stdout
    assert fleet.endswith("4 captures: 1 with errors, 1 unproven, 1 held up and 1 with no fault.\n")
    assert run("merge", stored).stdout == fleet
    suites = ElementTree.fromstring(run("merge", stored, "--format", "junit").stdout)
    assert [each.get("value") for each in suites.iterfind(".//property[@name='health']")] == \
        ["healthy", "held-up", "unproven", "faulty"]


def test_an_accepted_fault_is_still_a_fault(tmp_path):
    run(STORM, "--json", tmp_path / "known.json")
    entry = report(STORM, "--baseline", tmp_path / "known.json")
    assert (entry["health"], entry["all_clear"]) == ("faulty", None)
    assert entry["verdict"].startswith("No new fault found")


def test_a_released_all_clear_is_dropped_where_its_figures_belie_it(tmp_path):
    released = json.loads((ROOT / "testdata" / "released" / "compared.json").read_text())
    clear = next(entry for entry in released["captures"] if entry.get("all_clear"))
    released["captures"] = [clear, {**clear, "path": "paused.pcap", "pauses": [
        {"paused_percent": 64.0, "longest_s": 0.0001, "link_speed_source": "given"}]}]
    (tmp_path / "old.json").write_text(json.dumps(released))
    merged = json.loads(run("merge", tmp_path / "old.json", "--format", "json").stdout)["captures"]
    assert [(entry["health"], entry["all_clear"]) for entry in merged] == \
        [("healthy", clear["all_clear"]), ("held-up", None)]


@pytest.mark.parametrize("name", ["sflow", "mrc-nacks"])
def test_counted_frames_beside_healthy_traffic_leave_a_doubt(name):
    entry = report("--join", HEALTHY, constructed_file(name))
    assert entry["health"] != "healthy" and entry["all_clear"] is None
    assert re.search("only a sample|PSNs are not followed", reasons(entry))


def test_ordinary_other_traffic_hides_nothing(analyze):
    arp = [(time, mac(2) + mac(1) + b"\x08\x06" + bytes(46), 60) for time in range(50)]
    macsec = [(time, mac(2) + mac(1) + b"\x88\xe5" + bytes(46), 60) for time in range(50)]
    data = transfer(1, 2, range(20))
    assert analyze(data + arp)["health"] == analyze(data + macsec[:2])["health"] == "healthy"
    assert "50 of 90 frames (56%) could not be looked into" in reasons(analyze(data + macsec))


def test_one_direction_proves_nothing_but_data_in_flight_is_no_doubt(analyze):
    entry = analyze(transfer(1, 2, range(20), answered=False))
    assert entry["health"] == "unproven" and "10.0.0.1 → 10.0.0.2" in reasons(entry)
    last = transfer(3, 4, [19.04], answered=False)
    assert analyze(transfer(1, 2, range(20)) + last)["health"] == "healthy"


def test_line_rate_is_judged_against_the_link(analyze):
    # With its preamble, FCS and gap, a frame takes 0.885 microseconds at 10 Gb/s.
    frames = transfer(1, 2, [0.89 * n for n in range(1500)])
    assert "fills a 10 Gb/s link" in reasons(analyze(frames))
    assert analyze(frames, "--link-speed", "10G")["health"] == "held-up"
    assert analyze(frames, "--link-speed", "100G")["health"] == "healthy"


@pytest.mark.parametrize("rounds", [20, 500])
def test_paused_time_goes_to_the_paused_link_and_direction_only(analyze, rounds):
    steady = range(0, 100 * rounds, 25)
    entry = analyze(transfer(1, 2, between_pauses(rounds)) + transfer(3, 4, steady)
                    + pauses(2, range(40, 100 * rounds, 100), 60), "--link-speed", "100G")
    by_sender = {stream["src"]: stream for stream in entry["streams"]}
    assert by_sender["10.0.0.1"]["paused_s"] == pytest.approx((rounds - 1) * 60e-6, rel=0.002)
    assert by_sender["10.0.0.3"]["paused_s"] == 0
    for stream in entry["streams"]:
        assert sum(stream[share] for share in SHARES) == \
            pytest.approx(stream["last_time_s"] - stream["first_time_s"])
    assert "pause-ignored" not in alarms(entry)
    assert checklist(entry)["lossless-priority"] == "cannot-tell"


def test_a_pause_from_an_unknown_mac_holds_only_the_data_that_stops(analyze):
    entry = analyze(transfer(1, 2, between_pauses(8)) + transfer(3, 4, range(0, 800, 5))
                    + pauses(SWITCH, range(40, 800, 100), 60))
    assert {stream["src"] for stream in entry["streams"] if stream["paused_s"]} == {"10.0.0.1"}


def test_one_way_data_that_runs_through_a_pause_from_an_unknown_mac(analyze):
    entry = analyze(transfer(1, 2, range(0, 2000, 5), answered=False, tos=104)
                    + pauses(SWITCH, range(40, 2000, 100), 60))
    assert (entry["health"], alarms(entry)) == ("unproven", set())
    assert "either ignores the pauses or travels the same way" in reasons(entry)
    assert entry["streams"][0]["paused_s"] == 0


def test_a_receiver_that_pauses_holds_all_its_senders():
    streams = constructed("receiver-pauses-200ms")["streams"]
    assert len(streams) == 4
    for stream in streams:
        assert stream["paused_s"] == pytest.approx(0.2, rel=0.01)


def test_a_hundred_links_each_obey_their_own_pauses():
    entry = constructed("hundred-paused-links")
    assert (entry["health"], entry["findings"]) == ("held-up", [])


@pytest.mark.parametrize("name, words", [
    ("fixed-port-with-pauses", "use UDP source port 49152 and so hash to one link, which may be"),
    ("fpga-stops-after-one", "If the job hangs, look at 192.0.2.1 first."),
    ("drops-despite-pauses", "The sender obeys the 24 pauses from 00:00:5e:00:53:fe within 1."),
    ("born-congested", "no switch made these marks. Priority 3 seems to be typed as the ToS"),
    ("pauses-lossy-priority", "but the policy makes only priority 3 and 4 lossless")])
def test_a_constructed_case_says_what_it_should(name, words):
    assert wrong_rules(name) == [], CASES[name]["should_say"]
    assert words in json.dumps(constructed(name))


@pytest.mark.parametrize("name", ["slow-restart-cnps", "incast-priority-zero"])
def test_cnps_that_come_with_naks_prove_nothing(name):
    results = checklist(constructed(name))
    assert "pass" not in [results[line] for line in ("ecn-marks", "cnps-return", "senders-react")]


def test_cnps_that_come_with_naks_do_not_excuse_pauses_without_marks(analyze):
    frames = transfer(1, 2, between_pauses(12)) + pauses(2, range(40, 1200, 100), 60)
    cnp, nak = (1.2, *roce(2, 1, 0x81, 0, tos=194)), (1.1, *roce(2, 1, 0x11, 1, syndrome=0x60))
    assert "pause-without-ecn" not in alarms(analyze([*frames, cnp]))
    assert "pause-without-ecn" in alarms(analyze([*frames, cnp, nak]))


def test_a_missing_cnp_is_as_sure_as_the_view_of_the_return_path(analyze):
    times = range(0, 4000, 50)
    for ack_ttl, confidence in [(64, "high"), (62, "medium")]:
        entry = analyze(transfer(1, 2, times, tos=107, ack_ttl=ack_ttl))
        assert [each["confidence"] for each in findings_of(entry, "missing-cnp")] == [confidence]
    acks_stop = transfer(1, 2, times, tos=107)[:len(times) + 2]
    assert "missing-cnp" in [check["rule"] for check in analyze(acks_stop)["inconclusive"]]


def test_a_pause_is_unexpected_only_where_something_calls_its_priority_lossy(analyze):
    def unexpected(frames):
        return [(each["priority"], each["confidence"])
                for each in findings_of(analyze(frames), "unexpected-pause")]
    frames = pauses(SWITCH, [10], 5, priority=0) + pauses(SWITCH, [10], 5)
    assert unexpected(frames) == unexpected(dcbx(SWITCH, [0, 3]) + frames) == []
    assert unexpected(dcbx(SWITCH, [3]) + frames) == [(0, "high")]
    assert unexpected(dcbx(1, [3]) + frames) == [(0, "medium")]


def test_lab_recordings_without_a_fault_are_healthy():
    result = run(*LAB.glob("rc-*.sender.pcap"), "--format", "json")
    entries = [entry for entry in json.loads(result.stdout)["captures"] if not alarms(entry)]
    assert len(entries) > 5
    assert [entry["path"] for entry in entries if entry["health"] != "healthy"] == []


@needs_public
def test_public_captures_without_a_fault_are_nearly_all_healthy():
    entries = json.loads(run(*PUBLIC.glob("*.pcap"), "--format", "json").stdout)["captures"]
    calm = [entry["health"] for entry in entries if not alarms(entry)]
    assert calm.count("healthy") >= 0.85 * len(calm)


@needs_public
@pytest.mark.parametrize("name", ["cm-send-dscp-by-host", "16qp-bidir-sampled"])
def test_hosts_that_differ_in_dscp(name):
    entry = report(PUBLIC.parent / "public-extra" / f"rocev2-mlx-{name}.pcap")
    [finding] = findings_of(entry, "priority-mismatch")
    assert finding["subject"].startswith("172.17.242.47")
    assert "carries DSCP 26. The hosts are set up differently" in finding["summary"]


@needs_ns3
@pytest.mark.parametrize("name", ["no-cnp.s2.spine", "ignore-cnp-all.s1.spine", "timely.s1.spine",
                                  "victim-dcqcn.s2.spine", "victim-pfc.s1.sender"])
def test_paused_time_agrees_with_a_third_partys_simulator(name):
    truth, entry = NS3_TRUTH[f"{name}.pcap.gz"]["true_counts"], simulated(name)
    assert max(stream["paused_s"] for stream in entry["streams"]) == \
        pytest.approx(truth["paused_s"], rel=0.05)
    assert entry["health"] != "healthy"


@needs_ns3
def test_simulated_causes_are_not_guessed():
    assert "cnp-ignored" not in alarms(simulated("short-pause-overflow.s1.spine"))
    assert checklist(simulated("link-error-1e-4.s1.receiver"))["ecn-marks"] == "cannot-tell"
    assert checklist(simulated("no-cnp.s2.sender"))["ecn-marks"] == "cannot-tell"
    assert not alarms(simulated("timely.s1.sender"))
    assert simulated("ecmp-collision.s1.sender")["health"] == "held-up"
    assert "fills" not in reasons(simulated("ecmp-collision.s1.sender"))
    assert simulated("ignore-cnp-one.s1.honest-sender")["health"] == "held-up"
    assert "look at the hosts" not in simulated("victim-pfc.s1.receiver")["all_clear"]


@pytest.mark.parametrize("name, result", [("every-icrc-wrong", "cannot-tell"),
                                          ("hop-limit-one", "cannot-tell"),
                                          ("leaves-never-arrives", "fail")])
def test_the_port_is_not_blamed_for_requests_that_would_fail_on_any(name, result):
    assert checklist(constructed(name))["udp-4791"] == result


@pytest.mark.parametrize("wrapped", [True, False])
def test_rdma_is_not_denied_in_frames_that_cannot_be_looked_into(analyze, wrapped):
    ethertype = b"\x88\xb5" if wrapped else b"\x08\x06"
    frames = [(time, mac(2) + mac(1) + ethertype + bytes(1000), None) for time in range(5)]
    finding, = findings_of(analyze(frames), "no-rdma-traffic")
    assert ("There is no RDMA" in finding["summary"]) != wrapped
    assert ("may hold RDMA" in finding["summary"]) == wrapped


def test_a_share_of_less_than_the_whole_capture_says_so():
    assert "of the time that it was in use" in reasons(constructed("hundred-paused-links"))
    assert "in use" not in reasons(constructed("fixed-port-with-pauses"))


def test_an_outage_before_the_tap_is_not_put_down_to_the_application_alone():
    assert "never arrive" in report(LAB / "link-outage.receiver.pcap")["all_clear"]


@needs_ns3
def test_a_short_storm_is_not_given_the_naks_of_the_whole_capture():
    storm, = findings_of(simulated("spray-irn.s2.receiver"), "retransmission-storm")
    assert "rewinds after" not in storm["summary"]
    assert "The whole capture has" in storm["summary"]


def test_answers_to_other_qps_at_a_spine_are_not_paired_by_nearness(analyze):
    def on_qp(qp, port, frame, length):
        return (frame[:34] + struct.pack(">H", port) + frame[36:46] + struct.pack(">I", qp)
                + frame[50:], length)

    # Each ACK is for a QP whose requests take another path, 500 PSNs from one that is seen.
    frames = []
    for step in range(8):
        for qp in range(40):
            time, psn = 100 * step + qp, 1500 * qp + step
            frames.append((time, *on_qp(0x100 + qp, 50000 + qp, *roce(1, 2, 4, psn))))
            frames.append((time + 50, *on_qp(0x200 + qp, 51000 + qp, *roce(2, 1, 0x11, psn + 500))))
    entry = analyze(frames)
    assert len(entry["streams"]) == 40
    assert [stream["src_qp"] for stream in entry["streams"]] == [None] * 40
    assert not findings_of(entry, "capture-drops")


@pytest.mark.parametrize("snap_length", [66, 86, 93])
def test_a_snap_length_that_hides_a_slow_handshake_gives_no_all_clear(tmp_path, snap_length):
    cut = tmp_path / "cut.pcap"
    subprocess.run(["editcap", "-s", str(snap_length), constructed_file("slow-connect"), cut],
                   check=True)
    entry = report(cut)
    assert entry["health"] == "unproven" and "snap length" in str(entry["health_reasons"])
