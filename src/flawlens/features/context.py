"""Where a defect lies in its image and among the others."""

import math

import numpy as np

from flawlens.features.catalogue import NEAR
from flawlens.imaging.masks import Footprint
from flawlens.imaging.pieces import BOTTOM, LEFT, RIGHT, TOP, Pieces
from flawlens.runtime.arrays import Array
from flawlens.runtime.jit import kernel

NAMES = [
    "position_x",
    "position_y",
    "border_distance",
    "nearest_distance",
    "neighbour_distance",
    "defects_in_image",
]

_NEAR_NEIGHBOUR, _FAR_NEIGHBOUR, _NO_NEIGHBOUR = range(3)
_OUT_OF_REACH = 2**62  # a squared distance


def measure(defects: list[Footprint], width: int, height: int) -> list[list[float]]:
    """The values of `NAMES` for each of an image's defects."""
    rows = []
    for defect, nearest in zip(defects, _nearest(defects), strict=True):
        left, top, right, bottom = defect.edges
        across = (left + right) / 2 / width
        down = (top + bottom) / 2 / height
        border = min(left, top, width - right, height - bottom)
        rows.append([across, down, border, nearest, _neighbour_class(nearest), len(defects)])
    return rows


def _neighbour_class(distance: float) -> int:
    if math.isnan(distance):
        return _NO_NEIGHBOUR
    return _FAR_NEIGHBOUR if distance > NEAR else _NEAR_NEIGHBOUR


def _nearest(defects: list[Footprint]) -> list[float]:
    """The distance between the closest pixels of each defect and any other; 0 where they overlap."""
    if len(defects) < 2:
        return [math.nan] * len(defects)
    squares = np.empty(len(defects), dtype=np.int64)
    _closest(*Pieces.of(defects), np.empty_like(squares), squares)
    return [math.sqrt(square) for square in squares.tolist()]


@kernel
def _closest(boxes: Array, starts: Array, rectangles: Array, bounds: Array, out: Array) -> None:
    """No two defects are closer than their boxes, so the others are tried in that order until none can win."""
    for own in range(len(boxes)):
        for other in range(len(boxes)):
            bounds[other] = _OUT_OF_REACH if other == own else _squared_gap(boxes, own, boxes, other)
        best = _OUT_OF_REACH
        while True:
            nearest = own
            for other in range(len(boxes)):
                if bounds[other] < bounds[nearest]:
                    nearest = other
            if bounds[nearest] >= best:
                break
            bounds[nearest] = _OUT_OF_REACH

            # Both lists run from left to right, so only a stretch of the second can be near enough.
            first = starts[nearest]
            for a in range(starts[own], starts[own + 1]):
                if _squared_gap(rectangles, a, boxes, nearest) >= best:
                    continue
                reach = math.sqrt(best)
                for b in range(first, starts[nearest + 1]):
                    if rectangles[b, LEFT] - rectangles[a, RIGHT] >= reach:
                        break
                    if rectangles[a, LEFT] - rectangles[b, RIGHT] >= reach:
                        first = b
                    best = min(best, _squared_gap(rectangles, a, rectangles, b))
        out[own] = best


@kernel
def _squared_gap(first: Array, a: int, second: Array, b: int) -> int:
    """Between the closest pixels of two rectangles."""
    across: int = max(first[a, LEFT] - second[b, RIGHT], second[b, LEFT] - first[a, RIGHT], -1) + 1
    down: int = max(first[a, TOP] - second[b, BOTTOM], second[b, TOP] - first[a, BOTTOM], -1) + 1
    return across * across + down * down
