"""Parquet files and folders of them, by column or by block, so that a file is never in memory as a whole."""

import json
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO
from urllib.parse import unquote

import polars as pl

from treewright._runtime.errors import TreewrightError
from treewright._runtime.forks import require_polars_threads
from treewright.data.sources import Source

BLOCK_CELLS = 1 << 21
SUFFIXES = (".parquet", ".pq")
_NO_PARTITION = "__HIVE_DEFAULT_PARTITION__"


@contextmanager
def _reading() -> Iterator[None]:
    require_polars_threads("Reading Parquet")
    try:
        yield
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
        raise TreewrightError("This is not a whole Parquet file. Copy or write it again.") from error


def _scan(path: Path, file: BinaryIO | None) -> tuple[pl.LazyFrame, list[object]]:
    """A file, or a folder of them where `file` is None; and the columns that label its rows or partitions."""
    if file is not None:
        index = _pandas_index(file)
        file.seek(0)
        # What came through a pipe is gone once the file is closed.
        on_disk = path.is_file()
        return pl.scan_parquet(path if on_disk else file.read(), glob=False, hive_partitioning=False), index
    # Spark and Dask leave _SUCCESS, _metadata and hidden checksums beside the parts.
    found = (part for part in path.rglob("*") if part.suffix.lower() in SUFFIXES and part.is_file())
    parts = [part for part in found if not any(name.startswith(("_", ".")) for name in part.relative_to(path).parts)]
    if not parts:
        raise TreewrightError("This folder holds no Parquet files. Check the path.")
    # part.10 comes after part.9.
    parts.sort(key=lambda part: re.sub(r"\d+", lambda digits: digits[0].zfill(20), str(part)))
    keys = [[name.partition("=") for name in part.relative_to(path).parts[:-1] if "=" in name] for part in parts]
    scans = [
        pl.scan_parquet(part, glob=False, hive_partitioning=False).with_columns(
            pl.lit(None if value == _NO_PARTITION else unquote(value), pl.String).alias(key) for key, _, value in pairs
        )
        for part, pairs in zip(parts, keys, strict=True)
    ]
    names = [scan.collect_schema().names() for scan in scans]
    for part, own in zip(parts, names, strict=True):
        if own != names[0]:
            raise TreewrightError(
                f"{part.name} and {parts[0].name} have different columns. Keep one table in a folder."
            )
    with parts[0].open("rb") as first:
        return pl.concat(scans, how="vertical_relaxed"), [*_pandas_index(first), *(key for key, _, _ in keys[0])]


def read_columns(path: Path, file: BinaryIO | None) -> Source:
    """Each column is read when it is taken, which may be after `file` is closed."""
    with _reading():
        scan, index = _scan(path, file)
        stored, n_rows = scan.collect_schema().names(), scan.select(pl.len()).collect().item()
    # pandas stores its index last, where it would be taken for the target. One without a name is no column at all.
    positions = [
        p for p, name in enumerate(stored) if not (name in index and name.startswith(("__index_level_", "__null_dask")))
    ]
    positions.sort(key=lambda position: stored[position] not in index)

    def column(position: int) -> pl.Series:
        with _reading():
            return scan.select(pl.nth(position)).collect().to_series()

    return Source(stored, n_rows, column).select(positions)


def _pandas_index(file: BinaryIO) -> list[object]:
    try:
        return list(json.loads(pl.read_parquet_metadata(file)["pandas"])["index_columns"])
    except (KeyError, TypeError, ValueError):
        return []


def read_blocks(path: Path, file: BinaryIO | None) -> Iterator[Source]:
    with _reading():
        scan = _scan(path, file)[0]
        empty, n_rows = scan.clear().collect(), 0
        for frame in scan.collect_batches(chunk_size=BLOCK_CELLS // max(empty.width, 1) + 1):
            yield Source(frame.columns, frame.height, frame.to_series, rows_before=n_rows)
            n_rows += frame.height
        if not n_rows:
            yield Source(empty.columns, 0, empty.to_series)
