"""The shapes that labelling tools draw, as regions."""

import math
from collections.abc import Hashable, Iterable, Sequence
from itertools import pairwise

import numpy as np
from msgspec.structs import replace

from flawlens.imaging import masks
from flawlens.imaging.samples import Box, Polygons, Region, Runs
from flawlens.runtime.arrays import Array

Points = Iterable[Sequence[float]]


def corners_box(x0: float, y0: float, x1: float, y1: float) -> Box:
    """The box between two opposite corners, in either order."""
    return min(x0, x1), min(y0, y1), abs(x1 - x0), abs(y1 - y0)


def polygon(points: Points) -> Polygons:
    return Polygons([[float(value) for x, y in points for value in (x, y)]])


def turned(points: Points, x: float, y: float, degrees: float) -> Polygons:
    """The polygon through points that are given relative to `x`, `y`, turned clockwise about it."""
    cos, sin = math.cos(math.radians(degrees)), math.sin(math.radians(degrees))
    return polygon((x + u * cos - v * sin, y + u * sin + v * cos) for u, v in points)


def turned_box(x: float, y: float, width: float, height: float, degrees: float) -> Polygons:
    """A rectangle about its centre."""
    return turned([(u * width / 2, v * height / 2) for u, v in ((-1, -1), (1, -1), (1, 1), (-1, 1))], x, y, degrees)


def ellipse(x: float, y: float, across: float, down: float, degrees: float = 0, corners: int = 96) -> Polygons:
    angles = (2 * math.pi * at / corners for at in range(corners))
    return turned([(across * math.cos(angle), down * math.sin(angle)) for angle in angles], x, y, degrees)


def stroke(points: Points, width: float) -> Polygons:
    """A line of this width with round ends. It never fills the area that it encloses."""
    path = [(float(x), float(y)) for x, y in points]
    pieces = [ellipse(x, y, width / 2, width / 2, corners=12) for x, y in path]
    for (x0, y0), (x1, y1) in pairwise(path):
        heading = math.degrees(math.atan2(y1 - y0, x1 - x0))
        pieces.append(turned_box((x0 + x1) / 2, (y0 + y1) / 2, math.hypot(x1 - x0, y1 - y0), width, heading))
    return Polygons([piece.parts[0] for piece in pieces])


def bitmap(mask: Array, x: int = 0, y: int = 0) -> Runs | None:
    """A mask whose corner is at `x`, `y`; None if it is empty."""
    patch = masks.crop(mask, x, y)
    return masks.encode(patch) if patch.mask.size else None


def merge_groups(members: Iterable[tuple[Hashable, Region]], size: tuple[int, int] | None) -> list[Region]:
    """Make one defect of the regions that share a class and a group. The group None joins nothing."""
    groups: dict[Hashable, list[Region]] = {}
    for at, (group, region) in enumerate(members):
        groups.setdefault(at if group is None else (group, region.label), []).append(region)
    return [parts[0] if len(parts) == 1 else _union(parts, size) for parts in groups.values()]


def _union(regions: list[Region], size: tuple[int, int] | None) -> Region:
    parts, bitmaps = [], []
    for region in regions:
        if isinstance(region.shape, Runs):
            bitmaps.append(region)
        elif region.shape:
            parts += region.shape.parts
        elif region.box:
            x, y, width, height = region.box
            parts += turned_box(x + width / 2, y + height / 2, width, height, 0).parts
    whole = replace(regions[0], box=None, shape=Polygons([part for part in parts if len(part) >= 6]))
    if not bitmaps:
        return whole
    if size is None or not all(abs(value) < 4 * max(size) for part in parts for value in part):
        raise ValueError("a group of masks needs the image's size, and shapes that lie on the image")
    patches = [masks.rasterise(region, *size) for region in bitmaps + [whole] * any(len(p) >= 6 for p in parts)]
    edges = np.array([patch.edges for patch in patches])
    (left, top), (right, bottom) = edges[:, :2].min(axis=0).tolist(), edges[:, 2:].max(axis=0).tolist()
    canvas = masks.Patch(left, top, np.zeros((bottom - top, right - left), dtype=np.uint8))
    for patch in patches:
        canvas.window(*patch.edges)[patch.mask > 0] = 1
    return replace(whole, shape=bitmap(canvas.mask, left, top))
