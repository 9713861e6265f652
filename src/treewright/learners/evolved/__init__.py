"""GA-NN-C4.5: the GA chooses columns, a network is trained on them, and C4.5 learns from the table and the network."""

from dataclasses import replace

import numpy as np

from treewright._runtime.arrays import Array, frozen
from treewright._runtime.progress import progress
from treewright.data.evidence import Evidence, counting_rows, evidence_of
from treewright.data.resampling import Folds
from treewright.data.table import Table
from treewright.genetic.evolution import evolve
from treewright.growth.exact.ranking import rank_table
from treewright.learners.base import ClassWeighted, number, setting, settings, whole
from treewright.learners.c45 import C45
from treewright.learners.evolved.columns import ColumnFitness, first_population, narrowed, tested_columns, weight_right
from treewright.learners.evolved.network import generated_rows
from treewright.learners.row_sample import sampled_evidence
from treewright.model.tree import Tree
from treewright.pruning.shrinkage import short_probabilities, shrunk

# Many light rows trace the network's boundaries better than a few heavy ones. A power of two adds up exactly.
_GENERATED_WEIGHT = 1 / 8
_MOST_GENERATED = 40_000
_TRIAL_FOLDS = 3
# The search's result is refined on up to this many times its rows.
_REFINING_FACTOR = 8


@settings
class EvolvedTree(ClassWeighted):
    """GA-NN-C4.5: C4.5 on columns that the GA chooses, with extra rows that a neural network labels."""

    population_size: int = setting(default=20, help="The number of column sets in each generation.", allowed=whole(2))
    generations: int = setting(
        default=15, help="The maximum number of generations in the search for columns.", allowed=whole(0)
    )
    n_folds: int = setting(default=5, help="The number of folds that score a set of columns.", allowed=whole(2))
    column_penalty: float = setting(
        default=0.35, help="The penalty for each column, in standard errors of accuracy.", allowed=number(0, 1000)
    )
    search_rows: int = setting(
        default=5000, help="The maximum number of rows that the search and the network learn from.", allowed=whole(10)
    )
    generated_ratio: float = setting(
        default=1.0,
        help="The total weight of the generated rows, relative to the real ones. With 0, no network is trained.",
        allowed=number(0, 100),
    )
    hidden_units: int = setting(default=32, help="The width of the network's hidden layer.", allowed=whole(1))
    max_depth: int | None = setting(default=None, help="The maximum depth of the tree.", allowed=whole(0))

    def _learn(self, table: Table, validation: Table | None) -> Tree:
        generator, evidence = self.generator(), evidence_of(table, self.n_jobs)
        sample = sampled_evidence(table, evidence, self.search_rows, self.n_jobs)
        columns = self._choose_columns(table, evidence, sample, generator)
        if len(columns):
            tree = self._tree_on(columns, evidence.table, sample, generator)
        else:
            tree = C45(max_depth=0).learn_ranked(rank_table(evidence.table), evidence.table.weights)
        # The probabilities come from all that the tree learnt from, but the counts shown are of the user's rows.
        probabilities = short_probabilities(shrunk(tree).leaf_answers().dense())
        return replace(tree, leaves=tree.count(counting_rows(table)).with_values(probabilities))

    def _tree_on(self, columns: Array, table: Table, sample: Evidence, generator: np.random.Generator) -> Tree:
        chosen, searched = narrowed(table, columns), narrowed(sample.table, columns)
        if self.generated_ratio and self._network_helps(searched, sample.folds(_TRIAL_FOLDS, generator), generator):
            tree = self._taught_tree(chosen, searched, generator)
        else:
            tree = self._plain_tree(chosen)
        original = frozen(np.where(tree.is_leaf, 0, columns[tree.splits.column]), np.int32)
        return replace(tree, schema=table.schema, splits=tree.splits._replace(column=original))

    def _c45(self, n_jobs: int | None = 1) -> C45:
        return C45(max_depth=self.max_depth, n_jobs=n_jobs)

    def _plain_tree(self, table: Table) -> Tree:
        # Ranking would scale up weights that average under 1, and so overstate the evidence.
        return self._c45(self.n_jobs).learn_ranked(rank_table(table, self.n_jobs), table.weights)

    def _choose_columns(
        self, table: Table, evidence: Evidence, sample: Evidence, generator: np.random.Generator
    ) -> Array:
        n_columns = len(table.schema.columns)
        if not n_columns or not np.ptp(sample.table.target):
            return np.zeros(0, np.int64)
        tested, seed = tested_columns(self._plain_tree(sample.table)), int(generator.integers(1 << 31))
        fitness = ColumnFitness(sample, self._c45(), self.n_folds, seed, self.n_jobs)
        initial = first_population(tested, n_columns, self.population_size, generator)
        fitness.set_price(initial[0], self.column_penalty)
        found = evolve(
            fitness,
            n_columns,
            self.population_size,
            self.generations,
            mutation_rate=min(1 / n_columns, 0.25),
            selection="tournament",
            elitism=1,
            patience=5,
            initial=initial,
            random_state=generator,
        )
        mask = fitness.polish(found.best, np.flatnonzero(found.best)[::-1])
        if evidence.n_units > 1.1 * sample.n_units:
            # More rows can show the worth of a column that a sample cannot.
            larger = sampled_evidence(table, evidence, _REFINING_FACTOR * self.search_rows, self.n_jobs)
            fitness = ColumnFitness(larger, self._c45(), _TRIAL_FOLDS, seed, self.n_jobs)
            fitness.set_price(mask, self.column_penalty)
            mask = fitness.polish(mask, tested)
        return np.flatnonzero(mask)

    def _network_helps(self, sample: Table, folds: Folds, generator: np.random.Generator) -> bool:
        """Whether its rows make the tree better on rows that neither saw. They do not where a tree is near exact."""
        advantage = 0.0
        with progress("Trying the network", len(folds)) as advance:
            for train, held_out in folds:
                rest = sample.part(train)
                advantage += weight_right(self._taught_tree(rest, rest, generator), sample, held_out)
                advantage -= weight_right(self._plain_tree(rest), sample, held_out)
                advance()
        return advantage > 0

    def _taught_tree(self, table: Table, sample: Table, generator: np.random.Generator) -> Tree:
        """C4.5 on the real rows, and on rows that a network of the sample labels."""
        n_rows = min(int(self.generated_ratio * sample.weights.sum() / _GENERATED_WEIGHT) + 1, _MOST_GENERATED)
        extra = generated_rows(sample, n_rows, self.hidden_units, generator)
        both = replace(
            table,
            values=np.concatenate((table.values, extra.values)),
            target=np.concatenate((table.target, extra.target)),
            weights=np.ones(len(table) + len(extra)),
            groups=None,
            times=None,
        )
        weights = np.concatenate((table.weights, extra.weights * _GENERATED_WEIGHT))
        return self._c45(self.n_jobs).learn_ranked(rank_table(both, self.n_jobs), weights)
