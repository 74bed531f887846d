"""Storage commands in real traffic, against the kernels' own records and against stock tshark."""
import collections
import functools
import gzip
import json
import struct
import subprocess

import pytest
from conftest import PUBLIC, ROOT, alarms, findings_of, needs_public, report, run
from plugin_support import needs_plugin, stock, tshark
from test_storage import AT_TARGET, commands

RECORDINGS = ROOT / "testdata" / "storage"
TRUTH = json.loads((RECORDINGS / "truth.json").read_text())["scenarios"]
TAPS = ("initiator", "target")
HOSTS = ["192.0.2.1", "192.0.2.2"]
TARGET = {**AT_TARGET, "hosts": HOSTS[1:]}
NETWORK = {"where": "network", "hosts": HOSTS}
# Linux's client names some compounds after their purpose.
NFS_NAMES = {"OPEN_NOATTR": "OPEN", "SERVER_CAPS": "GETATTR", "FSINFO": "GETATTR",
             "PATHCONF": "GETATTR", "LOOKUP_ROOT": "GETFH"}


def capture_of(name, tap):
    return RECORDINGS / "captures" / f"{name}.{tap}.pcap.gz"


@functools.lru_cache(maxsize=None)
def entries():
    result = run(RECORDINGS / "captures", "--format", "json")
    return {entry["path"]: entry for entry in json.loads(result.stdout)["captures"]}


def entry_of(name, tap):
    return entries()[str(capture_of(name, tap))]


def recordings(test):
    names = [name for name, truth in TRUTH.items() if test(name, truth)]
    assert names
    return pytest.mark.parametrize("name, tap", [(name, tap) for name in names for tap in TAPS])


def kernel_operations(truth):
    counts = collections.Counter()
    for name, count in truth["by_operation"].items():
        if truth["protocol"] == "nvme":
            name = name.replace("fabrics_type", "fabrics").split("_", 2)[2].replace("_", " ")
        elif truth["protocol"] == "nfs4.2":
            name = NFS_NAMES.get(name, name)
        counts[name.lower()] += count
    return counts


@recordings(lambda name, truth: truth["commands"])
def test_counts_equal_the_kernels(name, tap):
    truth = TRUTH[name]
    [storage] = entry_of(name, tap)["storage"]
    unanswered = truth["unanswered"]
    assert [storage[key] for key in ("initiator", "target", "unknown")] == [*HOSTS, 0]
    assert truth["protocol"].startswith(storage["protocol"])
    assert storage["commands"] == truth["commands"]
    assert storage["failed"] == sum(truth["statuses"].values())
    assert storage["unanswered"] == (sum(unanswered.values()) if truth["protocol"] == "nvme"
                                     else unanswered)
    if truth["protocol"] == "nvme":
        assert ({error["status_code"]: error["commands"] for error in storage["errors"]}
                == {int(status, 0) & 0x7FF: count for status, count in truth["statuses"].items()})
    # A snap length of 160 cuts a COMPOUND before its operations.
    if name != "nfs4-snap160":
        assert ({each["operation"].lower(): each["commands"] for each in storage["operations"]}
                == kernel_operations(truth))


@recordings(lambda name, truth: name.endswith(("healthy", "midstream", "snap160")))
def test_healthy_recordings_raise_nothing(name, tap):
    entry = entry_of(name, tap)
    assert entry["health"] == "healthy"
    assert not any(finding["rule"].startswith("storage") for finding in entry["findings"])


@recordings(lambda name, truth: name.endswith(("slow-disk", "few-slow", "stall-resumed")))
def test_a_disks_delay_is_charged_to_the_target(name, tap):
    truth, entry = TRUTH[name], entry_of(name, tap)
    [slow] = findings_of(entry, "storage-slow")
    delay_s = truth.get("stall_s") or (truth.get("disk_delay_ms") or truth["far_delay_ms"]) / 1000
    assert slow["culprit"] == TARGET
    held_s = slow["evidence"]["target_s"] / slow["evidence"]["commands"]
    assert held_s == pytest.approx(delay_s, rel=0.2)
    assert entry["storage"][0]["target_s"] == pytest.approx(truth["target_s"]["sum"], rel=0.2)
    assert alarms(entry) == {"storage-slow", *["storage-stall"] * ("stall_s" in truth)}
    if name.endswith(("few-slow", "stall-resumed")):
        assert slow["evidence"]["commands"] == 4


