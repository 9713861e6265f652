"""LightGBM's text and JSON forms, read into one record."""

import io
import json
import math
from typing import Any, NamedTuple

import numpy as np

from treewright._runtime.arrays import Array
from treewright.importers.binary_trees import codes_in_bitset
from treewright.model.storage.records import demand

# What a split takes for missing.
NOTHING, ZERO, NAN = 0, 1, 2
_MISSING_TYPES = {"None": NOTHING, "Zero": ZERO, "NaN": NAN}
# The bits of a `decision_type`. Those above them are the missing type.
_BY_CATEGORY, _DEFAULT_LEFT = 1, 2
# The JSON form writes infinity as this.
_HUGE = 1e300


class SavedTree(NamedTuple):
    """Each array has an entry for every node."""

    children: Array
    column: Array
    threshold: Array
    default_left: Array
    missing_type: Array
    left_codes: dict[int, Array]
    values: Array
    counts: Array
    is_linear: bool


class Span(NamedTuple):
    """What a column held in training."""

    low: float
    high: float
    # Empty unless it is of categories.
    codes: tuple[int, ...] = ()


class Saved(NamedTuple):
    objective: str
    n_scores: int
    averages: bool
    names: list[str]
    # None for a column that could not be split.
    spans: list[Span | None]
    # The categories of each of pandas's categorical columns, in order. Which columns those were is not saved.
    pandas_categories: list[list[Any]]
    trees: list[SavedTree]


def read_text(text: str) -> Saved:
    lines = (line.rstrip(" \t\n") for line in io.StringIO(text, newline=None))
    body, ended, tail = "\n".join(lines).partition("\nend of trees")
    demand(ended, "it is cut short")
    header, *trees = map(_fields, body.split("\nTree="))
    _, stated, categories = tail.rpartition("\npandas_categorical:")
    # Only Python writes that last line.
    demand(stated or tail.rstrip().endswith("\nend of parameters"), "it is cut short")
    demand(len(header.get("tree_sizes", "").split()) in (0, len(trees)), "it lacks some of its trees")
    return Saved(
        header.get("objective", ""),
        int(header["num_tree_per_iteration"]),
        "average_output" in header,
        header["feature_names"].split(" "),
        [_text_span(word) for word in header["feature_infos"].split()],
        (stated and json.loads(categories)) or [],
        [_text_tree(tree) for tree in trees],
    )


def _fields(block: str) -> dict[str, str]:
    return {key: value for key, _, value in (line.partition("=") for line in block.split("\n"))}


def _text_span(word: str) -> Span | None:
    if word.startswith("["):
        low, high = word.strip("[]").split(":")
        return Span(float(low), float(high))
    return None if word == "none" else _span_of_codes(word.split(":"))


def _span_of_codes(codes: list[Any]) -> Span:
    known = sorted({code for code in map(int, codes) if code >= 0} or {0})
    return Span(known[0], known[-1], tuple(known))


def _text_tree(fields: dict[str, str]) -> SavedTree:
    """Inner nodes come first. A child that is a leaf is written as the complement of its number."""

    def numbers(name: str, dtype: type = np.int64) -> Array:
        return np.array(fields.get(name, "").split(), dtype)

    values = numbers("leaf_value", np.float64)
    demand(len(values) == int(fields["num_leaves"]), "a tree lacks some of its leaves")
    children = np.stack((numbers("left_child"), numbers("right_child")), axis=1)
    n_inner, decision, threshold = len(children), numbers("decision_type"), numbers("threshold", np.float64)
    demand(n_inner == len(values) - 1, "its nodes do not form a tree")
    bounds, words = numbers("cat_boundaries"), numbers("cat_threshold")
    left_codes: dict[int, Array] = {}
    for node in np.flatnonzero(decision & _BY_CATEGORY).tolist():
        number = len(left_codes)
        in_range = threshold[node] == number and 0 <= bounds[number] <= bounds[number + 1] <= len(words)
        demand(in_range, "a split's categories are out of range")
        left_codes[node] = codes_in_bitset(words[bounds[number] : bounds[number + 1]])
    counts = numbers("leaf_count", np.float64) if n_inner or fields.get("leaf_count") else np.ones(1)
    tests = numbers("split_feature"), threshold, decision & _DEFAULT_LEFT > 0, decision >> 2 & 3
    padded = (np.concatenate((array, np.zeros(len(values), array.dtype))) for array in tests)
    column, threshold, default_left, missing_type = padded
    return SavedTree(
        np.concatenate((np.where(children < 0, n_inner + ~children, children), np.full((len(values), 2), -1))),
        column,
        threshold,
        default_left,
        missing_type,
        left_codes,
        np.concatenate((np.zeros(n_inner), values)),
        np.concatenate((np.zeros(n_inner), counts)),
        fields.get("is_linear", "0") != "0",
    )


def read_json(document: Any) -> Saved:
    """What `Booster.dump_model` gives."""
    names, infos = document["feature_names"], document["feature_infos"]
    return Saved(
        document.get("objective", ""),
        int(document["num_tree_per_iteration"]),
        bool(document["average_output"]),
        names,
        [_json_span(infos[name]) if name in infos else None for name in names],
        document.get("pandas_categorical") or [],
        [_json_tree(tree["tree_structure"]) for tree in document["tree_info"]],
    )


def _json_span(info: Any) -> Span:
    return _span_of_codes(info["values"]) if info["values"] else Span(info["min_value"], info["max_value"])


def _json_tree(root: Any) -> SavedTree:
    nodes, rows, left_codes = [root], [], {}
    for index, node in enumerate(nodes):  # It grows as it is read.
        if "leaf_value" in node:
            rows.append((-1, -1, 0, 0.0, False, NOTHING, node["leaf_value"], node.get("leaf_count", 1)))
            continue
        threshold = node["threshold"]
        demand(node["decision_type"] in ("<=", "=="), "it has an unknown kind of split")
        if node["decision_type"] == "==":
            left_codes[index], threshold = np.unique(np.array(str(threshold).split("||"), np.int64)), 0.0
        threshold = math.copysign(math.inf, threshold) if abs(threshold) >= _HUGE else threshold
        test = node["split_feature"], threshold, node["default_left"], _MISSING_TYPES[node["missing_type"]]
        rows.append((len(nodes), len(nodes) + 1, *test, 0.0, 0))
        nodes += node["left_child"], node["right_child"]
    types = (np.int64, np.int64, np.int64, np.float64, bool, np.int64, np.float64, np.float64)
    arrays = map(np.array, zip(*rows, strict=True), types)
    left, right, column, threshold, default_left, missing_type, values, counts = arrays
    children, is_linear = np.stack((left, right), axis=1), any("leaf_const" in node for node in nodes)
    return SavedTree(children, column, threshold, default_left, missing_type, left_codes, values, counts, is_linear)
