#!/usr/bin/python3
"""Scores `rdmascope job` on simulated jobs.

RDMASCOPE_BUILD names the build folder. It prints each case that is not right, and then the counts.
"""
import argparse
import random
import sys
import tempfile
from collections import Counter
from dataclasses import replace
from pathlib import Path
from typing import Any

from conftest import alarms, report
from lockstep_simulator import LockstepJob, Plan, plan_of, textbook_plan_of
from nccl_simulator import Job, Scenario

# By fault: the rule, the kinds that are right, and where the culprit is.
EXPECTED = {
    "slow-host": ("job-straggler", {"slow-host"}, "host"),
    "slow-steps": ("job-straggler", {"slow-host"}, "host"),
    "slow-sends": ("job-straggler", {"slow-host"}, "host"),
    "slow-link": ("job-straggler", {"slow-link"}, "network"),
    "long-link": ("job-straggler", {"slow-link"}, "network"),
    "stopped": ("job-hang", {"stopped-process", "stopped"}, "host"),
    "stuck-gpu": ("job-hang", {"stopped-process", "stopped"}, "host"),
    "dead": ("job-hang", {"unreachable"}, "network"),
}


def scenario_of(seed: int, largest: int = 256) -> Scenario:
    pick = random.Random(seed)
    shape = pick.choice(["ring", "ring", "tree", "double-tree", "all-to-all", "all-to-all"])
    sizes = [4, 4, 5, 6, 8, 8, 12, 16] + ([24] if shape == "all-to-all" else [32, 64, 256])
    hosts = pick.choice(sizes)
    if hosts == 24:
        # An all-to-all of 256 has 65,280 connections and takes most of a minute to simulate.
        hosts = random.Random(-seed - 1).choice([24, 24, 24, 48, 64, 64, 128, 256])
    hosts = min(hosts, largest)
    small = hosts <= (6 if shape == "all-to-all" else 16)
    s = Scenario(seed, shape, hosts, culprit=pick.randrange(hosts))
    s.fault = pick.choice(["none"] * 3 + ["dead", "slow-host", "slow-steps", "slow-link",
                                          "long-link", "stopped", "stuck-gpu", "dead"])
    if s.fault == "slow-steps" and shape == "all-to-all":
        s.fault = "slow-host"
    s.severity = pick.uniform(3, 8) if s.fault.endswith("link") else pick.uniform(0.3, 1.5)
    s.stop_at = pick.choice([-1, 0.1, 0.3, 0.5, 0.7])
    s.layout, s.depth = pick.randrange(4), pick.choice([4, 8])
    s.calls_ahead = pick.random() < 0.4
    s.jitter = pick.choice([0.005, 0.02, 0.04])
    # Where the network is at fault, the job must use it enough for that to matter.
    s.compute = pick.choice([300, 600] if s.fault.endswith("link") else [600, 2000, 20_000])
    s.collectives = pick.randint(6, 8) if small else 5
    s.slices = pick.choice([1, 2] if shape == "all-to-all" else [2, 6, 10] if small else [3])
    s.slice_bytes = pick.choice([4096, 8192, 16384]) if small else 4096
    s.gbps = s.slice_bytes / 2048
    s.channels = 2 if shape == "double-tree" else pick.choice([1, 2]) if small else 1
    if shape == "all-to-all" and hosts > 24:
        s.slices = 1
    s.qps, s.split_on_qps = pick.choice([1, 1, 2]) if small else 1, small and pick.random() < 0.5
    s.adaptive_routing = small and pick.random() < 0.2
    s.snap = pick.choice([160, 160, 160, 128, 96, 74])
    if small and s.snap >= 128 and pick.random() < 0.3:
        s.nics, s.merged_nics = 2, s.channels == 1
    if shape != "all-to-all" and pick.random() < 0.15:
        s.ranks_per_host = pick.choice([2, 8])
    view = pick.choice(["mirror", "mirror", "all", "all", "some", "others"])
    others = [host for host in range(hosts) if host != s.culprit]
    some = pick.sample(others, pick.randint(1, min(hosts // 2, 8)))
    s.captured = {"mirror": None, "all": list(range(hosts)), "some": sorted([s.culprit, *some]),
                  "others": sorted(some)}[view]
    s.window = (pick.choice([0, 0.1]), pick.choice([1, 0.93]) if s.fault not in EXPECTED or
                EXPECTED[s.fault][0] == "job-straggler" else 1)
    s.one_port = pick.random() < 0.15
    if s.shape == "all-to-all" and s.fault == "slow-host":
        # Lateness that the last rank's queue would have hidden anyway costs the job nothing.
        s.severity += hosts * s.slices * s.channels * 17 / s.compute
    return s


def outcome(s: Scenario | Plan, entry: dict[str, Any]) -> str:
    """One of right, narrowed (to a path's two ends), deferred (the culprit was not captured, and
    nobody is named), missed, wrong."""
    verdicts = [each for each in entry["findings"] if each["rule"].startswith("job-")]
    if s.fault == "none":
        return "wrong" if alarms(entry) else "right"
    rule, kinds, where = EXPECTED[s.fault]
    if any(each["rule"] == "job-hang" != rule for each in verdicts):
        return "wrong"
    own = set(s.addresses(s.culprit))
    result = "missed" if s.captured is None or s.culprit in s.captured else "deferred"
    for finding in verdicts:
        culprit, evidence = finding["culprit"], finding["evidence"]
        if culprit is None:
            continue
        if not own & set(culprit["hosts"]) or evidence["rank"] not in (None, s.rank(s.culprit)):
            return "wrong"
        if (finding["rule"], culprit["where"]) == (rule, where) and evidence["kind"] in kinds:
            # A path has two ends, and only one of them is at fault.
            result = "right" if own >= set(culprit["hosts"]) else "narrowed"
    return result


def captures_of(s: Scenario | Plan, folder: Path) -> list[Path]:
    return (Job(s) if isinstance(s, Scenario) else LockstepJob(s)).write_captures(folder)


def duration_of(s: Scenario | Plan) -> float:
    return Job(s).end if isinstance(s, Scenario) else LockstepJob(s).now


def run_case(s: Scenario | Plan, folder: Path) -> tuple[str, dict[str, Any]]:
    """The outcome may also be "as stopped": nothing was sent to a dead host, so that its captures
    are those of a stopped process to the byte, and it was named as one. Or it is "harmless":
    by the simulator's clock a missed delay cost less than the 5% at which the rule fires."""
    paths = captures_of(s, folder)
    entry = report("job", *paths)
    result = outcome(s, entry)
    twin = replace(s, fault="stopped")
    if (s.fault, result) == ("dead", "missed") and outcome(twin, entry) == "right":
        (folder / "twin").mkdir()
        if all(own.read_bytes() == other.read_bytes()
               for own, other in zip(paths, captures_of(twin, folder / "twin"))):
            result = "as stopped"
    if (result == "missed" and EXPECTED[s.fault][0] == "job-straggler" and
            duration_of(replace(s, fault="none")) > 0.95 * duration_of(s)):
        result = "harmless"
    return result, entry


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("first", type=int, nargs="?", default=0, help="the first seed")
    parser.add_argument("count", type=int, nargs="?", default=200)
    parser.add_argument("--lockstep", dest="case_of", action="store_const", const=plan_of,
                        help="use lockstep_simulator.py, with poor captures")
    parser.add_argument("--textbook", dest="case_of", action="store_const", const=textbook_plan_of,
                        help="use lockstep_simulator.py, with a wider range of programs")
    parser.set_defaults(case_of=scenario_of)
    given = parser.parse_args()
    counts: Counter[tuple[str, str]] = Counter()
    for seed in range(given.first, given.first + given.count):
        s = given.case_of(seed)
        with tempfile.TemporaryDirectory() as folder:
            result, entry = run_case(s, Path(folder))
        captured = s.captured is None or s.culprit in s.captured
        group = "healthy" if s.fault == "none" else "captured" if captured else "not captured"
        counts[group, result] += 1
        if result not in ("right", "deferred"):
            view = "mirror" if s.captured is None else f"{len(s.captured)} captures"
            said = [(each["rule"], each["subject"]) for each in entry["findings"]
                    if each["severity"] != "note"]
            print(f"{result}: seed {seed}, {s.fault} at {s.culprit} in {s.shape} of {s.hosts}, "
                  f"{view}: {said}", flush=True)
    for (group, result), number in sorted(counts.items()):
        print(f"{group:13} {result:10} {number}")
    sys.exit(any(result == "wrong" for _, result in counts))


if __name__ == "__main__":
    main()
