"""Capture on an RDMA device, through a stand-in for libibverbs. No hardware is involved."""
import json
import os
import signal
import socket
import subprocess
import tempfile
import time
from pathlib import Path

import pytest
from conftest import LAB, LAB_TRUTH, PROGRAM, report, run
from live_session import frames_of
from watch_support import Connection, Watch, only, padded, unix_time
from watch_traffic import job_traffic, storage_traffic

CAPTURE = LAB / "loss-light.sender.pcap"
TRUTH = LAB_TRUTH["loss-light"]["files"][CAPTURE.name]


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    path = tmp_path_factory.mktemp("verbs") / "libibverbs.so.1"
    subprocess.run(["cc", "-shared", "-fPIC", "-Wall", "-Werror", "-Wl,-soname,libibverbs.so.1",
                    "-o", path, Path(__file__).with_name("stand_ins") / "libibverbs.c"], check=True)
    return path


class Adapter:
    def __init__(self, library, folder):
        self.wire = folder / "wire"
        self.clock = folder / "clock"
        search = [str(library.parent), *os.environ.get("LD_LIBRARY_PATH", "").split(":")]
        self.environment = {**os.environ, "LD_LIBRARY_PATH": ":".join(filter(None, search)),
                            "VERBS_WIRE": str(self.wire), "VERBS_CLOCK": str(self.clock)}

    def send(self, frames):
        with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as sender:
            sender.settimeout(60)
            sender.connect(str(self.wire))
            for frame in frames:
                sender.send(frame)

    def play(self, timeline):
        self.send(frame for _, frame in timeline)


@pytest.fixture
def adapter(library):
    # A socket's path must be short.
    with tempfile.TemporaryDirectory() as folder:
        yield Adapter(library, Path(folder))


def analyzed(adapter, frames, *options):
    with subprocess.Popen([PROGRAM, "--format", "json", *options], env=adapter.environment,
                          text=True, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        assert "capturing on" in process.stderr.readline()
        adapter.send(frames)
        process.send_signal(signal.SIGINT)
        output = process.communicate(timeout=60)[0]
    return json.loads(output)["captures"][0]


def test_every_frame_arrives_though_there_are_fewer_buffers(adapter):
    assert TRUTH["frames"] > 512
    totals = analyzed(adapter, frames_of(CAPTURE), "-i", "mlx5_7")["totals"]
    assert (totals["frames"], totals["icrc_good"]) == (TRUTH["frames"], TRUTH["icrc"]["good"])
    assert totals["sequence_naks"] == 3


def test_a_filter_and_a_snap_length_apply(adapter):
    options = ["-i", "mlx5_7", "--snap-length", "96", "--filter", "udp"]
    totals = analyzed(adapter, frames_of(CAPTURE), *options)["totals"]
    assert totals["frames"] == totals["rdma_packets"] == TRUTH["icrc"]["good"]
    assert totals["icrc_unchecked"] == TRUTH["tshark"]["from_sender"]["roce_packets"]


def test_an_infiniband_port_yields_infiniband(adapter):
    send_only = bytes.fromhex("0002 0007 0006 0006" "0440ffff 00000012 00000001") + bytes(6)
    (stream,) = analyzed(adapter, [send_only], "-i", "mlx5_7:2")["streams"]
    assert (stream["src"], stream["dst"]) == ("lid:6", "lid:7")


def test_an_idle_device_ends_on_time(adapter):
    result = run("watch", "-i", "mlx5_7", "--duration", "0.3", "--format", "json",
                 env=adapter.environment, timeout=60)
    entry = json.loads(result.stdout)["captures"][0]
    assert (result.returncode, entry["health"]) == (0, "unproven")
    assert entry["watch"]["dropped_frames"] is None


@pytest.mark.parametrize("device, fault, words", [
    ("mlx5_7", "rights", "needs root, or CAP_NET_RAW"), ("mlx5_7", "flow", "cannot sniff"),
    ("mlx5_7", "memlock", "ulimit -l"), ("mlx5_7:3", "", "has no port 3"),
    ("mlx5_7:x", "", "a port is a number"),
])
def test_a_refusal_says_what_to_do(adapter, device, fault, words):
    result = run("watch", "-i", device, env={**adapter.environment, "VERBS_FAULT": fault},
                 timeout=60)
    assert result.returncode == 2 and words in result.stderr


def test_silence_is_noticed_and_the_saved_file_shows_it(adapter, tmp_path):
    connection = Connection()
    with Watch("-i", "mlx5_7", "--no-crc", "--keep", tmp_path, "--metrics", "127.0.0.1:0",
               env=adapter.environment) as watch:
        watch.url()
        watch.message("watching")
        adapter.play(connection.healthy(0, 2) + connection.unanswered(2))
        raised = watch.event("raised", "unanswered-requests")
        saved = watch.event("saved")
        samples = watch.scrape()
    alone = report(saved["file"], "--no-crc")
    assert raised["key"] in [finding["key"] for finding in alone["findings"]]
    assert samples["rdmascope_capture_drops_known"] == 0


@pytest.mark.parametrize("rule", ["storage-stall", "job-hang"])
def test_a_stall_is_noticed_though_no_frame_follows_it(adapter, tmp_path, rule):
    frames = (job_traffic(tmp_path, fault="stopped", culprit=2) if rule == "job-hang"
              else storage_traffic(11, lambda number: {"disk": None} if number == 10 else {}))
    with Watch("-i", "mlx5_7", "--no-crc", "--keep", tmp_path / "kept",
               env=adapter.environment) as watch:
        watch.message("watching")
        adapter.play(padded(frames))
        key = watch.event("raised", rule)["key"]
        while (saved := watch.event("saved"))["key"] != key:
            pass
    assert key in [finding["key"] for finding in report(saved["file"], "--no-crc")["findings"]]


def test_a_device_that_fails_is_opened_again(adapter):
    with Watch("-i", "mlx5_7", "--no-crc", env=adapter.environment) as watch:
        watch.message("watching")
        adapter.send([bytes(20_000)])
        watch.message("capturing failed")
        watch.message("the link is back")
        adapter.play(Connection().refused(0))
        watch.event("raised", "fatal-nak")
        assert watch.stop() == 1


@pytest.mark.parametrize("step, words", [(3600, "stepped forward"), (-3600, "stepped back")])
def test_a_step_of_the_clock_gives_a_message_and_no_false_wait(adapter, library, step, words):
    # The address sanitizer would otherwise insist on being loaded first.
    environment = {**adapter.environment, "LD_PRELOAD": str(library),
                   "ASAN_OPTIONS": os.environ.get("ASAN_OPTIONS", "") + ":verify_asan_link_order=0"}
    connection = Connection()
    with Watch("-i", "mlx5_7", "--no-crc", env=environment) as watch:
        watch.message("watching")
        adapter.play(connection.healthy(0, 2) + connection.unanswered(2))
        adapter.clock.with_suffix(".new").write_text(str(step))
        adapter.clock.with_suffix(".new").rename(adapter.clock)
        watch.message(words)
        time.sleep(0.5)
        adapter.play(Connection(3, 4).refused(0))
        watch.event("raised", "fatal-nak")
        watch.stop()
    # On a busy machine the silence may have been raised before the step.
    assert [event["finding"]["rule"] for event in only(watch.events, "raised")
            if abs(unix_time(event) - step - time.time()) < 1000] == ["fatal-nak"]
