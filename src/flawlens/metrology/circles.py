"""A round edge to a fraction of a pixel: its centre, its diameter and its form.

Rays from the centre are the scan lines. The form is a few harmonics, fitted with Tukey's biweight, so that dust, burrs
and chips stand out from it while an oval or lobed edge does not. The circle is the least-squares one of that form.
"""

import math
from dataclasses import dataclass, replace
from functools import cache
from typing import NamedTuple

import cv2
import numpy as np

from flawlens.metrology import scan_lines
from flawlens.metrology.box_scan import MOST_ERROR, RESOLVED, RIVAL, blur_from, filter_sigma, push
from flawlens.metrology.circle_search import RoughCircle
from flawlens.metrology.geometry import WHITE, NoReadingError, Point
from flawlens.runtime.arrays import Array
from flawlens.runtime.jit import kernel
from flawlens.tables.statuses import ReadingStatus

_FIRST_RAYS = 128
_MOST_RAYS = 1536
_FEWEST_RAYS = 64
_LOBES = 3  # the highest harmonic of the form
_FRAME_MARGIN = 3  # pixels that must lie beyond the edge
_MOST_DOUBT = 13  # pixels from the form, within which the edge is followed
_FILTER_ROOM = 8  # pixels beyond that
_FLANK = 2  # rays
_RIDGE = 1e-9  # it keeps the equations solvable when no ray is left
_STEP_VARIANCE = 1 / 12  # that a difference over one pixel adds to the blur
_SMALLEST = 5  # blur radii, of a diameter
_WALL_HEIGHT = 0.4  # of the edge's; the halo of a sharpened image is lower
_STEP_HEIGHT = 0.3  # of the steepest rise, from which another is an edge of its own
_DIP = 0.8  # of the lower of two rises
_MOST_CLIPPED = 0.25  # of the rays

_LEAST_SUPPORT = 0.7  # share of the rays
_LEAST_CUTOFF = 0.15  # pixels
_MOST_SCATTER = (0.6, 0.004)  # about the form: in pixels or as a share of the diameter, whichever is more
_MOST_OVALITY = (0.75, 0.015)  # of the form's radius, likewise

_MOTTLE_SHARE = 0.6  # of the rays; dust and chips touch fewer than the rest
_MOST_MOTTLE = 0.07
_WAVES = 50  # a turn, of which the Gaussian filter of ISO 12181 keeps half
_CUTOFF_SIGMA = math.sqrt(math.log(2) / 2) / math.pi  # of that filter, in wavelengths
_DUST_SHARE = 0.015  # of the circumference: the widest bump that is taken for dust,
_DUST_WIDTHS = (8, 24)  # within these bounds in pixels


