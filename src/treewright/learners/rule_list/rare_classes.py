"""A list that ranks the rows, where one class is so common that counting errors finds almost nothing."""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from treewright.data.table import Table
from treewright.learners.rule_list.drafts import Draft, rule_set
from treewright.model.rules import RuleSet

# A list that gets fewer than this share of the rarer classes' rows right has a rival learnt on balanced classes.
_LEAST_RECALL = 0.25


def best_list(table: Table, n_observations: float, learn: Callable[[Table], list[Draft]]) -> RuleSet:
    """The list that `learn` finds or, if it misses the rare classes, perhaps its list for balanced classes.

    Either way, the rules' probabilities come from the real counts.
    """
    plain, totals = rule_set(table, learn(table), n_observations), table.class_totals()
    common = int(totals.argmax())
    rare_weight = totals.sum() - totals[common]
    found = sum(max(rule.counts) for rule in plain.rules if np.argmax(rule.value) != common)
    if table.class_weight is not None or rare_weight >= totals[common] or found >= _LEAST_RECALL * rare_weight:
        return plain
    # Scaling the common class down, and not the rare ones up, keeps a few rare rows from counting as many.
    balance = np.where(np.arange(len(totals)) == common, rare_weight / totals[common], 1.0)
    balanced = rule_set(table, learn(replace(table, class_weight=balance)), n_observations)
    return min(plain, balanced, key=lambda rules: _description_length(rules, n_observations))


def _description_length(rules: RuleSet, n_observations: float) -> float:
    """Half the Bayesian information criterion, with each condition and each answer as a parameter."""
    counts, shares = np.array([(rule.counts, rule.value) for rule in rules.rules]).transpose(1, 0, 2)
    log_loss = -float((counts * np.log(shares)).sum() / counts.sum())
    return n_observations * log_loss + rules.n_nodes * math.log(n_observations) / 2
