"""A box as scan lines: which way its edges run, where they lie roughly, and the line through each.

A pixel's centre is at its index plus a half. An edge is the peak of the Gaussian derivative on each scan line.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple, TypeAlias

import numpy as np

from flawlens.metrology import box_filters, scan_lines
from flawlens.metrology.blur import Filters, blur_from
from flawlens.metrology.edge_shape import LOPSIDED, RIVAL, edge_shape
from flawlens.metrology.geometry import Box, Edge, NoReadingError, crop, faintest_step, grown, inside
from flawlens.runtime.arrays import Array
from flawlens.runtime.jit import kernel
from flawlens.tables.statuses import ReadingStatus

WEAKEST_PARTNER = 0.12  #: of the strongest edge's steepness

_LEAST_SUPPORT = 0.6  # share of the scan lines
_MARGIN = 12  # pixels beyond the box that the filters may look at
_OVER_HALF_HEIGHT = 0.76  # the share of a Gaussian's mass that lies there
_HALO = 1.5  # breadths of an edge, that a camera's sharpening leaves beside it
_BLUR_ERRORS = 4  # standard errors, from the blur that was found to the most that it can be
_NARROWING = (LOPSIDED, 2 * LOPSIDED)  # no sooner, since the mean of a box's few scan lines is rough


#: What `scan_lines.summit` gives.
_Summit: TypeAlias = tuple[float, float, float, int, float]


class Peak(NamedTuple):
    """An edge in the mean of the scan lines."""

    place: float
    gradient: float  #: grey levels per pixel, signed
    breadth: int  #: pixels at over half its height
    alone: bool  #: no other edge of its sign is a rival


class Line(NamedTuple):
    """The line through one edge."""

    place: float  #: on the middle scan line
    slope: float  #: pixels per scan line
    bow: float  #: pixels by which the edge's ends lie off its middle; 0 where noise would explain it
    height: float  #: grey levels; 0 if the edge is ragged
    drawn: float  #: how far the wide filter puts it from where the narrow one does
    is_double: float  #: 1 or 0


class FittedLines(NamedTuple):
    """The line through each of some peaks."""

    lines: list[Line]
    blur: float  #: of all of them, with the filter's own
    most_blur: float

    @property
    def drawn(self) -> float:
        return max(line.drawn for line in self.lines)


class BoxScan:
    """A box, turned so that its edges run down and its rows are the scan lines."""

    def __init__(self, pixels: Array, box: Box) -> None:
        if not inside(box, pixels):
            raise NoReadingError(ReadingStatus.OUTSIDE_IMAGE)
        x, y, width, height = box
        left, top, _, _ = area = grown([box], _MARGIN, pixels)
        levels = crop(pixels, area).astype(np.float32, order="C")
        facts, arrays, self._summits = _scan(levels, x - left, y - top, width, height)
        self.upright, self.slope, noise, self.white_share = facts
        self.steps, self.gradient, self.profile = arrays
        if not self.upright:
            y, x, height, width = box
            left = top
        self.left = left  #: step j lies at left + j + 1
        self.top = y
        self.lines = height
        self.span = slice(x - left, x - left + width - 1)  #: the steps that are inside the box
        self.faintest = faintest_step(pixels)
        self.floor = 2 * noise / math.sqrt(height)  #: six of the profile's standard errors

    def peaks(self) -> list[Peak]:
        """The steepest rise and the steepest fall that stand out from the noise, the stronger first."""
        found = [peak for peak in map(self._peak, self._summits, (1.0, -1.0)) if peak]
        if not found:
            raise NoReadingError(ReadingStatus.NO_EDGE)
        return sorted(found, key=lambda peak: -abs(peak.gradient))

    def _peak(self, summit: _Summit, sign: float) -> Peak | None:
        top, place, mass, breadth, rival = summit
        if top <= self.floor or mass < _OVER_HALF_HEIGHT * self.faintest:
            return None
        if not self.span.start <= place <= self.span.stop - 1:
            return None
        return Peak(place=place, gradient=sign * top, breadth=breadth, alone=rival < RIVAL * top)

    def is_rim(self, rise: Peak, fall: Peak) -> bool:
        """Whether a dark gap adjoins this bright band, which may then be the highlight on a dark panel's rim."""
        halo = _HALO * max(rise.breadth, fall.breadth)
        before = self.profile[self.span.start : max(0, round(rise.place - halo))]
        after = self.profile[round(fall.place + halo) + 1 : self.span.stop]
        steepest = max(-before.min(initial=0), after.max(initial=0))
        return bool(steepest > max(self.floor, WEAKEST_PARTNER * max(rise.gradient, -fall.gradient)))

    def follow(self, peaks: Sequence[Peak], *, room: float, narrows: bool) -> FittedLines:
        """Find each peak on every scan line. `room` is how far apart they are."""
        if not all(peak.alone for peak in peaks):
            raise NoReadingError(ReadingStatus.SEVERAL_EDGES)
        filters = Filters.of(min(peak.breadth for peak in peaks), room)
        search = math.ceil(min(room / 2, 3 + max(peak.breadth for peak in peaks) / 2))
        fitted = self._fitted(peaks, search, filters, filters.wide)
        sigma = filters.narrowed(fitted.drawn, _NARROWING)
        if narrows and sigma < filters.wide:
            fitted = self._fitted(peaks, search, filters, sigma)
        if any(line.is_double for line in fitted.lines):
            raise NoReadingError(ReadingStatus.SEVERAL_EDGES)
        return fitted

    def _fitted(self, peaks: Sequence[Peak], search: int, filters: Filters, sigma: float) -> FittedLines:
        guesses = np.array([(peak.place, self.slope, math.copysign(1, peak.gradient)) for peak in peaks])
        fits, variance, variance_error = _fit(self.steps, self.gradient, guesses, search, sigma, *filters)
        lines = [Line(*fit) for fit in fits.tolist()]
        if not all(line.height > 0 for line in lines):
            raise NoReadingError(ReadingStatus.RAGGED_EDGE)
        return FittedLines(
            lines=lines,
            blur=blur_from(variance, sigma),
            most_blur=blur_from(variance + _BLUR_ERRORS * variance_error, sigma),
        )

    def edge(self, place: float, slope: float) -> Edge:
        """A fitted line in the image's coordinates."""
        half = self.lines / 2
        ends = [(self.left + 1 + place + slope * row, self.top + half + row) for row in (-half, half)]
        if not self.upright:
            ends = [(y, x) for x, y in ends]
        return Edge(*ends)


