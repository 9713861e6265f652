"""How much a model relies on each column."""

from numbers import Integral
from typing import TYPE_CHECKING, Any

import numpy as np

from treewright._runtime.arrays import Array
from treewright._runtime.errors import TreewrightError
from treewright._runtime.progress import progress
from treewright.data.make_table import table_for
from treewright.data.table import Table
from treewright.importers.any_model import as_model
from treewright.model.base import MOST_SCORES, Model
from treewright.model.rules import RuleSet
from treewright.model.splits import HYPERPLANE
from treewright.model.tree import Tree
from treewright.views.captions import class_names, counted, pad, width
from treewright.views.phrases import printable

if TYPE_CHECKING:
    import polars

_CELLS_AT_ONCE = 1 << 21
# A shuffle that only reorders the errors changes their sum by less than this.
_ROUNDING = 1e-12


class Importances(dict[str, float]):
    """Each column's importance, the largest first: by permutation if rows were given, and otherwise by impurity."""

    def __init__(
        self,
        impurity: dict[str, float] | None,
        permutation: dict[str, float] | None = None,
        deviation: dict[str, float] | None = None,
        measure: str = "",
    ) -> None:
        leading, second = permutation or impurity or {}, impurity or {}
        super().__init__(sorted(leading.items(), key=lambda item: (-item[1], -second.get(item[0], 0))))
        # What the dict's own figures are, in words.
        self.measure = measure
        # Shares of the fall in impurity, which add up to 1. None for a model without branches.
        self.impurity = impurity and {name: impurity[name] for name in self}
        # The R squared that is lost when the column is shuffled, and its deviation among shuffles.
        self.permutation = permutation and {name: permutation[name] for name in self}
        self.deviation = deviation and {name: deviation[name] for name in self}

    def _measures(self) -> dict[str, dict[str, float]]:
        measures = {"impurity": self.impurity, "permutation": self.permutation, "deviation": self.deviation}
        return {name: figures for name, figures in measures.items() if figures}

    def records(self) -> list[dict[str, Any]]:
        measures = self._measures()
        return [{"column": name} | {key: figures[name] for key, figures in measures.items()} for name in self]

    def to_frame(self) -> "polars.DataFrame":
        import polars

        return polars.DataFrame(self.records())

    def __repr__(self) -> str:
        # One measure only, since two would give two rankings.
        measures = {"importance": self} | ({"deviation": self.deviation} if self.deviation else {})
        used = [name for name in self if self[name]]
        decimals = 3 if max(self.values(), default=0) >= 0.1 else 4
        cells = max(map(width, map(printable, ["column", *used])))
        lines = [pad("column", cells) + "".join(f"  {key}" for key in measures)]
        for name in used:
            figures = "".join(f"  {figures[name]:z{len(key)}.{decimals}f}" for key, figures in measures.items())
            lines.append(pad(printable(name), cells) + figures)
        if len(used) < len(self):
            lines.append(f"({counted(len(self) - len(used), 'column')} of no importance)")
        return "\n".join([*lines, f"Importance is {self.measure}."])


def importances(
    model: Any,
    X: Any = None,
    y: Any = None,
    *,
    sample_weight: Any = None,
    positive: Any = None,
    n_repeats: int = 5,
    max_rows: int | None = 10_000,
    random_state: int | None = 0,
    n_jobs: int | None = None,
) -> Importances:
    """Compute each column's impurity importance and, if you pass labelled rows, its permutation importance.

    Pass held-out rows, because on training rows permutation also credits what the model has memorised. At most
    `max_rows` of them are used. With more than two classes, `positive` measures importance for that class alone.
    """
    model = as_model(model)
    if (X is None) != (y is None):
        raise TreewrightError("X and y go together. Pass both for importances by permutation, or neither.")
    table = None if X is None else table_for(model.schema, X, y, sample_weight, model.used_columns)
    return measure(model, table, n_repeats, max_rows, random_state, n_jobs, positive)


