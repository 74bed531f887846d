"""Spoils a capture in the ways that capturing does."""
import gzip
import struct

ETHERNET, ERF = 1, 197


class Capture:
    """A little-endian pcap file, as its header and its records."""

    def __init__(self, path):
        data = path.read_bytes()
        if path.suffix == ".gz":
            data = gzip.decompress(data)
        self.header = data[:24]
        self.link_type, = struct.unpack_from("<I", data, 20)
        self.records = []
        at = 24
        while at < len(data):
            end = at + 16 + struct.unpack_from("<I", data, at + 8)[0]
            self.records.append(data[at:end])
            at = end

    def write(self, path, records):
        path.write_bytes(self.header + b"".join(records))
        return path

    def sender_of(self, record):
        """The source MAC, or on InfiniBand the source LID."""
        return record[22:28] if self.link_type == ETHERNET else record[38:40]

    def spoilt(self, random, tries):
        """Yields the kind of fault, its place, and the records that are left."""
        records = self.records
        for at in random.sample(range(1, len(records)), min(tries, len(records) - 1)):
            yield "late-start", at, records[at:]
            yield "early-end", at, records[:at]
        for at in random.sample(range(len(records)), min(2 * tries, len(records))):
            yield "frame-missed", at + 1, records[:at] + records[at + 1:]
        if self.link_type == ETHERNET:
            for index, sender in enumerate(sorted({self.sender_of(each) for each in records})[:3]):
                yield "one-way", index, [each for each in records if self.sender_of(each) == sender]
        for length in random.sample(range(54, 200), min(tries, 16)):
            yield "snap-length", length, [snapped(each, length) for each in records]


def snapped(record, length):
    frame = record[16:16 + length]
    return record[:8] + struct.pack("<I", len(frame)) + record[12:16] + frame
