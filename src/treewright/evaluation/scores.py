"""How a model's answers and probabilities compare with the right answers."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Literal, NamedTuple, Self

import numpy as np

from treewright._runtime.arrays import Array
from treewright.data.schema import Label, Schema
from treewright.evaluation.forecasts import Forecasts, brier_of, log_loss_of
from treewright.evaluation.intervals import NO_SCORE, Sample, Score, for_next_period
from treewright.evaluation.ranking import CalibrationBin, Lift, Ranking, mean_over_classes
from treewright.growth.gradient.losses import Loss
from treewright.model.links import Link

Comparison = Literal["better", "not clearly better", "worse"]

# The least and greatest value of each score that does not simply run from 0 up.
_RANGES = {
    **dict.fromkeys(("accuracy", "auc", "average_precision"), (0.0, 1.0)),
    **dict.fromkeys(("r_squared", "skill"), (-math.inf, 1.0)),
}


class ClassFigures(NamedTuple):
    """Precision is NaN for a class never answered, and recall for one that no row has."""

    label: Label
    rows: float
    precision: float
    recall: float
    f1: float


@dataclass(frozen=True, eq=False)
class Performance:
    """Figures are weighted by row weights, never by class weights. A target of -1, an unknown class, is an error.

    A figure that does not apply, or that these rows cannot give, is NaN.
    """

    schema: Schema
    target: Array
    answers: Array
    weights: Array
    # Each row's group or original, where rows are not independent.
    units: Array | None = None
    # In a table of counts, the weight of one observation.
    count_weight: float | None = None
    # Without these, classes are scored only by the answers.
    forecasts: Forecasts | None = None
    positive: int | None = None
    # What the model aimed at, and is therefore compared with the baseline by.
    loss: Loss = field(default_factory=Loss)
    class_weight: Array | None = None
    # Whether the answers come from other models than the one that is scored, as in cross-validation.
    refitted: bool = False
    # Where these rows are the latest period, the same for each period before it.
    earlier: tuple["Performance", ...] = ()

    def take(self, rows: Array) -> Self:
        """On some of the rows."""
        return replace(
            self,
            target=self.target[rows],
            answers=self.answers[rows],
            weights=self.weights[rows],
            units=None if self.units is None else self.units[rows],
            forecasts=None if self.forecasts is None else self.forecasts.take(rows),
        )

    def judged_like(self, other: "Performance") -> Self:
        """The same answers, under the other's costs and loss."""
        earlier = tuple(period.judged_like(other) for period in self.earlier)
        return replace(self, schema=replace(self.schema, costs=other.schema.costs), loss=other.loss, earlier=earlier)

    @cached_property
    def sample(self) -> Sample:
        return Sample(self.weights, self.units, self.refitted, self.count_weight)

    @property
    def rows(self) -> float:
        return float(self.weights.sum())

    @property
    def score(self) -> float:
        """Accuracy, or R squared for a regression."""
        return self.accuracy if self.schema.is_classification else self.r_squared

    @property
    def baseline(self) -> float:
        """The `score` of the best constant answer for these rows: their commonest class, or their mean."""
        return float(self._actual.max()) / self.rows if self.schema.is_classification else 0.0

    @cached_property
    def scores(self) -> dict[str, Score]:
        """Every score that applies, with its 95% interval."""
        return {name: self._with_periods(name) for name in self._scores}

    @property
    def baselines(self) -> dict[str, float]:
        """Each of the `scores` for the best constant answer, or constant probabilities, on these rows."""
        return self._class_baselines if self.schema.is_classification else self._number_baselines

    @property
    def verdict(self) -> Comparison:
        """How the model compares with the baseline, by the Brier score or by a regression's own loss."""
        # Other periods may keep a model from being called better, but do not excuse it on these rows.
        low, high = self.scores["skill"].low, self._scores["skill"].high
        return "better" if low > 0 else "worse" if high < 0 else "not clearly better"

    @property
    def skill(self) -> float:
        """`value("skill")`, without the sorting that the other scores of classes need."""
        return (self._class_skill() if self.schema.is_classification else self._scores["skill"]).value

    def value(self, name: str) -> float:
        return self.scores.get(name, NO_SCORE).value

    def _with_periods(self, name: str) -> Score:
        least, most = _RANGES.get(name, (0.0, math.inf))
        earlier = [period._scores.get(name, NO_SCORE) for period in self.earlier]
        if name == "brier":
            most = 1.0 if self.schema.n_outputs == 2 else 2.0
        value, low, high = for_next_period(self._scores[name], earlier)
        return Score(value, max(low, least), min(high, max(most, value)))

    @cached_property
    def _scores(self) -> dict[str, Score]:
        return self._class_scores() if self.schema.is_classification else self._number_scores()

    # Classes

    @cached_property
    def accuracy(self) -> float:
        return float(np.average(self.answers == self.target, weights=self.weights))

    @property
    def interval(self) -> tuple[float, float]:
        """The 95% interval of the `score`."""
        return self.scores["accuracy" if self.schema.is_classification else "r_squared"][1:]

    @property
    def majority(self) -> Label:
        return self.schema.target.categories[int(self._actual.argmax())]

    @property
    def positive_label(self) -> Label | None:
        return None if self.positive is None else self.schema.target.categories[self.positive]

    @property
    def positive_rate(self) -> float:
        return math.nan if self.positive is None else float(self._actual[self.positive]) / self.rows

    @property
    def balanced_accuracy(self) -> float:
        """The mean recall of the classes that occur."""
        recalls = [figures.recall for figures in self.classes if figures.rows]
        return sum(recalls) / len(recalls) if recalls else math.nan

    @property
    def unknown_rows(self) -> float:
        """Rows whose class the model has never met."""
        return float(self.weights[self.target < 0].sum())

    @cached_property
    def confusion(self) -> Array:
        """Rows by actual class (down) and answer (across), leaving out `unknown_rows`."""
        size = self.schema.n_outputs
        cells = (self.target.astype(np.int64) + 1) * size + self.answers
        return np.bincount(cells, self.weights, (size + 1) * size).reshape(-1, size)[1:]

    @cached_property
    def classes(self) -> list[ClassFigures]:
        size, actual = self.schema.n_outputs, self._actual
        answered = np.bincount(self.answers, self.weights, size)
        right = np.bincount(self.answers, self.weights * (self.answers == self.target), size)
        with np.errstate(invalid="ignore"):
            figures = np.column_stack((actual, right / answered, right / actual, 2 * right / (actual + answered)))
        return [ClassFigures(*row) for row in zip(self.schema.target.categories, *figures.T.tolist(), strict=True)]

    @property
    def lift(self) -> list[Lift]:
        """Lift and gains of the positive class, by tenths. Empty if there is none."""
        return self._rankings[0].lift if self.positive is not None and self._rankings else []

    @property
    def calibration(self) -> list[CalibrationBin]:
        """The positive class's probabilities beside its rate. Empty if there is none."""
        return self._rankings[0].calibration if self.positive is not None and self._rankings else []

    @cached_property
    def _actual(self) -> Array:
        return np.bincount(self.target + 1, self.weights, self.schema.n_outputs + 1)[1:]

    @cached_property
    def _rankings(self) -> list[Ranking]:
        """Of the positive class, or else of each class that occurs."""
        if self.forecasts is None or not self.forecasts.ranked.size:
            return []
        classes = np.flatnonzero(self._actual).tolist() if self.positive is None else [self.positive]
        columns = classes if self.positive is None else [0]
        return [
            Ranking(self.forecasts.ranked[:, column], self.target == code, self.sample)
            for code, column in zip(classes, columns, strict=True)
        ]

    def _class_scores(self) -> dict[str, Score]:
        sample, baselines = self.sample, self._class_baselines
        scores = {"accuracy": sample.proportion(self.answers == self.target)}
        if self._rankings:
            scores["auc"] = mean_over_classes(self._rankings, Ranking.auc)
            scores["average_precision"] = mean_over_classes(self._rankings, Ranking.average_precision)
            if self.positive is not None:
                scores["top_lift"] = self._rankings[0].top_lift
        if self.forecasts is not None:
            scores["log_loss"] = sample.mean_loss(log_loss_of(self.forecasts.of_actual), baselines["log_loss"])
            scores["brier"] = sample.mean_loss(self.forecasts.brier, 1.0)
        if self.schema.costs:
            costs = np.array(self.schema.costs)
            # A row of an unknown class costs as much as any row that gets its answer.
            paid = np.vstack((costs, costs.max(axis=0)))[self.target, self.answers]
            scores["mean_cost"] = sample.mean_loss(paid, float(costs.max()))
        return scores | {"skill": self._class_skill()}

    def _class_skill(self) -> Score:
        """A model with class weights gives the probabilities of a reweighted table, and is judged on that."""
        sample, size = self.sample, self.schema.n_outputs
        if self.class_weight is not None:
            weights = self.weights * np.append(self.class_weight, 1)[self.target]
            sample = sample.reweighted(weights) if weights.any() else sample
        shares = np.bincount(self.target + 1, sample.shares, size + 1)[1:]
        constant = brier_of(shares @ shares, np.append(shares, 0), size)[self.target]
        if self.forecasts is None:
            return sample.skill(brier_of(1.0, self.answers == self.target, size), constant)
        return sample.skill(self.forecasts.brier, constant)

    @cached_property
    def _class_baselines(self) -> dict[str, float]:
        shares = self._actual / self.rows
        rows, given = np.append(shares, self.unknown_rows / self.rows), np.append(shares, 0)
        ranked = shares[shares > 0] if self.positive is None else shares[[self.positive]]
        baselines = {
            "accuracy": self.baseline,
            "auc": 0.5,
            "average_precision": float(ranked.mean()) if len(ranked) else math.nan,
            "top_lift": 1.0,
            "log_loss": float(rows @ log_loss_of(given)),
            "brier": float(rows @ brier_of(shares @ shares, given, len(shares))),
            "skill": 0.0,
        }
        if self.schema.costs:
            costs = np.array(self.schema.costs)
            baselines["mean_cost"] = float((rows @ np.vstack((costs, costs.max(axis=0)))).min())
        return baselines

    # Numbers

    @property
    def r_squared(self) -> float:
        """NaN where the target does not vary."""
        return 1 - (self.rmse / self.baseline_rmse) ** 2 if np.ptp(self.target) else math.nan

    @cached_property
    def rmse(self) -> float:
        return self._scale * math.sqrt(self.sample.mean(self._squared_errors))

    @property
    def mae(self) -> float:
        return float(self.sample.shares @ np.abs(self.answers - self.target))

    @cached_property
    def mean(self) -> float:
        # The sum of the targets may overflow, where that of their shares cannot.
        return float(np.clip(self.sample.shares @ self.target, self.target.min(), self.target.max()))

    @cached_property
    def baseline_rmse(self) -> float:
        return self._scale * math.sqrt(self.sample.mean(self._squared_spread))

    @property
    def has_own_loss(self) -> bool:
        """Whether a regression aimed at another loss than the squared error, and that loss suits these rows."""
        suits = self.loss.link is not Link.LOG or self.target.min() >= 0
        return not self.schema.is_classification and self.loss.name != "squared_error" and suits

    @cached_property
    def _scale(self) -> float:
        """Squares of very large or small targets would leave the range of floats."""
        return float(max(np.abs(self.answers - self.target).max(), np.ptp(self.target))) or 1.0

    @cached_property
    def _squared_errors(self) -> Array:
        return ((self.answers - self.target) / self._scale) ** 2

    @cached_property
    def _squared_spread(self) -> Array:
        return ((self.target - self.mean) / self._scale) ** 2

    @cached_property
    def _own_losses(self) -> tuple[Array, Array]:
        """Each row's loss under the model, and under the best constant."""
        tiny = np.finfo(float).tiny
        raw = np.log(np.maximum(self.answers, tiny)) if self.loss.link is Link.LOG else self.answers
        constant = np.full(len(raw), self.loss.best_constant(self.target, self.weights)[0])
        return self.loss.deviance(self.target, raw[np.newaxis]), self.loss.deviance(self.target, constant[np.newaxis])

    def _number_scores(self) -> dict[str, Score]:
        sample, scale, errors = self.sample, self._scale, self._squared_errors
        squared = sample.mean_loss(errors, sample.mean(errors))
        absolute = np.sqrt(errors)
        scores = {
            "r_squared": sample.explained(errors, self._squared_spread) if np.ptp(self.target) else NO_SCORE,
            "rmse": Score(*map(math.sqrt, squared)).scaled(scale),
            "mae": sample.mean_loss(absolute, sample.mean(absolute)).scaled(scale),
        }
        if not self.has_own_loss:
            return scores | {"skill": sample.skill(errors, self._squared_spread)}
        own, constant = self._own_losses
        return scores | {"mean_loss": sample.mean_loss(own, sample.mean(own)), "skill": sample.skill(own, constant)}

    @cached_property
    def _number_baselines(self) -> dict[str, float]:
        median = Loss("absolute_error").best_constant(self.target, self.weights)[0]
        baselines = {
            "r_squared": 0.0,
            "rmse": self.baseline_rmse,
            "mae": float(self.sample.shares @ np.abs(self.target - median)),
            "skill": 0.0,
        }
        return baselines | ({"mean_loss": self.sample.mean(self._own_losses[1])} if self.has_own_loss else {})

    def figures(self, by_class: bool = True) -> dict[str, Any]:
        """As plain data."""
        scores, baselines = self.scores, self.baselines
        figures: dict[str, Any] = {"rows": self.rows, **{name: score.value for name, score in scores.items()}}
        figures |= {"interval": self.interval, "verdict": self.verdict}
        figures |= self._class_figures(by_class) if self.schema.is_classification else self._number_figures()
        return figures | {
            "intervals": {name: score[1:] for name, score in scores.items()},
            "baselines": {name: baselines[name] for name in scores},
        }

    def _class_figures(self, by_class: bool) -> Mapping[str, Any]:
        figures = {
            **{name: self.value(name) for name in ("auc", "average_precision")},
            "balanced_accuracy": self.balanced_accuracy,
            "baseline": self.baseline,
            "majority": self.majority,
            "positive": self.positive_label,
            "positive_rate": self.positive_rate,
            "lift": [tenth._asdict() for tenth in self.lift],
            "calibration": [one._asdict() for one in self.calibration],
        }
        if self.schema.costs:
            figures["baseline_cost"] = self.baselines["mean_cost"]
        if by_class:
            figures["classes"] = [one._asdict() for one in self.classes]
            figures["confusion"] = self.confusion.tolist()
            figures["unknown_rows"] = self.unknown_rows
        return figures

    def _number_figures(self) -> Mapping[str, Any]:
        loss = self.loss if self.has_own_loss else Loss()
        quantile = {"quantile": loss.quantile} if loss.name == "quantile" else {}
        return {"mean": self.mean, "baseline_rmse": self.baseline_rmse, "loss": loss.name, **quantile}
