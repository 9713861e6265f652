"""Categories that have come since a schema was inferred, and that leave the rest of it as it is.

Inferring the schema again takes a pass over all the rows, which a column with a long tail would ask for every few
rows. So such a category gets the next free code, and is sorted in among the others only when a model is made.
"""

import unicodedata
from bisect import bisect
from typing import Any

import numpy as np

from treewright._runtime.arrays import Array
from treewright.data.cells import CellError, encode_value
from treewright.data.columns import MAX_CATEGORIES, SHORT_TABLE
from treewright.data.make_table import may_be_identifier
from treewright.data.schema import Column, Kind
from treewright.data.values import meaning, plain
from treewright.learners.incremental.cells import AMOUNTS

# A column of text is safely no identifier while its categories are under this share of its values.
_FAR_FROM_DISTINCT = 0.8


class NewCategories:
    """Those of one column. `values` are its encoded values so far, and `declared` says that the user made it one."""

    def __init__(self, column: Column, values: Array, declared: bool) -> None:
        self.column, self.codes, self.meanings = column, dict[Any, int](), set[Any]()
        self.ordered: list[Any] = list(column.categories)
        # Each code's place in sorted order.
        self.places = np.arange(len(self.ordered))
        self.most = _most_categories(column, values, declared)

    def add(self, label: Any) -> int | None:
        """The code for a new label, or None if only inference can tell what it does to the column."""
        if len(self.ordered) >= self.most or type(label) is not type(self.ordered[0]) or plain(label) != label:
            return None
        if isinstance(label, str) and not unicodedata.is_normalized("NFC", label):
            return None
        if (meant := meaning(label)) in self.meanings or meant in self.column.codes_by_meaning:
            return None
        code, place = len(self.ordered), bisect(self.ordered, label)
        self.ordered.insert(place, label)
        self.places, self.codes[label] = np.append(self.places + (self.places >= place), place), code
        self.meanings.add(meant)
        return code

    def could_change(self, cell: Any) -> bool:
        """Whether the new categories could change how a cell that is none of them is read, as "1" does for 1.0."""
        value = plain(cell)
        return value is not None and ((meant := meaning(value)) in self.meanings or meant in (False, True))


def _most_categories(column: Column, values: Array, declared: bool) -> int:
    """How many the column can come to have and certainly remain a column of categories."""
    if column.kind is not Kind.CATEGORY or not column.categories:
        return 0
    if may_be_identifier(column.name) or column.missing or column.any_case:
        return 0
    if not (declared or _is_word(column.categories[0]) or _is_word(column.categories[-1])):
        return 0
    if len(column.categories) <= SHORT_TABLE:
        return SHORT_TABLE
    return min(int(_FAR_FROM_DISTINCT * np.count_nonzero(~np.isnan(values))), MAX_CATEGORIES)


def _is_word(label: Any) -> bool:
    """Whether no column of numbers, dates or times could hold it."""
    for kind in AMOUNTS:
        try:
            encode_value(Column("", kind), label)
        except CellError:
            continue
        return False
    return isinstance(label, str) and not label[0].isdigit()
