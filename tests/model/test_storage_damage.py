"""A damaged file is refused in one line, and whatever does load can be used."""

import contextlib
import copy
import json
import pickle
import tracemalloc
import zipfile

import numpy as np
import pytest

import treewright as tw
from tests.random_models import deep_tree, drawn_table, random_model
from treewright.learners.updating import resume
from treewright.model.storage import archive
from treewright.model.storage.schemas import spans

pytestmark = pytest.mark.filterwarnings("ignore::treewright.Note", "ignore::RuntimeWarning")

ODD_DATA = [
    None,
    True,
    -1,
    0,
    1,
    7,
    2**31,
    10**30,
    10**400,
    0.5,
    -1e308,
    np.nan,
    np.inf,
    "",
    "x",
    "%Y%Y",
    "\ud800",
    [],
    {},
]
ODD_DATA += [[0], [[]], ["a", 1], "number", "category", "boolean", "ordered", "date", "time", "sum", "tree", "cases"]
ODD_NUMBERS = [0, 1, 2, 3, 4, 5, 6, -1, -2, 11, 255, 2**31 - 1, 2**40, 0.5, 1e300, -1e300, 1e-320, np.nan, np.inf]


def refused(path, message=None):
    with pytest.raises(tw.TreewrightError, match=message) as caught:
        tw.load(path)
    assert path.name in str(caught.value)
    assert "\n" not in str(caught.value)


@pytest.fixture
def path(tmp_path):
    tw.save(deep_tree(3), tmp_path / "model.tw")
    return tmp_path / "model.tw"


def test_every_cut_is_refused(path):
    content = path.read_bytes()
    for length in range(len(content)):
        path.write_bytes(content[:length])
        refused(path, "damaged" if length != 1 else None)


def test_a_changed_byte_is_refused_or_changes_nothing(path):
    content, text, n_refused = path.read_bytes(), str(tw.load(path)), 0
    for place in range(len(content)):
        for mask in (1, 0x88):
            path.write_bytes(content[:place] + bytes([content[place] ^ mask]) + content[place + 1 :])
            try:
                assert str(tw.load(path)) == text
            except tw.TreewrightError:
                n_refused += 1
    assert n_refused > len(content)


def test_other_files_are_named_as_such(path, tmp_path):
    for content in (b"a,b\n1,2\n", pickle.dumps(deep_tree(1)), b"PKs,and\n" * 20):
        path.write_bytes(content)
        refused(path, "not a treewright model")
    with zipfile.ZipFile(path, "w") as workbook:
        workbook.writestr("xl/workbook.xml", "")
    refused(path, "not a treewright model")
    refused(tmp_path / "absent.tw", "No such file")
    refused(tmp_path, "directory")


def rewrite(path, document=(), **arrays):
    old_document, old_arrays = archive.read_archive(path)
    changed = {f"0/{name}": np.array(array) for name, array in arrays.items()}
    archive.write_archive(path, old_document | dict(document), old_arrays | changed)


def test_a_newer_format_asks_for_an_upgrade(path):
    rewrite(path, {"format": 4})
    refused(path, "format 4.*Upgrade")


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"kind": [0, 1, 1, 1, 0, 0, 0]}, "do not form a tree"),
        ({"kind": [1, 0, 0, 1, 1, 0, 0]}, "do not form a tree"),
        ({"kind": [1, 0, 9, 0, 1, 0, 0]}, "kind is out of range"),
        ({"kind": [3, 0, 1, 0, 1, 0, 0], "threshold": [1.5, 2.5]}, "categories are tested"),
        ({"column": [0, 1, 0]}, "column is out of range"),
        ({"column": [0, -1, 0]}, "column is out of range"),
        ({"missing": [0, 2, 0]}, "missing is out of range"),
        ({"threshold": [0.5, np.nan, 2.5]}, "threshold is out of range"),
        ({"leaf_counts": np.ones((3, 2))}, "wrong size"),
        ({"leaf_counts": np.ones((4, 3))}, "wrong size"),
        ({"leaf_counts": -np.ones((4, 2))}, "out of range"),
        ({"leaf_counts": np.full((4, 2), 1e308)}, "too large"),
        ({"n_nodes": [2**31 - 1]}, "wrong size"),
    ],
)
def test_what_kernels_rely_on_is_checked(path, arrays, message):
    rewrite(path, **arrays)
    refused(path, message)


