"""--log and explain: what the lines say, and which streams and findings they are tied to."""
import gzip
import json
import subprocess

import jsonschema
import pytest
from conftest import LAB, LAB_TRUTH, PUBLIC, ROOT, findings_of, needs_public, report, run

LOGS = ROOT / "testdata" / "logs"
DEAD = LAB / "blackhole-4791.sender.pcap"
HEALTHY = LAB / "rc-write.sender.pcap"
A, B = "192.0.2.1", "192.0.2.2"


def nccl(status=12, local=A, remote=B, peer="10.8.0.2", author="gpu01:47:48"):
    gids = f" localGid ::ffff:{local} remoteGids::ffff:{remote}" if local else ""
    return (f"{author} [0] transport/net_ib.cc:1698 NCCL WARN NET/IB : Got completion from peer "
            f"{peer}<44206> with status={status} opcode=0 len=0 vendor err 129 (Send){gids}")


def ucx(own, remote):
    prefix = "[gpu01:47   :0:48] ib_mlx5_log.c:177 "
    return (f"{prefix} Transport retry count exceeded on mlx5_0:1/RoCE (synd 0x15 vend 0x81 "
            f"hw_synd 0/0)\n{prefix} RC QP {own:#x} wqe[0]: SEND s-e [rqpn {remote:#x} dlid=0 sl=0 "
            f"port=1 src_path_bits=0 dgid=::ffff:{B} sgid_index=3 traffic_class=0]")


@pytest.fixture
def joined(tmp_path):
    def join(content, capture=DEAD, *more):
        log = tmp_path / "job.log"
        log.write_bytes(content if isinstance(content, bytes) else content.encode() + b"\n")
        return report(capture, "--log", log, *more)
    return join


def test_every_wording():
    entry = report(DEAD, "--log", LOGS / "wordings.log")
    keys = ("line", "source", "host", "pid", "status", "vendor_error", "local_address",
            "remote_address", "local_qp", "remote_qp", "device")
    _ = None
    assert [tuple(event[key] for key in keys) for event in entry["log_events"]] == [
        (1, "nccl", "gpu01", 101, 12, 129, _, _, _, _, _),
        (2, "nccl", "gpu01", 102, 12, 129, _, _, _, _, _),
        (3, "nccl", "gpu01", 103, 4, 81, _, _, _, _, _),
        (4, "nccl", "gpu01", 104, 12, 129, A, B, _, _, _),
        (5, "nccl", "gpu01", 105, 12, 129, "fd00:7::1", "fd00:7::2", _, _, _),
        (6, "nccl", "gpu01", 106, 12, 129, _, _, _, _, _),
        (7, "nccl", "gpu01", 107, 10, 136, A, B, _, _, "mlx5_3"),
        (8, "nccl", "gpu01", 108, 12, 129, A, B, _, _, "mlx5_4"),
        (9, "nccl", "gpu01", 109, 5, 249, A, B, _, _, "mlx5_5"),
        (12, "nccl", "gpu01", 110, 12, 129, A, B, 20, _, "mlx5_0"),
        (13, "nccl", "gpu02", 111, 13, 135, B, A, 721, _, "mlx5_0"),
        (14, "nccl", "gpu02", 112, _, _, _, _, 721, _, "mlx5_3"),
        (15, "nccl", "gpu02", 113, _, _, _, _, _, _, "mlx5_2"),
        (16, "nccl", "gpu02", 114, _, _, B, "192.0.2.9", _, _, "mlx5_1"),
        (17, "ucx", "gpu01", 115, 12, 129, _, B, 20, 721, "mlx5_0"),
        (19, "ucx", "gpu01", 116, 10, 136, _, "lid:703", 0xa9f, 0xa66, "mlx5_1"),
        (21, "ucx", "gpu01", 117, 12, 129, _, _, 0xe6d7, _, "mlx5_3"),
        (22, "ucx", "gpu01", 118, 12, 129, _, B, 20, 721, _),
        (24, "kernel", _, _, 10, _, _, _, _, _, _),
        (25, "kernel", "store01", _, _, _, _, _, _, _, _),
        (26, "kernel", "store02", _, 5, _, _, _, _, _, _),
        (27, "kernel", _, _, _, _, _, _, _, _, _),
        (28, "kernel", _, _, _, _, _, _, _, _, _),
        (29, "verbs", _, _, 12, 129, _, _, _, _, _),
        (30, "ucx", "gpu01", 119, 12, 129, _, B, 20, 721, "mlx5_0"),
        (32, "kernel", _, _, _, 0x41, _, _, 137, _, "mlx5_0"),
        (33, "verbs", "store01", _, 12, _, _, _, _, _, _),
        (34, "verbs", _, _, 13, _, _, _, _, _, _),
        (35, "kernel", _, _, _, _, _, _, _, _, _)]
    assert {event["line"]: event["time"] for event in entry["log_events"] if event["time"]} == {
        22: "2026-03-01T12:00:00.250000Z", 26: "2026-03-01T12:00:00.000000Z"}


