"""Many captures at once: folders, jobs, baselines, merging and the example jobs."""
import gzip
import json
import os
import shutil
import subprocess

import pytest
import yaml

from conftest import LAB, PROGRAM, ROOT, alarms, findings_of, report, run
from report_support import HEALTHY, LIGHT_LOSS, STORM


@pytest.fixture
def folder(tmp_path):
    captures = tmp_path / "captures"
    (captures / "rack 2").mkdir(parents=True)
    shutil.copy(STORM, captures / "a.pcap")
    shutil.copy(HEALTHY, captures / "no-extension")
    shutil.copy(LIGHT_LOSS, captures / "rack 2" / "b.pcap1")
    (captures / "rack 2" / "c.pcap.gz").write_bytes(gzip.compress(HEALTHY.read_bytes()))
    (captures / "notes.txt").write_text("not a capture")
    (captures / "._a.pcap").write_text("left by a Mac")
    (captures / "loop").symlink_to(captures)
    return captures


def test_a_folder_gives_its_captures_and_a_bad_one_stops_nothing(folder):
    (folder / "bad.pcap").write_text("not a capture")
    result = run(folder, "--format", "json")
    entries = json.loads(result.stdout)["captures"]
    assert [(os.path.relpath(entry["path"], folder), "error" in entry) for entry in entries] == [
        ("a.pcap", False), ("bad.pcap", True), ("no-extension", False), ("rack 2/b.pcap1", False),
        ("rack 2/c.pcap.gz", False)]
    assert result.returncode == 2 and "bad.pcap" in result.stderr
    assert run(folder).stdout.endswith(
        "5 captures: 1 with errors, 1 with warnings, 2 with no fault and 1 unreadable.\n")


def test_the_short_text_is_the_same_whether_or_not_the_details_are_kept(folder, tmp_path):
    alone, beside_json = run(folder), run(folder, "--json", tmp_path / "report.json")
    assert "retransmission-storm" in alone.stdout
    assert (alone.returncode, alone.stdout) == (beside_json.returncode, beside_json.stdout)


def test_an_empty_folder_is_not_a_pass(tmp_path):
    result = run(tmp_path)
    assert result.returncode == 2 and "holds no capture" in result.stderr


@pytest.mark.parametrize("before, now, regressions", [
    (STORM, STORM, set()),
    (STORM, HEALTHY, set()),
    (STORM, LIGHT_LOSS, set()),
    (LAB / "loss-single.sender.pcap", LAB / "loss-single.receiver.pcap", set()),
    (HEALTHY, LIGHT_LOSS, {("packet-loss", "new")}),
    (LIGHT_LOSS, STORM,
     {("packet-loss", "worse"), ("retransmission-storm", "new"), ("ack-timeout", "new"),
      ("ecn-disabled", "new")}),
])
def test_a_baseline_fails_only_what_is_new_or_worse(tmp_path, before, now, regressions):
    baseline = tmp_path / "baseline.json"
    run(before, "--json", baseline)
    found = findings_of(report(now, "--baseline", baseline), "regression")
    assert {(each["evidence"]["rule"], each["evidence"]["change"]) for each in found} == regressions
    assert run(now, "--baseline", baseline).returncode == (1 if regressions else 0)


def test_a_capture_that_vanished_since_the_baseline_is_named(folder, tmp_path):
    run(folder, "--json", tmp_path / "baseline.json")
    baseline = ["--baseline", tmp_path / "baseline.json"]
    assert run(folder, *baseline).stderr == ""
    gone = folder / "a.pcap"
    gone.unlink()
    names = {kind: tmp_path / kind for kind in ("json", "junit", "markdown", "html")}
    result = run(folder, *baseline, *(f"--{kind}={name}" for kind, name in names.items()))
    assert result.returncode == 0
    for text in (result.stderr, result.stdout, *(name.read_text() for name in names.values())):
        assert "/a.pcap" in text
    whole = names["json"].read_text()
    assert json.loads(whole)["captures"][0]["missing_captures"] == [str(gone)]

    first, *rest = run(folder, "--list").stdout.splitlines()
    alone = run(first, *baseline, "--json", tmp_path / "0.json")
    assert (alone.returncode, alone.stderr) == (0, "") and "lacks" not in alone.stdout
    assert run(*rest, *baseline, "--json", tmp_path / "1.json").returncode == 0
    assert run("merge", tmp_path / "0.json", tmp_path / "1.json", "-f", "json").stdout == whole


