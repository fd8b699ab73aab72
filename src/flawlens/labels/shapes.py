"""The shapes that labelling tools draw, as regions."""

import math
from collections.abc import Hashable, Iterable, Sequence
from itertools import pairwise
from typing import NamedTuple, TypeAlias

import cv2
import numpy as np
from msgspec.structs import replace

from flawlens.imaging import masks
from flawlens.imaging.samples import Box, Polygons, Region, Runs, Shape
from flawlens.runtime.arrays import Array

Points: TypeAlias = Iterable[Sequence[float]]

_ELLIPSE_CORNERS = 96  # the area is then within 0.1% of the true one
_CAP_CORNERS = 12  # of a stroke's round end, which is a few pixels wide
_TRIANGLE = 6  # the numbers in the smallest polygon
_REACH = 4  # in image sizes: drawing a polygon takes memory for its whole outline, on the image or not


class Geometry(NamedTuple):
    """Where a region lies. With neither part, it is left out and named."""

    box: Box | None = None
    shape: Shape | None = None


def corners_box(x0: float, y0: float, x1: float, y1: float) -> Box:
    """The box between two opposite corners, in either order."""
    return min(x0, x1), min(y0, y1), abs(x1 - x0), abs(y1 - y0)


def centred_box(x: float, y: float, width: float, height: float) -> Box:
    return x - width / 2, y - height / 2, width, height


def centred_boxes(rows: Array) -> Array:
    """`centred_box` of each row."""
    return np.hstack([rows[:, :2] - rows[:, 2:] / 2, rows[:, 2:]])


def box_corners(box: Box) -> list[tuple[float, float]]:
    """The four corners, clockwise from the top left."""
    x, y, width, height = box
    return [(x, y), (x + width, y), (x + width, y + height), (x, y + height)]


def polygon(points: Points) -> Polygons:
    return Polygons([[float(value) for x, y in points for value in (x, y)]])


def hull(points: Points) -> Polygons:
    """The outline of a solid, such as a cuboid, whose corners are drawn on the image."""
    corners = cv2.convexHull(np.array(list(points), dtype=np.float32).reshape(-1, 2))
    return polygon(corners.reshape(-1, 2).tolist())


def turned(points: Points, x: float, y: float, degrees: float) -> Polygons:
    """The polygon through points that are given relative to `x`, `y`, turned clockwise about it."""
    cos = math.cos(math.radians(degrees))
    sin = math.sin(math.radians(degrees))
    return polygon((x + u * cos - v * sin, y + u * sin + v * cos) for u, v in points)


def turned_box(x: float, y: float, width: float, height: float, degrees: float) -> Polygons:
    """A rectangle about its centre."""
    return turned(box_corners(centred_box(0, 0, width, height)), x, y, degrees)


def box_at_angle(box: Box, degrees: float) -> Geometry:
    """A box that is stored upright, with the angle to turn it by about its centre."""
    if not degrees % 360:
        return Geometry(box=box)
    x, y, width, height = box
    return Geometry(shape=turned_box(x + width / 2, y + height / 2, width, height, degrees))


def ellipse(x: float, y: float, across: float, down: float, degrees: float = 0) -> Polygons:
    """An ellipse about its centre, with the radii `across` and `down`."""
    return turned(_oval(across, down, _ELLIPSE_CORNERS), x, y, degrees)


def _oval(across: float, down: float, corners: int) -> list[tuple[float, float]]:
    angles = (2 * math.pi * corner / corners for corner in range(corners))
    return [(across * math.cos(angle), down * math.sin(angle)) for angle in angles]


def ellipse_within(corners: Sequence[Sequence[float]]) -> Polygons:
    """The ellipse that touches the sides of a rectangle, which may be turned."""
    first, second, third, _ = corners
    x = (first[0] + third[0]) / 2
    y = (first[1] + third[1]) / 2
    return ellipse(x, y, math.dist(first, second) / 2, math.dist(second, third) / 2, _heading(first, second))


def stroke(points: Points, width: float) -> Polygons:
    """A line of this width with round ends. It never fills the area that it encloses."""
    path = [(float(x), float(y)) for x, y in points]
    cap = _oval(width / 2, width / 2, _CAP_CORNERS)
    pieces = [turned(cap, x, y, 0) for x, y in path]
    for start, end in pairwise(path):
        x = (start[0] + end[0]) / 2
        y = (start[1] + end[1]) / 2
        pieces.append(turned_box(x, y, math.dist(start, end), width, _heading(start, end)))
    return Polygons([piece.parts[0] for piece in pieces])


def _heading(start: Sequence[float], end: Sequence[float]) -> float:
    return math.degrees(math.atan2(end[1] - start[1], end[0] - start[0]))


def bitmap(mask: Array, x: int = 0, y: int = 0) -> Runs | None:
    """A mask whose corner is at `x`, `y`; None if it is empty."""
    patch = masks.crop(mask, x, y)
    return masks.encode(patch) if patch.mask.size else None


def merge_groups(members: Iterable[tuple[Hashable, Region]], size: tuple[int, int] | None) -> list[Region]:
    """Make one defect of the regions that share a class and a group. The group None joins nothing."""
    groups: dict[Hashable, list[Region]] = {}
    for position, (group, region) in enumerate(members):
        key = position if group is None else (group, region.label)
        groups.setdefault(key, []).append(region)
    return [parts[0] if len(parts) == 1 else _union(parts, size) for parts in groups.values()]


def erase(region: Region, eraser: Region, size: tuple[int, int] | None) -> Region:
    """A region less what a shape of background covers, which is how holes are drawn."""
    patch = _pixels(region, size)
    covering = _pixels(eraser, size)
    covered = patch.window(*covering.edges)
    cover = covering.window(*patch.edges)
    if not (covered.size and (covered & cover).any()):
        return region
    covered[cover > 0] = 0
    return replace(region, box=None, shape=bitmap(patch.mask, patch.x, patch.y))


def _outlines(region: Region) -> list[list[float]]:
    """The polygons of a region that is no mask, less those that enclose nothing."""
    if isinstance(region.shape, Polygons):
        return [part for part in region.shape.parts if len(part) >= _TRIANGLE]
    if region.box and not region.shape:
        return polygon(box_corners(region.box)).parts
    return []


def _pixels(region: Region, size: tuple[int, int] | None) -> masks.Patch:
    outlines = _outlines(region)
    if size is None or not all(abs(value) < _REACH * max(size) for part in outlines for value in part):
        raise ValueError("to join or cut out shapes, it needs the image's size, and shapes that lie on the image")
    if outlines or isinstance(region.shape, Runs):
        return masks.rasterise(replace(region, shape=Polygons(outlines)) if outlines else region, *size)
    return masks.Patch(0, 0, np.zeros((0, 0), dtype=np.uint8))


def _union(regions: list[Region], size: tuple[int, int] | None) -> Region:
    if not any(isinstance(region.shape, Runs) for region in regions):
        outlines = [part for region in regions for part in _outlines(region)]
        return replace(regions[0], box=None, shape=Polygons(outlines))
    patches = [_pixels(region, size) for region in regions]
    edges = np.array([patch.edges for patch in patches])
    left, top = edges[:, :2].min(axis=0).tolist()
    right, bottom = edges[:, 2:].max(axis=0).tolist()
    canvas = masks.Patch(left, top, np.zeros((bottom - top, right - left), dtype=np.uint8))
    for patch in patches:
        canvas.window(*patch.edges)[patch.mask > 0] = 1
    return replace(regions[0], box=None, shape=bitmap(canvas.mask, left, top))
