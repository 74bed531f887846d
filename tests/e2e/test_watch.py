"""`watch` on a pipe: what it raises and when, and how it ends."""
import json
import os
import pty
import re
import select
import subprocess
from collections import Counter

import jsonschema
import pytest
from conftest import LAB, PROGRAM, ROOT, report, run
from constructed_support import CASES, CONSTRUCTED, NS3, NS3_TRUTH, needs_ns3
from report_support import HEALTHY, STORM
from watch_support import (PCAP_HEADER, START, Connection, Watch, events_of, only, pcap, records,
                           story, unix_time)
from watch_traffic import later_by, storage_traffic

SCHEMA = json.loads((ROOT / "schema" / "report.schema.json").read_text())
RECORDINGS = sorted(path for folder in (LAB, CONSTRUCTED, ROOT / "testdata" / "storage")
                    for path in folder.rglob("*.pcap*"))
SEVERITIES = ["note", "warning", "error"]


def faults(entry):
    return {finding["key"]: finding for finding in entry["findings"]
            if finding["severity"] != "note" and "accepted" not in finding}


def agrees_with_analyze(capture, folder):
    options = []
    if policy := CASES.get(capture.name.split(".")[0], {}).get("policy"):
        (folder / "policy.toml").write_text(policy)
        options = ["--policy", folder / "policy.toml"]
    expected = faults(report(capture, *options))
    events, _ = events_of(capture.read_bytes(), "--keep", folder / "kept", *options)
    raised = Counter(event["key"] for event in only(events, "raised"))
    assert set(raised.values()) <= {1}
    last = {event["key"]: event for event in events if "finding" in event}
    kept = [event for event in last.values() if event["report_key"] in expected]
    assert sorted((event["report_key"], event["finding"]["severity"]) for event in kept) == sorted(
        (key, finding["severity"]) for key, finding in expected.items())

    # What else was raised is an early form of one of those, and was taken back.
    worst = max((SEVERITIES.index(finding["severity"]) for finding in expected.values()), default=0)
    for key, event in last.items():
        if event not in kept:
            assert event["event"] == "cleared"
            assert SEVERITIES.index(event["finding"]["severity"]) <= worst, key

    saved = only(events, "saved")
    assert Counter(event["key"] for event in saved) == raised
    alone = {file: faults(report(file, *options)) for file in {event["file"] for event in saved}}
    for event in saved:
        assert {event["key"], last[event["key"]]["report_key"]} & set(alone[event["file"]])


@pytest.mark.parametrize("capture", RECORDINGS, ids=lambda path: path.name)
def test_a_recording_raises_what_analyze_finds_and_each_saved_file_shows_it(capture, tmp_path):
    agrees_with_analyze(capture, tmp_path)


@needs_ns3
@pytest.mark.parametrize("name", sorted(NS3_TRUTH))
def test_so_does_a_simulation(name, tmp_path):
    agrees_with_analyze(NS3 / name, tmp_path)


def lossy_at(times, end):
    """One connection, healthy but for a loss at each of these whole seconds."""
    connection, frames = Connection(), []
    for second in range(end):
        frames += connection.healthy(second, second + 1, 0.5)
        frames += connection.loss(second + 0.75) if second in times else []
    return pcap(frames)


def test_an_incident_is_raised_updated_and_cleared_across_windows():
    events, _ = events_of(lossy_at(range(10, 80, 5), 130), "--window", "10")
    assert story(events) == [("raised", "packet-loss"), ("cleared", "packet-loss")]
    assert only(events, "updated") and len({event["key"] for event in events}) == 1
    assert 10.75 < unix_time(events[0]) - START < 12.75
    assert 85.75 < unix_time(events[-1]) - START < 100
    validator = jsonschema.Draft202012Validator(
        {"$ref": "#/$defs/finding", "$defs": SCHEMA["$defs"]})
    for event in events:
        validator.validate(event["finding"])


def test_a_fault_that_keeps_returning_stops_flapping():
    events, _ = events_of(lossy_at(range(2, 200, 14), 200), "--window", "4")
    assert 1 < len(only(events, "raised")) <= 3 and story(events)[-1][0] == "raised"


def test_the_last_report_and_the_exit_status_cover_earlier_windows(tmp_path):
    frames = Connection(3, 4).refused(1) + Connection().healthy(0, 40, 0.5)
    events, result = events_of(pcap(frames), "--window", "5", "--json", tmp_path / "last.json")
    assert story(events) == [("raised", "fatal-nak"), ("cleared", "fatal-nak")]
    last = json.loads((tmp_path / "last.json").read_text())
    jsonschema.Draft202012Validator(SCHEMA).validate(last)
    entry = last["captures"][0]
    assert (result.returncode, entry["health"]) == (1, "faulty")
    assert (entry["totals"]["frames"], entry["totals"]["fatal_naks"]) == (len(frames), 1)
    assert entry["watch"]["windows"] > 4 and entry["watch"]["dropped_frames"] is None
    assert b"fatal-nak" in result.stderr.split(b"cleared")[1]


