"""`rdmascope path` on the two-ended recordings, against the counters of the switch between them."""
import json
import subprocess

import pytest
from conftest import LAB, LAB_TRUTH, PUBLIC, findings_of, needs_public, report, run
from constructed_support import constructed

TWO_ENDED = sorted(name for name, truth in LAB_TRUTH.items() if len(truth["files"]) == 2)
# Their switch kept no count of RoCE drops alone.
UNCOUNTED = {"link-outage", "shared-queue-with-tcp"}


def ends(name):
    return LAB / f"{name}.sender.pcap", LAB / f"{name}.receiver.pcap"


def recorded_drops(name):
    """Toward the receiver, and toward the sender."""
    truth = LAB_TRUTH[name]
    if name in UNCOUNTED:
        sent, received = (truth["files"][end.name]["tshark"]["from_sender"] for end in ends(name))
        return [sent["roce_packets"] - received["roce_packets"], 0]
    drops = [sum(queue["drops"] for queue in (truth.get("switch_tc") or {}).get("qdiscs", [])), 0]
    for counter in truth.get("switch_nft", []):
        if counter["rule"].endswith(" drop"):
            drops["iifname eth1" in counter["rule"]] += counter["packets"]
    return drops


def both_ways(entry, key):
    (segment,) = entry["trace"]["segments"]
    return [segment["forward"][key], segment["reverse"][key]]


def path_rules(entry):
    return {finding["rule"] for finding in entry["findings"] if finding["rule"].startswith("path-")}


@pytest.mark.parametrize("name", TWO_ENDED)
def test_gives_the_recorded_drops_and_nothing_else(name):
    entry = report("path", *ends(name))
    drops = recorded_drops(name)
    assert both_ways(entry, "lost_packets") == drops
    assert sum(f["evidence"]["lost_packets"] for f in findings_of(entry, "path-loss")) == sum(drops)
    expected = {"dscp-rewritten": {"path-remark"}, "ecn-bleached": {"path-ecn-cleared"}}
    assert path_rules(entry) == expected.get(name, {"path-loss"} if any(drops) else set())


@pytest.mark.parametrize("name, key, counts", [
    ("dscp-rewritten", "remarked_packets", [48, 12]),
    ("ecn-bleached", "ecn_cleared_packets", [48, 0]),
    ("ecn-ce-no-cnp", "ce_marked_packets", [32, 0]),
    ("corrupt-payload", "corrupted_packets", [3, 0]),
])
def test_counts_what_the_switch_changed(name, key, counts):
    assert sum(counts) == LAB_TRUTH[name]["switch_nft"][0]["packets"]
    assert both_ways(report("path", *ends(name)), key) == counts


@pytest.mark.parametrize("name, hours", [("loss-storm", 1), ("dscp-rewritten", -1)])
def test_a_clock_an_hour_off_changes_only_the_offset(name, hours, tmp_path):
    sender, receiver = ends(name)
    shifted = tmp_path / "shifted.pcapng"
    subprocess.run(["editcap", "-t", str(hours * 3600), receiver, shifted], check=True)
    before, after = (report("path", sender, other)["trace"]["segments"][0]
                     for other in (receiver, shifted))
    assert after["clock_offset_s"] - before["clock_offset_s"] == pytest.approx(hours * 3600)
    assert (after["forward"], after["reverse"]) == (before["forward"], before["reverse"])


def test_the_files_may_come_in_either_order_and_through_a_pipe():
    sender, receiver = ends("dscp-rewritten")
    result = run("path", receiver, "-", input=sender.read_bytes(), text=False)
    assert result.stdout.count(b"\n  DSCP 26 became 0") == 2
    assert both_ways(report("path", *reversed(ends("loss-storm"))), "lost_packets") == [0, 130]


def test_damage_and_wrong_usage_name_the_file(tmp_path):
    sender, receiver = ends("loss-light")
    cut = tmp_path / "cut.pcap"
    cut.write_bytes(receiver.read_bytes()[:100_000])
    entry = report("path", sender, cut)
    assert str(cut) in findings_of(entry, "capture-damaged")[0]["summary"]
    assert both_ways(entry, "lost_packets") == [2, 0]

    for arguments, words in [([sender], "two or more"), ([sender, sender], "same capture"),
                             ([sender, tmp_path / "gone"], "gone: no such file")]:
        result = run("path", *arguments)
        assert result.returncode == 2 and words in result.stderr


@needs_public
def test_traffic_to_a_third_host_is_not_loss():
    entry = report("path", *(PUBLIC / f"rocev2-rxe-nccl-ring-node{n}.pcap" for n in (0, 1)))
    assert path_rules(entry) == set()
    assert min(both_ways(entry, "matched_packets")) > 0
    assert entry["trace"]["segments"][0]["off_path_packets"] > 0


def test_each_unreadable_point_is_reported_under_its_own_name(tmp_path):
    good, junk, absent = ends("loss-storm")[0], tmp_path / "junk.pcap", tmp_path / "absent.pcap"
    junk.write_text("this is not a capture, nor anything like one")
    for unreadable in ([junk], [junk, absent]):
        result = run("path", good, *unreadable, "-f", "json")
        entries = json.loads(result.stdout)["captures"]
        assert result.returncode == 2
        assert [entry["path"] for entry in entries] == list(map(str, unreadable))
        assert all(entry["error"].startswith(entry["path"]) for entry in entries)


def test_a_handshake_that_is_retried_and_never_arrives_is_lost_on_the_path():
    loss, = findings_of(constructed("leaves-never-arrives"), "path-loss")
    assert loss["evidence"]["lost_packets"] == 16
    assert loss["evidence"]["to"].endswith("receiver.pcap.gz")
    assert "only if that capture can see RDMA" in loss["summary"]
