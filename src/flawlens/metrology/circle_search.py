"""Finding every round edge of about a given size, roughly. Each edge point votes for the centres along its normal."""

import math
from dataclasses import dataclass

import cv2
import numpy as np

from flawlens.metrology import edge_points
from flawlens.metrology.edge_points import EdgePoints
from flawlens.runtime.arrays import Array
from flawlens.runtime.jit import kernel

SIZE_RANGE = 1.3  #: a circle may be this many times larger or smaller than was stated

_REDUCED_DIAMETER = 48  # pixels, at least
_MOST_CENTRES = 60
_LEAST_VOTES = 0.25  # per pixel of the smallest circumference, about one centre
_FACING = 0.94  # the cosine of 20 degrees, between a point's normal and its radius
_SECTORS = 32
_LEAST_COVER = 0.6  # of the sectors that lie in the image,
_LEAST_SEEN = 0.3  # and of all
_HALO_WIDTH = 5  # reduced pixels beside an edge, in which sharpening and JPEG leave faint copies of it
_HALO_STRENGTH = 0.4


@dataclass(frozen=True, kw_only=True)
class RoughCircle:
    """In the image's pixels."""

    x: float
    y: float
    radius: float
    dark: bool  #: darker inside than outside
    strength: float  #: its mean gradient, all round
    doubt: float  #: how far its edge may lie from this circle
    lobes: tuple[float, ...] = ()  #: the harmonics of its form from the second on, once it is refined

    def apart(self, other: "RoughCircle") -> float:
        return math.hypot(self.x - other.x, self.y - other.y)


def find(levels: Array, diameter: float) -> list[RoughCircle]:
    """The strongest first. Some may be cut by the frame."""
    scale = edge_points.scale_for(diameter, _REDUCED_DIAMETER)
    if min(levels.shape) < 8 * scale:
        return []
    points = edge_points.find(levels, scale)
    least = diameter / 2 / scale / SIZE_RANGE
    most = diameter / 2 / scale * SIZE_RANGE
    circles = [
        circle
        for centre in _centres(points, least, most)
        for circle in _circles_about(centre, points, (least, most), scale)
    ]
    distinct: list[RoughCircle] = []
    for circle in sorted(circles, key=lambda circle: -circle.strength):
        if not any(_is_copy(circle, stronger, scale) for stronger in distinct):
            distinct.append(circle)
    return distinct


def _is_copy(circle: RoughCircle, stronger: RoughCircle, scale: int) -> bool:
    distance = circle.apart(stronger) + abs(circle.radius - stronger.radius)
    if circle.strength < _HALO_STRENGTH * stronger.strength:
        return distance < _HALO_WIDTH * scale
    return circle.dark == stronger.dark and distance < stronger.doubt


def _centres(points: EdgePoints, least: float, most: float) -> Array:
    """The peaks of the votes."""
    votes: Array = np.zeros(points.shape, np.float32)
    _vote(points.places, points.normals, least, most, votes)
    side = 2 * round(least / 16) + 3
    votes = cv2.boxFilter(votes, -1, (side, side), normalize=False) / side
    peaks = votes >= cv2.dilate(votes, np.ones((2 * side + 1, 2 * side + 1), np.uint8))
    ys, xs = np.nonzero(peaks & (votes > _LEAST_VOTES * 2 * math.pi * least))
    best = np.argsort(-votes[ys, xs], kind="stable")[:_MOST_CENTRES]
    return np.column_stack([xs[best], ys[best]]) + 0.5


@kernel
def _vote(places: Array, normals: Array, least: float, most: float, votes: Array) -> None:
    height, width = votes.shape
    for point in range(len(places)):
        for radius in range(int(least), int(most) + 2):
            for reach in (radius, -radius):
                x = places[point, 0] + reach * normals[point, 0]
                y = places[point, 1] + reach * normals[point, 1]
                if 0 <= x < width and 0 <= y < height:
                    votes[int(y), int(x)] += 1


def _circles_about(centre: Array, points: EdgePoints, radii: tuple[float, float], scale: int) -> list[RoughCircle]:
    """Those that the points facing one centre form, for each shade."""
    least, most = radii
    offsets = points.places - centre
    distances = np.sqrt(np.einsum("ij,ij->i", offsets, offsets))
    outward = np.einsum("ij,ij->i", offsets, points.normals)
    circles = []
    for sign in (1, -1):
        facing = np.flatnonzero((sign * outward > _FACING * distances) & (distances < most + 3))
        counts = np.convolve(np.bincount(distances[facing].astype(int), minlength=int(most) + 5), (1, 2, 1), "same")
        for ring in range(max(1, int(least) - 1), int(most) + 2):
            is_peak = counts[ring - 1] < counts[ring] >= counts[ring + 1]
            if not is_peak or counts[ring] < _LEAST_SEEN * 2 * math.pi * ring:
                continue
            circle = _fitted(points.where(facing), centre, ring + 0.5, scale, dark=sign > 0)
            if circle and least <= circle.radius / scale <= most:
                circles.append(circle)
    return circles


def _fitted(points: EdgePoints, centre: Array, radius: float, scale: int, *, dark: bool) -> RoughCircle | None:
    """The circle through the points near a first guess, if they go far enough round it."""
    band = 1 + 0.03 * radius
    for reach in (band + 1, band):
        offsets = points.places - centre
        distances = np.hypot(*offsets.T)
        near = np.abs(distances - radius) < reach
        if np.count_nonzero(near) < _SECTORS * _LEAST_SEEN:
            return None
        design = np.column_stack([offsets[near] / distances[near, None], np.ones(np.count_nonzero(near))])
        *shift, radius = np.linalg.lstsq(design, distances[near], rcond=None)[0]
        centre = centre + shift

    sectors = min(_SECTORS, math.ceil(math.pi * abs(radius)))
    turns = np.arctan2(design[:, 1], design[:, 0]) / (2 * math.pi)
    covered = len(np.unique(np.rint(turns * sectors) % sectors))
    angles = np.arange(sectors) * 2 * math.pi / sectors
    rim = centre + radius * np.column_stack([np.cos(angles), np.sin(angles)])
    visible = np.count_nonzero(((rim > 0) & (rim < points.shape[::-1])).all(axis=1))
    if covered < max(_LEAST_COVER * visible, _LEAST_SEEN * sectors):
        return None
    return RoughCircle(
        x=float(centre[0] * scale),
        y=float(centre[1] * scale),
        radius=float(radius * scale),
        dark=dark,
        strength=float(points.strengths[near].mean()) * covered / sectors,
        doubt=float((band + 1) * scale),
    )
