"""Finding a column that gives the answer away, as one that is filled in after the outcome does."""

import heapq
from collections.abc import Iterable, Sequence
from functools import lru_cache

import numpy as np

from treewright._runtime.arrays import Array
from treewright._runtime.errors import note
from treewright.data.table import Table
from treewright.evaluation.time_order import time_columns
from treewright.model.base import Model
from treewright.model.provenance import sample_of
from treewright.model.splits import HYPERPLANE
from treewright.model.tree import Tree

_FEWEST_ROWS = 50
_ROOTS = 3
# Each side of a claim rests on at least this many rows.
_FEWEST_IN_A_CLASS = 10
# The share of the Brier score, or of the variance of the target's ranks, that one column must remove.
_NEARLY_ALL_OF_CLASSES, _NEARLY_ALL_OF_NUMBERS = 0.96, 0.99
_REMEDY = "If it is not known before the outcome, leave it out (--ignore on the command line) and fit again."


def note_leaks_at_roots(model: Model, table: Table) -> None:
    """For `fit` in Python, where a look at every column would take longer than a small fit.

    A tree tests such a column first, and then stays small. Rules have no root, so all their columns are examined.
    """
    trees = [tree for tree in model.members[0] if tree.n_nodes > 1]
    # The later trees of a boosted model only mend what the first ones left.
    chosen = trees[:_ROOTS] if model.adds_terms else heapq.nsmallest(_ROOTS, trees, key=lambda tree: tree.n_nodes)
    columns = {column for tree in chosen for column in _root_columns(tree)}
    for text in leak_notes(table, model.used_columns if model.is_rule_list else sorted(columns)):
        note(text)


def _root_columns(tree: Tree) -> Sequence[int]:
    # A condition needs the parent of every node, which a large tree takes long to find.
    return tree.condition(1).columns if tree.splits.kind[0] == HYPERPLANE else [int(tree.splits.column[0])]


def leak_notes(table: Table, columns: Iterable[int] | None = None) -> list[str]:
    """A sentence for each of these columns, or of all, that tells the target by itself."""
    if table.schema.is_classification and table.target.min() < 0:
        table = table.take(table.target >= 0)
    if len(table) < _FEWEST_ROWS:
        return []
    sample, notes = sample_of(table), []
    for index in range(len(table.schema.columns)) if columns is None else columns:
        has_gaps = np.isnan(sample.values[:, index]).any()
        reason = (has_gaps and _telling_gaps(table, index)) or _telling_values(sample, index)
        # A date predicts any smooth series. Holding out the latest rows deals with that.
        if reason and (table.schema.is_classification or index not in _dates(sample)):
            notes.append(f"Column {table.schema.names[index]!r} gives the answer away: {reason}. {_REMEDY}")
    return notes


def _dates(table: Table) -> list[int]:
    """The columns that may be the time, and the one that was named as it."""
    named = [] if table.times is None else np.flatnonzero((table.times == table.values.T).mean(axis=1) > 0.5).tolist()
    return time_columns(table) + named


def _telling_gaps(table: Table, index: int) -> str | None:
    """A column that is filled, or empty, in most rows of one class and in next to no others."""
    if not table.schema.is_classification:
        return None
    gaps, totals = np.isnan(table.values[:, index]), np.bincount(table.target)
    for word, rows in (("filled", ~gaps), ("empty", gaps)):
        found = np.bincount(table.target[rows], minlength=len(totals))
        code = int(found.argmax())
        inside, strays, others = found[code], found.sum() - found[code], len(table) - totals[code]
        # Were the column unrelated to the class, this many of the other rows would be among them.
        expected = others * inside / totals[code] if inside else 0
        if (
            min(inside, expected) >= _FEWEST_IN_A_CLASS
            and 2 * inside >= totals[code]
            and strays <= 0.01 * min(inside, expected)
        ):
            target = table.schema.target
            return f"it is {word} {'almost ' * bool(strays)}only where {target.name!r} is {target.categories[code]!r}"
    return None


def _telling_values(table: Table, index: int) -> str | None:
    cells, is_nominal = table.values[:, index], table.schema.columns[index].is_nominal
    codes = np.where(np.isnan(cells), np.inf, cells)
    if table.schema.is_classification:
        explained = _classes_explained(codes, table.target, is_nominal) >= _NEARLY_ALL_OF_CLASSES
    else:
        explained = _ranks_explained(codes, table.target, is_nominal) >= _NEARLY_ALL_OF_NUMBERS
    return f"by itself it predicts {table.schema.target.name!r} almost perfectly" if explained else None


def _classes_explained(codes: Array, target: Array, is_nominal: bool) -> float:
    """Each row is guessed to have the class of its neighbour in the column: the share of chance's errors saved."""
    totals = np.bincount(target)
    if len(target) - totals.max() < _FEWEST_IN_A_CLASS:
        return 0.0
    order, same = _neighbours(codes, is_nominal)
    by_chance = 1 - float(totals @ totals) / len(target) ** 2
    wrong = target[order[1:]] != target[order[:-1]]
    # A column that tells the class still has a change between each class and the next.
    changes = min(np.count_nonzero(wrong & same), 0 if is_nominal else np.count_nonzero(totals) - 1)
    errors = np.count_nonzero(wrong & same) - changes + by_chance * _n_alone(same)
    return 1 - errors / (by_chance * len(target))


def _ranks_explained(codes: Array, target: Array, is_nominal: bool) -> float:
    """The same for a number, by its rank, so that neither a long tail nor a change of scale matters."""
    ordered = np.sort(target)
    ranks = (ordered.searchsorted(target) + ordered.searchsorted(target, "right")) / 2
    if not ranks.var():
        return 0.0
    order, same = _neighbours(codes, is_nominal)
    errors = (np.diff(ranks[order])[same] ** 2).sum() / 2 + ranks.var() * _n_alone(same)
    return 1 - errors / (ranks.var() * len(target))


def _neighbours(codes: Array, is_nominal: bool) -> tuple[Array, Array]:
    """The rows in order of the column, ties at random, and whether each is a neighbour of the next."""
    shuffled = _shuffled(len(codes))
    order = shuffled[codes[shuffled].argsort(kind="stable")]
    return order, codes[order[1:]] == codes[order[:-1]] if is_nominal else np.ones(len(codes) - 1, bool)


@lru_cache(maxsize=8)
def _shuffled(n_rows: int) -> Array:
    return np.random.default_rng(0).permutation(n_rows)


def _n_alone(same: Array) -> int:
    return int(np.count_nonzero(~np.append(same, False) & ~np.append(False, same)))
