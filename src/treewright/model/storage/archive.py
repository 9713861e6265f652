"""The container: a zip of one JSON document and the bytes of named arrays."""

import io
import json
import math
import zipfile
import zlib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from treewright._runtime.arrays import Array
from treewright._runtime.errors import TreewrightError
from treewright._runtime.files import PathLike, atomic_write
from treewright.model.storage.records import Damage, demand, from_data, to_data

FORMAT = 3

_DOCUMENT, _DEFLATED, _PLAIN = "treewright.json", "arrays.deflated", "arrays.plain"
_WHOLE_TYPES = ("|u1", "|i1", "<u2", "<i2", "<i4", "<i8")
_TYPES = (*_WHOLE_TYPES, "<f4", "<f8")
_PIECE_BYTES = 1 << 23
_SAMPLE_BYTES = 1 << 13

# A file may unpack to this much memory and no more, which is what stops a decompression bomb.
_FREE_BYTES, _GROWTH = 1 << 27, 1000
_MEMORY_PER_JSON_BYTE = 30


@dataclass(frozen=True)
class _Entry:
    """An array is stored a byte plane at a time: every first byte, then every second, and so on."""

    name: str
    type: str
    shape: tuple[int, ...]
    # The low planes of measured numbers are noise, and deflating them would only cost time.
    plain_planes: int


def _least_file_size(document_size: int, entries: tuple[_Entry, ...]) -> int:
    memory = document_size * _MEMORY_PER_JSON_BYTE + 8 * sum(math.prod(entry.shape) for entry in entries)
    return (memory - _FREE_BYTES) // _GROWTH + 1


def _narrowed(array: Array) -> Array:
    """The same numbers in the smallest type that holds them exactly."""
    low, high = (array.min(), array.max()) if array.size else (0, 0)
    fitting = [name for name in _WHOLE_TYPES if np.iinfo(name).min <= float(low) <= float(high) <= np.iinfo(name).max]
    if array.dtype.kind != "f":
        return array.astype(fitting[0])
    with np.errstate(over="ignore"):
        for name in [*(name for name in fitting[:1] if name != "<i8"), "<f4"]:
            narrow = array.astype(name)
            if np.array_equal(narrow, array, equal_nan=bool(np.isnan(low))):
                return narrow
    return array.astype("<f8", copy=False)


