"""A second model of a collective job, which differs from nccl_simulator.py wherever it can.

Each rank runs one program of steps, as a textbook gives them: it sends, and then waits for its
input. Whatever the wire leaves open is chosen by the seed: when records are posted, how buffers,
PSNs and ports are numbered, which messages get an ACK, and what the captures are like. Times are in
microseconds.
"""
import heapq
import itertools
import random
import struct
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Iterator, Optional

ARP = bytes.fromhex("ffffffffffff 020000000001 0806 0001 0800 0604 0001") + bytes(38)
# After the buffer's address: its size, its key, the count, the tag and the index.
RECORDS = ["<QIIIIQ", "<QII4xII4xQ24x", "<QQI12xIIQ16x", "<QQI28xIIQ"]
NEVER = float("inf")
HANGS = ["stopped", "dead"]


@dataclass
class Plan:
    seed: int = 0
    shape: str = "ring"  # or tree, pairwise, all-to-all
    # One for each rank. So many in a row are one machine, within which no packet shows.
    hosts: int = 4
    per_machine: int = 1
    shared_nic: bool = True
    # Neither ranks nor the ring need follow the addresses.
    shuffled: bool = False
    channels: int = 1
    layout: int = 1
    # A record is posted: at its own "step"; on "entry" to the collective; "always" ahead, as input
    # is consumed; or ahead and on the input's "arrival", whatever the rank is doing.
    posting: str = "entry"
    depth: int = 4
    buffers: str = "ring"  # or one, fresh
    collectives: int = 8
    chunks: int = 1
    # The most steps of a ring between two compute gaps.
    ring_steps: int = 10
    # No rank begins a step, or its computing, until all have finished the step before. A tree's
    # ranks have unequal numbers of steps, so it cannot have one.
    barrier: bool = False
    packets: int = 2
    packet_time: float = 1
    latency: float = 2
    # What it adds to cross from one rack of four hosts to another.
    spine: float = 0
    reaction: float = 2
    compute: float = 1000
    # What every rank computes before each step.
    step_compute: float = 0
    jitter: float = 0.02
    # Computing is never early, and its delays have an exponential tail.
    skewed: bool = False
    # The chance that any rank has a hiccup of half the computing in a collective.
    hiccups: float = 0
    # Or slow-host, slow-steps, slow-sends (each one, once its record has come too), slow-link,
    # long-link, stopped, dead.
    fault: str = "none"
    culprit: int = 0
    severity: float = 1
    # The share of the collectives in which a slow host is late.
    often: float = 1
    stop_at: float = 0.5
    retries: int = 7
    # Only every so many messages get an ACK, and the last of a burst.
    ack_every: int = 1
    random_psns: bool = False
    ports: str = "connection"  # or direction, one
    snap: int = 160
    captured: Optional[list[int]] = None
    mirror_copies: bool = False
    nanoseconds: bool = True
    stamp_noise: float = 0
    window: tuple[float, float] = (0, 1)
    missed: float = 0

    def machine(self, host: int) -> int:
        return host - host % self.per_machine

    def address(self, host: int) -> str:
        nic = self.machine(host) if self.shared_nic else host
        return f"10.9.{nic // 100}.{nic % 100 + 1}"

    def addresses(self, host: int) -> list[str]:
        return sorted({self.address(self.machine(host) + each) for each in range(self.per_machine)})

    def rank(self, host: int) -> int:
        return self.hosts - 1 - host if self.shuffled else host


@dataclass
class End:
    """A QP, with the requests that it has sent."""
    host: int
    number: int
    port: int
    psn: int
    # When each of its messages arrived, and its last PSN.
    arrivals: list[tuple[float, int]] = field(default_factory=list)
    failed: bool = False


@dataclass
class Hop:
    sender: End
    receiver: End
    wanted: int = 0
    posted: int = 0
    called: int = 0
    ready: int = 0
    released: int = 0
    sent: int = 0
    arrived: int = 0
    consumed: int = 0


