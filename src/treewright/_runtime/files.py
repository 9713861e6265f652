"""Writing files so that a failure leaves the old one whole."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO, TypeAlias, cast

from treewright._runtime.errors import TreewrightError
from treewright._runtime.streams import EscapingStream, is_closed_pipe

PathLike: TypeAlias = str | os.PathLike[str]

# Temporary files that a process must remove if it exits without unwinding.
UNFINISHED: set[Path] = set()

_MOST_LINKS = 40


@contextmanager
def atomic_write(path: PathLike) -> Iterator[BinaryIO]:
    """A binary file that takes the place of `path` only if the block ends normally. A stream is written directly."""
    given = Path(path).expanduser()
    direct = False
    try:
        direct = is_stream(given)
        with _opened_stream(given) if direct else _replacement(Path(os.path.realpath(given))) as file:
            yield file
    except OSError as error:
        if direct and is_closed_pipe(error):
            raise
        raise TreewrightError(f"Cannot write {path}: {error.strerror or error}. Choose another path.") from error


def write_text(path: PathLike, text: str) -> None:
    with atomic_write(path) as file:
        file.write(text.encode())


def is_stream(path: Path) -> bool:
    """Whether the path is a pipe, a device or an open descriptor, none of which a new file may replace."""
    return _descriptor(path) is not None or (path.exists() and not path.is_file())


def _descriptor(path: Path) -> int | None:
    """The number of the open descriptor that a path such as /dev/stdout leads to."""
    for _ in range(_MOST_LINKS):
        if path.name.isdecimal() and os.path.realpath(path.parent) == os.path.realpath("/dev/fd"):
            return int(path.name)
        if not path.is_symlink():
            break
        path = path.parent / path.readlink()
    return None


@contextmanager
def _opened_stream(path: Path) -> Iterator[BinaryIO]:
    descriptor = _descriptor(path)
    # Opening the path again would empty a file that the shell has opened for appending.
    with open(path if descriptor is None else os.dup(descriptor), "wb") as stream:
        yield cast(BinaryIO, EscapingStream(stream)) if stream.isatty() else stream


@contextmanager
def _replacement(target: Path) -> Iterator[BinaryIO]:
    if target.exists() and not os.access(target, os.W_OK):
        raise PermissionError("Permission denied")
    temporary = target.with_name(f".treewright-{os.urandom(6).hex()}.part")
    UNFINISHED.add(temporary)
    try:
        with temporary.open("xb") as file:
            if target.exists():
                _copy_access(target, temporary)
            yield file
            file.flush()
            os.fsync(file.fileno())
        temporary.replace(target)
    finally:
        if temporary.exists():
            temporary.unlink()
        UNFINISHED.discard(temporary)


def _copy_access(old: Path, new: Path) -> None:
    """Give the new file the group, owner, mode and access control list of the old, as far as this user may."""
    if hasattr(os, "chown"):
        status = old.stat()
        with suppress(OSError):
            os.chown(new, -1, status.st_gid)
        with suppress(OSError):
            os.chown(new, status.st_uid, -1)
    shutil.copystat(old, new)
    os.utime(new)
