"""The `hosts` command, names, the selectors, and hints on how to read a capture."""
import collections
import csv
import io
import json
import subprocess

import pytest
from cluster_support import Cluster, address, all_to_all, lossy_cluster
from conftest import LAB, ROOT, findings_of, report, run
from report_support import HOSTILE, STORM


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    capture = tmp_path_factory.mktemp("hosts") / "cluster.pcap"
    lossy_cluster(capture, [*all_to_all(6), (8, 9)], lambda src, dst: (0, 0.9 * (dst == 2)))
    return capture


def hosts_file(folder, text):
    (folder / "hosts").write_bytes(text.encode())
    return ["--hosts-file", folder / "hosts"]


def test_hosts_and_pairs_have_the_bytes_and_last_frames_that_tshark_counts(cluster):
    lines = subprocess.run(["tshark", "-r", cluster, "-T", "fields", "-e", "ip.src", "-e", "ip.dst",
                            "-e", "frame.len"],
                           check=True, capture_output=True, text=True).stdout.splitlines()
    sent, received, pairs, last = collections.Counter(), collections.Counter(), collections.Counter(
        ), {}
    for number, (src, dst, length) in enumerate(map(str.split, lines), 1):
        sent[src] += int(length)
        received[dst] += int(length)
        pairs[src, dst] += int(length)
        last[src] = number
    listing = json.loads(run("hosts", cluster, "-f", "json").stdout)
    for key, expected in (("sent_bytes", sent), ("received_bytes", received),
                          ("last_sent_frame", last)):
        assert {row["address"]: row[key] for row in listing["hosts"]} == expected
    assert {(row["address"], row["peer"]): row["sent_bytes"] for row in listing["pairs"]} == pairs
    assert [row["peers"] for row in listing["hosts"]] == [5] * 6 + [1] * 2
    assert [{**row, "capture": str(cluster)}
            for row in report(cluster)["hosts"]] == listing["hosts"]
    rows = list(csv.DictReader(io.StringIO(run("hosts", cluster, "-f", "csv").stdout)))
    assert {row["address"]: int(row["sent_bytes"]) for row in rows if row["kind"] == "host"} == sent
    assert run("hosts", cluster).stdout.splitlines()[4].split()[0] == address(2)


def test_a_name_stays_text_in_csv(tmp_path):
    name = "=" + HOSTILE + ",x"
    output = run("hosts", STORM, "-f", "csv", *hosts_file(tmp_path, f"192.0.2.1 {name}\n")).stdout
    assert next(csv.DictReader(io.StringIO(output)))["name"] == "'" + name


@pytest.mark.parametrize("text", [
    "192.0.2.1 gpu01 alias\n", "\ufeff# ours\r\n\r\n 192.0.2.1\tgpu01 # rack 1\r\nfe80::1%lo0 x",
    "192.0.2.1\u00a0gpu01\r192.0.2.1 later\r"])
def test_a_hosts_file_names_hosts_however_it_was_saved(tmp_path, text):
    assert [host["name"]
            for host in report(STORM, *hosts_file(tmp_path, text))["hosts"]] == ["gpu01", None]


@pytest.mark.parametrize("line, cause",
                         [("gpu01 192.0.2.1", "is not an address"), ("192.0.2.1", "has no name")])
def test_a_bad_hosts_file_is_refused_with_its_line(tmp_path, line, cause):
    result = run(STORM, *hosts_file(tmp_path, f"# ours\n{line}\n"))
    assert result.returncode == 2 and "hosts:2: " in result.stderr and cause in result.stderr


def test_names_come_from_pcapng_records_and_the_policy_overrides_them(tmp_path):
    named = tmp_path / "named.pcapng"
    hosts_file(tmp_path, "192.0.2.1 gpu01\n192.0.2.2 gpu02\n")
    subprocess.run(["tshark", "-r", STORM, "-H", tmp_path / "hosts", "-N", "n", "-P", "-W", "n",
                    "-w", named], check=True, capture_output=True)
    (tmp_path / "policy.toml").write_text('[hosts]\n"192.0.2.2" = "store"\n')
    run("extract", named, "-o", tmp_path / "part.pcapng")
    for capture in (named, tmp_path / "part.pcapng"):
        entry = report(capture, "--policy", tmp_path / "policy.toml")
        assert [host["name"] for host in entry["hosts"]] == ["gpu01", "store"]


