"""Reading a file, changing it and saving it again, without losing what another process has saved meanwhile."""

import hashlib
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from treewright._runtime.errors import TreewrightError
from treewright._runtime.files import PathLike, is_stream


@contextmanager
def locked(path: PathLike) -> Iterator[None]:
    """Wait until no other process or thread is changing this file. A thread may lock the same file again."""
    from filelock import FileLock, Timeout

    if is_stream(Path(path).expanduser()):
        yield
        return
    target = _real_path(path)
    # The lock is a file of its own, since saving replaces the target. Every user of the folder must be able to take it.
    lock = FileLock(target.with_name(f".{target.name[:60]}.lock"), mode=0o666, is_singleton=True)
    try:
        lock.acquire(timeout=1)
    except Timeout:
        print(f"Waiting for another process that is updating {os.fspath(path)!r}.", file=sys.stderr)
        lock.acquire()
    except OSError as error:
        raise TreewrightError(f"Cannot write {path}: {error.strerror or error}. Choose another path.") from error
    try:
        yield
    finally:
        lock.release()


class FileVersion:
    """What a file held when it was read. Take it before reading, so that no change can come between unnoticed."""

    def __init__(self, path: PathLike) -> None:
        self.path = _real_path(path)
        self.digest = _digest(self.path)

    @contextmanager
    def saving_to(self, path: PathLike) -> Iterator[None]:
        """Refuse to save over the file that was read, if it has changed since. Other paths are not checked."""
        if _real_path(path) != self.path:
            yield
            return
        with locked(path):
            if _digest(self.path) not in (self.digest, None):
                raise TreewrightError(
                    f"{path} has been changed since it was read, and saving would undo that change. It is left as it"
                    " is. Start again from the file as it now stands."
                )
            yield
            self.digest = _digest(self.path)


def _real_path(path: PathLike) -> Path:
    return Path(os.path.realpath(Path(path).expanduser()))


def _digest(path: Path) -> bytes | None:
    """None if there is no file to read, which the code that reads it will report."""
    if not (os.path.isfile(path) and os.access(path, os.R_OK)):
        return None
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").digest()
