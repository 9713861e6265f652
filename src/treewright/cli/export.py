"""`treewright export`."""

import re
import sys
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal, NamedTuple, TypeAlias

from typer import Option

from treewright._runtime.errors import Note, TreewrightError
from treewright._runtime.files import atomic_write
from treewright.cli.options import ModelFile, Output, split_names
from treewright.cli.printing import emit, tell
from treewright.cli.reading import Reading, load_model
from treewright.views.captions import counted

if TYPE_CHECKING:
    from treewright.export.sql.select import Outputs
    from treewright.export.verify import Difference, Runner
    from treewright.model.base import Model

_BY_SUFFIX = {".sql": "sql", ".py": "python", ".onnx": "onnx", ".c": "c", ".mjs": "javascript", ".js": "javascript"}
_SQL = "SQL"

# Runs an export on some rows, and gives those on which it differs from the model.
_Checker: TypeAlias = Callable[[Any], list["Difference"]]


def command(
    model_file: ModelFile,
    reading: Reading,
    form: Annotated[
        Literal["sql", "python", "onnx", "c", "javascript"] | None,
        Option(
            "--format",
            "--to",
            help="The language to write. By default it follows the extension of --output, or is SQL.",
        ),
    ] = None,
    output: Output = None,
    check: Annotated[
        str | None,
        Option(
            "--check",
            metavar="DATA",
            help="Run the export on a file's rows or, for SQL, on --table in a database such as"
            " postgresql://user@host/name. It is written only if it agrees with the model.",
        ),
    ] = None,
    dialect: Annotated[
        str | None,
        Option(
            metavar="NAME",
            help="sqlite (default), duckdb, postgres, mysql, clickhouse, sqlserver, snowflake, bigquery or spark.",
            rich_help_panel=_SQL,
        ),
    ] = None,
    table: Annotated[
        str | None,
        Option(
            metavar="NAME", help="The table to read, such as sales.customers; data by default.", rich_help_panel=_SQL
        ),
    ] = None,
    keep: Annotated[
        list[str] | None,
        Option(metavar="COL", help="Copy an input column to the query's result. Repeatable.", rich_help_panel=_SQL),
    ] = None,
    proba: Annotated[bool, Option("--proba", help="Add each class's probability.", rich_help_panel=_SQL)] = False,
    prediction: Annotated[
        str | None, Option(metavar="NAME", help="Another name for the prediction column.", rich_help_panel=_SQL)
    ] = None,
    segment: Annotated[
        bool,
        Option(
            "--segment", help="Add the number of the row's leaf, with one column for each tree.", rich_help_panel=_SQL
        ),
    ] = False,
    reasons: Annotated[
        int | None, Option(metavar="N", min=1, help="Add each row's N main reasons, in words.", rich_help_panel=_SQL)
    ] = None,
    positive: Annotated[
        str | None, Option(metavar="CLASS", help="The class that the reasons explain.", rich_help_panel=_SQL)
    ] = None,
    check_rows: Annotated[
        int | None,
        Option(
            metavar="N", min=1, help="How many rows of a database to check; 100,000 by default.", rich_help_panel=_SQL
        ),
    ] = None,
    name: Annotated[
        str | None,
        Option(
            "--name", metavar="NAME", help="The prefix of the C identifiers; model by default.", rich_help_panel="C"
        ),
    ] = None,
) -> None:
    """Turn a model into SQL, Python, C, JavaScript or ONNX."""
    chosen = form or _form_of(output)
    own_options: dict[str, dict[str, Any]] = {
        "sql": {"--dialect": dialect, "--table": table, "--keep": keep, "--prediction": prediction}
        | {"--segment": segment or None, "--reasons": reasons, "--positive": positive},
        "c": {"--name": name},
    }
    for owner, options in own_options.items():
        if owner != chosen and (given := [option for option, value in options.items() if value is not None]):
            raise TreewrightError(f"{given[0]} is for {owner.upper()} only. Leave it out, or use --format {owner}.")
    if chosen == "onnx" and output is None and sys.stdout.isatty():
        raise TreewrightError("ONNX is not text. Name a file with --output model.onnx.")

    # Whatever may hold a password is taken for an address, since a file's name would be printed.
    address = check if check and re.search(r"://|\b(password|pwd)\s*=", check, re.IGNORECASE) else None
    if address and chosen != "sql":
        raise TreewrightError("Only SQL can be checked in a database. Give --check a file of rows.")
    if check_rows and not address:
        raise TreewrightError("--check-rows is for a database. Give --check its address, or leave --check-rows out.")
    if positive is not None and not reasons:
        raise TreewrightError("--positive names the class of the reasons. Add --reasons, or leave it out.")

    model = load_model(model_file)
    if chosen == "sql":
        from treewright.export.sql.connections import address_of
        from treewright.export.sql.select import Outputs

        kept = tuple(dict.fromkeys(split_names(keep, model.schema.names)))
        outputs = Outputs(kept, prediction or "prediction", proba, segment, reasons or 0, positive)
        dialect = dialect or (address_of(address).dialect if address else "sqlite")
        table = "data" if table is None else table
        export = _sql(model, dialect, table, outputs)
        if address:
            _check_database(model, address, dialect, table, outputs, check_rows)
    elif chosen == "c":
        export = _c(model, "model" if name is None else name)
    else:
        export = {"python": _python, "javascript": _javascript, "onnx": _onnx}[chosen](model)
    if check and not address:
        _check_file(model, export.checker(), Path(check), reading)
    if isinstance(export.content, str):
        emit(export.content, output)
    elif output is None:
        sys.stdout.buffer.write(export.content)
    else:
        with atomic_write(output) as file:
            file.write(export.content)
    if export.remark:
        tell(export.remark)


