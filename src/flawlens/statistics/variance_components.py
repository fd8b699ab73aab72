"""The variances of parts, operators, their interaction and repeats, with generalised confidence intervals.

The sums of squares are those of Henderson's third method. For a balanced study that is the textbook's analysis of
variance, and it stays unbiased where readings or whole cells are missing.
"""

from dataclasses import dataclass, replace
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from scipy.special import chdtri, fdtrc

from flawlens.runtime.arrays import Array

_POOLED_ABOVE = 0.05  # the p-value of an interaction that is taken for part of the repeats' scatter
_DRAWS = 4000


class Source(NamedTuple):
    """One row of an analysis of variance."""

    squares: float
    freedom: int

    @property
    def mean_square(self) -> float:
        return self.squares / self.freedom if self.freedom else 0.0

    def p_value(self, error: "Source") -> float | None:
        """By the F test, where there is one."""
        if not (self.freedom and error.mean_square):
            return None
        return float(fdtrc(self.freedom, error.freedom, self.mean_square / error.mean_square))


class Variances(NamedTuple):
    """Each is one estimate, or many draws. Any but that of the repeats can come out under 0."""

    part: Array
    operator: Array
    interaction: Array
    repeatability: Array


class Weights(NamedTuple):
    """How often each variance counts in the expected sums of squares."""

    part: float
    operator: float
    interaction: float
    interaction_in_part: float
    interaction_in_operator: float


NO_SOURCE = Source(0.0, 0)


@dataclass(frozen=True, kw_only=True)
class Anova:
    """Parts crossed with operators, both random. With one operator it is the one-way analysis."""

    part: Source
    operator: Source
    interaction: Source
    repeats: Source
    weights: Weights

    @property
    def interaction_p(self) -> float | None:
        return self.interaction.p_value(self.repeats)

    @property
    def is_pooled(self) -> bool:
        """Whether the interaction counts as repeatability: it does not show, or nothing was repeated to tell."""
        p_value = self.interaction_p
        return bool(self.interaction.freedom) and (not self.repeats.freedom or (p_value or 0) > _POOLED_ABOVE)

    def pooled(self) -> "Anova":
        repeats = Source(
            self.repeats.squares + self.interaction.squares, self.repeats.freedom + self.interaction.freedom
        )
        return replace(self, interaction=NO_SOURCE, repeats=repeats)

    def estimates(self) -> Variances:
        return self._solved(*(np.array(source.squares) for source in self._sources))

    def draws(self) -> Variances:
        """Generalised pivotal quantities: the percentiles of any function of them are its confidence limits."""
        expected_squares = (
            source.squares * _freedom_over_chi_squared(source.freedom, place)
            for place, source in enumerate(self._sources)
        )
        return self._solved(*expected_squares)

    @property
    def _sources(self) -> tuple[Source, ...]:
        return self.part, self.operator, self.interaction, self.repeats

    def _solved(self, of_part: Array, of_operator: Array, of_interaction: Array, of_repeats: Array) -> Variances:
        """The variances that have these expected sums of squares."""
        weights = self.weights
        repeatability = of_repeats / self.repeats.freedom
        interaction = operator = np.zeros_like(repeatability)
        if self.interaction.freedom:
            interaction = (of_interaction - self.interaction.freedom * repeatability) / weights.interaction
        if self.operator.freedom:
            by_chance = self.operator.freedom * repeatability + weights.interaction_in_operator * interaction
            operator = (of_operator - by_chance) / weights.operator
        by_chance = self.part.freedom * repeatability + weights.interaction_in_part * interaction
        return Variances((of_part - by_chance) / weights.part, operator, interaction, repeatability)


@lru_cache(maxsize=64)
def _freedom_over_chi_squared(freedom: int, shuffle: int) -> Array:
    """Evenly spaced quantiles in a fixed random order, so that an interval is the same in every run."""
    if not freedom:
        return np.ones(_DRAWS)
    quantiles = chdtri(freedom, (np.arange(_DRAWS) + 0.5) / _DRAWS)
    return np.asarray(freedom / np.random.default_rng(shuffle).permutation(quantiles))


def counts_of(part: Array, operator: Array) -> Array:
    """The number of readings, as part by operator. Both are numbered from 0."""
    counts = np.zeros((part.max() + 1, operator.max() + 1))
    np.add.at(counts, (part, operator), 1)
    return counts


def _information(counts: Array) -> Array:
    """The normal equations of the operators' effects, once the parts' are taken out."""
    return np.asarray(np.diag(counts.sum(axis=0)) - counts.T @ (counts / counts.sum(axis=1, keepdims=True)))


def is_connected(counts: Array) -> bool:
    """Whether shared parts link all operators, so that their differences can be told from those of the parts."""
    return bool(np.linalg.matrix_rank(_information(counts), tol=1e-8) == counts.shape[1] - 1)


def anova(values: Array, part: Array, operator: Array) -> Anova:
    """Of a connected study with two parts or more."""
    counts = counts_of(part, operator)
    parts, operators = counts.shape
    cells = int(np.count_nonzero(counts))
    information = _information(counts)
    inverse = np.linalg.inv(information + 1)  # adding 1 makes the effects sum to 0

    within_part = _less_means(values, part)
    effects = inverse @ np.bincount(operator, within_part)
    additive = _squares(_less_means(values - effects[operator], part))
    repeats = _squares(_less_means(values, part * operators + operator))

    of_part = counts.sum(axis=1, keepdims=True)
    shares = counts / of_part
    pulls = shares @ inverse
    leverage = 1 / of_part + np.diag(inverse) - 2 * pulls + (pulls * shares).sum(axis=1, keepdims=True)
    fitted = float((counts**2 * leverage).sum())
    in_parts = float((counts**2 / of_part).sum())
    in_operators = float((counts**2 / counts.sum(axis=0)).sum())
    return Anova(
        part=_source(_squares(_less_means(values, operator)) - additive, parts - 1),
        operator=_source(_squares(within_part) - additive, operators - 1),
        interaction=_source(additive - repeats, cells - parts - operators + 1),
        repeats=_source(repeats, len(values) - cells),
        weights=Weights(
            part=len(values) - in_operators,
            operator=len(values) - in_parts,
            interaction=len(values) - fitted,
            interaction_in_part=fitted - in_operators,
            interaction_in_operator=fitted - in_parts,
        ),
    )


def within(values: Array, group: Array) -> Source:
    """The scatter about each group's own mean."""
    return _source(_squares(_less_means(values, group)), len(values) - len(np.unique(group)))


def _source(squares: float, freedom: int) -> Source:
    return Source(max(squares, 0.0), freedom) if freedom else NO_SOURCE


def _less_means(values: Array, group: Array) -> Array:
    """Taken about each group's first value, so that equal values leave exactly 0."""
    _, first, group = np.unique(group, return_index=True, return_inverse=True)
    offsets = values - values[first][group]
    return np.asarray(offsets - (np.bincount(group, offsets) / np.bincount(group))[group])


def _squares(values: Array) -> float:
    return float(values @ values)
