"""The plugin as a user of tshark meets it."""
import re
import subprocess

import pytest
from conftest import LAB, PUBLIC, decoded, needs_public, report
from plugin_support import frames_with, needs_plugin, stock, tshark

pytestmark = needs_plugin

LOSS = LAB / "loss-single.sender.pcap"


def info_column(program, capture, *arguments):
    return [row[0] for row in program.fields(capture, ["_ws.col.Info"], "-2", *arguments)]


@pytest.mark.parametrize("name", ["loss-storm.sender", "loss-storm.receiver",
                                  "loss-read-response.sender"])
def test_the_retransmission_filter_selects_what_the_command_line_counts(name):
    capture = LAB / f"{name}.pcap"
    selected = tshark().frames(capture, "rdma.analysis.retransmission")
    assert len(selected) == report(capture)["totals"]["retransmitted_packets"] > 0
    assert selected == frames_with(decoded(capture), "rdma.analysis.retransmission")


@pytest.mark.parametrize("name, field, remark", [
    ("loss-single.sender", "rdma.analysis.retransmission", "[Retransmission]"),
    ("loss-single.sender", "rdma.aeth.nak_code", "[NAK]"),
    ("rnr.sender", "rdma.aeth.rnr_wait", "[RNR NAK, wait 10.24 ms]"),
    ("siw-terminate-write.sender", "rdma.rdmap.terminate.code", "error: invalid STag]"),
])
def test_info_tells_the_story_and_keeps_the_stock_text(name, field, remark):
    capture = LAB / f"{name}.pcap"
    info = info_column(tshark(), capture)
    remarked = [number for number, text in enumerate(info, 1) if remark in text]
    assert remarked == frames_with(decoded(capture), field) != []
    for ours, original in zip(info, info_column(stock(), capture)):
        assert original.strip() in ours


@needs_public
def test_info_of_an_upper_protocol_is_left_alone():
    capture = PUBLIC / "nvmeof-rocev2-mlx-discover.pcap"
    pairs = [(ours, original) for ours, original
             in zip(info_column(tshark(), capture), info_column(stock(), capture))
             if "NVMe" in original]
    assert pairs and all(ours.endswith(original) for ours, original in pairs)


def test_info_names_a_packet_that_the_snap_length_cut():
    capture = LAB / "rc-snaplen-128.sender.pcap"
    assert any("Invalid Packet Length" in text for text in info_column(stock(), capture))
    info = "\n".join(info_column(tshark(), capture))
    assert "Invalid Packet Length" not in info
    assert re.search(r"^RC WRITE Middle QP=0x\w{6} PSN=\d+ Len=1024$", info, re.M)


def test_info_is_ours_when_the_stock_dissector_is_off():
    info = info_column(tshark(), LAB / "rping.sender.pcap", "--disable-protocol", "infiniband")
    assert "UD SEND Only QP=0x000001 CM REQ" in "\n".join(info)
    assert re.search(r"^RC READ Request QP=0x\w{6} PSN=\d+$", "\n".join(info), re.M)


def test_iwarp_is_named_where_stock_lacks_the_handshake():
    capture = LAB / "siw-crc-midstream.sender.pcap"
    rows = tshark().fields(capture, ["_ws.col.Protocol", "_ws.col.Info"], "-2",
                           "-Y", "rdma.rdmap.opcode == 1")
    assert rows and all(row[0] == "iWARP" and "Read Request" in row[1] for row in rows)


def test_expert_items_need_no_tree():
    capture = LAB / "corrupt-payload.receiver.pcap"
    bad = [line for line in decoded(capture) if line.get("rdma.icrc.status") == 0]
    output = tshark().read(capture, "-2", "-q", "-z", "expert")
    assert re.search(rf"^ +{len(bad)} +Checksum +RDMA +Bad ICRC$", output, re.M)
    assert "RDMA  bad-crc: " in output
    assert "RDMA  To fix bad-crc: " in output
    selected = tshark().frames(capture, '_ws.expert.message == "Bad ICRC"')
    assert selected == [line["frame"] for line in bad]


def test_a_finding_brings_its_whole_text_to_its_frames():
    finding = report(LOSS)["findings"][0]
    rows = tshark().fields(
        LOSS, ["frame.number", "rdma.expert.summary", "rdma.expert.fix", "rdma.expert.filter"],
        "-2", "-Y", "rdma.finding == 0", "-E", "occurrence=f")
    assert rows == [[str(frame), finding["summary"], finding["advice"], finding["filter"]]
                    for frame in finding["frames"]]


def test_tables_are_complete_after_one_pass():
    capture = LAB / "loss-storm.sender.pcap"
    options = ["-q", "-z", "rdma,streams", "-z", "rdma,findings"]
    output = tshark().read(capture, *options)
    assert output == tshark().read(capture, "-2", *options)
    assert "retransmission-storm" in output and f"Verdict: {report(capture)['verdict']}" in output
    for stream in report(capture)["streams"]:
        assert re.search(rf"{stream['dst_qp']:#08x} +{stream['pairing']} +{stream['packets']:,} ",
                         output)


