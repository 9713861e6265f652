"""Any model as a nested list of captioned entries. Text, pictures and the report each lay out this one list."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from numbers import Integral
from typing import Any

import numpy as np

from treewright._runtime.arrays import Array
from treewright._runtime.errors import TreewrightError
from treewright.data.schema import Schema
from treewright.model.base import Model
from treewright.model.forest import Forest
from treewright.model.rules import RuleSet
from treewright.model.splits import IS_MISSING, SPREAD, THRESHOLD
from treewright.model.tree import Tree
from treewright.views.captions import class_names, count, counted, digits_for, summary
from treewright.views.entries import Entry, counts_cover, node_entries, rule_entry, term_entry
from treewright.views.phrases import describe_conditions, describe_cut, describe_test, printable, readable_cut
from treewright.views.positive import Positive, positive_of
from treewright.views.terms import meaning_of_sum, term_of

MARK = " *"
MARK_NOTE = "* Missing values and unseen categories go this way."
_MISSING_ONLY_NOTE = "* Missing values go this way."
_ROUNDED_NOTE = "Thresholds are rounded here. The rules and the exports have them exactly."
_SPREAD_NOTE = "A missing or unseen value follows every branch, in proportion to their training rows."
_WEIGHT_NOTE = "Predictions use the class weights. The row counts are unweighted."
COST_NOTE = "The model answers with the class of least expected cost, which need not be the most probable."
_SMOOTHED_NOTE = "The first percentage is the leaf's smoothed probability. The counts after it are training rows."
_RANGE_NOTE = '"Mostly" gives the range of the middle 80% of a leaf\'s training rows, if it has 20 or more.'
_EDIT_NOTE = "The tree was edited after its rows were counted. Use refit to count them again."

# A forest with more leaves than this is sampled, unless the caller says what to show.
_SMALL_FOREST = 300
_SAMPLE_TREES = _SAMPLE_DEPTH = 3
# Deeper branches continue in a new part, or indentation would grow with the square of the depth.
_MOST_INDENTS = 40


@dataclass
class Outline:
    schema: Schema
    title: str
    # Depth first; the root is the only entry at depth 0.
    entries: list[Entry] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    has_rules: bool = False
    n_members: int = 0
    positive: Positive | None = None

    def note(self, text: str) -> None:
        if text not in self.notes:
            self.notes.append(text)

    @property
    def footnotes(self) -> list[str]:
        mixed = f"Where no branch has a *, {_SPREAD_NOTE.lower()}" if MARK_NOTE in self.notes else _SPREAD_NOTE
        return [mixed if text == _SPREAD_NOTE else text for text in self.notes]


def title_of(model: Model) -> str:
    return f"{printable(model.schema.target.name)}: {summary(model)}"


def mark_note(schema: Schema) -> str:
    """What the mark means. Some imported models send an unseen category another way than a missing value."""
    return _MISSING_ONLY_NOTE if any(column.has_other for column in schema.columns) else MARK_NOTE


def has_outline(model: Model) -> bool:
    return model.kind != "cases"


def outline(
    model: Model,
    max_depth: int | None = None,
    max_leaves: int | None = None,
    max_trees: int | None = None,
    positive: Any = None,
) -> Outline:
    """`max_depth` and `max_leaves` fold each tree, keeping the branches with most rows open. `positive` is a label."""
    for name, limit, least in (("max_depth", max_depth, 0), ("max_leaves", max_leaves, 1), ("max_trees", max_trees, 0)):
        if limit is not None and (not isinstance(limit, Integral) or limit < least):
            raise TreewrightError(f"{name} must be a whole number, {least} or more, not {limit!r}.")
    if not has_outline(model):
        raise TreewrightError(f"This model is {summary(model)}, with no branches to draw. Use explain on a row.")
    result = Outline(model.schema, title_of(model), positive=positive_of(model, positive))
    if positive is None and result.positive and not result.positive.is_rare and _is_pure(model):
        # Rates that are all 0% or 100% would only repeat the answers.
        result.positive = None
    for depth, layer in enumerate(model.layers):
        test = "otherwise" if depth else "all rows"
        if isinstance(layer, RuleSet):
            _add_rules(result, layer, depth, test)
        elif isinstance(layer, Tree):
            _add_tree(result, layer, depth, test, max_depth, max_leaves)
        elif isinstance(layer, Forest):
            _add_forest(result, layer, depth, test, max_depth, max_leaves, max_trees)
        else:
            result.entries.append(Entry(depth, test, "the most similar cases", is_end=True))
    for entry in result.entries if counts_cover(model) else ():
        if entry.term and entry.counts:
            entry.evidence, entry.is_cover = f"cover {count(entry.counts[0])}", True
    if model.schema.costs:
        result.note(COST_NOTE)
    if model.kind == "tree" and model.provenance.steps[-1:] == ("edited",):
        result.note(_EDIT_NOTE)
    if (spoken := result.positive) and spoken.share and any(entry.rate and entry.counts for entry in result.entries):
        result.note(f"Lift is the rate divided by the overall training rate, {spoken.words(spoken.share)}.")
    return result


def _is_pure(model: Model) -> bool:
    """Whether it is one tree, and each leaf is certain of its class."""
    if not isinstance(model, Tree) or model.leaves.value_matrix is not None:
        return False
    return len(model.leaves.count_matrix.entries()[0]) == np.count_nonzero(model.leaves.totals)


def _add_forest(
    result: Outline,
    forest: Forest,
    depth: int,
    test: str,
    max_depth: int | None,
    max_leaves: int | None,
    max_trees: int | None,
) -> None:
    if forest.n_leaves > _SMALL_FOREST and max_trees is None:
        max_trees = _SAMPLE_TREES
        max_depth = _SAMPLE_DEPTH if max_depth is None else max_depth
    shown, equal = forest.trees[:max_trees], np.ptp(forest.weights) < 1e-12
    base = [] if forest.base is None else forest.base.tolist()
    has_base = any(base)
    result.entries.append(Entry(depth, test, is_end=not shown and not has_base))
    if forest.adds_terms:
        added = "the base score and one term from each tree" if has_base else "one term from each tree"
        result.note(f"For a row, add up {added}. {meaning_of_sum(forest.schema, forest.link)}")
    else:
        result.note(f"The forest answers with the {'' if equal else 'weighted '}average of its trees.")
    if len(shown) < len(forest.trees):
        result.note(f"Showing {len(shown)} of {counted(len(forest.trees), 'tree')}.")
    if has_base:
        entry = term_entry(term_of(forest.schema, base))
        result.entries.append(replace(entry, depth=depth + 1, test="base score", is_end=True))
    for number, (tree, weight) in enumerate(zip(shown, forest.weights.tolist(), strict=False), 1):
        heading = f"tree {number}" if equal or forest.adds_terms else f"tree {number}, weight {weight:.3g}"
        _add_tree(result, tree, depth + 1, heading, max_depth, max_leaves, weight if forest.adds_terms else None)


def _add_rules(result: Outline, rules: RuleSet, depth: int, test: str) -> None:
    digits, summed = digits_for([rule.value[0] for rule in rules.rules]), not rules.is_rule_list
    result.entries.append(Entry(depth, test, member=result.n_members))
    result.has_rules = True
    result.note("The rules that a row meets are added up." if summed else "The first rule that a row meets answers it.")
    if rules.adds_terms:
        result.note(meaning_of_sum(rules.schema, rules.link))
    for index, rule in enumerate(rules.rules):
        entry = rule_entry(rules, rule, digits, result.positive)
        test = (
            describe_conditions(rules.schema, rule.conditions, words=True) if rule.conditions or summed else "otherwise"
        )
        entry.depth, entry.test, entry.is_end = depth + 1, f"{index + 1}. {test}", True
        entry.member, entry.index = result.n_members, index
        if summed and rule.weight != 1 and not rules.adds_terms:
            entry.evidence = "; ".join(filter(None, (entry.evidence, f"weight {rule.weight:.3g}")))
        result.entries.append(entry)
    result.n_members += 1


def _folded(tree: Tree, max_depth: int | None, max_leaves: int | None) -> Array:
    """The nodes whose branches are not shown."""
    stop = np.zeros(tree.n_nodes, bool)
    if max_depth is not None and max_depth < tree.depth:
        stop[tree.levels[max_depth].start :] = True
    if max_leaves is not None and max_leaves < tree.n_leaves:
        inner = np.flatnonzero(~tree.is_leaf & ~stop)
        # A parent is at least as heavy as its child and comes first, so the open nodes stay connected.
        inner = inner[np.argsort(-tree.sum_up(tree.leaves.totals)[inner], kind="stable")]
        stop[inner[np.cumsum(np.diff(tree.splits.first_child)[inner] - 1) >= max_leaves]] = True
    return stop & ~tree.is_leaf


def _add_tree(
    result: Outline,
    tree: Tree,
    depth: int,
    test: str,
    max_depth: int | None,
    max_leaves: int | None,
    term_weight: float | None = None,
) -> None:
    stop = _folded(tree, max_depth, max_leaves)
    shown, ends = tree.reachable(stop), stop | tree.is_leaf
    inner = node_entries(tree, np.flatnonzero(shown & ~ends), term_weight, False, result.positive)
    outer = node_entries(tree, np.flatnonzero(shown & ends), term_weight, True, result.positive)
    entries, numbers = {entry.index: entry for entry in (*inner, *outer)}, tree.segment.tolist()
    if term_weight is None and not tree.additive:
        _explain_figures(result, tree, outer, is_alone=depth == 0)
    below = tree.sum_up(np.ones(tree.n_leaves)) if stop.any() else stop
    hidden = dict(zip(np.flatnonzero(stop).tolist(), below[stop].tolist(), strict=True))
    splits, columns = tree.splits, tree.schema.columns
    first_child, routes, kinds, tested_columns, thresholds = (
        array.tolist() for array in (splits.first_child, splits.missing, splits.kind, splits.column, splits.threshold)
    )
    entries[0].depth, entries[0].test = depth, test
    marked = spread = False
    # With each node go the columns, as bits, that cannot be missing there: their tests need no mark.
    waiting = [(0, 0)]
    while waiting:
        node, known = waiting.pop()
        entry, first, end = entries[node], first_child[node], first_child[node + 1]
        entry.member = result.n_members
        result.entries.append(entry)
        if first == end or node in hidden:
            entry.is_end = True
            if first == end:
                entry.leaf = numbers[node]
            else:
                entry.answer, entry.n_folded = entry.answer and f"{entry.answer} overall", int(hidden[node])
            continue
        route, column = routes[node], tested_columns[node]
        if kinds[node] == THRESHOLD and route != SPREAD and not columns[column].is_discrete:
            # By far the commonest test is worded once for both branches.
            cut = readable_cut(thresholds[node]) if tree.schema.imported else thresholds[node]
            if cut != thresholds[node]:
                result.note(_ROUNDED_NOTE)
            tests: Sequence[str] = describe_cut(columns[column], cut)
            take_missing, tested = [route == 0, route == 1], 1 << column
        else:
            conditions = [tree.condition(child) for child in range(first, end)]
            tests = [describe_test(tree.schema, condition, words=True) for condition in conditions]
            take_missing = [condition.missing > 0 for condition in conditions]
            tested = sum(1 << column for column in conditions[0].columns)
        for child in range(end - 1, first - 1, -1):
            branch, takes_missing = entries[child], take_missing[child - first]
            branch.depth, branch.test = entry.depth + 1, tests[child - first]
            if takes_missing and tested & ~known and kinds[node] != IS_MISSING:
                spread |= route == SPREAD
                marked |= route != SPREAD
                branch.test += "" if route == SPREAD else MARK
            waiting.append((child, known if takes_missing else known | tested))
    result.n_members += 1
    if marked:
        result.note(mark_note(tree.schema))
    if spread:
        result.note(_SPREAD_NOTE)
    if tree.class_weight is not None and term_weight is None:
        result.note(_WEIGHT_NOTE)


def _explain_figures(result: Outline, tree: Tree, ends: list[Entry], is_alone: bool) -> None:
    """Add the notes that a tree's figures need, and drop answers that would be the same on nearly every leaf."""
    if tree.ranges is not None and not np.isnan(tree.ranges).all():
        result.note(_RANGE_NOTE)
    if result.positive is None or tree.class_weight is not None:
        return
    if tree.leaves.value_matrix is not None:
        result.note(_SMOOTHED_NOTE)
    names, code = class_names(tree.schema), result.positive.code
    if len(ends) > 1 and not np.ptp(tree.label[tree.is_leaf]):
        remark = f"Every leaf predicts the label {names[tree.label[-1]]}, so use the probabilities to tell rows apart."
    elif result.positive.is_rare and len(names) == 2 and not tree.schema.costs:
        remark = f"A leaf predicts {names[code]} if its probability is over 50%, and otherwise {names[1 - code]}."
    else:
        return
    for entry in ends:
        entry.answer = ""
    if is_alone:
        result.note(remark)


def parents(entries: list[Entry]) -> list[int]:
    """The position of each entry's parent; -1 for a root."""
    found: list[int] = []
    path: list[int] = []
    for position, entry in enumerate(entries):
        del path[entry.depth :]
        found.append(path[-1] if path else -1)
        path.append(position)
    return found


def parts(entries: list[Entry]) -> list[list[Entry]]:
    """The entries as one list for an indented layout or, if very deep, several that refer to each other."""
    found: list[list[Entry]] = [[]]
    # The depth at which each open part starts, and its entries.
    open_parts = [(0, found[0])]
    for entry in entries:
        while len(open_parts) > 1 and entry.depth <= open_parts[-1][0]:
            open_parts.pop()
        start, part = open_parts[-1]
        if entry.depth - start < _MOST_INDENTS or entry.is_end:
            part.append(replace(entry, depth=entry.depth - start) if start else entry)
            continue
        name = f"part {len(found) + 1}"
        part.append(Entry(_MOST_INDENTS, entry.test, f"see {name}", is_end=True))
        found.append([replace(entry, depth=0, test=f"{name}: {entry.test}")])
        open_parts.append((entry.depth, found[-1]))
    return found
