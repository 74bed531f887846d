"""Packet trimming, MRC and Ultra Ethernet."""
import json
import struct

import jsonschema
import pytest
from conftest import ROOT, alarms, decoded, findings_of, report, run
from constructed_support import constructed, constructed_file
from plugin_support import needs_plugin, tshark
from wrapping_support import (OUTER_MACS, WRAPPINGS, bth_packet, ipv4, read_pcap, trim, udp, words,
                              wrap_all, write_pcap)

SCHEMA = json.loads((ROOT / "schema" / "report.schema.json").read_text())


def timed(frames):
    return [(200 * n, frame, len(frame)) for n, frame in enumerate(frames)]


def test_a_trimmed_packet_is_congestion_and_nothing_else():
    entry = constructed("trimmed")
    trimming, loss = entry["findings"]
    assert "trimmed 4 packets of 4,000" in trimming["summary"] and "DSCP 11" in trimming["summary"]
    assert (loss["rule"], loss["caused_by"], loss["culprit"]["where"]) == ("packet-loss", [0],
                                                                           "network")
    keys = ("rdma_packets", "icrc_bad", "malformed_packets", "icrc_unchecked")
    assert [entry["totals"][key] for key in keys] == [4252, 0, 0, 4]
    text = run(constructed_file("trimmed"), "--verbose").stdout
    assert not [
        word
        for word in ("CRC.", "ICRC", "alformed", "snap length", "cut 4", "FAIL") if word in text
    ]


@pytest.mark.parametrize("size, snap, wrapping", [(54, 999, None), (256, 96, None),
                                                  (128, 999, "srv6"), (512, 999, "vxlan")])
def test_trims_of_any_size_under_any_snap_length_or_wrapping(size, snap, wrapping, tmp_path):
    records = read_pcap(constructed_file("trimmed"))
    frames = [
        trim(frame + bytes(1000), size) if wire == 128 else frame for _, frame, wire in records
    ]
    records = [(record[0], frame[:snap], len(frame)) for record, frame in zip(records, frames)]
    entry = report(
        write_pcap(tmp_path / "a.pcap",
                   wrap_all(records, WRAPPINGS[wrapping]) if wrapping else records))
    assert alarms(entry) == {"packet-trimming", "packet-loss"}
    assert entry["findings"][0]["evidence"]["trimmed_packets"] == 4


def test_a_wrong_udp_length_under_a_right_icrc_is_no_trim(tmp_path):
    entry = report(
        write_pcap(tmp_path / "a.pcap", timed([bth_packet(4, bytes(64), udp_length=1048)])))
    assert alarms(entry) == {"malformed-packet"}


def test_copies_that_a_broker_sliced_blame_no_switch(tmp_path):
    frames = [
        frame for psn in range(20)
        for frame in (trim(bth_packet(4, bytes(1024), psn=psn), dscp=26),
                      bth_packet(0x11, words(0x1f000001 + psn), 2, 1, 0x11, psn))
    ]
    entry = report(write_pcap(tmp_path / "a.pcap", timed(frames)))
    assert (alarms(entry), entry["health"]) == (set(), "unproven")
    assert "broker" in findings_of(entry, "packet-trimming")[0]["summary"]


def test_nacks_alone_show_trimming():
    entry = constructed("mrc-nacks")
    finding, = entry["findings"]
    assert "trimmed 800 packets of 4,000 (20%)" in finding["summary"]
    assert entry["totals"]["retransmitted_packets"] == 800


class Mrc:
    name = "mrc"

    def __init__(self, port):
        self.port = port

    def data(self, flow, psn, resent=False, tos=0x6a):
        headers = struct.pack(">HH" "HH" "QII", 0, psn, 99, 1, 0x1000, 7, 1024)
        return bth_packet(0xca, headers + bytes(1024), qp=flow, psn=psn, flags=0x10 | resent << 5,
                          tos=tos, port=self.port)

    def ack(self, psn, marked):
        return bth_packet(0xdc, words(marked << 21, 0, 0, psn, 0, 0, 1, 0, 0), 2, 1, port=self.port,
                          tos=0xc2)

    def nack(self, psn, reason):
        return bth_packet(0xdd, words(reason << 8, 0, 0, psn, 2 << 28), 2, 1, port=self.port,
                          udp_length=1072)


class Uet:
    name = "uet"

    def __init__(self, port):
        self.port = port

    def packet(self, body, **fields):
        if self.port:
            return udp(self.port, body + bytes(4), **fields)
        return OUTER_MACS + ipv4(253, words(0x1234 << 16) + body + bytes(4), **fields)

    def data(self, flow, psn, resent=False, tos=0x6a):
        delivery = struct.pack(">HHIHH", 2 << 11 | 3 << 7 | resent << 4, 0, psn, flow, 9)
        semantic = struct.pack(">BBHI", 1, 3, 5, 77) + bytes(32) + words(1024)
        return self.packet(delivery + semantic + bytes(1024), src=1, dst=2, tos=tos)

    def ack(self, psn, marked):
        return self.packet(
            struct.pack(">HHIHH", 8 << 11 | marked << 5, 0, psn, 9, 1) + bytes(20), src=2, dst=1)

    def nack(self, psn, reason):
        return self.packet(struct.pack(">HBBIHHI", 10 << 11, reason, 0, psn, 9, 1, 0), src=2, dst=1)


TRANSPORTS = [Mrc(4791), Mrc(4971), Uet(4793), Uet(49150), Uet(None)]


def sprayed(transport):
    """Three flows with most of their PSNs on other links, out of order, and some marked."""
    return [
        frame for psn in (9, 3, 30, 21, 60) for flow in (0x12, 0x13, 0x14)
        for frame in (transport.data(flow, psn, tos=0x6b if psn == 3 else 0x6a),
                      transport.ack(psn, psn == 3))
    ]


