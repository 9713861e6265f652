"""treewright fit"""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from treewright._runtime.errors import TreewrightError, note
from treewright.cli.jit_policy import end_short_job
from treewright.cli.options import DataFile, Json, ModelOutput, Positive
from treewright.cli.printing import accuracy_text, emit, emit_json, tell
from treewright.cli.reading import Reading, Training
from treewright.cli.settings import DEFAULT_LEARNER, LearnerName, Settings
from treewright.cli.tracing import ShowTrace, TraceLimit, TraceLines, trace_bounds
from treewright.cli.wording import how_read, preview, size
from treewright.data.describe import describe
from treewright.data.table import Table
from treewright.evaluation import wording
from treewright.evaluation.boosted_reference import boosted_estimate, is_quick_to_boost
from treewright.evaluation.cross_validation import Estimate, estimate, positive_of
from treewright.evaluation.holding_out import Periods
from treewright.evaluation.leakage import leak_notes
from treewright.learners.base import Learner
from treewright.learners.recording import recorded
from treewright.learners.trees import PRUNINGS_ON_HELD_OUT_ROWS
from treewright.model.base import Model
from treewright.saving import save
from treewright.views.captions import amount

if TYPE_CHECKING:
    from treewright.tracing.steps import Bounds


def command(
    data: DataFile,
    training: Training,
    reading: Reading,
    settings: Settings,
    learner: LearnerName = DEFAULT_LEARNER,
    output: ModelOutput = None,
    validation: Annotated[
        Path | None, Option(metavar="FILE", help="Rows to prune on, for --pruning pre or reduced-error.")
    ] = None,
    update: Annotated[
        Path | None,
        Option(metavar="MODEL", help="Add the rows to this saved incremental tree or case base, and save it again."),
    ] = None,
    also_target: Annotated[
        list[str] | None, Option(metavar="COL", help="Another column to predict, for --learner cases. Repeatable.")
    ] = None,
    full: Annotated[bool, Option("--full", help="Print the whole model, however long.")] = False,
    no_estimate: Annotated[bool, Option("--no-estimate", help="Skip the estimate of accuracy, to save time.")] = False,
    positive: Positive = None,
    boosted: Annotated[
        bool | None,
        Option(
            "--boosted/--no-boosted",
            help="Also report the accuracy of a large boosted model, for comparison. By default this is done when it"
            " is quick.",
        ),
    ] = None,
    trace: ShowTrace = False,
    trace_limit: TraceLimit = None,
    trace_lines: TraceLines = None,
    as_json: Json = False,
) -> None:
    """Learn a model from a table, print it, and estimate its accuracy on new rows.

    The model is learnt from every row. The estimate is cross-validated: the whole procedure, pruning included, is
    repeated without the rows on which it is then tested.
    """
    if update is not None:
        if trace or trace_limit or trace_lines:
            raise TreewrightError("--trace shows a whole fit, so it cannot go with --update. Leave one out.")
        from treewright.cli.updating import add_rows, refuse_changes

        other_learner = learner not in (DEFAULT_LEARNER, "incremental", "cases")
        changes = {"learner": other_learner, "validation": validation, "also_target": also_target}
        refuse_changes(update, training, settings.typed | changes)
        add_rows(update, data, output or update, training, reading, full, as_json)
        return

    chosen = settings.learner(learner)
    if validation is not None and getattr(chosen, "pruning", None) not in PRUNINGS_ON_HELD_OUT_ROWS:
        raise TreewrightError(
            "--validation is for pruning on held-out rows: add --pruning pre or --pruning reduced-error."
            " To test a model on a file, use treewright evaluate."
        )
    bounds = trace_bounds(trace, trace_limit, trace_lines, learner)
    job = _Job(data, reading, chosen, learner, validation, full, no_estimate, positive, boosted, as_json, bounds)
    if also_target:
        from treewright.cli.several_answers import fit_each

        if learner != "cases" or training.target is None:
            raise TreewrightError(
                "--also-target adds an answer column to a case base. Add --learner cases and --target."
            )
        fit_each(job.run, training, also_target, output, as_json)
        return
    _, figures = job.run(training, output)
    if as_json:
        emit_json(figures)
    if output is not None:
        tell(f"Saved the model to {output}")


