"""The plugin says what the command line says, and changes nothing that stock Wireshark says.

A few captures of each kind are compared; RDMASCOPE_ALL_CAPTURES=1 compares all the shared ones.
"""
import ipaddress
import os
import re
from decimal import Decimal
from xml.etree import ElementTree

import pytest
from conftest import LAB, PUBLIC, decoded, report
from plugin_support import needs_plugin, stock, tshark

pytestmark = needs_plugin

SHARED = PUBLIC.parent
STOCK_RDMA = ["infiniband", "infiniband_link", "iwarp_mpa", "iwarp_ddp_rdmap", "macc"]
SAMPLE = [LAB / name for name in (
    "rc-all-ops-cm.sender.pcapng", "loss-single.sender.pcap", "rnr.sender.pcap",
    "blackhole-4791.sender.pcap", "nak-remote-access.sender.pcap", "rc-sll2-vlan.sender.pcap",
    "siw-crc-all-ops.sender.pcap", "siw-terminate-write.sender.pcap")]
SAMPLE += [LAB.parents[1] / "storage" / "captures" / "nvme-refused-host.initiator.pcap.gz"]
SAMPLE += [PUBLIC / name for name in (
    "ib-erf-wiki-smp-cm-ipoib.pcap", "nvmeof-rocev2-mlx-discover.pcap",
    "nfs-rdma-ib-erf-midstream.pcap", "hex-rocev1-mlx-write-ack.pcap", "pause-8023x-wiki.pcap",
    "iwarp-wiki-send-crc-markers.pcap", "rocev2-mirror-uc-write-cut.pcap", "lldp-dcbx-pfc.pcap")]
CAPTURES = sorted(SHARED.glob("**/*.pcap*")) if os.environ.get("RDMASCOPE_ALL_CAPTURES") else SAMPLE
OUR_TREE = re.compile(r'^  <proto name="rdma" .*?^  </proto>\n', re.S | re.M)


def packets(pdml):
    return re.findall(r"^<packet>\n.*?^</packet>", pdml, re.S | re.M)


def typed_like(expected, shown):
    """Wireshark's text for a value, as the type that `decode` gives."""
    if isinstance(expected, bool):
        return shown in ("1", "True")
    if isinstance(expected, int):
        return int(shown, 0)
    if isinstance(expected, float):
        return float(Decimal(shown))
    if re.fullmatch(r"([0-9a-f]{2})*", expected):
        return shown.replace(":", "")
    try:
        same = ipaddress.ip_address(expected) == ipaddress.ip_address(shown)
        return expected if same else shown
    except ValueError:
        return shown


def our_fields(packet, headings):
    """Each name's values as text. Expert items and what lies under them are the plugin's own."""
    tree = OUR_TREE.search(packet)
    fields = {"rdma": ["1"]} if tree else {}
    for field in ElementTree.fromstring(tree.group()).iter("field") if tree else ():
        name = field.get("name")
        if name.startswith("rdma.") and not name.startswith("rdma.expert.") \
                and name not in headings:
            fields.setdefault(name, []).append(field.get("show"))
    return fields


def assert_same_fields(line, fields):
    expected = {name: value if isinstance(value, list) else [value]
                for name, value in line.items() if name != "frame"}
    actual = {name: [typed_like(expected.get(name, [""])[0], shown) for shown in values]
              for name, values in fields.items()}
    assert actual == expected, f"frame {line['frame']}"


def assert_same_findings(findings, printout):
    words = " ".join(printout.split())
    headlines = re.findall(r"^(error|warning|note) +([a-z0-9-]+)", printout, re.M)
    assert headlines == [(finding["severity"], finding["rule"]) for finding in findings]
    for finding in findings:
        assert " ".join(finding["summary"].split()) in words


@pytest.fixture(scope="module")
def headings():
    rows = (line.split("\t") for line in tshark().run("tshark", "-G", "fields").stdout.splitlines())
    return {row[2] for row in rows if row[0] == "F" and row[3] == "FT_NONE"}


@pytest.mark.parametrize("capture", CAPTURES, ids=lambda path: path.name)
def test_agrees_with_the_command_line_and_with_stock(headings, capture):
    if not capture.exists():
        pytest.skip(f"{capture} is absent")
    output = tshark().read(capture, "-2", "-T", "pdml", "-z", "rdma,findings")
    pdml, printout = output.split("</pdml>")
    with_plugin = packets(pdml)
    ours = [our_fields(packet, headings) for packet in with_plugin]
    assert len(ours) == len(decoded(capture))
    for line, fields in zip(decoded(capture), ours):
        assert_same_fields(line, fields)

    findings = report(capture)["findings"]
    assert_same_findings(findings, printout)

    without = packets(stock().read(capture, "-2", "-T", "pdml"))
    assert len(without) == len(with_plugin)
    for packet, original in zip(with_plugin, without):
        assert OUR_TREE.sub("", packet) == original

    disabled = [word for name in STOCK_RDMA for word in ("--disable-protocol", name)]
    alone = packets(tshark().read(capture, "-2", "-T", "pdml", "-J", "rdma", *disabled))
    assert [our_fields(packet, headings) for packet in alone] == ours

    # One run checks every filter: it selects the cited frames that their filter misses.
    misses = [f"(rdma.finding == {finding['id']} && !({finding['filter']}))"
              for finding in findings]
    if misses:
        assert tshark().frames(capture, " || ".join(misses)) == [], misses
