"""Dataclasses and named tuples as JSON data, and back again with every type checked against their annotations."""

import sys
from collections.abc import Callable
from dataclasses import fields, is_dataclass
from enum import Enum
from functools import cache
from types import NoneType, UnionType
from typing import Any, Literal, Union, get_args, get_origin, get_type_hints

import numpy as np

_PLAIN = (str, int, float, bool, NoneType)


class Damage(Exception):
    """What is wrong with a file's contents, as a clause."""


def demand(holds: object, otherwise: str) -> None:
    if not holds:
        raise Damage(otherwise)


@cache
def _field_names(record: type) -> tuple[str, ...]:
    return tuple(field.name for field in fields(record)) if is_dataclass(record) else getattr(record, "_fields", ())


def to_data(value: Any) -> Any:
    kind: type = type(value)
    if kind in _PLAIN:
        return value
    if isinstance(value, Enum):
        return value.value
    if isinstance(value, np.generic | np.ndarray):
        return value.tolist()
    if names := _field_names(kind):
        return {name: to_data(getattr(value, name)) for name in names}
    demand(isinstance(value, tuple | list | frozenset), f"it holds a {kind.__name__}")
    return [to_data(item) for item in (sorted(value) if isinstance(value, frozenset) else value)]


def from_data(annotation: Any, data: Any, what: str) -> Any:
    """Only types named in `annotation` are ever made. A field that the data lacks takes its default."""
    try:
        return _reader(annotation)(data)
    except (TypeError, ValueError, KeyError) as error:
        raise Damage(f"{what} is malformed") from error


def _expect(data: Any, *kinds: type) -> Any:
    if type(data) not in kinds or (type(data) is int and abs(data) > sys.float_info.max):
        raise TypeError
    return data


@cache
def _reader(annotation: Any) -> Callable[[Any], Any]:
    origin, arguments = get_origin(annotation), get_args(annotation)
    if annotation is float:
        return lambda data: float(_expect(data, float, int))
    if annotation in _PLAIN:
        return lambda data: _expect(data, annotation)
    if origin is Literal:
        return lambda data: arguments[arguments.index(data)]
    if origin in (Union, UnionType):
        return _union_reader(arguments)
    if origin is frozenset or (origin is tuple and arguments[-1] is Ellipsis):
        read = _reader(arguments[0])
        return lambda data: origin(map(read, _expect(data, list)))
    if origin is tuple:
        readers = list(map(_reader, arguments))
        return lambda data: tuple(read(item) for read, item in zip(readers, _expect(data, list), strict=True))
    if issubclass(annotation, Enum):
        return annotation
    hints = get_type_hints(annotation)
    by_name = {name: _reader(hints[name]) for name in _field_names(annotation)}
    return lambda data: annotation(**{name: by_name[name](item) for name, item in _expect(data, dict).items()})


def _union_reader(options: tuple[Any, ...]) -> Callable[[Any], Any]:
    """Records in a union are told apart by the names of their fields."""
    plain, readers = [option for option in options if option in _PLAIN], list(map(_reader, options))

    def read(data: Any) -> Any:
        if type(data) in plain:
            return _expect(data, *plain)
        for reader in readers:
            try:
                return reader(data)
            except (TypeError, KeyError):
                continue
        raise TypeError

    return read
