"""A digest of all that a kernel's machine code depends on, so that cached code cannot go stale."""

import hashlib
from collections.abc import Iterator
from enum import EnumType
from types import FunctionType
from typing import Any

import numpy as np


def source_of(helper: Any) -> Any:
    """The function that is compiled for a helper."""
    return getattr(helper, "compiled_source", helper)


def helpers_of(function: Any) -> list[Any]:
    """Every helper that a kernel reaches."""
    reached = [function]
    for caller in reached:
        for value in _globals_used(source_of(caller)):
            if isinstance(value, FunctionType) and hasattr(value, "helper_options") and value not in reached:
                reached.append(value)
    return reached[1:]


def digest_of(function: Any) -> str:
    digest = hashlib.sha256(function.__module__.encode())
    for each in (function, *helpers_of(function)):
        source, options = source_of(each), getattr(each, "helper_options", None)
        code = source.__code__
        constants = list(map(_as_constant, _globals_used(source)))
        facts = code.co_name, code.co_varnames, code.co_consts, code.co_names, source.__defaults__, options, constants
        digest.update(code.co_code + repr(facts).encode())
    return digest.hexdigest()[:12]


def _globals_used(function: Any) -> Iterator[Any]:
    return map(function.__globals__.get, function.__code__.co_names)


def _as_constant(value: Any) -> Any:
    """What Numba freezes into the code for a global name."""
    if isinstance(value, int | float | str | tuple | np.generic):
        return value
    if isinstance(value, np.ndarray):
        return value.dtype, value.shape, value.tobytes()
    if isinstance(value, EnumType):
        return list(value)
    if isinstance(value, FunctionType):
        return value.__module__, value.__name__
    return getattr(value, "_fields", None)
