"""Progress on standard error for work that turns out to be long."""

import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

_QUIET_SECONDS = 1.0
_SECONDS_BETWEEN_LINES = 5.0

_display = threading.Lock()
_lines_wanted = False


def log_progress() -> None:
    """Report progress as plain lines where standard error is no terminal. The command line asks for this."""
    global _lines_wanted
    _lines_wanted = True


class _Meter:
    def __init__(self, description: str, total: float) -> None:
        self.description, self.total, self.done = description, total or 1, 0.0
        self.terminal = sys.stderr is not None and sys.stderr.isatty()
        self.due = time.monotonic() + (_QUIET_SECONDS if self.terminal else _SECONDS_BETWEEN_LINES)
        self.lock = threading.Lock()
        self.bar: Any = None

    def advance(self, amount: float = 1) -> None:
        with self.lock:
            self.done += amount
            if time.monotonic() < self.due:
                return
            if self.terminal:
                self._draw()
            elif _lines_wanted:
                print(f"{self.description}: {min(self.done / self.total, 1):.0%}", file=sys.stderr)
                self.due = time.monotonic() + _SECONDS_BETWEEN_LINES

    def _draw(self) -> None:
        if self.bar is None:
            from rich.console import Console
            from rich.progress import Progress

            self.bar = Progress(console=Console(stderr=True), transient=True, redirect_stdout=False)
            self.bar.add_task(self.description, total=self.total)
            self.bar.start()
        self.bar.update(self.bar.task_ids[0], completed=self.done)


@contextmanager
def progress(description: str, total: float) -> Iterator[Callable[..., None]]:
    """Yield `advance(amount=1)`, which any thread may call. Only the outermost job is shown."""
    if not _display.acquire(blocking=False):
        yield lambda amount=1: None
        return
    meter = _Meter(description, total)
    try:
        yield meter.advance
    finally:
        if meter.bar is not None:
            meter.bar.stop()
        _display.release()
