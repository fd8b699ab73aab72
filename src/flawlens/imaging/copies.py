"""Telling a changed copy of a picture from another part under the same camera.

Laid over its original, a copy agrees in its fine detail, differs in no one spot, and shares something with it that
their other lookalikes lack. Another part may pass the first test, but fails one of the others.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import cv2
import numpy as np

from flawlens.imaging import decoding, lookalikes, registration
from flawlens.imaging.lookalikes import EDITS, FLIPS_AND_TURNS, UPRIGHT, Lookalikes, unit_length
from flawlens.imaging.registration import Fit
from flawlens.runtime.arrays import Array
from flawlens.runtime.parallel import each

_SIDE = 128
_CANDIDATES = 16  # whose fingerprints are laid over an image's
_TRIED = 8  # of those, whose thumbnails are
_RIVALS = 24  # lookalikes of an original, which show what such pictures have in common
_OWN_COPIES = 6  # the nearest of them may be copies too, and are passed over

# Correlations that a copy reaches.
_LEAST_OUTLINE = 0.4
_LEAST_COARSE = 0.45
_LEAST_DETAIL = 0.5
_LEAST_OWN = 0.6

_STANDS_OUT = 0.35  # of the distance to the last candidate
_LEAST_OVERLAP = 0.5
_SPOT_DEPTH = (0.12, 0.25)  # of the picture's range of brightness, where there is no noise and where there is much
_SPOT_OVER_NOISE = 12  # times the median difference


class Copy(NamedTuple):
    image: int  #: its place among those sought
    original: int
    likeness: float  #: the correlation of their fine detail
    view: Array  #: from the image to the original


@dataclass(frozen=True)
class Pictures:
    """A fingerprint for each picture, and its `thumbnail` on demand, since few pictures need one."""

    fingerprints: Array
    thumbnail: Callable[[int], Array]

    def coarse(self, image: int) -> Array:
        return np.asarray(self.fingerprints[image].reshape(lookalikes.SIDE, -1))


def thumbnail(pixels: Array) -> Array:
    """It is blurred as it shrinks. Otherwise sharp edges get steps, which any two parts in one place would share."""
    side = 4 * _SIDE
    grey = decoding.reduced(decoding.grey(pixels), max(1, min(pixels.shape[:2]) // side))
    shrinking = max(grey.shape) > side
    square = cv2.resize(grey, (side, side), interpolation=cv2.INTER_AREA if shrinking else cv2.INTER_LINEAR)
    return cv2.resize(cv2.blur(cv2.blur(square, (5, 5)), (5, 5)), (_SIDE, _SIDE), interpolation=cv2.INTER_AREA)


def find(sought: Pictures, among: Pictures, threads: int, *, quick: bool = False) -> list[Copy]:
    """Those of `sought` that are a copy of one of `among`: flipped, turned, resized, relit or slightly cropped.

    A `quick` search tries only the lookalikes that stand far out from an image's others.
    """
    candidates = lookalikes.nearest(sought.fingerprints, among.fingerprints, EDITS, _CANDIDATES)
    if quick:
        distance = 1 - candidates.likeness
        standing_out = distance < _STANDS_OUT * distance[:, -1:].clip(max=1)
        candidates = candidates._replace(likeness=np.where(standing_out, candidates.likeness, -1))
    search = _Search(sought, among, candidates)
    found = each(search.original_of, range(len(sought.fingerprints)), threads, "Finding copies")
    return [copy for copy in found if copy]


def is_copy(pictures: Pictures, image: int, other: int) -> bool:
    """For two that are known to be more alike than their lookalikes are."""
    fits = [registration.fit(pictures.coarse(image), pictures.coarse(other), view, 3) for view in FLIPS_AND_TURNS]
    picture = pictures.thumbnail(image)
    start = max(fits, key=lambda fit: fit.correlation).view
    view = registration.fit(_even(picture), _even(pictures.thumbnail(other)), start).view
    laid = registration.laid_over(pictures.thumbnail(other), view)
    return _likeness(picture, laid, registration.overlap(view, _SIDE)) > 0


@dataclass(frozen=True)
class _Search:
    sought: Pictures
    among: Pictures
    candidates: Lookalikes

    @cached_property
    def rivals(self) -> Lookalikes:
        return lookalikes.nearest(self.among.fingerprints, self.among.fingerprints, UPRIGHT, _RIVALS)

    def original_of(self, image: int) -> Copy | None:
        starts = self._coarse_fits(image)
        if not starts:
            return None
        picture = self.sought.thumbnail(image)
        even = _even(picture)
        fits = {other: registration.fit(even, _even(self.among.thumbnail(other)), start) for other, start in starts}
        original = max(fits, key=lambda other: fits[other].correlation)
        view = fits[original].view
        other = registration.laid_over(self.among.thumbnail(original), view)
        shared = registration.overlap(view, _SIDE)
        likeness = _likeness(picture, other, shared)
        if not likeness:
            return None
        rivals = self._rivals_over(other, original, view)
        if rivals and _own_likeness(picture, other, rivals, shared) < _LEAST_OWN:
            return None
        return Copy(image=image, original=original, likeness=likeness, view=view)

    def _coarse_fits(self, image: int) -> list[tuple[int, Array]]:
        """The likeliest originals, each with the view that leads to it."""
        fits: dict[int, Fit] = {}
        for other, likeness, view in zip(*(column[image].tolist() for column in self.candidates), strict=True):
            if likeness >= _LEAST_OUTLINE:
                fits[other] = registration.fit(self.sought.coarse(image), self.among.coarse(other), EDITS[view], 3)
        best = sorted(fits, key=lambda other: -fits[other].correlation)[:_TRIED]
        return [(other, fits[other].view) for other in best if fits[other].correlation >= _LEAST_COARSE]

    def _rivals_over(self, laid: Array, original: int, view: Array) -> list[Array]:
        """The original's lookalikes, laid over it where it lies under `view`."""
        found = self.rivals.image[original][self.rivals.likeness[original] > -1]
        detail = _detail(laid)
        rivals = []
        for rival in found[found != original][min(_OWN_COPIES, len(found) // 4) :]:
            coarse = registration.fit(self.among.coarse(original), self.among.coarse(rival), np.eye(3), 3)
            if coarse.correlation >= _LEAST_COARSE:
                picture = self.among.thumbnail(rival)
                fine = registration.fit(detail, _detail(picture), coarse.view @ view)
                rivals.append(registration.laid_over(picture, fine.view))
        return rivals


def _likeness(picture: Array, other: Array, shared: Array) -> float:
    """The correlation of their fine detail; 0 if that is too low for a copy, or if they differ in a spot."""
    if shared.mean() < _LEAST_OVERLAP:
        return 0.0
    likeness = _correlation(_even(picture)[shared], _even(other)[shared])
    if likeness < _LEAST_DETAIL:
        return 0.0
    differs = _has_spot(picture, other, shared) and _has_spot(other, picture, shared)  # one may have clipped highlights
    return 0.0 if differs else likeness


def _blurred(picture: Array, sigma: float) -> Array:
    return cv2.GaussianBlur(picture.astype(np.float32), (0, 0), sigma)


def _detail(picture: Array) -> Array:
    """Without the shading, and without the finest grain, which resizing and compression change."""
    return np.asarray(_blurred(picture, 1) - _blurred(picture, 3))


def _even(picture: Array) -> Array:
    """The detail at much the same strength everywhere, so that a few strong edges do not speak for the picture."""
    detail = _detail(picture)
    energy = np.square(detail)
    return np.asarray(detail / np.sqrt(_blurred(energy, 3) + 0.1 * energy.mean() + 0.01))


def _correlation(first: Array, second: Array) -> float:
    return float(unit_length(first) @ unit_length(second))


def _tones(picture: Array) -> list[Array]:
    """Pictures of which some sum is this one under any smooth change of brightness."""
    level = (picture - picture.mean()) / (picture.std() + 1e-6)
    return [level, level * level, level * level * level]


def _unexplained(pictures: list[Array], known: list[Array], shared: Array) -> Array:
    """What is left of each picture's detail after the best sum of the known ones."""
    details = np.array([_detail(picture)[shared] for picture in pictures], dtype=float)
    causes = unit_length(np.array([_detail(picture)[shared] for picture in known], dtype=float))
    weights = np.linalg.solve(causes @ causes.T + 1e-8 * np.eye(len(causes)), causes @ details.T)
    return np.asarray(details - weights.T @ causes)


def _has_spot(picture: Array, other: Array, shared: Array) -> bool:
    """Whether the picture shows something, such as a defect, that the other does not."""
    [difference] = _unexplained([picture], _tones(other), shared)
    darkest, brightest = np.percentile(picture[shared], (1, 99))
    faintest, plain = np.multiply(_SPOT_DEPTH, brightest - darkest)
    limit = np.clip(_SPOT_OVER_NOISE * np.median(np.abs(difference)), faintest, plain)
    return bool(np.abs(difference).max() > limit)


def _own_likeness(picture: Array, other: Array, rivals: list[Array], shared: Array) -> float:
    """The correlation of the two, apart from all that their rivals show and that light, focus or pose could do."""
    usual = np.mean(rivals, axis=0)
    down, across = np.gradient(usual)
    y, x = np.indices(usual.shape) - _SIDE / 2
    poses = [slope * place for slope in (across, down) for place in (1, x, y)]
    edges = [np.hypot(across, down), cv2.Laplacian(usual, cv2.CV_32F)]
    own, others_own = _unexplained([picture, other], [*rivals, *_tones(usual), *poses, *edges], shared)
    strength = np.hypot(own, others_own)
    limit = np.percentile(strength, 80) + 1e-6  # so that no one thing that both show, such as a hand, decides
    return _correlation(own / (strength + limit), others_own / (strength + limit))