def measure(
    model: Model,
    table: Table | None,
    n_repeats: int = 5,
    max_rows: int | None = 10_000,
    random_state: int | None = 0,
    n_jobs: int | None = None,
    positive: Any = None,
) -> Importances:
    """`importances` for rows that are already encoded."""
    for name, limit in (("n_repeats", n_repeats), ("max_rows", 1 if max_rows is None else max_rows)):
        if not isinstance(limit, Integral) or limit < 1:
            raise TreewrightError(f"{name} must be a whole number, 1 or more, not {limit!r}.")
    position = model.positive_class(positive)
    # Two classes' probabilities mirror each other, so either gives the same figures.
    output = position if model.schema.n_outputs > 2 else None
    shares = by_impurity(model, output)
    if table is None and shares is None:
        raise TreewrightError("This model has no branches to measure. Give labelled rows, to measure by permutation.")
    figures = [shares]
    if table is not None:
        generator = np.random.default_rng(random_state)
        losses = by_permutation(model, table, n_repeats, max_rows, generator, n_jobs, output)
        figures += [losses.mean(axis=1), losses.std(axis=1)]
    names = model.schema.names
    impurity, *shuffled = (None if one is None else dict(zip(names, one.tolist(), strict=True)) for one in figures)
    permutation, deviation = shuffled or (None, None)
    return Importances(impurity, permutation, deviation, _measure_in_words(model, position, table is not None))


def _measure_in_words(model: Model, positive: int | None, is_shuffled: bool) -> str:
    if not is_shuffled:
        return "the column's share of the fall in impurity on the training rows"
    if not model.schema.is_classification:
        return "the R² that is lost by permutation"
    of = "the probabilities" if positive is None else f"the probability of {class_names(model.schema)[positive]}"
    return f"the Brier skill (the R² of {of}) that is lost by permutation"


def by_impurity(model: Model, output: int | None = None) -> Array | None:
    """Each column's share of the fall in Gini impurity, or in squared error. None for a model without branches."""
    if model.layers[-1].kind == "cases":
        return None
    shares, outputs = np.zeros(len(model.schema.columns)), _only(output)
    for layer in reversed(model.layers):
        # Rules and the model behind them were not measured on the same rows, so each gets half.
        gains = _rule_gains(layer, outputs) if isinstance(layer, RuleSet) else _gains(layer, outputs)
        shares = _as_shares(shares + _as_shares(gains))
    return shares


def _only(output: int | None) -> slice:
    return slice(None) if output is None else slice(output, output + 1)


def _gains(model: Model, outputs: slice) -> Array:
    """An average's trees have a say by their weights. A sum's have it by how far their terms move the raw score."""
    trees, weights = model.members
    # Values are divided by the largest, so that their squares cannot overflow.
    units = np.array([1.0 if tree.leaves.values is None else np.abs(tree.leaves.values).max() or 1.0 for tree in trees])
    gains = np.array([_tree_gains(tree, unit, outputs) for tree, unit in zip(trees, units, strict=True)])
    if not model.adds_terms:
        return np.abs(weights) @ np.array(list(map(_as_shares, gains)))
    return (weights * units / units.max()) ** 2 @ gains


def _as_shares(gains: Array) -> Array:
    return gains / (gains.sum() or 1)


