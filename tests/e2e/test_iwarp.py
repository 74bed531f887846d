"""Real iWARP captures, against their recorded truth and stock tshark."""
import collections
import itertools
import struct
import subprocess

import pytest

from conftest import LAB, LAB_TRUTH, PUBLIC, alarms, decoded, findings_of, needs_public, report

SCENARIOS = {name: truth for name, truth in LAB_TRUTH.items() if name.startswith("siw-")}
RECORDINGS = [(name, file) for name, truth in SCENARIOS.items() for file in truth["files"]]
ALARMS = {"siw-terminate-write": {"iwarp-terminate"},
          "siw-terminate-no-buffer": {"iwarp-terminate"},
          "siw-reject": {"connection-failed"},
          "siw-crc-error": {"bad-crc", "iwarp-terminate"}}
# From the manifest of the public captures. The one with markers has 65 data segments, two of which
# are its handshake.
PUBLIC_FPDUS = {"iwarp-userspace-send-read.pcap": 5,
                "iwarp-wiki-read-write-long.pcap": 63,
                "iwarp-wiki-read-write-long-markers.pcap": 63,
                "iwarp-wiki-send-crc-markers.pcap": 2,
                "iwarp-wiki-send-se-invalidate.pcap": 2,
                "iwarp-wiki-write-crc.pcap": 4}
STOCK_NAMES = {"rdma.mpa.revision": "iwarp_mpa.rev",
               "rdma.mpa.markers": "iwarp_mpa.marker_flag",
               "rdma.mpa.crc_flag": "iwarp_mpa.crc_flag",
               "rdma.mpa.rejected": "iwarp_mpa.rej_flag",
               "rdma.mpa.private_length": "iwarp_mpa.pdlength",
               "rdma.mpa.ulpdu_length": "iwarp_mpa.ulpdulength",
               "rdma.ddp.tagged": "iwarp_ddp.tagged_flag",
               "rdma.ddp.last": "iwarp_ddp.last_flag",
               "rdma.ddp.stag": "iwarp_ddp.stag",
               "rdma.ddp.tagged_offset": "iwarp_ddp.tagged_offset",
               "rdma.ddp.qn": "iwarp_ddp.qn",
               "rdma.ddp.msn": "iwarp_ddp.msn",
               "rdma.ddp.mo": "iwarp_ddp.mo",
               "rdma.rdmap.opcode": "iwarp_rdma.opcode",
               "rdma.rdmap.invalidate_stag": "iwarp_rdma.inval_stag",
               "rdma.rdmap.sink_stag": "iwarp_rdma.sinkstag",
               "rdma.rdmap.sink_offset": "iwarp_rdma.sinkto",
               "rdma.rdmap.read_size": "iwarp_rdma.rdmardsz",
               "rdma.rdmap.source_stag": "iwarp_rdma.srcstag",
               "rdma.rdmap.source_offset": "iwarp_rdma.srcto"}
FPDU_FIELDS = [name for name in STOCK_NAMES if ".mpa." not in name] + ["rdma.mpa.ulpdu_length"]


def values(frame, name):
    value = frame.get(name, [])
    return [int(item) for item in (value if isinstance(value, list) else [value])]


def records(capture):
    """The file's header, and each record with its own."""
    data = capture.read_bytes()
    found, at = [], 24
    while at < len(data):
        end = at + 16 + struct.unpack_from("<I", data, at + 8)[0]
        found.append(data[at:end])
        at = end
    return data[:24], found


def fpdu_fields(frames):
    return [[values(frame, name) for name in FPDU_FIELDS]
            for frame in frames if "rdma.mpa.ulpdu_length" in frame]


@pytest.mark.parametrize("scenario, file", RECORDINGS)
def test_counts_and_diagnosis_match_the_recording(scenario, file):
    entry = report(LAB / file)
    directions = SCENARIOS[scenario]["files"][file]["mpa"]
    assert entry["totals"]["iwarp_fpdus"] == sum(d.get("fpdus", 0) for d in directions.values())
    assert entry["totals"]["mpa_crc_bad"] == sum(d.get("crc_bad", 0) for d in directions.values())
    for connection in entry["iwarp"]["connections"]:
        for end, peer in itertools.permutations(connection["ends"]):
            truth = directions[f"{end['host']}:{end['port']} > {peer['host']}:{peer['port']}"]
            assert end["crc_good"] == truth.get("crc_good", 0)
            assert sorted(end["opcodes"].values()) == sorted(truth["opcodes"].values())
            assert end["undecoded_bytes"] == 0
    assert alarms(entry) == ALARMS.get(scenario, set())
    # Soft-iWARP lets an FPDU span segments. That draws a note, which has its own test.
    notes = {finding["rule"] for finding in entry["findings"]
             if finding["evidence"].get("violation") != "fpdu-exceeds-mss"} - alarms(entry)
    assert notes == ({"reordering"} if scenario == "siw-crc-reorder" else set())


@pytest.mark.parametrize("scenario", ["siw-all-ops", "siw-crc-small-mss", "siw-crc-reorder",
                                      "siw-gso-large-fpdu", "siw-rev1"])
