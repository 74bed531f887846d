"""Incidents and their culprits, on clusters whose faults the tests plant."""
import json

import pytest
from cluster_support import MICROSECOND, Cluster, address, all_to_all, lossy_cluster
from conftest import LAB, ROOT, findings_of, report, run
from constructed_support import NS3_TRUTH, constructed, needs_ns3, simulated


def network(*hosts):
    return {"where": "network", "hosts": [address(host) for host in hosts]}


def host(number):
    return {"where": "host", "hosts": [address(number)]}


def bad_link(bad, inbound=0.5, outbound=0.0):
    return lambda src, dst: (outbound * (src == bad), inbound * (dst == bad))


def losses_in(tmp_path, pairs, chances, **options):
    lossy_cluster(tmp_path / "cluster.pcap", pairs, chances, **options)
    return findings_of(report(tmp_path / "cluster.pcap"), "packet-loss")


def culprits(findings):
    return sorted((finding["culprit"] for finding in findings), key=str)


@pytest.mark.parametrize("inbound, outbound", [(0.5, 0), (0, 0.5), (0.3, 0.3)])
def test_one_lossy_link_among_64_hosts_is_one_finding_that_names_it(tmp_path, inbound, outbound):
    capture = tmp_path / "cluster.pcap"
    planted = lossy_cluster(capture, all_to_all(64), bad_link(6, inbound, outbound), rounds=1)
    text = run(capture, "--json", tmp_path / "report.json").stdout.splitlines()
    entry, = json.loads((tmp_path / "report.json").read_text())["captures"]
    finding, = entry["findings"]
    assert (finding["rule"], finding["culprit"]) == ("packet-loss", network(6))
    assert finding["evidence"]["loss_events"] == planted == entry["totals"]["sequence_naks"]
    assert text[3].startswith("At fault: The link of 10.0.6.1")
    assert len(text) < 60


def test_even_loss_among_64_hosts_is_one_finding_with_no_host(tmp_path):
    assert culprits(losses_in(tmp_path, all_to_all(64), lambda *_: (0.05, 0.05), rounds=1)) == [
        network()]


def test_two_bad_links_are_two_findings(tmp_path):
    found = losses_in(tmp_path, all_to_all(16), lambda src,
                      dst: (0.4 * (src == 3), 0.4 * (dst == 9)))
    assert culprits(found) == [network(3), network(9)]


def test_a_bad_link_stands_out_from_a_lossy_fabric(tmp_path):
    found = losses_in(tmp_path, all_to_all(16), lambda src, dst: (0.01, 0.6 * (dst == 9)), rounds=6)
    assert culprits(found) == [network(9), network()]


def test_a_bad_uplink_is_one_finding_for_the_hosts_behind_it(tmp_path):
    finding, = losses_in(tmp_path, all_to_all(16), lambda src, dst: (0.6 * (src < 4 <= dst), 0),
                         rounds=6)
    assert finding["culprit"] == network(0, 1, 2, 3)
    assert "uplink" in finding["blame"]


def test_one_bad_path_names_neither_of_its_hosts(tmp_path):
    finding, = losses_in(tmp_path, all_to_all(8), lambda *pair: (0, 0.9 * (pair == (1, 2))),
                         rounds=20)
    assert finding["culprit"] is None and "`rdmascope path`" in finding["blame"]


@pytest.mark.parametrize("chances, culprit", [((0, 0.5), network(0)), ((0.5, 0), None)])
def test_with_nothing_to_compare_only_the_side_of_the_tap_can_name_a_host(tmp_path, chances,
                                                                          culprit):
    assert culprits(losses_in(tmp_path, [(src, 0) for src in range(1, 9)],
                              lambda *_: chances)) == [culprit]


def test_at_a_hosts_own_port_one_lossy_peer_is_named_and_the_host_is_not(tmp_path):
    cluster = Cluster()
    for peer in range(1, 9):
        for qp in range(4):
            cluster.exchange(0, peer, 6, after=0.5 * (peer == 5), qp=qp)
    entry = report(cluster.write(tmp_path / "port.pcap"))
    assert culprits(findings_of(entry, "packet-loss")) == [network(5)]


@pytest.mark.parametrize("resumes, rule, culprit",
                         [(False, "no-response", host(4)), (True, "outage", network(4))])
def test_the_host_that_all_wait_for_is_one_finding(tmp_path, resumes, rule, culprit):
    cluster = Cluster()
    for src, dst in all_to_all(12):
        if dst == 4:
            cluster.fall_silent(src, dst, resumes)
        else:
            cluster.exchange(src, dst, 0)
    entry = report(cluster.write(tmp_path / "dead.pcap"))
    assert culprits(findings_of(entry, rule)) == [culprit]
    assert all(finding["culprit"] == culprit for finding in findings_of(entry, "ack-timeout"))


