"""treewright predict"""

import gzip
import sys
import warnings
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Annotated, Any

import polars as pl
from typer import Option

from treewright._runtime.arrays import Array
from treewright._runtime.errors import TreewrightError, note, suggestion
from treewright._runtime.files import atomic_write
from treewright._runtime.forks import require_polars_threads
from treewright.cli.jit_policy import note_size
from treewright.cli.options import DataFile, ModelFile, Output, Positive, split_names
from treewright.cli.reading import Reading, load_model
from treewright.cli.spreadsheets import as_text, cell_as_text
from treewright.data.encoding import UnseenCategories, encode
from treewright.data.files import naming_file
from treewright.model.base import MOST_SCORES, Model
from treewright.model.cases import each_answer
from treewright.model.feed_check import RowSample, note_broken_columns


def command(
    model_file: ModelFile,
    data: DataFile,
    reading: Reading,
    proba: Annotated[bool, Option("--proba", help="Add each class's probability.")] = False,
    segment: Annotated[
        bool,
        Option("--segment", help="Add the number of the leaf that the row reaches, with one column for each tree."),
    ] = False,
    reasons: Annotated[
        int | None,
        Option(metavar="N", min=1, help="Add, in words, the N columns that push the row most to the positive class."),
    ] = None,
    positive: Positive = None,
    keep: Annotated[
        list[str] | None, Option(metavar="COL", help="Copy an input column, such as an identifier. Repeatable.")
    ] = None,
    keep_all: Annotated[bool, Option("--keep-all", help="Copy every input column.")] = False,
    raw: Annotated[
        bool,
        Option(
            "--raw",
            help="Write text exactly as it is. By default, text that a spreadsheet would run as a formula gets an"
            " apostrophe in front.",
        ),
    ] = False,
    output: Output = None,
) -> None:
    """Predict each row of a file, and write CSV in the same order, with the answer in the column `prediction`.

    The file is read a piece at a time, so it may be larger than memory. A note at the end names any column that the
    model uses whose values are very different from those in training.
    """
    require_polars_threads("predict")
    suffixes = [suffix.lower() for suffix in output.suffixes[-2:]] if output else []
    if suffixes and suffixes[-1] in (".parquet", ".xlsx", ".xls", ".arff", ".json"):
        raise TreewrightError(f"predict writes text, not {suffixes[-1]}. End --output in .csv, .tsv or .csv.gz.")
    model = load_model(model_file)
    if proba and not any(each.schema.is_classification for each in each_answer(model)):
        raise TreewrightError(f"{model_file} predicts numbers, which have no probabilities. Leave out --proba.")
    if positive is not None and not reasons:
        raise TreewrightError("--positive names the class that reasons are for. Add --reasons 3, or leave it out.")
    reasons_of = _reason_finder(model, reasons, positive, raw) if reasons else None

    with ExitStack() as files:
        stream: Any = sys.stdout.buffer if output is None else files.enter_context(atomic_write(output))
        if suffixes[-1:] == [".gz"]:
            stream = files.enter_context(gzip.GzipFile("", "wb", 1, stream, mtime=0))
        files.enter_context(_unseen_categories_added_up())
        header, sample = True, RowSample(len(model.schema.columns))
        labels = _labels(model, raw)
        used = set() if keep_all else {model.schema.names[column] for column in model.used_columns}
        for batch in reading.batches(data, model, used.difference(split_names(keep, model.schema.names))):
            with naming_file(str(data)):
                values = encode(model.schema, batch, model.used_columns)
                further = _further_answers(model, batch, proba, raw)
            sample.add(values)
            kept = batch if keep_all else _kept(batch, keep, data)
            kept = kept if raw or not kept.width else kept.with_columns(as_text(pl.col(pl.String)))
            for start, answers in _answers(model, values, labels, proba, segment):
                answers = answers.hstack([column.slice(start, answers.height) for column in further])
                if reasons_of:
                    answers = answers.hstack(reasons_of(values[start : start + answers.height]))
                rows = _joined(kept.slice(start, answers.height), answers)
                rows = rows.rename(cell_as_text) if header and not raw else rows
                # Written by Python, which reports a closed pipe or a full disk as what it is.
                stream.write(rows.write_csv(include_header=header, separator=",\t"[".tsv" in suffixes]).encode())
                header = False
    note_broken_columns(model, sample.values)


