"""Folds, held-out parts and bootstraps, each given as a weight for every row of a table.

Rows are drawn in an order that depends only on their content, so neither the order of the rows, the scale of a column
nor the names of the classes matters. A group, or the copies of a row, is drawn whole. With times, the rows that are
held out are later than those that are learnt from.
"""

import hashlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self, TypeVar

import numpy as np

from treewright._runtime.arrays import Array
from treewright._runtime.errors import TreewrightError
from treewright._runtime.progress import progress
from treewright._runtime.threads import thread_map
from treewright.data.copies import may_be_copied
from treewright.data.equal_rows import rank_hashes
from treewright.data.ranks import category_counts, rank_columns
from treewright.data.row_hashes import mix, row_digests
from treewright.data.sampling_units import Observations, Units, are_whole, observations_of
from treewright.data.table import Table

Result = TypeVar("Result")
Seed = int | np.random.Generator | None

# Past this many draws for each unit, counting draws one by one is slower than a multinomial.
_MOST_DRAWS_BY_UNIT = 32
# Up to this many, a table of counts is expanded for its folds however few its rows are.
_ALWAYS_EXPANDED = 1 << 20
# A sample takes its share from every run of this many rows, in order of the target.
_SAMPLE_STRATUM = 10


class Fold(NamedTuple):
    """The weight of each row that is learnt from, and that is tested on."""

    train: Array
    test: Array


@dataclass(frozen=True)
class Folds:
    """Ways to part one table. Each is made when it is asked for, since it is as long as the table."""

    make: Callable[[int], Fold]
    numbers: range
    # How they were made, as in "5-fold cross-validation".
    scheme: str
    # What else a reader should know about the held-out rows.
    guards: tuple[str, ...] = ()
    # Each row's group or original, where rows are not independent.
    units: Array | None = None

    @classmethod
    def numbered(cls, table: Table, fold_of_row: Array) -> Self:
        """Folds that were made elsewhere. A row numbered -1 is only learnt from."""
        n_folds = int(fold_of_row.max()) + 1

        def make(number: int) -> Fold:
            return Fold(table.weights * (fold_of_row != number), table.weights * (fold_of_row == number))

        return cls(make, range(n_folds), f"{n_folds}-fold cross-validation")

    def __len__(self) -> int:
        return len(self.numbers)

    def __getitem__(self, index: int) -> Fold:
        return self.make(self.numbers[index])

    def __iter__(self) -> Iterator[Fold]:
        return map(self.make, self.numbers)

    def last(self, count: int) -> Self:
        """Fewer of the folds, to save time. With times, these test the latest rows."""
        return replace(self, numbers=self.numbers[-count:])

    @property
    def method(self) -> str:
        """Completes "measured by ..."."""
        scheme = self.scheme if len(self) > 1 else f"holding out {np.count_nonzero(self[0].test):,} rows"
        return f"{scheme}, with {' and '.join(self.guards)}" if self.guards else scheme

    def map(self, work: Callable[[Fold], Result], n_jobs: int | None, title: str = "Cross-validating") -> list[Result]:
        """The work on each fold, shared among threads."""

        def run(number: int) -> Result:
            result = work(self.make(number))
            advance()
            return result

        # A single fit shows its own, finer, progress.
        with progress(title, len(self)) if len(self) > 1 else nullcontext(lambda: None) as advance:
            return thread_map(run, self.numbers, n_jobs)


