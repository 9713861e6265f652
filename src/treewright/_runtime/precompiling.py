"""Compiling every kernel ahead of time."""

import os
import subprocess
import sys
from pathlib import Path

from treewright._runtime import code_cache
from treewright._runtime.errors import TreewrightError, note


def precompile() -> Path:
    """Compile every feature now, so that none pauses on its first use. Returns the folder that holds the code.

    The code is made for this family of processors, so a container image that holds it also runs on other machines.
    """
    from treewright._runtime import numba_internals
    from treewright._runtime.processors import portable_processors

    folder = code_cache.writable_folder()
    if folder is None:
        raise TreewrightError("No folder can keep compiled code. Set NUMBA_CACHE_DIR to one that is writable.")
    if not numba_internals.ENABLED:
        tested = ".".join(map(str, max(numba_internals.TESTED_RELEASES)))
        note(
            "With this release of Numba the code is in Numba's own cache, which serves only this processor and must"
            f' stay writable. For a container image, install "numba=={tested}.*".'
        )
    family = portable_processors()[:1] if numba_internals.ENABLED else ()
    # Numba fixes its target when it is imported, so this takes a new process. It must find this copy of the package.
    variables = os.environ | {"NUMBA_DISABLE_JIT": "0", "PYTHONPATH": os.pathsep.join(filter(None, sys.path))}
    if subprocess.run([sys.executable, "-P", "-m", "treewright.warm_up", *family], env=variables).returncode:
        raise TreewrightError(f"Not every feature could be compiled and kept. Check that there is room in {folder}.")
    return folder
