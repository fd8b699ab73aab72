"""A round edge to a fraction of a pixel: its centre, its diameter and its form.

Rays from the centre are the scan lines. The form is a few harmonics, fitted with Tukey's biweight, so that dust, burrs
and chips stand out from it while an oval or lobed edge does not. The circle is the least-squares one of that form.
"""

import math
from dataclasses import dataclass, replace

import numpy as np

from flawlens.metrology import scan_lines
from flawlens.metrology.blur import RESOLVED, Filters, blur_from, push
from flawlens.metrology.circle_search import RoughCircle
from flawlens.metrology.edge_shape import LOPSIDED, MOST_ERROR, RIVAL
from flawlens.metrology.geometry import WHITE, NoReadingError, Point
from flawlens.metrology.rays import Rays, smoothed, waves
from flawlens.runtime.arrays import Array
from flawlens.runtime.jit import kernel
from flawlens.tables.statuses import ReadingStatus

_FIRST_RAYS = 128
_MOST_RAYS = 1536
_FEWEST_RAYS = 64
_FRAME_MARGIN = 3  # pixels that must lie beyond the edge
_MOST_DOUBT = 13  # pixels from the form, within which the edge is followed
_FLANK = 2  # rays
_RIDGE = 1e-9  # it keeps the equations solvable when no ray is left
_STEP_VARIANCE = 1 / 12  # that a difference over one pixel adds to the blur
_SMALLEST = 5  # blur radii, of a diameter
_NARROWING = (0.015, 0.04)  # pixels that a wide filter draws an edge: from where it narrows, to where it is narrowest
_MOST_CLIPPED = 0.25  # of the rays

_LEAST_SUPPORT = 0.7  # share of the rays
_LEAST_CUTOFF = 0.15  # pixels
_MOST_SCATTER = (0.6, 0.004)  # about the form: in pixels or as a share of the diameter, whichever is more
_MOST_OVALITY = (0.75, 0.015)  # of the form's radius, likewise

_MOST_MOTTLE = 0.07
_WAVES = 50  # a turn, of which the Gaussian filter of ISO 12181 keeps half
_CUTOFF_SIGMA = math.sqrt(math.log(2) / 2) / math.pi  # of that filter, in wavelengths
_CHIP_DEPTH = 2  # pixels
_DUST_SHARE = 0.015  # of the circumference: the widest bump that is taken for dust,
_DUST_WIDTHS = (8, 24)  # within these bounds in pixels


@dataclass(frozen=True, kw_only=True)
class Circle:
    centre: Point
    diameter: float
    is_round: bool  #: near enough to a circle to have one diameter
    glare: bool  #: its bright side is at the sensor's limit
    lopsided: bool
    mottle: float  #: how much the edge's steepness varies from place to place, as a share of it
    #: How far the edge lies outside the circle on each ray, clockwise from the right. NaN where it was not found.
    deviations: Array
    supporting: Array  #: the rays that count in the fit

    @property
    def left_out(self) -> Array:
        """The x and y of the edge on the other rays."""
        radii = self.diameter / 2 + np.nan_to_num(self.deviations)
        return np.asarray(self.centre + waves(len(radii))[:, 1:3] * radii[:, None])[~self.supporting]

    @property
    def is_chipped(self) -> bool:
        """Whether a stretch that is wider than dust lies far off the circle, or is missing."""
        is_far = ~self.supporting & ~(np.abs(self.deviations) < _CHIP_DEPTH)
        near = np.flatnonzero(~is_far)
        return bool(np.diff(near, append=near[0] + len(is_far)).max() > self._dust_rays + 1)

    @property
    def _dust_rays(self) -> int:
        rays = len(self.deviations)
        circumference = math.pi * self.diameter
        dust = float(np.clip(_DUST_SHARE * circumference, *_DUST_WIDTHS))
        return min(math.ceil(dust * rays / circumference), rays // 8)

    def profile(self) -> Array:
        """The deviations without dust, and with at most 50 waves a turn. NaN where more than dust hides the edge."""
        rays = len(self.deviations)
        cleaned = np.empty(rays)
        _without_dust(self.deviations, self._dust_rays, cleaned)
        return smoothed(cleaned, max(_CUTOFF_SIGMA * rays / _WAVES, 1))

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
    steps = Rays(levels, refined, _FIRST_RAYS).rises()
    if len(steps) < 2:
        return [refined]
    doubt = float(np.diff(steps).min()) / 2 - 1
    return [_refined(levels, replace(refined, radius=refined.radius + step, doubt=doubt)) for step in steps]


def _refined(levels: Array, rough: RoughCircle) -> RoughCircle:
    rays = Rays(levels, rough, _FIRST_RAYS)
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
    rays = Rays(levels, replace(refined, doubt=min(refined.doubt, _MOST_DOUBT)), count)

    breadth = rays.breadth()
    wall = rays.wall()
    columns = rays.nearest_edge(math.ceil(2 + breadth / 2))
    filters = Filters.of(breadth, room=min(radius, abs(wall.apart)))
    drawn, is_double = rays.shape(columns, filters)
    if is_double or len(rays.rises()) > 1:
        raise NoReadingError(ReadingStatus.SEVERAL_EDGES)
    sigma = filters.narrowed(drawn, _NARROWING)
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
    harmonics = waves(count)
    return Circle(
        centre=(float(centre[0] + form[1]), float(centre[1] + form[2])),
        diameter=float(diameter),
        is_round=bool(np.ptp(harmonics[:, 3:] @ form[3:]) <= _allowed(_MOST_OVALITY, diameter)),
        glare=_has_glare(levels, centre, radius + breadth if refined.dark else radius - breadth),
        lopsided=drawn > LOPSIDED,
        mottle=rays.mottle(columns),
        deviations=radii - harmonics[:, :3] @ form[:3],
        supporting=supporting,
    )


def _has_glare(levels: Array, centre: Point, radius: float) -> bool:
    """Whether much of a circle lies at the sensor's limit."""
    places = centre + radius * waves(_FEWEST_RAYS)[:, 1:3]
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


def _robust_form(radii: Array) -> tuple[Array, Array, float]:
    """The coefficients of the harmonics, which rays bear them out, and the scatter about them.

    The harmonics come in one by one, or they would bend into a chip before it is known as one. The last fit is by
    plain least squares, on the rays that are left.
    """
    found = np.isfinite(radii)
    if np.count_nonzero(found) < _LEAST_SUPPORT * len(radii):
        raise NoReadingError(ReadingStatus.RAGGED_EDGE)
    harmonics = waves(len(radii))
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
