"""CI passes only what it checked, and a baseline excuses only what it holds."""
import bz2
import gzip
import json
import lzma
import os
import re
import shutil
import subprocess
import xml.etree.ElementTree as XML

import pytest

from conftest import LAB, PROGRAM, ROOT, alarms, decoded, findings_of, report, run
from report_support import HEALTHY, LIGHT_LOSS, STORM, write_many_streams

REFUSED = LAB / "nak-remote-access.sender.pcap"
RELEASED = ROOT / "testdata" / "released" / "fleet.json"
SUBNET = ROOT / "testdata" / "subnet" / "captures"


def on_pairs(path, pairs, capture=REFUSED):
    """The recording once for each N of `pairs`, moved from 192.0.2.0/24 to 10.0.N.0/24."""
    whole = capture.read_bytes()
    path.write_bytes(whole[:24] + b"".join(
        whole[24:].replace(bytes([192, 0, 2]), bytes([10, 0, n])) for n in pairs))
    return [path, "--no-crc"]


def baseline_of(folder, *arguments):
    run(*arguments, "--json", folder / "baseline.json")
    return ["--baseline", folder / "baseline.json"]


def unexcused(entry, rule):
    return [each["hosts"] for each in findings_of(entry, rule) if "accepted" not in each]


def passed(*arguments):
    cases = XML.fromstring(run(*arguments, "-f", "junit").stdout).iter("testcase")
    return {case.get("name") for case in cases if len(case) == 0}


def test_a_baseline_excuses_its_own_hosts_and_no_others(tmp_path):
    baseline = baseline_of(tmp_path, *on_pairs(tmp_path / "a.pcap", [1]))
    both = on_pairs(tmp_path / "b.pcap", [1, 2])
    assert unexcused(report(*both, *baseline), "fatal-nak") == [["10.0.2.1", "10.0.2.2"]]
    moved = on_pairs(tmp_path / "c.pcap", [2])
    assert run(*moved, *baseline).returncode == 1
    assert run(*moved, *baseline, "-p", "/dev/stdin",
               input="[rules.regression]\nany_hosts = 1").returncode == 0


def test_folded_findings_are_excused_and_waived_case_by_case(tmp_path):
    forty = on_pairs(tmp_path / "a.pcap", range(40))
    baseline = baseline_of(tmp_path, *forty)
    assert run(*forty, *baseline).returncode == 0
    assert run(*on_pairs(tmp_path / "b.pcap", range(41)), *baseline).returncode == 1
    for waived, status in ((40, 0), (39, 1)):
        policy = "".join(f"[[waivers]]\nrule='fatal-nak'\nreason='x'\nhosts=['10.0.{n}.1']\n"
                         for n in range(waived))
        assert run(*forty, "-p", "/dev/stdin", input=policy).returncode == status
        assert run("merge", baseline[1], "-p", "/dev/stdin", input=policy).returncode == status


@pytest.mark.parametrize("first_release", [False, True])
def test_another_nak_code_is_a_regression(tmp_path, first_release):
    baseline = baseline_of(tmp_path, REFUSED)
    if first_release:
        stored = json.loads(baseline[1].read_text())
        del stored["rules"]
        for finding in stored["captures"][0]["findings"]:
            del finding["key"]
            finding.pop("variant", None)
        baseline[1].write_text(json.dumps(stored))
    assert run(LAB / "nak-remote-access.receiver.pcap", *baseline).returncode == 0
    assert "regression" in alarms(report(LAB / "send-too-long.sender.pcap", *baseline))


@pytest.mark.parametrize("newcomer", ["second.pcap", "other/first.pcap"])
def test_a_baseline_does_not_excuse_a_new_test(tmp_path, newcomer):
    folder = tmp_path / "captures"
    (folder / "other").mkdir(parents=True)
    shutil.copy(REFUSED, folder / "first.pcap")
    baseline = baseline_of(tmp_path, folder)
    assert run(folder, *baseline).returncode == 0
    shutil.copy(REFUSED, folder / newcomer)
    assert run(folder, *baseline).returncode == 1


def test_a_baseline_of_one_capture_stands_for_a_folder_of_runs(tmp_path):
    baseline = baseline_of(tmp_path, REFUSED)
    folder = tmp_path / "runs"
    folder.mkdir()
    for name in ("monday.pcap", "tuesday.pcap"):
        shutil.copy(REFUSED, folder / name)
    assert run(folder, *baseline).returncode == 0

    # Beside the baseline's own capture, another one's new warning is still a regression.
    baseline = baseline_of(tmp_path, HEALTHY)
    assert run(HEALTHY, LAB / "loss-single.sender.pcap", *baseline).returncode == 1


