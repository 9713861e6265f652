"""treewright report"""

import sys
import zipfile
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from treewright._runtime.errors import TreewrightError
from treewright.cli.printing import emit, tell
from treewright.cli.reading import Reading, Training, load_model
from treewright.cli.settings import DEFAULT_LEARNER, LearnerName, Settings, flag
from treewright.data.files import naming_file
from treewright.reporting.novelty import looks_seen
from treewright.reporting.report import build, read_rows, refitter

_TABLE_ENDINGS = (".xlsx", ".xlsm", ".xlsb", ".ods", ".zip")


def command(
    first: Annotated[Path, Argument(metavar="MODEL|DATA", help="A saved model, or a table to fit one to.")],
    data: Annotated[Path | None, Argument(metavar="[DATA]", help="Labelled rows to test a saved model on.")] = None,
    output: Annotated[Path | None, Option("--output", "-o", metavar="FILE", help="The HTML file to write.")] = None,
    title: Annotated[str | None, Option(metavar="TEXT", help="The page's heading.")] = None,
    held_out: Annotated[
        bool, Option("--held-out", help="The saved model has never met these rows, whatever its counts suggest.")
    ] = False,
    learner: LearnerName = DEFAULT_LEARNER,
    *,
    training: Training,
    reading: Reading,
    settings: Settings,
) -> None:
    """Write one offline HTML page about a model, for someone who does not code.

    `report DATA` fits a model as `fit` does, and measures its accuracy by cross-validation. `report MODEL DATA` tests
    a saved model, on rows that it was not fitted on.
    """
    if output is None and sys.stdout.isatty():
        raise TreewrightError("The report is a web page. Name a file for it, as in --output report.html.")
    if data is None and not _is_model(first):
        if held_out:
            raise TreewrightError("--held-out is for a saved model: treewright report MODEL DATA --held-out.")
        chosen = settings.learner(learner)
        table = training.table(first, reading, chosen)
        page = build(chosen.learn(table), table, True, refitter(chosen), title)
    else:
        changes = {"task": training.task, "ignore": training.ignore, "learner": learner != DEFAULT_LEARNER}
        if given := [name for name, value in (changes | settings.typed).items() if value not in (None, False, [])]:
            raise TreewrightError(f"A saved model is not fitted again. Leave out {flag(given[0])}, or the model.")
        model = load_model(first)
        if data is None:
            page = build(model, None, False, None, title)
        else:
            X, y = reading.labelled(data, model, training.target)
            if training.weight is not None and training.weight not in X.columns:
                raise TreewrightError(f"{data} has no column {training.weight!r} for --weight.")
            with naming_file(str(data)):
                table, complete = read_rows(model, X, y, X[training.weight] if training.weight else None)
            page = build(model, table, not held_out and looks_seen(model, table), None, title, complete)
    emit(page, output)
    if output is not None:
        tell(f"Wrote the report to {output}")


def _is_model(path: Path) -> bool:
    """A model file is a zip archive, as workbooks also are."""
    given = path.expanduser()
    is_archive = given.is_file() and zipfile.is_zipfile(given)
    return path.suffix == ".tw" or (is_archive and path.suffix.lower() not in _TABLE_ENDINGS)
