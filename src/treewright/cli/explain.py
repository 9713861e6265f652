"""treewright explain"""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from typer import Argument, Option

from treewright._runtime.arrays import Array
from treewright._runtime.errors import TreewrightError, note, suggestion
from treewright.cli.jit_policy import note_size
from treewright.cli.options import Json, ModelFile, Output, Positive, check_output
from treewright.cli.printing import emit, emit_json, tell
from treewright.cli.reading import Reading, TargetColumn, WeightColumn, load_model
from treewright.data.cells import CellError
from treewright.data.encoding import encode, encode_row, find_columns
from treewright.data.files import naming_file
from treewright.data.sources import source_of
from treewright.evaluation.recognition import recognise
from treewright.explanation.explain import explain
from treewright.explanation.importance import measure
from treewright.model.base import Model
from treewright.views.captions import counted

_FIRST_ROWS = 10


def command(
    model_file: ModelFile,
    given: Annotated[
        list[str] | None,
        Argument(
            metavar="DATA|COL=VALUE",
            help="A table, or one row as COL=VALUE pairs. Pairs after a table replace the values in its rows.",
        ),
    ] = None,
    rows: Annotated[
        list[int] | None, Option("--row", metavar="N", min=1, help="A row of DATA, counted from 1. Repeatable.")
    ] = None,
    importances: Annotated[
        bool, Option("--importances", help="Print each column's importance. With DATA, add its permutation importance.")
    ] = False,
    shap: Annotated[
        bool, Option("--shap", help="Write SHAP values as CSV, for every row or for those chosen with --row.")
    ] = False,
    plot: Annotated[
        Path | None,
        Option(
            metavar="FILE",
            help="Draw SHAP values in a .png, .svg or .pdf file: a waterfall for one row, or a summary of many.",
        ),
    ] = None,
    positive: Positive = None,
    target: TargetColumn = None,
    weight: WeightColumn = None,
    output: Output = None,
    as_json: Json = False,
    *,
    reading: Reading,
) -> None:
    """Show why a model answers as it does for some rows, or which columns matter to it.

    With values, as in `explain churn.tw age=41 plan=gold`, columns not given are missing. With DATA, the first ten
    rows are explained unless --row chooses. With neither, prints the importances.
    """
    model = load_model(model_file)
    data, typed = _sort_arguments(model, given or [])
    if data is not None and output is not None:
        check_output(output, data)
    if rows and data is None:
        raise TreewrightError("--row picks a row of a file. Give the file after the model.")
    if importances and (typed or rows or shap or plot):
        raise TreewrightError("--importances is about the whole model. Leave out --row, COL=VALUE, --shap and --plot.")
    if shap or plot:
        from treewright.cli.shap_output import write_shap_values

        if not given:
            raise TreewrightError("SHAP values are of rows. Give a file after the model, or COL=VALUE.")
        if plot and data:
            check_output(plot, data)
        batches = _encoded(model, data, reading, rows, typed)
        write_shap_values(model, batches, positive, plot, output, as_json, table=shap and not plot)
        return
    if importances or not given:
        table = None if data is None else reading.table(data, model, target, weight)
        if table is not None and recognise(model, table).is_seen:
            note("The model was fitted on these rows, so permutation also credits what it learnt by heart.")
        found = measure(model, table, positive=positive)
        emit_json(found.records(), output) if as_json else emit(str(found), output)
        return
    chosen, explanations = _chosen_rows(model, data, reading, rows, typed), {}
    note_size(len(chosen) * model.n_nodes)
    for number, row in chosen.items():
        with _naming_row(data, number, typed):
            explanations[number] = explain(model, row, positive=positive)
    if as_json:
        emit_json([{"row_number": number, **one.to_dict()} for number, one in explanations.items()], output)
    else:
        blocks = (f"Row {number}: {one}" if number else str(one) for number, one in explanations.items())
        emit("\n\n\n".join(blocks), output)


