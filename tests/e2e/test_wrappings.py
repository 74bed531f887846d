"""RDMA gives the same report inside each wrapping, and what cannot be opened is named."""
import bz2
import gzip
import lzma
import random
import resource
import struct
import subprocess
import zlib

import pytest
from conftest import LAB, PROGRAM, decoded, findings_of, report, run
from constructed_support import constructed, constructed_file
from plugin_support import needs_plugin, stock, tshark
from report_support import HEALTHY, PCAP_HEADER, STORM, pcap_record
from wrapping_support import (EPOCH, OUTER_MACS, WRAPPINGS, arista, bth_packet, ipv4, ipv6,
                              read_pcap, udp, wrap_all, write_pcap)

SOURCES = [STORM, LAB / "rnr.sender.pcap", LAB / "blackhole-4791.sender.pcap",
           LAB / "siw-terminate-write.sender.pcap", constructed_file("slow-restart-cnps")]
PACKERS = [bytes, gzip.compress, bz2.compress, lambda data: lzma.compress(data, preset=0),
           lambda data: subprocess.check_output(["zstd", "-c"], input=data),
           lambda data: subprocess.check_output(["lz4", "-c"], input=data)]


def essence(entry):
    streams = [{**stream, "vni": 0} for stream in entry["streams"]]
    findings = [(each["rule"], each["summary"], each["frames"]) for each in entry["findings"]]
    return entry["health"], entry["totals"], streams, findings, entry["hosts"]


def plain(source, folder):
    return essence(report(write_pcap(folder / "plain.pcap", read_pcap(source))))


@pytest.mark.parametrize("name", WRAPPINGS)
def test_each_wrapping_gives_the_same_report(name, tmp_path):
    wrapped = write_pcap(tmp_path / "wrapped.pcap", wrap_all(read_pcap(STORM), WRAPPINGS[name]))
    assert essence(report(wrapped)) == plain(STORM, tmp_path)


@pytest.mark.parametrize("seed", range(18))
def test_wrappings_nest_in_any_order_and_under_any_compression(seed, tmp_path):
    chance = random.Random(seed)
    source = SOURCES[seed % len(SOURCES)]
    records = read_pcap(source)
    for name in chance.choices(list(WRAPPINGS), k=chance.randint(2, 5)):
        records = wrap_all(records, WRAPPINGS[name])
    wrapped = write_pcap(tmp_path / "wrapped", records)
    wrapped.write_bytes(PACKERS[seed % len(PACKERS)](wrapped.read_bytes()))
    assert essence(report(wrapped)) == plain(source, tmp_path)