class Sampler:
    """Draws from one table. Pass its `ranks`, as `rank_columns` gives them, or its `observations`, if they are at hand.

    A table of counts is sampled as the rows that it stands for. But `weights`, such as a bootstrap's, replace the
    table's own, and each row then goes whole to one side. Without `join_copies`, copies are drawn one by one.
    """

    def __init__(
        self,
        table: Table,
        ranks: Array | None = None,
        weights: Array | None = None,
        *,
        join_copies: bool = True,
        observations: Observations | None = None,
    ) -> None:
        self.table, self.weights = table, table.weights if weights is None else weights
        seen = observations or observations_of(table, _ranks(table, ranks), join_copies=join_copies)
        self._ungrouped = seen.units if weights is None else seen.units.whole(weights)
        self._units = self._ungrouped.in_groups(seen.groups)

    @property
    def n_rows(self) -> int:
        """With each row of a table of counts as often as it counts, and the copies of a row as one."""
        return self._ungrouped.n_draws

    @property
    def n_units(self) -> int:
        """How many things there are to draw: those rows, or their groups."""
        return self._units.n_draws

    @property
    def units(self) -> Array | None:
        """Each row's group or original, where rows are not independent."""
        return self._units.of_row

    def bootstrap(self, seed: int, fraction: float = 1.0) -> Array:
        """Each row's weight in a sample drawn with replacement."""
        return self.bootstraps([seed], fraction)[0]

    def bootstraps(self, seeds: Sequence[int], fraction: float = 1.0) -> Array:
        """A `bootstrap` for each seed, as (seeds, rows)."""
        return _bootstraps(self._units, seeds, fraction)

    def sample(self, fraction: float, seed: Seed = 0) -> Array:
        """Each row's weight in a stratified sample drawn without replacement, from any time."""
        units, generator = self._units, np.random.default_rng(seed)
        if self._too_many_to_expand:
            return units.row_weights(units.unsorted(generator.binomial(units.sorted_counts, fraction)))
        taken = np.diff(np.floor(np.arange(self.n_units + 1) * fraction + 0.5)) > 0
        return units.drawn(self._stratified(generator, _SAMPLE_STRATUM)[taken])

    def hold_out(self, fraction: float, seed: Seed = 0) -> Fold:
        """About this share of the rows to test on. In a tiny table, either side may be empty."""
        if self._has_times:
            return self._forward(self._time_blocks(np.array([1 - fraction])), 0, self.sample(fraction, seed))
        test = self.sample(fraction, seed)
        return Fold(self.weights - test, test)

    def folds(self, n_folds: int, seed: Seed = 0) -> Folds:
        """Stratified folds that test each row once or, with times, forward-chaining ones. Fewer, in a tiny table."""
        if self.n_units < 2:
            kind = "row" if self.table.groups is None else "group"
            raise TreewrightError(f"One {kind} cannot be both learnt from and tested on. Give more {kind}s.")
        n_folds = min(n_folds, self.n_units)
        part, guards = self._parts(n_folds, np.random.default_rng(seed)), self._guards()
        if not self._has_times:

            def make(number: int) -> Fold:
                test = part(number)
                return Fold(self.weights - test, test)

            return Folds(make, range(n_folds), f"{n_folds}-fold cross-validation", guards, self.units)
        blocks = self._time_blocks(np.arange(1, n_folds + 1) / (n_folds + 1))
        chain = [self._forward(blocks, number, part(number)) for number in range(blocks.max())]
        chain = [fold for fold in chain if fold.train.any() and fold.test.any()]
        if not chain:
            raise TreewrightError("There are too few groups to test on later rows of other groups. Give more rows.")
        return Folds(chain.__getitem__, range(len(chain)), f"{len(chain)}-fold forward chaining", guards, self.units)

    @cached_property
    @np.errstate(over="ignore")
    def fingerprint(self) -> str:
        """The same for the same rows in any order. Unlike the draws, it differs where the scales do."""
        table, units = self.table, self._units
        extremes = np.nan_to_num(np.fmax.reduce(table.values).astype(np.float32)) + 0
        parts = units.keys[units.order], np.sort(self.weights), extremes, np.sort(table.target)
        return hashlib.sha256(b"".join(part.tobytes() for part in parts)).hexdigest()[:40]

    def _guards(self) -> tuple[str, ...]:
        guards = ["later rows tested than were learnt from"] if self._has_times else []
        if self.units is not None:
            guards.append("copies of a row kept together" if self.table.groups is None else "each group kept together")
        return tuple(guards)

    @property
    def _too_many_to_expand(self) -> bool:
        return self.n_units > max(_MOST_DRAWS_BY_UNIT * len(self.table), _ALWAYS_EXPANDED)

    def _parts(self, n_parts: int, generator: np.random.Generator) -> Callable[[int], Array]:
        """Gives the row weights of each of the equal parts."""
        units = self._units
        if self._too_many_to_expand:
            counts = generator.multinomial(units.sorted_counts, np.full(n_parts, 1 / n_parts))
            return lambda number: units.row_weights(units.unsorted(counts[:, number]))
        stratified = self._stratified(generator, n_parts)
        return lambda number: units.drawn(stratified[number::n_parts])

    def _stratified(self, generator: np.random.Generator, run: int) -> Array:
        """The units by class or by target, and otherwise at random, so that even steps take a stratified part."""
        # Equal rows must not stay side by side: each part would mirror the rest, noise included.
        shuffled = generator.permutation(self._units.expanded)
        ordered = shuffled[self._units.strata[shuffled].argsort(kind="stable")]
        if not self.table.schema.is_classification:
            # Otherwise the first part would get the lowest target of every run.
            runs = ordered[: len(ordered) - len(ordered) % run].reshape(-1, run)
            generator.permuted(runs, axis=1, out=runs)
        return ordered

    @cached_property
    def _has_times(self) -> bool:
        return self.table.times is not None and bool(np.ptp(self.table.times[self.weights > 0]))

    def _time_blocks(self, shares: Array) -> Array:
        """Each row's block, from 0, when time is cut after about these shares of the rows. No time is cut in two."""
        assert self.table.times is not None
        units, counted = self._ungrouped, self._ungrouped.counts > 0
        times, counts = units.of_units(self.table.times)[counted], units.counts[counted]
        distinct, positions = np.unique(times, return_inverse=True)
        so_far = np.bincount(positions, counts).cumsum()
        ends = np.unique(so_far.searchsorted(shares * so_far[-1]).clip(max=len(distinct) - 2))
        return distinct[ends].searchsorted(self.table.times)

    def _forward(self, blocks: Array, last_learnt: int, chosen: Array) -> Fold:
        """Learn up to a block, and test on the next. A unit on both sides is tested only if it is `chosen`."""
        train, test = (blocks <= last_learnt) & (self.weights > 0), (blocks == last_learnt + 1) & (self.weights > 0)
        if self.units is not None:
            test &= (chosen > 0) | ~np.isin(self.units, self.units[train])
            train &= ~np.isin(self.units, self.units[test])
        return Fold(self.weights * train, self.weights * test)


