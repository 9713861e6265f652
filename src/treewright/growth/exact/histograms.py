"""Cumulative histograms of a node's rows, made by binning or by sorting."""

from treewright._runtime.arrays import Array
from treewright._runtime.jit import helper, inline_helper, unsigned
from treewright.growth.exact.keys import int32
from treewright.growth.exact.records import MISSING, TOTAL, TOTAL_AND_MISSING, Scratch
from treewright.growth.exact.sorting import POSITION_BITS, POSITION_MASK


@inline_helper
def add_row(
    sums: Array, offset: int, slots: Array, amounts: Array, weights: Array, position: int, regression: bool
) -> None:
    """Add the node's row at `position` to the sums that start at `offset`."""
    sums[unsigned(offset + slots[position])] += amounts[position]
    if regression:
        sums[unsigned(offset)] += weights[position]


@inline_helper
def copy_sums(sums: Array, target: int, source: int, width: int) -> None:
    for slot in range(width):
        sums[unsigned(target * width + slot)] = sums[unsigned(source * width + slot)]


@inline_helper
def bin_of(key: int, lowest: int, shift: int) -> int:
    """Bins hold 2**shift ranks each, from `lowest` up. Bin 0 is for missing values."""
    return max(((key - lowest) >> shift) + 1, 0)


@inline_helper
def merge_copies(histogram: Array, size: int) -> None:
    """Add up four copies of a histogram. With copies, an addition need not wait for the one before it."""
    for copy in range(1, 4):
        part = histogram[copy * size :]
        for index in range(size):
            histogram[index] += part[index]
            part[index] = 0.0


@inline_helper
def count_by_bin(
    scratch: Scratch,
    keys: Array,
    lowest: int,
    shift: int,
    n_bins: int,
    amounts: Array,
    weights: Array,
    width: int,
    regression: bool,
) -> None:
    """Finding every row's place first lets vectors do that, and spares each addition the wait for its address."""
    histogram, places, slots, size = scratch.histogram, scratch.places, scratch.slots, (n_bins + 1) * width
    copy_size = size if len(keys) >= 4 * size and 4 * size <= len(histogram) else 0
    origin, bits = lowest - (1 << shift), int32(shift & 31)
    for position in range(len(keys)):
        bin_number = int32(max(int32(keys[position] - origin), int32(0)) >> bits)
        places[position] = bin_number * width + (position & 3) * copy_size + (0 if regression else slots[position] + 0)
    if regression:
        for position in range(len(keys)):
            add_row(histogram, places[position] + 0, slots, amounts, weights, position, True)
    else:
        for position in range(len(keys)):
            histogram[places[position]] += amounts[position]
    if copy_size:
        merge_copies(histogram, size)


@helper
def accumulate_histogram(
    histogram: Array, sums: Array, cuts: Array, width: int, base: int, n_bins: int, lowest: int, shift: int
) -> int:
    """Empty the histogram into a cumulative one, with an edge for each bin that has rows. Returns the last edge."""
    for slot in range(width):
        sums[unsigned(base * width + slot)], histogram[slot] = histogram[slot], 0.0
    cuts[base], last = 0, base
    if width == 2:
        # In the commonest case the running sums fit in registers, and need not wait for memory.
        first, second = sums[2 * base], sums[2 * base + 1]
        for bin_number in range(1, n_bins + 1):
            at, to = unsigned(2 * bin_number), unsigned(2 * last + 2)
            one, other = histogram[at], histogram[unsigned(2 * bin_number + 1)]
            histogram[at] = histogram[unsigned(2 * bin_number + 1)] = 0.0
            first, second = first + one, second + other
            sums[to], sums[unsigned(2 * last + 3)] = first, second
            cuts[unsigned(last + 1)] = lowest + (bin_number << shift) - 1
            last += one + other > 0
        return last
    for bin_number in range(1, n_bins + 1):
        size = 0.0
        for slot in range(width):
            amount = histogram[unsigned(bin_number * width + slot)]
            histogram[unsigned(bin_number * width + slot)] = 0.0
            sums[unsigned((last + 1) * width + slot)] = sums[unsigned(last * width + slot)] + amount
            size += amount
        cuts[unsigned(last + 1)] = lowest + (bin_number << shift) - 1
        last += size > 0
    return last


@inline_helper
def note_missing(sums: Array, base: int, width: int) -> bool:
    """Keep the sums of the missing rows, which are the first edge, and say if there are any."""
    size = 0.0
    for slot in range(width):
        amount = sums[unsigned(base * width + slot)]
        sums[unsigned(MISSING * width + slot)] = amount
        sums[unsigned(TOTAL_AND_MISSING * width + slot)] = sums[unsigned(TOTAL * width + slot)] + amount
        size += amount
    return size > 0


@inline_helper
def accumulate_sorted(
    entries: Array,
    slots: Array,
    amounts: Array,
    weights: Array,
    regression: bool,
    sums: Array,
    cuts: Array,
    marks: Array,
    width: int,
    base: int,
    n_edges: int,
    lowest: int,
    shift: int,
) -> tuple[int, int]:
    """Add an edge for each distinct key of the sorted entries, while there is room. Returns (last edge, entries used).

    Only some bins' rows are here, so each bin starts again from the edge that its mark names.
    """
    last, previous = base, cuts[base] - lowest
    for index in range(len(entries)):
        key = entries[index] >> POSITION_BITS
        if key != previous:
            if last + 1 == base + n_edges:
                return last, index
            source = last if key >> shift == previous >> shift else marks[unsigned((key >> shift) + 1)] + 0
            last, previous = last + 1, key
            copy_sums(sums, last, source, width)
            cuts[unsigned(last)] = key + lowest
        add_row(sums, last * width, slots, amounts, weights, entries[index] & POSITION_MASK, regression)
    return last, len(entries)
