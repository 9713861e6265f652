"""The same splits, with leaves estimated from other rows."""

from dataclasses import replace
from typing import Any

import numpy as np

from treewright._runtime.arrays import Array
from treewright._runtime.errors import TreewrightError, note
from treewright._runtime.progress import progress
from treewright.data.evidence import evidence_of
from treewright.data.optional_columns import table_with_all
from treewright.data.table import Table
from treewright.growth.gradient.losses import Loss
from treewright.importers.any_model import as_model
from treewright.learners.rule_list.probabilities import smoothed_shares
from treewright.model.base import Model
from treewright.model.forest import Forest
from treewright.model.leaf_ranges import with_ranges
from treewright.model.leaves import LeafStatistics
from treewright.model.links import Link
from treewright.model.rules import RuleSet
from treewright.model.tree import Tree
from treewright.pruning.shrinkage import short_probabilities, shrunk
from treewright.upkeep.aims import Aims, aims_of, kept_monotone
from treewright.upkeep.refit_sum import refit_sum
from treewright.views.captions import counted, summary
from treewright.views.rules import original


def refit(model: Any, X: Any, y: Any, *, sample_weight: Any = None) -> Model:
    """Return a copy of a tree, forest, boosted model or rule list with its leaves estimated from these rows alone.

    The splits stay the same. Probabilities are smoothed, so they are never 0 or 1. A leaf that no row reaches predicts
    as the branch above it does. Advice stays as it was written, and the model behind it is refitted.
    """
    model = as_model(model)
    return refit_table(model, table_with_all(model.schema, model.used_columns, X, y, sample_weight))


def refit_table(model: Model, table: Table) -> Model:
    """`refit`, on encoded rows."""
    if table.schema.is_classification and (unknown := table.target < 0).any():
        note(f"Left out {counted(int(unknown.sum()), 'row')} of a class that the model lacks. To learn it, fit again.")
        table = table.take(~unknown)
    if not len(table):
        raise TreewrightError("No row has a value for the target, so there is nothing to refit on.")
    return replace(_refitted(original(model), table), provenance=model.provenance.refitted(table))


def _refitted(model: Model, table: Table) -> Model:
    if isinstance(model, Tree) and not model.additive:
        tree = with_ranges(_refit_tree(model, table, aims_of(model, table), _rows_per_weight(table)), table)
        if n_empty := int(np.count_nonzero((tree.leaves.totals == 0) & (model.leaves.totals > 0))):
            note(f"No row reaches {n_empty:,} of the {tree.n_leaves:,} leaves. Each answers as the branch above it.")
        return tree
    if isinstance(model, Forest):
        return _refit_forest(model, table) if model.is_average else refit_sum(model, table, aims_of(model, table))
    if isinstance(model, RuleSet) and model.is_rule_list:
        if model.fallback is None:
            return _refit_list(model, table)
        return replace(model, fallback=refit_table(model.fallback, table))
    raise TreewrightError(
        f"Only trees, forests, boosted sums and rule lists can be refitted, and this is {summary(model)}."
        " Refit the model that it came from, or fit again."
    )


def _refit_forest(forest: Forest, table: Table) -> Forest:
    trees, aims, scale = [], aims_of(forest, table), _rows_per_weight(table)
    with progress("Refitting trees", len(forest.trees)) as advance:
        for tree in forest.trees:
            trees.append(_refit_tree(tree, table, aims, scale))
            advance()
    return replace(forest, trees=tuple(trees), bagging=None)


def _refit_tree(tree: Tree, table: Table, aims: Aims, rows_per_weight: float) -> Tree:
    leaves = tree.count(table)
    if aims.loss.is_quantile:
        leaves = leaves.with_values(_leaf_quantiles(tree, table, aims.loss)[:, np.newaxis])
    evidence = replace(tree, leaves=leaves.scaled(rows_per_weight))
    # Plain means stay plain, unless one of 0 would be no answer for a count or a claim.
    is_plain = not tree.schema.is_classification and not _was_shrunk(tree) and aims.loss.link is Link.IDENTITY
    values = (shrunk(evidence, 0.0) if is_plain else shrunk(evidence)).leaf_answers().dense()
    values = short_probabilities(values) if tree.schema.is_classification else values
    if aims.directions is not None:
        last = kept_monotone(tree, values[:, -1], leaves.totals, aims.directions)
        values = np.column_stack((1 - last, last)) if tree.schema.is_classification else last[:, np.newaxis]
    return replace(tree, leaves=leaves.with_values(values))


def _was_shrunk(tree: Tree) -> bool:
    means = tree.leaves.means
    return means is not None and not np.allclose(means, tree.value[tree.is_leaf, 0], rtol=1e-9, atol=0)


def _leaf_quantiles(tree: Tree, table: Table, loss: Loss) -> Array:
    rows, nodes, shares = tree.arrivals(table.values)
    return loss.leaf_quantiles(table.target[rows], table.weights[rows] * shares, tree.leaf_number[nodes], tree.n_leaves)


def _rows_per_weight(table: Table) -> float:
    """Smoothing goes by how much evidence the rows hold, and not by the scale of their weights."""
    if (table.weights == 1).all():
        return 1.0
    return float(evidence_of(table).table.weights.sum() / table.weights.sum())


def _refit_list(rules: RuleSet, table: Table) -> RuleSet:
    matched = rules.first_match(table.values)
    found = LeafStatistics.of_rows(table, np.arange(len(table)), matched, table.weights, len(rules.rules))
    if found.values is None:
        values = smoothed_shares(found.counts * _rows_per_weight(table))
    else:
        values = np.where(found.counts > 0, found.values, np.average(table.target, weights=table.weights))
    if n_empty := int(np.count_nonzero(found.totals == 0)):
        note(f"No row reaches {n_empty:,} of the {len(rules.rules):,} rules. Each answers as all the rows together do.")
    figures = zip(rules.rules, values.tolist(), found.counts.tolist(), strict=True)
    refitted = tuple(replace(rule, value=tuple(value), counts=tuple(rows)) for rule, value, rows in figures)
    return RuleSet(rules.schema, refitted)
