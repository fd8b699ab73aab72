"""Sub-pixel calipers: a straight edge in a box, the gap between two, and the offset between two corners."""

import math
from dataclasses import dataclass

import numpy as np

from flawlens.metrology.box_scan import RIVAL, WEAKEST_PARTNER, BoxScan, Peak
from flawlens.metrology.geometry import Box, Edge, NoReadingError, Point
from flawlens.runtime.arrays import Array
from flawlens.tables.statuses import ReadingStatus

_MOST_ERROR = 0.12  # pixels: the standard error of a width
_RESOLVED = 3.5  # blur radii. Any narrower gap, even a hairline, looks 2.8 wide.
_SAME_WAY = 0.85  # the cosine of about 30 degrees
_PARALLEL = 0.9  # likewise, of 25 degrees
_MOST_IMBALANCE = 2  # times the reference's balance, either way


@dataclass(frozen=True, kw_only=True, slots=True)
class Gap:
    width: float  #: at right angles to the gap, in the middle of the box
    edges: tuple[Edge, Edge]  #: the left or upper one first
    dark: bool  #: darker than its sides
    balance: float  #: the first edge's height over the second's

    @property
    def direction(self) -> Array:
        first, second = self.edges
        both = first.direction + second.direction
        return np.asarray(both / math.hypot(*both))

    @property
    def across(self) -> Array:
        """From the middle of its first edge to that of its second."""
        first, second = self.edges
        return np.asarray(second.middle - first.middle)

    def require_like(self, reference: "Gap") -> None:
        """Once a side of the gap has left the box, a seal or a shadow inside would pass for it."""
        along = reference.direction
        if self.dark != reference.dark or abs(self.direction @ along) < _SAME_WAY:
            raise NoReadingError(ReadingStatus.OTHER_FEATURE)
        normal = along[::-1] * (1, -1)
        swapped = (normal @ self.across) * (normal @ reference.across) < 0  # as can happen near 45 degrees
        balance = 1 / self.balance if swapped else self.balance
        if not 1 / _MOST_IMBALANCE < balance / reference.balance < _MOST_IMBALANCE:
            raise NoReadingError(ReadingStatus.ONE_EDGE)


def gap(pixels: Array, box: Box) -> Gap:
    """The dark or bright gap that crosses a box, in any direction."""
    scan = BoxScan(pixels, box)
    first, second = _sides(scan)
    roughly = second.place - first.place
    sigma = _filter_sigma(min(first.breadth, second.breadth))
    sigma = max(1.0, min(roughly / 6, sigma))  # in a narrow gap, each edge's filter must stay clear of the other
    lines = scan.follow([first, second], sigma=sigma, room=roughly / 2)
    heights = lines.heights
    apart = float(lines.places[1] - lines.places[0])
    if apart < _RESOLVED * lines.most_blur:
        raise NoReadingError(ReadingStatus.TOO_NARROW)
    if scan.floor * math.hypot(*1 / heights) > _MOST_ERROR:  # by simulation, this is that error
        raise NoReadingError(ReadingStatus.TOO_NOISY)

    # The tail of each edge pushes the other's peak outward.
    push = heights[::-1] / heights * apart * math.exp(-0.5 * (apart / lines.blur) ** 2)
    first_place, second_place = lines.places + push * (1, -1)
    first_slope, second_slope = lines.slopes
    return Gap(
        width=float(second_place - first_place) / math.hypot(1, lines.slopes.mean()),
        edges=(scan.edge(first_place, first_slope), scan.edge(second_place, second_slope)),
        dark=first.gradient < 0,
        balance=float(heights[0] / heights[1]),
    )


def _sides(scan: BoxScan) -> tuple[Peak, Peak]:
    """A gap's two edges, from left to right."""
    strongest, *others = scan.peaks()
    if not others or abs(others[0].gradient) < WEAKEST_PARTNER * abs(strongest.gradient):
        raise NoReadingError(ReadingStatus.ONE_EDGE)
    first, second = sorted([strongest, *others], key=lambda peak: peak.place)
    is_bright = first.gradient > 0
    if is_bright and scan.is_rim(first, second):
        raise NoReadingError(ReadingStatus.SEVERAL_EDGES)
    return first, second


def _filter_sigma(breadth: int) -> float:
    """Two pixels, or about a blurred edge's own sigma."""
    return max(2.0, breadth / 2.5)


def edge(pixels: Array, box: Box) -> Edge:
    """The one edge that crosses a box."""
    scan = BoxScan(pixels, box)
    peak, *others = scan.peaks()
    if any(abs(other.gradient) > RIVAL * abs(peak.gradient) for other in others):
        raise NoReadingError(ReadingStatus.SEVERAL_EDGES)
    lines = scan.follow([peak], sigma=_filter_sigma(peak.breadth), room=math.inf)
    return scan.edge(lines.places[0], lines.slopes[0])


def misalignment(between: Gap, ends: list[Edge]) -> tuple[float, list[Point]]:
    """How far the right panel's corner lies below the left one's (or the lower one's to the right), and the corners."""
    in_order = sorted(ends, key=lambda end: float(end.middle @ between.across))
    first, second = (_corner(side, end) for side, end in zip(between.edges, in_order, strict=True))
    return float(np.subtract(second, first) @ between.direction), [first, second]


def _corner(side: Edge, end: Edge) -> Point:
    """Where a panel's end meets its side of the gap, so a rounded corner counts as if it were sharp."""
    if abs(side.direction @ end.direction) > _PARALLEL:
        raise NoReadingError(ReadingStatus.NO_CORNER)
    along_side, _ = np.linalg.solve(np.column_stack([side.direction, end.direction]), end.middle - side.middle)
    x, y = side.middle + along_side * side.direction
    return float(x), float(y)
