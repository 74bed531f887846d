"""Storage commands in simulated traffic, where each delay is known."""
import csv
import io
import json
import random
import struct

import pytest
from conftest import alarms, decoded, findings_of, report, run
from storage_traffic import (ADDRESSES, INITIATOR, MS, S, TARGET, US, Path, Queue, TcpQueue,
                             exchange, in_turn, nfs3_getattr, nvme_command, nvme_completion,
                             nvme_io, rpc_call, rpc_over_rdma, rpc_reply, words)

TAPS = pytest.mark.parametrize("tap", [0.0, 0.4, 1.0], ids=["initiator", "between", "target"])
AT_INITIATOR = {"where": "host", "hosts": [ADDRESSES[INITIATOR]]}
AT_TARGET = {"where": "host", "hosts": [ADDRESSES[TARGET]]}
IN_NETWORK = {"where": "network", "hosts": list(ADDRESSES)}


@pytest.fixture
def file(tmp_path):
    return tmp_path / "storage.pcap"


def commands(capture):
    result = run("commands", capture, "--format", "json")
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout)["commands"]


def storage_rules(entry):
    return {finding["rule"] for finding in entry["findings"] if "storage" in finding["rule"]}


def load(path, count, depth=1, odd=lambda number: {}, **usual):
    """`depth` workers, each of which reuses one identifier."""
    queue = Queue(path)
    return path.run(*(
        in_turn([nvme_io(queue, worker, **{**usual, **odd(number)})
                 for number in range(worker, count, depth)]) for worker in range(depth)))


def about(nanoseconds, within=0.02):
    return pytest.approx(nanoseconds / S, rel=within, abs=20e-6)


@TAPS
@pytest.mark.parametrize("kind, crossings", [("read", 2), ("write", 4)])
def test_each_party_is_charged_its_own_delay(file, tap, kind, crossings):
    fetch = 7 * MS if kind == "write" else 0
    path = load(Path(one_way=3 * MS, tap=tap), 10, kind=kind, size=16384, disk=11 * MS,
                data={"delay": fetch})
    [storage] = report(path.write(file))["storage"]
    assert (storage["protocol"], storage["initiator"], storage["target"]) == ("nvme", *ADDRESSES)
    assert (storage["commands"], storage["failed"], storage["unanswered"]) == (10, 0, 0)
    assert storage["target_s"] == about(10 * 11 * MS)
    assert storage["network_s"] == about(10 * crossings * 3 * MS)
    assert storage["initiator_s"] == about(10 * fetch)
    assert storage["latency_max_s"] == about(max(path.latencies))


@TAPS
@pytest.mark.parametrize("fault, culprit, cause", [
    ({"disk": 300 * MS}, AT_TARGET, None),
    ({"kind": "write", "data": {"delay": 300 * MS}}, AT_INITIATOR, None),
    ({"command": {"not_ready": True, "wait": 170 * MS}}, AT_TARGET, "receiver-not-ready"),
    ({"completion": {"not_ready": True, "wait": 170 * MS}}, AT_INITIATOR, "receiver-not-ready"),
    ({"kind": "write", "data": {"lost_at": 0.7, "wait": 270 * MS}}, IN_NETWORK, "ack-timeout"),
], ids=["disk", "fetch", "target-rnr", "initiator-rnr", "lost-data"])
def test_one_slow_command_names_who_held_it(file, tap, fault, culprit, cause):
    path = load(Path(tap=tap), 30, odd=lambda number: fault if number == 12 else {})
    entry = report(path.write(file))
    [slow] = findings_of(entry, "storage-slow")
    assert (slow["culprit"], slow["evidence"]["commands"]) == (culprit, 1)
    assert slow["evidence"]["latency_max_s"] == about(max(path.latencies))
    causes = {entry["findings"][index]["rule"] for index in slow["caused_by"]}
    assert cause in causes if cause else causes == set()


@pytest.mark.parametrize("tap, message",
                         [(0.0, "command"), (1.0, "completion"), (0.0, "completion")])
def test_a_lost_send_is_the_networks_time(file, tap, message):
    fault = {message: {"lost_at": 0.5, "wait": 270 * MS}}
    path = load(Path(tap=tap), 30, odd=lambda number: fault if number == 12 else {})
    entry = report(path.write(file))
    assert entry["storage"][0]["commands"] == 30
    assert entry["storage"][0]["loss_s"] == about(270 * MS)
    assert findings_of(entry, "storage-slow")[0]["culprit"] == IN_NETWORK


