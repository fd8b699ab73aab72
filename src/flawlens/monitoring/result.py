"""What `chart` returns."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import polars as pl

from flawlens.errors import InputError
from flawlens.gate import Gate
from flawlens.monitoring import checks, excuses
from flawlens.monitoring.baseline import Baseline
from flawlens.monitoring.capability_report import CapabilityReport
from flawlens.monitoring.charted_series import AlarmImage, ChartedSeries
from flawlens.monitoring.concerns import Concerns, Fault, by_fault, gate
from flawlens.monitoring.sections import ChartCards, ChartSummary
from flawlens.notes import Account
from flawlens.output import stored
from flawlens.output.job import BASELINE, NEW_BASELINE
from flawlens.report.result import Result
from flawlens.report.section import Section
from flawlens.report.what_was_read import WhatWasRead
from flawlens.runtime.arrays import Array
from flawlens.words import count, listing

if TYPE_CHECKING:
    from flawlens.tables.gauged_images import GaugedImages

_MOST_CARDS = 24
_MOST_IMAGES = 300


@dataclass(frozen=True, repr=False, kw_only=True)
class Charts(Result):
    """The result of `chart`. A later `chart` takes it as its `baseline`.

    Attributes
    ----------
    points
        The content of points.csv: a row per point, with its `statistic`, its limits and whether it is an `alarm`.
    headline
        The weightiest thing that was found, in one sentence.
    baseline
        The content of baseline.json.
    skipped
        The series that could not be charted.
    charts
        Each series' chart by its name, such as `width`; and where it has them, `width spread` and `width capability`.
    galleries
        The images behind each series' alarms, by its name.
    """

    series: list[ChartedSeries]
    settings: Baseline
    baseline: Baseline  #: to save; one that was loaded stays as it was
    set_on_purpose: bool  #: the user has set new limits, which may take the place of saved ones
    skipped: list[str]
    source: str
    images: "GaugedImages | None"
    gated: bool
    account: Account

    @cached_property
    def points(self) -> pl.DataFrame:
        return pl.concat([chart.rows() for chart in self.series], how="diagonal")

    @cached_property
    def concerns(self) -> Concerns:
        """The headline and the gate both come from these, so they cannot disagree."""
        return {
            chart: checks.concerns(chart, gated=self.gated, by_chance=chart in self.excused) for chart in self.series
        }

    @cached_property
    def excused(self) -> dict[ChartedSeries, Array]:
        """The alarms that the gate passes over, for the charts that have such."""
        found = {chart: excuses.excused(chart, len(self.series)) for chart in self.series if self.gated}
        return {chart: alarms for chart, alarms in found.items() if len(alarms)}

    @property
    def gate(self) -> Gate | None:
        return gate(self.concerns, self.skipped, self.excused) if self.gated else None

    @property
    def headline(self) -> str:
        faults = by_fault(self.concerns)
        if faults:
            worst, concerns = next(iter(faults.items()))
            if len(self.series) == 1:
                return concerns[self.series[0]].headline
            names = listing((chart.name for chart in concerns), 3)
            return f"{worst.value} in {len(concerns):,} of {len(self.series):,} charts: {names}"
        if self.gated and self.skipped:
            return f"No chart of {listing(self.skipped, 3)}"
        since = " after the baseline" if any(len(chart.any_alarms) for chart in self.series) else ""
        if self.excused:
            since = " beyond chance"
        charted = self.series[0].name if len(self.series) == 1 else count(len(self.series), "chart")
        return f"No alarm in {charted}{since}{self._capability_clause}"

    @property
    def _capability_clause(self) -> str:
        """By each series' latest stretch."""
        grades = [list(chart.capability.values())[-1].grade for chart in self.series if chart.capability]
        if not grades:
            return ""
        if len(self.series) > 1:
            return f"; {grades.count('capable'):,} of {len(grades):,} capable"
        [grade] = grades
        clauses = {"capable": ", and the process is capable", "too few readings": "; too few readings for capability"}
        return clauses.get(grade, f", but its capability is {grade}")

    @cached_property
    def worst_first(self) -> list[ChartedSeries]:
        """As many series as the report shows."""

        def rank(chart: ChartedSeries) -> tuple[int, int]:
            worst = min((list(Fault).index(concern.fault) for concern in self.concerns[chart]), default=len(Fault))
            return worst, -len(chart.any_alarms) - len(chart.series.beyond)

        return sorted(self.series, key=rank)[:_MOST_CARDS]

    @cached_property
    def alarm_images(self) -> dict[ChartedSeries, list[AlarmImage]]:
        """The images behind the alarms, as many as the report shows."""
        alarmed = sum(bool(len(chart.any_alarms)) for chart in self.worst_first)
        per_chart = _MOST_IMAGES // max(1, alarmed)
        return {chart: chart.alarm_images(per_chart) for chart in self.worst_first}

    @property
    def pictured(self) -> set[str]:
        return {behind.image for own in self.alarm_images.values() for behind in own}

    @property
    def title(self) -> str:
        return "Capability report" if any(chart.capability for chart in self.series) else "Control chart"

    @property
    def footer(self) -> str:
        return ". An alarm says that the process or the gauge has changed, not which"

    @cached_property
    def sections(self) -> Sequence[Section]:
        """Of many characteristics, the overview of their capability is the first thing to read."""
        details: list[Section] = [ChartCards(self), CapabilityReport(self)]
        if len(self.series) > 1:
            details.reverse()
        return ChartSummary(self), *details, WhatWasRead(self.account)

    def save(self, out: str | Path | None, inputs: Iterable[object] = ()) -> None:
        if out is None:
            return
        name = BASELINE
        if self._must_keep(Path(out, BASELINE)):
            name = NEW_BASELINE
            self.account.add(f"The earlier {BASELINE} is kept. This run's limits are in {name}.", warning=True)
        with self.staged(out, inputs) as folder:
            self.write(folder)
            stored.save(folder / name, "baseline", self.baseline)

    def _must_keep(self, earlier: Path) -> bool:
        """Other runs may be held to an earlier baseline, so only limits set on purpose replace it."""
        if self.set_on_purpose or not earlier.is_file():
            return False
        try:
            return stored.load(earlier, "baseline", Baseline) != self.baseline
        except InputError:
            return True
