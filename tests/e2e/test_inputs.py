"""The ways in which a capture reaches the program, with files that the usual tools made."""
import fcntl
import json
import signal
import subprocess
import termios
import time

import pytest
from conftest import LAB, PROGRAM, findings_of, report, run

STORM = LAB / "loss-storm.sender.pcap"


def tool(*arguments, **options):
    return subprocess.run(list(map(str, arguments)), check=True, capture_output=True, **options)


def essence(entry):
    return entry["totals"], entry["streams"], [(f["rule"], f["filter"]) for f in entry["findings"]]


@pytest.fixture(scope="module")
def whole():
    return essence(report(STORM))


@pytest.mark.parametrize("packer", ["gzip", "zstd", "lz4", "xz", "bzip2"])
def test_compressed_files_and_pipes(packer, whole, tmp_path):
    packed = tmp_path / "no-extension"
    packed.write_bytes(tool(packer, "-c", STORM).stdout)
    assert essence(report(packed)) == whole
    piped = run("-", "--format", "json", input=packed.read_bytes(), text=False)
    assert essence(json.loads(piped.stdout)["captures"][0]) == whole


def test_the_editcap_command_in_an_error_works(whole, tmp_path):
    foreign = tmp_path / "from the vendor.snoop"
    tool("editcap", "-F", "snoop", STORM, foreign)
    result = run(foreign)
    assert result.returncode == 2
    tool("sh", "-c", result.stderr[result.stderr.index("editcap -F"):], cwd=tmp_path)
    assert essence(report(tmp_path / "converted.pcapng")) == whole


def test_rotated_pieces_read_as_one_capture(whole, tmp_path):
    tool("editcap", "-c", "100", STORM, tmp_path / "ring.pcapng")
    pieces = sorted(tmp_path.iterdir(), reverse=True)
    assert len(pieces) == 14
    assert essence(report("--join", *pieces)) == whole


def test_a_file_for_each_direction_reads_as_one_capture(whole, tmp_path):
    for name, side in (("tx", "ether src"), ("rx", "not ether src")):
        (tmp_path / name).write_bytes(
            tool("tcpdump", "-r", STORM, "-w", "-", f"{side} 02:00:00:00:00:01").stdout)
    assert essence(report("--join", tmp_path / "rx", tmp_path / "tx"))[:2] == whole[:2]


def test_a_filter_and_a_window_choose_the_frames_that_tcpdump_lists():
    expression = "udp and src 192.0.2.1"
    lines = tool("tcpdump", "-#ttnr", STORM, text=True).stdout.splitlines()
    start, end = (lines[index].split()[1] for index in (300, 700))
    expected = [int(line.split()[0]) for line in lines
                if start <= line.split()[1] <= end and "IP 192.0.2.1." in line and "UDP" in line]
    result = run("decode", STORM, "--filter", expression, "--from", f"@{start}",
                 "--until", f"@{end}")
    assert [json.loads(line)["frame"] for line in result.stdout.splitlines()] == expected


def test_ctrl_c_on_a_pipe_reports_what_came():
    with subprocess.Popen([PROGRAM, "-", "--format", "json"], stdin=subprocess.PIPE,
                          stdout=subprocess.PIPE) as process:
        process.stdin.write(STORM.read_bytes()[:-10])
        process.stdin.flush()
        wait_until_read(process.stdin)
        process.send_signal(signal.SIGINT)
        entry = json.loads(process.stdout.read())["captures"][0]
    assert entry["totals"]["frames"] == 1366
    assert not findings_of(entry, "capture-damaged")


def wait_until_read(pipe):
    deadline = time.monotonic() + 30
    while any(fcntl.ioctl(pipe, termios.FIONREAD, bytes(4))) and time.monotonic() < deadline:
        time.sleep(0.01)
