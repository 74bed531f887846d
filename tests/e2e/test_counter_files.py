"""--counters and the counters command: each form of file, the lab's faults, and awkward input."""
import json
import struct

import jsonschema
import pytest
from conftest import LAB, LAB_TRUTH, ROOT, alarms, findings_of, report, run
from report_support import PCAP_HEADER, pcap_record

WRITTEN = ROOT / "testdata" / "counters" / "written"
LOSS = LAB / "loss-single.sender.pcap"
A, B = "192.0.2.1", "192.0.2.2"
RECORDED = {name: truth for name, truth in LAB_TRUTH.items()
            if "rxe_hw_counters" in truth.get("hosts", {}).get("sender", {})}
# What the fault that was injected leaves in rxe's counters. The other scenarios leave nothing.
SHOWN = {
    # With as many resends as gaps, a lost NAK looks like one that rxe did not count.
    **dict.fromkeys(["loss-single", "loss-light", "loss-ib-write-bw", "corrupt-payload",
                     "loss-nak", "reorder"], {"packet-loss"}),
    **dict.fromkeys(["loss-storm", "shared-queue-with-tcp"],
                    {"packet-loss", "ack-timeout"}),
    **dict.fromkeys(["loss-tail", "loss-ack", "loss-read-response", "link-outage",
                     "ibv-rc-pingpong"], {"ack-timeout"}),
    **dict.fromkeys(["blackhole-4791", "blackhole-4791-endless", "blackhole-4791-return",
                     "blackhole-mtu"], {"no-response", "ack-timeout"}),
    **dict.fromkeys(["rnr", "rnr-pipelined"], {"receiver-not-ready"}),
    "ud-qkey-mismatch": {"packet-loss"},
}


def link(device="mlx5_0/1", **counts):
    return f"link {device} " + "".join(f"{name} {count} " for name, count in counts.items()) + "\n"


@pytest.fixture
def files(tmp_path):
    """Saves two readings, and returns HOST=BEFORE,AFTER. With one, the first was all zeros."""
    def save(host, before=None, after=None, **rises):
        if rises:
            before, after = link(**dict.fromkeys(rises, 0)), link(**rises)
        paths = [tmp_path / f"{len(list(tmp_path.iterdir()))}.{when}" for when in "ba"]
        for path, text in zip(paths, (before, after)):
            path.write_text(text)
        return f"{host}={paths[0]},{paths[1]}"
    return save


def with_counters(capture, *hosts):
    return report(capture, *(word for host in hosts for word in ("--counters", host)))


def rises(entry):
    return {(each["id"], each["device"]): each["increase"]
            for host in entry["host_counters"] for each in host["counters"] if each["increase"]}


def checks(entry, rule):
    return [(each["observed"], each["agrees"]) for each in findings_of(entry, rule)[0]["counters"]]


@pytest.mark.parametrize("name", RECORDED)
def test_the_lab(name, files):
    hosts = []
    for role, address in (("sender", A), ("receiver", B)):
        truth = RECORDED[name]["hosts"][role]
        counts = {**truth["rxe_hw_counters"], **truth.get("port_counters", {})}
        hosts.append(files(address, link(**dict.fromkeys(counts, 40)),
                           link(**{key: 40 + count for key, count in counts.items()})))
    assert alarms(report("counters", *hosts)) == SHOWN.get(name, set())
    for capture in RECORDED[name]["files"]:
        entry = with_counters(LAB / capture, *hosts)
        for finding in entry["findings"]:
            for counter in finding["counters"]:
                role = "sender" if counter["address"] == A else "receiver"
                recorded = RECORDED[name]["hosts"][role]["rxe_hw_counters"]
                expected = recorded.get(counter["names"].get("rxe"))
                assert (counter["observed"], counter["agrees"]) == (
                    (None, None) if expected is None else (expected, True)), (capture, counter)
        # These losses happened before the receiver's tap, and left no trace there.
        hidden = ".receiver." in capture and name.startswith(("blackhole", "link-outage")) and \
            name != "blackhole-4791-return"
        unseen = {trouble["rule"] for trouble in entry["unseen_trouble"]}
        assert unseen == (SHOWN[name] if hidden or name == "ud-qkey-mismatch" else set()), capture
        assert not (unseen and entry["health"] == "healthy")


