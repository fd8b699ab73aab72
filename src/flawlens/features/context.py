"""Where a defect lies in its image and among the others."""

import math
from functools import lru_cache

import cv2
import numpy as np

from flawlens.features.catalogue import NEAR
from flawlens.imaging.masks import Footprint, bands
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
_OUTLINES_HELD = 256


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
    outline = lru_cache(_OUTLINES_HELD)(lambda place: _outline(defects[place]))
    edges = np.array([defect.edges for defect in defects])
    distances = []
    for own, defect in enumerate(defects):
        # No two defects are closer than their boxes, so the others are tried in that order until none can win.
        bounds = _box_distances(edges, edges[own])
        bounds[own] = math.inf
        best = math.inf
        other = bounds.argmin()
        while bounds[other] < best:
            if defect.shared_area(defects[other]):
                best = 0.0
            elif defect.counts is None and defects[other].counts is None:
                best = float(bounds[other])
            else:
                best = _closest(outline(own), outline(int(other)), edges[other], best)
            bounds[other] = math.inf
            other = bounds.argmin()
        distances.append(best)
    return distances


def _outline(defect: Footprint) -> Array:
    """The x and y of every pixel on a defect's edge and on those of its holes, and of a few inside it."""
    contours: list[Array] = []
    for band in bands(*defect.edges):
        contours += cv2.findContours(defect.within(*band), cv2.RETR_LIST, cv2.CHAIN_APPROX_NONE, offset=band[:2])[0]
    return np.concatenate(contours)[:, 0]


def _box_distances(edges: Array, box: Array) -> Array:
    """The distance between the closest pixels of one box and each of the others."""
    gaps = np.maximum(edges[:, :2] - box[2:], box[:2] - edges[:, 2:]) + 1
    return np.asarray(np.hypot(*np.maximum(gaps, 0).T))


@kernel
def _closest(first: Array, second: Array, edges: Array, limit: float) -> float:
    """The least distance between two sets of points, if it is under `limit`. `edges` hold the second set."""
    best = limit * limit
    for a in range(len(first)):
        x, y = first[a, 0], first[a, 1]
        dx = max(edges[0] - x, x - edges[2], 0)
        dy = max(edges[1] - y, y - edges[3], 0)
        if dx * dx + dy * dy < best:
            for b in range(len(second)):
                dx, dy = second[b, 0] - x, second[b, 1] - y
                best = min(best, dx * dx + dy * dy)
    return math.sqrt(best)
