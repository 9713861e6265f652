"""A small sum of trees that answers as a teacher does.

Each split has a price. A pass starts new trees, refits each tree's leaves beside the others, and gives each more
splits if they gain more than the price. The price then falls, so the sum grows from its most useful splits on.
The loss is that of the teacher's answers taken as targets, so label noise plays no part.
"""

import copy
import math
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from treewright._runtime.arrays import Array
from treewright._runtime.jit import kernel
from treewright._runtime.threads import checkpoint
from treewright.data.table import Table
from treewright.growth.gradient.assembly import as_sum, as_term
from treewright.growth.gradient.binning import Binned, Binning
from treewright.growth.gradient.grower import grow
from treewright.growth.gradient.losses import Loss
from treewright.growth.gradient.records import Limits, make_workspace
from treewright.growth.gradient.sampling import Rows
from treewright.growth.gradient.shapes import ONE_LEAF, Shape, in_order, merge_equal_leaves, route
from treewright.model.forest import Forest
from treewright.model.links import Link

_MOST_PLANES, _MOST_ROWS_SEARCHED = 4, 20_000
_MOST_NEW_TREES_IN_A_PASS = 8
# In a pass, a tree may gain one split, and another for each so many of its leaves.
_LEAVES_PER_SPLIT = 6
_SETTLING_PASSES = 4
# The price falls by this factor after a pass that adds less than that share of nodes.
_PRICE_FALL, _SLOW_GROWTH = 0.7, 0.2
# Below this share of its first price, the sum is taken to match its teacher.
_LEAST_PRICE = 1e-7
# All of a leaf's classes step at once, each as if the others stood still, which would overshoot.
_SOFTMAX_DAMPING = 1.5
# Terms are rounded to a power of ten that is at most this share of the spread of the teacher's raw scores.
_PRECISION = 0.005


@dataclass(frozen=True)
class TreeLimits:
    """What each tree of the sum may be."""

    most_leaves: int = 64
    most_depth: int = 6
    least_rows: float = 5.0
    # Each binned column's monotone constraint.
    directions: Array | None = None
    # Curvature added to each leaf, which draws its term towards 0. A teacher that has learnt noise needs some.
    l2: float = 0.0


class _Term(NamedTuple):
    shape: Shape
    values: Array  # (nodes, width), with a mean of about 0
    ends: Array  # each row's node

    @property
    def n_nodes(self) -> int:
        return len(self.values) if len(self.values) > 1 else 0


