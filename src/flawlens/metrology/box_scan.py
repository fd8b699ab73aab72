"""A box as scan lines: which way its edges run, where they lie roughly, and the line through each.

A pixel's centre is at its index plus a half. An edge is the peak of the Gaussian derivative on each scan line.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np

from flawlens.imaging.decoding import grey
from flawlens.metrology import scan_lines
from flawlens.metrology.geometry import Box, Edge, NoReadingError, crop, faintest_step
from flawlens.runtime.arrays import Array
from flawlens.tables.statuses import ReadingStatus

# Shares of the strongest edge's steepness.
RIVAL = 0.7
WEAKEST_PARTNER = 0.12

RESOLVED = 3.5  #: blur radii. Any narrower gap, even a hairline, looks 2.8 wide.
MOST_ERROR = 0.12  #: pixels: the standard error of a reading

_MARGIN = 12  # pixels beyond the box that the filters may look at
_OVER_HALF_HEIGHT = 0.76  # the share of a Gaussian's mass that lies there
_HALO = 1.5  # breadths of an edge, that a camera's sharpening leaves beside it
_BLUR_ERRORS = 4  # standard errors, from the blur that was found to the most that it can be
_MOSAIC_RATIO = 0.8  # of the difference two rows apart to that of neighbours; without a mosaic it is 1 or more
_OVER_A_CELL = np.array([0.25, 0.5, 0.25])  # it cancels a pattern of 2 x 2 pixels, and moves no edge


class PixelNoise(NamedTuple):
    level: float  #: the mean difference between neighbours of one colour
    is_mosaic: bool  #: every other row differs, as under a colour camera's Bayer filter


def pixel_noise(levels: Array) -> PixelNoise:
    neighbours = cv2.norm(levels[1:], levels[:-1], cv2.NORM_L1) / max(1, levels[1:].size)
    two_apart = cv2.norm(levels[2:], levels[:-2], cv2.NORM_L1) / max(1, levels[2:].size)
    is_mosaic = two_apart < _MOSAIC_RATIO * neighbours
    return PixelNoise(two_apart if is_mosaic else neighbours, is_mosaic)


def without_mosaic(levels: Array) -> Array:
    return np.asarray(cv2.sepFilter2D(levels, -1, _OVER_A_CELL, _OVER_A_CELL))


def filter_sigma(breadth: int) -> float:
    """Two pixels, or about a blurred edge's own sigma."""
    return max(2.0, breadth / 2.5)


def push(apart: float, blur: float) -> float:
    """How far the tail of an opposite edge, as high as this one, moves its peak away."""
    return apart * math.exp(-0.5 * (apart / blur) ** 2)


@dataclass(frozen=True, kw_only=True, slots=True)
class Peak:
    """An edge in the mean of the scan lines."""

    place: float
    gradient: float  #: grey levels per pixel, signed
    breadth: int  #: pixels at over half its height
    alone: bool  #: no other edge of its sign is a rival


@dataclass(frozen=True, kw_only=True, slots=True)
class FittedLines:
    """The line through each of some peaks."""

    places: Array  #: on the middle scan line
    slopes: Array  #: pixels per scan line
    bows: Array  #: pixels by which an edge's ends lie off its middle; 0 where noise would explain it
    heights: Array  #: grey levels
    blur: float  #: of all of them, with the filter's own
    most_blur: float


