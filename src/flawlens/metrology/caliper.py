"""Sub-pixel calipers: a straight edge in a box, the gap between two, and the offset between two corners."""

import math
from dataclasses import dataclass

from flawlens.metrology.blur import RESOLVED, push
from flawlens.metrology.box_scan import WEAKEST_PARTNER, BoxScan, Peak
from flawlens.metrology.edge_shape import LOPSIDED, MOST_ERROR, RIVAL
from flawlens.metrology.geometry import Box, Edge, NoReadingError, Point, cross, dot, midway, toward, unit
from flawlens.metrology.readings import Remark
from flawlens.runtime.arrays import Array
from flawlens.tables.statuses import ReadingStatus

MOST_CLIPPED = 0.05  #: of a box

_SAME_WAY = 0.85  # the cosine of about 30 degrees
_PARALLEL = 0.9  # likewise, of 25 degrees
_MOST_IMBALANCE = 2  # times the reference's balance, either way

# Pixels. A straight line misses the middle of a bowed edge by a third of its bow.
_MOST_BOW = 1.0
_MOST_BULGE = 0.45  # of one edge's bow against the other's
_MOST_TAPER = math.radians(2)
_LEAST_WIDENING = 0.5  # from one end of the box to the other
_WIDENING_ERRORS = 16  # of the width's; the widening's own is 3.5 of them


@dataclass(frozen=True, kw_only=True, slots=True)
class Gap:
    width: float  #: at right angles to the gap, in the middle of the box
    edges: tuple[Edge, Edge]  #: the left or upper one first
    dark: bool  #: darker than its sides
    balance: float  #: the first edge's height over the second's
    converges: bool  #: its width depends on where along it the box lies
    remarks: Remark
    direction: Point
    middle: Point
    across: Point  #: from the middle of its first edge to that of its second

    def apart_from(self, reference: "Gap") -> float:
        """The least shift, in both x and y, that would bring the reference's gap onto this one."""
        along_x, along_y = along = reference.direction
        return abs(cross(toward(reference.middle, self.middle), along)) / (abs(along_x) + abs(along_y))

    def require_like(self, reference: "Gap") -> None:
        """Once a side of the gap has left the box, a seal or a shadow inside would pass for it."""
        along = reference.direction
        if self.dark != reference.dark or abs(dot(self.direction, along)) < _SAME_WAY:
            raise NoReadingError(ReadingStatus.OTHER_FEATURE)
        swapped = cross(self.across, along) * cross(reference.across, along) < 0  # as can happen near 45 degrees
        balance = 1 / self.balance if swapped else self.balance
        if not 1 / _MOST_IMBALANCE < balance / reference.balance < _MOST_IMBALANCE:
            raise NoReadingError(ReadingStatus.ONE_EDGE)


@dataclass(frozen=True, kw_only=True, slots=True)
class Side:
    """A lone edge, such as the side of a part."""

    edge: Edge
    brighter: Point  #: the direction across it in which the image brightens
    is_straight: bool
    is_clear: bool  #: of the noise
    remarks: Remark

    def require_like(self, reference: "Side") -> None:
        """It must be fit to measure from, and face as the reference's does."""
        if not self.is_straight:
            raise NoReadingError(ReadingStatus.CURVED_EDGE)
        if not self.is_clear:
            raise NoReadingError(ReadingStatus.TOO_NOISY)
        if dot(self.brighter, reference.brighter) < _SAME_WAY:
            raise NoReadingError(ReadingStatus.OTHER_FEATURE)


def gap(pixels: Array, box: Box, *, narrows: bool = True) -> Gap:
    """The dark or bright gap that crosses a box, in any direction."""
    scan = BoxScan(pixels, box)
    first, second = _sides(scan)
    lines = scan.follow([first, second], room=second.place - first.place, narrows=narrows)
    left, right = lines.lines
    apart = right.place - left.place
    if apart < RESOLVED * lines.most_blur:
        raise NoReadingError(ReadingStatus.TOO_NARROW)
    error = scan.floor * math.hypot(1 / left.height, 1 / right.height)  # by simulation, the width's standard error
    if error > MOST_ERROR:
        raise NoReadingError(ReadingStatus.TOO_NOISY)
    if max(abs(left.bow), abs(right.bow)) > _MOST_BOW or abs(left.bow - right.bow) > _MOST_BULGE:
        raise NoReadingError(ReadingStatus.CURVED_EDGE)

    balance = left.height / right.height
    pushed = push(apart, lines.blur)
    left_place = left.place + pushed / balance
    right_place = right.place - pushed * balance
    left_edge = scan.edge(left_place, left.slope)
    right_edge = scan.edge(right_place, right.slope)
    taper = abs(math.atan(right.slope) - math.atan(left.slope))
    return Gap(
        width=(right_place - left_place) / math.hypot(1, (left.slope + right.slope) / 2),
        edges=(left_edge, right_edge),
        dark=first.gradient < 0,
        balance=balance,
        converges=taper > _MOST_TAPER and taper * scan.lines > max(_LEAST_WIDENING, _WIDENING_ERRORS * error),
        remarks=_remarks(scan, lines.drawn),
        direction=unit(midway(left_edge.direction, right_edge.direction)),
        middle=midway(left_edge.middle, right_edge.middle),
        across=toward(left_edge.middle, right_edge.middle),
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


def side(pixels: Array, box: Box, *, narrows: bool = True) -> Side:
    """The one edge that crosses a box."""
    scan = BoxScan(pixels, box)
    peak, *others = scan.peaks()
    if any(abs(other.gradient) > RIVAL * abs(peak.gradient) for other in others):
        raise NoReadingError(ReadingStatus.SEVERAL_EDGES)
    [line] = scan.follow([peak], room=math.inf, narrows=narrows).lines
    sign = math.copysign(1, peak.gradient)
    return Side(
        edge=scan.edge(line.place, line.slope),
        brighter=unit((sign, -sign * line.slope) if scan.upright else (-sign * line.slope, sign)),
        is_straight=abs(line.bow) <= _MOST_BOW,
        is_clear=scan.floor / line.height <= MOST_ERROR,
        remarks=_remarks(scan, line.drawn),
    )


def _remarks(scan: BoxScan, drawn: float) -> Remark:
    return Remark.of_edges(glare=scan.white_share > MOST_CLIPPED, lopsided=drawn > LOPSIDED)


def misalignment(between: Gap, ends: list[Edge]) -> tuple[float, list[Point]]:
    """How far the right panel's corner lies below the left one's (or the lower one's to the right), and the corners."""
    in_order = sorted(ends, key=lambda end: dot(end.middle, between.across))
    first, second = (_corner(flank, end) for flank, end in zip(between.edges, in_order, strict=True))
    return dot(toward(first, second), between.direction), [first, second]


def _corner(side: Edge, end: Edge) -> Point:
    """Where a panel's end meets its side of the gap, so a rounded corner counts as if it were sharp."""
    if abs(dot(side.direction, end.direction)) > _PARALLEL:
        raise NoReadingError(ReadingStatus.NO_CORNER)
    return side.at(cross(toward(side.middle, end.middle), end.direction) / cross(side.direction, end.direction))
