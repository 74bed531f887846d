"""`extract` and `convert`, judged by what stock tshark makes of their files."""
import json
import struct
import subprocess

import pytest
from conftest import LAB, decoded, findings_of, report, run
from scapy.utils import RawPcapNgReader, RawPcapReader

STORM = LAB / "loss-storm.sender.pcap"


def tshark(capture, *fields):
    options = [word for field in fields for word in ("-e", field)]
    result = subprocess.run(["tshark", "-r", capture, "-T", "fields", *options],
                            check=True, capture_output=True, text=True)
    return [line.split("\t") for line in result.stdout.splitlines()]


def extract(tmp_path, capture, *options):
    output = tmp_path / "out.pcapng"
    result = run("extract", capture, "-o", output, *options)
    assert result.returncode == 0, result.stderr
    return output


def frames_of(capture):
    reader = RawPcapNgReader if capture.suffix == ".pcapng" else RawPcapReader
    with capture.open("rb") as file:
        return [frame for frame, _ in reader(file)]


def numbers_in(original, extracted):
    """Where the extracted frames stand in the original, whose frames all differ."""
    numbers = {frame: number for number, frame in enumerate(frames_of(original), 1)}
    return [numbers[frame] for frame in frames_of(extracted)]


def test_a_finding_comes_with_context_and_comments_and_shows_the_same_fault(tmp_path):
    capture = LAB / "loss-single.sender.pcap"
    (finding,) = findings_of(report(capture), "packet-loss")
    output = extract(tmp_path, capture, "--finding", finding["id"], "--context", 5)

    rows = tshark(output, "frame.packet_id", "infiniband.aeth.syndrome", "frame.comment")
    numbers = [int(row[0]) for row in rows]
    assert numbers == list(range(finding["first_frame"] - 5, finding["last_frame"] + 6))
    assert numbers == numbers_in(capture, output)
    assert [row[1] for row in rows if "Sequence NAK: PSN 1021" in row[2]] == ["96"]
    assert any(finding["summary"] in row[2] for row in rows)
    assert findings_of(report(output), "packet-loss")


def test_a_stream_comes_whole_and_alone_with_its_handshake(tmp_path):
    capture = LAB / "ib-write-bw-cm-4qp.sender.pcap"
    stream = max(report(capture)["streams"], key=lambda stream: stream["packets"])
    output = extract(tmp_path, capture, "--stream", stream["id"])

    rows = tshark(output, "infiniband.bth.destqp", "infiniband.mad.attributeid")
    assert {int(row[0], 16) for row in rows} == {1, stream["src_qp"], stream["dst_qp"]}
    assert [row[1] for row in rows[:3]] == ["0x0010", "0x0013", "0x0014"]
    (again,) = (other for other in report(output)["streams"] if other["transport"] == "RC")
    assert (again["pairing"], again["packets"]) == ("cm", stream["packets"])


def test_an_iwarp_finding_keeps_the_start_up_that_wireshark_needs(tmp_path):
    output = extract(tmp_path, LAB / "siw-terminate-write.sender.pcap", "--context", 0,
                     "--finding", "iwarp-terminate", "--strip-payloads")
    rows = tshark(output, "iwarp_rdma.opcode")
    assert ["0x07"] in rows
    assert findings_of(report(output), "iwarp-terminate")
    assert max(map(len, frames_of(output))) < 160


@pytest.mark.parametrize("name", ["rping.sender.pcap", "siw-rping.sender.pcap"])
def test_stripping_leaves_no_payload(name, tmp_path):
    def with_payload(*options):
        streams = report(LAB / name)["streams"]
        return sum(b"ABCDEF" in extract(tmp_path, LAB / name, "--stream", stream["id"],
                                        *options).read_bytes() for stream in streams)

    assert with_payload() > 0
    assert with_payload("--strip-payloads") == 0