class BoxScan:
    """A box, turned so that its edges run down and its rows are the scan lines."""

    def __init__(self, pixels: Array, box: Box) -> None:
        self.upright, self.slope = _main_direction(crop(pixels, box))
        x, y, width, height = box
        if not self.upright:
            pixels = pixels.swapaxes(0, 1)
            y, x, height, width = box
        self.left = max(0, x - _MARGIN)
        self.top = y
        self.lines = height
        self.span = slice(x - self.left, x - self.left + width - 1)  #: the steps that are inside the box

        lines = grey(np.ascontiguousarray(pixels[y : y + height, self.left : x + width + _MARGIN])).astype(np.float32)
        noise = pixel_noise(lines)
        if noise.is_mosaic:
            lines = without_mosaic(lines)
        self.faintest = faintest_step(pixels)
        self.steps = lines[:, 1:] - lines[:, :-1]  # step j lies at left + j + 1
        self.gradient = cv2.GaussianBlur(self.steps, (7, 1), 1.0, borderType=cv2.BORDER_CONSTANT)
        shear = np.array([[1, self.slope, -self.slope * (height - 1) / 2], [0, 1, 0]])
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        sheared = cv2.warpAffine(self.gradient, shear, self.gradient.shape[::-1], flags=flags)
        self.profile = cv2.reduce(sheared, 0, cv2.REDUCE_AVG)[0]
        self.floor = 2 * noise.level / math.sqrt(height)  #: six of the profile's standard errors

    def peaks(self) -> list[Peak]:
        """The steepest rise and the steepest fall that stand out from the noise, the stronger first."""
        found = [peak for peak in (self._peak(sign=1.0), self._peak(sign=-1.0)) if peak]
        if not found:
            raise NoReadingError(ReadingStatus.NO_EDGE)
        return sorted(found, key=lambda peak: -abs(peak.gradient))

    def _peak(self, sign: float) -> Peak | None:
        top, place, mass, breadth, rival = scan_lines.summit(self.profile, sign, self.span.start, self.span.stop)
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

    def follow(self, peaks: Sequence[Peak], *, sigma: float, room: float) -> FittedLines:
        """Find each peak on every scan line, with a filter of this `sigma`, and within `room` of where it should be."""
        if not all(peak.alone for peak in peaks):
            raise NoReadingError(ReadingStatus.SEVERAL_EDGES)
        search = math.ceil(min(room, 3 + max(peak.breadth for peak in peaks) / 2))
        masses = np.zeros((len(peaks), self.lines))
        second_moments = np.zeros_like(masses)
        fits = []
        for peak, mass, second in zip(peaks, masses, second_moments, strict=True):
            sign = math.copysign(1, peak.gradient)
            rough = scan_lines.rough_places(self.gradient, peak.place, self.slope, sign, search)
            fits.append(scan_lines.follow(self.steps, rough, sign, sigma, mass, second))
        places, slopes, bows, supporting = np.array(fits).T
        heights = masses.sum(axis=1)
        if min(*supporting.tolist(), *heights.tolist()) <= 0:
            raise NoReadingError(ReadingStatus.RAGGED_EDGE)
        variance, variance_error = scan_lines.ratio(second_moments.ravel(), masses.ravel())
        return FittedLines(
            places=places,
            slopes=slopes,
            bows=bows,
            heights=heights / supporting,
            blur=blur_from(variance, sigma),
            most_blur=blur_from(variance + _BLUR_ERRORS * variance_error, sigma),
        )

    def edge(self, place: float, slope: float) -> Edge:
        """A fitted line in the image's coordinates."""
        half = self.lines / 2
        ends = [(float(self.left + 1 + place + slope * row), self.top + half + row) for row in (-half, half)]
        if not self.upright:
            ends = [(y, x) for x, y in ends]
        return Edge(*ends)


def _main_direction(patch: Array) -> tuple[bool, float]:
    """By the structure tensor: whether the edges run down more than across, and their slope from that axis."""
    smooth = cv2.GaussianBlur(patch.astype(np.float32), (5, 5), 0)
    dx = cv2.Scharr(smooth, -1, 1, 0)[1:-1, 1:-1]
    dy = cv2.Scharr(smooth, -1, 0, 1)[1:-1, 1:-1]
    xx, yy, xy = (float(np.einsum("ij,ij", a, b)) for a, b in ((dx, dx), (dy, dy), (dx, dy)))
    return xx >= yy, -math.tan(math.atan2(2 * xy, abs(xx - yy)) / 2)


def blur_from(variance: float, sigma: float) -> float:
    """An edge's blur together with the filter's, from the variance of its steps under the filter's Gaussian."""
    return sigma / math.sqrt(1 - min(0.99, max(0, variance / sigma**2)))
