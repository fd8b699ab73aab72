"""Boxes and straight edges in an image, and the error of a reading that cannot be made."""

import math
from typing import NamedTuple, TypeAlias

import numpy as np

from flawlens.imaging.decoding import grey
from flawlens.runtime.arrays import Array
from flawlens.tables.statuses import ReadingStatus

Box: TypeAlias = tuple[int, int, int, int]  #: left, top, width and height
Point: TypeAlias = tuple[float, float]


class NoReadingError(Exception):
    """A measurement that cannot be made."""

    def __init__(self, status: ReadingStatus) -> None:
        super().__init__(status)
        self.status = status


class Edge(NamedTuple):
    """A fitted line across a box, from top to bottom or from left to right."""

    start: Point
    end: Point

    @property
    def middle(self) -> Array:
        return np.asarray(np.add(self.start, self.end) / 2)

    @property
    def direction(self) -> Array:
        step = np.subtract(self.end, self.start)
        return np.asarray(step / math.hypot(*step))


def inside(box: Box, pixels: Array) -> bool:
    x, y, width, height = box
    return bool(min(x, y) >= 0 and x + width <= pixels.shape[1] and y + height <= pixels.shape[0])


def crop(pixels: Array, box: Box) -> Array:
    """The box's grey levels."""
    if not inside(box, pixels):
        raise NoReadingError(ReadingStatus.OUTSIDE_IMAGE)
    x, y, width, height = box
    return grey(pixels[y : y + height, x : x + width])
