"""Sub-pixel calipers: straight edges in a box, the gap between two, and the offset between two corners.

A pixel's centre is at its index plus a half. An edge is the peak of the Gaussian derivative on each scan line.
"""

import math
from typing import NamedTuple, TypeAlias

import cv2
import numpy as np

from flawlens.imaging.decoding import grey
from flawlens.metrology import scan_lines
from flawlens.runtime.arrays import Array
from flawlens.tables.statuses import ReadingStatus

Box: TypeAlias = tuple[int, int, int, int]  #: left, top, width and height
Point: TypeAlias = tuple[float, float]

_MARGIN = 12  # pixels beyond the box that the filters may look at
_FAINTEST_STEP = 6.0  # grey levels
_RIVAL, _WEAKEST_PARTNER = 0.7, 0.12  # shares of the strongest edge's slope
_MOST_DOUBT = 0.12  # pixels: the standard error of a width
_RESOLVED = 3.5  # blur radii. Any narrower gap, even a hairline, looks 2.8 wide.


class NoReadingError(Exception):
    """A measurement that cannot be made."""

    def __init__(self, status: ReadingStatus) -> None:
        super().__init__(status)
        self.status = status


class Edge(NamedTuple):
    """A fitted line across the box, from top to bottom or from left to right."""

    start: Point
    end: Point

    @property
    def middle(self) -> Array:
        return np.asarray(np.add(self.start, self.end) / 2)

    @property
    def direction(self) -> Array:
        step = np.subtract(self.end, self.start)
        return np.asarray(step / math.hypot(*step))


class Gap(NamedTuple):
    width: float  #: at right angles to the gap, in the middle of the box
    edges: tuple[Edge, Edge]  #: the left or upper one first
    dark: bool  #: darker than its sides
    balance: float  #: the first edge's height over the second's

    @property
    def direction(self) -> Array:
        both = self.edges[0].direction + self.edges[1].direction
        return np.asarray(both / math.hypot(*both))

    def require_like(self, model: "Gap") -> None:
        """Once a side of the gap has left the box, a seal or a shadow inside would pass for it."""
        if self.dark != model.dark or abs(self.direction @ model.direction) < 0.85:
            raise NoReadingError(ReadingStatus.OTHER_FEATURE)
        across = model.direction[::-1] * (1, -1)
        own, known = (across @ (one.edges[1].middle - one.edges[0].middle) for one in (self, model))
        if not 0.5 < self.balance ** np.sign(own * known) / model.balance < 2:  # near 45 degrees they may swap
            raise NoReadingError(ReadingStatus.ONE_EDGE)


class _Peak(NamedTuple):
    """An edge in the mean of the scan lines."""

    place: float
    slope: float  #: grey levels per pixel, signed
    breadth: int  #: pixels at over half its height
    alone: bool


def inside(box: Box, pixels: Array) -> bool:
    x, y, width, height = box
    return bool(min(x, y) >= 0 and x + width <= pixels.shape[1] and y + height <= pixels.shape[0])


def crop(pixels: Array, box: Box) -> Array:
    if not inside(box, pixels):
        raise NoReadingError(ReadingStatus.OUTSIDE_IMAGE)
    x, y, width, height = box
    return grey(pixels[y : y + height, x : x + width])


def gap(pixels: Array, box: Box) -> Gap:
    """The dark or bright gap that crosses a box, in any direction."""
    scan = _Scan(pixels, box)
    peaks = scan.peaks()
    if len(peaks) < 2 or abs(peaks[1].slope) < _WEAKEST_PARTNER * abs(peaks[0].slope):
        raise NoReadingError(ReadingStatus.ONE_EDGE)
    peaks.sort()
    if peaks[0].slope > 0 and scan.is_rim(*peaks):
        raise NoReadingError(ReadingStatus.SEVERAL_EDGES)
    breadth, apart = min(peak.breadth for peak in peaks), peaks[1].place - peaks[0].place
    sigma = max(1.0, min(apart / 6, max(2.0, breadth / 2.5)))
    places, slopes, heights, (blur, most_blur) = scan.follow(peaks, sigma, apart / 2)
    apart = float(places[1] - places[0])
    if apart < _RESOLVED * most_blur:
        raise NoReadingError(ReadingStatus.TOO_NARROW)
    if scan.floor * math.hypot(*1 / heights) > _MOST_DOUBT:  # by simulation, this is that error
        raise NoReadingError(ReadingStatus.TOO_NOISY)
    # The tail of each edge pushes the other's peak outward.
    places += np.array([1, -1]) * heights[::-1] / heights * apart * math.exp(-0.5 * (apart / blur) ** 2)
    width = float(places[1] - places[0]) / math.hypot(1, slopes.mean())
    edges = scan.edge(places[0], slopes[0]), scan.edge(places[1], slopes[1])
    return Gap(width, edges, peaks[0].slope < 0, float(heights[0] / heights[1]))


def edge(pixels: Array, box: Box) -> Edge:
    """The one edge that crosses a box."""
    scan = _Scan(pixels, box)
    peak, *others = scan.peaks()
    if any(abs(other.slope) > _RIVAL * abs(peak.slope) for other in others):
        raise NoReadingError(ReadingStatus.SEVERAL_EDGES)
    places, slopes, _, _ = scan.follow([peak], max(2.0, peak.breadth / 2.5), math.inf)
    return scan.edge(places[0], slopes[0])


