"""Trees that keep learning as rows arrive."""

from collections.abc import Mapping
from dataclasses import replace

from treewright._runtime.arrays import Array
from treewright.data.table import Table
from treewright.growth.exact.builder import grow
from treewright.growth.exact.ranking import rank_table
from treewright.learners.base import one_of, setting, settings, whole
from treewright.learners.id3 import ID3
from treewright.learners.incremental.id4 import ID4
from treewright.learners.incremental.id5r.tree import ID5R
from treewright.learners.incremental.memory import KeepsLearning, Memory
from treewright.learners.incremental.rows import Rows
from treewright.model.storage import LearningState
from treewright.model.tree import Tree


@settings
class IncrementalTree(KeepsLearning):
    """ID3 that takes more rows at any time."""

    algorithm: str = setting(
        default="id5r",
        help="With id5r, the tree is always the one that ID3 would grow from all the rows. With id4, outdated "
        "subtrees are discarded.",
        allowed=one_of("id5r", "id4"),
    )
    max_depth: int | None = setting(default=None, help="The maximum depth of the tree.", allowed=whole(0))

    @property
    def answers_without_model(self) -> bool:
        return self.algorithm == "id5r"

    def follower(self, table: Table) -> "_TreeFollower":
        return _TreeFollower((ID4 if self.algorithm == "id4" else ID5R)(self._grow, self.max_depth, table), table)

    def state(self, table: Table) -> LearningState:
        """What `save` needs so that learning can go on from the file."""
        return Memory(self, Rows.of_table(table)).state()

    def _grow(self, table: Table, max_depth: int | None) -> Tree:
        tree = grow(rank_table(table, self.n_jobs), ID3(max_depth=max_depth).growth(table), n_jobs=self.n_jobs)
        # The builder scales small weights up, and that is left to the follower.
        return tree if table.weights.sum() >= len(table) else replace(tree, leaves=tree.count(table))


class _TreeFollower:
    """Where weights average under 1, the counts shown are scaled up, as batch ID3's are."""

    def __init__(self, algorithm: ID4 | ID5R, table: Table) -> None:
        self.algorithm, self.schema, self.table = algorithm, table.schema, table
        self.n_weighed, self.weight = 0, 0.0

    def update(self, table: Table) -> None:
        self.algorithm.update(table)
        self.table = table

    def class_counts(self, row: Array, places: Mapping[int, Array]) -> list[float]:
        assert isinstance(self.algorithm, ID5R)
        return self.algorithm.class_counts(row, places)

    @property
    def model(self) -> Tree:
        tree, n_rows = self.algorithm.tree, len(self.table)
        self.n_weighed, self.weight = n_rows, self.weight + self.table.weights[self.n_weighed :].sum()
        if self.weight >= n_rows:
            return tree
        return replace(tree, leaves=tree.leaves.with_counts(tree.leaves.counts / (self.weight / n_rows)))
