"""`annotate` keeps the capture, and with the Lua file stock tshark says what the plugin says.

A few captures are compared; RDMASCOPE_ALL_CAPTURES=1 compares all the recorded ones.
"""
import functools
import gzip
import json
import os
import re
import shutil
import struct
import subprocess
from decimal import Decimal

import pytest
from conftest import BUILD, LAB, ROOT, decoded, report, run
from plugin_support import Tshark, ask_sharkd, needs_plugin, stock, tshark

pytestmark = pytest.mark.skipif(not shutil.which("tshark"), reason="tshark is not installed")

LUA = ROOT / "plugin" / "rdmascope_annotations.lua"
TAG = "[rdmascope] "
SAMPLE = [LAB / name for name in (
    "loss-single.sender.pcap", "corrupt-payload.receiver.pcap", "duplicate.receiver.pcap",
    "rnr.sender.pcap", "rc-capture-drops.sender.pcap", "siw-terminate-write.sender.pcap")]
PAUSES = ROOT / "testdata" / "constructed" / "drops-despite-pauses.pcap.gz"
STORAGE = [ROOT / "testdata" / "storage" / "captures" / f"{name}.initiator.pcap.gz"
           for name in ("nvme-media-errors", "nvme-stall", "nfs3-slow-disk")]
SAMPLE += [PAUSES, PAUSES.with_name("trimmed.pcap.gz"), *STORAGE]
GROUPS = {"sample": SAMPLE}
if os.environ.get("RDMASCOPE_ALL_CAPTURES"):
    GROUPS = {folder.name: captures for folder in sorted((ROOT / "testdata").iterdir())
              if (captures := sorted(folder.glob("**/*.pcap*")))}
# The comments have these only where they are true or bad.
ONLY = {"rdma.bth.fecn": 1, "rdma.bth.becn": 1, "rdma.icrc.status": 0, "rdma.vcrc.status": 0}


def with_lua(build):
    user = Tshark(build)
    user.put(LUA, f".local/lib/wireshark/plugins/{LUA.name}")
    return user


@functools.cache
def desktop():
    """A Wireshark with the Lua file and no plugin."""
    return with_lua(None)


@functools.cache
def lua_fields():
    rows = (line.split("\t") for line in desktop().run("tshark", "-G", "fields").stdout.split("\n"))
    return {row[2]: row[3] for row in rows if row[0] == "F" and row[4] == "rdma"}


def annotate(capture, output):
    result = run("annotate", capture, "-o", output)
    assert result.returncode == 0, result.stderr
    return output


def layers(user, capture, names):
    selection = [word for name in names for word in ("-e", name)]
    return [packet["_source"]["layers"]
            for packet in json.loads(user.read(capture, "-T", "json", *selection))]


def selections(user, filters_of):
    """The frames that each filter selects in its capture, from one run of sharkd."""
    requests = []
    for number, (capture, filters) in enumerate(filters_of.items()):
        copy = user.put(capture, f"{number}-{capture.name}")
        requests.append({"method": "load", "params": {"file": str(copy)}})
        # sharkd remembers a filter's frames by its text, even once another file is loaded.
        requests += [{"method": "frames",
                      "params": {"filter": text + " " * number, "column0": "frame.number:0"}}
                     for text in filters]
    return [[row["num"] for row in answer]
            for request, answer in zip(requests, ask_sharkd(requests, user))
            if request["method"] == "frames"]


@needs_plugin
@pytest.mark.parametrize("group", GROUPS)
def test_each_findings_filter_selects_the_same_frames_as_with_the_plugin(group, tmp_path):
    originals, annotated = {}, {}
    for capture in GROUPS[group]:
        findings = [finding for finding in report(capture)["findings"] if finding["first_frame"]]
        assert findings or capture not in SAMPLE
        originals[capture] = ["rdma", *(finding["filter"] for finding in findings),
                              *(f"rdma.finding == {finding['id']}" for finding in findings)]
        annotated[annotate(capture, tmp_path / f"{capture.name}.pcapng")] = originals[capture]
    asked = [(capture.name, text) for capture, filters in originals.items() for text in filters]
    answers = list(zip(asked, selections(tshark(), originals), selections(desktop(), annotated)))
    assert [question for question, plugin, lua in answers if plugin != lua] == []
    assert [(name, text) for (name, text), plugin, _ in answers
            if not plugin and text != "rdma"] == []


