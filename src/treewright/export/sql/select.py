"""The whole query: which columns it gives, and under which names."""

import re
from collections import Counter
from collections.abc import Sequence
from typing import Any, NamedTuple

from treewright._runtime.collector import collector_paused
from treewright._runtime.errors import TreewrightError
from treewright.data.schema import Schema
from treewright.export.plan import plan_of, refuse_cases, segment_choices
from treewright.export.sql.conditions import Conditions
from treewright.export.sql.dialect import Dialect
from treewright.export.sql.query import Query
from treewright.export.sql.reading import SOURCE
from treewright.export.sql.scores import Scores
from treewright.model.base import Model

# A smaller model is left open to the planner, which can then push a filter on a kept column down to an index.
_FENCED_NODES = 200

_NAME_PART = re.compile(r'"((?:[^"]|"")+)"|`((?:[^`]|``)+)`|([^.]+)')


class Outputs(NamedTuple):
    """The columns of the result, in their order. See `to_sql`."""

    keep: tuple[str, ...] = ()
    prediction: str = "prediction"
    proba: bool = False
    segment: bool = False
    reasons: int = 0
    positive: Any = None


@collector_paused()
def select(model: Model, engine: Dialect, table: str | Sequence[str], wanted: Outputs, checked_rows: int = 0) -> str:
    """For a check, the query reads only `checked_rows`, and gives the tested columns first, as they are stored."""
    refuse_cases(model, "SQL")
    schema, parts = model.schema, table_parts(table)
    tested = [schema.names[index] for index in model.used_columns]
    _refuse_name_clashes(engine, schema, tested)
    query = Query(engine, [*schema.names, *parts, *wanted.keep, wanted.prediction])
    conditions = Conditions(model, query)
    outputs = _outputs(model, conditions, wanted)
    counts = Counter(engine.name_key(name) for name, _ in outputs)
    if twice := [name for name, _ in outputs if counts[engine.name_key(name)] > 1]:
        raise TreewrightError(
            f"The result would have two columns called {twice[0]!r}. Do not keep it, or give the prediction"
            " another name (prediction=, or --prediction)."
        )

    source = ".".join(map(conditions.name, parts))
    named = {conditions.name(name): expression for name, expression in outputs}
    if checked_rows:
        source = f"({engine.first_rows(source, checked_rows)})"
        stored = [query.read("keep", f"{SOURCE}.{conditions.name(name)}") for name in tested]
        named = {f"{name}_stored": name for name in stored} | named
    text = query.text(named, f"{source} AS {SOURCE}", fenced=model.n_nodes > _FENCED_NODES)
    if len(text) > engine.max_characters:
        raise TreewrightError(
            f"This query has {len(text):,} characters, and {engine.title} allows {engine.max_characters:,}."
            " Prune or shrink the model, or export to ONNX."
        )
    return text


def _outputs(model: Model, conditions: Conditions, wanted: Outputs) -> list[tuple[str, str]]:
    """The name and expression of each column."""
    query, plan = conditions.query, plan_of(model, "SQL")
    if wanted.proba and not model.schema.is_classification:
        raise TreewrightError("A regression model has no class probabilities. Export it without them.")
    writer = Scores(conditions, plan)
    outputs = [(name, query.read("keep", f"{SOURCE}.{conditions.name(name)}")) for name in wanted.keep]
    scores = [query.define("score", score) for score in writer.scores(plan.scoring)] if wanted.proba else []
    answer = writer.winner(scores) if wanted.proba else writer.answer(plan.scoring)
    outputs.append((wanted.prediction, answer))
    if wanted.proba:
        outputs += zip(_probability_names(query.dialect, model.schema), scores, strict=True)
    if wanted.segment:
        for number, (outcome, segments) in enumerate(segment_choices(model), 1):
            name = f"segment_{number}" if model.kind == "forest" else "segment"
            outputs.append((name, writer.case(outcome, list(map(str, segments)))))
    if wanted.reasons:
        # Imported here, since it brings in the compiled kernels.
        from treewright.export.sql.reasons import reason_columns

        outputs += reason_columns(model, conditions, answer, wanted.reasons, wanted.positive)
    return outputs


def table_parts(table: str | Sequence[str]) -> list[str]:
    """Dots part a name, except inside quotes. Every part is quoted afresh, so no name is ever read as SQL."""
    parts = list(table)
    if isinstance(table, str):
        found = _NAME_PART.findall(table)
        parts = [double.replace('""', '"') or back.replace("``", "`") or bare for double, back, bare in found]
    if not parts or not all(parts):
        raise TreewrightError(f"{table!r} names no table. Give a name such as customers or sales.customers.")
    return parts


def _refuse_name_clashes(engine: Dialect, schema: Schema, used: list[str]) -> None:
    alike: dict[str, list[str]] = {}
    for name in (*schema.names, *(column.name for column in schema.left_out)):
        alike.setdefault(engine.name_key(name), []).append(name)
    for name in used:
        if len(names := alike[engine.name_key(name)]) > 1:
            raise TreewrightError(
                f"{engine.title} cannot tell the columns {names[0]!r} and {names[1]!r} apart."
                " Rename one, and fit again."
            )


def _probability_names(engine: Dialect, schema: Schema) -> list[str]:
    """Where the engine cannot tell names apart, the class's position goes before its label."""
    labels = schema.target.categories
    names = [engine.output_name(f"probability_{label}") for label in labels]
    if len(set(map(engine.name_key, names))) == len(names):
        return names
    return [engine.output_name(f"probability_{position}_{label}") for position, label in enumerate(labels)]