def whole_rows(table: Table) -> Sampler:
    """For figures that are reported: a weighted row may be one observation, so no part of it may be learnt from."""
    return Sampler(table, weights=table.weights)


def units_of(table: Table) -> Array | None:
    """Each row's group or original, where rows are not independent. Quick where few rows repeat."""
    if may_be_copied(table, row_digests(table)):
        return whole_rows(table).units
    return None if table.groups is None else np.unique(table.groups, return_inverse=True)[1]


class Format1Sampler:
    """The bootstraps of a forest that was saved in format 1. Its file holds only their seeds, so nothing may change."""

    def __init__(self, table: Table, ranks: Array | None = None) -> None:
        keys = mix(rank_hashes(_ranks(table, ranks)))
        if table.schema.is_classification:
            bits = np.uint64(table.schema.n_outputs.bit_length())
            keys = table.target.astype(np.uint64) << (np.uint64(64) - bits) | keys >> bits
        else:
            keys = mix(keys + np.ascontiguousarray(table.target).view(np.uint64))
        counts, order = (table.weights if are_whole(table.weights) else np.ones(len(table))), keys.argsort()
        self._units = Units(keys, order, table.target, counts.astype(np.int64), table.weights)
        self.fingerprint = hashlib.sha256(keys[order].tobytes() + np.sort(table.weights).tobytes()).hexdigest()[:32]

    def bootstrap(self, seed: int, fraction: float = 1.0) -> Array:
        return _bootstraps(self._units, [seed], fraction)[0]


def sampler_with(fingerprint: str, table: Table, ranks: Array | None = None) -> Sampler | Format1Sampler | None:
    """The sampler that drew a forest's bootstraps, if this is its table. Format 1 has the shorter fingerprints."""
    sampler = (Format1Sampler if len(fingerprint) == 32 else Sampler)(table, ranks)
    return sampler if sampler.fingerprint == fingerprint else None


def _ranks(table: Table, ranks: Array | None) -> Array:
    if ranks is None:
        ranks, _ = rank_columns(table.values, category_counts(table.schema))
    return ranks.reshape(len(table.schema.columns), len(table))


def _bootstraps(units: Units, seeds: Sequence[int], fraction: float) -> Array:
    n_units, n_draws = len(units.order), max(1, round(units.n_draws * fraction))
    generators = map(np.random.default_rng, seeds)
    if units.n_draws > _MOST_DRAWS_BY_UNIT * n_units:
        chances = units.sorted_counts / units.n_draws
        return units.row_weights(np.array([units.unsorted(each.multinomial(n_draws, chances)) for each in generators]))
    drawn = units.expanded.take([generator.integers(units.n_draws, size=n_draws) for generator in generators])
    drawn += np.arange(len(seeds))[:, np.newaxis] * n_units
    return units.row_weights(np.bincount(drawn.ravel(), minlength=len(seeds) * n_units).reshape(-1, n_units))