def test_a_stripped_storm_is_small_and_still_a_storm(tmp_path):
    output = extract(tmp_path, STORM, "--stream", 0, "--strip-payloads")
    assert {len(frame) for frame in frames_of(output)} == {54, 62, 70}
    before, after = report(STORM), report(output)
    assert after["streams"][0]["payload_bytes"] == before["streams"][0]["payload_bytes"]
    assert [f["rule"] for f in after["findings"]] == [f["rule"] for f in before["findings"]]


def test_past_the_cap_the_cited_frames_still_come(tmp_path):
    (finding,) = findings_of(report(STORM), "retransmission-storm")
    output = tmp_path / "out.pcapng"
    result = run("extract", STORM, "-o", output, "--finding", finding["id"], "--max-frames", 10,
                 "--context", 1)
    assert "more belong" in result.stderr
    numbers = numbers_in(STORM, output)
    cited = [frame["frame"] for frame in decoded(STORM)
             if frame.get("rdma.finding") == finding["id"]]
    assert cited and set(cited) <= set(numbers)
    assert len(numbers) < 100


@pytest.mark.parametrize("options, words", [
    (["--finding", "99"], "retransmission-storm"),
    (["--stream", "5"], "there is no stream 5"),
    (["--stream", "0", "--finding", "0"], "not both"),
    (["second.pcap"], "--join"),
])
def test_a_wrong_choice_leaves_the_earlier_output(options, words, tmp_path):
    output = tmp_path / "out.pcapng"
    output.write_text("earlier")
    result = run("extract", STORM, "-o", output, *options)
    assert result.returncode == 2 and words in result.stderr
    assert list(tmp_path.iterdir()) == [output] and output.read_text() == "earlier"


@pytest.mark.parametrize("command", ["extract", "convert"])
def test_the_input_is_never_written_over(command, tmp_path):
    capture = tmp_path / "in.pcap"
    capture.write_bytes(STORM.read_bytes())
    (tmp_path / "alias").symlink_to(capture)
    assert run(command, capture, "-o", tmp_path / "alias").returncode == 2
    assert capture.read_bytes() == STORM.read_bytes()


def test_native_infiniband_from_tcpdump_becomes_erf_that_tshark_decodes(tmp_path):
    def send_only(psn):
        lrh = struct.pack(">BBHHH", 0, 2, 9, 7, 6)
        packet = lrh + struct.pack(">BBHII", 4, 0, 0xFFFF, 0x12, psn) + b"data" + bytes(6)
        return struct.pack("<4I", 1700000000, psn, len(packet), len(packet)) + packet

    capture = tmp_path / "ib.pcap"
    capture.write_bytes(struct.pack("<IHH4I", 0xA1B23C4D, 2, 4, 0, 0, 65535, 247)
                        + send_only(100) + send_only(101))
    converted = tmp_path / "converted.pcapng"
    assert run("convert", capture, "-o", converted).returncode == 0
    extracted = extract(tmp_path, capture, "--stream", 0, "--no-crc")
    for output in (converted, extracted):
        assert tshark(output, "infiniband.lrh.slid", "infiniband.bth.psn", "frame.time_epoch") == [
            ["6", "100", "1700000000.000000100"], ["6", "101", "1700000000.000000101"]]


def test_convert_saves_what_a_cut_pipe_holds():
    result = run("convert", "-", "-o", "-", input=STORM.read_bytes()[:-1], text=False)
    assert b"ends inside record 1,367" in result.stderr
    entry = json.loads(run("-", "--format", "json", input=result.stdout, text=False).stdout)
    assert entry["captures"][0]["totals"]["frames"] == 1366
    assert not findings_of(entry["captures"][0], "capture-damaged")


@pytest.mark.parametrize("name, rule", [("shared-queue-with-tcp", "shared-priority"),
                                        ("siw-crc-error", "bad-crc"),
                                        ("blackhole-4791-cm", "no-response")])
def test_the_evidence_alone_gives_the_finding_again(name, rule, tmp_path):
    output = extract(tmp_path, LAB / f"{name}.sender.pcap", "--finding", rule)
    assert findings_of(report(output), rule)
