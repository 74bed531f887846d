"""`job` on simulated NCCL jobs, whose truth is the simulator's own, and on a real ring."""
import json
import os
import re
import struct
import subprocess
from dataclasses import replace

import jsonschema
import pytest

from conftest import (LAB, PROGRAM, PUBLIC, ROOT, alarms, decoded, findings_of, needs_public,
                      report, run)
from job_sweep import outcome, run_case, scenario_of
from lockstep_simulator import Plan, plan_of, textbook_plan_of
from nccl_simulator import Job, Scenario
from plugin_support import needs_plugin, tshark

SCHEMA = json.loads((ROOT / "schema" / "report.schema.json").read_text())
SMALL = Scenario(collectives=5, slice_bytes=4096, gbps=2)
EVERY_HOST = [0, 1, 2, 3]


def simulate(folder, **changes):
    job = Job(replace(SMALL, **changes))
    return job, job.write_captures(folder)


def entry_of(folder, *options, **changes):
    return report("job", *simulate(folder, **changes)[1], *options)


def doubts(entry, rule):
    return [each["reason"] for each in entry["inconclusive"] if each["rule"] == rule]


@pytest.mark.parametrize("seed", range(30))
def test_a_seeded_job_never_blames_the_wrong_host(seed, tmp_path):
    scenario = scenario_of(seed, largest=8)
    result = run_case(scenario, tmp_path)[0]
    captured = scenario.captured is None or scenario.culprit in scenario.captured
    assert result in (("right", "narrowed") if captured else ("right", "narrowed", "deferred"))


@pytest.mark.parametrize("seed", [*range(40), 4097])
def test_nor_does_a_job_of_the_other_simulator(seed, tmp_path):
    assert run_case(plan_of(seed), tmp_path)[0] != "wrong"


@pytest.mark.parametrize("seed", range(30))
def test_nor_does_a_textbook_job(seed, tmp_path):
    assert run_case(textbook_plan_of(seed), tmp_path)[0] != "wrong"


HARD_CASES = {
    "ends with calls ahead": Plan(posting="always", compute=50_000, jitter=0.05, window=(0.2, 1)),
    "the same with cut records": Plan(posting="always", depth=8, snap=74, window=(0.2, 1)),
    "missed packets": Plan(hosts=8, posting="step", compute=50_000, packets=1, missed=0.03),
    "positions are no ranks": Plan(shape="pairwise", hosts=5, shuffled=True, snap=96, culprit=1,
                                   fault="slow-host"),
    "a slow host is called ahead": Plan(hosts=8, posting="always", fault="slow-host", culprit=3),
    "many peers that call ahead": Plan(shape="pairwise", hosts=8, posting="always", culprit=3,
                                       fault="slow-host"),
    "ACKs that fit several QPs": plan_of(3104),
    "one buffer": Plan(buffers="one", posting="always", fault="slow-host", culprit=2),
    "a dead host's peer is reached later": Plan(
        hosts=7, posting="step", packets=1, reaction=20, fault="dead", culprit=5, stop_at=0.8,
        captured=list(range(7))),
    "all data was called for before the capture": plan_of(5268),
    "data begins where another buffer ends": plan_of(6418),
    "cut records and drops": plan_of(5378),
    "cut records on QPs that cannot be paired": plan_of(5178),
    "two slow NICs are one host": plan_of(5574),
    "a slow host with calls ahead finishes": plan_of(3143),
    "a leaf's own capture": plan_of(5107),
    "a stop just before others compute": plan_of(5766),
    "a stop in a pairwise exchange": plan_of(6445),
    "a stop despite drops": plan_of(5421),
    "a dead host's ACKs are lost": plan_of(5112),
    "most of a small tree's paths are slow": plan_of(7011),
    "a slow link beside one captured peer": textbook_plan_of(1443),
    "a delay as long as the computing": textbook_plan_of(49),
    "captures that end far apart": textbook_plan_of(652),
    "a tree that computes at each step": textbook_plan_of(58),
    "skewed jitter in four collectives": textbook_plan_of(291),
    "a finished job with cut records and calls ahead": textbook_plan_of(85),
    "it sends first to a peer whose input came late": scenario_of(50421),
    "twice as slow, in a double tree": scenario_of(50226),
    "twice as slow, in a ring with cut records": scenario_of(50346),
    "others' data still arrives when it sends": scenario_of(50418),
    "slow at each step, with one peer in view": scenario_of(50057),
    "slow at each step, by less than three steps": scenario_of(50384),
    "bursts queue behind a long link": scenario_of(50913),
    "a healthy rank that always ends a round last": scenario_of(50595),
    "a healthy root that computes after its leaves": textbook_plan_of(51189),
    "a healthy root that calls long before it sends": textbook_plan_of(51375),
    "a rank that waits for another of its host": plan_of(50159),
    "the two measures name different hosts": plan_of(50996),
    "a missed packet makes its neighbour seem as late": plan_of(91088),
    "one path of an all-to-all always meets a queue": scenario_of(91116),
}


