"""Weka's ARFF format, dense and sparse, as blocks of columns."""

import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from typing import IO, Any, NamedTuple

from treewright._runtime.errors import TreewrightError
from treewright.data.adapters import vector_of
from treewright.data.centuries import first_year_by_name, refuse_unclear_century
from treewright.data.formats.options import ReadOptions
from treewright.data.parse_dates import read_date
from treewright.data.parse_numbers import read_numbers
from treewright.data.schema import Kind
from treewright.data.sources import Source
from treewright.data.vectors import Coded, Vector

_BLOCK_CELLS = 1 << 20
_QUOTED = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\""""
_ATTRIBUTE = re.compile(rf"(?i)@attribute\s+({_QUOTED}|[^\s{{]+)\s*(.+)")
_TOKEN = re.compile(rf"{_QUOTED}|[{{}},]|%.*|[^\s,{{}}%]+")
_SPECIAL = re.compile(r"""['"%{}\s]""")
_ESCAPES = {"n": "\n", "t": "\t", "r": "\r"}
_JAVA_DATE = {"yyyy": "%Y", "yy": "%y", "MMMM": "%B", "MMM": "%b", "MM": "%m", "M": "%m", "dd": "%d", "d": "%d"}
_JAVA_DATE |= {"HH": "%H", "H": "%H", "hh": "%I", "h": "%I", "mm": "%M", "ss": "%S", "a": "%p", "m": "%M", "s": "%S"}
_JAVA_DATE |= dict.fromkeys(("S", "SS", "SSS", "SSSSSS"), "%f") | dict.fromkeys(("Z", "X", "XX", "XXX"), "%z")
_JAVA_DATE |= {"E": "%a", "EEE": "%a", "EEEE": "%A", "D": "%j", "DDD": "%j", "y": "%Y"}


class _Attribute(NamedTuple):
    name: str
    type: str
    # A nominal attribute's values, or a date's format.
    details: list[str]


def read_blocks(stream: IO[str], options: ReadOptions) -> Iterator[Source]:
    lines = ((number, line.strip()) for number, line in enumerate(stream, 1) if line.strip()[:1] not in ("", "%"))
    attributes = []
    for number, line in lines:
        if line.lower().startswith("@data"):
            break
        if not line.lower().startswith("@relation"):
            attributes.append(_attribute(number, line))
    if not attributes:
        raise TreewrightError("The file declares no @attribute. If it is CSV, give it the extension .csv.")
    names, n_rows, size = [attribute.name for attribute in attributes], 0, _BLOCK_CELLS // len(attributes) + 1
    while True:
        numbered = list(islice(lines, size))
        rows = [_row(number, line, attributes) for number, line in numbered]
        columns = list(zip(*rows, strict=True)) or [()] * len(names)
        numbers = [number for number, _ in numbered]
        vectors = [
            _typed(attribute, cells, numbers, options) for attribute, cells in zip(attributes, columns, strict=True)
        ]
        yield Source(
            names, len(rows), vectors.__getitem__, rows_before=n_rows, is_whole=not n_rows and len(rows) < size
        )
        n_rows += len(rows)
        if len(rows) < size:
            return


def _unquoted(token: str) -> str:
    if len(token) < 2 or token[0] not in "'\"" or token[-1] != token[0]:
        return token
    return re.sub(r"\\(.)", lambda match: _ESCAPES.get(match[1], match[1]), token[1:-1])


def _tokens(text: str) -> list[str]:
    return [token for token in _TOKEN.findall(text) if token[0] not in ",%"]


def _attribute(number: int, line: str) -> _Attribute:
    match = _ATTRIBUTE.fullmatch(line)
    first, *rest = (_tokens(match[2]) if match else []) or [""]
    declared = {"{": "nominal", "real": "numeric", "integer": "numeric"}.get(first.lower(), first.lower())
    if not match or declared not in ("nominal", "numeric", "string", "date"):
        raise TreewrightError(f"Line {number} must declare a numeric, nominal, string or date @attribute, or be @data.")
    return _Attribute(_unquoted(match[1]), declared, [_unquoted(token) for token in rest if token != "}"])


def _row(number: int, line: str, attributes: list[_Attribute]) -> list[str]:
    tokens = _tokens(line) if _SPECIAL.search(line) else line.removesuffix(",").split(",")
    if "{" in tokens[1:]:
        raise TreewrightError(f"Line {number} has a weight in braces. Make it a column, and name that in --weight.")
    if tokens[:1] == ["{"]:
        # What a sparse row leaves out is zero, which for a nominal attribute is its first value.
        row = [
            (a.details or ["?"])[0] if a.type == "nominal" else "0" if a.type == "numeric" else "?" for a in attributes
        ]
        indices = tokens[1:-1:2]
        if tokens[-1] != "}" or len(tokens) % 2 or not all(i.isdecimal() and int(i) < len(row) for i in indices):
            raise TreewrightError(f"Line {number} must list pairs of an attribute's number and its value.")
        for index, token in zip(indices, tokens[2:-1:2], strict=True):
            row[int(index)] = _unquoted(token)
        return row
    if len(tokens) != len(attributes):
        raise TreewrightError(f"Line {number} has {len(tokens)} values for {len(attributes)} attributes. Correct it.")
    return list(map(_unquoted, tokens))


def _strptime_format(attribute: _Attribute) -> str:
    def directive(part: re.Match[str]) -> str:
        if part[2] and part[0] not in _JAVA_DATE:
            raise TreewrightError(
                f"The date format of {attribute.name!r} has {part[0]!r}, which cannot be read. Declare it as a string."
            )
        return _JAVA_DATE[part[0]] if part[2] else part[1] or "'"

    return re.sub(r"'([^']*)'|([A-Za-z])\2*", directive, " ".join(attribute.details) or "yyyy-MM-dd'T'HH:mm:ss")


def _typed(attribute: _Attribute, cells: tuple[str, ...], lines: list[int], options: ReadOptions) -> Vector:
    coded, first_year = vector_of(cells).coded(), options.first_year
    if attribute.type in ("nominal", "string"):
        return replace(coded, kind=Kind.CATEGORY)
    texts = [text for text in coded.distinct if text not in ("?", "", *options.missing)]
    if attribute.type == "numeric":
        values: list[Any] = list(read_numbers(texts, ".")) if texts else []
    else:
        pattern = _strptime_format(attribute)
        values = [read_date(text, pattern, first_year or first_year_by_name(attribute.name)) for text in texts]
        if not first_year:
            refuse_unclear_century(attribute.name, texts, values, pattern)
    if None in values:
        text = texts[values.index(None)]
        raise TreewrightError(
            f"Line {lines[cells.index(text)]}: {text[:60]!r} does not fit the {attribute.type} attribute"
            f" {attribute.name!r}. Correct it, or write ? for a missing value."
        )
    return Coded(list(map(dict(zip(texts, values, strict=True)).get, coded.distinct)), coded.codes)
