"""Builds timelines of RoCE frames for `watch`, and runs it in the background."""
import json
import queue
import re
import signal
import struct
import subprocess
import threading
import urllib.request
from datetime import datetime

from conftest import PROGRAM, run

START = 1_800_000_000
PCAP_HEADER = struct.pack("<IHHiIII", 0xA1B23C4D, 2, 4, 0, 0, 65535, 1)
PATIENCE = 60


def roce(src, dst, opcode, qp, psn, rest, ack_request=False):
    """Host n is 10.0.0.n. The ICRC is left at 0, so read these cut short or with --no-crc."""
    bth = struct.pack(">BBHII", opcode, 0x40, 0xFFFF, qp, ack_request << 31 | psn & 0xFFFFFF)
    udp = struct.pack(">HHHH", 0xC000 + qp % 0x4000, 4791, 24 + len(rest), 0)
    udp += bth + rest + bytes(4)
    ip = struct.pack(">BBHHHBBHII", 0x45, 0x6A, 20 + len(udp), 0, 0x4000, 64, 17, 0,
                     0x0A000000 + src, 0x0A000000 + dst)
    return struct.pack(">HIHIH", 0x200, dst, 0x200, src, 0x800) + ip + udp


class Connection:
    """WRITEs of one packet each. Every method returns a list of (seconds, frame)."""

    def __init__(self, src=1, dst=2, qp=0x100, size=256):
        self.src, self.dst, self.qp, self.size = src, dst, qp, size
        self.first_psn = self.psn = qp * 4099 & 0xFFFFFF

    def write(self, at, psn):
        rest = struct.pack(">QII", 0x1000, 0x77, self.size) + bytes(self.size)
        return [(at, roce(self.src, self.dst, 0x0A, self.qp, psn, rest, True))]

    def answer(self, at, psn, syndrome=0x1F):
        done = psn - self.first_psn + (syndrome == 0x1F)
        aeth = struct.pack(">I", syndrome << 24 | done)
        return [(at, roce(self.dst, self.src, 0x11, self.qp + 0x1000, psn, aeth))]

    def handshake(self, at):
        def message(forward, attribute, fields):
            body = bytearray(232)
            ids = (self.qp, self.qp + 0x1000)
            struct.pack_into(">II", body, 0, *(ids if forward else ids[::-1]))
            for offset, (value, size) in fields.items():
                body[offset:offset + size] = value.to_bytes(size, "big")
            mad = struct.pack(">BBBBIQHHI", 1, 7, 2, 3, 0, self.qp, attribute, 0, 0) + body
            hosts = (self.src, self.dst) if forward else (self.dst, self.src)
            return roce(*hosts, 0x64, 1, attribute, struct.pack(">II", 0x80010000, 1) + mad)

        request = {4: (0, 4), 32: (self.qp + 0x1000, 3), 48: (0xFFFF, 2), 50: (0x37, 1),
                   92: (0x6A, 1), 95: (20 << 3, 1)}
        return [(at, message(True, 0x10, request)),
                (at + 1e-4, message(False, 0x13, {12: (self.qp, 3), 20: (self.psn, 3)})),
                (at + 2e-4, message(True, 0x14, {}))]

    def healthy(self, start, end, every=0.1):
        frames = []
        for step in range(round((end - start) / every)):
            at = start + step * every
            frames += self.write(at, self.psn) + self.answer(at + 1e-5, self.psn)
            self.psn += 1
        return frames

    def loss(self, at):
        """Two packets, of which the first is lost behind the tap; a NAK; both again."""
        first, self.psn = self.psn, self.psn + 2
        return (self.write(at, first) + self.write(at + 1e-6, first + 1)
                + self.answer(at + 1e-5, first, 0x60) + self.write(at + 2e-5, first)
                + self.write(at + 2.1e-5, first + 1) + self.answer(at + 3e-5, first + 1))

    def unanswered(self, at, retries=0, timeout=4.3):
        frames = []
        for attempt in range(retries + 1):
            for packet in range(4):
                frames += self.write(at + attempt * timeout + packet * 1e-6, self.psn + packet)
        return frames

    def refused(self, at, code=2):
        return self.write(at, self.psn) + self.answer(at + 1e-5, self.psn, 0x60 | code)