@contextmanager
def _naming_row(data: Path | None, number: int | None, typed: dict[str, Any]) -> Iterator[None]:
    try:
        yield
    except CellError as error:
        place = "" if error.name in typed else f"{data}, row {number}: "
        raise TreewrightError(f"{place}{error}") from None


def _chosen_rows(
    model: Model, data: Path | None, reading: Reading, numbers: list[int] | None, typed: dict[str, Any]
) -> dict[Any, dict[str, Any]]:
    """By row number, or by None for a row that is all typed."""
    if data is None:
        return {None: dict.fromkeys(model.schema.names) | typed}
    return {number: row | typed for number, row in _read_rows(model, data, reading, numbers, typed).items()}


def _encoded(
    model: Model, data: Path | None, reading: Reading, numbers: list[int] | None, typed: dict[str, Any]
) -> Iterator[tuple[Array, Array]]:
    """Row numbers and encoded rows, a piece at a time: those chosen, or else the whole file."""
    schema = model.schema
    if data is None or numbers:
        for number, row in _chosen_rows(model, data, reading, numbers, typed).items():
            with _naming_row(data, number, typed):
                values = encode_row(schema, row, model.used_columns)
            yield np.array([number or 1]), values[np.newaxis]
        return
    fixed = [index for index in model.used_columns if schema.names[index] in typed]
    read, n_read = [index for index in model.used_columns if index not in fixed], 0
    constants = encode_row(schema, typed, fixed)[fixed]
    for frame in reading.batches(data, model, {schema.names[index] for index in read}):
        with naming_file(str(data)):
            values = np.array(encode(schema, frame, read), np.float64)
        values[:, fixed] = constants
        yield np.arange(n_read + 1, n_read + len(values) + 1), values
        n_read += len(values)


def _sort_arguments(model: Model, given: list[str]) -> tuple[Path | None, dict[str, Any]]:
    """The file and the typed values. Both a name and a value may hold an equals sign."""
    files, typed, names = [], {}, model.schema.input_names
    for word in given:
        name = max((name for name in names if word.startswith(f"{name}=")), key=len, default=None)
        if name is not None:
            typed[name] = word[len(name) + 1 :]
        elif "=" in word and not Path(word).exists():
            name = word.partition("=")[0]
            raise TreewrightError(f"The model has no column {name!r}.{suggestion(name, names)}")
        else:
            files.append(Path(word))
    if len(files) > 1:
        raise TreewrightError(
            f"Only one table is read, and {str(files[1])!r} is not COL=VALUE. Quote it if it has spaces."
        )
    return (files[0] if files else None), typed


def _read_rows(
    model: Model, data: Path, reading: Reading, numbers: list[int] | None, typed: dict[str, Any]
) -> dict[Any, dict[str, Any]]:
    """The cells that the model needs from the chosen rows, by row number. The file is read only as far as the last."""
    schema, wanted = model.schema, numbers or range(1, _FIRST_ROWS + 1)
    needed = [index for index in model.used_columns if schema.names[index] not in typed]
    found, n_read = {}, 0
    for frame in reading.batches(data, model):
        with naming_file(str(data)):
            positions = find_columns(schema, source_of(frame), needed)
        for number in wanted:
            if 0 < number - n_read <= frame.height:
                cells = frame.row(number - n_read - 1)
                # A one-hot change may have to switch off a column that the model never tests.
                untested = {name: cell for name, cell in zip(frame.columns, cells, strict=True) if name in schema.names}
                tested = {schema.names[index]: cells[at] for index, at in zip(needed, positions, strict=True)}
                found[number] = untested | tested
        n_read += frame.height
        if n_read > max(wanted):
            break
    if not found or (numbers and max(numbers) > n_read):
        raise TreewrightError(f"{data} has {counted(n_read, 'row')}, so there is no row {max(numbers or [1])}.")
    if not numbers and n_read > _FIRST_ROWS:
        tell(f"Explaining the first {_FIRST_ROWS} rows. Choose others with --row.")
    return {number: found[number] for number in wanted if number in found}
