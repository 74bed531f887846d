"""Data flows one way: a folder of the analyzer includes only from those before it."""
import re

from conftest import ROOT

ANALYZER = ROOT / "analyzer"
STAGES = ["base", "capture", "wire", "model", "track", "facts", "analysis", "rules", "dissect",
          "report", "run"]


def test_a_folder_includes_only_from_earlier_stages():
    assert {folder.name for folder in ANALYZER.iterdir() if folder.is_dir()} == set(STAGES)
    backward = []
    for source in [*ANALYZER.rglob("*.h"), *ANALYZER.rglob("*.cpp")]:
        name = source.relative_to(ANALYZER)
        allowed = STAGES[:STAGES.index(name.parts[0]) + 1]
        backward += [f"{name} includes from {folder}"
                     for folder in re.findall(r'^#include "([^/"]+)/', source.read_text(), re.M)
                     if folder not in allowed]
    assert backward == []


def test_nothing_uses_iconv_whose_modules_the_static_program_cannot_load():
    sources = [*ANALYZER.rglob("*.cpp"), *(ROOT / "cli").rglob("*.cpp")]
    assert [source.name for source in sources if "<iconv.h>" in source.read_text()] == []
