"""The fabric rules on real recordings, and the flow-control decoders against scapy and tshark."""
import subprocess

import pytest
from conftest import LAB, LAB_TRUTH, PUBLIC, alarms, decoded, findings_of, needs_public, report, run
from report_support import PCAP_HEADER, pcap_record
from scapy.contrib.mac_control import MACControlClassBasedFlowControl
from scapy.layers.l2 import Ether
from scapy.utils import wrpcap


def checklist(entry):
    return {line["id"]: line["result"] for line in entry["checklist"]}


def test_recorded_marks_without_cnps():
    name = "ecn-ce-no-cnp.receiver.pcap"
    marks = LAB_TRUTH["ecn-ce-no-cnp"]["files"][name]["tshark"]["from_sender"]["ecn"]["3"]
    entry = report(LAB / name)
    assert alarms(entry) == {"missing-cnp"}
    assert findings_of(entry, "missing-cnp")[0]["evidence"]["ce_packets"] == marks
    assert checklist(entry)["ecn-marks"] == "pass"
    assert checklist(entry)["cnps-return"] == "fail"
    assert checklist(entry)["pfc-last-resort"] == "cannot-tell"
    assert not alarms(report(LAB / "ecn-ce-no-cnp.sender.pcap"))


@pytest.mark.parametrize("tap", ["sender", "receiver"])
def test_recorded_queue_shared_with_tcp_leads_the_report(tap):
    entry = report(LAB / f"shared-queue-with-tcp.{tap}.pcap")
    assert entry["findings"][0]["rule"] == "shared-priority"
    assert 0 in findings_of(entry, "packet-loss")[0]["caused_by"]


@pytest.mark.parametrize("name", ["dscp-rewritten.sender", "dscp-rewritten.receiver",
                                  "priority-asymmetric.sender"])
def test_a_policy_drawn_from_a_good_recording_catches_a_bad_one(name, tmp_path):
    good, bad, policy = LAB / "rc-vlan-pcp3.sender.pcap", LAB / f"{name}.pcap", tmp_path / "p.toml"
    assert run("policy", good, "-o", policy).returncode == 0
    assert not report(good, "--policy", policy)["findings"]
    assert {f["severity"] for f in findings_of(report(bad), "priority-mismatch")} == {"note"}
    [finding] = findings_of(report(bad, "--policy", policy), "priority-mismatch")
    assert (finding["severity"], finding["evidence"]["dscp"]) == ("error", 0)


def test_pfc_fields(tmp_path):
    frame = Ether(src="02:00:00:00:00:01", dst="01:80:c2:00:00:01") / \
        MACControlClassBasedFlowControl(c3_enabled=1, c3_pause_time=65535, c4_enabled=1,
                                        c5_pause_time=7)
    wrpcap(str(tmp_path / "pfc.pcap"), [frame])
    [fields] = decoded(tmp_path / "pfc.pcap")
    assert fields["rdma.pfc.priority"] == [3, 4]
    assert fields["rdma.pfc.quanta"] == [65535, 0]
    [pause] = report(tmp_path / "pfc.pcap", "--link-speed", "100G")["pauses"]
    assert pause["paused_s"] == pytest.approx(65535 * 512 / 100e9, rel=1e-4)


@needs_public
def test_public_pause_and_cnp():
    capture = PUBLIC / "pause-8023x-wiki.pcap"
    assert [fields["rdma.pause.quanta"] for fields in decoded(capture)] == [0, 65535]
    assert alarms(report(capture)) == {"global-pause"}
    entry = report(PUBLIC / "hex-rocev2-cnp-connectx4lx.pcap")
    assert not alarms(entry)
    assert [(row["dscp"], row["cnp_packets"]) for row in entry["classes"]] == [(48, 1)]


@needs_public
def test_public_dcbx_agrees_with_tshark(tmp_path):
    capture = tmp_path / "dcbx.pcap"
    subprocess.run(["mergecap", "-a", "-F", "pcap", "-w", capture,
                    *sorted(PUBLIC.glob("lldp-dcbx-*.pcap"))], check=True)
    names = [f"lldp.dcbx.feature.{name}{i}"
             for name in ("pfc.prio", "pg.pgid_prio", "pg.per") for i in range(8)]
    names += ["lldp.dcbx.ieee.app.prio", "lldp.dcbx.feature.app.proto"]
    lines = subprocess.run(["tshark", "-r", capture, "-T", "fields", "-E", "occurrence=f",
                            *(f"-e{name}" for name in names)],
                           check=True, capture_output=True, text=True).stdout.splitlines()

    def first(fields, name):
        value = fields.get(f"rdma.dcbx.{name}")
        return value[0] if isinstance(value, list) else value

    ours = {fields["frame"]: fields for fields in decoded(capture)}
    compared = set()
    for frame, line in enumerate(lines, 1):
        cells, fields = line.split("\t"), ours.get(frame, {})
        bits = sum(1 << i for i in range(8) if cells[i] in ("1", "True"))
        theirs = {"pfc.enabled": bits if cells[0] else None,
                  "ets.classes": ",".join(cells[8:16]) if cells[8] else None,
                  "ets.percent": ",".join(cells[16:24]) if cells[16] else None,
                  "app.priority": int(cells[24], 0) if cells[24] else None,
                  "app.value": int(cells[25], 0) if cells[25] else None}
        assert {name: first(fields, name) for name in theirs} == theirs, frame
        compared |= {name for name, value in theirs.items() if value is not None}
    assert len(compared) == 5


def test_pauses_whose_timers_another_clock_runs_out_are_still_reported(tmp_path):
    """The requests have a rhythm, but at no speed does one refresh the one before."""
    pause = bytes.fromhex("0180c2000001 020000000001 8808 0101 0008" + "0000" * 3 + "ffff")
    other = bytes.fromhex("ffffffffffff 020000000002 0806")
    path = tmp_path / "two-clocks.pcap"
    path.write_bytes(PCAP_HEADER + b"".join(
        pcap_record(index * 10**6, pause.ljust(60, b"\0")) +
        pcap_record((index + 1) * 2 * 10**9, other.ljust(60, b"\0")) for index in range(20)))
    assert report(path)["totals"]["pfc_frames"] == 20
