"""A seeded sweep: what is wrong with a capture must not change what is said of the network.

RDMASCOPE_FAULT_TRIES=50 gives the long form, and RDMASCOPE_FAULT_SEED other places.
"""
import json
import os
import random

import pytest
from capture_faults import Capture, snapped
from conftest import LAB, ROOT, report, run
from constructed_support import constructed_file

TRIES = int(os.environ.get("RDMASCOPE_FAULT_TRIES", 2))
SEED = os.environ.get("RDMASCOPE_FAULT_SEED", "1")
SUBNET = ROOT / "testdata/subnet/captures"
RECORDINGS = sorted([*LAB.glob("*.pcap"), *SUBNET.glob("*.pcap.gz")])
ONE_FRAME = {"fatal-nak", "connection-failed", "iwarp-terminate", "bad-crc", "mtu-mismatch",
             "unreachable-lid", "routing-loop", "invalid-lid", "duplicate-lid"}
REFUSALS = ("cm-reject", "nak-remote-access", "path-mtu-mismatch", "send-too-long", "siw-reject",
            "siw-terminate")
# Without its MPA start-up or the segment before it, a damaged FPDU cannot be found in the stream.
ACCEPTED_LOSSES = {"siw-crc-error": {"bad-crc"}}


def errors(entry):
    return {finding["rule"] for finding in entry["findings"] if finding["severity"] == "error"}


def ends_of(finding):
    return {finding["first_frame"], finding["last_frame"]}


def shown_only_by(frame, entry):
    """A refusal, a damaged packet or a port state is one frame, which nothing can replace."""
    findings = entry["findings"]
    citing = {each["id"] for each in findings if frame in {*ends_of(each), *each["frames"]}}
    return {each["rule"] for each in findings
            if citing & {each["id"], *each["caused_by"]}} & ONE_FRAME


@pytest.mark.parametrize("recording", RECORDINGS, ids=lambda path: path.name)
def test_a_faulty_capture_gains_no_error_and_one_frame_takes_none_away(recording, tmp_path):
    capture = Capture(recording)
    if len(capture.records) < 2:
        pytest.skip("there is nothing to leave out")
    cases = {capture.write(tmp_path / f"{kind}-{at}.pcap", records): kind for kind, at, records
             in capture.spoilt(random.Random(SEED + recording.name), TRIES)}
    result = run("--format", "json", "--jobs", 1, recording, *cases)
    entries = {entry["path"]: entry for entry in json.loads(result.stdout)["captures"]}
    whole = entries[str(recording)]
    wrong = []
    for path, kind in cases.items():
        entry = entries[str(path)]
        gained = errors(entry) - errors(whole)
        lost = set()
        if kind == "frame-missed":
            frame = int(path.stem.split("-")[-1])
            lost = errors(whole) - errors(entry) - shown_only_by(frame, whole)
            lost -= ACCEPTED_LOSSES.get(recording.name.split(".")[0], set())
        if entry["totals"]["rdma_packets"] == 0:
            gained.discard("no-rdma-traffic")
        if kind == "early-end" and any(each["rule"] == "outage" for each in whole["findings"]):
            gained.discard("no-response")
        wrong += [f"{path.stem} gains {rule}" for rule in gained]
        wrong += [f"{path.stem} loses {rule}" for rule in lost]
        path.unlink()
    assert not wrong, "; ".join(wrong)


def test_no_one_frame_hides_a_silence_with_a_very_short_timer(tmp_path):
    capture = Capture(constructed_file("fpga-never-acknowledged"))
    records = capture.records
    paths = [capture.write(tmp_path / f"{at}.pcap", records[:at] + records[at + 1:])
             for at in range(len(records))]
    entries = json.loads(run("--format", "json", *paths).stdout)["captures"]
    assert [each["path"] for each in entries if errors(each) != {"no-response"}] == []


def test_an_mpa_request_whose_reply_is_out_of_sight_proves_nothing():
    entry = report(LAB / "siw-reject.sender.pcap", "--filter", "src 192.0.2.1")
    assert entry["health"] == "unproven"


def test_a_missed_answer_in_a_renumbering_is_no_duplicate_lid(tmp_path):
    capture = Capture(SUBNET / "13-renumbered.pcap.gz")
    rest = capture.records[:1218] + capture.records[1219:]
    assert errors(report(capture.write(tmp_path / "x.pcap", rest))) == set()


def test_tables_are_not_judged_where_the_writes_to_far_switches_are_cut(tmp_path):
    capture = Capture(SUBNET / "11-ring.pcap.gz")
    entry = report(capture.write(tmp_path / "x.pcap",
                                 [snapped(each, 177) for each in capture.records]))
    assert errors(entry) == set()
    assert "unreachable-lid" in {each["rule"] for each in entry["inconclusive"]}


@pytest.mark.parametrize("recording", [
    path for path in RECORDINGS if path.name.startswith(REFUSALS)], ids=lambda path: path.name)
def test_a_missed_refusal_leaves_no_all_clear(recording, tmp_path):
    capture = Capture(recording)
    refusals = [each for each in report(recording)["findings"] if each["rule"] in ONE_FRAME]
    assert refusals
    for frame in set().union(*map(ends_of, refusals)):
        rest = capture.records[:frame - 1] + capture.records[frame:]
        assert report(capture.write(tmp_path / "x.pcap", rest))["health"] != "healthy", frame
