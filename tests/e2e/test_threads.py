"""Output does not depend on the threads. `./dev test` also runs these under ThreadSanitizer."""
import gzip
import json

import pytest

from conftest import LAB, ROOT, run
from report_support import STORM

PCAP_HEADER_SIZE = 24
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
    """A capture gets a reader thread only where there are two jobs for each."""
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
