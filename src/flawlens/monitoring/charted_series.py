"""One series on its control chart, as words, summary and rows."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from enum import Enum, StrEnum
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from flawlens.monitoring.baseline import STATED, Standard
from flawlens.monitoring.capability import Capability
from flawlens.monitoring.kinds import ChartKind
from flawlens.monitoring.points import Series
from flawlens.report.series import thinned
from flawlens.runtime.arrays import Array
from flawlens.statistics import control, run_rules
from flawlens.tables.clashes import name_beside
from flawlens.words import count, number, shown

_TITLES = {"ewma": "EWMA", "individuals": "Individuals", "p": "Share of failures"}
_MOST_LISTED = 1000  # points in each list of summary.json

GALLERY_SIZE = 12
_GALLERY_ROW = 6


class LimitsSource(StrEnum):
    BASELINE = "baseline"  #: the first points
    SAVED = "saved"
    STATED = "stated"
    TRIAL = "trial"  #: all points


class Stretch(Enum):
    """The points that a capability describes, each with its words."""

    BASELINE = "in the baseline"
    SINCE = "since the baseline"
    ALL = "of all points"


class GrossOutliers(NamedTuple):
    """Among the points that set the limits, those with a reading far from the others."""

    points: Array
    left_out: bool  #: of the limits, all of them


class AlarmImage(NamedTuple):
    point: int
    image: str


@dataclass(frozen=True, eq=False, kw_only=True)
class ChartedSeries:
    """One series' chart. Its points count from 0 here, and from 1 in all that users read."""

    series: Series
    name: str
    kind: ChartKind
    width: float
    rules: tuple[int, ...]  #: those of Nelson that apply
    is_strict: bool  #: the user has chosen what is an alarm, so a gate passes over none of the level's
    standard: Standard
    limits_from: LimitsSource
    baseline: int  #: how many of the first points make it
    track: control.Track
    spread: control.Track | None
    spread_by: control.Spread
    capability: dict[Stretch, Capability]
    withheld: list[Stretch]  #: those whose capability would leave out the worst parts
    outliers: GrossOutliers

    @cached_property
    def scores(self) -> Array:
        """Each point's distance from the centre, in standard errors."""
        errors = self.reaches / self.width
        return np.asarray((self.track.statistic - self.track.centre) / np.where(errors > 0, errors, np.nan))

    @property
    def reaches(self) -> Array:
        """From the centre to the limits. Those of shares end at 0 and 1, so it is the farther."""
        return np.asarray(np.fmax(self.track.upper - self.track.centre, self.track.centre - self.track.lower))

    @property
    def skewness(self) -> float:
        """Of the statistic. Averaging wears away that of the readings, about as fast as it does their deviation."""
        if not self.standard.skewness:
            return 0.0
        return self.standard.skewness * float(np.nanmedian(self.reaches)) / (self.width * self.standard.sigma)

    @cached_property
    def signals(self) -> dict[int, Array]:
        """For each run rule, which points complete its pattern."""
        return run_rules.signals(self.scores, self.rules) if self.rules else {}

    def broken_rules(self, point: int) -> list[int]:
        return [rule for rule, ends in self.signals.items() if ends[point]]

    @cached_property
    def marked(self) -> control.Track:
        """The track, on which a broken run rule, and an error code after the baseline, are alarms too."""
        alarm = np.any([self.track.alarm, *self.signals.values()], axis=0)
        alarm[[point for point in self.series.codes if point >= self.first_judged]] = True
        return replace(self.track, alarm=alarm)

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
    def first_judged(self) -> int:
        """The first point that the limits judge without having come from it. Trial limits judge all."""
        return 0 if self.baseline == len(self.series.labels) else self.baseline

    @property
    def points_read(self) -> int:
        return int(np.count_nonzero(self.series.points.size))

    @property
    def title(self) -> str:
        return _TITLES.get(self.kind, "Subgroup mean")

    def with_unit(self, title: str) -> str:
        return f"{title} ({self.series.unit})" if self.series.unit else title

    def amount(self, value: float) -> str:
        """A value, to the digits that a point's standard error bears."""
        return shown(value, self.standard.sigma / math.sqrt(self.series.points.size.max()))

    def place(self, point: int) -> str:
        """`point 3`, `point 3 (door_7)` or `point 3 (sample 12)`."""
        labels = self.series.labels
        label = labels[int(point)]
        if label == str(point + 1):
            return f"point {point + 1:,}"
        if label.isdecimal():
            label = f"{labels.name} {label}"
        return f"point {point + 1:,} ({label})"

    def is_above(self, point: int) -> bool:
        return bool(self.series.codes.get(point, self.track.statistic[point]) > self.track.centre[point])

    def side(self, point: int) -> str:
        return "above" if self.is_above(point) else "below"

    def images(self, point: int) -> list[str]:
        """A point's images, first that of the part that did most to raise an alarm there."""
        series = self.series
        if series.images is None or series.image_readings is None:
            return []
        names = series.images[int(point)]
        if names is None:
            return []
        pull = self._pull(point, series.image_readings[int(point)].to_numpy())
        order = np.argsort(-np.nan_to_num(pull, nan=-np.inf).max(axis=1), kind="stable")
        return list(names.gather(order))

    def _pull(self, point: int, readings: Array) -> Array:
        """How much each of a point's readings does toward its alarm."""
        if self.kind == "p":
            return readings
        centre = self.standard.centre
        if self.marked.alarm[point]:
            return readings - centre if self.is_above(point) else centre - readings
        present = readings[~np.isnan(readings)]  # the alarm is the spread's, so it is the odd one out
        return np.asarray(np.abs(readings - (np.median(present) if len(present) > 2 else centre)))

    def alarm_images(self, most: int) -> list[AlarmImage]:
        """One for each of the `most` alarms, the first and then others from all over; and more to fill the gallery."""
        first, later = np.split(self.any_alarms, [GALLERY_SIZE])
        found: list[AlarmImage] = []
        for point in [*first.tolist(), *thinned(later, max(1, most - GALLERY_SIZE)).tolist()]:
            per_point = _GALLERY_ROW if len(found) < GALLERY_SIZE else 1
            found += [AlarmImage(point, name) for name in self.images(point)[:per_point]]
        return found

    @property
    def verdict(self) -> str:
        """The first alarm in words, or that there is none."""
        sentences = list(self._level_sentences())
        for rule, ends in self.signals.items():
            if ends.any():
                pattern = run_rules.RULES[rule].pattern
                sentences.append(f"Rule {rule} ({pattern}) first signals at {self.place(int(ends.argmax()))}.")
        if len(self.spread_alarms):
            alarms = count(len(self.spread_alarms), "alarm")
            sentences.append(f"The {self.spread_by} has {alarms}, first at {self.place(self.spread_alarms[0])}.")
        return " ".join(sentences)

    def _level_sentences(self) -> Iterator[str]:
        points = count(self.points_read, "point")
        alarms = np.flatnonzero(self.track.alarm)
        limits = "control limits" if self.standard.is_specified else "limits"
        if not len(alarms):
            yield f"None of {points} is outside the {limits}."
            return
        first = alarms[0]
        verb = "is" if len(alarms) == 1 else "are"
        yield f"{len(alarms):,} of {points} {verb} outside the {limits}."
        yield f"The first is {self.place(first)}, {self.side(first)} them."
        judged = alarms[alarms >= self.first_judged]
        if len(judged) and judged[0] != first:
            yield f"The first after the baseline is {self.place(judged[0])}."
        onset = control.onset(self.track, first) if self.kind == "ewma" else first
        if onset < first:
            yield f"The average has been {self.side(first)} the centre since {self.place(onset)}."

    @property
    def basis(self) -> str:
        """Where the limits come from, and why they are wider than the textbook's if they are."""
        standard = self.standard
        if standard.wander:
            why = f"The readings follow their neighbours (correlation {standard.wander.correlation:.2f})"
            return f"{self._origin} {why}, so the limits allow for their usual wander."
        if standard.dispersion:
            why = f"The shares scatter {standard.dispersion:.1f} times as widely as a binomial's"
            return f"{self._origin} {why}, so the limits are as much wider: Laney's p′ chart."
        return self._origin

    @property
    def _origin(self) -> str:
        standard = self.standard
        unit = f" {self.series.unit}".rstrip()
        centre = f"centre {self.amount(standard.centre)}{unit}"
        sigma = f"sigma {number(standard.sigma, 4)}{unit} ({standard.estimator})"
        if self.limits_from is LimitsSource.STATED:
            return f"Limits as stated: {centre}, {sigma}."
        title = "Trial limits" if self.limits_from is LimitsSource.TRIAL else "Limits"
        origin = {
            LimitsSource.BASELINE: f"the first {self.baseline:,} points",
            LimitsSource.SAVED: "the saved baseline",
            LimitsSource.TRIAL: "all points (--baseline fixes them)",
        }[self.limits_from]
        if standard.target is not None:
            sigma_origin = f" from {origin}" if standard.freedom else ""
            return f"{title}: {centre} from the target; {sigma}{sigma_origin}."
        if standard.estimator == STATED:
            return f"{title}: {centre} from {origin}; {sigma}."
        return f"{title} from {origin}: {centre}, {sigma}."

    def capability_lines(self) -> Iterator[str]:
        for stretch, found in self.capability.items():
            indices = ", ".join(f"{name} {found.indices[name]:.2f}" for name in found.intervals)
            outside = f"{found.outside:,} of {found.readings:,} out of specification"
            yield f"Capability {stretch.value}: {indices}; {outside}."
            if found.fitted and found.fitted_indices:
                ppk = found.fitted_indices.values["Ppk"]
                low, high = found.fitted_indices.intervals["Ppk"]
                by_fit = f"By the {found.fitted.shape.name} that fits, Ppk is {ppk:.2f} ({low:.2f} to {high:.2f})."
                yield f"Those readings are not normal. {by_fit}"
            elif not found.is_normal:
                yield "Those readings are not normal, so their indices are rough."
        if self.capability and self.standard.wander:
            yield "Since the readings wander, go by Ppk and not by Cpk."
        for stretch in self.withheld:
            yield f"Capability {stretch.value}: unknown, since the parts that cannot be read may be the worst."

    def to_dict(self) -> dict[str, Any]:
        series = self.series
        alarms = [
            {"point": point + 1, "label": series.labels[point], "side": self.side(point), "images": self.images(point)}
            for point in self.alarms[:_MOST_LISTED].tolist()
        ]
        capabilities = {stretch: found.to_dict() for stretch, found in self.capability.items()}
        return {
            "name": self.name,
            "unit": series.unit or None,
            "points": len(series.labels),
            "centre": self.standard.centre,
            "sigma": self.standard.sigma,
            "sigma_estimator": self.standard.estimator,
            "correlation": self.standard.wander.correlation if self.standard.wander else None,
            "dispersion": self.standard.dispersion or None,
            "calibration_uncertainty": series.uncertainty,
            "limits_from": self.limits_from.value,
            "baseline_points": self.baseline,
            "alarm_count": len(self.alarms),
            "first_alarm": alarms[0]["point"] if alarms else None,
            "alarms": alarms,
            "rules": {str(rule): _listed(np.flatnonzero(ends)) for rule, ends in self.signals.items()},
            "spread_alarms": _listed(self.spread_alarms),
            "beyond_gauge": _listed(series.beyond),
            "error_codes": _listed(np.array(list(series.codes), dtype=int)),
            "outliers": _listed(self.outliers.points),
            "capability": capabilities.get(Stretch.BASELINE) or capabilities.get(Stretch.ALL),
            "capability_since": capabilities.get(Stretch.SINCE),
        }

    def _rules_column(self) -> pl.Series:
        """The rules that each point breaks, with spaces between."""
        ends = pl.DataFrame({str(rule): own for rule, own in ({1: self.track.alarm} | self.signals).items()})
        broken = pl.concat_str(
            (pl.when(name).then(pl.lit(name)) for name in ends.columns), separator=" ", ignore_nulls=True
        )
        return ends.select(broken.replace("", None)).to_series()

    def rows(self) -> pl.DataFrame:
        """Its rows of points.csv."""
        series = self.series
        points = np.arange(len(series.labels))
        columns = {"point": points + 1, "label": series.labels, "n": series.points.size, "value": series.points.mean}
        columns |= vars(self.marked)
        columns["baseline"] = points < self.baseline
        if self.rules:
            columns["rules"] = self._rules_column()
        if self.spread:
            columns |= {f"spread_{name}".removesuffix("_statistic"): own for name, own in vars(self.spread).items()}
        if series.images is not None:
            columns["images"] = series.images.list.join("; ")
        keys = (pl.lit(value).alias(name_beside(key, columns)) for key, value in series.keys.items())
        return pl.DataFrame(columns, nan_to_null=True).select(*keys, pl.all())


def _listed(points: Array) -> list[int]:
    return list((points[:_MOST_LISTED] + 1).tolist())
