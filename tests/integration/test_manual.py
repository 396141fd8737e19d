"""The manual's code runs and prints what it shows, and its links and figures are true."""

import re

import pytest

import torch_paddle_ops as P
from benchmarks import page as figures

from ..helpers import ROOT, run_python
from ..manual import PAGES, RECIPE, blocks, prose

# The recipe's blocks are parts of other files, which tests/build/test_recipe.py puts in place.
WITH_PYTHON = [p for p in PAGES if p != RECIPE and any(b.language == "python" for b in blocks(p))]


def name_of(page):
    return page.name


def lines_of(output):
    """In any order, since a report's lines with equal counts have none, and for any processor."""
    return sorted(re.sub(r"\[(avx2|avx512|neon|scalar)\]", "[cpu]", output).splitlines())


@pytest.mark.usefixtures("fresh_compiler")
@pytest.mark.parametrize("page", WITH_PYTHON, ids=name_of)
def test_python_blocks_run_and_print_what_the_page_shows(page, capsys):
    names, printed = {"__name__": "manual"}, None
    try:
        for block in blocks(page):
            if block.language == "python":
                exec(compile(block.text, str(page), "exec"), names)
                printed = capsys.readouterr().out
            # Without vectors, there are other kernels.
            elif block.label == "output" and "[scalar]" not in printed:
                assert lines_of(printed) == lines_of(block.text)
    finally:
        P.disable()


def test_the_tutorials_script_gets_the_timings_that_it_shows(tmp_path):
    shown = {block.label: block.text for block in blocks(ROOT / "docs/tutorial.md")}
    (tmp_path / "fit.py").write_text(shown["fit.py"])
    run = run_python("-m", "torch_paddle_ops", "run", "--report", tmp_path / "fit.py")

    def without_times(text):
        return set(re.sub(r" *[\d.]+ s( +\d+%)?", "", text).splitlines())

    assert without_times(shown["timings"]) <= without_times(run.stderr)


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_links_lead_somewhere(page):
    for link in re.findall(r"\]\((?!https?:)([^)]+)\)", prose(page)):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        assert target.exists(), link
        if anchor:
            titles = re.findall(r"^#+ (.*)", prose(target), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", t).lower().replace(" ", "-") for t in titles]


def test_the_reference_names_every_public_function():
    named = set(
        re.findall(r"\w+", " ".join(re.findall("`(.*?)`", prose(ROOT / "docs/operators.md"))))
    )
    modules = P, P.autograd, P.compat, P.legacy, P.linalg
    assert {name for module in modules for name in module.__all__} <= named


@pytest.mark.parametrize("page", figures.PAGES, ids=name_of)
def test_the_figures_are_those_of_the_saved_results(page):
    """`make tables` rewrites them."""
    text = page.read_text()
    assert "<!-- end -->" in text and figures.filled(text) == text


def test_the_changelog_starts_with_this_version():
    assert re.search(r"^## (.*)", (ROOT / "CHANGELOG.md").read_text(), re.M)[1] in (
        P.__version__,
        "Unreleased",
    )