@pytest.mark.parametrize("name", HARD_CASES)
def test_a_hard_case_gets_the_simulators_own_verdict(name, tmp_path):
    assert run_case(HARD_CASES[name], tmp_path)[0] == "right"


@pytest.mark.parametrize("plan", [
    plan_of(3124), plan_of(5110), plan_of(5497), plan_of(5705), plan_of(6030), plan_of(6491),
    plan_of(8152), plan_of(8593), plan_of(9024), plan_of(9330), plan_of(20032), plan_of(40048),
    plan_of(40177), textbook_plan_of(131), textbook_plan_of(496), textbook_plan_of(1143),
    textbook_plan_of(1885), textbook_plan_of(2109), textbook_plan_of(3775), textbook_plan_of(20051),
    textbook_plan_of(40075),
], ids=lambda plan: f"{plan.fault}-{plan.seed}")
def test_a_host_that_only_seems_at_fault_is_not_named(plan, tmp_path):
    assert run_case(plan, tmp_path)[0] != "wrong"


def test_links_whose_acks_are_mispaired_make_no_slow_host(tmp_path):
    scenario = replace(scenario_of(594, largest=12), fault="none", jitter=0.3, collectives=4)
    assert run_case(scenario, tmp_path)[0] == "right"


@pytest.mark.parametrize("seed, changes", [
    (50046, {}), (70489, {"captured": [1, 4]}), (70178, {"captured": [1, 3]})])
def test_a_leaf_that_computes_beside_one_peer_in_view_is_not_named(seed, changes, tmp_path):
    assert run_case(replace(scenario_of(seed), **changes), tmp_path)[0] != "wrong"


@pytest.mark.parametrize("scenario, node", [
    (replace(scenario_of(71953), captured=[0, 5]), 1), (scenario_of(90123), 45)])
def test_a_queue_at_a_node_out_of_view_asks_for_its_capture(scenario, node, tmp_path):
    result, entry = run_case(scenario, tmp_path)
    assert result == "right" and scenario.fault == "none"
    assert f"capture on {scenario.address(node)} next" in doubts(entry, "job-straggler")[0]


def test_the_host_to_ping_is_the_one_in_every_silent_pair(tmp_path):
    scenario = scenario_of(91182)
    [silence] = findings_of(run_case(scenario, tmp_path)[1], "no-response")
    assert silence["advice"].startswith(f"Ping {scenario.address(scenario.culprit)} ")


def test_a_queue_at_a_trees_root_is_no_slow_link(tmp_path):
    assert run_case(replace(scenario_of(30175), fault="none"), tmp_path)[0] == "right"


@pytest.mark.parametrize("seed", [50334, 50539, 50682])
def test_a_rank_that_waits_at_a_barrier_for_one_out_of_view_is_not_named(seed, tmp_path):
    assert run_case(textbook_plan_of(seed), tmp_path)[0] == "deferred"


