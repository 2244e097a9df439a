"""Sort answers as packed integers, which is several times faster than an argsort."""

import math
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from nantonac.core.arrays import Floats, Ints
from nantonac.core.sparse_rows import SparseRows

_BLOCK_SIZE = 1 << 15  # Temporary arrays of this size stay in the cache.


def sort_entries(shape: tuple[int, int], row: Ints, item: Ints, value: Floats) -> SparseRows:
    """Sort by row and item, in a matrix of `shape`. Duplicate entries are kept."""
    row_count, item_count = shape
    small_values = narrow_values(value)
    payload = np.arange(len(value)) if small_values is None else small_values
    payload_count = int(payload.max(initial=0)) + 1
    packed = _pack_digits((row, row_count), (item, item_count), (payload, payload_count))
    rows = SparseRows(row_count, *(np.empty(len(value), dtype) for dtype in (int, int, float)))

    def sort_range(start: int, stop: int) -> None:
        packed[start:stop].sort()
        for first in range(start, stop, _BLOCK_SIZE):
            block = slice(first, min(first + _BLOCK_SIZE, stop))
            keys, payload = _divide_with_remainder(packed[block], payload_count)
            rows.row[block], rows.item[block] = _divide_with_remainder(keys, item_count)
            rows.value[block] = value.take(payload) if small_values is None else payload

    if len(value) <= _BLOCK_SIZE:
        sort_range(0, len(value))
    else:
        packed.partition(middle := len(value) // 2)
        with ThreadPoolExecutor(2) as pool:
            list(pool.map(sort_range, (0, middle), (middle, len(value))))
    return rows


def find_repeats(row: Ints, key: Ints) -> Ints:
    """Return the indices of all entries of the rows that have some `key` twice."""
    row_count, key_count = int(row.max(initial=0)) + 1, int(key.max(initial=0)) + 1
    pairs = _pack_digits((row, row_count), (key, key_count))
    pairs.sort()
    has_repeat = np.zeros(row_count, dtype=bool)
    has_repeat[pairs[1:][pairs[1:] == pairs[:-1]] // key_count] = True
    return np.flatnonzero(has_repeat.take(row)) if has_repeat.any() else np.zeros(0, np.intp)


def narrow_values(value: Floats) -> Ints | None:
    """Return `value` as uint8, or None if that would change it."""
    with np.errstate(invalid="ignore"):
        narrow = value.astype(np.uint8)
    return narrow if (narrow == value).all() else None


def _pack_digits(*digits: tuple[Ints, int]) -> Ints:
    """Pack arrays, each with its radix, into one array of mixed-radix integers."""
    is_narrow = math.prod(radix for _, radix in digits) < 2**32
    packed: Ints = digits[0][0].astype(np.uint32 if is_narrow else np.int64)
    for values, radix in digits[1:]:
        packed *= radix
        np.add(packed, values, out=packed, dtype=packed.dtype, casting="unsafe")
    return packed


def _divide_with_remainder(values: Ints, divisor: int) -> tuple[Ints, Ints]:
    """Like `divmod`, which NumPy does not vectorize."""
    quotient = values // divisor
    return quotient, values - quotient * divisor
