#!/usr/bin/env python3
"""Record OpenSM managing ibsim fabrics: captures/, evidence/ and truth.json.

Needs the Debian packages opensm ibsim-utils libumad2sim0 infiniband-diags
libibumad-dev gcc python3. Scenarios not named keep
their truth.json entries.
"""
import argparse
import json
import re
import subprocess
import tempfile
from pathlib import Path

from fabric import Fabric, Record
from scenarios import SCENARIOS

HERE = Path(__file__).resolve().parent
PACKAGES = ["opensm", "ibsim-utils", "infiniband-diags"]


def to_json(value: Record) -> str:
    """Indented JSON with each innermost object or list on one line."""
    text = json.dumps(value, indent=1)
    innermost = r"[{\[]\n[^{}\[\]]*\n *[}\]]"
    return re.sub(innermost, lambda m: json.dumps(json.loads(m[0])), text) + "\n"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, default=HERE.parent)
    parser.add_argument("names", nargs="*", metavar="scenario", help=", ".join(SCENARIOS))
    args = parser.parse_args()
    if unknown := set(args.names) - SCENARIOS.keys():
        parser.error(f"unknown scenario: {', '.join(sorted(unknown))}")
    (args.out / "captures").mkdir(parents=True, exist_ok=True)
    truth_file = args.out / "truth.json"
    results = json.loads(truth_file.read_text())["scenarios"] if truth_file.exists() else {}
    listing = subprocess.check_output(["dpkg-query", "-W", *PACKAGES], text=True)
    versions = dict(line.split() for line in listing.splitlines())
    with tempfile.TemporaryDirectory(prefix="rdmascope-") as temp:
        shim = Path(temp) / "madcap.so"
        subprocess.run(["gcc", "-O2", "-Wall", "-Wextra", "-shared", "-fPIC", "-o", shim,
                        HERE / "madcap.c", "-libumad"], check=True)
        for name in args.names or SCENARIOS:
            fabric = Fabric(name, Path(temp), args.out, shim)
            try:
                results[name] = SCENARIOS[name](fabric)
            finally:
                fabric.close()
            print(name, [capture["frames"] for capture in results[name]["captures"]], flush=True)
            scenarios = dict(sorted(results.items()))
            truth_file.write_text(to_json({"versions": versions, "scenarios": scenarios}))


if __name__ == "__main__":
    main()
