"""Bias and linearity: how far the gauge is off, over the range of its references."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from flawlens.metrology.studies.analysis import (
    EQUAL_REPEATS,
    SIGMAS,
    Analysis,
    Estimate,
    Figure,
    Judgement,
    Listing,
    Verdict,
    p_text,
)
from flawlens.runtime.arrays import Array
from flawlens.statistics import variance_components
from flawlens.statistics.distributions import t_quantile
from flawlens.statistics.variance_components import Source
from flawlens.words import count, number, percent

if TYPE_CHECKING:
    from flawlens.report.svg import Chart

_LEVEL = 0.05
_FEWEST_READINGS = 10
_FEWEST_REFERENCES = 3
_MOST_LISTED = 25  # references


class _Master(NamedTuple):
    reference: float
    readings: int
    bias: Estimate


@dataclass(frozen=True, eq=False)
class Linearity(Analysis):
    """The least-squares line of each reading's error on its reference."""

    kind = "linearity"

    @property
    def title(self) -> str:
        return "Bias and linearity"

    @property
    def design(self) -> str:
        return f"{count(len(self.errors), 'reading')} of {count(len(self._sizes), 'reference')}"

    @property
    def criteria(self) -> str:
        if self.of.tolerance:
            return (
                "The largest bias is acceptable up to 5% of the tolerance, and marginal up to 10%. "
                "For 6 standard deviations about the line, it is 10% and 30%."
            )
        return "With no tolerance, the gauge is not acceptable if a bias or a bend shows at the 5% level."

    @cached_property
    def references(self) -> Array:
        return self.of.rows["reference"].to_numpy()

    @cached_property
    def errors(self) -> Array:
        return np.asarray(self.of.values - self.references)

    @cached_property
    def _sizes(self) -> Array:
        return np.unique(self.references)

    @cached_property
    def _centred(self) -> Array:
        return np.asarray(self.references - self.references.mean())

    @cached_property
    def _slope(self) -> float:
        return float(self._centred @ self.errors / (self._centred @ self._centred))

    @cached_property
    def _residual(self) -> Source:
        residuals = self.errors - self.errors.mean() - self._slope * self._centred
        return Source(float(residuals @ residuals), len(residuals) - 2)

    @cached_property
    def _repeats(self) -> Source:
        return variance_components.within(self.errors, self.references)

    @property
    def deviation(self) -> float:
        """About the line."""
        return math.sqrt(self._residual.mean_square)

    def _estimate(self, value: float, variance: float) -> Estimate:
        """`variance` is in units of that of one reading."""
        reach = t_quantile(self._residual.freedom, 0.975) * self.deviation * math.sqrt(variance)
        return Estimate(value, value - reach, value + reach)

    @property
    def slope(self) -> Estimate:
        return self._estimate(self._slope, 1 / float(self._centred @ self._centred))

    def line_at(self, reference: float) -> Estimate:
        distance = reference - float(self.references.mean())
        variance = 1 / len(self.errors) + distance**2 / float(self._centred @ self._centred)
        return self._estimate(float(self.errors.mean()) + self._slope * distance, variance)

    @property
    def bias(self) -> Estimate:
        return self.line_at(float(self.references.mean()))

    @property
    def r_squared(self) -> float | None:
        total = float(self.errors.var()) * len(self.errors)
        return 1 - self._residual.squares / total if total else None

    @property
    def bias_p(self) -> float | None:
        """Of intercept and slope together, against no bias anywhere."""
        explained = max(0.0, float(self.errors @ self.errors) - self._residual.squares)
        return Source(explained, 2).p_value(self._residual)

    @property
    def bend_p(self) -> float | None:
        """Of the references' means, against lying on the line."""
        lack_of_fit = Source(max(0.0, self._residual.squares - self._repeats.squares), len(self._sizes) - 2)
        return lack_of_fit.p_value(self._repeats)

    @cached_property
    def masters(self) -> list[_Master]:
        """Each reference's own bias, where readings were repeated."""
        if self._repeats.freedom < len(self._sizes):
            return []
        _, master, sizes = np.unique(self.references, return_inverse=True, return_counts=True)
        biases = np.bincount(master, self.errors) / sizes
        reaches = t_quantile(self._repeats.freedom, 0.975) * np.sqrt(self._repeats.mean_square / sizes)
        rows = zip(self._sizes.tolist(), sizes.tolist(), biases.tolist(), reaches.tolist(), strict=True)
        return [_Master(size, times, Estimate(bias, bias - reach, bias + reach)) for size, times, bias, reach in rows]

    @property
    def _slope_may_be_the_references(self) -> bool:
        """References that have errors of their own and span little tilt the line down, even for a perfect gauge."""
        if self._repeats.freedom and not _shows(self.bend_p):
            return False
        most_tilt = self._residual.mean_square / float(self.references.var())
        return self.slope.high < 0 < self.slope.high + most_tilt

    @cached_property
    def largest(self) -> tuple[float, float]:
        """The reference where the gauge is farthest off, and its bias: on the line, unless that is bent."""
        biases = {float(size): self.line_at(float(size)).value for size in self._sizes[[0, -1]]}
        if self._slope_may_be_the_references:
            biases = {float(self.references.mean()): self.bias.value}
        if _shows(self.bend_p):
            biases |= {master.reference: master.bias.value for master in self.masters}
        return max(biases.items(), key=lambda item: abs(item[1]))

    @property
    def _hides_scatter(self) -> bool:
        scatter = self._repeats if self._repeats.freedom else self._residual
        return self.of.is_nothing(math.sqrt(scatter.mean_square))

    def judgements(self) -> Iterator[Judgement]:
        where, bias = self.largest
        tolerance = self.of.tolerance
        off = f"it is off by {self.of.amount(bias)} at {self.of.amount(where, 7)}"
        if tolerance:
            share = abs(bias) / tolerance
            verdict = Verdict.of(share, acceptable=0.05, marginal=0.1)
            yield Judgement(verdict, f"{off}, which is {percent(share)} of the tolerance")
            scatter = SIGMAS * self.deviation / tolerance
            verdict = Verdict.of(scatter, acceptable=0.1, marginal=0.3)
            yield Judgement(verdict, f"its scatter about the references takes {percent(scatter)} of the tolerance")
        elif _shows(self.bias_p, _LEVEL / 2) or _shows(self.bend_p, _LEVEL / 2):
            yield Judgement(Verdict.NOT_ACCEPTABLE, off)
        else:
            yield Judgement(Verdict.UNPROVEN, "no bias shows, but only --tolerance can say whether its scatter matters")
        if self._hides_scatter:
            yield Judgement(Verdict.UNPROVEN, "its readings show no scatter, so it is too coarse or was not repeated")
        if len(self.errors) < _FEWEST_READINGS or len(self._sizes) < _FEWEST_REFERENCES:
            yield Judgement(Verdict.UNPROVEN, f"{self.design} are too few")

    def figures(self) -> Iterator[Figure]:
        where, bias = self.largest
        yield Figure("Largest bias", self.of.amount(bias), f"at {self.of.amount(where, 7)}")
        yield Figure("Mean bias", self.of.amount(self.bias.value), self.bias.between(".3g"))
        yield Figure("Slope of the bias", number(self._slope, 3), self.slope.between(".3g"))
        yield Figure("Standard deviation", self.of.amount(self.deviation), "about the line")

    def remedies(self) -> Iterator[str]:
        if self._hides_scatter:
            yield EQUAL_REPEATS
            return
        if self._slope_may_be_the_references:
            yield (
                "The references span too little against the scatter, so their own errors can explain the slope. "
                "Leave the scale as it is, or repeat the study with sizes farther apart."
            )
        if self.slope.low * self.slope.high > 0 and not self._slope_may_be_the_references:
            yield (
                f"The error changes with the size, by {percent(abs(self._slope))} of it. Correct the gauge's scale, "
                "as flawlens calibrate does from these readings."
            )
        elif self.bias.low * self.bias.high > 0:
            side = "high" if self.bias.value > 0 else "low"
            yield f"The gauge reads {self.of.amount(abs(self.bias.value))} too {side} throughout. Adjust its zero."
        if _shows(self.bend_p):
            yield (
                "The references do not lie on one line, so a new scale would not mend all of the error, and the "
                "line's intervals are too narrow. Check each master's stated size, and the lens for distortion."
            )
        if not self.of.tolerance:
            yield "Give --tolerance to learn whether an error of this size matters."

    def listings(self) -> Iterator[Listing]:
        rows = [("Intercept", self.line_at(0).text(".4g")), ("Slope", self.slope.text(".4g"))]
        if self.r_squared is not None:
            rows.append(("R²", f"{self.r_squared:.3f}"))
        tests = {"p-value of any bias": self.bias_p, "p-value of a bend": self.bend_p}
        rows += [(name, p_text(p_value)) for name, p_value in tests.items() if p_value is not None]
        yield Listing("The line of the bias", ("", "Value (95% interval)"), rows)
        if 0 < len(self.masters) <= _MOST_LISTED:
            masters = [(number(one.reference), str(one.readings), one.bias.text(".3g")) for one in self.masters]
            yield Listing("Each reference", (self.of.titled("Reference"), "Readings", "Bias (95% interval)"), masters)

    def facts(self) -> dict[str, Any]:
        estimates = {"intercept": self.line_at(0), "slope": self.slope, "bias": self.bias}
        return {
            **{name: estimate.value for name, estimate in estimates.items()},
            "r_squared": self.r_squared,
            "deviation": self.deviation,
            "largest_bias": self.largest[1],
            "bias_p": self.bias_p,
            "bend_p": self.bend_p,
            "intervals": {name: estimate.interval for name, estimate in estimates.items()},
            "references": [
                {"reference": size, "readings": readings, "bias": bias.value, "interval": bias.interval}
                for size, readings, bias in self.masters
            ],
        }

    def draw(self) -> "dict[str, Chart]":
        from flawlens.metrology.studies import drawing

        line = {size: self.line_at(size) for size in np.linspace(self._sizes[0], self._sizes[-1], 30).tolist()}
        means = {master.reference: master.bias.value for master in self.masters}
        return {"bias": drawing.bias_chart(self.of, self.references, self.errors, line, means)}


def _shows(p_value: float | None, level: float = _LEVEL) -> bool:
    return p_value is not None and p_value < level
