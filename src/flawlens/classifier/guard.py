"""The guard: how unlike the images that an inspector was made from a frame is, and how unlike is too much."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import PurePosixPath
from typing import Self

import numpy as np

from flawlens.models.graph import Builder
from flawlens.runtime.arrays import Array, renumbered

FEWEST_IMAGES = 10

_BLOCKS = 10
_FEWEST_GROUPS = 3
_MOST_ROWS = 5000  # that a distance is fitted on
_GOOD_KEPT = 0.99  # the share of good images from new groups that stays within the limit
_BAD_KEPT = 0.9
_SHRINKAGE = 0.03  # added to the correlations' diagonal
_DIRECTIONS = 128  # in which the images may vary by more than the shrinkage; a third, of many

# Floors, so that a channel which hardly varied in these images cannot raise the alarm alone.
_LEAST_VARIANCE = 1e-3  # of the layer's usual variance within an image
_ROUNDING = 1e-5  # of its mean square: a variance under this is the error of float32
_LEAST_SPREAD = 0.2  # between images, of that of the layer's usual channel
_LEAST_LOG_SPREAD = 0.02
_TINY = 1e-12


@dataclass(frozen=True, kw_only=True)
class Guard:
    """A Mahalanobis distance on each channel's mean and log variance, as a multiple of its limit."""

    floor: Array  #: added to each channel's variance
    centre: Array
    spread: Array
    #: Scaled so that the squares of a standardised row along these are what its length overstates.
    directions: Array
    limit: float = 1.0

    @classmethod
    def fit(cls, moments: Array, layer: Array) -> Self:
        """`moments` has each image's means and mean squares, and `layer` each channel's layer."""
        moments = moments[:: len(moments) // _MOST_ROWS + 1].astype(np.float64)
        floor = _LEAST_VARIANCE * _of_layer(np.median(_variances(moments), axis=0), layer)
        floor += _ROUNDING * _of_layer(moments[:, 1].mean(axis=0), layer) + _TINY
        rows = _rows(moments, floor)
        of_means, of_logs = np.split(rows.std(axis=0), 2)
        least_of_means = np.maximum(_LEAST_SPREAD * _of_layer(of_means, layer), np.sqrt(floor) * _LEAST_SPREAD)
        spread = np.concatenate([np.maximum(of_means, least_of_means), np.maximum(of_logs, _LEAST_LOG_SPREAD)])

        standard = (rows - rows.mean(axis=0)) / spread
        variances, axes = np.linalg.eigh(standard.T @ standard / len(rows))
        kept = max(_DIRECTIONS, len(variances) // 3)
        variances = variances[-kept:].clip(0)
        directions = axes[:, -kept:] * np.sqrt(variances / (variances + _SHRINKAGE))
        return cls(floor=floor, centre=rows.mean(axis=0), spread=spread, directions=directions)

    def novelty(self, moments: Array) -> Array:
        standard = (_rows(moments.astype(np.float64), self.floor) - self.centre) / self.spread
        squared = np.sum(standard**2, axis=1) - np.sum((standard @ self.directions) ** 2, axis=1)
        return np.asarray(np.sqrt(squared.clip(0)) / self.limit)

    def nodes(self, g: Builder, moments: str) -> str:
        """Add the nodes that compute `novelty`."""
        means, squares = g.node("Split", [g.Flatten(moments)], outputs=2, axis=1, num_outputs=2)
        variances = g.Relu(g.Sub(squares, g.Mul(means, means)))
        rows = g.Concat(means, g.Log(g.Add(variances, np.float32(self.floor))), axis=1)
        standard = g.Div(g.Sub(rows, np.float32(self.centre)), np.float32(self.spread * self.limit))
        along = g.MatMul(standard, np.float32(self.directions))
        squared = g.Sub(g.ReduceSumSquare(standard, [1], keepdims=0), g.ReduceSumSquare(along, [1], keepdims=0))
        return g.Sqrt(g.Abs(squared))


@dataclass(frozen=True, kw_only=True)
class TunedGuard:
    guard: Guard
    held_out: Array  #: each image's novelty under a guard that was fitted and limited on other groups


def tune(moments: Array, layer: Array, *, names: Sequence[str], group: Array, bad: Array) -> TunedGuard:
    """Fit a guard on these images. Its limit comes from their distances when their groups are left out."""
    block = _blocks(names, group)
    distance = np.zeros(len(moments))
    for number in np.unique(block):
        inside = block == number
        distance[inside] = Guard.fit(moments[~inside], layer).novelty(moments[inside])
    held_out = np.zeros(len(moments))
    for number in np.unique(block):
        inside = block == number
        held_out[inside] = distance[inside] / _limit(distance[~inside], bad[~inside])
    return TunedGuard(guard=replace(Guard.fit(moments, layer), limit=_limit(distance, bad)), held_out=held_out)


def _variances(moments: Array) -> Array:
    return np.asarray(moments[:, 1] - moments[:, 0] ** 2).clip(0)


def _rows(moments: Array, floor: Array) -> Array:
    return np.hstack([moments[:, 0], np.log(_variances(moments) + floor)])


def _of_layer(values: Array, layer: Array) -> Array:
    """For each channel, the mean of these values over its layer."""
    return np.asarray(np.bincount(layer, values) / np.bincount(layer))[layer]


def _blocks(names: Sequence[str], group: Array) -> Array:
    """Runs of whole groups, in the order of their files' names.

    Neighbours in that order tend to share a part or an hour, also where nobody has named the groups.
    """
    order = np.argsort([PurePosixPath(name).name for name in names], kind="stable")
    if len(np.unique(group)) < _FEWEST_GROUPS:
        group = np.arange(len(group))
    group = renumbered(group)
    _, first_place = np.unique(group[order], return_index=True)
    rank = np.argsort(np.argsort(first_place))
    return np.asarray(rank * _BLOCKS // len(rank))[group]


def _limit(distance: Array, bad: Array) -> float:
    """Bad images may look more varied, and have only to be mostly within it."""
    kinds = (distance[~bad], _GOOD_KEPT), (distance[bad], _BAD_KEPT)
    ends = [_upper_end(values, share) for values, share in kinds if 2 * len(values) >= FEWEST_IMAGES]
    return max(ends) if ends else _upper_end(distance, _GOOD_KEPT)


def _upper_end(distance: Array, share: float) -> float:
    """What this share of new distances stays under. Where few are known, a log-normal tail stands in for the rest."""
    from scipy.special import stdtrit

    count = len(distance)
    if count * (1 - share) >= 2:
        return max(float(np.quantile(distance, share, method="weibull")), 1.0)
    logs = np.log(distance.clip(1))
    reach = stdtrit(count - 1, share) * np.sqrt(1 + 1 / count)
    return float(np.exp(max(logs.max(), logs.mean() + reach * logs.std(ddof=1))))