def erf_records(records, kind):
    def erf(time, frame, wire):
        seconds, rest = divmod(EPOCH + time, 10**9)
        return (struct.pack("<II", (rest << 32) // 10**9, seconds)
                + struct.pack(">BBHHHH", kind, 4, 18 + len(frame), 0, wire, 0) + frame)
    return [(time, erf(time, frame, wire), wire + 18) for time, frame, wire in records]


@pytest.mark.parametrize("kind", [2, 11, 16, 20])
def test_each_ethernet_record_of_erf(kind, tmp_path):
    wrapped = write_pcap(tmp_path / "erf.pcap", erf_records(read_pcap(STORM), kind), 197)
    assert essence(report(wrapped)) == plain(STORM, tmp_path)


@needs_plugin
def test_stock_tshark_and_the_plugin_find_the_same_psns_in_every_wrapping(tmp_path):
    records = [each for each in read_pcap(HEALTHY) if each[1][36:38] == b"\x12\xb7"][:12]
    psns = [str(int.from_bytes(frame[51:54], "big")) for _, frame, _ in records]
    wraps = [*WRAPPINGS.values(), lambda frame, _: arista(frame, EPOCH),
             lambda frame, _: arista(frame, EPOCH, short=True)]
    files = {write_pcap(tmp_path / "all.pcap", [new for wrap in wraps
                                                for new in wrap_all(records, wrap)]): len(wraps),
             write_pcap(tmp_path / "erf.pcap", [new for kind in (11, 16, 20)
                                                for new in erf_records(records, kind)], 197): 3}
    # Stock tshark guesses at a pseudowire by the makers of its MACs, and these have none.
    pseudowire = ["-d", "mpls.label==300,pwethcw"]
    for path, count in files.items():
        assert stock().fields(path, ["infiniband.bth.psn", "_ws.malformed"], *pseudowire) == \
            [[psn, ""] for psn in psns] * count
        assert tshark().fields(path, ["rdma.bth.psn"]) == [[psn] for psn in psns] * count


@pytest.mark.parametrize("short", [False, True])
@pytest.mark.parametrize("offset", [0, 37 * 10**9, -EPOCH + 65_535_990_000_123])
def test_a_switch_timestamp_undoes_the_jitter_of_the_collector(offset, short, tmp_path):
    # The collector takes frames in batches, and gets those that are not RoCE without a stamp.
    records = read_pcap(LAB / "loss-light.sender.pcap")
    stamped = [(time // 10**7 * 10**7, arista(frame, EPOCH + offset + time, short),
                wire + 14 - 2 * short) if frame[36:38] == b"\x12\xb7" else (time, frame, wire)
               for time, frame, wire in records]
    true, found = (report(write_pcap(tmp_path / "a.pcap", each)) for each in (records, stamped))
    assert found["totals"] == true["totals"]
    assert found["streams"][0]["ack_latency_median_s"] == \
        pytest.approx(true["streams"][0]["ack_latency_median_s"], rel=0.05)
    assert found["start_time"][:16] == true["start_time"][:16]


def test_commands_that_read_twice_go_by_the_switch_timestamps_too(tmp_path):
    records = read_pcap(LAB / "loss-light.sender.pcap")
    stamped = [(time // 10**8 * 10**8, arista(frame, EPOCH + time), wire + 14)
               for time, frame, wire in records]
    path = write_pcap(tmp_path / "stamped.pcap", stamped)
    assert decoded(path) == decoded(write_pcap(tmp_path / "plain.pcap", records))
    assert run("extract", path, "--finding", "0", "-o", tmp_path / "part").returncode == 0
    whole, part = (report(each)["findings"][0] for each in (path, tmp_path / "part"))
    assert part["time_lost_s"] == whole["time_lost_s"] > 0


def test_a_switch_clock_that_stands_still_is_not_used(tmp_path):
    records = wrap_all(read_pcap(STORM), lambda frame, _: arista(frame, 0))
    assert essence(report(write_pcap(tmp_path / "a.pcap", records))) == plain(STORM, tmp_path)


@pytest.mark.parametrize("name", ["geneve", "vxlan", "vxlan-gpe", "nvgre"])
def test_tenants_with_the_same_addresses_are_kept_apart(name, tmp_path):
    records = read_pcap(HEALTHY)
    both = sorted((new for vni in (7, 8) for new in wrap_all(records, WRAPPINGS[name], vni=vni)),
                  key=lambda record: record[0])
    entry = report(write_pcap(tmp_path / "tenants.pcap", both))
    assert (entry["health"], entry["totals"]["duplicated_packets"]) == ("healthy", 0)
    assert sorted(stream["vni"] for stream in entry["streams"]) == [7, 8]


@pytest.mark.parametrize("name, marks, dscp", [
    ("geneve", 9, 10), ("vxlan", 9, 10), ("in-ipv4", 9, 10), ("srv6", 9, 10), ("tzsp", 0, 26)])
def test_the_outer_mark_and_class_count_unless_they_are_a_mirrors(name, marks, dscp, tmp_path):
    frames = [bth_packet(4, bytes(64), psn=psn) for psn in range(9)]
    records = wrap_all([(0, frame, len(frame)) for frame in frames], WRAPPINGS[name],
                       tos=10 << 2 | 3)
    entry = report(write_pcap(tmp_path / "marked.pcap", records))
    assert (entry["totals"]["ce_packets"], entry["totals"]["icrc_good"]) == (marks, 9)
    assert [each["dscp"] for each in entry["classes"]] == [dscp]


@pytest.mark.parametrize("name", ["in-ipv4", "vn-tag", "tzsp"])
def test_nesting_is_followed_to_its_limit_and_refused_past_it(name, tmp_path):
    frame = bth_packet(4, bytes(64))
    for depth in range(1, 18):
        frame = WRAPPINGS[name](frame, 0)
        if depth >= 16:
            entry = report(write_pcap(tmp_path / "deep.pcap", [(0, frame)]))
            assert entry["totals"]["rdma_packets"] == (depth == 16)
            assert len(findings_of(entry, "capture-limit")) == (depth == 17)


HIDDEN = {
    "EtherType 0x88e5 (MACsec)": OUTER_MACS + b"\x88\xe5" + bytes(80),
    "EtherType 0x8909": OUTER_MACS + bytes.fromhex("8100 0005 8909") + bytes(80),
    "EtherType 0x1234": WRAPPINGS["geneve"](OUTER_MACS + b"\x12\x34" + bytes(80), 0),
    "EtherType 0x8847": OUTER_MACS + bytes.fromhex("8847 00001140") + b"\x99" * 80,
    "IP protocol 50 (IPsec)": OUTER_MACS + ipv6(50, bytes(80)),
    "UDP port 2152 (GTP)": udp(2152, bytes(80)),
    "UDP port 4790": udp(4790, bytes.fromhex("0c000004 00000100") + bytes(80)),
    "UDP port 4793": udp(4793, b"\x08" + bytes(80)),
    "IP fragments": OUTER_MACS + ipv4(17, bth_packet(4, bytes(64))[34:], fragment=0x2000),
    "cut inside their headers": WRAPPINGS["geneve"](bth_packet(4, bytes(64)), 0)[:80],
}


@pytest.mark.parametrize("what", HIDDEN)
def test_what_cannot_be_opened_is_named_with_its_share(what, tmp_path):
    healthy = read_pcap(HEALTHY)
    hidden = [(healthy[-1][0], HIDDEN[what], 300)] * len(healthy)
    alone, = findings_of(report(write_pcap(tmp_path / "a.pcap", hidden)), "no-rdma-traffic")
    assert what in alone["summary"] and "ibdump" not in alone["advice"]
    half = report(write_pcap(tmp_path / "b.pcap", healthy + hidden))
    note, = findings_of(half, "undecoded-traffic")
    assert (half["health"], note["evidence"]["percent"]) == ("unproven", 50)
    assert what in note["summary"]
    few = report(write_pcap(tmp_path / "c.pcap", healthy + hidden[:2]))
    assert (few["health"], findings_of(few, "undecoded-traffic")) == ("healthy", [])
    assert what in " ".join(few["overview"])


def test_an_unknown_port_that_takes_most_frames_is_named(tmp_path):
    entry = report(write_pcap(tmp_path / "a.pcap", [(0, udp(9999, bytes(80)))] * 5))
    assert [each["rule"] for each in entry["findings"]] == ["no-rdma-traffic"]
    assert "UDP port 9999" in entry["findings"][0]["summary"]


@pytest.mark.parametrize("name", ["erf-type-11", "arista-timestamp", "ipv6-tunnel"])
def test_the_constructed_wrappings_are_healthy(name):
    assert constructed(name)["health"] == "healthy"


@pytest.mark.parametrize("pack", [bz2.compress, lzma.compress])
def test_streams_may_follow_one_another_and_what_precedes_damage_is_read(pack, tmp_path):
    data = STORM.read_bytes()
    first, second = pack(data[:100_000]), pack(data[100_000:])
    path = tmp_path / "packed"
    path.write_bytes(first + bytes(8) + second + bytes(512))
    assert essence(report(path)) == essence(report(STORM))
    for rest, cause in [(second[:60], "cut short"),
                        (second[:8] + bytes(99) + second[107:], "corrupt")]:
        path.write_bytes(first + rest)
        entry = report(path)
        assert cause in findings_of(entry, "capture-damaged")[0]["summary"]
        assert 200 < entry["totals"]["frames"] < len(decoded(STORM))


def run_in_little_memory(path):
    def cap():
        resource.setrlimit(resource.RLIMIT_DATA, (256 << 20,) * 2)
    sanitized = b"__asan_init" in PROGRAM.read_bytes()
    return run(path, timeout=60, preexec_fn=None if sanitized else cap)


@pytest.mark.parametrize("pack", [bz2.compress, lambda data: lzma.compress(data, preset=1)])
def test_a_bomb_is_refused_quickly(pack, tmp_path):
    # It expands to 32 GiB of sound records.
    (tmp_path /
     "bomb").write_bytes(pack(PCAP_HEADER) + pack(pcap_record(0, bytes(1 << 20)) * 8) * 4096)
    assert "expands past the limit of 4,000 times" in " ".join(
        run_in_little_memory(tmp_path / "bomb").stdout.split())


@pytest.mark.parametrize("layer", ["8926 00010002", "8847" + "00001040" * 2000],
                         ids=["tags", "labels"])
def test_frames_of_nothing_but_wrappings_are_refused_quickly(layer, tmp_path):
    frame = (OUTER_MACS + bytes.fromhex(layer) * 2000)[:8000]
    result = run_in_little_memory(write_pcap(tmp_path / "deep.pcap", [(0, frame)] * 1000))
    assert result.returncode == 1 and "capture-limit" in result.stdout


def test_an_xz_dictionary_past_the_limit_is_refused_with_a_way_round(tmp_path):
    packed = bytearray(lzma.compress(HEALTHY.read_bytes(), preset=0))
    packed[16] = 36  # The block header's code for 1 GiB.
    packed[20:24] = struct.pack("<I", zlib.crc32(packed[12:20]))
    (tmp_path / "large").write_bytes(packed)
    result = run_in_little_memory(tmp_path / "large")
    assert result.returncode == 2 and "128 MiB" in result.stderr and "xz -dc" in result.stderr


@pytest.mark.parametrize("dialect", ["nokiapcap", "rh6_1pcap", "suse6_3pcap", "modpcap"])
@pytest.mark.parametrize("frames", ["1-9999", "20-21", "20"])
def test_old_dialects_of_pcap_are_read(dialect, frames, tmp_path):
    for name in (dialect, "pcap"):
        subprocess.run(["editcap", "-r", "-F", name, STORM, tmp_path / name, frames], check=True)
    assert essence(report(tmp_path / dialect)) == essence(report(tmp_path / "pcap"))
