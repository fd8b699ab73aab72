"""Rays from a circle's centre as scan lines: the edge on each, and what their mean shows beside it."""

import math
from functools import cache
from typing import NamedTuple

import cv2
import numpy as np

from flawlens.metrology import scan_lines
from flawlens.metrology.blur import Filters
from flawlens.metrology.circle_search import RoughCircle
from flawlens.metrology.edge_shape import edge_shape
from flawlens.runtime.arrays import Array
from flawlens.runtime.jit import kernel

_LOBES = 3  # the highest harmonic of a form
_FILTER_ROOM = 8  # pixels beyond the search
_WALL_HEIGHT = 0.4  # of the edge's; the halo of a sharpened image is lower
_STEP_HEIGHT = 0.3  # of the steepest rise, from which another is an edge of its own
_DIP = 0.8  # of the lower of two rises
_CLEAN = 0.15  # pixels from the usual place, within which no dust has moved an edge
_SAMPLED = 400  # rays, at most
_MOTTLE_SHARE = 0.6  # of the rays; dust and chips touch fewer than the rest


class Wall(NamedTuple):
    """Another edge beside the one that is measured, as a thin ring has."""

    apart: float = 1e9  #: pixels outward
    height: float = 0.0  #: as a share of the measured one's, and above 0 if it is of the opposite sign


class Rays:
    """A band along a form, unrolled so that its rows are rays, and signed so that the edge is a rise."""

    def __init__(self, levels: Array, about: RoughCircle, count: int) -> None:
        harmonics = waves(count)
        form = np.array([about.radius, 0, 0, *about.lobes])
        self.reach = math.ceil(about.doubt + 1)  #: how far from the form the edge is looked for
        self.middle = self.reach + _FILTER_ROOM  #: the step that lies on the form
        self.starts = harmonics[:, : len(form)] @ form - self.middle  #: the radius of each ray's first step
        self.steps = np.empty((count, 2 * self.middle + 1), np.float32)
        _sample_steps(levels, about.x, about.y, harmonics, self.starts, 1.0 if about.dark else -1.0, self.steps)
        self.gradient = cv2.GaussianBlur(self.steps, (7, 1), 1.0, borderType=cv2.BORDER_CONSTANT)
        self.profile = cv2.reduce(self.gradient, 0, cv2.REDUCE_AVG)[0]

    def steepest(self, reach: int) -> Array:
        return scan_lines.rough_places(self.gradient, float(self.middle), 0.0, 1.0, reach)

    def nearest_edge(self, near: int) -> Array:
        """On each ray, the steepest column near the form, unless one further off is over twice as steep."""
        rows = np.arange(len(self.steps))
        close = self.steepest(min(near, self.reach))
        distant = self.steepest(self.reach)
        return np.where(2 * self.gradient[rows, close] > self.gradient[rows, distant], close, distant)

    def rises(self) -> list[int]:
        """How far from the form the edges lie that are far enough apart to be followed each alone."""
        profile = self.profile
        found: list[int] = []
        for column in _peaks(profile, _STEP_HEIGHT * profile[_FILTER_ROOM:-_FILTER_ROOM].max()):
            if abs(column - self.middle) > self.reach:
                continue
            last = found[-1] if found else column
            if not found or profile[last:column].min() < _DIP * profile[[last, column]].min():
                found.append(column)
        return [column - self.middle for column in found]

    def breadth(self) -> int:
        """The pixels for which the mean of the rays is at over half its height."""
        return scan_lines.summit(self.profile, 1.0, self.middle, self.middle + 1)[3]

    def wall(self) -> Wall:
        """The nearest other edge that is high enough to matter."""
        top = float(self.profile[self.middle])
        beyond = self.breadth() / 2
        others = [
            column for column in _peaks(np.abs(self.profile), _WALL_HEIGHT * top) if abs(column - self.middle) > beyond
        ]
        if not others or top <= 0:
            return Wall()
        column = min(others, key=lambda column: abs(column - self.middle))
        before, peak, after = self.profile[column - 1 : column + 2].tolist()
        return Wall(column - self.middle + 0.5 * (before - after) / (before - 2 * peak + after), -peak / top)

    def radii(self, columns: Array, sigma: float) -> Array:
        """Of the edge on each ray, or NaN."""
        places, shows_edge = scan_lines.fine_places(self.steps, columns, 1.0, sigma)
        return np.where(shows_edge, self.starts + places, np.nan)

    def shape(self, columns: Array, filters: Filters) -> tuple[float, bool]:
        """How far the wide filter draws the edge, and whether it is two edges."""
        some = slice(None, None, len(columns) // _SAMPLED + 1)
        steps = np.ascontiguousarray(self.steps[some])
        places, shows_edge = scan_lines.fine_places(steps, np.ascontiguousarray(columns[some]), 1.0, filters.wide)
        weights = np.empty(len(places))
        scan_lines.biweights(np.abs(places - scan_lines.median(places.copy())), _CLEAN, weights)
        return edge_shape(steps, places, shows_edge & (weights > 0), 1.0, *filters, _STEP_HEIGHT)

    def mottle(self, columns: Array) -> float:
        """Against its neighbourhood, so that uneven light does not count."""
        steepness = self.gradient[np.arange(len(columns)), columns]
        local = smoothed(steepness, 2) / np.maximum(smoothed(steepness, len(columns) / 24), 1e-9)
        return float(np.quantile(np.abs(local - 1), _MOTTLE_SHARE))

    def variance(self, columns: Array, radii: Array, supporting: Array, sigma: float) -> float:
        """Of the steps about the edge, under the filter."""
        return scan_lines.step_variance(self.steps, columns, radii - self.starts, supporting, sigma)


def _peaks(values: Array, least: float) -> list[int]:
    inner = values[1:-1]
    return list((np.flatnonzero((inner > values[:-2]) & (inner >= values[2:]) & (inner > least)) + 1).tolist())


@cache
def waves(rays: int) -> Array:
    """For each ray: 1, and the cosine and sine of its angle, of twice its angle, and so on."""
    angles = np.arange(rays) * 2 * math.pi / rays
    waves = [wave(lobes * angles) for lobes in range(1, _LOBES + 1) for wave in (np.cos, np.sin)]
    return np.column_stack([np.ones(rays), *waves])


def smoothed(values: Array, sigma: float) -> Array:
    """By a Gaussian, round the circle."""
    reach = math.ceil(3 * sigma)
    weights = np.exp(-0.5 * (np.arange(-reach, reach + 1) / sigma) ** 2)
    return np.convolve(np.concatenate([values[-reach:], values, values[:reach]]), weights / weights.sum(), "valid")


@kernel
def _sample_steps(levels: Array, x: float, y: float, harmonics: Array, starts: Array, sign: float, out: Array) -> None:
    """The differences of levels a pixel apart along each ray. Beyond the frame, its border repeats."""
    height, width = levels.shape
    for ray in range(len(out)):
        before = 0.0
        for step in range(-1, out.shape[1]):
            radius = max(starts[ray] + step + 0.5, 0.0)
            across = min(max(x - 0.5 + radius * harmonics[ray, 1], 0.0), width - 1.001)
            down = min(max(y - 0.5 + radius * harmonics[ray, 2], 0.0), height - 1.001)
            column = int(across)
            row = int(down)
            right = across - column
            upper = levels[row, column] * (1 - right) + levels[row, column + 1] * right
            lower = levels[row + 1, column] * (1 - right) + levels[row + 1, column + 1] * right
            level = upper + (lower - upper) * (down - row)
            if step >= 0:
                out[ray, step] = sign * (level - before)
            before = level