@pytest.mark.parametrize("seed", [50665, 50648, 51065])
def test_the_first_finding_of_a_hung_job_names_the_host_that_is_cut_off(seed, tmp_path):
    scenario = scenario_of(seed)
    first = run_case(scenario, tmp_path)[1]["findings"][0]
    assert first["rule"] in ("no-response", "unanswered-requests")
    assert sorted(first["culprit"]["hosts"]) == scenario.addresses(scenario.culprit)


@pytest.mark.parametrize("changes", [
    {"hosts": 4, "culprit": 3, "captured": [1, 2]},
    {"shape": "all-to-all", "slices": 1, "hosts": 8, "culprit": 4, "captured": [0, 5, 6]}])
def test_a_slow_neighbour_that_was_not_captured_is_the_host_to_capture_next(changes, tmp_path):
    changes = {"severity": 2, "collectives": 8, **changes}
    entry = entry_of(tmp_path, fault="slow-host", **changes)
    assert entry["job"]["capture_next"] == [SMALL.address(changes["culprit"])]
    assert (entry["health"], entry["job"]["collective_count"]) == ("unproven", 8)
    assert entry_of(tmp_path, **changes)["health"] == "healthy"


@pytest.mark.parametrize("shape, expected", [("ring", "narrowed"), ("double-tree", "right")])
def test_a_slow_link_shows_where_transfers_take_only_microseconds(shape, expected, tmp_path):
    scenario = Scenario(shape=shape, hosts=6, channels=2, gbps=200, slice_bytes=32768, slices=10,
                        compute=200, latency=1, fault="slow-link", culprit=3, severity=4,
                        captured=list(range(6)))
    assert run_case(scenario, tmp_path)[0] == expected
    assert run_case(replace(scenario, fault="none"), tmp_path)[0] == "right"


def test_a_leafs_cost_leaves_out_the_computing_that_its_peers_hide(tmp_path):
    entry = entry_of(tmp_path, shape="tree", hosts=8, calls_ahead=True, fault="slow-host",
                     culprit=6, captured=[0, 1, 3, 6], compute=20_000, collectives=8, jitter=0.01)
    [late] = findings_of(entry, "job-straggler")
    assert late["evidence"]["usual_s"] == pytest.approx(0.01, rel=0.1)


def test_a_capture_that_was_given_is_not_asked_for(tmp_path):
    [hang] = findings_of(run_case(scenario_of(50532), tmp_path)[1], "job-hang")
    assert len(hang["culprit"]["hosts"]) == 2 and hang["evidence"]["capture_next"] == []


def test_a_dead_host_that_nothing_tests_is_named_as_stopped(tmp_path):
    assert run_case(plan_of(5104), tmp_path)[0] == "as stopped"


@pytest.mark.parametrize("seed", [1020, 1035, 1134, 1175, 1193, 1213, 1317, 1417, 1444, 2271,
                                  20010])
def test_few_collectives_queues_and_broken_messages(seed, tmp_path):
    assert run_case(scenario_of(seed), tmp_path)[0] == "right"


@pytest.mark.parametrize("barrier", [False, True])
@pytest.mark.parametrize("ring_steps", [1, 10])
@pytest.mark.parametrize("posting", ["step", "entry", "always"])
def test_a_slow_host_is_named_by_its_pace(barrier, ring_steps, posting, tmp_path):
    plan = Plan(hosts=7, barrier=barrier, ring_steps=ring_steps, posting=posting, jitter=0.05,
                collectives=10, culprit=2, severity=0.6)
    assert run_case(plan, tmp_path)[0] == "right"
    result, entry = run_case(replace(plan, fault="slow-host"), tmp_path)
    assert result == "right"
    assert findings_of(entry, "job-straggler")[0]["evidence"]["usual_s"] == pytest.approx(
        plan.severity * plan.compute * 1e-6, rel=0.25)


@pytest.mark.parametrize("seed, expected", [(43, "right"), (149, "right"), (184, "right"),
                                            (311, "narrowed"), (362, "right"), (374, "right")])
def test_seeds_with_queues_or_mispaired_acks(seed, expected, tmp_path):
    assert run_case(scenario_of(seed, largest=16), tmp_path)[0] == expected


