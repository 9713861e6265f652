"""Reading and encoding, which can cost more than the tree."""

import tempfile
from pathlib import Path

import numpy as np

from benchmarks.harness import benchmark, duration, markdown, seconds


@benchmark("Encoding a raw table")
def encoding():
    """From a frame with its text to the table that learners read, beside scikit-learn's `OrdinalEncoder` on the text
    columns alone. Every `fit` includes this time. The first four times are for the text types of pandas. An `object`
    column usually shares one string among equal cells; in an unshared one, every cell is a string of its own."""
    import polars as pl
    from sklearn.preprocessing import OrdinalEncoder

    from tests.shared import INDEX, shared_table
    from treewright.data.make_table import make_table

    def row(name):
        X, y = shared_table(name)
        text = INDEX[name]["categorical"]
        objects = X.astype(dict.fromkeys(text, object))
        shared = objects.assign(**{name: objects[name].astype("category").astype(object) for name in text})
        frames = [
            (X, y),
            (shared, y),
            (objects, y),
            (X.astype(dict.fromkeys(text, "category")), y),
            (pl.from_pandas(X), pl.Series(y)),
        ]
        ours = [seconds(lambda pair=pair: make_table(*pair), repeats=10) for pair in frames]
        peer = seconds(lambda: OrdinalEncoder().fit_transform(X[text]))
        return [name, f"{len(X):,} x {X.shape[1]}", *map(duration, ours), duration(peer), f"{peer / ours[0]:.1f}"]

    header = [
        "table",
        "size",
        "str",
        "object",
        "object, unshared",
        "category",
        "polars",
        "OrdinalEncoder",
        "ratio, str",
    ]
    return markdown(header, map(row, ["weather-nominal", "labor", "soybean", "nursery", "adult"]))


@benchmark("Reading a CSV file")
def reading():
    """From a file to the encoded table, beside `pandas.read_csv` alone, which does not check cells, parse dates or
    encode text. The ratio is pandas's time over ours. The last column is `polars.read_csv` alone, which treewright uses
    to split a long file. Libraries are already imported. All but the first three files are generated."""
    import pandas as pd
    import polars as pl

    from tests.shared import FOLDER
    from treewright.data.make_table import table_from_file

    def row(name, path):
        readers = (table_from_file, pd.read_csv, pl.read_csv)
        ours, peer, splitting = (seconds(lambda read=read: read(path), budget=1) for read in readers)
        return [name, duration(ours), duration(peer), f"{peer / ours:.2f}", duration(splitting)]

    rows = [row(name, FOLDER / "data" / name) for name in ("iris.csv", "credit-g.csv.gz", "adult.csv.gz")]
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "generated.csv")
        for name, frame in generated_tables():
            frame.write_csv(path)
            rows.append(row(f"{frame.height:,} x {frame.width:,} {name}", path))
    return markdown(["file", "treewright", "pandas", "ratio", "polars"], rows)


def generated_tables():
    import polars as pl

    rng = np.random.default_rng(0)
    words = pl.Series(["".join(rng.choice(list("abcdefgh"), rng.integers(3, 15))) for _ in range(40)])

    def numbers(n_rows, width):
        return list(rng.lognormal(3, 1, (width, n_rows)).round(2))

    def texts(n_rows, width):
        return [words.gather(rng.integers(len(words), size=n_rows)) for _ in range(width)]

    def mixed(n_rows):
        with_gaps = [
            pl.Series(np.where(column > 60, np.nan, column), nan_to_null=True) for column in numbers(n_rows, 6)
        ]
        return [*with_gaps, *rng.integers(5000, size=(6, n_rows)), *texts(n_rows, 6)]

    def dated(n_rows):
        moments = pl.Series(rng.integers(10**12, 2 * 10**12, n_rows)).cast(pl.Datetime("ms"))
        return [*map(moments.dt.strftime, ("%F", "%F %T", "%d/%m/%Y")), *numbers(n_rows, 5)]

    for name, columns in {
        "numbers of 17 digits": lambda: list(rng.normal(size=(30, 200_000))),
        "numbers of 2 decimals": lambda: numbers(200_000, 30),
        "small whole numbers": lambda: list(rng.integers(10, size=(30, 200_000))),
        "numbers, wide": lambda: list(rng.normal(size=(5000, 1000)).round(4)),
        "text": lambda: texts(200_000, 15),
        "text, wide": lambda: texts(2000, 1000),
        "mixed": lambda: mixed(200_000),
        "mixed, long": lambda: mixed(2_000_000),
        "with 3 of dates": lambda: dated(200_000),
    }.items():
        yield name, pl.DataFrame({f"c{position}": column for position, column in enumerate(columns())})