@dataclass(frozen=True)
class _Job:
    data: Path
    reading: Reading
    learner: Learner
    learner_name: str
    validation: Path | None
    full: bool
    no_estimate: bool
    positive: str | None
    boosted: bool | None
    as_json: bool
    trace_bounds: "Bounds | None"

    def run(self, training: Training, output: Path | None = None) -> tuple[Model, dict[str, Any]]:
        """Learn and save the model, and print it or else return its figures."""
        table = training.table(self.data, self.reading, self.learner)
        self.learner.check_table(table)
        position = positive_of(table, self.positive)
        held_out = (
            None if self.validation is None else self.reading.table(self.validation, table, weight=training.weight)
        )
        if not self.as_json:
            emit(how_read(table))

        model, working = self._learn(table, held_out)
        for text in leak_notes(table, model.used_columns):
            note(text)
        if output is not None:
            save(self.learner.state(table) if hasattr(self.learner, "state") else model, output)
        if not self.as_json:
            emit(f"\n{preview(model, output, self.full, self.positive)}")

        expected = None if self.no_estimate else estimate(self.learner, table, model, held_out, position)
        ceiling = None
        if expected and (is_quick_to_boost(table) if self.boosted is None else self.boosted):
            end_short_job()
            ceiling = boosted_estimate(self.learner, table, expected)
        if self.as_json:
            figures = {"estimate": _figures(expected), "boosted": _figures(ceiling), **working}
            return model, {"table": describe(table), "learner": self.learner_name, "model": size(model), **figures}
        if not self.no_estimate:
            emit(f"\n{_estimate_text(expected, ceiling, table)}")
            if expected and self.boosted is None and not is_quick_to_boost(table):
                emit("To see what a large boosted model reaches, add --boosted.")
        return model, {}

    def _learn(self, table: Table, held_out: Table | None) -> tuple[Model, dict[str, Any]]:
        """The model, and the trace's figures if one is wanted."""
        if self.trace_bounds is None:
            return recorded(self.learner.learn(table, held_out), self.learner, table, held_out), {}
        from treewright.tracing.trace import trace_learner

        working = trace_learner(self.learner, table, held_out, self.trace_bounds)
        if not self.as_json:
            emit(f"\n{working}")
        return working.result, {"trace": working.to_dict()}


def _figures(expected: Estimate | None) -> dict[str, Any] | None:
    if expected is None:
        return None
    performance = expected.performance
    return {"method": expected.method, **performance.figures(by_class=False), **wording.remarks(performance)}


def _estimate_text(expected: Estimate | None, ceiling: Estimate | None, table: Table) -> str:
    if expected is None:
        return f"One {'row' if len(table) < 2 else 'group'} gives no estimate of accuracy."
    performance = expected.performance
    rows = "later" if isinstance(expected.folds, Periods) else "new"
    headline = f"{wording.score_name(performance)} on {rows} rows: {wording.score_text(performance)}"
    lines = [f"{headline}, by {expected.method}{wording.headline_interval(performance)}"]
    if table.class_weight is not None:
        lines.append(
            f"Balanced accuracy: {accuracy_text(performance.balanced_accuracy)} (the mean recall of the classes)"
        )
    lines.append(wording.baseline_line(performance))
    if performance.schema.costs:
        costs = amount(performance.value("mean_cost")), amount(performance.baselines["mean_cost"])
        lines.append("Mean cost of a row: {}, against {} for the cheapest constant answer".format(*costs))
    lines += ["", str(wording.score_table(performance)), "", *filter(None, wording.remarks(performance).values())]
    if ceiling is not None:
        way = "On the same held-out rows" if expected.folds else f"By {ceiling.method}"
        lines.append(f"{way}, a large boosted model reaches {wording.brief_scores(ceiling.performance)}.")
    return "\n".join(lines)
