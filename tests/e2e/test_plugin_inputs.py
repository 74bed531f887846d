"""Captures that stock Wireshark 4.0 cannot read, or that are damaged."""
import gzip
import re
import shutil
import struct
import subprocess
from pathlib import Path

import pytest
from conftest import LAB, ROOT, decoded
from plugin_support import needs_plugin, tshark
from scapy.layers.inet import IP, UDP
from scapy.layers.l2 import GRE, Ether
from scapy.utils import RawPcapReader

pytestmark = needs_plugin

ETHERNET = Ether(src="02:00:00:00:00:01", dst="02:00:00:00:00:02")
HOSTS = IP(src="192.0.2.1", dst="192.0.2.2")


def bth(opcode, qp, psn):
    return struct.pack(">BBHII", opcode, 0, 0xffff, qp, psn)


def write_pcap(path, frames, link_type=1, order="<", magic=0xa1b2c3d4):
    with open(path, "wb") as file:
        file.write(struct.pack(order + "IHHiIII", magic, 2, 4, 0, 0, 65535, link_type))
        for number, frame in enumerate(map(bytes, frames)):
            file.write(struct.pack(order + "IIII", 1000, number, len(frame), len(frame)) + frame)
    return path


def block(kind, body):
    body += bytes(-len(body) % 4)
    return struct.pack(f"<II{len(body)}sI", kind, len(body) + 12, body, len(body) + 12)


SECTION = block(0x0a0d0d0a, struct.pack("<IHHq", 0x1a2b3c4d, 1, 0, -1))


def interface_block(name, speed):
    return block(1, struct.pack("<HHIHH4sHHQI", 1, 0, 0, 2, 4, name, 8, 8, speed, 0))


def packet_block(frame, interface=0):
    return block(6, struct.pack("<5I", interface, 0, 0, len(frame), len(frame)) + bytes(frame))


def pfc(quanta):
    return Ether(src="02:00:00:00:00:02", dst="01:80:c2:00:00:01", type=0x8808) / \
        (struct.pack(">10H", 0x0101, 1 << 3, 0, 0, 0, quanta, 0, 0, 0, 0) + bytes(26))


def test_a_cnp_is_named(tmp_path):
    cnp = ETHERNET / HOSTS / UDP(sport=0, dport=4791) / (bth(0x81, 17, 0) + bytes(20))
    rows = tshark().fields(write_pcap(tmp_path / "cnp.pcap", [cnp]), ["_ws.col.Info"],
                           "-Y", "rdma.cnp", "-o", "rdma.check_crcs:FALSE")
    assert len(rows) == 1 and "CNP" in rows[0][0] and "Unknown" not in rows[0][0]


def test_pauses_are_given_in_real_units_and_counted(tmp_path):
    capture = write_pcap(tmp_path / "pfc.pcap", [pfc(65535), pfc(65535), pfc(0)])
    output = tshark().read(capture, "-o", "rdma.link_speed:100G", "-z", "rdma,pauses")
    # 65,535 quanta of 512 bit times.
    assert output.count("Priority 3: 65535 quanta (336 µs)") == 2
    assert "Priority 3: resume" in output
    assert re.search(r"^02:00:00:00:00:02 +0 +3 +2 +1 ", output, re.M)


def test_without_a_link_speed_a_pause_has_no_duration_unless_the_traffic_shows_one(tmp_path):
    names = ["rdma.pfc.duration", "rdma.inferred_speed", "rdma.unknown_speed"]
    [lone] = tshark().fields(write_pcap(tmp_path / "pfc.pcap", [pfc(65535)]), names, "-2")
    assert lone[:2] == ["", ""] and lone[2]
    # This capture was constructed for 100 Gb/s, and is a pcap file, which states no speed.
    storm = ROOT / "testdata" / "constructed" / "receiver-pauses-200ms.pcap.gz"
    rows = tshark().fields(storm, names, "-2", "-Y", "rdma.pfc.duration > 0.0003")
    assert len(rows) == 1251
    assert {tuple(row) for row in rows} == {("0.000335539", "100", "")}


def pause_times(capture, *options):
    """In µs. 1,000 quanta are 51.2 at 10 Gb/s."""
    rows = tshark().fields(capture, ["rdma.pfc.duration"], "-Y", "rdma.pfc", *options)
    return [round(float(row[0] or 0) * 1e6, 2) for row in rows]


@pytest.mark.parametrize("passes", [[], ["-2"]])
def test_each_section_of_a_pcapng_file_has_its_own_link_speeds(tmp_path, passes):
    slow, fast = (SECTION + interface_block(name, speed) + packet_block(pfc(1000))
                  for name, speed in ((b"eth0", 10**10), (b"eth1", 10**11)))
    capture = tmp_path / "joined.pcapng"
    capture.write_bytes(slow + fast + slow)
    assert pause_times(capture, *passes) == [51.2, 5.12, 51.2]


def test_a_section_that_starts_far_into_the_file_has_its_link_speed(tmp_path):
    filler = packet_block(ETHERNET / HOSTS / UDP(sport=9, dport=9) / bytes(1400)) * 1500
    capture = tmp_path / "far.pcapng"
    capture.write_bytes(SECTION + interface_block(b"eth0", 10**10) + packet_block(pfc(1000))
                        + filler
                        + SECTION + interface_block(b"eth1", 10**11) + packet_block(pfc(1000)))
    assert pause_times(capture) == [51.2, 5.12]


def test_the_file_is_found_whatever_the_program_is_called(tmp_path):
    capture = tmp_path / "speed.pcapng"
    capture.write_bytes(SECTION + interface_block(b"eth0", 10**10) + packet_block(pfc(1000)))
    renamed = tshark().put(Path(shutil.which("tshark")), "renamed")
    assert "1000 quanta (51.2 µs)" in tshark().run(renamed, "-r", tshark().put(capture)).stdout


