"""What the tests of the built programs share. RDMASCOPE_BUILD names the build folder."""
import functools
import json
import os
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("RDMASCOPE_BUILD", ROOT / "build")).resolve()
PROGRAM = BUILD / "bin" / "rdmascope"
LAB = ROOT / "testdata" / "lab" / "captures"
LAB_TRUTH = json.loads((LAB.parent / "truth.json").read_text())["scenarios"]
PUBLIC = Path(os.environ.get("RDMASCOPE_SHARED", ROOT.parent / "shared")) / "captures" / "public"

needs_public = pytest.mark.skipif(not PUBLIC.is_dir(), reason=f"{PUBLIC} is absent")


def run(*arguments, **options):
    """Runs rdmascope and returns the finished process, with its output as text."""
    options.setdefault("text", True)
    return subprocess.run([PROGRAM, *map(str, arguments)], capture_output=True, **options)


def report(*arguments):
    """The first capture's entry in the JSON report."""
    result = run(*arguments, "--format", "json")
    assert result.returncode in (0, 1), result.stderr
    return json.loads(result.stdout)["captures"][0]


@functools.lru_cache(maxsize=None)
def decoded(capture):
    """A dictionary of fields for each frame."""
    result = run("decode", capture)
    assert result.returncode == 0, result.stderr
    return [json.loads(line) for line in result.stdout.splitlines()]


def alarms(entry):
    """The rules that raised a warning or an error."""
    return {finding["rule"] for finding in entry["findings"] if finding["severity"] != "note"}


def findings_of(entry, rule):
    return [finding for finding in entry["findings"] if finding["rule"] == rule]
