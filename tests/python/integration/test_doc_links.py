"""Every relative link and image in the README and the manual resolves to a tracked file."""

import re
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[3]
PAGES = [*sorted(ROOT.glob("*.md")), *sorted((ROOT / "docs").rglob("*.md"))]
CODE_BLOCK = re.compile(r"^ *```.*?^ *```", re.M | re.S)
MARKDOWN_TARGET = re.compile(r"\]\(([^)\s]+)\)")
HTML_TARGET = re.compile(r'\b(?:src|href)="([^"]+)"')
HEADING = re.compile(r"^#+ (.+)$", re.M)


@pytest.fixture(scope="module")
def tracked_files():
    if not (ROOT / ".git").exists():
        pytest.skip("the source tree is not a Git checkout")
    output = subprocess.check_output(["git", "ls-files", "-z"], cwd=ROOT, encoding="utf-8")
    return {ROOT / name for name in output.split("\0") if name}


def read_prose(page):
    return CODE_BLOCK.sub("", page.read_text("utf-8"))


def list_relative_targets(page):
    prose = read_prose(page)
    targets = MARKDOWN_TARGET.findall(prose) + HTML_TARGET.findall(prose)
    return [target for target in targets if "://" not in target]


def list_anchors(page):
    """Return the anchor of each heading, as MkDocs and GitHub both derive it."""
    headings = HEADING.findall(read_prose(page))
    return [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.relative_to(ROOT).as_posix())
def test_links_and_images_resolve_to_tracked_files(page, tracked_files):
    for target in list_relative_targets(page):
        relative_path, _, anchor = target.partition("#")
        path = (page.parent / relative_path).resolve() if relative_path else page
        assert path in tracked_files, f"{target} is not tracked by Git"
        if anchor:
            assert anchor in list_anchors(path), f"{target} names no heading"


def test_markdown_links_and_html_images_are_both_detected():
    targets = list_relative_targets(ROOT / "README.md")
    assert {"docs/limits.md", "docs/images/diamonds.png"} <= set(targets)
