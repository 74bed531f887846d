"""The Soft-RoCE recordings against their injected faults and the kernel's counters."""
import functools
import re

import pytest
from conftest import LAB, LAB_TRUTH, ROOT, alarms, findings_of, report

FILES = {name: (scenario, truth["files"][name]["tap"])
         for scenario, truth in LAB_TRUTH.items() if truth["stack"] == "rxe"
         for name in truth["files"]}
# The lossless fabric's rules have their own tests.
FABRIC = {"ecn-ce-no-cnp", "ecn-bleached", "dscp-rewritten", "priority-asymmetric",
          "shared-queue-with-tcp"}

LOSS = {"packet-loss"}
TIMEOUT = {"ack-timeout"}
STORM = LOSS | TIMEOUT | {"retransmission-storm"}
SILENCE = {"no-response"} | TIMEOUT
# The warnings and errors that follow from each injected fault, at the sender's tap and at the
# receiver's. Other scenarios raise none.
EXPECTED = {
    "ibv-rc-pingpong": (TIMEOUT, TIMEOUT),
    "loss-single": (LOSS, LOSS),
    "loss-light": (LOSS, LOSS),
    "loss-storm": (STORM, STORM),
    "loss-ib-write-bw": (STORM, STORM),
    "loss-tail": (LOSS | TIMEOUT, LOSS | TIMEOUT),
    "loss-ack": (TIMEOUT, TIMEOUT),
    "loss-nak": (LOSS | TIMEOUT, LOSS | TIMEOUT),
    "loss-read-response": (LOSS, LOSS),
    "loss-uc": (set(), LOSS),
    "reorder": (set(), {"reordering"}),
    "corrupt-payload": (LOSS, LOSS | {"bad-crc"}),
    "rnr": ({"receiver-not-ready"},) * 2,
    "rnr-pipelined": ({"receiver-not-ready"},) * 2,
    "nak-remote-access": ({"fatal-nak"},) * 2,
    "send-too-long": ({"fatal-nak"},) * 2,
    "path-mtu-mismatch": ({"fatal-nak", "mtu-mismatch"},) * 2,
    "cm-reject": ({"connection-failed"},) * 2,
    "blackhole-4791": (SILENCE, {"no-rdma-traffic"}),
    "blackhole-4791-endless": (SILENCE, {"no-rdma-traffic"}),
    "blackhole-4791-return": (SILENCE, SILENCE),
    "blackhole-4791-cm": ({"no-response"}, None),
    "blackhole-mtu": (SILENCE | {"mtu-mismatch"}, set()),
    "link-outage": ({"outage"} | TIMEOUT, set()),
}
# Accepted limits: alarms that name no injected fault. They are allowed, and not required.
TOLERATED = {
    # Soft-RoCE sends no ECT. Heavy loss then looks like congestion that ECN would have eased.
    **{f"{scenario}.{tap}.pcap": {"ecn-disabled"}
       for scenario in ("loss-storm", "loss-ib-write-bw") for tap in ("sender", "receiver")},
    # The sender's tap shows a NAK and a replay, just as it would had the packet been lost.
    "reorder.sender.pcap": LOSS,
}


@functools.lru_cache(maxsize=None)
def entry(name):
    return report(LAB / name)


def evidence(name, rule):
    return findings_of(entry(name + ".pcap"), rule)[0]["evidence"]


def counter(scenario, host, name):
    return LAB_TRUTH[scenario]["hosts"][host]["rxe_hw_counters"][name]


@pytest.mark.parametrize("name", [name for name in FILES if FILES[name][0] not in FABRIC])
def test_each_tap_gets_its_diagnosis_and_no_other(name):
    scenario, tap = FILES[name]
    expected = EXPECTED.get(scenario, (set(), set()))[tap == "receiver"]
    assert alarms(entry(name)) - TOLERATED.get(name, set()) == expected


@pytest.mark.parametrize("name", FILES)
def test_totals_equal_the_recorded_ones(name):
    scenario, tap = FILES[name]
    recorded = LAB_TRUTH[scenario]["files"][name]
    totals = entry(name)["totals"]
    assert totals["frames"] == recorded["frames"]
    assert totals["icrc_bad"] == recorded.get("icrc", {}).get("bad", 0)
    if tap == "receiver":
        assert totals["sequence_naks"] == counter(scenario, tap, "out_of_seq_request")
    if scenario == "rc-qpn-reuse":
        # It was recorded without counters, and tshark saw only plain ACKs.
        assert list(recorded["tshark"]["from_receiver"]["aeth_syndromes"]) == ["0x1f"]
        assert totals["rnr_naks"] == 0
    else:
        assert totals["rnr_naks"] == counter(scenario, "receiver", "send_rnr_err")
    if scenario == "rc-capture-drops":
        sent = counter(scenario, "sender", "sent_pkts")
        seen = recorded["tshark"]["from_sender"]["requests"]
        assert totals["capture_missed_packets"] == sent - seen
    else:
        assert totals["capture_missed_packets"] == 0


