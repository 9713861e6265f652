"""treewright compile"""

from treewright._runtime.precompiling import precompile
from treewright.cli.printing import emit


def command() -> None:
    """Compile every feature now, so that none pauses on its first use.

    This takes a minute or two. Run it when you build a container image, as the user who installed treewright. The code
    then serves every user, from a read-only file system, and on other processors of the same family.
    """
    emit(f"Every feature is compiled. The code is in {precompile()}")
