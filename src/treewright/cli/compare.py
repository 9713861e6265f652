"""treewright compare"""

from dataclasses import replace
from statistics import fmean, median
from typing import Annotated, Any, NamedTuple

from typer import Option

from treewright._runtime.errors import TreewrightError, note
from treewright._runtime.progress import progress
from treewright.cli.jit_policy import end_short_job
from treewright.cli.options import DataFile, Json, Positive, split_names
from treewright.cli.printing import aligned, emit, emit_json
from treewright.cli.reading import Reading, Training
from treewright.cli.settings import DEFAULT_LEARNER, Settings, flag, settings_of
from treewright.cli.wording import how_read
from treewright.data.describe import describe
from treewright.data.resampling import Folds
from treewright.data.table import Table
from treewright.evaluation import wording
from treewright.evaluation.cross_validation import Estimate, cross_validate, positive_of
from treewright.evaluation.holding_out import N_FOLDS, usual_folds
from treewright.evaluation.leakage import leak_notes
from treewright.evaluation.time_order import time_columns
from treewright.learners.base import Learner
from treewright.learners.catalogue import LEARNER_NAMES
from treewright.views.captions import count

# Each classic learner unpruned, pre-pruned and post-pruned, and then the default.
_USUAL = (
    *("id3:none", "id3:pre", "id3:reduced-error"),
    *("c45:none", "c45:pre", "c45:error-based"),
    *("cart:none", "cart:pre", "cart:cost-complexity"),
    DEFAULT_LEARNER,
)
_SCORES_SHOWN = (
    *("accuracy", "auc", "average_precision", "log_loss", "brier", "mean_cost"),
    *("r_squared", "rmse", "mae", "mean_loss"),
)


class _Entry(NamedTuple):
    name: str
    learner: Learner

    @property
    def pruning(self) -> str | None:
        return str(self.learner.pruning or "none") if hasattr(self.learner, "pruning") else None


def command(
    data: DataFile,
    training: Training,
    reading: Reading,
    settings: Settings,
    learner: Annotated[
        list[str] | None,
        Option(
            metavar="NAME",
            help=f"One of {', '.join(LEARNER_NAMES)}; or NAME:PRUNING, such as cart:none. Repeatable.",
        ),
    ] = None,
    pruning: Annotated[
        list[str] | None, Option(metavar="KIND", help="Try each learner with this pruning. Repeatable.")
    ] = None,
    folds: Annotated[int, Option(min=2, metavar="N", help="The number of folds.")] = N_FOLDS,
    positive: Positive = None,
    as_json: Json = False,
) -> None:
    """Cross-validate learners and prunings on the same folds, and compare their scores, sizes and times.

    By default: ID3, C4.5 and CART, each unpruned, pre-pruned and post-pruned, and the default tree. A setting, such
    as --max-depth, applies to every learner that has it.
    """
    entries = [_entry(text, settings) for text in _wanted(split_names(learner), split_names(pruning))]
    for setting in settings.typed:
        if not any(hasattr(entry.learner, setting) for entry in entries):
            raise TreewrightError(f"None of these learners has the setting {flag(setting)}. Leave it out.")
    # The table carries the class weights, so it is read for a learner that has them.
    reader = max(entries, key=lambda entry: hasattr(entry.learner, "class_weight")).learner
    table = training.table(data, reading, reader)
    if not learner and not table.schema.is_classification:
        entries = [entry for entry in entries if "regression" in entry.learner.tasks]
    for entry in entries:
        entry.learner.check_table(table)
    # Times would not be comparable if the first learners ran uncompiled.
    end_short_job()

    for text in leak_notes(table):
        note(text)
    position, shared_folds = positive_of(table, positive), _folds(entries[-1].learner, table, folds)
    results = []
    with progress("Comparing", len(entries)) as advance:
        for entry in entries:
            own = table if hasattr(entry.learner, "class_weight") else replace(table, class_weight=None)
            results.append(cross_validate(entry.learner, own, shared_folds, positive=position, one_at_a_time=True))
            advance()
    # Costs and a loss are the user's aim, so learners that lack the setting are judged by them too.
    aim = max((result.performance for result in results), key=lambda one: bool(one.schema.costs) or one.has_own_loss)
    results = [replace(result, performance=result.performance.judged_like(aim)) for result in results]

    figures = [_figures(entry, result) for entry, result in zip(entries, results, strict=True)]
    if as_json:
        emit_json({"table": describe(table), "method": results[0].method, "results": figures})
        return
    first = results[0].performance
    name = wording.judged_by(first)
    remarks = (
        wording.baseline_line(first),
        wording.positive_sentence(first),
        f"By {results[0].method}, on the same folds. Size is the mean over the folds, and time the median.",
        f"Each learner is compared with the baseline by its {wording.label_of(first, name)}.",
        wording.width_sentence(first),
    )
    emit(how_read(table))
    emit(f"\n{_as_table(figures, results)}\n\n" + "\n".join(filter(None, remarks)))


def _folds(learner: Learner, table: Table, n_folds: int) -> Folds:
    """Where a column may be the time, the learner's model of the whole table shows whether it matters."""
    is_open = learner.time is None and time_columns(table)
    return usual_folds(table, learner.generator(), learner.learn(table) if is_open else None, n_folds, learner.time)


def _wanted(learners: list[str], prunings: list[str]) -> list[str]:
    """Each contender as NAME or NAME:PRUNING."""
    if not prunings:
        return list(dict.fromkeys(learners or _USUAL))
    wanted = []
    for name in learners or ("id3", "c45", "cart"):
        prunable = ":" not in name and "pruning" in settings_of(name)
        wanted += [f"{name}:{kind}" for kind in prunings] if prunable else [name]
    return list(dict.fromkeys(wanted))


def _entry(text: str, settings: Settings) -> _Entry:
    name, _, pruning = text.partition(":")
    if pruning and "pruning" not in settings_of(name):
        raise TreewrightError(f"The learner {name} has no choice of pruning. Write --learner {name}.")
    return _Entry(name, Settings(**settings.typed, pruning=pruning or None).learner(name, strict=False))


def _figures(entry: _Entry, result: Estimate) -> dict[str, Any]:
    leaves = [fit.n_leaves for fit in result.fits if fit.n_leaves is not None]
    return {
        "learner": entry.name,
        "pruning": entry.pruning,
        **result.performance.figures(by_class=False),
        **wording.remarks(result.performance),
        "n_leaves": fmean(leaves) if leaves else None,
        "n_nodes": fmean(fit.n_nodes for fit in result.fits),
        "seconds": median(fit.seconds for fit in result.fits),
    }


def _as_table(figures: list[dict[str, Any]], results: list[Estimate]) -> str:
    first = results[0].performance
    headline, *names = [name for name in _SCORES_SHOWN if all(name in one.performance.scores for one in results)]
    rows = []
    for row, result in zip(figures, results, strict=True):
        performance = result.performance
        scores = [wording.value_text(performance, name) for name in (headline, *names)]
        scores.insert(1, wording.interval_text(headline, performance.scores[headline]))
        sizes = ["-" if row[name] is None else count(row[name]) for name in ("n_leaves", "n_nodes")]
        seconds = f"{row['seconds'] * 1e3:,.1f} ms"
        rows.append([row["learner"], row["pruning"] or "-", *scores, *sizes, seconds, performance.verdict])
    headings = [wording.label_of(first, name) for name in (headline, *names)]
    headings.insert(1, "95% interval")
    return aligned(["learner", "pruning", *headings, "leaves", "nodes", "fit time", "than baseline"], rows, left=2)
