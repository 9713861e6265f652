"""One offline page about a model, for someone who does not code."""

from html import escape
from typing import Any

import numpy as np

from treewright._runtime.errors import TreewrightError, note
from treewright._runtime.files import PathLike, write_text
from treewright.data.optional_columns import table_with_all
from treewright.data.table import Table
from treewright.evaluation.recognition import recognise
from treewright.importers.any_model import as_model
from treewright.learners.base import Learner
from treewright.model.base import Model
from treewright.model.row_sketch import Verdict
from treewright.reporting.assessment import assess
from treewright.reporting.page import render
from treewright.reporting.refitting import learner_for, recorded_for


class Report(str):
    """The page's HTML, which a notebook shows in a frame."""

    def _repr_html_(self) -> str:
        style = "width:100%;height:50em;border:0"
        return f'<iframe sandbox="allow-scripts" style="{style}" srcdoc="{escape(self)}"></iframe>'

    def __repr__(self) -> str:
        return f"<Report: {len(self):,} characters of HTML>"


def report(
    model: Any,
    X: Any = None,
    y: Any = None,
    path: PathLike | None = None,
    *,
    sample_weight: Any = None,
    positive: Any = None,
    title: str | None = None,
    held_out: bool | None = None,
) -> Report:
    """Build a report on a model as one self-contained HTML page, and write it to `path` if that is given.

    `X` and `y` may be new rows or the training rows. With the training rows, accuracy is estimated by cross-validating
    the model's learner. The model's own record tells the two apart, and the page says so if it cannot. Set `held_out`
    to say yourself whether the rows are new.

    `positive` is the class that the page describes. With two classes it is by default the rarer.
    """
    fitted = as_model(model)
    if (X is None) != (y is None):
        raise TreewrightError("X and y go together. Pass both, or neither, and give the file's name as path=.")
    table = None if X is None else read_rows(fitted, X, y, sample_weight)
    verdict, learner = judge(fitted, table, held_out), learner_for(model)
    if verdict is Verdict.UNKNOWN and learner is not None and table is not None and _is_as_large(table, fitted):
        # These may well be an imported estimator's own rows, and folds are fair whether or not they are.
        verdict = Verdict.SEEN
    page = build(fitted, table, verdict, learner, title, positive)
    if path is not None:
        write_text(path, page)
    return page


def _is_as_large(table: Table, model: Model) -> bool:
    """Whether the table has as many rows, or as much weight, as the model's first tree was fitted on."""
    sizes = [len(table), table.weights.sum()]
    return any(np.isclose(tree.leaves.totals.sum(), sizes).any() for tree in model.members[0][:1])


def read_rows(model: Model, X: Any, y: Any, sample_weight: Any = None) -> Table:
    """Only the columns that the model tests are required."""
    table = table_with_all(model.schema, model.used_columns, X, y, sample_weight)
    if not len(table):
        name = model.schema.target.name
        raise TreewrightError(f"No row has a value of {name!r}. Check the target column.")
    return table


def judge(model: Model, table: Table | None, held_out: bool | None) -> Verdict:
    """Whether the model has seen the rows. The user's word on that comes first."""
    if table is None or held_out:
        return Verdict.NEW
    verdict = recognise(model, table)
    return verdict if held_out is None or verdict.is_seen else Verdict.SEEN


def build(
    model: Model, table: Table | None, verdict: Verdict, learner: Learner | None, title: str | None, positive: Any
) -> Report:
    """`report` for encoded rows."""
    if learner is None and table is not None and verdict is Verdict.ALL:
        learner = recorded_for(model, table)
    assessment = assess(model, table, verdict, learner, positive)
    if assessment.basis == "training rows":
        note(
            "The report gives no accuracy, since the model was fitted or tuned on these rows. Give it other rows, or"
            " its estimator (--learner and its settings). If these rows are new, pass held_out=True (--held-out)."
        )
    return Report(render(model, table, verdict, assessment, title, positive))
