"""The target and the weights: which rows count, what is to be learnt, and the classes."""

import math
from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from treewright._runtime.arrays import Array
from treewright._runtime.errors import TreewrightError, note, suggestion
from treewright.data.cells import CellError, encode_value, encode_vector
from treewright.data.columns import refuse_infinity
from treewright.data.inference import FEW, parse_column, parse_with_hints
from treewright.data.parse_numbers import is_whole
from treewright.data.schema import Column, Kind
from treewright.data.sources import Source, series_of
from treewright.data.values import loosely, meaning, plain
from treewright.data.vectors import Coded, Numbers, Vector

MAX_CLASSES = 5_000
CLASSIFICATION, REGRESSION = "classification", "regression"
# What programs write for a missing label. None is not among them, since it is a common class.
_NO_LABEL = ("NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NULL", "null")
NO_WEIGHT = "Every row has weight zero. Give at least one row a positive weight."


def target_series(y: Any, n_rows: int) -> tuple[str, Vector]:
    if y is None:
        raise TreewrightError("Learning requires y to be passed, but the target y is None.")
    name, vector = series_of(y, "y", n_rows)
    return name or "y", vector


def row_weights(sample_weight: Any, n_rows: int) -> Array:
    if sample_weight is None:
        return np.ones(n_rows)
    weights = read_weights(sample_weight, n_rows)
    if not weights.any():
        raise TreewrightError(NO_WEIGHT)
    return weights


def read_weights(sample_weight: Any, n_rows: int) -> Array:
    """For part of a table, where all may be zero."""
    if isinstance(sample_weight, int | float):
        sample_weight = np.full(n_rows, sample_weight)
    name, vector = series_of(sample_weight, "sample_weight", n_rows)
    decimal = isinstance(sample_weight, Source) and (sample_weight.decimal or sample_weight.decimal_hint)
    column, weights = Column(name or "sample_weight", decimal=decimal or "."), np.empty(n_rows)
    try:
        encode_vector(column, vector, weights)
    except CellError as error:
        raise error.located(vector) from None
    valid = np.isfinite(weights) & (weights >= 0)
    if not valid.all():
        row = int(valid.argmin())
        raise CellError(column.name, float(weights[row]), "is not a weight. Use a finite number, 0 or more.", row)
    return weights


def infer_target(
    source: Source, name: str, vector: Vector, task: str | None, rows: Array | None
) -> tuple[Column, Array]:
    """The target's column, and its values for `rows`: class positions or numbers, with NaN where there is none."""
    if task not in (None, CLASSIFICATION, REGRESSION):
        raise TreewrightError(f"task must be 'classification' or 'regression', not {task!r}.")
    vector = vector if rows is None else vector.take(rows)
    try:
        parsed = _parsed_target(source, name, vector, task)
        if task == REGRESSION or (task is None and parsed.kind is Kind.NUMBER and not _are_classes(parsed)):
            return _numeric_target(name, vector, parsed, rows)
        return _classes(name, vector, parsed, source.from_file)
    except CellError as error:
        raise (error.located(vector, rows) if error.row is None else error) from None


def with_unweighted_classes(
    source: Source, vector: Vector, rows: Array, column: Column, target: Array
) -> tuple[Column, Array]:
    """Add the classes whose rows all weigh 0, as scikit-learn does. Labels there that do not fit in stay absent."""
    try:
        wider, codes = infer_target(source, column.name, vector, CLASSIFICATION, None)
    except TreewrightError:
        return column, target
    return (wider, codes[rows]) if set(column.categories) < set(wider.categories) else (column, target)


def _parsed_target(source: Source, name: str, vector: Vector, task: str | None) -> Vector:
    try:
        return parse_with_hints(source, name, vector, set(), set())
    except CellError as error:
        if task == CLASSIFICATION:
            return parse_column(name, vector, categorical=True)
        problem = error.problem.partition(", or name the column")[0].rstrip(".")
        raise CellError(name, error.value, f"{problem}; for classes, use --task classification.") from None


