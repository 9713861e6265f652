"""Estimators that learn by the genetic algorithm."""

from typing import Any, Self

from treewright.data.table import Table
from treewright.estimators.base import Classifier
from treewright.learners.classifier_system import HollandSystem
from treewright.learners.evolved import EvolvedTree


class EvolvedTreeClassifier(Classifier, learner=EvolvedTree):
    """GA-NN-C4.5: a C4.5 tree on columns chosen by a genetic algorithm, with extra rows labelled by a neural network.

    Its `model_` is an ordinary `Tree`.
    """


class ClassifierSystem(Classifier, learner=HollandSystem):
    """Holland's learning classifier system. Its `model_` is a short `RuleSet` in which the first match answers."""

    def fit_environment(
        self,
        environment: Any,
        *,
        discount: float = 0.9,
        exploration: float = 0.5,
        max_steps: int = 500,
        memory_bits: int = 0,
    ) -> Self:
        """Learn a policy by reinforcement learning, from an environment with Gymnasium's interface.

        Afterwards `model_` is the policy, `check_` says how well it plays, `rewards_` has each training episode's total
        reward, and `population_` has the evolved ternary rules.
        """
        training = self._make_learner().learn_environment(
            environment, discount=discount, exploration=exploration, max_steps=max_steps, memory_bits=memory_bits
        )
        self.model_, self.rewards_, self.population_ = training.policy, training.rewards, training.population
        self.check_, self.chains_ = training.check, training.chains
        return self

    def _fit_table(self, learner: Any, table: Table, validation: Table | None) -> None:
        super()._fit_table(learner, table, validation)
        for stale in ("rewards_", "population_", "check_", "chains_"):
            if hasattr(self, stale):
                delattr(self, stale)