@pytest.mark.parametrize("name", [name for name in FILES if FILES[name][1] == "sender"])
def test_streams_pair_the_qps_that_the_programs_printed(name):
    scenario = FILES[name][0]
    runs = [run["sender"] for run in LAB_TRUTH[scenario]["application"]]
    ours = {(stream["src_qp"], stream["dst_qp"]) for stream in entry(name)["streams"]
            if stream["src"].endswith("1") and stream["transport"] == "RC"}
    if not all("qps" in run for run in runs):
        # Only rdmaload's QPs are on record.
        assert ours and all(src is not None for src, _ in ours)
        return
    # A QP whose connection failed has no peer, and with no answer a sender's own QP never shows.
    answered = not scenario.startswith("blackhole-4791")
    assert ours == {(qp["qpn"] if answered else None, qp["remote_qpn"])
                    for run in runs if not re.search(r"type=u[cd]", run["command"])
                    for qp in run["qps"] if qp.get("remote_qpn")}


def test_messages_and_bytes_equal_the_completions():
    for scenario in ("rc-all-ops", "rc-send", "rc-read", "rc-psn-wrap", "rc-snaplen-128",
                     "loss-storm", "loss-read-response", "rnr"):
        done = LAB_TRUTH[scenario]["application"][0]["sender"]["qps"][0]["succeeded"]
        atomics = ("fetch_add", "cmp_swap")
        for name in LAB_TRUTH[scenario]["files"]:
            stream, = entry(name)["streams"]
            assert stream["messages"] == sum(verb["messages"] for verb in done.values()), name
            assert stream["payload_bytes"] == sum(
                verb["bytes"] for key, verb in done.items() if key not in atomics), name


def test_loss_is_placed_on_the_right_side_of_each_tap():
    for scenario in ("loss-single", "loss-light", "loss-tail", "loss-nak", "loss-ib-write-bw",
                     "loss-storm"):
        assert evidence(scenario + ".sender", "packet-loss")["side"] == "after-tap"
        assert evidence(scenario + ".receiver", "packet-loss")["side"] == "before-tap"
    assert evidence("loss-read-response.sender", "packet-loss")["side"] == "before-tap"
    assert evidence("loss-read-response.receiver", "packet-loss")["side"] == "after-tap"


@pytest.mark.parametrize("tap", ["sender", "receiver"])
def test_timeouts_give_the_configured_exponent_and_what_was_lost(tap):
    for scenario, exponent, lost in (("loss-tail", 16, "data"), ("loss-nak", 16, "data"),
                                     ("loss-ack", 15, "ack")):
        found = evidence(f"{scenario}.{tap}", "ack-timeout")
        assert (found["timeout_exponent"], found["lost"]) == (exponent, lost)
    for finding in findings_of(entry(f"ibv-rc-pingpong.{tap}.pcap"), "ack-timeout"):
        assert finding["evidence"]["lost"] == "nothing"


def test_failures_are_explained():
    assert evidence("blackhole-4791.sender", "no-response")["likely_reason"] == "udp-4791-filtered"
    assert evidence("blackhole-4791-return.receiver", "no-response")["likely_reason"] \
        == "return-path"
    assert evidence("blackhole-4791-cm.sender", "no-response")["retries"] == 15
    assert evidence("cm-reject.sender", "connection-failed")["reason"] == 28
    assert evidence("send-too-long.sender", "fatal-nak")["length"] == 3000
    assert evidence("link-outage.sender", "outage")["duration_s"] > 0.4
    assert evidence("duplicate.receiver", "capture-duplicates") == {
        "duplicated_packets": counter("duplicate", "receiver", "duplicate_request"),
        "made_by": "network"}
    assert entry("blackhole-mtu.sender.pcap")["findings"][0]["rule"] == "mtu-mismatch"


def comparison_row(scenario):
    """Pairs of our count and the kernel's."""
    sender = entry(scenario + ".sender.pcap")
    receiver = entry(scenario + ".receiver.pcap")
    recorded = LAB_TRUTH[scenario]["files"]
    tallies = recorded[scenario + ".sender.pcap"]["tshark"]["from_sender"]
    distinct = tallies["requests"] - tallies.get("repeated_requests", 0)
    resent = sum(stream["retransmitted_packets"] for stream in sender["streams"])
    return [(resent, counter(scenario, "sender", "sent_pkts") - distinct),
            (receiver["totals"]["sequence_naks"],
             counter(scenario, "receiver", "out_of_seq_request")),
            (sender["totals"]["rnr_naks"], counter(scenario, "sender", "rcvd_rnr_err"))]


@pytest.mark.parametrize("scenario", [
    "loss-single", "loss-light", "loss-storm", "loss-ib-write-bw", "loss-tail", "loss-ack",
    "loss-ack-covered", "loss-nak", "reorder", "duplicate", "corrupt-payload", "rnr",
    "rnr-pipelined", "blackhole-4791", "blackhole-4791-endless", "blackhole-4791-return",
    "blackhole-mtu", "link-outage"])
def test_counts_equal_the_kernels_as_the_manual_shows(scenario):
    row = comparison_row(scenario)
    assert all(ours == kernels for ours, kernels in row)
    cells = " | ".join(f"{ours} / {kernels}" for ours, kernels in row)
    assert f"| `{scenario}` | {cells} |" in (ROOT / "docs" / "transport.md").read_text()


def test_resent_reads_count_the_requests_and_the_responses():
    scenario = "loss-read-response"
    needed = 10 + 10 * 8
    sent = sum(counter(scenario, host, "sent_pkts") for host in ("sender", "receiver"))
    for name in LAB_TRUTH[scenario]["files"]:
        assert entry(name)["totals"]["retransmitted_packets"] == sent - needed
