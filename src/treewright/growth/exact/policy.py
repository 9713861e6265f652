"""How to grow: the settings that learners give, and the form in which the kernel reads them."""

import math
from dataclasses import dataclass

import numpy as np

from treewright._runtime.arrays import frozen
from treewright.growth.exact.ranking import Ranked
from treewright.growth.exact.records import ENTROPY, GINI, SQUARED_ERROR, Policy

NO_LIMIT = 1 << 40

_CRITERIA = {"gini": GINI, "entropy": ENTROPY, "gain_ratio": ENTROPY}
# Sorted runs pay from a few ordered columns on, and while they stay in the processor's cache.
_FEWEST_SORTED_COLUMNS, _MOST_SORTED_ROWS, _MOST_SORTED_CELLS = 3, 2048, 1 << 19


@dataclass(frozen=True, kw_only=True)
class Growth:
    """How to grow. Sizes are sums of row weights, without class weights."""

    # "gini", "entropy" or "gain_ratio", which brings C4.5's other rules with it. A regression uses squared error.
    criterion: str = "gini"
    multiway: bool = False
    # Spread a row with a missing value over every branch, instead of learning one route.
    fractional: bool = False
    # False scores only the edges of bins in large nodes.
    exact: bool = True
    max_depth: int | None = None
    max_leaves: int | None = None
    min_leaf: float = 0.0
    min_split: float = 0.0
    # This one does count class weights.
    min_leaf_weight: float = 0.0
    # In impurity times weight.
    min_gain: float = 0.0
    # Taken from a split's gain for each bit needed to name it among its column's candidates.
    cut_cost: float = 0.0
    # The weight that is worth one row of evidence, to the charge and to the choice of bins.
    scale: float = 1.0
    # Columns drawn at each node; all by default.
    n_candidates: int | None = None
    # Give a tie between columns to one at random, and not to the first.
    random_ties: bool = False
    # Columns to split on first, in order.
    forced: tuple[int, ...] = ()
    # For each column, 1 to refuse splits whose answer falls with it, or -1 if it rises. Two classes, or numbers.
    # Leaves further down can still be out of order, which `keep_order` mends.
    directions: tuple[int, ...] = ()


def resolve(growth: Growth, ranked: Ranked, root_weight: float, by_level: bool) -> Policy:
    table, n_columns = ranked.table, len(ranked.data.n_ranks)
    gain_ratio, many_categories = growth.criterion == "gain_ratio", 0.3 * root_weight
    if gain_ratio and (np.diff(ranked.data.first_category) >= many_categories).all():
        many_categories = math.inf
    n_candidates = int(min(growth.n_candidates or n_columns, n_columns))
    directions = np.zeros(n_columns, np.int64)
    directions[: len(growth.directions)] = growth.directions
    return Policy(
        criterion=_CRITERIA[growth.criterion] if table.schema.is_classification else SQUARED_ERROR,
        gain_ratio=gain_ratio,
        multiway=growth.multiway,
        fractional=growth.fractional,
        exact=growth.exact,
        class_weighted=table.class_weight is not None,
        by_level=by_level,
        draws_columns=growth.random_ties or n_candidates < n_columns,
        traced=False,
        most_sorted=0 if by_level or n_candidates < n_columns else _most_sorted(growth, ranked),
        max_depth=int(min(NO_LIMIT if growth.max_depth is None else growth.max_depth, NO_LIMIT)),
        n_candidates=n_candidates,
        min_leaf=float(growth.min_leaf),
        min_leaf_weight=float(growth.min_leaf_weight),
        min_split=float(max(growth.min_split, 2 * growth.min_leaf)),
        min_gain=float(growth.min_gain),
        cut_cost=float(growth.cut_cost * growth.scale),
        many_categories=many_categories,
        total_weight=float(ranked.total_weight / growth.scale),
        scale=float(growth.scale),
        directions=frozen(directions, np.int64),
    )


def _most_sorted(growth: Growth, ranked: Ranked) -> int:
    data = ranked.data
    is_shallow = growth.max_depth is not None and growth.max_depth < 4
    if not len(data.numbers) or growth.multiway or growth.fractional or is_shallow:
        return 0
    n_ordered = np.count_nonzero(data.first_category[1:] == data.first_category[:-1])
    return min(_MOST_SORTED_ROWS, _MOST_SORTED_CELLS // len(data.n_ranks)) if n_ordered >= _FEWEST_SORTED_COLUMNS else 0
