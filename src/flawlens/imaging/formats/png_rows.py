"""The pixels of a usual PNG, two to ten times sooner than libpng gives them, whose zlib is the slow part."""

import math

import imagecodecs
import numpy as np

from flawlens.runtime.arrays import Array
from flawlens.runtime.jit import kernel

_NONE, _SUB, _UP, _AVERAGE, _PAETH = range(5)  # how a row's bytes are predicted from those before them


def values(compressed: bytearray, shape: tuple[int, int, int], bits: int) -> Array | None:
    """Rows x columns, and samples if there are several. None, unless the data is just these and its checksum right."""
    rows, columns, samples = shape
    plain = _rows(compressed, rows, math.ceil(columns * samples * bits / 8), math.ceil(samples * bits / 8))
    if plain is None:
        return None
    if bits == 16:
        plain = plain.view(">u2").astype(np.uint16)
    elif bits < 8:
        plain = imagecodecs.packints_decode(plain.tobytes(), np.uint8, bits, runlen=columns)
    return plain.reshape(shape if samples > 1 else shape[:2])


def _rows(compressed: bytearray, rows: int, length: int, pixel_bytes: int) -> Array | None:
    filtered = np.empty((rows, 1 + length), np.uint8)  # each row starts with the number of its filter
    try:
        inflated = imagecodecs.deflate_decode(compressed, out=filtered.reshape(-1).data)
    except imagecodecs.DeflateError:
        return None
    if len(inflated) < filtered.size or filtered[:, 0].max() > _PAETH:
        return None
    plain = filtered.reshape(-1)[: rows * length].reshape(rows, length)
    _unfilter(filtered, np.uint64(pixel_bytes), np.zeros((2, length), np.uint8), plain)
    return plain


@kernel
def _unfilter(filtered: Array, step: np.uint64, spare: Array, plain: Array) -> None:
    """`plain` may start where `filtered` does. `spare` is two rows of zeros.

    The places in a row are unsigned, which spares each a test for counting from the end.
    """
    length = np.uint64(plain.shape[1])
    line, above = spare[0], spare[1]
    blank = True  # as most rows of a mask are, and then no filter changes them
    for number in range(len(plain)):
        kind, stored, row = filtered[number, 0], filtered[number, 1:], plain[number]
        bits = np.uint8(0)
        for at in range(length):
            line[at] = stored[at]
            bits = np.uint8(bits | stored[at])
        blank = bits == 0 and (blank or kind <= _SUB)
        if blank or kind == _NONE:
            for at in range(length):
                row[at] = line[at]
        elif kind == _SUB:
            for first in range(step):
                total = np.uint8(0)
                for at in range(first, length, step):
                    total = np.uint8(total + line[at])
                    row[at] = total
        elif kind == _UP:
            for at in range(length):
                row[at] = line[at] + above[at]
        elif kind == _AVERAGE:
            for at in range(step):
                row[at] = line[at] + (above[at] >> 1)
            for at in range(step, length):
                row[at] = line[at] + ((row[at - step] + above[at]) >> 1)
        else:
            for at in range(step):
                row[at] = line[at] + above[at]
            for at in range(step, length):
                # Of the three neighbours, the nearest to left + up - corner, found with no branch.
                left, up, corner = np.int64(row[at - step]), np.int64(above[at]), np.int64(above[at - step])
                low, high = min(left, up), max(left, up)
                limit = 3 * corner - left - up
                nearest = low if high <= limit else corner
                row[at] = line[at] + (high if limit <= low else nearest)
        above = row
