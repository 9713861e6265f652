"""A model of derived features, folded back to the raw columns."""

import math
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple, TypeAlias

import numpy as np

from treewright._runtime.arrays import Array
from treewright._runtime.errors import note
from treewright._runtime.threads import checkpoint
from treewright.data.cells import encode_values
from treewright.data.schema import Column, LeftOut, Schema
from treewright.data.values import plain
from treewright.importers.binary_trees import BinaryTree, splits_of, widen_below
from treewright.importers.columns import named_categories
from treewright.importers.features import Feature, Step, edges_around
from treewright.importers.raw_tests import Cuts, Members, RawTest, Test, restate
from treewright.importers.refusal import Refusal
from treewright.model.forest import Forest
from treewright.model.leaves import LeafStatistics
from treewright.model.provenance import UNKNOWN
from treewright.model.splits import HYPERPLANE, LEAF, MULTIWAY, SPREAD
from treewright.model.tree import Tree

MOST_ADDED_NODES = 2_000_000
_NOTABLE_GROWTH = 1.5


class _Range(NamedTuple):
    """What the tests above a node have left of a column: low < x <= high, and perhaps a missing value."""

    low: float = -math.inf
    high: float = math.inf
    may_be_missing: bool = True
    # Whether only numbers outside the domain of a function are left.
    is_outside: bool = False


_WHOLE = _Range()
# A node of the source, and the ranges with which rows get there.
_Visit: TypeAlias = tuple[int, dict[int, _Range]]


def fold(
    model: Tree | Forest, raw: Schema, features: Sequence[Feature], to_code: Callable[[float], float] | None = None
) -> Tree | Forest:
    """The same answers from the inputs of `raw`, of which only the names count.

    `features` are the model's inputs. `to_code` is how its library makes a category's code of a fraction, if it does.
    """
    inner = model.schema
    inputs = zip(inner.positions, inner.columns, strict=True)
    features = [_encoded(features[position], column, to_code) for position, column in inputs]
    trees = model.members[0]
    tests = [_tests_of(tree, features) for tree in trees]
    by_column: dict[int, tuple[dict[Feature, Column], set[Test]]] = {}
    for feature, column in zip(features, inner.columns, strict=True):
        by_column.setdefault(feature.column, ({}, set()))[0][feature] = column
    for test in {test for own in tests for test in own if test is not None}:
        by_column[test.feature.column][1].add(test)

    names, restated = raw.input_names, {}
    columns: list[Column] = []
    for position, (made, own) in sorted(by_column.items()):
        checkpoint()
        column, found = restate(names[position], len(columns), list(made), own)
        columns.append(_with_own_kind(column, made))
        restated.update(found)
    unused = tuple(LeftOut(name, at, "the pipeline drops it") for at, name in enumerate(names) if at not in by_column)
    schema = replace(inner, columns=tuple(columns), left_out=unused, named=raw.named, imported=True)

    folded, room, (cause, remedy) = [], MOST_ADDED_NODES, _why_larger(features)
    for tree, own_tests in zip(trees, tests, strict=True):
        checkpoint()
        raw_tests = [None if test is None else restated[test] for test in own_tests]
        if (result := _fold_tree(schema, tree, raw_tests, tree.n_nodes + room)) is None:
            raise Refusal(f"it would add over {MOST_ADDED_NODES:,} nodes, since {cause}", remedy)
        folded.append(result)
        room -= result.n_nodes - tree.n_nodes
    n_leaves = sum(tree.n_leaves for tree in folded)
    if n_leaves > model.n_leaves * _NOTABLE_GROWTH:
        note(f"The import has {n_leaves:,} leaves for the source's {model.n_leaves:,}, since {cause}. {remedy}.")
    if isinstance(model, Tree):
        return folded[0]
    return replace(model, schema=schema, trees=tuple(folded), provenance=UNKNOWN)


def _why_larger(features: Sequence[Feature]) -> tuple[str, str]:
    """Why folding may add nodes, and the remedy."""
    if any(step.checks_domain for feature in features for step in feature.steps):
        cause = "numbers outside the domain of a logarithm or square root become missing, and need splits of their own"
        return cause, "If your tables have none, import it with clip=True"
    cause = "single values need splits of their own, as when 0 stands for missing or XGBoost is given a sparse matrix"
    return cause, "To avoid that, fit it on dense input, with NaN for missing"


def _encoded(feature: Feature, column: Column, to_code: Callable[[float], float] | None) -> Feature:
    """With a last step from a category to its code, where the model itself takes categories."""
    if not column.is_nominal:
        return feature

    labels = named_categories(column)
    wholes = [label for label in labels if type(label) is int] if to_code else []

    def codes(values: Array) -> Array:
        cells = values.tolist()
        if to_code and wholes:
            cells = [float(to_code(cell)) if type(cell) is float else cell for cell in cells]
        return np.array(encode_values(column, [cell if cell in column.codes else plain(cell) for cell in cells]))

    # A code changes at a whole number, or where float32 starts to round to one.
    bounds = [whole + side for whole in wholes for side in (-1, 0, 1)]
    edges = [*edges_around([*labels, *bounds]), *widen_below(np.array(bounds, np.float64)).tolist()]
    return feature.then(Step(codes, edges, labels, encodes=True))


