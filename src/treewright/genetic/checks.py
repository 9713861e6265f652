"""Refusing arguments that kernels, which check nothing, could not survive."""

import math
from numbers import Integral, Real
from typing import Any

from treewright._runtime.errors import TreewrightError


def check_whole(name: str, value: Any, least: int, most: float = math.inf) -> None:
    if not isinstance(value, Integral) or not least <= int(value) <= most:
        bounds = f", {least} or more" if most == math.inf else f" from {least} to {most}"
        raise TreewrightError(f"{name} must be a whole number{bounds}, not {value!r}.")


def check_rate(name: str, value: Any) -> None:
    if not isinstance(value, Real) or not 0 <= float(value) <= 1:
        raise TreewrightError(f"{name} must be a number from 0 to 1, not {value!r}.")
