"""The type 1 study: one master, measured again and again."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy.special import chdtri, stdtr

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
from flawlens.statistics.distributions import Z_95, t_quantile
from flawlens.statistics.rounding import rounding_variance
from flawlens.statistics.serial import SerialRegressions
from flawlens.words import count, percent, rounded_down, shown

if TYPE_CHECKING:
    from flawlens.report.svg import Chart

SHARE_OF_TOLERANCE = 0.2
_LEAST_INDEX = 1.33
_FEWEST_READINGS = 20
_DRIFT_P_VALUE = 0.01


@dataclass(frozen=True, eq=False)
class TypeOne(Analysis):
    kind = "type1"

    @property
    def title(self) -> str:
        return "Type 1 study"

    @property
    def design(self) -> str:
        return f"{count(len(self.of.values), 'reading')} of one part"

    @property
    def criteria(self) -> str:
        return (
            "Cg sets 20% of the tolerance against 6 standard deviations, and Cgk takes the bias off first. "
            f"Both must reach {_LEAST_INDEX}."
        )

    @cached_property
    def reference(self) -> float | None:
        return float(self.of.rows["reference"][0]) if "reference" in self.of.rows else None

    @property
    def _freedom(self) -> int:
        return len(self.of.values) - 1

    @property
    def _varies(self) -> bool:
        return not self.of.is_nothing(np.ptp(self.of.values))

    @cached_property
    def deviation(self) -> Estimate | None:
        """Never less than what rounding alone adds."""
        if not self._varies:
            return None
        value = math.sqrt(max(self.of.values.var(ddof=1), rounding_variance(self.of.step)))
        low, high = value * np.sqrt(self._freedom / chdtri(self._freedom, [0.025, 0.975]))
        return Estimate(value, float(low), float(high))

    @property
    def _standard_error(self) -> float:
        return self.deviation.value / math.sqrt(len(self.of.values)) if self.deviation else 0.0

    @cached_property
    def bias(self) -> Estimate | None:
        if self.reference is None:
            return None
        value = float(self.of.values.mean()) - self.reference
        reach = t_quantile(self._freedom, 0.975) * self._standard_error
        return Estimate(value, value - reach, value + reach)

    @property
    def bias_p(self) -> float | None:
        if not (self.bias and self.deviation):
            return None
        return float(2 * stdtr(self._freedom, -abs(self.bias.value) / self._standard_error))

    @cached_property
    def cg(self) -> Estimate | None:
        if not (self.of.tolerance and self.deviation):
            return None
        allowed = SHARE_OF_TOLERANCE * self.of.tolerance / SIGMAS
        return Estimate(allowed / self.deviation.value, allowed / self.deviation.high, allowed / self.deviation.low)

    @cached_property
    def cgk(self) -> Estimate | None:
        """Its interval is Bissell's, as for Cpk."""
        if not (self.cg and self.bias and self.deviation):
            return None
        value = self.cg.value - abs(self.bias.value) / (SIGMAS / 2 * self.deviation.value)
        reach = Z_95 * math.sqrt(1 / (9 * len(self.of.values)) + value**2 / (2 * self._freedom))
        return Estimate(value, value - reach, value + reach)

    @cached_property
    def drift(self) -> float:
        """From the first reading to the last, if the readings show one."""
        values = self.of.values
        order = np.linspace(0, 1, len(values))
        if not self._varies or SerialRegressions(order[None, None], drift=True).p_values(values)[0] > _DRIFT_P_VALUE:
            return 0.0
        return float(np.polyfit(order, values - values[0], 1)[0])

    def judgements(self) -> Iterator[Judgement]:
        tolerance = self.of.tolerance
        if not self._varies:
            yield Judgement(Verdict.UNPROVEN, "all its readings are equal, so it is too coarse or was not repeated")
            if tolerance and self.bias and abs(self.bias.value) > SHARE_OF_TOLERANCE / 2 * tolerance:
                yield Judgement(Verdict.NOT_ACCEPTABLE, f"it is off by {self.of.amount(self.bias.value)}")
            return
        if not self.cg:
            yield Judgement(Verdict.UNPROVEN, "Cg needs --tolerance, or both limits")
            return
        indices = {name: index.value for name, index in (("Cg", self.cg), ("Cgk", self.cgk)) if index}
        is_capable = min(indices.values()) >= _LEAST_INDEX
        reason = " and ".join(f"{name} is {_index_text(value)}" for name, value in indices.items())
        if not is_capable:
            yield Judgement(Verdict.NOT_ACCEPTABLE, f"{reason}, where {_LEAST_INDEX} is needed")
        elif not self.cgk:
            yield Judgement(Verdict.UNPROVEN, f"{reason}, but its bias is unknown without --reference")
        elif len(self.of.values) < _FEWEST_READINGS:
            yield Judgement(Verdict.UNPROVEN, f"{reason}, but from under {_FEWEST_READINGS} readings")
        else:
            yield Judgement(Verdict.ACCEPTABLE, reason)

    def figures(self) -> Iterator[Figure]:
        for name, index in (("Cg", self.cg), ("Cgk", self.cgk)):
            if index:
                yield Figure(name, _index_text(index.value), index.between(".2f"))
        if self.bias:
            yield Figure("Bias", self.of.amount(self.bias.value), self.bias.between(".3g"))
        if self.deviation:
            yield Figure("Standard deviation", self.of.amount(self.deviation.value), self.deviation.between(".3g"))

    def remedies(self) -> Iterator[str]:
        amount = self.of.amount
        if not self.deviation:
            yield EQUAL_REPEATS
            return
        if self.cg and self.cg.value < _LEAST_INDEX:
            needed = self.deviation.value * self.cg.value / _LEAST_INDEX
            yield (
                f"The readings scatter too much: their standard deviation must fall from "
                f"{amount(self.deviation.value)} to {amount(needed)}. Hold the part more firmly, steady the light, "
                "or average several readings."
            )
        if self.bias and self.bias.low * self.bias.high > 0:
            gain = f" Without it, Cgk would be {_index_text(self.cg.value)}." if self.cg else ""
            side = "high" if self.bias.value > 0 else "low"
            yield f"The gauge reads {amount(abs(self.bias.value))} too {side}. Adjust it to the master.{gain}"
        if self.drift:
            yield (
                f"The readings drift by {amount(self.drift)} over the study. Let the gauge and its light warm up, "
                "and keep the master at the room's temperature."
            )

    def listings(self) -> Iterator[Listing]:
        of = self.of
        spread = self.deviation.value if self.deviation else None
        rows = [("Mean", shown(float(of.values.mean()), spread))]
        if self.reference is not None:
            rows.append(("Reference", of.amount(self.reference, 10)))
        if self.bias_p is not None:
            rows.append(("p-value of the bias", p_text(self.bias_p)))
        if of.tolerance:
            rows.append(("Tolerance", of.amount(of.tolerance, 10)))
        if of.tolerance and spread:
            rows.append(("6 standard deviations, of the tolerance", percent(SIGMAS * spread / of.tolerance)))
        if of.step:
            rows.append(("Step of the readings", of.amount(of.step)))
        yield Listing("Figures", ("", of.titled("Value")), rows)

    def facts(self) -> dict[str, Any]:
        estimates = {"deviation": self.deviation, "bias": self.bias, "cg": self.cg, "cgk": self.cgk}
        return {
            "reference": self.reference,
            "mean": float(self.of.values.mean()),
            **{name: estimate and estimate.value for name, estimate in estimates.items()},
            "bias_p": self.bias_p,
            "intervals": {name: estimate.interval for name, estimate in estimates.items() if estimate},
            "share_of_tolerance": SHARE_OF_TOLERANCE,
            "sigmas": SIGMAS,
            "resolution": self.of.step or None,
        }

    def draw(self) -> "dict[str, Chart]":
        from flawlens.metrology.studies import drawing

        middle = float(self.of.values.mean()) if self.reference is None else self.reference
        name = "mean" if self.reference is None else "reference"
        room = SHARE_OF_TOLERANCE / 2 * (self.of.tolerance or 0)
        limits = {"+10% of the tolerance": middle + room, "−10% of the tolerance": middle - room} if room else {}
        return {"readings": drawing.run_chart(self.of, {name: middle}, limits)}


def _index_text(index: float) -> str:
    """Rounding must not make it read as enough."""
    return f"{rounded_down(index, 3) if 1.32 < index < _LEAST_INDEX else index:.2f}"
