"""Kernels: plain Python functions that Numba compiles on first use, and that also run uncompiled.

A `@kernel` is called from Python; a `@helper` is called from kernels, and from Python as the plain function it is.
Uncompiled, a kernel is given memoryviews, which index several times faster than arrays. So kernels keep to
scalar reads and writes, `len`, `.shape` and one-dimensional slices, and never divide by zero.
"""

import functools
import os
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

import numpy as np

from treewright._runtime import background, code_cache
from treewright._runtime.digests import digest_of

Function = TypeVar("Function", bound=Callable[..., Any])

# Uncompiled work allowed to a short job: about what loading, or else compiling, would have cost.
_SECONDS_BEFORE_LOADING = 0.2
_SECONDS_BEFORE_COMPILING = 5.0
_SECONDS_BEFORE_GIVING_UP = 25.0
# A background compiler slows the job beside it, so it starts at the end unless the job proves long.
_SECONDS_BEFORE_SHARING_THE_MACHINE = 8.0

_NEVER_COMPILE = os.environ.get("NUMBA_DISABLE_JIT") == "1"
_uncompiled_seconds: float | None = None
_last_call_was_compiled = False


def helper(function: Function) -> Function:
    """Let kernels call this function."""
    function.helper_options = {}  # type: ignore[attr-defined]
    return function


def inline_helper(function: Function) -> Function:
    """A helper whose call would cost as much as its body."""
    function.helper_options = {"forceinline": True}  # type: ignore[attr-defined]
    return function


def uncompiled_as(shortcut: Callable[..., Any]) -> Callable[[Function], Function]:
    """A helper for which plain Python has a built-in equivalent."""

    def decorate(function: Function) -> Function:
        helper(shortcut).compiled_source = function  # type: ignore[attr-defined]
        return shortcut  # type: ignore[return-value]

    return decorate


@uncompiled_as(lambda index: index)
def unsigned(index: int) -> int:
    """Spare an index the check for negative values. Use it last: Numba makes unsigned plus signed a float."""
    return np.uint64(index)  # type: ignore[return-value]


def interpreting() -> bool:
    """Whether kernels are running uncompiled, and so holding the GIL."""
    return _NEVER_COMPILE or (_uncompiled_seconds is not None and not _last_call_was_compiled)


@contextmanager
def short_job() -> Iterator[None]:
    """Run kernels uncompiled while that is quicker than starting Numba. For small inputs in a brief process."""
    global _uncompiled_seconds
    _uncompiled_seconds = 0.0
    try:
        yield
    finally:
        _uncompiled_seconds = None


def _as_views(value: Any) -> Any:
    if isinstance(value, np.ndarray):
        return value.data
    if isinstance(value, tuple):
        return getattr(type(value), "_make", tuple)(map(_as_views, value))
    return value.item() if isinstance(value, np.generic) else value


class Kernel:
    """A function compiled without the GIL, bounds checks or allocation: callers pass in every array."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self.function = function
        functools.update_wrapper(self, function)

    def __reduce__(self) -> str:
        return self.function.__name__

    @functools.cached_property
    def cache_name(self) -> str:
        return f"{self.function.__name__}_{digest_of(self.function)}"

    @functools.cached_property
    def compiled(self) -> Any:
        """The Numba dispatcher, for callers to whom a microsecond matters."""
        if _NEVER_COMPILE:
            return self.uncompiled
        from treewright._runtime.compiler import make_dispatcher

        return make_dispatcher(self.function, self.cache_name)

    @property
    def is_loaded(self) -> bool:
        return bool(getattr(vars(self).get("compiled"), "signatures", ()))

    def uncompiled(self, *arguments: Any) -> Any:
        return self.function(*map(_as_views, arguments))

    def __call__(self, *arguments: Any) -> Any:
        global _uncompiled_seconds, _last_call_was_compiled
        if _uncompiled_seconds is None:
            return self.compiled(*arguments)
        _last_call_was_compiled = not self._better_uncompiled(_uncompiled_seconds, arguments)
        if _last_call_was_compiled:
            return self.compiled(*arguments)
        started = time.thread_time()
        result = self.uncompiled(*arguments)
        _uncompiled_seconds += time.thread_time() - started
        return result

    def bound(self, *arguments: Any) -> Callable[[], Any]:
        """A call with these very arguments, to repeat. It spares Numba finding their types each time."""
        if _NEVER_COMPILE or _uncompiled_seconds is not None:
            return functools.partial(self, *arguments)
        from treewright._runtime.compiler import compiled_for

        return functools.partial(compiled_for(self.compiled, arguments), *arguments)

    def _better_uncompiled(self, seconds: float, arguments: tuple[Any, ...]) -> bool:
        if seconds < _SECONDS_BEFORE_LOADING or _NEVER_COMPILE:
            return True
        if self.is_loaded:
            return False
        if code_cache.has_entries(self.cache_name):
            from treewright._runtime.compiler import needs_compiling

            if not needs_compiling(self.compiled, arguments):
                return False
        if code_cache.writable_folder() is None:
            return seconds < _SECONDS_BEFORE_COMPILING
        background.note_call(self, arguments)
        if seconds >= _SECONDS_BEFORE_SHARING_THE_MACHINE:
            background.compile_noted()
        # While another process compiles, carrying on is never slower than waiting for it.
        return seconds < _SECONDS_BEFORE_GIVING_UP


# Those of the modules imported so far.
KERNELS: list[Kernel] = []


def kernel(function: Callable[..., Any]) -> Kernel:
    KERNELS.append(Kernel(function))
    return KERNELS[-1]
