"""What each column means, and how its values map to the numbers that models work on."""

import datetime
import math
from dataclasses import dataclass, field, replace
from enum import StrEnum
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np

from treewright._runtime.arrays import Array
from treewright._runtime.errors import TreewrightError, suggestion
from treewright.data.values import loosely, meaning, numbers_among, plain, truths_among

Label: TypeAlias = str | int | float | bool

EPOCH = datetime.datetime(1970, 1, 1)
# Two-digit years are read as 1969 to 2068 where nothing says otherwise, as POSIX has it.
FIRST_YEAR = 1969
# Databases mark an open end with this moment, which as a float rounds up to the year 10000.
_LAST = datetime.datetime.max - EPOCH


class Kind(StrEnum):
    """A column's kind, which fixes its encoding as a float. NaN is always missing."""

    NUMBER = "number"  # itself, less the column's offset
    CATEGORY = "category"  # position in the sorted categories
    BOOLEAN = "boolean"  # a category whose values are (False, True)
    ORDERED = "ordered"  # position in the categories' own order; split like a number
    DATE = "date"  # days since 1970
    DATETIME = "datetime"  # microseconds since 1970, in UTC where the input has a zone
    TIME = "time"  # microseconds since midnight


@dataclass(frozen=True)
class Column:
    name: str
    kind: Kind = Kind.NUMBER
    categories: tuple[Label, ...] = ()
    # Subtracted from integers beyond 2**53, so that neighbours stay distinct as floats.
    offset: int = 0
    # How text cells were read at fit, and so are at predict: "." or ",", and "day-first", "month-first" or a
    # strptime format where the dates do not speak for themselves. Seconds written as 25:30 have the format "duration".
    decimal: str = "."
    date_format: str = ""
    # Whether the last category stands for every unseen value, which some imported models tell from a missing one.
    has_other: bool = False
    # Further spellings of a missing value.
    missing: tuple[str, ...] = ()
    # The first of the hundred years that two digits stand for; 0 if the training dates span more.
    first_year: int = field(default=FIRST_YEAR, compare=False)
    # Whether it was fitted on float32 values. Otherwise a float32 is read as it prints, so that its 0.3 is 0.3.
    single: bool = field(default=False, compare=False)
    # Whether a category matches in any letter case, as classes do that were spelt in several.
    any_case: bool = field(default=False, compare=False)
    # Saved in format 1 or 2, where 12% is 12, a float32 is its exact value and the zone of a time of day is ignored.
    legacy: bool = field(default=False, compare=False)

    @property
    def is_nominal(self) -> bool:
        """Whether the column splits by sets of values, not by a threshold."""
        return self.kind in (Kind.CATEGORY, Kind.BOOLEAN)

    @property
    def is_discrete(self) -> bool:
        """Whether every encoded value is a whole number, as its thresholds then are."""
        return self.kind is not Kind.NUMBER or self.offset != 0

    @cached_property
    def codes(self) -> dict[Label, int]:
        return {category: code for code, category in enumerate(self.categories)}

    @cached_property
    def codes_by_meaning(self) -> dict[Any, list[int]]:
        """For values that are categories in another dress, such as "1" for 1, or True for "yes"."""
        codes: dict[Any, list[int]] = {}
        for code, category in enumerate(self.categories):
            if (value := plain(category)) is not None:
                codes.setdefault(meaning(value), []).append(code)
        return codes if self.has_other else truths_among(codes) | codes

    @cached_property
    def codes_in_any_case(self) -> dict[str, int]:
        return {loosely(str(category)): code for code, category in enumerate(self.categories)}

    def decode(self, value: float) -> Any:
        """An encoded value or threshold in the column's own units; None if missing."""
        if math.isnan(value):
            return None
        if not self.is_discrete:
            return float(value)
        whole = math.floor(value)
        if self.kind is Kind.NUMBER:
            return whole + self.offset
        if self.kind is Kind.DATE:
            return EPOCH.date() + datetime.timedelta(days=min(whole, _LAST.days))
        if self.kind in (Kind.DATETIME, Kind.TIME):
            moment = EPOCH + min(datetime.timedelta(microseconds=whole), _LAST)
            return moment if self.kind is Kind.DATETIME else moment.time()
        return self.categories[whole]