def _with_own_kind(column: Column, made: dict[Feature, Column]) -> Column:
    """One of our own estimators may have been handed dates or ordered categories as they came."""
    for feature, inner in made.items():
        if inner.is_discrete and not inner.is_nominal:
            if feature.steps or len(made) > 1:
                raise Refusal(f"the column {column.name!r} is transformed, and is not of plain numbers")
            return replace(inner, name=column.name)
    return column


def _tests_of(tree: Tree, features: Sequence[Feature]) -> list[Test | None]:
    splits = tree.splits
    if np.isin(splits.kind, (MULTIWAY, HYPERPLANE)).any():
        raise Refusal("its multiway or oblique splits cannot be folded back", "Fit it on the raw table")
    items, starts = splits.items.tolist(), splits.first_item.tolist()
    nodes = zip(*(array.tolist() for array in splits[:4]), starts, starts[1:], strict=False)
    return [
        None if kind == LEAF else Test(features[column], kind, threshold, missing, frozenset(items[start:end]))
        for kind, column, threshold, missing, start, end in nodes
    ]


def _fold_tree(schema: Schema, tree: Tree, tests: list[RawTest | None], most_nodes: int) -> Tree | None:
    """A test with several edges becomes several splits, with a copy of a subtree below each. None if too large."""
    first_child = tree.splits.first_child.tolist()
    visits: list[_Visit] = [(0, {})]
    nodes: list[tuple[int, int, int, float, int]] = []
    sources, subsets, outside = [], {}, []
    for node, ranges in visits:  # It grows as it is read.
        while isinstance(test := tests[node], Cuts) and (branch := _only_branch(test, ranges)) is not None:
            node = first_child[node] + branch
        sources.append(node)
        if test is None:
            outside += [len(nodes)] * any(known.is_outside for known in ranges.values())
            nodes.append((-1, -1, 0, 0.0, 0))
            continue
        if isinstance(test, Members):
            subsets[len(nodes)], threshold, missing = test.codes, 0.0, test.missing
            below = [(first_child[node], ranges), (first_child[node] + 1, ranges)]
        else:
            threshold, missing, below = _cut(test, node, first_child[node], ranges)
        nodes.append((len(visits), len(visits) + 1, test.column, threshold, missing))
        visits += below
        if len(visits) > most_nodes:
            return None
    numbers = np.array(nodes)
    wholes = numbers[:, [0, 1, 2, 4]].astype(np.int64)
    binary = BinaryTree(wholes[:, :2], wholes[:, 2], numbers[:, 3], wholes[:, 3], subsets)
    splits, ends = splits_of(schema.columns, binary)
    leaves = tree.leaf_number[np.array(sources)[ends]]
    if tree.spreads and np.bincount(leaves).max() > 1:
        raise Refusal("it spreads missing values, and tests single values too", "Fit it on the raw table")
    figures = _shared_figures(tree, leaves, ~np.isin(ends, outside))
    return Tree(schema, splits, figures, tree.class_weight, tree.additive)


def _shared_figures(tree: Tree, leaves: Array, in_domain: Array) -> LeafStatistics:
    """The copies of a leaf share its rows evenly, except that those outside a function's domain get none."""
    has_rows = in_domain | (np.bincount(leaves, in_domain)[leaves] == 0)
    figures = tree.leaves.take(leaves)
    if not has_rows.all():
        figures = figures.with_values(tree.leaf_answers().take(leaves))
    shares = has_rows / np.bincount(leaves, has_rows)[leaves]
    return figures.with_counts(figures.count_matrix.by_row(np.multiply, shares))


def _edges_within(test: Cuts, known: _Range) -> tuple[int, int]:
    return bisect_right(test.edges, known.low), bisect_left(test.edges, known.high)


def _only_branch(test: Cuts, ranges: dict[int, _Range]) -> int | None:
    """The branch of every row that can get here, if they all take one."""
    known = ranges.get(test.column, _WHOLE)
    start, end = _edges_within(test, known)
    branch = (test.first + start) % 2
    return branch if start == end and (test.missing == branch or not known.may_be_missing) else None


def _cut(test: Cuts, node: int, first_child: int, ranges: dict[int, _Range]) -> tuple[float, int, list[_Visit]]:
    """One split towards the test: its threshold, its branch for missing values, and where each branch goes on."""
    known = ranges.get(test.column, _WHOLE)
    start, end = _edges_within(test, known)
    lowest = (test.first + start) % 2
    if start == end:
        present = ranges | {test.column: known._replace(may_be_missing=False)}
        return math.inf, 1, [(first_child + lowest, present), (first_child + 1 - lowest, ranges)]
    # Numbers outside a function's domain are set apart first, so that every real row takes the other branch.
    sets_apart = test.edges[start] <= test.outside and end - start > 1
    middle = start if sets_apart else (start + end - 1) // 2
    threshold = test.edges[middle]
    # Otherwise a missing value goes with numbers that end where it does.
    missing = SPREAD if test.missing == SPREAD else int(sets_apart or (middle == start and lowest != test.missing))
    parts = (
        _Range(known.low, threshold, known.may_be_missing and missing != 1, known.is_outside or sets_apart),
        _Range(threshold, known.high, known.may_be_missing and missing != 0, known.is_outside),
    )
    below = [node, node] if end - start > 1 else [first_child + lowest, first_child + 1 - lowest]
    return threshold, missing, [(at, ranges | {test.column: part}) for at, part in zip(below, parts, strict=True)]
