import datetime as dt

import numpy as np
import pytest

from treewright.data.naming import names_an_index
from treewright.data.parse_dates import DateOrderError, read_date, read_dates
from treewright.data.parse_numbers import evident_decimal, read_number, read_numbers


@pytest.mark.parametrize(
    ("text", "decimal", "number"),
    [
        ("-1.5e3", ".", -1500),
        (".5", ".", 0.5),
        ("1,234,567.5", ".", 1234567.5),
        ("12,34,567", ".", 1234567),
        ("1.234,5", ",", 1234.5),
        ("1\u202f234,5", ",", 1234.5),
        ("1'234.5", ".", 1234.5),
        ("−３.５", ".", -3.5),
        ("($1,200.50)", ".", -1200.5),
        ("12.50-", ".", -12.5),
        ("2108.1-", ".", -2108.1),
        ("12 %", ".", 0.12),
        ("12,3%", ",", 0.123),
        ("$ -", ".", 0),
        ("9007199254740993", ".", 9007199254740993),
        ("-Inf", ".", -np.inf),
        *(
            (text, ".", None)
            for text in ("1,5", "0,123", "1_000", "40-49", "5more", "-", ".", "e5", "$", "0x10", "10-")
        ),
        *((text, ",", None) for text in ("1.5", "12,34,567", "1.23,4")),
    ],
)
def test_reads_numbers(text, decimal, number):
    assert read_number(text, decimal) == number


@pytest.mark.parametrize("decimal", ".,")
def test_reading_many_numbers_agrees_with_reading_each(decimal):
    rng = np.random.default_rng(0)
    for _ in range(2000):
        texts = ["".join(rng.choice(list("0123456789.,-+e\n"), rng.integers(1, 5))) for _ in range(2)]
        assert list(read_numbers(texts, decimal)) == [read_number(text, decimal) for text in texts]


@pytest.mark.parametrize(
    ("texts", "mark"),
    [(["7", "1.234", "1,5"], ","), (["1,234", "0.125"], "."), (["1,234"], ""), (["10.100.200.100"], "")],
)
def test_finds_the_decimal_mark(texts, mark):
    assert evident_decimal(texts) == mark


@pytest.mark.parametrize(
    "text",
    [
        "2026-04-03",
        "2026/4/3",
        "3 Apr 2026",
        "03-APR-26",
        "April 3rd, 2026",
        "Fri, 3 Apr 2026",
        "2026年4月3日",
        "3.4.2026",
    ],
)
def test_reads_dates(text):
    assert read_dates([text], "")[0] == [dt.datetime(2026, 4, 3)]


def test_reads_times_and_zones():
    assert read_date("4/3/2026 12:05 AM", "month-first") == dt.datetime(2026, 4, 3, 0, 5)
    assert read_date("2026/04/03 5:30:00.25 +0530", "") == dt.datetime(2026, 4, 3, 0, 0, 0, 250000, dt.UTC)
    assert read_date("2:30 pm", "") == dt.time(14, 30)
    assert read_date("20260403", "%Y%m%d") == dt.datetime(2026, 4, 3)


@pytest.mark.parametrize("text", ["1.2.10", "10-20-30", "2026-02-30", "2025-26", "25:00", "3 Rue 2026"])
def test_leaves_other_text_alone(text):
    assert read_date(text, "day-first") is None


def test_a_column_shows_its_date_order_or_is_ambiguous():
    assert read_dates(["03/04/2026", "25/04/2026"], "") == (
        [dt.datetime(2026, 4, day) for day in (3, 25)],
        "day-first",
    )
    assert read_dates(["03/04/2026", "04/25/2026"], "")[0][0] == dt.datetime(2026, 3, 4)
    assert read_dates(["03/03/2026"], "") == ([dt.datetime(2026, 3, 3)], "")
    with pytest.raises(DateOrderError, match="03/04/2026"):
        read_dates(["01/01/2026", "03/04/2026"], "")


def test_knows_the_names_of_indexes():
    indexes = [
        "id",
        "Id",
        "ID",
        "customer_id",
        "PassengerId",
        "编号",
        "序号",
        "用户ID",
        "",
        "Unnamed: 0",
        "__index_level_0__",
    ]
    assert [name for name in indexes if not names_an_index(name)] == []
    assert [name for name in ("paid", "humid", "PAID", "width", "price_index", "year") if names_an_index(name)] == []
