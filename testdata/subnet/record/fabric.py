"""Drive one ibsim fabric, and collect its captures and ground truth."""
import gzip
import os
import re
import shlex
import shutil
import signal
import struct
import subprocess
import sysconfig
import time
from pathlib import Path
from typing import Any, Callable, Sequence

Record = dict[str, Any]

TOPOLOGIES = Path(__file__).resolve().parent / "topologies"
UMAD2SIM = f"/usr/lib/{sysconfig.get_config_var('MULTIARCH')}/umad2sim/libumad2sim.so"
OBSERVER = "node03"  # the host that ground-truth tools run on
PCAP_HEADER = struct.pack("<IHHiIII", 0xA1B2C3D4, 2, 4, 0, 0, 65535, 197)
RECORD_LEN = 16 + 16 + 290
SM_STATES = ["not-active", "discovering", "standby", "master"]
NODE_LINE = re.compile(r'(Switch|Ca)\s+(\d+) "[SH]-(\w+)"\s+# "([^"]*)"(?:.* lid (\d+) lmc (\d+))?')
PORT_LINE = re.compile(r'\[(\d+)\](?:\((\w+)\))?\s+"[^"]+"\[(\d+)\].*?#'
                       r'(?: lid (\d+) lmc (\d+))? "([^"]*)" lid \d+ (\S+)')


def parse_ibnetdiscover(text: str) -> tuple[Record, list[Record]]:
    """Return (nodes by short name, links) from ibnetdiscover's output."""
    nodes: Record = {}
    links: dict[tuple[Any, ...], str] = {}
    for line in text.splitlines():
        if m := NODE_LINE.match(line):
            name = m[4].split()[0]
            node = nodes[name] = {
                "name": name, "description": m[4], "type": m[1].lower(), "ports": int(m[2]),
                "guid": "0x" + m[3], "port_guid": "0x" + m[3]}
            if m[5]:
                node.update(lid=int(m[5]), lmc=int(m[6]))
        elif m := PORT_LINE.match(line):
            if m[2]:
                node.update(port_guid=f"{int(m[2], 16):#018x}", lid=int(m[4]), lmc=int(m[5]))
            ends = sorted([(name, int(m[1])), (m[6].split()[0], int(m[3]))])
            links[ends[0] + ends[1]] = m[7]
    keys = ("a", "a_port", "b", "b_port")
    listed = [dict(zip(keys, k), rate=v) for k, v in sorted(links.items())]
    return dict(sorted(nodes.items())), listed


def directed_paths(links: list[Record], start: str) -> dict[str, str]:
    """Return a shortest directed route from start to every node."""
    paths, queue = {start: "0"}, [start]
    for node in queue:
        for link in links:
            for near, far in (("a", "b"), ("b", "a")):
                if link[near] == node and link[far] not in paths:
                    paths[link[far]] = f"{paths[node]},{link[near + '_port']}"
                    queue.append(link[far])
    return paths


def differences(old: Record, new: Record) -> Record:
    """Return what changed between two snapshots."""
    lfts = []
    for switch in sorted(old["lfts"].keys() & new["lfts"].keys()):
        a, b = old["lfts"][switch], new["lfts"][switch]
        lfts += [{"switch": switch, "lid": lid, "old_port": a.get(lid), "new_port": b.get(lid)}
                 for lid in sorted(a.keys() | b.keys()) if a.get(lid) != b.get(lid)]
    a, b = ({n["name"]: n["lid"] for n in s["nodes"]} for s in (old, new))
    return {
        "from": old["label"], "to": new["label"], "lft_changes": lfts,
        "links_lost": [x for x in old["links"] if x not in new["links"]],
        "links_gained": [x for x in new["links"] if x not in old["links"]],
        "nodes_lost": sorted(a.keys() - b.keys()), "nodes_gained": sorted(b.keys() - a.keys()),
        "lid_changes": [{"node": n, "old_lid": a[n], "new_lid": b[n]}
                        for n in a if n in b and a[n] != b[n]]}