@pytest.mark.parametrize("capture", [*SAMPLE[:4], PAUSES, STORAGE[0],
                                     LAB / "rc-all-ops-cm.sender.pcapng"],
                         ids=lambda path: path.name)
def test_the_lua_fields_have_the_values_that_decode_gives(capture, tmp_path):
    def number(text):
        return {"True": 1, "False": 0}.get(text) or Decimal(text)

    names = [name for name, kind in lua_fields().items()
             if kind != "FT_NONE" and not name.startswith("rdma.expert.")]
    frames = layers(desktop(), annotate(capture, tmp_path / "a.pcapng"), names)
    assert len(frames) == len(decoded(capture))
    for line, shown in zip(decoded(capture), frames):
        expected = {name: value if isinstance(value, list) else [value]
                    for name, value in line.items()
                    if name in names and ONLY.get(name, value) == value}
        actual = {name: [text if name == "rdma.finding.rule" else float(number(text))
                         for text in texts] for name, texts in shown.items()}
        assert actual == expected, f"frame {line['frame']}"


def test_the_lua_file_has_every_verdict_and_every_field_that_a_rule_filters_on():
    catalog = set(re.findall(r"`(rdma\.[\w.]+)`", run("fields", "--format", "markdown").stdout))
    in_rules = {name for source in (ROOT / "analyzer" / "rules").rglob("*.*")
                for name in re.findall(r"rdma\.[\w.]*\w", source.read_text())}
    wanted = {name for name in catalog if name.startswith("rdma.analysis.") or name in in_rules}
    assert {"rdma.analysis.gap", "rdma.stream", "rdma.cnp"} <= wanted
    assert wanted - set(lua_fields()) - {"rdma.lrh"} == set()


@needs_plugin
def test_the_lua_fields_have_the_plugins_names_titles_and_kinds_of_value():
    def described(user):
        rows = (line.split("\t") for line in user.run("tshark", "-G", "fields").stdout.split("\n"))
        # The width of a number does not show in a filter.
        return {(row[2], row[1], re.sub(r"\d+", "", row[3]))
                for row in rows if row[0] == "F" and row[4] == "rdma"}

    # The plugin has an expert item for each rule, where the Lua file has one for each severity.
    ours = {row for row in described(desktop()) if row[1] != "A finding of rdmascope"}
    assert len(ours) > 40
    assert ours - described(tshark()) == set()


def test_a_finding_reads_whole_with_the_lua_file_and_without(tmp_path):
    output = annotate(SAMPLE[0], tmp_path / "a.pcapng")
    finding = report(SAMPLE[0])["findings"][0]
    names = ["frame.comment", "rdma.finding", "rdma.expert.summary", "rdma.expert.fix",
             "rdma.expert.filter"]
    cited = next(frame for frame in layers(desktop(), output, names)
                 if frame.get("rdma.finding", [])[:1] == ["0"])
    assert desktop().frames(output, f"rdma.expert.{finding['severity']} && rdma.finding == 0")
    assert cited["rdma.expert.summary"][0].endswith(finding["summary"])
    assert (cited["rdma.expert.fix"][0], cited["rdma.expert.filter"][0]) == \
        (finding["advice"], finding["filter"])
    assert finding["summary"] in cited["frame.comment"][1]
    assert finding["summary"].encode() in output.read_bytes()[:4096]


@needs_plugin
def test_the_lua_file_steps_aside_for_the_plugin(tmp_path):
    output = annotate(SAMPLE[0], tmp_path / "a.pcapng")
    names = ["rdma.stream", "rdma.finding", "rdma.bth.psn"]
    assert with_lua(BUILD).fields(output, names, "-2") == tshark().fields(SAMPLE[0], names, "-2")


