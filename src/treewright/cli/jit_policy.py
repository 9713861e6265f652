"""Whether a command's input is small enough that starting Numba would take longer than the work."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from treewright._runtime.background import compile_noted
from treewright._runtime.jit import short_job

_MOST_CELLS = 40_000

_short = ExitStack()


@contextmanager
def small_until_shown_large() -> Iterator[None]:
    with _short:
        _short.enter_context(short_job())
        yield
    compile_noted()


def note_size(cells: int) -> None:
    """Say how many cells or nodes were read, or are about to be worked on. Many end the short job."""
    if cells > _MOST_CELLS:
        end_short_job()


def note_file(path: Path) -> None:
    """`note_size` for a table that will be read elsewhere, at the two bytes that a cell takes at least as text."""
    note_size(path.stat().st_size // 2 if path.is_file() else _MOST_CELLS + 1)


def end_short_job() -> None:
    _short.close()
