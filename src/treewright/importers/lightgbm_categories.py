"""Which columns LightGBM's lists of pandas categories belong to.

It saves the lists in order, but not their columns. Most are the columns that it split by category. An ordered one is
saved as numbers, though, and one that could not be split is not described at all.
"""

from typing import Any, NamedTuple

from treewright.importers.lightgbm_formats import Saved, Span
from treewright.importers.refusal import Refusal

# The columns that may take a list: those of categories; also numbers from the first code to the last, and columns that
# were never split; also any whole numbers among the codes.
_CATEGORIES, _SPANNING, _WITHIN = range(3)

_MOST_STEPS = 300_000


class _Way(NamedTuple):
    """The column of the latest list, and the way in which the earlier lists were placed."""

    column: int = -1
    earlier: "_Way | None" = None
    # Equal for ways that differ only in columns which could not be split.
    key: int = 0

    def columns(self) -> list[int]:
        way, columns = self, []
        while way.earlier is not None:
            columns.append(way.column)
            way = way.earlier
        return columns[::-1]


def columns_of_categories(saved: Saved) -> dict[int, list[Any]]:
    """The strictest reading that places every list, unless there are two that would answer differently."""
    lists = saved.pandas_categories
    for leniency in (_CATEGORIES, _SPANNING, _WITHIN):
        ways = _ways([len(categories) for categories in lists], saved.spans, leniency)
        if ways is not None and len(ways) == 1:
            return dict(zip(ways[0].columns(), lists, strict=True))
        if ways is None or ways:
            break
    reason = "it does not record which columns its lists of pandas categories belong to"
    raise Refusal(reason, "Give every categorical column the category type, with none ordered, and fit it again")


def _ways(sizes: list[int], spans: list[Span | None], leniency: int) -> list[_Way] | None:
    """Up to two that differ in a column which could be split. None if there are too many to search."""
    # With lists enough for all the columns of categories, each of those has one.
    each_has_one = len(sizes) >= sum(bool(span and span.codes) for span in spans)
    ways: dict[int, list[_Way]] = {0: [_Way()]}
    keys: dict[tuple[int, int], int] = {}
    n_steps = 0
    for column, span in enumerate(spans):
        if (n_steps := n_steps + len(ways) - 1) > _MOST_STEPS:
            return None
        after = {} if each_has_one and span and span.codes else dict(ways)
        for n_placed, own in ways.items():
            if n_placed < len(sizes) and _could_hold(span, sizes[n_placed], leniency):
                place = column if span else -1
                longer = [_Way(column, way, keys.setdefault((way.key, place), len(keys) + 1)) for way in own]
                distinct = {way.key: way for way in reversed(after.get(n_placed + 1, []) + longer)}
                after[n_placed + 1] = list(distinct.values())[:2]
        ways = after
    return ways.get(len(sizes), [])


def _could_hold(span: Span | None, n_categories: int, leniency: int) -> bool:
    if span is None:
        return leniency >= _SPANNING
    if span.codes:
        return span.high < n_categories
    if leniency == _WITHIN:
        return 0 <= span.low <= span.high < n_categories and span.low % 1 == span.high % 1 == 0
    return leniency == _SPANNING and (span.low, span.high) == (0, n_categories - 1)
