"""Scores in words and small tables, for the commands, a notebook and the report."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from treewright.evaluation.intervals import Score
from treewright.evaluation.scores import Performance
from treewright.views.captions import amount, class_names, count, counted, listed
from treewright.views.phrases import format_label
from treewright.views.tables import accuracy_text, aligned, html_table

_MOST_CLASSES_IN_A_MATRIX = 30
_CONFUSIONS_LISTED = 20
_LOSS_NAMES = {"poisson": "Poisson deviance", "tweedie": "Tweedie deviance", "absolute_error": "absolute error"}


class Grid(NamedTuple):
    """A table of text, whose first `left` columns are aligned to the left."""

    title: str
    header: list[str]
    rows: list[list[str]]
    left: int = 1

    def __str__(self) -> str:
        return f"{self.title}\n{aligned(self.header, self.rows, self.left)}".lstrip("\n")

    def html(self) -> str:
        return html_table(self.header, self.rows, self.left)


def decimals(value: float) -> str:
    return "-" if math.isnan(value) else f"{value:z.3f}" if abs(value) < 1000 else f"{value:.3g}"


def loss_text(value: float) -> str:
    """To four places, or to three digits for the small losses of a very rare class."""
    return f"{value:.3g}" if 1e-4 <= value < 0.01 else f"{value:.4f}"


def times(value: float) -> str:
    return "-" if math.isnan(value) else f"{value:.2f}"


# Each score's name, and how its values are written.
SCORES: dict[str, tuple[str, Callable[[float], str]]] = {
    "accuracy": ("accuracy", accuracy_text),
    "auc": ("AUC", decimals),
    "average_precision": ("average precision", decimals),
    "top_lift": ("lift in the top tenth", times),
    "log_loss": ("log loss", loss_text),
    "brier": ("Brier score", loss_text),
    "mean_cost": ("mean cost", amount),
    "r_squared": ("R squared", decimals),
    "rmse": ("RMSE", amount),
    "mae": ("MAE", amount),
    "mean_loss": ("loss", amount),
}


def label_of(performance: Performance, name: str) -> str:
    if name != "mean_loss":
        return SCORES[name][0]
    return _LOSS_NAMES.get(performance.loss.name, f"pinball loss at {performance.loss.quantile:g}")


def value_text(performance: Performance, name: str) -> str:
    return SCORES[name][1](performance.value(name))


def interval_text(name: str, score: Score) -> str:
    return "-" if math.isnan(score.low) else " to ".join(map(SCORES[name][1], score[1:]))


def judged_by(performance: Performance) -> str:
    """The name of the proper score by which a model is compared with others."""
    return "brier" if performance.schema.is_classification else "mean_loss" if performance.has_own_loss else "rmse"


def score_table(performance: Performance) -> Grid:
    """Each score with its interval, beside the baseline's."""
    rows = [
        [
            label_of(performance, name),
            write(score.value),
            interval_text(name, score),
            write(performance.baselines[name]),
        ]
        for name, (_, write) in SCORES.items()
        if (score := performance.scores.get(name)) and not math.isnan(score.value)
    ]
    return Grid(positive_sentence(performance), ["score", "model", "95% interval", "baseline"], rows)


def positive_sentence(performance: Performance) -> str:
    if performance.positive is not None:
        return f"Positive class: {_positive(performance)} ({accuracy_text(performance.positive_rate)} of these rows)"
    if "auc" in performance.scores and performance.schema.n_outputs > 2:
        return "AUC and average precision are means over the classes."
    return ""


def verdict_sentence(performance: Performance) -> str:
    """Whether the model beats the best constant, by a proper score."""
    skill, name = performance.value("skill"), judged_by(performance)
    start = f"The model is {performance.verdict} than the baseline"
    if math.isnan(skill):
        return f"{start}: every one of these rows has the same answer."
    label = "squared error" if name == "rmse" else label_of(performance, name)
    label = label if performance.class_weight is None else f"class-weighted {label}"
    if abs(skill) < 0.0005:
        return f"{start}: its {label} is about the same."
    size = accuracy_text(skill) if skill > 0 else f"{-skill:,.1%}"
    sentence = f"{start}: its {label} is {size} {'lower' if skill > 0 else 'higher'}"
    if performance.verdict == "not clearly better":
        sentence += ", which may be chance"
    if performance.verdict != "better" and "auc" in performance.scores and performance.scores["auc"].low > 0.5:
        sentence += ", although its AUC is clearly above 0.5"
    return f"{sentence}."


