"""Size and shape of a defect. The outline is traced from its pixels, so every file format gives the same."""

import math

import cv2
import numpy as np

from flawlens.imaging import contours
from flawlens.imaging.masks import Footprint, bands, extent
from flawlens.imaging.pieces import BOTTOM, LEFT, TOP, Pieces
from flawlens.runtime.arrays import Array
from flawlens.runtime.jit import kernel

_OF_ANY_REGION = ["size", "aspect_ratio", "length", "thickness", "elongation"]
_OF_CORNERS = [
    "edge_count",
    "angle_mean",
    "angle_mode",
    "edge_ratio",
    "followed_turns",
    "small_turns",
    "reversed_turns",
]
NAMES = [*_OF_ANY_REGION, "coverage", "orientation", *_OF_CORNERS]
_EDGE_COUNT, _ANGLE_MEAN, _ANGLE_MODE, _EDGE_RATIO, _FOLLOWED, _SMALL, _REVERSED = range(len(_OF_CORNERS))

# How many pixels a simplified outline may stray: a third of the defect's thickness, between these two.
_LEAST_TOLERANCE = 0.75
_MOST_TOLERANCE = 2.0
_ROUND = 1.2  # a shape whose axes differ by less than this factor has no orientation
_FIRST_REACH = 32  # rows round a band, in which its pixels look for the edge

# Borgefors's steps of a chamfer distance, in whole units: straight, diagonal, and a knight's move.
_STEP, _DIAGONAL, _KNIGHT = 10_000, 14_000, 21_969
_FAR = 2**30


def measure_box(width: int, height: int) -> list[float]:
    """The values of `NAMES` for a box, which has no outline of its own."""
    short, long = sorted((width, height))
    return [width * height, short / long, long, short, long / short] + [math.nan] * (len(NAMES) - len(_OF_ANY_REGION))


def measure(defect: Footprint) -> list[float]:
    """The values of `NAMES` for a region that has an outline."""
    size, *spread = _moments(Pieces.of([defect]).rectangles, defect.left, defect.top)
    short, long = sorted((defect.width, defect.height))
    thickness = _thickness(defect)
    outlines = contours.of(defect.moved_to(1, 1))  # OpenCV's rounding must not depend on where it lies
    _, sides, _ = cv2.minAreaRect(np.concatenate(outlines))
    length = max(sides)
    tolerance = min(_MOST_TOLERANCE, max(_LEAST_TOLERANCE, thickness / 3))
    outline = _simplify(max(outlines, key=cv2.contourArea) if len(outlines) > 1 else outlines[0], tolerance)
    corners = np.zeros(len(_OF_CORNERS))
    _corners(outline, np.zeros(181, dtype=np.int64), corners)
    sizes = [size, short / long, length, thickness, length / thickness]
    return [*sizes, size / (short * long), _orientation(*spread), *corners.tolist()]


@kernel
def _moments(columns: Array, left: int, top: int) -> tuple[float, float, float, float]:
    """Of rectangles one pixel wide: their area, and their second moments across, down and mixed about its centre."""
    area = xs = ys = xx = yy = xy = 0.0
    for place in range(len(columns)):
        height = columns[place, BOTTOM] - columns[place, TOP]
        x = columns[place, LEFT] - left
        y = columns[place, TOP] - top + (height - 1) / 2
        area += height
        xs += height * x
        ys += height * y
        xx += height * x * x
        yy += height * y * y + (float(height) ** 3 - height) / 12
        xy += height * x * y
    return area, xx - xs * xs / area, yy - ys * ys / area, xy - xs * ys / area


def _thickness(defect: Footprint, reach: int = _FIRST_REACH) -> float:
    """The widest circle is centred on a pixel or, where the width is even, on the corner between four."""
    first, last = defect.top - 1, defect.bottom + 1
    widest = 0.0
    for left, top, right, bottom in bands(defect.left - 1, first, defect.right + 1, last):
        above = max(top - reach, first)
        mask = defect.within(left, above, right, min(bottom + reach, last))
        is_part = len(mask) < last - first
        if is_part and (marked := extent(mask)):  # a slanting scratch crosses little of a band
            mask = np.ascontiguousarray(mask[:, marked[0] - 1 : marked[2] + 1])
        depth = np.empty((len(mask) + 4, mask.shape[1] + 4), dtype=np.int32)
        on_pixel, on_corner = _deepest(mask, top - above, bottom - above, depth)
        if on_pixel >= reach - 1 and is_part:  # a nearer edge may lie beyond these rows
            return _thickness(defect, 4 * reach)
        widest = max(widest, 2 * on_pixel - 1, 2 * on_corner)
    return widest


