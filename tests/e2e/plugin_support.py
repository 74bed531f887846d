"""What the plugin's tests share."""
import functools
import json
import shutil
import sys

import pytest
from conftest import BUILD, ROOT

sys.path.append(str(ROOT / "tests" / "support"))
from tshark import Tshark  # noqa: E402

needs_plugin = pytest.mark.skipif(
    not (BUILD / "lib" / "rdmascope.so").exists() or not shutil.which("tshark"),
    reason="the plugin was not built, or tshark is not installed")


@functools.cache
def tshark():
    return Tshark(BUILD)


@functools.cache
def stock():
    return Tshark(None)


def ask_sharkd(requests, user=None):
    """The result of each request, from one run. By default the plugin is loaded."""
    script = "".join(json.dumps({"jsonrpc": "2.0", "id": number, **request}) + "\n"
                     for number, request in enumerate(requests, 1))
    output = (user or tshark()).run("sharkd", "-", input=script).stdout
    answers = [json.loads(line) for line in output.splitlines()]
    assert len(answers) == len(requests)
    assert [(request, answer) for request, answer in zip(requests, answers)
            if "error" in answer] == []
    return [answer["result"] for answer in answers]


def frames_with(lines, field):
    """The frames in which `rdmascope decode` gives a field."""
    return [line["frame"] for line in lines if field in line]
