"""One series on its control chart, as words, summary and rows."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, Any, NamedTuple

import numpy as np
import polars as pl
from msgspec import Meta, Struct

from flawlens.monitoring.capability import Capability
from flawlens.monitoring.points import Series
from flawlens.runtime.arrays import Array
from flawlens.statistics import control
from flawlens.tables.clashes import name_beside
from flawlens.words import count, number, shown

_TITLES = {"ewma": "EWMA", "individuals": "Individuals", "p": "Share of failures"}
STRETCHES = {"baseline": "in the baseline", "since": "since the baseline", "all": "of all points"}
_MOST_LISTED = 1000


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


class Outliers(NamedTuple):
    """Among the points that set the limits, those with a reading far from the others."""

    points: Array
    left_out: bool  #: of the limits, all of them


@dataclass(frozen=True, eq=False, kw_only=True)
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
    withheld: list[str]  #: the stretches whose capability would leave out the worst parts
    outliers: Outliers

    @cached_property
    def marked(self) -> control.Track:
        """The track, on which an error code after the baseline is an alarm too."""
        alarm = self.track.alarm.copy()
        alarm[[at for at in self.series.codes if at >= self.watched]] = True
        return self.track._replace(alarm=alarm)

    @cached_property
    def alarms(self) -> Array:
        return np.flatnonzero(self.marked.alarm)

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

    @property
    def specification(self) -> tuple[float, float]:
        """The lowest and highest reading allowed."""
        lsl, usl = self.standard.lsl, self.standard.usl
        return -math.inf if lsl is None else lsl, math.inf if usl is None else usl

    @property
    def specified(self) -> bool:
        return (self.standard.lsl, self.standard.usl) != (None, None)

    def with_unit(self, title: str) -> str:
        return f"{title} ({self.series.unit})" if self.series.unit else title

    def amount(self, value: float) -> str:
        return shown(value, self.standard.sigma / math.sqrt(self.series.points.size.max()))

    def point(self, at: int) -> str:
        labels, place = self.series.labels, f"point {at + 1:,}"
        label = labels[int(at)]
        return place if label == str(at + 1) else f"{place} ({f'{labels.name} ' * label.isdecimal()}{label})"

    def images(self, at: int) -> list[str]:
        """A point's images, first that of the part that did most to raise an alarm there."""
        series = self.series
        if series.images is None or series.image_readings is None or (names := series.images[int(at)]) is None:
            return []
        readings = series.image_readings[int(at)].to_numpy()
        if self.kind == "p":
            pull = readings
        elif self.marked.alarm[at]:
            pull = (readings - self.standard.centre) * (1 if self.side(at) == "above" else -1)
        else:
            present = readings[~np.isnan(readings)]
            pull = np.abs(readings - (np.median(present) if len(present) > 2 else self.standard.centre))
        order = np.argsort(-np.nan_to_num(pull, nan=-np.inf).max(axis=1), kind="stable")
        return list(names.gather(order))

    def behind(self, most: int) -> list[tuple[int, str]]:
        """Points and their images: several for each of the first alarms, and one for each later alarm."""
        found: list[tuple[int, str]] = []
        for at in self.any_alarms[:most].tolist():
            found += [(at, name) for name in self.images(at)[: 6 if len(found) < 12 else 1]]
        return found[:most]

    def side(self, at: int) -> str:
        return "above" if self.series.codes.get(at, self.track.statistic[at]) > self.track.centre[at] else "below"

    @property
    def verdict(self) -> str:
        """The first alarm in words, or that there is none."""
        read, words = count(self.read, "point"), []
        if len(alarms := np.flatnonzero(self.track.alarm)):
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
        return " ".join(words)

    @property
    def basis(self) -> str:
        """Where the limits come from."""
        standard, unit = self.standard, f" {self.series.unit}".rstrip()
        centre = f"centre {self.amount(standard.centre)}{unit}"
        sigma = f"sigma {number(standard.sigma, 4)}{unit} ({standard.estimator})"
        if self.limits_from == "stated":
            return f"Limits as stated: {centre}, {sigma}."
        title, origin = {
            "baseline": ("Limits", f"the first {self.baseline:,} points"),
            "saved": ("Limits", "the saved baseline"),
            "trial": ("Trial limits", "all points (--baseline fixes them)"),
        }[self.limits_from]
        if standard.target is not None:
            return f"{title}: {centre} from the target; {sigma}{f' from {origin}' if standard.freedom else ''}."
        if standard.estimator == "stated":
            return f"{title}: {centre} from {origin}; {sigma}."
        return f"{title} from {origin}: {centre}, {sigma}."

    def capability_lines(self) -> Iterator[str]:
        for stretch, found in self.capability.items():
            indices = ", ".join(f"{key} {found.indices[key]:.2f}" for key in found.intervals)
            outside = f"{found.outside:,} of {found.readings:,} out of specification"
            yield f"Capability {STRETCHES[stretch]}: {indices}; {outside}."
        for stretch in self.withheld:
            yield f"Capability {STRETCHES[stretch]}: unknown, since the parts that cannot be read may be the worst."

    def to_dict(self) -> dict[str, Any]:
        def alarm(at: int) -> dict[str, Any]:
            return {"point": at + 1, "label": self.series.labels[at], "side": self.side(at), "images": self.images(at)}

        listed, standard = [alarm(at) for at in self.alarms[:_MOST_LISTED].tolist()], self.standard
        found = {stretch: one.to_dict() for stretch, one in self.capability.items()}
        return {
            "name": self.name,
            "unit": self.series.unit or None,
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
            "beyond_gauge": (self.series.beyond[:_MOST_LISTED] + 1).tolist(),
            "error_codes": [at + 1 for at in self.series.codes][:_MOST_LISTED],
            "outliers": (self.outliers.points[:_MOST_LISTED] + 1).tolist(),
            "capability": found.get("baseline") or found.get("all"),
            "capability_since": found.get("since"),
        }

    def rows(self) -> pl.DataFrame:
        series, places = self.series, np.arange(len(self.series.labels))
        columns = {"point": places + 1, "label": series.labels, "n": series.points.size, "value": series.points.mean}
        columns |= self.marked._asdict() | {"baseline": places < self.baseline}
        if self.spread:
            columns |= {f"spread_{key}".removesuffix("_statistic"): one for key, one in self.spread._asdict().items()}
        if series.images is not None:
            columns["images"] = series.images.list.join("; ")
        keys = (pl.lit(value).alias(name_beside(key, columns)) for key, value in series.keys.items())
        return pl.DataFrame(columns, nan_to_null=True).select(*keys, pl.all())
