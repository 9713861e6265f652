"""Selective ensembles: a forest of some of the same trees."""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice, product
from typing import Any, Literal, NamedTuple

import numpy as np

from treewright._runtime.arrays import Array
from treewright._runtime.errors import TreewrightError, suggestion
from treewright._runtime.progress import progress
from treewright.data.resampling import whole_rows
from treewright.diversity.behaviour import error_rates
from treewright.diversity.structure import check_pairs, structural_diversity
from treewright.diversity.votes import Votes, all_votes, need_average, need_classes, votes_of, votes_on
from treewright.ensemble import orderings
from treewright.ensemble.checks import SEED, check, check_unseen
from treewright.ensemble.dca import best_subset, cost_of, greedy_order, greedy_subset
from treewright.ensemble.residuals import residual_products
from treewright.ensemble.stand_ins import random_forest_like
from treewright.ensemble.synthetic_rows import recombine
from treewright.genetic import Genome, Real, evolve
from treewright.learners.base import either, number, one_of, whole
from treewright.model.base import decide
from treewright.model.forest import Forest

ORDERINGS = ("structural", *orderings.BY_VOTES)
METHODS = ("drse", "gasen", *ORDERINGS)
_MADE_ROWS = 10_000
_WEIGHTS_TRIED, _TUNING_FOLDS = (0.0, 0.03, 0.1, 0.3, 1.0), 5

Weight = float | Literal["auto"]


class DiversityWeights(NamedTuple):
    behaviour: float
    structure: float


class Selection(NamedTuple):
    forest: Forest
    # The chosen trees' positions in the forest that was given.
    members: Array
    # None unless the method is DRSE.
    weights: DiversityWeights | None
    # Completes "chosen on ...".
    source: str


class ErrorCurve(NamedTuple):
    """The first k members of `order` have error `errors[k - 1]`: the share of wrong labels, or mean squared error."""

    order: Array
    errors: Array
    # Completes "measured on ...".
    source: str


def select(
    forest: Any,
    X: Any,
    y: Any,
    n_trees: int | None = None,
    method: str = "drse",
    *,
    sample_weight: Any = None,
    behaviour: Weight = 0.0,
    structure: Weight = 0.0,
    random_state: int | None = 0,
    n_jobs: int | None = None,
) -> Forest:
    """Choose `n_trees` of a forest's trees, and return them as a forest with equal weights.

    By default a tenth of the trees are kept, or as many as GASEN chooses. `X` and `y` may be new rows or the forest's
    training rows. On training rows, only out-of-bag votes are used.

    `method` is "drse", "gasen", or one of the orderings "structural", "reduce-error", "complementarity",
    "margin-distance", "orientation", "kappa" and "drep". DRSE minimises squared error, with rewards for behavioural and
    structural diversity that are weighted by `behaviour` and `structure`. A weight of "auto" is chosen by
    cross-validation.
    """
    votes = votes_of(forest, X, y, sample_weight, n_jobs)
    return select_by(votes, n_trees, method, behaviour, structure, random_state).forest


def select_by(
    votes: Votes, n_trees: int | None, method: str, behaviour: Weight, structure: Weight, random_state: int | None
) -> Selection:
    check_method(method, METHODS)
    check(whole(1), n_trees=n_trees)
    check(either(number(0, 1e6), one_of("auto")), behaviour=behaviour, structure=structure)
    check(SEED, random_state=random_state)
    forest, weights = votes.forest, None
    size = n_trees or max(round(len(forest.trees) / 10), 1)
    if size > len(forest.trees):
        raise TreewrightError(f"Cannot select {size} trees: the forest has {len(forest.trees)}. Ask for fewer.")
    selector = Selector.of(votes, random_state)
    if method == "drse":
        members, weights = selector.drse(size, behaviour, structure)
    else:
        members = selector.gasen(n_trees) if method == "gasen" else selector.order(method, size)
    bagging = forest.bagging
    if bagging is not None:
        # Out-of-bag votes chose these trees and would now flatter them, so no table may match the fingerprint.
        bagging = bagging._replace(fingerprint="selected", seeds=tuple(bagging.seeds[member] for member in members))
    selected = Forest.of([forest.trees[member] for member in members], bagging)
    selected = replace(selected, provenance=forest.provenance.after("selected", votes.given))
    return Selection(selected, members, weights, selector.source)


