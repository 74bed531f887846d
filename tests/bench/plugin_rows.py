"""Prints what the plugin costs tshark: plugin_rows.py BUILD_DIR ROCE_CAPTURE OTHER_CAPTURE

Runs with and without the plugin alternate. Time is CPU time; memory is the peak resident size.
"""
import os
import statistics
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

sys.path.append(str(Path(__file__).resolve().parents[1] / "support"))
from tshark import Tshark  # noqa: E402

RUNS = 5


class Cost(NamedTuple):
    seconds: float
    peak_bytes: float


def cost_of(tshark: Tshark, capture: Path, options: list[str]) -> Cost:
    command = [*tshark.prefix, "tshark", "-n", "-r", str(capture), *options]
    process = subprocess.Popen(command, env=tshark.environment, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode != 0:
        sys.exit(f"{' '.join(command)} ended with status {process.returncode}")
    return Cost(usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024)


def compare(homes: list[Tshark], capture: Path, options: list[str]) -> list[Cost]:
    """The median cost in each home."""
    copies = [home.put(capture) for home in homes]
    runs = [[cost_of(home, copy, options) for home, copy in zip(homes, copies)]
            for _ in range(RUNS)]
    return [Cost(statistics.median(cost.seconds for cost in costs),
                 statistics.median(cost.peak_bytes for cost in costs)) for costs in zip(*runs)]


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
    if len(sys.argv) != 4:
        sys.exit(__doc__)
    build, roce, other = map(Path, sys.argv[1:])
    if not (build / "lib" / "rdmascope.so").exists():
        print("The plugin was not built, so its rows are skipped.")
        return
    homes = [Tshark(None), Tshark(build)]
    if "rdmascope.so" not in homes[1].run("tshark", "-G", "plugins").stdout:
        sys.exit("tshark does not load the plugin")

    frames = frame_count(roce)
    for name in ("tshark", "tshark -2"):
        stock, loaded = compare(homes, roce, name.split()[1:])
        print_time(f"Plugin, {name}, {frames:,} RoCE packets: time", stock, loaded, 10)
        print_row(f"Plugin, {name}, {frames:,} RoCE packets: memory",
                  f"{stock.peak_bytes / 1e6:.0f} MB to {loaded.peak_bytes / 1e6:.0f} MB",
                  (loaded.peak_bytes - stock.peak_bytes) / frames, 64, " B a frame")
    stock, loaded = compare(homes, other, [])
    print_time(f"Plugin, tshark, {frame_count(other):,} packets of no RDMA: time", stock, loaded, 3)


if __name__ == "__main__":
    main()