@pytest.mark.parametrize("bomb", ["document", "array", "understated", "nesting"])
def test_a_bomb_is_refused_without_being_unpacked(path, bomb):
    size = 40 << 20
    entry = {"name": "0/kind", "type": "|u1", "shape": [size if bomb == "array" else 7], "plain_planes": 0}
    document = json.dumps({"format": 1, "arrays": [entry]})
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as file:
        file.writestr(
            "treewright.json", {"document": " " * size + document, "nesting": "[" * 10**5}.get(bomb, document)
        )
        file.writestr("arrays.deflated", bytes(size if bomb in ("array", "understated") else 7))
        file.writestr("arrays.plain", b"")
    tracemalloc.start()
    refused(path, "damaged")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < size / 10


def test_a_sound_model_is_never_taken_for_a_bomb(path, monkeypatch):
    monkeypatch.setattr(archive, "_FREE_BYTES", 0)
    monkeypatch.setattr(archive, "_GROWTH", 2)
    refused(path, "far more than its size")
    tw.save(deep_tree(3), path)
    assert tw.load(path).depth == 3


def mutate_data(rng, document):
    places, waiting = [], [document]
    while waiting:
        holder = waiting.pop()
        for key in list(holder) if isinstance(holder, dict) else range(min(len(holder), 4)):
            places.append((holder, key))
            waiting += [holder[key]] if isinstance(holder[key], dict | list) else []
    holder, key = places[rng.integers(len(places))]
    other, other_key = places[rng.integers(len(places))]
    if (chance := rng.random()) < 0.15:
        del holder[key]
    else:
        holder[key] = copy.deepcopy(other[other_key] if chance < 0.3 else ODD_DATA[rng.integers(len(ODD_DATA))])


def mutate_array(rng, arrays):
    name = rng.choice(list(arrays))
    array, chance = arrays[name].astype(float), rng.random()
    if chance < 0.75 and array.size:
        array.flat[rng.integers(array.size)] = rng.choice(ODD_NUMBERS)
    arrays[name] = (
        array if chance < 0.75 else rng.permutation(array) if chance < 0.9 else array[1:] if chance < 0.95 else array.T
    )


def sound_model(rng, seed):
    if seed > 16:
        X, y = drawn_table(rng, "regression", n_rows=30)
        return tw.CaseRegressor().fit(X[:, :3], y if seed % 8 < 4 else np.column_stack((y, y)))
    if seed % 4 < 3:
        return random_model(rng)
    learners = (
        tw.IncrementalTreeClassifier(),
        tw.CaseClassifier(),
        tw.CaseClassifier(similarity="forest", n_estimators=2),
    )
    return learners[seed // 4 % 3].fit(*drawn_table(rng, n_rows=30))


def use(rng, model):
    """Answer rows that reach every kind of branch, and print."""
    low, high = (bound.clip(-1e4, 1e4) for bound in spans(model.schema))
    rows = np.floor(rng.uniform(low, high, (30, len(low))))
    rows[(rng.random(rows.shape) < 0.2) | (low == high)] = np.nan
    assert model.scores(rows).shape == (30, model.schema.n_outputs)
    model.answer_one(rows[0])
    model.predict({name: [None] for name in model.schema.names} or np.empty((1, 0)))
    with contextlib.suppress(tw.TreewrightError):
        model.predict_one(dict.fromkeys(model.schema.names, "12"))
    assert tw.to_text(model)


def fuzz(seed, path, n_mutations=40):
    """Returns how many of the changed files loaded."""
    rng, n_loaded = np.random.default_rng(seed), 0
    tw.save(sound_model(rng, seed), path)
    sound = archive.read_archive(path)
    del sound[0]["arrays"]
    for _ in range(n_mutations):
        document, arrays = copy.deepcopy(sound)
        mutate_array(rng, arrays) if arrays and rng.random() < 0.5 else mutate_data(rng, document)
        archive.write_archive(path, document, arrays)
        try:
            model = tw.load(path)
            going_on = [resume(path).model] if seed % 4 == 3 else []
        except tw.TreewrightError as error:
            assert "\n" not in str(error)
            continue
        for loaded in (model, *going_on):
            use(rng, loaded)
        n_loaded += 1
    return n_loaded


@pytest.mark.parametrize("seed", [*range(16), 19, 23, 27, 31])
def test_a_well_formed_file_with_bad_contents_is_refused_or_works(seed, path):
    assert 0 < fuzz(seed, path) < 40
