"""Growing trees on workers, from tables that they hold."""

import math
from concurrent.futures import CancelledError
from dataclasses import replace

from treewright._runtime.arrays import Array
from treewright._runtime.progress import progress
from treewright.data.schema import Schema
from treewright.data.table import Table
from treewright.distributed.cluster import Client, as_finished, task, thread_total
from treewright.learners.forest import Grower, RandomForest
from treewright.model.forest import Bagging, Forest
from treewright.model.tree import Tree

# A task should outlast the scheduler's work on it, yet be short: Dask cannot stop one that has begun.
_CELLS_IN_A_TASK = 5_000_000
_TASKS_FOR_A_THREAD = 4
_SHIPMENTS = 3


def grow_forest(client: Client, learner: RandomForest, table: Table, in_bag: Array | None) -> Forest:
    """What `learner.grow_forest` gives. The table is ranked here, and sent to each worker once."""
    grower, seeds = Grower(learner, table), learner.tree_seeds()
    trees: dict[int, Tree] = {}
    with progress("Growing trees", len(seeds)) as advance:
        for shipments_left in reversed(range(_SHIPMENTS)):
            wanted = [(index, seed) for index, seed in enumerate(seeds) if index not in trees]
            held = client.scatter(grower, broadcast=True, hash=False)
            try:
                tasks = [task(grow_trees, held, part) for part in batches(client, wanted, table.values.size, 1)]
                for _, batch in as_finished(client, tasks):
                    trees |= batch
                    advance(len(batch))
                break
            except CancelledError:
                # Dask redoes tasks, but cannot bring back what was scattered once every worker that held it has died.
                if not shipments_left or held.status == "finished":
                    raise
            finally:
                held.release()
    if in_bag is not None:
        for index, seed in enumerate(seeds):
            in_bag[index] = grower.samples([seed])[0] > 0
    return join(trees, table.schema, grower.bagging(seeds))


def batches(client: Client | None, seeds: list[tuple[int, int]], n_cells: int, n_tables: int) -> list[dict[int, int]]:
    """Numbered seeds cut into tasks, for one of `n_tables` that are worked on together, each of about `n_cells`."""
    even = len(seeds) * n_tables / (_TASKS_FOR_A_THREAD * thread_total(client))
    size = math.ceil(min(_CELLS_IN_A_TASK / n_cells, even))
    return [dict(seeds[start : start + size]) for start in range(0, len(seeds), size)]


def grow_trees(grower: Grower, seeds: dict[int, int]) -> dict[int, Tree]:
    """Without their schema, which the client has and which may be larger than they are."""
    return {index: replace(grower.grow([seed])[0], schema=None) for index, seed in seeds.items()}  # type: ignore[arg-type]


def join(trees: dict[int, Tree], schema: Schema, bagging: Bagging | None) -> Forest:
    return Forest.of([replace(trees[index], schema=schema) for index in range(len(trees))], bagging)