def records(frames):
    """In the order given. The last byte of each is cut off, so that its CRC goes unchecked."""
    parts = []
    for at, frame, *stated_length in frames:
        seconds, nanos = divmod(round(at * 1e9), 10**9)
        length = stated_length[0] if stated_length else len(frame)
        kept = frame[:length - 1]
        parts += [struct.pack("<IIII", START + seconds, nanos, len(kept), length), kept]
    return b"".join(parts)


def timeline_of(path, start=0):
    """A pcap file as (seconds, frame, length on the wire), with its first frame at `start`."""
    data, offset, frames = path.read_bytes(), 24, []
    tick = 1 if data[:4] == PCAP_HEADER[:4] else 1000
    while offset < len(data):
        seconds, ticks, length, wire_length = struct.unpack_from("<IIII", data, offset)
        offset += 16 + length
        frames.append((seconds * 10**9 + ticks * tick, data[offset - length:offset], wire_length))
    return [(start + (nanos - frames[0][0]) / 1e9, *rest) for nanos, *rest in frames]


def padded(timeline):
    """Frames that were cut get their length back, so that a link can carry them."""
    return [(at, frame.ljust(length, b"\0")) for at, frame, length in timeline]


def pcap(frames):
    return PCAP_HEADER + records(sorted(frames, key=lambda entry: entry[0]))


def unix_time(event):
    return datetime.fromisoformat(event["time"].replace("Z", "+00:00")).timestamp()


def events_of(data, *options):
    """The events of a watch on a pipe of these bytes, and its finished process."""
    result = run("watch", "-", "--events", "-", *options, input=data, text=False, timeout=300)
    assert result.returncode in (0, 1), result.stderr
    return [json.loads(line) for line in result.stdout.splitlines()], result


def only(events, kind):
    return [event for event in events if event["event"] == kind]


def story(events):
    """What was raised and cleared, in order."""
    return [(event["event"], event["finding"]["rule"]) for event in events
            if event["event"] in ("raised", "cleared")]


def samples_in(page):
    return {name: float(value) for name, value in re.findall(r"^(\w.*) (\S+)$", page, re.M)}


class Watch:
    """A running `watch`, whose events and messages can be waited for."""

    def __init__(self, *options, **popen_options):
        self.process = subprocess.Popen(
            [PROGRAM, "watch", "--events", "-", *map(str, options)], stdin=subprocess.PIPE,
            stdout=subprocess.PIPE, stderr=subprocess.PIPE, **popen_options)
        self.events, self.messages = [], []
        self._events, self._messages = queue.Queue(), queue.Queue()
        for pair in ((self.process.stdout, self._events), (self.process.stderr, self._messages)):
            threading.Thread(target=self._read, args=pair, daemon=True).start()
        self._url = None

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()

    @staticmethod
    def _read(stream, lines):
        for line in stream:
            lines.put(line.decode())
        lines.put(None)

    def send(self, data):
        self.process.stdin.write(data)
        self.process.stdin.flush()

    def event(self, kind, rule=None):
        while line := self._events.get(timeout=PATIENCE):
            self.events.append(event := json.loads(line))
            if event["event"] == kind and (rule is None or event["finding"]["rule"] == rule):
                return event
        raise AssertionError(f"no {kind} {rule} in {self.events}")

    def message(self, words):
        while line := self._messages.get(timeout=PATIENCE):
            self.messages.append(line)
            if words in line:
                return line
        raise AssertionError(f"no {words!r} in {self.messages}")

    def url(self):
        self._url = self._url or self.message("serving metrics at").split()[-1]
        return self._url

    def page(self):
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        return opener.open(self.url(), timeout=PATIENCE).read().decode()

    def scrape(self, until=lambda samples: True):
        for _ in range(PATIENCE * 20):
            if until(samples := samples_in(self.page())):
                return samples
            threading.Event().wait(0.05)
        raise AssertionError(samples)

    def stop(self):
        """Ends it with SIGTERM, gathers the rest of its output, and returns its exit status."""
        self.process.send_signal(signal.SIGTERM)
        status = self.process.wait(timeout=PATIENCE)
        self.events += map(json.loads, iter(self._events.get, None))
        self.messages += iter(self._messages.get, None)
        return status
