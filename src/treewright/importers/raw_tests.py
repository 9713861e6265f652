"""A model's tests of its features, restated as tests of the raw columns that those were made from."""

import math
from collections.abc import Collection, Iterator, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from treewright._runtime.arrays import Array
from treewright.data.schema import Column
from treewright.importers.columns import is_missing_marker, labels_of, nominal_column, unused_label
from treewright.importers.features import Feature, Pieces, Step, evaluate
from treewright.importers.refusal import Refusal
from treewright.model.splits import SPREAD, SUBSET, THRESHOLD


class Test(NamedTuple):
    """A binary split of a feature."""

    feature: Feature
    kind: int
    threshold: float
    missing: int
    items: frozenset[int]

    def branch(self, value: float) -> int:
        if value != value:
            return self.missing
        if self.kind == SUBSET:
            return int(value not in self.items)
        return int(self.kind == THRESHOLD and value > self.threshold)

    def branches(self, values: Array) -> Array:
        """`branch` for many values."""
        gaps = np.isnan(values)
        if self.kind == SUBSET:
            items = np.fromiter(self.items, np.int64, len(self.items))
            known = ~np.isin(np.where(gaps, -1, values).astype(np.int64), items, kind="table")
        else:
            known = (values > self.threshold) & (self.kind == THRESHOLD)
        return np.where(gaps, self.missing, known)


class Cuts(NamedTuple):
    """Numbers up to the first edge take the branch `first`, and the branch changes after each edge."""

    column: int
    edges: list[float]
    first: int
    missing: int
    # Numbers up to this one are outside the domain of a function.
    outside: float = -math.inf


class Members(NamedTuple):
    """The categories with these codes take branch 0."""

    column: int
    codes: Array
    missing: int


RawTest: TypeAlias = Cuts | Members


def restate(
    name: str, place: int, features: Sequence[Feature], tests: Collection[Test]
) -> tuple[Column, dict[Test, RawTest]]:
    """A raw column, given all the features made from it, and the tests of those. `place` is its index."""
    readers = [step for feature in features for step in _readers(feature)]
    known = [label for step in dict.fromkeys(readers) for label in step.labels or ()]
    labels = labels_of(known, f"the categories of {name!r}")
    does_arithmetic = any(_does_arithmetic(feature) for feature in features)
    if labels and any(step.encodes for step in readers) and not does_arithmetic:
        markers = {label is None: label for label in known if is_missing_marker(label)}
        if not markers or any(step.labels == () and not step.encodes for step in readers):
            markers.setdefault(False, np.nan)  # An imputer of NaN lets None through, to become a category.
        return _on_categories(name, place, labels, list(markers.values()), tests)
    if not known and not does_arithmetic and not any(step.encodes for step in readers):
        # Only indicators of NaN read it, so it may hold text or numbers. Listing a number makes "NA" in a file missing,
        # and listing "?" keeps that text known, both as pandas would read them.
        return _on_categories(name, place, ["0", "?"], [np.nan], tests, has_other=True)
    if labels and isinstance(labels[0], str):
        raise Refusal(f"the column {name!r} is used both as text and as numbers")
    return Column(name), {
        test: cuts
        for feature, own in _by_feature(tests).items()
        for test, cuts in _on_numbers(name, place, feature, own)
    }


def _readers(feature: Feature) -> tuple[Step, ...]:
    """The steps that see raw values."""
    end = next((index + 1 for index, step in enumerate(feature.steps) if step.gives_numbers), None)
    return feature.steps[:end]


def _does_arithmetic(feature: Feature) -> bool:
    last = _readers(feature)[-1:]
    return not last or last[0].labels is None or not last[0].gives_numbers


def _on_categories(
    name: str, place: int, known: Sequence[Any], markers: list[Any], tests: Collection[Test], has_other: bool = False
) -> tuple[Column, dict[Test, RawTest]]:
    """Each category is put through the steps, then one that was never seen, then each way to say missing."""
    labels = [False, True] if all(type(label) is bool for label in known) else sorted(set(known))
    probes = np.array([*labels, unused_label(labels), *markers], object)
    found = {}
    for test, branches in _branches(tests, probes):
        unseen, missing = branches[len(labels)], int(branches[-1])
        if (branches[len(labels) + 1 :] != missing).any():
            raise Refusal(
                f"it tells None from NaN in the column {name!r}", "Write missing values one way, and fit again"
            )
        if SPREAD in branches[: len(labels) + (unseen != missing)]:
            raise _spread(name)
        found[test] = np.flatnonzero(branches[: len(labels) + 1] == 0), missing
        has_other |= unseen != missing
    column = nominal_column(name, labels, bool(has_other))
    size = len(column.categories)
    return column, {test: Members(place, codes[codes < size], missing) for test, (codes, missing) in found.items()}


def _branches(tests: Collection[Test], values: Array) -> Iterator[tuple[Test, Array]]:
    """Each test, with the branch that it gives each raw value."""
    read = {steps: evaluate(steps, values) for steps in {_readers(test.feature) for test in tests}}
    for feature, own in _by_feature(tests).items():
        readers = _readers(feature)
        results = evaluate(feature.steps[len(readers) :], read[readers])
        yield from ((test, test.branches(results)) for test in own)


def _by_feature(tests: Collection[Test]) -> dict[Feature, list[Test]]:
    grouped: dict[Feature, list[Test]] = {}
    for test in tests:
        grouped.setdefault(test.feature, []).append(test)
    return grouped


def _on_numbers(name: str, place: int, feature: Feature, tests: list[Test]) -> list[tuple[Test, Cuts]]:
    pieces = Pieces.of(feature.steps)
    thresholds = np.unique([test.threshold for test in tests if test.kind == THRESHOLD])
    crossings = {(piece, passed): x for piece, passed, x in zip(*map(list, pieces.crossings(thresholds)), strict=True)}
    starts, ends = (evaluate(feature.steps, numbers).tolist() for numbers in pieces.ends())
    breaks, of_missing = pieces.edges.tolist(), evaluate(feature.steps, np.array([np.nan])).item()
    restated, outside = [], _last_outside_domain(pieces)
    for test in tests:
        edges, branch = [], test.branch(starts[0])
        for piece, start in enumerate(map(test.branch, starts)):
            if start == SPREAD:
                raise _spread(name)
            if start != branch:
                edges.append(breaks[piece - 1])
            if start != (branch := test.branch(ends[piece])):
                edges.append(float(crossings[piece, test.threshold]))
        restated.append((test, Cuts(place, edges, test.branch(starts[0]), test.branch(of_missing), outside)))
    return restated


def _last_outside_domain(pieces: Pieces) -> float:
    checked = max((place + 1 for place, step in enumerate(pieces.steps) if step.checks_domain), default=0)
    is_outside = np.logical_and.accumulate(np.isnan(evaluate(pieces.steps[:checked], pieces.edges)))
    return float(pieces.edges[is_outside].max(initial=-math.inf))


def _spread(name: str) -> Refusal:
    return Refusal(f"it spreads known values of {name!r} over both branches", "Fit it on the raw table")
