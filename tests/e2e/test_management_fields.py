"""Management datagrams decode as stock tshark decodes them."""
import gzip
import json
import struct
import subprocess

import pytest
from conftest import PUBLIC, ROOT, decoded, needs_public

CAPTURES = ROOT / "testdata" / "subnet" / "captures"


def prefixed(ours, theirs, pairs):
    return {f"rdma.{ours}.{pair.split('=')[0]}": f"infiniband.{theirs}.{pair.split('=')[-1]}"
            for pair in pairs.split()}


STOCK_NAMES = {
    **prefixed("lrh", "lrh", "vl sl dlid slid length=pktlen"),
    **prefixed("bth", "bth", "opcode dest_qp=destqp psn pkey=p_key"),
    **prefixed("mad", "mad", "class=mgmtclass method transaction_id=transactionid "
               "attribute=attributeid modifier=attributemodifier"),
    **prefixed("smp.dr", "smpdirected", "hop_pointer=hoppointer hop_count=hopcount slid=drslid "
               "dlid=drdlid"),
    **prefixed("smp.node_info", "nodeinfo", "type=nodetype ports=numports node_guid=nodeguid "
               "system_guid=systemimageguid port_guid=portguid partition_cap=partitioncap "
               "device_id=deviceid revision local_port=localportnum vendor=vendorid"),
    **prefixed("smp.switch_info", "switchinfo", "linear_cap=linearfdbcap linear_top=linearfdbtop "
               "multicast_cap=multicastfdbcap lifetime=lifetimevalue "
               "port_state_change=portstatechange"),
    **prefixed("smp.port_info", "portinfo", "lid sm_lid=mastersmlid capabilities=capabilitymask "
               "local_port=localportnum width_active=linkwidthactive state=portstate lmc "
               "physical_state=portphysicalstate speed_active=linkspeedactive mtu_cap=mtucap "
               "neighbor_mtu=neighbormtu vl_cap=vlcap hoq_life=hoqlife "
               "operational_vls=operationalvls subnet_timeout=subnettimeout"),
    **prefixed("smp.sm_info", "sminfo", "guid key=sm_key activity=actcount priority state=smstate"),
    **prefixed("notice", "notice", "trap=trapnumberdeviceid issuer_lid=issuerlid type "
               "producer=producertypevendorid"),
    **prefixed("sa", "sa", "component_mask=componentmask stride=attributeoffset"),
    **prefixed("sa.path", "pathrecord", "dlid slid dgid sgid pkey=p_key sl mtu rate "
               "lifetime=packetlifetime hop_limit=hoplimit tclass paths=numbpath"),
    **prefixed("perf.counters", "portcounters", "port=portselect symbol_errors=symbolerrorcounter "
               "link_recoveries=linkerrorrecoverycounter link_downed=linkdownedcounter "
               "receive_errors=portrcverrors transmit_discards=portxmitdiscards "
               "words_sent=portxmitdata packets_received=portrcvpkts"),
    **prefixed("perf.extended", "portcounters_ext", "words_sent=portxmitdata "
               "packets_received=portrcvpkts"),
    "rdma.smp.node_description.text": "infiniband.nodedescription.nodestring",
    "rdma.smp.lft.port": "infiniband.linearforwardingtable.port",
}


def as_list(value):
    return value if isinstance(value, list) else [value]


def joined(tmp_path, paths):
    """One file, since each start of tshark is slow. All are little-endian pcaps of ERF records."""
    files = [gzip.decompress(p.read_bytes()) if p.suffix == ".gz" else p.read_bytes()
             for p in paths]
    path = tmp_path / "joined.pcap"
    path.write_bytes(files[0] + b"".join(data[24:] for data in files[1:]))
    return path


