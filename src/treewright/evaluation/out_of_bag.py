"""Which training rows each tree of a forest drew, and the votes of the trees that did not."""

import numpy as np

from treewright._runtime.arrays import Array
from treewright.data.resampling import sampler_with, whole_rows
from treewright.data.table import Table
from treewright.growth.exact.ranking import rank_table
from treewright.importers.bootstraps import redrawn_counts
from treewright.model.forest import Forest


def in_bag_counts(forest: Forest, table: Table) -> Array | None:
    """(trees, rows): each row's weight in each tree's sample. None unless these are the forest's training rows."""
    if forest.bagging is None or not len(table):
        return None
    if not forest.bagging.fingerprint:
        return redrawn_counts(forest, table)
    ranked = rank_table(table)
    sampler = sampler_with(forest.bagging.fingerprint, ranked.table, ranked.data.ranks)
    if sampler is None:
        return None
    counts = np.empty((len(forest.trees), len(table)), np.float32)
    for index, seed in enumerate(forest.bagging.seeds):
        counts[index] = sampler.bootstrap(seed, forest.bagging.fraction)
    return counts


def out_of_bag_scores(forest: Forest, table: Table, in_bag: Array, n_jobs: int | None = None) -> tuple[Array, Array]:
    """Each training row's scores from the trees that drew neither it nor a copy, and their number. NaN if none."""
    # Imported forests, and those of format 1, drew copies one by one.
    if (units := whole_rows(table).units) is not None:
        in_bag = np.array([np.bincount(units, drawn)[units] > 0 for drawn in in_bag])
    scores, n_voters = forest.scores(table.values, n_jobs, skipped=in_bag), len(in_bag) - in_bag.sum(axis=0)
    scores[n_voters == 0] = np.nan
    return scores, n_voters
