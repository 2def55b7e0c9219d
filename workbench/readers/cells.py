"""Work on all the bytes of a column of text at once, which is far faster than a pattern."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

_ZERO, _NINE, _SPACE = b"09 "
_GROUP_BYTES = 4  # a separator and three digits


def _chunks(column: pa.ChunkedArray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Yield each chunk's bytes, and where in them its cells start and end."""
    for chunk in column.chunks:
        _, offsets, text = chunk.buffers()
        if len(chunk) and text is not None:
            ends = np.frombuffer(offsets, np.int32, len(chunk) + 1, 4 * chunk.offset)
            if ends[-1] > ends[0]:
                yield np.frombuffer(text, np.uint8, ends[-1] - ends[0], ends[0]), ends - ends[0]


def characters(column: pa.ChunkedArray) -> set[int]:
    """Return the bytes other than digits that a column holds."""
    found: set[int] = set()
    for codes, _ in _chunks(column):
        odd = codes - np.uint8(_ZERO) > _NINE - _ZERO
        while odd.any():
            code = codes[odd.argmax()]
            found.add(int(code))
            odd &= codes != code
    return found


def trimmed(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """Return the cells without spaces at their ends, and null for those that are then empty."""
    if not any(_has_padding(*chunk) for chunk in _chunks(column)):
        return column
    column = pc.ascii_trim_whitespace(column)
    empty = pc.equal(pc.binary_length(column), 0)
    return pc.if_else(empty, None, column) if pc.any(empty).as_py() else column


def _has_padding(codes: np.ndarray, ends: np.ndarray) -> bool:
    if codes.min() > _SPACE:
        return False
    return any(codes.take(at, mode="clip").min() <= _SPACE for at in (ends[:-1], ends[1:] - 1))


def first_characters(column: pa.ChunkedArray) -> set[int]:
    """Return the bytes with which cells start."""
    counts = sum(
        np.bincount(codes.take(ends[:-1], mode="clip"), minlength=256)
        for codes, ends in _chunks(column)
    )
    return set(np.flatnonzero(counts).tolist())


def is_grouped_by(column: pa.ChunkedArray, sign: int) -> bool:
    """Say whether, in cells of digits and this sign, it stands before every three from the end."""
    for codes, ends in _chunks(column):
        lengths, expected = np.diff(ends), 0
        for back in range(_GROUP_BYTES, int(lengths.max()) + 1, _GROUP_BYTES):
            reaching = lengths >= back
            expected += int(np.count_nonzero(reaching))
            if (reaching & (codes.take(ends[1:] - back, mode="clip") != sign)).any():
                return False
        firsts = codes.take(ends[:-1], mode="clip")
        bad_start = (lengths >= _GROUP_BYTES) & ((firsts == sign) | (firsts == _ZERO))
        if bad_start.any() or np.count_nonzero(codes == sign) != expected:
            return False
    return True


def without_groups(column: pa.ChunkedArray, sign: int) -> pa.ChunkedArray:
    """Remove the sign from a column for which `is_grouped_by` holds."""
    parts = []
    for chunk in column.chunks:
        for codes, ends in _chunks(pa.chunked_array([chunk])):
            ends[1:] -= np.cumsum(np.diff(ends) // _GROUP_BYTES, dtype=np.int32)
            text = codes.tobytes().replace(bytes([sign]), b"")
            valid = chunk.is_valid().buffers()[1] if chunk.null_count else None
            chunk = pa.StringArray.from_buffers(
                len(chunk), pa.py_buffer(ends), pa.py_buffer(text), valid
            )
        parts.append(chunk)
    return pa.chunked_array(parts, pa.string())


def with_decimal_points(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """Replace commas by points. No cell changes its length, so only the bytes are copied."""
    parts = []
    for chunk in column.chunks:
        valid, offsets, text = chunk.buffers()
        if text is not None:
            codes = np.frombuffer(text, np.uint8)
            text = pa.py_buffer(codes + (codes == ord(",")) * np.uint8(ord(".") - ord(",")))
        parts.append(
            pa.Array.from_buffers(
                pa.string(), len(chunk), [valid, offsets, text], offset=chunk.offset
            )
        )
    return pa.chunked_array(parts, pa.string())