class Fabric:
    """One simulator run. Programs on the hosts named in `taps` are recorded."""

    def __init__(self, name: str, work: Path, out: Path, shim: Path) -> None:
        self.name, self.work, self.out, self.shim = name, work / name, out, shim
        self.raw = out / "evidence" / name
        shutil.rmtree(self.raw, ignore_errors=True)
        self.raw.mkdir(parents=True)
        self.work.mkdir()
        self.env = {"PATH": "/usr/sbin:/usr/bin",
                    "IBSIM_SOCKNAME": f"rdmascope-{os.getpid()}-{name}"}
        self.children: list[Any] = []
        self.sms: Record = {}
        self.events: list[Record] = []
        self.snapshots: list[Record] = []

    def start(self, topology: str = "small", taps: Sequence[str] = ("mgmt01",)) -> None:
        self.topology, self.taps = topology, taps
        self.sim = self._spawn(["ibsim", "-s", TOPOLOGIES / f"{topology}.net"], self.env,
                               "ibsim.out")
        self._wait(lambda: "sim>" in self._read("ibsim.out") or "ready" in self._read("ibsim.out"))
        time.sleep(0.3)

    def _read(self, name: str) -> str:
        path = self.work / name
        return path.read_text(errors="replace") if path.exists() else ""

    def _wait(self, condition: Callable[[], bool], seconds: float = 60) -> None:
        deadline = time.monotonic() + seconds
        while not condition():
            if time.monotonic() > deadline:
                raise TimeoutError(self.name)
            time.sleep(0.05)

    def _spawn(self, argv: Sequence[Any], env: dict[str, str], log: str) -> Any:
        with open(self.work / log, "w") as out:
            self.children.append(subprocess.Popen(
                argv, env=env, cwd=self.work, stdin=subprocess.PIPE, stdout=out, stderr=out,
                text=True))
        return self.children[-1]

    def _client_env(self, host: str, recorded: bool = True) -> dict[str, str]:
        env = dict(self.env, SIM_HOST=host, LD_PRELOAD=UMAD2SIM)
        if recorded and host in self.taps:
            env.update(LD_PRELOAD=f"{self.shim}:{UMAD2SIM}",
                       MADCAP_FILE=str(self.work / f"{host}.rec"))
        return env

    def _event(self, kind: str, **fields: Any) -> Record:
        self.events.append({"time": round(time.time(), 6), "kind": kind, **fields})
        return self.events[-1]

    def _run(self, host: str, command: str, recorded: bool) -> tuple[int, str]:
        done = subprocess.run(shlex.split(command), env=self._client_env(host, recorded),
                              cwd=self.work, stdout=subprocess.PIPE, stderr=subprocess.STDOUT,
                              text=True, timeout=60)
        chatter = r"(?m)^ibwarn: .*sim_connect: attached as client.*\n"
        return done.returncode, re.sub(chatter, "", done.stdout)

    def start_sm(self, host: str, options: str = "", config: Sequence[str] = (),
                 pin_lids: bool = True) -> None:
        state = self.work / host
        state.mkdir(exist_ok=True)
        if pin_lids:
            shutil.copy(TOPOLOGIES / f"{self.topology}.guid2lid", state / "guid2lid")
        settings = ("force_log_flush TRUE", *config)
        (state / "opensm.conf").write_text("".join(f"{x}\n" for x in settings))
        self._event("sm-start", host=host, command=f"opensm {options}".strip(), config=list(config))
        argv = ["opensm", "-F", state / "opensm.conf", "-f", state / "log",
                "--dump_files_dir", state]
        env = dict(self._client_env(host), OSM_CACHE_DIR=str(state), OSM_TMP_DIR=str(state))
        self.sms[host] = self._spawn(argv + options.split(), env, f"{host}.out")

    def reconfigure_sm(self, host: str, setting: str) -> None:
        self._event("sm-reconfigure", host=host, config=[setting], signal="SIGHUP")
        path = self.work / host / "opensm.conf"
        path.write_text(re.sub(rf"(?m)^{setting.split()[0]} .*", setting, path.read_text()))
        self.sms[host].send_signal(signal.SIGHUP)

    def stop_sm(self, host: str) -> None:
        self._event("sm-stop", host=host, signal="SIGTERM")
        self.sms[host].terminate()
        self.sms[host].wait(30)
        self._event("sm-exited", host=host)

    def wait_log(self, host: str, text: str = "SUBNET UP", count: int = 1) -> None:
        self._wait(lambda: self._read(f"{host}/log").count(text) >= count)
        time.sleep(0.5)

    def console(self, command: str) -> None:
        self._event("simulator", command=command)
        self.sim.stdin.write(command + "\n")
        self.sim.stdin.flush()
        time.sleep(0.1)

    def tool(self, host: str, command: str) -> None:
        """Run a diagnostic program as part of the scenario."""
        event = self._event("tool", host=host, command=command)
        event["exit_status"], output = self._run(host, command, recorded=True)
        with open(self.raw / "tools.txt", "a") as log:
            log.write(f"{host}$ {command}\n{output}\n")

    def server(self, host: str, command: str, **env: str) -> None:
        self._event("tool", host=host, command=command, environment=env)
        self._spawn(shlex.split(command), dict(self._client_env(host), **env), f"{host}-server.out")

    def snapshot(self, label: str) -> None:
        """Ask the fabric for its state with infiniband-diags, without the shim."""
        self._event("snapshot", label=label)
        log = []

        def ask(command: str) -> str:
            output = self._run(OBSERVER, command, recorded=False)[1]
            log.append(f"{OBSERVER}$ {command}\n{output}\n")
            return output

        nodes, links = parse_ibnetdiscover(ask("ibnetdiscover"))
        ask("ibswitches")
        ask("iblinkinfo")
        paths, lfts = directed_paths(links, OBSERVER), {}
        owners: dict[int, list[str]] = {}
        for name, node in nodes.items():
            owners.setdefault(node["lid"], []).append(name)
            if node["type"] == "switch":
                table = ask(f"ibroute -n -D {paths[name]}")
                lfts[name] = {int(lid, 16): int(port)
                              for lid, port in re.findall(r"(?m)^0x(\w{4}) (\d+)", table)}
        m = re.search(r"sm lid (\d+) sm guid (\w+), activity count (\d+) priority (\d+) "
                      r"state (\d)", ask("sminfo"))
        sm = m and {"lid": int(m[1]), "guid": f"{int(m[2], 16):#018x}", "activity_count": int(m[3]),
                    "priority": int(m[4]), "state": SM_STATES[int(m[5])]}
        (self.raw / f"{len(self.snapshots) + 1}-{label}.txt").write_text("".join(log))
        self.snapshots.append({
            "label": label, "sm": sm, "nodes": list(nodes.values()), "links": links, "lfts": lfts,
            "duplicate_lids": {lid: names for lid, names in owners.items()
                               if lid and len(names) > 1}})

    def _write_capture(self, host: str, suffix: str, end: float, keep_local: bool) -> Record:
        data = (self.work / f"{host}.rec").read_bytes()
        records = [data[i:i + RECORD_LEN]
                   for i in range(0, len(data) - RECORD_LEN + 1, RECORD_LEN)]
        every = sorted((struct.unpack_from("<Q", r, 16)[0] / 2**32, i, r)
                       for i, r in enumerate(records))
        timed = [(t, r) for t, _, r in every if t <= end and (keep_local or not r[25] & 1)]
        name = f"{self.name}{suffix}.pcap.gz"
        pcap = PCAP_HEADER + b"".join(r[:25] + b"\x04" + r[26:] for _, r in timed)
        (self.out / "captures" / name).write_bytes(gzip.compress(pcap, mtime=0))
        for event in self.events:
            event.setdefault("frames_before", {})[name] = sum(t < event["time"] for t, _ in timed)
        return {"file": f"captures/{name}", "link_of": host, "frames": len(timed),
                "includes_local_mads": keep_local}

    def finish(self, what_happened: str, diagnosis: str, also_with_local: bool = False) -> Record:
        """Cut the captures at this moment and return the scenario's truth."""
        end = time.time()
        captures = [self._write_capture(host, f"-{host}" if len(self.taps) > 1 else "", end, False)
                    for host in self.taps]
        if also_with_local:
            captures.append(self._write_capture(self.taps[0], "-with-local", end, True))
        for host in self.sms:
            log = self._read(f"{host}/log").replace(f"{self.work}/", "")
            (self.raw / f"opensm-{host}.txt").write_text(log)
        return {
            "what_happened": what_happened, "expected_diagnosis": diagnosis,
            "topology": f"record/topologies/{self.topology}.net",
            "captures": captures, "events": self.events, "snapshots": self.snapshots,
            "changes": [differences(a, b) for a, b in zip(self.snapshots, self.snapshots[1:])]}

    def close(self) -> None:
        for child in reversed(self.children):
            child.kill()
            child.wait()
