"""Bringing regions back to their image from the picture that a model saw: scaled, shifted or mirrored."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Self, TypeAlias

import cv2
import numpy as np
from msgspec.structs import replace

from flawlens.imaging import masks
from flawlens.imaging.samples import Box, Polygons, Region, Runs
from flawlens.labels import shapes
from flawlens.runtime.arrays import Array

Size: TypeAlias = tuple[int, int]  #: width and height


def size_of(pixels: Array) -> Size:
    return pixels.shape[1], pixels.shape[0]


@dataclass(frozen=True, kw_only=True)
class Move:
    """A point x, y goes to left + across * x, top + down * y, in an image of this size. A negative factor mirrors."""

    image: Size
    across: float = 1
    down: float = 1
    left: float = 0
    top: float = 0

    @classmethod
    def onto(cls, window: Box, picture: Size, image: Size) -> Self:
        """From a picture to the window of the image that it shows."""
        left, top, width, height = window
        return cls(image=image, across=width / picture[0], down=height / picture[1], left=left, top=top)

    def regions(self, regions: Iterable[Region]) -> list[Region]:
        """Those of which something lies in the image."""
        return [moved for moved in map(self._region, regions) if moved]

    def box(self, box: Box) -> Box | None:
        """Cut to the image."""
        x, y, width, height = box
        left, right = sorted((self.left + self.across * x, self.left + self.across * (x + width)))
        top, bottom = sorted((self.top + self.down * y, self.top + self.down * (y + height)))
        left = max(left, 0)
        top = max(top, 0)
        right = min(right, self.image[0])
        bottom = min(bottom, self.image[1])
        return (left, top, right - left, bottom - top) if right > left and bottom > top else None

    def resampled(self, values: Array, corner: tuple[int, int], box: Box, border: int) -> tuple[Array, int, int]:
        """Values whose `corner` lies there in the picture, at the image's pixels in a box; and that box's corner."""
        left, top, right, bottom = masks.rasterise(Region("", box), *self.image).edges
        x = (left + 0.5 - self.left) / self.across - 0.5 - corner[0]
        y = (top + 0.5 - self.top) / self.down - 0.5 - corner[1]
        to_values = np.array([[1 / self.across, 0, x], [0, 1 / self.down, y]])
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        size = max(right - left, 1), max(bottom - top, 1)
        return cv2.warpAffine(values, to_values, size, flags=flags, borderMode=border), left, top

    def _region(self, region: Region) -> Region | None:
        outer = self.box(bounds(region))
        if outer is None:
            return None
        shape = region.shape
        if isinstance(shape, Polygons):
            shape = Polygons([self._points(part) for part in shape.parts])
        elif shape:
            shape = self._runs(shape)
            if shape is None:
                return None
        return replace(region, box=region.box and outer, shape=shape)

    def _points(self, flat: list[float]) -> list[float]:
        points = np.reshape(flat, (-1, 2)) * (self.across, self.down) + (self.left, self.top)
        return list(points.ravel().tolist())

    def _runs(self, runs: Runs) -> Runs | None:
        x, y, mask = masks.decode(runs)
        box = self.box((x, y, *size_of(mask)))
        if box is None:
            return None
        cover, left, top = self.resampled(mask.astype(np.float32), (x, y), box, cv2.BORDER_CONSTANT)
        return shapes.bitmap(cover >= min(0.5, cover.max()), left, top)


def bounds(region: Region) -> Box:
    """The upright box around a region."""
    if region.box:
        return region.box
    if isinstance(region.shape, Polygons):
        points = np.concatenate(region.shape.parts).reshape(-1, 2)
        return shapes.corners_box(*points.min(axis=0).tolist(), *points.max(axis=0).tolist())
    assert region.shape
    if not region.shape.whole:
        return region.shape.x, region.shape.y, region.shape.width, region.shape.height
    return masks.box_of(region, masks.decode(region.shape))


def edges(regions: Sequence[Region]) -> Array:
    """A row of left, top, right and bottom for each."""
    boxes = np.array([bounds(region) for region in regions], dtype=float).reshape(-1, 4)
    boxes[:, 2:] += boxes[:, :2]
    return boxes


def iou(first: Array, second: Array) -> Array:
    """Of each row of edges in `first` with each in `second`."""
    sides = np.minimum(first[:, None, 2:], second[:, 2:]) - np.maximum(first[:, None, :2], second[:, :2])
    shared = sides.clip(0).prod(axis=2)
    areas = [(boxes[:, 2:] - boxes[:, :2]).prod(axis=1) for boxes in (first, second)]
    return np.asarray(shared / np.maximum(areas[0][:, None] + areas[1] - shared, np.finfo(np.float32).tiny))