def test_a_small_tree_is_healthy_from_each_host_and_from_all(tmp_path):
    job, paths = simulate(tmp_path, shape="double-tree", hosts=3, slices=1, collectives=2,
                          compute=500_000, jitter=0.01, captured=[0, 1, 2])
    entry = report("job", *paths)
    assert entry["job"]["edges"] == [[0, 2], [1, 2], [2, 0], [2, 1]]
    assert (entry["job"]["shape"], entry["job"]["collective_count"]) == ("tree", 2)
    assert [each["health"] for each in (entry, *map(report, paths))] == ["healthy"] * 4


def test_the_capture_of_a_trees_root_does_not_blame_its_only_child(tmp_path):
    entry = entry_of(tmp_path, shape="double-tree", hosts=8, fault="slow-host", culprit=5,
                     captured=[0])
    assert not alarms(entry) and "10.0.0.5" in entry["job"]["hosts_not_in_view"]


@pytest.mark.parametrize("fault, rule", [("slow-host", "job-straggler"), ("stopped", "job-hang")])
def test_a_host_that_only_waits_is_told_the_culprit(fault, rule, tmp_path):
    (tmp_path / "hosts").write_text("10.0.0.1 first\n10.0.0.4 fourth\n")
    entry = entry_of(tmp_path, "--host", "first", "--hosts-file", tmp_path / "hosts", hosts=6,
                     fault=fault, culprit=3, captured=list(range(6)))
    [finding] = findings_of(entry, rule)
    assert finding["subject"] == "rank 3 on fourth (10.0.0.4)" and entry["health"] == "faulty"
    assert [(host["name"], host["rank"]) for host in entry["hosts"]] == [("first", 0)]


@pytest.mark.parametrize("changes", [
    {"layout": 0, "collectives": 7}, {"layout": 2, "qps": 2},
    {"layout": 3, "qps": 2, "split_on_qps": True, "adaptive_routing": True},
    {"channels": 2, "nics": 2}, {"nics": 2, "merged_nics": True}, {"ranks_per_host": 8},
    {"shape": "tree", "hosts": 7}, {"shape": "double-tree", "hosts": 8, "channels": 2},
    {"shape": "all-to-all", "hosts": 5},
    {"snap": 128, "window": (0.3, 1), "missed": 0.01}], ids=str)
def test_ranks_hosts_and_edges_are_the_simulators(changes, tmp_path):
    job, paths = simulate(tmp_path, **changes)
    s, entry = job.s, report(*paths)
    found = entry["job"]
    assert found["ranks"] == [{"rank": s.rank(host), "hosts": s.addresses(host)}
                              for host in range(s.hosts)]
    assert found["edges"] == job.edges
    assert found["shape"] == s.shape.removeprefix("double-")
    assert found["immediate"] == ("big-endian" if s.layout == 3 else "little-endian")
    assert found["nccl_versions"].startswith(["2.12", "2.20", "2.24", "2.30"][s.layout])
    assert not alarms(entry) and not found["ranks_are_positions"]
    if not s.missed:
        each = sum(hop.per_collective for hop in job.connections) * s.slice_bytes
        assert [one["bytes"] for one in found["collectives"]] == [each] * s.collectives
    assert {host["address"]: host["rank"] for host in entry["hosts"]}[s.address(2)] == s.rank(2)


@pytest.mark.parametrize("snap", [74, 96])
def test_cut_records_give_positions_and_still_the_host(snap, tmp_path):
    entry = entry_of(tmp_path, snap=snap, fault="slow-host", culprit=2)
    assert entry["job"]["ranks_are_positions"] and len(entry["job"]["edges"]) == 4
    assert any("only positions" in line for line in entry["overview"])
    [finding] = findings_of(entry, "job-straggler")
    assert finding["culprit"] == {"where": "host", "hosts": ["10.0.0.3"]}
    assert finding["evidence"]["rank"] is None


