"""What `chart` returns, and the baseline that it saves."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import polars as pl
from msgspec import Meta, Struct

from flawlens.account import Account
from flawlens.arrays import Array
from flawlens.formats import stored
from flawlens.quality import control
from flawlens.quality.capability import Capability
from flawlens.words import count, listing, number
from flawlens.workflows.chart import Kind, Limits
from flawlens.workflows.chart_points import Series
from flawlens.workflows.readings_table import shown
from flawlens.workflows.result import Result

_TITLES = {"ewma": "EWMA", "individuals": "Individuals", "p": "Share of failures"}
_MOST_CARDS, _MOST_LISTED, _MOST_IMAGES = 24, 1000, 96


class Standard(Struct, frozen=True):
    """What one series is held to."""

    centre: float
    sigma: Annotated[float, Meta(ge=0)]  #: of one reading
    estimator: str
    readings: Annotated[int, Meta(gt=0)] | None = None  #: behind the centre, unless that was stated
    freedom: Annotated[float, Meta(gt=0)] | None = None  #: likewise of sigma
    lsl: float | None = None
    usl: float | None = None
    target: float | None = None


class Baseline(Struct, frozen=True):
    """The content of baseline.json."""

    column: str
    series: dict[str, Standard]
    kind: Kind = "ewma"
    smoothing: Annotated[float, Meta(gt=0, le=1)] = 0.2
    width: Annotated[float, Meta(gt=0)] = 3.0
    limits: Limits = "exact"


@dataclass(frozen=True, eq=False)
class Chart:
    """One series' chart."""

    series: Series
    name: str
    kind: str
    standard: Standard
    limits_from: str  #: baseline, saved, stated or trial
    baseline: int  #: how many of the first points make it
    track: control.Track
    spread: control.Track | None
    spread_by: str
    capability: dict[str, Capability]

    @cached_property
    def alarms(self) -> Array:
        return np.flatnonzero(self.track.alarm)

    @cached_property
    def spread_alarms(self) -> Array:
        return np.flatnonzero(self.spread.alarm if self.spread else [])

    @cached_property
    def any_alarms(self) -> Array:
        return np.union1d(self.alarms, self.spread_alarms)

    @property
    def watched(self) -> int:
        """The first point that the limits judge without having come from it. Trial limits judge all."""
        return 0 if self.baseline == len(self.series.labels) else self.baseline

    @property
    def read(self) -> int:
        return int(np.count_nonzero(self.series.points.size))

    def chance_alarms(self, width: float) -> float:
        if not self.standard.sigma:
            return 0.0
        reaches = np.fmax(self.track.upper - self.track.centre, self.track.centre - self.track.lower)
        own, new = (part[~np.isnan(part)] / self.standard.sigma for part in np.split(reaches, [self.baseline]))
        later = control.chance_alarms(new, width, self.standard.readings, self.standard.freedom)
        return control.chance_alarms(own, width, None, None) + later

    @property
    def title(self) -> str:
        return _TITLES.get(self.kind, "Subgroup mean")

    def amount(self, value: float) -> str:
        return shown(value, self.standard.sigma / math.sqrt(self.series.points.size.max()))

    def point(self, at: int) -> str:
        labels, place = self.series.labels, f"point {at + 1:,}"
        label = labels[int(at)]
        return place if label == str(at + 1) else f"{place} ({f'{labels.name} ' * label.isdecimal()}{label})"

    def images(self, at: int) -> list[str]:
        names = None if self.series.images is None else self.series.images[int(at)]
        return [] if names is None else list(names)

    def behind(self, most: int) -> list[tuple[int, str]]:
        """Points and their images: several for each of the first alarms, and one for each later alarm."""
        found: list[tuple[int, str]] = []
        for at in self.any_alarms[:most].tolist():
            found += [(at, name) for name in self.images(at)[: 6 if len(found) < 12 else 1]]
        return found[:most]

    def side(self, at: int) -> str:
        return "above" if self.track.statistic[at] > self.track.centre[at] else "below"

    @property
    def verdict(self) -> str:
        """The first alarm in words, or that there is none."""
        read, words = count(self.read, "point"), []
        if len(alarms := self.alarms):
            words.append(f"{len(alarms):,} of {read} {'is' if len(alarms) == 1 else 'are'} outside the limits.")
            words.append(f"The first is {self.point(alarms[0])}, {self.side(alarms[0])} them.")
            if alarms[0] < self.watched <= alarms[-1]:
                words.append(f"The first after the baseline is {self.point(alarms[alarms >= self.watched][0])}.")
            if self.kind == "ewma" and (since := control.onset(self.track, alarms[0])) < alarms[0]:
                words.append(f"The average has been {self.side(alarms[0])} the centre since {self.point(since)}.")
        else:
            words.append(f"None of {read} is outside the limits.")
        if len(alarms := self.spread_alarms):
            words.append(f"The {self.spread_by} has {count(len(alarms), 'alarm')}, first at {self.point(alarms[0])}.")
        if len(beyond := self.series.uncalibrated):
            words.append(
                f"The gauge's calibration does not reach {count(len(beyond), 'point')}, from {self.point(beyond[0])}."
            )
        return " ".join(words)

    @property
    def basis(self) -> str:
        """Where the limits come from."""
        origin = {
            "baseline": f"Limits from the first {self.baseline:,} points",
            "saved": "Limits from the saved baseline",
            "stated": "Limits as stated",
            "trial": "Trial limits, from all points (--baseline fixes them)",
        }[self.limits_from]
        centre, sigma = self.amount(self.standard.centre), number(self.standard.sigma, 4)
        return f"{origin}: centre {centre}, sigma {sigma} ({self.standard.estimator})."

    def capability_lines(self) -> Iterator[str]:
        for stretch, found in self.capability.items():
            indices = ", ".join(f"{key} {found.indices[key]:.2f}" for key in found.intervals)
            where = {"baseline": "in the baseline", "since": "since the baseline", "all": "of all points"}[stretch]
            yield f"Capability {where}: {indices}; {found.outside:,} of {found.readings:,} out of specification."

    def to_dict(self) -> dict[str, Any]:
        def alarm(at: int) -> dict[str, Any]:
            return {"point": at + 1, "label": self.series.labels[at], "side": self.side(at), "images": self.images(at)}

        listed, standard = [alarm(at) for at in self.alarms[:_MOST_LISTED].tolist()], self.standard
        found = {stretch: one.to_dict() for stretch, one in self.capability.items()}
        return {
            "name": self.name,
            "points": len(self.series.labels),
            "centre": standard.centre,
            "sigma": standard.sigma,
            "sigma_estimator": standard.estimator,
            "limits_from": self.limits_from,
            "baseline_points": self.baseline,
            "alarm_count": len(self.alarms),
            "first_alarm": listed[0]["point"] if listed else None,
            "alarms": listed,
            "spread_alarms": (self.spread_alarms[:_MOST_LISTED] + 1).tolist(),
            "capability": found.get("baseline") or found.get("all"),
            "capability_since": found.get("since"),
        }

    def rows(self) -> pl.DataFrame:
        series, places = self.series, np.arange(len(self.series.labels))
        columns = {"point": places + 1, "label": series.labels, "n": series.points.size, "value": series.points.mean}
        columns |= self.track._asdict() | {"baseline": places < self.baseline}
        if self.spread:
            columns |= {f"spread_{key}".removesuffix("_statistic"): one for key, one in self.spread._asdict().items()}
        if series.images is not None:
            columns["images"] = series.images.list.join("; ")
        keys = (pl.lit(value).alias(f"meta_{key}" if key in columns else key) for key, value in series.keys.items())
        return pl.DataFrame(columns, nan_to_null=True).select(*keys, pl.all())