def test_a_selected_sufferer_still_shows_who_is_at_fault(cluster):
    entry = report(cluster, "--host", address(4))
    assert len(entry["streams"]) == 10 and [host["address"]
                                            for host in entry["hosts"]] == [address(4)]
    assert findings_of(entry, "packet-loss")[0]["culprit"]["hosts"] == [address(2)]
    for form in ("text", "markdown", "html", "junit"):
        assert address(2) in run(cluster, "--host", address(4), "-f", form).stdout
    saved = run(cluster, "--host", address(4), "-f", "json").stdout
    assert run("merge", "-", input=saved).returncode == 0


def test_a_host_that_no_fault_concerns_passes(cluster):
    assert run(cluster, "--fail-on", "warning").returncode == 1
    assert run(cluster, "--fail-on", "warning", "--host", address(8)).returncode == 0


@pytest.mark.parametrize("word", ["node", "NODE.example.org", "10.0.8.0/23"])
def test_a_name_selects_all_the_addresses_of_its_node(tmp_path, cluster, word):
    names = hosts_file(tmp_path,
                       "10.0.8.1 node.example.org\n10.0.9.1 node.example.org\n10.0.1.1 node2\n")
    listing = json.loads(run("hosts", cluster, "-f", "json", "--host", word, *names).stdout)
    assert [host["address"] for host in listing["hosts"]] == [address(8), address(9)]
    assert [node["addresses"] for node in listing["nodes"]] == [[address(8), address(9)]]


def test_either_qp_of_a_connection_selects_its_stream(cluster):
    stream = report(cluster)["streams"][3]
    for qp in (stream["dst_qp"], hex(stream["src_qp"])):
        assert report(cluster, "--qp", qp)["streams"] == [stream]


@pytest.mark.parametrize("command", ["analyze", "hosts", "streams"])
@pytest.mark.parametrize("option, value",
                         [("--host", "gpu9"), ("--host", "10.9.9.9"), ("--qp", "0x7")])
def test_a_selector_that_fits_nothing_is_an_error(command, option, value):
    result = run(command, STORM, option, value)
    assert result.returncode == 2 and f"{option} {value}: no " in result.stderr


def test_rotated_parts_draw_a_hint_and_other_files_do_not(tmp_path):
    subprocess.run(["editcap", "-c", "500", STORM, tmp_path / "part.pcap"], check=True)
    assert "--join" in run(tmp_path).stderr
    assert run(tmp_path, "--join").stderr == ""
    assert run(STORM, LAB / "loss-storm.receiver.pcap", LAB / "loss-light.sender.pcap").stderr == ""
    assert run(LAB / "loss-uc.sender.pcap", LAB / "loss-uc.receiver.pcap").stderr == ""


def test_hosts_reports_the_readable_captures(tmp_path):
    result = run("hosts", tmp_path / "absent.pcap", Cluster().write(tmp_path / "empty.pcap"), STORM,
                 "-f", "json")
    assert result.returncode == 2 and "absent.pcap" in result.stderr
    assert len(json.loads(result.stdout)["hosts"]) == 2


def test_subnet_at_a_time_is_the_subnet_at_that_times_frame():
    capture = sorted((ROOT / "testdata" / "subnet" / "captures").iterdir())[0]
    whole = report("subnet", capture)
    by_time = report("subnet", capture, "--at", f"{whole['duration_s'] / 2:.6f}s")
    assert 0 < by_time["last_frame"] < whole["last_frame"]
    assert by_time["subnet"] == report("subnet", capture, "--at", by_time["last_frame"])["subnet"]