@pytest.mark.parametrize("form, expected, faults", [
    ("sonic", {("pauses-received", "Ethernet0"): 1233367, ("pauses-sent", "Ethernet4"): 2010,
               ("watchdog-storms", "Ethernet0"): 2, ("watchdog-drops", "Ethernet0"): 4821},
     {"pfc-storm"}),
    ("node-exporter", {("sequence-naks-received", "mlx5_0/1"): 7, ("cnps-sent", "mlx5_0/1"): 6,
                       ("pauses-received", "eth2"): 9}, {"packet-loss"}),
    ("rdma-exporter", {("out-of-sequence", "mlx5_0/1"): 3, ("packets-received", "mlx5_0/1"): 9000,
                       ("pauses-received", "mlx5_0/1"): 4, ("pauses-sent", "mlx5_0/1"): 6,
                       ("pause-time-received", "mlx5_0/1"): 90},
     {"packet-loss"}),
    ("irdma", {("sequence-naks-received", "irdma0/1"): 5, ("ack-timeouts", "irdma0/1"): 1,
               ("cnps-handled", "irdma0/1"): 8}, {"packet-loss", "ack-timeout"}),
    ("bnxt-re", {("packets-received", "bnxt_re0/1"): 500, ("ack-timeouts", "bnxt_re0/1"): 2,
                 ("no-receive-buffer", "bnxt_re0/1"): 4, ("cnps-sent", "bnxt_re0/1"): 3},
     {"ack-timeout", "receiver-not-ready"}),
    ("mlx5-ethtool", {("pauses-received", None): 20, ("pause-time-received", None): 1500,
                      ("pause-ends-received", None): 10}, set()),
])
def test_each_form(form, expected, faults):
    entry = report("counters", f"h={WRITTEN}/{form}.before.txt,{WRITTEN}/{form}.after.txt")
    assert rises(entry) == expected and alarms(entry) == faults
    assert entry["host_counters"][0]["notes"] == []


@pytest.mark.parametrize("form, counter", [
    ("==> hw_counters/lifespan <==\n10\n\n==> hw_counters/packet_seq_err <==\n{}\n",
     "sequence-naks-received"),
    ("ports/1/hw_counters/packet_seq_err {}\n", "sequence-naks-received"),
    ("packet_seq_err = {}\n", "sequence-naks-received"),
    ("# Port counters: Lid 6 port 1\nSymbolErrorCounter:..............{}\n", "symbol-errors"),
], ids=["head", "loop", "equals", "perfquery"])
def test_what_a_shell_makes_of_sysfs(files, form, counter):
    assert rises(report("counters", files(A, form.format(10), form.format(17)))) == {
        (counter, None): 7}


@pytest.mark.parametrize("failed, health", [(11, "healthy"), (12, "unproven")])
def test_a_failed_request_is_not_healthy_unless_it_was_only_flushed(files, failed, health):
    host = files(A, packet_seq_err=0, req_cqe_error=failed, req_cqe_flush_error=11)
    assert report("counters", host)["health"] == health


def test_rxe_does_not_count_every_nak(files):
    host = files(A, rcvd_seq_err=0, completer_retry_err=1)
    assert checks(with_counters(LOSS, host), "packet-loss")[1] == (0, None)


@pytest.mark.parametrize("inner", ["", "hw_counters", "ports/1/hw_counters",
                                   "mlx5_0/ports/1/hw_counters"])
def test_a_sysfs_folder_at_any_depth_compares_with_other_forms(tmp_path, inner):
    for name, count in (("before", 2), ("after", 9)):
        (tmp_path / name / inner).mkdir(parents=True)
        (tmp_path / name / inner / "packet_seq_err").write_text(f"{count}\n")
        (tmp_path / name / inner / "lifespan").write_text(f"{20 - count}\n")
    (tmp_path / "grep").write_text("./packet_seq_err:9\n./lifespan:10\n")
    (tmp_path / "json").write_text('$ rdma -j statistic\n[{"ifname":"mlx5_0","port":1,'
                                   '"packet_seq_err":9}]')
    for after in ("after", "grep", "json"):
        entry = report("counters", f"h={tmp_path}/before,{tmp_path}/{after}")
        assert list(rises(entry).values()) == [7] and entry["host_counters"][0]["notes"] == []


@pytest.mark.parametrize("name, before, after, check, note", [
    ("packet_seq_err", 5, 5, (0, False), ""),
    ("packet_seq_err", 2**32 - 2, 3, (5, True), "wrapped"),
    ("packet_seq_err", 2**64 - 2, 3, (5, True), "wrapped"),
    ("packet_seq_err", 900, 4, (4, True), "reset"),
    ("packet_seq_err", 900, 0, (None, None), "reset"),
    ("packet_seq_err", 2**32 - 1, 2**32 - 1, (None, None), "Saturated"),
    ("packet_seq_err", 5, "1.234", (None, None), "'1.234', which is not a count"),
    ("packet_seq_err", 5, "oops", (None, None), "'oops', which is not a count"),
    ("np_cnp_sent", 1, 2, (None, None), ""),
])
def test_awkward_values(files, name, before, after, check, note):
    entry = with_counters(LOSS, files(A, link(**{name: before}, rx_write_requests=1),
                                      link(**{name: after}, rx_write_requests=90)))
    assert checks(entry, "packet-loss") == [(None, None), check]
    notes = " ".join(entry["host_counters"][0]["notes"])
    assert note in notes and bool(note) == bool(notes)