def test_a_waiver_passes_the_run_and_keeps_the_finding():
    policy = "[[waivers]]\nrule = 'retransmission-storm'\nreason = 'optic on order'\n"
    result = run(STORM, "--policy", "/dev/stdin", input=policy)
    assert result.returncode == 0
    assert "retransmission-storm" in result.stdout and "Waived: optic on order" in result.stdout


def test_budgets_and_required_events(tmp_path):
    policy = tmp_path / "policy.toml"
    policy.write_text("[budgets]\nsequence_naks = 0\n[required]\nrdma_packets = 100\n")
    assert run(HEALTHY, "--policy", policy).returncode == 0
    assert "expectation-unmet" in alarms(report(LIGHT_LOSS, "--policy", policy))


def test_merge_tells_hosts_apart_whose_captures_share_a_name(tmp_path):
    for host, capture in (("gpu1", HEALTHY), ("gpu2", STORM)):
        run("-", "--json", tmp_path / f"{host}.json", input=capture.read_bytes(), text=False)
    (tmp_path / "gpu3.json").write_text('{"schema": 1, "captures": [{"pa')
    result = run("merge", ".", "--format", "json", cwd=tmp_path)
    merged = json.loads(result.stdout)
    sources = [entry.get("source") for entry in merged["captures"]]
    assert sources == ["./gpu1.json", "./gpu2.json", None]
    assert merged["ranking"]["causes"][0]["rule"] == "packet-loss"
    assert result.returncode == 2 and "gpu3.json: is not a JSON report" in result.stderr


SBATCH = """#!/bin/bash
# Runs an array's tasks one after another, all but $LOST.
while [[ $1 == --* ]]; do [[ $1 == --array=* ]] && last=${1##*-}; shift; done
for task in $(seq 0 "$last"); do [[ $task == "$LOST" ]] || SLURM_ARRAY_TASK_ID=$task "$@"; done
"""


@pytest.mark.parametrize("shards, lost, status", [(3, "", 1), (9, "", 1), (3, "1", 2)])
def test_the_slurm_script_equals_a_local_run(folder, tmp_path, shards, lost, status):
    (tmp_path / "sbatch").write_text(SBATCH)
    (tmp_path / "sbatch").chmod(0o755)
    environment = {"PATH": f"{tmp_path}:{PROGRAM.parent}:/usr/bin:/bin", "LOST": lost}
    result = subprocess.run([ROOT / "examples/slurm/analyze-folder.sh", folder, tmp_path / "out",
                             str(shards), "--no-crc"], env=environment, capture_output=True)
    assert result.returncode == status
    local = run(folder, "--no-crc", "--format", "json").stdout
    assert ((tmp_path / "out" / "report.json").read_text() == local) == (not lost)


@pytest.mark.parametrize("service", ["github", "gitlab"])
def test_the_example_jobs_run(folder, tmp_path, service):
    job = yaml.safe_load((ROOT / "examples" / service / "rdma-check.yml").read_text())
    steps = (job["rdma"]["script"] if service == "gitlab" else
             [step.get("run", "") for step in job["jobs"]["rdma"]["steps"]])
    command, = [step for step in steps if step.startswith("rdmascope")]
    (tmp_path / "ci").mkdir()
    (tmp_path / "ci" / "policy.toml").touch()
    run("captures", "--json", "ci/baseline.json", cwd=tmp_path)
    subprocess.run(command, shell=True, cwd=tmp_path, env={"PATH": PROGRAM.parent}, check=True)
    assert 'failures="0"' in (tmp_path / "rdma.xml").read_text().splitlines()[1]
