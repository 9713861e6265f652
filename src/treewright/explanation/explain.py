"""Why a model answers one row as it does."""

import warnings
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from treewright._runtime.arrays import Array
from treewright._runtime.errors import Note, TreewrightError
from treewright.attribution.tree_shap import explainer_of, tree_shap
from treewright.data.encoding import UnseenCategories, encode_row
from treewright.data.schema import Column, Kind, Schema
from treewright.explanation.cases import add_precedents
from treewright.explanation.counterfactual import smallest_change
from treewright.explanation.findings import Findings, Source, Step
from treewright.explanation.narration import narrate
from treewright.explanation.sufficient import sufficient_reason
from treewright.importers.any_model import as_model
from treewright.model.base import Model
from treewright.model.cases import CaseBase, each_answer
from treewright.model.conditions import Condition, merge
from treewright.model.leaves import LeafStatistics
from treewright.model.links import Link
from treewright.model.rules import RuleSet
from treewright.model.tree import Tree
from treewright.views.entries import node_entries, rule_entry
from treewright.views.phrases import describe_condition, describe_conditions, describe_test
from treewright.views.positive import Positive, positive_of


class Explanation(Findings):
    """Why a model answers one row as it does. It prints in plain words, and parts that do not apply are empty."""

    def __repr__(self) -> str:
        return narrate(self)


def explain(model: Any, row: Any, *, positive: Any = None) -> Explanation:
    """Explain a model's prediction for one row, given as a dict, a sequence in column order or a frame of one row.

    The text describes the probability of the class `positive`. By default that is the rarer of two classes, or the
    predicted class if there are more.
    """
    model = as_model(model)
    schema = model.schema
    if isinstance(model, Tree) and model.additive:
        raise TreewrightError("This tree holds terms of a boosted sum, and no answers. Explain the whole model.")
    spoken_of = positive_of(model, positive)
    position = None if spoken_of is None else spoken_of.code
    values, unseen = _read(model, row)
    scores = model.scores(values[np.newaxis])[0]
    answer = model.answer_one(values)
    result = Explanation(
        schema,
        _decoded(schema, answer),
        dict(zip(schema.target.categories, scores.tolist(), strict=False)),
        {schema.names[index]: schema.columns[index].decode(values[index]) for index in model.used_columns},
        unseen,
    )
    if position is not None:
        result.positive = schema.target.categories[position]
        # An imported boosted model has no record of its classes' shares, only a rough guide to them.
        is_recorded = not model.layers[-1].adds_terms or model.provenance.training is not None
        if is_recorded and model.class_shares is not None:
            result.average_probability = float(model.class_shares[position])
    for layer in model.layers:
        if _explain_layer(result, layer, values, answer, spoken_of):
            break
    # Behind rules, a changed row might never reach the tree.
    if isinstance(model, Tree):
        _add_alternatives(result, model, row, values, position)
    result.others = [explain(other, row) for other in each_answer(model)[1:]]
    return result


def _explain_layer(result: Explanation, layer: Model, values: Array, answer: float, positive: Positive | None) -> bool:
    """Add what one layer says of the row. False if it leaves the row to the next."""
    result.kind, result.link, result.adds_terms = layer.kind, layer.link, layer.adds_terms
    if isinstance(layer, RuleSet):
        if layer.is_rule_list:
            return _explain_list(result, layer, values, positive)
        _explain_sum(result, layer, values)
    elif isinstance(layer, CaseBase):
        add_precedents(result, layer, values)
    else:
        output = int(answer) if layer.schema.is_classification else 0
        _add_contributions(result, layer, values, output, None if positive is None else positive.code)
    if isinstance(layer, Tree):
        _explain_tree(result, layer, values, positive)
    return True


def _read(model: Model, row: Any) -> tuple[Array, dict[str, Any]]:
    """The encoded row, and its unseen categories, which the explanation reports in place of a warning."""
    with warnings.catch_warnings(record=True) as raised:
        warnings.simplefilter("always", Note)
        values = encode_row(model.schema, row, model.used_columns)
    unseen = {}
    for warning in raised:
        message = getattr(warning.message, "args", (None,))[0]
        if isinstance(message, UnseenCategories):
            unseen[message.name] = next(iter(message.counts))
        else:
            warnings.warn(warning.message, stacklevel=3)
    return values, unseen


def _decoded(schema: Schema, answer: float) -> Any:
    return schema.target.categories[int(answer)] if schema.is_classification else answer


def _step(schema: Schema, condition: Condition, words: str) -> Step:
    return Step(words, tuple(schema.names[column] for column in condition.columns))


def _add_contributions(result: Explanation, model: Model, values: Array, answer: int, positive: int | None) -> None:
    names, used = model.schema.names, model.used_columns

    def by_name(parts: Array) -> dict[str, float]:
        listed = parts[0].tolist()
        return {names[column]: listed[column] for column in sorted(used, key=lambda column: -abs(listed[column]))}

    result.baseline, parts = tree_shap(model, values[np.newaxis], answer)
    result.contributions = by_name(parts)
    if model.link is not Link.IDENTITY:
        result.raw_score = result.baseline + float(parts.sum())
    if positive is None:
        return
    if model.schema.n_outputs > 2 and positive != answer:
        parts = tree_shap(model, values[np.newaxis], positive)[1]
    elif positive != answer:
        parts = 0.0 - parts
    result.positive_baseline = float(explainer_of(model).bases[positive])
    result.positive_contributions = by_name(parts)
    if model.link is Link.IDENTITY:
        # Under class weights this is not the class's share of the rows.
        result.average_probability = result.positive_baseline