def _tree_gains(tree: Tree, unit: float, outputs: slice) -> Array:
    """The fall in either impurity is the weighted squared distance of the branches' answers from their parent's."""
    splits, n_columns = tree.splits, len(tree.schema.columns)
    distances = np.empty(tree.n_nodes)
    for nodes in np.array_split(np.arange(tree.n_nodes), 1 + tree.n_nodes * tree.schema.n_outputs // _CELLS_AT_ONCE):
        steps = (tree.value_at(nodes) / unit - tree.value_at(tree.parent[nodes]) / unit)[:, outputs]
        distances[nodes] = np.einsum("ij,ij->i", steps, steps)
    gains = np.bincount(tree.parent, tree.weight * distances, tree.n_nodes)
    n_terms = np.diff(splits.first_item)
    oblique = splits.kind == HYPERPLANE
    in_plane = np.repeat(oblique, n_terms)
    shared = np.repeat(gains / np.maximum(n_terms, 1), n_terms)[in_plane]
    return np.bincount(splits.column, gains * ~oblique, n_columns) + np.bincount(
        splits.items[in_plane], shared, n_columns
    )


def _rule_gains(rules: RuleSet, outputs: slice) -> Array:
    """As if each rule were a branch of the root, with its gain shared equally among its columns."""
    gains = np.zeros(len(rules.schema.columns))
    if not rules.rules:
        return gains
    rows = np.array([rule.weight * sum(rule.counts) for rule in rules.rules])
    rows = rows if rows.any() else np.ones(len(rows))
    values = np.array([rule.value for rule in rules.rules])[:, outputs]
    # A term is a step from nothing, and an answer a step from the average answer.
    start = 0.0 if rules.adds_terms else np.average(values, axis=0, weights=rows)
    distances = ((values - start) ** 2).sum(axis=1)
    # Advice need not cover every row, so its own average is no starting point.
    for rule, gain in zip(rules.rules, rows * distances if rules.fallback is None else rows, strict=True):
        columns = list({column for condition in rule.conditions for column in condition.columns})
        gains[columns] += gain / max(len(columns), 1)
    return gains


def by_permutation(
    model: Model,
    table: Table,
    n_repeats: int,
    max_rows: int | None,
    generator: np.random.Generator,
    n_jobs: int | None,
    output: int | None = None,
) -> Array:
    """(columns, repeats): the R squared of the answer, or of the probabilities, that shuffling one column loses."""
    if len(table) < 2:
        raise TreewrightError("Permutation needs at least two rows that have a target. Give more rows.")
    if max_rows is not None and len(table) > max_rows:
        table = table.take(np.sort(generator.choice(len(table), max_rows, replace=False)))
    errors = _SquaredErrors(model, table, output, n_jobs)

    # Several shuffles go in one call where the table is small, since a call has its own cost.
    at_once = max(1, min(n_repeats, _CELLS_AT_ONCE // table.values.size))
    stacked = np.tile(np.ascontiguousarray(table.values), (at_once, 1))
    orders = np.array([generator.permutation(len(table)) for _ in range(n_repeats)])
    losses, before = np.zeros((len(table.schema.columns), n_repeats)), errors.means(stacked[: len(table)])[0]
    with progress("Shuffling columns", len(model.used_columns)) as advance:
        for column in model.used_columns:
            original = np.ascontiguousarray(table.values[:, column])
            for start in range(0, n_repeats, at_once):
                order = orders[start : start + at_once].ravel()
                stacked[: len(order), column] = original[order]
                losses[column, start : start + at_once] = errors.means(stacked[: len(order)]) - before
            stacked[:, column] = np.tile(original, at_once)
            advance()
    return np.where(np.abs(losses) < _ROUNDING, 0.0, losses)


class _SquaredErrors:
    """A model's squared error on a table, which for classes is the Brier score, over that of a constant answer."""

    def __init__(self, model: Model, table: Table, output: int | None, n_jobs: int | None) -> None:
        self.model, self.outputs, self.n_jobs = model, _only(output), n_jobs
        self.target, self.weights = table.target, table.weights / table.weights.sum()
        if model.schema.is_classification:
            known = self.target >= 0
            shares = np.bincount(self.target[known], self.weights[known], model.schema.n_outputs)[self.outputs]
            spread = float(shares @ (1 - shares)) ** 0.5
        else:
            # Divided by the largest first, so that the squares cannot overflow.
            largest = np.abs(self.target).max() or 1.0
            scaled = self.target / largest
            spread = largest * float(self.weights @ (scaled - self.weights @ scaled) ** 2) ** 0.5
        self.spread = spread if np.ptp(self.target) and spread > 0 else 1.0

    def means(self, stacked: Array) -> Array:
        """One for each copy of the table's rows."""
        errors, step = np.empty(len(stacked)), max(1, MOST_SCORES // self.model.schema.n_outputs)
        for start in range(0, len(stacked), step):
            misses = self.model.scores(stacked[start : start + step], self.n_jobs)
            target = self.target[np.arange(start, start + len(misses)) % len(self.target)]
            if self.model.schema.is_classification:
                misses[np.arange(len(misses)), target] -= target >= 0
            else:
                misses -= target[:, np.newaxis]
            errors[start : start + step] = ((misses[:, self.outputs] / self.spread) ** 2).sum(axis=1)
        return (errors.reshape(-1, len(self.target)) * self.weights).sum(axis=1)
