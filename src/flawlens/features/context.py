"""Where a defect lies in its image and among the others."""

import math

import cv2
import numpy as np

from flawlens.features.catalogue import NEAR
from flawlens.imaging.masks import Patch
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


def measure(patches: list[Patch], width: int, height: int) -> list[list[float]]:
    """The values of `NAMES` for each of an image's defects."""
    rows = []
    for patch, nearest in zip(patches, _nearest(patches), strict=True):
        left, top, right, bottom = patch.edges
        across = (left + right) / 2 / width
        down = (top + bottom) / 2 / height
        border = min(left, top, width - right, height - bottom)
        rows.append([across, down, border, nearest, _neighbour_class(nearest), len(patches)])
    return rows


def _neighbour_class(distance: float) -> int:
    if math.isnan(distance):
        return _NO_NEIGHBOUR
    return _FAR_NEIGHBOUR if distance > NEAR else _NEAR_NEIGHBOUR


def _nearest(patches: list[Patch]) -> list[float]:
    """The distance between the closest pixels of each defect and any other; 0 where they overlap."""
    if len(patches) < 2:
        return [math.nan] * len(patches)
    outlines = [_outline(patch) for patch in patches]
    edges = np.array([patch.edges for patch in patches])
    distances = []
    for own, patch in enumerate(patches):
        # No two defects are closer than their boxes, so the others are tried in that order until none can win.
        bounds = _box_distances(edges, edges[own])
        bounds[own] = math.inf
        best = math.inf
        other = bounds.argmin()
        while bounds[other] < best:
            if patch.shared_area(patches[other]):
                best = 0.0
            else:
                best = _closest(outlines[own], outlines[other], edges[other], best)
            bounds[other] = math.inf
            other = bounds.argmin()
        distances.append(best)
    return distances


def _outline(patch: Patch) -> Array:
    """The x and y of every pixel on a patch's edge, and on those of its holes."""
    contours, _ = cv2.findContours(patch.mask, cv2.RETR_LIST, cv2.CHAIN_APPROX_NONE, offset=(patch.x, patch.y))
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
