"""A query's first step: each tested column read from whatever type it has, with NULL for a missing value."""

import math
from collections.abc import Iterable
from typing import cast

import numpy as np

from treewright._runtime.arrays import Array
from treewright._runtime.errors import TreewrightError
from treewright.data.schema import Column, Kind, Label
from treewright.data.values import BLANKS, numbers_among
from treewright.export.spellings import missing_spellings, number_spellings, other_spellings
from treewright.export.sql.dialect import Dialect
from treewright.export.sql.query import Query
from treewright.model.base import Model
from treewright.model.conditions import Interval
from treewright.model.rules import RuleSet
from treewright.model.splits import THRESHOLD

SOURCE = "source"

_LARGEST_EXACT = 2**53
# Some engines work out the subject of a CASE again for each WHEN.
_MOST_TRIMMED_CASES = 100


class Reader:
    def __init__(self, model: Model, dialect: Dialect) -> None:
        self.schema, self.dialect = model.schema, dialect
        self._thresholds = thresholds_of(model)

    def name(self, name: str) -> str:
        if not name:
            raise TreewrightError("SQL has no name for a column without one. Name the column, and fit again.")
        return Query.verbatim(self.dialect.name(_without_nul(name)))

    def literal(self, value: Label) -> str:
        return Query.verbatim(self.dialect.literal(_without_nul(value) if isinstance(value, str) else value))

    def read(self, index: int) -> str:
        column, dialect = self.schema.columns[index], self.dialect
        # Unqualified, a column that the table lacks would be a string to SQLite, and no error.
        cell = f"{SOURCE}.{self.name(column.name)}"
        if not column.missing or column.kind is Kind.BOOLEAN:
            return self._read(index, cell)
        numbers = numbers_among(column.missing)
        spellings = [*column.missing, *(f"{number}.0" for number in numbers if isinstance(number, int))]
        listed = f"{dialect.trim(dialect.read_text(cell))} IN ({self._listed(spellings)})"
        value = self._read(index, cell)
        for number in numbers if column.kind is Kind.NUMBER else ():
            value = f"NULLIF({value}, {self.literal(float(number - column.offset))})"
        return f"CASE WHEN {listed} THEN NULL\n  ELSE {value} END"

    def _read(self, index: int, cell: str) -> str:
        column, dialect = self.schema.columns[index], self.dialect
        if column.kind is Kind.BOOLEAN:
            return self._boolean(cell)
        if column.categories:
            return self._text(column, cell) if isinstance(column.categories[0], str) else self._code(column, cell)
        if column.kind is not Kind.NUMBER:
            return dialect.read_moment(column, cell)
        if not column.offset:
            thresholds = self._thresholds[index]
            widen, may_be_flag = were_single(thresholds, column), ((thresholds >= 0) & (thresholds <= 1)).all()
            return dialect.read_flag(cell) if may_be_flag and not widen else dialect.read_number(cell, widen)
        if dialect.whole == "INTEGER" and abs(column.offset) >= 2**63:
            raise TreewrightError(f"{column.name!r} holds integers too large for SQLite. Choose another dialect.")
        return f"CAST({dialect.read_whole(cell)} - ({column.offset}) AS {dialect.double})"

    def _boolean(self, cell: str) -> str:
        word, cases = f"LOWER(TRIM({self.dialect.read_text(cell)}))", []
        for truth in (True, False):
            spellings = [f"'{str(truth).lower()}', '{truth:d}', '{truth:.1f}'", *self.dialect.bit_texts[truth::2]]
            cases.append(f"WHEN {word} IN ({', '.join(spellings)}) THEN {self.literal(truth)}")
        return "CASE " + "\n  ".join(cases) + " END"

    def _code(self, column: Column, cell: str) -> str:
        """A category that is a number."""
        if any(abs(category) > _LARGEST_EXACT for category in column.categories if isinstance(category, int)):
            number = self.dialect.read_whole(cell)
        else:
            may_be_flag = 0 in column.codes or 1 in column.codes
            number = self.dialect.read_flag(cell) if may_be_flag else self.dialect.read_number(cell)
        listed = self._listed(column.categories)
        other = f"\n  WHEN {number} IS NOT NULL THEN {self.literal(column.categories[-1])}" * column.has_other
        return f"CASE WHEN {number}\n  IN ({listed})\n  THEN {number}{other} END"

    def _text(self, column: Column, cell: str) -> str:
        text, listed = self.dialect.read_text(cell), self._listed(column.categories)
        # Trimming is slow, so clean text is spared it.
        trimmed = self.dialect.trim(text)
        cases = [f"WHEN {text} IN ({listed}) THEN {text}"]
        rest = "NULL"
        if column.has_other:
            missing, other = self._listed(missing_spellings(column)), self.literal(column.categories[-1])
            rest = f"CASE WHEN LOWER({trimmed}) NOT IN ({missing}) THEN {other} END"
        if numbers := number_spellings(column):
            cases.append(f"WHEN {self.dialect.is_numeric.format(x=cell)} THEN {self._from_number(cell, numbers, rest)}")
        if unpadded := [name for name in column.categories if name not in BLANKS]:
            cases.append(f"WHEN {trimmed}\n  IN ({self._listed(unpadded)})\n  THEN {trimmed}")
        others = {self.literal(other): category for other, category in other_spellings(column).items()}
        others |= {bit: numbers[value] for value, bit in enumerate(self.dialect.bit_texts) if value in numbers}
        if others:
            subject = trimmed if len(others) <= _MOST_TRIMMED_CASES else text
            turns = " ".join(f"WHEN {other} THEN {self.literal(category)}" for other, category in others.items())
            rest = f"CASE {subject} {turns} ELSE {rest} END"
        return "CASE " + "\n  ".join(cases + [f"ELSE {rest}"] * (rest != "NULL")) + " END"

    def _from_number(self, cell: str, numbers: dict[float, Label], rest: str) -> str:
        """A text category from a column of numbers, where 1001 may be the code 01001."""
        for is_large, subject in ((True, self.dialect.read_text(cell)), (False, self.dialect.read_flag(cell))):
            turns = [
                f"WHEN {self.literal(str(number) if is_large else float(number))} THEN {self.literal(category)}"
                for number, category in numbers.items()
                if (isinstance(number, int) and abs(number) >= _LARGEST_EXACT) == is_large
            ]
            if turns:
                rest = f"CASE {subject}\n  {' '.join(turns)} ELSE {rest} END"
        return rest

    def _listed(self, values: Iterable[Label]) -> str:
        return ", ".join(map(self.literal, values))


