"""Tests of designs against a series in which the group, not the row, is the unit of evidence."""

import math
from functools import cached_property

import numpy as np

from flawlens.runtime.arrays import Array, nested, starts
from flawlens.statistics.serial import SerialRegressions, p_value_of_mean

_PIECES = 24  # a few large groups are cut into about this many, for comparisons inside them
_SHORTEST_PIECE = 4  # rows


class Partition:
    """Rows in sets, with the sets in the order of their rows' mean place."""

    def __init__(self, codes: Array) -> None:
        codes = np.unique(codes, return_inverse=True)[1]
        mean_place = np.bincount(codes, np.arange(len(codes))) / np.bincount(codes)
        rank = np.argsort(np.argsort(mean_place, kind="stable"))
        self.codes = rank[codes]
        self.sizes = np.bincount(self.codes)
        self.trivial = len(self.sizes) == len(codes)  #: each row is a set of its own
        self._order = np.argsort(self.codes, kind="stable")
        self._starts = starts(self.codes[self._order])[:-1]

    def reduce(self, values: Array, how: np.ufunc = np.add) -> Array:
        if self.trivial:
            return values
        return np.asarray(how.reduceat(values[..., self._order], self._starts, axis=-1))

    def means(self, values: Array) -> Array:
        return np.asarray(self.reduce(values) / self.sizes)

    def inside(self, values: Array) -> Array:
        """Each value less the mean of its set."""
        return np.asarray(values - self.means(values)[..., self.codes])

    @cached_property
    def pieces(self) -> "Partition":
        """Each set, cut into runs of its rows."""
        if self.trivial:
            return self
        per_set = math.ceil(_PIECES / len(self.sizes))
        length = np.maximum(_SHORTEST_PIECE, np.ceil(self.sizes / per_set).astype(int))
        place_in_set = np.empty(len(self.codes), dtype=int)
        place_in_set[self._order] = np.arange(len(self.codes)) - self._starts[self.codes[self._order]]
        piece = place_in_set // length[self.codes]
        return Partition(nested(self.codes, piece))


class GroupedTests:
    """Designs, as alternative by term by row. One that varies mostly inside groups is tested there, as pairs are."""

    def __init__(self, designs: Array, groups: Partition, in_time: bool = False) -> None:
        self._groups = groups
        self._pieces = groups.pieces
        designs = designs - designs.mean(axis=-1, keepdims=True)
        self._within = np.zeros(len(designs), dtype=bool)
        self._contrasts = []
        if not self._pieces.trivial:
            inside = self._pieces.inside(designs)
            self._within = np.square(inside).sum(axis=(1, 2)) > 0.5 * np.square(designs).sum(axis=(1, 2))
            self._contrasts = list(inside[self._within])
        self._between = None
        if not self._within.all():
            self._between = SerialRegressions(groups.means(designs[~self._within]), drift=in_time)

    def p_values(self, scores: Array) -> Array:
        """One for each design."""
        p_values = np.ones(len(self._within))
        if self._between:
            p_values[~self._within] = self._between.p_values(self._group_means(scores))
        p_values[self._within] = [self._p_value_within(terms, scores) for terms in self._contrasts]
        return p_values

    def _group_means(self, scores: Array) -> Array:
        """The groups' means, scaled to one variance, since that of a large group is the steadier."""
        groups = self._groups
        means = groups.means(scores)
        if groups.trivial:
            return means
        within = np.square(groups.inside(scores)).sum() / (len(scores) - len(means))
        between = max(means.var() - within * np.mean(1 / groups.sizes), 0)
        variance = between + within / groups.sizes + 1e-12
        return np.asarray((means - np.average(means, weights=1 / variance)) / np.sqrt(variance))

    def _p_value_within(self, terms: Array, scores: Array) -> float:
        """Of the best of a design's terms, by Bonferroni's rule."""
        best = min(self._paired(term, scores) for term in terms)
        return min(1, len(terms) * best)

    def _paired(self, term: Array, scores: Array) -> float:
        length = np.sqrt(self._pieces.reduce(term**2))
        varying = length > 1e-6
        return p_value_of_mean(self._pieces.reduce(term * scores)[varying] / length[varying])
