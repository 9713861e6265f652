"""Whether a command's input is small enough that starting Numba would take longer than the work."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from treewright._runtime.jit import short_job

_MOST_CELLS = 40_000

_short = ExitStack()


@contextmanager
def small_until_shown_large() -> Iterator[None]:
    with _short:
        _short.enter_context(short_job())
        yield


def note_size(cells: int) -> None:
    """Say how many cells or nodes were read, or are about to be worked on. Many end the short job."""
    if cells > _MOST_CELLS:
        end_short_job()


def end_short_job() -> None:
    _short.close()
