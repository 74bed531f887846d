"""Installing, the profile, and what a user does in the GUI, for which sharkd stands in."""
import csv
import random
import re
import subprocess

from conftest import BUILD, LAB, ROOT, decoded, report
from plugin_support import Tshark, ask_sharkd, needs_plugin, tshark

pytestmark = needs_plugin

PROFILE = ROOT / "plugin" / "profile"


def test_install_plugin_makes_tshark_load_it_and_keeps_an_edited_profile():
    user = Tshark(None)
    user.put(BUILD / "lib" / "rdmascope.so", "build/lib/rdmascope.so")
    for source in (ROOT / "scripts" / "install-plugin", *(ROOT / "plugin").glob("*.lua"),
                   *PROFILE.iterdir()):
        user.put(source, source.relative_to(ROOT))
    result = user.run("scripts/install-plugin", "build")
    assert result.returncode == 0, result.stderr
    capture = LAB / "loss-single.sender.pcap"
    rules = user.fields(capture, ["frame.coloring_rule.name"], "-C", "RDMA", "--color",
                        "-Y", "rdma.aeth.nak_code")
    assert rules and all(rule == ["RDMA: NAK"] for rule in rules)

    edited = user.home / ".config/wireshark/profiles/RDMA/colorfilters"
    edited.write_text("# mine\n")
    assert "Kept your" in user.run("scripts/install-plugin", "build").stdout
    assert edited.read_text() == "# mine\n"


def test_every_filter_in_the_profile_compiles():
    def rows(name):
        return list(csv.reader((PROFILE / name).read_text().splitlines()))

    filters = [line.split("@")[2] for line in (PROFILE / "colorfilters").read_text().splitlines()]
    filters += [row[2] for row in rows("dfilter_buttons")]
    filters += [text for row in rows("io_graphs") for text in (row[2], row[6]) if text]
    filters += re.findall(r"%Cus:([^:]+)", (PROFILE / "preferences").read_text())
    assert tshark().frames(LAB / "rc-atomic.sender.pcap", " || ".join(f"({f})" for f in filters))


def test_frames_in_any_order_a_reload_and_a_second_file():
    fields = ["rdma.stream", "rdma.analysis.acked_in", "rdma.analysis.retransmission_of",
              "rdma.finding"]
    requests, expected = [], []
    for name in ("loss-single.sender.pcap", "rnr.sender.pcap", "loss-single.sender.pcap"):
        requests.append({"method": "load", "params": {"file": str(tshark().put(LAB / name))}})
        expected.append(None)
        for line in random.Random(len(requests)).choices(decoded(LAB / name), k=60):
            requests.append({"method": "frame", "params": {"frame": line["frame"], "proto": True}})
            expected.append({f"{field} == {value}" for field in fields if field in line
                             for value in as_list(line[field])})
    for answer, wanted in zip(ask_sharkd(requests), expected):
        if wanted is not None:
            shown = filters_in(answer["tree"])
            assert {text for text in shown if text.split()[0] in fields} == wanted


def test_the_dialogs_tables_fill_each_time_that_they_are_asked_for():
    capture = LAB / "loss-storm.sender.pcap"
    tap = {"method": "tap", "params": {"tap0": "nstat:rdma,streams", "tap1": "nstat:rdma,findings"}}
    _, first, second = ask_sharkd(
        [{"method": "load", "params": {"file": str(tshark().put(capture))}}, tap, tap])
    assert first == second
    rows = {table["tap"]: table["tables"][0]["i"] for table in first["taps"]}
    entry = report(capture)
    assert [row[6] for row in rows["nstat:rdma,streams"]] == \
        [stream["packets"] for stream in entry["streams"]]
    assert [(row[2], row[-1]) for row in rows["nstat:rdma,findings"]] == \
        [(finding["rule"], finding["filter"]) for finding in entry["findings"]]


def test_a_dialogs_cells_suit_the_formats_of_their_columns():
    # Under another name tshark prints the dialogs' own tables, with printf as the GUI does.
    capture = LAB / "loss-storm.sender.pcap"
    result = tshark().run("bash", "-c", 'exec -a wireshark tshark "$@"', "-", "-2", "-q",
                          "-r", tshark().put(capture), "-z", "rdma,streams", "-z", "rdma,findings")
    assert result.returncode == 0, result.stderr
    assert f"|{report(capture)['streams'][0]['packets']} |" in result.stdout
    assert "1 |error |retransmission-storm |" in result.stdout


def test_the_findings_dialog_fills_for_an_unrelated_capture(tmp_path):
    handshake = tmp_path / "handshake.pcap"
    subprocess.run(["editcap", "-r", LAB / "loss-single.sender.pcap", handshake, "1-8"], check=True)
    _, answer = ask_sharkd([{"method": "load", "params": {"file": str(tshark().put(handshake))}},
                            {"method": "tap", "params": {"tap0": "nstat:rdma,findings"}}])
    assert [row[2] for row in answer["taps"][0]["tables"][0]["i"]] == ["no-rdma-traffic"]


def test_the_packet_that_was_lost_is_marked_and_a_naks_reason_is_given_once():
    # The switch dropped PSN 1021 once.
    capture = LAB / "loss-single.sender.pcap"
    sendings = [line["frame"] for line in decoded(capture)
                if line.get("rdma.bth.psn") == 1021 and "rdma.payload_length" in line]
    assert tshark().frames(capture, "rdma.expert.resent_later") == sendings[:1]
    lines = tshark().read(capture, "-2").splitlines()
    assert f"[Had to be resent in #{sendings[1]}]" in lines[sendings[0] - 1]
    assert [line.lower().count("psn sequence error") for line in lines if "[NAK" in line] == [1]


def as_list(value):
    return value if isinstance(value, list) else [value]


def filters_in(nodes):
    for node in nodes:
        if "f" in node:
            yield node["f"]
        yield from filters_in(node.get("n", []))