def test_a_busy_count_of_requests_that_wraps_is_no_reset(files):
    entry = report("counters", files(A, link(rx_write_requests=3 * 10**9, packet_seq_err=4),
                                     link(rx_write_requests=10**9, packet_seq_err=4)))
    assert entry["health"] == "healthy"


def test_a_saturated_port_counter_proves_nothing(files):
    entry = report("counters", files(A, *[link(symbol_error=65535, out_of_sequence=0)] * 2))
    assert entry["health"] == "unproven" and "Saturated" in entry["host_counters"][0]["notes"][0]


@pytest.mark.parametrize("before, after, message", [
    (link(packet_seq_err=9, sent_pkts=90), link(packet_seq_err=2, sent_pkts=10), "wrong order"),
    (link(packet_seq_err=1), link("mlx5_1/1", packet_seq_err=2), "mlx5_0/1, the other mlx5_1/1"),
    (link(packet_seq_err=1), link(packet_seq_err=1) + link(packet_seq_err=2), ":2: packet_seq_err"),
    ("", link(packet_seq_err=2), "holds no counters"),
    (link(packet_seq_err=1), '[{"ifname": "mlx5_0", "port": 1, "packet', "JSON"),
    (link(packet_seq_err=1), '{"rdmascope_snapshot": 2}', "snapshot of version 2"),
])
def test_unusable_files_name_the_cause_and_spare_the_report(files, before, after, message):
    result = run(LOSS, "--counters", files(A, before, after), "--format", "json")
    assert result.returncode == 2 and message in result.stderr
    assert checks(json.loads(result.stdout)["captures"][0], "packet-loss") == [(None, None)] * 2


def test_files_with_times_are_put_in_order():
    entry = report("counters", f"h={WRITTEN}/node-exporter.after.txt,"
                               f"{WRITTEN}/node-exporter.before.txt")
    assert rises(entry)["sequence-naks-received", "mlx5_0/1"] == 7
    assert "wrong order" in entry["host_counters"][0]["notes"][0]


def test_readings_from_another_time_settle_nothing():
    entry = with_counters(LOSS, f"{A}={WRITTEN}/node-exporter.before.txt,"
                                f"{WRITTEN}/node-exporter.after.txt")
    assert checks(entry, "packet-loss")[1] == (7, None)


def test_devices(files):
    before = link(packet_seq_err=0) + link("mlx5_1/1", packet_seq_err=0)
    after = link(packet_seq_err=1) + link("mlx5_1/1", packet_seq_err=20)
    after += link("mlx5_2/1", packet_seq_err=300)
    entry = with_counters(LOSS, files(A, before, after))
    assert checks(entry, "packet-loss")[1] == (21, True)
    assert "device mlx5_2/1" in entry["host_counters"][0]["notes"][0]
    assert "against 1 in the capture" in entry["unseen_trouble"][0]["summary"]
    gid = "mlx5_0/ports/1/gids/3:0000:0000:0000:0000:0000:ffff:c000:0201\n"
    gid += "mlx5_1/ports/1/gids/3:0000:0000:0000:0000:0000:ffff:c000:0209\n"
    for host in (files(f"{A}/mlx5_0", before, after), files("gpu01", before, after + gid)):
        assert checks(with_counters(LOSS, host), "packet-loss")[1] == (1, True)


def test_a_counter_that_may_rise_instead_keeps_the_other_from_contradicting(files):
    for adaptive, agrees in ((3, True), (0, False)):
        host = files(A, local_ack_timeout_err=0, roce_adp_retrans=adaptive)
        assert checks(with_counters(LAB / "loss-ack.sender.pcap", host), "ack-timeout")[:2] == [
            (0, agrees), (adaptive, agrees)]


