"""The frame of segments as cells for a person to read."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from treewright.views.captions import amount, count, digits_for, lift_text, rate_text

if TYPE_CHECKING:
    import polars as pl


def cell(value: Any, wording: Callable[[Any], str]) -> str:
    return "-" if value is None or value != value else wording(value)


def segment_cells(frame: "pl.DataFrame", shows_class: bool) -> tuple[list[str], list[list[str]]]:
    """A header and rows, less the rules. Beside figures for now, those of training are cut to the share and rate."""
    name = "rate" if "rate" in frame.columns else "mean"
    digits = digits_for(frame[name].drop_nulls().to_numpy())
    figure = rate_text if name == "rate" else lambda value: amount(value, digits)

    def column(key: str, wording: Callable[[Any], str]) -> list[str]:
        return [cell(value, wording) for value in frame[key]]

    def span(low: str, high: str) -> list[str]:
        ends = zip(frame[low], frame[high], strict=True)
        return ["-" if a is None else f"{figure(a)} to {figure(b)}" for a, b in ends]

    columns = {"segment": column("segment", str)} | ({"class": column("prediction", str)} if shows_class else {})
    if f"{name}_now" in frame.columns:
        columns |= {
            "rows now": column("rows_now", count),
            "share then": column("share", rate_text),
            "share now": column("share_now", rate_text),
            f"{name} then": column(name, figure),
            f"{name} now": column(f"{name}_now", figure),
            "95% interval now": span("low_now", "high_now"),
            "lift now": column("lift_now", lift_text),
        }
    else:
        columns |= {"rows": column("rows", count), "share": column("share", rate_text)}
        if "rows_now" in frame.columns:
            columns |= {"rows now": column("rows_now", count), "share now": column("share_now", rate_text)}
        columns |= {name: column(name, figure), "95% interval": span("low", "high"), "lift": column("lift", lift_text)}
        if frame["low"].is_null().all():
            del columns["95% interval"]
        if "range_low" in frame.columns:
            columns["80% range"] = span("range_low", "range_high")
    return list(columns), [list(row) for row in zip(*columns.values(), strict=True)]


def with_rules(table: str, rules: list[str], heading: str = "rule") -> str:
    """An aligned table with a last column that is too long to pad."""
    lines = table.split("\n")
    return "\n".join(f"{line}  {rule}" for line, rule in zip(lines, [heading, *rules], strict=True))
