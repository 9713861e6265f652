import datetime as dt
import sqlite3
import warnings
from dataclasses import replace

import numpy as np
import pytest
import sqlglot

import treewright as tw
from tests.databases import database
from tests.random_models import deep_tree, random_model, random_schema
from treewright.data.schema import Column, Kind, Schema
from treewright.export.sql.engines import DIALECTS
from treewright.model.conditions import Among, Interval
from treewright.model.rules import Rule, RuleSet

pytestmark = pytest.mark.filterwarnings("ignore::treewright.Note")
in_each_database = pytest.mark.parametrize("dialect", ["sqlite", "duckdb", "postgres"])

TARGET = Column("y", Kind.CATEGORY, ("above", "missing", "passes"))


def model_of(column, condition, *others):
    """Says whether the one tested column passes the condition, fails it, or is missing."""
    known = Among(0, frozenset(), True) if column.is_nominal else Interval(0)
    rules = Rule((condition,), (0.0, 0.0, 1.0)), Rule((known,), (1.0, 0.0, 0.0)), Rule((), (0.0, 1.0, 0.0))
    return RuleSet(Schema((column, *others), TARGET), rules)


NUMBER = model_of(Column("x"), Interval(0, high=1.9))


def predictions(model, dialect, declaration, *cells, first=()):
    filling = f"INSERT INTO data VALUES {', '.join(f'({cell})' for cell in cells)}"
    with database(dialect, *first, f"CREATE TEMPORARY TABLE data (x {declaration})", filling) as run:
        return [row[0] for row in run(tw.to_sql(model, dialect))]


def test_a_small_tree_reads_as_a_case():
    query = tw.to_sql(deep_tree(2), "postgres", "numbers")
    assert query.splitlines()[:6] == [
        "SELECT",
        "  CASE",
        "    WHEN \"x\" <= 0.5 THEN 'even'",
        "    WHEN \"x\" <= 1.5 THEN 'odd'",
        "    ELSE 'even'",
        '  END AS "prediction"',
    ]


@pytest.mark.parametrize("dialect", DIALECTS)
def test_every_dialect_parses_as_one_select(dialect):
    for seed in range(6):
        rng = np.random.default_rng(seed)
        schema = random_schema(rng)
        fit_for_spark = [column for column in schema.columns if column.kind is not Kind.TIME and "$" not in column.name]
        model = random_model(rng, replace(schema, columns=tuple(fit_for_spark)) if dialect == "spark" else schema)
        (parsed,) = sqlglot.parse(
            tw.to_sql(model, dialect, proba=model.schema.is_classification), dialect.replace("sqlserver", "tsql")
        )
        assert parsed.named_selects[0] == "prediction"
        assert len(parsed.selects) == 1 + len(model.schema.target.categories)
        read = {column.name for column in parsed.find_all(sqlglot.exp.Column) if column.table == "source"}
        if dialect != "bigquery":  # sqlglot leaves the escapes in its names.
            assert read == {model.schema.names[index] for index in model.used_columns}


@pytest.mark.parametrize(
    ("dialect", "literal"),
    [
        ("sqlite", "'it''s \\ ${x}'"),
        ("duckdb", "'it''s \\ ${x}'"),
        ("postgres", "E'it''s \\\\ ${x}'"),
        ("mysql", "_utf8mb4 X'69742773205c20247b787d'"),
        ("clickhouse", "'it''s \\\\ ${x}'"),
        ("sqlserver", "N'it''s \\ ${x}'"),
        ("snowflake", "'it''s \\u005c ${x}'"),
        ("bigquery", "'it\\'s \\u005c \\u0024{x}'"),
        ("spark", "'it\\'s \\u005c \\u0024{x}'"),
    ],
)
def test_quotes_and_backslashes_stay_text(dialect, literal):
    assert DIALECTS[dialect].string("it's \\ ${x}") == literal


def test_sqlite_reads_every_number_back_exactly():
    rng = np.random.default_rng(0)
    numbers = rng.normal(size=20_000) * 10.0 ** rng.integers(-60, 60, 20_000)
    numbers = [*numbers.tolist(), *(float(f"{number:.6g}") for number in numbers), 0.0]
    with database("sqlite") as run:
        query = "VALUES " + ", ".join(f"({DIALECTS['sqlite'].number(number)})" for number in numbers)
        assert [row[0] for row in run.cursor.execute(query)] == numbers