@dataclass(frozen=True, kw_only=True)
class Circle:
    centre: Point
    diameter: float
    is_round: bool  #: near enough to a circle to have one diameter
    glare: bool  #: its bright side is at the sensor's limit
    mottle: float  #: how much the edge's steepness varies from place to place, as a share of it
    #: How far the edge lies outside the circle on each ray, clockwise from the right. NaN where it was not found.
    deviations: Array
    supporting: Array  #: the rays that count in the fit

    @property
    def left_out(self) -> Array:
        """The x and y of the edge on the other rays."""
        radii = self.diameter / 2 + np.nan_to_num(self.deviations)
        return np.asarray(self.centre + _harmonics(len(radii))[:, 1:3] * radii[:, None])[~self.supporting]

    def profile(self) -> Array:
        """The deviations without dust, and with at most 50 waves a turn. NaN where more than dust hides the edge."""
        rays = len(self.deviations)
        circumference = math.pi * self.diameter
        dust = float(np.clip(_DUST_SHARE * circumference, *_DUST_WIDTHS))
        reach = min(math.ceil(dust * rays / circumference), rays // 8)
        cleaned = np.empty(rays)
        _without_dust(self.deviations, reach, cleaned)
        return _smoothed(cleaned, max(_CUTOFF_SIGMA * rays / _WAVES, 1))

    def roundness(self) -> float:
        """From the profile's highest peak to its deepest valley."""
        if self.mottle > _MOST_MOTTLE:  # texture that reaches the edge would pass for chips
            raise NoReadingError(ReadingStatus.TOO_NOISY)
        profile = self.profile()
        if np.isnan(profile).any():
            raise NoReadingError(ReadingStatus.BROKEN_EDGE)
        return float(np.ptp(profile))


def refine(levels: Array, rough: RoughCircle) -> list[RoughCircle]:
    """A rough circle to a tenth of a pixel, from a few rays. A chamfer or a step turns out to be several."""
    _require_in_frame(levels, (rough.x, rough.y), rough.radius - rough.doubt / 2)
    refined = _refined(levels, rough)
    steps = _Rays(levels, refined, _FIRST_RAYS).rises()
    if len(steps) < 2:
        return [refined]
    doubt = float(np.diff(steps).min()) / 2 - 1
    return [_refined(levels, replace(refined, radius=refined.radius + step, doubt=doubt)) for step in steps]


def _refined(levels: Array, rough: RoughCircle) -> RoughCircle:
    rays = _Rays(levels, rough, _FIRST_RAYS)
    form, supporting, scatter = _robust_form(rays.radii(rays.steepest(rays.reach), sigma=1.5))
    if scatter > _MOST_SCATTER[0] or supporting.mean() < _LEAST_SUPPORT:
        # The rays may have chosen among two edges, which a wide filter sees as one.
        on_the_form = np.full(_FIRST_RAYS, rays.middle)
        form, supporting, scatter = _robust_form(rays.radii(on_the_form, sigma=rays.reach / 2 + 1))
    radius, dx, dy, *lobes = form.tolist()
    if supporting.mean() < _LEAST_SUPPORT or scatter > rays.reach or abs(radius - rough.radius) > rays.reach:
        raise NoReadingError(ReadingStatus.RAGGED_EDGE)
    return replace(rough, x=rough.x + dx, y=rough.y + dy, radius=radius, lobes=tuple(lobes))


def trace(levels: Array, refined: RoughCircle) -> Circle:
    """On a ray for each pixel of the circumference."""
    centre = (refined.x, refined.y)
    radius = refined.radius
    _require_in_frame(levels, centre, radius + _FRAME_MARGIN)
    count = min(_FEWEST_RAYS * math.ceil(2 * math.pi * radius / _FEWEST_RAYS), _MOST_RAYS)
    rays = _Rays(levels, replace(refined, doubt=min(refined.doubt, _MOST_DOUBT)), count)

    if len(rays.rises()) > 1:
        raise NoReadingError(ReadingStatus.SEVERAL_EDGES)
    breadth = rays.breadth()
    wall = rays.wall()
    glare = _has_glare(levels, centre, radius + breadth if refined.dark else radius - breadth)
    # Clipping makes an edge lopsided, and a wide filter then draws its peak toward the dark side.
    sigma = max(1.0, min(breadth / 5 if glare else filter_sigma(breadth), radius / 6, abs(wall.apart) / 6))
    columns = rays.nearest_edge(math.ceil(2 + breadth / 2))
    radii = rays.radii(columns, sigma)
    form, supporting, scatter = _robust_form(radii)
    if supporting.mean() < _LEAST_SUPPORT or scatter > _allowed(_MOST_SCATTER, 2 * form[0]):
        raise NoReadingError(ReadingStatus.RAGGED_EDGE)
    if 2 * scatter / math.sqrt(supporting.sum()) > MOST_ERROR:
        raise NoReadingError(ReadingStatus.TOO_NOISY)

    blur = blur_from(rays.variance(columns, radii, supporting, sigma), sigma)
    is_a_line = abs(wall.height) > RIVAL and abs(wall.apart) < RESOLVED * blur
    if is_a_line or 2 * form[0] < _SMALLEST * blur:
        raise NoReadingError(ReadingStatus.TOO_NARROW)
    lens_variance = max(0, blur**2 - sigma**2 - _STEP_VARIANCE)
    drawn_in = lens_variance / (2 * form[0])  # blur moves a curved edge toward its centre
    diameter = 2 * (form[0] + drawn_in + wall.height * push(wall.apart, blur))
    harmonics = _harmonics(count)
    return Circle(
        centre=(float(centre[0] + form[1]), float(centre[1] + form[2])),
        diameter=float(diameter),
        is_round=bool(np.ptp(harmonics[:, 3:] @ form[3:]) <= _allowed(_MOST_OVALITY, diameter)),
        glare=glare,
        mottle=rays.mottle(columns),
        deviations=radii - harmonics[:, :3] @ form[:3],
        supporting=supporting,
    )


def _has_glare(levels: Array, centre: Point, radius: float) -> bool:
    """Whether much of a circle lies at the sensor's limit."""
    places = centre + radius * _harmonics(_FEWEST_RAYS)[:, 1:3]
    columns, rows = np.clip(places, 0, np.subtract(levels.shape[::-1], 1)).astype(int).T
    return bool(np.count_nonzero(levels[rows, columns] >= WHITE) > _MOST_CLIPPED * _FEWEST_RAYS)


def _allowed(limit: tuple[float, float], diameter: float) -> float:
    pixels, share = limit
    return max(pixels, share * diameter)


def _require_in_frame(levels: Array, centre: Point, radius: float) -> None:
    height, width = levels.shape
    x, y = centre
    if min(x, y, width - x, height - y) < radius:
        raise NoReadingError(ReadingStatus.OUTSIDE_IMAGE)


class _Wall(NamedTuple):
    """Another edge beside the one that is measured, as a thin ring has."""

    apart: float = 1e9  #: pixels outward
    height: float = 0.0  #: as a share of the measured one's, and above 0 if it is of the opposite sign


class _Rays:
    """A band along a form, unrolled so that its rows are rays, and signed so that the edge is a rise."""

    def __init__(self, levels: Array, about: RoughCircle, count: int) -> None:
        harmonics = _harmonics(count)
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
        """How far from the form the mean of the rays has its peaks, with a clear dip between them."""
        searched = self.profile[_FILTER_ROOM:-_FILTER_ROOM]
        found: list[int] = []
        for column in _peaks(self.profile, _STEP_HEIGHT * searched.max()):
            if abs(column - self.middle) > self.reach:
                continue
            last = found[-1] if found else column
            if not found or self.profile[last:column].min() < _DIP * self.profile[[last, column]].min():
                found.append(column)
        return [column - self.middle for column in found]

    def breadth(self) -> int:
        """The pixels for which the mean of the rays is at over half its height."""
        return scan_lines.summit(self.profile, 1.0, self.middle, self.middle + 1)[3]

    def wall(self) -> _Wall:
        """The nearest other edge that is high enough to matter."""
        top = float(self.profile[self.middle])
        beyond = self.breadth() / 2
        others = [
            column for column in _peaks(np.abs(self.profile), _WALL_HEIGHT * top) if abs(column - self.middle) > beyond
        ]
        if not others or top <= 0:
            return _Wall()
        column = min(others, key=lambda column: abs(column - self.middle))
        before, peak, after = self.profile[column - 1 : column + 2].tolist()
        return _Wall(column - self.middle + 0.5 * (before - after) / (before - 2 * peak + after), -peak / top)

    def radii(self, columns: Array, sigma: float) -> Array:
        """Of the edge on each ray, or NaN."""
        places, shows_edge = scan_lines.fine_places(self.steps, columns, 1.0, sigma)
        return np.where(shows_edge, self.starts + places, np.nan)

    def mottle(self, columns: Array) -> float:
        """Against its neighbourhood, so that uneven light does not count."""
        steepness = self.gradient[np.arange(len(columns)), columns]
        local = _smoothed(steepness, 2) / np.maximum(_smoothed(steepness, len(columns) / 24), 1e-9)
        return float(np.quantile(np.abs(local - 1), _MOTTLE_SHARE))

    def variance(self, columns: Array, radii: Array, supporting: Array, sigma: float) -> float:
        """Of the steps about the edge, under the filter."""
        return scan_lines.step_variance(self.steps, columns, radii - self.starts, supporting, sigma)


def _peaks(values: Array, least: float) -> list[int]:
    inner = values[1:-1]
    return list((np.flatnonzero((inner > values[:-2]) & (inner >= values[2:]) & (inner > least)) + 1).tolist())


@cache
def _harmonics(rays: int) -> Array:
    """For each ray: 1, and the cosine and sine of its angle, of twice its angle, and so on."""
    angles = np.arange(rays) * 2 * math.pi / rays
    waves = [wave(lobes * angles) for lobes in range(1, _LOBES + 1) for wave in (np.cos, np.sin)]
    return np.column_stack([np.ones(rays), *waves])


def _robust_form(radii: Array) -> tuple[Array, Array, float]:
    """The coefficients of the harmonics, which rays bear them out, and the scatter about them.

    The harmonics come in one by one, or they would bend into a chip before it is known as one. The last fit is by
    plain least squares, on the rays that are left.
    """
    found = np.isfinite(radii)
    if np.count_nonzero(found) < _LEAST_SUPPORT * len(radii):
        raise NoReadingError(ReadingStatus.RAGGED_EDGE)
    harmonics = _harmonics(len(radii))
    radii = np.where(found, radii, 0)
    unseen = np.where(found, 0, np.inf)
    form = np.zeros(harmonics.shape[1])
    form[0] = scan_lines.median(radii[found])
    weights = np.empty(len(radii))
    for terms, is_last in ((3, False), (3, False), (5, False), (7, False), (7, True)):
        scatter = scan_lines.biweights(np.abs(radii - harmonics @ form) + unseen, _LEAST_CUTOFF, weights)
        supporting = weights > 0
        _drop_flanks(supporting, weights)
        weighted = harmonics[:, :terms].T * (weights > 0 if is_last else weights)
        form[:terms] = np.linalg.solve(weighted @ harmonics[:, :terms] + _RIDGE * np.eye(terms), weighted @ radii)
    return form, supporting, scatter


@kernel
def _drop_flanks(supporting: Array, weights: Array) -> None:
    """Blur spreads a burr to the rays beside it, by too little to stand out there, and always to one side."""
    rays = len(weights)
    for ray in range(rays):
        if not (supporting[ray] or supporting[ray - 1]):
            for other in range(ray - 1 - _FLANK, ray + 1 + _FLANK):
                weights[other % rays] = 0


def _smoothed(values: Array, sigma: float) -> Array:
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


@kernel
def _without_dust(deviations: Array, reach: int, cleaned: Array) -> None:
    """A running median, which removes a bump of up to `reach` rays. NaN where more than that many show no edge."""
    rays = len(deviations)
    window = np.empty(2 * reach + 1)
    for ray in range(rays):
        found = 0
        for other in range(ray - reach, ray + reach + 1):
            value = deviations[other if other < rays else other - rays]
            if not math.isnan(value):
                window[found] = value
                found += 1
        cleaned[ray] = scan_lines.median(window[:found]) if found > reach else math.nan
