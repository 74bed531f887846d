"""What the real tools and `snapshot` printed in the lab's guests, against the kernels' records."""
import json

import pytest
from conftest import ROOT, alarms, findings_of, report, run

RECORDINGS = ROOT / "testdata" / "counters"
TRUTH = json.loads((RECORDINGS / "truth.json").read_text())["scenarios"]
ADDRESSES = {"sender": "192.0.2.1", "receiver": "192.0.2.2"}
FAULTS = {"loss": {"packet-loss"}, "blackhole": {"no-response", "ack-timeout"}}
# What follows "sender.before": the snapshot, the folder of all the tools' output, or one file.
FORMS = [".json", "", "/rdma-statistic.txt", "/rdma-statistic.json", "/sysfs.txt"]
SCENARIOS = pytest.mark.parametrize("name", FAULTS)


def readings(name, host, first, second):
    return f"{RECORDINGS}/{name}/{host}.{first},{RECORDINGS}/{name}/{host}.{second}"


def joined(name, tap, *hosts):
    options = [word for host in hosts for word in ("--counters", host)]
    return report(RECORDINGS / name / f"{tap}.pcap.gz", *options)


@SCENARIOS
@pytest.mark.parametrize("before, after", [*zip(FORMS, FORMS), *zip(FORMS[2:], FORMS[3:])])
def test_every_form_gives_the_kernels_increases_and_the_fault(name, before, after):
    hosts = [f"{host}={readings(name, host, 'before' + before, 'after' + after)}"
             for host in ADDRESSES]
    entry = report("counters", *hosts)
    assert alarms(entry) == FAULTS[name]
    for host in entry["host_counters"]:
        recorded = TRUTH[name]["hosts"][host["host"]]["rxe_hw_counters"]
        read = {each["name"]: each["increase"] for each in host["counters"]
                if each["name"] in recorded}
        assert len(read) == 10 and read.items() <= recorded.items()
        assert host["notes"] == []


@SCENARIOS
def test_snapshots_name_the_hosts_and_bear_out_the_capture(name):
    entry = joined(name, "sender", *(f"{host}={readings(name, host, 'before.json', 'after.json')}"
                                     for host in ADDRESSES))
    assert entry["host_names"] == {address: host for host, address in ADDRESSES.items()}
    assert alarms(entry) == FAULTS[name] and entry["unseen_trouble"] == []
    for rule in FAULTS[name]:
        verdicts = {each["agrees"] for each in findings_of(entry, rule)[0]["counters"]}
        assert verdicts - {None} == {True}


def test_the_senders_counters_show_what_the_receivers_capture_missed():
    entry = joined("blackhole", "receiver",
                   f"sender={readings('blackhole', 'sender', 'before.json', 'after.json')}")
    assert {each["rule"] for each in entry["unseen_trouble"]} == FAULTS["blackhole"]
    assert entry["health"] == "unproven"


@SCENARIOS
@pytest.mark.parametrize("form", [".json", ""], ids=["snapshot", "tools"])
def test_a_reading_during_the_run_names_the_process(name, form):
    files = readings(name, "sender", "before" + form, "during" + form)
    entry = joined(name, "sender", f"{ADDRESSES['sender']}={files}")
    [qp] = TRUTH[name]["application"][0]["sender"]["qps"]
    assert [(each["qp"], each["remote_qp"], each["process"], each["streams"])
            for each in entry["queue_pairs"]] == [(qp["qpn"], qp["remote_qpn"], "rdmaload", [0])]


def test_ethtool_gives_the_order_of_the_files_and_no_fault():
    files = [readings("loss", "sender", f"{first}/ethtool.txt", f"{second}/ethtool.txt")
             for first, second in (("before", "after"), ("after", "before"))]
    entry = report("counters", f"sender={files[0]}")
    assert (entry["health"], entry["findings"]) == ("unproven", [])
    assert "wrong order" in run("counters", f"sender={files[1]}").stderr


@SCENARIOS
def test_a_real_kernel_log_with_no_error_gives_none(name):
    entry = report(RECORDINGS / name / "sender.pcap.gz",
                   "--log", RECORDINGS / name / "sender.after" / "dmesg.txt")
    assert entry["logs"][0]["lines"] > 10 and entry["log_events"] == []
