"""How new rows differ from those that a model was fitted on, by tested column and by segment."""

import math
from dataclasses import dataclass
from html import escape
from typing import TYPE_CHECKING, Any

import numpy as np

from treewright._runtime.arrays import Array
from treewright._runtime.errors import TreewrightError
from treewright._runtime.forks import require_polars_threads
from treewright.data.encoding import encode
from treewright.data.schema import Column
from treewright.data.table import Table
from treewright.importers.any_model import as_model
from treewright.model.base import Model
from treewright.model.feed_check import FEWEST_ROWS, tolerant_marks
from treewright.model.summaries import ColumnSummary
from treewright.upkeep.segment_table import cell, with_rules
from treewright.upkeep.segments import has_segments, segment_frame
from treewright.views.captions import amount, counted, listed, rate_text
from treewright.views.phrases import format_value, printable
from treewright.views.rules import original
from treewright.views.tables import aligned, html_table

if TYPE_CHECKING:
    import polars as pl

# The usual reading of the population stability index: under 0.1 is no change to speak of.
_LEAST_SHIFT = 0.1
# The normal quantile at which an index is beyond chance: one column in a thousand.
_Z = 3.09
_MOST_LISTED = 20


@dataclass(frozen=True, eq=False, repr=False)
class Drift:
    """Print it, or read its frames. PSI is the population stability index."""

    n_rows: int
    # A row for each tested column, the most changed first. Its status is "stable", "shifted" or "broken".
    columns: "pl.DataFrame"
    # For one tree or a rule list: each segment's share of the rows then and now, and the PSI over them all.
    segments: "pl.DataFrame | None"
    segment_psi: float | None

    @property
    def broken(self) -> list[str]:
        """The columns that `predict` would raise a note about."""
        return self._with_status("broken")

    @property
    def shifted(self) -> list[str]:
        """The other columns whose PSI is 0.1 or more, and beyond chance."""
        return self._with_status("shifted")

    def _with_status(self, status: str) -> list[str]:
        return self.columns.filter(self.columns["status"] == status)["column"].to_list()

    def to_dict(self) -> dict[str, Any]:
        return {
            "rows": self.n_rows,
            "broken": self.broken,
            "shifted": self.shifted,
            "columns": self.columns.to_dicts(),
            "segment_psi": self.segment_psi,
            "segments": None if self.segments is None else self.segments.to_dicts(),
        }

    def sentences(self) -> list[str]:
        rows = counted(self.n_rows, "row")
        if self.columns.is_empty():
            return [f"In {rows}, only segments can be compared: the model has no record of any column that it tests."]
        if self.n_rows < FEWEST_ROWS:
            return [f"Drift cannot be measured on {rows}. At least {FEWEST_ROWS} are needed."]
        findings = [
            f"{listed(list(map(printable, names)))} {verb}"
            for names, verb in (
                (self.broken, "looks broken" if len(self.broken) == 1 else "look broken"),
                (self.shifted, "has shifted" if len(self.shifted) == 1 else "have shifted"),
            )
            if names
        ]
        faults = self.columns.select("column", "fault").drop_nulls().head(_MOST_LISTED).rows()
        verdict = "; ".join(findings) or "every tested column is as it was in training"
        return [f"In {rows}, {verdict}.", *(printable(f"{name}: {fault}.") for name, fault in faults)]

    def column_cells(self) -> tuple[list[str], list[list[str]]]:
        header = ["column", "status", "PSI", "typical then", "now", "missing then", "now"]
        return header, [
            [
                *(row["column"], row["status"], f"{row['psi']:.2f}"),
                *(row["typical"] or "-", row["typical_now"] or "-"),
                *(rate_text(row["missing"]), rate_text(row["missing_now"])),
            ]
            for row in self.columns.head(_MOST_LISTED).to_dicts()
        ]

    def _segment_cells(self) -> tuple[list[str], list[list[str]], list[str]]:
        """Of many segments, those whose share has changed most."""
        assert self.segments is not None
        change = (self.segments["share_now"] - self.segments["share"]).abs()
        shown = self.segments[change.arg_sort(descending=True, nulls_last=True)[:_MOST_LISTED].sort()]
        rows = shown.select("segment", "share", "share_now").rows()
        cells = [[str(number), cell(then, rate_text), cell(now, rate_text)] for number, then, now in rows]
        return ["segment", "share then", "now"], cells, shown["rule"].to_list()

    def _segment_heading(self) -> str:
        assert self.segments is not None
        psi = "" if self.segment_psi is None else f", with a PSI of {self.segment_psi:.2f}"
        return f"Segments{psi}{_of_how_many(self.segments.height)}:"

    def __str__(self) -> str:
        blocks = ["\n".join(self.sentences())]
        if self.columns.height:
            blocks.append(f"Columns{_of_how_many(self.columns.height)}:\n{aligned(*self.column_cells(), left=2)}")
        if self.segments is not None:
            header, cells, rules = self._segment_cells()
            blocks.append(f"{self._segment_heading()}\n{with_rules(aligned(header, cells, left=0), rules)}")
        return "\n\n".join(blocks)

    __repr__ = __str__

    def _repr_html_(self) -> str:
        parts = [f"<p>{escape(sentence)}</p>" for sentence in self.sentences()]
        if self.columns.height:
            parts += [f"<p>Columns{_of_how_many(self.columns.height)}:</p>", html_table(*self.column_cells())]
        if self.segments is not None:
            header, cells, rules = self._segment_cells()
            rows = [[*row, rule] for row, rule in zip(cells, rules, strict=True)]
            parts += [f"<p>{self._segment_heading()}</p>", html_table([*header, "rule"], rows)]
        return "\n".join(parts)


