"""Integers and bounded reals as fields of a bit string."""

import math
import numbers
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from treewright._runtime.arrays import Array
from treewright._runtime.errors import TreewrightError
from treewright.genetic.checks import check_whole

# Whole numbers are exact as floats up to here.
_MAX_BITS = 52


@dataclass(frozen=True)
class Integer:
    """A field for a whole number from `low` to `high`. Spare codes are spread evenly, so a value has one or two."""

    low: int
    high: int

    def __post_init__(self) -> None:
        check_whole("low", self.low, -(1 << 62), 1 << 62)
        check_whole("high", self.high, self.low, int(self.low) + (1 << _MAX_BITS) - 1)

    @property
    def n_bits(self) -> int:
        return max(1, (int(self.high) - int(self.low)).bit_length())

    def value_of(self, codes: Array) -> Array:
        return self.low + (codes * self._values_per_code).astype(np.int64)

    def code_of(self, values: Array) -> Array:
        steps = np.rint(values).astype(np.int64) if values.dtype.kind == "f" else values.astype(np.int64)
        codes = ((steps - self.low) / self._values_per_code).astype(np.int64)
        return codes + (self.value_of(codes) < steps)

    @property
    def _values_per_code(self) -> float:
        return (int(self.high) - int(self.low) + 1) / (1 << self.n_bits)


@dataclass(frozen=True)
class Real:
    """A field for one of `2 ** n_bits` evenly spaced numbers from `low` to `high`, both included."""

    low: float
    high: float
    n_bits: int = 16

    def __post_init__(self) -> None:
        check_whole("n_bits", self.n_bits, 1, _MAX_BITS)
        numeric = isinstance(self.low, numbers.Real) and isinstance(self.high, numbers.Real)
        if not numeric or not 0 < self.high - self.low < math.inf:
            raise TreewrightError(f"A Real needs finite bounds, the lower first, not {self.low!r} and {self.high!r}.")

    def value_of(self, codes: Array) -> Array:
        part = codes / (2.0**self.n_bits - 1)
        return np.clip(self.low * (1 - part) + self.high * part, self.low, self.high)

    def code_of(self, values: Array) -> Array:
        return np.rint((values - self.low) / (self.high - self.low) * (2.0**self.n_bits - 1)).astype(np.int64)


class Genome:
    """An encoding of `Integer` and `Real` fields as one bit string, each with its highest bit first.

    With `gray=True`, the codes of neighbouring values differ in one bit.

    >>> Genome(Integer(0, 7), Real(-1, 1, n_bits=2)).decode([1, 0, 1, 1, 1])
    (np.int64(5), np.float64(1.0))
    """

    def __init__(self, *fields: Integer | Real, gray: bool = False) -> None:
        if not fields or not all(isinstance(field, Integer | Real) for field in fields):
            raise TreewrightError("A Genome is made of fields, as in Genome(Integer(1, 10), Real(0.0, 1.0)).")
        self.fields, self.gray = fields, gray
        self.n_bits = sum(field.n_bits for field in fields)

    def decode(self, bits: ArrayLike) -> tuple[Array, ...]:
        """Decode one individual to a value for each field, or a population to an array for each field."""
        rest, values = np.atleast_1d(np.asarray(bits, bool)), []
        if rest.shape[-1] != self.n_bits:
            raise TreewrightError(f"This genome has {self.n_bits} bits, not {rest.shape[-1]}. Use its n_bits.")
        for field in self.fields:
            own, rest = rest[..., : field.n_bits], rest[..., field.n_bits :]
            if self.gray:
                own = np.logical_xor.accumulate(own, axis=-1)
            values.append(field.value_of(own @ _place_values(field.n_bits)))
        return tuple(values)

    def encode(self, *values: ArrayLike) -> Array:
        """Return the bits that decode nearest to these values. Pass one value, or one array, for each field."""
        if len(values) != len(self.fields):
            raise TreewrightError(f"Give a value for each of the {len(self.fields)} fields, not {len(values)}.")
        parts = []
        for field, value in zip(self.fields, np.broadcast_arrays(*values), strict=True):
            if value.dtype.kind not in "biuf" or not ((value >= field.low) & (value <= field.high)).all():
                raise TreewrightError(f"Values of {field} must be numbers within its bounds.")
            codes = field.code_of(value)
            if self.gray:
                codes ^= codes >> 1
            parts.append(codes[..., np.newaxis] & _place_values(field.n_bits) != 0)
        return np.concatenate(parts, axis=-1)


def _place_values(n_bits: int) -> Array:
    return 1 << np.arange(n_bits - 1, -1, -1, dtype=np.int64)