def misalignment(between: Gap, ends: list[Edge]) -> tuple[float, list[Point]]:
    """How far the right panel's corner lies below the left one's (or the lower one's to the right), and the corners.

    A corner is where the panel's end meets its side of the gap, so a rounded one counts as if it were sharp.
    """
    across = between.edges[1].middle - between.edges[0].middle
    corners = []
    for side, end in zip(between.edges, sorted(ends, key=lambda end: float(end.middle @ across)), strict=True):
        if abs(side.direction @ end.direction) > 0.9:
            raise NoReadingError(ReadingStatus.NO_CORNER)
        along = np.linalg.solve(np.column_stack([side.direction, end.direction]), end.middle - side.middle)[0]
        corners.append(side.middle + along * side.direction)
    return float((corners[1] - corners[0]) @ between.direction), [(float(x), float(y)) for x, y in corners]


class _Scan:
    """A box, turned so that its edges run down and its rows are the scan lines."""

    def __init__(self, pixels: Array, box: Box) -> None:
        smooth = cv2.GaussianBlur(crop(pixels, box).astype(np.float32), (5, 5), 0)
        dx, dy = cv2.Scharr(smooth, -1, 1, 0)[1:-1, 1:-1], cv2.Scharr(smooth, -1, 0, 1)[1:-1, 1:-1]
        xx, yy, xy = (float(np.einsum("ij,ij", a, b)) for a, b in ((dx, dx), (dy, dy), (dx, dy)))
        self.upright = xx >= yy
        self.slope = -math.tan(math.atan2(2 * xy, abs(xx - yy)) / 2)  # of the structure tensor's main direction
        x, y, width, height = box if self.upright else (box[1], box[0], box[3], box[2])
        turned = pixels if self.upright else pixels.swapaxes(0, 1)
        self.left, self.top = max(0, x - _MARGIN), y
        lines = grey(np.ascontiguousarray(turned[y : y + height, self.left : x + width + _MARGIN])).astype(np.float32)
        self.steps = lines[:, 1:] - lines[:, :-1]  # step j lies at left + j + 1
        self.gradient = cv2.GaussianBlur(self.steps, (7, 1), 1.0, borderType=cv2.BORDER_CONSTANT)
        self.noise = cv2.norm(lines[1:], lines[:-1], cv2.NORM_L1) / lines[1:].size
        self.rows = np.arange(height) - (height - 1) / 2
        self.span = slice(x - self.left, x - self.left + width - 1)
        shear = np.array([[1, self.slope, self.slope * self.rows[0]], [0, 1, 0]])
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        self.profile = cv2.warpAffine(self.gradient, shear, self.gradient.shape[::-1], flags=flags).mean(axis=0)
        self.floor = 2 * self.noise / math.sqrt(height)  # six of the profile's standard errors

    def peaks(self) -> list[_Peak]:
        """The steepest rise and the steepest fall that stand out from the noise, the stronger first."""
        found = []
        for sign in (1, -1):
            signed = sign * self.profile
            at = self.span.start + int(signed[self.span].argmax())
            top = float(signed[at])
            if top <= self.floor:
                continue
            low = np.flatnonzero(np.concatenate([[True], signed < top / 2, [True]]))
            after = int(np.searchsorted(low, at + 1))
            run = np.arange(low[after - 1], low[after] - 1)
            mass = float(signed[run].sum())
            place = float(signed[run] @ run) / mass
            signed[run] = 0
            if mass >= 0.76 * _FAINTEST_STEP and self.span.start <= place <= self.span.stop - 1:
                found.append(_Peak(place, sign * top, len(run), bool(signed[self.span].max() < _RIVAL * top)))
        if not found:
            raise NoReadingError(ReadingStatus.NO_EDGE)
        return sorted(found, key=lambda peak: -abs(peak.slope))

    def is_rim(self, rise: _Peak, fall: _Peak) -> bool:
        """Whether a dark gap adjoins this bright band, which may then be the highlight on a dark panel's rim."""
        halo = 1.5 * max(rise.breadth, fall.breadth)  # that a camera's sharpening leaves
        before = self.profile[self.span.start : max(0, round(rise.place - halo))]
        after = self.profile[round(fall.place + halo) + 1 : self.span.stop]
        steepest = max(-before.min(initial=0), after.max(initial=0))
        return bool(steepest > max(self.floor, _WEAKEST_PARTNER * max(rise.slope, -fall.slope)))

    def follow(self, peaks: list[_Peak], sigma: float, room: float) -> tuple[Array, Array, Array, list[float]]:
        """Each edge's middle, slope and height; and their blur with the filter's, as found and at most."""
        if not all(peak.alone for peak in peaks):
            raise NoReadingError(ReadingStatus.SEVERAL_EDGES)
        reach = math.ceil(min(room, 3 + max(peak.breadth for peak in peaks) / 2))
        moments = np.zeros((len(peaks), 2, len(self.rows)))
        lines = [
            scan_lines.follow(
                self.gradient, self.steps, peak.place, self.slope, math.copysign(1, peak.slope), reach, sigma, own
            )
            for peak, own in zip(peaks, moments, strict=True)
        ]
        (middles, slopes, kept), (mass, second) = np.array(lines).T, moments.swapaxes(0, 1)
        if not (kept.all() and mass.sum(axis=1).min() > 0):
            raise NoReadingError(ReadingStatus.RAGGED_EDGE)
        share = second.sum() / mass.sum()
        doubt = np.linalg.norm(second - share * mass) / mass.sum()
        blurs = [sigma / math.sqrt(1 - min(0.99, max(0, one / sigma**2))) for one in (share, share + 4 * doubt)]
        return middles, slopes, mass.sum(axis=1) / kept, blurs

    def edge(self, place: float, slope: float) -> Edge:
        half = len(self.rows) / 2
        ends = [(float(self.left + 1 + place + slope * row), self.top + half + row) for row in (-half, half)]
        return Edge(*(ends if self.upright else [(y, x) for x, y in ends]))
