"""Compiling in another process, so that a short job need not wait and the next is quick."""

import functools
import pickle
import sys
import time
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np

from treewright._runtime import code_cache

_SECONDS_TO_TRUST_A_CLAIM = 60

_Call: TypeAlias = tuple[Any, tuple[Any, ...]]

_noted: set[Any] = set()
_waiting: list[_Call] = []


def note_call(kernel: Any, arguments: tuple[Any, ...]) -> None:
    """Remember that this kernel is worth compiling."""
    if kernel not in _noted:
        _noted.add(kernel)
        _waiting.append((kernel, _of_same_type(arguments)))


def compile_noted() -> None:
    """Start a process for the noted kernels that no other is compiling, if their code can be kept."""
    folder = code_cache.writable_folder() if _waiting else None
    if folder is None:
        return
    with suppress(OSError):  # The cache is only an aid.
        needed = [(kernel, examples) for kernel, examples in _waiting if not kernel.is_loaded]
        calls = [(kernel, examples) for kernel, examples in needed if _claim(folder / f"{kernel.cache_name}.claim")]
        if calls:
            _start(calls)
    _waiting.clear()


def _claim(path: Path) -> bool:
    if path.exists() and time.time() - path.stat().st_mtime < _SECONDS_TO_TRUST_A_CLAIM:
        return False
    path.touch()
    return True


def _of_same_type(value: Any) -> Any:
    if isinstance(value, tuple):
        return getattr(type(value), "_make", tuple)(map(_of_same_type, value))
    if not isinstance(value, np.ndarray):
        return value
    small = np.zeros((1,) * value.ndim, value.dtype)
    small.setflags(write=value.flags.writeable)
    return small


def _start(calls: list[_Call]) -> None:
    import subprocess
    import tempfile

    with tempfile.TemporaryFile() as requests:
        # This protocol keeps a read-only array so.
        pickle.dump(calls, requests, protocol=5)
        requests.seek(0)
        command, quiet = [sys.executable, "-P", "-m", __name__], subprocess.DEVNULL
        subprocess.Popen(command, stdin=requests, stdout=quiet, stderr=quiet, start_new_session=True)
    _announce()


@functools.cache
def _announce() -> None:
    print("Compiling in the background, so that later runs are quicker.", file=sys.stderr)


if __name__ == "__main__":
    from treewright._runtime.compiler import compiled_for

    for requested, examples in pickle.load(sys.stdin.buffer):
        compiled_for(requested.compiled, examples)
