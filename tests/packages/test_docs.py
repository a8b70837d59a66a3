"""Every relative link in the Markdown files resolves, and every repository path in backticks exists."""

import re
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")])
FOLDERS = r"\.ci|backend|bench|cmake|docs|examples|host|packaging|scripts|shaders|tests"


def prose_of(page):
    return re.sub(r"(?ms)^ *```.*?^ *```", "", page.read_text(encoding="utf-8"))


def anchors_of(page):
    """The anchors that GitHub gives to the headings."""
    headings = re.findall(r"(?m)^#+ (.*)", prose_of(page))
    return {re.sub(r"[^\w -]", "", text.lower()).replace(" ", "-") for text in headings}


def broken_links(page):
    def resolves(link):
        name, _, anchor = link.partition("#")
        target = page.parent / name if name else page
        if anchor and target.suffix == ".md":
            return target.exists() and anchor in anchors_of(target)
        return target.exists()

    prose = re.sub(r"`[^`]*`", "", prose_of(page))
    links = re.findall(r"\]\(([^)\s]+)\)", prose)
    return [link for link in links if ":" not in link and not resolves(link)]


def missing_paths(page):
    def exists(path):
        # A word in capitals, as in shaders/formats/NAME.glsl, stands for any name.
        pattern = re.sub(r"\b[A-Z]{2,}\b", "*", path.rstrip("/"))
        return any(ROOT.glob(pattern))

    spans = re.findall(r"`([^`]*)`", prose_of(page))
    found = (re.match(rf"(?:{FOLDERS})/[\w./*-]*", span) for span in spans)
    return [match[0] for match in found if match and not exists(match[0])]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_page(page):
    assert broken_links(page) == []
    # The changelog may name files that are gone.
    assert page.name == "CHANGELOG.md" or missing_paths(page) == []


def test_faults_are_found(tmp_path):
    page = tmp_path / "page.md"
    page.write_text(
        "# The `--top`\n[a](#the---top) [b](#none) [c](gone.md) [d](https://example.org)\n"
        "`host/` `scripts/test -R docs` `shaders/formats/NAME.glsl` `host/gone.h`\n"
    )
    assert broken_links(page) == ["#none", "gone.md"]
    assert missing_paths(page) == ["host/gone.h"]
