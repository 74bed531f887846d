#!/usr/bin/python3
"""Records the storage scenarios in the lab's guests: its sender is the initiator.

Usage: record_storage.py WORK OUT [NAME-PATTERN ...]
Writes OUT/captures/* and merges the results into OUT/truth.json.
"""
import dataclasses
import fnmatch
import gzip
import json
import re
import sys
import time
from pathlib import Path
from typing import Any

from record import DMESG_NOISE, Lab
from scenarios import BACKWARD, nth
from stacks import SECTORS, Nfs, Nvme, set_disk
from storage_scenarios import CASES, Case

TRACING = "/sys/kernel/tracing"
MODULE_OPTIONS = {"null_blk.ko": "memory_backed=1 gb=1 bs=4096", "nvme-core.ko": "multipath=N"}


class StorageLab(Lab):
    def boot(self) -> None:
        super().boot()
        self.ends = {"initiator": self.guests["sender"], "target": self.guests["receiver"]}
        for end in self.ends.values():
            for module in end.run("cat /storage/modules").split():
                end.run(f"insmod /storage/{module} {MODULE_OPTIONS.get(module, '')}")
            end.run(f"mount -t tracefs none {TRACING}; mount -t configfs none /sys/kernel/config; "
                    "mkdir -p /mnt /export /run/rpcbind /var/lib/nfs/v4recovery; "
                    "touch /var/lib/nfs/etab /var/lib/nfs/rmtab /etc/exports")
        self.ends["target"].run(
            f"dmsetup --noudevsync create disk --table '0 {SECTORS} linear /dev/nullb0 0' && "
            "mount -t nfsd none /proc/fs/nfsd && "
            "{ rpcbind; rpc.mountd -p 20048; } >/dev/null 2>&1")

    def start_observing(self, case: Case, traced: tuple[str, str]) -> None:
        self.taps = {name: end.spawn("rm -f tap.log; tcpdump -Z root -n -B 32768 -i eth0 "
                                     f"-s {case.snap_length} -w tap.out", "tap.log")
                     for name, end in self.ends.items()}
        for end, names in zip(self.ends.values(), traced):
            end.until("grep -q 'listening on' tap.log")
            end.run(f"echo >{TRACING}/trace; for event in {names}; do "
                    f"echo 1 >{TRACING}/events/$event/enable; done")

    def stop_observing(self, case: Case) -> list[str]:
        """Saves the captures, and returns the traces."""
        time.sleep(1.3)  # libpcap hands over a partly filled block only after 1 s.
        traces = []
        for name, end in self.ends.items():
            end.run(f"echo >{TRACING}/set_event; kill {self.taps[name]}; wait {self.taps[name]}; "
                    f"cp tap.out /share/; cat {TRACING}/trace >/share/trace; "
                    "grep -q '^0 packets dropped by kernel' tap.log")
            packed = gzip.compress((self.work / "share/tap.out").read_bytes(), mtime=0)
            (self.out / "captures" / f"{case.name}.{name}.pcap.gz").write_bytes(packed)
            traces.append((self.work / "share/trace").read_text())
            (self.work / f"{case.name}.{name}.trace").write_text(traces[-1])
        return traces

    def break_network(self, case: Case) -> None:
        switch = self.guests["switch"]
        if case.one_way_delay_ms:
            for port in ("eth0", "eth1"):
                switch.run(f"tc qdisc add dev {port} root netem delay {case.one_way_delay_ms}ms")
        if case.drops:
            switch.run("nft 'add table bridge lab; add chain bridge lab path "
                       "{ type filter hook forward priority 0; }; add rule bridge lab path "
                       f"{BACKWARD} {nth(*case.drops)} counter drop'")

    def mend_network(self) -> int:
        """Returns how many packets the switch dropped."""
        rules = self.guests["switch"].run(
            "nft list ruleset; nft flush ruleset; "
            "for port in eth0 eth1; do tc qdisc del dev $port root; done", check=False)
        return sum(map(int, re.findall(r"counter packets (\d+)", rules)))

    def record_case(self, case: Case) -> dict[str, Any]:
        initiator, target = self.ends.values()
        self.use_stack(case.stack, False)
        kind: type[Nvme | Nfs] = Nvme if case.protocol == "nvme" else Nfs
        stack = kind(initiator, target, case)
        stack.serve()
        for end in self.ends.values():
            end.run("dmesg -c >/dev/null")
        if not case.midstream:
            self.start_observing(case, stack.traced)
        stack.connect()
        if case.midstream:
            initiator.run(f"ioload {stack.path} rw 50 4096 2 0 0; sleep 1")
            self.start_observing(case, stack.traced)
        if case.disk_delay_ms or case.far_delay_ms or case.far_errors:
            stack.break_disk()
        self.break_network(case)

        results, traces = [], []
        for index, load in enumerate(case.loads):
            stalls = case.stall_s and index == 1
            if stalls:
                target.run("dmsetup --noudevsync --nolockfs suspend disk")
            process = initiator.spawn(f"ioload {stack.path} {load}", "load.log")
            if stalls:
                time.sleep(case.stall_s)
                traces = [] if case.resumes else self.stop_observing(case)
                target.run("dmsetup --noudevsync resume disk")
            initiator.finish(process)
            results.append(json.loads(initiator.run("cat load.log")))
        time.sleep(0.3)
        dropped = self.mend_network()
        set_disk(target)
        if not case.refusal:
            stack.disconnect()
        truth = stack.truth(*(traces or self.stop_observing(case)))
        logs = {name: end.run(f"dmesg | grep -vE '{DMESG_NOISE}'", check=False).splitlines()[:12]
                for name, end in self.ends.items()}
        stack.stop_serving()
        settings = {key: value for key, value in dataclasses.asdict(case).items()
                    if key != "name" and (value or key == "resumes")}
        return {**settings, **truth, "switch_dropped": dropped, "ioload": results, "dmesg": logs}


def main() -> int:
    work, out = (Path(path).resolve() for path in sys.argv[1:3])
    patterns = sys.argv[3:] or ["*"]
    (out / "captures").mkdir(parents=True, exist_ok=True)
    path = out / "truth.json"
    results = json.loads(path.read_text())["scenarios"] if path.exists() else {}
    lab = StorageLab(work, out)
    try:
        lab.boot()
        kernel = lab.guests["sender"].run("uname -rv")
        for case in CASES:
            if any(fnmatch.fnmatch(case.name, pattern) for pattern in patterns):
                results[case.name] = lab.record_case(case)
                ordered = {each.name: results[each.name] for each in CASES if each.name in results}
                path.write_text(
                    json.dumps({"kernel": kernel, "scenarios": ordered}, indent=1) + "\n")
                print(f"recorded {case.name}", flush=True)
    finally:
        lab.stop()
    return 0


if __name__ == "__main__":
    sys.exit(main())
