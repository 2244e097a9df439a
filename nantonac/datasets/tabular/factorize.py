"""Dictionary-encode a column of strings. For a large table, this is most of the work."""

from collections.abc import Iterable
from itertools import groupby

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from nantonac.core.arrays import Ints

MIN_BULK_COUNT = 20_000  # For fewer rows, threads and fast paths cost more than they save.
# An Arrow string view holds a string of up to 12 bytes inline, padded with zeros.
_INLINE_VIEW = np.dtype([("length", "u4"), ("head", "u8"), ("tail", "u4")])
_INLINE_TEXT = np.dtype([("head", "u8"), ("tail", "u4")])
_HASH_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)


def factorize_cells(cells: pa.ChunkedArray) -> tuple[Ints, pa.Array]:
    """Return each cell's code, and the distinct texts in order of first occurrence."""
    if len(cells) < MIN_BULK_COUNT:
        return _encode_values(cells)
    if len(list(groupby(cells[:100].to_pylist()))) > 30:
        return _encode_texts(cells)
    # The rows are sorted by this column, so only the first cell of each run is hashed.
    is_start = pa.chunked_array([[True], *pc.not_equal(cells[1:], cells[:-1]).chunks])
    codes, distinct = _encode_texts(cells.filter(is_start))
    starts = pc.indices_nonzero(is_start).to_numpy().view(np.int64)
    return np.repeat(codes, np.diff(starts, append=len(cells))), distinct


def _encode_values(values: pa.ChunkedArray) -> tuple[Ints, pa.Array]:
    if not (chunks := values.dictionary_encode().chunks):
        return np.zeros(0, np.intp), pa.array([], values.type)
    distinct = chunks[-1].dictionary
    indices = [chunk.indices.to_numpy() for chunk in chunks]
    dtype = np.min_scalar_type(len(distinct))
    return np.concatenate(indices, dtype=dtype, casting="unsafe"), distinct


def _encode_texts(cells: pa.ChunkedArray) -> tuple[Ints, pa.Array]:
    """Short texts are encoded as integers, which is several times faster than hashing strings."""
    max_length = pc.max(pc.binary_length(cells)).as_py()
    if max_length > _INLINE_TEXT.itemsize:
        return _encode_values(cells)
    arrays = (chunk.cast(pa.string_view()) for chunk in cells.chunks if len(chunk))
    views = (np.frombuffer(a.buffers()[1], _INLINE_VIEW)[a.offset :][: len(a)] for a in arrays)
    if max_length <= 2:
        codes, heads = _encode_by_lookup([view["head"].astype(np.uint16) for view in views])
    elif max_length <= 8:
        codes, distinct = _encode_values(pa.chunked_array([view["head"].copy() for view in views]))
        heads = distinct.to_numpy()
    else:
        return _encode_by_hash(views) or _encode_values(cells)
    return codes, _join_texts(heads, np.zeros(len(heads), np.uint32))


def _encode_by_lookup(chunks: list[Ints]) -> tuple[Ints, Ints]:
    """Return the codes and the distinct values of 16-bit keys."""
    unknown = np.iinfo(np.uint16).max  # As a key, it is invalid UTF-8.
    code_by_key = np.full(unknown, unknown, np.uint16)
    distinct, codes = np.zeros(0, np.uint16), []
    for keys in chunks:
        if (chunk_codes := code_by_key.take(keys)).max() == unknown:
            distinct = np.append(distinct, pd.unique(keys[chunk_codes == unknown]))
            code_by_key[distinct] = np.arange(len(distinct))
            chunk_codes = code_by_key.take(keys)
        codes.append(chunk_codes)
    return np.concatenate(codes), distinct


def _encode_by_hash(views: Iterable[np.ndarray]) -> tuple[Ints, pa.Array] | None:
    """Encode by a 64-bit hash of the head and the tail. Returns None on a hash collision."""
    hashes, tails = [], []
    for view in views:
        tails.append(view["tail"].copy())
        hashes.append(tails[-1] * _HASH_MULTIPLIER + view["head"])
    codes, distinct = _encode_values(pa.chunked_array(hashes))
    tail_by_code, known_count = np.zeros(len(distinct), np.uint32), 0
    chunks = np.split(codes, np.cumsum(list(map(len, tails[:-1])), dtype=np.intp))
    for chunk_codes, tail in zip(chunks, tails, strict=True):
        is_new = chunk_codes >= known_count
        tail_by_code[chunk_codes[is_new]] = tail[is_new]
        known_count = max(known_count, int(chunk_codes.max()) + 1)
        if (tail_by_code.take(chunk_codes) != tail).any():  # Equal hashes and tails: equal heads.
            return None
    return codes, _join_texts(distinct.to_numpy() - tail_by_code * _HASH_MULTIPLIER, tail_by_code)


def _join_texts(heads: Ints, tails: Ints) -> pa.Array:
    data = pa.py_buffer(np.rec.fromarrays([heads, tails], _INLINE_TEXT).tobytes())
    padded = pa.Array.from_buffers(pa.binary(_INLINE_TEXT.itemsize), len(heads), [None, data])
    return pc.ascii_rtrim(padded.cast(pa.string()), "\0")
