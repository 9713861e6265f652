"""Scoring a finished model on labelled rows."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from html import escape
from typing import Any

from treewright._runtime.errors import note
from treewright._runtime.threads import thread_map
from treewright.data.optional_columns import table_with_all
from treewright.data.table import Table
from treewright.evaluation import wording
from treewright.evaluation.cross_validation import out_of_bag
from treewright.evaluation.holding_out import dependence_of
from treewright.evaluation.leakage import leak_notes
from treewright.evaluation.measuring import measure
from treewright.evaluation.recognition import recognise
from treewright.evaluation.scores import Performance
from treewright.importers.any_model import as_model
from treewright.model.base import Model
from treewright.model.cases import one_answer
from treewright.model.feed_check import note_broken_columns
from treewright.model.row_sketch import Verdict
from treewright.views.captions import counted
from treewright.views.tables import accuracy_text

_ROWS_FOR_THREADS = 50_000

_NEW = "These rows do not match the model's training rows, so they count as new."
_MEANINGS = {
    "given rows": "The scores are fair only if the model was neither fitted nor pruned on any of these rows.",
    "training rows": "The model was fitted or tuned on many or all of these rows, so this is no estimate of its"
    " accuracy. For that, evaluate on other rows, or see what treewright fit prints.",
    "out-of-bag votes": "These are the rows that the forest was fitted on, so each was answered only by the trees"
    " whose bootstrap sample left it out.",
}


@dataclass(frozen=True, eq=False, repr=False)
class Evaluation:
    """A model's scores on some rows. Each key of `to_dict()`, such as `auc`, is also an attribute."""

    performance: Performance
    # "given rows", "training rows" or "out-of-bag votes".
    basis: str
    recognition: Verdict

    def to_dict(self) -> dict[str, Any]:
        """Every figure, as plain data. One that these rows cannot give is NaN."""
        about = {"basis": self.basis, "recognised": self.recognition.name.lower(), "meaning": self._meaning}
        figures = about | self.performance.figures() | wording.remarks(self.performance)
        # Beating the baseline on its own rows says nothing for a model.
        return figures | {"verdict": None, "conclusion": None} if self.basis == "training rows" else figures

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or "performance" not in vars(self) or name not in (figures := self.to_dict()):
            raise AttributeError(name)
        return figures[name]

    def __repr__(self) -> str:
        return "\n\n".join(map(str, self._blocks()))

    def _repr_html_(self) -> str:
        def paragraph(text: str) -> str:
            return "<p>{}</p>".format(escape(text).replace("\n", "<br>")) if text else ""

        return "".join(
            paragraph(block) if isinstance(block, str) else paragraph(block.title) + block.html()
            for block in self._blocks()
        )

    @property
    def _meaning(self) -> str:
        if self.recognition is Verdict.NEW:
            return _NEW
        return f"{self.recognition.doubt} {_MEANINGS[self.basis]}".lstrip()

    def _blocks(self) -> list[str | wording.Grid]:
        performance = self.performance
        blocks: list[str | wording.Grid | None] = [
            f"{self._headline()}\n{wording.baseline_line(performance)}\n{self._meaning}"
        ]
        if performance.schema.is_classification:
            blocks += [wording.confusion_table(performance), wording.class_table(performance)]
            lines = [f"Balanced accuracy (mean recall): {accuracy_text(performance.balanced_accuracy)}"]
            if unknown := performance.unknown_rows:
                lines.append(f"Counted as wrong: {counted(unknown, 'row')} of classes that the model lacks.")
            blocks += ["\n".join(lines), wording.lift_table(performance), wording.calibration_table(performance)]
        blocks.append(wording.score_table(performance))
        if self.basis != "training rows":
            blocks.append("\n".join(filter(None, wording.remarks(performance).values())))
        return [block for block in blocks if block]

    def _headline(self) -> str:
        performance, rows = self.performance, counted(self.performance.rows, "row")
        if self.basis == "training rows":
            name = "Agreement" if performance.schema.is_classification else "R squared"
            if self.recognition is Verdict.ALL:
                rows = f"its own {counted(performance.rows, 'training row')}"
            else:
                rows += " that include its own training rows"
            return f"{name} on {rows}: {wording.score_text(performance)}"
        line = f"{wording.score_name(performance)} on {rows}: {wording.score_text(performance)}"
        return line + ", by out-of-bag votes" * (self.basis != "given rows") + wording.headline_interval(performance)


def evaluate(
    model: Any, X: Any, y: Any, *, sample_weight: Any = None, positive: Any = None, group: str | int | None = None
) -> Evaluation:
    """Score a model on labelled rows, with 95% intervals, and say whether it beats the best constant prediction.

    `positive` is the class for which AUC, average precision, lift and calibration are computed. With two classes it is
    by default the rarer. `group` names a column whose rows are not independent, if that differs from the group that the
    model was fitted with.
    """
    model = one_answer(as_model(model), getattr(y, "name", None))
    table = table_with_all(model.schema, model.used_columns, X, y, sample_weight, group)
    return evaluate_table(model, table, positive)


def evaluate_table(model: Model, table: Table, positive: Any = None) -> Evaluation:
    """`evaluate`, on encoded rows."""
    position = model.positive_class(positive)
    jobs: list[Callable[[], Any]] = [
        partial(recognise, model, table),
        partial(dependence_of, table),
        partial(measure, model, table, position),
    ]
    found = thread_map(lambda job: job(), jobs, None if len(table) >= _ROWS_FOR_THREADS else 1)
    recognition, (units, count_weight), performance = found
    note_broken_columns(model, table.values)
    for text in leak_notes(table, model.used_columns):
        note(text)
    if recognition is not Verdict.NEW and (by_votes := out_of_bag(model, table, positive=position)):
        return Evaluation(by_votes.performance, "out-of-bag votes", recognition)
    performance = replace(performance, units=units, count_weight=count_weight)
    return Evaluation(performance, "training rows" if recognition.is_seen else "given rows", recognition)