def test_clocks_are_aligned_within_their_stated_error_and_packets_count_once(tmp_path):
    job, paths = simulate(tmp_path, captured=EVERY_HOST, compute=200_000)
    merged = tmp_path / "merged.pcapng"
    entry = report("job", *paths, "--merged", merged)
    jsonschema.validate(entry, {"$ref": "#/$defs/capture", "$defs": SCHEMA["$defs"]})
    assert entry["totals"]["rdma_packets"] == len(job.packets)
    assert entry["totals"]["duplicated_packets"] == entry["totals"]["retransmitted_packets"] == 0
    for view, (offset, drift) in zip(entry["views"], job.clocks):
        # The first frames are a few milliseconds into the job, by when the clocks have drifted.
        error = abs(view["clock_offset_s"] - (offset - job.clocks[0][0]))
        assert error <= view["clock_error_s"] + 2e-6 < 2e-5
        assert view["clock_drift_ppm"] == pytest.approx((drift - job.clocks[0][1]) * 1e6, abs=1)
    again = report(merged)
    assert (again["totals"], again["job"]["edges"]) == (entry["totals"], entry["job"]["edges"])


def test_a_straggler_costs_what_it_was_late_by(tmp_path):
    entry = entry_of(tmp_path, fault="slow-host", culprit=1, severity=0.5, jitter=0.005)
    [finding] = findings_of(entry, "job-straggler")
    assert (finding["evidence"]["rank"], finding["evidence"]["times"]) == (1, 4)
    assert finding["time_lost_s"] == pytest.approx(4 * 0.5 * SMALL.compute * 1e-6, rel=0.1)
    waiting = {(edge["from"], edge["to"]): edge for edge in entry["job"]["waiting"]}
    assert waiting[1, 2]["late_sender_s"] > 0.003 > 10 * waiting[1, 2]["late_receiver_s"]
    assert waiting[0, 1]["late_receiver_s"] > 0.003 > 10 * waiting[0, 1]["late_sender_s"]


@pytest.mark.parametrize("shape", ["ring", "tree", "all-to-all"])
@pytest.mark.parametrize("calls_ahead", [False, True])
@pytest.mark.parametrize("fault", ["slow-host", "stopped", "stuck-gpu"])
def test_a_hosts_fault_is_named_whether_or_not_receivers_call_ahead(shape, calls_ahead, fault,
                                                                    tmp_path):
    scenario = replace(SMALL, shape=shape, hosts=5, depth=8, calls_ahead=calls_ahead, fault=fault,
                       culprit=3)
    assert run_case(scenario, tmp_path)[0] == "right"


def test_a_dead_link_is_linked_to_the_transports_finding(tmp_path):
    job, paths = simulate(tmp_path, fault="dead", culprit=2, captured=EVERY_HOST)
    entry = report("job", *paths)
    assert outcome(job.s, entry) == "right"
    [hang] = findings_of(entry, "job-hang")
    assert "no-response" in {entry["findings"][cause]["rule"] for cause in hang["caused_by"]}


def test_a_capture_that_just_ends_is_no_hang_unless_it_is_known_to_have_gone_on(tmp_path):
    paths = simulate(tmp_path, fault="stopped", culprit=2, window=(0, 0.99999))[1]
    assert not alarms(report("job", *paths))
    [hang] = findings_of(report("job", *paths, "--silent-for", "30s"), "job-hang")
    assert hang["evidence"]["rank"] == 2


def test_captures_that_end_at_different_times_raise_nothing(tmp_path):
    (tmp_path / "short").mkdir()
    whole = simulate(tmp_path, hosts=6, captured=[0, 1])[1]
    short = simulate(tmp_path / "short", hosts=6, captured=[0, 1, 2, 3], window=(0, 0.5))[1]
    assert not alarms(report("job", *whole, *short[2:]))


