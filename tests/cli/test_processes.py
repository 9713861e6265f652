"""Commands beside other processes, on terminals, and in redirections."""

import io
import os
import subprocess
import sys
from contextlib import redirect_stdout
from pathlib import Path

import pexpect
import pytest

import treewright as tw
from tests.cli.running import attempt, run
from treewright._runtime.shared_files import locked
from treewright.cli import main

TREEWRIGHT = [sys.executable, "-m", "treewright"]


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in "abc":
        Path(f"{name}.csv").write_text(f"x,y\np,{name}\nq,z\n")


@pytest.mark.parametrize("learner", ["incremental", "cases"])
def test_two_updates_at_once_keep_the_rows_of_both(learner):
    run("fit", "a.csv", "--learner", learner, "--no-estimate", "--output", "model.tw")
    Path("link.tw").symlink_to("model.tw")
    pipes = {"stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE, "text": True}
    with locked("model.tw"):
        updates = [
            subprocess.Popen([*TREEWRIGHT, "fit", rows, "--update", model], **pipes)
            for rows, model in (("b.csv", "model.tw"), ("c.csv", "link.tw"))
        ]
        assert all(update.stderr.readline().startswith("Waiting for another") for update in updates)
    for update in updates:
        errors = update.communicate()[1]
        assert update.returncode == 0, errors
    assert tw.load("model.tw").classes.tolist() == ["a", "b", "c", "z"]


@pytest.mark.parametrize("other", ["fit b.csv --update model.tw", "fit b.csv --no-estimate --output model.tw"])
def test_teach_does_not_undo_what_was_saved_while_it_waited(other, monkeypatch):
    run("fit", "a.csv", "--learner", "incremental", "--no-estimate", "--output", "model.tw")
    answers = ["p", "no", "taught"]

    def answer(prompt):
        if len(answers) == 1:
            run(*other.split())
        return answers.pop(0)

    monkeypatch.setattr("builtins.input", answer)
    result = attempt("teach", "model.tw")
    assert result.status == 1 and "changed since it was read" in result.err
    assert "b" in tw.load("model.tw").classes


@pytest.mark.parametrize(
    "line",
    [
        "predict model.tw marked.csv --keep-all --proba",
        "predict model.tw marked.csv --output /dev/stdout",
        "export model.tw --output /dev/tty",
        "explain model.tw marked.csv --shap",
        "evaluate model.tw marked.csv --json",
    ],
)
def test_a_terminal_is_sent_no_control_character_of_a_label(line):
    Path("marked.csv").write_text("x\x1b[1m,y\np,a\x1b[2J\x9b\nq,z\x1b[2J\x9b\n", encoding="utf-8")
    run("fit", "marked.csv", "--learner", "id3", "--no-estimate", "--output", "model.tw")
    child = pexpect.spawn(TREEWRIGHT[0], [*TREEWRIGHT[1:], *line.split()], encoding="utf-8", timeout=300)
    shown = child.read()
    assert child.wait() == 0, shown
    assert "\\u001b[" in shown and "\x1b[2J" not in shown and "\x1b[1m" not in shown and "\x9b" not in shown


def test_a_model_can_be_saved_to_the_null_device():
    run("fit", "a.csv", "--learner", "incremental", "--no-estimate", "--output", "model.tw")
    assert "making 4" in run("fit", "b.csv", "--update", "model.tw", "--output", os.devnull).out


def test_redirected_output_is_the_same_as_a_file_on_windows():
    Path("lines.csv").write_bytes('x,y\np,"two\nlines"\nq,北\n'.encode())
    run("fit", "lines.csv", "--learner", "id3", "--no-estimate", "--output", "model.tw")
    run("export", "model.tw", "--output", "model.sql")
    with redirect_stdout(io.TextIOWrapper(io.BytesIO(), "cp1252", newline="\r\n")) as pipe:
        assert main(["export", "model.tw"]) == 0
    assert pipe.buffer.getvalue() == Path("model.sql").read_bytes()
