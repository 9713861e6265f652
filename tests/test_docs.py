"""The manual's examples run: each page in order, in one namespace and one empty folder."""

import io
import os
import re
import shlex
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

from tests.cli.running import Result, attempt
from treewright.cli import COMMANDS

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
BLOCK = re.compile(r"^( *)```(\w*)\n(.*?)^\1```$", re.MULTILINE | re.DOTALL)
# A command, with the lines that continue it, and the start of what it is shown to print.
COMMAND = re.compile(r"^\$ (treewright (?:.*\\\n)*.*)\n(treewright: )?", re.MULTILINE)


def run_command(line):
    """In this process where possible, since starting Python costs more than most commands."""
    words = shlex.shlex(line, posix=False, punctuation_chars=True)
    if not any(set(word) <= set("|&;<>") for word in words):
        return attempt(*shlex.split(line, comments=True)[1:])
    path = os.pathsep.join((str(Path(sys.executable).parent), os.environ["PATH"]))
    shell = ["bash", "-o", "pipefail", "-c", line]
    done = subprocess.run(
        shell, stdin=subprocess.DEVNULL, capture_output=True, text=True, env=os.environ | {"PATH": path}
    )
    # 141 is the status of a command whose reader, such as head, has seen enough.
    return Result(0 if done.returncode == 141 else done.returncode, done.stdout, done.stderr)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.relative_to(ROOT).as_posix())
def test_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO()))
    text, namespace = page.read_text(encoding="utf-8"), {"__name__": "__main__"}
    for block in BLOCK.finditer(text):
        language, body = block[2], textwrap.dedent(block[3])
        if language == "python":
            # Blank lines in front make a traceback name the line of the page.
            exec(compile("\n" * text.count("\n", 0, block.start(3)) + body, page, "exec"), namespace)
        elif language == "console":
            for line, shown_to_fail in COMMAND.findall(body):
                result = run_command(line.replace("\\\n", " "))
                assert bool(result.status) == bool(shown_to_fail), f"{line}\n{result.err}"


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
