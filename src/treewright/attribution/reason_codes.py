"""For each row, the columns that push its score up most, in words."""

from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from treewright._runtime.arrays import Array, offsets
from treewright._runtime.errors import TreewrightError
from treewright._runtime.progress import progress
from treewright._runtime.threads import thread_map
from treewright.attribution.tree_shap import encoded_rows, explainer_of
from treewright.attribution.wording import Wording, wording_of
from treewright.importers.any_model import as_model
from treewright.model.base import Model
from treewright.model.splits import HYPERPLANE, THRESHOLD
from treewright.views.phrases import printable

if TYPE_CHECKING:
    import polars

MOST_REASONS = 100
# As a share of the most that the trees can add. SQL adds in another order, and must rank the columns alike.
_TOLERANCE = 1e-12
_BLOCK_CELLS = 1 << 18


def reasons(model: Any, X: Any, n: int = 3, *, positive: Any = None, n_jobs: int | None = None) -> "polars.DataFrame":
    """Give each row its `n` main reason codes: the columns whose SHAP values push it most towards the positive class.

    The result is a frame of text with the columns `reason_1`, `reason_2` and so on. A reason is null if fewer columns
    push that way. With more than two classes and no `positive`, the reasons are for the class predicted for the row. In
    a regression, they are the columns that raise the prediction.
    """
    model = as_model(model)
    return ReasonCodes(model, n, positive).frame(encoded_rows(model, X), n_jobs)


class ReasonCodes:
    """How one model's reasons are chosen and worded."""

    def __init__(self, model: Model, n: int, positive: Any = None) -> None:
        if isinstance(n, bool) or not isinstance(n, int | np.integer) or not 1 <= n <= MOST_REASONS:
            raise TreewrightError(f"The number of reasons must be a whole number from 1 to {MOST_REASONS}, not {n!r}.")
        self.model, self.explainer = model, explainer_of(model)
        self.names = [f"reason_{rank + 1}" for rank in range(n)]
        position = model.positive_class(positive)
        # The output that is explained, or None for each row's own answer.
        self.output = position if model.schema.n_outputs > 1 else 0
        # Values this close are tied, and the first column wins. One this close to 0 is no reason.
        self.tolerance = _TOLERANCE * self.explainer.scale
        # For each of the model's `used_columns`.
        self.wordings = self._wordings()

    def _wordings(self) -> list[Wording]:
        splits, wordings = self.explainer.paths.splits, []
        nodes = np.flatnonzero(splits.kind == THRESHOLD)
        nodes = nodes[splits.column[nodes].argsort(kind="stable")]
        bounds = offsets(np.bincount(splits.column[nodes], minlength=len(self.model.schema.columns)))
        in_sums = set(splits.items[np.repeat(splits.kind == HYPERPLANE, np.diff(splits.first_item))].tolist())
        for index in self.model.used_columns:
            column, own = self.model.schema.columns[index], nodes[bounds[index] : bounds[index + 1]]
            wording = wording_of(column, splits.threshold[own], self.explainer.reach[own])
            if index in in_sums and not len(wording.cuts):
                wording.phrases[0] = f"{printable(column.name)}, as part of a weighted sum"
            wordings.append(wording)
        return wordings

    @cached_property
    def phrases(self) -> "polars.Series":
        """Those of every column, and then a null."""
        import polars

        phrases = [phrase for wording in self.wordings for phrase in wording.phrases]
        return polars.Series([*phrases, None], dtype=polars.String)

    def frame(self, values: Array, n_jobs: int | None = None) -> "polars.DataFrame":
        """The reasons of encoded rows."""
        import polars

        chosen = np.full((len(self.names), len(values)), len(self.phrases) - 1, np.uint32)
        size = max(1, min(_BLOCK_CELLS // max(values.shape[1], 1), self.explainer.rows_for_a_task(len(values), n_jobs)))

        def run(start: int) -> None:
            block = values[start : start + size]
            self._choose(block, chosen[:, start : start + size])
            advance(len(block))

        with progress("Finding reasons", len(values)) as advance:
            thread_map(run, range(0, len(values) if self.wordings else 0, size), n_jobs)
        return polars.DataFrame({name: self.phrases.gather(row) for name, row in zip(self.names, chosen, strict=True)})

    def _shap_values(self, values: Array) -> Array:
        found = np.empty(values.shape, order="F")
        if self.output is not None:
            self.explainer.fill(values, self.output, found, 1)
            return found
        answers = self.model.answers(values, 1)
        for answer in np.unique(answers).tolist():
            rows = values[answers == answer].astype(np.float64, copy=False)
            self.explainer.fill(rows, answer, rows, 1)
            found[answers == answer] = rows
        return found

    def _choose(self, values: Array, chosen: Array) -> None:
        """Write, for each rank and row that has a reason, its place among the phrases of all the columns."""
        used, rows = list(self.model.used_columns), np.arange(len(values))
        pushes = self._shap_values(values).T[used]
        # The greatest of a countdown finds the first tied column several times as fast as argmax does.
        countdown = np.arange(len(used), 0, -1, dtype=np.min_scalar_type(len(used)))[:, np.newaxis]
        places = np.full((min(len(chosen), len(used)), len(values)), -1, np.int32)
        for ranked in places:
            best = pushes.max(axis=0)
            place = len(used) - ((pushes >= best - self.tolerance) * countdown).max(axis=0)
            np.copyto(ranked, place, where=best > 2 * self.tolerance)
            pushes[ranked, rows] = 0
        first = 0
        for place, (index, wording) in enumerate(zip(used, self.wordings, strict=True)):
            ranks, picked = np.divmod(np.flatnonzero(places == place), len(values))
            cells = values[picked, index]
            found = np.where(np.isnan(cells), len(wording.cuts) + 1, wording.cuts.searchsorted(cells))
            chosen[ranks, picked] = first + found
            first += len(wording.phrases)
