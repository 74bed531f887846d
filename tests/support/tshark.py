"""Runs Wireshark's programs with or without the plugin, apart from whatever is installed."""
import os
import pwd
import re
import shutil
import subprocess
import tempfile
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[2]
# Stock RPC-over-RDMA trips over ordinary payloads, with or without the plugin.
NOT_OUR_FAULT = re.compile(
    r"cut short in the middle of a packet|Dissector bug, protocol (?!RDMA,|Frame,)")


class Tshark:
    """A scratch home, with the plugin of `build` in it unless that is None."""

    def __init__(self, build: Path | None) -> None:
        self._scratch = tempfile.TemporaryDirectory(prefix="rdmascope-tshark-")
        self.home = Path(self._scratch.name)
        # As root, tshark ignores personal plugins.
        self.prefix: list[str] = []
        if os.geteuid() == 0:
            nobody = pwd.getpwnam("nobody")
            os.chown(self.home, nobody.pw_uid, nobody.pw_gid)
            self.prefix = ["setpriv", f"--reuid={nobody.pw_uid}", f"--regid={nobody.pw_gid}",
                           "--clear-groups"]
        self.environment = {"PATH": os.environ["PATH"], "HOME": str(self.home), "LANG": "C.UTF-8",
                            "WIRESHARK_PLUGIN_DIR": str(self.home / "no-global-plugins")}
        if build is not None:
            plugins = Path(".local/lib/wireshark/plugins")
            self.put(build / "lib" / "rdmascope.so", plugins / series() / "epan" / "rdmascope.so")
            self.put(ROOT / "plugin" / "rdmascope_linktype_247.lua", plugins / "linktype_247.lua")

    def put(self, source: Path, name: Path | str | None = None) -> Path:
        """Copies a file to where the program is allowed to read it."""
        target = self.home / (name or source.name)
        target.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(source, target)
        for path in (target, *target.parents):
            if path == self.home:
                break
            path.chmod(0o755)
        return target

    def run(self, *command: object, **options: Any) -> "subprocess.CompletedProcess[str]":
        return subprocess.run([*self.prefix, *map(str, command)], env=self.environment,
                              cwd=self.home, capture_output=True, text=True, errors="replace",
                              **options)

    def read(self, capture: Path, *arguments: object) -> str:
        """What tshark prints for a capture, of which it must not complain."""
        result = self.run("tshark", "-n", "-r", self.put(capture), *arguments)
        complaints = [line for line in result.stderr.splitlines() if not NOT_OUR_FAULT.search(line)]
        assert not "".join(complaints), "\n".join(complaints)
        assert result.returncode in (0, 2, 14), f"tshark ended with {result.returncode}"
        return result.stdout

    def fields(self, capture: Path, names: list[str], *arguments: object) -> list[list[str]]:
        selection = [word for name in names for word in ("-e", name)]
        output = self.read(capture, "-T", "fields", *selection, *arguments)
        return [line.split("\t") for line in output.splitlines()]

    def frames(self, capture: Path, display_filter: str, *arguments: object) -> list[int]:
        """The frames that a filter selects in the second pass."""
        output = self.read(capture, "-2", "-Y", display_filter, *arguments)
        return [int(line.split()[0]) for line in output.splitlines()]


def series() -> str:
    """Such as "4.0"."""
    output = subprocess.run(["editcap", "--version"], capture_output=True, text=True).stdout
    match = re.search(r"\d+\.\d+", output)
    assert match, "editcap gave no version"
    return match.group()