def test_a_pipe_costs_the_link_speed_and_nothing_else(tmp_path):
    capture = tmp_path / "piped.pcapng"
    capture.write_bytes(SECTION + interface_block(b"eth0", 10**10) + packet_block(pfc(1000)))
    with open(capture, "rb") as stream:
        piped = tshark().run("tshark", "-n", "-r", "-", stdin=stream)
    assert piped.stdout == tshark().read(capture).replace(" (51.2 µs)", "")
    assert "Priority 3: 1000 quanta" in piped.stdout


def test_a_late_interface_keeps_its_speed_under_decode_as(tmp_path):
    named = ETHERNET / HOSTS / UDP(sport=49152, dport=5000) / (bth(0x04, 17, 7) + bytes(1000))
    capture = tmp_path / "late.pcapng"
    capture.write_bytes(SECTION + interface_block(b"eth0", 10**10) + packet_block(pfc(1000))
                        + packet_block(named) * 300
                        + interface_block(b"eth1", 10**11) + packet_block(pfc(1000), 1))
    assert pause_times(capture, "-d", "udp.port==5000,rdma") == [51.2, 5.12]


def test_a_mellanox_mirror_is_opened_for_the_stock_dissectors_too(tmp_path):
    plain = LAB / "rc-atomic.sender.pcap"
    mirrored = [ETHERNET / IP(src="198.51.100.1", dst="198.51.100.2") / GRE(proto=0x8949) / frame
                for frame, _ in RawPcapReader(str(plain))]
    rows = tshark().fields(write_pcap(tmp_path / "mirror.pcap", mirrored),
                           ["rdma.bth.psn", "infiniband.bth.psn"])
    assert rows == [[str(line.get("rdma.bth.psn", ""))] * 2 for line in decoded(plain)]


@pytest.mark.parametrize("option, found", [
    ([], ""), (["-d", "udp.port==5000,rdma"], "7"), (["-o", "rdma.udp_ports:4999-5001"], "7")])
def test_another_udp_port_can_be_named(tmp_path, option, found):
    # With a wrong ICRC and an odd length, it is not recognised by its content.
    packet = ETHERNET / HOSTS / UDP(sport=49152, dport=5000) / (bth(0x04, 17, 7) + bytes(9))
    capture = write_pcap(tmp_path / "port.pcap", [packet])
    assert tshark().fields(capture, ["rdma.bth.psn"], *option) == [[found]]


def infiniband_sends(count):
    lrh = struct.pack(">BBHHH", 0, 2, 6, 8, 9)
    return [lrh + bth(0x04, 17, psn) + bytes(14) for psn in range(count)]


@pytest.mark.parametrize("order, magic, step, compress", [
    ("<", 0xa1b2c3d4, 1e-6, False), (">", 0xa1b23c4d, 1e-9, True)])
def test_link_type_247_opens(tmp_path, order, magic, step, compress):
    capture = write_pcap(tmp_path / "port.pcap", infiniband_sends(3), 247, order, magic)
    if compress:
        capture.write_bytes(gzip.compress(capture.read_bytes()))
    rows = tshark().fields(capture, ["frame.time_relative", "infiniband.bth.psn", "rdma.bth.psn",
                                     "rdma.lrh.slid"], "-2")
    assert rows == [[f"{psn * step:.9f}", str(psn), str(psn), "9"] for psn in range(3)]


def test_link_type_247_is_decoded_in_pcapng(tmp_path):
    capture = tmp_path / "port.pcapng"
    capture.write_bytes(SECTION + block(1, struct.pack("<HHI", 247, 0, 0))
                        + packet_block(infiniband_sends(6)[5]))
    assert tshark().fields(capture, ["rdma.bth.psn", "_ws.col.Source", "_ws.col.Protocol"]) == \
        [["5", "lid:9", "InfiniBand"]]


def test_link_type_247_is_read_up_to_a_cut(tmp_path):
    capture = write_pcap(tmp_path / "cut.pcap", infiniband_sends(3), 247)
    capture.write_bytes(capture.read_bytes()[:-5])
    result = tshark().run("tshark", "-r", tshark().put(capture), "-Y", "rdma")
    assert len(result.stdout.splitlines()) == 2
    assert "ends inside a record" in result.stderr or "cut short" in result.stderr


@pytest.mark.parametrize("damage", [["-E", "0.002"], ["-E", "0.05"], ["-s", "47"], ["-s", "60"],
                                    ["-s", "75"]], ids="".join)
def test_damaged_frames_raise_no_dissector_bug(tmp_path, damage):
    names = ["rc-all-ops-cm.sender.pcapng", "loss-single.sender.pcap", "rping-ipv6.sender.pcap",
             "siw-crc-all-ops.sender.pcap", "siw-terminate-write.sender.pcap"]
    joined, damaged = tmp_path / "joined.pcap", tmp_path / "damaged.pcap"
    subprocess.run(["mergecap", "-a", "-F", "pcap", "-w", joined, *(LAB / name for name in names)],
                   check=True)
    subprocess.run(["editcap", "-F", "pcap", "--seed", "1", *damage, joined, damaged], check=True)
    # Reading fails on any complaint of tshark's about the plugin.
    rows = tshark().fields(damaged, ["rdma.bth.psn", "rdma.stream", "_ws.col.Info"], "-2",
                           "-z", "rdma,findings", "-z", "rdma,streams", "-z", "conv,rdma")
    expected = [[str(line.get(name, "")) for name in ("rdma.bth.psn", "rdma.stream")]
                for line in decoded(damaged)]
    assert [row[:2] for row in rows[:len(expected)]] == expected
