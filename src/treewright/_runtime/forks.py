"""Whether polars can run in this process. Its threads do not survive a fork, and it would wait for them for ever."""

import os
import sys
from contextlib import suppress
from pathlib import Path

from treewright._runtime.errors import TreewrightError

_THREAD_NAMES = ("polars-0", "async-executor")

_had_threads_at_fork = False
_lost_threads = False


def polars_can_run() -> bool:
    return not _lost_threads


def require_polars_threads(task: str) -> None:
    """Refuse a task, such as "Reading Parquet", in a forked process in which it would hang."""
    if _lost_threads:
        raise TreewrightError(
            f"{task} needs polars, which hangs in a process forked from one that has used it. Start the process with"
            ' multiprocessing.get_context("spawn"), or do this in the parent.'
        )


def _polars_has_threads() -> bool:
    if "polars" not in sys.modules:
        return False
    if sys.platform != "linux":
        return True
    for name in Path("/proc/self/task").glob("*/comm"):
        with suppress(OSError):  # The thread has just ended.
            if name.read_text(errors="replace").startswith(_THREAD_NAMES):
                return True
    return False


def _before_fork() -> None:
    global _had_threads_at_fork
    _had_threads_at_fork = _polars_has_threads()


def _in_child() -> None:
    global _lost_threads
    _lost_threads |= _had_threads_at_fork


def watch_forks() -> None:
    """The package root calls this, since the parent may have used polars without importing our readers."""
    if hasattr(os, "register_at_fork"):
        os.register_at_fork(before=_before_fork, after_in_child=_in_child)
