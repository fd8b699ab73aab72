"""The outlines of a region. They run through the corners of its pixels, which gives even a thin line an area."""

from collections.abc import Sequence

import cv2
import numpy as np

from flawlens.imaging.masks import Footprint, Patch
from flawlens.imaging.pieces import Pieces
from flawlens.runtime.arrays import Array
from flawlens.runtime.jit import kernel

# Following runs is the quicker way where the box has more pixels than these.
_MANY_PIXELS = 2**22
_PIXELS_PER_RUN = 500

_SQUARE = np.ones((2, 2), np.uint8)
#: The eight steps, anticlockwise from the one to the right.
_ACROSS = (1, 1, 0, -1, -1, -1, 0, 1)
_DOWN = (0, -1, -1, -1, 0, 1, 1, 1)
_UP = 2


def of(drawn: Patch | Footprint) -> Sequence[Array]:
    """Those of its parts and of their holes, in the image's coordinates and in OpenCV's form.

    OpenCV's contours run through pixels' centres. In a mask grown by one, those are the corners of the true pixels.
    """
    left, top, right, bottom = drawn.edges
    if isinstance(drawn, Patch):
        padded = cv2.copyMakeBorder(drawn.mask, 0, 1, 0, 1, cv2.BORDER_CONSTANT)
    elif drawn.empty:
        return []
    elif drawn.counts is None:
        return [np.array([[[left, top]], [[left, bottom]], [[right, bottom]], [[right, top]]], dtype=np.int32)]
    elif drawn.width * drawn.height > _MANY_PIXELS + _PIXELS_PER_RUN * len(drawn.counts):
        return _of_runs(drawn)
    else:
        padded = drawn.within(left, top, right + 1, bottom + 1)
    grown = cv2.dilate(padded, _SQUARE, dst=padded)
    return cv2.findContours(grown, cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE, offset=(left, top))[0]


def _of_runs(drawn: Footprint) -> list[Array]:
    """The same without a mask: that of a slanting scratch is as large as its line scan, and nearly empty."""
    height = drawn.height + 3  # of a frame that holds the grown mask, with a free pixel all round
    switches = _grown(drawn, height)
    by_column = np.searchsorted(switches, height * np.arange(drawn.width + 3))
    passed = np.zeros(len(switches), dtype=bool)
    points = np.empty((4 * len(switches), 1, 2), dtype=np.int32)
    found = []
    for start in range(0, len(switches) - 1, 2):
        if not passed[start]:
            corners = points[: _follow(switches, by_column, height, start, passed, points)]
            topmost = np.lexsort(corners[:, 0].T)[0]
            found.append(np.roll(corners, -topmost, axis=0) + np.array([drawn.left - 1, drawn.top - 1], np.int32))
    return sorted(found, key=lambda corners: corners[0, 0, ::-1].tolist(), reverse=True)


def _grown(drawn: Footprint, height: int) -> Array:
    """The places down the frame's columns where the grown mask starts and stops in turn, and one past them all."""
    columns, tops, _, bottoms = Pieces.of([drawn]).rectangles.astype(np.int64).T
    origins = (columns - drawn.left + 1) * height - drawn.top + 1
    starts = np.sort(np.append(origins + tops, origins + tops + height))
    stops = np.sort(np.append(origins + bottoms, origins + bottoms + height)) + 1
    apart = starts[1:] > stops[:-1]
    merged = np.column_stack([starts[np.append(True, apart)], stops[np.append(apart, True)]])
    return np.append(merged, height * (drawn.width + 4))


@kernel
def _follow(switches: Array, by_column: Array, height: int, start: int, passed: Array, points: Array) -> int:
    """Moore's walk along one outline, from the top of a run until it is there again. Return how many corners it has."""
    x, y = divmod(switches[start], height)
    corners = 0
    heading = -1
    look = _UP
    while True:
        column = x + _ACROSS[look]
        place = column * height + y + _DOWN[look]
        following = by_column[column]
        while switches[following] <= place:
            following += 1
        if following % 2:  # that pixel is set
            if look != heading:
                points[corners, 0, 0], points[corners, 0, 1] = x, y
                corners += 1
            heading = look
            x += _ACROSS[look]
            y += _DOWN[look]
            look += 4
        elif look == _UP:
            if passed[following]:
                return corners
            passed[following] = True
        look = (look + 1) % 8
