"""Where a defect lies in its image and among the others."""

import math

import cv2
import numpy as np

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

NEAR = 100  #: pixels within which the paper calls another defect a neighbour


def measure(patches: list[Patch], width: int, height: int) -> list[list[float]]:
    """The values of `NAMES` for each of an image's defects."""
    rows = []
    for patch, nearest in zip(patches, _nearest(patches), strict=True):
        left, top, right, bottom = patch.edges
        neighbour = 2 if math.isnan(nearest) else int(nearest > NEAR)
        border = min(left, top, width - right, height - bottom)
        rows.append(
            [
                (left + right) / 2 / width,
                (top + bottom) / 2 / height,
                border,
                nearest,
                neighbour,
                len(patches),
            ]
        )
    return rows


def _nearest(patches: list[Patch]) -> list[float]:
    """The distance between the closest pixels of each defect and any other; 0 where they overlap."""
    if len(patches) < 2:
        return [math.nan] * len(patches)
    outlines = [
        np.concatenate(cv2.findContours(mask, cv2.RETR_LIST, cv2.CHAIN_APPROX_NONE, offset=(x, y))[0])[:, 0]
        for x, y, mask in patches
    ]
    edges = np.array([patch.edges for patch in patches])
    distances = []
    for at, patch in enumerate(patches):
        gaps = np.maximum(np.maximum(edges[:, :2] - edges[at, 2:], edges[at, :2] - edges[:, 2:]) + 1, 0)
        least = np.hypot(*gaps.T)
        least[at], best = math.inf, math.inf
        while least[other := least.argmin()] < best:
            if (patch.window(*patches[other].edges) & patches[other].window(*patch.edges)).any():
                best = 0.0
            else:
                best = _closest(outlines[at], outlines[other], edges[other], best)
            least[other] = math.inf
        distances.append(best)
    return distances


@kernel
def _closest(first: Array, second: Array, edges: Array, limit: float) -> float:
    """The least distance between two sets of points, if it is under `limit`. `edges` hold the second set."""
    best = limit * limit
    for a in range(len(first)):
        x, y = first[a, 0], first[a, 1]
        dx, dy = max(edges[0] - x, x - edges[2], 0), max(edges[1] - y, y - edges[3], 0)
        if dx * dx + dy * dy < best:
            for b in range(len(second)):
                dx, dy = second[b, 0] - x, second[b, 1] - y
                best = min(best, dx * dx + dy * dy)
    return math.sqrt(best)