@contextmanager
def _unseen_categories_added_up() -> Iterator[None]:
    """One note for each column of the file, in place of one for each batch."""
    counts: dict[str, Counter[Any]] = defaultdict(Counter)
    show = warnings.showwarning

    def add_up(message: Any, *details: Any) -> None:
        if isinstance(unseen := next(iter(message.args), None), UnseenCategories):
            counts[unseen.name].update(unseen.counts)
        else:
            show(message, *details)

    with warnings.catch_warnings():
        warnings.showwarning = add_up  # type: ignore[assignment]
        yield
    for name, total in counts.items():
        note(UnseenCategories(name, total))


def _kept(batch: pl.DataFrame, keep: list[str] | None, data: Path) -> pl.DataFrame:
    names = dict.fromkeys(split_names(keep, batch.columns))
    for name in names:
        if name not in batch.columns:
            raise TreewrightError(f"{data} has no column {name!r} to keep.{suggestion(name, batch.columns)}")
    return pl.DataFrame([batch[name] for name in names])


def _answers(
    model: Model, values: Array, labels: pl.Series, proba: bool, segment: bool
) -> Iterator[tuple[int, pl.DataFrame]]:
    """Pieces of the batch's answers, each with the row that it starts at."""
    schema = model.schema
    step = max(1, MOST_SCORES // (schema.n_outputs + segment * len(model.members[0])))
    for start in range(0, len(values) or 1, step):
        if proba and schema.is_classification:
            scores = model.scores(values[start : start + step])
            answers = model.decide(scores)
            shares = {f"probability_{label}": scores[:, code] for code, label in enumerate(schema.target.categories)}
        else:
            answers, shares = model.answers(values[start : start + step]), {}
        leaves = _segments(model, values[start : start + step]) if segment else {}
        predictions = labels.gather(answers) if len(labels) else answers
        yield start, pl.DataFrame({"prediction": predictions, **shares, **leaves})


def _labels(model: Model, raw: bool) -> pl.Series:
    names = pl.DataFrame(pl.Series(list(map(str, model.schema.target.categories)), dtype=pl.String))
    return (names if raw else names.select(as_text(pl.first()))).to_series()


def _further_answers(model: Model, batch: pl.DataFrame, proba: bool, raw: bool) -> list[pl.Series]:
    """The columns for a case base's other answers, each with that answer's name after its own."""
    columns = []
    for other in each_answer(model)[1:]:
        values, schema = encode(other.schema, batch, other.used_columns), other.schema
        pieces = _answers(other, values, _labels(other, raw), proba, False)
        answers = pl.concat([piece for _, piece in pieces])
        columns += [column.alias(f"{column.name}_{schema.target.name}") for column in answers]
    return columns


def _reason_finder(model: Model, n: int, positive: str | None, raw: bool) -> Callable[[Array], pl.DataFrame]:
    from treewright.attribution.reason_codes import ReasonCodes

    codes = ReasonCodes(model, n, positive)
    if not raw:
        # Each phrase is made safe once, and not in every row.
        codes.phrases = codes.phrases.to_frame().select(as_text(pl.first())).to_series()

    def reasons_of(values: Array) -> pl.DataFrame:
        note_size(len(values) * model.n_nodes)
        return codes.frame(values)

    return reasons_of


def _segments(model: Model, values: Array) -> dict[str, Array]:
    numbers = model.segments_of(values)
    if numbers.ndim == 1:
        return {"segment": numbers}
    return {f"segment_{tree}": column for tree, column in enumerate(numbers.T, 1)}


def _joined(kept: pl.DataFrame, answers: pl.DataFrame) -> pl.DataFrame:
    """The kept columns, then the answers, whose names come first where the two clash."""
    for name in set(kept.columns).intersection(answers.columns):
        renamed = f"input_{name}"
        while renamed in kept.columns:
            renamed = f"input_{renamed}"
        note(f"The input column {name!r} is written as {renamed!r}.")
        kept = kept.rename({name: renamed})
    return pl.DataFrame([*kept.get_columns(), *answers.get_columns()])
