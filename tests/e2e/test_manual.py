"""The README's example works, and the manual's links lead somewhere."""

import re
import subprocess
import sys

from harness import ROOT, TIMEOUT

README = ROOT / "README.md"
PAGES = sorted((ROOT / "docs").glob("*.md"))


def test_the_first_example_runs_and_survives_a_crash(server):
    program = re.search(r"```python\n(.*?)```", README.read_text(), re.DOTALL)[1]
    command = [sys.executable, "-c", program.replace("11211", str(server.port))]
    assert subprocess.check_output(command, text=True, timeout=TIMEOUT) == "/Person:13 Ada\n"
    server.crash_and_restart()
    with server.connect() as client:
        assert client.get("greeting") == b"hello"
        assert client.get("@@/#visits") == b"1"
        assert client.keys("SELECT __key__ FROM Person WHERE age = 36") == ["/Person:13"]


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def test_links_lead_somewhere():
    for page in [README, *PAGES]:
        for path, anchor in re.findall(r"\]\(([^):#]*)#?([^):]*)\)", page.read_text()):
            target = page.parent / path if path else page
            assert target.exists(), f"{page.name} links to {path}"
            assert not anchor or anchor in anchors(target), f"{page.name} links to #{anchor}"


def test_the_readme_lists_every_page():
    assert [page.name for page in PAGES if f"(docs/{page.name})" not in README.read_text()] == []
