"""What to compare a small sum with, when the model has seen the rows that are held out.

Such a model scores too well on them, and passes what it knows of them to the sum. So a model like it is fitted without
those rows, and shrunk in its place.
"""

import math
from dataclasses import replace

import numpy as np

from treewright._runtime.arrays import Array
from treewright.data.table import Table
from treewright.diversity.behaviour import target_scores
from treewright.diversity.votes import Votes, training_weight
from treewright.ensemble.teacher import Teacher
from treewright.growth.gradient.assembly import as_sum, as_term
from treewright.growth.gradient.binning import bin_table
from treewright.growth.gradient.boosting import Booster, Boosting
from treewright.growth.gradient.losses import Loss
from treewright.importers.any_model import as_forest
from treewright.learners.forest import RandomForest
from treewright.model.forest import Forest
from treewright.model.links import Link
from treewright.model.row_sketch import Verdict

# With a smaller share of the model's rows, a stand-in knows much less than it does.
ENOUGH_ROWS = 0.8
# Past these, more trees gain little: sooner in accuracy than in squared error.
_CLASS_TREES, _NUMBER_TREES = 100, 200
_BOOSTING = Boosting(rounds=300, learning_rate=0.15, most_leaves=31, tree_share=1.0, l2=1.0, n_sampled=20_000)
_STANDARD_ERRORS = 3.0
_VOTES_TO_COUNT, _FEWEST_HARD_ROWS = 1_000_000, 30


def needs_stand_in(teacher: Teacher) -> bool:
    if teacher.verdict is Verdict.NEW:
        return False
    if teacher.is_average:
        return teacher.share_given >= ENOUGH_ROWS
    return teacher.verdict.is_seen or _remembers(teacher)


def stand_in(teacher: Teacher, weights: Array, seed: int) -> Teacher:
    """A model like the teacher's, fitted on the rows that have these weights."""
    forest, table = teacher.forest, _with_known_classes(teacher.table).part(weights)
    if forest is not None and forest.is_average:
        n_trees = _CLASS_TREES if table.schema.is_classification else _NUMBER_TREES
        return Teacher.of(random_forest_like(forest, table, n_trees, seed, teacher.n_jobs), table, teacher.n_jobs)
    return Teacher.of(_boosted(teacher, table, seed), table, teacher.n_jobs)


def _with_known_classes(table: Table) -> Table:
    """A row of a class that the model lacks is given the first."""
    return replace(table, target=table.target.clip(0)) if table.schema.is_classification else table


def random_forest_like(forest: Forest, table: Table, most_trees: int, seed: int | None, n_jobs: int | None) -> Forest:
    """Within the limits on size that the given one shows."""
    trees = forest.trees[:most_trees]
    smallest_leaf = min(tree.leaves.totals.min() for tree in trees) / training_weight(forest)
    same_size = len(trees) > 2 and len({tree.n_leaves for tree in trees}) == 1
    learner = RandomForest(
        n_estimators=len(trees),
        max_depth=max(max(tree.depth for tree in trees), 1),
        max_leaf_nodes=trees[0].n_leaves if same_size else None,
        min_samples_leaf=max(int(smallest_leaf * table.weights.sum()), 1),
        random_state=seed,
        n_jobs=n_jobs,
    )
    return as_forest(learner.learn(replace(table, class_weight=trees[0].class_weight)))


def _boosted(teacher: Teacher, table: Table, seed: int) -> Forest:
    """With trees of the model's mean size, and as many as it takes to fit its rows as closely as the model does."""
    loss, forest, how = teacher.loss, teacher.forest, replace(_BOOSTING, shared_planes=4)
    if forest is not None:
        how = replace(how, most_leaves=int(np.clip(forest.n_leaves / len(forest.trees), 2, 256)))
    whole = _with_known_classes(teacher.table)
    goal = np.average(loss.deviance(whole.target, _centred_raw(teacher, whole)), weights=whole.weights)
    binnings, data = bin_table(table, n_jobs=1)
    booster = Booster(data, loss, table.target, table.weights / table.weights.mean(), how, seed)
    trees = []
    while booster.rounds < how.rounds and _mean_loss(loss, table, booster.raw) > goal:
        for shape, values, covers in booster.latest_trees(booster.advance(1 + booster.rounds // 10)):
            trees.append(as_term(table.schema, binnings, shape, loss.in_outputs(values), covers))
    return as_sum(table, loss, booster.base, trees)


def _mean_loss(loss: Loss, table: Table, raw: Array) -> float:
    return float(np.average(loss.deviance(table.target, raw), weights=table.weights))


def _centred_raw(teacher: Teacher, table: Table) -> Array:
    """The model's raw scores, less any constant bias such as class weights give."""
    raw = teacher.raw(teacher.scores)
    return raw + teacher.loss.best_shift(table.target, table.weights, raw)[:, np.newaxis]


def _remembers(teacher: Teacher) -> bool:
    """Whether bolder answers would clearly fit the rows better, as on a flexible model's own rows and seldom on new."""
    table, loss = _with_known_classes(teacher.table), teacher.loss
    raw, shares = _centred_raw(teacher, table), table.weights / table.weights.sum()
    centred = raw - (raw @ shares)[:, np.newaxis]
    gains = (loss.derivatives(table.target, raw)[0] * centred).sum(axis=0)
    is_exact = loss.link is Link.IDENTITY and np.allclose(raw[0], table.target, rtol=1e-9, atol=0)
    return is_exact or shares @ gains > _STANDARD_ERRORS * math.sqrt(shares**2 @ (gains - shares @ gains) ** 2)


def scores_as_if_unseen(teacher: Teacher) -> Array:
    """On a part of a forest's rows, the trees that drew a row vote for its target. Their usual share is taken out."""
    forest, scores = teacher.forest, teacher.scores
    if forest is None or forest.bagging is None or teacher.verdict is Verdict.NEW:
        return scores
    votes, left_out = Votes(forest, teacher.table, None, teacher.n_jobs), math.exp(-forest.bagging.fraction)
    if not _have_votes_to_spare(votes, left_out):
        return scores
    scores = (scores - (1 - left_out) * target_scores(votes)) / left_out
    if not forest.schema.is_classification:
        return scores
    scores = scores.clip(1 / len(forest.trees) / forest.schema.n_outputs)
    return scores / scores.sum(axis=1, keepdims=True)


def _have_votes_to_spare(votes: Votes, left_out: float) -> bool:
    """Whether even the hard rows have that share of right votes. Shallow trees, or new rows, leave none to take out."""
    votes = votes.sampled(_VOTES_TO_COUNT)
    wrong = 1 - np.isclose(votes.answers, votes.table.target, rtol=1e-9, atol=0).mean(axis=0)
    most = left_out + 4.5 * math.sqrt(left_out * (1 - left_out) / len(votes.forest.trees))
    n_hard = np.count_nonzero(wrong > left_out / 2)
    # Equal rows with different targets are wrong in any tree, so a few are allowed.
    return bool(most < 0.75 and n_hard >= _FEWEST_HARD_ROWS and np.count_nonzero(wrong > most) <= n_hard / 50)
