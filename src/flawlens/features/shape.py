"""Size and shape of a defect. The outline is traced from its pixels, so every file format gives the same."""

import math

import cv2
import numpy as np

from flawlens.arrays import Array
from flawlens.jit import kernel

NAMES = [
    *("size", "aspect_ratio", "length", "thickness", "coverage", "orientation"),
    *(
        "edge_count",
        "angle_mean",
        "angle_mode",
        "edge_ratio",
        "followed_turns",
        "small_turns",
        "reversed_turns",
    ),
]

_TOLERANCE = 2.0
_ROUND = 1.2  # a shape whose axes differ by less than this factor has no orientation
_CORNERS = np.ones((2, 2), dtype=np.uint8)


def measure_box(mask: Array) -> list[float]:
    """The values of `NAMES` for a box, which has no outline of its own."""
    short, long = sorted(mask.shape)
    return [mask.size, short / long, long, short] + [math.nan] * (len(NAMES) - 4)


def measure(mask: Array) -> list[float]:
    """The values of `NAMES` for a mask that fills its box from edge to edge."""
    padded = cv2.copyMakeBorder(mask, 1, 1, 1, 1, cv2.BORDER_CONSTANT, value=0)
    moments = cv2.moments(mask, binaryImage=True)
    size, (short, long) = moments["m00"], sorted(mask.shape)
    thickness = 2 * float(cv2.distanceTransform(padded, cv2.DIST_L2, cv2.DIST_MASK_5).max()) - 1
    # Tracing the pixels' corners, not their centres, gives even a one-pixel line an area.
    contours, _ = cv2.findContours(cv2.dilate(padded, _CORNERS), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    length = max(cv2.minAreaRect(np.concatenate(contours))[1])
    outline = _simplify(max(contours, key=cv2.contourArea), min(_TOLERANCE, max(0.75, thickness / 3)))
    corners = np.zeros(7)
    _corners(outline, np.zeros(181, dtype=np.int64), corners)
    return [size, short / long, length, thickness, size / mask.size, _orientation(moments), *corners.tolist()]


def _orientation(moments: dict[str, float]) -> float:
    across, down, both = moments["mu20"], moments["mu02"], moments["mu11"]
    gap = math.hypot(across - down, 2 * both)
    if across + down + gap <= _ROUND**2 * (across + down - gap):
        return math.nan
    return abs(math.degrees(math.atan2(2 * both, across - down))) / 2


def _simplify(contour: Array, tolerance: float) -> Array:
    """Douglas and Peucker's outline, less the corners that only its starting point or a blunt tip left."""
    outline = cv2.approxPolyDP(contour, tolerance, closed=True)
    if len(outline) < 3:
        return np.asarray(cv2.boxPoints(cv2.minAreaRect(contour)), dtype=float)
    points = outline.reshape(-1, 2).astype(float)
    return points[: _prune(points, tolerance)]


@kernel
def _prune(points: Array, tolerance: float) -> int:
    """Drop, flattest first, the corners within `tolerance` of the line past them. Return how many stay."""
    count = len(points)
    while count > 3:
        flattest, least = -1, tolerance
        for at in range(count):
            before, after = (at - 1) % count, (at + 1) % count
            dx, dy = points[after, 0] - points[before, 0], points[after, 1] - points[before, 1]
            x, y = points[at, 0] - points[before, 0], points[at, 1] - points[before, 1]
            along = min(max((x * dx + y * dy) / max(dx * dx + dy * dy, 1e-9), 0.0), 1.0)
            distance = math.hypot(x - along * dx, y - along * dy)
            if distance < least:
                flattest, least = at, distance
        if flattest < 0:
            break
        count -= 1
        for at in range(flattest, count):
            points[at, 0], points[at, 1] = points[at + 1, 0], points[at + 1, 1]
    return count


@kernel
def _corners(points: Array, votes: Array, out: Array) -> None:
    """The last seven of `NAMES`, from a polygon's corners (Table I of the paper)."""
    count, mode = len(points), 0
    for at in range(count):
        before, after, beyond = (at - 1) % count, (at + 1) % count, (at + 2) % count
        ax, ay = points[at, 0] - points[before, 0], points[at, 1] - points[before, 1]
        bx, by = points[after, 0] - points[at, 0], points[after, 1] - points[at, 1]
        cx, cy = points[beyond, 0] - points[after, 0], points[beyond, 1] - points[after, 1]
        turn, first, second = ax * by - ay * bx, math.hypot(ax, ay), math.hypot(bx, by)
        angle = max(1.0, 180 - math.atan2(abs(turn), ax * bx + ay * by) * 180 / math.pi)
        whole = int(angle + 0.5)
        votes[whole] += 1
        if votes[whole] > votes[mode] or (votes[whole] == votes[mode] and whole < mode):
            mode = whole
        out[1] += angle
        out[3] += min(first, second) / max(first, second)
        out[4 if (turn > 0) == (bx * cy - by * cx > 0) else 6] += 1
        out[5] += whole < 90
    for at in range(7):
        out[at] /= count
    out[0], out[2] = count, mode