def _without_nul(text: str) -> str:
    if "\0" in text:
        raise TreewrightError(f"SQL cannot hold the NUL character in {text!r}. Remove it, or export to Python.")
    return text


def thresholds_of(model: Model) -> dict[int, Array]:
    """For each tested column, the values that it is compared with."""
    found: dict[int, set[float]] = {index: set() for index in model.used_columns}
    for layer in model.layers:
        for tree in layer.members[0]:
            nodes = tree.splits.kind == THRESHOLD
            for index, bound in zip(
                tree.splits.column[nodes].tolist(), tree.splits.threshold[nodes].tolist(), strict=True
            ):
                found[index].add(bound)
        for rule in cast(RuleSet, layer).rules if layer.kind == "rules" else ():
            for condition in rule.conditions:
                if isinstance(condition, Interval):
                    found[condition.column].update(filter(math.isfinite, condition.bounds))
    return {index: np.array(list(bounds)) for index, bounds in found.items()}


def were_single(thresholds: Array, column: Column | None = None) -> bool:
    """Whether a float32 is compared by its exact value, as `predict` does for a column that was fitted on float32.

    Where the column does not say, thresholds such as 4.699999809 for 4.7 show it.
    """
    with np.errstate(over="ignore"):
        singles = thresholds.astype(np.float32)
    are_exact, are_printed = singles == thresholds, singles.astype(str).astype(float) == thresholds
    if column is not None and column.single:
        # Beside a threshold such as 0.5 both readings agree, and the plainer query will do.
        return not (are_exact & are_printed).all()
    return bool(are_exact.all() and not are_printed.all())
