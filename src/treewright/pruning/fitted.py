"""Pruning a tree that is already fitted."""

from dataclasses import replace
from numbers import Integral, Real
from typing import Any

import numpy as np

from treewright._runtime.arrays import Array
from treewright._runtime.errors import TreewrightError
from treewright.data.optional_columns import table_with_all
from treewright.data.table import Table
from treewright.importers.any_model import as_model
from treewright.model.tree import Tree
from treewright.pruning.cost_complexity import collapse_alphas, prune_at
from treewright.pruning.losses import RISKS, held_out_loss, training_loss
from treewright.pruning.size import best_subtree
from treewright.pruning.validation import reduce_error


def prune(
    tree: Any,
    X: Any = None,
    y: Any = None,
    *,
    max_leaves: int | None = None,
    alpha: float | None = None,
    risk: str = "gini",
    sample_weight: Any = None,
) -> Tree:
    """Return a pruned copy of a fitted tree.

    With held-out rows `X` and `y`, a subtree is kept only if it does better on them than a leaf would. `max_leaves`
    keeps the best subtree of at most that size, judged on `X` if you pass it and otherwise on the training counts. Both
    score a classifier by the Brier score, so a split that separates rates of a rare class is kept even if it changes no
    label.

    `alpha` is the cost-complexity penalty for each leaf, like scikit-learn's `ccp_alpha`. It is weighed against the
    `risk`, which is "gini", "entropy" or "error". A regression uses squared error.
    """
    model = as_model(tree)
    if not isinstance(model, Tree):
        raise TreewrightError(
            f"Only a single tree can be pruned, not a {type(model).__name__}. For a forest, use shrink."
        )
    if (X is None) != (y is None):
        raise TreewrightError("Pruning on rows needs both X and y.")
    table = None if X is None else table_with_all(model.schema, model.used_columns, X, y, sample_weight)
    return prune_tree(model, table, max_leaves, alpha, risk)


def prune_tree(
    tree: Tree, table: Table | None, max_leaves: int | None = None, alpha: float | None = None, risk: str = "gini"
) -> Tree:
    """`prune`, on encoded rows."""
    if table is None and max_leaves is None and alpha is None:
        raise TreewrightError("Say how to prune: give max_leaves, alpha, or rows to prune on.")
    if max_leaves is not None and not (isinstance(max_leaves, Integral) and max_leaves >= 1):
        raise TreewrightError(f"max_leaves must be a whole number, 1 or more, not {max_leaves!r}.")
    if alpha is not None and not (isinstance(alpha, Real) and alpha >= 0):
        raise TreewrightError(f"alpha must be a number, 0 or more, not {alpha!r}.")
    if risk not in RISKS:
        raise TreewrightError(f"risk must be one of {', '.join(RISKS)}, not {risk!r}.")
    provenance = tree.provenance.after("pruned", table)
    if alpha:
        tree = prune_at(tree, collapse_alphas(tree, training_loss(tree, risk)), alpha)
    if table is not None:
        tree = reduce_error(tree, held_out_score(tree, table))
    if max_leaves is not None and tree.n_leaves > max_leaves:
        # Gini impurity is the Brier score of the training rows. It settles ties among the given rows.
        losses = training_loss(tree, "gini")
        tree = best_subtree(
            tree, losses if table is None else held_out_score(tree, table) + 1e-6 * losses, int(max_leaves)
        )
    return replace(tree, provenance=provenance)


def held_out_score(tree: Tree, table: Table) -> Array:
    """The total Brier score, or squared error, of the table's rows at each node, were it a leaf."""
    if not tree.schema.is_classification:
        return held_out_loss(tree, table)
    counts, width = tree.sum_up_classes(tree.count(table).count_matrix.times(tree.class_weight)), tree.schema.n_outputs
    nodes, classes, rows = counts.entries()
    answering, answered, chances = tree.node_values.entries()
    _, with_rows, with_chance = np.intersect1d(
        nodes * width + classes, answering * width + answered, assume_unique=True, return_indices=True
    )
    right = np.bincount(nodes[with_rows], rows[with_rows] * chances[with_chance], tree.n_nodes)
    return counts.totals() * (1 + np.bincount(answering, chances**2, tree.n_nodes)) - 2 * right
