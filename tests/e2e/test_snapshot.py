"""The snapshot command, on a made-up sysfs with made-up tools."""
import json
import os

import pytest
from conftest import LAB, findings_of, report, run

PORT = "class/infiniband/mlx5_0/ports/1"


def make_host(root, naks):
    files = {f"{PORT}/hw_counters/packet_seq_err": naks, f"{PORT}/counters/symbol_error": 0,
             f"{PORT}/gids/0": "fe80:0000:0000:0000:0000:0000:0000:0001",
             f"{PORT}/gids/1": "0000:0000:0000:0000:0000:ffff:c000:0201",
             f"{PORT}/gids/2": "0000:0000:0000:0000:0000:0000:0000:0000",
             f"{PORT}/gid_attrs/ndevs/0": "eth2"}
    tools = {
        "rdma": "echo link mlx5_0/1 lqpn 36 rqpn 737 type RC state RTS pid 47 comm train",
        "ethtool": f"echo NIC statistics:; echo '  rx_prio3_pause: {2 * naks}'",
        "dcb": "[ $1 = app ] || echo prio-pfc 0:off 1:off 2:off 3:on 4:off 5:off 6:off 7:off",
        "ibv_devinfo": "echo Failed to open device >&2; exit 1"}
    files |= {f"bin/{name}": f"#!/bin/sh\n{script}" for name, script in tools.items()}
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(f"{text}\n")
        (root / name).chmod(0o755)


@pytest.fixture
def snapshots(tmp_path):
    paths = [tmp_path / "before.json", tmp_path / "after.json"]
    for path, naks in zip(paths, (10, 13)):
        make_host(tmp_path, naks)
        result = run("snapshot", "--sysfs", tmp_path, "-o", path,
                     env={**os.environ, "PATH": str(tmp_path / "bin")})
        assert result.returncode == 0 and "(ibv_devinfo -v): Failed to open device" in result.stderr
    return paths


def edited(path, **changes):
    path.write_text(json.dumps({**json.loads(path.read_text()), **changes}))


def test_a_snapshot_has_counters_settings_and_qps(snapshots):
    assert len(json.loads(snapshots[0].read_text())["unread"]) == 1
    entry = report(LAB / "loss-single.sender.pcap", "--counters", "gpu01={},{}".format(*snapshots))
    [host] = entry["host_counters"]
    assert {(each["name"], each["device"], each["increase"]) for each in host["counters"]} == {
        ("packet_seq_err", "mlx5_0/1", 3), ("symbol_error", "mlx5_0/1", 0),
        ("rx_prio3_pause", "eth2", 6)}
    assert entry["host_names"] == {"192.0.2.1": "gpu01"}
    assert [(qp["pid"], qp["process"], qp["streams"]) for qp in entry["queue_pairs"]] == [
        (47, "train", [0])]
    assert "gpu01" in findings_of(entry, "unprotected-priority")[0]["summary"]


def test_a_reboot_resets_every_counter(snapshots):
    edited(snapshots[1], boot_id="another")
    [host] = report("counters", "gpu01={},{}".format(*snapshots))["host_counters"]
    assert "rebooted" in host["notes"][0]
    assert [(each["increase"], each["at_least"]) for each in host["counters"]
            if each["name"] == "packet_seq_err"] == [(13, True)]


def test_snapshots_of_two_hosts_are_refused(snapshots):
    for path, name in zip(snapshots, ("gpu01", "gpu02")):
        edited(path, host=name)
    result = run("counters", "gpu01={},{}".format(*snapshots))
    assert result.returncode == 2 and "snapshot of gpu01" in result.stderr


def test_a_host_without_rdma_says_so(tmp_path):
    result = run("snapshot", "--sysfs", tmp_path)
    assert result.returncode == 0 and "no RDMA device" in result.stderr
    assert json.loads(result.stdout)["rdmascope_snapshot"] == 1