Step = tuple[list[Hop], list[Hop]]


class LockstepJob:
    def __init__(self, plan: Plan) -> None:
        self.s = plan
        self.random = random.Random(plan.seed)
        self.now = 0.0
        self.queue: list[tuple[float, int, Any, tuple[Any, ...]]] = []
        self.order = itertools.count()
        self.hops: dict[tuple[int, int, int], Hop] = {}
        self.next_qp = [0x40] * plan.hosts
        self.port_free = [0.0] * plan.hosts
        self.stop_time = NEVER
        # The times at the sender, the mirror and the receiver, the two hosts, the frame, its size.
        self.packets: list[tuple[float, float, float, int, int, bytes, int]] = []
        steps = [self.steps_of(host) for host in range(plan.hosts)]
        self.step_delay = plan.severity * (plan.compute / len(steps[plan.culprit]) +
                                           plan.step_compute)
        self.programs = [self.program(host, steps[host]) for host in range(plan.hosts)]
        self.blocked: set[int] = set()
        self.steps_done = [0] * plan.hosts
        for host in range(plan.hosts):
            self.at(0, self.resume, host)
        while self.queue:
            self.now, _, action, arguments = heapq.heappop(self.queue)
            action(*arguments)
        for hop in self.hops.values():
            self.acknowledge(hop.sender, hop.receiver)
            self.acknowledge(hop.receiver, hop.sender)

    def at(self, time: float, action: Any, *arguments: Any) -> None:
        heapq.heappush(self.queue, (time, next(self.order), action, arguments))

    def between(self, sender: int, receiver: int) -> list[Hop]:
        for channel in range(self.s.channels):
            if (sender, receiver, channel) in self.hops:
                continue
            ports = [0xC000 | self.random.getrandbits(14) for _ in range(2)]
            if self.s.ports != "direction":
                ports = [ports[0] if self.s.ports == "connection" else 0xC000] * 2
            ends = []
            for host, port in zip((sender, receiver), ports):
                self.next_qp[self.s.machine(host)] += 1
                ends.append(End(host, self.next_qp[self.s.machine(host)], port,
                                self.random.getrandbits(24) * self.s.random_psns))
            self.hops[sender, receiver, channel] = Hop(*ends)
        return [self.hops[sender, receiver, channel] for channel in range(self.s.channels)]

    def steps_of(self, host: int) -> list[Step]:
        """For each step, the hops that it sends on and those that it then waits for."""
        count, chunks = self.s.hosts, self.s.chunks
        if self.s.shape == "tree":
            parents = [(host - 1) // 2] if host else []
            children = [child for child in (2 * host + 1, 2 * host + 2) if child < count]

            def hops(peers: list[int], outward: bool) -> list[Hop]:
                return [hop for peer in peers
                        for hop in self.between(*((host, peer) if outward else (peer, host)))]
            phases = [([], hops(children, False)), (hops(parents, True), hops(parents, False)),
                      (hops(children, True), [])]
            return [phase for phase in phases if phase != ([], [])] * chunks
        distances = ([1] * min(2 * (count - 1), self.s.ring_steps) if self.s.shape == "ring" else
                     range(1, count))
        rounds = [(self.between(host, (host + distance) % count),
                   self.between((host - distance) % count, host)) for distance in distances]
        if self.s.shape == "all-to-all":
            rounds = [([hop for sends, _ in rounds for hop in sends],
                       [hop for _, receives in rounds for hop in receives])]
        return rounds * chunks

    def has(self, host: int, fault: str) -> bool:
        return (host, fault) == (self.s.culprit, self.s.fault)

    def has_stopped(self, host: int) -> bool:
        return host == self.s.culprit and self.now >= self.stop_time

    def jittered(self) -> float:
        if self.s.skewed:
            return 1 + self.random.expovariate(1 / self.s.jitter)
        return abs(self.random.gauss(1, self.s.jitter))

    def program(self, host: int, steps: list[Step]) -> Iterator[Optional[float]]:
        """Yields a time to sleep for, or None to wait for a packet."""
        s = self.s
        inputs = [hop for step in steps for hop in step[1]]
        if s.posting in ("always", "arrival"):
            self.want(inputs * (s.collectives + s.depth))
        for collective in range(s.collectives):
            share = self.jittered() + 0.5 * (self.random.random() < s.hiccups)
            if self.has(host, "slow-host") and collective * s.often % 1 < s.often:
                share += s.severity
            yield s.compute * share
            if s.posting == "entry":
                self.want(inputs)
            for index, (sends, receives) in enumerate(steps):
                if (host == s.culprit and s.fault in HANGS and
                        (collective, index) == (s.collectives - 2, int(s.stop_at * len(steps)))):
                    self.stop_time = self.now
                    return
                if s.posting == "step":
                    self.want(receives)
                work = s.step_compute and s.step_compute * self.jittered()
                work += self.step_delay if self.has(host, "slow-steps") else 0
                yield s.reaction * self.random.uniform(0.5, 1.5) + work
                for hop in sends:
                    hop.ready += 1
                    self.send_data(hop)
                while (any(hop.arrived == hop.consumed for hop in receives) or
                       any(hop.sent < hop.ready for hop in sends)):
                    yield None
                for hop in receives:
                    hop.consumed += 1
                    self.post(hop)
                if s.barrier:
                    yield from self.wait_for_all(host)

    def wait_for_all(self, host: int) -> Iterator[None]:
        self.steps_done[host] += 1
        if min(self.steps_done) == self.steps_done[host]:
            for other in range(self.s.hosts):
                self.at(self.now, self.wake, other)
        while min(self.steps_done) < self.steps_done[host]:
            yield None

    def resume(self, host: int) -> None:
        delay = next(self.programs[host], NEVER)
        if delay is None:
            self.blocked.add(host)
        elif delay != NEVER:
            self.at(self.now + delay, self.resume, host)

    def wake(self, host: int) -> None:
        if host in self.blocked:
            self.blocked.remove(host)
            self.resume(host)

    def want(self, hops: list[Hop]) -> None:
        for hop in hops:
            hop.wanted += 1
            self.post(hop)

    def buffer(self, hop: Hop, index: int) -> int:
        place = {"ring": index % 8, "one": 0, "fresh": index}[self.s.buffers]
        return 0x7F00_0000_0000 + (hop.receiver.number << 32) + (place << 17)

    def post(self, hop: Hop) -> None:
        freed = hop.arrived if self.s.posting == "arrival" else hop.consumed
        while (hop.posted < min(hop.wanted, freed + self.s.depth) and
               not self.has_stopped(hop.receiver.host)):
            record = struct.pack(RECORDS[self.s.layout], self.buffer(hop, hop.posted), 1 << 17,
                                 0x2222, 1, self.s.rank(hop.sender.host), hop.posted + 1)
            slot = hop.posted % (256 if self.s.layout else 64) * 8 * len(record)
            header = struct.pack(">QII", 0x5500_0000_0000 + (hop.sender.number << 20) + slot,
                                 0x1111, len(record))
            hop.posted += 1
            self.send(hop.receiver, hop.sender, [(10, header + record, 0)], self.take_record, hop)

    def take_record(self, hop: Hop) -> None:
        hop.called += 1
        self.at(self.now + self.s.reaction * self.random.uniform(0.2, 0.6), self.send_data, hop)

    def send_data(self, hop: Hop) -> None:
        while hop.released < min(hop.ready, hop.called):
            hop.released += 1
            if self.has(hop.sender.host, "slow-sends"):
                self.at(self.now + self.step_delay, self.write, hop)
            else:
                self.write(hop)
        self.wake(hop.sender.host)

    def write(self, hop: Hop) -> None:
        count = self.s.packets
        if not self.has_stopped(hop.sender.host):
            header = struct.pack(">QII", self.buffer(hop, hop.sent), 0x2222, count * 4096)
            immediate = struct.pack(">I" if self.s.layout == 3 else "<I", count * 4096)
            packets = [(11, header + immediate, 4096)] if count == 1 else [
                (6, header, 4096), *[(7, b"", 4096)] * (count - 2), (9, immediate, 4096)]
            hop.sent += 1
            self.send(hop.sender, hop.receiver, packets, self.take_data, hop)
        if self.has(hop.sender.host, "slow-sends"):
            self.wake(hop.sender.host)

    def take_data(self, hop: Hop) -> None:
        hop.arrived += 1
        self.post(hop)
        self.wake(hop.receiver.host)

    def send(self, end: End, peer: End, packets: list[tuple[int, bytes, int]], then: Any,
             hop: Hop) -> None:
        slow = self.has(end.host, "slow-link") or self.has(peer.host, "slow-link")
        time = max(self.now, self.port_free[end.host])
        for opcode, headers, payload in packets:
            time += self.s.packet_time * (payload or 64) / 4096 * (self.s.severity if slow else 1)
            arrival = self.carry(time, end, peer, opcode, end.psn, headers, payload)
            if arrival == NEVER and not end.failed:
                end.failed = True
                for retry in range(1, self.s.retries + 1):
                    self.carry(time + retry * 134_218, end, peer, opcode, end.psn, headers, payload)
            end.psn += 1
        self.port_free[end.host] = time
        if arrival != NEVER:
            end.arrivals.append((arrival, end.psn - 1))
            self.at(arrival, then, hop)

    def acknowledge(self, end: End, peer: End) -> None:
        patience = 4 * self.s.packet_time * self.s.packets
        for count, (time, psn) in enumerate(end.arrivals, 1):
            following = end.arrivals[count][0] if count < len(end.arrivals) else NEVER
            if count % self.s.ack_every == 0 or following > time + patience:
                self.carry(time + 0.3, peer, end, 17, psn, struct.pack(">I", 0x1F << 24 | count), 0)

    def carry(self, time: float, end: End, peer: End, opcode: int, psn: int, headers: bytes,
              payload: int) -> float:
        """Returns when the packet arrives."""
        s = self.s
        udp = 24 + len(headers) + payload
        src, dst = (bytes(map(int, s.address(each.host).split("."))) for each in (end, peer))
        ack_request = (opcode in (9, 10, 11)) << 31
        frame = (b"\2\0" + dst + b"\2\0" + src + struct.pack(
            ">HBBHIBBH4s4sHHHHBBHII", 0x800, 0x45, 0x6A, 20 + udp, 0x4000, 64, 17, 0, src, dst,
            end.port, 4791, udp, 0, opcode, 0, 0xFFFF, peer.number,
            psn % 2**24 | ack_request) + headers)
        kept = min(s.snap, 34 + udp - 1)
        delay = s.latency + s.spine * (end.host // 4 != peer.host // 4)
        times = [time, time + delay / 2, time + delay]
        if self.has(end.host, "long-link") or self.has(peer.host, "long-link"):
            times[1] += 20 * s.severity * (end.host == s.culprit)
            times[2] += 20 * s.severity
        if s.fault == "dead" and end.host == s.culprit and time > self.stop_time:
            times = [NEVER] * 3
        elif s.fault == "dead" and peer.host == s.culprit and time + delay > self.stop_time:
            times[2] = NEVER
        machines = s.machine(end.host), s.machine(peer.host)
        if machines[0] != machines[1]:
            self.packets.append((times[0], times[1], times[2], *machines,
                                 frame[:kept].ljust(kept, b"\0"), 34 + udp))
        return times[2]

    def write_captures(self, folder: Path) -> list[Path]:
        s = self.s
        points: dict[Optional[int], list[tuple[float, bytes, int]]] = {
            host: [(self.now + 2e6, ARP, len(ARP))]
            for host in ([None] if s.captured is None else map(s.machine, s.captured))}
        for sent, mirrored, arrived, src, dst, frame, size in self.packets:
            sightings = [(src, sent), (None, mirrored), (dst, arrived)]
            if s.mirror_copies and arrived != NEVER:
                sightings.append((None, mirrored + 0.4))
            for point, time in sightings:
                if point in points and time != NEVER and self.random.random() >= s.missed:
                    points[point].append((time, frame, size))
        ticks = 1000 if s.nanoseconds else 1
        paths = []
        for host, seen in points.items():
            offset, drift = self.random.uniform(-30e6, 30e6), self.random.uniform(-2e-4, 2e-4)
            begin = self.now * s.window[0] * self.random.uniform(0.5, 1)
            end = self.now * s.window[1] * self.random.uniform(0.9, 1) if s.window[1] < 1 else NEVER
            magic = 0xA1B23C4D if s.nanoseconds else 0xA1B2C3D4
            records = [struct.pack("<IHHiIII", magic, 2, 4, 0, 0, s.snap, 1)]
            stamp = 0
            for time, frame, size in sorted(seen, key=lambda each: each[0]):
                if begin <= time <= end:
                    own = 60e6 + offset + time * (1 + drift) + self.random.uniform(0, s.stamp_noise)
                    stamp = max(stamp, int(own * ticks))
                    times = divmod(stamp + 1_800_000_000 * 10**6 * ticks, 10**6 * ticks)
                    records += [struct.pack("<IIII", *times, len(frame), size), frame]
            paths.append(folder / ("mirror.pcap" if host is None else f"node{host:03}.pcap"))
            paths[-1].write_bytes(b"".join(records))
        return paths


def plan_of(seed: int) -> Plan:
    pick = random.Random(seed)
    shape = pick.choice(["ring", "ring", "tree", "tree", "pairwise", "all-to-all"])
    hosts = pick.choice([4, 5, 6, 8] if shape in ("pairwise", "all-to-all") else [4, 5, 7, 8, 16])
    s = Plan(seed, shape, hosts, shuffled=pick.random() < 0.5, culprit=pick.randrange(hosts))
    s.fault = pick.choice(["none"] * 2 + ["slow-host", "slow-steps", "slow-link"] + HANGS)
    s.channels, s.chunks = pick.choice([(1, 1), (1, 1), (2, 1), (1, 3 if shape == "tree" else 1)])
    s.layout, s.posting = pick.randrange(4), pick.choice(["step", "entry", "always"])
    s.depth, s.buffers = pick.choice([1, 2, 4, 8]), pick.choice(["ring", "ring", "one", "fresh"])
    s.collectives, s.packets = pick.randint(7, 10), pick.choice([1, 2, 4])
    s.packet_time, s.latency = pick.choice([0.33, 1.3, 10]), pick.choice([1, 3, 10])
    s.spine, s.reaction = pick.choice([0, 0, 4]), pick.choice([1, 5, 20])
    s.compute, s.jitter = pick.choice([500, 2000, 50_000]), pick.choice([0.002, 0.02, 0.05])
    s.hiccups = pick.choice([0, 0, 0.02])
    s.severity, s.often = pick.uniform(0.5, 2), pick.choice([1, 1, 0.5])
    if s.fault == "slow-link":
        # The job must use the link enough to matter, and a lone packet has no rate.
        s.packets = max(s.packets, 2)
        s.severity, s.packet_time, s.compute = pick.uniform(4, 10), 40 / s.packets, 500
    s.stop_at, s.retries = pick.choice([0, 0.3, 0.5, 0.8]), pick.choice([7, 7, 1])
    s.ack_every, s.random_psns = pick.choice([1, 1, 4]), pick.random() < 0.5
    s.ports = pick.choice(["connection", "connection", "direction", "one"])
    s.snap = pick.choice([200, 200, 128, 96, 74])
    others = [host for host in range(hosts) if host != s.culprit]
    some = pick.sample(others, pick.randint(1, hosts // 2))
    s.captured = pick.choice([None, None, list(range(hosts)), list(range(hosts)),
                              sorted([s.culprit, *some]), sorted(some)])
    s.mirror_copies, s.nanoseconds = pick.random() < 0.2, pick.random() < 0.6
    s.stamp_noise, s.missed = pick.choice([0, 0, 2]), pick.choice([0, 0, 0, 0.005])
    s.window = (pick.choice([0, 0.2]), 1 if s.fault in HANGS else pick.choice([1, 0.95]))
    if hosts >= 8 and s.fault not in ("slow-link", "dead") and pick.random() < 0.5:
        s.per_machine, s.shared_nic = 2, pick.random() < 0.5
        s.shuffled &= s.shared_nic
        if s.captured is not None:
            s.captured = sorted({s.machine(host) + each for host in s.captured for each in (0, 1)})
    return s


def textbook_plan_of(seed: int) -> Plan:
    """Clean captures of a wider range of programs and faults."""
    pick = random.Random(seed)
    shape = pick.choice(["ring", "ring", "ring", "tree", "tree", "pairwise", "all-to-all"])
    hosts = pick.choice([4, 6, 8, 12] if shape in ("pairwise", "all-to-all") else [4, 6, 8, 16, 32])
    s = Plan(seed, shape, hosts, shuffled=pick.random() < 0.5, culprit=pick.randrange(hosts))
    s.fault = pick.choice(["none"] * 4 + ["slow-host", "slow-steps", "slow-sends", "slow-link",
                                          "long-link"] + HANGS)
    s.layout, s.posting = pick.randrange(4), pick.choice(["step", "entry", "always", "arrival"])
    s.depth, s.collectives = pick.choice([1, 4, 8]), pick.randint(6, 12)
    s.ring_steps, s.barrier = pick.choice([1, 6, 14]), pick.random() < 0.25 and shape != "tree"
    s.chunks = pick.choice([1, 1, 3]) if shape in ("tree", "all-to-all") else 1
    s.packets, s.packet_time = pick.choice([1, 2, 4]), pick.choice([0.33, 1.3, 5])
    s.latency, s.reaction = pick.choice([2, 5]), pick.choice([1, 5, 20])
    s.compute, s.step_compute = pick.choice([(1000, 0), (5000, 0), (50_000, 0), (2000, 100),
                                             (0, 300)])
    s.jitter, s.skewed = pick.choice([0.01, 0.05, 0.1]), pick.random() < 0.3
    s.severity, s.stop_at = pick.uniform(1, 4), pick.choice([0, 0.3, 0.5, 0.8])
    if s.fault == "none" and pick.random() < 0.5:
        s.jitter, s.collectives = pick.choice([0.2, 0.3]), pick.randint(4, 8)
    if s.fault == "slow-host":
        s.compute = s.compute or 2000
        s.compute += 10 * s.step_compute
    if s.fault.endswith("link"):
        s.packets, s.packet_time, s.severity = 4, 5, pick.uniform(4, 10)
        s.compute, s.step_compute = min(s.compute, 500), min(s.step_compute, 20)
    s.snap = pick.choice([200, 200, 200, 96, 74])
    others = [host for host in range(hosts) if host != s.culprit]
    some = pick.sample(others, pick.randint(1, hosts // 2))
    s.captured = pick.choice([None, None, list(range(hosts)), list(range(hosts)),
                              sorted([s.culprit, *some]), sorted(some)])
    s.window = (pick.choice([0, 0, 0.2]), 1 if s.fault in HANGS else pick.choice([1, 0.95]))
    return s
