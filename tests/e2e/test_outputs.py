"""A report appears whole or not at all, and never in place of an input."""
import fcntl
import json
import os
import resource
import shutil
import signal
import subprocess
import termios
import time

import pytest

from conftest import PROGRAM, report, run
from report_support import HEALTHY, STORM, write_many_streams


def limited(kind, amount):
    return lambda: resource.setrlimit(kind, (amount, amount))


def wait_until(condition):
    deadline = time.monotonic() + 20
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


@pytest.mark.parametrize("link", [None, os.symlink, os.link])
def test_an_input_is_never_written_over(tmp_path, link):
    capture = shutil.copy(STORM, tmp_path / "job.pcap")
    output = tmp_path / "alias" if link else capture
    if link:
        link(capture, output)
    for arguments in ([capture, "-o", output], [tmp_path, "--json", output],
                      ["decode", capture, "-o", output]):
        result = run(*arguments)
        assert result.returncode == 2 and "will not write over the input" in result.stderr
    assert capture.read_bytes() == STORM.read_bytes()


@pytest.mark.parametrize("words", ["--html", "streams -o", "decode -o", "policy -o", "subnet -o"])
def test_a_forgotten_output_name_does_not_cost_a_capture(tmp_path, words):
    first = shutil.copy(STORM, tmp_path / "a.pcap")
    result = run(*words.split(), first, HEALTHY)
    assert result.returncode == 2 and "is a capture" in result.stderr
    assert first.read_bytes() == STORM.read_bytes() and list(tmp_path.iterdir()) == [first]


@pytest.mark.parametrize("words", ["convert", "extract --stream 0"])
def test_a_capture_may_replace_an_earlier_one(tmp_path, words):
    earlier = shutil.copy(STORM, tmp_path / "out.pcapng")
    assert run(*words.split(), HEALTHY, "-o", earlier).returncode == 0
    assert earlier.read_bytes().startswith(b"\n\r\r\n")


def test_a_full_disk_leaves_the_earlier_reports(tmp_path):
    for name in ("r.json", "r.html"):
        (tmp_path / name).write_text("earlier")
    result = run(STORM, "--json", tmp_path / "r.json", "--html", tmp_path / "r.html",
                 preexec_fn=limited(resource.RLIMIT_FSIZE, 50_000))
    assert result.returncode == 2 and "r.html: cannot be written" in result.stderr
    assert {file.name: file.read_text() for file in tmp_path.iterdir()} == {
        "r.json": "earlier", "r.html": "earlier"}
    result = run(STORM, "-o", "/dev/full")
    assert result.returncode == 2 and "No space left" in result.stderr


def test_a_closed_pipe_ends_quietly_with_the_files_written(tmp_path):
    reading, writing = os.pipe()
    os.close(reading)
    result = subprocess.run([PROGRAM, STORM, "--json", tmp_path / "r.json"], stdout=writing,
                            stderr=subprocess.PIPE)
    os.close(writing)
    assert (result.returncode, result.stderr) == (-signal.SIGPIPE, b"")
    assert json.loads((tmp_path / "r.json").read_text())["captures"][0]["findings"]


def test_running_out_of_memory_costs_only_that_capture(tmp_path):
    large = write_many_streams(tmp_path / "large.pcap", 150_000)
    result = run(large, HEALTHY, "--jobs", "1", "--json", tmp_path / "r.json",
                 preexec_fn=limited(resource.RLIMIT_DATA, 40 << 20))
    assert result.returncode == 2 and "large.pcap: out of memory" in result.stderr
    assert json.loads((tmp_path / "r.json").read_text())["captures"][1] == report(HEALTHY)


def interrupt_while_reading(*arguments):
    """Feeds a capture through a pipe that stays open, and presses Ctrl-C once it is read."""
    with subprocess.Popen([PROGRAM, *arguments], stdin=subprocess.PIPE,
                          stdout=subprocess.DEVNULL) as process:
        process.stdin.write(STORM.read_bytes())
        process.stdin.flush()
        wait_until(lambda: not any(fcntl.ioctl(process.stdin, termios.FIONREAD, bytes(4))))
        process.send_signal(signal.SIGINT)
        return process.wait(20)


def test_ctrl_c_on_a_pipe_reports_what_came(tmp_path):
    assert interrupt_while_reading("-", "--json", tmp_path / "r.json") == 1
    entry = json.loads((tmp_path / "r.json").read_text())["captures"][0]
    assert entry["totals"] == report(STORM)["totals"]


def test_ctrl_c_in_a_batch_leaves_no_file(tmp_path):
    assert interrupt_while_reading(HEALTHY, "-", "--json", tmp_path / "r.json") == -signal.SIGINT
    assert list(tmp_path.iterdir()) == []


def test_a_replaced_report_keeps_its_link_and_permissions(tmp_path):
    target = tmp_path / "r.json"
    target.touch(0o600)
    (tmp_path / "latest.json").symlink_to(target)
    assert run(HEALTHY, "-o", tmp_path / "latest.json").returncode == 0
    assert json.loads(target.read_text())["schema"] == 1
    assert target.stat().st_mode & 0o777 == 0o600
