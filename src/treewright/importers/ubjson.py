"""Universal Binary JSON (ubjson.org), XGBoost's default format, read into the data that its JSON would give."""

import struct
from typing import Any

from treewright.model.storage.records import Damage, demand

# Each marker of a number, with its code in the `struct` module. All are big-endian.
_WHOLES = {b"i": "b", b"U": "B", b"I": "h", b"l": "i", b"L": "q"}
_NUMBERS = _WHOLES | {b"d": "f", b"D": "d"}
_CONSTANTS = {b"Z": None, b"T": True, b"F": False}
_DEEPEST = 32
_MALFORMED = "some part of it is malformed"


def is_ubjson(start: bytes) -> bool:
    """Whether an object starts here, with the length of its first key."""
    return start[:1] == b"{" and start[1:2] in _WHOLES


def read_ubjson(content: bytes) -> Any:
    reader = _Reader(content)
    document = reader.value(reader.take(1), 0)
    demand(reader.position == len(content), _MALFORMED)
    return document


class _Reader:
    """No count is trusted: whatever is made takes up bytes of the file."""

    def __init__(self, content: bytes) -> None:
        self.content, self.position = content, 0

    def take(self, n_bytes: int) -> bytes:
        start, self.position = self.position, self.position + n_bytes
        demand(self.position <= len(self.content), "it is cut short")
        return self.content[start : self.position]

    def value(self, marker: bytes, depth: int) -> Any:
        if marker in _NUMBERS:
            return self._numbers(marker, 1)[0]
        if marker in _CONSTANTS:
            return _CONSTANTS[marker]
        if marker == b"S":
            return self._text()
        demand(depth < _DEEPEST, _MALFORMED)
        if marker == b"[":
            return self._array(depth + 1)
        if marker == b"{":
            return self._object(depth + 1)
        raise Damage(_MALFORMED)

    def _skips(self, marker: bytes) -> bool:
        found = self.content.startswith(marker, self.position)
        self.position += found
        return found

    def _numbers(self, marker: bytes, count: int) -> tuple[Any, ...]:
        content = self.take(count * struct.calcsize(f">{_NUMBERS[marker]}"))
        return struct.unpack(f">{count}{_NUMBERS[marker]}", content)

    def _count(self) -> int:
        demand((marker := self.take(1)) in _WHOLES, _MALFORMED)
        demand((count := self._numbers(marker, 1)[0]) >= 0, _MALFORMED)
        return count

    def _text(self) -> str:
        return self.take(self._count()).decode()

    def _array(self, depth: int) -> list[Any]:
        if self._skips(b"$"):
            demand((marker := self.take(1)) in _NUMBERS and self._skips(b"#"), _MALFORMED)
            return list(self._numbers(marker, self._count()))
        if self._skips(b"#"):
            return [self.value(self.take(1), depth) for _ in range(self._count())]
        items = []
        while not self._skips(b"]"):
            items.append(self.value(self.take(1), depth))
        return items

    def _object(self, depth: int) -> dict[str, Any]:
        entries = {}
        while not self._skips(b"}"):
            key = self._text()
            entries[key] = self.value(self.take(1), depth)
        return entries
