"""Live capture, on a veth pair in a network namespace that each test makes for itself."""
import json
import subprocess
import sys
from pathlib import Path

import pytest
from conftest import LAB, LAB_TRUTH, PROGRAM

CAPTURE = LAB / "loss-light.sender.pcap"
TRUTH = LAB_TRUTH["loss-light"]["files"][CAPTURE.name]
RDMA_PACKETS = TRUTH["icrc"]["good"]


@pytest.fixture(scope="module")
def unshare():
    for command in (["unshare", "--net"], ["unshare", "--net", "--map-root-user"]):
        trial = subprocess.run(command + "ip link add one type veth peer name two".split(),
                               capture_output=True, text=True)
        if trial.returncode == 0:
            return command
    pytest.skip(f"no veth pair in a new network namespace is permitted: {trial.stderr.strip()}")


def session(unshare, ending, *options):
    script = Path(__file__).with_name("live_session.py")
    return subprocess.run([*unshare, sys.executable, script, CAPTURE, ending, PROGRAM, *options],
                          capture_output=True, text=True, timeout=60)


def totals(unshare, ending, *options):
    result = session(unshare, ending, "-i", "tap0", "--format", "json", *options)
    assert result.returncode in (0, 1), result.stderr
    return json.loads(result.stdout)["captures"][0]["totals"]


def test_ctrl_c_reports_every_frame_sent_before_it(unshare):
    seen = totals(unshare, "interrupt")
    assert (seen["frames"], seen["icrc_good"]) == (TRUTH["frames"], RDMA_PACKETS)
    assert seen["sequence_naks"] == 3


def test_a_count_is_of_the_frames_that_pass_the_filter(unshare):
    seen = totals(unshare, "wait", "--count", "100", "--filter", "udp port 4791")
    assert seen["frames"] == seen["rdma_packets"] == 100


def test_a_duration_ends_the_capture_and_a_snap_length_cuts_it(unshare):
    seen = totals(unshare, "wait", "--duration", "1.5", "--snap-length", "96")
    assert seen["rdma_packets"] == RDMA_PACKETS
    assert seen["icrc_unchecked"] == TRUTH["tshark"]["from_sender"]["roce_packets"]


def test_a_wrong_device_is_refused_with_the_right_ones(unshare):
    result = session(unshare, "wait", "-i", "tap1")
    assert result.returncode == 2
    assert "tap1: no such device" in result.stderr and "tap0" in result.stderr


@pytest.mark.parametrize("scenario", ["storm", "silence", "link_goes_away", "own_drops"])
def test_watch(unshare, scenario):
    script = Path(__file__).with_name("watch_session.py")
    result = subprocess.run([*unshare, sys.executable, script, scenario],
                            capture_output=True, text=True, timeout=300)
    assert result.returncode == 0, result.stderr
