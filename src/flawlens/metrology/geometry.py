"""Boxes, straight edges and poses in an image, and the error of a reading that cannot be made."""

import math
from collections.abc import Sequence
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from flawlens.imaging.decoding import grey
from flawlens.runtime.arrays import Array
from flawlens.tables.statuses import ReadingStatus

Box: TypeAlias = tuple[int, int, int, int]  #: left, top, width and height
Point: TypeAlias = tuple[float, float]

WHITE = 254.5  #: a grey level from here up is at the sensor's limit
_FAINTEST_STEP = 6  # of the sensor's counts


class NoReadingError(Exception):
    """A measurement that cannot be made."""

    def __init__(self, status: ReadingStatus, detail: str = "") -> None:
        super().__init__(status)
        self.status = status
        self.detail = detail  #: a sentence that helps to mend the spec


class Edge(NamedTuple):
    """A fitted line across a box, from top to bottom or from left to right."""

    start: Point
    end: Point

    @property
    def middle(self) -> Point:
        return midway(self.start, self.end)

    @property
    def direction(self) -> Point:
        return unit(toward(self.start, self.end))

    def at(self, distance: float) -> Point:
        """The point so far along it from its middle."""
        x, y = self.middle
        dx, dy = self.direction
        return x + distance * dx, y + distance * dy


class Pose(NamedTuple):
    """How a part lies, against its reference."""

    linear: Array  #: a turn, or a turn of its mirror image
    shift: Array

    @property
    def is_mirrored(self) -> bool:
        return bool(np.linalg.det(self.linear) < 0)

    def place(self, points: ArrayLike) -> Array:
        """Where points of the reference lie in the image."""
        return np.asarray(np.asarray(points) @ self.linear.T + self.shift)

    def place_point(self, point: Point) -> Point:
        x, y = self.place(point).tolist()
        return x, y


def toward(start: Point, end: Point) -> Point:
    return end[0] - start[0], end[1] - start[1]


def midway(one: Point, other: Point) -> Point:
    return (one[0] + other[0]) / 2, (one[1] + other[1]) / 2


def unit(vector: Point) -> Point:
    length = math.hypot(*vector)
    return vector[0] / length, vector[1] / length


def dot(one: Point, other: Point) -> float:
    return one[0] * other[0] + one[1] * other[1]


def cross(one: Point, other: Point) -> float:
    return one[0] * other[1] - one[1] * other[0]


def grey_step(pixels: Array) -> float:
    """One count of the sensor, in grey levels. A 16-bit image comes as fractions of them."""
    return 1.0 if pixels.dtype == np.uint8 else 1 / 257


def faintest_step(pixels: Array) -> float:
    """The least change of brightness that counts as an edge, in grey levels."""
    return _FAINTEST_STEP * grey_step(pixels)


def corners(box: Box) -> Array:
    x, y, width, height = box
    return np.array([(x, y), (x + width, y), (x + width, y + height), (x, y + height)], float)


def box_about(points: ArrayLike) -> Box:
    left, top = np.floor(np.min(points, axis=0)).astype(int).tolist()
    right, bottom = np.ceil(np.max(points, axis=0)).astype(int).tolist()
    return left, top, right - left, bottom - top


def grown(boxes: Sequence[Box], margin: int, pixels: Array) -> Box:
    """The box about some boxes, with a margin as far as the image goes."""
    image_height, image_width = pixels.shape[:2]
    left = max(0, min(x for x, _, _, _ in boxes) - margin)
    top = max(0, min(y for _, y, _, _ in boxes) - margin)
    right = min(image_width, max(x + width for x, _, width, _ in boxes) + margin)
    bottom = min(image_height, max(y + height for _, y, _, height in boxes) + margin)
    return left, top, right - left, bottom - top


def inside(box: Box, pixels: Array) -> bool:
    x, y, width, height = box
    return bool(min(x, y) >= 0 and x + width <= pixels.shape[1] and y + height <= pixels.shape[0])


def crop(pixels: Array, box: Box) -> Array:
    """The box's grey levels."""
    if not inside(box, pixels):
        raise NoReadingError(ReadingStatus.OUTSIDE_IMAGE)
    x, y, width, height = box
    return grey(pixels[y : y + height, x : x + width])
