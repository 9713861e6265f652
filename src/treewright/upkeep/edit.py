"""Changing one test of a tree by hand."""

import math
from dataclasses import replace
from numbers import Integral
from typing import Any

import numpy as np

from treewright._runtime.arrays import Array, frozen
from treewright._runtime.errors import TreewrightError, note, suggestion
from treewright.advice.literals import encoded, number
from treewright.advice.rulebook import read_rules
from treewright.advice.syntax import RuleError, Word
from treewright.data.optional_columns import table_with_all
from treewright.data.schema import Schema
from treewright.data.table import Table
from treewright.importers.any_model import as_model
from treewright.model.base import Model
from treewright.model.conditions import Among, Condition, Hyperplane, admits_known
from treewright.model.nodes import Node, nodes_of, tree_from_nodes
from treewright.model.splits import HYPERPLANE, IS_MISSING, SUBSET, THRESHOLD
from treewright.model.tree import Tree
from treewright.upkeep.refit import refit_table
from treewright.views.captions import counted, summary
from treewright.views.outline import MARK
from treewright.views.phrases import describe_test, format_label, format_name
from treewright.views.rules import leaf_conditions, original

_MOST_PLACES_NAMED = 6


def edit(
    tree: Any,
    at: Any = None,
    *,
    threshold: Any = None,
    split: str | None = None,
    close: bool = False,
    X: Any = None,
    y: Any = None,
    sample_weight: Any = None,
) -> Tree:
    """Return a copy of a tree with one test changed.

    `at` names the test, and is the root by default. Give the test as it is printed, or its column if that is tested
    only once, or two leaves that it separates, such as `(3, 4)`.

    `threshold` moves the test. `split` replaces it with another, such as "income <= 40000", or splits the leaf whose
    number is `at`. `close` turns the test's whole subtree into one leaf. If you pass `X` and `y`, which `split`
    requires, the leaves are then refitted on them.
    """
    model = _one_tree(as_model(tree))
    if (threshold is not None) + (split is not None) + bool(close) != 1:
        raise TreewrightError("Say what to change: give one of threshold, split and close.")
    if (X is None) != (y is None):
        raise TreewrightError("Refitting the edited tree needs both X and y.")
    if split is not None and X is None:
        raise TreewrightError("A new split needs labelled rows, from which to estimate the leaves below it.")
    node = find_node(model, at)
    if split is None and model.is_leaf[node]:
        raise TreewrightError(f"Leaf {model.segment[node]} has no test. Name a test, or two leaves that it separates.")
    condition = None if split is None else _parsed(model.schema, split)
    needed = sorted({*model.used_columns, *(condition.columns if condition else ())})
    table = None if X is None else table_with_all(model.schema, needed, X, y, sample_weight)
    if condition is not None and table is not None:
        edited = _with_split(model, node, condition, table)
    elif close:
        edited = model.collapse(np.arange(model.n_nodes) == node)
    else:
        edited = _with_threshold(model, node, threshold)
    edited = replace(edited, provenance=model.provenance.after("edited"))
    if (lost := _count_unreachable(edited) - _count_unreachable(model)) > 0:
        note(f"After this edit, {counted(lost, 'leaf', 'leaves')} can be reached by no row: the tests contradict.")
    if table is not None:
        return _one_tree(refit_table(edited, table))
    if not close:
        note("The leaves keep their answers and their old counts. Give labelled rows to estimate them again.")
    return edited


def _one_tree(model: Model) -> Tree:
    model = original(model)
    if not isinstance(model, Tree) or model.additive:
        raise TreewrightError(
            f"Only a single tree can be edited, and this is {summary(model)}. Put rules ahead of it with advise."
        )
    return model


def _count_unreachable(tree: Tree) -> int:
    return tree.n_leaves - sum(1 for _ in leaf_conditions(tree))


def find_node(tree: Tree, at: Any) -> int:
    """The node that `edit`'s `at` names."""
    if at is None:
        return 0
    if isinstance(at, str):
        return _named(tree, at.strip().removesuffix(MARK))
    numbers = list(at) if isinstance(at, list | tuple | range | np.ndarray) else [at]
    if not numbers or not all(isinstance(one, Integral) and 1 <= int(one) <= tree.n_leaves for one in numbers):
        raise TreewrightError(f"Name a test, or give leaves' numbers, from 1 to {tree.n_leaves}; not {at!r}.")
    nodes = set(np.flatnonzero(tree.is_leaf & np.isin(tree.segment, numbers)).tolist())
    # Children come after their parents, so the last node climbs until all have met.
    while len(nodes) > 1:
        nodes.remove(last := max(nodes))
        nodes.add(int(tree.parent[last]))
    return nodes.pop()