def test_the_streams_table_takes_a_filter_and_the_findings_table_says_that_it_does_not():
    capture = LAB / "rc-12qp-bidir.sender.pcap"
    output = tshark().read(capture, "-q", "-z", "rdma,streams,rdma.stream in {3, 5}")
    assert re.findall(r"^ *(\d+) +RC", output, re.M) == ["3", "5"]
    refused = tshark().run("tshark", "-r", tshark().put(capture), "-z", "rdma,findings,ip")
    assert refused.returncode == 1 and "takes no filter" in refused.stderr


def test_a_conversation_is_a_connection_and_its_filter_selects_it():
    capture = LAB / "rc-12qp-bidir.sender.pcap"
    output = tshark().read(capture, "-2", "-q", "-z", "conv,rdma")
    rows = re.findall(r"^(\S+ QP \w+) +<-> (\S+ QP \w+) +(\d+) +\S+ \w+ +(\d+) ", output, re.M)
    assert len(rows) == 12
    assert sum(int(row[2]) + int(row[3]) for row in rows) == \
        report(capture)["totals"]["rdma_packets"]
    one, other, back, forth = rows[0]
    selected = tshark().frames(capture, f'rdma.endpoint == "{one}" && rdma.endpoint == "{other}"')
    assert len(selected) == int(back) + int(forth)


def test_a_read_filter_changes_the_numbers_and_not_the_verdicts():
    kept = [line for line in decoded(LOSS)
            if line["frame"] > 20 and line.get("rdma.bth.psn", 0) % 2]
    shown = {line["frame"]: str(number) for number, line in enumerate(kept, 1)}
    rows = tshark().fields(
        LOSS, [f"rdma.analysis.{name}" for name in ("relative_psn", "retransmission_of", "gap")],
        "-2", "-R", f"frame.time_relative > {time_of_frame(20)} && rdma.bth.psn & 1")
    assert rows == [[str(line.get("rdma.analysis.relative_psn", "")),
                     shown.get(line.get("rdma.analysis.retransmission_of"), ""), ""]
                    for line in kept]
    assert any(row[1] for row in rows)


def time_of_frame(number):
    return stock().fields(LOSS, ["frame.time_relative"], "-c", number)[-1][0]


def test_analysis_and_crc_checks_can_be_turned_off():
    rows = tshark().fields(LOSS, ["rdma.icrc.status", "rdma.stream", "rdma.analysis.flags"], "-2",
                           "-Y", "rdma.bth.psn", "-o", "rdma.analyze:FALSE",
                           "-o", "rdma.check_crcs:FALSE")
    assert rows == [["2", "", ""]] * report(LOSS)["totals"]["rdma_packets"]


def test_a_policy_is_applied(tmp_path):
    policy = tmp_path / "site.toml"
    policy.write_text('[rules.packet-loss]\nseverity = "error"\n')
    assert tshark().frames(LOSS, "rdma.expert.error.packet_loss",
                           "-o", f"rdma.policy:{tshark().put(policy)}")


def test_a_bad_preference_is_named_and_the_rest_still_works():
    result = tshark().run("tshark", "-r", tshark().put(LOSS), "-q", "-z", "rdma,findings",
                          "-o", "rdma.policy:absent.toml", "-o", "rdma.link_speed:fast")
    assert "rdma.policy is ignored" in result.stderr and "absent.toml" in result.stderr
    assert "rdma.link_speed is ignored" in result.stderr
    assert "packet-loss" in result.stdout


def test_unrelated_traffic_is_left_alone():
    handshake = [LOSS, "-c", "8", "-2", "-V", "-P"]
    assert tshark().read(*handshake) == stock().read(*handshake)


def test_the_findings_of_an_unrelated_capture_say_what_it_is():
    output = tshark().read(LOSS, "-c", "8", "-q", "-z", "rdma,findings")
    assert "no-rdma-traffic" in output and "among 8 frames" in output


@pytest.mark.parametrize("name", ["loss-storm.sender", "siw-crc-reorder.receiver",
                                  "shared-queue-with-tcp.sender"])
def test_one_pass_over_a_file_shows_what_it_shows_of_a_pipe(name):
    capture = LAB / f"{name}.pcap"
    with open(capture, "rb") as stream:
        piped = tshark().run("tshark", "-n", "-r", "-", "-P", "-O", "rdma", stdin=stream)
    assert "Stream" in piped.stdout
    assert tshark().read(capture, "-P", "-O", "rdma") == piped.stdout


@pytest.mark.parametrize("passes", [[], ["-2"]])
def test_frames_past_a_count_are_no_part_of_the_tables(tmp_path, passes):
    capture = LAB / "loss-storm.sender.pcap"
    start = tmp_path / "start.pcap"
    subprocess.run(["editcap", "-F", "pcap", "-r", capture, start, "1-100"], check=True)
    tables = [*passes, "-q", "-z", "rdma,streams", "-z", "rdma,findings"]
    assert tshark().read(capture, "-c", "100", *tables) == tshark().read(start, *tables)
    assert tshark().read(capture, *tables) != tshark().read(start, *tables)


def test_disabling_the_protocol_leaves_what_stock_shows():
    options = [LOSS, "-2", "-V", "-P"]
    assert tshark().read(*options, "--disable-protocol", "rdma") == stock().read(*options)
