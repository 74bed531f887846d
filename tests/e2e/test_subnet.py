"""`rdmascope subnet` against what infiniband-diags saw of the same fabrics."""
import gzip
import json
import shutil
import subprocess

import pytest
from conftest import ROOT, alarms, findings_of, report, run

DATA = ROOT / "testdata" / "subnet"
TRUTH = json.loads((DATA / "truth.json").read_text())["scenarios"]
FAILOVER = json.loads((DATA / "failover" / "truth.json").read_text())
LINK_FAILURE = DATA / "captures" / "02-link-failure.pcap.gz"

# The manager's link had carried no sign of these changes yet.
UNSEEN = {("04a-duplicate-lid-repaired", "duplicate"), ("04c-invalid-lid", "invalid"),
          ("05c-link-failure-without-sm", "after")}
ALARMS = {
    "02-link-failure": {"link-down"},
    "04a-duplicate-lid-repaired": {"duplicate-lid"},
    "04b-duplicate-lid-persists": {"duplicate-lid"},
    "04c-invalid-lid": {"invalid-lid"},
    "05a-sm-failover-mgmt02": {"sm-lost", "sm-handover"},
    "05b-sm-stops": {"sm-lost"},
    "05c-link-failure-without-sm-node01": {"sm-lost", "link-down", "unreachable-lid"},
    "05d-sm-handover-mgmt01": {"sm-handover"},
    "05d-sm-handover-mgmt02": {"sm-handover"},
    "06-host-unreachable": {"link-down", "unreachable-lid"},
    "07a-diagnostics-node01": {"port-errors"},
    "09-spine-fails": {"link-down", "unreachable-lid"},
    "10-leaf-fails": {"link-down", "unreachable-lid"},
    "11-ring": {"link-down"},
    "12-bad-tables": {"routing-loop", "unreachable-lid"},
}


def capture(name):
    return DATA / "captures" / f"{name}.pcap.gz"


def snapshots():
    for name, scenario in TRUTH.items():
        events = [event for event in scenario["events"] if event["kind"] == "snapshot"]
        for file in scenario["captures"]:
            for event, snapshot in zip(events, scenario["snapshots"]):
                frame = event["frames_before"][file["file"].split("/")[1]]
                if file["link_of"].startswith("mgmt") and (name, snapshot["label"]) not in UNSEEN:
                    yield pytest.param(file, frame, snapshot,
                                       id=f"{file['file']}-{snapshot['label']}")


def lids(node):
    return list(range(node["lid"], node["lid"] + 2 ** node["lmc"]))


def unordered(links):
    return sorted(sorted([(a, a_port), (b, b_port)]) for a, a_port, b, b_port in links)


@pytest.mark.parametrize("file, frame, snapshot", snapshots())
def test_the_subnet_equals_each_snapshot(file, frame, snapshot):
    subnet = report("subnet", DATA / file["file"], "--at", frame)["subnet"]
    nodes = {node["name"]: node for node in snapshot["nodes"]}
    guid = {name: node["guid"] for name, node in nodes.items()}
    links = [(guid[x["a"]], x["a_port"], guid[x["b"]], x["b_port"]) for x in snapshot["links"]]
    found_links = subnet["links"]
    is_standby = file["link_of"] == "mgmt02" and snapshot["sm"]["lid"] != nodes["mgmt02"]["lid"]

    if not file["includes_local_mads"]:
        # An adapter is never asked for its GUID over its own link.
        own = nodes.pop(file["link_of"])
        [local] = subnet["unidentified_nodes"]
        assert local["lids"] == ([] if is_standby else lids(own))
        if local["runs_manager"]:
            # The simulator numbers an adapter's port after its node.
            assert local["port_guid"] in (None, f"{int(own['guid'], 16) + 1:#018x}")
        assert local["runs_manager"] or not file["link_of"].startswith("mgmt")
        found_links += [(own["guid"], *link) for link in local["links"]]
    assert sorted((n["guid"], n["description"], n["type"], n["lids"]) for n in subnet["nodes"]) == \
        sorted((n["guid"], n["description"], n["type"], lids(n)) for n in nodes.values())
    assert unordered(found_links) == unordered(links)
    # A standby neither writes nor reads tables.
    tables = {} if is_standby else {guid[name]: lft for name, lft in snapshot["lfts"].items()}
    assert subnet["lfts"] == tables