def test_loss_beside_a_slow_disk_is_not_its_cause(file):
    fault = {"command": {"lost_at": 0.5, "wait": 20 * MS}}
    path = load(Path(), 10, disk=200 * MS, odd=lambda number: fault if number == 3 else {})
    entry = report(path.write(file))
    [slow] = findings_of(entry, "storage-slow")
    assert "ack-timeout" in alarms(entry)
    assert (slow["culprit"], slow["caused_by"]) == (AT_TARGET, [])


def test_a_hold_as_long_as_the_retry_timer_may_be_a_lost_completion(file):
    lost = {"lost_at": 0.5, "wait": 270 * MS}
    faults = {3: {"command": lost}, 8: {"completion": lost}, 12: {"completion": lost}}
    path = load(Path(), 20, kind="write", odd=lambda number: faults.get(number, {}))
    [slow] = findings_of(report(path.write(file)), "storage-slow")
    assert slow["culprit"] != AT_TARGET


@TAPS
@pytest.mark.parametrize("kind", ["read", "write"])
def test_waiting_for_a_full_link_is_not_the_disks_time(file, tap, kind):
    path = load(Path(tap=tap, packet_time=MS), 96, depth=16, kind=kind, size=32768, disk=2 * MS)
    entry = report(path.write(file, snap=160))
    assert entry["storage"][0]["target_s"] < 0.1 * entry["storage"][0]["network_s"]
    assert entry["storage"][0]["latency_max_s"] <= 1.05 * max(path.latencies) / S
    assert findings_of(entry, "storage-slow")[0]["culprit"] == IN_NETWORK


@TAPS
@pytest.mark.parametrize("quick_acks", [True, False], ids=["quick-acks", "acks-with-data"])
def test_on_iwarp_a_delay_that_sets_in_is_the_networks(file, tap, quick_acks):
    queue = TcpQueue(Path(tap=tap), quick_acks)
    queue.path.run(in_turn(nfs3_getattr(queue, xid) for xid in range(5)))
    # From every tap, each way is longer than the 60 ms for which TCP may hold back an ACK.
    queue.path.set_delay(80 * MS)
    queue.path.run(in_turn(nfs3_getattr(queue, xid) for xid in range(5, 25)))
    entry = report(queue.path.write(file))
    assert entry["storage"][0]["commands"] == 25
    assert entry["storage"][0]["network_s"] == about(20 * 160 * MS, within=0.1)
    assert findings_of(entry, "storage-slow")[0]["culprit"] == IN_NETWORK


@pytest.mark.parametrize("fault, rule, culprit", [
    ({"disk": 300 * MS}, "storage-slow", AT_TARGET),
    ({"command": {"lost_at": 0.5, "wait": 300 * MS}}, "storage-slow", IN_NETWORK),
    ({"disk": None}, "storage-stall", AT_TARGET)], ids=["disk", "loss", "stall"])
def test_faults_on_iwarp(file, fault, rule, culprit):
    queue = TcpQueue(Path())
    queue.path.run(in_turn(nvme_io(queue, n, **fault if n == 5 else {}) for n in range(9)))
    [finding] = findings_of(report(queue.path.idle_until(3 * S).write(file)), rule)
    assert (finding["culprit"], finding["evidence"]["commands"]) == (culprit, 1)


def together(paths):
    """What a mirror of all these paths sees."""
    whole = Path()
    whole.frames = [frame for path in paths for frame in path.frames]
    return whole


@pytest.mark.parametrize("fault, rule", [({"disk": 300 * MS}, "storage-slow"),
                                         ({"disk": None}, "storage-stall"),
                                         ({"status": 0x281}, "storage-error")])
def test_one_bad_target_of_many_initiators_is_one_incident(file, fault, rule):
    bad = [load(Path(ends=(host, 2)), 5, odd=lambda number: fault if number == 4 else {})
           for host in range(11, 17)]
    together([*bad, load(Path(ends=(11, 3)), 5)]).idle_until(3 * S).write(file)
    entry = report(file)
    [finding] = entry["findings"]
    assert (finding["rule"], finding["culprit"]) == (rule, AT_TARGET)
    assert (finding["evidence"]["commands"], len(finding["cases"])) == (6, 6)
    assert len(entry["storage"]) == 7 and "10.0.0.3" not in finding["hosts"]
    if rule == "storage-slow":
        assert finding["evidence"]["target_s"] == about(6 * 300 * MS)