@pytest.mark.parametrize("sender, receiver, faults", [
    ({"rp_cnp_handled": 900}, {"np_ecn_marked_roce_packets": 4000, "np_cnp_sent": 900}, set()),
    ({}, {"np_ecn_marked_roce_packets": 4000}, {"missing-cnp"}),
    ({"rp_cnp_ignored": 900}, {"np_cnp_sent": 900}, {"cnp-ignored"}),
    ({}, {"np_cnp_sent": 900}, {"cnp-ignored"}),
    ({"rx_prio3_pause": 5000}, {}, {"pause-without-ecn"}),
    ({"rx_prio3_pause_duration": 900_000, "rx_prio3_pause_transition": 2}, {}, {"pfc-storm"}),
    ({"rx_prio3_pause_duration": 900_000, "rx_prio3_pause_transition": 9000}, {}, set()),
    ({"req_remote_access_errors": 1}, {}, {"fatal-nak"}),
    ({}, {"rx_icrc_encapsulated": 2, "symbol_error": 40}, {"bad-crc", "port-errors"}),
])
def test_hosts_side_by_side(files, sender, receiver, faults):
    zeros = dict.fromkeys(["out_of_sequence", "np_cnp_sent", "rp_cnp_handled"], 0)
    entry = report("counters", files(A, **{**zeros, **sender}), files(B, **{**zeros, **receiver}))
    assert alarms(entry) == faults
    assert "retransmission-storm" in {each["rule"] for each in entry["inconclusive"]}


def test_an_absent_counter_is_not_zero(files):
    entry = report("counters", files(B, np_ecn_marked_roce_packets=4000))
    assert alarms(entry) == set() and entry["health"] == "unproven"
    assert "packet-loss" in {each["rule"] for each in entry["inconclusive"]}


def test_the_report_has_the_usual_form(files, tmp_path):
    hosts = [files(A, packet_seq_err=3, out_of_sequence=0), files("<b>", packet_seq_err=0,
                                                                  out_of_sequence=3)]
    saved, page = tmp_path / "report.json", tmp_path / "report.html"
    result = run("counters", *hosts, "--json", saved, "--html", page, "--fail-on", "warning")
    assert result.returncode == 1 and "they match" in result.stdout
    assert "&lt;b&gt;" in page.read_text() and "on <b>" not in page.read_text()
    jsonschema.validate(json.loads(saved.read_text()),
                        json.loads((ROOT / "schema" / "report.schema.json").read_text()))
    assert checks(report("merge", saved), "packet-loss") == [(3, True), (3, True)]
    assert run("counters", *hosts, "--baseline", saved, "--fail-on", "warning").returncode == 0


def test_settings_feed_the_priority_rules(files):
    settings = (WRITTEN / "settings.after.txt").read_text()
    [finding] = findings_of(with_counters(LOSS, files(A, settings, settings)),
                            "unprotected-priority")
    assert finding["evidence"]["basis"] == "settings" and finding["priority"] == 0
    mapped = settings.replace("AF31:3", "0:3")
    assert "unprotected-priority" not in alarms(with_counters(LOSS, files(A, mapped, mapped)))


def test_a_list_of_qps_settles_what_psns_cannot(files, tmp_path):
    """Two QPs send the same PSNs from one port, as NCCL's do."""
    def record(time, src, dst, opcode, qp, psn):
        body = struct.pack(">BBHII", opcode, 0, 0xFFFF, qp, psn) + bytes([0x1F]) + bytes(7)
        ip = struct.pack(">BBHHHBBH4B4B", 0x45, 0x6A, 28 + len(body), time, 0x4000, 64, 17, 0,
                         192, 0, 2, src, 192, 0, 2, dst)
        udp = struct.pack(">HHHH", 50000, 4791, 8 + len(body), 0)
        return pcap_record(time * 1000, bytes(12) + b"\x08\x00" + ip + udp + body)

    capture = tmp_path / "same.pcap"
    capture.write_bytes(PCAP_HEADER + b"".join(
        record(psn * 100 + n, *packet, psn) for psn in range(8)
        for n, packet in enumerate([(1, 2, 4, 50), (1, 2, 4, 51), (2, 1, 17, 20), (2, 1, 17, 21)])))
    assert [each["src_qp"] for each in report(capture, "--no-crc")["streams"]] == [None, None]
    listed = "".join(f"link rxe0/1 lqpn {own} rqpn {remote} type RC state RTS pid 7 comm train\n"
                     for own, remote in ((20, 51), (21, 50)))
    entry = report(capture, "--no-crc", "--counters", files(A, listed, listed))
    assert [(each["src_qp"], each["dst_qp"], each["packets"]) for each in entry["streams"]] == [
        (21, 50, 16), (20, 51, 16)]
    assert [(qp["qp"], qp["process"], qp["streams"]) for qp in entry["queue_pairs"]] == [
        (20, "train", [1]), (21, "train", [0])]
