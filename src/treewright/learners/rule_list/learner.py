"""A short ordered list of rules, drawn from a C4.5 tree in the manner of C4.5rules."""

from dataclasses import fields

from treewright._runtime.progress import progress
from treewright.data.table import Table
from treewright.growth.exact.ranking import Ranked, rank_table
from treewright.learners.base import ClassWeighted, setting, settings, whole
from treewright.learners.c45 import C45
from treewright.learners.rule_list.coverage import Coverage
from treewright.learners.rule_list.drafts import Draft
from treewright.learners.rule_list.from_tree import paths
from treewright.learners.rule_list.ordering import Pessimist, generalize, order
from treewright.learners.rule_list.pruning import Prices, prune
from treewright.learners.rule_list.rare_classes import best_list
from treewright.learners.trees import leaf_size_setting
from treewright.model.rules import RuleSet
from treewright.pruning.losses import training_loss

# Time and memory go with the paths times the rows.
MOST_PATHS = 2000
# In training rows. The more rows no model explains, the more rules look good by chance.
_PRICE, _PRICE_OF_NOISE = 0.5, 0.001


@settings
class RuleList(ClassWeighted):
    """A short ordered list of rules, drawn from a C4.5 tree."""

    max_rules: int | None = setting(
        default=None, help="The maximum number of rules, including the default rule.", allowed=whole(1)
    )
    max_depth: int | None = setting(default=None, help="The maximum number of tests in a rule.", allowed=whole(0))
    min_samples_leaf: float = leaf_size_setting(2)
    confidence: float = setting(
        default=0.25,
        help="The confidence of the pessimistic error rates; lower gives fewer rules.",
        allowed=C45.__dataclass_fields__["confidence"].metadata["allowed"],
    )

    def _learn(self, table: Table, validation: Table | None) -> RuleSet:
        given = rank_table(table, self.n_jobs)
        n_observations = given.table.weights.sum() / given.observations.scale
        return best_list(
            table, n_observations, lambda each: self._drafts(given if each is table else rank_table(each, self.n_jobs))
        )

    def _drafts(self, given: Ranked) -> list[Draft]:
        tree = self._c45(given.observations.scale).learn_ranked(given.on_scale_of_evidence(), None)
        if tree.n_leaves == 1:
            return [Draft((), 0)]
        coverage, pessimist = Coverage(given.table, given.observations.scale), Pessimist(self.confidence)
        noise = float(training_loss(tree)[tree.is_leaf].sum())
        specific = list(paths(tree, MOST_PATHS))
        general: dict[object, Draft] = {}
        with progress("Drawing rules", 2 * len(specific)) as advance:
            for path in specific:
                draft = generalize(path, coverage, pessimist, coverage.everything)
                general.setdefault((frozenset(draft.tests), draft.label), draft)
                advance()
            ordered = order(list(general.values()), coverage, pessimist)
            advance(len(specific) / 2)
            prices = Prices(rule=_PRICE + noise * _PRICE_OF_NOISE, test=_PRICE, standard_errors=1.0)
            return prune(ordered, coverage, prices, self.max_rules and self.max_rules - 1).with_default

    def _c45(self, scale: float) -> C45:
        """`min_samples_leaf` counts the user's weight, but copies cannot make up the usual two rows."""
        c45 = C45(**{field.name: getattr(self, field.name) for field in fields(RuleList) if field.name != "max_rules"})
        if self.min_samples_leaf > 2:
            c45.min_samples_leaf = max(self.min_samples_leaf / scale, 2)
        return c45
