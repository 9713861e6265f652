"""Machine code on disk: one checksummed file for each kernel, signature and processor.

There is no index, so processes that compile at once cannot confuse each other's entries.
"""

import glob
import hashlib
import os
import sys
from contextlib import suppress
from pathlib import Path

from treewright._runtime.errors import TreewrightError
from treewright._runtime.files import atomic_write

PACKAGE_FOLDER = Path(__file__).parents[1] / "__pycache__"

_CHECKSUM_SIZE = hashlib.sha256().digest_size


def folders() -> list[Path]:
    """Where code is kept, in order of preference."""
    if chosen := os.environ.get("NUMBA_CACHE_DIR"):
        return [Path(chosen, "treewright")]
    usual = "~/Library/Caches" if sys.platform == "darwin" else "~/.cache"
    variable = "LOCALAPPDATA" if sys.platform == "win32" else "XDG_CACHE_HOME"
    own = Path(os.path.expanduser(os.environ.get(variable) or usual), "treewright")
    # A user may have no home folder.
    return [PACKAGE_FOLDER, own] if own.is_absolute() else [PACKAGE_FOLDER]


def writable_folder() -> Path | None:
    for folder in folders():
        with suppress(OSError):
            folder.mkdir(parents=True, exist_ok=True)
            if os.access(folder, os.W_OK):
                return folder
    return None


def has_entries(name: str) -> bool:
    """Whether any code for a kernel is on disk. Only Numba, which is slow to import, can tell whether it is of use."""
    return any(glob.glob(f"{name}-*.nbc", root_dir=folder) for folder in {*folders(), PACKAGE_FOLDER})


def read(name: str, variant: str, places: list[Path]) -> bytes | None:
    """The first whole copy. One that is unreadable, cut short or altered counts as absent, and will be replaced."""
    for folder in places:
        with suppress(OSError):
            stored = (folder / f"{name}-{variant}.nbc").read_bytes()
            checksum, content = stored[:_CHECKSUM_SIZE], stored[_CHECKSUM_SIZE:]
            if hashlib.sha256(content).digest() == checksum:
                return content
    return None


def write(name: str, variant: str, content: bytes) -> None:
    """Keep the code in the first folder that takes it. If none does, a later process compiles it again."""
    for folder in folders():
        with suppress(OSError, TreewrightError):
            folder.mkdir(parents=True, exist_ok=True)
            with atomic_write(folder / f"{name}-{variant}.nbc") as file:
                file.write(hashlib.sha256(content).digest() + content)
            return
