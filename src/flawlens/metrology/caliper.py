"""Sub-pixel calipers: a straight edge in a box, the gap between two, and the offset between two corners."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from flawlens.metrology.box_scan import MOST_ERROR, RESOLVED, RIVAL, WEAKEST_PARTNER, BoxScan, Peak, filter_sigma, push
from flawlens.metrology.geometry import Box, Edge, NoReadingError, Point
from flawlens.runtime.arrays import Array
from flawlens.tables.statuses import ReadingStatus

_SAME_WAY = 0.85  # the cosine of about 30 degrees
_PARALLEL = 0.9  # likewise, of 25 degrees
_MOST_IMBALANCE = 2  # times the reference's balance, either way

# Pixels. A straight line misses the middle of a bowed edge by a third of its bow.
_MOST_BOW = 1.0
_MOST_BULGE = 0.45  # of one edge's bow against the other's
_MOST_TAPER = math.radians(2)
_LEAST_WIDENING = 0.5  # from one end of the box to the other
_WIDENING_ERRORS = 16  # of the width's; the widening's own is 3.5 of them


@dataclass(frozen=True, kw_only=True)
class Gap:
    width: float  #: at right angles to the gap, in the middle of the box
    edges: tuple[Edge, Edge]  #: the left or upper one first
    dark: bool  #: darker than its sides
    balance: float  #: the first edge's height over the second's
    converges: bool  #: its width depends on where along it the box lies

    @cached_property
    def direction(self) -> Array:
        first, second = self.edges
        both = first.direction + second.direction
        return np.asarray(both / math.hypot(*both))

    @cached_property
    def across(self) -> Array:
        """From the middle of its first edge to that of its second."""
        first, second = self.edges
        return np.asarray(second.middle - first.middle)

    @cached_property
    def middle(self) -> Array:
        first, second = self.edges
        return np.asarray((first.middle + second.middle) / 2)

    def apart_from(self, reference: "Gap") -> float:
        """The least shift, in both x and y, that would bring the reference's gap onto this one."""
        along_x, along_y = reference.direction.tolist()
        dx, dy = (self.middle - reference.middle).tolist()
        return float(abs(dx * along_y - dy * along_x) / (abs(along_x) + abs(along_y)))

    def _side_of(self, along: Array) -> float:
        """Its sign tells on which side of a direction the second edge lies."""
        return float(along[1] * self.across[0] - along[0] * self.across[1])

    def require_like(self, reference: "Gap") -> None:
        """Once a side of the gap has left the box, a seal or a shadow inside would pass for it."""
        along = reference.direction
        if self.dark != reference.dark or abs(self.direction @ along) < _SAME_WAY:
            raise NoReadingError(ReadingStatus.OTHER_FEATURE)
        swapped = self._side_of(along) * reference._side_of(along) < 0  # as can happen near 45 degrees
        balance = 1 / self.balance if swapped else self.balance
        if not 1 / _MOST_IMBALANCE < balance / reference.balance < _MOST_IMBALANCE:
            raise NoReadingError(ReadingStatus.ONE_EDGE)


@dataclass(frozen=True, kw_only=True, slots=True)
class Side:
    """A lone edge, such as the side of a part."""

    edge: Edge
    brighter: Array  #: the direction across it in which the image brightens
    is_straight: bool
    is_clear: bool  #: of the noise

    def require_like(self, reference: "Side") -> None:
        """It must be fit to measure from, and face as the reference's does."""
        if not self.is_straight:
            raise NoReadingError(ReadingStatus.CURVED_EDGE)
        if not self.is_clear:
            raise NoReadingError(ReadingStatus.TOO_NOISY)
        lengths = math.hypot(*self.brighter) * math.hypot(*reference.brighter)
        if self.brighter @ reference.brighter < _SAME_WAY * lengths:
            raise NoReadingError(ReadingStatus.OTHER_FEATURE)


def gap(pixels: Array, box: Box) -> Gap:
    """The dark or bright gap that crosses a box, in any direction."""
    scan = BoxScan(pixels, box)
    first, second = _sides(scan)
    roughly = second.place - first.place
    sigma = filter_sigma(min(first.breadth, second.breadth))
    sigma = max(1.0, min(roughly / 6, sigma))  # in a narrow gap, each edge's filter must stay clear of the other
    lines = scan.follow([first, second], sigma=sigma, room=roughly / 2)
    heights = lines.heights
    apart = float(lines.places[1] - lines.places[0])
    if apart < RESOLVED * lines.most_blur:
        raise NoReadingError(ReadingStatus.TOO_NARROW)
    error = scan.floor * math.hypot(*1 / heights)  # by simulation, this is the width's standard error
    if error > MOST_ERROR:
        raise NoReadingError(ReadingStatus.TOO_NOISY)
    first_bow, second_bow = lines.bows.tolist()
    if max(abs(first_bow), abs(second_bow)) > _MOST_BOW or abs(first_bow - second_bow) > _MOST_BULGE:
        raise NoReadingError(ReadingStatus.CURVED_EDGE)

    pushes = heights[::-1] / heights * push(apart, lines.blur)
    first_place = float(lines.places[0] + pushes[0])
    second_place = float(lines.places[1] - pushes[1])
    first_slope, second_slope = lines.slopes.tolist()
    taper = abs(math.atan(second_slope) - math.atan(first_slope))
    return Gap(
        converges=taper > _MOST_TAPER and taper * scan.lines > max(_LEAST_WIDENING, _WIDENING_ERRORS * error),
        width=(second_place - first_place) / math.hypot(1, (first_slope + second_slope) / 2),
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


def side(pixels: Array, box: Box) -> Side:
    """The one edge that crosses a box."""
    scan = BoxScan(pixels, box)
    peak, *others = scan.peaks()
    if any(abs(other.gradient) > RIVAL * abs(peak.gradient) for other in others):
        raise NoReadingError(ReadingStatus.SEVERAL_EDGES)
    lines = scan.follow([peak], sigma=filter_sigma(peak.breadth), room=math.inf)
    sign = math.copysign(1, peak.gradient)
    return Side(
        edge=scan.edge(lines.places[0], lines.slopes[0]),
        brighter=np.array([1, -lines.slopes[0]] if scan.upright else [-lines.slopes[0], 1]) * sign,
        is_straight=abs(lines.bows[0]) <= _MOST_BOW,
        is_clear=scan.floor / lines.heights[0] <= MOST_ERROR,
    )


def misalignment(between: Gap, ends: list[Edge]) -> tuple[float, list[Point]]:
    """How far the right panel's corner lies below the left one's (or the lower one's to the right), and the corners."""
    in_order = sorted(ends, key=lambda end: float(end.middle @ between.across))
    first, second = (_corner(flank, end) for flank, end in zip(between.edges, in_order, strict=True))
    return float(np.subtract(second, first) @ between.direction), [first, second]


def _corner(side: Edge, end: Edge) -> Point:
    """Where a panel's end meets its side of the gap, so a rounded corner counts as if it were sharp."""
    if abs(side.direction @ end.direction) > _PARALLEL:
        raise NoReadingError(ReadingStatus.NO_CORNER)
    along_side, _ = np.linalg.solve(np.column_stack([side.direction, end.direction]), end.middle - side.middle)
    x, y = side.middle + along_side * side.direction
    return float(x), float(y)
