"""What `chart` returns, and the baseline that it saves."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import polars as pl
from msgspec import Meta, Struct

from flawlens.errors import InputError
from flawlens.gate import Gate
from flawlens.monitoring import checks
from flawlens.monitoring.charted_series import Chart, Standard
from flawlens.monitoring.checks import Concern, Fault
from flawlens.monitoring.kinds import ChartKind, EwmaLimits
from flawlens.notes import Account
from flawlens.output import stored
from flawlens.report.result import Result
from flawlens.words import count, listing, number

if TYPE_CHECKING:
    from flawlens.tables.gauged_images import GaugedImages

_MOST_CARDS, _MOST_IMAGES, _PICTURE_SIDE = 24, 96, 560
_BASELINE, _BESIDE = "baseline.json", "baseline.new.json"


class Baseline(Struct, frozen=True):
    """The content of baseline.json."""

    column: str
    series: dict[str, Standard]
    kind: ChartKind = "ewma"
    smoothing: Annotated[float, Meta(gt=0, le=1)] = 0.2
    width: Annotated[float, Meta(gt=0)] = 3.0
    limits: EwmaLimits = "exact"


@dataclass(frozen=True, repr=False)
class Charts(Result):
    """The result of `chart`."""

    series: list[Chart]
    settings: Baseline
    baseline: Baseline  #: to save; one that was loaded stays as it was
    fixed: bool  #: the user has set new limits, which may take the place of saved ones
    skipped: list[str]
    source: str
    images: "GaugedImages | None"
    gated: bool
    account: Account

    @cached_property
    def points(self) -> pl.DataFrame:
        return pl.concat([chart.rows() for chart in self.series])

    @cached_property
    def concerns(self) -> dict[Chart, list[Concern]]:
        return {chart: checks.concerns(chart, self.gated) for chart in self.series}

    @property
    def _every_concern(self) -> list[Concern]:
        return [concern for own in self.concerns.values() for concern in own]

    @property
    def gate(self) -> Gate | None:
        return checks.gate(self.series, self._every_concern, self.skipped) if self.gated else None

    @property
    def headline(self) -> str:
        if worst := next(iter(checks.by_fault(self._every_concern)), None):
            if len(self.series) == 1:
                return worst[0].headline
            names = dict.fromkeys(concern.chart.name for concern in worst)
            return f"{worst[0].fault.value} in {len(names):,} of {len(self.series):,} charts: {listing(names, 3)}"
        if self.gated and self.skipped:
            return f"No chart of {listing(self.skipped, 3)}"
        since = " after the baseline" if any(len(chart.any_alarms) for chart in self.series) else ""
        charted = self.series[0].name if len(self.series) == 1 else count(len(self.series), "chart")
        return f"No alarm in {charted}{since}"

    def remarks(self, chart: Chart) -> list[str]:
        """What speaks against one chart, beside the alarms that its verdict tells of."""
        return [concern.text for concern in self.concerns[chart] if concern.fault is not Fault.ALARMS]

    @property
    def quiet(self) -> list[str]:
        return [chart.name for chart in self.series if not self.concerns[chart] and not len(chart.any_alarms)]

    @property
    def chance(self) -> str:
        points = sum(chart.read for chart in self.series)
        expected = number(sum(chart.chance_alarms(self.settings.width) for chart in self.series), 2)
        spread = " The chart of spread has false alarms of its own." * bool(self.series[0].spread)
        steady = f"{count(points, 'point')} from a steady process"
        return f"Of {steady}, {expected} on average would be outside by chance.{spread}"

    def summary(self) -> dict[str, Any]:
        settings, charts = self.settings, [chart.to_dict() for chart in self.series]
        smoothing = {"smoothing": settings.smoothing, "limits": settings.limits} if settings.kind == "ewma" else {}
        return {
            "command": "chart",
            "column": settings.column,
            "kind": settings.kind,
            "width": settings.width,
            **smoothing,
            "charts": charts,
            "alarms_by_chance": sum(chart.chance_alarms(settings.width) for chart in self.series),
            "not_charted": self.skipped,
            "headline": self.headline,
            "read": self.account.to_dict(),
        }

    def tables(self) -> dict[str, pl.DataFrame]:
        return {"points.csv": self.points}

    def save(self, out: str | Path | None, inputs: Iterable[object] = ()) -> None:
        """Other runs may be held to a baseline that is in `out`, so only limits set on purpose replace it."""
        if out is None:
            return
        earlier = Path(out, _BASELINE)
        keep = not self.fixed and earlier.is_file()
        with suppress(InputError):
            keep = keep and stored.load(earlier, "baseline", Baseline) != self.baseline
        if keep:
            self.account.add(f"The earlier {_BASELINE} is kept. This run's limits are in {_BESIDE}.", warning=True)
        with self.staged(out, inputs) as folder:
            self.write(folder)
            stored.save(folder / (_BESIDE if keep else _BASELINE), "baseline", self.baseline)

    def lines(self) -> Iterator[str]:
        yield from self.account.lines()
        yield f"\n{self.headline}"
        for chart in self._cards():
            yield from (f"  {remark}" for remark in self.remarks(chart))
            yield f"  {chart.name}: {chart.verdict}"
            yield from (f"    {line}" for line in (chart.basis, *chart.capability_lines()))
        yield f"  {self.chance}"

    def to_html(self) -> str:
        from flawlens.report import page, series

        cards = self._cards()
        pictures = self.images.thumbnails(self.pictured, _PICTURE_SIDE) if self.images else {}
        behind = [[(at, name) for at, name in some if name in pictures] for some in self._behind()]
        return page.render(
            "monitoring/chart.html", result=self, cards=cards, behind=behind, pictures=pictures, series=series
        )

    def _cards(self) -> list[Chart]:
        def weight(chart: Chart) -> tuple[int, int]:
            worst = min((list(Fault).index(concern.fault) for concern in self.concerns[chart]), default=len(Fault))
            return worst, -len(chart.any_alarms) - len(chart.series.beyond)

        return sorted(self.series, key=weight)[:_MOST_CARDS]

    def _behind(self) -> list[list[tuple[int, str]]]:
        cards = self._cards()
        most = _MOST_IMAGES // max(1, sum(bool(len(chart.any_alarms)) for chart in cards))
        return [chart.behind(most) for chart in cards]

    @property
    def pictured(self) -> set[str]:
        """The images behind the alarms, as many as the report shows."""
        return {name for some in self._behind() for _, name in some}
