"""Follow Stream against what the recorded program sent, and response times against `streams`."""
import itertools
import re
import string
import subprocess

import pytest
from conftest import LAB, LAB_TRUTH, report
from plugin_support import needs_plugin, tshark

pytestmark = needs_plugin

# testdata/lab/record/rdmaload.c repeats the alphabet through four regions of memory. It sends from
# the first, and READs from the third.
REGION = 256 * 1024


def memory(offset, length):
    alphabet = itertools.cycle(string.ascii_lowercase.encode())
    return bytes(itertools.islice(alphabet, offset % 26, offset % 26 + length))


def sent(capture):
    """The data of a scenario with one kind and size of message, by the sender's completions."""
    queue_pair = LAB_TRUTH[capture.split(".")[0]]["application"][0]["sender"]["qps"][0]
    (operation, done), = queue_pair["succeeded"].items()
    offset = 2 * REGION if operation == "read" else 0
    return memory(offset, done["bytes"] // done["messages"]) * done["messages"]


def followed(capture, *options):
    """A line of hex for each packet, indented if the responder sent it."""
    output = tshark().read(LAB / capture, "-q", *options, "-z", "follow,rdma,raw,0")
    return re.findall(r"^\t?[0-9a-f]+$", output, re.M)


def joined(lines):
    return bytes.fromhex("".join(lines))


@pytest.mark.parametrize("passes", [[], ["-2"]], ids=["one-pass", "two-passes"])
@pytest.mark.parametrize("capture", [
    "loss-single.sender.pcap", "loss-single.receiver.pcap", "reorder.receiver.pcap",
    "corrupt-payload.receiver.pcap", "duplicate.receiver.pcap", "loss-read-response.sender.pcap",
    "rc-psn-wrap.sender.pcap"])
def test_follow_gives_the_bytes_that_were_sent(capture, passes):
    lines = followed(capture, *passes)
    assert joined(lines) == sent(capture)
    assert {line.startswith("\t") for line in lines} == {"read" in capture}


def test_follow_says_what_the_capture_missed():
    capture = "rc-capture-drops.sender.pcap"
    holes = re.findall(rb"\[(\d+) packets? not in the capture\]", joined(followed(capture)))
    assert sum(map(int, holes)) == report(LAB / capture)["totals"]["capture_missed_packets"] > 0


def test_follow_says_what_the_snap_length_cut():
    capture = "rc-snaplen-128.sender.pcap"
    pieces = re.split(rb"\[([\d,]+) bytes cut by the capture\]", joined(followed(capture)))
    cut = sum(int(count.replace(b",", b"")) for count in pieces[1::2])
    assert cut > 0
    assert cut + sum(map(len, pieces[::2])) == report(LAB / capture)["streams"][0]["payload_bytes"]


# The operations and sizes, which take turns, are those of testdata/lab/record/scenarios.py.
@pytest.mark.parametrize("capture, operations, sizes, count, passes", [
    ("siw-rev1.sender.pcap", "send write", [64, 3000, 500], 12, []),
    ("siw-crc-small-mss.sender.pcap", "send write read", [100, 3000, 333, 1777], 72, []),
    ("siw-crc-reorder.receiver.pcap", "send write read", [6000], 36, []),
    ("siw-crc-reorder.receiver.pcap", "send write read", [6000], 36, ["-2"]),
    ("siw-gso-large-fpdu.sender.pcap", "send write read", [20000, 100], 18, ["-2"])])
def test_follow_gives_what_iwarp_carried(capture, operations, sizes, count, passes):
    messages = list(zip(range(count), itertools.cycle(operations.split()), itertools.cycle(sizes)))
    lines = followed(capture, *passes)
    assert joined(line for line in lines if not line.startswith("\t")) == \
        b"".join(memory(0, size) for _, operation, size in messages if operation != "read")
    # The READs race with the WRITEs for the same memory, so only their length is certain.
    assert len(joined(line for line in lines if line.startswith("\t"))) == \
        sum(size for _, operation, size in messages if operation == "read")


def test_follow_gives_both_streams_of_an_iwarp_connection():
    capture = "siw-crc-rping.sender.pcap"
    streams = report(LAB / capture)["streams"]
    assert len(streams) == 2
    assert len(joined(followed(capture))) == sum(stream["payload_bytes"] for stream in streams)


# Frames 8 to 23 hold the first FPDU, a SEND of 20,000 bytes.
@pytest.mark.parametrize("kept, remark", [
    ("1-8 10-999", b"[18,572 bytes not shown: the capture lacks a segment of this FPDU]"),
    ("1-7 9-999", b"[Data that could not be decoded]"),
    ("1-8 10-17", b"[More follows a hole in the capture]"),
    ("1-17", b"[More follows, but no whole FPDU]")])
def test_follow_says_where_an_iwarp_capture_lacks_data(kept, remark, tmp_path):
    part = tmp_path / "part.pcap"
    subprocess.run(["editcap", "-r", LAB / "siw-gso-large-fpdu.sender.pcap", part, *kept.split()],
                   check=True)
    assert re.findall(rb"\[.*?\]", joined(followed(part))) == [remark]


@pytest.mark.parametrize("passes", [[], ["-2"]], ids=["one-pass", "two-passes"])
@pytest.mark.parametrize("capture", [
    "rc-all-ops.sender.pcap", "loss-storm.sender.pcap", "loss-single.receiver.pcap",
    "loss-ack-covered.sender.pcap", "loss-read-response.sender.pcap", "rc-12qp-bidir.sender.pcap",
    "reorder.receiver.pcap", "siw-all-ops.sender.pcap"])
def test_response_times_agree_with_the_streams(capture, passes):
    output = tshark().read(LAB / capture, "-q", *passes, "-z", "rdma,srt")
    rows = {name.lower(): (int(calls), float(most), float(total)) for name, calls, most, total in
            re.findall(r"^ *\d+ +(\w+) +(\d+) +\S+ +(\S+) +\S+ +(\S+)$", output, re.M)}
    streams = report(LAB / capture)["streams"]
    # On iWARP nothing answers a SEND or a WRITE.
    timed = ["read", "atomic"] + ([] if "siw" in capture else ["send", "write"])
    counts = {verb: sum(stream[f"{verb}_messages"] for stream in streams) for verb in timed}
    assert {verb: row[0] for verb, row in rows.items()} == \
        {verb: count for verb, count in counts.items() if count}
    assert max(row[1] for row in rows.values()) == \
        pytest.approx(max(stream["completion_max_s"] or 0 for stream in streams), abs=1e-6)
    total = sum((stream["completion_mean_s"] or 0) * stream[f"{verb}_messages"]
                for stream in streams for verb in timed)
    assert sum(row[2] for row in rows.values()) == pytest.approx(total, abs=1e-5)
