"""How well a model does when it is cut back to fewer leaves, trees or rules."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from treewright._runtime.arrays import Array
from treewright.evaluation.cross_validation import Trial
from treewright.evaluation.measuring import joined, measure_scores
from treewright.evaluation.scores import Performance
from treewright.model.base import Model
from treewright.model.forest import Forest
from treewright.model.rules import Rule, RuleSet
from treewright.model.tree import Tree
from treewright.pruning.cost_complexity import collapse_alphas, loss_curve, prune_at, steps_of
from treewright.pruning.losses import training_loss

_MOST_SIZES = 12
# Every row's scores are held at once, which this keeps to 160 MB.
_MOST_SCORES = 20_000_000


class Point(NamedTuple):
    size: float
    # The share of the baseline's loss that is saved, by which the verdict also goes.
    skill: float


def size_curve(model: Model, trials: Sequence[Trial], whole: Performance) -> list[Point]:
    """From the smallest cut to the uncut models, whose performance is `whole`."""
    sizes = _sizes(model)
    if not sizes or any(size_unit(trial.model) != size_unit(model) for trial in trials):
        return []
    if len(whole.target) * model.schema.n_outputs > _MOST_SCORES:
        return []
    points = {}
    for cuts in zip(*(_cut_down(trial.model, sizes, trial.table.values) for trial in trials), strict=True):
        parts = [
            measure_scores(trial.model, trial.table, scores, trial.positive)
            for trial, (_, scores) in zip(trials, cuts, strict=True)
        ]
        points[float(np.mean([size for size, _ in cuts]))] = replace(joined(parts), loss=whole.loss).skill
    return [Point(*point) for point in sorted(points.items()) if np.isfinite(point[1])]


def size_unit(model: Model) -> str | None:
    """What a smaller version of this model has fewer of."""
    if isinstance(model, RuleSet):
        return "rules" if model.combine == "first" else None
    return "leaves" if isinstance(model, Tree) else "trees" if isinstance(model, Forest) else None


def _size(model: Model) -> int:
    if isinstance(model, RuleSet):
        return len(model.rules)
    return len(model.trees) if isinstance(model, Forest) else getattr(model, "n_leaves", 0)


def _sizes(model: Model) -> list[float]:
    """Sizes to cut the model down to; the last leaves it whole."""
    full = _size(model) if size_unit(model) else 0
    if not full:
        return []
    steps = np.arange(1, full + 1) if full <= _MOST_SIZES else np.geomspace(1, full, _MOST_SIZES).round()
    none = [0] if isinstance(model, RuleSet) and model.fallback is not None else []
    return [*none, *np.unique(steps)[:-1].tolist(), np.inf]


def _cut_down(model: Model, sizes: list[float], values: Array) -> Iterator[tuple[int, Array]]:
    """The true size and the scores of the model cut down to at most each size. No cut looks at the rows."""
    sizes = [min(size, _size(model)) for size in sizes]
    if isinstance(model, Forest):
        return _first_trees(model, list(map(int, sizes)), values)
    if isinstance(model, Tree):
        alphas = collapse_alphas(model, training_loss(model, "gini"))
        steps = steps_of(alphas)
        n_leaves = loss_curve(model, alphas, np.ones(model.n_nodes)).at(steps)
        smaller: list[Model] = [
            model if size == model.n_leaves else prune_at(model, alphas, steps[np.argmax(n_leaves <= size)])
            for size in sizes
        ]
    else:
        assert isinstance(model, RuleSet)
        smaller = [_first_rules(model, int(size)) for size in sizes]
    return ((_size(cut), cut.scores(values)) for cut in smaller)


def _first_trees(forest: Forest, sizes: list[int], values: Array) -> Iterator[tuple[int, Array]]:
    totals, done = np.zeros((len(values), forest.schema.n_outputs)), 0
    for size in sizes:
        for tree, weight in zip(forest.trees[done:size], forest.weights[done:size], strict=True):
            totals += weight * tree.scores(values)
        if forest.adds_terms:
            scores = forest.link.inverse(totals + (0.0 if forest.base is None else forest.base))
        else:
            scores = totals / (forest.weights[:size].sum() or 1)
        yield size, scores
        done = size


def _first_rules(rules: RuleSet, size: int) -> RuleSet:
    """The first rules; without a fallback, the last of them is a default that pools those left out."""
    if rules.fallback is not None or size == len(rules.rules):
        return RuleSet(rules.schema, rules.rules[:size], fallback=rules.fallback)
    rest = rules.rules[size - 1 :]
    value = np.average([rule.value for rule in rest], axis=0, weights=[sum(rule.counts) + 1e-9 for rule in rest])
    return RuleSet(rules.schema, (*rules.rules[: size - 1], Rule((), tuple(value.tolist()))))