def troubled(transport):
    return sprayed(transport) + [
        trim(transport.data(0x12, 70)),
        transport.nack(70, 2),
        transport.nack(71, 2),
        transport.nack(72, 7), *(transport.data(0x12, psn, resent=True, tos=0x72)
                                 for psn in (70, 71, 72))
    ]


@pytest.mark.parametrize("transport", TRANSPORTS)
def test_no_rule_of_rc_or_of_a_lossless_fabric_judges_them(transport, tmp_path):
    (tmp_path / "site.toml").write_text("[fabric]\ndata_dscp = [40]\nlossless_priorities = [5]\n")
    frames = sprayed(transport) * 20
    frames[0] = frames[0][:-1] + b"\x55"
    entry = report(write_pcap(tmp_path / "a.pcap", timed(frames)), "--policy",
                   tmp_path / "site.toml")
    assert (entry["findings"], entry["health"]) == ([], "unproven")
    assert {line["result"] for line in entry["checklist"]} == {"cannot-tell"}


@pytest.mark.parametrize("transport", TRANSPORTS)
def test_flows_resends_nacks_trims_and_echoes_are_counted(transport, tmp_path):
    whole = json.loads(
        run(write_pcap(tmp_path / "a.pcap", timed(troubled(transport))), "--format", "json").stdout)
    jsonschema.validate(whole, SCHEMA)
    entry = whole["captures"][0]
    pair, = entry["multipath"]["pairs"]
    assert pair | {
        "bytes": 0,
        "bps": 0
    } == {
        "protocol": transport.name,
        "src": "10.0.0.1",
        "dst": "10.0.0.2",
        "flows": 3,
        "packets": 19,
        "bytes": 0,
        "bps": 0,
        "retransmitted_packets": 3,
        "trimmed_packets": 2,
        "ce_packets": 3,
        "acks": 15,
        "ecn_echoes": 3,
        "nacks": 3,
        "nacks_by_reason": {
            "no buffer": 1,
            "trimmed at the last hop": 2
        }
    }
    finding, = entry["findings"]
    assert (finding["rule"], finding["culprit"]) == ("packet-trimming", {
        "where": "network",
        "hosts": ["10.0.0.2"]
    })
    assert [host["sent_packets"] for host in entry["hosts"]] == [19, 18]


def test_a_job_counts_what_both_ends_captured_once(tmp_path):
    records = timed(troubled(Mrc(4791)))
    ends = [write_pcap(tmp_path / f"{late}.pcap", [(time + late, *rest) for time, *rest in records])
            for late in (0, 900)]
    pair, = report("job", *ends)["multipath"]["pairs"]
    assert (pair["packets"], pair["nacks"]) == (19, 3)


def test_another_vendors_use_of_the_opcodes_is_not_mrc(tmp_path):
    frames = [bth_packet(0xca, bytes(24) + bytes(1024)), bth_packet(0xd1, bytes(12))]
    entry = report(write_pcap(tmp_path / "a.pcap", timed(frames)))
    assert "multipath" not in entry and entry["totals"]["unknown_opcodes"] == 2


FIELDS = [
    (Mrc(4791).data(0x12, 5, resent=True), {
        "rdma.bth.psn": 5,
        "rdma.mrc.retransmission": True,
        "rdma.mrc.meth.msn": 5,
        "rdma.mrc.tseth.time": 99,
        "rdma.reth.length": 1024,
        "rdma.icrc.status": 1
    }),
    (Mrc(4971).ack(6, True), {
        "rdma.mrc.sack.psn": 6,
        "rdma.mrc.sack.path_mark": 1,
        "rdma.mrc.sack.bitmap": 1
    }),
    (Mrc(4791).nack(7, 1), {
        "rdma.mrc.nack.psn": 7,
        "rdma.mrc.nack.reason": 1,
        "rdma.trim_nack": True
    }),
    (Uet(None).data(3, 8), {
        "rdma.uet.entropy": 0x1234,
        "rdma.uet.psn": 8,
        "rdma.uet.src_pdc": 3,
        "rdma.uet.request.job": 77,
        "rdma.uet.request.length": 1024
    }),
    (Uet(4793).ack(9, True), {
        "rdma.uet.type": 8,
        "rdma.uet.ecn_echo": True,
        "rdma.uet.psn": 9
    }),
    (Uet(4793).nack(10, 7), {
        "rdma.uet.nack.reason": 7,
        "rdma.uet.psn": 10
    }),
    (trim(bth_packet(4, bytes(1024), psn=11)), {
        "rdma.trimmed": True,
        "rdma.bth.psn": 11
    }),
]


def test_decode_gives_their_fields(tmp_path):
    lines = decoded(write_pcap(tmp_path / "a.pcap", timed(frame for frame, _ in FIELDS)))
    for line, (_, fields) in zip(lines, FIELDS, strict=True):
        assert {name: line.get(name) for name in fields} == fields


@needs_plugin
def test_the_plugin_gives_them_too(tmp_path):
    path = write_pcap(tmp_path / "a.pcap", timed(frame for frame, _ in FIELDS))
    names = sorted({name for _, fields in FIELDS for name in fields})
    rows = tshark().fields(path, [*names, "_ws.col.Info"])
    for row, (_, fields) in zip(rows, FIELDS, strict=True):
        assert {name: int(row[names.index(name)].replace("True", "1"), 0)
                for name in fields} == fields
    assert "[NACK, trimmed] MRC NACK" in rows[2][-1] and "[Trimmed] RC SEND Only" in rows[6][-1]
