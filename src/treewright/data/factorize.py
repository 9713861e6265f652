"""Numbering the distinct values of a column of text, which is most of what encoding a frame costs."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import count
from typing import Any

import numpy as np

from treewright._runtime.arrays import Array, frozen
from treewright._runtime.forks import polars_can_run
from treewright._runtime.jit import kernel, unsigned
from treewright.data.vectors import Coded

# Below this number of cells, Python is quicker than the calls into polars and a kernel.
_FEW_FOR_KERNEL = 1500
_SAMPLE = 500


def factorize_objects(cells: Sequence[Any]) -> Coded:
    """On text, a dict is as quick as `pandas.factorize`, and needs no pandas."""
    code_of: dict[Any, int] = defaultdict(count().__next__)
    codes = list(map(code_of.__getitem__, cells))
    # Python makes bytes of small integers sooner than NumPy converts them.
    few = len(code_of) <= 256
    return Coded(list(code_of), np.frombuffer(bytearray(codes), np.uint8) if few else np.array(codes, np.int32))


def factorize_by_identity(cells: Array) -> Coded | None:
    """An array of objects, if it is long and holds the same few strings again and again, as readers leave it."""
    if len(cells) < _FEW_FOR_KERNEL:
        return None
    addresses = np.frombuffer(cells.tobytes(), np.uintp)
    if 2 * len(set(addresses[:_SAMPLE].tolist())) > _SAMPLE:
        return None
    codes, firsts = number_keys(addresses)
    objects = cells[firsts].tolist()
    if not all(type(cell) is str or cell is None or type(cell) is float for cell in objects):
        return None
    equal = factorize_objects(objects)
    return Coded(equal.distinct, codes if len(equal.distinct) == len(objects) else equal.codes.take(codes))


def factorize_polars(cells: Any) -> Coded:
    """Text is told apart by its 64-bit hash. Two of 100,000 categories share one in about 4 billion columns."""
    if len(cells) < _FEW_FOR_KERNEL or not polars_can_run():
        return factorize_objects(cells.to_list())
    # These two calls bypass the query engine, whose start would cost a short column more than its cells do.
    codes, firsts = number_keys(cells.to_frame().hash_rows().to_numpy())
    return Coded(cells[firsts].to_list(), codes)


def number_keys(keys: Array) -> tuple[Array, Array]:
    """Each key's number in order of first appearance, and the row where each first appears."""
    keys, codes, bits = frozen(keys, np.uint64), np.empty(len(keys), np.int32), 12
    while True:
        # A table that is mostly empty makes the first probe nearly always right.
        slots, firsts = np.zeros(1 << bits, np.int32), np.empty(1 << bits - 2, np.int64)
        n_found = _number(keys.view(np.int64), bits, slots, np.empty_like(firsts), firsts, codes)
        if n_found >= 0:
            return codes, firsts[:n_found]
        bits = min(bits + 4, len(keys).bit_length() + 2)


@kernel
def _number(keys: Array, bits: int, slots: Array, known: Array, firsts: Array, codes: Array) -> int:
    """Open addressing, in which a slot holds a number plus 1. Returns how many keys differ, or -1 if too many do."""
    n_found, mask = 0, (1 << bits) - 1
    for row in range(len(keys)):
        key = keys[row]
        slot = ((key >> 4) & 0x7FFFFFFF) * 0x9E3779B1 >> 24 & mask
        code = slots[unsigned(slot)] - 1
        while code >= 0 and known[unsigned(code)] != key:
            slot = (slot + 1) & mask
            code = slots[unsigned(slot)] - 1
        if code < 0:
            if n_found == len(firsts):
                return -1
            code, n_found = n_found, n_found + 1
            slots[slot], known[code], firsts[code] = n_found, key, row
        codes[row] = code
    return n_found


def factorize_arrow(cells: Any) -> Coded:
    coded = cells.dictionary_encode(null_encoding="encode")
    if hasattr(coded, "num_chunks"):
        coded = coded.combine_chunks()
    return Coded(coded.dictionary.to_pylist(), coded.indices.to_numpy())
