"""Running a page's examples, and comparing what they print with what the page shows.

In a `console` block, the lines under a command are its output. A `text` block directly after a `python` block is what
that block prints. `...` stands for any text, and an example that shows no output is only run. Spacing, timings and
progress lines are ignored.

`python -m tests.examples PAGE...` rewrites each output that differs. To have one filled in, write `?` in its place.
"""

import contextlib
import difflib
import io
import os
import re
import shlex
import subprocess
import sys
import tempfile
import textwrap
import warnings
from pathlib import Path
from typing import NamedTuple

from treewright import Note
from treewright.cli import main

BLOCK = re.compile(r"^( *)```(\w*)\n(.*?)^\1```$", re.MULTILINE | re.DOTALL)
TEXT_BLOCK = re.compile(r"\n+ *```text\n(.*?)^ *```$", re.MULTILINE | re.DOTALL)
# A command with the lines that continue it, then the lines up to the next command.
COMMAND = re.compile(r"^ *\$ ((?:treewright|head|cat) (?:.*\\\n)*.*)\n((?:(?! *\$ ).*\n)*)", re.MULTILINE)
TIMING = re.compile(r"\d[\d.,]* (?:µs|ms|s|seconds?)\b")
# Whether these are printed depends on the machine's speed, and on what it has run before.
PROGRESS = re.compile(r"^(?:(?:treewright is compiling|Compiling) .*|[A-Z][a-z-]+ing[\w -]*: \d+%)\n", re.MULTILINE)


class Output(NamedTuple):
    span: tuple[int, int]
    indent: str
    shown: str
    printed: str


def text_stream():
    return io.TextIOWrapper(io.BytesIO(), encoding="utf-8", newline="", write_through=True)


def run_command(line):
    """The status, and both streams as a terminal shows them. Starting Python costs more than most commands do."""
    words = list(shlex.shlex(line, posix=False, punctuation_chars=True))
    if words[0] == "treewright" and not any(set(word) <= set("|&;<>") for word in words):
        with contextlib.redirect_stdout(stream := text_stream()), contextlib.redirect_stderr(stream):
            return main(shlex.split(line, comments=True)[1:]), stream.buffer.getvalue().decode()
    path = os.pathsep.join((str(Path(sys.executable).parent), os.environ["PATH"]))
    done = subprocess.run(
        ["bash", "-o", "pipefail", "-c", line],
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        encoding="utf-8",
        env=os.environ | {"PATH": path, "PYTHONUNBUFFERED": "1"},
    )
    # 141 is the status of a command whose reader, such as head, has seen enough.
    return 0 if done.returncode == 141 else done.returncode, done.stdout


def run_examples(page):
    """Run a page's examples in order, in one namespace and the current folder, and yield each shown output."""
    text, namespace = page.read_text(encoding="utf-8"), {"__name__": "__main__"}

    def output(match, group, indent, printed):
        return Output(match.span(group), indent, textwrap.dedent(match[group]), PROGRESS.sub("", printed))

    for block in BLOCK.finditer(text):
        indent, language = block[1], block[2]
        if language == "python":
            # Blank lines in front make a traceback name the line of the page.
            code = "\n" * text.count("\n", 0, block.start(3)) + textwrap.dedent(block[3])
            with contextlib.redirect_stdout(stream := text_stream()):
                exec(compile(code, page, "exec"), namespace)
            if shown := TEXT_BLOCK.match(text, block.end()):
                yield output(shown, 1, indent, stream.buffer.getvalue().decode())
        elif language == "console":
            for command in COMMAND.finditer(text, *block.span(3)):
                status, printed = run_command(command[1].replace("\\\n", " "))
                shown_to_fail = re.search(r"^ *treewright: ", command[2], re.MULTILINE)
                assert bool(status) == bool(shown_to_fail), f"{command[1]}\n{printed}"
                if command[2].strip():
                    yield output(command, 2, indent, printed)


def normalised(text):
    return " ".join(TIMING.sub("TIME", text).split())


def matches(shown, printed):
    first, *later = (normalised(piece) for piece in shown.split("..."))
    rest = normalised(printed)
    if not later or not rest.startswith(first):
        return rest == first
    rest = rest.removeprefix(first)
    for piece in later[:-1]:
        if piece not in rest:
            return False
        rest = rest.partition(piece)[2]
    return rest.endswith(later[-1])


def refreshed(shown, printed):
    """What was printed, cut where the page has a line of `...`."""
    old, new = shown.strip("\n").splitlines(), [line.rstrip() for line in printed.strip("\n").splitlines()]
    wording = [[re.sub(r"-?\d[\d.,%]*|\s", "", line) for line in lines] for lines in (old, new)]
    kept = []
    for _, old_start, old_end, start, end in difflib.SequenceMatcher(None, *wording, autojunk=False).get_opcodes():
        gaps = [i for i in range(old_start, old_end) if old[i].strip() == "..."]
        lines = new[start:end]
        if gaps:
            before, after = gaps[0] - old_start, old_end - gaps[-1] - 1
            if before + after < len(lines):
                lines[before : len(lines) - after] = ["..."]
        kept += lines
    return "".join(f"{line}\n" for line in kept)


def refresh(page):
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder), warnings.catch_warnings():
        warnings.simplefilter("ignore", Note)
        stale = [output for output in run_examples(page) if not matches(output.shown, output.printed)]
    text = page.read_text(encoding="utf-8")
    for (start, end), indent, shown, printed in reversed(stale):
        text = text[:start] + textwrap.indent(refreshed(shown, printed), indent) + text[end:]
    page.write_text(text, encoding="utf-8")
    print(f"{page.name}: {len(stale)} rewritten")


if __name__ == "__main__":
    for name in sys.argv[1:]:
        refresh(Path(name).resolve())