def test_commands_that_a_bad_link_delays_take_its_culprit(file):
    lost = {"command": {"lost_at": 0.9, "wait": 270 * MS}}
    paths = [load(Path(tap=0.5, ends=(initiator, target)), 60,
                  odd=lambda number, bad=target == 2: lost if bad and number % 10 == 5 else {})
             for initiator in range(11, 15) for target in range(2, 6)]
    entry = report(together(paths).write(file, snap=160))
    [slow] = findings_of(entry, "storage-slow")
    assert slow["culprit"] == {"where": "network", "hosts": [ADDRESSES[TARGET]]}
    assert "Also at fault" not in run(file).stdout


def test_outliers_below_100_ms_stand_out_only_among_quick_commands(file):
    def odd(number):
        return {"disk": 30 * MS} if number % 50 == 7 else {}
    [slow] = findings_of(report(load(Path(), 200, 4, odd).write(file)), "storage-slow")
    assert (slow["evidence"]["commands"], slow["culprit"]) == (4, AT_TARGET)
    assert report(load(Path(), 200, 4, odd, disk=5 * MS).write(file))["findings"] == []


def test_the_policy_sets_what_is_slow(file, tmp_path):
    capture = load(Path(), 5, disk=40 * MS).write(file)
    policy = tmp_path / "policy.toml"
    policy.write_text("[rules.storage-slow]\nmin_latency_s = 0.04\n")
    assert storage_rules(report(capture)) == set()
    assert storage_rules(report(capture, "--policy", policy)) == {"storage-slow"}


def test_percentiles_and_queue_depth(file):
    path = load(Path(), 400, depth=4, odd=lambda number: {"disk": (number + 1) * 10 * US})
    [storage] = report(path.write(file, snap=160))["storage"]
    [reads] = storage["operations"]
    latencies = sorted(path.latencies)
    assert (reads["operation"], reads["commands"], reads["bytes"]) == ("Read", 400, 400 * 4096)
    for key, rank in (("latency_median_s", 200), ("latency_p90_s", 360), ("latency_p99_s", 396)):
        assert reads[key] == about(latencies[rank - 1], within=0.05)
    assert storage["queue_depth_max"] == 4
    assert storage["queue_depth_mean"] == pytest.approx(4, rel=0.02)


def test_time_out_of_credits(file):
    queue = Queue(Path())
    queue.path.run(nfs3_getattr(queue, 1, credits=2))
    queue.path.run(nfs3_getattr(queue, 2, hold=30 * MS, credits=2),
                   nfs3_getattr(queue, 3, hold=50 * MS, credits=2))
    [storage] = report(queue.path.write(file))["storage"]
    assert (storage["credits"], storage["out_of_credits_s"]) == (2, about(30 * MS))


@TAPS
def test_a_target_that_acknowledges_and_never_answers_has_stalled(file, tap):
    path = load(Path(tap=tap), 12, depth=3, odd=lambda number: {"disk": None} if number > 8 else {})
    entry = report(path.write(file))
    assert storage_rules(entry) == set()
    assert "3 commands were still unanswered" in entry["all_clear"]
    entry = report(path.idle_until(4 * S).write(file))
    [stall] = findings_of(entry, "storage-stall")
    assert (stall["severity"], stall["culprit"]) == ("error", AT_TARGET)
    assert (entry["storage"][0]["commands"], entry["storage"][0]["unanswered"]) == (9, 3)
    assert "for 4 s from" in run(file).stdout.splitlines()[2]
    assert sum("rdma.storage.unanswered" in frame for frame in decoded(file)) == 3


