"""Output does not depend on the threads. `./dev test` also runs these under ThreadSanitizer."""
import gzip
import json
import struct

import pytest

from conftest import LAB, ROOT, report, run
from nccl_simulator import Job, Scenario
from report_support import PCAP_HEADER, STORM, pcap_record

PCAP_HEADER_SIZE = 24
BATCH_BYTES = 128 << 10
PTP, LLDP = "88f7", "88cc"
FORMATS = ("json", "junit", "markdown", "html")


@pytest.fixture
def outputs(tmp_path):
    def outputs(*arguments, **options):
        """The exit status and all that is written."""
        names = {kind: tmp_path / kind for kind in FORMATS}
        result = run(*arguments, *(f"--{kind}={name}" for kind, name in names.items()),
                     text=False, **options)
        assert b"ThreadSanitizer" not in result.stderr, result.stderr.decode()
        return {"status": result.returncode, "stdout": result.stdout, "stderr": result.stderr,
                **{kind: name.read_bytes() for kind, name in names.items()}}
    return outputs


@pytest.fixture(scope="module")
def long_capture():
    """Enough batches to go round the reader's ring of buffers several times."""
    storm = STORM.read_bytes()
    return storm + storm[PCAP_HEADER_SIZE:] * (16_000_000 // len(storm))


def test_captures_side_by_side_give_what_one_at_a_time_gives(outputs):
    captures = [*sorted(LAB.glob("[lr]*.sender.pcap")), *sorted(LAB.glob("siw-*-ops.sender.pcap")),
                *sorted((ROOT / "testdata" / "subnet" / "captures").glob("04*")), "gone.pcap"]
    alone = outputs(*captures, "--jobs", 1)
    assert len(json.loads(alone["json"])["captures"]) == len(captures)
    assert outputs(*captures, "--jobs", 7) == alone


@pytest.mark.parametrize("form", ["file", "gzip", "pipe", "cut"])
def test_a_reader_thread_changes_nothing(tmp_path, outputs, long_capture, form):
    path = tmp_path / "long.pcap"
    path.write_bytes(gzip.compress(long_capture, 1) if form == "gzip"
                     else long_capture[:-7] if form == "cut" else long_capture)
    source, options = ("-", {"input": long_capture}) if form == "pipe" else (path, {})
    alone = outputs(source, "--jobs", 1, **options)
    assert json.loads(alone["json"])["captures"][0]["totals"]["rdma_packets"] > 10_000
    assert outputs(source, "--jobs", 2, **options) == alone


def test_several_captures_each_with_a_reader_thread(tmp_path, long_capture):
    paths = [tmp_path / "a.pcap", tmp_path / "b.pcap"]
    for path in paths:
        path.write_bytes(long_capture)
    alone, together = (run(*paths, "--format", "json", "--jobs", jobs) for jobs in (1, 4))
    assert len(json.loads(alone.stdout)["captures"]) == 2
    assert (together.stderr, together.stdout) == ("", alone.stdout)


def ipv4_frames(path):
    """The untagged IPv4 frames of a pcap file, cut short, with their lengths on the wire."""
    data = gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()
    at = PCAP_HEADER_SIZE
    while at < len(data):
        captured, length = struct.unpack_from("<II", data, at + 8)
        frame = data[at + 16:at + 16 + captured]
        at += 16 + captured
        if frame[12:14] == b"\x08\x00":
            yield frame[:400], length


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    """Recordings of every kind at once, each between hosts of its own and starting a little later
    than the last, as (frame, length). The job keeps its addresses."""
    storage = ROOT / "testdata" / "storage" / "captures"
    paths = [*(LAB / f"{name}.sender.pcap" for name in (
                 "loss-storm", "loss-read-response", "loss-uc", "ud", "duplicate", "reorder", "rnr",
                 "rc-qpn-reuse", "rc-8qp-same-psn", "rping", "cm-reject", "ib-write-bw-cm-4qp",
                 "nak-remote-access", "blackhole-4791", "shared-queue-with-tcp", "siw-all-ops")),
             *(storage / f"{name}.initiator.pcap.gz" for name in (
                 "nvme-healthy", "nvme-loss", "nfs4-midstream", "nfs3-media-errors")),
             *(ROOT / "testdata" / "constructed" / f"{name}.pcap.gz" for name in (
                 "born-congested", "rnr-wait-cut-short"))]
    placed = []
    for number, path in enumerate(paths):
        frames = list(ipv4_frames(path))[:2000]
        subnet = bytes([100 + number])
        placed += [((number + 1) / 60 + index / len(frames),
                    frame[:27] + subnet + frame[28:31] + subnet + frame[32:], length)
                   for index, (frame, length) in enumerate(frames)]
    job = Job(Scenario(collectives=3)).write_captures(tmp_path_factory.mktemp("job"))[0]
    frames = list(ipv4_frames(job))
    placed += [(index / len(frames), *each) for index, each in enumerate(frames)]
    return [each[1:] for each in sorted(placed, key=lambda each: each[0])]


def write_cluster(path, cluster, ethertype):
    """Every hundredth frame is an empty one of that type."""
    frames = []
    for index, each in enumerate(cluster):
        if index % 100 == 0:
            frames.append((bytes.fromhex("0180c200000e020000aa0001" + ethertype) + bytes(46), 60))
        frames.append(each)
    path.write_bytes(PCAP_HEADER + b"".join(
        pcap_record(50_000 * index, *each) for index, each in enumerate(frames)))
    return path


def test_shards_on_any_number_of_threads_give_the_same(tmp_path, outputs, cluster):
    path = write_cluster(tmp_path / "cluster.pcap", cluster, PTP)
    alone = outputs(path, "--no-crc", "--jobs", 1)
    for jobs in (2, 5, 16):
        assert outputs(path, "--no-crc", "--jobs", jobs) == alone


def test_shards_that_run_apart_give_what_they_give_in_step(tmp_path, cluster):
    """LLDP in every batch keeps the shards in step, and PTP in its place does not."""
    path = tmp_path / "cluster.pcap"
    apart, in_step = (report(write_cluster(path, cluster, ethertype), "--no-crc", "--jobs", 3)
                      for ethertype in (PTP, LLDP))
    for key in ("totals", "streams", "findings", "connections", "storage", "job", "congestion"):
        assert apart[key] and apart[key] == in_step[key], key


def test_a_jobs_captures_are_merged_alike_on_any_number_of_threads(tmp_path, outputs):
    job = Job(Scenario(collectives=24, captured=[0, 1, 2, 3]))
    paths = job.write_captures(tmp_path)
    assert sum(path.stat().st_size for path in paths) > 2 * 4 * BATCH_BYTES
    merged = tmp_path / "merged.pcapng"
    alone, together = ((outputs("job", *paths, "--merged", merged, "--jobs", jobs),
                        merged.read_bytes()) for jobs in (1, 5))
    assert json.loads(alone[0]["json"])["captures"][0]["totals"]["rdma_packets"] == len(job.packets)
    assert together == alone


@pytest.mark.parametrize("size", [20_000, BATCH_BYTES, 3 * BATCH_BYTES + 1])
def test_records_that_span_batches_are_read_from_a_file_as_from_a_pipe(tmp_path, size):
    """Threads load a file's batches before they know where its records lie."""
    frames = list(ipv4_frames(STORM))
    giant = bytes(12) + bytes.fromhex(PTP) + bytes(size - 14)
    frames[100::100] = [(giant, size)] * len(frames[100::100])
    data = PCAP_HEADER + b"".join(
        pcap_record(1_000 * index, *each) for index, each in enumerate(frames))
    path = tmp_path / "giants.pcap"
    path.write_bytes(b"junk" + data)
    piped = run("-", "--format", "json", input=data, text=False)
    assert json.loads(piped.stdout)["captures"][0]["totals"]["frames"] == len(frames)
    for jobs in (1, 5):
        with path.open("rb", buffering=0) as file:
            file.read(4)
            assert run("-", "--format", "json", "--jobs", jobs, stdin=file,
                       text=False).stdout == piped.stdout
