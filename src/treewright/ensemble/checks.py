"""Checking what `select` and `shrink` are given."""

from typing import Any

import numpy as np

from treewright._runtime.errors import TreewrightError
from treewright.diversity.votes import Votes
from treewright.learners.base import Allowed, whole

SEED = whole(0)


def check(allowed: Allowed, **options: Any) -> None:
    """None stands for an option's default."""
    for name, value in options.items():
        if value is not None and not allowed.test(value):
            raise TreewrightError(f"{name} must be {allowed.description}, not {value!r}.")


def check_unseen(test: Votes, votes: Votes) -> None:
    """Refuse test rows that are evidently those that the forest was fitted on, or is being tuned on."""
    same = len(test.table) == len(votes.table) and np.array_equal(
        np.sort(test.table.values, axis=0), np.sort(votes.table.values, axis=0), equal_nan=True
    )
    if same or test.out_of_bag is not None or test.look_fitted():
        raise TreewrightError("The test rows were used for fitting. Give rows that are new, or no test rows.")