def error_curve(
    forest: Any,
    X: Any,
    y: Any,
    method: str = "reduce-error",
    *,
    X_test: Any = None,
    y_test: Any = None,
    sample_weight: Any = None,
    random_state: int | None = 0,
    n_jobs: int | None = None,
) -> ErrorCurve:
    """Order the trees on `X` and `y`, and measure the error at each size on the test rows.

    Without test rows, `X` and `y` must be the training rows. The errors are then those of a similar forest, which is
    grown and ordered on three quarters of the rows and scored on the rest.
    """
    check_method(method, ORDERINGS)
    check(SEED, random_state=random_state)
    votes = votes_of(forest, X, y, sample_weight, n_jobs)

    def order_of(votes: Votes) -> Array:
        return Selector.of(votes, random_state).order(method, len(votes.forest.trees))

    if X_test is not None:
        test = votes_of(votes.forest, X_test, y_test, None, n_jobs)
        check_unseen(test, votes)
        order = order_of(votes)
        return ErrorCurve(order, _errors_by_size(test, order), "test rows")
    if votes.out_of_bag is None or len(votes.table) < 8:
        raise TreewrightError(
            "These are not the forest's training rows, with out-of-bag votes. Give X_test and y_test."
        )
    # The forest's own out-of-bag votes would not do, since only a third of the first k trees vote on a row.
    order, fold = order_of(votes), whole_rows(votes.table).hold_out(1 / 4, random_state)
    training = votes.table.part(fold.train)
    similar = random_forest_like(votes.forest, training, len(order), random_state, n_jobs)
    test = all_votes(similar, votes.table.part(fold.test), n_jobs)
    errors = _errors_by_size(test, order_of(votes_on(similar, training, n_jobs)))
    return ErrorCurve(order, errors, "held-out rows, with a similar forest grown without them")


def _errors_by_size(test: Votes, order: Array) -> Array:
    table, errors = test.table, np.empty(len(order))
    sums = np.zeros((len(table), table.schema.n_outputs))
    for position, member in enumerate(order):
        sums += test.forest.trees[member].scores(table.values, test.n_jobs)
        scores = sums / (position + 1)
        wrong = decide(scores) != table.target if table.schema.is_classification else scores[:, 0] - table.target
        errors[position] = np.average(wrong**2.0, weights=table.weights)
    return errors


def check_method(method: str, known: tuple[str, ...]) -> None:
    if method not in known:
        raise TreewrightError(f"There is no method {method!r} here.{suggestion(method, known)} Use {', '.join(known)}.")


def _all_right(votes: Votes) -> bool:
    return bool(np.isclose(votes.answers, votes.table.target, rtol=1e-9, atol=0).all())


def _made_votes(votes: Votes, generator: np.random.Generator) -> Votes:
    """Recombined rows, with the whole forest's answers as the right ones."""
    table, n_rows = votes.table, min(_MADE_ROWS, 20 * len(votes.table))
    values = recombine(table, n_rows, generator).rows(table.values)
    target = votes.forest.answers(values, votes.n_jobs).astype(table.target.dtype)
    return replace(
        votes, table=replace(table, values=values, target=target, weights=np.ones(n_rows), groups=None, times=None)
    )