def test_waits_that_leave_the_view_name_the_host_to_capture_next(tmp_path):
    entry = entry_of(tmp_path, hosts=8, fault="stopped", culprit=2, captured=[4, 5])
    [hang] = findings_of(entry, "job-hang")
    assert hang["culprit"] is None and hang["evidence"]["capture_next"] == ["10.0.0.4"]
    entry = entry_of(tmp_path, hosts=8, fault="slow-host", culprit=2, captured=[4, 5])
    assert not alarms(entry) and entry["health"] == "unproven"
    assert "capture on 10.0.0.4 next" in doubts(entry, "job-straggler")[0]
    assert entry["job"]["capture_next"] == ["10.0.0.4"]


def test_lateness_within_the_clocks_error_names_nobody(tmp_path):
    changes = {"fault": "slow-host", "culprit": 1, "latency": 300, "hosts": 4, "compute": 1000,
               "severity": 0.58, "shape": "all-to-all", "slices": 1, "jitter": 0.005,
               "collectives": 12}
    assert alarms(entry_of(tmp_path, **changes)) == {"job-straggler"}
    entry = entry_of(tmp_path, captured=EVERY_HOST, **changes)
    assert not alarms(entry)
    assert "error of the captures' clocks" in doubts(entry, "job-straggler")[0]


def test_two_jobs_in_one_capture_are_judged_apart(tmp_path):
    (tmp_path / "other").mkdir()
    first = simulate(tmp_path, collectives=9)[1]
    second = simulate(tmp_path / "other", subnet=1, seed=1, fault="stopped", culprit=3)[1]
    entry = report("analyze", "--join", *first, *second)
    assert [len(job["ranks"]) for job in [entry["job"], *entry["other_jobs"]]] == [4, 4]
    assert [each["culprit"]["hosts"] for each in findings_of(entry, "job-hang")] == [["10.4.0.4"]]


def altered(path, change):
    data, records, at = bytearray(path.read_bytes()), [], 24
    while at < len(data):
        length = struct.unpack_from("<I", data, at + 8)[0]
        records.append(memoryview(data)[at + 16:at + 16 + length])
        at += 16 + length
    for frame in records:
        if len(frame) > 69 and frame[42] in (10, 11):
            change(frame)
    path.write_bytes(data)
    return path


def other_payload(frame):
    if frame[42] == 10:
        frame[70:] = bytes(range(len(frame) - 70))