@pytest.mark.parametrize("dialect", ["duckdb", "postgres"])
def test_nan_is_missing_and_other_number_types_are_read_as_doubles(dialect):
    assert predictions(NUMBER, dialect, "FLOAT8", "'NaN'", "NULL", "'Infinity'") == ["missing", "missing", "above"]
    assert predictions(NUMBER, dialect, "DECIMAL(5, 2)", "1.9", "1.91") == ["passes", "above"]
    # Widened from single precision, 0.1 would be above 0.1.
    assert predictions(model_of(Column("x"), Interval(0, high=0.1)), dialect, "FLOAT4", "0.1") == ["passes"]


def test_sqlite_reads_numbers_and_dates_imported_as_text_and_stops_at_what_it_cannot_read():
    found = predictions(NUMBER, "sqlite", "TEXT", "'1.9'", "' 10 '", "''", "' '", "'NA'", "'?'")
    assert found == ["passes", "above", *["missing"] * 4]
    with pytest.raises(sqlite3.OperationalError, match=r"not a number: \$5"):
        predictions(NUMBER, "sqlite", "TEXT", "'$5'")
    dates = model_of(Column("x", Kind.DATE), Interval(0, high=-1))
    assert predictions(dates, "sqlite", "TEXT", "'1969-12-31 23:59'", "'1970-01-01'", "''") == [
        "passes",
        "above",
        "missing",
    ]
    with pytest.raises(sqlite3.OperationalError, match="not an ISO date: 03/04/2026"):
        predictions(dates, "sqlite", "TEXT", "'03/04/2026'")


CASE_BLIND = "CREATE COLLATION pg_temp.nocase (provider = icu, locale = 'und-u-ks-level2', deterministic = false)"


@in_each_database
def test_categories_are_trimmed_and_compared_exactly_under_any_collation(dialect):
    model = model_of(Column("x", Kind.CATEGORY, ("Red", "red")), Among(0, frozenset({1})))
    cells = ["red", "Red", "RED", " red\t", "Red\xa0", " RED ", "", " "]
    collation, first = ("pg_temp.nocase", [CASE_BLIND]) if dialect == "postgres" else ("nocase", [])
    found = predictions(model, dialect, f"TEXT COLLATE {collation}", *(f"'{cell}'" for cell in cells), first=first)
    assert found == model.predict({"x": cells}).tolist()
    assert found[:5] == ["passes", "above", "missing", "passes", "above"]


@in_each_database
def test_categories_and_booleans_may_be_stored_as_other_types(dialect):
    digits = model_of(Column("x", Kind.CATEGORY, ("2", "4", "more")), Among(0, frozenset({0})))
    for declaration in ("INTEGER", "FLOAT8"):
        assert predictions(digits, dialect, declaration, 2, 4, 3) == ["passes", "above", "missing"]
    truths = model_of(Column("x", Kind.BOOLEAN, (False, True)), Among(0, frozenset({1})))
    assert predictions(truths, dialect, "INTEGER", 1, 0, 2) == ["passes", "above", "missing"]
    assert predictions(truths, dialect, "TEXT", "'TRUE'", "'false'", "''") == ["passes", "above", "missing"]


@in_each_database
@pytest.mark.parametrize("kind", [Kind.DATE, Kind.DATETIME])
def test_moments_with_a_zone_are_read_in_utc_whatever_the_session(dialect, kind):
    day = (dt.date(2026, 1, 1) - dt.date(1970, 1, 1)).days
    model = model_of(Column("x", kind), Interval(0, high=day if kind is Kind.DATE else (day + 1) * 86400e6 - 1))
    first = [] if dialect == "sqlite" else ["SET TIME ZONE 'Asia/Tokyo'"]
    zoned = "'2026-01-02T01:59:59.999999+02:00'", "'2026-01-02 02:00:00+02:00'"
    assert predictions(model, dialect, "TIMESTAMPTZ", *zoned, first=first) == ["passes", "above"]
    plain = "'2026-01-01 23:59:59.999999'", "'2026-01-02'"
    assert predictions(model, dialect, "TIMESTAMP", *plain, first=first) == ["passes", "above"]


