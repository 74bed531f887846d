"""What the tests of the reports share."""
import shutil
import struct

from conftest import LAB

STORM = LAB / "loss-storm.sender.pcap"
LIGHT_LOSS = LAB / "loss-light.sender.pcap"
HEALTHY = LAB / "rc-write.sender.pcap"
HOSTILE = '</script><b>&"'

PCAP_HEADER = struct.pack("<IHHiIII", 0xA1B23C4D, 2, 4, 0, 0, 65535, 1)


def hostile_arguments(folder):
    """A storm in which the file and a host have names that mean something in markup."""
    capture = folder / (HOSTILE + ".pcap")
    capture.parent.mkdir()
    shutil.copy(STORM, capture)
    policy = folder / "names.toml"
    policy.write_text(f"[hosts]\n'192.0.2.1' = '{HOSTILE}|*x*'\n")
    return [capture, "--policy", policy]


def pcap_record(nanoseconds, frame, wire_length=None):
    seconds, fraction = divmod(1_700_000_000 * 10**9 + nanoseconds, 10**9)
    return struct.pack("<IIII", seconds, fraction, len(frame), wire_length or len(frame)) + frame


def send_record(nanoseconds, queue_pair, psn):
    """An RC SEND Only of 1,024 bytes, cut after its BTH."""
    ip = struct.pack(">BBHHHBBH4B4B", 0x45, 0x6A, 1068, 0, 0x4000, 64, 17, 0,
                     10, 0, 0, 1, 10, 0, 0, 2)
    udp = struct.pack(">HHHH", 49152, 4791, 1048, 0)
    bth = struct.pack(">BBHII", 4, 0, 0xFFFF, queue_pair, psn)
    return pcap_record(nanoseconds, bytes.fromhex("0200000000020200000000010800") + ip + udp + bth,
                       1082)


def write_many_streams(path, count):
    path.write_bytes(PCAP_HEADER + b"".join(send_record(n * 1000, n + 2, n) for n in range(count)))
    return path
