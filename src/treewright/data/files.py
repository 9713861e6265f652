"""Tables in files: which reader to use, and the frames that `read_table` and `read_batches` give."""

import gzip
import io
import os
import shutil
import sys
import zlib
from collections.abc import Collection, Generator, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any, BinaryIO, cast

from treewright._runtime.errors import TreewrightError
from treewright._runtime.files import PathLike
from treewright._runtime.progress import progress
from treewright.data.encoding import refuse_repeated_names
from treewright.data.formats import delimited
from treewright.data.formats.join_blocks import Chooser, join_blocks
from treewright.data.formats.options import NumberPlanner, ReadOptions
from treewright.data.schema import Schema
from treewright.data.sources import Source, choose_columns
from treewright.data.values import plain

if TYPE_CHECKING:
    import polars as pl

_UNSUPPORTED = (".json", ".jsonl", ".ndjson", ".zip", ".bz2", ".xz", ".zst", ".feather", ".pkl", ".tw")


def read_table(
    path: PathLike,
    *,
    schema: Schema | None = None,
    categorical: Sequence[str | int] = (),
    encoding: str | None = None,
    delimiter: str | None = None,
    decimal: str | None = None,
    date_format: str | None = None,
    sheet: str | int | None = None,
    header_row: int | None = None,
    missing: Any = (),
    first_year: int | None = None,
) -> "pl.DataFrame":
    """Read a CSV, TSV, Parquet, xlsx or ARFF file into a polars frame, as the command line does.

    The columns named in `categorical` are read as categories, whatever they look like. If you pass a model's `schema`,
    no types are inferred: text is left as it stands in the file, so that the model reads it as it did in training.
    `missing` lists other spellings of a missing value, and `first_year` is the earliest meaning of a two-digit year.
    """
    from treewright.data import frames

    options = ReadOptions(encoding, delimiter, decimal, date_format, sheet, header_row, missing, first_year)
    if schema is not None:
        return frames.joined(list(read_batches(path, schema, **vars(options))))
    with naming_file(path):
        source = read_source(path, options, categorical)
        return frames.inferred_frame(source, choose_columns(source.names, categorical))


def read_batches(
    path: PathLike, schema: Schema, as_floats: Collection[str] = (), **options: Any
) -> Iterator["pl.DataFrame"]:
    """`read_table` with a schema, as one or more frames of bounded size. Only a workbook is held whole.

    The number columns named in `as_floats` may come as floats, which is quicker than text.
    """
    from treewright.data import file_frames

    expected = {*schema.names, schema.target.name} if schema.named else set()
    with naming_file(path), _opened(path) as file:
        open_blocks = partial(
            _blocks, path, file, replace(ReadOptions(**options), legacy=schema.target.legacy), expected
        )

        def from_the_start(plan: NumberPlanner) -> Generator[Source, None, None]:
            """May be called while another reading waits, and then leaves the file where it was."""
            place = 0 if file is None else file.tell()
            try:
                yield from open_blocks(plan)
            finally:
                if file is not None and not file.closed:
                    file.seek(place)

        yield from file_frames.frames_for(schema, from_the_start, as_floats)


def read_source(
    path: PathLike, options: ReadOptions, categorical: Any = None, targets: Chooser = lambda names: ()
) -> Source:
    """A whole file, each column of which can be taken once. `targets` picks the columns that may hold the classes."""
    with _opened(path) as file:
        if file is None or _format(path, file) == "parquet":
            from treewright.data.formats import parquet

            source = options.told(parquet.read_columns(_absolute(path), file))
        else:
            blocks = partial(_blocks_with_progress, path, file, options)
            source = join_blocks(
                blocks,
                lambda names: choose_columns(_filled_names(names), categorical),
                lambda names: targets(_filled_names(names)),
            )
    # Spreadsheets leave columns that have neither a name nor a value.
    nameless = {position: source.vector(position) for position, name in enumerate(source.names) if not name}
    empty = {p for p, vector in nameless.items() if all(plain(value) is None for value in vector.coded().distinct)}
    kept = [position for position in range(len(source.names)) if position not in empty]
    whole = replace(source, cells=lambda position: nameless.get(position) or source.cells(position))
    whole.names = _filled_names(source.names)
    refuse_repeated_names(whole.names)
    return whole.select(kept)


def _filled_names(names: list[str]) -> list[str]:
    """With the names that pandas gives to nameless columns, so that a model serves both."""
    return [name or f"Unnamed: {position}" for position, name in enumerate(names)]


