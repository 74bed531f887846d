"""`watch` on faults whose findings change their shape, and on storage and jobs, across windows."""
import pytest
from watch_support import Connection, events_of, only, pcap, story
from watch_traffic import (bystanders, chatter, job_traffic, later_by, lossy_fabric,
                           storage_traffic)

# The first window of this length ends 5 s after the first frame, unless something is waiting.
WINDOW = ("--window", "4")
WINDOW_END = 5
SURROUNDINGS = pytest.mark.parametrize("others", [bystanders, chatter])


def raised(events, rule):
    return [event for event in only(events, "raised") if event["finding"]["rule"] == rule]


def culprits_at_the_end(events, rule):
    last = {event["key"]: event["finding"] for event in events
            if "finding" in event and event["finding"]["rule"] == rule}
    return sorted(finding["culprit"]["hosts"] for finding in last.values())


@pytest.mark.parametrize("window", ["12", "60"])
def test_a_bad_link_is_one_incident_while_its_group_grows(window, tmp_path):
    frames = lossy_fabric(6, 45, lambda src, dst, second: 0.12 * (dst == 3))
    events, _ = events_of(pcap(frames), "--window", window, "--keep", tmp_path)
    assert story(events) == [("raised", "packet-loss")]
    told = [event for event in events if "finding" in event]
    assert {event["key"] for event in events} == {event["finding"]["key"] for event in told}
    assert told[0]["report_key"] == told[0]["key"] != told[-1]["report_key"]
    assert told[-1]["report_key"] == "packet-loss/culprit=10.0.0.3"
    assert [event["shows_finding"] for event in only(events, "saved")] == [True]


def test_loss_everywhere_is_not_raised_again_by_the_first_pairs_of_a_new_window():
    events, _ = events_of(pcap(lossy_fabric(6, 45, lambda *_: 0.03)), "--window", "12")
    assert story(events) == [("raised", "packet-loss")]


def test_a_second_bad_link_is_a_second_incident():
    frames = lossy_fabric(8, 30,
                          lambda src, dst, at: 0.2 * (dst == 3) + 0.3 * (src == 5 and at > 9))
    events, _ = events_of(pcap(frames), "--window", "12")
    assert len(raised(events, "packet-loss")) == 2
    assert culprits_at_the_end(events, "packet-loss") == [["10.0.0.3"], ["10.0.0.5"]]


def test_a_dead_host_is_one_incident_of_each_rule_as_peer_after_peer_notices():
    frames = bystanders(60)
    for index in range(5):
        peer = Connection(2 + index, 1, 0x200 + index)
        frames += peer.healthy(0, 3 + 2 * index, 0.25) + peer.unanswered(3 + 2 * index, retries=4)
    events, _ = events_of(pcap(frames), "--window", "10")
    assert [event["finding"]["rule"] for event in only(events, "raised")] == [
        "unanswered-requests", "ack-timeout", "no-response"]
    assert culprits_at_the_end(events, "no-response") == [["10.0.0.1"]]


def test_a_slow_disk_is_one_incident_and_a_sound_one_is_none():
    assert events_of(pcap(storage_traffic(150)), *WINDOW)[0] == []
    frames = storage_traffic(150, lambda number: {"disk": 3 * 10**8} if number % 10 == 9 else {})
    events, _ = events_of(pcap(frames), *WINDOW)
    assert story(events) == [("raised", "storage-slow")]
    assert culprits_at_the_end(events, "storage-slow") == [["10.0.0.2"]]


@SURROUNDINGS
@pytest.mark.parametrize("stalls_at", [30, 42, 48, 53])
def test_a_storage_stall_is_raised_once_wherever_a_window_ends(stalls_at, others):
    frames = storage_traffic(stalls_at + 1, lambda n: {"disk": None} if n == stalls_at else {}, 6)
    events, _ = events_of(pcap(frames + others(30)), "--window", "10")
    assert [event["finding"]["rule"] for event in only(events, "raised")] == ["storage-stall"]


def test_the_stall_of_a_connection_that_died_unseen_is_cleared_in_the_end():
    frames = storage_traffic(11, lambda number: {"disk": None} if number == 10 else {})
    events, _ = events_of(pcap(frames + bystanders(110)), "--window", "5")
    assert story(events) == [("raised", "storage-stall"), ("cleared", "storage-stall")]


@SURROUNDINGS
@pytest.mark.parametrize("before_the_end", [0.1, -0.0005, -0.1])
def test_a_hang_is_raised_once_wherever_a_window_ends(before_the_end, others, tmp_path):
    job = job_traffic(tmp_path, fault="stopped", culprit=2)
    frames = later_by(WINDOW_END - before_the_end - job[-1][0], job) + others(20)
    events, _ = events_of(pcap(frames), *WINDOW)
    assert story(events) == [("raised", "job-hang"), ("cleared", "job-hang")]
    assert culprits_at_the_end(events, "job-hang") == [["10.0.0.3"]]


def test_a_dead_rank_is_not_raised_again_when_its_streams_are_closed(tmp_path):
    frames = job_traffic(tmp_path, fault="dead", culprit=2) + bystanders(20)
    events, _ = events_of(pcap(frames), *WINDOW)
    assert sorted(event["finding"]["rule"] for event in only(events, "raised")) == [
        "ack-timeout", "job-hang", "no-response"]


@pytest.mark.parametrize("fault, expected", [
    ("none", []), ("slow-host", [("raised", "job-straggler"), ("cleared", "job-straggler")])])
def test_a_job_that_runs_on_into_the_next_window(fault, expected, tmp_path):
    job = job_traffic(tmp_path, fault=fault, culprit=2, collectives=9, compute=200_000)
    events, _ = events_of(pcap(later_by(3.5, job) + bystanders(20)), *WINDOW)
    assert story(events) == expected