def test_the_report_fits_the_schema_and_survives_a_merge(tmp_path):
    saved = tmp_path / "report.json"
    run(DEAD, "--log", LOGS / "wordings.log", "--log", LOGS / "job.log", "--json", saved)
    whole = json.loads(saved.read_text())
    jsonschema.validate(whole, json.loads((ROOT / "schema" / "report.schema.json").read_text()))
    assert report("merge", saved)["log_events"] == whole["captures"][0]["log_events"]


@pytest.mark.parametrize("form, rank", [
    ("{}", None), (" 3: {}", 3), ("[rank3]:{}", 3), ("7: [default0]:{}", None),
    ("[1,3]<stdout>:{}", 3), ("[3] {}", 3), ("Mar 01 12:00:00 login python3[9]: {}", None),
    ("\x1b[1;36m(Worker pid=47)\x1b[0;0m \x1b[31m{}\x1b[0m", None),
    ("Epoch 1:  5%\rEpoch 1:  6%|#  | 6/100 [00:01<00:20, 4.7it/s]{}\r", None),
    ("gpu09:1:2 [0] NCCL INFO Connected all rings {} gpu09:1:2 [0] NCCL INFO status=4", None),
    ('{{"log":"{}\\n","stream":"stdout"}}', None),
])
def test_prefixes_and_colours_change_nothing(joined, form, rank):
    entry = joined("starting\n" + form.format(nccl()))
    [event] = entry["log_events"]
    assert (event["line"], event["host"], event["status"], event["rank"]) == (2, "gpu01", 12, rank)
    assert event["streams"] == [0] and event["coverage"] == "explained"
    assert event["findings"][0] == findings_of(entry, "no-response")[0]["id"]
    assert entry["host_names"] == {A: "gpu01"}


@pytest.mark.parametrize("pack", [
    gzip.compress, lambda text: text.decode().encode("utf-16"),
    lambda text: text.replace(b" ", "\u00a0".encode()),
    lambda text: b"\xef\xbb\xbf" + text.replace(b"\n", b"\r\n"),
    lambda text: subprocess.run(["zstd"], input=text, capture_output=True, check=True).stdout,
])
def test_compression_and_encoding_change_nothing(joined, pack):
    text = (LOGS / "job.log").read_bytes()
    events = joined(text)["log_events"]
    assert len(events) == 2 and joined(pack(text))["log_events"] == events


def test_carriage_returns_alone_lose_no_error(joined):
    text = (LOGS / "wordings.log").read_bytes()
    plain, returned = ([{**event, "line": 0} for event in joined(each)["log_events"]]
                       for each in (text, text.replace(b"\n", b"\r")))
    assert plain == returned


def test_flushes_follow_their_own_first_error(joined):
    other = dict(local="192.0.2.7", remote="192.0.2.8", author="gpu07:5:6")
    events = joined("\n".join([nccl(5, B, A, author="gpu02:3:4"), nccl(10, **other), nccl(),
                               nccl(5, **other), nccl(5), nccl()]))["log_events"]
    assert [(event["first"], event["flush"], event["follows"]) for event in events] == [
        (False, True, 2), (True, False, None), (True, False, None), (False, True, 1),
        (False, True, 2), (False, False, None)]


