"""Gauge repeatability and reproducibility: parts crossed with operators, or repeats alone."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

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
from flawlens.statistics import control, screening, variance_components
from flawlens.statistics.rounding import rounding_variance
from flawlens.statistics.variance_components import Anova, Source, Variances
from flawlens.words import count, listing, number, percent

if TYPE_CHECKING:
    from flawlens.report.svg import Chart

_ACCEPTABLE = 0.1
_MARGINAL = 0.3
_FEWEST_CATEGORIES = 5
_FEWEST_PARTS = 5  # for their variation to be a yardstick
_LEAST_FREEDOM = 8  # of the repeats
_TITLES = {
    "gauge": "Gauge R&R",
    "repeatability": "Repeatability",
    "reproducibility": "Reproducibility",
    "operator": "Operator",
    "interaction": "Operator × part",
    "part": "Part to part",
    "total": "Total",
}


@dataclass(frozen=True, eq=False)
class GaugeRR(Analysis):
    kind = "rr"

    @property
    def title(self) -> str:
        return "Gauge R&R" if self.has_operators else "Repeatability"

    @property
    def has_operators(self) -> bool:
        return len(self.of.operators.names) > 1

    @property
    def design(self) -> str:
        operators = f" by {count(len(self.of.operators.names), 'operator')}" if self.has_operators else ""
        return f"{count(len(self.of.values), 'reading')} of {count(len(self.of.parts.names), 'part')}{operators}"

    @property
    def criteria(self) -> str:
        return f"The gauge is acceptable up to 10% of {self._yardstick}, and marginal up to 30%."

    @property
    def _yardstick(self) -> str:
        return "the tolerance" if self.of.tolerance else "the study's variation"

    @cached_property
    def anova(self) -> Anova:
        return variance_components.anova(self.of.values, self.of.parts.codes, self.of.operators.codes)

    @cached_property
    def _model(self) -> Anova:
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
    def _estimates(self) -> dict[str, Array]:
        return _sums(Variances(*(np.maximum(variance, 0) for variance in self._model.estimates())))

    @cached_property
    def _draws(self) -> dict[str, Array]:
        """With the interaction left in where it can be: choosing the model by the data would narrow the intervals."""
        model = self._with_rounding(self.anova) if self.anova.repeats.freedom else self._model
        return _sums(model.draws())

    def variance(self, source: str) -> Estimate:
        return _estimate(self._estimates[source], self._draws[source])

    def deviation(self, source: str) -> Estimate:
        return Estimate(*map(math.sqrt, self.variance(source)))

    def of_study(self, source: str) -> Estimate:
        """Its standard deviation over that of all variation."""
        value, draws = (np.sqrt(_ratio(own[source], own["total"])) for own in (self._estimates, self._draws))
        return _estimate(value, np.minimum(draws, 1))

    def of_tolerance(self, source: str) -> Estimate | None:
        return self.deviation(source).scaled(SIGMAS / self.of.tolerance) if self.of.tolerance else None

    @cached_property
    def categories(self) -> list[int] | None:
        """How many classes of parts the gauge tells apart, and the bounds of that."""
        if not self._estimates["gauge"]:
            return None
        value, draws = (1.41 * np.sqrt(_ratio(own["part"], own["gauge"])) for own in (self._estimates, self._draws))
        return [max(1, int(figure)) for figure in _estimate(value, draws)]

    @cached_property
    def share(self) -> Estimate:
        """What the verdict goes by."""
        return self.of_tolerance("gauge") or self.of_study("gauge")

    @property
    def looks_swapped(self) -> bool:
        """Studies have more parts than operators, and the parts differ more."""
        more_operators = len(self.of.operators.names) > len(self.of.parts.names)
        return more_operators and bool(self._estimates["operator"] > self._estimates["part"])

    def judgements(self) -> Iterator[Judgement]:
        if self.looks_swapped:
            yield Judgement(Verdict.UNPROVEN, "the part and operator columns look swapped")
            return
        takes = f"it takes {self.share.value:.1%} of {self._yardstick}"
        if self.repeats_are_equal:
            yield Judgement(Verdict.UNPROVEN, "all its repeats are equal, so it is too coarse or was not repeated")
            takes += " by its coarse steps" if not self._estimates["reproducibility"] else ""
        yield Judgement(Verdict.of(self.share.value, acceptable=_ACCEPTABLE, marginal=_MARGINAL), takes)
        few_parts = not self.of.tolerance and len(self.of.parts.names) < _FEWEST_PARTS
        if few_parts or self._model.repeats.freedom < _LEAST_FREEDOM:
            yield Judgement(Verdict.UNPROVEN, f"{takes}, but {self.design} are too few")

    def figures(self) -> Iterator[Figure]:
        if of_tolerance := self.of_tolerance("gauge"):
            yield Figure("Of the tolerance", f"{of_tolerance.value:.1%}", of_tolerance.between(".1%"))
        of_study = self.of_study("gauge")
        yield Figure("Of the study's variation", f"{of_study.value:.1%}", of_study.between(".1%"))
        if self.categories:
            value, low, high = self.categories
            yield Figure("Distinct categories", f"{value:,}", f"{low:,} to {high:,}")
        for source in ("repeatability", "reproducibility") if self.has_operators else ("repeatability",):
            deviation = self.deviation(source)
            yield Figure(f"{_TITLES[source]}, σ", self.of.amount(deviation.value), deviation.between(".3g"))

    @cached_property
    def cells(self) -> control.Points:
        """The repeats of each part, operator after operator."""
        parts = len(self.of.parts.names)
        last = len(self.of.operators.names) * parts - 1
        cell = self.of.operators.codes * parts + self.of.parts.codes
        return control.points(np.append(self.of.values, np.nan), np.append(cell, last))

    def cell_name(self, cell: int) -> str:
        operator, part = divmod(cell, len(self.of.parts.names))
        by = f" by {self.of.operators.names[operator]}" if self.has_operators else ""
        return f"part {self.of.parts.names[part]}{by}"

    def remedies(self) -> Iterator[str]:
        if self.looks_swapped:
            yield f"There are {self.design}, and the operators differ more than the parts. Swap --part and --operator."
            return
        if self.repeats_are_equal:
            yield EQUAL_REPEATS
        elif self.share.value > _ACCEPTABLE:
            yield from self._wild_repeats()
            yield self._largest_source()
        if self.categories and self.categories[0] < _FEWEST_CATEGORIES:
            yield (
                f"The gauge sorts these parts into {count(self.categories[0], 'category', 'categories')}, and "
                f"watching a process takes {_FEWEST_CATEGORIES}. If the parts are more alike than production's, "
                "repeat the study with parts from its whole range."
            )
        if self.share.value <= _MARGINAL < self.share.high:
            more = "operators" if self.has_operators else "parts and repeats"
            yield f"The study leaves room for up to {percent(self.share.high)}. More {more} would narrow that."
        if not self.of.tolerance:
            yield "Give --tolerance, or both limits, to judge the gauge for sorting good parts from bad."

    def _wild_repeats(self) -> Iterator[str]:
        """One slip of the hand can outweigh all other scatter."""
        ranges = self.cells.range
        wild = np.flatnonzero(screening.gross(ranges, self.of.step) & (ranges > np.median(np.nan_to_num(ranges))))
        if 0 < len(wild) <= 3:
            names = listing(map(self.cell_name, wild.tolist()))
            yield f"The repeats of {names} lie far wider apart than any others. Check those readings first."

    def _largest_source(self) -> str:
        source = max(("repeatability", "operator", "interaction"), key=lambda name: float(self._estimates[name]))
        share = percent(float(self._estimates[source] / self._estimates["gauge"]))
        if source == "operator":
            means = self.cells.mean.reshape(len(self.of.operators.names), -1)
            offsets = np.nanmean(means - np.nanmean(means, axis=0), axis=1)
            high, low = (self.of.operators.names[place] for place in (offsets.argmax(), offsets.argmin()))
            return (
                f"Differences between operators make {share} of the gauge's variance: {high} reads "
                f"{self.of.amount(np.ptp(offsets))} above {low}. Agree on one way to measure, and zero alike."
            )
        if source == "interaction":
            return (
                f"Operators disagree on some parts and not on others, which makes {share} of the gauge's variance. "
                "Mark where each part is to be measured, and look for burrs and errors of form."
            )
        lead = f"Repeats make {share} of the gauge's variance." if self.has_operators else "Repeats differ too much."
        return f"{lead} Hold the part more firmly and in one place, steady the light, or average several readings."

    @property
    def sources(self) -> list[str]:
        if not self.has_operators:
            return ["repeatability", "part", "total"]
        return [source for source in _TITLES if source != "interaction" or self._model.interaction.freedom]

    def listings(self) -> Iterator[Listing]:
        header = ["Source", "Variance", "Share of it", self.of.titled("σ"), "Of the study's variation"]
        rows = []
        for source in self.sources:
            of_study = self.of_study(source)
            row = [_TITLES[source], number(self.variance(source).value, 4), f"{of_study.value**2:.2%}"]
            row += [self.deviation(source).text(".3g"), "100%" if source == "total" else of_study.text(".1%")]
            if of_tolerance := self.of_tolerance(source):
                row.append(of_tolerance.text(".1%"))
            rows.append(row)
        remark = "In brackets, 95% intervals."
        if self.of.tolerance:
            header.append("Of the tolerance")
            remark += f" The tolerance is {self.of.amount(self.of.tolerance, 10)}, against {SIGMAS} σ."
        if self._model.repeats.mean_square <= rounding_variance(self.of.step) * (1 + 1e-9):
            remark += f" Repeatability is that of rounding to steps of {self.of.amount(self.of.step)}."
        yield Listing("Components of variation", header, rows, remark)
        yield self._anova_listing()

    def _anova_listing(self) -> Listing:
        anova = self.anova
        error = anova.interaction if anova.interaction.freedom else anova.repeats
        tests = {
            "Part": (anova.part, error),
            "Operator": (anova.operator, error),
            _TITLES["interaction"]: (anova.interaction, anova.repeats),
            "Repeats": (anova.repeats, variance_components.NO_SOURCE),
        }
        rows = []
        for title, (source, against) in tests.items():
            p_value = source.p_value(against)
            test = ("", "")
            if p_value is not None:
                test = number(source.mean_square / against.mean_square, 4), p_text(p_value)
            if source.freedom:
                rows.append(
                    (title, str(source.freedom), number(source.squares, 5), number(source.mean_square, 5), *test)
                )
        remark = ""
        if anova.is_pooled:
            why = "it does not show at the 5% level" if anova.repeats.freedom else "nothing was repeated"
            remark = f"The interaction counts as repeatability, since {why}."
        header = ("Source", "Degrees of freedom", "Sum of squares", "Mean square", "F", "p-value")
        return Listing("Analysis of variance", header, rows, remark)

    def facts(self) -> dict[str, Any]:
        of_study = self.of_study("gauge").scaled(100)
        of_tolerance = self.of_tolerance("gauge")
        of_tolerance = of_tolerance and of_tolerance.scaled(100)
        return {
            "parts": len(self.of.parts.names),
            "operators": len(self.of.operators.names),
            "variance": {source: self.variance(source).value for source in _TITLES},
            "percent_study_variation": of_study.value,
            "percent_tolerance": of_tolerance and of_tolerance.value,
            "distinct_categories": self.categories and self.categories[0],
            "interaction_p": self.anova.interaction_p,
            "interaction_pooled": self.anova.is_pooled,
            "looks_swapped": self.looks_swapped,
            "resolution": self.of.step or None,
            "intervals": {
                "variance": {source: self.variance(source).interval for source in _TITLES},
                "percent_study_variation": of_study.interval,
                "percent_tolerance": of_tolerance and of_tolerance.interval,
                "distinct_categories": self.categories and self.categories[1:],
            },
        }

    def draw(self) -> "dict[str, Chart]":
        from flawlens.metrology.studies import drawing

        shown = ["gauge", "repeatability", "reproducibility", "part"] if self.has_operators else self.sources[:2]
        bars = {"variance": [self.of_study(source).value ** 2 for source in shown]}
        bars["study variation"] = [self.of_study(source).value for source in shown]
        if self.of.tolerance:
            bars["tolerance"] = [SIGMAS * self.deviation(source).value / self.of.tolerance for source in shown]
        charts = {"components": drawing.components([_TITLES[source] for source in shown], bars)}
        charts["by part"] = drawing.readings_by(self.of, self.of.parts, "Part")
        sigma = control.sigma(self.cells, control.Spread.RANGE)
        if sigma:
            ranges = control.spreads(self.cells, control.Spread.RANGE, sigma.value, 3)
            means = control.means(self.cells, self.cells.centre(), sigma.value, 3)
            charts["ranges"] = drawing.cell_chart(self.of, ranges, "Range of the repeats", self.cell_name, warn=True)
            charts["means"] = drawing.cell_chart(self.of, means, "Mean of the repeats", self.cell_name, warn=False)
        if self.has_operators:
            charts["by operator"] = drawing.readings_by(self.of, self.of.operators, "Operator")
            charts["interaction"] = drawing.interaction(self.of, self.cells.mean)
        return charts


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