def _are_classes(numbers: Vector) -> bool:
    """Whether a target of numbers is a few whole ones that repeat."""
    if numbers.date_format:
        return False
    if isinstance(numbers, Numbers) and len(set(np.nan_to_num(numbers.values[:1000]).tolist())) > FEW + 1:
        return False
    distinct = {plain(value) for value in numbers.coded().distinct} - {None}
    return len(distinct) <= min(FEW, max(3, len(numbers) // 2)) and all(map(is_whole, distinct))


def _numeric_target(name: str, vector: Vector, parsed: Vector, rows: Array | None) -> tuple[Column, Array]:
    if isinstance(parsed, Numbers) and parsed.kind is not Kind.NUMBER:
        raise TreewrightError(f"The target {name!r} holds dates or times. For a regression, turn them into numbers.")
    column, values = Column(name, decimal=parsed.decimal or ".", date_format=parsed.date_format), np.empty(len(vector))
    try:
        encode_vector(column, parsed, values)
    except CellError as error:
        problem = "is not a number, so it cannot be a regression's target. Correct it, or learn classes."
        raise CellError(name, error.value, problem) from None
    refuse_infinity(values[:, np.newaxis], [name], rows)
    return column, values


def _classes(name: str, vector: Vector, parsed: Vector, from_file: bool) -> tuple[Column, Array]:
    coded = vector.coded()
    labels, any_case = _labels(coded, parsed, from_file), False
    absent: tuple[str, ...] = ()
    if parsed.kind is Kind.CATEGORY and coded.kind is None:
        absent = _absent_labels(labels)
        given = [None if plain(label) in absent else label for label in labels] if absent else labels
        labels = _in_one_case(name, given, coded)
        any_case = labels != given
    classes = sorted({label for label in labels if label is not None})
    if classes and parsed.kind is Kind.NUMBER and not isinstance(classes[0], int):
        numbers = [meaning(label) for label in classes]
        if math.inf in numbers or -math.inf in numbers:
            raise CellError(
                name,
                math.inf if math.inf in numbers else -math.inf,
                "is infinite. Replace it with a class, or leave it missing.",
            )
        fractional = any(isinstance(number, float) and not is_whole(number) for number in numbers)
        if fractional and len(classes) > min(FEW, max(2, len(coded) // 2)):
            raise TreewrightError(
                f"Unknown label type: the target {name!r} is continuous. Use a regressor, or --task regression."
            )
    if len(classes) > MAX_CLASSES:
        raise TreewrightError(
            f"The target {name!r} has {len(classes):,} classes, and the limit is {MAX_CLASSES:,}."
            " Check that it is the right column, or merge rare classes."
        )
    codes = {label: code for code, label in enumerate(classes)}
    kind = Kind.BOOLEAN if len(classes) == 2 and isinstance(classes[0], bool) else Kind.CATEGORY
    column = Column(name, kind, tuple(classes), missing=absent, any_case=any_case)
    return column, coded.spread([codes.get(label, math.nan) for label in labels])


def _absent_labels(labels: list[Any]) -> tuple[str, ...]:
    texts = {label.strip() for label in labels if isinstance(label, str)}
    classes = texts.difference(_NO_LABEL)
    # Beside EU and AS, NA is North America.
    are_codes = len(classes) > 1 and all(len(text) == 2 and text.isupper() for text in classes - {"NO", "OK"} or [""])
    return tuple(word for word in _NO_LABEL if classes and word in texts and not (word == "NA" and are_codes))


def _in_one_case(name: str, labels: list[Any], coded: Coded) -> list[Any]:
    """Labels that are loosely equal, under their commonest spelling. Short codes such as AA and Aa differ."""
    folded = {label: loosely(label) for label in labels if isinstance(label, str)}
    words = set(folded.values())
    if len(words) == len(folded):
        return labels
    counts: Counter[str] = Counter()
    for label, count in zip(labels, coded.counts().tolist(), strict=True):
        counts[label] += count
    are_initials = words in ({"y", "n"}, {"t", "f"}, {"m", "f"})
    commonest: dict[str, str] = {}
    merged = {}
    for label in sorted(folded, key=lambda label: (-counts[label], label)):
        if (other := commonest.setdefault(word := folded[label], label)) == label:
            continue
        if len(word) > 2 or word in ("no", "ok", "si", "sí", "ja", "up", "on") or are_initials:
            merged[label] = other
    if merged:
        label, other = min(merged.items())
        note(f"The target {name!r} has both {other!r} and {label!r}. They were read as one class.")
    else:
        label = min(label for label in folded if commonest[folded[label]] != label)
        note(f"The target {name!r} has both {commonest[folded[label]]!r} and {label!r}, which are different classes.")
    return [merged.get(label, label) for label in labels]


def as_lenient(target: Column) -> Column:
    """The target as later labels are read: by the rules of a fit, although the training labels needed none of them."""
    if not (target.categories and isinstance(target.categories[0], str)):
        return target
    is_plain = len(target.codes_in_any_case) == len(target.categories)
    return replace(target, missing=(*target.missing, *_NO_LABEL), any_case=target.any_case or is_plain)


def _labels(coded: Coded, parsed: Vector, from_file: bool) -> list[Any]:
    """The label of each distinct cell, as the user gave it, or None."""
    if coded.kind is Kind.ORDERED:
        present = coded.counts() > 0
        coded = Coded([value if present[code] else None for code, value in enumerate(coded.distinct)], coded.codes)
        parsed = parse_column("", coded, categorical=True)
    if isinstance(parsed, Numbers):
        if parsed.kind is not Kind.NUMBER or parsed.date_format:
            return parse_column("", coded, categorical=True).coded().distinct
        meanings = [plain(value) for value in coded.distinct]
    else:
        meanings = parsed.distinct
    if from_file and parsed.kind is Kind.NUMBER:
        known = [
            (meant, plain(cell)) for meant, cell in zip(meanings, coded.distinct, strict=True) if meant is not None
        ]
        # Numbers that print as the file spells them, or any numbers where it spells one class in several ways.
        forms = (int, float) if all(is_whole(meant) for meant, _ in known) else (float,)
        faithful = [form for form in forms if all(str(form(meant)) == cell for meant, cell in known)]
        if faithful or len(set(known)) > len(dict(known)) or not all(isinstance(cell, str) for _, cell in known):
            return [None if meant is None else (faithful or forms)[0](meant) for meant in meanings]
    # Cells that mean the same, such as "yes" and "yes ", are one class under their shortest spelling.
    given = [str.strip(v) if from_file and isinstance(v, str) else v for v in coded.distinct]
    pairs = [(meant, text) for meant, text in zip(meanings, given, strict=True) if meant is not None]
    if all(isinstance(text, str) for _, text in pairs):
        spelling = dict(sorted(pairs, key=lambda pair: (len(pair[1]), pair[1]), reverse=True))
        return [None if meant is None else str.__str__(spelling[meant]) for meant in meanings]
    floats = [isinstance(plain(text), float) for _, text in pairs]
    if all(floats) or (any(floats) and parsed.kind is Kind.NUMBER):
        return [None if meant is None else float(meant) for meant in meanings]
    return meanings


def class_factors(class_weight: Any, target: Column, totals: Array) -> Array:
    """One factor for each class, from "balanced" or a dict."""
    if not target.categories:
        raise TreewrightError(f"class_weight needs classes, but {target.name!r} was read as numbers. Leave it unset.")
    if isinstance(class_weight, str) and class_weight == "balanced":
        return np.divide(totals.sum() / np.count_nonzero(totals), totals, out=np.ones(len(totals)), where=totals > 0)
    if not isinstance(class_weight, Mapping):
        raise TreewrightError(f"class_weight must be 'balanced' or a dict of weights, not {class_weight!r}.")
    factors, unknown = np.full(len(totals), np.nan), []
    for label, factor in class_weight.items():
        if not isinstance(plain(factor), int | float) or not 0 <= factor < math.inf:
            raise TreewrightError(f"The weight of class {label!r} must be a finite number, 0 or more, not {factor!r}.")
        code = encode_value(target, label)
        if math.isnan(code):
            unknown.append(label)
        else:
            factors[int(code)] = factor
    # A fold may lack a class, so an unknown label is a mistake only while some class has no weight.
    if unknown and np.isnan(factors).any():
        hint = suggestion(unknown[0], target.categories)
        raise TreewrightError(f"class_weight names {unknown[0]!r}, which is not a class of {target.name!r}.{hint}")
    factors[np.isnan(factors)] = 1
    if not factors.any():
        raise TreewrightError("Every class has weight zero. Give at least one class a positive weight.")
    return factors
