"""The manual says what the program does."""
import re

import pytest
from conftest import ROOT, run

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


@pytest.mark.parametrize("command", ["rules", "fields"])
def test_generated_pages_are_current(command):
    page = (ROOT / "docs" / f"{command}.md").read_text()
    assert run(command, "--format", "markdown").stdout == page, "run ./dev docs"


def test_the_readme_shows_real_output():
    sample = re.search(r"```text\n(.*?)```", PAGES[0].read_text(), re.DOTALL).group(1).splitlines()
    output = run(ROOT / "testdata/lab/captures/loss-storm.sender.pcap").stdout.splitlines()
    assert [line for line in sample if line not in output] == ["..."]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_the_readme_lists_every_page():
    readme = PAGES[0].read_text()
    assert [page.name for page in PAGES[1:] if f"docs/{page.name}" not in readme] == []
