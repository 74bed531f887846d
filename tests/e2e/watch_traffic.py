"""Timelines for `watch` from the simulators of clusters, storage and jobs."""
import itertools
import random
from dataclasses import replace

from nccl_simulator import Job, Scenario
from storage_traffic import MS, Path, Queue, nvme_io
from watch_support import Connection, timeline_of

SMALL_JOB = Scenario(collectives=5, slice_bytes=4096, gbps=2)


def lossy_fabric(hosts, seconds, chance):
    """All send to all. `chance` gives that of a loss, from the sender, receiver and second."""
    draw, frames = random.Random(21), []
    for index, (src, dst) in enumerate(itertools.permutations(range(1, hosts + 1), 2)):
        connection, phase = Connection(src, dst, 0x100 + index, size=16), draw.random()
        for second in range(seconds):
            frames += connection.healthy(second + phase, second + phase + 0.04, 0.01)
            if draw.random() < chance(src, dst, second):
                frames += connection.loss(second + phase + 0.05)
    return frames


def storage_traffic(count, fault=lambda number: {}, start=0):
    """Ten NVMe reads a second."""
    path = Path()
    queue = Queue(path)

    def worker():
        for number in range(count):
            yield from nvme_io(queue, number, size=512, **fault(number))
            yield path.now + 100 * MS

    return [(start + nanos / 1e9, frame, len(frame))
            for nanos, _, frame in sorted(path.run(worker()).frames)]


def job_traffic(folder, scenario=SMALL_JOB, **changes):
    """The RDMA packets of an NCCL job, as one mirror of all its hosts sees them."""
    (capture,) = Job(replace(scenario, captured=None, **changes)).write_captures(folder)
    return [entry for entry in timeline_of(capture) if entry[1][12:14] == b"\x08\x00"]


def later_by(seconds, frames):
    return [(at + seconds, *rest) for at, *rest in frames]


def bystanders(end):
    return Connection(200, 201).healthy(0, end, 0.25)


def chatter(end):
    """Frames that are not RDMA, and only move the clock."""
    return [(step / 4, bytes(12) + b"\x08\x06" + bytes(46)) for step in range(4 * end)]
