"""The regions of an image as rectangles in one array, so that a single call of a kernel measures them all."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from flawlens.imaging.masks import Footprint
from flawlens.runtime.arrays import Array
from flawlens.runtime.jit import kernel

LEFT, TOP, RIGHT, BOTTOM = range(4)  #: the columns of `boxes` and of `rectangles`


class Pieces(NamedTuple):
    """A box is one rectangle. An outlined region has one for each run down a column, from left to right."""

    boxes: Array  #: the edges of each region
    starts: Array  #: each region's first rectangle, and the end of the last one's
    rectangles: Array

    @classmethod
    def of(cls, footprints: Sequence[Footprint]) -> "Pieces":
        boxes = np.array([one.edges for one in footprints], dtype=np.int32).reshape(-1, 4)
        most = sum(1 if one.counts is None else len(one.counts) // 2 + one.width for one in footprints)
        rectangles = np.empty((most, 4), dtype=np.int32)
        starts = [0]
        for one, box in zip(footprints, boxes, strict=True):
            if one.counts is None:
                rectangles[starts[-1]] = box
                starts.append(starts[-1] + 1)
            else:
                starts.append(_cut_runs(one.counts, *one.frame, rectangles, starts[-1]))
        return cls(boxes, np.array(starts), rectangles[: starts[-1]])


@kernel
def _cut_runs(counts: Array, x: int, y: int, height: int, rectangles: Array, filled: int) -> int:
    """Append every second run of a frame whose corner is at `x`, `y`, and return how many rectangles there are."""
    start = 0
    for run in range(len(counts)):
        stop = start + counts[run]
        if run % 2 and counts[run]:
            for column in range(start // height, (stop - 1) // height + 1):
                rectangles[filled, LEFT] = x + column
                rectangles[filled, TOP] = y + max(start - column * height, 0)
                rectangles[filled, RIGHT] = x + column + 1
                rectangles[filled, BOTTOM] = y + min(stop - column * height, height)
                filled += 1
        start = stop
    return filled
