"""Compiling kernels with Numba."""

import contextlib
import sys
import threading
from collections.abc import Callable
from typing import Any

import numba
from numba.core import event
from numba.extending import overload

from treewright._runtime import code_cache, numba_internals
from treewright._runtime.cancellation import checkpoint
from treewright._runtime.digests import helpers_of, source_of

_OPTIONS: dict[str, Any] = {"error_model": "numpy"} | numba_internals.compile_options()

_lock = threading.Lock()
_registered: set[Callable[..., Any]] = set()


def make_dispatcher(function: Any, cache_name: str) -> Any:
    with _lock:
        for helper in set(helpers_of(function)) - _registered:
            _registered.add(helper)
            _overload(helper, source_of(helper), helper.helper_options)
        # Numba names its symbols after this, and the files of its own cache, which watches only the kernel's file.
        function.__qualname__ = cache_name
        if numba_internals.ENABLED:
            dispatcher = numba.njit(nogil=True, **_OPTIONS)(function)
            numba_internals.use_own_cache(dispatcher, cache_name, _OPTIONS)
            return dispatcher
        # An empty entry tells short jobs to look in Numba's cache.
        code_cache.write(cache_name, numba.__version__, b"")
        with contextlib.suppress(RuntimeError):  # No folder is writable.
            return numba.njit(nogil=True, cache=True, **_OPTIONS)(function)
        return numba.njit(nogil=True, **_OPTIONS)(function)


def compiled_for(dispatcher: Any, arguments: tuple[Any, ...]) -> Callable[..., Any]:
    """The machine code for arguments of these types. It checks none, so it must be given no others."""
    return dispatcher.compile(tuple(map(numba.typeof, arguments)))


def needs_compiling(dispatcher: Any, arguments: tuple[Any, ...]) -> bool:
    """Whether a call is known to compile, because its code is not on disk."""
    return numba_internals.is_absent(dispatcher, tuple(map(numba.typeof, arguments)))


def _overload(function: Any, source: Any, options: dict[str, Any]) -> None:
    settings: Any = _OPTIONS | options | numba_internals.helper_options()
    overload(function, jit_options=settings, strict=False)(lambda *arguments: source)


class _CompileNotice(event.Listener):
    """Says, once in each process, why the program has paused."""

    def __init__(self) -> None:
        self.said = False

    def on_start(self, started: Any) -> None:
        if started.data["dispatcher"].py_func.__module__.startswith("treewright") and not self.said:
            self.said = True
            if code_cache.writable_folder():
                remedy = "Later runs will reuse the code. To compile every feature now, run: treewright compile"
            else:
                remedy = "No folder can keep the code for later runs. Set NUMBA_CACHE_DIR to one that is writable."
            print(f"treewright is compiling a feature on its first use. {remedy}", file=sys.stderr)

    def on_end(self, ended: Any) -> None:
        pass


class _Checkpoints(event.Listener):
    """Lets Ctrl-C stop a thread other than the main one between the compiler's passes."""

    def on_start(self, started: Any) -> None:
        checkpoint()

    def on_end(self, ended: Any) -> None:
        pass


compile_notice = _CompileNotice()
event.register("numba:compile", compile_notice)
event.register("numba:run_pass", _Checkpoints())
