"""The other forms in which a text category reaches an export, such as 1.0 for "1" from a column of floats."""

import math
import unicodedata
from typing import Any

from treewright.data.cells import encode_values
from treewright.data.schema import Column, Label
from treewright.data.values import meaning


def other_spellings(column: Column, numbers: bool = False) -> dict[Any, Label]:
    """Likely text, and on request numbers, that `predict` takes for one of the column's categories."""
    likely: list[Any] = []
    for category in column.categories:
        meant = meaning(category)
        if isinstance(meant, str):
            likely += [meant, unicodedata.normalize("NFD", meant)]
            continue
        likely += [meant] * (numbers and math.isfinite(meant))
        if isinstance(meant, bool):
            likely += [str(meant), str(meant).lower(), str(meant).upper(), str(int(meant))]
        else:
            likely += [str(meant), f"{meant}.0" if isinstance(meant, int) else str(meant).removesuffix(".0")]
    likely = [other for other in dict.fromkeys(likely) if other not in column.codes]
    codes = encode_values(column, likely)
    return {other: column.decode(code) for other, code in zip(likely, codes, strict=True) if not math.isnan(code)}
