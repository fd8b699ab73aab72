"""The orientation of an MP4 or QuickTime video, from the matrix in its track's header."""

import os
import struct
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

import numpy as np

_BOX_HEAD = struct.Struct(">I4s")  # its size, and its kind
_LONG_SIZE = 1  # stands for a size of 8 bytes, which follows
_TRACK_END = struct.Struct(">2i4x2i4x12x2I")  # the matrix's a, b, c and d, and the width and the height
#: By the signs of a, b, c and d. A stored point x, y is shown at ax + cy, bx + dy.
_BY_SIGNS = {
    (-1, 0, 0, 1): 2,
    (-1, 0, 0, -1): 3,
    (1, 0, 0, -1): 4,
    (0, 1, 1, 0): 5,
    (0, 1, -1, 0): 6,
    (0, -1, -1, 0): 7,
    (0, -1, 1, 0): 8,
}


def orientation(path: Path) -> int | None:
    """That of the first track with a picture, if it is turned or mirrored. Other formats have none."""
    with path.open("rb") as file, suppress(struct.error):
        size = file.seek(0, os.SEEK_END)
        for end in _box_ends(file, range(size), (b"moov", b"trak", b"tkhd")):
            file.seek(max(0, end - _TRACK_END.size))
            *matrix, width, height = _TRACK_END.unpack(file.read(_TRACK_END.size))
            if width and height:
                return _BY_SIGNS.get(tuple(np.sign(matrix).tolist()))
    return None


def _box_ends(file: BinaryIO, span: range, kinds: tuple[bytes, ...]) -> Iterator[int]:
    """Where those boxes end that lie in boxes of these kinds, from the outermost in."""
    start = span.start
    while start < span.stop:
        file.seek(start)
        size, kind = _BOX_HEAD.unpack(file.read(_BOX_HEAD.size))
        if size == _LONG_SIZE:
            size = int.from_bytes(file.read(8))
        if size < _BOX_HEAD.size or start + size > span.stop:
            return
        if kinds == (kind,):
            yield start + size
        elif kind == kinds[0]:
            yield from _box_ends(file, range(file.tell(), start + size), kinds[1:])
        start += size