@dataclass(frozen=True)
class LeftOut:
    """An input column that the model does not use."""

    name: str
    position: int
    reason: str


@dataclass(frozen=True)
class Schema:
    """Inferred once at fit, stored in the model and reused at predict."""

    columns: tuple[Column, ...]
    # Its categories are the sorted classes; a target without any is a regression's.
    target: Column
    left_out: tuple[LeftOut, ...] = ()
    # False where the input had no names: columns are then called x0, x1, ... and match by position.
    named: bool = True
    # The cost of each mistake, as [actual][answered]. Empty where the likeliest class is answered.
    costs: tuple[tuple[float, ...], ...] = ()
    # An imported model reads a frame as its own library does: whole numbers are no column names, and a duration is a
    # count of the frame's own units, not of seconds.
    imported: bool = False
    # What separated the cells of the training file, if its decimal mark was known. A like file has the same mark.
    delimiter: str = field(default="", compare=False)

    @property
    def is_classification(self) -> bool:
        return bool(self.target.categories)

    @property
    def n_outputs(self) -> int:
        """The width of a model's scores: one for each class, or one for a regression."""
        return len(self.target.categories) or 1

    @property
    def n_inputs(self) -> int:
        return len(self.columns) + len(self.left_out)

    @cached_property
    def classes(self) -> Array:
        labels = self.target.categories
        classes = np.array(labels, dtype=object if any(isinstance(label, str) for label in labels) else None)
        classes.setflags(write=False)
        return classes

    @cached_property
    def savings(self) -> Array:
        """[actual, answered]: the share of the greatest cost that an answer saves. The best answer saves most."""
        costs = np.array(self.costs)
        return 1 - costs / (costs.max() or 1)

    @cached_property
    def names(self) -> tuple[str, ...]:
        return tuple(column.name for column in self.columns)

    @cached_property
    def positions(self) -> tuple[int, ...]:
        """Where each column stood in the input."""
        skipped = {column.position for column in self.left_out}
        return tuple(position for position in range(self.n_inputs) if position not in skipped)

    @property
    def input_names(self) -> tuple[str, ...]:
        """The name of every column of the input, left out or not."""
        names = dict(zip(self.positions, self.names, strict=True)) | {c.position: c.name for c in self.left_out}
        return tuple(names[position] for position in range(self.n_inputs))

    @cached_property
    def plain_numbers(self) -> tuple[bool, ...]:
        """For each column, whether a number is its own encoding."""
        return tuple(not (column.is_discrete or numbers_among(column.missing)) for column in self.columns)

    @cached_property
    def exact_singles(self) -> tuple[bool, ...]:
        """For each column, whether a float32 is read by its exact value and not as it prints."""
        return tuple(self.imported or column.single or column.legacy for column in self.columns)

    @cached_property
    def all_plain_numbers(self) -> bool:
        return all(self.plain_numbers)

    def reading_as(self, earlier: "Schema") -> "Schema":
        """A schema that was inferred again from stored values, with what those cannot show of how cells were read."""
        known = {column.name: column for column in (*earlier.columns, earlier.target)}
        *columns, target = (
            replace(column, missing=old.missing or column.missing, legacy=old.legacy)
            if (old := known.get(column.name)) and (old.missing or old.legacy)
            else column
            for column in (*self.columns, self.target)
        )
        return replace(self, columns=tuple(columns), target=target, delimiter=earlier.delimiter)

    def index_of(self, name: str) -> int:
        if name not in self.names:
            raise TreewrightError(f"There is no column {name!r}.{suggestion(name, self.names)}")
        return self.names.index(name)