def test_gids_count_and_the_socket_peer_does_not(joined):
    [event] = joined(nccl(local="198.51.100.1", remote="198.51.100.2", peer=B))["log_events"]
    assert (event["coverage"], event["streams"], event["findings"]) == ("not-covered", [], [])


def test_without_gids_the_peer_is_looked_up_among_the_hosts(joined):
    setup = [line for line in (LOGS / "job.log").read_text().splitlines() if "INFO" in line]
    for peer, streams in (("10.8.0.2", [0]), ("10.8.0.3", [])):
        lines = [*setup, "gpu03:1:2 [0] NCCL INFO Bootstrap : Using eth0:10.8.0.3<0>",
                 "gpu03:1:2 [0] NCCL INFO NET/IB: Dev 0 Port 1 qpn 9 mtu 5 GID 3 "
                 "(0/30200C0FFFF0000)", nccl(local=None, peer=peer)]
        assert joined("\n".join(lines))["log_events"][0]["streams"] == streams


def test_a_qp_picks_its_connection_among_many(joined):
    qps = LAB_TRUTH["rc-12qp-bidir"]["application"][0]["sender"]["qps"]
    lines = [ucx(qp["qpn"], qp["remote_qpn"]) for qp in qps] + [ucx(0x9999, 0x9998)]
    entry = joined("\n".join(lines), LAB / "rc-12qp-bidir.sender.pcap")
    *known, stranger = entry["log_events"]
    for qp, event in zip(qps, known, strict=True):
        ends = {(entry["streams"][n]["dst"], entry["streams"][n]["dst_qp"])
                for n in event["streams"]}
        assert ends == {(A, qp["qpn"]), (B, qp["remote_qpn"])}
        assert event["coverage"] == "unexplained"
    assert (stranger["coverage"], stranger["streams"]) == ("not-covered", [])
    assert entry["health"] == "unproven" and entry["all_clear"] is None


def test_only_a_time_with_a_zone_ties_a_line_that_names_nobody(joined):
    start = report(DEAD)["start_time"]
    line = "kernel: mlx5_core: WC error: 12, Message: transport retry counter exceeded"
    stamps = [start, start.removesuffix("Z"), start.replace("Z", "+02:00"), "[  12.5]"]
    events = joined("\n".join(f"{stamp} n1 {line}" for stamp in stamps))["log_events"]
    assert [event["tied_by"] for event in events] == ["time", None, None, None]
    assert [bool(event["findings"]) for event in events] == [True, False, False, False]
    assert "before the capture began" in events[2]["summary"]


@pytest.mark.parametrize("scenario", ["siw-terminate-write", "siw-terminate-no-buffer"])
def test_real_kernel_lines_are_tied_by_their_host(joined, tmp_path, scenario):
    [line] = LAB_TRUTH[scenario]["hosts"]["sender"]["dmesg"]
    (tmp_path / "site.toml").write_text(f'[hosts]\n"{A}" = "gpu01"\n')
    entry = joined(f"gpu01: {line}", LAB / f"{scenario}.sender.pcap", "-p", tmp_path / "site.toml")
    assert entry["log_events"][0]["findings"] == [findings_of(entry, "iwarp-terminate")[0]["id"]]


def test_the_largest_communicator_gives_the_rank(joined):
    lines = [f"gpu01:47:48 [0] NCCL INFO comm 0x1 rank {rank} nranks {size} cudaDev 0"
             for rank, size in ((1, 2), (9, 16), (0, 8))]
    entry = joined("\n".join([*lines, nccl()]))
    assert [(host["name"], host["rank"]) for host in entry["hosts"] if host["address"] == A] == [
        ("gpu01", 9)]


def test_a_rank_that_two_hosts_claim_is_nobodys(joined):
    lines = [f"{author} [0] NCCL INFO comm 0x1 rank 0 nranks 8 cudaDev 0"
             for author in ("gpu01:47:48", "gpu02:47:48")]
    assert joined("\n".join([*lines, nccl()]))["log_events"][0]["rank"] is None


