"""treewright report"""

import sys
import zipfile
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from treewright._runtime.errors import TreewrightError
from treewright.cli.options import Positive
from treewright.cli.printing import emit, tell
from treewright.cli.reading import Reading, Training, load_model
from treewright.cli.settings import DEFAULT_LEARNER, LearnerName, Settings
from treewright.data.files import naming_file
from treewright.importers.files import is_foreign_model
from treewright.learners.base import Learner
from treewright.learners.recording import recorded
from treewright.model.base import Model
from treewright.model.row_sketch import Verdict
from treewright.reporting.refitting import reproduces
from treewright.reporting.report import build, judge, read_rows

_TABLE_ENDINGS = (".xlsx", ".xlsm", ".xlsb", ".ods", ".zip")


def command(
    first: Annotated[Path, Argument(metavar="MODEL|DATA", help="A saved model, or a table to fit one to.")],
    data: Annotated[Path | None, Argument(metavar="[DATA]", help="Labelled rows to test a saved model on.")] = None,
    output: Annotated[Path | None, Option("--output", "-o", metavar="FILE", help="The HTML file to write.")] = None,
    title: Annotated[str | None, Option(metavar="TEXT", help="The page's heading.")] = None,
    held_out: Annotated[
        bool,
        Option(
            "--held-out", help="Treat DATA as new to the saved model, even if its training record cannot confirm that."
        ),
    ] = False,
    positive: Positive = None,
    learner: LearnerName = DEFAULT_LEARNER,
    *,
    training: Training,
    reading: Reading,
    settings: Settings,
) -> None:
    """Write one offline HTML page about a model, for someone who does not code.

    `report DATA` fits a model as `fit` does, and measures its accuracy by cross-validation. `report MODEL DATA` tests
    a saved model on new rows. Given its training rows, it cross-validates the learner that made it. For a model that
    does not record its learner, add --learner and the settings.
    """
    if output is None and sys.stdout.isatty():
        raise TreewrightError("The report is a web page. Name a file for it, as in --output report.html.")
    if data is None and not _is_model(first):
        if held_out:
            raise TreewrightError("--held-out is for a saved model: treewright report MODEL DATA --held-out.")
        chosen = settings.learner(learner)
        table = training.table(first, reading, chosen)
        model = recorded(chosen.learn(table), chosen, table)
        page: str = build(model, table, Verdict.ALL, chosen, title, positive)
    else:
        if training.task or training.ignore:
            option = "--task" if training.task else "--ignore"
            raise TreewrightError(f"A saved model keeps its own columns. Leave out {option}, or the model.")
        named = settings.learner(learner) if settings.typed or learner != DEFAULT_LEARNER else None
        page = _of_saved_model(load_model(first), data, training, reading, named, held_out, title, positive)
    emit(page, output)
    if output is not None:
        tell(f"Wrote the report to {output}")


def _of_saved_model(
    model: Model,
    data: Path | None,
    training: Training,
    reading: Reading,
    learner: Learner | None,
    held_out: bool,
    title: str | None,
    positive: str | None,
) -> str:
    if data is None:
        if learner is not None:
            raise TreewrightError(
                "A learner and its settings need the table that the model was fitted on. Give it too."
            )
        return build(model, None, Verdict.NEW, None, title, positive)
    X, y = reading.labelled(data, model, training.target)
    if training.weight is not None and training.weight not in X.columns:
        raise TreewrightError(f"{data} has no column {training.weight!r} for --weight.")
    with naming_file(str(data)):
        table = read_rows(model, X, y, X[training.weight] if training.weight else None)
    if learner is not None and not reproduces(learner, model, table):
        raise TreewrightError(
            f"That learner does not make this model from {data}. Give the settings used at fit, or leave them out."
        )
    verdict = judge(model, table, held_out or None) if learner is None else Verdict.ALL
    return build(model, table, verdict, learner, title, positive)


def _is_model(path: Path) -> bool:
    """Our own model file is a zip archive, as workbooks also are."""
    given = path.expanduser()
    is_archive = given.is_file() and zipfile.is_zipfile(given)
    return path.suffix == ".tw" or is_foreign_model(path) or (is_archive and path.suffix.lower() not in _TABLE_ENDINGS)
