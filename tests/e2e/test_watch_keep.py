"""`watch --keep`: what the ring holds on to, and what becomes of the folder."""
import json
import random
import resource
import signal
import subprocess
import time
from pathlib import Path

import pytest
from conftest import PROGRAM, alarms, report, run
from report_support import STORM
from watch_support import START, Connection, Watch, events_of, only, pcap

SHORT_WINDOW = ("--window", "2")


def saved_for(events, rule):
    (event,) = [event for event in only(events, "saved") if event["key"].startswith(rule)]
    return event


def times_in(file):
    """By Wireshark's own reader: the seconds of the first frame and the last, and the frames."""
    row = subprocess.run(["capinfos", "-TrSaec", file], capture_output=True, text=True,
                         check=True).stdout.split("\t")
    return float(row[2]) - START, float(row[3]) - START, int(row[1])


def refusals(count):
    """An incident every 3 s, each between other hosts. SHORT_WINDOW keeps them from one group."""
    frames = Connection().healthy(0, 3 * count + 3, 0.25)
    for index in range(count):
        frames += Connection(10 + 2 * index, 11 + 2 * index).refused(3 * index + 1)
    return pcap(frames)


def test_a_file_runs_from_before_the_cause_until_after_it_with_its_report_beside_it(tmp_path):
    connection = Connection()
    frames = connection.healthy(0, 30) + connection.loss(30) + connection.healthy(31, 50)
    events, _ = events_of(pcap(frames), "--keep", tmp_path)
    saved = saved_for(events, "packet-loss")
    first, last, _ = times_in(saved["file"])
    assert 24 < first < 29 and 31 < last < 35
    beside = json.loads(Path(saved["report"]).read_text())["captures"][0]
    assert beside["findings"] == report(saved["file"])["findings"] != []


@pytest.mark.parametrize("neighbours", [[(3, 4)], [(1, 2)], [(1, 2)] * 40],
                         ids=["other hosts", "the same hosts", "many QPs"])
def test_busy_neighbours_leave_a_slow_timeout_its_evidence_and_its_handshake(neighbours, tmp_path):
    victim = Connection()
    frames = victim.handshake(0) + victim.healthy(20, 21) + victim.unanswered(21, retries=2)
    for index, hosts in enumerate(neighbours):
        busy = Connection(*hosts, qp=0x200 + index, size=1024)
        frames += busy.healthy(1 + index / 1000, 33, 0.008 * len(neighbours))
    data = pcap(frames)
    assert len(data) > 15 * 256_000
    events, _ = events_of(data, "--keep", tmp_path, "--ring", "256k")
    file = Path(saved_for(events, "no-response")["file"])
    assert file.stat().st_size < 256_000
    entry = report(file)
    (stream,) = [stream for stream in entry["streams"] if stream["dst_qp"] == victim.qp]
    assert "no-response" in alarms(entry)
    assert (stream["pairing"], stream["retransmitted_packets"]) == ("cm", 8)


def test_a_busy_stream_does_not_overwrite_its_own_loss(tmp_path):
    busy = Connection(size=1024)
    frames = busy.healthy(0, 1, 0.001) + busy.loss(1) + busy.healthy(1.001, 4, 0.001)
    events, _ = events_of(pcap(frames), "--keep", tmp_path, "--ring", "256k")
    assert alarms(report(saved_for(events, "packet-loss")["file"])) == {"packet-loss"}


def test_the_quota_removes_the_oldest_of_our_files_and_no_others(tmp_path):
    events, _ = events_of(refusals(1), "--keep", tmp_path)
    ours = Path(saved_for(events, "fatal-nak")["file"])
    strangers = {"notes.txt": b"mine", "important.pcapng": ours.read_bytes(), "draft.tmp": b"mine",
                 ours.name.replace("000001", "000000"): STORM.read_bytes(),
                 ours.stem + "-copy.pcapng": ours.read_bytes()}
    for name, contents in strangers.items():
        (tmp_path / name).write_bytes(contents)
    # A run for each, since one run puts several incidents into a file when its saver lags.
    events = [event for _ in range(16)
              for event in events_of(refusals(1), "--keep", tmp_path, "--quota", "200k")[0]]
    assert {name: (tmp_path / name).read_bytes() for name in strangers} == strangers
    left = sorted(path for path in tmp_path.iterdir() if path.name not in strangers)
    assert 100_000 < sum(path.stat().st_size for path in left) <= 200_000
    newest = [Path(event[kind]) for event in only(events, "saved") for kind in ("report", "file")]
    assert left == newest[-len(left):] and len(left) < len(newest)


def test_a_signal_saves_the_ring_and_a_second_watch_is_refused_the_folder(tmp_path):
    frames = Connection().healthy(0, 20)
    with Watch("-", "--keep", tmp_path, "--metrics", "127.0.0.1:0") as watch:
        watch.send(pcap(frames))
        watch.scrape(lambda samples: samples["rdmascope_frames_total"] == len(frames))
        watch.process.send_signal(signal.SIGUSR1)
        saved = watch.event("saved")
        second = run("watch", STORM, "--keep", tmp_path)
        assert watch.stop() == 0
    assert saved["key"] is None and times_in(saved["file"])[2] == len(frames)
    assert second.returncode == 2 and "another watch" in second.stderr


def test_a_full_disk_gives_a_message_and_watching_goes_on(tmp_path):
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (2000, 2000))

    result = run("watch", "-", "--events", "-", "--keep", tmp_path, *SHORT_WINDOW,
                 input=refusals(3), text=False, preexec_fn=limit)
    events = [json.loads(line) for line in result.stdout.splitlines()]
    assert len(only(events, "raised")) == 3 and not only(events, "saved")
    assert result.returncode == 2 and b"was not saved" in result.stderr
    assert list(tmp_path.iterdir()) == []


def test_a_kill_leaves_whole_files_or_temporary_ones_and_a_restart_carries_on(tmp_path):
    source, folder, log = tmp_path / "source.pcap", tmp_path / "kept", tmp_path / "events"
    source.write_bytes(refusals(20))
    command = [PROGRAM, "watch", source, "--keep", folder, "--events", log, *SHORT_WINDOW]
    folder.mkdir()
    chance = random.Random(21)
    for _ in range(8):
        before = set(folder.iterdir())
        with subprocess.Popen(command, stdout=subprocess.DEVNULL,
                              stderr=subprocess.DEVNULL) as process:
            while process.poll() is None and not set(folder.iterdir()) - before:
                time.sleep(1e-4)
            time.sleep(chance.random() ** 3 / 50)
            process.kill()
        for path in set(folder.iterdir()) - before:
            if path.suffix == ".pcapng":
                beside = json.loads(path.with_suffix(".json").read_text())["captures"][0]
                assert times_in(path)[2] == beside["totals"]["frames"]
            elif path.suffix == ".json":
                assert json.loads(path.read_text())["captures"]
            else:
                assert path.name.startswith(".") and path.suffix == ".tmp"
    whole = {path: path.read_bytes() for path in folder.glob("rdmascope-*")}
    (folder / ".rdmascope-000999-20270115T080001Z-fatal-nak.pcapng.tmp").write_bytes(b"half")
    with log.open("a") as cut:
        cut.write('{"event": "rai')
    source.write_bytes(refusals(1))
    assert run(*command[1:]).returncode == 1
    assert not list(folder.glob(".*")) and {path: path.read_bytes() for path in whole} == whole
    events = [json.loads(line) for line in log.read_text().rsplit('"rai\n', 1)[1].splitlines()]
    (saved,) = only(events, "saved")
    assert events[0]["event"] == "raised" and Path(saved["file"]) not in whole