@dataclass(frozen=True, repr=False)
class Charts(Result):
    """The result of `chart`."""

    charts: list[Chart]
    settings: Baseline
    baseline: Baseline  #: to save; one that was loaded stays as it was
    skipped: list[str]
    source: str
    images: Any  #: a folder, a video or arrays by name, if known
    gate: bool
    account: Account

    @cached_property
    def points(self) -> pl.DataFrame:
        return pl.concat([chart.rows() for chart in self.charts])

    @property
    def gate_failed(self) -> bool:
        """A series with no chart, or a part beyond the gauge's calibration, must not pass for a quiet process."""
        late = ((np.append(one.any_alarms, one.series.uncalibrated) >= one.watched).any() for one in self.charts)
        return self.gate and (bool(self.skipped) or any(late))

    @property
    def headline(self) -> str:
        alarmed = [chart for chart in self.charts if len(chart.any_alarms)]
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
        return [chart.name for chart in self.charts if not len(chart.any_alarms)]

    @property
    def chance(self) -> str:
        points = sum(chart.read for chart in self.charts)
        expected = number(sum(chart.chance_alarms(self.settings.width) for chart in self.charts), 2)
        return f"Of {count(points, 'point')} from a steady process, {expected} on average would be outside by chance."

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

    def write(self, folder: Path) -> None:
        super().write(folder)
        stored.save(folder / "baseline.json", "baseline", self.baseline)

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
        return sorted(self.charts, key=lambda chart: -len(chart.any_alarms))[:_MOST_CARDS]

    def _pictures(self, names: set[str]) -> dict[str, str]:
        if not names or not self.images:
            return {}
        from flawlens.formats.names import Index
        from flawlens.report import thumbnails
        from flawlens.workflows.image_set import ImageSet

        found, files = ImageSet.of(self.images, Account(), None, None), {}
        index = Index(sample.name for sample in found.samples)
        for name in sorted(names):
            if found.video and name.removeprefix("frame_").isdecimal():
                files[name] = name
            elif (at := index.find(name, self.source)) is not None:
                files[name] = index.texts[at]
        small = found.revisit(lambda _, pixels: thumbnails.inline(pixels, 560), set(files.values()), "Drawing")
        return {name: small[file] for name, file in files.items() if file in small}
