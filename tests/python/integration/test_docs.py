"""Every Python example of the README, the manual and the docstrings runs."""

import doctest
import importlib
import pkgutil
import re
import textwrap
from pathlib import Path

import pytest
from matplotlib import pyplot

import densewood

ROOT = Path(__file__).parents[3]
CODE_BLOCK = re.compile(r"^( *)```python\b[^\n]*\n(.*?)^\1```", re.M | re.S)
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
PAGES = [page for page in PAGES if CODE_BLOCK.search(page.read_text("utf-8"))]


@pytest.fixture(autouse=True)
def isolate_output(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    pyplot.switch_backend("agg")
    yield
    pyplot.close("all")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_code_blocks_of_page_run_in_order(page):
    text, namespace = page.read_text("utf-8"), {"__name__": "__main__"}
    for block in CODE_BLOCK.finditer(text):
        # The padding makes a traceback point at the line in the page.
        code = "\n" * text.count("\n", 0, block.start(2)) + textwrap.dedent(block[2])
        exec(compile(code, page, "exec"), namespace)


def find_doctests():
    """The examples of each module, and of public objects whose `__module__` is the package."""
    modules = pkgutil.walk_packages(densewood.__path__, "densewood.")
    finder = doctest.DocTestFinder()
    for module in modules:
        yield from finder.find(importlib.import_module(module.name))
    for name in densewood.__all__:
        if (public := getattr(densewood, name)).__module__ == "densewood":
            yield from finder.find(public, name, module=False, globs={})


def test_docstring_examples_print_expected_output():
    runner = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE)
    results = [runner.run(test) for test in find_doctests()]
    assert sum(result.failed for result in results) == 0
    assert sum(result.attempted for result in results) > 0


@pytest.mark.parametrize("name", [name for name in densewood.__all__ if name[0].isupper()])
def test_examples_of_public_class_are_found(name):
    docstring = getattr(densewood, name).__doc__
    assert ">>>" not in docstring or docstring in {test.docstring for test in find_doctests()}