def width_sentence(performance: Performance) -> str:
    """Why the intervals are wider than those of so many independent rows. Empty if they are not."""
    sample, reasons = performance.sample, []
    is_uneven = not sample.count_weight and np.ptp(performance.weights)
    if is_uneven or sample.effective_rows < performance.rows * (1 - 1e-9):
        reasons.append(f"the weights leave an effective sample of {counted(round(sample.effective_rows), 'row')}")
    if performance.units is not None:
        n_units = np.count_nonzero(np.bincount(performance.units))
        reasons.append(f"the rows fall into only {counted(int(n_units), 'independent group')}")
    if performance.refitted:
        reasons.append("each scored model was fitted on only part of the table")
    if performance.earlier:
        reasons.append("scores change from one period to the next")
    return f"The intervals are widened because {', and because '.join(reasons)}." if reasons else ""


def remarks(performance: Performance) -> dict[str, str]:
    """The sentences that follow a table of scores, by their keys in JSON."""
    return {"conclusion": verdict_sentence(performance), "interval_note": width_sentence(performance)}


def lift_table(performance: Performance) -> Grid | None:
    rows = [
        [f"{one.share:.0%}", accuracy_text(one.rate), accuracy_text(one.gain), times(one.lift)]
        for one in performance.lift
    ]
    title = f"Lift and gains, with the rows ranked by the probability of {_positive(performance)}"
    return Grid(title, ["top", "rate", "gain", "lift"], rows, left=0) if rows else None


def calibration_table(performance: Performance) -> Grid | None:
    rows = [
        [count(one.rows), *map(accuracy_text, one[1:3]), " to ".join(map(accuracy_text, one.interval))]
        for one in performance.calibration
    ]
    title = f"Calibration: predicted and observed rates of {_positive(performance)}"
    return Grid(title, ["rows", "predicted", "observed", "95% interval"], rows, left=0) if rows else None


def confusion_table(performance: Performance) -> Grid:
    confusion, names = performance.confusion, class_names(performance.schema)
    if len(names) <= _MOST_CLASSES_IN_A_MATRIX:
        rows = [[name, *map(count, row)] for name, row in zip(names, confusion.tolist(), strict=True)]
        return Grid("Confusion matrix", ["actual \\ predicted", *names], rows)
    actual, predicted = confusion.nonzero()
    wrong = np.flatnonzero(actual != predicted)
    worst = wrong[np.argsort(-confusion[actual[wrong], predicted[wrong]], kind="stable")[:_CONFUSIONS_LISTED]]
    rows = [[names[actual[at]], names[predicted[at]], count(confusion[actual[at], predicted[at]])] for at in worst]
    return Grid("Commonest confusions (--json has the matrix)", ["actual", "predicted", "rows"], rows, left=2)


def class_table(performance: Performance) -> Grid:
    rows = [
        [name, count(one.rows), *map(accuracy_text, (one.precision, one.recall, one.f1))]
        for name, one in zip(class_names(performance.schema), performance.classes, strict=True)
    ]
    return Grid("", ["class", "rows", "precision", "recall", "F1"], rows)


def score_name(performance: Performance) -> str:
    return "Accuracy" if performance.schema.is_classification else "R squared"


def score_text(performance: Performance) -> str:
    """The headline figure."""
    if performance.schema.is_classification:
        return accuracy_text(performance.accuracy)
    return f"{decimals(performance.r_squared)} (RMSE {amount(performance.rmse)}, MAE {amount(performance.mae)})"


def headline_interval(performance: Performance) -> str:
    """To follow an accuracy. A regression's are in the table of scores."""
    if not performance.schema.is_classification:
        return ""
    return f" (95% interval {interval_text('accuracy', performance.scores['accuracy'])})"


def baseline_line(performance: Performance) -> str:
    if performance.schema.is_classification:
        majority = format_label(performance.majority)
        return f"Majority baseline: {accuracy_text(performance.baseline)} (always answering {majority})"
    rmse, mean = amount(performance.baseline_rmse), amount(performance.mean)
    return f"Mean baseline: R squared 0, RMSE {rmse} (always answering {mean})"


def brief_scores(performance: Performance) -> str:
    """The few scores by which two models are compared, in a line."""
    names = ("accuracy", "auc", "log_loss", "brier", "mean_cost", "r_squared", "rmse", "mean_loss")
    shown = [name for name in names if not math.isnan(performance.value(name))]
    return listed([f"{label_of(performance, name)} {value_text(performance, name)}" for name in shown])


def _positive(performance: Performance) -> str:
    return format_label(performance.positive_label)
