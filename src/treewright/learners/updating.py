"""Going on learning from a model file."""

import math
import warnings
from typing import Any, NamedTuple

import numpy as np

from treewright._runtime.errors import Note, TreewrightError, note, suggestion
from treewright._runtime.files import PathLike
from treewright._runtime.shared_files import FileVersion
from treewright.data.files import naming_file, read_table
from treewright.data.make_table import table_for
from treewright.data.table import Table
from treewright.learners.cases import Cases
from treewright.learners.incremental import IncrementalTree
from treewright.learners.incremental.memory import Memory, checked, unpack_rows
from treewright.learners.incremental.rows import Rows
from treewright.learners.several_answers import SeveralMemories, joined
from treewright.model.base import Model
from treewright.model.cases import CaseBase, NumericCases, each_answer
from treewright.model.provenance import Provenance, TableRecord
from treewright.model.row_sketch import Verdict
from treewright.model.storage import LearningState, load_state, reporting_damage
from treewright.model.storage.records import Damage
from treewright.saving import save


class Update(NamedTuple):
    model: Model
    n_new_rows: int
    n_rows: int
    # The old model's on the added rows: accuracy for classes, and the mean absolute error for numbers.
    accuracy_before: float
    error_before: float
    # Whether there are grounds to say that it had not seen them.
    rows_are_new: bool
    # The same for each further answer column.
    others: tuple["Update", ...] = ()


def resume(path: PathLike) -> Memory | SeveralMemories:
    """The learner and the rows of a saved incremental tree or case base."""
    state = load_state(path)
    memories = [memory_of(state._replace(model=each), path) for each in each_answer(state.model)]
    return SeveralMemories(memories) if memories[1:] else memories[0]


def memory_of(state: LearningState, path: PathLike) -> Memory:
    if isinstance(state.model, CaseBase):
        with reporting_damage(path):
            return _memory_of_cases(state.model)
    if not state.data:
        raise TreewrightError(
            f"{path} holds no learning state. Make it with --learner incremental or cases;"
            " in Python, save the estimator and not its model_."
        )
    with reporting_damage(path):
        try:
            learner = IncrementalTree(**state.data["settings"])
            learner.check_settings()
            if learner.own_settings() != state.data["settings"]:
                raise TypeError
        except (KeyError, TypeError, TreewrightError) as error:
            raise Damage("its settings are malformed") from error
        return Memory(learner, unpack_rows(state))


def _memory_of_cases(model: CaseBase) -> Memory:
    learner = Cases(n_neighbors=model.n_neighbors, similarity=model.similarity)
    if model.forest is not None:
        learner.n_estimators = len(model.forest.trees)
    cases, labels = np.nonzero(model.counts)
    target = labels.astype(np.int32)
    if isinstance(model, NumericCases):
        target, learner.adapt = model.solutions, model.adaptation is not None
    table = Table(model.schema, model.values[cases], target, model.counts[cases, labels])
    return Memory(learner, checked(Rows.of_table(table)), model)


def update_file(
    model_path: PathLike, data_path: PathLike, output: PathLike | None = None, weight: str | None = None, **options: Any
) -> Update:
    """Add a file's rows to a saved model, and save it again. `options` are those of `read_table`."""
    version = FileVersion(model_path)
    state = load_state(model_path)
    olds = each_answer(state.model)
    memories = [memory_of(state._replace(model=old), model_path) for old in olds]
    frame = read_table(data_path, schema=state.model.schema, **options)
    apart = [*(old.schema.target.name for old in olds), *filter(None, [weight])]
    with naming_file(data_path):
        for name in apart:
            if name not in frame.columns:
                raise TreewrightError(f"There is no column {name!r}.{suggestion(name, frame.columns)} Add it.")
        X, weights = frame.drop(apart), frame[weight] if weight else None
        updates = [
            _add_rows(memory, old, X, frame[old.schema.target.name], weights)
            for memory, old in zip(memories, olds, strict=True)
        ]
        if not any(update.n_new_rows for update in updates):
            raise TreewrightError("There are no rows to learn from.")
    model = joined([update.model for update in updates])
    # A case base is its own learning state.
    with version.saving_to(output or model_path):
        save(model if isinstance(model, CaseBase) else memories[0].state(), output or model_path)
    return updates[0]._replace(model=model, others=tuple(updates[1:]))


def _add_rows(memory: Memory, old: Model, X: Any, y: Any, weights: Any) -> Update:
    rows = memory.rows
    n_before, weight_before = len(rows.table()), float(rows.table().weights.sum())
    known = set(map(str.strip, rows.inputs.input_names))
    extra = [name for name in X.columns if old.schema.named and name.strip() not in known]
    rows.add(X.drop(extra), y, weights, strict=True)
    if rows.n_rows == n_before:
        return Update(old, 0, n_before, math.nan, math.nan, False)
    if extra:
        note(f"Left out {', '.join(map(repr, extra))}: the model was not made with {'them' if extra[1:] else 'it'}.")
    memory.before = _updated(old.provenance, weight_before)
    table, is_new = rows.table(), np.arange(rows.n_rows) >= n_before
    verdict = TableRecord.of(table.take(~is_new)).recognise(table.take(is_new))
    if verdict.is_seen:
        note("The model had learnt many of these rows already. They now count twice, and give no accuracy.")
    score = math.nan if verdict.is_seen else _score(old, X, y, weights)
    scores = (score, math.nan) if old.schema.is_classification else (math.nan, score)
    are_new = verdict is Verdict.NEW and not memory.before.tuned
    return Update(memory.model, rows.n_rows - n_before, rows.n_rows, *scores, are_new)


def _updated(old: Provenance, weight_kept: float) -> Provenance:
    """A condensed case base has seen rows that it no longer holds, so their record is kept."""
    forgot = old.fitted and old.fitted.get().weight > 1.001 * weight_kept
    return Provenance(steps=("updated",), tuned=(*old.tuned, old.fitted) if old.fitted and forgot else old.tuned)


def _score(model: Model, X: Any, y: Any, weights: Any) -> float:
    """Accuracy or mean error. NaN if the rows changed a column's kind, so that the old model cannot read them."""
    # A new category is what updating is for, and needs no note.
    with warnings.catch_warnings(action="ignore", category=Note):
        try:
            table = table_for(model.schema, X, y, weights, model.used_columns, strict=False)
        except TreewrightError:
            return math.nan
    answers = model.answers(table.values)
    scores = answers == table.target if model.schema.is_classification else np.abs(answers - table.target)
    return float(np.average(scores, weights=table.weights))
