"""A seeded sweep: what is wrong with a capture must not change what is said of the network.

RDMASCOPE_FAULT_TRIES=50 gives the long form, and RDMASCOPE_FAULT_SEED other places.
"""
import json
import os
import random

import pytest
from capture_faults import Capture
from conftest import LAB, ROOT, run

TRIES = int(os.environ.get("RDMASCOPE_FAULT_TRIES", 2))
SEED = os.environ.get("RDMASCOPE_FAULT_SEED", "1")
RECORDINGS = sorted([*LAB.glob("*.pcap"), *(ROOT / "testdata/subnet/captures").glob("*.pcap.gz")])
ONE_FRAME = {"fatal-nak", "connection-failed", "iwarp-terminate", "bad-crc", "mtu-mismatch",
             "unreachable-lid"}
# Without its MPA start-up or the segment before it, a damaged FPDU cannot be found in the stream.
ACCEPTED_LOSSES = {"siw-crc-error": {"bad-crc"}}


def errors(entry):
    return {finding["rule"] for finding in entry["findings"] if finding["severity"] == "error"}


def shown_only_by(frame, entry):
    """A refusal, a damaged packet or a port state is one frame, which nothing can replace."""
    cited = any(frame in (each["first_frame"], each["last_frame"]) for each in entry["findings"])
    return ONE_FRAME if cited else set()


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
