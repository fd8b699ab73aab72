"""The figures of a gauge R&R: each source's variance, and its share of the study and of the tolerance."""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from flawlens.metrology.studies.analysis import SIGMAS, Analysis, Estimate
from flawlens.runtime.arrays import Array
from flawlens.statistics import control, variance_components
from flawlens.statistics.rounding import rounding_variance
from flawlens.statistics.variance_components import Anova, Source, Variances


@dataclass(frozen=True, eq=False)
class Variation(Analysis):
    """Parts crossed with operators, or repeats alone."""

    @cached_property
    def anova(self) -> Anova:
        return variance_components.anova(self.of.values, self.of.parts.codes, self.of.operators.codes)

    @cached_property
    def model(self) -> Anova:
        return self._with_rounding(self.anova.pooled() if self.anova.is_pooled else self.anova)

    def _with_rounding(self, anova: Anova) -> Anova:
        """A gauge repeats no better than it rounds."""
        freedom = anova.repeats.freedom
        squares = max(anova.repeats.squares, freedom * rounding_variance(self.of.step))
        return replace(anova, repeats=Source(squares, freedom))

    @property
    def repeats_are_equal(self) -> bool:
        scatter = self.anova.repeats if self.anova.repeats.freedom else self.anova.interaction
        return self.of.is_nothing(math.sqrt(scatter.mean_square))

    @cached_property
    def variances(self) -> dict[str, Array]:
        return _sums(Variances(*(np.maximum(variance, 0) for variance in self.model.estimates())))

    @cached_property
    def _draws(self) -> dict[str, Array]:
        """With the interaction left in where it can be: choosing the model by the data would narrow the intervals."""
        model = self._with_rounding(self.anova) if self.anova.repeats.freedom else self.model
        return _sums(model.draws())

    def variance(self, source: str) -> Estimate:
        return _estimate(self.variances[source], self._draws[source])

    def deviation(self, source: str) -> Estimate:
        return Estimate(*map(math.sqrt, self.variance(source)))

    def of_study(self, source: str) -> Estimate:
        """Its standard deviation over that of all variation."""
        value, draws = (np.sqrt(_ratio(own[source], own["total"])) for own in (self.variances, self._draws))
        return _estimate(value, np.minimum(draws, 1))

    def of_tolerance(self, source: str) -> Estimate | None:
        return self.deviation(source).scaled(SIGMAS / self.of.tolerance) if self.of.tolerance else None

    @cached_property
    def categories(self) -> list[int] | None:
        """How many classes of parts the gauge tells apart, and the bounds of that."""
        if not self.variances["gauge"]:
            return None
        value, draws = (1.41 * np.sqrt(_ratio(own["part"], own["gauge"])) for own in (self.variances, self._draws))
        return [max(1, int(figure)) for figure in _estimate(value, draws)]

    @cached_property
    def share(self) -> Estimate:
        """What the verdict goes by."""
        return self.of_tolerance("gauge") or self.of_study("gauge")

    @property
    def looks_swapped(self) -> bool:
        """Studies have more parts than operators, and the parts differ more."""
        more_operators = len(self.of.operators.names) > len(self.of.parts.names)
        return more_operators and bool(self.variances["operator"] > self.variances["part"])

    @cached_property
    def cells(self) -> control.Points:
        """The repeats of each part, operator after operator."""
        parts = len(self.of.parts.names)
        last = len(self.of.operators.names) * parts - 1
        cell = self.of.operators.codes * parts + self.of.parts.codes
        return control.points(np.append(self.of.values, np.nan), np.append(cell, last))


def _sums(variances: Variances) -> dict[str, Array]:
    """Each source's variance. Sums are taken before the cut at 0, which would lift their lower limits."""
    reproducibility = variances.operator + variances.interaction
    gauge = variances.repeatability + reproducibility
    sums = variances._asdict() | {"reproducibility": reproducibility, "gauge": gauge}
    sums = {source: np.maximum(variance, 0) for source, variance in sums.items()}
    return sums | {"total": sums["gauge"] + sums["part"]}


def _ratio(above: Array, below: Array) -> Array:
    return np.asarray(np.divide(above, below, out=np.zeros_like(above), where=below > 0))


def _estimate(value: Array, draws: Array) -> Estimate:
    low, high = np.quantile(draws, [0.025, 0.975])
    return Estimate(float(value), float(min(low, value)), float(max(high, value)))
