"""The capability of each series, as a customer expects to read it."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

from flawlens.monitoring.capability import CAPABLE, Capability, Indices, PartsPerMillion
from flawlens.monitoring.charted_series import ChartedSeries, Stretch
from flawlens.report.section import Section
from flawlens.words import count, number, rounded_down, shown

if TYPE_CHECKING:
    from flawlens.monitoring.result import Charts
    from flawlens.report.svg import Chart

_HEADINGS = {Stretch.BASELINE: "Baseline", Stretch.SINCE: "Since the baseline", Stretch.ALL: "All points"}


class _Row(NamedTuple):
    """One characteristic in the overview, by its latest stretch."""

    name: str
    cells: list[str]
    grade: str


@dataclass(frozen=True)
class CapabilityReport(Section):
    template = "monitoring/capability.html"
    anchor = "capability"
    link = "Capability"

    result: "Charts"

    @property
    def shown(self) -> bool:
        return any(chart.capability for chart in self.result.series)

    @property
    def cards(self) -> list[ChartedSeries]:
        return [chart for chart in self.result.worst_first if chart.capability]

    def heading(self, stretch: Stretch) -> str:
        return _HEADINGS[stretch]

    def overview(self) -> Iterator[_Row]:
        for chart in self.result.series:
            limits = [_limit(chart.standard.lsl), _limit(chart.standard.usl)]
            if chart.withheld or not chart.capability:
                yield _Row(chart.with_unit(chart.name), [*limits, *["–"] * 6], "unknown")
                continue
            found = list(chart.capability.values())[-1]
            ppk = (found.fitted_indices.values if found.fitted_indices else found.indices)["Ppk"]
            expected = found.expected(found.fitted.shape if found.fitted else found.normal)
            cells = [
                f"{found.readings:,}",
                shown(found.normal.mean, found.normal.deviation),
                index_text(found.indices["Cpk"]),
                index_text(ppk) + (f" ({found.fitted.shape.name})" if found.fitted else ""),
                ppm_text(expected.total),
                f"{found.outside:,}",
            ]
            yield _Row(chart.with_unit(chart.name), [*limits, *cells], self.grade(chart, found))

    def grade(self, chart: ChartedSeries, found: Capability) -> str:
        is_in_question = not (found.shortfall or found.outside) and _has_alarms(chart, found)
        return f"{found.grade}, with alarms" if is_in_question else found.grade

    def facts(self, chart: ChartedSeries, found: Capability) -> Iterator[tuple[str, str]]:
        def amount(value: float) -> str:
            return shown(value, found.normal.deviation)

        standard = chart.standard
        yield "Lower limit (LSL)", _limit(standard.lsl)
        yield "Upper limit (USL)", _limit(standard.usl)
        if standard.target is not None:
            yield "Target", number(standard.target)
        yield "Readings", f"{found.readings:,}"
        sizes = " to ".join(map(str, dict.fromkeys([found.sizes.min(), found.sizes.max()])))
        yield "Subgroup size", f"{sizes} ({count(len(found.sizes), 'subgroup')})" if found.sizes.max() > 1 else sizes
        yield "Mean", amount(found.normal.mean)
        yield "Least and most", f"{amount(found.values.min())} and {amount(found.values.max())}"
        yield "Deviation, short-term", number(found.within.value, 4)
        yield "Deviation, overall", number(found.normal.deviation, 4)
        if found.uncertainty:
            yield "Calibration's uncertainty", f"±{number(2 * found.uncertainty, 2)} (95%)"

    def indices(self, found: Capability) -> Iterator[tuple[str, str, str]]:
        """Each with its value and its interval."""
        yield from _index_rows(Indices(found.indices, found.intervals), "")
        if "Cpm" in found.indices:
            yield "Cpm", index_text(found.indices["Cpm"]), ""
        if found.fitted and found.fitted_indices:
            yield from _index_rows(found.fitted_indices, f", {found.fitted.shape.name}")

    def parts_per_million(self, found: Capability) -> Iterator[tuple[str, list[str]]]:
        rows: dict[str, PartsPerMillion] = {
            f"Observed ({found.outside:,} of {found.readings:,})": found.observed,
            "Expected, short-term": found.expected(found.short_term),
            "Expected, overall": found.expected(found.normal),
        }
        if found.fitted:
            rows[f"Expected, {found.fitted.shape.name}"] = found.expected(found.fitted.shape)
        for title, ppm in rows.items():
            below = "–" if found.standard.lsl is None else ppm_text(ppm.below)
            above = "–" if found.standard.usl is None else ppm_text(ppm.above)
            yield title, [below, above, ppm_text(ppm.total)]

    def remarks(self, chart: ChartedSeries, found: Capability) -> Iterator[str]:
        yield _normality_text(found)
        if chart.standard.wander:
            yield "The readings follow their neighbours, so Cp and Cpk flatter the process. Go by Pp and Ppk."
        if chart.standard.lsl == 0 and found.values.min() >= 0 and found.indices["Ppl"] < CAPABLE:
            yield "The lower limit of 0 lowers the indices. If no part can lie under 0, it is no limit: leave it out."
        if found.uncertainty:
            yield "The intervals of Cpk and Ppk include the calibration's uncertainty."
        if _has_alarms(chart, found):
            yield "The control chart has alarms. If the process is not steady, these figures predict little."

    @cached_property
    def drawings(self) -> "dict[Capability, tuple[Chart, Chart]]":
        from flawlens.monitoring import capability_drawing as drawing

        return {
            found: (drawing.histogram(found, title), drawing.probability_plot(found, title))
            for chart in self.cards
            for title in [chart.with_unit(chart.name)]
            for found in chart.capability.values()
        }

    @cached_property
    def charts(self) -> "dict[str, Chart]":
        first = {f"{chart.name} capability": next(iter(chart.capability.values())) for chart in self.cards}
        taken = {chart.name for chart in self.result.series}
        return {name: self.drawings[found][0] for name, found in first.items() if name not in taken}


def _has_alarms(chart: ChartedSeries, found: Capability) -> bool:
    """Among the points that this capability describes."""
    if found is chart.capability.get(Stretch.BASELINE):
        return bool((chart.any_alarms < chart.first_judged).any())
    return bool((chart.any_alarms >= chart.first_judged).any())


def _limit(value: float | None) -> str:
    return "none" if value is None else number(value)


def index_text(index: float) -> str:
    """Rounding must not lift it to 1.00 or 1.33."""
    is_lifted = any(bar - 0.005 <= index < bar for bar in (1, CAPABLE))
    return f"{rounded_down(index, 2 + (index > 1)) if is_lifted else index:.2f}"


def ppm_text(ppm: float) -> str:
    if 0 < ppm < 0.01:
        return "<0.01"
    return f"{ppm:,.0f}" if ppm >= 100 else number(ppm, 2)


def _index_rows(indices: Indices, suffix: str) -> Iterator[tuple[str, str, str]]:
    for name, (low, high) in indices.intervals.items():
        yield name + suffix, index_text(indices.values[name]), f"{low:.2f} to {high:.2f}"


def _normality_text(found: Capability) -> str:
    if found.normality is None:
        return "There are too few readings to check that they are normal."
    p_value = found.normality.p_value
    test = f"Anderson–Darling {found.normality.statistic:.2f}, p {'< 0.001' if p_value < 0.001 else f'= {p_value:.3f}'}"
    if found.is_normal:
        return f"The readings pass as normal ({test})."
    if found.fitted is None:
        return (
            f"The readings are not normal ({test}), and no skewed distribution could be fitted. Look for mixed lots, "
            "a change or outliers. The indices and the expected ppm suppose normal readings, so they are rough."
        )
    shape = found.fitted.shape
    fields = {name: value for name, value in asdict(shape).items() if name != "side" and value}
    parameters = ", ".join(f"{name.replace('_', ' ')} {number(value, 6)}" for name, value in fields.items())
    return (
        f"The readings are not normal ({test}). A {shape.name} distribution fits them ({parameters}; "
        f"Anderson–Darling {found.fitted.statistic:.2f}), so its indices and ppm are the better guide."
    )
