"""Holland's classifier system, from a table or an environment to a short list of rules."""

import math
from dataclasses import replace
from typing import Any

from treewright._runtime.observers import observer
from treewright.data.evidence import evidence_of
from treewright.data.table import Table
from treewright.genetic.agent import Agent
from treewright.genetic.checks import check_rate, check_whole
from treewright.genetic.classifiers import Settings
from treewright.genetic.supervised import study
from treewright.learners.base import FRACTION, Allowed, ClassWeighted, number, one_of, setting, settings, whole
from treewright.learners.classifier_system.binarize import choose_tests, literals_met, messages_of
from treewright.learners.classifier_system.environment import Environment
from treewright.learners.classifier_system.episodes import Trainer, Training
from treewright.learners.classifier_system.shortlist import short_list
from treewright.learners.row_sample import sampled_evidence
from treewright.learners.rule_list.drafts import Draft
from treewright.learners.rule_list.rare_classes import best_list
from treewright.model.rules import RuleSet

MAX_POPULATION = 100_000
_MOST_ROWS = 50_000


@settings
class HollandSystem(ClassWeighted):
    """Holland's classifier system: rules evolved by the GA, then ordered into a short list."""

    fitness: str = setting(
        default="accuracy",
        help="What a rule's fitness measures: its accuracy, or its strength (the reward that it earns).",
        allowed=one_of("accuracy", "strength"),
    )
    population_size: int | None = setting(
        default=None,
        help="The number of rules kept while learning. The default is 1,000, or more for many classes.",
        allowed=Allowed(
            f"a whole number from 2 to {MAX_POPULATION:,}",
            lambda value: whole(2).test(value) and value <= MAX_POPULATION,
        ),
    )
    n_trials: int | None = setting(
        default=None,
        help="The number of rows to present, or of steps to take in an environment. The default grows with the table.",
        allowed=whole(1),
    )
    crossover_rate: float = setting(default=0.8, help="The probability of crossover.", allowed=number(0, 1))
    mutations: float | None = setting(
        default=None,
        help="The expected number of mutations in each child. The default is 1, or 0.25 in an environment.",
        allowed=number(0),
    )
    learning_rate: float = setting(
        default=0.2, help="The rate at which each trial updates a rule's strength or fitness.", allowed=FRACTION
    )
    rule_penalty: float = setting(
        default=1.0,
        help="Scales the penalty for each rule and condition. A higher value gives a shorter list.",
        allowed=number(0, 1e9),
    )

    def _learn(self, table: Table, validation: Table | None) -> RuleSet:
        evidence = evidence_of(table, self.n_jobs)
        sample = sampled_evidence(table, evidence, _MOST_ROWS, self.n_jobs).table
        return best_list(
            table,
            evidence.table.weights.sum(),
            lambda each: self._drafts(replace(sample, class_weight=each.class_weight)),
        )

    def _drafts(self, sample: Table) -> list[Draft]:
        tests = choose_tests(sample)
        system = self._system(len(tests), sample.schema.n_outputs, cover_draws=3, mutations=1.0)
        n_trials = self.n_trials or self._usual_trials(len(sample), system)
        messages = messages_of(literals_met(tests, sample.values))
        if report := observer("messages"):
            report(sample, tests, messages)
        population = study(messages, sample.target, sample.learning_weights, system, n_trials, self.generator())
        return short_list(population, tests, sample, self.rule_penalty)

    @staticmethod
    def _usual_trials(n_rows: int, system: Settings) -> int:
        return int(min(math.sqrt(n_rows * system.n_bits) * 150, 200_000) * min(system.max_copies / 1000, 2)) + 1000

    def learn_environment(
        self,
        environment: Any,
        *,
        discount: float = 0.9,
        exploration: float = 0.5,
        max_steps: int = 500,
        memory_bits: int = 0,
    ) -> Training:
        """Learn by trial and reward for `n_trials` steps (50,000 by default), in episodes of at most `max_steps`.

        `discount` is the part of a payment that reaches the step before, and `exploration` the chance of a random
        action. Rules may post `memory_bits` different messages, which other rules read in that step and the next.
        """
        self.check_settings()
        check_rate("discount", discount)
        check_rate("exploration", exploration)
        check_whole("max_steps", max_steps, 1)
        check_whole("memory_bits", memory_bits, 0, 8)
        generator = self.generator()
        world = Environment(environment, memory_bits, max_steps, generator)
        system = self._system(world.n_bits, world.n_moves + memory_bits, cover_draws=world.n_bits, mutations=0.25)
        agent = Agent(system, world.n_moves, discount, exploration, generator)
        return Trainer(world, agent).train(self.n_trials or 50_000)

    def _system(self, n_bits: int, n_actions: int, cover_draws: int, mutations: float) -> Settings:
        return Settings(
            n_bits=n_bits,
            n_actions=n_actions,
            max_copies=int(self.population_size or min(max(150 * n_actions, 1000), 4000)),
            by_accuracy=self.fitness == "accuracy",
            cover_draws=cover_draws,
            crossover_rate=float(self.crossover_rate),
            mutations=float(mutations if self.mutations is None else self.mutations),
            learning_rate=float(self.learning_rate),
        )
