"""The command line as a user meets it: usage, exit status, the terminal and completion."""
import csv
import json
import os
import pty
import re
import subprocess

import pytest

from conftest import PROGRAM, ROOT, report, run
from report_support import HEALTHY, LIGHT_LOSS, STORM


def commands():
    listing = run("--help").stdout.split("Commands\n")[1].split("\n\n")[0]
    return re.findall(r"^  (\w+)", listing, re.M)


def options_of(command):
    return set(re.findall(r"^  (?:-\w, )?(--[\w-]+)", run(command, "--help").stdout, re.M))


@pytest.mark.parametrize("arguments, status", [
    ([HEALTHY], 0), ([STORM], 1), (["analyze", STORM, "--fail-on", "never"], 0),
    ([LIGHT_LOSS], 0), ([LIGHT_LOSS, "--fail-on=warning"], 1), ([STORM, "missing.pcap"], 2),
])
def test_exit_status(arguments, status):
    assert run(*arguments).returncode == status


@pytest.mark.parametrize("arguments, message", [
    ([], "name a capture file"),
    (["strems", HEALTHY], "did you mean streams?"),
    (["nightly"], "nightly: no such file"),
    ([HEALTHY, "--fromat", "json"], "did you mean --format?"),
    ([HEALTHY, "--format", "jsno"], "did you mean json?"),
    (["explain", "pakcet-loss"], "did you mean packet-loss?"),
    ([HEALTHY, "--json", "--verbose"], "json"),
    ([HEALTHY, "--jobs", "0"], "--jobs takes a whole number from 1"),
    ([HEALTHY, "--roce-port", "70000"], "from 1 to 65535"),
    ([HEALTHY, "--from", "2026-03-01 12:00:00"], "has no time zone"),
    ([HEALTHY, "--from", "2", "--until", "1s"], "--from is later than --until"),
    ([HEALTHY, "--duration", "5"], "needs --interface"),
    ([HEALTHY, "--json", "-", "--html", "-"], "two reports would go to standard output"),
    ([HEALTHY, "--baseline", HEALTHY], "is not a JSON report"),
    (["streams", HEALTHY, STORM], "name one capture file"),
])
def test_wrong_usage_is_explained(arguments, message):
    result = run(*arguments)
    assert (result.returncode, result.stdout) == (2, "")
    assert message in result.stderr


def test_a_time_may_be_relative_a_date_or_unix_time():
    start = report(STORM)["start_time_ns"] + 300_000_000
    date = subprocess.check_output(
        ["date", "-d", f"@{start // 10**9}.{start % 10**9:09}", "+%F %T.%N%:z"],
        env={"TZ": "XST-05:30"}, text=True).strip()
    spellings = ["0.3", "300 ms", date, f"@{start // 10**9}.{start % 10**9:09}"]
    frames = {report(STORM, "--from", time)["totals"]["frames"] for time in spellings}
    assert len(frames) == 1 and 0 < frames.pop() < report(STORM)["totals"]["frames"]


@pytest.mark.parametrize("command, name, format_name", [
    ("analyze", "r.xml", "junit"), ("streams", "s.csv", "csv"), ("subnet", "g.dot", "dot")])
def test_the_extension_of_the_output_picks_its_format(tmp_path, command, name, format_name):
    run(command, HEALTHY, "-o", tmp_path / name)
    assert (tmp_path / name).read_text() == run(command, HEALTHY, "--format", format_name).stdout


def on_a_terminal(**environment):
    ours, theirs = pty.openpty()
    subprocess.run([PROGRAM, LIGHT_LOSS], stdout=theirs, env={"TERM": "xterm", **environment})
    text = os.read(ours, 65536)
    os.close(ours)
    os.close(theirs)
    return text


def test_colour_is_for_terminals_that_want_it():
    assert b"\x1b[1;33mwarning" in on_a_terminal()
    assert b"\x1b" not in on_a_terminal(NO_COLOR="1")
    assert "\x1b" not in run(LIGHT_LOSS).stdout


def test_streams_agree_in_csv_json_and_the_report():
    streams = report(STORM)["streams"]
    assert json.loads(run("streams", STORM, "--format", "json").stdout)["streams"] == streams
    rows = list(csv.DictReader(run("streams", STORM, "--format", "csv").stdout.splitlines()))
    assert [list(row) for row in rows] == [list(stream) for stream in streams]
    assert int(rows[0]["retransmitted_packets"]) == streams[0]["retransmitted_packets"]


def test_decode_reads_a_pipe_as_it_reads_a_file():
    piped = run("decode", "-", input=LIGHT_LOSS.read_bytes(), text=False).stdout
    assert piped.decode() == run("decode", LIGHT_LOSS).stdout
    assert b'"rdma.analysis.acked_in"' in piped


def test_every_rule_is_listed_and_explained():
    rules = json.loads(run("rules", "--format", "json").stdout)["rules"]
    assert re.findall(r"^\S+", run("rules").stdout, re.M) == [rule["id"] for rule in rules]
    for rule in rules:
        explanation = run("explain", rule["id"]).stdout
        assert " ".join(rule["advice"].split()) in " ".join(explanation.split())


def test_the_manual_and_the_man_page_have_every_command_and_option():
    man = subprocess.run(["groff", "-man", "-ww", "-Tascii", "-P-cbou", "-rLL=400n"], text=True,
                         input=run("generate", "--format", "man").stdout, capture_output=True)
    assert man.stderr == ""
    manual = "".join(page.read_text() for page in (ROOT / "docs").glob("*.md"))
    for command in commands():
        assert f"`{command}" in (ROOT / "docs" / "cli.md").read_text()
        assert {option for option in options_of(command) if option not in man.stdout} == set()
    assert {option for option in options_of("analyze") if option not in manual} == set()


def bash_completes(*words):
    script = run("generate", "--format", "bash").stdout + """
        COMP_WORDS=(rdmascope "$@"); COMP_CWORD=$#; _rdmascope; printf '%s\\n' "${COMPREPLY[@]}" """
    return subprocess.check_output(["bash", "-c", script, "bash", *words], text=True,
                                   cwd=ROOT).split()


def test_bash_completion():
    assert bash_completes("stre") == ["streams"]
    assert bash_completes("a.pcap", "--fail-on", "w") == ["warning"]
    assert bash_completes("streams", "--format", "=", "c") == ["csv"]
    assert bash_completes("explain", "packet-l") == ["packet-loss"]
    assert bash_completes("--policy", "sche") == ["schema"]
    assert set(bash_completes("merge", "--")) == options_of("merge") | {"--help"}
