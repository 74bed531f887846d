"""`watch` tells others: metrics, a hook and a reader of events, none of which can hold it up."""
import json
import os
import re
import socket
import subprocess
import time
from pathlib import Path
from urllib.parse import urlsplit

import yaml
from conftest import LAB, LAB_TRUTH, PROGRAM, ROOT, run
from constructed_support import constructed_file
from report_support import STORM
from watch_support import PCAP_HEADER, Connection, Watch, events_of, only, pcap, records

EXAMPLES = ROOT / "examples" / "watch"
FORWARD = '{src="10.0.0.1",dst="10.0.0.2",priority="3"}'
BACK = '{src="10.0.0.2",dst="10.0.0.1",priority="3"}'


def total(samples, name):
    return sum(value for series, value in samples.items()
               if series.startswith(f"rdmascope_{name}{{"))


def has_read(frames):
    return lambda samples: samples["rdmascope_frames_total"] == frames


def script(path, body):
    path.write_text(f"#!/bin/sh\n{body}\n")
    path.chmod(0o755)
    return path


def three_refusals():
    return pcap([frame for code in (1, 2, 3)
                 for frame in Connection(10 + 2 * code, 11 + 2 * code).refused(code / 100, code)])


def is_running(process_id):
    try:
        return ") Z" not in Path(f"/proc/{process_id}/stat").read_text()
    except OSError:
        return False


def test_counters_add_up_over_windows_and_never_fall():
    connection, sent, earlier = Connection(), 0, {}
    with Watch("-", "--metrics", "127.0.0.1:0", "--window", "2") as watch:
        watch.send(PCAP_HEADER)
        for start in range(0, 20, 5):
            frames = connection.healthy(start, start + 4) + connection.loss(start + 4)
            watch.send(records(frames))
            sent += len(frames)
            samples = watch.scrape(has_read(sent))
            assert [name for name in earlier
                    if "_total" in name and samples[name] < earlier[name]] == []
            earlier = samples
    assert samples["rdmascope_packets_total" + FORWARD] == 4 * 44
    assert samples["rdmascope_packets_total" + BACK] == 4 * 42
    assert samples["rdmascope_bytes_total" + BACK] == 4 * 42 * 62
    assert samples["rdmascope_retransmitted_packets_total" + FORWARD] == 4 * 2
    assert samples["rdmascope_sequence_naks_total" + BACK] == 4
    assert samples["rdmascope_capture_drops_known"] == 0
    assert "rdmascope_capture_dropped_frames_total" not in samples


def test_a_recordings_naks_are_the_kernels_count():
    capture = LAB / "loss-light.sender.pcap"
    with Watch("-", "--metrics", "127.0.0.1:0") as watch:
        watch.send(capture.read_bytes())
        samples = watch.scrape(lambda samples: total(samples, "incident") == 1)
    truth = LAB_TRUTH["loss-light"]["files"][capture.name]
    assert samples["rdmascope_frames_total"] == truth["frames"]
    assert total(samples, "sequence_naks_total") == 3
    assert samples['rdmascope_incidents_raised_total{rule="packet-loss"}'] == 1


def test_series_are_capped_and_the_rest_is_still_counted():
    frames = [frame for host in range(3, 43) for qp in (0x100, 0x200)
              for frame in Connection(host, 1, qp + host).healthy(0, 0.2)]
    with Watch("-", "--metrics", "127.0.0.1:0", "--max-series", "10") as watch:
        watch.send(pcap(frames))
        samples = watch.scrape(has_read(len(frames)))
    series = [name for name in samples if name.startswith("rdmascope_packets_total")]
    assert len(series) == 11 and 'src="other"' in series[-1]
    assert total(samples, "packets_total") == len(frames)


def sockets_of(process):
    links = [os.readlink(link) for link in Path(f"/proc/{process.pid}/fd").iterdir()]
    return [link for link in links if link.startswith("socket:")]


def test_nothing_listens_unless_asked():
    with Watch("-") as watch:
        watch.send(STORM.read_bytes())
        watch.event("raised")
        assert sockets_of(watch.process) == []


def test_a_silent_client_holds_up_no_scrape_and_a_port_in_use_is_refused():
    with Watch("-", "--metrics", "127.0.0.1:0") as watch:
        address = urlsplit(watch.url())
        with socket.create_connection((address.hostname, address.port)) as silent:
            silent.send(b"GET /metr")
            assert watch.scrape()["rdmascope_frames_total"] == 0
        second = run("watch", STORM, "--metrics", address.netloc)
    assert second.returncode == 2 and "Address already in use" in second.stderr


