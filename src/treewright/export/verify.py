"""Running an export for real, and comparing what it gives with the model."""

import math
import subprocess
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from treewright._runtime.arrays import Array
from treewright._runtime.errors import TreewrightError
from treewright._runtime.lazy import require
from treewright.data.encoding import encode, find_columns
from treewright.data.schema import Column
from treewright.data.sources import source_of
from treewright.model.base import Model

# Sums are added in another order, and so may differ by rounding.
SCORE_TOLERANCE = 1e-12

# For each column by name, its typed cells; None is missing.
Cells: TypeAlias = dict[str, list[Any]]


class Answers(NamedTuple):
    predictions: list[Any]
    probabilities: Array | None = None


Runner: TypeAlias = Callable[[Any], Answers]


class Trial(NamedTuple):
    """A model, its export's source, and rows to run that on."""

    model: Model
    source: str
    X: Any


def cells_of(model: Model, X: Any) -> Cells:
    """The tested columns as a database would hold them. Text stays as it is, so that unseen values are tried."""
    schema, used = model.schema, model.used_columns
    source, values = source_of(X), encode(schema, X, used)
    cells = {}
    for index, position in zip(used, find_columns(schema, source, used), strict=True):
        column = schema.columns[index]
        cells[column.name] = [code if math.isinf(code) else column.decode(code) for code in values[:, index].tolist()]
        if column.categories and isinstance(column.categories[0], str):
            coded = source.vector(position).coded()
            raw = (coded.distinct[code] for code in coded.codes.tolist())
            pairs = zip(raw, cells[column.name], strict=True)
            cells[column.name] = [text if isinstance(text, str) else category for text, category in pairs]
    # A table needs a column, even if the model tests none.
    return cells or {"unused": [None] * source.n_rows}


def answers_in(rows: Sequence[Sequence[Any]], target: Column | None = None) -> Answers:
    """From rows that hold a prediction, and perhaps probabilities. With a `target`, predictions are encoded."""
    has_probabilities = bool(len(rows)) and len(rows[0]) > 1
    predictions = [row[0] if target is None or not target.categories else target.decode(row[0]) for row in rows]
    return Answers(predictions, np.array([row[1:] for row in rows], float) if has_probabilities else None)


def run_program(command: list[str], folder: str, given: bytes = b"") -> bytes:
    """What a compiler, or a program that runs an export, prints."""
    try:
        done = subprocess.run(command, cwd=folder, input=given, capture_output=True)
    except FileNotFoundError:
        raise TreewrightError(f"The check needs {command[0]}, which is not on the PATH. Install it.") from None
    if done.returncode:
        raise TreewrightError(f"{command[0]} failed: {done.stderr.decode(errors='replace').strip()[:1000]}")
    return done.stdout


def python_runner(model: Model, source: str) -> Runner:
    """Runs a module of `to_python`."""
    module: dict[str, Any] = {}
    exec(compile(source, "<export>", "exec"), module)

    def run(X: Any) -> Answers:
        cells = cells_of(model, X)
        rows = [dict(zip(cells, row, strict=True)) for row in zip(*cells.values(), strict=True)]
        probabilities = module.get("predict_proba", lambda row: ())
        return answers_in([(module["predict"](row), *probabilities(row)) for row in rows])

    return run


def onnx_runner(model: Model, graph: bytes) -> Runner:
    """Runs a graph of `to_onnx` in ONNX Runtime."""
    from treewright.export.onnx.inputs import onnx_inputs

    session = require("onnxruntime", "onnx").InferenceSession(graph, providers=["CPUExecutionProvider"])

    def run(X: Any) -> Answers:
        predictions, *probabilities = session.run(None, onnx_inputs(model, X))
        return Answers(predictions.tolist(), *probabilities)

    return run


class Difference(NamedTuple):
    # Counted from 0.
    row: int
    # A prediction or, where that agrees, the probabilities.
    model: Any
    export: Any

    def __str__(self) -> str:
        return f"The export gives {self.export!r} for row {self.row + 1}, but the model gives {self.model!r}."


def differences(model: Model, X: Any, answers: Answers) -> list[Difference]:
    """The rows on which an export's answers are not the model's."""
    scores = model.scores(encode(model.schema, X, model.used_columns))
    if model.schema.is_classification:
        expected = model.schema.classes[model.decide(scores)].tolist()
        wrong = np.array([ours != theirs for ours, theirs in zip(expected, answers.predictions, strict=True)], bool)
    else:
        expected = scores[:, 0].tolist()
        wrong = ~_close(scores, np.array(answers.predictions, float)[:, np.newaxis])
    found = [Difference(row, expected[row], answers.predictions[row]) for row in np.flatnonzero(wrong).tolist()]
    if answers.probabilities is not None:
        rows = np.flatnonzero(~wrong & ~_close(scores, answers.probabilities)).tolist()
        found += [Difference(row, scores[row].tolist(), answers.probabilities[row].tolist()) for row in rows]
    return sorted(found)


def _close(ours: Array, theirs: Array) -> Array:
    # Terms may cancel, so the error goes with the size of the scores in general.
    finite = np.abs(ours[np.isfinite(ours)])
    scale = finite.mean() if finite.size else 0
    return np.asarray(np.isclose(theirs, ours, rtol=SCORE_TOLERANCE, atol=SCORE_TOLERANCE * scale).all(axis=1))