def test_a_released_baseline_of_one_capture_excuses_its_faults_in_any(tmp_path):
    baseline = baseline_of(tmp_path, REFUSED)
    stored = json.loads(baseline[1].read_text())
    del stored["rules"]
    baseline[1].write_text(json.dumps(stored))
    assert run(REFUSED, shutil.copy(REFUSED, tmp_path / "again.pcap"), *baseline).returncode == 0


def test_a_fleet_whose_captures_share_a_name_matches_its_baseline(tmp_path):
    def fleet(name, captures):
        (tmp_path / name).mkdir()
        for host, capture in enumerate(captures):
            run("-", "--json", tmp_path / name / f"gpu{host}.json", input=capture.read_bytes(),
                text=False)
        return ["merge", tmp_path / name]
    baseline = baseline_of(tmp_path, *fleet("monday", [STORM, REFUSED]))
    assert run(*fleet("tuesday", [STORM, REFUSED]), *baseline).returncode == 0
    assert run(*fleet("swapped", [REFUSED, STORM]), *baseline).returncode == 1


def test_names_that_are_not_utf8_match_their_baseline(tmp_path):
    (tmp_path / "c").mkdir()
    for name, capture in ((b"\xfe.pcap", STORM), (b"\xff.pcap", REFUSED)):
        shutil.copy(capture, tmp_path / "c" / os.fsdecode(name))
    result = run(tmp_path / "c", *baseline_of(tmp_path, tmp_path / "c"))
    assert (result.returncode, result.stderr) == (0, "")


def test_a_rule_that_the_baselines_release_lacked_is_accepted_with_a_hint(tmp_path):
    baseline = baseline_of(tmp_path, HEALTHY)
    assert run(REFUSED, *baseline).returncode == 1
    stored = json.loads(baseline[1].read_text())
    stored["rules"].remove("fatal-nak")
    baseline[1].write_text(json.dumps(stored))
    for _ in ("as written", "merged by this release"):
        result = run(REFUSED, *baseline)
        assert result.returncode == 0 and "renew the baseline" in result.stderr
        assert "fatal-nak" not in passed("merge", baseline[1])
        baseline[1].write_text(run("merge", baseline[1], "-f", "json").stdout)


def test_the_first_releases_rules_still_regress_against_its_baseline(tmp_path):
    shutil.copy(REFUSED, tmp_path / "loss-storm.sender.pcap")
    assert "regression" in alarms(report(tmp_path, "--baseline", RELEASED))


def test_junit_passes_no_rule_that_was_not_checked(tmp_path):
    assert "fatal-nak" in passed(HEALTHY)
    (tmp_path / "cut.pcap").write_bytes(REFUSED.read_bytes()[:9000])
    assert passed(tmp_path / "cut.pcap") == set()
    run(REFUSED, "-p", "/dev/stdin", "-o", tmp_path / "off.json",
        input="[rules.fatal-nak]\nseverity = 'off'")
    assert "fatal-nak" not in passed("merge", tmp_path / "off.json")


def test_jenkins_finds_no_dot_in_a_captures_class():
    case = next(XML.fromstring(run(HEALTHY.name, "-f", "junit", cwd=LAB).stdout).iter("testcase"))
    assert case.get("classname") == "rdmascope.rc-write_sender_pcap"


def archive(kind):
    return lambda path: os.rename(shutil.make_archive(path, kind, LAB, STORM.name), path)


def packed(compress):
    return lambda path: path.write_bytes(compress(STORM.read_bytes()))


@pytest.mark.parametrize("name, make, status", [
    ("bad.pcap.xz", packed(lzma.compress), 1), ("bad.pcap.bz2", packed(bz2.compress), 1),
    ("bad.zip", archive("zip"), 2), ("bad.tar.gz", archive("gztar"), 2),
    ("bad", packed(lambda rest: b"snoop\0\0\0" + rest), 2),
    ("bad.gz", packed(gzip.compress), 1), ("bad.xz", packed(lzma.compress), 1),
    ("bad.lz", packed(lambda rest: b"LZIP" + rest), 0),
    ("bad.pcap", lambda path: path.symlink_to("gone"), 2), ("bad.pcap", os.mkfifo, 2)])
def test_a_folder_passes_over_no_capture_in_silence(tmp_path, name, make, status):
    shutil.copy(HEALTHY, tmp_path / "good.pcap")
    (tmp_path / "log.gz").write_bytes(gzip.compress(b"a log about good.pcap"))
    make(tmp_path / name)
    result = run(tmp_path, timeout=60)
    assert result.returncode == status
    assert f"/{name}" in result.stdout + result.stderr
    assert "log.gz" not in result.stdout + result.stderr
    if (tmp_path / name).is_file():
        before = (tmp_path / name).read_bytes()
        assert run("--json", tmp_path / name, HEALTHY).returncode == 2
        assert (tmp_path / name).read_bytes() == before