def test_the_examples_use_only_metrics_that_are_served_and_the_manual_lists_them_all(tmp_path):
    with Watch("-", "--metrics", "127.0.0.1:0", "--keep", tmp_path) as watch:
        watch.send(constructed_file("receiver-pauses-200ms").read_bytes())
        watch.scrape(lambda samples: "rdmascope_ring_bytes" in samples)
        served = set(re.findall(r"# TYPE (\w+)", watch.page()))
    served |= {"rdmascope_capture_link_up", "rdmascope_capture_dropped_frames_total"}
    rules = yaml.safe_load((EXAMPLES / "alerts.yml").read_text())["groups"][0]["rules"]
    panels = json.loads((EXAMPLES / "dashboard.json").read_text())["panels"]
    targets = [target for panel in panels for target in panel["targets"]]
    queries = [each["expr"] for each in rules + targets]
    assert set(re.findall(r"rdmascope_\w+", " ".join(queries))) <= served
    manual = (ROOT / "docs" / "watch.md").read_text()
    assert [name for name in served if f"`{name.removeprefix('rdmascope_')}`" not in manual] == []


def test_a_hook_gets_each_event_in_order_and_its_name_reaches_no_shell(tmp_path):
    hook = script(tmp_path / "a hook; $(touch x)", 'cat >> "$LOG"; echo chatter')
    result = run("watch", STORM, "--events", "-", "--keep", "kept", "--on-finding", hook,
                 cwd=tmp_path, env={**os.environ, "LOG": "log"})
    assert (tmp_path / "log").read_text() == result.stdout and '"saved"' in result.stdout
    assert "chatter" in result.stderr and not (tmp_path / "x").exists()


def test_a_hook_that_hangs_is_killed_with_its_children_and_holds_nothing_up(tmp_path):
    hook = script(tmp_path / "hook", f"sleep 600 & echo $! >> {tmp_path}/children; wait")
    children = tmp_path / "children"
    children.touch()
    with Watch("-", "--on-finding", hook, "--hook-timeout", "1", "--hook-rate", "1",
               "--metrics", "127.0.0.1:0") as watch:
        watch.send(three_refusals())
        samples = watch.scrape(lambda seen: seen['rdmascope_hook_runs_total{result="timed_out"}'])
        # On a busy machine the hook may be killed before it has a child.
        watch.scrape(lambda _: not any(map(is_running, children.read_text().split())))
        assert watch.stop() == 1
    assert len(only(watch.events, "raised")) == 3
    assert samples['rdmascope_hook_runs_total{result="skipped"}'] == 2
    assert "took too long" in "".join(watch.messages) and "--hook-rate" in "".join(watch.messages)


def test_a_hook_that_fails_is_reported(tmp_path):
    _, result = events_of(STORM.read_bytes(), "--on-finding", script(tmp_path / "hook", "exit 3"))
    assert result.stderr.count(b"exited with status 3") == 1


def test_a_reader_that_never_comes_holds_nothing_up(tmp_path):
    os.mkfifo(tmp_path / "events")
    result = run("watch", STORM, "--events", tmp_path / "events", "--keep", tmp_path / "kept",
                 timeout=60)
    assert result.returncode == 2 and "could not be written" in result.stderr
    assert "retransmission-storm" in result.stdout and list((tmp_path / "kept").glob("*.pcapng"))


def test_a_reader_that_has_gone_costs_only_its_events(tmp_path):
    reader, writer = os.pipe()
    os.close(reader)
    result = subprocess.run([PROGRAM, "watch", STORM, "--events", "-", "--keep", tmp_path],
                            stdout=writer, stderr=subprocess.PIPE, text=True)
    os.close(writer)
    assert "Broken pipe" in result.stderr and list(tmp_path.glob("*.pcapng"))


def test_events_follow_a_rotated_file(tmp_path):
    log = tmp_path / "events"

    def wait_for_line():
        for _ in range(1200):
            if log.exists() and log.read_text().endswith("\n"):
                return json.loads(log.read_text())["finding"]["hosts"]
            time.sleep(0.05)

    with subprocess.Popen([PROGRAM, "watch", "-", "--events", log], stdin=subprocess.PIPE,
                          bufsize=0, stdout=subprocess.DEVNULL) as process:
        process.stdin.write(pcap(Connection(3, 4).refused(0) + Connection().healthy(0, 3)))
        assert "10.0.0.3" in wait_for_line()
        log.rename(tmp_path / "events.1")
        process.stdin.write(records(Connection(5, 6).refused(3)))
    assert "10.0.0.5" in wait_for_line()