def test_frames_bytes_times_and_a_users_comments_stay_and_ours_are_not_doubled(tmp_path):
    mine = tmp_path / "mine.pcapng"
    subprocess.run(["editcap", "-a", "1:Set-up", "-a", "40:rdmascope: look here",
                    "--capture-comment", "Rack 7", SAMPLE[0], mine], check=True)
    once = annotate(mine, tmp_path / "once.pcapng")
    assert annotate(once, tmp_path / "twice.pcapng").read_bytes() == once.read_bytes()
    assert b"Rack 7" in once.read_bytes()
    comments = [frame.get("frame.comment", [])
                for frame in layers(stock(), once, ["frame.comment"])]
    assert comments[0] == ["Set-up"]
    assert comments[39][0] == "rdmascope: look here" and comments[39][1].startswith(TAG)

    from_pcap = annotate(SAMPLE[0], tmp_path / "from_pcap.pcapng")
    for output in (once, from_pcap, annotate(from_pcap, tmp_path / "again.pcapng")):
        assert output.read_bytes().count(TAG.encode()) == once.read_bytes().count(TAG.encode())
        back = tmp_path / "back.pcap"
        subprocess.run(["editcap", "-F", "pcap", output, back], check=True)
        assert back.read_bytes()[24:] == SAMPLE[0].read_bytes()[24:]


def block(order, kind, body):
    body += bytes(-len(body) % 4)
    length = struct.pack(order + "I", len(body) + 12)
    return struct.pack(order + "I", kind) + length + body + length


def option(order, code, value):
    return struct.pack(order + "HH", code, len(value)) + value + bytes(-len(value) % 4)


@pytest.mark.parametrize("order", "<>")
def test_blocks_that_we_do_not_read_stay_from_a_compressed_pipe_too(order, tmp_path):
    pause = bytes.fromhex("0180c2000001 020000000001 8808 0101 0008") + bytes(6) + b"\xff\xff"
    pause += bytes(60 - len(pause))
    section = block(order, 0x0a0d0d0a, struct.pack(order + "IHHq", 0x1a2b3c4d, 1, 0, -1))
    # Times are in picoseconds, which is finer than ours.
    interface = block(order, 1, struct.pack(order + "HHI", 1, 0, 0) + option(order, 9, b"\x0c"))
    names = block(order, 4, option(order, 1, bytes([192, 0, 2, 1]) + b"gpu01\0") + bytes(4))
    custom = block(order, 0xbad, struct.pack(order + "I", 32473) + b"site data")
    stamped = struct.pack(order + "5I", 0, 7, 123_456_789, 60, 60) + pause + \
        option(order, 2, struct.pack(order + "I", 1))
    simple = block(order, 3, struct.pack(order + "I", 60) + pause)
    statistics = block(order, 5, bytes(12) + option(order, 1, b"The end") + bytes(4))
    original = section + interface + names + custom + block(order, 6, stamped + bytes(4)) + \
        section + interface + simple + statistics

    result = run("annotate", "-", "-o", "-", input=gzip.compress(original), text=False)
    assert result.returncode == 0, result.stderr
    assert interface + names + custom in result.stdout and stamped in result.stdout
    assert result.stdout.endswith(statistics)
    output = tmp_path / "a.pcapng"
    output.write_bytes(result.stdout)
    assert desktop().frames(output, "rdma.pfc.priority == 3") == [2, 3]


@pytest.mark.parametrize("capture", [SAMPLE[0], LAB / "rc-all-ops-cm.sender.pcapng"],
                         ids=lambda path: path.suffix)
def test_a_damaged_capture_is_written_up_to_the_damage(capture, tmp_path):
    cut, output = tmp_path / "cut", tmp_path / "a.pcapng"
    cut.write_bytes(capture.read_bytes()[:30_001])
    result = run("annotate", cut, "-o", output)
    assert result.returncode == 0 and "ends inside" in result.stderr
    whole = report(output)
    assert whole["totals"]["frames"] == report(cut)["totals"]["frames"] > 0
    assert "capture-damaged" not in [finding["rule"] for finding in whole["findings"]]


def test_the_input_is_never_replaced(tmp_path):
    capture = shutil.copy(SAMPLE[0], tmp_path)
    assert run("annotate", capture, "-o", capture).returncode == 2
    assert (tmp_path / SAMPLE[0].name).read_bytes() == SAMPLE[0].read_bytes()
