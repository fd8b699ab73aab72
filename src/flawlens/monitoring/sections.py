"""The sections of a control chart's report: the summary, and a card for each series."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import polars as pl

from flawlens.monitoring import chance
from flawlens.monitoring.charted_series import GALLERY_SIZE, AlarmImage, ChartedSeries
from flawlens.monitoring.concerns import Fault
from flawlens.report.section import Section
from flawlens.statistics.control import Track
from flawlens.words import count, number, sentence

if TYPE_CHECKING:
    from flawlens.monitoring.result import Charts
    from flawlens.report.gallery import Gallery
    from flawlens.report.svg import Chart

_PICTURE_SIDE = 560
_SMALL_PICTURE_SIDE = 320
_MANY_PICTURES = 96


@dataclass(frozen=True, kw_only=True)
class _Answer:
    """One series in the summary."""

    text: str
    card: int  #: its number, from 1
    is_urgent: bool
    remarks: list[str]


@dataclass(frozen=True)
class ChartSummary(Section):
    template = "monitoring/summary.html"
    anchor = "summary"
    link = "Summary"

    result: "Charts"

    @property
    def is_single(self) -> bool:
        return len(self.result.series) == 1

    def remarks(self, chart: ChartedSeries) -> list[str]:
        """What speaks against one chart, beside the alarms that its verdict tells of."""
        return [concern.text for concern in self.result.concerns[chart] if concern.fault is not Fault.ALARMS]

    def _is_quiet(self, chart: ChartedSeries) -> bool:
        return not self.result.concerns[chart] and not len(chart.any_alarms)

    @property
    def quiet_names(self) -> list[str]:
        return [chart.name for chart in self.result.series if self._is_quiet(chart)]

    def answers(self) -> Iterator[_Answer]:
        told_by_gate = self.is_single and self.result.gated
        for card, chart in enumerate(self.result.worst_first, start=1):
            if self.is_single or not self._is_quiet(chart):
                yield _Answer(
                    text=chart.verdict if self.is_single else f"{chart.name}: {chart.verdict}",
                    card=card,
                    is_urgent=bool(self.result.concerns[chart] and len(chart.any_alarms)),
                    remarks=[] if told_by_gate else self.remarks(chart),
                )

    @cached_property
    def alarms_by_chance(self) -> float:
        return sum(chance.expected_alarms(chart) for chart in self.result.series)

    @cached_property
    def alarms_by_rules(self) -> dict[int, float]:
        """The false alarms to expect of each run rule."""
        costs = [chance.rules_cost(chart).by_rule for chart in self.result.series]
        return {
            rule: sum(own.get(rule, 0) for own in costs) for rule in sorted({rule for own in costs for rule in own})
        }

    @property
    def alarms_added_by_rules(self) -> float:
        return sum(chance.rules_cost(chart).added for chart in self.result.series)

    @property
    def false_alarms_text(self) -> str:
        series = self.result.series
        points = count(sum(chart.points_read for chart in series), "point")
        expected = number(self.alarms_by_chance, 2)
        text = f"Of {points} from a steady process, {expected} on average would be outside by chance."
        if self.alarms_by_rules:
            each = ", ".join(f"rule {rule}: {number(cost, 2)}" for rule, cost in self.alarms_by_rules.items())
            text += f" The run rules add {number(self.alarms_added_by_rules, 2)} false alarms ({each})."
        if any(chart.spread for chart in series):
            text += " The chart of spread has false alarms of its own."
        return text

    def summary(self) -> dict[str, Any]:
        settings = self.result.settings
        content = {"command": "chart", "column": settings.column, "kind": settings.kind, "width": settings.width}
        if settings.kind == "ewma":
            content |= {"smoothing": settings.smoothing, "limits": settings.limits}
        if self.alarms_by_rules:
            content["alarms_by_chance_of_rules"] = {str(rule): cost for rule, cost in self.alarms_by_rules.items()}
        return content | {
            "headline": self.result.headline,
            "alarms_by_chance": self.alarms_by_chance + self.alarms_added_by_rules,
            "not_charted": self.result.skipped,
        }

    def lines(self) -> Iterator[str]:
        yield f"\n{self.result.headline}"
        for chart in self.result.worst_first:
            for remark in self.remarks(chart):
                yield f"  {remark}"
            yield f"  {chart.name}: {chart.verdict}"
            for line in (chart.basis, *chart.capability_lines()):
                yield f"    {line}"
        yield f"  {self.false_alarms_text}"


@dataclass(frozen=True, kw_only=True)
class _AlarmRow:
    place: str
    chart: str
    figures: list[str]  #: the statistic and both limits
    error_code: float | None  #: where that alone is the alarm
    images: list[str]


@dataclass(frozen=True, kw_only=True)
class _Drawings:
    level: "Chart"
    spread: "Chart | None"


@dataclass(frozen=True)
class ChartCards(Section):
    """Each series' charts, its first alarms and the images behind them."""

    template = "monitoring/cards.html"
    anchor = "charts"
    link = "Charts"
    most_alarm_rows = 6

    result: "Charts"

    def summary(self) -> dict[str, Any]:
        return {"charts": [chart.to_dict() for chart in self.result.series]}

    def tables(self) -> dict[str, pl.DataFrame]:
        return {"points.csv": self.result.points}

    def alarm_rows(self, chart: ChartedSeries) -> Iterator[_AlarmRow]:
        for point in chart.any_alarms[: self.most_alarm_rows].tolist():
            if chart.marked.alarm[point]:
                code = None if chart.track.alarm[point] else chart.series.codes.get(point)
                title = ", ".join([chart.title, *(f"rule {rule}" for rule in chart.broken_rules(point))])
                yield _alarm_row(chart, point, title, chart.track, error_code=code)
            if chart.spread and chart.spread.alarm[point]:
                yield _alarm_row(chart, point, sentence(chart.spread_by), chart.spread, error_code=None)

    @cached_property
    def pictures(self) -> dict[str, str]:
        """By image, for those that can be shown."""
        images = self.result.images
        pictured = self.result.pictured
        side = _PICTURE_SIDE if len(pictured) <= _MANY_PICTURES else _SMALL_PICTURE_SIDE
        return images.thumbnails(pictured, side) if images else {}

    def has_unshown(self, chart: ChartedSeries) -> bool:
        """Whether some alarms open an image and others do not."""
        return 0 < len({behind.point for behind in self._shown_images(chart)}) < len(chart.any_alarms)

    def _shown_images(self, chart: ChartedSeries) -> list[AlarmImage]:
        return [behind for behind in self.result.alarm_images[chart] if behind.image in self.pictures]

    @cached_property
    def drawings(self) -> dict[ChartedSeries, _Drawings]:
        """By series and not by name, since a measurement may itself be called `width spread`."""
        return {chart: self._draw(chart) for chart in self.result.worst_first}

    def _draw(self, chart: ChartedSeries) -> _Drawings:
        from flawlens.monitoring import drawing

        first_images: dict[int, str] = {}
        for point, image in self._shown_images(chart):
            first_images.setdefault(point, image)
        return _Drawings(
            level=drawing.level(chart, first_images),
            spread=drawing.spread(chart, chart.spread, first_images) if chart.spread else None,
        )

    @cached_property
    def charts(self) -> "dict[str, Chart]":
        charts = {chart.name: drawn.level for chart, drawn in self.drawings.items()}
        for chart, drawn in self.drawings.items():
            if drawn.spread:
                charts.setdefault(f"{chart.name} spread", drawn.spread)
        return charts

    @cached_property
    def galleries(self) -> "dict[str, Gallery]":
        from flawlens.report.gallery import Gallery, Picture, Tile

        galleries = {}
        for chart in self.result.worst_first:
            tiles = [
                Tile(pictures=[Picture(self.pictures[image])], title=sentence(chart.place(point)), image=image)
                for point, image in self._shown_images(chart)[:GALLERY_SIZE]
            ]
            if tiles:
                galleries[chart.name] = Gallery(tiles)
        return galleries


def _alarm_row(chart: ChartedSeries, point: int, title: str, track: Track, *, error_code: float | None) -> _AlarmRow:
    return _AlarmRow(
        place=sentence(chart.place(point)),
        chart=title,
        figures=[chart.amount(values[point]) for values in (track.statistic, track.lower, track.upper)],
        error_code=error_code,
        images=chart.images(point),
    )