def test_a_receiver_without_buffers_is_one_finding(tmp_path):
    cluster = Cluster()
    for src in range(1, 40):
        cluster.lack_a_buffer(src, 0)
    finding, = findings_of(report(cluster.write(tmp_path / "rnr.pcap")), "receiver-not-ready")
    assert (finding["culprit"], finding["evidence"]["rnr_naks"]) == (host(0), 39)


@pytest.fixture(scope="module")
def bad_six(tmp_path_factory):
    capture = tmp_path_factory.mktemp("six") / "cluster.pcap"
    lossy_cluster(capture, all_to_all(12), bad_link(6, 0.8))
    return capture


@pytest.mark.parametrize("waived, status", [("10.0.6.1", 0), ("10.0.7.1", 1), ("10.0.0.0/16", 0)])
def test_a_waiver_excuses_an_incident_only_if_it_covers_every_pair(tmp_path, bad_six, waived,
                                                                   status):
    policy = tmp_path / "policy.toml"
    policy.write_text(
        f'[[waivers]]\nrule = "packet-loss"\nhosts = ["{waived}"]\nreason = "known"\n')
    assert run(bad_six, "--policy", policy, "--fail-on", "warning").returncode == status


@pytest.mark.parametrize("baseline", ["own", "released"])
@pytest.mark.parametrize("bad, status", [(6, 0), (7, 1)])
def test_a_baseline_excuses_its_own_bad_link_and_no_other(tmp_path, bad_six, baseline, bad, status):
    stored = ROOT / "testdata" / "released" / "cluster" / "bad-link.json"
    if baseline == "own":
        run(bad_six, "--json", stored := tmp_path / "baseline.json")
    lossy_cluster(tmp_path / "cluster.pcap", all_to_all(12), bad_link(bad, 0.8), seed=1)
    result = run(tmp_path / "cluster.pcap", "--baseline", stored, "--fail-on", "warning")
    assert result.returncode == status, result.stdout


def test_a_merged_report_keeps_the_culprit_and_ranks_it_first(tmp_path, bad_six):
    direct = run(bad_six, "--json", tmp_path / "report.json").stdout
    assert run("merge", tmp_path / "report.json").stdout == direct
    ranking = json.loads(run("merge", tmp_path / "report.json", "-f", "json").stdout)["ranking"]
    assert [(each["host"], each["peers"])
            for each in ranking["hosts"] if each["blamed"]] == [("10.0.6.1", 11)]
    assert ranking["hosts"][0]["host"] == "10.0.6.1"


def test_an_excerpt_keeps_the_traffic_that_a_culprit_stands_out_from(tmp_path):
    # The losses lie before the tap, so only the other hosts' sound traffic points at the receiver.
    lossy_cluster(tmp_path / "cluster.pcap", all_to_all(8), lambda src, dst: (0.8 * (dst == 6), 0))
    run("extract", tmp_path / "cluster.pcap", "--finding", 0, "-o", tmp_path / "part.pcapng")
    assert culprits(findings_of(report(tmp_path / "part.pcapng"), "packet-loss")) == [network(6)]


def paused_link(path, flows):
    """Each flow sends in its own range of 100 µs slots. Half of each of the first 20 is paused."""
    cluster = Cluster()
    for slot in range(20):
        cluster.pause((100 * slot + 50) * MICROSECOND, 9000)
    for src, dst, slots in flows:
        cluster.flow(src, dst, [(100 * slot + 8 * n) * MICROSECOND + 100 * src for slot in slots
                                for n in range(5)])
    return report(cluster.write(path), "--link-speed", "100G")


def test_a_flow_that_is_paused_for_anothers_incast_is_its_victim(tmp_path):
    entry = paused_link(tmp_path / "uplink.pcap",
                        [(0, 25, range(40)), *((src, 24, range(20)) for src in range(1, 6))])
    victim, = findings_of(entry, "congestion-victim")
    assert (victim["hosts"], victim["culprit"]) == ([address(0), address(25)], network(24))
    assert victim["time_lost_s"] == pytest.approx(20 * 9000 * 512 / 100e9, rel=0.01)
    assert culprits(findings_of(entry, "congestion-hotspot")) == [network(24)]


@pytest.mark.parametrize("flows", [
    [(0, 25, range(40)), *((src, 24, range(21, 40)) for src in range(1, 6))],
    [(src, dst, range(20)) for src in range(4) for dst in range(24, 28)]],
                         ids=["later", "all-to-all"])
def test_pauses_that_no_one_incast_explains_have_no_victim(tmp_path, flows):
    entry = paused_link(tmp_path / "uplink.pcap", flows)
    assert entry["totals"]["pfc_frames"] == 20
    assert findings_of(entry, "congestion-victim") + findings_of(entry, "congestion-hotspot") == []


