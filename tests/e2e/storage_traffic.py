"""Simulates NVMe-oF and NFS with known delays, as a tap anywhere on the path sees them.

Times are nanoseconds. A command is a generator that yields the time at which it goes on.
"""
import heapq
import itertools
import struct
import zlib

from report_support import PCAP_HEADER, pcap_record

US, MS, S = 10**3, 10**6, 10**9
INITIATOR, TARGET = 0, 1
ADDRESSES = ("10.0.0.1", "10.0.0.2")
MTU = 4096
OPCODES = {"send": (0, 1, 2, 4), "write": (6, 7, 8, 10), "response": (13, 14, 15, 16)}


def roce_frame(ends, side, queue, ip_id, opcode, psn, rest):
    bth = struct.pack(">BBHII", opcode, 0, 0xFFFF, 0x100 * (2 - side) + queue, psn & 0xFFFFFF)
    length = 8 + len(bth) + len(rest) + 4
    hosts = bytes([10, 0, 0, ends[side], 10, 0, 0, ends[1 - side]])

    def headers(tos, ttl, checksum):
        return (struct.pack(">BBHHHBBH", 0x45, tos, 20 + length, ip_id & 0xFFFF, 0x4000, ttl, 17,
                            checksum) + hosts
                + struct.pack(">HHHH", 0xC000 + queue, 4791, length, checksum))

    masked = b"\xff" * 8 + headers(0xFF, 0xFF, 0xFFFF) + bth[:4] + b"\xff" + bth[5:]
    icrc = zlib.crc32(masked + rest)
    macs = bytes([2, 0, 0, 0, 0, ends[1 - side], 2, 0, 0, 0, 0, ends[side], 8, 0])
    return macs + headers(0x6A, 64, 0) + bth + rest + struct.pack("<I", icrc)


class Path:
    """`tap` is the share of the way from the initiator to the target, and `ends` are the last
    bytes of their addresses on RoCE."""

    def __init__(self, one_way=5 * US, tap=0.0, packet_time=400, ends=(1, 2)):
        self.tap, self.packet_time, self.ends = tap, packet_time, ends
        self.set_delay(one_way)
        self.free_at = [0, 0]
        self.ip_ids = [itertools.count(1), itertools.count(1)]
        self.frames = []
        self.now = 0
        self.latencies = []

    def set_delay(self, one_way):
        self.one_way = one_way
        self.to_tap = (int(one_way * self.tap), one_way - int(one_way * self.tap))

    def put(self, side, queue, time, opcode, psn, rest, lost_at=None):
        frame = roce_frame(self.ends, side, queue, next(self.ip_ids[side]), opcode, psn, rest)
        return self.carry(side, time, frame, lost_at)

    def carry(self, side, time, frame, lost_at):
        """Returns when it arrives. `lost_at` is a place on the path, as `tap` is."""
        if lost_at is None or abs(lost_at - side) * self.one_way > self.to_tap[side]:
            self.frames.append((time + self.to_tap[side], len(self.frames), frame))
        return time + self.one_way

    def slot(self, side, time, size):
        self.free_at[side] = max(time, self.free_at[side]) + self.packet_time * (size + 80) // MTU
        return self.free_at[side]

    def run(self, *workers):
        waiting = [(self.now, index, worker) for index, worker in enumerate(workers)]
        while waiting:
            self.now, index, worker = heapq.heappop(waiting)
            if (time := next(worker, None)) is not None:
                heapq.heappush(waiting, (time, index, worker))
        return self

    def idle_until(self, time):
        """A frame that is not RDMA, which shows that the capture went on."""
        self.frames.append((time, len(self.frames), bytes(12) + b"\x08\x06" + bytes(46)))
        return self

    def write(self, path, snap=65535, keep=lambda number: True):
        path.write_bytes(PCAP_HEADER + b"".join(
            pcap_record(time, frame[:snap], len(frame))
            for number, (time, _, frame) in enumerate(sorted(self.frames), 1) if keep(number)))
        return path


