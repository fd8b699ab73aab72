"""Each image's nearest lookalikes among many, however it is flipped or turned, without comparing all pairs."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from flawlens.runtime.arrays import Array

SIDE = 40  #: of a fingerprint

_WAVES = 14  # half waves across the picture in its finest outline, which a slight crop still leaves in phase
_TAPER = 0.35  # the outer share of the radius in which the picture fades, since crops and turns change the rim
_WHOLE = 1024  # a set up to this size is searched in full
_HOMES = 8  # cells of a larger one in which each image is kept
_BATCH = 1024  # rows that are compared at a time
_PLACES = (np.indices((SIDE, SIDE))[::-1].reshape(2, -1) + 0.5) * 2 / SIDE - 1  # x and y of a fingerprint's values
_ACROSS, _DOWN = np.array([pair for pair in np.ndindex(_WAVES, _WAVES) if 0 < math.hypot(*pair) < _WAVES]).T


def _turn(degrees: float) -> Array:
    cosine = math.cos(math.radians(degrees))
    sine = math.sin(math.radians(degrees))
    return np.array([[cosine, -sine, 0], [sine, cosine, 0], [0, 0, 1]])


#: Sets of views, as `registration` has them.
UPRIGHT = np.eye(3)[None]
FLIPS_AND_TURNS = np.array([_turn(90 * turns).round() * (mirror, 1, 1) for mirror in (1, -1) for turns in range(4)])
_SLIGHT = [*(np.diag([zoom, zoom, 1]) for zoom in (1, 0.92, 1.08)), *map(_turn, (-12, -6, 6, 12))]
EDITS = np.array([whole @ slight for slight in _SLIGHT for whole in FLIPS_AND_TURNS])  #: also cropped or tilted


class Lookalikes(NamedTuple):
    """A row for each image that was sought, with the most alike first. Where there are too few, `likeness` is -1."""

    image: Array
    likeness: Array  #: the correlation of their outlines
    view: Array  #: the place, among the views tried, of that which leads to the lookalike


def unit_length(rows: Array) -> Array:
    return np.asarray(rows / np.maximum(np.linalg.norm(rows, axis=-1, keepdims=True), 1e-6))


def nearest(sought: Array, among: Array, views: Array, most: int) -> Lookalikes:
    """For each fingerprint in `sought`, the `most` fingerprints of `among` that are most like one of its views."""
    outlines = _Outliner(UPRIGHT).outlines(among)
    weight = 1 / np.sqrt(np.square(outlines).mean(axis=0) + 1)  # so that what all pictures share does not decide
    index = _Cells(unit_length(outlines * weight))
    viewed = _Outliner(views)
    found = []
    at_once = max(_BATCH, len(among) // len(views))  # each batch opens every cell, so batches grow with the cells
    for batch in _batches(len(sought), at_once):
        seen = unit_length(viewed.outlines(sought[batch]) * weight)
        image, likeness = (values.reshape(-1, len(views) * most) for values in index.nearest(seen, most))
        found.append(_best_views(image, likeness, most))
    return Lookalikes(*map(np.concatenate, zip(*found, strict=True)))


def turned(fingerprint: Array, view: Array) -> Array:
    """The fingerprint as one of `FLIPS_AND_TURNS` shows it."""
    x, y = np.rint((view[:2, :2] @ _PLACES + 1) * SIDE / 2 - 0.5).astype(int)
    moved = np.empty_like(fingerprint)
    moved[y * SIDE + x] = fingerprint
    return moved


def _batches(size: int, at_once: int = _BATCH) -> Iterator[slice]:
    return (slice(start, start + at_once) for start in range(0, size, at_once))


class _Outliner:
    """A picture's outline is the strength of its slow cosine waves.

    A flip or a quarter turn only reorders them and changes their signs, so the views that differ by one share the work.
    """

    def __init__(self, views: Array) -> None:
        wholes = views.round()
        slights, slight_of = np.unique((wholes.transpose(0, 2, 1) @ views).round(6), axis=0, return_inverse=True)
        self.waves = np.hstack([_waves(slight) for slight in slights])
        transposed = np.lexsort([_ACROSS, _DOWN])
        orders = [np.arange(len(_ACROSS)) if whole[0, 0] else transposed for whole in wholes]
        self.columns = slight_of.reshape(-1, 1) * len(_ACROSS) + orders
        directions = wholes.sum(axis=2)
        self.signs = (directions[:, :1] ** _ACROSS * directions[:, 1:2] ** _DOWN).astype(np.float32)

    def outlines(self, fingerprints: Array) -> Array:
        """A row for each view of the first fingerprint, then for each of the second, and so on."""
        strengths = np.concatenate([fingerprints[batch] @ self.waves for batch in _batches(len(fingerprints))])
        of_views = strengths.take(self.columns, axis=1) * self.signs
        return np.asarray(of_views.reshape(-1, len(_ACROSS)))


def _waves(view: Array) -> Array:
    """Columns that turn a fingerprint into the outline of this view of it."""
    x, y = (view[:2, :2] @ _PLACES).astype(np.float32)
    fading = ((1.1 - np.hypot(x, y)) / _TAPER).clip(0, 1)
    frequencies = np.arange(_WAVES, dtype=np.float32) * np.pi / 2
    along_x = np.cos(np.outer(frequencies, x + 1)) * fading
    along_y = np.cos(np.outer(frequencies, y + 1))
    return np.asarray((along_x[_ACROSS] * along_y[_DOWN]).T)


class _Cells:
    """Outlines sorted into cells by k-means, so that a search opens only the cell that lies nearest."""

    def __init__(self, outlines: Array) -> None:
        self.outlines = outlines
        number = 1 if len(outlines) <= _WHOLE else math.isqrt(len(outlines))
        self.centres = outlines[np.random.default_rng(0).choice(len(outlines), number, replace=False)]
        for _ in range(3):
            sums = np.zeros_like(self.centres)
            np.add.at(sums, self._cells(outlines, 1)[:, 0], outlines)
            self.centres = unit_length(sums)
        homes = self._cells(outlines, _HOMES)
        self.members = [np.flatnonzero((homes == cell).any(axis=1)) for cell in range(number)]

    def _cells(self, outlines: Array, number: int) -> Array:
        return np.concatenate([_highest(outlines[batch] @ self.centres.T, number) for batch in _batches(len(outlines))])

    def nearest(self, outlines: Array, most: int) -> tuple[Array, Array]:
        """For each of these outlines, the `most` nearest in its cell and their likeness."""
        image = np.zeros((len(outlines), most), dtype=np.int64)
        likeness = np.full(image.shape, -1, dtype=np.float32)
        cells = self._cells(outlines, 1)[:, 0]
        for cell in np.unique(cells):
            members = self.members[cell]
            asking = np.flatnonzero(cells == cell)
            for batch in _batches(len(asking)):
                correlation = outlines[asking[batch]] @ self.outlines[members].T
                best = _highest(correlation, most)
                image[asking[batch], : best.shape[1]] = members[best]
                likeness[asking[batch], : best.shape[1]] = np.take_along_axis(correlation, best, axis=1)
        return image, likeness


def _highest(rows: Array, number: int) -> Array:
    """The places of each row's highest values, in any order."""
    if number >= rows.shape[1]:
        return np.broadcast_to(np.arange(rows.shape[1]), rows.shape)
    return rows.argmax(axis=1)[:, None] if number == 1 else np.argpartition(rows, -number, axis=1)[:, -number:]


def _best_views(image: Array, likeness: Array, most: int) -> Lookalikes:
    """Each row holds `most` lookalikes for one view after another. Keep the best of all, and each only once."""
    rows = np.arange(len(image))[:, None]
    order = np.lexsort([-likeness, image])
    repeated = np.diff(image[rows, order], prepend=-1) == 0
    once = np.where(repeated, -1, likeness[rows, order])
    best = np.argsort(-once, axis=1)[:, :most]
    return Lookalikes(image=image[rows, order[rows, best]], likeness=once[rows, best], view=order[rows, best] // most)