@kernel
def _deepest(mask: Array, start: int, stop: int, depth: Array) -> tuple[float, float]:
    """The greatest distance from the edge in some rows of a mask: of one pixel, and of four that share a corner.

    `depth` is two pixels larger all round. It is swept downwards and then upwards, in loops that become vector steps.
    """
    rows, columns = mask.shape
    for row in range(rows + 4):
        for column in range(columns + 4):
            depth[row, column] = _FAR
    for row in range(rows):
        for column in range(columns):
            depth[row + 2, column + 2] = _FAR if mask[row, column] else 0

    for sweep in range(2 * rows):
        downwards = sweep < rows
        row = sweep + 2 if downwards else 2 * rows + 1 - sweep
        own = depth[row]
        last = depth[row - 1 if downwards else row + 1]
        before = depth[row - 2 if downwards else row + 2]
        for x in range(columns):
            straight = np.int32(last[x + 2] + _STEP)
            diagonal = np.int32(min(last[x + 1], last[x + 3]) + _DIAGONAL)
            knight = np.int32(min(last[x], last[x + 4], before[x + 1], before[x + 3]) + _KNIGHT)
            own[x + 2] = min(own[x + 2], straight, diagonal, knight)
        reached = _FAR
        for x in range(columns):
            place = np.uint64(x + 2 if downwards else columns + 1 - x)
            reached = min(reached + _STEP, own[place])
            own[place] = reached

    on_pixel = on_corner = np.int32(0)
    for row in range(start + 2, stop + 2):
        own = depth[row]
        last = depth[row - 1]
        for x in range(columns):
            on_pixel = max(on_pixel, own[x + 2])
            on_corner = max(on_corner, min(own[x + 1], own[x + 2], last[x + 1], last[x + 2]))
    return on_pixel / _STEP, on_corner / _STEP


def _orientation(across: float, down: float, both: float) -> float:
    gap = math.hypot(across - down, 2 * both)  # between the variances along its two axes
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
def _edges(points: Array, count: int, here: int) -> tuple[float, ...]:
    """Of a polygon of `count` points: edge a leads to this corner, b from it to the next, and c on from there."""
    before = here - 1 if here else count - 1
    after = here + 1 if here + 1 < count else 0
    beyond = after + 1 if after + 1 < count else 0
    ax, ay = points[here, 0] - points[before, 0], points[here, 1] - points[before, 1]
    bx, by = points[after, 0] - points[here, 0], points[after, 1] - points[here, 1]
    cx, cy = points[beyond, 0] - points[after, 0], points[beyond, 1] - points[after, 1]
    return ax, ay, bx, by, cx, cy


@kernel
def _prune(points: Array, tolerance: float) -> int:
    """Remove the corners that pixels made, slightest first, and return how many stay.

    A corner within `tolerance` of the line past it is dropped. When there is none, a blunt tip's two corners
    become the point where its sides meet, if that adds a sliver under 2 tolerances wide and 6 high.
    """
    count = len(points)
    while count > 3:
        flattest = bluntest = -1
        least_distance = least_sliver = tolerance
        tip_x = tip_y = 0.0
        for here in range(count):
            ax, ay, bx, by, cx, cy = _edges(points, count, here)

            dx, dy = ax + bx, ay + by  # the line past the corner
            along = min(max((ax * dx + ay * dy) / max(dx * dx + dy * dy, 1e-9), 0.0), 1.0)
            distance = math.hypot(ax - along * dx, ay - along * dy)
            if distance < least_distance - 1e-9:
                flattest = here
                least_distance = distance

            first_turn = ax * by - ay * bx
            second_turn = bx * cy - by * cx
            whole_turn = ax * cy - ay * cx
            if first_turn * whole_turn > 0 and second_turn * whole_turn > 0:  # a and c meet beyond b
                x, y = ax * second_turn / whole_turn, ay * second_turn / whole_turn
                base = math.hypot(bx, by)
                double_area = abs(x * by - y * bx)
                width = double_area / max(base, math.hypot(x, y), math.hypot(x - bx, y - by))
                height = double_area / base
                sliver = max(width / 2, height / 6)
                if sliver < least_sliver - 1e-9:
                    bluntest = here
                    least_sliver = sliver
                    tip_x, tip_y = points[here, 0] + x, points[here, 1] + y

        if flattest >= 0:
            dropped = flattest
        elif bluntest >= 0:
            dropped = (bluntest + 1) % count
            points[bluntest, 0], points[bluntest, 1] = tip_x, tip_y
        else:
            break
        count -= 1
        for here in range(dropped, count):
            points[here, 0], points[here, 1] = points[here + 1, 0], points[here + 1, 1]
    return count


@kernel
def _corners(points: Array, votes: Array, out: Array) -> None:
    """The values of `_OF_CORNERS` for a polygon (Table I of the paper). `votes` has a zero for each whole angle."""
    count = len(points)
    mode = 0
    for here in range(count):
        ax, ay, bx, by, cx, cy = _edges(points, count, here)
        turn = ax * by - ay * bx
        next_turn = bx * cy - by * cx
        a_length = math.hypot(ax, ay)
        b_length = math.hypot(bx, by)
        angle = max(1.0, 180 - math.atan2(abs(turn), ax * bx + ay * by) * 180 / math.pi)
        whole = int(angle + 0.5)
        votes[whole] += 1
        if votes[whole] > votes[mode] or (votes[whole] == votes[mode] and whole < mode):
            mode = whole
        out[_ANGLE_MEAN] += angle
        out[_EDGE_RATIO] += min(a_length, b_length) / max(a_length, b_length)
        out[_FOLLOWED if (turn > 0) == (next_turn > 0) else _REVERSED] += 1
        out[_SMALL] += whole < 90
    for place in range(len(out)):
        out[place] /= count
    out[_EDGE_COUNT] = count
    out[_ANGLE_MODE] = mode
