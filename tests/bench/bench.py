"""Prints the speed and memory table: bench.py BUILD_DIR [GROUP...]

Every figure is a median of runs that alternate with their yardstick, from a warm cache. The
captures are generated under $TMPDIR, a few gigabytes at a time, and removed afterwards.
RDMASCOPE_EARLIER may name a build of commit 42e3422, to time beside the rows against libpcap.
Ratios differ between machines, so some of those rows have a second target against it. Either will
do.
"""
import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any, Callable, NamedTuple, Sequence

TESTDATA = Path(__file__).resolve().parents[2] / "testdata"
RUNS = 5
MILLION = 1_000_000
LIGHT_LOSS = 1e-4
# With a window of about eight packets, this resends a third of all packets.
STORM_LOSS = 0.092

Command = Sequence[object]


class Cost(NamedTuple):
    seconds: float
    cpu_seconds: float
    peak_mb: float


def run_once(command: Command, feed: Command = ()) -> Cost:
    feeder = (subprocess.Popen(words(feed), stdout=subprocess.PIPE, stderr=subprocess.DEVNULL)
              if feed else None)
    with tempfile.NamedTemporaryFile("r") as usage:
        # A child inherits its parent's peak size, so a parent smaller than Python measures it.
        measured = ["/usr/bin/time", "-q", "-f", "%U %S %M", "-o", usage.name, *words(command)]
        start = time.perf_counter()
        result = subprocess.run(measured, stdin=feeder.stdout if feeder else None,
                                stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True)
        seconds = time.perf_counter() - start
        if result.returncode != 0 or (feeder and feeder.wait() != 0):
            sys.exit(f"{' '.join(words(command))} failed: {result.stderr}")
        user, system, peak_kb = map(float, usage.read().split())
    return Cost(seconds, user + system, peak_kb * 1024 / MILLION)


def words(command: Command) -> list[str]:
    return [str(word) for word in command]


def race(*commands: Command) -> list[Cost]:
    rounds = [[run_once(command) for command in commands] for _ in range(RUNS + 1)][1:]
    return [Cost(*(statistics.median(values) for values in zip(*costs))) for costs in zip(*rounds)]


def row(work: str, result: str, target: str, met: bool) -> None:
    print(f"| {work} | {result} | {target} | {'met' if met else 'MISSED'} |", flush=True)