def compare(path):
    """Returns the fields that were compared."""
    selection = [word for name in STOCK_NAMES.values() for word in ("-e", name)]
    rows = subprocess.run(["tshark", "-n", "-r", path, "-T", "fields", *selection], check=True,
                          capture_output=True, text=True).stdout.splitlines()
    frames = decoded(path)
    assert len(frames) == len(rows)
    compared = set()
    for frame, row in zip(frames, rows):
        for name, cell in zip(STOCK_NAMES, row.split("\t")):
            # tshark also decodes the meaningless data of a Get.
            if not cell or (name not in frame and frame.get("rdma.mad.method") == 1):
                continue
            ours = as_list(frame.get(name, []))
            if ours and isinstance(ours[0], str):
                theirs = cell.split(",")
            else:
                theirs = [int(word, 0) for word in cell.split(",")]
            if name == "rdma.smp.lft.port":
                theirs = [port for port in theirs if port != 255]
            elif name.startswith(("rdma.sa.", "rdma.smp.node_")):
                ours, theirs = ours[:1], theirs[:1]
            assert ours == theirs, f"frame {frame['frame']}, {name}"
            compared.add(name)
    return compared


def test_recorded_management_traffic(tmp_path):
    names = ["06-host-unreachable", "07a-diagnostics-node01"]
    compared = compare(joined(tmp_path, [CAPTURES / f"{name}.pcap.gz" for name in names]))
    assert compared == set(STOCK_NAMES)


@needs_public
def test_public_native_infiniband_captures(tmp_path):
    paths = sorted(PUBLIC.glob("*ib-erf*"))
    assert len(paths) == 3
    assert {"rdma.smp.sm_info.guid", "rdma.sa.path.dgid"} <= compare(joined(tmp_path, paths))


def test_requests_and_responses_point_at_each_other():
    frames = decoded(CAPTURES / "05c-link-failure-without-sm-node01.pcap.gz")
    assert frames[0]["rdma.mad.response_in"] == 2 and frames[1]["rdma.mad.response_to"] == 1
    assert frames[1]["rdma.mad.response_time"] == pytest.approx(0.002, abs=0.001)
    assert not any("rdma.mad.response_in" in frame for frame in frames[8:15])
    assert (frames[388]["rdma.mad.node"], frames[388]["rdma.mad.topic"]) == \
        ("leaf1", "LinearForwardingTable")
    truth = json.loads((CAPTURES.parent / "truth.json").read_text())["scenarios"]
    table = truth["05c-link-failure-without-sm"]["snapshots"][-1]["lfts"]["leaf1"]
    lids, ports = frames[388]["rdma.smp.lft.lid"], frames[388]["rdma.smp.lft.port"]
    assert dict(zip(map(str, lids), ports)) == table


def test_tables_that_tshark_shows_otherwise():
    """The values are those that smpquery printed."""
    frames = decoded(CAPTURES / "07a-diagnostics-node01.pcap.gz")
    assert frames[35]["rdma.smp.sl_to_vl.vl"] == [*range(8), *range(8)]
    assert [frames[35][f"rdma.smp.sl_to_vl.{end}_port"] for end in ("in", "out")] == [1, 19]
    assert frames[115]["rdma.smp.pkey_table.pkey"] == 0xffff
    assert frames[135]["rdma.smp.dr.path"] == "0,1,19"


def test_vendor_datagrams_are_named():
    frames = decoded(CAPTURES / "07b-ibping.pcap.gz")
    assert {frame["rdma.mad.topic"] for frame in frames} == {"ibping"}


def test_a_link_flow_control_packet(tmp_path):
    record = struct.pack("<Q", 1 << 32) + struct.pack(">BBHHH", 25, 4, 22, 0, 6)
    record += bytes.fromhex("1123 3456 beef")
    path = tmp_path / "credits.pcap"
    headers = struct.pack("<IHHiIIIIIII", 0xA1B2C3D4, 2, 4, 0, 0, 65535, 197, 1, 0, 22, 22)
    path.write_bytes(headers + record)
    [frame] = decoded(path)
    assert [frame[f"rdma.link.{name}"] for name in ("operand", "fctbs", "vl", "fccl", "lpcrc")] == \
        [1, 0x123, 3, 0x456, 0xbeef]
