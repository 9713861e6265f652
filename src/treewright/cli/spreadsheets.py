"""Keeping users' text from being run as a formula when a spreadsheet opens our CSV."""

import polars as pl

_FORMULA = r"^\s*[=+\-@＝＋－＠]"
# A sign with nothing to work on, or a signed number, is shown as it stands.
_HARMLESS = r"^\s*(?:[=@]|[+\-]+|[+\-][\d.,]+(?:[eE][+\-]?\d+)?%?)\s*$"


def as_text(cells: pl.Expr) -> pl.Expr:
    """An apostrophe before each cell that would be taken for a formula."""
    formula = cells.str.contains(_FORMULA) & ~cells.str.contains(_HARMLESS)
    return pl.when(formula).then("'" + cells).otherwise(cells).name.keep()


def cell_as_text(cell: str) -> str:
    return cell if cell[:1].isalnum() else pl.DataFrame({"cell": [cell]}).select(as_text(pl.col("cell"))).item()
