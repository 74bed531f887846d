"""The constructed cases, and a third party's ns-3 captures where those are present."""
import functools
import json
import tempfile

import pytest
from conftest import PUBLIC, ROOT, alarms, report

CONSTRUCTED = ROOT / "testdata" / "constructed"
CASES = json.loads((CONSTRUCTED / "cases.json").read_text())
NS3 = PUBLIC.parent / "ns3"
NS3_TRUTH = json.loads((NS3 / "truth.json").read_text()) if NS3.is_dir() else {}

needs_ns3 = pytest.mark.skipif(not NS3_TRUTH, reason=f"{NS3} is absent")


def constructed_file(name):
    return CONSTRUCTED / f"{name}.pcap.gz"


@functools.lru_cache(maxsize=None)
def constructed(name):
    """A case's entry in the JSON report, under its own policy. Tests share it, and only read it."""
    case = CASES[name]
    arguments = (["path", *(CONSTRUCTED / file for file in case["path"])] if "path" in case
                 else [constructed_file(name)])
    with tempfile.NamedTemporaryFile("w", suffix=".toml") as policy:
        policy.write(case.get("policy", ""))
        policy.flush()
        return report(*arguments, *(["--policy", policy.name] if "policy" in case else []))


@functools.lru_cache(maxsize=None)
def simulated(name):
    """The entry of an ns-3 capture, such as "pfc-only.s1.sender"."""
    return report(NS3 / f"{name}.pcap.gz")


def wrong_rules(name):
    """The rules that a constructed case lacks, or raises falsely."""
    case, entry = CASES[name], constructed(name)
    raised = {finding["rule"] for finding in entry["findings"]}
    counted = alarms(entry) | {rule for rule in raised if rule.startswith("capture-")}
    return ([f"missed {rule}" for rule in case["must"] if rule not in raised]
            + [f"false {rule}" for rule in case["must_not"] if rule in counted])
