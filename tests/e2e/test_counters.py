"""The counters that findings name, against those that the lab's kernels recorded."""
import pytest
from conftest import LAB, LAB_TRUTH, report

HOSTS = {"192.0.2.1": "sender", "192.0.2.2": "receiver"}
FAULTS = {name: truth for name, truth in LAB_TRUTH.items()
          if truth["stack"] == "rxe" and truth["fault"] and truth.get("hosts")}


def named(capture, rule=None):
    return [counter for finding in report(LAB / capture)["findings"]
            if rule in (None, finding["rule"]) for counter in finding["counters"]]


def test_every_named_counter_that_the_lab_recorded_rose():
    checked = set()
    for truth in FAULTS.values():
        for capture in truth["files"]:
            for counter in named(capture):
                recorded = truth["hosts"][HOSTS[counter["address"]]]["rxe_hw_counters"]
                name = counter["names"].get("rxe")
                if name in recorded:
                    assert recorded[name] > 0, (capture, counter)
                    checked.add(name)
    assert checked >= {"out_of_seq_request", "rcvd_seq_err", "completer_retry_err",
                       "duplicate_request", "send_rnr_err", "rcvd_rnr_err"}


@pytest.mark.parametrize("capture, names", [
    ("loss-single.sender.pcap", ["out_of_sequence", "packet_seq_err"]),
    ("loss-tail.sender.pcap", ["local_ack_timeout_err", "roce_adp_retrans"]),
    ("loss-nak.receiver.pcap", ["out_of_sequence", "local_ack_timeout_err", "roce_adp_retrans"]),
    ("loss-uc.receiver.pcap", []),
])
def test_a_loss_names_the_counters_of_its_repair(capture, names):
    assert [counter["name"] for counter in named(capture, "packet-loss")] == names