def test_a_target_that_cannot_be_reached_is_not_blamed_for_its_disks(file):
    path = Path()
    queue = Queue(path)
    path.run(nvme_io(queue, 1))
    read = nvme_command(2, 2, 4096)
    for retry in range(8):
        path.put(INITIATOR, 0, (1 + retry) * S // 2, 4, queue.psn[INITIATOR], read)
    entry = report(path.write(file))
    [stall] = findings_of(entry, "storage-stall")
    assert "no-response" in {entry["findings"][index]["rule"] for index in stall["caused_by"]}
    assert "disk" not in stall["advice"]


def test_event_requests_and_idle_queues_are_no_stall_but_keep_alives_are(file):
    queue = Queue(Path())
    keep_alive = nvme_command(0x18, 2, namespace=0)
    queue.path.run(in_turn([exchange(queue, nvme_command(0x0C, 1, namespace=0), None),
                            exchange(queue, keep_alive, nvme_completion(2, queue=0))]))
    entry = report(queue.path.idle_until(100 * S).write(file))
    assert entry["findings"] == []
    assert [entry["storage"][0][key] for key in ("commands", "unanswered", "open")] == [1, 0, 1]
    queue.path.run(exchange(queue, keep_alive, None))
    [stall] = findings_of(report(queue.path.write(file)), "storage-stall")
    assert "1 command (Keep Alive)" in stall["summary"]


def test_errors_are_given_in_words_and_routine_ones_raise_nothing(file):
    path = load(Path(), 10, odd=lambda number: {"status": 0x281} if number in (4, 6) else {})
    admin, nfs = Queue(path, 1), Queue(path, 2)
    path.run(exchange(admin, nvme_command(0x06, 1, namespace=0), nvme_completion(1, 0x4002, 0)),
             in_turn(nfs3_getattr(nfs, xid, status) for xid, status in enumerate((2, 0, 70))))
    entry = report(path.write(file))
    assert [(each["protocol"], each["failed"], each["failed_routinely"])
            for each in entry["storage"]] == [("nvme", 3, 1), ("nfs", 2, 1)]
    assert {(each["evidence"]["status"], each["evidence"]["commands"]) for each in entry["findings"]
            } == {("unrecovered read error (0x281)", 2), ("stale file handle (STALE)", 1)}
    assert [each["culprit"] for each in entry["findings"]] == [AT_TARGET] * 2


@pytest.mark.parametrize("seed", range(12))
def test_what_the_capture_misses_is_never_failed_slow_or_stalled(file, seed):
    """Identifiers are reused after long pauses, so that a wrong match would look slow."""
    chance = random.Random(seed)
    path = Path(tap=seed % 2)
    queue = Queue(path)
    for _ in range(40):
        path.now += 3 * S
        path.run(*(nvme_io(queue, worker, chance.choice(["read", "write"]), 8192)
                   for worker in range(1 + seed % 3)))
    burst = range(start := chance.randrange(20, 150), start + 7 + seed)
    last = len(path.frames) - 4
    path.idle_until(path.now + 5 * S).write(
        file, 160, lambda number: number > last or (number not in burst and chance.random() > 0.1))
    entry = report(file)
    assert storage_rules(entry) == set()
    assert len(path.latencies) / 2 < entry["storage"][0]["commands"] < len(path.latencies)
    assert entry["storage"][0]["latency_max_s"] < 2 * max(path.latencies) / S


def test_one_direction_alone_leaves_commands_unknown(file):
    path = load(Path(), 3000).idle_until(9 * S)
    path.frames = [frame for frame in path.frames if frame[2][29] != 2]
    entry = report(path.write(file, snap=160))
    [storage] = entry["storage"]
    assert [storage[key] for key in ("commands", "unanswered", "unknown")] == [0, 0, 3000]
    assert storage_rules(entry) == set()
    assert "storage-stall" in {check["rule"] for check in entry["inconclusive"]}


def test_a_status_that_is_cut_off_is_unknown_and_asks_for_a_longer_snap_length(file):
    queue = Queue(Path())
    queue.path.run(in_turn(nfs3_getattr(queue, xid, 5, hold=S) for xid in range(4)))
    entry = report(queue.path.write(file, snap=108))
    assert (entry["storage"][0]["unknown"], storage_rules(entry)) == (4, set())
    assert any("snap length" in check["reason"] for check in entry["inconclusive"]
               if check["rule"] == "storage-error")


def test_queues_that_share_identifiers_are_kept_apart(file):
    path = Path()
    queues = [Queue(path, number) for number in range(6)]
    path.run(*(in_turn([nvme_io(queue, 1, disk=(1 + queue.number) * MS) for _ in range(5)])
               for queue in queues))
    rows = commands(path.write(file))
    assert sorted(round(row["target_s"] * 1000) for row in rows) == sorted([1, 2, 3, 4, 5, 6] * 5)


def test_calls_and_replies_that_travel_in_chunks(file):
    queue = Queue(Path())
    call = rpc_call(9, 3, 7, words(4, 7, 0, 0, 5000))

    def long_call():
        chunks = words(1, 0, 0x51, len(call), 0, 0x1000, 0, 0, 1, 1, 0x52, 512, 0, 0x9000)
        yield queue.send(INITIATOR, rpc_over_rdma(9, b"", chunks=chunks))
        yield queue.read((0x1000, 0x51), call)
        queue.send(TARGET, rpc_reply(9, words(28)), (0x9000, 0x52))
        used = words(0, 0, 1, 1, 0x52, 28, 0, 0x9000)
        yield queue.send(TARGET, rpc_over_rdma(9, b"", chunks=used))

    [row] = commands(queue.path.run(long_call()).write(file))
    assert (row["operation"], row["bytes"]) == ("WRITE", 5000)
    assert row["status"] == "no space left (NOSPC)"


@pytest.mark.parametrize("service, body, status", [
    (1, words(70), "stale file handle (STALE)"), (2, words(8, 77, 0), "success"),
    (3, words(48, 0x9E3779B9, 0x7F4A7C15), "encrypted")])
def test_kerberos_does_not_turn_a_length_into_an_error(file, service, body, status):
    queue = Queue(Path())
    call = rpc_call(1, 3, 1, words(12, 77, 4, 7), credential=words(6, 20, 1, 0, 77, service, 0))
    queue.path.run(exchange(queue, rpc_over_rdma(1, call), rpc_over_rdma(1, rpc_reply(1, body))))
    assert [row["status"] for row in commands(queue.path.write(file))] == [status]


@pytest.mark.parametrize("protocol, message", [
    ("smb-direct", struct.pack("<HHHHIII", 0x100, 0x100, 0, 255, 1364, 8192, 1 << 20)),
    ("smb-direct", struct.pack("<HHHHIII4x", 255, 1, 0, 0, 0, 24, 64) + b"\xfeSMB" + bytes(60)),
    ("iser", b"\x14" + bytes(27) + b"\x01\xc1" + bytes(46)),
    ("lustre", struct.pack("<IHBBI", 0x0BE91B91, 0x12, 0xD0, 1, 64) + bytes(52)),
    ("lustre", struct.pack(">IHBBI", 0x0BE91B91, 0x12, 0xD1, 1, 64) + bytes(52)),
], ids=["smb-negotiate", "smb-data", "iser", "lustre", "lustre-big-endian"])
def test_other_protocols_are_only_named(file, protocol, message):
    queue = Queue(Path())
    queue.path.run(in_turn(exchange(queue, message, bytes(16), hold=3 * S) for _ in range(3)))
    entry = report(queue.path.write(file))
    assert entry["other_storage"] == [{"protocol": protocol, "hosts": list(ADDRESSES)}]
    assert "storage" not in entry and entry["findings"] == []


def test_other_sends_of_64_and_16_bytes_are_not_storage(file):
    chance = random.Random(1)
    path = Path()
    fillers = [chance.randbytes(64) for _ in range(100)] + [bytes([n]) * 64 for n in (0, 1, 0x40)]
    path.run(*(exchange(Queue(path, number), filler, filler[:16])
               for number, filler in enumerate(fillers)))
    assert not {"storage", "other_storage"} & set(report(path.write(file)))
    result = run("commands", file, "--format", "json")
    assert json.loads(result.stdout) == {"commands": []} and "no NVMe-oF or NFS" in result.stderr


def test_every_format_of_commands_has_the_same_rows(file):
    path = load(Path(), 6, depth=2, odd=lambda number: {"disk": None} if number == 5 else {})
    rows = commands(path.write(file))
    assert [row["status"] for row in rows] == ["success"] * 5 + ["unanswered"]
    assert [row["latency_s"] for row in rows[:5]] == [about(each) for each in path.latencies]
    table = list(csv.DictReader(io.StringIO(run("commands", file, "--format", "csv").stdout)))
    assert [list(row) for row in table] == [list(row) for row in rows]
    lines = run("commands", file).stdout.splitlines()[1:]
    assert ([int(row["first_frame"]) for row in table] == [row["first_frame"] for row in rows]
            == [int(line.split()[0]) for line in lines])


@pytest.mark.parametrize("kind", ["read", "write"])
def test_fields_link_command_data_and_completion(tmp_path, kind):
    capture = load(Path(), 6, depth=3, kind=kind, size=12288).write(tmp_path / f"{kind}.pcap")
    frames = decoded(capture)
    assert all(("rdma.storage.part" in frame) == (frame["rdma.bth.opcode"] != 17)
               for frame in frames)
    for row in commands(capture):
        command, completion = frames[row["first_frame"] - 1], frames[row["last_frame"] - 1]
        data = [frame for frame in frames if frame.get("rdma.storage.part") == "data"
                and frame["rdma.storage.command_in"] == command["frame"]]
        assert len(data) == (3 if kind == "read" else 4)
        assert data[0]["rdma.reth.va"] >> 24 & 0xFF == command["rdma.storage.id"]
        assert command["rdma.storage.data_in"] == data[0]["frame"]
        assert command["rdma.storage.completion_in"] == completion["frame"]
        assert completion["rdma.storage.command_in"] == command["frame"]
        assert completion["rdma.storage.latency"] == pytest.approx(row["latency_s"])
