"""A model moved to a schema with more columns, categories or classes, answering every row as before."""

from dataclasses import replace
from itertools import product
from typing import cast

import numpy as np

from treewright._runtime.errors import TreewrightError
from treewright.data.schema import Column, Kind, Schema
from treewright.importers.columns import named_categories, with_categories
from treewright.model.base import Model
from treewright.model.conditions import Among, Condition, Hyperplane
from treewright.model.forest import Forest
from treewright.model.links import Link
from treewright.model.rules import Rule, RuleSet
from treewright.model.splits import HYPERPLANE, LEAF
from treewright.model.tree import Tree
from treewright.views.captions import summary
from treewright.views.rules import rules_of

# The raw score of a class that a boosted sum never saw: so low that its probability is exactly 0.
_NEVER = -1e9


def joined(schema: Schema, base: Schema) -> Schema:
    """`schema`, with any categories and classes of `base` that it lacks."""

    def union(column: Column, other: Column | None) -> Column:
        if other is None or column.kind is not Kind.CATEGORY:
            return column
        own, more = set(named_categories(column)), set(named_categories(other))
        return column if more <= own else with_categories(column, own | more)

    others = dict(zip(base.names, base.columns, strict=True))
    columns = tuple(union(column, others.get(column.name)) for column in schema.columns)
    target, costs = union(schema.target, base.target), schema.costs or base.costs
    if costs and len(costs) != len(target.categories):
        raise TreewrightError(
            "The costs of errors do not cover every class that the rules and the model name. Give them all on the"
            f" TARGET line, as [costs ...] with {len(target.categories) ** 2} numbers."
        )
    return replace(schema, columns=columns, target=target, costs=costs)


def widened(model: Model, schema: Schema) -> Model:
    """The same model under a wider schema. To it, a category that it has not seen is still an unseen one."""
    return model if model.schema == schema else _Widener(model.schema, schema).model(model)


def widened_rules(rules: RuleSet, schema: Schema) -> RuleSet:
    return cast(RuleSet, widened(rules, schema))


class _Widener:
    def __init__(self, old: Schema, new: Schema) -> None:
        self.old, self.schema = old, new
        places = {name: index for index, name in enumerate(new.names)}
        self.columns = [places[name] for name in old.names]
        self.classes = [new.target.codes[label] for label in old.target.categories] or [0]
        self.codes = {
            index: [new.columns[moved].codes[label] for label in named_categories(column)]
            + [len(new.columns[moved].categories) - 1] * column.has_other
            for index, (column, moved) in enumerate(zip(old.columns, self.columns, strict=True))
            if column.categories != new.columns[moved].categories
        }

    def model(self, model: Model) -> Model:
        if model.kind == "cases":
            raise TreewrightError(
                f"Advice ahead of {summary(model)} can name only the columns, categories and classes that it has."
                " Fit it on rows that hold the others."
            )
        if isinstance(model, RuleSet):
            return self._rule_set(model)
        if self.codes.keys() & set(model.used_columns):
            # A split has no branch for a new category, nor a way to spread it; rules can say both.
            return self._rule_set(rules_of(model))
        trees = tuple(map(self._tree, model.members[0]))
        if not isinstance(model, Forest):
            return trees[0]
        base = self._base(model) if model.base is None else self._base(model) + self._by_class(model.base)
        return replace(model, schema=self.schema, trees=trees, bagging=None, base=base if base.any() else None)

    def _base(self, model: Model) -> np.ndarray:
        """What must be added to the raw scores for new classes to get no probability."""
        return self._by_class(np.zeros(len(self.classes)), _NEVER if model.link is Link.LOGIT else 0.0)

    def _rule_set(self, model: RuleSet) -> RuleSet:
        rules = [moved for rule in model.rules for moved in self._rule(rule)]
        if (base := self._base(model)).any():
            rules.insert(0, Rule((), tuple(base.tolist())))
        fallback = model.fallback and self.model(model.fallback)
        return RuleSet(self.schema, tuple(rules), model.combine, fallback, link=model.link, provenance=model.provenance)

    def _by_class(self, figures: np.ndarray | tuple[float, ...], fill: float = 0.0) -> np.ndarray:
        wide = np.full((*np.shape(figures)[:-1], self.schema.n_outputs), fill)
        wide[..., self.classes] = figures
        return wide

    def _tree(self, tree: Tree) -> Tree:
        splits, columns = tree.splits, np.array(self.columns, np.int32)
        oblique = splits.kind == HYPERPLANE
        column, items = np.where(oblique | (splits.kind == LEAF), 0, columns[splits.column]), splits.items.copy()
        terms = np.repeat(oblique, np.diff(splits.first_item))
        items[terms] = columns[items[terms]]
        for array in (column, items):
            array.setflags(write=False)
        counts = tree.leaves.counts if tree.additive else self._by_class(tree.leaves.counts)
        values = None if tree.leaves.values is None else self._by_class(tree.leaves.values)
        return replace(
            tree,
            schema=self.schema,
            splits=splits._replace(column=column, items=items),
            leaves=tree.leaves.with_counts(counts).with_values(values),
            class_weight=None if tree.class_weight is None else self._by_class(tree.class_weight, 1.0),
        )

    def _rule(self, rule: Rule) -> list[Rule]:
        value = tuple(self._by_class(rule.value).tolist())
        counts = tuple(self._by_class(rule.counts).tolist()) if len(rule.counts) == len(self.classes) else rule.counts
        rules: list[Rule] = []
        for choice in product(*map(self._condition, rule.conditions)):
            weight = rule.weight * float(np.prod([part for _, part in choice]))
            rules.append(Rule(tuple(condition for condition, _ in choice), value, () if rules else counts, weight))
        return rules

    def _condition(self, condition: Condition) -> list[tuple[Condition, float]]:
        """Conditions that share no row, each with its factor on the rule's weight."""
        if isinstance(condition, Hyperplane):
            return [(replace(condition, columns=tuple(self.columns[index] for index in condition.columns)), 1.0)]
        index, codes = self.columns[condition.column], self.codes.get(condition.column)
        if codes is None or not isinstance(condition, Among):
            return [(replace(condition, column=index), 1.0)]
        added = frozenset(range(len(self.schema.columns[index].categories))).difference(codes)
        moved = frozenset(codes[code] for code in condition.codes)
        if self.old.columns[condition.column].has_other:
            moved |= added if codes[-1] in moved else frozenset()
            return [(replace(condition, column=index, codes=moved), 1.0)]
        if (condition.missing == 1) != condition.negated:
            moved |= added
        same = Among(index, moved, condition.negated, condition.missing)
        return [(same, 1.0), (Among(index, added), condition.missing)] if 0 < condition.missing < 1 else [(same, 1.0)]
