"""What the plugin's tests share."""
import functools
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


def frames_with(lines, field):
    """The frames in which `rdmascope decode` gives a field."""
    return [line["frame"] for line in lines if field in line]