def other_stride(frame):
    if frame[42] == 10:
        struct.pack_into(">Q", frame, 54, struct.unpack_from(">Q", frame, 54)[0] // 8)


def counting_immediate(frame):
    if frame[42] == 11:
        frame[70:74] = b"\0" + bytes(frame[51:54])


@pytest.mark.parametrize("snap, change", [(160, other_payload), (74, other_stride),
                                          (74, counting_immediate)])
def test_credits_and_writes_of_another_protocol_are_no_job(snap, change, tmp_path):
    assert "job" not in report(altered(simulate(tmp_path, snap=snap)[1][0], change))


def test_no_recording_holds_a_job():
    output = run(LAB, ROOT / "testdata" / "constructed", "-f", "json").stdout
    entries = json.loads(output)["captures"]
    assert len(entries) > 100 and [each["path"] for each in entries if "job" in each] == []


def test_decode_shows_records_and_links_them_with_their_data(tmp_path):
    frames = decoded(simulate(tmp_path, layout=2, fault="stopped", culprit=2)[1][0])
    records = [frame for frame in frames if frame.get("rdma.nccl.rank") == 2]
    assert [frame["rdma.nccl.index"] for frame in records] == list(range(1, len(records) + 1))
    served = [frame for frame in records if "rdma.nccl.no_data" not in frame]
    assert 0 < len(served) < len(records)
    for record in served:
        data = frames[record["rdma.nccl.data_in"] - 1]
        assert data["rdma.reth.va"] == record["rdma.nccl.buffer"]
        assert data["rdma.reth.rkey"] == record["rdma.nccl.rkey"]
        assert data["rdma.nccl.cts_in"] == record["frame"]


@needs_plugin
def test_wireshark_shows_the_same_and_can_filter_on_a_finding(tmp_path):
    [path] = simulate(tmp_path, fault="slow-host", culprit=2)[1]
    names = ["rdma.nccl.rank", "rdma.nccl.index", "rdma.nccl.data_in", "rdma.nccl.cts_in"]
    expected = [[str(frame.get(name, "")) for name in names] for frame in decoded(path)]
    assert tshark().fields(path, names, "-2") == expected
    assert all(any(column) for column in zip(*expected))
    [finding] = findings_of(report(path), "job-straggler")
    late = tshark().fields(path, ["rdma.nccl.rank"], "-2", "-Y",
                           f"{finding['filter']} && rdma.nccl.cts && rdma.nccl.wait > 0.0005")
    assert ["2"] in late


def test_an_unreadable_capture_does_not_stop_the_others(tmp_path):
    paths = simulate(tmp_path, fault="slow-host", culprit=1, captured=EVERY_HOST)[1]
    paths[3].write_text("not a capture")
    result = run("job", tmp_path, "-f", "json")
    entry, failed = json.loads(result.stdout)["captures"]
    assert (result.returncode, failed["path"]) == (2, str(paths[3])) and failed["error"]
    assert findings_of(entry, "job-straggler")[0]["evidence"]["rank"] == 1
    assert "same capture" in run("job", paths[0], paths[0]).stderr
    before = paths[1].read_bytes()
    assert run("job", tmp_path, "--merged", paths[1]).returncode == 2
    assert paths[1].read_bytes() == before


def test_the_slurm_script_captures_on_each_node(tmp_path):
    simulate(tmp_path, fault="slow-host", culprit=1, captured=EVERY_HOST)
    stand_ins = {"squeue": "echo 4", "tcpdump": f'cat "{tmp_path}/$SLURMD_NODENAME.pcap"',
                 "srun": 'while [ "${1#--}" != "$1" ]; do shift; done\n'
                         'for n in 0 1 2 3; do SLURMD_NODENAME=gpu00$n "$@"; done'}
    for name, body in stand_ins.items():
        (tmp_path / name).write_text(f"#!/bin/sh\n{body}\n")
        (tmp_path / name).chmod(0o755)
    result = subprocess.run(
        [ROOT / "examples/slurm/capture-job.sh", "7", "mlx5_0", "5", tmp_path / "out"], text=True,
        env={**os.environ, "PATH": f"{tmp_path}:{os.environ['PATH']}", "RDMASCOPE": str(PROGRAM)},
        capture_output=True)
    assert "Rank 1 on 10.0.0.2 was late" in " ".join(result.stdout.split()), result.stderr
    assert len(list(tmp_path.glob("out/job-7.*/*"))) == 5


@needs_public
def test_a_real_ring_agrees_with_nccls_own_logs():
    logs = sorted(PUBLIC.parent.glob("public-extra/nccl-ring-node*.log"))
    texts = [log.read_text() for log in logs]
    ranks = [{"rank": int(re.search(r"rank (\d+) nranks", text)[1]),
              "hosts": [re.search(r"OOB eth0:([\d.]+)", text)[1]]} for text in texts]
    edges = sorted([int(own), int(after)] for text in texts
                   for own, after in re.findall(r"Ring 00 : \d+ -> (\d+) -> (\d+)", text))
    captures = sorted(PUBLIC.parent.glob("public*/rocev2-rxe-nccl-ring-node*.pcap"))
    entry = report("job", *captures, *(word for log in logs for word in ("--log", log)))
    assert (len(captures), entry["job"]["ranks"], entry["job"]["edges"]) == (3, ranks, edges)
    assert entry["health"] == "healthy" and entry["job"]["collective_count"] == 2
    assert entry["host_names"]["172.30.0.25"] == "node0"
    for capture in captures:
        assert report(capture)["health"] == "healthy"
        assert report("job", *set(captures) - {capture})["health"] == "healthy"


@needs_public
def test_no_other_public_capture_holds_a_job():
    output = run(PUBLIC, PUBLIC.parent / "public-extra", "-f", "json").stdout
    found = [each["path"] for each in json.loads(output)["captures"] if "job" in each]
    assert len(found) >= 3 and all("nccl" in path for path in found)