@pytest.mark.parametrize("silent_at", [4.05, 4.95, 5.55, 6.05, 6.35, 7.05])
def test_a_silent_peer_is_noticed_wherever_a_window_ends(silent_at):
    victim = Connection()
    frames = victim.healthy(0, 3) + victim.unanswered(silent_at) + Connection(3, 4).healthy(0, 10)
    events, _ = events_of(pcap(frames), "--window", "5")
    assert story(events)[0] == ("raised", "unanswered-requests")
    assert unix_time(events[0]) - START - silent_at < 2


def test_many_windows_of_healthy_traffic_and_idle_spells_raise_nothing():
    one, other = Connection(), Connection(2, 3, 0x200)
    frames = (one.handshake(0) + one.healthy(1, 20, 0.07) + other.healthy(5, 9)
              + one.healthy(500, 510)
              + [(600 + second, bytes(12) + b"\x08\x06" + bytes(46)) for second in range(20)])
    events, result = events_of(pcap(frames), "--window", "2")
    assert (events, result.returncode) == ([], 0)


def test_a_waiver_silences_an_incident(tmp_path):
    (tmp_path / "site.toml").write_text('[[waivers]]\nrule = "packet-loss"\nreason = "ticket 7"\n')
    assert events_of(lossy_at([2], 6), "--policy", tmp_path / "site.toml")[0] == []


def test_a_clock_that_steps_back_gives_a_message_and_watching_goes_on():
    connection = Connection()
    data = PCAP_HEADER + records(connection.healthy(3600, 3605) + connection.healthy(0, 3)
                                 + connection.loss(3) + connection.healthy(4, 9))
    events, result = events_of(data)
    assert result.stderr.count(b"step back") == 1
    assert story(events) == [("raised", "packet-loss")] and unix_time(events[0]) - START < 6


def test_a_clock_that_steps_back_stalls_no_storage_command():
    frames = storage_traffic(100, lambda _: {"disk": 9 * 10**7})
    half = len(frames) // 2
    assert events_of(PCAP_HEADER + records(later_by(3600, frames[:half]) + frames[half:]))[0] == []


def test_one_stray_time_is_no_silence():
    connection = Connection()
    frames = connection.healthy(0, 5)
    frames[40] = (90_000, frames[40][1])
    events, result = events_of(PCAP_HEADER + records(frames))
    assert events == [] and b"step back" not in result.stderr


def test_a_pipe_that_stays_open_raises_at_once_and_sigterm_ends_it_with_a_report():
    with Watch("-") as watch:
        watch.send(STORM.read_bytes())
        watch.event("raised", "retransmission-storm")
        assert watch.stop() == 1
    assert {event["key"] for event in only(watch.events, "raised")} == set(faults(report(STORM)))
    assert "The watch read" in "".join(watch.messages)


def test_a_cut_pipe_is_reported():
    events, result = events_of(HEALTHY.read_bytes()[:-10])
    assert story(events) == [("raised", "capture-damaged")] and b"ends inside" in result.stderr


def test_a_terminal_gets_a_status_line_that_is_taken_away_at_the_end():
    def read_terminal():
        assert select.select([master], [], [], 30)[0], shown
        return os.read(master, 65536)

    master, slave = pty.openpty()
    with subprocess.Popen([PROGRAM, "watch", "-"], stdin=subprocess.PIPE, stdout=subprocess.DEVNULL,
                          stderr=slave, env={**os.environ, "TERM": "xterm"}) as process:
        os.close(slave)
        process.stdin.write(STORM.read_bytes())
        process.stdin.flush()
        shown = b""
        while not re.search(rb"open: 1 error.*drops unknown", shown):
            shown += read_terminal()
        process.stdin.close()
        while not shown.endswith(b"\r\x1b[K"):
            shown += read_terminal()
    os.close(master)


@pytest.mark.parametrize("arguments, message", [
    ([], "name one thing to watch"),
    (["-", "-i", "eth0"], "name one thing to watch"),
    (["-", "--ring", "1G"], "--ring needs --keep"),
    (["-", "--keep", "kept", "--ring", "much"], "takes a size"),
    (["-", "--keep", "kept", "--ring", "1G", "--quota", "1G"], "twice the ring"),
    (["-", "--keep", "input.pcap"], "cannot be used as a folder"),
    (["-", "--window", "1"], "from 2s to 24h"),
    (["-", "--metrics", "9464"], "an address and a port"),
    (["-", "--metrics", ":9464"], "an address and a port"),
    (["-", "--metrics", "127.0.0.1:70000"], "65535"),
    (["-", "--on-finding", "echo hello"], "without a shell"),
    (["-", "--events", "input.pcap"], "will not write over the input"),
    (["-", "--events", "no/such/folder"], "No such file"),
    (["-", "--events", "a.json", "--json", "a.json"], "the same place"),
    (["-", "--events", "-", "--format", "json"], "name a file for the last report"),
])
def test_wrong_usage_is_refused_before_anything_is_read(arguments, message, tmp_path):
    capture = tmp_path / "input.pcap"
    capture.write_bytes(STORM.read_bytes())
    with capture.open("rb") as source:
        result = run("watch", *arguments, stdin=source, cwd=tmp_path)
    assert (result.returncode, result.stdout) == (2, "") and message in result.stderr
    assert capture.read_bytes() == STORM.read_bytes()
