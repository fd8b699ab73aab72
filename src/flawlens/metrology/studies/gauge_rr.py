"""Gauge repeatability and reproducibility: its verdict, advice, tables and charts."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from flawlens.metrology.studies.analysis import EQUAL_REPEATS, SIGMAS, Figure, Judgement, Listing, Verdict, p_text
from flawlens.metrology.studies.variation import Variation
from flawlens.statistics import control, screening, variance_components
from flawlens.statistics.rounding import rounding_variance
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
class GaugeRR(Variation):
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

    def judgements(self) -> Iterator[Judgement]:
        if self.looks_swapped:
            yield Judgement(Verdict.UNPROVEN, "the part and operator columns look swapped")
            return
        takes = f"it takes {self.share.value:.1%} of {self._yardstick}"
        if self.repeats_are_equal:
            yield Judgement(Verdict.UNPROVEN, "all its repeats are equal, so it is too coarse or was not repeated")
            takes += " by its coarse steps" if not self.variances["reproducibility"] else ""
        yield Judgement(Verdict.of(self.share.value, acceptable=_ACCEPTABLE, marginal=_MARGINAL), takes)
        few_parts = not self.of.tolerance and len(self.of.parts.names) < _FEWEST_PARTS
        if few_parts or self.model.repeats.freedom < _LEAST_FREEDOM:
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
        source = max(("repeatability", "operator", "interaction"), key=lambda name: float(self.variances[name]))
        share = percent(float(self.variances[source] / self.variances["gauge"]))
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
        return [source for source in _TITLES if source != "interaction" or self.model.interaction.freedom]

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
        if self.model.repeats.mean_square <= rounding_variance(self.of.step) * (1 + 1e-9):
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
