"""The report's charts, as places in a picture. The template draws them."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from treewright.evaluation.scores import Performance
from treewright.reporting.size_curve import Point
from treewright.views.captions import count, rate_text

# The plot's edges, in a picture of 330 by 250.
_LEFT, _RIGHT, _TOP, _BOTTOM = 62, 312, 12, 204


class Axis(NamedTuple):
    title: str
    place: Callable[[float], float]
    # Each mark's place and text.
    marks: list[tuple[float, str]]


class Dot(NamedTuple):
    x: float
    y: float
    title: str
    # The places of the ends of its interval.
    span: tuple[float, float] | None = None


@dataclass
class Chart:
    across: Axis
    up: Axis
    dots: list[Dot]
    # The ends of a dashed line to compare with.
    reference: list[tuple[float, float]] = field(default_factory=list)
    left, right, top, bottom = _LEFT, _RIGHT, _TOP, _BOTTOM


def gains_chart(performance: Performance, positive: str) -> Chart | None:
    if not performance.lift or math.isnan(performance.lift[0].gain):
        return None
    across = _shares("Rows, the highest ranked first", 0, 1, _LEFT, _RIGHT)
    up = _shares("Share found", 0, 1, _BOTTOM, _TOP)
    points = [(0.0, 0.0), *((tenth.share, tenth.gain) for tenth in performance.lift)]
    dots = [
        Dot(across.place(share), up.place(gain), f"The top {share:.0%} hold {rate_text(gain)} of {positive}")
        for share, gain in points
    ]
    return Chart(across, up, dots, [(_LEFT, _BOTTOM), (_RIGHT, _TOP)])


def calibration_chart(performance: Performance) -> Chart | None:
    bins = performance.calibration
    if not bins:
        return None
    highest = float(np.nanmax([(one.predicted, one.observed, one.interval[1]) for one in bins]))
    given = "Probability given" if performance.class_weight is None else "Weighted score given"
    across, up = _shares(given, 0, highest, _LEFT, _RIGHT), _shares("Real rate", 0, highest, _BOTTOM, _TOP)
    dots = [
        Dot(
            across.place(one.predicted),
            up.place(one.observed),
            f"{count(one.rows)} rows: given {rate_text(one.predicted)}, really {rate_text(one.observed)}",
            None if math.isnan(one.interval[0]) else (up.place(one.interval[0]), up.place(one.interval[1])),
        )
        for one in bins
    ]
    return Chart(across, up, dots, [(_LEFT, _BOTTOM), (_RIGHT, _TOP)])


def size_chart(curve: list[Point], unit: str) -> Chart | None:
    """Sizes are on a scale of ratios once they span a wide range."""
    if len(curve) < 2:
        return None
    sizes, skills = np.array(curve).T
    wide = sizes[-1] > 12
    factors = (1, 2, 5) if sizes[-1] < 500 else (1,)
    marks = [factor * 10**power for power in range(8) for factor in factors] if wide else list(range(13))

    def place(size: float) -> float:
        places = np.array([size, sizes[0], sizes[-1]])
        places = np.log(places + (sizes[0] < 1)) if wide else places
        return round(float(np.interp(places[0], places[1:], (_LEFT + 8, _RIGHT - 8))), 1)

    labelled = [(place(mark), count(mark)) for mark in marks if sizes[0] <= mark <= sizes[-1]]
    up = _shares("Error saved", max(skills.min(), -9.0), max(skills.max(), skills.min() + 0.02, 0), _BOTTOM, _TOP)
    dots = [Dot(place(size), up.place(skill), f"Size {count(size)}: {skill:z.1%}") for size, skill in curve]
    return Chart(Axis(f"Number of {unit}", place, labelled), up, dots)


def _shares(title: str, low: float, high: float, start: float, end: float) -> Axis:
    """An axis of round percentages that takes in `low` and `high`."""
    span = max(high - low, 1e-4)
    unit = 10.0 ** math.floor(math.log10(span / 4))
    step = unit * next(factor for factor in (1, 2, 5, 10, 20) if span / (unit * factor) <= 5)
    first = math.floor(low / step + 0.02)
    levels = np.arange(first, max(first + 1, math.ceil(high / step - 0.02)) + 1) * step

    def place(share: float) -> float:
        return round(float(np.interp(share, levels[[0, -1]], (start, end))), 1)

    return Axis(title, place, [(place(level), f"{100 * level + 0.0:.4g}%") for level in levels])
