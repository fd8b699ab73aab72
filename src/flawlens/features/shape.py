"""Size and shape of a defect. The outline is traced from its pixels, so every file format gives the same."""

import math

import cv2
import numpy as np

from flawlens.runtime.arrays import Array
from flawlens.runtime.jit import kernel

NAMES = [
    *("size", "aspect_ratio", "length", "thickness", "elongation", "coverage", "orientation"),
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
    return [mask.size, short / long, long, short, long / short] + [math.nan] * (len(NAMES) - 5)


def measure(mask: Array) -> list[float]:
    """The values of `NAMES` for a mask that fills its box from edge to edge."""
    padded = cv2.copyMakeBorder(mask, 1, 1, 1, 1, cv2.BORDER_CONSTANT, value=0)
    moments = cv2.moments(mask, binaryImage=True)
    size, (short, long) = moments["m00"], sorted(mask.shape)
    # The widest circle is centred on a pixel or, where the width is even, on the corner between four.
    depth = cv2.distanceTransform(padded, cv2.DIST_L2, cv2.DIST_MASK_5)
    thickness = max(2 * float(depth.max()) - 1, 2 * float(cv2.erode(depth, _CORNERS).max()))
    # Tracing the pixels' corners, not their centres, gives even a one-pixel line an area.
    contours, _ = cv2.findContours(cv2.dilate(padded, _CORNERS), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    length = max(cv2.minAreaRect(np.concatenate(contours))[1])
    outline = _simplify(max(contours, key=cv2.contourArea), min(_TOLERANCE, max(0.75, thickness / 3)))
    corners = np.zeros(7)
    _corners(outline, np.zeros(181, dtype=np.int64), corners)
    sizes = [size, short / long, length, thickness, length / thickness]
    return [*sizes, size / mask.size, _orientation(moments), *corners.tolist()]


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
    """Remove the corners that pixels made, slightest first, and return how many stay.

    A corner within `tolerance` of the line past it is dropped. When there is none, a blunt tip's two corners
    become the point where its sides meet, if that adds a sliver under 2 tolerances wide and 6 high.
    """
    count = len(points)
    while count > 3:
        flattest, least = -1, tolerance
        bluntest, slightest, tip_x, tip_y = -1, tolerance, 0.0, 0.0
        for at in range(count):
            before, after, beyond = (at - 1) % count, (at + 1) % count, (at + 2) % count
            ax, ay = points[at, 0] - points[before, 0], points[at, 1] - points[before, 1]
            bx, by = points[after, 0] - points[at, 0], points[after, 1] - points[at, 1]
            cx, cy = points[beyond, 0] - points[after, 0], points[beyond, 1] - points[after, 1]
            dx, dy = ax + bx, ay + by
            along = min(max((ax * dx + ay * dy) / max(dx * dx + dy * dy, 1e-9), 0.0), 1.0)
            distance = math.hypot(ax - along * dx, ay - along * dy)
            if distance < least - 1e-9:
                flattest, least = at, distance
            first, second, both = ax * by - ay * bx, bx * cy - by * cx, ax * cy - ay * cx
            if first * both > 0 and second * both > 0:  # the sides meet beyond this edge
                x, y, base = ax * second / both, ay * second / both, math.hypot(bx, by)
                area = abs(x * by - y * bx)
                sliver = max(area / max(base, math.hypot(x, y), math.hypot(x - bx, y - by)) / 2, area / base / 6)
                if sliver < slightest - 1e-9:
                    bluntest, slightest, tip_x, tip_y = at, sliver, points[at, 0] + x, points[at, 1] + y
        if flattest < 0:
            if bluntest < 0:
                break
            flattest = (bluntest + 1) % count
            points[bluntest, 0], points[bluntest, 1] = tip_x, tip_y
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