@recordings(lambda name, truth: "one_way_delay_ms" in truth)
def test_a_switchs_delay_is_charged_to_the_network(name, tap):
    truth, entry = TRUTH[name], entry_of(name, tap)
    [slow] = findings_of(entry, "storage-slow")
    assert (slow["culprit"], alarms(entry)) == (NETWORK, {"storage-slow"})
    rows = [row for row in commands(capture_of(name, tap)) if (row["latency_s"] or 0) >= 0.1]
    assert len(rows) >= 28
    for row in rows:
        # NVMe puts a write of 4 KiB in its capsule; for the others the target fetches the data.
        fetched = row["operation"].lower() == "write" and (row["bytes"] > 4096 or "nfs" in name)
        injected_s = (4 if fetched else 2) * truth["one_way_delay_ms"] / 1000
        assert row["network_s"] == pytest.approx(injected_s, rel=0.2), row


@recordings(lambda name, truth: "drops" in truth)
def test_loss_is_never_charged_to_the_target(name, tap):
    truth, entry = TRUTH[name], entry_of(name, tap)
    assert "packet-loss" in alarms(entry)
    assert entry["storage"][0]["target_s"] < truth["target_s"]["sum"] + 0.15
    slow = findings_of(entry, "storage-slow")
    assert [each["culprit"] for each in slow] == [NETWORK] * (truth["latency_s"]["max"] >= 0.1)
    if slow:
        assert slow[0]["evidence"]["loss_s"] == pytest.approx(truth["latency_s"]["max"], rel=0.2)


@recordings(lambda name, truth: not truth["resumes"])
def test_a_stopped_disk_is_a_stall_once_any_frame_shows_time_passing(name, tap, tmp_path):
    entry = entry_of(name, tap)
    if entry["duration_s"] < TRUTH[name]["stall_s"] / 2:
        assert "storage-slow" in {check["rule"] for check in entry["inconclusive"]}
        data = gzip.decompress(capture_of(name, tap).read_bytes())
        end = entry["start_time_ns"] // 10**9 + int(entry["duration_s"]) + TRUTH[name]["stall_s"]
        longer = tmp_path / "longer.pcap"
        longer.write_bytes(data + struct.pack("<4I", end, 0, 60, 60) + bytes(60))
        [entry] = json.loads(run(longer, "--format", "json").stdout)["captures"]
    [stall] = findings_of(entry, "storage-stall")
    assert (stall["culprit"], stall["evidence"]["commands"]) == (TARGET, 4)


@recordings(lambda name, truth: "far_errors" in truth)
def test_failed_reads_are_one_finding(name, tap):
    [error] = findings_of(entry_of(name, tap), "storage-error")
    assert (error["culprit"], error["evidence"]["commands"]) == (TARGET, 4)
    assert ("internal error" if "nvme" in name else "I/O error") in error["summary"]


@recordings(lambda name, truth: "refusal" in truth)
def test_a_refused_connect_is_a_failed_connection(name, tap):
    entry = entry_of(name, tap)
    assert alarms(entry) == {"connection-failed"}
    assert ("host not allowed" in entry["findings"][0]["summary"]) == name.endswith("host")


@pytest.mark.parametrize("name, coverage", [("nvme", "explained"), ("nfs4", "unexplained")])
def test_an_nvme_timeout_in_the_kernels_log_is_tied_to_an_nvme_stall(name, coverage, tmp_path):
    (tmp_path / "hosts").write_text(f"{HOSTS[0]} client\n")
    (tmp_path / "log").write_text("Mar 01 12:00:00 client kernel: nvme nvme0: I/O 7 QID 1 timeout")
    entry = report(capture_of(f"{name}-stall-resumed", "initiator"),
                   "--hosts-file", tmp_path / "hosts", "--log", tmp_path / "log")
    assert [event["coverage"] for event in entry["log_events"]] == [coverage]


@pytest.mark.parametrize("command", ["job", "path"])
def test_both_taps_together_count_each_command_once(command):
    entry = report(command, *(capture_of("nfs4-loss", tap) for tap in TAPS))
    assert entry["storage"][0]["commands"] == TRUTH["nfs4-loss"]["commands"]
    assert findings_of(entry, "storage-stall")[0]["caused_by"] != []