def _named(tree: Tree, text: str) -> int:
    places: dict[str, set[int]] = {}
    for child in range(1, tree.n_nodes):
        condition = tree.condition(child)
        tests = (describe_test(tree.schema, condition, words) for words in (False, True))
        for name in (*tests, *(tree.schema.names[column] for column in condition.columns)):
            places.setdefault(name, set()).add(int(tree.parent[child]))
    if text not in places:
        raise TreewrightError(f"The tree has no test {text!r}.{suggestion(text, places)}")
    nodes = sorted(places[text])
    if len(nodes) > 1:
        options = [f"{_parted_leaves(tree, node)} for {_test_at(tree, node)}" for node in nodes[:_MOST_PLACES_NAMED]]
        raise TreewrightError(
            f"{len(nodes)} tests match {text!r}. Name one by two leaves that it separates: {'; '.join(options)}"
            + ("; ..." if len(nodes) > len(options) else ".")
        )
    return nodes[0]


def _parted_leaves(tree: Tree, node: int) -> str:
    second = tree.segment[tree.children(node)[-1]]
    return f"{second - 1},{second}"


def _test_at(tree: Tree, node: int) -> str:
    return describe_test(tree.schema, tree.condition(tree.children(node)[0]), words=True)


def _with_threshold(tree: Tree, node: int, threshold: Any) -> Tree:
    splits, word = tree.splits, Word(str(threshold))
    if splits.kind[node] not in (THRESHOLD, HYPERPLANE):
        raise TreewrightError(f"The test {_test_at(tree, node)!r} has no threshold. Replace it with another split.")
    column, thresholds = tree.schema.columns[splits.column[node]], splits.threshold.copy()
    try:
        cut = number(word) if splits.kind[node] == HYPERPLANE else encoded(column, word)
    except RuleError as error:
        raise TreewrightError(error.problem) from None
    thresholds[node] = math.floor(cut) if splits.kind[node] == THRESHOLD and column.is_discrete else cut
    return replace(tree, splits=splits._replace(threshold=frozen(thresholds)))


def _parsed(schema: Schema, split: str) -> Condition:
    """One test in the syntax of rules."""
    answer = format_label(schema.target.categories[0]) if schema.is_classification else "0"
    try:
        book = read_rules(f"IF {split}\nTHEN {format_name(schema.target.name)} = {answer}", replace(schema, costs=()))
        clauses = book.clauses
    except RuleError as error:
        raise TreewrightError(f"The split {split!r} cannot be read. {error.problem}") from None
    if added := [name for name in book.schema.names if name not in schema.names]:
        raise TreewrightError(f"The tree has no column {added[0]!r}.{suggestion(added[0], schema.names)}")
    if book.schema.columns != schema.columns or [list(map(len, found)) for found in clauses] != [[1]]:
        raise TreewrightError(f"A split is one test, like income <= 40000 or plan in {{gold, basic}}, not {split!r}.")
    return clauses[0][0][0]


def _with_split(tree: Tree, at: int, condition: Condition, table: Table) -> Tree:
    """A node's two branches stay, each on the side where it keeps most of its rows. Another node gets two leaves."""
    nodes = nodes_of(tree)
    node = nodes[at]
    if len(node.children) != 2:
        node.children = [Node(counts=node.counts, value=node.value) for _ in range(2)]
    node.column, node.threshold, node.items, node.coefficients = condition.columns[0], 0.0, (), ()
    if not admits_known(tree.schema, condition):
        node.kind, met = IS_MISSING, 1
    elif isinstance(condition, Among):
        node.kind, met = (SUBSET, int(condition.negated)) if condition.codes else (IS_MISSING, 0)
        node.items = sorted(condition.codes)
    else:
        low, high = condition.bounds
        if low > -math.inf and high < math.inf:
            raise TreewrightError("A split has one threshold. For a range, split once, and then split a new leaf.")
        met = int(low > -math.inf)
        node.kind, node.threshold = (THRESHOLD, (high, low)[met]) if met or high < math.inf else (IS_MISSING, 0.0)
        if isinstance(condition, Hyperplane):
            node.kind, node.column, node.items = HYPERPLANE, 0, condition.columns
            node.coefficients = condition.coefficients
    node.missing = 1 if node.kind == IS_MISSING else met if condition.missing else 1 - met
    if len(tree.children(at)) == 2 and _changes_sides(tree, at, table, condition.degree(table.values) == met):
        node.children.reverse()
    return tree_from_nodes(tree.schema, nodes[0], tree.class_weight)


def _changes_sides(tree: Tree, node: int, table: Table, goes_second: Array) -> bool:
    """Whether most of the rows at a node would no longer take the branch that they took."""
    first, second = tree.segment[tree.children(node)]
    end, segments = first + tree.sum_up(np.ones(tree.n_leaves))[node], tree.segments_of(table.values)
    weights = table.weights * ((first <= segments) & (segments < end))
    return bool(weights @ (goes_second != (segments >= second)) > weights.sum() / 2)
