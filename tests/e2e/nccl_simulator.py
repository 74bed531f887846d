#!/usr/bin/python3
"""Simulates an NCCL job down to its RoCEv2 packets, and writes what each capture point would see.

It shares nothing with the analysis. As in NCCL, each host runs a kernel that receives, reduces and
sends slices, and a proxy that posts clear-to-send records and data. Times are in microseconds.
"""
import argparse
import heapq
import itertools
import random
import struct
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Callable, Optional

MTU = 4096
EPOCH_NS = 1_800_000_000 * 10**9
# By layout: a record's size, the places of its key, count, tag and index, and the ring's slots.
LAYOUTS = [(32, 12, 16, 20, 24, 64), (64, 12, 20, 24, 32, 256), (64, 16, 32, 36, 40, 256),
           (64, 16, 48, 52, 56, 256)]
LLDP = bytes.fromhex("0180c200000e 02000000ffff 88cc 0207 04 02000000ffff 0402 0731 0602 0078 0000")
Action = Callable[..., None]


@dataclass
class Scenario:
    seed: int = 0
    shape: str = "ring"  # or tree, double-tree, all-to-all
    hosts: int = 4
    # The others of a host's ranks are reached by NVLink, and never use the network.
    ranks_per_host: int = 1
    channels: int = 1
    # With two NICs, each channel has its own, or a connection takes both in turn.
    nics: int = 1
    merged_nics: bool = False
    qps: int = 1
    split_on_qps: bool = False
    adaptive_routing: bool = False
    layout: int = 1
    depth: int = 4
    # Receivers call for the next collective while their GPUs still compute.
    calls_ahead: bool = False
    collectives: int = 6
    slices: int = 4
    slice_bytes: int = 8192
    gbps: float = 10
    latency: float = 3
    compute: float = 2000
    jitter: float = 0.03
    fault: str = "none"  # or slow-host, slow-steps, slow-link, long-link, stopped, stuck-gpu, dead
    culprit: int = 0
    # How late a slow host is, as a share of the computing; or how many times slower a link is.
    severity: float = 0.5
    # How far into the last collective but one a host stops. Below 0, it is still computing.
    stop_at: float = 0.4
    snap: int = 160
    # The hosts that capture; None for one mirror of all.
    captured: Optional[list[int]] = None
    # The share of the job that passes before the captures begin, and before they end.
    window: tuple[float, float] = (0, 1)
    missed: float = 0
    subnet: int = 0
    # Every QP has the same UDP source port, so that only timing tells whose an ACK is.
    one_port: bool = False

    def address(self, host: int, nic: int = 0) -> str:
        return f"10.{self.subnet * 4 + nic}.{host // 200}.{host % 200 + 1}"

    def addresses(self, host: int) -> list[str]:
        return [self.address(host, nic) for nic in range(self.nics)]

    def rank(self, host: int) -> int:
        return (host + 1) * self.ranks_per_host - 1


@dataclass
class Nic:
    host: int
    address: bytes
    free_out: float = 0
    free_in: float = 0
    next_qp: int = 0x100


@dataclass
class Qp:
    nic: Nic
    number: int
    port: int
    peer: Any = None
    psn: int = 0
    msn: int = 0
    stuck: bool = False


@dataclass
class Connection:
    sender: int
    receiver: int
    # The sender's ends; each has its peer.
    qps: list[Qp]
    slots: int
    buffers: int
    key: int
    per_collective: int = 0
    # Running counts of slices, in the order in which a slice passes them.
    allowed: int = 0
    posted: int = 0
    called: int = 0
    produced: int = 0
    sent: int = 0
    received: int = 0
    consumed: int = 0
    pieces: dict[int, int] = field(default_factory=dict)
    calls: set[int] = field(default_factory=set)


@dataclass
class Thread:
    """A part of a kernel: for each step, the connections that it reads and those that it writes."""
    steps: list[tuple[list[Connection], list[Connection]]]
    at: int = 0
    busy: bool = False