class SmallSum:
    """A sum that grows towards a teacher's raw scores, (width, rows). Rows of weight 0 are scored but not learnt."""

    def __init__(
        self, data: Binned, loss: Loss, teacher: Array, weights: Array, limits: TreeLimits = TreeLimits(), seed: int = 0
    ) -> None:
        self.data, self.rows, self.limits = data, Rows.of(weights, _MOST_ROWS_SEARCHED), limits
        self.loss = Loss() if loss.is_quantile else loss
        # For classes, any labels will do: they cancel from the difference between two models' slopes.
        self.target = np.zeros(data.n_rows) if loss.link is Link.LOGIT else loss.scores(teacher)[:, 0]
        self.taught = self.loss.derivatives(self.target, teacher)
        self.base = np.average(teacher, axis=1, weights=weights)
        self.spread = math.sqrt(np.average(((teacher.T - self.base) ** 2).mean(axis=1), weights=weights))
        self.raw = np.repeat(self.base[:, np.newaxis], data.n_rows, axis=1)
        self.terms: list[_Term] = []
        self.work = make_workspace(data, limits.most_leaves, min(loss.width, _MOST_PLANES), seed, 1, limits.directions)
        self.nothing = _Term(ONE_LEAF, np.zeros((1, loss.width)), np.zeros(data.n_rows, np.uint16))
        self.price = 0.0
        for _ in range(5):
            self._refit(self.nothing)
        # What the whole of the teacher would gain, were its loss quadratic.
        self.price = float(((teacher - self.raw) * self._derivatives()[0] * weights).sum()) / 4
        self.least_price = self.price * _LEAST_PRICE if self.spread > 1e-12 * np.abs(self.base).max() else math.inf

    @property
    def n_nodes(self) -> int:
        return sum(term.n_nodes for term in self.terms)

    @property
    def is_complete(self) -> bool:
        """Whether more nodes would bring it no closer to the teacher."""
        return self.price <= self.least_price

    def grow_to(self, max_nodes: int) -> None:
        """Use up a budget. It may be called again with a greater one."""
        while (before := self.n_nodes) + 3 <= max_nodes and not self.is_complete:
            self._pass(max_nodes)
            if self.n_nodes + 3 <= max_nodes and self.n_nodes <= before * (1 + _SLOW_GROWTH):
                self.price *= _PRICE_FALL

    def settle(self, n_passes: int = _SETTLING_PASSES, step: float = 1.0) -> None:
        """Refit all the leaves together, by refitting each tree's in turn a few times."""
        for _ in range(n_passes):
            for index, term in enumerate(self.terms):
                checkpoint()
                slopes, curvatures = self._derivatives()
                self.terms[index] = self._stepped(term, term.shape, term.ends, slopes, curvatures, step)

    def settled(self) -> Self:
        """A settled copy, which leaves this sum to grow as it would have."""
        other = copy.copy(self)
        other.raw, other.terms = self.raw.copy(), list(self.terms)
        other.settle()
        return other

    def raw_scores(self, data: Binned) -> Array:
        """Of other rows in the same bins, as (width, rows)."""
        raw = np.repeat(self.base[np.newaxis], data.n_rows, axis=0)
        for term in self.terms:
            raw += term.values.take(route(term.shape, data), axis=0)
        return np.ascontiguousarray(raw.T)

    def take_over(self, other: Self) -> None:
        """Adopt the trees of a sum that was grown on other rows in the same bins."""
        self.terms = [term._replace(ends=route(term.shape, self.data)) for term in other.terms]
        self.base, self.raw = other.base, np.repeat(other.base[:, np.newaxis], self.data.n_rows, axis=1)
        for term in self.terms:
            _replace(self.nothing.ends, self.nothing.values, term.ends, term.values, self.raw)

    def add_tree(self, n_leaves: int, step: float, column_share: float) -> None:
        """A whole tree at once, as in boosting. For thousands of nodes it is far quicker than `grow_to`."""
        checkpoint()
        slopes, curvatures = self._derivatives()
        most_depth, least_rows = int(self.limits.most_depth), float(self.limits.least_rows)
        limits = Limits(int(n_leaves), most_depth, float(column_share), self.limits.l2 + 0.1, least_rows, 0.0, 1.0)
        shape, ends = grow(self.data, self.work, limits, self.rows, slopes, curvatures)
        self.terms.append(self._stepped(self.nothing, shape, ends, step * slopes, curvatures))

    def _pass(self, max_nodes: int) -> None:
        """New trees have the first turn, since a tree that grows early takes on what small ones would do cheaper."""
        for _ in range(min(_MOST_NEW_TREES_IN_A_PASS, (max_nodes - self.n_nodes) // 3)):
            if not (term := self._refit(self.nothing, 1)).n_nodes:
                break
            self.terms.append(term)
        spare = max_nodes - self.n_nodes
        for index, term in reversed(list(enumerate(self.terms))):
            n_leaves = term.shape.n_leaves
            n_splits = min(1 + n_leaves // _LEAVES_PER_SPLIT, spare // 2, self.limits.most_leaves - n_leaves)
            self.terms[index] = self._refit(term, n_splits)
            spare -= self.terms[index].n_nodes - term.n_nodes

    def _derivatives(self) -> tuple[Array, Array]:
        """The curvature is that of an answer midway between the sum's and the teacher's, so no step overshoots far."""
        slopes, curvatures = self.loss.derivatives(self.target, self.raw)
        damping = _SOFTMAX_DAMPING if self.loss.width > 1 else 1.0
        flat = (each.reshape(-1) for each in (slopes, curvatures, *self.taught))
        _compare(*flat, float(self.loss.link is Link.LOGIT), damping)
        return slopes, curvatures

    def _refit(self, term: _Term, n_splits: int = 0) -> _Term:
        """The tree after a Newton step on its leaves, with up to so many more splits where they pay."""
        checkpoint()
        slopes, curvatures = self._derivatives()
        shape, ends = term.shape, term.ends
        if n_splits > 0:
            # Folding outputs onto fewer planes shrinks gains in proportion.
            least_gain = self.price * self.work.totals.shape[1] / self.loss.width
            most_depth, least_rows = int(self.limits.most_depth), float(self.limits.least_rows)
            limits = Limits(
                int(shape.n_leaves + n_splits), most_depth, 1.0, self.limits.l2, least_rows, least_gain, 1.0
            )
            shape, ends = grow(self.data, self.work, limits, self.rows, slopes, curvatures, shape)
        return self._stepped(term, shape, ends, slopes, curvatures)

    def _stepped(
        self, term: _Term, shape: Shape, ends: Array, slopes: Array, curvatures: Array, step: float = 1.0
    ) -> _Term:
        """The term in its new shape, after a Newton step that `raw` and `base` take too.

        A tree that keeps its shape may take only a share of the step.
        """
        sums = np.zeros((2, len(shape.nodes), self.loss.width))
        _add_by_leaf(term.ends, term.values, ends, self.rows.weights, slopes, curvatures, sums)
        values = sums[0] / (sums[1] + (self.limits.l2 if shape.n_leaves > 1 else 0) + 1e-200)
        if step < 1:
            values = term.values + step * (values - term.values)
        values[:, 0] = in_order(shape, self.data, self.work.directions, values[:, 0], sums[1, :, 0])
        _replace(term.ends, term.values, ends, values, self.raw)
        mean = (values * sums[1]).sum(axis=0) / sums[1].sum(axis=0)
        self.base = self.base + mean
        return _Term(shape, values - mean, ends)

    def recentre(self, loss: Loss, target: Array) -> None:
        """Move the base to where the loss on real targets is least."""
        shift = loss.best_shift(target, self.rows.weights, self.raw)
        self.base, self.raw = self.base + shift, self.raw + shift[:, np.newaxis]

    def as_forest(self, table: Table, binnings: list[Binning], radix: int = 10) -> Forest:
        """With round terms, which a person can add up. Leaves count the table's rows, which are the first binned.

        Terms that are round in a `radix` of 2 make a smaller file, for sums too large to read.
        """
        digits, base, trees = -math.floor(math.log(_PRECISION * (self.spread or 1), radix)), self.base.copy(), []
        for term in self.terms:
            values = (
                term.values.round(digits) if radix == 10 else np.ldexp(np.rint(np.ldexp(term.values, digits)), -digits)
            )
            shape, values, holder = merge_equal_leaves(term.shape, values + 0.0)
            covers = np.bincount(holder[term.ends[: len(table)]], table.weights, len(values))
            if shape.n_leaves == 1:
                base += values[0]
            else:
                trees.append(as_term(table.schema, binnings, shape, self.loss.in_outputs(values.T), covers))
        return as_sum(table, self.loss, base, trees)


@kernel
def _compare(
    slopes: Array, curvatures: Array, taught_slopes: Array, taught_curvatures: Array, is_logit: float, damping: float
) -> None:
    for at in range(len(slopes)):
        slope = slopes[at] = slopes[at] - taught_slopes[at]
        curvatures[at] = (curvatures[at] + taught_curvatures[at] + is_logit * (slope * slope / 2 + 1e-9)) * damping / 2


@kernel
def _add_by_leaf(
    old_ends: Array, old: Array, ends: Array, weights: Array, slopes: Array, curvatures: Array, sums: Array
) -> None:
    """Each leaf's slope and curvature, were the tree's old values taken out of the sum."""
    for output in range(len(slopes)):
        for row in range(len(ends)):
            curvature = weights[row] * curvatures[output, row]
            sums[0, ends[row], output] += weights[row] * slopes[output, row] + curvature * old[old_ends[row], output]
            sums[1, ends[row], output] += curvature


@kernel
def _replace(old_ends: Array, old: Array, ends: Array, new: Array, raw: Array) -> None:
    for output in range(len(raw)):
        for row in range(len(ends)):
            raw[output, row] += new[ends[row], output] - old[old_ends[row], output]