@pytest.mark.parametrize("path", sorted((DATA / "captures").iterdir()), ids=lambda path: path.name)
def test_each_capture_raises_its_own_alarms_and_no_others(path):
    assert alarms(report(path)) == ALARMS.get(path.name.split(".")[0], set())


@pytest.mark.parametrize("name", ["02-link-failure", "06-host-unreachable", "11-ring"])
def test_table_changes_equal_the_differences_between_snapshots(name):
    guid = {node["name"]: node["guid"] for node in TRUTH[name]["snapshots"][0]["nodes"]}
    expected = [(guid[x["switch"]], x["lid"], x["old_port"], x["new_port"])
                for step in TRUTH[name]["changes"] for x in step["lft_changes"]]
    found = [(x["switch"], x["lid"], x["from_port"], x["to_port"])
             for x in report("subnet", capture(name))["subnet"]["lft_changes"]]
    assert sorted(found, key=str) == sorted(expected, key=str)


@pytest.mark.parametrize("name, rule, words", [
    ("02-link-failure", "link-down",
     ["leaf1 (LID 10) port 19", "spine1 (LID 2) port 1", "up again"]),
    ("02-link-failure", "reroute", ["LIDs 2 and 7 moved from port 19 to port 20", "65.3 ms"]),
    ("04a-duplicate-lid-repaired", "duplicate-lid",
     ["node02", "held LID 7", "node04 HCA-1 got LID 9"]),
    ("04b-duplicate-lid-persists", "duplicate-lid", ["hold LID 7", "Nothing has corrected"]),
    ("04c-invalid-lid", "invalid-lid", ["node04", "0xc001", "multicast", "LID 9"]),
    ("05a-sm-failover-mgmt02", "sm-lost", ["(LID 1)", "(LID 4) took over"]),
    ("05b-sm-stops", "sm-lost", ["(LID 1)", "stopped sweeping", "No other took over"]),
    ("05c-link-failure-without-sm-node01", "unreachable-lid", ["port 19, which is down"]),
    ("05d-sm-handover-mgmt01", "sm-handover", ["(LID 1) → mgmt02", "in good order"]),
    ("06-host-unreachable", "unreachable-lid", ["node02", "leaf2 (LID 13) port 1"]),
    ("07a-diagnostics-node01", "port-errors", ["port 19", "1,200 to 1,750", "45 to 61"]),
    ("09-spine-fails", "link-down", ["spine1 (LID 2)", "Every link"]),
    ("10-leaf-fails", "unreachable-lid", ["LIDs 4, 7, 9 and 13 are cut off"]),
    ("12-bad-tables", "routing-loop", ["LID 7", "leaf1 port 19 → spine1 port 2 → leaf1"]),
])
def test_the_diagnosis_names_what_happened(name, rule, words):
    finding = findings_of(report(capture(name)), rule)[0]
    text = f"{finding['subject']} {finding['summary']}"
    assert [word for word in words if word not in text] == []


def test_pings_are_counted_by_who_answered():
    text = " ".join(run(capture("07b-ibping")).stdout.split())
    assert "LID 7 answered 3 of 3 ibping requests from LID 6" in text
    assert "LID 9 answered 0 of 2 ibping requests" in text


@pytest.mark.parametrize("verdict, rule, cause, words", [
    ("sm-reroute", "outage", "link-down", "LID 7 moved from port 19 to port 20"),
    ("self-healed", "outage", "sm-lost", "SHIELD"),
    ("none", "no-response", "sm-lost", "no failover took place"),
])
def test_the_three_failovers_read_differently(verdict, rule, cause, words):
    truth = FAILOVER[verdict]
    entry = report(DATA / "failover" / truth["file"])
    [finding] = findings_of(entry, rule)
    assert finding["evidence"]["failover"] == verdict
    assert finding["evidence"]["packets_lost"] == truth["packets_lost"]
    assert words in finding["summary"] and "node02" in finding["subject"]
    assert cause in {entry["findings"][index]["rule"] for index in finding["caused_by"]}
    if truth["outage_s"]:
        assert finding["time_lost_s"] == pytest.approx(truth["outage_s"], abs=0.001)


def test_reordering_by_adaptive_routing_is_not_loss():
    truth = FAILOVER["adaptive-routing"]
    entry = report(DATA / "failover" / truth["file"])
    assert entry["totals"]["reordered_packets"] == truth["reordered_packets"]
    assert entry["totals"]["retransmitted_packets"] == 0 and not alarms(entry)


