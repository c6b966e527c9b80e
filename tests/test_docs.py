"""The manual's code runs, and its reference is complete."""

import doctest
import re
import sys
import textwrap
from pathlib import Path
from types import ModuleType

import matplotlib.pyplot as plt
import pytest

import skpi
from skpi.distributions import FAMILIES

DOC = Path(__file__).parents[1] / "doc"
# A Python code block with all that is indented under it, or a paragraph of prompts.
SNIPPET = re.compile(
    r"^(?P<margin> *)\.\. code-block:: python\n(?P<code>(?:(?P=margin) +.*\n|\n)+)"
    r"|(?P<session>^ *>>> .*\n(?:.+\n)*)",
    re.MULTILINE,
)
PAGES = [page for page in sorted(DOC.glob("*.rst")) if SNIPPET.search(page.read_text())]


@pytest.fixture
def names(tmp_path, monkeypatch):
    """The namespace of a real module, so that a page's classes can be pickled."""
    monkeypatch.setitem(sys.modules, "page", module := ModuleType("page"))
    monkeypatch.chdir(tmp_path)
    families = set(FAMILIES)
    yield vars(module)
    plt.close("all")
    for added in set(FAMILIES) - families:
        del FAMILIES[added]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_the_code_of_a_page_runs_from_top_to_bottom(page, names):
    text = page.read_text()
    runner = doctest.DocTestRunner(
        optionflags=doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE
    )
    for snippet in SNIPPET.finditer(text):
        line = text.count("\n", 0, snippet.start())
        code = textwrap.dedent(snippet["code"] or snippet["session"])
        if not code.lstrip().startswith(">>>"):
            exec(compile("\n" * (line + 1) + code, str(page), "exec"), names)
            continue
        test = doctest.DocTestParser().get_doctest(
            code, names, page.stem, str(page), line
        )
        assert not runner.run(test, clear_globs=False).failed
        names.update(test.globs)


def test_the_reference_lists_every_public_name():
    listed = set((DOC / "api.rst").read_text().split())
    packages = [skpi, skpi.datasets, skpi.diagnostics, skpi.metrics, skpi.plot]
    assert {name for package in packages for name in package.__all__} <= listed
