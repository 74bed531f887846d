#!/usr/bin/python3
"""Ends a window at a random moment of each of many simulated jobs, and compares what `watch` raises
with what `analyze` finds: watch_sweep.py [FIRST_SEED [COUNT]]

RDMASCOPE_BUILD names the build folder. It prints each case that differs, and then the counts.
"""
import random
import sys
import tempfile
from collections import Counter
from pathlib import Path

from conftest import report
from job_sweep import scenario_of
from watch_support import events_of, only, pcap
from watch_traffic import bystanders, job_traffic, later_by


def compare(seed: int, folder: Path) -> str:
    scenario = scenario_of(seed, largest=8)
    job = job_traffic(folder, scenario, window=(0, 1))
    # The first window of 4 s ends at 5 s. Retries may go on long after the job has stopped.
    into_the_job = job[random.Random(seed).randrange(len(job))][0]
    capture = folder / "job.pcap"
    capture.write_bytes(pcap(later_by(5 - into_the_job, job) + bystanders(16)))
    found = sorted(each["rule"] for each in report(capture)["findings"]
                   if each["severity"] != "note")
    events = events_of(capture.read_bytes(), "--window", "4")[0]
    raised = sorted(event["finding"]["rule"] for event in only(events, "raised"))
    if raised == found:
        return "the same"
    print(f"seed {seed}, {scenario.fault} in {scenario.shape}: raised {raised}, found {found}")
    return "more" if Counter(raised) - Counter(found) else "fewer"


def main() -> None:
    first, count = (*map(int, sys.argv[1:]), *(0, 200)[len(sys.argv) - 1:])
    with tempfile.TemporaryDirectory() as folder:
        counts = Counter(compare(seed, Path(folder)) for seed in range(first, first + count))
    print(dict(counts))
    sys.exit(counts["more"] != 0)


if __name__ == "__main__":
    main()