@pytest.mark.parametrize("path, options, ports, end", [
    # The first is what ibtracert printed on this fabric.
    (LINK_FAILURE, ["6,7"], [1, 19, 3, 1], "delivered"),
    (LINK_FAILURE, ["node01,node02", "--at", 1628], [1, 20, 3, 1], "delivered"),
    (LINK_FAILURE, ["6,7", "--at", 1000], [1, 19], "dead-port"),
    (LINK_FAILURE, ["6,7", "--at", 530], [1], "unknown"),
    (LINK_FAILURE, ["leaf1,5"], [], "no-entry"),
    (capture("12-bad-tables"), ["6,7"], [1, 19, 2], "loop"),
    (capture("12-bad-tables"), ["4,9"], [1, 1], "wrong-node"),
])
def test_a_route_is_traced_hop_by_hop(path, options, ports, end):
    route = report("subnet", path, "--route", *options)["subnet"]["route"]
    assert ([hop["from"]["port"] for hop in route["hops"]], route["end"]) == (ports, end)
    assert run("subnet", path, "--route", *options).stdout.startswith("Route from")


@pytest.mark.parametrize("name", ["leaf1", "10", "0xa", "0x0002c90300a00010"])
def test_a_switch_goes_by_any_of_its_names(name):
    text = run("subnet", LINK_FAILURE, "--switch", name).stdout
    rows = [line.split() for line in text.splitlines()]
    assert ["7", "19", "node02", "HCA-1", "spine1"] in rows and ["1561", "7", "19", "20"] in rows


@pytest.mark.parametrize("options, message", [
    (["--switch", "leaf7"], "the nearest is 'leaf"),
    (["--switch", "node01"], "is not a switch"),
    (["--route", "6"], "both ends"),
    (["--route", "99,7"], "no node with LID or GUID 99"),
])
def test_a_bad_name_is_explained(options, message):
    result = run("subnet", LINK_FAILURE, *options)
    assert result.returncode == 2 and message in result.stderr


def test_the_timeline_is_in_order():
    events = report("subnet", LINK_FAILURE)["subnet"]["events"]
    told = [event["kind"] for event in events
            if event["kind"] in ("link-down", "link-up", "reroute")]
    assert told == ["link-down", "reroute", "link-up", "reroute"]


@pytest.mark.skipif(not shutil.which("dot"), reason="Graphviz is absent")
def test_graphviz_draws_a_hostile_name_as_text(tmp_path):
    data = gzip.decompress(capture("06-host-unreachable").read_bytes())
    path = tmp_path / "named.pcap"
    path.write_bytes(data.replace(b"node01 HCA-1", rb'"];x[\N&lt;' + b"\\"))
    graph = run("subnet", path, "--no-crc", "--format", "dot").stdout
    drawn = json.loads(subprocess.run(["dot", "-Tjson"], input=graph, text=True,
                                      capture_output=True, check=True).stdout)
    texts = {step.get("text") for node in drawn["objects"] for step in node["_ldraw_"]}
    assert '"];x[\\N&lt;\\' in texts
    assert len(drawn["objects"]) == 10
    assert [edge.get("style") for edge in drawn["edges"]].count("dashed") == 1


def test_an_unreadable_capture_is_in_every_output(tmp_path):
    result = run("subnet", "nope", "--json", "-", "--junit", "r.xml", "-o", "g.dot", cwd=tmp_path)
    entry, = json.loads(result.stdout)["captures"]
    assert result.returncode == 2 and entry.keys() == {"path", "error"} and entry["path"] == "nope"
    for text in (result.stderr, (tmp_path / "r.xml").read_text(), (tmp_path / "g.dot").read_text()):
        assert entry["error"] in text


def test_an_entry_that_was_not_seen_is_not_a_table_that_was_not_seen():
    verdict = run("subnet", capture("01-bringup"), "--route", "6,999").stdout.splitlines()[-1]
    assert "leaf1" in verdict and verdict.endswith("but not its entry for LID 999.")


@pytest.mark.parametrize("name", ["g.dot", "g.gv"])
def test_a_graph_is_chosen_by_its_extension(tmp_path, name):
    run("subnet", capture("01-bringup"), "-o", tmp_path / name)
    graph = (tmp_path / name).read_text()
    assert graph.startswith("graph subnet {") and "leaf1" in graph
