"""Tests of designs against a series in which the group, not the row, is the unit of evidence."""

import numpy as np

from flawlens.runtime.arrays import Array, encode, starts
from flawlens.statistics.serial import Regressions, chance_of_mean

_MOST_SHOTS, _SEARCHED = 12, 5000
_PIECES = 24  # a few large groups are cut into about this many, for comparisons inside them


class Partition:
    """Rows in sets, with the sets in the order of their rows' mean place."""

    def __init__(self, codes: Array) -> None:
        codes = np.unique(codes, return_inverse=True)[1]
        place = np.bincount(codes, np.arange(len(codes))) / np.bincount(codes)
        self.codes = np.argsort(np.argsort(place, kind="stable"))[codes]
        self.sizes = np.bincount(self.codes)
        self._order = np.argsort(self.codes, kind="stable")
        self._starts = starts(self.codes[self._order])[:-1]
        self.trivial = len(self.sizes) == len(codes)

    def reduce(self, values: Array, how: np.ufunc = np.add) -> Array:
        return values if self.trivial else np.asarray(how.reduceat(values[..., self._order], self._starts, axis=-1))

    def means(self, values: Array) -> Array:
        return np.asarray(self.reduce(values) / self.sizes)

    def inside(self, values: Array) -> Array:
        """Each value less the mean of its set."""
        return np.asarray(values - self.means(values)[..., self.codes])

    def pieces(self) -> "Partition":
        length = np.maximum(4, -(-self.sizes // -(-_PIECES // len(self.sizes))))
        rank = np.empty(len(self.codes), dtype=int)
        rank[self._order] = np.arange(len(rank)) - self._starts[self.codes[self._order]]
        return Partition(encode(zip(self.codes.tolist(), (rank // length[self.codes]).tolist(), strict=True)))


def shots_in_a_row(table: Array) -> int:
    """How many rows in a row repeat one thing, in a table that does so throughout; else 1.

    Repeats show as steps that are small but for every k-th. Unlike a saw tooth's, those go either way.
    """
    steps, best = np.diff(table[:_SEARCHED], axis=0), (0.0, 1)
    steps = steps[:, np.sum(~np.isnan(steps), axis=0) > len(steps) / 2]
    steps = np.nan_to_num(steps)
    for shots in range(2, min(_MOST_SHOTS, len(table) // 6) + 1) if steps.size else ():
        phase = np.arange(len(steps)) % shots
        sizes = np.abs(steps - np.array([np.median(steps[at::shots], axis=0) for at in range(shots)])[phase])
        sizes, between = (sizes / (sizes.mean(axis=0) + 1e-300)).mean(axis=1), phase == shots - 1
        ranks = np.argsort(np.argsort(sizes, kind="stable")) / len(sizes) - 0.5
        z = ranks[between].mean() * np.sqrt(12 * between.sum() / (1 - 1 / shots))  # Wilcoxon's
        if z > 3.3 and np.median(sizes[between]) > 1.3 * np.median(sizes[~between]):
            best = max(best, (z, shots))
    return best[1]


class Tests:
    """Designs, as alternative by term by row. One that varies mostly inside groups is tested there, as pairs are."""

    def __init__(self, designs: Array, groups: Partition, in_time: bool = False) -> None:
        self._groups, self._pieces = groups, groups if groups.trivial else groups.pieces()
        designs = designs - designs.mean(axis=-1, keepdims=True)
        self._within, self._contrasts = np.zeros(len(designs), dtype=bool), []
        if not self._pieces.trivial:
            inside = self._pieces.inside(designs)
            self._within = np.square(inside).sum(axis=(1, 2)) > 0.5 * np.square(designs).sum(axis=(1, 2))
            self._contrasts = list(inside[self._within])
        self._between = Regressions(groups.means(designs[~self._within]), in_time) if not self._within.all() else None

    def chances(self, scores: Array) -> Array:
        chances = np.ones(len(self._within))
        if self._between:
            chances[~self._within] = self._between.chances(self._level_means(scores))
        chances[self._within] = [
            min(1, len(terms) * min(self._paired(term, scores) for term in terms)) for terms in self._contrasts
        ]
        return chances

    def _level_means(self, scores: Array) -> Array:
        """The groups' means, scaled to one variance, since that of a large group is the steadier."""
        groups = self._groups
        means = groups.means(scores)
        if groups.trivial:
            return means
        inside = np.square(groups.inside(scores)).sum() / (len(scores) - len(means))
        variance = max(means.var() - inside * np.mean(1 / groups.sizes), 0) + inside / groups.sizes + 1e-12
        return np.asarray((means - np.average(means, weights=1 / variance)) / np.sqrt(variance))

    def _paired(self, term: Array, scores: Array) -> float:
        length = np.sqrt(self._pieces.reduce(term**2))
        mixed = length > 1e-6
        return chance_of_mean(self._pieces.reduce(term * scores)[mixed] / length[mixed])
