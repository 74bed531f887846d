"""sFlow: estimates against the traffic that was sampled, and what switches say of drops."""
import json
import math
import random

import jsonschema
import pytest
from conftest import LAB, PUBLIC, ROOT, alarms, decoded, findings_of, report, run
from constructed_support import NS3, constructed, needs_ns3
from plugin_support import needs_plugin, stock, tshark
from watch_support import Watch
from wrapping_support import (bth_packet, counter_sample, discard, opaque, packet_sample, read_pcap,
                              sflow, tagged, trim, udp, words, write_pcap)

SCHEMA = json.loads((ROOT / "schema" / "report.schema.json").read_text())
DATA = bth_packet(4, bytes(1024))
NOT_KEPT = 0xffffffff
# tcpdump's own test captures, from switches and hosts. They hold no RDMA.
REAL = sorted((PUBLIC.parent / "tcpdump").glob("sflow*.pcap"))


def datagrams(samples, step=10**6, size=5, agent=201):
    return [(at // size * step, sflow(samples[at:at + size], agent, 1 + at // size))
            for at in range(0, len(samples), size)]


def sampled(records, chance, agent=201, **fields):
    """One packet in 100, by chance, each in a datagram of its own."""
    chosen = [record for record in records if chance.random() < 0.01]
    return [(time, sflow([packet_sample(frame, wire, **fields)], agent, number))
            for number, (time, frame, wire) in enumerate(chosen)]


def repeated(records, least):
    period = records[-1][0] + records[-1][0] // len(records)
    return [(time + period * turn, frame, wire) for turn in range(math.ceil(least / len(records)))
            for time, frame, wire in records]


def check_estimates(source, folder, seed):
    # With 3,000 samples, an error of 10% is several standard deviations away.
    original = read_pcap(source)
    records = repeated(original, 300_000)
    entry = report(write_pcap(folder / "sflow.pcap", sampled(records, random.Random(seed))))
    assert (alarms(entry), entry["health"]) == (set(), "unproven")
    estimates = {host["address"]: host for host in entry["hosts"]}
    compared = 0
    for host in report(source)["hosts"]:
        turns = len(records) // len(original)
        if host["sent_packets"] * turns < 100_000:
            continue
        active = host["last_sent_time_s"] - host["first_sent_time_s"] + (records[-1][0] -
                                                                         original[-1][0]) / 1e9
        estimate = estimates[host["address"]]
        assert estimate["estimated"]
        assert estimate["sent_bps"] == pytest.approx(8 * host["sent_bytes"] * turns / active,
                                                     rel=0.1)
        compared += 1
    assert compared


@pytest.mark.parametrize("name", ["rc-write", "loss-storm", "rnr"])
def test_lab_traffic_at_one_in_100_gives_its_rates_and_no_fault(name, tmp_path):
    check_estimates(LAB / f"{name}.sender.pcap", tmp_path, 1)


@needs_ns3
def test_simulated_traffic_at_one_in_100_gives_its_rates_and_no_fault(tmp_path):
    for seed, source in enumerate(sorted(NS3.glob("*.s1.sender.pcap.gz"))[::5]):
        check_estimates(source, tmp_path, seed)


def test_samples_prove_no_health():
    entry = constructed("sflow")
    assert (entry["health"], entry["findings"], entry["streams"]) == ("unproven", [], [])
    assert entry["sflow"]["pairs"][0]["packets"] == 200 * 97
    assert {"packet-loss", "ack-timeout", "no-response", "missing-cnp"} <= \
        {check["rule"] for check in entry["inconclusive"]}


def test_shares_and_classes(tmp_path):
    frames = ([DATA] * 60 + [bth_packet(4, bytes(1024), tos=0x6b)] * 20
              + [bth_packet(0x81, bytes(16), 2, 1, tos=48 << 2)] * 10
              + [bth_packet(0x11, words(0x1f << 24), 2, 1)] * 8
              + [bth_packet(0x11, words(0x60 << 24), 2, 1)] * 2 + [udp(53, bytes(40))] * 7)
    samples = [packet_sample(frame, rate=1000, expanded=n % 2) for n, frame in enumerate(frames)]
    path = write_pcap(tmp_path / "a.pcap", datagrams(samples))
    whole = json.loads(run(path, "--format", "json").stdout)
    jsonschema.validate(whole, SCHEMA)
    found = whole["captures"][0]["sflow"]
    assert (found["packet_samples"], found["rdma_samples"]) == (107, 100)
    assert [(pair["src"], pair["packets"], pair["ce_percent"], pair["cnp_percent"],
             pair["nak_percent"]) for pair in found["pairs"]] == [("10.0.0.1", 80_000, 25, 0, 0),
                                                                  ("10.0.0.2", 20_000, 0, 50, 10)]
    assert found["pairs"][0]["bytes"] == 80_000 * len(DATA)
    assert {each["dscp"]: each["packets"] for each in found["classes"]} == {26: 90_000, 48: 10_000}


def test_a_packet_counts_once_though_every_switch_samples_it(tmp_path):
    # Each of 200 receivers gets too little for more than a few samples, and the last hop marks.
    chance = random.Random(2)
    frames = {
        tos: [bth_packet(4, bytes(64), 1, 2 + n, tos=tos) for n in range(200)]
        for tos in (0x6a, 0x6b)
    }
    hops = [(201, 1, 0x6a), (201, 2, 0x6a), (202, 1, 0x6a), (203, 1, 0x6b)]
    records = sorted(each for agent, source, tos in hops
                     for each in sampled([(n * 1000, frames[tos][n % 200], None)
                                          for n in range(60_000)], chance, agent, source=source))
    sender = report(write_pcap(tmp_path / "a.pcap", records))["hosts"][0]
    assert sender["sent_packets"] == pytest.approx(60_000, rel=0.15)
    assert sender["sent_ce_packets"] > 0.9 * sender["sent_packets"]


def test_a_second_collector_doubles_nothing_and_gaps_are_told(tmp_path):
    records = [(number, sflow([packet_sample(DATA)] * 2, number=number, port=port))
               for number in (1, 2, 6) for port in (6343, 9995)]
    time, frame = records[-1]
    records.append((time, sflow([packet_sample(DATA)] * 3, number=7)[:300], 800))
    entry = report(write_pcap(tmp_path / "a.pcap", records))
    assert [entry["sflow"][key]
            for key in ("rdma_samples", "lost_datagrams", "unread_samples")] == [7, 3, 2]
    assert "no snap length" in findings_of(entry, "undecoded-traffic")[0]["advice"]


def drops():
    names = counter_sample(9, tagged(1005, opaque(b"Ethernet32")),
                           tagged(2000, opaque(b"leaf\x1b1")))
    others = [
        discard(bth_packet(4, bytes(64), 3, 4), 258, (5, 0)),
        discard(udp(53, bytes(40)), 259)
    ]
    return datagrams(
        [names, *others] +
        [discard(bth_packet(4, bytes(64), 1 + 4 * (n % 2), 2), 259, lost=n)
         for n in range(20)], step=10**9)


def test_drops_name_the_switch_the_port_the_reason_and_the_hosts(tmp_path):
    path = write_pcap(tmp_path / "a.pcap", drops())
    entry = report(path)
    assert alarms(entry) == {"switch-drops"}
    buffer, acl = entry["findings"]
    for text in ("10.0.0.201", "Ethernet32", "20 RDMA packets", "no buffer space",
                 "10.0.0.5 → 10.0.0.2", "queue 3", "19 more drops"):
        assert text in buffer["summary"]
    assert buffer["culprit"] == {"where": "network", "hosts": ["10.0.0.2"]}
    assert "came in on port 5" in acl["summary"] and "ACL" in acl["advice"]
    assert acl["culprit"] == {"where": "network", "hosts": []}
    assert "\x1b" not in run(path).stdout
    assert run("extract", path, "--finding", "0", "-o", tmp_path / "b.pcapng").returncode == 0
    assert findings_of(report(tmp_path / "b.pcapng"), "switch-drops")[0]["key"] == buffer["key"]


def test_watch_raises_drops_and_keeps_their_notices(tmp_path):
    data = write_pcap(tmp_path / "a.pcap", drops()).read_bytes()
    result = run("watch", "-", "--events", tmp_path / "events", "--keep", tmp_path / "kept",
                 input=data, text=False)
    events = [json.loads(line) for line in (tmp_path / "events").read_text().splitlines()]
    keys = {each["key"] for each in report(tmp_path / "a.pcap")["findings"]}
    assert {each["key"] for each in events if each["event"] == "raised"} == keys, result.stderr
    saved = next(each["file"] for each in events if each["event"] == "saved")
    assert alarms(report(saved)) == {"switch-drops"}


def test_watch_serves_estimates_and_drops_across_its_windows(tmp_path):
    records = datagrams([packet_sample(DATA), discard(DATA, 259)] * 12, step=10**9, size=2)
    with Watch("-", "--metrics", "127.0.0.1:0", "--window", "2") as watch:
        watch.send(write_pcap(tmp_path / "a.pcap", records).read_bytes())
        name = 'rdmascope_switch_drops_total{switch="10.0.0.201",port="9",reason="no buffer space"}'
        samples = watch.scrape(lambda samples: samples.get(name, 0) >= 12)
    assert samples[name] == 12
    assert samples['rdmascope_estimated_packets_total{src="10.0.0.1",dst="10.0.0.2"}'] == 1200


def test_a_sample_may_show_a_drop_or_a_trim(tmp_path):
    samples = [
        packet_sample(DATA, ports=(1, 1 << 30 | 262)),
        packet_sample(DATA, ports=(1, 1 << 30 | 256)),
        packet_sample(trim(DATA))
    ]
    entry = report(write_pcap(tmp_path / "a.pcap", datagrams(samples)))
    assert alarms(entry) == {"switch-drops", "packet-trimming"}
    drop, = findings_of(entry, "switch-drops")
    assert "about 100 RDMA packets" in drop["summary"] and "too big" in drop["summary"]


@pytest.mark.parametrize("storms", [0, 2])
def test_pfc_counters_give_their_rise_and_a_watchdog_its_storms(storms, tmp_path):
    readings = [(2**32 - 10, 500, NOT_KEPT, 7, 7), (90, 600, NOT_KEPT, 7, 7),
                (100, 3, NOT_KEPT, 7 + storms, 7)]
    samples = [counter_sample(4, tagged(11, words(*reading))) for reading in readings]
    entry = report(write_pcap(tmp_path / "a.pcap", datagrams(samples, 10**10, 1)))
    assert entry["sflow"]["pfc"] == [{
        "switch": "10.0.0.201",
        "port": 4,
        "duration_s": 20,
        "requests": 110,
        "indications": 100,
        "pause_us": None,
        "storms": storms,
        "storms_restored": 0
    }]
    assert alarms(entry) == ({"pfc-storm"} if storms else set())
    assert entry["health"] != "healthy"


def test_sflow_without_rdma_says_so(tmp_path):
    entry = report(
        write_pcap(tmp_path / "a.pcap", datagrams([packet_sample(udp(53, bytes(40)))] * 9)))
    finding, = entry["findings"]
    assert finding["rule"] == "no-rdma-traffic" and "9 packet samples" in finding["summary"]
    assert "sampling" in finding["advice"]


def check_against_stock(path):
    theirs = {"rdma.sflow.sequence": "sflow_245.sequence_number",
              "rdma.sflow.sample.rate": "sflow.flow_sample.sampling_rate",
              "rdma.sflow.sample.frame_length": "sflow_245.header.frame_length",
              "rdma.bth.psn": "infiniband.bth.psn"}
    rows = stock().fields(path, [
        *theirs.values(), "sflow_245.agent", "sflow_245.agent.v6", "sflow_245.sampletype",
        "sflow_245.version", "_ws.malformed"
    ])
    kinds = {"1": 1, "3": 1, "2": 2, "4": 2}
    compared = 0
    for line, (*values, agent, agent6, types, version, malformed) in zip(decoded(path), rows):
        if version != "5" or malformed:
            continue

        def ours(name):
            value = line.get(name, [])
            return value if isinstance(value, list) else [value]
        assert [",".join(map(str, ours(name))) for name in theirs] == values
        assert ours("rdma.sflow.agent") == [agent or agent6]
        assert ours("rdma.sflow.sample.kind") == [kinds.get(each, 0) for each in types.split(",")]
        compared += 1
    return compared


@needs_plugin
def test_stock_tshark_and_the_plugin_read_our_datagrams_alike(tmp_path):
    samples = [
        packet_sample(bth_packet(4, bytes(4 * n), psn=n), rate=n + 1, expanded=n % 2)
        for n in range(20)
    ]
    path = write_pcap(tmp_path / "a.pcap", datagrams(samples))
    assert check_against_stock(path) == 4
    assert tshark().fields(path, ["rdma.bth.psn"])[0] == ["0,1,2,3,4"]


@needs_plugin
@pytest.mark.skipif(not REAL, reason="tcpdump's sFlow captures are absent")
def test_real_datagrams_are_read_as_stock_tshark_reads_them():
    assert sum(check_against_stock(path) for path in REAL) > 0
