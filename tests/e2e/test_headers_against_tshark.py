"""Stock tshark judges the InfiniBand and RoCE headers of every frame."""
import csv
import ipaddress
import subprocess

import pytest
from conftest import LAB, PUBLIC, ROOT, alarms, decoded, needs_public, report

FIELDS = {
    "rdma.bth.opcode": "bth.opcode", "rdma.bth.dest_qp": "bth.destqp", "rdma.bth.psn": "bth.psn",
    "rdma.bth.pkey": "bth.p_key", "rdma.bth.ack_req": "bth.a", "rdma.bth.pad_count": "bth.padcnt",
    "rdma.lrh.vl": "lrh.vl", "rdma.lrh.sl": "lrh.sl", "rdma.lrh.dlid": "lrh.dlid",
    "rdma.lrh.slid": "lrh.slid", "rdma.lrh.lnh": "lrh.lnh", "rdma.lrh.length": "lrh.pktlen",
    "rdma.grh.tclass": "grh.tclass", "rdma.grh.flow_label": "grh.flowlabel",
    "rdma.grh.hop_limit": "grh.hoplmt", "rdma.grh.sgid": "grh.sgid", "rdma.grh.dgid": "grh.dgid",
    "rdma.reth.va": "reth.va", "rdma.reth.rkey": "reth.r_key", "rdma.reth.length": "reth.dmalen",
    "rdma.aeth.syndrome": "aeth.syndrome", "rdma.aeth.msn": "aeth.msn",
    "rdma.deth.qkey": "deth.q_key", "rdma.deth.src_qp": "deth.srcqp",
    "rdma.rdeth.ee_context": "rdeth.eecnxt",
    "rdma.atomiceth.swap_add": "atomiceth.swapdt", "rdma.atomiceth.compare": "atomiceth.cmpdt",
    "rdma.atomicacketh.original": "atomicacketh.origremdt",
    "rdma.immdt.data": "immdt", "rdma.ieth.rkey": "ieth",
    "rdma.cm.req.qp": "cm.req.localqpn", "rdma.cm.req.start_psn": "cm.req.startpsn",
    "rdma.cm.req.mtu": "cm.req.pppmtu", "rdma.cm.req.retry_count": "cm.req.retrcount",
    "rdma.cm.req.ack_timeout": "cm.req.prim_localacktout", "rdma.cm.rep.qp": "cm.rep.localqpn",
    "rdma.cm.rep.start_psn": "cm.rep.startpsn", "rdma.cm.rej.reason": "cm.rej.reason",
    "rdma.cm.ip.src_port": "cm.req.ip_cm.sport",
}
# tshark gives an atomic's address and key the RETH's names.
ALSO = {"rdma.reth.va": "rdma.atomiceth.va", "rdma.reth.rkey": "rdma.atomiceth.rkey"}


def stock_value(name, text):
    if name.endswith("gid"):
        return ipaddress.ip_address(text)
    if name in ("rdma.immdt.data", "rdma.ieth.rkey"):
        return int(text.replace(":", ""), 16)
    return int(text, 0)


def compare(captures, scratch):
    merged = scratch / "all.pcapng"
    subprocess.run(["mergecap", "-a", "-I", "none", "-w", merged, *captures], check=True)
    # Without these, tshark takes RoCE from source port 69 for TFTP.
    command = ["tshark", "-n", "-r", merged, "--disable-protocol", "tftp", "-d",
               "udp.port==69,infiniband", "-T", "fields", "-E", "occurrence=f"]
    for theirs in FIELDS.values():
        command += ["-e", "infiniband." + theirs]
    output = subprocess.run(command, check=True, capture_output=True, text=True).stdout
    rows = list(csv.reader(output.splitlines(), delimiter="\t"))
    frames = [(capture.name, frame) for capture in captures for frame in decoded(capture)]
    assert len(rows) == len(frames)
    differences, compared = [], 0
    for row, (capture, frame) in zip(rows, frames):
        for name, text in zip(FIELDS, row):
            ours = frame.get(name, frame.get(ALSO.get(name)))
            if name.endswith("gid") and ours:
                ours = ipaddress.ip_address(ours)
            compared += ours is not None
            if ours != (stock_value(name, text) if text else None):
                differences.append((capture, frame["frame"], name, ours, text))
    assert compared > len(frames)
    return differences


def test_the_projects_recordings(tmp_path):
    captures = [path for path in sorted(LAB.iterdir()) if not path.name.startswith("siw")]
    captures += sorted((ROOT / "testdata" / "subnet").rglob("0[167]*.pcap*"))
    assert compare(captures, tmp_path) == []


@needs_public
def test_public_captures(tmp_path):
    differences = compare(sorted(PUBLIC.glob("*.pcap")), tmp_path)
    # tshark reads an RDETH, a DETH or an AETH out of NVIDIA's DC header: see docs/transport.md.
    misread = ("rdma.rdeth.", "rdma.deth.", "rdma.aeth.")
    assert [difference for difference in differences
            if "-dc-" not in difference[0] or not difference[2].startswith(misread)] == []
    acknowledgements = [frame for frame in decoded(PUBLIC / "rocev2-mirror-dc-write-only.pcap")
                        if frame["rdma.bth.opcode"] == 0x51]
    assert {frame["rdma.aeth.syndrome"] for frame in acknowledgements} == {0x1f}


@needs_public
@pytest.mark.parametrize("capture", [path for path in sorted(PUBLIC.glob("*.pcap"))
                                     if path.name.startswith(("roce", "hex", "ib-", "n"))],
                         ids=lambda path: path.stem)
def test_hardware_traffic_verifies_and_raises_nothing(capture):
    entry = report(capture)
    totals = entry["totals"]
    assert alarms(entry) == set()
    assert totals["retransmitted_packets"] + totals["malformed_packets"] == 0
    # A mirror overwrote the source port in these, as their manifest says.
    whole = "icrc_bad" if "mirror" in capture.name else "icrc_good"
    cut = 489 if "cut" in capture.name else 0
    assert totals[whole] == totals["rdma_packets"] - cut > 0
    assert totals["vcrc_bad"] == 0