@kernel
def _scan(
    levels: Array, x: int, y: int, width: int, height: int
) -> tuple[tuple[bool, float, float, float], tuple[Array, Array, Array], tuple[_Summit, _Summit]]:
    """Of a box in some levels: its direction, noise and share of white; its steps; and the highest rise and fall."""
    patch = levels[y : y + height, x : x + width].copy()
    upright, slope = box_filters.main_direction(patch)
    if upright:
        lines = levels[y : y + height].copy()
        start, stop = x, x + width - 1
    else:
        lines = levels[:, x : x + width].T.copy()
        start, stop = y, y + height - 1
    noise, is_mosaic = box_filters.pixel_noise(lines)
    if is_mosaic:
        lines = box_filters.without_mosaic(lines)
    steps, gradient, profile = box_filters.differenced(lines, slope)
    summits = scan_lines.summit(profile, 1.0, start, stop), scan_lines.summit(profile, -1.0, start, stop)
    return (upright, slope, noise, box_filters.white_share(patch)), (steps, gradient, profile), summits


@kernel
def _fit(
    steps: Array, gradient: Array, guesses: Array, search: int, sigma: float, wide: float, narrow: float
) -> tuple[Array, float, float]:
    """The fields of a `Line` for each guess of place, slope and sign; and their steps' variance with its error."""
    height = len(steps)
    fits = np.zeros((len(guesses), 6))
    masses = np.zeros(len(guesses) * height)
    second_moments = np.zeros(len(guesses) * height)
    for edge in range(len(guesses)):
        sign = guesses[edge, 2]
        rough = scan_lines.rough_places(gradient, guesses[edge, 0], guesses[edge, 1], sign, search)
        middle, slope, bow, supporting = scan_lines.follow(steps, rough, sign, sigma)
        on_line = np.empty(height)
        mass = 0.0
        lines = 0
        for row in range(height):
            on_line[row] = middle + slope * (row - (height - 1) / 2)
            if supporting[row]:  # about the line, not each scan line's own peak, or noise would pass for sharpness
                at = edge * height + row
                masses[at], _, second_moments[at] = scan_lines.moments(
                    steps, row, rough[row], on_line[row], sign, sigma
                )
                mass += masses[at]
                lines += 1
        if lines >= _LEAST_SUPPORT * height:
            drawn, is_double = edge_shape(steps, on_line, supporting, sign, wide, narrow, RIVAL)
            for field, value in enumerate((middle, slope, bow, mass / lines, drawn, 1.0 * is_double)):
                fits[edge, field] = value
    variance, error = scan_lines.ratio(second_moments, masses)
    return fits, variance, error
