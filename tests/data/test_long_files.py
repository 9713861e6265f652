"""The shortcuts for long columns and files give what the plain ways give."""

import csv
import gzip
import io

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_array_equal

from treewright import TreewrightError, read_table
from treewright.data.adapters import vector_of
from treewright.data.encoding import encode
from treewright.data.factorize import number_keys
from treewright.data.files import read_batches
from treewright.data.formats import delimited
from treewright.data.make_table import table_from_file

pytestmark = pytest.mark.filterwarnings("error", "ignore::treewright.Note")


@pytest.mark.parametrize("n_values", [1, 40, 3000, 2**62])
def test_keys_are_numbered_in_order_of_appearance(n_values):
    keys, seen = np.random.default_rng(0).integers(n_values, size=20_000, dtype=np.uint64), {}
    codes, firsts = number_keys(keys)
    assert codes.tolist() == [seen.setdefault(key, len(seen)) for key in keys.tolist()]
    assert keys[firsts].tolist() == list(seen)


def test_long_columns_of_text_keep_their_cells():
    words = np.array(["a", "".join("ab"), "ab", "", None, "a much longer text than polars keeps inline"], object)
    cells = words[np.random.default_rng(0).integers(len(words), size=50_000)]
    for coded in map(vector_of, (cells, pl.Series(cells.tolist()))):
        assert len(coded.distinct) == 5
        assert [coded.distinct[code] for code in coded.codes] == cells.tolist()
        assert_array_equal(coded.counts(), np.bincount(coded.codes))
        assert_array_equal(coded.spread(range(5), out=np.empty(len(cells))), coded.codes)


def random_column(rng, n_rows, mark):
    numbers, days = rng.integers(1, 5000, n_rows), np.datetime64("2020-01-01T00:00") + rng.integers(10**6, size=n_rows)
    form = rng.choice(["%Y-%m-%d", "%Y-%m-%d %H:%M:%S", "%m/%d/%Y", "%d.%m.%Y %H:%M", "%d/%m/%y"])
    forms = [
        map(str, numbers),
        (f"{number / 8:.2f}".replace(".", mark) for number in numbers),
        (f"{number % 7}" for number in numbers),
        (day.strftime(form) for day in days.tolist()),
        (["é", "b, c", 'd "e"', "NA"][number % 4] for number in numbers),
        (f"name {row}" for row in range(n_rows)),
    ]
    cells = list(forms[rng.integers(len(forms))])
    for row in rng.integers(n_rows, size=rng.choice([0, 0, 1, 30])):
        cells[row] = rng.choice(["", "NA", "-", " ", "?"])
    if rng.random() < 0.15:
        cells[rng.integers(n_rows)] = rng.choice(["07", "oops", "two\nlines", str(2**55 + 1), f"1{mark}5"])
    return cells


@pytest.mark.parametrize("seed", range(60))
def test_a_long_file_reads_as_a_short_one(write, monkeypatch, seed):
    rng, text = np.random.default_rng(seed), io.StringIO()
    delimiter, mark = [",.", ",.", ";,", "\t."][seed % 4]
    columns = [*(random_column(rng, 400, mark) for _ in range(rng.integers(1, 5))), ["p", "q"] * 200]
    quoting, ending = rng.choice([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]), rng.choice(["\n", "\r\n"])
    writer = csv.writer(text, delimiter=delimiter, lineterminator=ending, quoting=int(quoting))
    writer.writerows([*[["A title"], []] * (seed % 5 == 0), list("abcde")[: len(columns)], *zip(*columns, strict=True)])
    encoding = rng.choice(["utf-8", "utf-8-sig", "cp1252", "utf-16"])
    content = text.getvalue().encode(encoding)
    path = write(gzip.compress(content) if seed % 3 == 0 else content)

    def outcome():
        try:
            table = table_from_file(path, encoding=encoding)
            batches = read_batches(path, table.schema, table.schema.names, encoding=encoding)
            assert_array_equal(np.concatenate([encode(table.schema, batch) for batch in batches]), table.values)
        except TreewrightError as error:
            return str(error)
        return table.schema, table.values.tobytes(), read_table(path, encoding=encoding).rows()

    expected = outcome()
    monkeypatch.setattr(delimited, "FIRST_BLOCK", 20)
    monkeypatch.setattr(delimited, "BLOCK", 6000)
    assert outcome() == expected
