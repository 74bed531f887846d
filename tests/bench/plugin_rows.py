"""Prints what the plugin costs tshark: plugin_rows.py BUILD_DIR CUT_ROCE WHOLE_ROCE NO_RDMA

The runs with and without the plugin take turns on one core, a few milliseconds at a time, so that
both meet the same machine. Time is CPU time; memory is the peak resident size.
"""
import os
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

sys.path.append(str(Path(__file__).resolve().parents[1] / "support"))
from tshark import Tshark  # noqa: E402

RUNS = 15
# The most that the plugin may add: to the time in percent, and to the memory in bytes a frame.
ROCE_TIME_LIMIT = 25
NO_RDMA_TIME_LIMIT = 8
MEMORY_LIMIT = 64


class Cost(NamedTuple):
    seconds: float
    peak_bytes: float


def start(tshark: Tshark, capture: Path, options: list[str]) -> "subprocess.Popen[bytes]":
    core = str(max(os.sched_getaffinity(0)))
    command = ["taskset", "-c", core, *tshark.prefix, "tshark", "-n", "-r", str(capture), *options]
    return subprocess.Popen(command, env=tshark.environment, stdout=subprocess.DEVNULL)


def cost_of(process: "subprocess.Popen[bytes]") -> Cost:
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode != 0:
        sys.exit(f"{process.args!r} ended with status {process.returncode}")
    return Cost(usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024)


def compare(homes: list[Tshark], capture: Path, options: list[str]) -> list[Cost]:
    """The cost in each home, from the round whose ratio of times is the median."""
    copies = [home.put(capture) for home in homes]
    rounds = []
    for _ in range(RUNS):
        processes = [start(home, copy, options) for home, copy in zip(homes, copies)]
        rounds.append([cost_of(process) for process in processes])
    return sorted(rounds, key=lambda costs: costs[1].seconds / costs[0].seconds)[RUNS // 2]


def frame_count(capture: Path) -> int:
    table = subprocess.check_output(["capinfos", "-T", "-r", "-c", str(capture)], text=True)
    return int(table.split()[-1])


def print_row(work: str, measured: str, value: float, limit: int, unit: str) -> None:
    verdict = "met" if value <= limit else "MISSED"
    print(f"| {work} | {value:+.1f}{unit} ({measured}) | {limit}{unit} | {verdict} |", flush=True)


def print_time(work: str, stock: Cost, loaded: Cost, limit: int) -> None:
    print_row(work, f"{stock.seconds:.2f} s to {loaded.seconds:.2f} s",
              100 * (loaded.seconds / stock.seconds - 1), limit, "%")


def main() -> None:
    if len(sys.argv) != 5:
        sys.exit(__doc__)
    build, cut, whole, other = map(Path, sys.argv[1:])
    if not (build / "lib" / "rdmascope.so").exists():
        print("The plugin was not built, so its rows are skipped.")
        return
    homes = [Tshark(None), Tshark(build)]
    if "rdmascope.so" not in homes[1].run("tshark", "-G", "plugins").stdout:
        sys.exit("tshark does not load the plugin")

    for name, roce, size in (("tshark", cut, "snap 128"), ("tshark -2", cut, "snap 128"),
                             ("tshark", whole, "whole")):
        frames = frame_count(roce)
        work = f"Plugin, {name}, {frames:,} RoCE packets, {size}"
        stock, loaded = compare(homes, roce, name.split()[1:])
        print_time(f"{work}: time", stock, loaded, ROCE_TIME_LIMIT)
        print_row(f"{work}: memory",
                  f"{stock.peak_bytes / 1e6:.0f} MB to {loaded.peak_bytes / 1e6:.0f} MB",
                  (loaded.peak_bytes - stock.peak_bytes) / frames, MEMORY_LIMIT, " B a frame")
    stock, loaded = compare(homes, other, [])
    print_time(f"Plugin, tshark, {frame_count(other):,} packets of no RDMA: time", stock, loaded,
               NO_RDMA_TIME_LIMIT)


if __name__ == "__main__":
    main()