def test_messages_match_what_the_application_completed(scenario):
    truth = SCENARIOS[scenario]
    completed = truth["application"][0]["sender"]["qps"][0]["succeeded"].values()
    resent = sum(host["kernel_snmp"]["Tcp:RetransSegs"] for host in truth["hosts"].values())
    for file in truth["files"]:
        stream, = report(LAB / file)["streams"]
        assert stream["messages"] == sum(verb["messages"] for verb in completed)
        assert stream["payload_bytes"] == sum(verb["bytes"] for verb in completed)
        assert stream["retransmitted_packets"] == resent


@pytest.mark.parametrize("scenario, reason, opcode", [
    ("siw-terminate-write", "invalid STag", 0),
    ("siw-terminate-no-buffer", "no buffer available", 3),
    ("siw-crc-error", "CRC error", 2)])
def test_a_terminate_is_tied_to_its_message(scenario, reason, opcode):
    capture = LAB / f"{scenario}.sender.pcap"
    finding, = findings_of(report(capture), "iwarp-terminate")
    assert finding["evidence"]["reason"] == reason
    offender = decoded(capture)[finding["evidence"]["offending_frame"] - 1]
    assert opcode in values(offender, "rdma.rdmap.opcode")


def check_without_handshake(capture, tmp_path):
    header, frames = records(capture)
    stripped = tmp_path / capture.name
    stripped.write_bytes(header + b"".join(frame for frame in frames if b"MPA ID Re" not in frame))
    assert fpdu_fields(decoded(stripped)) == fpdu_fields(decoded(capture)) != []
    entry = report(stripped)
    assert alarms(entry) == alarms(report(capture))
    assert {stream["pairing"] for stream in entry["streams"]} == {"inferred"}


@pytest.mark.parametrize("file", [file for name, file in RECORDINGS if name != "siw-reject"])
def test_recordings_decode_without_their_handshake(file, tmp_path):
    check_without_handshake(LAB / file, tmp_path)


@needs_public
@pytest.mark.parametrize("file", PUBLIC_FPDUS)
def test_public_captures_decode_with_and_without_their_handshake(file, tmp_path):
    entry = report(PUBLIC / file)
    assert entry["totals"]["iwarp_fpdus"] == PUBLIC_FPDUS[file]
    assert alarms(entry) == set()
    assert all(end["undecoded_bytes"] == 0 for end in entry["iwarp"]["connections"][0]["ends"])
    check_without_handshake(PUBLIC / file, tmp_path)


@needs_public
@pytest.mark.parametrize("snap_length", [66, 86, 96, 128, 600])
def test_misplaced_markers_that_were_cut_off_raise_no_alarm(snap_length, tmp_path):
    header, frames = records(PUBLIC / "iwarp-wiki-read-write-long-markers.pcap")
    for index in range(8, len(frames)):
        body = frames[index][16:16 + snap_length]
        frames[index] = bytearray(frames[index][:16] + body)
        struct.pack_into("<I", frames[index], 8, len(body))
    cut = tmp_path / "cut.pcap"
    cut.write_bytes(header + b"".join(frames))
    assert alarms(report(cut)) == set()


def check_against_tshark(captures, tmp_path):
    """Joins the captures, since starting tshark costs more than running it."""
    joined = tmp_path / "joined.pcap"
    joined.write_bytes(records(captures[0])[0]
                       + b"".join(frame for capture in captures for frame in records(capture)[1]))
    stock_names = [*STOCK_NAMES.values(), "iwarp_mpa.crc", "iwarp_mpa.crc_check"]
    # Dissectors above RDMAP throw on ordinary payloads, which hides the rest of a segment.
    command = ["tshark", "-n", "-r", joined, "-o", "tcp.try_heuristic_first:TRUE",
               "--disable-protocol", "rpcordma", "--disable-protocol", "smb_direct", "-T", "fields"]
    command += [word for name in stock_names for word in ("-e", name)]
    output = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    words = {"True": "1", "False": "0"}
    compared = collections.Counter()
    for ours, line in zip(decoded(joined), output.splitlines(), strict=True):
        *stock, unchecked, checked = [
            [int(words.get(item, item), 0) for item in cell.split(",") if item]
            for cell in line.split("\t")]
        for name, expected in zip([*STOCK_NAMES, "rdma.mpa.crc"], [*stock, unchecked + checked]):
            assert values(ours, name) == expected, f"{name} in frame {ours['frame']}"
            compared[name] += len(expected)
    return compared


def test_fields_equal_stock_tshark_on_the_recordings(tmp_path):
    # It finds nothing without a handshake, and miscounts after reordering.
    captures = [LAB / file for name, file in RECORDINGS
                if file.endswith(".sender.pcap")
                and name not in ("siw-crc-midstream", "siw-crc-reorder")]
    assert check_against_tshark(captures, tmp_path)["rdma.rdmap.opcode"] > 900


@needs_public
def test_fields_equal_stock_tshark_on_the_public_captures(tmp_path):
    captures = [PUBLIC / file for file in [*PUBLIC_FPDUS, "iwarp-wiki-reject.pcap"]
                if "long-markers" not in file]
    assert check_against_tshark(captures, tmp_path)["rdma.rdmap.invalidate_stag"] == 1
