"""Runs the manual's walk-throughs as they are printed."""
import os
import re
import subprocess

import pytest

from conftest import PROGRAM, ROOT


def squeezed(text):
    return " ".join(text.split())


@pytest.mark.parametrize("page", ["postmortem.md", "logs.md", "ci.md", "job.md", "storage.md"])
def test_a_walkthrough_prints_what_the_manual_says(page, tmp_path):
    """In a console block, `$` starts a command and `...` stands for output that is left out. A toml
    block whose first line names a file is saved as that file."""
    for folder in ("testdata", "tests"):
        (tmp_path / folder).symlink_to(ROOT / folder)
    environment = {**os.environ, "PATH": f"{PROGRAM.parent}:{os.environ['PATH']}"}
    blocks = re.findall(r"^```(console|toml)\n(.*?)^```", (ROOT / "docs" / page).read_text(),
                        re.M | re.S)
    status, commands = 0, 0
    for kind, block in blocks:
        if kind == "toml":
            (tmp_path / block.split()[1]).write_text(block)
            continue
        for step in re.split(r"^\$ ", block.replace("\\\n", ""), flags=re.M)[1:]:
            command, expected = step.split("\n", 1)
            result = subprocess.run(["bash", "-c", f"(exit {status}); {command}"], cwd=tmp_path,
                                    env=environment, capture_output=True, text=True)
            status, commands = result.returncode, commands + 1
            assert status in (0, 1), result.stderr
            rest = squeezed(result.stdout)
            for part in re.split(r"^ *\.\.\.$", expected, flags=re.M):
                assert squeezed(part) in rest, f"{command}\n{result.stdout}"
                rest = rest[rest.index(squeezed(part)) + len(squeezed(part)):]
    assert commands >= 5
