import json
import math
import os
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from rich.cells import cell_len

import treewright
from tests.cli.running import refusal, run
from treewright.cli import COMMANDS
from treewright.cli.printing import accuracy_text, aligned, emit_json
from treewright.cli.settings import flag, settings_of
from treewright.learners.catalogue import LEARNER_NAMES

pytestmark = pytest.mark.usefixtures("examples")
TREEWRIGHT = [sys.executable, "-m", "treewright"]


def test_version():
    assert run("--version").out == f"treewright {treewright.__version__}\n"


@pytest.mark.parametrize("name", COMMANDS)
def test_every_command_is_listed_and_has_help(name):
    assert f"\n  {name} " in run().out
    assert run(name, "--help").out.startswith(f"Usage: treewright {name} ")


@pytest.mark.parametrize("learner", LEARNER_NAMES)
def test_every_setting_of_every_learner_is_an_option(learner):
    words = run("fit", "--learner", learner, "--help").out.split()
    assert [name for name in settings_of(learner) if flag(name) not in words] == []


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("fitt iris.csv", "Did you mean 'fit'"),
        ("fit", "Missing argument 'DATA'"),
        ("fit iris.csv --max-dept 3", "--max-depth"),
        ("fit iris.csv --target", "requires an argument"),
        ("fit iris.csv --task ranking", "classification"),
        ("fit iris.csv --learner c4.5", "Did you mean 'c45'"),
        ("fit iris.csv --max-depth -1", "--max-depth must be a whole number"),
        ("fit iris.csv --seed x", "whole number"),
        ("fit iris.csv --learner cart --n-estimators 5", "--learner forest"),
        ("fit iris.csv --class-weight setosa=1,virginica=x", "no=1,yes=5"),
        ("fit iris.csv --target specie", "Did you mean 'species'"),
        ("fit iris.csv --validation iris.csv", "--pruning pre"),
        ("fit diabetes.csv --learner c45", "learns classes"),
        ("fit absent.csv", "absent.csv"),
        ("fit .", "folder holds no Parquet"),
        ("predict iris.csv iris.csv", "iris.csv"),
        ("predict absent.tw iris.csv", "absent.tw"),
        ("predict iris.tw diabetes.csv", "diabetes.csv"),
        ("predict iris.tw iris.csv --keep specie", "Did you mean 'species'"),
        ("predict diabetes.tw diabetes.csv --proba", "Leave out --proba"),
        ("prune iris.tw", "--max-leaves"),
        ("prune iris.tw --max-leaves 0", "--max-leaves"),
        ("prune iris.tw --alpha nan", "alpha"),
    ],
)
def test_a_mistake_gets_one_line_and_changes_no_file(line, message, examples):
    Path("old").write_text("precious")
    before = {path: path.read_bytes() for path in examples.iterdir()}
    command, *rest = line.split()
    assert message in refusal(command, "--output", "old", *rest)
    assert {path: path.read_bytes() for path in examples.iterdir()} == before


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("fit iris.csv --output ./iris.csv", "is an input"),
        ("fit iris.csv --output link.csv", "is an input"),
        ("predict iris.tw iris.csv --output iris.tw", "is an input"),
        ("prune iris.tw --max-leaves 2 --output iris.tw", "is an input"),
        ("fit absent.csv --output nowhere/model.tw", "no folder"),
        ("fit absent.csv --output .", "is a folder"),
        ("predict iris.tw iris.csv --output answers.xlsx", ".csv"),
    ],
)
def test_a_bad_output_path_is_refused_before_the_work(line, message):
    Path("link.csv").symlink_to("iris.csv")
    assert message in refusal(*line.split())


def test_an_error_quoting_control_characters_stays_one_harmless_line():
    assert "\x1b" not in refusal("fit", "a\x1b[2J\nb.csv")


def test_tables_line_up_and_keep_text_as_text():
    lines = aligned(["名称", "n"], [["北京市", 1], ["[red]x[/]", 22], ["a\x1b[0m\n", 333]]).split("\n")
    assert len(lines) == 4
    assert len(set(map(cell_len, lines))) == 1
    assert lines[2].startswith("[red]x[/]")
    assert lines[3].isprintable()


def test_json_has_no_nan(capsys):
    emit_json({np.int64(1): [math.nan, np.float32("inf"), np.array([1.5, np.nan])], "b": np.True_})
    assert json.loads(capsys.readouterr().out) == {"1": [None, None, [1.5, None]], "b": True}


def test_only_a_perfect_score_prints_as_one():
    assert [accuracy_text(share) for share in (0.99999, 1.0, math.nan)] == ["99.9%", "100.0%", "-"]


def test_example_keeps_another_file_of_its_name():
    assert "Fisher" in run("example", "iris").err
    Path("iris.csv").write_text("mine")
    assert "--output" in refusal("example", "iris")
    assert Path("iris.csv").read_text() == "mine"


def test_a_small_fit_imports_no_heavy_library():
    heavy = "{'sklearn', 'scipy', 'pandas', 'polars', 'numba', 'jinja2', 'lark', 'matplotlib'}"
    code = f"import sys; from treewright.cli import main; print(main(), {heavy} & set(sys.modules))"
    arguments = ["fit", "iris.csv", "--learner", "c45", "--no-estimate", "--output", "new.tw"]
    # In this locale, Python's own choice of encoding could not write the tree's lines.
    environment = os.environ | {"PYTHONIOENCODING": "cp1252"}
    done = subprocess.run([sys.executable, "-c", code, *arguments], capture_output=True, text=True, env=environment)
    assert done.stdout.endswith("\n0 set()\n"), done.stderr


def test_a_closed_pipe_ends_a_command_quietly():
    reader, writer = os.pipe()
    os.close(reader)
    done = subprocess.run([*TREEWRIGHT, "predict", "iris.tw", "iris.csv"], stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert (done.returncode, done.stderr) == (141, b"")


DEAF_COMMAND = """
import signal, sys, threading
from treewright import cli
from treewright._runtime.files import atomic_write

def command(arguments):
    # As in a long call, the signal arrives but no handler acts on it.
    signal.signal(signal.SIGINT, lambda *details: None)
    with atomic_write("iris.tw"):
        signal.raise_signal(signal.SIGINT)
        threading.Event().wait(60)

signal.signal(signal.SIGINT, signal.default_int_handler)
cli._dispatch = command
sys.exit(cli.main())
"""


def test_ctrl_c_ends_a_command_that_cannot_unwind():
    before = {path: path.read_bytes() for path in Path().iterdir() if path.is_file()}
    done = subprocess.run([sys.executable, "-c", DEAF_COMMAND], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (130, "treewright: interrupted.\n")
    assert {path: path.read_bytes() for path in Path().iterdir() if path.is_file()} == before


def test_ctrl_c_ends_a_long_fit_and_keeps_the_old_model():
    before = Path("iris.tw").read_bytes()
    command = [*TREEWRIGHT, "fit", "diabetes.csv", "--learner", "forest", "--n-estimators", "99999", "-o", "iris.tw"]
    with subprocess.Popen(
        command,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        try:
            assert process.stdout.readline().startswith("Read 442 rows")
            with pytest.raises(subprocess.TimeoutExpired):
                process.wait(1)
            process.send_signal(signal.SIGINT)
            errors = process.communicate(timeout=20)[1]
        finally:
            process.kill()
    assert (process.returncode, errors.splitlines()[-1]) == (130, "treewright: interrupted.")
    assert "Traceback" not in errors
    assert Path("iris.tw").read_bytes() == before