def test_each_thread_keeps_its_own_qp(joined):
    threads = {"gpu01:47:1": 20, "gpu01:47:2": 21}
    lines = [f"{author} [0] NCCL WARN NET/IB: Got CQE with error (wr_id=0, qp_num={qp})"
             for author, qp in threads.items()]
    events = joined("\n".join(lines + [nccl(author=author) for author in threads]))["log_events"]
    assert [(event["line"], event["local_qp"]) for event in events] == [(3, 20), (4, 21)]


@needs_public
@pytest.mark.parametrize("capture", [
    "public/rocev2-rxe-nccl-ring-node0.pcap", "public/rocev2-rxe-nccl-ring-node1.pcap",
    "public-extra/rocev2-rxe-nccl-ring-node2.pcap"])
def test_real_nccl_logs(capture):
    logs = [word for n in range(3)
            for word in ("--log", PUBLIC.parent / f"public-extra/nccl-ring-node{n}.log")]
    entry = report(PUBLIC.parent / capture, *logs)
    assert entry["log_events"] == []
    assert {(host["address"], host["name"], host["rank"]) for host in entry["hosts"]} == {
        ("172.30.0.25", "node0", 0), ("172.30.0.11", "node1", 1), ("172.30.0.12", "node2", 2)}
    assert {(qp["host"], qp["qp"]) for qp in entry["queue_pairs"]} >= {
        ("node0", 34), ("node1", 34), ("node2", 39)}
    used = [qp for qp in entry["queue_pairs"] if qp["streams"]]
    assert len(used) == 2 and all(len(qp["streams"]) == 2 for qp in used)


def test_long_lines_and_floods_are_bounded(joined):
    entry = joined("x" * 2_500_000 + " " + nccl() + "\n" + (nccl(5) + "\n") * 2100 + nccl(10))
    events = entry["log_events"]
    assert [(event["line"], event["status"]) for event in (events[0], events[-1])] == [
        (1, 12), (2102, 10)]
    assert len(events) == 2001 and entry["logs"][0]["errors_not_listed"] == 101


def test_a_cut_log_is_read_as_far_as_it_goes(joined):
    packed = gzip.compress((nccl() + "\n" + "".join(f"step {n}\n" for n in range(9000))).encode())
    entry = joined(packed[:-2000])
    assert len(entry["log_events"]) == 1 and entry["logs"][0]["damage"]


@pytest.mark.parametrize("log, message", [("absent.log", "no such file"), (DEAD, "is a capture")])
def test_an_unusable_log_does_not_cost_the_report(log, message):
    result = run(HEALTHY, "--log", log)
    assert result.returncode == 2 and message in result.stderr and "Verdict" in result.stdout


def test_a_log_is_never_written_over(tmp_path):
    (tmp_path / "job.log").write_text(nccl())
    assert run(DEAD, "--log", tmp_path, "-o", tmp_path / "job.log").returncode == 2
    assert (tmp_path / "job.log").read_text() == nccl()


@pytest.mark.parametrize("words, expected", [
    (["12"], "IBV_WC_RETRY_EXC_ERR"), (["ibv_wc_rem_access_err"], "Status 10"),
    (["status=12", "vendor", "err", "129"], "Vendor error 129"), (["249"], "Status 5"),
    (["RNR retry counter exceeded"], "Status 13"), ([nccl()], f"The other end is {B}"),
    ([ucx(0x14, 0x2d1)], "QP 0x0002d1"), (["packet_seq_err"], "rcvd_seq_err in rxe"),
    (["Nak", "Sequence", "Error"], "Counter packet_seq_err"), (["rx_prio3_pause: 7"], "PFC frames"),
    (["node_infiniband_out_of_buffer_drops_total"], "receiver-not-ready"),
])
def test_explain(words, expected):
    text = " ".join(run("explain", *words).stdout.split())
    assert expected in text and "On the wire" in text and "What to capture" in text


@pytest.mark.parametrize("word, message", [
    ("99", "from 0 to 23"), ("packet_seq_er", "did you mean packet_seq_err?"),
    ("packet_loss", "did you mean packet-loss?"), ("CUDA out of memory", "nor an RDMA error")])
def test_explain_does_not_guess(word, message):
    result = run("explain", word)
    assert result.returncode == 2 and message in result.stderr
