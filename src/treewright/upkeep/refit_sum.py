"""Estimating a boosted sum's terms again, by boosting over the trees that it already has.

The terms start at 0. In each pass, every tree in turn takes a short Newton step. The number of passes is the one
that does best on a fifth of the rows, and then all the rows are used.
"""

from dataclasses import replace

import numpy as np

from treewright._runtime.arrays import Array
from treewright._runtime.progress import progress
from treewright.data.table import Table
from treewright.model.forest import Forest
from treewright.model.leaves import LeafStatistics
from treewright.model.links import Link
from treewright.model.tree import Tree
from treewright.upkeep.aims import Aims, kept_monotone

_MOST_PASSES, _PATIENCE = 40, 2
# A pass must gain this share of the held-out loss.
_LEAST_GAIN = 1e-4
_FEWEST_ROWS_TO_HOLD_OUT, _PASSES_UNTRIED = 50, 2
# A step's length is this over the number of trees, within bounds.
_LENGTH_OF_A_PASS, _SHORTEST_STEP, _LONGEST_STEP = 5.0, 0.03, 0.5
# Of a step in a log-odds or a logarithm, where a leaf has almost no curvature.
_LARGEST_NEWTON_STEP = 3.0
_MOST_BYTES_OF_LEAVES = 1 << 28


def refit_sum(forest: Forest, table: Table, aims: Aims) -> Forest:
    routes = _Routes(table)
    with progress("Refitting trees", 2 * _MOST_PASSES) as advance:
        n_passes = _PASSES_UNTRIED
        if len(table) >= _FEWEST_ROWS_TO_HOLD_OUT:
            held_out = np.random.default_rng(0).permutation(len(table)) % 5 == 0
            trial = _Terms(forest, table, table.weights * ~held_out, aims, routes)
            n_passes, least = 1, np.inf
            for tried in range(1, _MOST_PASSES + 1):
                trial.take_pass()
                advance()
                loss = aims.loss.deviance(table.target, trial.raw) @ (table.weights * held_out)
                if loss < least * (1 - _LEAST_GAIN):
                    n_passes, least = tried, loss
                elif tried >= n_passes + _PATIENCE:
                    break
        terms = _Terms(forest, table, table.weights, aims, routes)
        for _ in range(n_passes):
            terms.take_pass()
            advance()
    return terms.as_forest()


class _Routes:
    """Each row's leaf in a tree. Every pass needs it, so it is kept for as many trees as fit in a fixed budget."""

    def __init__(self, table: Table) -> None:
        self._values, self._room = table.values, _MOST_BYTES_OF_LEAVES
        self._kept: dict[int, Array] = {}

    def leaves(self, tree: Tree) -> Array:
        if id(tree) in self._kept:
            return self._kept[id(tree)].astype(np.intp)
        leaves = tree.segment[tree.is_leaf].argsort()[tree.segments_of(self._values) - 1]
        packed = leaves.astype(np.min_scalar_type(tree.n_leaves))
        if packed.nbytes <= self._room:
            self._kept[id(tree)], self._room = packed, self._room - packed.nbytes
        return leaves


class _Terms:
    """A base score and each tree's terms, as (width, leaves), with the raw scores that they give the rows."""

    def __init__(self, forest: Forest, table: Table, weights: Array, aims: Aims, routes: _Routes) -> None:
        self.forest, self.table, self.weights, self.aims, self.routes = forest, table, weights, aims, routes
        width = aims.loss.width
        self.base = aims.loss.best_constant(table.target, weights)
        self.raw = np.repeat(self.base[:, np.newaxis], len(table), axis=1)
        self._derivatives = np.empty((2, *self.raw.shape))
        self.terms = [np.zeros((width, tree.n_leaves)) for tree in forest.trees]
        # A tree that served one class goes on doing so.
        self.outputs: list[list[int]] = [
            np.flatnonzero(tree.leaf_answers().dense().any(axis=0)).tolist() if width > 1 else [0]
            for tree in forest.trees
        ]
        trees_for_a_class = max(1.0, sum(map(len, self.outputs)) / width)
        self.step = float(np.clip(_LENGTH_OF_A_PASS / trees_for_a_class, _SHORTEST_STEP, _LONGEST_STEP))

    def take_pass(self) -> None:
        for tree, terms, outputs in zip(self.forest.trees, self.terms, self.outputs, strict=True):
            leaves = self.routes.leaves(tree)
            for output, change in zip(outputs, self._steps(leaves, tree.n_leaves, outputs), strict=True):
                updated = terms[output] + self.step * change
                if self.aims.directions is not None:
                    sizes = np.bincount(leaves, self.weights, tree.n_leaves)
                    updated = kept_monotone(tree, updated, sizes, self.aims.directions)
                self.raw[output] += (updated - terms[output]).take(leaves)
                terms[output] = updated
        for output in range(len(self.base)):
            (change,) = self._steps(np.zeros(len(self.table), np.intp), 1, [output])
            self.base[output] += change[0]
            self.raw[output] += change[0]

    def _steps(self, leaves: Array, n_leaves: int, outputs: list[int]) -> list[Array]:
        loss, target, weights = self.aims.loss, self.table.target, self.weights
        if loss.is_quantile:
            return [loss.leaf_quantiles(target - self.raw[0], weights, leaves, n_leaves)]
        slopes, curvatures = loss.derivatives(target, self.raw, self._derivatives)
        largest, steps = np.inf if loss.link is Link.IDENTITY else _LARGEST_NEWTON_STEP, []
        for output in outputs:
            slope, curvature = slopes[output], curvatures[output]
            slope *= weights
            curvature *= weights
            # A ridge worth about one row.
            ridge = weights.mean() if loss.link is Link.LOGIT else curvature.mean()
            step = np.bincount(leaves, slope, n_leaves) / (np.bincount(leaves, curvature, n_leaves) + ridge)
            steps.append(step.clip(-largest, largest))
        return steps

    def as_forest(self) -> Forest:
        loss, trees = self.aims.loss, []
        for tree, terms in zip(self.forest.trees, self.terms, strict=True):
            rows = np.bincount(self.routes.leaves(tree), self.weights, tree.n_leaves)
            leaves = LeafStatistics(rows[:, np.newaxis], loss.in_outputs(terms))
            trees.append(replace(tree, leaves=leaves, class_weight=None, additive=True))
        base = loss.in_outputs(self.base[:, np.newaxis])[0]
        return Forest(self.forest.schema, tuple(trees), np.ones(len(trees)), base=base, link=loss.link)
