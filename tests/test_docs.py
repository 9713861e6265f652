"""The manual's examples run and print what their page shows. `tests/examples.py` has the convention."""

import io
import re
import sys
from pathlib import Path

import pytest

from tests.examples import BLOCK, matches, refreshed, run_examples
from treewright.cli import COMMANDS

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.relative_to(ROOT).as_posix())
def test_examples_print_what_is_shown(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO()))
    for output in run_examples(page):
        assert matches(output.shown, output.printed), f"Shown:\n{output.shown}\nPrinted:\n{output.printed}"


@pytest.mark.parametrize(
    ("shown", "expected"),
    [
        ("AUC 0.81 in 2.5 ms\nleaves 5", True),
        ("...\nleaves 5", True),
        ("AUC ... leaves ...", True),
        ("AUC 0.82 in 2.5 ms\nleaves 5", False),
        ("AUC 0.81", False),
        ("...\nleaves 5\n...\nAUC\n...", False),
        ("...\nleaves 6", False),
    ],
)
def test_only_spacing_timings_and_elided_text_may_differ(shown, expected):
    assert matches(shown, "AUC   0.81 in 1,040 ms\nleaves   5\n") == expected


def test_refreshing_an_output_keeps_its_elisions():
    assert refreshed("Read 5 rows\n...\nAUC 0.7\n", "Read 6 rows\na\n\n7\nAUC 0.8\n") == "Read 6 rows\n...\nAUC 0.8\n"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.relative_to(ROOT).as_posix())
def test_links_lead_to_pages_and_headings(page):
    prose = BLOCK.sub("", page.read_text(encoding="utf-8"))
    for link in re.findall(r"\]\((?!\w+:)([^)\s]+)\)", prose):
        name, _, anchor = link.partition("#")
        target = page.parent / name if name else page
        assert target.exists(), link
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings], link


def test_the_reference_names_every_command():
    reference = (ROOT / "docs" / "command-line.md").read_text(encoding="utf-8")
    assert [name for name in COMMANDS if f"| `{name}" not in reference] == []