@contextmanager
def naming_file(path: PathLike) -> Iterator[None]:
    """Turn whatever goes wrong in reading into one line that starts with the file's name."""
    if not isinstance(path, str | os.PathLike):
        raise TreewrightError(f"A path is needed here, not a {type(path).__name__}. A frame goes straight to fit.")
    name = "standard input" if path == "-" else os.fspath(path)
    try:
        yield
    except TreewrightError as error:
        if isinstance(error, ImportError) or str(error).startswith(f"{name}: "):
            raise
        raise TreewrightError(f"{name}: {error}") from None
    except UnicodeError:
        raise TreewrightError(
            f"{name}: The text is not in the expected encoding, which is UTF-8 by default. Name the right one with"
            " --encoding (encoding= in Python), such as gbk, cp1252 or utf-16."
        ) from None
    except (EOFError, zlib.error, gzip.BadGzipFile):
        raise TreewrightError(f"{name}: The compressed file is damaged or cut short. Copy it again.") from None
    except BrokenPipeError:
        raise
    except OSError as error:
        raise TreewrightError(f"{name}: {error.strerror or error}. Check the path.") from None


@contextmanager
def _opened(path: PathLike) -> Iterator[BinaryIO | None]:
    """None for a folder."""
    if path != "-" and _absolute(path).is_dir():
        yield None
        return
    with ExitStack() as stack:
        file = sys.stdin.buffer if path == "-" else stack.enter_context(_absolute(path).open("rb"))
        if path == "-" or not file.seekable():
            # A long file may be read twice, which a pipe cannot be.
            import tempfile

            copy = stack.enter_context(tempfile.TemporaryFile())
            shutil.copyfileobj(file, copy)
            file = copy
        yield file


def _absolute(path: PathLike) -> Path:
    return Path(path).expanduser().absolute()


def _format(path: PathLike, file: BinaryIO | None) -> str:
    if file is None:
        return "parquet"
    file.seek(0)
    start = file.read(4)
    file.seek(0)
    suffix = Path(os.fspath(path).lower().removesuffix(".gz")).suffix
    if suffix in _UNSUPPORTED:
        raise TreewrightError(f"A {suffix} file cannot be read as a table. Use CSV, TSV, Parquet, xlsx or ARFF.")
    if suffix in (".parquet", ".pq") or (start == b"PAR1" and suffix not in (".csv", ".tsv")):
        return "parquet"
    if start in (b"PK\x03\x04", b"\xd0\xcf\x11\xe0") or suffix in (".xlsx", ".xlsm"):
        return "workbook"
    return "arff" if suffix == ".arff" else "delimited"


def _blocks(
    path: PathLike, file: BinaryIO | None, options: ReadOptions, expected: Collection[str] | None, plan: NumberPlanner
) -> Iterator[Source]:
    form = _format(path, file)
    if options.sheet is not None and form != "workbook":
        raise TreewrightError("Only a workbook has sheets. Leave out --sheet.")
    if form == "parquet" or file is None:
        from treewright.data.formats import parquet

        blocks = parquet.read_blocks(_absolute(path), file)
    elif form == "workbook":
        from treewright.data.formats.excel import read_sheet

        blocks = iter([read_sheet(file.read(), options, expected)])
    else:
        blocks = _text_blocks(file, form, options, expected, plan)
    for block in blocks:
        block = options.told(replace(block, typed=form == "parquet"))
        yield block if expected is None else replace(block, names=_filled_names(block.names))


def _blocks_with_progress(
    path: PathLike, file: BinaryIO, options: ReadOptions, plan: NumberPlanner
) -> Generator[Source, None, None]:
    with progress("Reading", file.seek(0, os.SEEK_END)) as advance:
        done = 0
        for block in _blocks(path, file, options, None, plan):
            yield block
            advance(file.tell() - done)
            done = file.tell()


def _text_blocks(
    file: BinaryIO, form: str, options: ReadOptions, expected: Collection[str] | None, plan: NumberPlanner
) -> Iterator[Source]:
    compressed, size = file.read(2) == b"\x1f\x8b", file.seek(0, os.SEEK_END)
    file.seek(0)
    content = cast(BinaryIO, gzip.GzipFile(fileobj=file, mode="rb")) if compressed else file
    start = content.read(delimited.FIRST_BLOCK)
    content.seek(0)
    text = io.TextIOWrapper(content, options.codec, newline="")
    try:
        if form == "arff":
            from treewright.data.formats import arff

            yield from arff.read_blocks(text, options)
        else:
            # Polars takes UTF-8 as it is. Only a text stream finds the ends of lines that have no line feed.
            is_ready = options.codec == "utf-8-sig" and (b"\n" in start or b"\r" not in start)
            stream: IO[Any] = content if is_ready else text
            yield from delimited.read_blocks(stream, size * (5 if compressed else 1), options, expected, plan)
    finally:
        # The wrapper would close a file that may be read again.
        if not text.closed:
            text.detach()