class Queue:
    """One RC connection."""

    def __init__(self, path, number=0):
        self.path, self.number = path, number
        self.psn = [0x1000 + 0x20000 * number, 0x800000 + 0x20000 * number]
        self.msn = [0, 0]
        # A responder answers in order, so an ACK waits for earlier READ responses.
        self.answered_until = [0, 0]

    def packets(self, side, time, kind, psn, data, header, lost_at=None):
        pieces = [data[at:at + MTU] for at in range(0, len(data), MTU)]
        for index, piece in enumerate(pieces):
            first, last = index == 0, index == len(pieces) - 1
            opcode = OPCODES[kind][3 if first and last else 0 if first else 2 if last else 1]
            has_header = first or (last and kind == "response")
            arrival = self.path.put(side, self.number, self.path.slot(side, time, len(piece)),
                                    opcode, psn + index, header * has_header + piece, lost_at)
        return arrival

    def take_psns(self, side, size):
        first = self.psn[side]
        self.psn[side] += -(-size // MTU)
        self.msn[side] += 1
        return first

    def ack(self, side, time, psn, syndrome=0x1F):
        aeth = struct.pack(">I", syndrome << 24 | self.msn[side])
        return self.path.put(1 - side, self.number, max(time, self.answered_until[side]), 17, psn,
                             aeth)

    def send(self, side, data, buffer=None, lost_at=None, not_ready=False, wait=0):
        """Returns when it arrives. If it is lost or refused, it is sent again after `wait`."""
        kind = "write" if buffer else "send"
        header = struct.pack(">QII", *buffer, len(data)) if buffer else b""
        time, psn = self.path.now, self.take_psns(side, len(data))
        if wait:
            arrival = self.packets(side, time, kind, psn, data, header, lost_at)
            if not_ready:
                self.ack(side, arrival, psn, syndrome=0x20 | 28)
            time += wait
        arrival = self.packets(side, time, kind, psn, data, header)
        self.ack(side, arrival, self.psn[side] - 1)
        return arrival

    def read(self, buffer, data, delay=0, lost_at=None, wait=0):
        """The target fetches `data`. Returns when it has it."""
        psn = self.take_psns(TARGET, len(data))
        aeth = struct.pack(">I", 0x1F << 24 | self.msn[TARGET])
        for time, lost in [(self.path.now, lost_at), (self.path.now + wait, None)][not wait:]:
            asked = self.path.put(TARGET, self.number, self.path.slot(TARGET, time, 0), 12, psn,
                                  struct.pack(">QII", *buffer, len(data)))
            arrival = self.packets(INITIATOR, asked + delay, "response", psn, data, aeth, lost)
        self.answered_until[TARGET] = arrival - self.path.one_way
        return arrival


class TcpQueue:
    """One iWARP connection without CRCs. With `quick_acks` off, each ACK waits for data."""

    def __init__(self, path, quick_acks=True):
        self.path, self.quick_acks = path, quick_acks
        self.sent = [1000, 5000]
        self.arrivals = [[(0, 1000)], [(0, 5000)]]
        self.msn = [itertools.count(1), itertools.count(1)]
        time = self.segment(INITIATOR, 0, b"MPA ID Req Frame\0\1\0\0")
        path.now = self.segment(TARGET, time, b"MPA ID Rep Frame\0\1\0\0")

    def put(self, side, time, sequence, data, lost_at=None):
        heard = max(end for arrival, end in self.arrivals[1 - side] if arrival <= time)
        ip = struct.pack(">BBHHHBBH8B", 0x45, 0, 40 + len(data), next(self.path.ip_ids[side]),
                         0x4000, 64, 6, 0, 10, 0, 0, 1 + side, 10, 0, 0, 2 - side)
        tcp = struct.pack(">HHIIBBHI", *((40000, 777), (777, 40000))[side], sequence, heard, 0x50,
                          0x18, 0xFFFF, 0)
        return self.path.carry(side, time, bytes(12) + b"\x08\0" + ip + tcp + data, lost_at)

    def segment(self, side, time, data, lost_at=None, wait=0):
        if wait:
            self.put(side, time, self.sent[side], data, lost_at)
        arrival = self.put(side, time + wait, self.sent[side], data)
        self.sent[side] += len(data)
        self.arrivals[side].append((arrival, self.sent[side]))
        if self.quick_acks:
            self.put(1 - side, arrival, self.sent[1 - side], b"")
        return arrival

    def send(self, side, data, buffer=None, **fault):
        header = (struct.pack(">BBIQ", 0xC1, 0x40, buffer[1], buffer[0]) if buffer
                  else struct.pack(">BB4xIII", 0x41, 0x43, 0, next(self.msn[side]), 0))
        fpdu = struct.pack(">H", len(header + data)) + header + data + bytes(4)
        return self.segment(side, self.path.now, fpdu, **fault)


def nvme_command(opcode, identifier, size=0, buffer=(0, 0), namespace=1, words=b""):
    descriptor = struct.pack("<QI", buffer[0], size)[:11] + struct.pack("<IB", buffer[1], 0x40)
    words = words or struct.pack("<QH", 8 * identifier, max(size // 512 - 1, 0))
    return (struct.pack("<BBHI16x", opcode, 0x40, identifier, namespace) + descriptor
            + words.ljust(24, b"\0"))


def nvme_completion(identifier, status=0, queue=1):
    return struct.pack("<8xHHHH", 0, queue, identifier, status << 1)


def nvme_io(queue, identifier, kind="read", size=4096, disk=100 * US, status=0, command=None,
            data=None, completion=None):
    """`command`, `data` and `completion` are the faults of each. With no `disk` it never ends."""
    path, start = queue.path, queue.path.now
    # As with SPDK, all buffers share one key.
    buffer = (0x7F0000000000 + (identifier << 24), 0x1234)
    capsule = nvme_command(2 if kind == "read" else 1, identifier, size, buffer)
    yield queue.send(INITIATOR, capsule, **command or {})
    if kind == "write":
        yield queue.read(buffer, bytes(size), **data or {})
    if disk is None:
        return
    yield path.now + disk
    if kind == "read" and not status:
        queue.send(TARGET, bytes(size), buffer)
    yield queue.send(TARGET, nvme_completion(identifier, status), **completion or {})
    path.latencies.append(path.now - start)


def exchange(queue, request, reply, hold=20 * US):
    """A SEND each way, or with no `reply` only one."""
    yield queue.send(INITIATOR, request) + hold
    if reply:
        yield queue.send(TARGET, reply)


def words(*values):
    return struct.pack(f">{len(values)}I", *values)


def rpc_call(xid, version, procedure, arguments=b"", credential=words(0, 0)):
    return words(xid, 0, 2, 100003, version, procedure) + credential + words(0, 0) + arguments


def rpc_reply(xid, body, accepted=0):
    return words(xid, 1, 0, 0, 0, accepted) + body


def rpc_over_rdma(xid, message, credits=32, chunks=words(0, 0, 0)):
    return words(xid, 1, credits, 0 if message else 1) + chunks + message


def nfs3_getattr(queue, xid, status=0, hold=20 * US, credits=32):
    return exchange(queue, rpc_over_rdma(xid, rpc_call(xid, 3, 1, words(4, 7))),
                    rpc_over_rdma(xid, rpc_reply(xid, words(status)), credits), hold)


def in_turn(commands):
    return itertools.chain.from_iterable(commands)
