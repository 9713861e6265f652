"""How treewright tells users about their mistakes, and about choices made for them."""

import sys
import warnings
from collections.abc import Iterable
from difflib import get_close_matches

# Python remembers the text of every warning that it has shown, so as to show it once. Notes quote the user's values,
# and a server could raise new ones without end.
_MOST_REMEMBERED = 1000


class TreewrightError(ValueError):
    """The error for a mistake in your data, options or files. Its message is one line and names the remedy."""


class Note(UserWarning):
    """A warning about something that was decided for you, such as leaving out a column."""


def note(message: str) -> None:
    """Warn in Python; the command line prints the message alone on standard error."""
    shown = sys._getframe(1).f_globals.get("__warningregistry__", {})
    if len(shown) > _MOST_REMEMBERED:
        shown.clear()
    warnings.warn(message, Note, stacklevel=2)


def suggestion(name: object, known: Iterable[object]) -> str:
    """A sentence to append to an error about a misspelt name, or nothing."""
    by_folded = {str(option).casefold(): option for option in known}
    close = get_close_matches(str(name).casefold(), by_folded, n=1)
    return f" Did you mean {by_folded[close[0]]!r}?" if close else ""
