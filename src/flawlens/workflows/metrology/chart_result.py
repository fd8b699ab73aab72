"""What `chart` returns, and the baseline that it saves."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import polars as pl
from msgspec import Meta, Struct

from flawlens.account import Account
from flawlens.arguments import Kind, Limits
from flawlens.errors import InputError
from flawlens.formats import stored
from flawlens.words import count, listing, number
from flawlens.workflows.metrology.charted_series import Chart, Standard
from flawlens.workflows.result import Result

_MOST_CARDS, _MOST_IMAGES = 24, 96
_BASELINE, _BESIDE = "baseline.json", "baseline.new.json"


class Baseline(Struct, frozen=True):
    """The content of baseline.json."""

    column: str
    series: dict[str, Standard]
    kind: Kind = "ewma"
    smoothing: Annotated[float, Meta(gt=0, le=1)] = 0.2
    width: Annotated[float, Meta(gt=0)] = 3.0
    limits: Limits = "exact"


@dataclass(frozen=True, repr=False)
class Charts(Result):
    """The result of `chart`."""

    charts: list[Chart]
    settings: Baseline
    baseline: Baseline  #: to save; one that was loaded stays as it was
    fixed: bool  #: the user has set new limits, which may take the place of saved ones
    skipped: list[str]
    source: str
    images: Any  #: a folder, a video or arrays by name, if known
    gated: bool
    account: Account

    @cached_property
    def points(self) -> pl.DataFrame:
        return pl.concat([chart.rows() for chart in self.charts])

    @property
    def gate_failed(self) -> bool:
        """A series with no chart or no new reading, or a part beyond the gauge, is no quiet process."""
        unread = (not one.series.points.size[one.watched :].any() for one in self.charts)
        late = ((np.append(one.any_alarms, one.series.beyond) >= one.watched).any() for one in self.charts)
        return self.gated and (bool(self.skipped) or any(late) or any(unread))

    @property
    def headline(self) -> str:
        alarmed = [chart for chart in self.charts if len(chart.any_alarms)]
        if not alarmed and (unread := [chart for chart in self.charts if not chart.quiet]):
            points = count(sum(len(chart.series.beyond) for chart in unread), "point")
            return f"{listing((chart.name for chart in unread), 3)}: {points} beyond what the gauge can read"
        if not alarmed:
            return f"No alarm in {self.charts[0].name if len(self.charts) == 1 else count(len(self.charts), 'chart')}"
        if len(self.charts) > 1:
            return f"Alarms in {len(alarmed):,} of {len(self.charts):,} charts: {listing((c.name for c in alarmed), 3)}"
        chart = alarmed[0]
        if not len(chart.alarms):
            return f"The {chart.spread_by} of {chart.name} first raises an alarm at {chart.point(chart.any_alarms[0])}"
        return f"{chart.name} first raises an alarm at {chart.point(chart.alarms[0])}"

    @property
    def quiet(self) -> list[str]:
        return [chart.name for chart in self.charts if chart.quiet]

    @property
    def chance(self) -> str:
        points = sum(chart.read for chart in self.charts)
        expected = number(sum(chart.chance_alarms(self.settings.width) for chart in self.charts), 2)
        spread = " The chart of spread has false alarms of its own." * bool(self.charts[0].spread)
        steady = f"{count(points, 'point')} from a steady process"
        return f"Of {steady}, {expected} on average would be outside by chance.{spread}"

    def summary(self) -> dict[str, Any]:
        settings, charts = self.settings, [chart.to_dict() for chart in self.charts]
        smoothing = {"smoothing": settings.smoothing, "limits": settings.limits} if settings.kind == "ewma" else {}
        return {
            "command": "chart",
            "column": settings.column,
            "kind": settings.kind,
            "width": settings.width,
            **smoothing,
            "charts": charts,
            "alarms_by_chance": sum(chart.chance_alarms(settings.width) for chart in self.charts),
            "not_charted": self.skipped,
            "gate_failed": self.gate_failed,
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
            yield f"  {chart.name}: {chart.verdict}"
            yield from (f"    {line}" for line in (chart.basis, *chart.capability_lines()))
        yield f"  {self.chance}"

    def to_html(self) -> str:
        from flawlens.report import page, series

        cards = self._cards()
        most = _MOST_IMAGES // max(1, sum(bool(len(chart.any_alarms)) for chart in cards))
        behind = [chart.behind(most) for chart in cards]
        pictures = self._pictures({name for some in behind for _, name in some})
        behind = [[(at, name) for at, name in some if name in pictures] for some in behind]
        return page.render("chart.html", result=self, cards=cards, behind=behind, pictures=pictures, series=series)

    def _cards(self) -> list[Chart]:
        return sorted(self.charts, key=lambda chart: -len(chart.any_alarms) - len(chart.series.beyond))[:_MOST_CARDS]

    def _pictures(self, names: set[str]) -> dict[str, str]:
        if not names or not self.images:
            return {}
        from flawlens.formats.names import Index
        from flawlens.report import thumbnails
        from flawlens.workflows.image_set import ImageSet

        found, files = ImageSet.of(self.images, Account(), None, None), {}
        index = Index(sample.name for sample in found.samples)
        for name in sorted(names):
            if found.video:
                files[name] = name
            elif (at := index.find(name, self.source)) is not None:
                files[name] = index.texts[at]
        small = found.revisit(lambda _, pixels: thumbnails.inline(pixels, 560), set(files.values()), "Drawing")
        return {name: small[file] for name, file in files.items() if file in small}
