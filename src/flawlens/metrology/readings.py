"""What is read from one image: a number or a status for each location and kind, with the shapes that it came from."""

import zlib
from dataclasses import dataclass, replace
from enum import Flag, auto
from typing import NamedTuple, TypeAlias

import numpy as np

from flawlens.metrology.circles import Circle
from flawlens.metrology.geometry import Box, Edge, Point, Pose, box_about, corners, crop, inside
from flawlens.runtime.arrays import Array
from flawlens.runtime.jit import kernel
from flawlens.tables.statuses import ReadingStatus

_RIM_REACH = 16  # pixels
_MOST_ROWS = 100  # of a circle, that go into its checksum


class ReadingKey(NamedTuple):
    """One reading among those of an image."""

    location: str
    kind: str


class Remark(Flag):
    """What is pointed out about a reading that keeps its value."""

    NONE = 0
    GLARE = auto()  #: a side of an edge is at the sensor's limit
    LOPSIDED = auto()
    CHIPPED = auto()  #: a stretch of a circle was left out
    FACE_DOWN = auto()  #: the part is the mirror image of its reference

    @classmethod
    def of_edges(cls, *, glare: bool, lopsided: bool) -> "Remark":
        """Glare makes an edge lopsided too, and says more."""
        if glare:
            return cls.GLARE
        return cls.LOPSIDED if lopsided else cls.NONE


@dataclass(frozen=True, kw_only=True, slots=True)
class ProbeReading:
    """What a probe gives for one kind of measurement. Without the status `ok` it has no number."""

    status: ReadingStatus
    pixels: float | None = None
    boxes: tuple[Box, ...] = ()
    turned_boxes: tuple[Array, ...] = ()  #: the corners of those that follow a turned part; `boxes` lie about them
    edges: tuple[Edge, ...] = ()
    circles: tuple[Circle, ...] = ()
    corners: tuple[Point, ...] = ()  #: the points between which it was measured
    remarks: Remark = Remark.NONE
    noise_checksum: int | None = None

    @property
    def extent(self) -> Box | None:
        """The box about all that was looked at."""
        points = [corners(box) for box in self.boxes]
        points += [np.add(one.centre, [[-one.diameter / 2], [one.diameter / 2]]) for one in self.circles]
        return box_about(np.vstack(points)) if points else None

    def placed(self, pose: Pose) -> "ProbeReading":
        """A reading of boxes in a part that was turned upright, back in the image's coordinates."""
        turned = tuple(pose.place(corners(box)) for box in self.boxes)
        return replace(
            self,
            boxes=tuple(map(box_about, turned)),
            turned_boxes=turned,
            edges=tuple(Edge(*map(pose.place_point, edge)) for edge in self.edges),
            corners=tuple(map(pose.place_point, self.corners)),
        )

    def bare(self, pixels: Array | None) -> "ProbeReading":
        """Without its shapes, to be kept. With `pixels`, it gets the checksum of their noise."""
        return ProbeReading(
            status=self.status,
            pixels=self.pixels,
            remarks=self.remarks,
            noise_checksum=None if pixels is None else self._noise_checksum(pixels),
        )

    def _noise_checksum(self, pixels: Array) -> int | None:
        """Of the first box or circle, if its edge shows a sensor's noise, which no two exposures share."""
        boxes = [*self.boxes, *map(_rim_box, self.circles)]
        if not boxes or not inside(boxes[0], pixels):
            return None
        patch = crop(pixels, boxes[0])
        if not _is_noisy(patch):
            return None
        if self.circles and self.extent:
            left, top, width, height = self.extent
            patch = pixels[max(0, top) : top + height : height // _MOST_ROWS + 1, max(0, left) : left + width]
        return zlib.crc32(patch.tobytes())


ImageReadings: TypeAlias = dict[ReadingKey, ProbeReading]


@kernel
def _is_noisy(patch: Array) -> bool:
    """Whether over a third of its squares of four pixels are twisted, as no plain or upright shading is."""
    height, width = patch.shape
    twisted = 0
    for row in range(height - 1):
        for column in range(width - 1):
            twisted += (
                patch[row, column] + patch[row + 1, column + 1] != patch[row + 1, column] + patch[row, column + 1]
            )
    return bool(3 * twisted > (height - 1) * (width - 1))


def _rim_box(circle: Circle) -> Box:
    """A small box across a circle's edge, on its left."""
    x, y = circle.centre
    return max(0, round(x - circle.diameter / 2) - _RIM_REACH), max(0, round(y) - _RIM_REACH), *(2 * _RIM_REACH,) * 2


def unread(kinds: tuple[str, ...], status: ReadingStatus, boxes: tuple[Box, ...] = ()) -> dict[str, ProbeReading]:
    return dict.fromkeys(kinds, ProbeReading(status=status, boxes=boxes))
