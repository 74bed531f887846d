"""Reports and a policy of the first release keep working."""
import json

import pytest

from conftest import ROOT, run

RELEASED = ROOT / "testdata" / "released"
POLICY = RELEASED / "policy.toml"


def within(old, new):
    """`new` without the keys that `old` lacks."""
    if isinstance(old, dict) and isinstance(new, dict):
        return {key: within(old[key], new[key]) for key in old if key in new}
    if isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        return list(map(within, old, new))
    return new


def entries(*arguments):
    result = run(*arguments, "--format", "json", cwd=ROOT)
    assert result.returncode in (0, 1), result.stderr
    return json.loads(result.stdout)["captures"]


def stored(name):
    return json.loads((RELEASED / name).read_text())["captures"]


@pytest.mark.parametrize("name", sorted(path.name for path in RELEASED.glob("*.json")))
def test_a_report_opens_whole_and_its_findings_get_keys(name):
    merged = entries("merge", RELEASED / name)
    assert within(stored(name), merged) == stored(name)
    for entry in merged:
        keys = [finding["key"] for finding in entry["findings"]]
        assert all(keys) and len(set(keys)) == len(keys)


def test_a_derived_key_is_that_of_a_fresh_run():
    storm = entries("merge", RELEASED / "fleet.json")[0]
    fresh, = entries(storm["path"])
    key = "retransmission-storm/192.0.2.1>192.0.2.2"
    assert all(key in [finding["key"] for finding in each["findings"]] for each in (storm, fresh))


def test_merging_under_the_same_policy_repeats_no_broken_budget():
    merged, = entries("merge", RELEASED / "with-policy.json", "--policy", POLICY)
    rules = [finding["rule"] for finding in merged["findings"]]
    assert rules == [finding["rule"] for finding in stored("with-policy.json")[0]["findings"]]
    assert rules.count("expectation-unmet") == 2


@pytest.mark.parametrize("name, command", [
    ("fleet.json", []), ("compared.json", []), ("with-policy.json", ["--policy", POLICY]),
    ("subnet.json", ["subnet"]), ("path.json", ["path"])])
def test_a_baseline_accepts_its_own_captures(name, command):
    paths = [entry["path"] for entry in stored(name)]
    if command == ["path"]:
        paths.append(paths[0].replace("sender", "receiver"))
    arguments = [*command, *paths, "--fail-on", "warning"]
    assert run(*arguments, cwd=ROOT).returncode == 1
    result = run(*arguments, "--baseline", RELEASED / name, cwd=ROOT)
    assert result.returncode == 0, result.stdout + result.stderr