def stock_fields(capture, *fields, where=None):
    """For each frame with the first field, its number and the values of all."""
    options = [word for field in ("frame.number", *fields) for word in ("-e", field)]
    output = subprocess.run(["tshark", "-r", capture, "-Y", where or fields[0], "-T", "fields",
                             "-E", "occurrence=f", *options],
                            capture_output=True, text=True, check=True).stdout
    return {int(line.split("\t")[0]): line.split("\t")[1:] for line in output.splitlines()}


@needs_public
@pytest.mark.parametrize("name", ["discover", "discover-short"])
def test_nvme_agrees_with_tshark(name):
    capture = PUBLIC / f"nvmeof-rocev2-mlx-{name}.pcap"
    rows = {row["first_frame"]: row for row in commands(capture)}
    decoded = stock_fields(capture, "infiniband.bth.opcode", "_ws.col.Info", "ip.src",
                           "nvme.cqe.status.sc", "nvme.fabrics.cqe.sts",
                           where="infiniband.bth.opcode == 4")
    names = {frame: values[1].partition("| NVMe")[2] for frame, values in decoded.items()}
    initiator = next(iter(rows.values()))["initiator"]
    assert set(rows) == {frame for frame, values in decoded.items() if values[2] == initiator}
    assert all(row["operation"] in names[frame] for frame, row in rows.items())
    completions = {row["last_frame"]: row for row in rows.values() if row["status"] == "success"}
    for frame, text in names.items():
        if "CQE" in text:
            assert completions[frame]["operation"] in text
            status = int(decoded[frame][3] or decoded[frame][4], 0)
            assert status == completions[frame]["status_code"]


@needs_public
def test_a_target_that_closes_the_connection_has_not_stalled():
    entry = report(PUBLIC / "nvmeof-rocev2-mlx-discover-short.pcap")
    assert (alarms(entry), entry["health"]) == (set(), "unproven")
    assert any("closed in frame 28" in check["reason"] for check in entry["inconclusive"])


@needs_public
def test_nfs_agrees_with_tshark():
    capture = PUBLIC / "nfs-rdma-ib-erf-midstream.pcap"
    rows = commands(capture)
    calls = stock_fields(capture, "rpc.procedure", "rpc.msgtyp", "rpc.xid", "_ws.col.Info")
    calls = {frame: values for frame, values in calls.items() if values[1] == "0"}
    assert {row["first_frame"]: row["id"] for row in rows} == {
        frame: int(values[2], 0) for frame, values in calls.items()}
    assert all(f" {row['operation']} " in calls[row["first_frame"]][3] for row in rows)
    assert all(row["outcome"] in ("succeeded", "failed") for row in rows)


@recordings(lambda name, truth: name in ("nfs3-media-errors", "nfs4-media-errors"))
def test_nfs_statuses_agree_with_tshark(name, tap):
    decoded = stock_fields(capture_of(name, tap), "nfs.status", "rpc.xid")
    ours = {row["id"]: row["status_code"] for row in commands(capture_of(name, tap))}
    theirs = {int(xid, 0): int(status) for status, xid in decoded.values()}
    assert len(theirs) >= 10 and {xid: ours[xid] for xid in theirs} == theirs


@needs_plugin
@pytest.mark.parametrize("name, field", [("nvme", "nvme.cmd.opc"), ("nfs3", "nfs.procedure_v3")])
def test_wireshark_has_our_fields_beside_the_stock_ones(name, field):
    capture = capture_of(f"{name}-media-errors", "initiator")
    shown = tshark().fields(capture, [field, "rdma.storage.failed"], "-2")
    original = [row[0] for row in stock().fields(capture, [field], "-2")]
    assert any(original) and [row[0] for row in shown] == original
    failed = [row for row in commands(capture) if row["outcome"] == "failed"]
    assert len(failed) >= 4 and all(shown[row["last_frame"] - 1][1] for row in failed)


@needs_public
def test_nvme_is_read_without_its_handshake():
    capture = PUBLIC / "nvmeof-rocev2-virtual-midstream.pcap"
    # The first byte of each command, as tshark shows it.
    sends = stock_fields(capture, "data.data", "ip.src", "infiniband.bth.opcode")
    names = {"00": "Flush", "01": "Write", "18": "Keep Alive"}
    expected = {frame: names[data[:2]] for frame, (data, source, opcode) in sends.items()
                if source == "192.168.11.33" and opcode in ("0", "4")}
    rows = commands(capture)
    assert {row["first_frame"]: row["operation"] for row in rows} == expected
    assert {row["status"] for row in rows} == {"success"}
