"""A noisy filter that recognises many of a table's rows together, and no row alone.

Each distinct row sets one bit, which its hash picks. One row in ten is left out, and one bit in ten ends up set. So a
row of the table finds its bit set about nine times in ten, and any other row one time in ten.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum
from typing import NamedTuple

import numpy as np

from treewright._runtime.arrays import Array
from treewright.data.row_hashes import cell_digests, mix, table_digest, target_digests
from treewright.data.table import Table

# Of a larger table, about this many rows are sketched, chosen by their hashes.
MOST_ROWS = 4096
FEWEST_ROWS = 10
_LEFT_OUT, _FILL = 0.1, 0.1
_BITS_FOR_A_ROW = (1 - _LEFT_OUT) / -math.log(1 - _FILL)
# Rows are called new once it is ruled out that they hold this share of the table, or that half of them are from it.
_PART = 0.2
# Chernoff's bounds on the chance of calling new rows seen, and seen rows new. The true chances are about a tenth.
_FALSELY_SEEN, _FALSELY_NEW = 1e-5, 1e-3
_DEVIATIONS = math.sqrt(-2 * math.log(_FALSELY_SEEN))
# Good and Turing's estimate is used for rows with fewer copies than this. The others' own frequency is good enough.
_MANY_COPIES = 5
_ROWS_FOR_COLLISIONS = 512
_NEGLIGIBLE = 1e-6


class Verdict(Enum):
    """What can be said of some rows. The last five all mean that it cannot be told."""

    ALL = "they are the very table that the model was fitted on"
    SEEN = "the model was fitted or tuned on many of them"
    NEW = "they are new to the model"
    UNKNOWN = "the model has no record of its training rows"
    LACKING_COLUMNS = "they lack columns that its own rows are recognised by"
    TOO_ALIKE = "rows of this table are too alike, so that new ones equal old ones by chance"
    TOO_FEW = "there are too few rows to go by"
    TOO_MANY = "its own rows would be lost among so many"

    @property
    def is_seen(self) -> bool:
        return self in (Verdict.ALL, Verdict.SEEN)

    @property
    def is_unsure(self) -> bool:
        return not self.is_seen and self is not Verdict.NEW

    @property
    def doubt(self) -> str:
        """A sentence to go with a figure measured on these rows. Empty unless it is unsure."""
        return f"It cannot be told whether the model has seen these rows: {self.value}." if self.is_unsure else ""


class Hashed(NamedTuple):
    """The rows of a table, or of a part of it, whose hashes fall in a sampled share of all hashes."""

    hashes: Array
    weights: Array
    # Of every row, sampled or not.
    digest: int

    @classmethod
    def of(cls, table: Table, share: float, n_jobs: int | None = 1) -> "Hashed":
        cells = cell_digests(table.values, n_jobs=n_jobs)
        whole = cells + target_digests(table)
        # A class says little about which row this is, and is often what must stay private.
        hashes = mix(~(cells if table.schema.is_classification else whole))
        sampled = _falls_in(hashes, share)
        return cls(hashes[sampled], table.weights[sampled], table_digest(whole))

    @classmethod
    def joined(cls, parts: Sequence["Hashed"]) -> "Hashed":
        hashes, weights, digests = zip(*parts, strict=True)
        return cls(np.concatenate(hashes), np.concatenate(weights), sum(digests) % (1 << 64))


def share_to_sample(n_rows: int) -> float:
    return min(1.0, MOST_ROWS / n_rows)


@dataclass(frozen=True, eq=False)
class RowSketch:
    # Packed eight to a byte. Empty for a table of too few distinct rows.
    bits: Array
    share: float
    # Pairs of a number of copies, and how many of the distinct sampled rows have that many.
    copies: tuple[tuple[int, int], ...]
    # The chance that a new row equals some row of the table, were the columns independent.
    collisions: float

    @classmethod
    def of(cls, hashed: Hashed, n_rows: int, sample: Table) -> "RowSketch":
        """`sample` is some of the table's `n_rows` rows, drawn at random."""
        distinct, group, copies = np.unique(hashed.hashes, return_inverse=True, return_counts=True)
        collisions, weights = min(1.0, n_rows * _chance_of_equal_rows(sample)), hashed.weights
        if collisions > _NEGLIGIBLE and not (weights % 1).any():
            # Where rows may be equal, whole weights may be counts of equal rows.
            copies = np.bincount(group, weights).clip(max=1e9).astype(np.int64)
        bits = np.zeros(8 * math.ceil(len(distinct) * _BITS_FOR_A_ROW / 8) * (len(distinct) >= FEWEST_ROWS), bool)
        if len(bits):
            # Which rows are left out depends on all the others, so it is secret, and yet the same at every fit.
            kept = distinct[~_falls_in(mix(distinct + mix(distinct).sum(keepdims=True)), _LEFT_OUT)]
            bits[kept % np.uint64(len(bits))] = True
        pairs = zip(*(column.tolist() for column in np.unique(copies, return_counts=True)), strict=True)
        return cls(np.packbits(bits), share_to_sample(n_rows), tuple(pairs), float(f"{collisions:.1g}"))

    def judge(self, hashes: Array) -> Verdict:
        """Whether more of these sampled rows find their bit set than new rows would, or fewer than its own would."""
        # Asking for the counts makes NumPy sort, which for hashes is ten times quicker than its hash table.
        distinct, bits = np.unique(hashes, return_counts=True)[0], np.unpackbits(self.bits)
        n_given, n_own = len(distinct), sum(count for _, count in self.copies)
        by_chance, error = self._equal_by_chance(len(hashes))
        by_chance = min(by_chance, n_given)
        own = min(_PART * n_own, n_given / 2)
        too_alike = by_chance + 2 * error >= own / 2 and by_chance > 0
        if n_given < FEWEST_ROWS or not 0 < bits.sum() < len(bits):
            return Verdict.TOO_ALIKE if too_alike and len(hashes) >= FEWEST_ROWS else Verdict.TOO_FEW

        # All as shares of the distinct rows given.
        found, fill = bits[distinct % np.uint64(len(bits))].mean(), bits.mean()
        gain = (1 - _LEFT_OUT) * (1 - fill) / n_given
        if_new = fill + gain * by_chance
        # The error of the estimate adds to that of the count as variances do.
        excess = math.sqrt(max(0.0, max(0.0, found - if_new) ** 2 - (_DEVIATIONS * gain * error) ** 2))
        if _tail(if_new + excess, if_new, n_given) < _FALSELY_SEEN:
            return Verdict.SEEN
        if_seen = fill + gain * own
        if found < if_seen and _tail(found, if_seen, n_given) < _FALSELY_NEW:
            return Verdict.NEW
        return Verdict.TOO_ALIKE if too_alike else Verdict.TOO_MANY if n_given > 2 * n_own else Verdict.TOO_FEW

    def _equal_by_chance(self, n_new: int) -> tuple[float, float]:
        """How many distinct sketched rows so many new rows would repeat, at most, and that figure's standard error."""
        having = dict(self.copies)
        n_rows = sum(copies * count for copies, count in self.copies)
        if not n_rows:
            return 0.0, 0.0
        expected, variance, ratio = 0.0, 0.0, n_new / n_rows
        for copies, count in self.copies:
            # New rows hit the rows seen k times about as often as the table's own rows were seen k + 1 times.
            like = copies + 1 if copies < _MANY_COPIES else copies
            missed = math.exp(-ratio * like * having.get(like, 0) / count)
            expected += count * (1 - missed)
            variance += (ratio * like * missed) ** 2 * (having.get(like, 0) + 0.5)
        # Repeats say nothing where they were removed, or where every combination of values was listed once.
        n_own = sum(having.values())
        return max(expected, n_own * -math.expm1(-self.collisions * n_new / n_own)), min(math.sqrt(variance), n_own)


def _falls_in(hashes: Array, share: float) -> Array:
    """Whether each hash is in the lowest `share` of all hashes."""
    return hashes <= np.uint64(min(int(share * 2**64), 2**64 - 1))


def _tail(found: float, chance: float, n_trials: int) -> float:
    """Chernoff's bound on the probability of a share of successes as far from their `chance` as that `found`."""
    sides = (found, chance), (1 - found, 1 - chance)
    return math.exp(-n_trials * sum(share * math.log(share / expected) for share, expected in sides if share > 0))


@np.errstate(over="ignore")
def _chance_of_equal_rows(sample: Table) -> float:
    """The product, over the hashed columns, of the share of pairs of rows that are equal in each."""
    step = len(sample) // _ROWS_FOR_COLLISIONS + 1
    columns = [*sample.values[::step].T, *([] if sample.schema.is_classification else [sample.target[::step]])]
    chance = 1.0
    for column in columns:
        counts = np.unique(column.astype(np.float32), return_counts=True)[1]
        chance *= float(counts @ (counts - 1)) / max(1, len(column) * (len(column) - 1))
        if not chance:
            break
    return chance
