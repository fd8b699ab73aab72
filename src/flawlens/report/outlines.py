"""Regions as vectors, which stay sharp at any zoom and can be hidden; and the window in which one is shown."""

from typing import NamedTuple

import cv2

from flawlens.imaging import contours
from flawlens.imaging.masks import Footprint, Patch, box_of, footprint
from flawlens.imaging.samples import Box, Region, Sample
from flawlens.runtime.arrays import Array

FINEST_TOLERANCE = 0.4  #: of an outline, in pixels
MARGIN = 1.5  #: a window's side over its region's

_SMALLEST_SIDE = 48  # of a window
_MOST_CONTOURS = 40  # of one region


class Window(NamedTuple):
    x: int
    y: int
    width: int
    height: int

    @classmethod
    def around(cls, box: Box, pixels: Array, margin: float = MARGIN) -> "Window":
        """A square with the box in its middle, moved or cut to lie within the image."""
        left, top, box_width, box_height = box
        rows, columns = pixels.shape[:2]
        side = max(_SMALLEST_SIDE, round(margin * max(box_width, box_height)))
        width = min(side, columns)
        height = min(side, rows)
        x = min(max(int(left + (box_width - width) / 2), 0), columns - width)
        y = min(max(int(top + (box_height - height) / 2), 0), rows - height)
        return cls(x=x, y=y, width=width, height=height)

    def cut(self, pixels: Array) -> Array:
        return pixels[self.y : self.y + self.height, self.x : self.x + self.width]

    def shows(self, drawn: Patch | Footprint) -> bool:
        left, top, right, bottom = drawn.edges
        return left < self.x + self.width and top < self.y + self.height and right > self.x and bottom > self.y


def box(region: Region, sample: Sample) -> Box:
    return region.box or box_of(region, footprint(region, sample.width, sample.height))


def polygons(drawn: Patch | Footprint, tolerance: float = FINEST_TOLERANCE) -> list[list[int]]:
    """The edges of a mask, each as x0, y0, x1, y1, ... in the image's coordinates."""
    longest = sorted(contours.of(drawn), key=len, reverse=True)[:_MOST_CONTOURS]
    return [cv2.approxPolyDP(contour, tolerance, closed=True).ravel().astype(int).tolist() for contour in longest]
