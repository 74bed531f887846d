"""Run inside a new network namespace: `watch` on one end of a veth pair, and frames into the other.

Usage: watch_session.py SCENARIO. `storm` and `silence` print the seconds until they were raised.
"""
import signal
import socket
import subprocess
import sys
import time

from report_support import STORM
from watch_support import Connection, Watch, padded, story, timeline_of


def ip(*words):
    subprocess.run(["ip", "link", *words], check=True)


def make_link():
    ip("add", "tap0", "type", "veth", "peer", "name", "wire0")
    for device in ("tap0", "wire0"):
        # With no address, the kernel sends no neighbour discovery of its own.
        subprocess.run(["ip", "link", "set", device, "addrgenmode", "none"], capture_output=True)
        ip("set", device, "mtu", "9000", "up")


def play(timeline, paced=False):
    with socket.socket(socket.AF_PACKET, socket.SOCK_RAW) as wire:
        wire.bind(("wire0", 0))
        start = time.monotonic() - timeline[0][0]
        for at, frame in timeline:
            if paced:
                time.sleep(max(0, start + at - time.monotonic()))
            wire.send(frame)


def recording(path):
    return padded(timeline_of(path))


def storm(watch):
    """The threshold is passed at some time during the replay, so this counts from its start."""
    start = time.monotonic()
    play(recording(STORM), paced=True)
    watch.event("raised", "retransmission-storm")
    return time.monotonic() - start


def silence(watch):
    connection = Connection()
    play(connection.healthy(0, 2) + connection.unanswered(2))
    start = time.monotonic()
    watch.event("raised", "unanswered-requests")
    return time.monotonic() - start


def link_goes_away(watch):
    """The watch is stopped meanwhile, so that it sees no silence however slow this script is."""
    connection = Connection()
    watch.process.send_signal(signal.SIGSTOP)
    play(connection.healthy(0, 2) + connection.unanswered(2))
    ip("set", "tap0", "down")
    watch.process.send_signal(signal.SIGCONT)
    watch.message("the link is down")
    time.sleep(1.6)
    ip("set", "tap0", "up")
    watch.message("the link is back")
    ip("delete", "tap0")
    watch.message("capturing failed")
    watch.scrape(lambda samples: samples["rdmascope_capture_link_up"] == 0)
    make_link()
    watch.message("the link is back")
    play(Connection(3, 4).refused(0))
    watch.event("raised")
    assert story(watch.events) == [("raised", "fatal-nak")]


def own_drops(watch):
    """The watch is stopped until the kernel's buffer has overflowed in the middle of a window."""
    connection, filler = Connection(), bytes(12) + b"\x88\xb5" + bytes(1400)
    play(connection.healthy(0, 2))
    watch.process.send_signal(signal.SIGSTOP)
    timeline = connection.unanswered(2) + [(2, filler)] * 60_000
    timeline += connection.answer(2, connection.psn + 3)
    play(timeline)
    watch.process.send_signal(signal.SIGCONT)
    watch.message("the capture has dropped")
    read, dropped = "rdmascope_frames_total", "rdmascope_capture_dropped_frames_total"
    samples = watch.scrape(lambda samples: samples[read] + samples[dropped] >= 40 + len(timeline))
    assert samples[dropped] > 0
    play(Connection(5, 6).healthy(0, 1.6), paced=True)
    play(Connection(3, 4).refused(0))
    watch.event("raised")
    assert story(watch.events) == [("raised", "fatal-nak")]


def main(scenario):
    ip("set", "lo", "up")
    make_link()
    with Watch("-i", "tap0", "--no-crc", "--metrics", "127.0.0.1:0") as watch:
        watch.url()
        watch.message("watching tap0")
        seconds = globals()[scenario](watch)
        assert watch.stop() in (0, 1)
    if seconds is not None:
        print(f"{seconds:.2f}")


if __name__ == "__main__":
    main(sys.argv[1])
