import datetime as dt
import json
import subprocess

import treewright as tw
from treewright.data.schema import Column, Kind, Schema
from treewright.model.conditions import Among, Interval
from treewright.model.rules import Rule, RuleSet

UTC = dt.UTC
ABSENT = {"null": None, "undefined": None, "NaN": None, "''": "", "' NA '": " NA ", "'?'": "?"}
# Each column, and cells as JavaScript and as Python write them.
CELLS = [
    (
        Column("x", Kind.TIME),
        {f"'{time}'": time for time in ("14:30+05:00", "02:00:00+05:00", "09:30Z", "22:00-03:00")},
    ),
    (Column("x"), {"1": 1, "' 1.5 '": " 1.5 ", "'1e3'": "1e3", "true": True, "2n": 2, "-Infinity": -float("inf")}),
    (Column("x", offset=2**60), {f"{2**60 + 1}n": 2**60 + 1, f"'{2**60 + 2}'": 2**60 + 2, "2 ** 60": 2.0**60}),
    (
        Column("x", Kind.CATEGORY, ("01001", "2", "__proto__", "é")),
        {"1001": 1001, "'1001'": "1001", "2": 2, "'2.0'": "2.0", "'__proto__'": "__proto__", r"'\x1fe\u0301'": "é"},
    ),
    (Column("x", Kind.CATEGORY, (" ", "?", "a", "(other)"), has_other=True), {"' '": " ", "' ?'": " ?", "'b'": "b"}),
    (Column("x", Kind.CATEGORY, ("no", "yes")), {"true": True, "0": 0, "'constructor'": "constructor"}),
    (Column("x", Kind.CATEGORY, (2, 2**60 + 1)), {"'2'": "2", f"{2**60 + 1}n": 2**60 + 1, "2 ** 60": 2**60}),
    (Column("x", Kind.BOOLEAN, (False, True)), {"true": True, "0": 0, "'FALSE'": "FALSE", "2": 2}),
    (
        Column("x", Kind.DATE),
        {
            "'1970-01-02'": "1970-01-02",
            "new Date('1970-01-02T23:59Z')": dt.datetime(1970, 1, 2, 23, 59, tzinfo=UTC),
            "'1970-01-02T23:00-02:00'": "1970-01-02T23:00-02:00",
            "'1969-12-31 12:00'": "1969-12-31 12:00",
            "new Date(NaN)": None,
        },
    ),
    (Column("x", Kind.DATETIME), {f"'{t}'": t for t in (f"1970-01-01T09:00:00.00000{n}+09:00" for n in (1, 2))}),
    (Column("x", Kind.TIME), {"'00:00'": "00:00", "'00:00:00.000002'": "00:00:00.000002"}),
]


def model_of(column):
    tests = [Among(0, frozenset({code})) for code in range(len(column.categories))]
    tests = tests or [Interval(0, high=-1), Interval(0, high=1), Interval(0)]
    rules = [*(Rule((test,), (float(number),)) for number, test in enumerate(tests)), Rule((), (-1.0,))]
    return RuleSet(Schema((column,), Column("y")), tuple(rules))


def evaluated(folder, models, expressions):
    """Each expression's value, or its error's message, where the modules are called m0, m1, ..."""
    lines = []
    for number, model in enumerate(models):
        (folder / f"m{number}.mjs").write_text(tw.to_javascript(model), encoding="utf-8")
        lines.append(f"import * as m{number} from './m{number}.mjs';")
    tried = ", ".join(f"() => {expression}" for expression in expressions)
    lines.append("const result = (call) => { try { return call(); } catch (error) { return error.message; } };")
    lines.append(f"console.log(JSON.stringify([{tried}].map(result)));")
    (folder / "main.mjs").write_text("\n".join(lines), encoding="utf-8")
    return json.loads(subprocess.check_output(["node", "main.mjs"], cwd=folder))


def test_cells_are_read_as_predict_reads_them(tmp_path):
    models = [model_of(column) for column, _ in CELLS]
    expected = {
        f"m{number}.predict({{ x: {written} }})": models[number].predict_one({"x": cell})
        for number, (_, cells) in enumerate(CELLS)
        for written, cell in (cells | ABSENT).items()
    }
    assert dict(zip(expected, evaluated(tmp_path, models, expected), strict=True)) == expected


def test_a_row_that_cannot_be_read_is_an_error(tmp_path):
    models = [model_of(Column("x")), model_of(Column("constructor")), model_of(Column("x", Kind.DATE))]
    expected = {
        "m0.predict([0])": 1,
        "m0.predict([0, 1])": "An array needs all 1 columns, but this one has 2.",
        "m0.predict({ x: '1,200' })": 'Column "x" needs a number such as 1250.5, not "1,200".',
        "m0.predict({ x: '0x10' })": 'Column "x" needs a number such as 1250.5, not "0x10".',
        "m0.predictProba({ x: 1 })": "A regression model has no class probabilities. Use predict.",
        "m1.predict({})": 'The row has no column "constructor". Give null for a missing value.',
        "m2.predict({ x: '2026-02-30' })": 'Column "x" needs a date such as 2026-03-31, not "2026-02-30".',
    }
    assert dict(zip(expected, evaluated(tmp_path, models, expected), strict=True)) == expected


def test_labels_keep_their_types_and_cannot_close_a_script(tmp_path):
    labels = [("</script>", "`${x}`", "\u2028"), (False, True), (1, 2**60 + 1)]
    targets = [Column("y", Kind.CATEGORY, each) for each in labels]
    models = [RuleSet(Schema((), y), (Rule((), (0.0,) * (len(y.categories) - 1) + (1.0,)),)) for y in targets]
    found = evaluated(tmp_path, models, ["m0.CLASSES", "m1.predict({})", f"m2.predict({{}}) === {2**60 + 1}n"])
    assert found == [list(labels[0]), True, True]
    assert "</" not in tw.to_javascript(models[0])