@pytest.mark.parametrize("pairs, packets, expected", [
    ([(src, 24) for src in range(5)], 64, [network(24)]),
    ([(0, 24), (1, 25)], 600, [network(0, 1, 24, 25)]),
    (all_to_all(5), 64, [])], ids=["incast", "collision", "everywhere"])
def test_marks_show_a_hotspot_where_traffic_converges(tmp_path, pairs, packets, expected):
    cluster = Cluster()
    for src, dst in pairs:
        cluster.flow(src, dst, [n * MICROSECOND + 10 * src for n in range(packets)], mark_every=8)
    found = findings_of(report(cluster.write(tmp_path / "marked.pcap")), "congestion-hotspot")
    assert [{**each, "hosts": sorted(each["hosts"], key=lambda text: int(text.split(".")[2]))}
            for each in culprits(found)] == expected


@pytest.mark.parametrize("case, rule, side", [
    ("receiver-pauses-200ms", "pfc-storm", 1), ("hop-limit-one", "no-response", 0),
    ("rnr-wait-cut-short", "protocol-violation", 0),
    ("rnr-wait-cut-short", "receiver-not-ready", 1),
    ("read-depth-not-honoured", "fatal-nak", 1), ("timer-fires-without-loss", "ack-timeout", 0)])
def test_a_fault_of_one_end_blames_that_end(case, rule, side):
    finding = findings_of(constructed(case), rule)[0]
    assert finding["culprit"] == {"where": "host", "hosts": [finding["hosts"][side]]}


@pytest.mark.parametrize("name", ["loss-storm", "loss-light", "rc-write", "siw-terminate-write"])
@pytest.mark.parametrize("form", ["text", "markdown"])
def test_a_report_opens_with_the_five_lines(name, form):
    lines = run(LAB / f"{name}.sender.pcap", "--format", form).stdout.splitlines()
    assert f"Health: {report(LAB / f'{name}.sender.pcap')['health']}." in lines[0]
    assert [line.strip("-* ").split(":")[0] for line in lines[:6]] == [
        "Verdict", "What happened", "Impact", "At fault", "Do first", ""]


@needs_ns3
@pytest.mark.parametrize("name", [name.removesuffix(".pcap.gz") for name in NS3_TRUTH])
def test_a_culprit_in_a_simulation_is_right_or_null(name):
    """The simulator logs each queue that dropped or marked; its fault switches name the hosts."""
    truth = NS3_TRUTH[name + ".pcap.gz"]
    places = " ".join([*truth["fabric_truth"]["drops"], *truth["fabric_truth"]["marks"], ""])
    incast = "incast" in truth["description"]
    broken = {"no-cnp": {address(24)}, "ignore-cnp-one": {address(0)},
              "ignore-cnp-all": {address(n) for n in range(32)} - {address(24)}}
    for finding in simulated(name)["findings"]:
        culprit = finding["culprit"] or {"where": "network", "hosts": []}
        if culprit["where"] == "host":
            assert set(culprit["hosts"]) <= broken.get(truth["scenario"], set()), finding
        elif finding["evidence"].get("kind") == "collision":
            assert truth["scenario"] == "ecmp-collision", finding
        else:
            for each in culprit["hosts"]:
                assert (incast and each == address(
                    24)) or f"toward node {each.split('.')[2]} " in places, finding


@needs_ns3
def test_the_spine_blames_the_incast_and_not_its_victim():
    first = simulated("victim-pfc.s1.spine")["findings"][0]
    assert (first["rule"], first["culprit"]) == ("congestion-victim", network(24))
    assert first["hosts"] == [address(0), address(25)]


def stall_twice(cluster, src, dst):
    """Two messages and their first retry vanish, and the second retry is answered."""
    send, answer = cluster.connection(src, dst, qp=1)
    send(0, 0)
    answer(5 * MICROSECOND, 0)
    for retry in range(3):
        for n in (1, 2):
            send(500 * MICROSECOND + retry * 67_108_864 + n, n)
    answer(505 * MICROSECOND + 2 * 67_108_864, 2)


@pytest.mark.parametrize("lossy", [True, False])
def test_two_failed_retries_are_an_outage_unless_the_link_is_lossy(tmp_path, lossy):
    cluster = Cluster()
    for src, dst in all_to_all(12):
        if (src, dst) != (3, 6):
            cluster.exchange(src, dst, 3, after=0.5 * (lossy and dst == 6))
    stall_twice(cluster, 3, 6)
    entry = report(cluster.write(tmp_path / "cluster.pcap"))
    assert [(each["rule"], each["caused_by"]) for each in entry["findings"]] == [
        ("packet-loss" if lossy else "outage", []), ("ack-timeout", [0])]
    assert all(each["culprit"] == (network(6) if lossy else None) for each in entry["findings"])
