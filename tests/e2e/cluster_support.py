"""Writes captures of many hosts, as a tap in the middle of their fabric would see them."""
import itertools
import random
import struct

from report_support import PCAP_HEADER, pcap_record

SEND_ONLY, ACKNOWLEDGE = 0x04, 0x11
ACK, SEQUENCE_NAK, RNR_NAK = 0x1F, 0x60, 0x21
MICROSECOND = 1000
SWITCH, NEXT_SWITCH = bytes.fromhex("020000aa0001"), bytes.fromhex("020000aa0002")


def address(host):
    return f"10.0.{host}.1"


def all_to_all(hosts):
    return list(itertools.permutations(range(hosts), 2))


class Cluster:
    """Hosts are numbers. Each pair has one RC connection, and each message is a SEND of 1 kB."""

    def __init__(self, seed=0):
        self.random = random.Random(seed)
        self.frames = []
        self.ip_ids = itertools.count(1)
        self.losses = 0

    def packet(self, time, src, dst, opcode, qp, psn, syndrome=None, tos=0x6A):
        rest = b"" if syndrome is None else struct.pack(">I", syndrome << 24)
        length = 44 + len(rest) + (1024 if opcode == SEND_ONLY else 0)
        ip = struct.pack(">BBHHHBBH4B4B", 0x45, tos, length, next(self.ip_ids) & 0xFFFF, 0x4000, 62,
                         17, 0, 10, 0, src, 1, 10, 0, dst, 1)
        udp = struct.pack(">HHHH", 49152 + qp % 16000, 4791, length - 20, 0)
        bth = struct.pack(">BBHII", opcode, 0, 0xFFFF, qp, psn | (opcode == SEND_ONLY) << 31)
        macs = NEXT_SWITCH + SWITCH if opcode == SEND_ONLY else SWITCH + NEXT_SWITCH
        self.frames.append((time, macs + b"\x08\x00" + ip + udp + bth + rest, length + 14))

    def connection(self, src, dst, qp=0):
        """Functions that send a request and an answer, by time and message number."""
        first = self.random.randrange(1 << 23)
        number = 0x100 + (src * 256 + dst) * 16 + qp * 2
        return (lambda time, n, **more: self.packet(time, src, dst, SEND_ONLY, number, first + n,
                                                    **more),
                lambda time, n, syndrome=ACK: self.packet(time, dst, src, ACKNOWLEDGE, number + 1,
                                                          first + n, syndrome))

    def exchange(self, src, dst, rounds, before=0.0, after=0.0, qp=0):
        """Rounds of two messages, whose first is lost before or after the tap by those chances."""
        send, answer = self.connection(src, dst, qp)
        time = self.random.randrange(100 * MICROSECOND)
        for n in range(0, 2 * rounds + 2, 2):
            draw = self.random.random() if n else 1
            if draw >= before:
                send(time, n)
            send(time + 200, n + 1)
            if draw < before + after:
                self.losses += 1
                answer(time + 5 * MICROSECOND, n, SEQUENCE_NAK)
                time += 10 * MICROSECOND
                send(time, n)
                send(time + 200, n + 1)
            answer(time + 5 * MICROSECOND, n + 1)
            time += 100 * MICROSECOND

    def fall_silent(self, src, dst, resumes=False):
        """One message is answered; the next is retried four times, 67 ms apart."""
        send, answer = self.connection(src, dst)
        time = self.random.randrange(100 * MICROSECOND)
        send(time, 0)
        answer(time + 5 * MICROSECOND, 0)
        for retry in range(5):
            send(time + 100 * MICROSECOND + retry * 67_108_864, 1)
        if resumes:
            answer(time + 105 * MICROSECOND + 4 * 67_108_864, 1)

    def lack_a_buffer(self, src, dst):
        send, answer = self.connection(src, dst)
        time = self.random.randrange(100 * MICROSECOND)
        send(time, 0)
        answer(time + 5 * MICROSECOND, 0, RNR_NAK)
        send(time + 50 * MICROSECOND, 0)
        answer(time + 55 * MICROSECOND, 0)

    def flow(self, src, dst, times, mark_every=0):
        send, answer = self.connection(src, dst)
        for n, time in enumerate(times):
            send(time, n, tos=0x6B if mark_every and n % mark_every == 1 else 0x6A)
            if n % 8 == 7 or n == len(times) - 1:
                answer(time + 5 * MICROSECOND, n)

    def pause(self, time, quanta):
        """The next switch pauses priority 3."""
        frame = (bytes.fromhex("0180c2000001") + NEXT_SWITCH
                 + struct.pack(">HHH8H", 0x8808, 0x101, 8, 0, 0, 0, quanta, 0, 0, 0, 0))
        self.frames.append((time, frame.ljust(60, b"\0"), 60))

    def write(self, path):
        self.frames.sort(key=lambda frame: frame[0])
        path.write_bytes(PCAP_HEADER + b"".join(pcap_record(*frame) for frame in self.frames))
        return path


def lossy_cluster(path, pairs, chances, rounds=3, seed=0):
    """`chances` gives a pair's chances of loss before and after the tap. Returns the losses."""
    cluster = Cluster(seed)
    for src, dst in pairs:
        cluster.exchange(src, dst, rounds, *chances(src, dst))
    cluster.write(path)
    return cluster.losses