def _form_of(output: Path | None) -> str:
    """A name with no ending, such as /dev/stdout, gets SQL."""
    suffix = output.suffix.lower() if output else ""
    if suffix and suffix not in _BY_SUFFIX:
        raise TreewrightError(
            f"There is no export for files that end in {suffix}. Use {', '.join(_BY_SUFFIX)}, or say what to write"
            " with --format."
        )
    return _BY_SUFFIX.get(suffix, "sql")


class _Export(NamedTuple):
    content: str | bytes
    # Called only for a check, which may need more to be installed.
    checker: Callable[[], _Checker]
    remark: str = ""


def _checker(model: "Model", run: "Runner") -> _Checker:
    from treewright.export.verify import differences

    return lambda X: differences(model, X, run(X))


def _sql(model: "Model", dialect: str, table: str, outputs: "Outputs") -> _Export:
    from treewright.export.sql import to_sql
    from treewright.export.sql.engines import dialect_key
    from treewright.export.sql.run import result_differences, run_in_memory

    query = to_sql(model, dialect, table, **outputs._asdict())

    def check(X: Any) -> list["Difference"]:
        return result_differences(
            model, X, run_in_memory(model, query, dialect_key(dialect), X, table, outputs.keep), outputs
        )

    return _Export(query, lambda: check)


def _python(model: "Model") -> _Export:
    from treewright.export.python import to_python
    from treewright.export.verify import python_runner

    source = to_python(model)
    return _Export(source, lambda: _checker(model, python_runner(model, source)))


def _onnx(model: "Model") -> _Export:
    from treewright.export.onnx import to_onnx
    from treewright.export.verify import onnx_runner

    graph = to_onnx(model).SerializeToString()
    return _Export(graph, lambda: _checker(model, onnx_runner(model, graph)))


def _javascript(model: "Model") -> _Export:
    from treewright.export.javascript import to_javascript
    from treewright.export.javascript.run import javascript_runner

    source = to_javascript(model)
    return _Export(source, lambda: _checker(model, javascript_runner(model, source)))


def _c(model: "Model", name: str) -> _Export:
    from treewright.export.c import program_of
    from treewright.export.c.run import c_runner

    source, flash = program_of(model, name)
    return _Export(source, lambda: _checker(model, c_runner(model, source, name)), flash)


def _check_database(
    model: "Model", address: str, dialect: str, table: str, outputs: "Outputs", limit: int | None
) -> None:
    from treewright.export.sql.check import USUAL_ROWS, check_sql

    n_rows = check_sql(model, address, dialect, table, n_rows=limit or USUAL_ROWS, **outputs._asdict())
    tell(f"The export agrees with the model on {counted(n_rows, 'row')} of the table {table}.")


def _check_file(model: "Model", check: _Checker, data: Path, reading: Reading) -> None:
    from treewright.data.files import naming_file

    n_rows = 0
    with naming_file(data), warnings.catch_warnings():
        # Unseen categories are part of what is being tried.
        warnings.simplefilter("ignore", Note)
        for batch in reading.batches(data, model):
            if found := check(batch):
                first = found[0]._replace(row=n_rows + found[0].row)
                raise TreewrightError(f"{first} Nothing was written. Try another format, and report this row.")
            n_rows += len(batch)
        if not n_rows:
            raise TreewrightError("There are no rows to check the export on. Give --check a file with rows.")
    tell(f"The export agrees with the model on {counted(n_rows, 'row')} of {data}.")
