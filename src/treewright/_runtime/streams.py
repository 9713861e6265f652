"""Text on terminals and pipes: control characters, narrow encodings, and readers that have gone."""

import codecs
import errno
import io
import re
import sys
from typing import Any, BinaryIO

# In UTF-8: the C0 controls but for tabs and line ends, DEL, the C1 controls, and the marks that reorder a line.
_CONTROLS = re.compile(
    rb"[\0-\x08\x0b\x0c\x0e-\x1f\x7f]|\r(?!\n)|\xc2[\x80-\x9f]|\xe2\x80[\xaa-\xae]|\xe2\x81[\xa6-\xa9]"
)

_ASCII_MARKS = {
    **{"├": "|", "└": "`", "│": "|", "─": "-", "→": "->", "←": "<-", "…": "...", "—": "-", "−": "-"},
    **{"≤": "<=", "≥": ">=", "≠": "!=", "±": "+/-", "²": "^2"},
}


class EscapingStream(io.BufferedIOBase):
    """A terminal, to which control characters in users' text are shown as escapes, since it would obey them."""

    def __init__(self, terminal: BinaryIO) -> None:
        self.terminal, self.has_escaped = terminal, False
        self.name = getattr(terminal, "name", "<terminal>")

    def write(self, content: Any) -> int:
        shown, n_escaped = _CONTROLS.subn(lambda found: b"\\u%04x" % ord(found[0].decode()), content)
        self.has_escaped |= n_escaped > 0
        self.terminal.write(shown)
        self.terminal.flush()
        return len(content)

    def writable(self) -> bool:
        return True

    def isatty(self) -> bool:
        return True

    def fileno(self) -> int:
        return self.terminal.fileno()


def is_closed_pipe(error: OSError) -> bool:
    """Whether a write failed because the reader has gone. Windows reports that as an invalid argument."""
    on_windows = sys.platform == "win32" and error.errno == errno.EINVAL and error.filename is None
    return isinstance(error, BrokenPipeError) or on_windows


def let_models_print(stream: Any) -> None:
    """Where a stream's encoding lacks the lines and arrows of a printed model, have it write ASCII ones.

    Redirected output on Windows is such a stream. Text with none of those marks is written, or refused, as before.
    """
    if not isinstance(stream, io.TextIOWrapper) or stream.closed or stream.encoding.lower().startswith("utf"):
        return
    previous = codecs.lookup_error(stream.errors or "strict")

    def substitute(error: UnicodeError) -> tuple[str | bytes, int]:
        assert isinstance(error, UnicodeEncodeError)
        if not any(mark in error.object for mark in _ASCII_MARKS):
            return previous(error)
        marks = error.object[error.start : error.end]
        return "".join(_ASCII_MARKS.get(mark) or ascii(mark)[1:-1] for mark in marks), error.end

    name = f"treewright_{stream.errors}"
    codecs.register_error(name, substitute)
    stream.reconfigure(errors=name)
