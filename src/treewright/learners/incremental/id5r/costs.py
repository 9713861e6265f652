"""The best split of one column in one node, by ID3's rules, from entries that are sorted by key.

The builder in `growth/exact` makes the same choice from rows. It cannot start from a table of counts, and does not
say how much a losing column would have cost.
"""

import math

from treewright._runtime.arrays import Array
from treewright._runtime.jit import helper, inline_helper, unsigned
from treewright.growth.exact.criteria import x_log_x
from treewright.learners.incremental.id5r.records import Keys, Scratch, Split
from treewright.model.splits import IS_MISSING, LEAF, MULTIWAY, THRESHOLD


@inline_helper
def sum_terms(counts: Array, less: Array, logs: Array) -> tuple[float, float]:
    """The sum of x log x, and the weight, of some class counts less others. The cost is w log w less that sum."""
    terms = weight = 0.0
    for label in range(len(counts)):
        amount = abs(counts[label] - less[label])
        terms, weight = terms + x_log_x(amount, logs), weight + amount
    return terms, weight


@helper
def search_column(
    data: Keys, scratch: Scratch, column: int, n_entries: int, counts: Array, tolerance: float
) -> tuple[Split, float]:
    """The column's best split, and a lower bound on the cost of its splits whatever rows are added."""
    first = 0
    while first < n_entries and scratch.keys[first] == 0:
        scratch.missing[scratch.labels[first]] += scratch.weights[first]
        first += 1
    if data.is_nominal[column]:
        found = _search_categories(data, scratch, column, first, n_entries, counts, tolerance)
    else:
        found = _search_thresholds(data, scratch, column, first, n_entries, counts, tolerance)
    for entry in range(first):
        scratch.missing[scratch.labels[entry]] = 0.0
    return found


@inline_helper
def _search_categories(
    data: Keys, scratch: Scratch, column: int, first: int, end: int, counts: Array, tolerance: float
) -> tuple[Split, float]:
    """Missing rows join the branch where they cost least; on a tie the heavier, and then the first."""
    keys, labels, part, missing, logs = scratch.keys, scratch.labels, scratch.part, scratch.missing, scratch.logs
    places = data.levels[data.first_level[column] :]
    missing_terms, missing_weight = sum_terms(missing, part, logs) if first else (0.0, 0.0)
    known_cost, n_branches, lightest, start = 0.0, 0, math.inf, first
    route, least_rise, route_weight = 0, math.inf, 0.0
    while start < end:
        key, stop, weight, terms, joined_terms = keys[start], start, 0.0, 0.0, missing_terms
        while stop < end and keys[unsigned(stop)] == key:
            part[labels[unsigned(stop)]] += scratch.weights[unsigned(stop)]
            stop += 1
        for entry in range(start, stop):
            label = labels[unsigned(entry)]
            weight, terms = weight + part[label], terms + x_log_x(part[label], logs)
            if first:
                joined_terms += x_log_x(part[label] + missing[label], logs) - x_log_x(missing[label], logs)
            part[label] = 0.0
        cost = x_log_x(weight, logs) - terms
        rise = x_log_x(weight + missing_weight, logs) - joined_terms - cost if first else 0.0
        is_heavier = weight > route_weight + (tolerance if places[key] > places[route + 1] else -tolerance)
        if rise < least_rise - tolerance or (rise <= least_rise + tolerance and is_heavier):
            route, least_rise, route_weight = key - 1, rise, weight
        known_cost, n_branches, lightest, start = known_cost + cost, n_branches + 1, min(lightest, weight), stop

    kind, least, missing_cost = LEAF, math.inf, x_log_x(missing_weight, logs) - missing_terms
    if n_branches > 1 and lightest >= tolerance:
        kind, least = MULTIWAY, known_cost + least_rise
    if first:
        terms, weight = sum_terms(counts, missing, logs)
        cost = missing_cost + x_log_x(weight, logs) - terms
        if min(weight, missing_weight) >= tolerance and cost < least - tolerance:
            kind, least, route = IS_MISSING, cost, 1
    # With a branch to themselves, missing values cost no more than in any branch, present or to come.
    return Split(kind, column, least, route, first > 0, 0.0, 0.0, 0.0), known_cost + missing_cost


@inline_helper
def _search_thresholds(
    data: Keys, scratch: Scratch, column: int, first: int, end: int, counts: Array, tolerance: float
) -> tuple[Split, float]:
    """A tie goes to the lower threshold, and then to sending missing rows to the left."""
    keys, labels, left, missing, logs = scratch.keys, scratch.labels, scratch.part, scratch.missing, scratch.logs
    # Sums of x log x over the classes on each side, without the missing rows and with them.
    left_terms, left_weight = 0.0, 0.0
    left_joined, missing_weight = sum_terms(missing, left, logs)
    right_terms, known_weight = sum_terms(counts, missing, logs)
    right_joined, weight = sum_terms(counts, left, logs)
    kind, least, route, cut = LEAF, math.inf, 0, first
    # The two least costs, allowed or not. Values to come may bring a split that leaves these rows undivided.
    lowest = second = x_log_x(weight, logs) - right_joined
    if 0 < first < end:
        lowest = x_log_x(missing_weight, logs) - left_joined + x_log_x(known_weight, logs) - right_terms
        if min(known_weight, missing_weight) >= tolerance:
            kind, least, route = IS_MISSING, lowest, 1
    for entry in range(first, end - 1):
        label, amount = labels[unsigned(entry)], scratch.weights[unsigned(entry)]
        on_left, on_right = left[label], counts[label] - left[label]
        left_joined += x_log_x(on_left + missing[label] + amount, logs) - x_log_x(on_left + missing[label], logs)
        right_terms += x_log_x(abs(on_right - missing[label] - amount), logs)
        right_terms -= x_log_x(abs(on_right - missing[label]), logs)
        if first:
            left_terms += x_log_x(on_left + amount, logs) - x_log_x(on_left, logs)
            right_joined += x_log_x(abs(on_right - amount), logs) - x_log_x(abs(on_right), logs)
        left[label], left_weight = on_left + amount, left_weight + amount
        if keys[unsigned(entry)] == keys[unsigned(entry + 1)]:
            continue
        for side in range(2 if first else 1):
            size = left_weight if side else left_weight + missing_weight
            rest = abs(weight - size)
            cost = x_log_x(size, logs) + x_log_x(rest, logs)
            cost -= left_terms + right_joined if side else left_joined + right_terms
            lowest, second = min(lowest, cost), min(second, max(lowest, cost))
            if cost < least - tolerance and min(size, rest) >= tolerance:
                kind, least, cut, route = THRESHOLD, cost, entry, side if first else int(size < rest)
    for label in range(len(left)):
        left[label] = 0.0

    low = high = 0.0
    if kind == THRESHOLD:
        levels = data.levels[data.first_level[column] :]
        low, high = levels[keys[cut]], levels[keys[cut + 1]]
    return Split(kind, column, least, route, first > 0, low, high, second if least == lowest else lowest), lowest