@dataclass(frozen=True)
class Selector:
    """One forest's votes, and what the methods work out from them, each once."""

    votes: Votes
    generator: np.random.Generator
    source: str

    @classmethod
    def of(cls, votes: Votes, random_state: int | None) -> "Selector":
        need_average(votes.forest, "Selection", "To make it smaller, use shrink.")
        check_pairs(len(votes.forest.trees))
        votes, generator = votes.sampled(), np.random.default_rng(random_state)
        if votes.out_of_bag is None and _all_right(votes):
            # As on rows that the trees know by heart, the votes cannot tell them apart.
            # What remains is to imitate the whole forest elsewhere.
            return cls(_made_votes(votes, generator), generator, "agreement with the whole forest on recombined rows")
        return cls(votes, generator, votes.source)

    @cached_property
    def _products(self) -> Array:
        return residual_products(self.votes)

    @cached_property
    def _distances(self) -> Array:
        return structural_diversity(self.votes.forest, n_jobs=self.votes.n_jobs).distances

    @cached_property
    def _fold_products(self) -> list[tuple[Array, Array]]:
        """For each fold, the residual products of the rows to select on and of those to score on."""
        sampler = whole_rows(replace(self.votes.table, times=None))
        folds = sampler.folds(_TUNING_FOLDS, self.generator) if sampler.n_units > 1 else ()
        parts = [(self.votes.take(fold.train > 0), self.votes.take(fold.test > 0)) for fold in folds]
        return [(residual_products(train), residual_products(test)) for train, test in parts]

    def drse(self, size: int, behaviour: Weight, structure: Weight) -> tuple[Array, DiversityWeights]:
        choices = [_WEIGHTS_TRIED if weight == "auto" else (weight,) for weight in (behaviour, structure)]
        tried = [DiversityWeights(*pair) for pair in product(*choices)]
        weights = min(tried, key=lambda one: self._held_out_loss(size, one)) if len(tried) > 1 else tried[0]
        return best_subset(self._costs(self._products, weights), size), weights

    def _held_out_loss(self, size: int, weights: DiversityWeights) -> float:
        """On the votes that chose the trees, weights of 0 would always look best."""
        return sum(
            cost_of(test, greedy_subset(self._costs(train, weights), size)) for train, test in self._fold_products
        )

    def _costs(self, products: Array, weights: DiversityWeights) -> Array:
        apart = products.diagonal() + products.diagonal()[:, np.newaxis] - 2 * products
        costs = products - weights.behaviour / 2 * apart
        if weights.structure and self._distances.any():
            costs -= weights.structure / 2 * self._distances * apart.sum() / self._distances.sum()
        return costs

    def order(self, method: str, size: int) -> Array:
        votes, classifies = self.votes, self.votes.forest.schema.is_classification
        if method == "reduce-error" and not classifies:
            return greedy_order(self._products, size)
        if method == "structural":
            errors = error_rates(votes) if classifies else self._products.diagonal()
            members = orderings.structural(self._distances, int(np.nanargmin(errors)))
        else:
            need_classes(votes.forest, f"The method {method!r}", "Use drse, gasen, structural or reduce-error.")
            members = orderings.BY_VOTES[method](votes)
        order = np.empty(size, np.intp)
        with progress("Ordering trees", size) as advance:
            for position, member in enumerate(islice(members, size)):
                order[position] = member
                advance()
        return order

    def gasen(self, size: int | None) -> Array:
        """The heaviest `size` members under evolved weights, or those above the mean weight."""
        weights = self._evolved_weights
        # Four bits leave many equal weights. The loss's slope says which of them should have been heavier.
        order = np.lexsort((self._products @ weights, -weights))
        return np.sort(order[: size or max(np.count_nonzero(weights > 1 / len(weights)), 1)])

    @cached_property
    def _evolved_weights(self) -> Array:
        products = self._products
        genome = Genome(*[Real(0, 1, n_bits=4)] * len(products), gray=True)

        def weights_of(bits: Array) -> Array:
            weights = np.stack(genome.decode(bits), axis=-1) + 1e-9
            return weights / weights.sum(axis=-1, keepdims=True)

        def fitness(bits: Array) -> Array:
            weights = weights_of(bits)
            return -((weights @ products) * weights).sum(axis=1)

        found = evolve(fitness, 4 * len(products), selection="tournament", elitism=1, random_state=self.generator)
        return weights_of(found.best)