def test_a_closed_standard_output_spoils_no_report(tmp_path):
    command = ["bash", "-c", '"$@" >&-', "-", PROGRAM, HEALTHY, "--json", tmp_path / "r.json"]
    assert subprocess.run(command, capture_output=True).returncode == 2
    assert json.loads((tmp_path / "r.json").read_text())["schema"] == 1


def test_two_reports_cannot_meet_through_a_dangling_link(tmp_path):
    (tmp_path / "link").symlink_to("report")
    result = run(HEALTHY, "--json", tmp_path / "report", "--junit", tmp_path / "link")
    assert result.returncode == 2 and "two reports" in result.stderr


def test_decode_notices_a_file_that_shrinks_while_it_prints(tmp_path):
    capture = write_many_streams(tmp_path / "a.pcap", 20_000)
    with subprocess.Popen([PROGRAM, "decode", capture], stdout=subprocess.PIPE,
                          stderr=subprocess.PIPE, text=True) as process:
        process.stdout.readline()
        os.truncate(capture, 24)
        assert "shrank" in process.communicate()[1] and process.returncode == 2


def test_a_path_fails_on_an_empty_point(tmp_path):
    (tmp_path / "empty.pcap").write_bytes(HEALTHY.read_bytes()[:24])
    assert alarms(report("path", HEALTHY, tmp_path / "empty.pcap")) == {"no-rdma-traffic"}


def test_an_empty_policy_is_mentioned():
    assert "sets nothing" in run(HEALTHY, "-p", "/dev/stdin", input="\n").stderr


def test_json_holds_no_terminal_control():
    text = run("\u009b2J.pcap", "-f", "json").stdout
    assert "\u009b" not in text and json.loads(text)["captures"][0]["path"] == "\u009b2J.pcap"


@pytest.mark.parametrize("dialect", ["nokiapcap", "rh6_1pcap", "suse6_3pcap"])
def test_pcaps_with_longer_records_read_as_the_plain_one(tmp_path, dialect):
    subprocess.run(["editcap", "-F", dialect, LIGHT_LOSS, tmp_path / "a.pcap"], check=True)
    assert report(tmp_path / "a.pcap")["totals"] == report(LIGHT_LOSS)["totals"]


@pytest.mark.parametrize("first", [99, 109, 114])
def test_a_late_start_invents_no_duplicate_lid(tmp_path, first):
    whole, = SUBNET.glob("05c-link-failure-without-sm-node01.*")
    subprocess.run(["editcap", "-r", whole, tmp_path / "a", f"{first}-99999"], check=True)
    assert "duplicate-lid" not in alarms(report(tmp_path / "a"))


def test_trap_259_has_its_fields_after_a_short_key():
    frame, = (each for each in decoded(ROOT / "testdata" / "constructed" / "trap-259.pcap.gz")
              if "rdma.notice.sl" in each)
    assert [frame[f"rdma.notice.{name}"] for name in ("sl", "src_qp", "sgid")] == [
        5, 0x111111, "fe80::1"]


def test_pieces_on_interfaces_of_their_own_read_as_the_whole(tmp_path):
    subprocess.run(["editcap", "-c", "100", STORM, tmp_path / "piece.pcap"], check=True)
    subprocess.run(["mergecap", "-I", "none", "-w", tmp_path / "all", *tmp_path.glob("piece*")],
                   check=True)
    joined, whole = report(tmp_path / "all"), report(STORM)
    assert (len(joined["streams"]), joined["totals"]) == (len(whole["streams"]), whole["totals"])


def test_an_xdr_link_is_not_given_an_older_speed(tmp_path):
    """libibmad has LinkSpeedExtActive2 at bits 449 and 450 of PortInfo, where 2 is XDR."""
    data = bytearray(gzip.decompress((SUBNET / "01-bringup.pcap.gz").read_bytes()))
    for header in re.finditer(rb"\x01\x81\x01\x81.{12}\x00\x15", bytes(data), re.S):
        data[header.start() + 64 + 56] |= 0x40
    (tmp_path / "xdr.pcap").write_bytes(data)
    assert "XDR" in run("subnet", tmp_path / "xdr.pcap", "--no-crc", "-v").stdout
    assert "XDR" not in run("subnet", SUBNET / "01-bringup.pcap.gz", "-v").stdout
