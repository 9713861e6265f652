"""Writing files so that a failure leaves the old one whole."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO, TypeAlias

from treewright._runtime.errors import TreewrightError

PathLike: TypeAlias = str | os.PathLike[str]

# Temporary files that a process must remove if it exits without unwinding.
UNFINISHED: set[Path] = set()


@contextmanager
def atomic_write(path: PathLike) -> Iterator[BinaryIO]:
    """A binary file that takes the place of `path` only if the block ends normally."""
    given = Path(path).expanduser()
    target = given.resolve()
    temporary = target.with_name(f".treewright-{os.urandom(6).hex()}.part")
    UNFINISHED.add(temporary)
    try:
        if given.exists() and not given.is_file():
            # Renaming would replace a pipe or device, such as /dev/null, with a file.
            with given.open("wb") as stream:
                yield stream
            return
        with temporary.open("xb") as file:
            if target.exists():
                shutil.copymode(target, temporary)
            yield file
            file.flush()
            os.fsync(file.fileno())
        temporary.replace(target)
    except BrokenPipeError:
        raise
    except OSError as error:
        raise TreewrightError(f"Cannot write {path}: {error.strerror or error}. Choose another path.") from error
    finally:
        if temporary.exists():
            temporary.unlink()
        UNFINISHED.discard(temporary)


def write_text(path: PathLike, text: str) -> None:
    with atomic_write(path) as file:
        file.write(text.encode())