def _of_how_many(total: int) -> str:
    return f" (the {_MOST_LISTED} most changed of {total:,})" if total > _MOST_LISTED else ""


def drift(model: Any, X: Any) -> Drift:
    """Measure how far these rows differ from the training rows, by tested column and by segment. It needs no labels."""
    model = original(as_model(model))
    return drift_of(model, encode(model.schema, X, model.used_columns))


def drift_of(model: Model, values: Array) -> Drift:
    """`drift`, for encoded rows."""
    import polars as pl

    require_polars_threads("drift")
    check = model.feed_check
    if not len(values):
        raise TreewrightError("There are no rows to compare with the training rows.")
    if not check.columns and not has_segments(model):
        raise TreewrightError(
            "This model has no record of its training columns, because it was imported or is old. To give it one,"
            " refit it on its training rows."
        )
    faults, rows = check.faults(values), []
    for index, column, summary in zip(check.indices.tolist(), check.columns, check.summaries, strict=True):
        figures = _compare(column, summary, check.n_training, values[:, index].astype(np.float64))
        status = "broken" if column.name in faults else "shifted" if figures.pop("shifted") else "stable"
        rows.append({"column": column.name, "status": status, **figures, "fault": faults.get(column.name)})
    rows.sort(key=lambda row: (("broken", "shifted", "stable").index(row["status"]), -row["psi"]))
    names = ("column", "status", "psi", "typical", "typical_now", "missing", "missing_now", "fault")
    types = {name: pl.Float64 if name.startswith(("psi", "missing")) else pl.String for name in names}
    columns = pl.DataFrame([[row[name] for name in names] for row in rows], types, orient="row")
    if not has_segments(model):
        return Drift(len(values), columns, None, None)
    table = Table(model.schema, values, np.zeros(len(values)), np.ones(len(values)))
    frame = segment_frame(model, None, table, labelled=False)
    frame = frame.select("segment", "rule", "rows", "share", "rows_now", "share_now")
    then, now = frame["share"].to_numpy(), frame["share_now"].to_numpy()
    n_then = check.n_training or float(frame["rows"].sum())
    return Drift(len(values), columns, frame, None if np.isnan(then).any() else _psi(then, n_then, now, len(values)))


def _compare(column: Column, summary: ColumnSummary, n_then: float, values: Array) -> dict[str, Any]:
    """The bins are those of the summary, and one for missing values."""
    known = np.sort(values[~np.isnan(values)])
    missing, marks = 1 - len(known) / len(values), tolerant_marks(column, summary)
    counts = known.searchsorted(marks, "right") - (known.searchsorted(marks) if column.categories else 0)
    now = _bins(column, missing, counts / max(len(known), 1))
    # As for notes, the nearer of the weighted and the plain training rows counts.
    references = [_bins(column, each.missing, np.array(each.shares)) for each in (summary, summary.unweighted)]
    psi = min(_psi(then, n_then, now, len(values)) for then in references)
    # Times the samples' harmonic size, the index is chi-squared. Wilson and Hilferty's formula gives the quantile.
    freedom = max(1, int(np.count_nonzero(references[0] + now > 1e-9)) - 1)
    chance = freedom * (1 - 2 / (9 * freedom) + _Z * math.sqrt(2 / (9 * freedom))) ** 3 * (1 / n_then + 1 / len(values))
    return {
        "psi": psi,
        "shifted": len(values) >= FEWEST_ROWS and psi >= max(_LEAST_SHIFT, chance),
        "typical": _typical_then(column, summary),
        "typical_now": _typical_now(column, known),
        "missing": summary.missing,
        "missing_now": missing,
    }


def _bins(column: Column, missing: float, shares: Array) -> Array:
    running = np.concatenate(([0.0], shares.cumsum() if column.categories else shares, [1.0]))
    return np.append(np.maximum(np.diff(running), 0) * (1 - missing), missing)


def _psi(then: Array, n_then: float, now: Array, n_now: float) -> float:
    """Each bin's share is raised on both sides by half a row of the smaller sample, so that none is empty."""
    floor = 0.5 / min(n_then, n_now)
    return float((now - then) @ np.log((now + floor) / (then + floor)))


def _typical_then(column: Column, summary: ColumnSummary) -> str | None:
    """The commonest category, or the cut nearest above the median."""
    shares = np.array(summary.shares)
    if not len(shares):
        return None
    at = int(shares.argmax()) if column.categories else min(int(shares.searchsorted(0.47)), len(shares) - 1)
    return _in_words(column, summary.values[at])


def _typical_now(column: Column, known: Array) -> str | None:
    if not len(known):
        return None
    middle = np.bincount(known.astype(np.intp)).argmax() if column.categories else known[len(known) // 2]
    return _in_words(column, float(middle))


def _in_words(column: Column, value: float) -> str:
    return format_value(column, value) if column.is_discrete else amount(value)
