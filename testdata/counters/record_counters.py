#!/usr/bin/python3
"""Records faults in the lab's guests, with what each host's tools print before and after.

Usage: PYTHONPATH=../lab/record record_counters.py WORK OUT RDMASCOPE
WORK is a folder that the lab's build-kernel.sh and build-initramfs.sh have filled.
"""
import gzip
import json
import re
import shutil
import subprocess
import sys
from pathlib import Path
from typing import Any, Callable

from record import HOSTS, Guest, Lab
from scenarios import FORWARD, Scenario, load, nth

SYSFS = "/sys/class/infiniband/rxe0/ports/1"
TOOLS = {
    "rdma-statistic.txt": "rdma statistic show",
    "rdma-statistic.json": "rdma -j statistic show",
    "rdma-resource.txt": "rdma resource show qp",
    "ethtool.txt": "ethtool -S eth0",
    "sysfs.txt": f"grep -r . {SYSFS}/hw_counters",
    "dmesg.txt": "dmesg",
}
# The transfer is slow enough for the snapshot in its middle to see its QPs.
SCENARIOS = [
    Scenario(name, summary, load(f"sizes=1024 mtu=256 count=60 window=2 gap_ms=150 {options}"),
             fault=fault, expect=expect, nft=rules, during=[("switch", "true")])
    for name, summary, options, fault, expect, rules in [
        ("loss", "WRITEs, light loss.", "timeout=18", "Three request packets are dropped.",
         "Light loss toward the receiver, each repaired by a sequence NAK.",
         [f"{FORWARD} {nth(21, 101, 181)} counter drop"]),
        ("blackhole", "WRITEs until the path goes dead.", "timeout=14 retry=5",
         "Every request packet from the 200th on is dropped.",
         "The path goes dead, and the sender retries until it gives up.",
         [f"{FORWARD} numgen inc mod 1000000 >= 200 counter drop"]),
    ]
]


class CounterLab(Lab):
    folder = Path()

    def save(self, host: Guest, moment: str) -> None:
        folder = self.folder / f"{host.name}.{moment}"
        folder.mkdir(parents=True)
        host.run("LD_LIBRARY_PATH=/program /program/rdmascope snapshot -o snapshot.json && "
                 "mv snapshot.json /share/")
        shutil.move(self.work / "share/snapshot.json", folder.with_name(f"{folder.name}.json"))
        for name, command in TOOLS.items():
            (folder / name).write_text(host.run(command) + "\n")

    def counters(self, host: Guest) -> dict[str, Any]:
        self.save(host, "after" if (self.folder / f"{host.name}.before").exists() else "before")
        return super().counters(host)

    def exchange(self, scenario: Scenario, server: str, client: str,
                 on_start: Callable[[], None]) -> dict[str, Any]:
        def save_both() -> None:
            for name in HOSTS:
                self.save(self.guests[name], "during")
        return super().exchange(scenario, server, client, save_both)


def main() -> None:
    work, out, program = (Path(path).resolve() for path in sys.argv[1:4])
    (work / "share/program").mkdir(parents=True, exist_ok=True)
    libraries = subprocess.run(["ldd", program], capture_output=True, text=True, check=True).stdout
    for path in (program, *re.findall(r"=> (/\S+)", libraries)):
        shutil.copy(path, work / "share/program")
    (work / "captures").mkdir(exist_ok=True)
    lab, truth = CounterLab(work, work), {}
    try:
        lab.boot()
        for name in HOSTS:
            lab.guests[name].run(f"hostname {name}; cp -r /share/program /")
        for scenario in SCENARIOS:
            lab.folder = out / scenario.name
            shutil.rmtree(lab.folder, ignore_errors=True)
            truth[scenario.name] = lab.record(scenario)
            for name in HOSTS:
                capture = work / "captures" / f"{scenario.name}.{name}.pcap"
                (lab.folder / f"{name}.pcap.gz").write_bytes(
                    gzip.compress(capture.read_bytes(), mtime=0))
    finally:
        lab.stop()
    (out / "truth.json").write_text(json.dumps({"scenarios": truth}, indent=1) + "\n")


if __name__ == "__main__":
    main()