class Job:
    def __init__(self, scenario: Scenario) -> None:
        self.s = s = scenario
        self.random = random.Random(s.seed)
        self.now = 0.0
        self.queue: list[tuple[float, int, Action, tuple[Any, ...]]] = []
        self.order = itertools.count()
        self.nics = [[Nic(host, bytes(map(int, address.split("."))))
                      for address in s.addresses(host)] for host in range(s.hosts)]
        self.heaps = [0x7000_0000_0000 + (self.random.getrandbits(22) << 22) for _ in self.nics]
        self.connections: list[Connection] = []
        self.inputs: list[list[Connection]] = [[] for _ in self.nics]
        self.threads: list[list[Thread]] = [[] for _ in self.nics]
        self.thread_of: dict[tuple[int, int], Thread] = {}
        self.running = [0] * s.hosts
        self.finished = [0] * s.hosts
        self.stop_time = float("inf")
        self.steps_left = float("inf")
        # The times at the sender, the mirror and the receiver, the two hosts, the frame, its size.
        self.packets: list[tuple[Any, Any, Any, int, int, bytes, int]] = []
        self.end = 0.0
        for channel in range(s.channels):
            {"ring": self.add_ring, "all-to-all": self.add_all_to_all}.get(
                s.shape, self.add_tree)(channel)
        for host in range(s.hosts):
            self.later(self.random.uniform(0, s.compute * s.jitter), self.launch, host)
        while self.queue:
            self.now, _, action, arguments = heapq.heappop(self.queue)
            action(*arguments)

    @property
    def edges(self) -> list[list[int]]:
        pairs = {(self.s.rank(c.sender), self.s.rank(c.receiver)) for c in self.connections}
        return sorted(map(list, pairs))

    def later(self, delay: float, action: Action, *arguments: Any) -> None:
        heapq.heappush(self.queue, (self.now + delay, next(self.order), action, arguments))

    # The algorithms.

    def connect(self, sender: int, receiver: int, channel: int) -> Connection:
        s = self.s
        qps = []
        for index in range(s.qps * (s.nics if s.merged_nics else 1)):
            rail = (index if s.merged_nics else channel) % s.nics
            port = 0xC000 | self.random.getrandbits(14) * (not s.one_port)
            ends = []
            for nic in self.nics[sender][rail], self.nics[receiver][rail]:
                nic.next_qp += 1
                ends.append(Qp(nic, nic.next_qp, port))
            ends[0].peer, ends[1].peer = ends[1], ends[0]
            qps.append(ends[0])
        self.heaps[sender] += 1 << 18
        slots = self.heaps[sender] + 0x100
        self.heaps[receiver] += 1 << 24
        made = Connection(sender, receiver, qps, slots, self.heaps[receiver] - (1 << 23),
                          self.random.randrange(0x1000, 0xFFFFF))
        self.connections.append(made)
        self.inputs[receiver].append(made)
        return made

    def add_thread(self, host: int, steps: list[tuple[list[Connection], list[Connection]]]) -> None:
        thread = Thread(steps, len(steps))
        self.threads[host].append(thread)
        for reads, writes in steps:
            for connection in reads:
                connection.per_collective += 1
            for connection in reads + writes:
                self.thread_of[host, id(connection)] = thread

    def add_ring(self, channel: int) -> None:
        count = self.s.hosts
        hops = [self.connect(host, (host + 1) % count, channel) for host in range(count)]
        # A chunk is two slices where four are in flight. A large ring is cut short, to stay small.
        lead = 2 if self.s.depth == 4 and count <= 8 else 1
        passed = lead * (min(2 * (count - 1), 14 if count <= 64 else 6) - 1)
        for host in range(count):
            reads, writes = [hops[host - 1]], [hops[host]]
            self.add_thread(
                host, [([], writes)] * lead + [(reads, writes)] * passed + [(reads, [])] * lead)

    def parent(self, host: int, channel: int) -> Optional[int]:
        count = self.s.hosts
        if self.s.shape == "tree":
            return (host - 1) // 2 if host else None
        # In the second of the two trees, the leaves of the first are inner nodes.
        place = (host - channel % 2) % count
        if place == 0:
            return None
        low = place & -place
        above = (place ^ low) | (low << 1)
        return ((above if above < count else place ^ low) + channel % 2) % count

    def add_tree(self, channel: int) -> None:
        parents = [self.parent(host, channel) for host in range(self.s.hosts)]
        up = {host: self.connect(host, parent, channel)
              for host, parent in enumerate(parents) if parent is not None}
        down = {host: self.connect(up[host].receiver, host, channel) for host in up}
        for host in range(self.s.hosts):
            children = [child for child in up if parents[child] == host]
            gather, scatter = [up[c] for c in children], [down[c] for c in children]
            if host in up:
                self.add_thread(host, [(gather, [up[host]])] * self.s.slices)
                self.add_thread(host, [([down[host]], scatter)] * self.s.slices)
            else:
                self.add_thread(host, [(gather, scatter)] * self.s.slices)

    def add_all_to_all(self, channel: int) -> None:
        for distance in range(1, self.s.hosts):
            for sender in range(self.s.hosts):
                hop = self.connect(sender, (sender + distance) % self.s.hosts, channel)
                self.add_thread(sender, [([], [hop])] * self.s.slices)
                self.add_thread(hop.receiver, [([hop], [])] * self.s.slices)

    # The kernel.

    def has(self, host: int, *faults: str) -> bool:
        return host == self.s.culprit and self.s.fault in faults

    def is_stopped(self, host: int, *faults: str) -> bool:
        return self.now >= self.stop_time and self.has(host, *faults)

    def launch(self, host: int) -> None:
        if self.is_stopped(host, "stopped", "stuck-gpu"):
            return
        threads = self.threads[host]
        if host == self.s.culprit and self.finished[host] == self.s.collectives - 2:
            self.steps_left = max(1, self.s.stop_at * sum(len(each.steps) for each in threads) // 1)
        self.running[host] = len(threads)
        self.allow(host, self.finished[host] + 1)
        for thread in threads:
            thread.at = 0
            self.try_step(host, thread)

    def allow(self, host: int, collectives: int) -> None:
        for connection in self.inputs[host]:
            connection.allowed = collectives * connection.per_collective
            self.later(self.random.uniform(1, 3), self.post_calls, connection)

    def try_step(self, host: int, thread: Thread) -> None:
        if thread.busy or thread.at == len(thread.steps):
            return
        reads, writes = thread.steps[thread.at]
        if (all(c.received > c.consumed for c in reads) and
                all(c.produced - c.sent < self.s.depth for c in writes)):
            thread.busy = True
            work = self.random.uniform(3, 6)
            if self.has(host, "slow-steps"):
                work += self.s.severity * self.s.compute / len(thread.steps)
            self.later(work, self.end_step, host, thread)

    def end_step(self, host: int, thread: Thread) -> None:
        if self.is_stopped(host, "stopped", "stuck-gpu"):
            return
        reads, writes = thread.steps[thread.at]
        thread.at, thread.busy = thread.at + 1, False
        for connection in reads:
            connection.consumed += 1
            self.post_calls(connection)
        for connection in writes:
            connection.produced += 1
            self.post_data(connection)
        if host == self.s.culprit:
            self.steps_left -= 1
            if self.steps_left == 0:
                self.stop_time = min(self.stop_time, self.now)
        self.running[host] -= thread.at == len(thread.steps)
        if self.running[host] == 0:
            self.end_collective(host)
        self.try_step(host, thread)

    def end_collective(self, host: int) -> None:
        s = self.s
        self.finished[host] += 1
        if self.finished[host] == s.collectives:
            return
        if host == s.culprit and self.finished[host] == s.collectives - 2 and s.stop_at < 0:
            self.stop_time = self.now + s.compute / 2
        if s.calls_ahead:
            self.later(20, self.allow, host, self.finished[host] + 1)
        share = self.random.gauss(1, s.jitter) + (s.severity if self.has(host, "slow-host") else 0)
        self.later(s.compute * share, self.launch, host)

    # The proxy.

    def post_calls(self, c: Connection) -> None:
        size, key_at, count_at, tag_at, index_at, slots = LAYOUTS[self.s.layout]
        while (c.posted < min(c.allowed, c.consumed + self.s.depth) and
               not self.is_stopped(c.receiver, "stopped")):
            record = bytearray(size)
            struct.pack_into("<QI", record, 0, self.buffer(c, c.posted), 1 << 19)
            for place, value in ((key_at, c.key), (count_at, 1), (tag_at, self.s.rank(c.sender)),
                                 (index_at, c.posted + 1)):
                struct.pack_into("<I", record, place, value)
            qp = c.qps[c.posted % self.s.nics if self.s.merged_nics else 0].peer
            self.write(qp, c.slots + c.posted % slots * 8 * size, c.key + 1, size, None,
                       bytes(record), self.take_call, c, c.posted)
            c.posted += 1

    def buffer(self, c: Connection, index: int) -> int:
        return c.buffers + (index % self.s.depth << 19)

    def take_call(self, c: Connection, index: int) -> None:
        c.calls.add(index)
        while c.called in c.calls:
            c.calls.remove(c.called)
            c.called += 1
        self.later(self.random.uniform(1, 2), self.post_data, c)

    def post_data(self, c: Connection) -> None:
        s = self.s
        while c.sent < min(c.produced, c.called) and not self.is_stopped(c.sender, "stopped"):
            qps = c.qps if s.split_on_qps else [c.qps[c.sent % len(c.qps)]]
            size = s.slice_bytes // len(qps)
            immediate = struct.pack(">I" if s.layout == 3 else "<I", s.slice_bytes)
            c.pieces[c.sent] = len(qps)
            for index, qp in enumerate(qps):
                target = (self.buffer(c, c.sent) + index * size, c.key, size)
                if s.adaptive_routing:
                    self.write(qp, *target, None, b"", None)
                    target = (0, 0, 0)
                self.write(qp, *target, immediate, b"", self.take_data, c, c.sent)
            c.sent += 1
        self.try_step(c.sender, self.thread_of[c.sender, id(c)])

    def take_data(self, c: Connection, index: int) -> None:
        c.pieces[index] -= 1
        while c.pieces.get(c.received) == 0:
            del c.pieces[c.received]
            c.received += 1
        self.try_step(c.receiver, self.thread_of[c.receiver, id(c)])

    # The network.

    def write(self, qp: Qp, address: int, key: int, length: int, immediate: Optional[bytes],
              data: bytes, then: Optional[Action], *arguments: Any) -> None:
        count = max(1, -(-length // MTU))
        for index in range(count):
            first, last = index == 0, index == count - 1
            opcode = (10 if first else 8) + bool(immediate) if last else 6 if first else 7
            headers = struct.pack(">QII", address, key, length) if first else b""
            if last and immediate:
                headers += immediate
            payload = min(MTU, length - index * MTU)
            frame = self.frame(qp, opcode, qp.psn | last << 31, headers, payload, data)
            done = (self.acknowledge, qp, qp.psn, then, arguments) if last else None
            qp.psn += 1
            start = max(self.now, qp.nic.free_out)
            qp.nic.free_out = start + self.wire_time(qp.nic, frame[1])
            self.later(start - self.now, self.transmit, qp, frame, done, True)

    def acknowledge(self, qp: Qp, psn: int, then: Optional[Action], arguments: Any) -> None:
        qp.msn += 1
        frame = self.frame(qp.peer, 17, psn, struct.pack(">I", 0x1F << 24 | qp.msn), 0, b"")
        self.later(0.5, self.transmit, qp.peer, frame, None, False)
        if then:
            then(*arguments)

    def frame(self, qp: Qp, opcode: int, psn: int, headers: bytes, payload: int,
              data: bytes) -> tuple[bytes, int]:
        udp = 8 + 12 + len(headers) + payload + 4
        src, dst = qp.nic.address, qp.peer.nic.address
        start = struct.pack(">H4sH4sHBBHIBBH4s4sHHHHBBHII", 0x200, dst, 0x200, src, 0x800, 0x45,
                            0x6A, 20 + udp, 0x4000, 64, 17, 0, src, dst, qp.port, 4791, udp, 0,
                            opcode, 0, 0xFFFF, qp.peer.number, psn) + headers + data
        # The last byte is always cut, so that no ICRC need be computed.
        kept = min(self.s.snap, 34 + udp - 1)
        return start[:kept].ljust(kept, b"\0"), 34 + udp

    def wire_time(self, nic: Nic, size: int) -> float:
        slowdown = self.s.severity if self.has(nic.host, "slow-link") else 1
        return size * 8e-3 / self.s.gbps * slowdown

    def cable(self, nic: Nic) -> float:
        extra = 20 * self.s.severity if self.has(nic.host, "long-link") else 0
        return self.s.latency / 2 + extra

    def transmit(self, qp: Qp, frame: tuple[bytes, int], done: Any, is_request: bool) -> None:
        src, dst = qp.nic, qp.peer.nic
        middle = self.wire_time(src, frame[1]) + self.cable(src)
        self.later(middle, self.switch, self.now, qp, frame, done, is_request,
                   self.is_stopped(src.host, "dead"), self.is_stopped(dst.host, "dead"))

    def switch(self, sent: float, qp: Qp, frame: tuple[bytes, int], done: Any, is_request: bool,
               from_dead: bool, to_dead: bool) -> None:
        src, dst = qp.nic, qp.peer.nic
        if from_dead or to_dead:
            # NCCL retries seven times. Its timeout is shortened here, to keep the job brief.
            tries = 8 if is_request and not qp.stuck else 1
            qp.stuck |= is_request
            for delay in range(0, tries * 67_000, 67_000):
                self.packets.append((sent + delay, None if from_dead else self.now + delay, None,
                                     src.host, dst.host, *frame))
            return
        leaves = (max(self.now, dst.free_in) if is_request else self.now)
        leaves += self.wire_time(dst, frame[1])
        if is_request:
            dst.free_in = leaves
        arrives = leaves + self.cable(dst)
        self.packets.append((sent, self.now, arrives, src.host, dst.host, *frame))
        self.end = max(self.end, arrives)
        if done:
            self.later(arrives - self.now, *done)

    # The captures.

    def write_captures(self, folder: Path) -> list[Path]:
        """Also sets `clocks`, each file's offset in seconds and its drift."""
        s = self.s
        points: dict[Optional[int], list[tuple[float, bytes, int]]] = {
            host: [] for host in ([None] if s.captured is None else s.captured)}
        for sent, mirrored, arrived, src, dst, frame, size in self.packets:
            for point, time in ((src, sent), (None, mirrored), (dst, arrived)):
                if time is not None and point in points:
                    points[point].append((time, frame, size))
        paths = []
        self.clocks = []
        for host, seen in points.items():
            # Captures on several hosts do not start or stop together.
            slip = 0 if host is None else s.compute / 4
            begin = s.window[0] * self.end + self.random.uniform(0, slip) if s.window[0] else -1
            end = s.window[1] * self.end + self.random.uniform(0, slip) if s.window[1] < 1 else 3e6
            seen += [(time, LLDP, len(LLDP)) for time in (1e6, 2e6)]
            offset, drift = ((0.0, 0.0) if host is None else
                             (self.random.uniform(-5, 5), self.random.uniform(-1e-4, 1e-4)))
            self.clocks.append((offset, drift))
            records = [struct.pack("<IHHiIII", 0xA1B23C4D, 2, 4, 0, 0, s.snap, 1)]
            for time, frame, size in sorted(seen, key=lambda each: each[0]):
                if begin <= time <= end and (not s.missed or self.random.random() >= s.missed):
                    stamp = EPOCH_NS + round((offset * 1e6 + time * (1 + drift)) * 1000)
                    records += [struct.pack("<IIII", *divmod(stamp, 10**9), len(frame), size),
                                frame]
            paths.append(folder / ("mirror.pcap" if host is None else f"gpu{host:03}.pcap"))
            paths[-1].write_bytes(b"".join(records))
        return paths


def main() -> None:
    parser = argparse.ArgumentParser(description="Writes a capture for each host of a ring of 8.")
    parser.add_argument("folder", type=Path)
    parser.add_argument("fault", choices=["none", "slow-host", "stopped", "stuck-gpu", "dead"])
    parser.add_argument("rank", type=int, choices=range(8))
    given = parser.parse_args()
    given.folder.mkdir(exist_ok=True)
    scenario = Scenario(hosts=8, captured=list(range(8)), fault=given.fault, culprit=given.rank)
    Job(scenario).write_captures(given.folder)


if __name__ == "__main__":
    main()
