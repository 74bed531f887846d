"""Each format, read by a parser that is not ours."""
import html
import json
import os
import re
import shutil
import subprocess
from xml.etree import ElementTree

import jsonschema

from conftest import LAB, PUBLIC, ROOT, alarms, needs_public, report, run
from report_support import HEALTHY, HOSTILE, STORM, hostile_arguments

SCHEMA = json.loads((ROOT / "schema" / "report.schema.json").read_text())
PATH_RULES = {"path-loss", "path-remark", "path-ecn-cleared"}
GATES = {"regression", "expectation-unmet"}


def check_schema(*arguments):
    text = run(*arguments, "--format", "json").stdout
    document = json.loads(text)
    for entry in document["captures"]:
        # Streams are alike, and slow to validate.
        del entry.get("streams", [])[2:]
    jsonschema.Draft202012Validator(SCHEMA).validate(document)
    described = SCHEMA["$defs"]
    for entry in document["captures"]:
        assert entry.keys() <= described["capture"]["properties"].keys() | {"error"}
        for kind in ("stream", "finding"):
            for item in entry.get(kind + "s", []):
                assert item.keys() <= described[kind]["properties"].keys()
    assert run("merge", "-", "--format", "json", input=text).stdout == text


def test_every_command_follows_the_schema_and_survives_a_merge(tmp_path):
    jsonschema.Draft202012Validator.check_schema(SCHEMA)
    run(HEALTHY, "--json", tmp_path / "good.json")
    check_schema(ROOT / "testdata", "missing.pcap")
    check_schema(STORM, "--baseline", tmp_path / "good.json")
    check_schema(HEALTHY, "--filter", "udp port 1")
    check_schema("subnet", HEALTHY)
    check_schema("path", STORM, LAB / "loss-storm.receiver.pcap")


@needs_public
def test_public_captures_follow_the_schema():
    check_schema(PUBLIC)


def test_the_manual_names_every_key():
    manual = (ROOT / "docs" / "report-format.md").read_text()
    described = SCHEMA["$defs"]
    keys = {key for kind in ("capture", "stream", "finding")
            for key in described[kind]["properties"]}
    keys |= described["capture"]["properties"]["totals"]["properties"].keys()
    assert {key for key in keys if f"`{key}`" not in manual} == set()


def test_names_stay_text_in_every_format(tmp_path):
    arguments = hostile_arguments(tmp_path)
    path, host = str(arguments[0]), HOSTILE + "|*x*"
    text = run(*arguments).stdout
    assert path in text and host in text

    entry = report(*arguments)
    assert entry["path"] == path and host in entry["findings"][0]["subject"]

    suite = ElementTree.fromstring(run(*arguments, "--format", "junit").stdout)[0]
    assert suite.get("name") == path and host in suite.find("*/failure").text

    rendered = subprocess.check_output(["cmark-gfm", "--unsafe", "-e", "table"], text=True,
                                       input=run(*arguments, "--format", "markdown").stdout)
    assert "<b>" not in rendered and "<em>" not in rendered
    assert f"<h1>{html.escape(path)}</h1>" in rendered
    assert re.search(f"<td>{re.escape(html.escape(host))} → 192.0.2.2</td>", rendered)


def test_control_characters_and_stray_bytes_never_reach_a_reader(tmp_path):
    capture = shutil.copy(STORM, tmp_path / os.fsdecode(b"\x1b[2J\xff\n.pcap"))
    for name in ("text", "json", "junit", "markdown", "html"):
        result = run(capture, f"{capture}.missing", "--format", name, text=False)
        assert "\x1b" not in result.stdout.decode() + result.stderr.decode()
        if name == "junit":
            ElementTree.fromstring(result.stdout)


def test_junit_has_a_case_for_each_capture_and_rule():
    one_way = [STORM, "--filter", "src host 192.0.2.1", "--fail-on", "warning"]
    entry = report(*one_way)
    suites = ElementTree.fromstring(run(*one_way, "missing.pcap", "--format", "junit").stdout)
    rules = json.loads(run("rules", "--format", "json").stdout)["rules"]

    def cases(outcome):
        return {case.get("name") for case in suites[0] if case.find(outcome) is not None}

    assert [case.get("name") for case in suites[0].iter("testcase")] == \
        [rule["id"] for rule in rules]
    assert cases("failure") == alarms(entry) != set()
    fired = {finding["rule"] for finding in entry["findings"]}
    unsure = {check["rule"] for check in entry["inconclusive"]} - fired
    assert unsure and cases("skipped") == unsure | PATH_RULES | GATES
    assert suites[1].find("testcase/error").get("message").startswith("missing.pcap")
    for attribute, tag in [("tests", "testcase"), ("failures", "failure"), ("errors", "error"),
                           ("skipped", "skipped")]:
        assert int(suites.get(attribute)) == len(list(suites.iter(tag)))


def passed_in_junit(*arguments):
    suite = ElementTree.fromstring(run(*arguments, "--format", "junit").stdout)[0]
    return {case.get("name") for case in suite if len(case) == 0}


def test_junit_passes_only_what_was_checked(tmp_path):
    assert passed_in_junit(HEALTHY, "--filter", "udp port 1") == set()
    plain = passed_in_junit(HEALTHY, "--json", tmp_path / "good.json")
    assert "packet-loss" in plain and not plain & (PATH_RULES | GATES)
    assert "path-remark" in passed_in_junit("path", STORM, LAB / "loss-storm.receiver.pcap")

    (tmp_path / "policy.toml").write_text("[budgets]\nsequence_naks = 0\n")
    gated = passed_in_junit(HEALTHY, "--baseline", tmp_path / "good.json", "--policy",
                            tmp_path / "policy.toml", "--json", tmp_path / "gated.json")
    assert gated == plain | GATES == passed_in_junit("merge", tmp_path / "gated.json")
