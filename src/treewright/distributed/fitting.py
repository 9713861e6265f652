"""A forest from a table in partitions: agree a schema, deal the rows into shares, and grow some trees on each."""

import math
from dataclasses import fields
from typing import Any

import numpy as np

from treewright._runtime.arrays import Array, offsets
from treewright._runtime.errors import TreewrightError, note
from treewright._runtime.progress import progress
from treewright.data.table import Table
from treewright.distributed.cluster import as_finished, bytes_for_a_task, current_client, shared, task
from treewright.distributed.growing import join, tree_tasks
from treewright.distributed.partitions import Partition, as_frame, partitions_of
from treewright.distributed.survey import Survey, survey
from treewright.ensemble.forests import Grower, RandomForest, drawn_share
from treewright.inspection.overlap import sample_rows
from treewright.model.forest import Bagging, Forest
from treewright.model.tree import Tree

# A cell is held as it arrives, joined and ranked. A row needs room for sampling and growth, and for its part of a tree.
_BYTES_OF_A_CELL, _BYTES_OF_A_ROW, _BYTES_OF_A_ROW_BY_CLASS = 20, 250, 8
_BLOCKS_OF_A_STREAM = 4096

# Values, target and weights. Dask can tell the size of a tuple of arrays.
Rows = tuple[Array, Array, Array]


def fit_partitions(learner: RandomForest, goal: str, X: Any, y: Any, sample_weight: Any) -> tuple[Forest, Array]:
    """The forest, and `sample_rows` of its table. `goal` is "classification" or "regression"."""
    learner.check_settings()
    client, partitions = current_client(), partitions_of(X, y, sample_weight)
    found = survey(learner, goal, partitions, Partition(as_frame(X)._meta, as_frame(y)._meta))
    seeds = learner.tree_seeds()
    n_shares, max_samples = _plan(learner, found, bytes_for_a_task(client))
    n_used = min(n_shares, len(seeds))

    agreed, rows_before, kept_before = shared(found), offsets(found.n_given).tolist(), offsets(found.n_kept).tolist()
    dealt = [
        task(deal, agreed, partitions[index], index, rows_before[index], kept_before[index], n_shares, seeds[0])
        for index in np.flatnonzero(found.n_kept).tolist()
    ]
    # Only the settings travel, without any model that an estimator may hold.
    settings = {field.name: getattr(learner, field.name) for field in fields(RandomForest)}
    plain = shared(RandomForest(**settings | {"max_samples": max_samples, "n_jobs": 1}))
    growers = [task(prepare, plain, agreed, *(hands[share] for hands in dealt)) for share in range(n_used)]

    n_cells = math.ceil(found.n_kept.sum() / n_shares) * len(found.schema.columns)
    tasks = [task(describe, growers[0], seeds), *tree_tasks(client, growers, dict(enumerate(seeds)), n_cells)]
    trees: dict[int, Tree] = {}
    with progress("Growing trees", len(seeds)) as advance:
        for position, result in as_finished(client, tasks):
            if position:
                trees |= result
                advance(len(result))
            else:
                bagging, sample = result
    return join(trees, found.schema, bagging if n_shares == 1 else None), sample


def _plan(learner: RandomForest, found: Survey, room: float) -> tuple[int, float | None]:
    """How many shares to deal, and what `max_samples` is within one. Larger shares give better trees."""
    schema, n_rows = found.schema, int(found.n_kept.sum())
    row_bytes = _BYTES_OF_A_CELL * len(schema.columns) + _BYTES_OF_A_ROW + _BYTES_OF_A_ROW_BY_CLASS * schema.n_outputs
    drawn = drawn_share(learner.max_samples, max(found.weight, n_rows)) if learner.bootstrap else 1.0
    asked, needed = max(1, math.floor(1 / drawn + 1e-9)), math.ceil(n_rows * row_bytes / room)
    n_shares = min(max(asked, needed), n_rows)
    if needed > asked:
        unread = n_shares > learner.n_estimators
        note(
            f"A worker cannot hold all {n_rows:,} rows, so each tree learns from {n_rows // n_shares:,} of them."
            + f" To use every row, set n_estimators to at least {n_shares:,}." * unread
        )
    return n_shares, learner.max_samples if n_shares == 1 else min(1.0, drawn * n_shares)


def shares_of(first: int, n_rows: int, n_shares: int, seed: int) -> Array:
    """The share of each of a run of the table's rows.

    Each block of `n_shares` rows gives one to every share, from a random start. So shares are even in size and, where
    the table is sorted, in content; and they do not depend on where the table is cut into partitions.
    """
    block, place = np.divmod(np.arange(first, first + n_rows), n_shares)
    streams = range(block[0] // _BLOCKS_OF_A_STREAM, block[-1] // _BLOCKS_OF_A_STREAM + 1)
    starts = [np.random.default_rng([seed, stream]).integers(n_shares, size=_BLOCKS_OF_A_STREAM) for stream in streams]
    return (place + np.concatenate(starts)[block - streams[0] * _BLOCKS_OF_A_STREAM]) % n_shares


def deal(
    found: Survey, partition: Partition, index: int, rows_before: int, kept_before: int, n_shares: int, seed: int
) -> list[Rows]:
    table = found.encode(partition, rows_before)
    if len(table) != found.n_kept[index] or (found.schema.is_classification and (table.target < 0).any()):
        raise TreewrightError("The Dask DataFrame gave other rows when it was read again. Call its persist() first.")
    shares = shares_of(kept_before, len(table), n_shares, seed)
    hands = np.split(shares.argsort(kind="stable"), np.bincount(shares, minlength=n_shares).cumsum()[:-1])
    return [(table.values[rows], table.target[rows], table.weights[rows]) for rows in hands]


def prepare(learner: RandomForest, found: Survey, *hands: Rows) -> Grower:
    values, target, weights = map(np.concatenate, zip(*hands, strict=True))
    return Grower(learner, Table(found.schema, values, target, weights, found.class_weight))


def describe(grower: Grower, seeds: list[int]) -> tuple[Bagging | None, Array]:
    return grower.bagging(seeds), sample_rows(grower.ranked.table)