@in_each_database
def test_times_of_day_with_a_zone_are_read_in_utc_whatever_the_session(dialect):
    model = model_of(Column("x", Kind.TIME), Interval(0, high=12 * 3600e6))
    first = [] if dialect == "sqlite" else ["SET TIME ZONE 'Asia/Tokyo'"]
    zoned = "14:30:00+05:00", "02:00:00+05:00", "22:00:00-03:00", "17:00:00.000001+05:00"
    for declaration, cells in (("TIMETZ", zoned), ("TEXT", zoned), ("TIME", ("12:00:00", "12:00:01"))):
        found = predictions(model, dialect, declaration, *map(repr, cells), first=first)
        assert found == model.predict({"x": list(cells)}).tolist() == ["passes", "above"] * (len(cells) // 2)


@in_each_database
def test_kept_columns_a_qualified_table_and_an_input_called_prediction(dialect):
    model = model_of(Column("prediction"), Interval(0, high=1.9))
    table = '"my ""sales"."a.b; --"'
    schema = """ATTACH ':memory:' AS "my ""sales" """ if dialect == "sqlite" else 'CREATE SCHEMA "my ""sales"'
    filling = f"CREATE TABLE {table} AS SELECT 7 AS id, 2.5 AS prediction UNION ALL SELECT 7, 2.5"
    with database(dialect, schema, filling) as run:
        for name in (table, ('my "sales', "a.b; --")):
            result = run.cursor.execute(tw.to_sql(model, dialect, name, keep="id", proba=True))
            assert result.fetchall() == [(7, "above", 1, 0, 0)] * 2
        names = ["id", "prediction", "probability_above", "probability_missing", "probability_passes"]
        assert [column[0] for column in result.description] == names
        query = tw.to_sql(model, dialect, table, keep=["prediction"], prediction="answer")
        assert run.cursor.execute(f"SELECT answer, prediction FROM ({query}) AS q").fetchone() == ("above", 2.5)


def test_duckdb_agrees_on_a_file_that_it_reads_itself(tmp_path):
    path = tmp_path / "rows.csv"
    rows = [(paid, flag, age) for paid in ("yes", "no") for flag in "tf" for age in ("1", "2", "NA", "3", "?")]
    path.write_text("paid,flag,age\n" + "".join(",".join(row) + "\n" for row in rows))
    X = tw.read_table(path)
    tree = tw.CARTRegressor(pruning=None).fit(X, np.arange(20.0) ** 2)
    with database("duckdb") as run:
        run.cursor.read_csv(str(path)).create("data")
        assert [row[1] for row in run.cursor.execute("DESCRIBE data").fetchall()] == ["BOOLEAN", "BOOLEAN", "VARCHAR"]
        assert [row[0] for row in run.cursor.execute(tw.to_sql(tree, "duckdb")).fetchall()] == tree.predict(X).tolist()


def test_an_absent_column_is_an_error_in_sqlite_too():
    with pytest.raises(sqlite3.OperationalError, match="no such column"):
        predictions(model_of(Column("z"), Interval(0, high=1)), "sqlite", "REAL", 1)


@in_each_database
def test_names_like_the_querys_own_are_left_alone(dialect):
    model = model_of(Column("_leaf1"), Interval(0, high=1))
    with database(dialect, 'CREATE TEMP TABLE __step1 AS SELECT 5 AS "_leaf1"') as run:
        assert run.cursor.execute(tw.to_sql(model, dialect, "__step1", proba=True)).fetchall() == [("above", 1, 0, 0)]


@pytest.mark.parametrize(
    ("dialect", "remark"), [("bigquery", "a view may have only"), ("clickhouse", "max_query_size")]
)
def test_a_note_says_when_a_query_is_too_long_for_some_uses(dialect, remark):
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        tw.to_sql(NUMBER, dialect, keep=["k" * 120_000])
    with pytest.warns(tw.Note, match=remark):
        tw.to_sql(NUMBER, dialect, keep=["k" * 140_000])


WIDE = Schema(tuple(Column(f"x{index}") for index in range(1700)), Column("y"))


@pytest.mark.parametrize(
    ("model", "options", "message"),
    [
        (NUMBER, {"dialect": "postgress"}, "Did you mean 'postgres'"),
        (NUMBER, {"table": ""}, "names no table"),
        (NUMBER, {"keep": ["Prediction"]}, "two columns called 'Prediction'"),
        (model_of(Column("a"), Interval(0, high=1), Column("A")), {}, "cannot tell the columns 'a' and 'A' apart"),
        (model_of(Column("${env:HOME}"), Interval(0, high=1)), {"dialect": "spark"}, "as a variable"),
        (model_of(Column("a", Kind.TIME), Interval(0, high=1)), {"dialect": "spark"}, "no type for a time of day"),
        (model_of(Column("a\0"), Interval(0, high=1)), {}, "NUL"),
        (model_of(Column("a", offset=2**63), Interval(0, high=1)), {}, "too large for SQLite"),
        (RuleSet(WIDE, (Rule((), (1.0,)),)), {"proba": True}, "no class probabilities"),
        (RuleSet(WIDE, (Rule(tuple(map(Interval, range(1700))), (1.0,)),)), {"dialect": "postgres"}, "allows 1,664"),
        (NUMBER, {"dialect": "bigquery", "keep": ["k" * 600_000]}, "BigQuery allows 1,024,000"),
    ],
)
def test_refusals_give_the_reason(model, options, message):
    with pytest.raises(tw.TreewrightError, match=message):
        tw.to_sql(model, **options)
