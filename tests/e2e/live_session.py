"""Run inside a new network namespace: replays a pcap over a veth pair while a command captures.

Usage: live_session.py PCAP wait|interrupt COMMAND...   The command is to listen on `tap0`.
"""
import signal
import socket
import struct
import subprocess
import sys
import time
from pathlib import Path


def frames_of(path):
    data = Path(path).read_bytes()
    offset = 24
    while offset < len(data):
        (length,) = struct.unpack_from("<I", data, offset + 8)
        yield data[offset + 16:offset + 16 + length]
        offset += 16 + length


def is_listening(process):
    """Whether a packet socket takes every protocol, or the command has already failed."""
    sockets = [line.split() for line in Path("/proc/net/packet").read_text().splitlines()[1:]]
    return process.poll() is not None or any(row[3] == "0003" for row in sockets)


def main(capture, ending, *command):
    subprocess.run("ip link add tap0 type veth peer name wire0".split(), check=True)
    for device in ("tap0", "wire0"):
        # With no address, the kernel sends no neighbour discovery of its own.
        subprocess.run(["ip", "link", "set", device, "addrgenmode", "none"], capture_output=True)
        subprocess.run(["ip", "link", "set", device, "up"], check=True)
    with subprocess.Popen(command) as process:
        while not is_listening(process):
            time.sleep(0.01)
        time.sleep(0.2)  # for the filter to be set
        with socket.socket(socket.AF_PACKET, socket.SOCK_RAW) as wire:
            wire.bind(("wire0", 0))
            for frame in frames_of(capture):
                wire.send(frame)
        if ending == "interrupt":
            process.send_signal(signal.SIGINT)
        try:
            return process.wait(timeout=30)
        finally:
            process.kill()


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