class Bench:
    def __init__(self, build: Path, scratch: Path) -> None:
        self.build = build
        self.scratch = scratch
        self.analyze = [build / "bin" / "rdmascope", "--fail-on", "never"]
        self.generator = build / "bin" / "bench_generate"

    def generate(self, kind: str, name: str, *shape: object) -> tuple[Path, str]:
        path = self.scratch / name
        printed = subprocess.run(words([self.generator, kind, path, *shape]), check=True,
                                 capture_output=True, text=True).stderr
        return path, printed

    def totals(self, capture: Path) -> Any:
        output = subprocess.run(words([*self.analyze, "--format", "json", capture]), check=True,
                                capture_output=True).stdout
        return json.loads(output)["captures"][0]["totals"]

    def roce(self, packets: int, connections: int, snap: int, loss: float, run: int = 1,
             pausers: int = 0) -> Path:
        """A capture whose report has been checked, so that a fast wrong answer cannot pass."""
        path, resent = self.generate("roce", "roce.pcap", packets, connections, snap, loss, run,
                                     pausers)
        totals = self.totals(path)
        verified = snap < 1024 or totals["icrc_good"] == packets
        all_seen = totals["rdma_packets"] + totals["pfc_frames"] == totals["frames"] >= packets
        if totals["retransmitted_packets"] != int(resent) or not verified or not all_seen:
            sys.exit(f"wrong report: {resent.strip()} packets were resent, but it says {totals}")
        return path

    def against_libpcap(self, work: str, capture: Path, target: float,
                        of_earlier: float = 0, prefix: Command = ()) -> Cost:
        commands: list[Command] = [
            [*self.analyze, capture], [self.build / "bin" / "bench_baseline", capture],
            ["cat", capture]]
        if "RDMASCOPE_EARLIER" in os.environ:
            commands.append([os.environ["RDMASCOPE_EARLIER"], *self.analyze[1:], capture])
        ours, libpcap, cat, *earlier = race(*[[*prefix, *command] for command in commands])
        ratio = ours.seconds / libpcap.seconds
        gains = [ours.seconds / old.seconds for old in earlier]
        row(work, f"{ratio:.2f} × libpcap ({ours.seconds:.2f} s, CPU {ours.cpu_seconds:.2f} s; "
            f"libpcap {libpcap.seconds:.2f} s; cat {cat.seconds:.2f} s)"
            + "".join(f"; {gain:.2f} × the earlier build" for gain in gains),
            f"{target} ×" + (f", or {of_earlier} × the earlier" if gains and of_earlier else ""),
            ratio <= target or any(gain <= of_earlier for gain in gains))
        return ours

    def serial_share(self, capture: Path) -> None:
        runs = [subprocess.run(words([self.build / "bin" / "bench_stages", capture]), check=True,
                               capture_output=True).stdout.split() for _ in range(RUNS)]
        loading, decoding, shards, cutting, in_order = (
            statistics.median(map(float, shares)) for shares in zip(*runs))
        row("Its serial share", f"{cutting + in_order:.0%} (cutting frames {cutting:.0%}; in file "
            f"order {in_order:.0%}), beside loading {loading:.0%}, decoding {decoding:.0%} and "
            f"shards {shards:.0%}", "15%", cutting + in_order < 0.15)

    def headline(self) -> None:
        packets = 10 * MILLION
        capture = self.roce(packets, 1024, 128, LIGHT_LOSS)
        ours = self.against_libpcap("10 M packets, 1,024 connections, snap 128, pcap", capture,
                                    0.5, 0.8)
        self.serial_share(capture)
        self.against_libpcap("The same on one core", capture, 0.95, 0.9,
                             ["taskset", "-c", min(os.sched_getaffinity(0))])
        pcapng = self.scratch / "roce.pcapng"
        subprocess.run(words(["editcap", "-F", "pcapng", capture, pcapng]), check=True)
        self.against_libpcap("The same as pcapng", pcapng, 1.0)
        pcapng.unlink()
        sample = 200_000
        tshark = run_once(["tshark", "-n", "-r", capture, "-c", sample])
        print(f"| tshark on its first {sample:,} packets | {sample / tshark.seconds:,.0f} packets "
              f"a second, against {packets / ours.seconds:,.0f} | | |", flush=True)
        row("Memory, 1,024 connections", f"{ours.peak_mb:.1f} MB", "64 MB", ours.peak_mb < 64)

    def html(self) -> None:
        capture = self.roce(10 * MILLION, 1024, 128, LIGHT_LOSS)
        page = self.scratch / "report.html"
        charted, text = race([*self.analyze, "--html", page, capture], [*self.analyze, capture])
        ratio = charted.seconds / text.seconds
        row("10 M packets, 1,024 connections, with `--html`",
            f"{ratio:.2f} × the text report ({charted.seconds:.2f} s; {text.seconds:.2f} s), "
            f"a page of {page.stat().st_size / MILLION:.1f} MB", "1.3 ×", ratio <= 1.3)

    def storage(self, scale: int = MILLION) -> None:
        tool = self.build / "bin" / "bench_storage"

        def against_plain(work: str, capture: Path, commands: int, target: float) -> Cost:
            found = subprocess.run(words([tool, "with", capture]), check=True, capture_output=True)
            if int(found.stdout) != commands:
                sys.exit(f"wrong report: {commands} commands, but it says {int(found.stdout)}")
            ours, plain = race([tool, "with", capture], [tool, "without", capture])
            ratio = ours.seconds / plain.seconds
            row(work, f"{ratio:.3f} × the analysis without storage ({ours.seconds:.2f} s; "
                f"{plain.seconds:.2f} s)", f"{target} ×", ratio <= target)
            return ours

        for count in (1024, scale // 10):
            against_plain(f"Looking for storage in 10 M other packets, {count:,} connections",
                          self.roce(10 * scale, count, 128, LIGHT_LOSS), 0, 1.03)
        capture = self.scratch / "storage.pcap"
        for protocol, title in (("nvme", "NVMe-oF"), ("nfs", "NFS")):
            subprocess.run(words([tool, protocol, capture, scale // 5]), check=True)
            small = run_once([tool, "with", capture])
            subprocess.run(words([tool, protocol, capture, 2 * scale]), check=True)
            large = against_plain(f"2 M {title} reads of 4 KiB, on 32 queues of 32", capture,
                                  2 * scale, 2)
            growth = 100 * (large.peak_mb / small.peak_mb - 1)
            row("Their memory, against a tenth as many",
                f"{growth:+.1f}% ({large.peak_mb:.1f} MB; {small.peak_mb:.1f} MB)", "+10%",
                growth < 10)

    def growth(self) -> None:
        small, large = (
            run_once([*self.analyze, "-"],
                     [self.generator, "roce", "/dev/stdout", packets, 1024, 128, LIGHT_LOSS])
            for packets in (10 * MILLION, 100 * MILLION))
        growth = 100 * (large.peak_mb / small.peak_mb - 1)
        row("Memory at 100 M packets against 10 M, from a pipe",
            f"{growth:+.1f}% ({large.peak_mb:.1f} MB; {small.peak_mb:.1f} MB)", "+10%", growth < 10)

    def crc(self) -> None:
        self.against_libpcap("1 M packets of 1 KB, every ICRC verified",
                             self.roce(MILLION, 1024, 65535, LIGHT_LOSS), 0.44, 1.0)

    def connections(self) -> None:
        count = 100_000
        capture = self.roce(10 * MILLION, count, 128, LIGHT_LOSS)
        ours = self.against_libpcap("10 M packets, 100,000 connections", capture, 1.3, 0.65)
        self.serial_share(capture)
        each = ours.peak_mb * MILLION / count
        row("Memory, 100,000 connections", f"{each:,.0f} B a stream", "2,000 B", each < 2000)
        self.against_libpcap("The same, each connection sending 16 packets in a row",
                             self.roce(10 * MILLION, count, 128, LIGHT_LOSS, 16), 2.0)

    def storm(self) -> None:
        capture = self.roce(10 * MILLION, 1024, 128, STORM_LOSS)
        share = self.totals(capture)["retransmitted_packets"] / (10 * MILLION)
        self.against_libpcap(f"10 M packets, {share:.0%} of them resent", capture, 2.0)

    def pauses(self) -> None:
        few = self.roce(MILLION // 2, 64, 80, 0, 8, pausers=10).rename(self.scratch / "few.pcap")
        many = self.roce(MILLION // 2, 64, 80, 0, 8, pausers=1000)
        large, small = race([*self.analyze, many], [*self.analyze, few])
        ratio = large.seconds / small.seconds
        row("500,000 frames, 1,000 ports pausing", f"{ratio:.1f} × 10 ports "
            f"({large.seconds:.2f} s; {small.seconds:.2f} s)", "3 ×", ratio <= 3)

    def fleet(self, count: int = 5000) -> None:
        """Each host's capture has a storm of losses, and so several findings."""
        storm = self.scratch / "storm.pcap"
        subprocess.run(words(["editcap", "-F", "pcap", "-s", 128,
                              TESTDATA / "lab/captures/loss-storm.sender.pcap", storm]), check=True)
        compared = []
        for size in (count, count // 10):
            folder, baseline = self.scratch / str(size), self.scratch / f"{size}.json"
            for host in range(size):
                (folder / f"host{host}").mkdir(parents=True)
                os.link(storm, folder / f"host{host}" / "rdma.pcap")
            run_once([*self.analyze, folder, "-o", baseline])
            captures = json.loads(baseline.read_text())["captures"]
            if sum(each["health"] == "faulty" for each in captures) != size:
                sys.exit(f"wrong report: each of the {size} captures has a fault")
            # Without --fail-on never, these succeed only if the baseline excuses every finding.
            compared.append([self.analyze[0], folder, "--baseline", baseline])
        large, small, text = race(*compared, [*self.analyze, self.scratch / str(count)])
        ratio = large.seconds / small.seconds
        row(f"`--baseline` on {count:,} captures", f"{ratio:.1f} × a tenth as many "
            f"({large.seconds:.2f} s; {small.seconds:.2f} s)", "12 ×", ratio <= 12)
        row(f"Memory of the text report on {count:,} captures", f"{text.peak_mb:.0f} MB", "150 MB",
            text.peak_mb <= 150)

    def compressed(self) -> None:
        capture = self.roce(5 * MILLION, 1024, 128, LIGHT_LOSS)
        for tool, suffix in (("igzip", ".gz"), ("zstd", ".zst")):
            packed = capture.with_suffix(suffix)
            with packed.open("wb") as output:
                subprocess.run(words([tool, "-c", capture]), stdout=output, check=True)
            ours, alone = race([*self.analyze, packed], [tool, "-d", "-c", packed])
            ratio = ours.seconds / alone.seconds
            row(f"5 M packets as {suffix}", f"{ratio:.2f} × `{tool} -d` ({ours.seconds:.2f} s; "
                f"{alone.seconds:.2f} s)", "1.2 ×", ratio <= 1.2)

    def iwarp(self) -> None:
        capture, _ = self.generate("iwarp", "iwarp.pcap", MILLION)
        totals = self.totals(capture)
        if (totals["iwarp_fpdus"], totals["mpa_crc_bad"]) != (MILLION, 0):
            sys.exit(f"wrong report: {totals}")
        self.against_libpcap("1 M iWARP FPDUs of 1,448 B, every CRC verified", capture, 1.5)

    def subnet(self) -> None:
        files = [self.generate("subnet", f"{nodes}.pcap", nodes)[0] for nodes in (1000, 10_000)]
        small, large = race(*([*self.analyze, path] for path in files))
        size = files[1].stat().st_size / files[0].stat().st_size
        slower, larger = large.seconds / small.seconds, large.peak_mb / small.peak_mb
        row("Subnet of 10,000 nodes against 1,000",
            f"time {slower:.1f} × ({large.seconds:.2f} s), memory {larger:.1f} × "
            f"({large.peak_mb:.0f} MB)", f"{size:.1f} ×, as the capture",
            max(slower, larger) <= size)

    def log(self, size: int = 1000 * MILLION) -> None:
        """NCCL's own chatter, in which every line has its prefix, with one error at the end."""
        lines = (TESTDATA / "logs/job.log").read_text().splitlines(keepends=True)
        errors = [line for line in lines if "Got completion" in line]
        steps = (f"0: gpu01:4744:4744 [0] NCCL INFO AllReduce: opCount {step:x} sendbuff "
                 f"0x7f4c{step:08x} count 262144 datatype 7 op 0 comm 0x43dc13b0 [nranks=2]\n"
                 f"0: step {step} loss 2.3174 lr 3.0e-04\n" for step in range(200))
        block = "".join([*(line for line in lines if line not in errors), *steps])
        capture = TESTDATA / "lab/captures/blackhole-mtu.sender.pcap"
        small, large = self.scratch / "small.log", self.scratch / "large.log"
        for path, length in ((small, size // 100), (large, size)):
            with path.open("w") as output:
                output.writelines(block for _ in range(length // len(block) + 1))
                output.write(errors[0])
        report = subprocess.run(words([*self.analyze, capture, "--log", large, "--format", "json"]),
                                check=True, capture_output=True).stdout
        events = json.loads(report)["captures"][0]["log_events"]
        if [event["coverage"] for event in events] != ["explained"]:
            sys.exit(f"wrong report: {events}")
        # With its output thrown away, grep stops at the first match, which is the last line.
        ours, less, grep = race([*self.analyze, capture, "--log", large],
                                [*self.analyze, capture, "--log", small],
                                ["grep", "-c", "Got completion", large])
        ratio = ours.seconds / grep.seconds
        row(f"A log of {size / MILLION:,.0f} MB", f"{ratio:.2f} × `grep` ({ours.seconds:.2f} s; "
            f"{grep.seconds:.2f} s)", "10 ×", ratio <= 10)
        growth = 100 * (ours.peak_mb / less.peak_mb - 1)
        row("Memory for that log against a hundredth of it",
            f"{growth:+.1f}% ({ours.peak_mb:.1f} MB; {less.peak_mb:.1f} MB)", "+10%", growth < 10)

    def job(self, packets: int = 10 * MILLION) -> None:
        command = [self.analyze[0], "job", *self.analyze[1:]]
        for view, work in (("mirror", "from one mirror"), ("hosts", "from 32 hosts' captures")):
            folder = self.scratch / view
            folder.mkdir()
            # Each packet is in two hosts' captures, so both views hold as many frames.
            self.generate("job", view, packets // (2 if view == "hosts" else 1), view)
            output = subprocess.run(words([*command, "--format", "json", folder]), check=True,
                                    capture_output=True).stdout
            said = [(each["rule"], each["evidence"].get("rank"))
                    for each in json.loads(output)["captures"][0]["findings"]]
            if said != [("job-straggler", 1)]:
                sys.exit(f"wrong report: rank 1 is late, but it says {said}")
            ours, plain = race([*command, folder], [*self.analyze, folder])
            ratio = ours.seconds / plain.seconds
            row(f"`job`, 10 M frames {work}", f"{ratio:.2f} × `analyze` ({ours.seconds:.2f} s; "
                f"{plain.seconds:.2f} s)", "2 ×", ratio <= 2)
            row("Its memory", f"{ours.peak_mb:.0f} MB", "256 MB", ours.peak_mb < 256)
            if view == "mirror":
                # `analyze` rebuilds the job too, so other traffic shows what the job itself costs.
                other = self.roce(packets, 64, 160, 0, 32)
                ours, plain = race([*command, folder], [*self.analyze, other])
                ratio = ours.seconds / plain.seconds
                row("The same against `analyze` of as many packets that are no job's",
                    f"{ratio:.2f} × ({plain.seconds:.2f} s)", "2 ×", ratio <= 2)
                other.unlink()
            shutil.rmtree(folder)

    def watch(self, count: int = 5 * MILLION) -> None:
        """Flat memory shows against a fifth as many connections, which is also many windows."""
        watch = [self.analyze[0], "watch", "--fail-on", "never", "--metrics", "127.0.0.1:0"]
        fewer = run_once([*watch, "-"], [self.generator, "churn", "/dev/stdout", count // 5])
        capture, _ = self.generate("churn", "churn.pcap", count)
        output = subprocess.run(words([*watch, capture, "--format", "json"]), check=True,
                                capture_output=True).stdout
        entry = json.loads(output)["captures"][0]
        if (entry["totals"]["rdma_packets"], entry["watch"]["raised"]) != (8 * count, 0):
            sys.exit(f"wrong report: {entry['totals']}, {entry['watch']}")
        keeping = [*watch, "--keep", self.scratch / "kept", "--ring", "64M"]
        analyze, ours, kept = race([*self.analyze, capture], [*watch, capture], [*keeping, capture])
        for work, cost, ring in (("`watch`", ours, 0), ("`watch --keep`", kept, 64)):
            ratio = cost.seconds / analyze.seconds
            row(f"{work}, {count:,} short connections", f"{ratio:.2f} × `analyze` "
                f"({cost.seconds:.1f} s; {analyze.seconds:.1f} s)", "1.5 ×", ratio <= 1.5)
            row("Its memory, besides the ring", f"{cost.peak_mb - ring:.0f} MB", "256 MB",
                cost.peak_mb - ring < 256)
        growth = 100 * (ours.peak_mb / fewer.peak_mb - 1)
        row(f"Memory of `watch` at {count:,} connections against {count // 5:,}",
            f"{growth:+.1f}% ({ours.peak_mb:.0f} MB; {fewer.peak_mb:.0f} MB)", "+10%", growth < 10)

    def plugin(self) -> None:
        self.scratch.chmod(0o755)
        cut = self.roce(200_000, 1024, 128, LIGHT_LOSS).rename(self.scratch / "cut.pcap")
        whole = self.roce(200_000, 1024, 65535, LIGHT_LOSS)
        # On a longer connection stock tshark slows down, which would flatter the plugin.
        other, _ = self.generate("tcp", "tcp.pcap", 60_000)
        script = Path(__file__).with_name("plugin_rows.py")
        subprocess.run(words([sys.executable, script, self.build, cut, whole, other]), check=True)


ALL_GROUPS: list[Callable[[Bench], None]] = [
    Bench.headline, Bench.crc, Bench.connections, Bench.storm, Bench.compressed, Bench.iwarp,
    Bench.subnet, Bench.storage, Bench.job, Bench.html, Bench.pauses, Bench.fleet,
    Bench.log, Bench.growth, Bench.watch, Bench.plugin]
GROUPS = {group.__name__: group for group in ALL_GROUPS}


def main() -> None:
    chosen = sys.argv[2:] or list(GROUPS)
    if not set(chosen) <= set(GROUPS):
        sys.exit(f"The groups of rows are: {', '.join(GROUPS)}")
    print(f"{os.cpu_count()} cores; medians of {RUNS} runs\n")
    print("| Work | Result | At most | |\n|---|---|---|---|", flush=True)
    for name in chosen:
        with tempfile.TemporaryDirectory(prefix="rdmascope-bench-") as scratch:
            GROUPS[name](Bench(Path(sys.argv[1]), Path(scratch)))


if __name__ == "__main__":
    main()