def _is_noise(plane: Array) -> bool:
    sample = plane[:: len(plane) // _SAMPLE_BYTES + 1].tobytes()
    return len(plane) > _SAMPLE_BYTES and len(zlib.compress(sample, 1)) > 0.95 * len(sample)


def _add(archive: zipfile.ZipFile, name: str, parts: list[Any], method: int) -> None:
    size = sum(map(len, parts))
    # A member opened by name has a fixed date, so the same model gives the same bytes.
    archive.compression, archive.compresslevel = method, 6 if size < 1 << 19 else 1
    with archive.open(name, "w", force_zip64=size > 1 << 30) as member:
        for part in parts:
            for start in range(0, len(part), _PIECE_BYTES):
                member.write(np.asarray(part[start : start + _PIECE_BYTES]).tobytes())


def write_archive(path: PathLike, document: dict[str, Any], arrays: dict[str, Array]) -> None:
    entries, deflated, plain = [], [], []
    for name, array in arrays.items():
        narrow = _narrowed(array)
        planes = list(narrow.reshape(-1, 1).view(np.uint8).T)
        n_plain = next((index for index, plane in enumerate(planes) if not _is_noise(plane)), len(planes))
        entries.append(_Entry(name, narrow.dtype.str, narrow.shape, n_plain))
        plain += planes[:n_plain]
        deflated += planes[n_plain:]
    text = json.dumps({"format": FORMAT, **document, "arrays": to_data(entries)}, separators=(",", ":")).encode()
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        _add(archive, _DOCUMENT, [np.frombuffer(text, np.uint8)], zipfile.ZIP_DEFLATED)
        _add(archive, _DEFLATED, deflated, zipfile.ZIP_DEFLATED)
        _add(archive, _PLAIN, plain, zipfile.ZIP_STORED)
        # A huge and monotonous model would otherwise be taken for a bomb.
        if (shortfall := _least_file_size(len(text), tuple(entries)) - content.tell()) > 0:
            _add(archive, "padding", [np.zeros(shortfall, np.uint8)], zipfile.ZIP_STORED)
    with atomic_write(path) as file:
        file.write(content.getbuffer())


def read_archive(path: PathLike) -> tuple[dict[str, Any], dict[str, Array]]:
    """The document and the arrays, in their narrow types."""
    content = _read_content(path)
    try:
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            if _DOCUMENT not in archive.namelist():
                raise _foreign(path)
            methods = {member.compress_type for member in archive.infolist()}
            demand(methods <= {zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED}, "it is compressed in an unknown way")
            size = archive.getinfo(_DOCUMENT).file_size
            demand(_least_file_size(size, ()) <= len(content), "it would unpack to far more than its size")
            document = json.loads(_read_member(archive, _DOCUMENT, size).tobytes())
            _check_format(path, document)
            entries = from_data(tuple[_Entry, ...], document.get("arrays"), "the list of arrays")
            for entry in entries:
                demand(entry.type in _TYPES and len(entry.shape) in (1, 2), "an array has an unknown type")
                demand(all(0 <= length < 1 << 40 for length in entry.shape), "an array has an impossible size")
                demand(0 <= entry.plain_planes <= int(entry.type[-1]), "an array has an impossible layout")
            demand(_least_file_size(size, entries) <= len(content), "it would unpack to far more than its size")
            return document, _read_arrays(archive, entries)
    except TreewrightError:
        raise
    # zipfile, zlib and json have no common exception for bad input.
    except (zipfile.BadZipFile, zlib.error, EOFError, KeyError, OverflowError, RuntimeError, ValueError) as error:
        if content[30:].startswith(_DOCUMENT.encode()) or len(content) < 30 + len(_DOCUMENT):
            raise Damage("it is cut short or its bytes have changed") from error
        raise _foreign(path) from error


def _foreign(path: PathLike) -> TreewrightError:
    return TreewrightError(f"{path} is not a treewright model. Make one with `treewright fit --output` or `save`.")


def _read_content(path: PathLike) -> bytes:
    try:
        with Path(path).expanduser().open("rb") as file:
            # A large table given by mistake is refused without being read.
            start = file.read(2)
            demand(start, "it is empty")
            if start != b"PK":
                raise _foreign(path)
            return start + file.read()
    except OSError as error:
        raise TreewrightError(f"Cannot read the model {path}: {error.strerror or error}. Check the path.") from error


def _check_format(path: PathLike, document: Any) -> None:
    version = document.get("format") if isinstance(document, dict) else None
    demand(type(version) is int and version >= 1, "it has no format number")
    if document["format"] > FORMAT:
        raise TreewrightError(
            f"{path} has model format {version}, and this treewright reads up to {FORMAT}. Upgrade treewright."
        )


def _read_member(archive: zipfile.ZipFile, name: str, size: int) -> Array:
    """Never inflates more than `size` bytes, whatever the stream holds."""
    demand(archive.getinfo(name).file_size == size, "its arrays are not of the stated size")
    content = np.empty(size, np.uint8)
    with archive.open(name) as member:
        for start in range(0, size, _PIECE_BYTES):
            piece = content[start : start + _PIECE_BYTES]
            read = member.read(len(piece))
            demand(len(read) == len(piece), "it is cut short")
            piece[:] = np.frombuffer(read, np.uint8)
    return content


def _read_arrays(archive: zipfile.ZipFile, entries: tuple[_Entry, ...]) -> dict[str, Array]:
    arrays = {entry.name: np.empty(entry.shape, entry.type) for entry in entries}
    demand(len(arrays) == len(entries), "two arrays have the same name")
    planes: dict[str, list[Array]] = {_PLAIN: [], _DEFLATED: []}
    for entry in entries:
        for index, plane in enumerate(arrays[entry.name].reshape(-1, 1).view(np.uint8).T):
            planes[_PLAIN if index < entry.plain_planes else _DEFLATED].append(plane)
    for name, targets in planes.items():
        content = _read_member(archive, name, sum(map(len, targets)))
        for plane in targets:
            plane[:], content = content[: len(plane)], content[len(plane) :]
    return arrays


class Shelf:
    """The arrays of one part of a file, which share a prefix."""

    def __init__(self, arrays: dict[str, Array], prefix: str) -> None:
        self.arrays, self.prefix = arrays, prefix

    def put(self, **arrays: Any) -> None:
        self.arrays.update({self.prefix + name: np.asarray(array) for name, array in arrays.items() if len(array)})

    def _take(self, name: str, shape: tuple[int, ...]) -> Array:
        """A length of -1 is any length. An empty array is not stored."""
        array = self.arrays.get(self.prefix + name)
        if array is None:
            array = np.zeros((0, *shape[1:]), np.uint8)
        demand(array.shape[1:] == shape[1:] and shape[0] in (-1, len(array)), f"the array {name} has the wrong size")
        return array

    def wholes(self, name: str, *shape: int, low: int = 0, high: int | Array = 1 << 31) -> Array:
        """Whole numbers with low <= number < high."""
        array = self._take(name, shape)
        demand(array.dtype.kind != "f" and (array >= low).all(), f"the array {name} is out of range")
        demand((array < high).all(), f"the array {name} is out of range")
        return array.astype(np.int32)

    def numbers(self, name: str, *shape: int, low: float = -math.inf, gaps: bool = False) -> Array:
        """Finite numbers, `low` or more. With `gaps`, any numbers at all."""
        array = self._take(name, shape)
        if array.size and not gaps:
            least, most = float(array.min()), float(array.max())
            demand(low <= least and math.isfinite(least) and most < math.inf, f"the array {name} is out of range")
        with np.errstate(invalid="ignore"):
            return array.astype(np.float64, copy=False)