def _explain_tree(result: Explanation, tree: Tree, values: Array, positive: Positive | None) -> None:
    schema, reached = tree.schema, tree.visits(values)
    # The tests below the point where the row is first shared, for each node there.
    below: dict[int, tuple[Condition, ...]] = {0: ()}
    for node in list(reached)[1:]:
        condition, above = tree.condition(node), below[int(tree.parent[node])]
        if reached[node] == 1 and not above:
            result.path.append(_step(schema, condition, describe_test(schema, condition)))
            below[node] = ()
        else:
            below[node] = merge((*above, condition))
    tested = (column for conditions in below.values() for condition in conditions for column in condition.columns)
    result.shared_on = [schema.names[column] for column in dict.fromkeys(tested) if np.isnan(values[column])]
    leaves = sorted((node for node in reached if tree.is_leaf[node]), key=lambda node: -reached[node])
    for leaf, entry in zip(leaves, node_entries(tree, np.array(leaves), positive=positive), strict=True):
        tests = " AND ".join(describe_test(schema, condition) for condition in below[leaf])
        result.sources.append(Source(tests, reached[leaf], entry.answer, entry.evidence, entry.rate))


def _add_alternatives(result: Explanation, tree: Tree, row: Any, values: Array, positive: int | None) -> None:
    schema, judged = tree.schema, tree
    enough = sufficient_reason(tree, values)
    if not enough and positive is not None and result.average_probability is not None:
        judged = _against_average(tree, positive, result.average_probability)
        enough = sufficient_reason(judged, values)
        result.against_average = bool(enough)
    result.sufficient = [describe_condition(schema, condition) for condition in enough]
    values = _with_untested(tree, row, values)
    if changes := smallest_change(judged, values):
        changed = values.copy()
        changed[list(changes)] = list(changes.values())
        result.row |= {schema.names[index]: schema.columns[index].decode(values[index]) for index in changes}
        result.changes = {schema.names[index]: schema.columns[index].decode(value) for index, value in changes.items()}
        result.changed_prediction = _decoded(schema, tree.answer_one(changed))
        if positive is not None:
            result.changed_probability = float(tree.scores(changed[np.newaxis])[0, positive])


def _against_average(tree: Tree, positive: int, average: float) -> Tree:
    """The same splits, answering whether the probability of one class is above its average."""
    shares = tree.leaf_answers().at(np.full(tree.n_leaves, positive))
    target = Column("above", Kind.BOOLEAN, (False, True))
    schema = replace(tree.schema, target=target, costs=((0.0, average), (1 - average, 0.0)))
    answers = np.column_stack((1 - shares, shares))
    leaves = LeafStatistics(answers * tree.weight[tree.is_leaf, np.newaxis], answers)
    return Tree(schema, tree.splits, leaves, provenance=tree.provenance)


def _with_untested(tree: Tree, row: Any, values: Array) -> Array:
    """The row with the columns that the tree never tests, since a one-hot change may have to switch one of them."""
    schema, used = tree.schema, list(tree.used_columns)
    given = [i for i, name in enumerate(schema.names) if not isinstance(row, Mapping) or name in row]
    whole = np.full(len(values), np.nan)
    with suppress(TreewrightError), warnings.catch_warnings(action="ignore", category=Note):
        whole[given] = encode_row(schema, row, given)[given]
    whole[used] = values[used]
    return whole


def _explain_list(result: Explanation, rules: RuleSet, values: Array, positive: Positive | None) -> bool:
    position = int(rules.first_match(values[np.newaxis])[0])
    result.rules_passed_over += position if position >= 0 else len(rules.rules)
    if position < 0:
        return False
    result.kind, schema, rule = "rule", rules.schema, rules.rules[position]
    # The last rule also answers rows that meet none.
    if rule.degree(values[np.newaxis])[0]:
        result.path = [_step(schema, condition, describe_condition(schema, condition)) for condition in rule.conditions]
    entry = rule_entry(rules, rule, positive=positive)
    result.sources = [Source("", 1.0, entry.answer, entry.evidence, entry.rate)]
    return True


def _explain_sum(result: Explanation, rules: RuleSet, values: Array) -> None:
    row, found = values[np.newaxis], []
    for rule in rules.rules:
        # Most rules fail an early condition.
        if all(condition.degree(row)[0] for condition in rule.conditions):
            entry, degree = rule_entry(rules, rule), float(rule.degree(row)[0])
            # A term already holds its rule's weight.
            share = degree if entry.term else degree * rule.weight
            source = Source(describe_conditions(rules.schema, rule.conditions), share, entry.answer, entry.evidence)
            found.append((share * abs(entry.term.size) if entry.term else share, source))
    result.sources = [source for _, source in sorted(found, key=lambda pair: -pair[0])]
