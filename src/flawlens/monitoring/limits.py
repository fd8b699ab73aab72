"""One series' limits: the points that set them, its centre and sigma, its tracks and its capability."""

from dataclasses import dataclass
from typing import Any

import msgspec
import numpy as np

from flawlens.arguments import require
from flawlens.errors import InputError
from flawlens.monitoring.baseline import STATED, USUAL_WIDTH, Baseline, Standard
from flawlens.monitoring.capability import Capability
from flawlens.monitoring.charted_series import ChartedSeries, GrossOutliers, LimitsSource, Stretch
from flawlens.monitoring.options import ChartOptions
from flawlens.monitoring.points import Series
from flawlens.notes import Account
from flawlens.runtime.arrays import Array
from flawlens.statistics import control, excess, screening
from flawlens.statistics.control import Spread
from flawlens.words import count, listing, number

_LARGEST_FOR_RANGE = 10  # subgroup: the range of a larger one wastes most of its readings
_FEW_INDEPENDENT = 20  # points, behind limits that allow for wander
_FEWEST_EXPECTED = 5  # failures or passes at a point, for the binomial to be near normal


class NoLimitsError(InputError):
    """A series from which no limits can be had."""


@dataclass(frozen=True, kw_only=True)
class LimitSetter:
    """It puts each series of one run on its chart."""

    settings: Baseline
    given: ChartOptions
    saved: Baseline | None
    first_points: int | None  #: that set the limits; by default all do
    account: Account

    def name(self, series: Series) -> str:
        return series.name or self.settings.column

    def chart(self, series: Series) -> ChartedSeries:
        self._require_chartable(series)
        source = self._source(series)
        baseline = self.first_points or (len(series.labels) if source is LimitsSource.TRIAL else 0)
        standard, outliers = self._screened_standard(series)
        lsl = standard.lsl
        require(lsl is None or standard.usl is None or lsl < standard.usl, "--lsl", f"below --usl {standard.usl}", lsl)
        self._note_weak_standard(series, standard)
        spread_by = self._spread_by(series)
        track, spread = self._tracks(series.points, standard, spread_by)
        capabilities, withheld = self._capabilities(series, standard, baseline)
        return ChartedSeries(
            series=series,
            name=self.name(series),
            kind=self.settings.kind,
            width=self.settings.width,
            rules=self._rules(series, standard),
            is_strict=self._is_strict(standard),
            standard=standard,
            limits_from=source,
            baseline=baseline,
            track=track,
            spread=spread,
            spread_by=spread_by,
            capability=capabilities,
            withheld=withheld,
            outliers=outliers,
        )

    def _rules(self, series: Series, standard: Standard) -> tuple[int, ...]:
        rules = self.settings.rules or ()
        if rules and standard.wander:
            self._warn(f"The run rules are not applied to {self.name(series)}: its points make runs by themselves.")
        return () if standard.wander or self.settings.kind == "ewma" else rules

    def _is_strict(self, standard: Standard) -> bool:
        has_own_width = self.given.width is not None or self.settings.width != USUAL_WIDTH
        return has_own_width or bool(self.settings.rules) or standard.estimator == STATED

    @property
    def _is_of_shares(self) -> bool:
        return self.settings.kind == "p"

    @property
    def _is_wholly_stated(self) -> bool:
        return self.given.target is not None and (self._is_of_shares or self.given.sigma is not None)

    def _source(self, series: Series) -> LimitsSource:
        if self.saved:
            return LimitsSource.SAVED
        if self._is_wholly_stated:
            return LimitsSource.STATED
        if self.first_points and self.first_points < len(series.labels):
            return LimitsSource.BASELINE
        return LimitsSource.TRIAL

    def _require_chartable(self, series: Series) -> None:
        if self.saved and series.name not in self.saved.series:
            held = listing(name or self.saved.column for name in self.saved.series)
            raise InputError(f"The baseline holds no limits for {self.name(series)}, only for {held}.")
        total = len(series.labels)
        if self.first_points and self.first_points > total:
            raise NoLimitsError(f"it has {count(total, 'point')}, fewer than --baseline {self.first_points}.")
        if not series.points.size.any():
            raise NoLimitsError("it has no reading.")

    def _screened_standard(self, series: Series) -> tuple[Standard, GrossOutliers]:
        """The standard, and the gross outliers among the points that it comes from."""
        if self.saved or self._is_wholly_stated:
            base = series.points
            outliers = GrossOutliers(np.zeros(0, int), left_out=False)
        else:
            base, outliers = self._screened(series, self.first_points or len(series.labels))
        try:
            standard = self._standard(series, base)
            self._require_spread(series, standard)
            if not (self.saved or self._is_wholly_stated):
                standard = self._with_habits(series, base, standard)
        except NoLimitsError as error:
            if not len(outliers.points):
                raise
            labels = listing((series.labels[point] for point in outliers.points.tolist()), 3)
            where = f"{series.labels.name} {labels}"
            raise NoLimitsError(f"it lies at quite another level at {where}. Without those, {error}") from None
        return standard, outliers

    def _with_habits(self, series: Series, base: control.Points, standard: Standard) -> Standard:
        """What else the baseline shows: how often readings repeat, and any scatter beyond the textbook's."""
        inside = series.point_of < len(base.size)
        readings = series.readings[inside]
        habits: dict[str, Any] = {} if self._is_of_shares else {"repeats": screening.repeats(readings)}
        if standard.sigma and not self.given.independent and self.given.sigma is None:
            sizes = np.where(base.size > 0, base.size, np.nan)
            scores = (base.mean - base.centre()) * np.sqrt(sizes) / standard.sigma
            in_subgroups = 0.0 if self._is_of_shares else excess.correlation(readings, series.point_of[inside])
            if wander := excess.wander(scores, in_subgroups, vouched=bool(self.first_points)):
                habits["wander"] = wander
            elif not self._is_of_shares and (skewness := excess.skewness(_usual(readings))):
                habits["skewness"] = skewness
            elif self._is_of_shares and (laney := excess.dispersion(scores)):
                habits |= {"dispersion": laney.value, "freedom": laney.freedom}
        return msgspec.structs.replace(standard, **habits)

    def _screened(self, series: Series, first: int) -> tuple[control.Points, GrossOutliers]:
        """The first points, without the gross outliers that the limits leave out."""
        base = series.points.part(0, first)
        if not base.size.any():
            raise NoLimitsError("the baseline has no reading.")
        if self._is_of_shares:
            gross = screening.gross_shares(base.mean, base.size)
            base = base._replace(size=np.where(gross, 0, base.size))
            return base, GrossOutliers(np.flatnonzero(gross), left_out=True)
        inside = series.point_of < first
        readings = series.readings[inside]
        point_of = series.point_of[inside]
        gross = screening.gross(readings)
        left_out = screening.left_out(readings, gross)
        if left_out.any():
            base = control.points(np.where(left_out, np.nan, readings), point_of)
        return base, GrossOutliers(np.unique(point_of[gross]), left_out=bool((left_out == gross).all()))

    def _standard(self, series: Series, base: control.Points) -> Standard:
        """The centre and sigma: as stated, else as saved, else from the `base` points alone."""
        stated: dict[str, Any] = dict(self.given.specified.of(series))
        if self.given.target is not None:
            stated |= {"centre": self.given.target, "target": self.given.target, "readings": None}
        if self.given.sigma is not None:
            stated |= {"sigma": self.given.sigma, "estimator": STATED, "freedom": None}
        if self.given.sigma is not None or self.given.independent:
            stated |= dict.fromkeys(("wander", "dispersion", "skewness"), msgspec.UNSET)
        if self.saved:
            return msgspec.structs.replace(self.saved.series[series.name], **stated)
        return Standard(**self._estimated(base) | stated)

    def _estimated(self, base: control.Points) -> dict[str, Any]:
        """The fields of a standard that these points give."""
        centre = base.centre() if self.given.target is None else self.given.target
        fields = {"centre": centre, "readings": int(base.size.sum())}
        if self._is_of_shares:
            return fields | {"sigma": (centre * (1 - centre)) ** 0.5, "estimator": "binomial"}
        if self.given.sigma is not None:
            return fields
        by = self._fitting_spread(base.size)
        sigma = control.sigma(base, by)
        if sigma is None:
            raise NoLimitsError("sigma takes two readings in a row, or two in a subgroup. State it with --sigma.")
        return fields | {"sigma": sigma.value, "freedom": sigma.freedom, "estimator": control.ESTIMATORS[by]}

    def _require_spread(self, series: Series, standard: Standard) -> None:
        if standard.sigma or self._is_of_shares:
            return
        if (np.abs(series.readings - standard.centre) > 0).any():
            raise NoLimitsError(
                "its estimate of sigma is 0, so any change would be an alarm. The gauge may be too coarse. "
                "State --sigma, or take a baseline whose readings vary."
            )

    def _note_weak_standard(self, series: Series, standard: Standard) -> None:
        name = self.name(series)
        if standard.wander and standard.wander.worth < _FEW_INDEPENDENT:
            self._warn(
                f"The limits of {name} are rough: its points follow their neighbours so closely that they are worth "
                f"about {number(max(1, round(standard.wander.worth)))} independent ones. Take a longer baseline."
            )
        if not standard.sigma:
            self._warn(f"The baseline of {name} does not vary, so its limits lie on the centre line.")
        elif self._is_of_shares:
            expected = np.median(series.points.size) * min(standard.centre, 1 - standard.centre)
            if expected < _FEWEST_EXPECTED:
                few = f"under {_FEWEST_EXPECTED} failures or passes"
                self._warn(f"A point of {name} expects {few}, so false alarms are commoner.")

    def _warn(self, text: str) -> None:
        self.account.add(text, warning=True)

    def _fitting_spread(self, sizes: Array) -> Spread:
        """The measure of spread for subgroups of these sizes."""
        if sizes.max() < 2:
            return Spread.MOVING_RANGE
        if self.settings.kind == "xbar-r":
            return Spread.RANGE
        if self.settings.kind == "xbar-s" or sizes.max() > _LARGEST_FOR_RANGE:
            return Spread.DEVIATION
        return Spread.RANGE

    def _spread_by(self, series: Series) -> Spread:
        """What the chart of spread shows: what suits the baseline, unless only later points are subgroups."""
        sizes = series.points.size
        by = self._fitting_spread(sizes[: self.first_points])
        if by is not Spread.MOVING_RANGE or self._is_of_shares:
            return by
        if sizes.max() < 2 and self.settings.kind.startswith("xbar"):
            self._warn(f"Every subgroup of {self.name(series)} holds one reading, so it is charted as individuals.")
        return self._fitting_spread(sizes)

    def _tracks(
        self, points: control.Points, standard: Standard, spread_by: Spread
    ) -> tuple[control.Track, control.Track | None]:
        """The chart of the level, and that of the spread where the kind has one."""
        settings = self.settings
        if self._is_of_shares:
            return control.shares(points, standard.centre, settings.width * standard.widening()), None
        if settings.kind == "ewma":
            steady = settings.limits == "steady"
            sigma = standard.sigma * standard.widening(settings.smoothing)
            return control.ewma(points, standard.centre, sigma, settings.width, settings.smoothing, steady=steady), None
        means = control.means(points, standard.centre, standard.sigma * standard.widening(), settings.width)
        return means, control.spreads(points, spread_by, standard.sigma, settings.width)

    def _capabilities(
        self, series: Series, standard: Standard, baseline: int
    ) -> tuple[dict[Stretch, Capability], list[Stretch]]:
        """Each stretch's capability, and the stretches that get none since their worst parts could not be read."""
        capabilities: dict[Stretch, Capability] = {}
        withheld: list[Stretch] = []
        if not standard.is_specified:
            return capabilities, withheld
        for stretch, (start, stop) in _stretches(baseline, len(series.labels)).items():
            if ((start <= series.beyond) & (series.beyond < stop)).any():
                withheld.append(stretch)
                continue
            readings = series.readings[(start <= series.point_of) & (series.point_of < stop)]
            points = series.points.part(start, stop)
            within = control.sigma(points, self._fitting_spread(points.size))
            if within and within.value:
                capabilities[stretch] = Capability(
                    values=readings[~np.isnan(readings)],
                    sizes=points.size[points.size > 0],
                    within=within,
                    standard=standard,
                    uncertainty=series.uncertainty,
                )
            else:
                which = f"Points {start + 1:,} to {stop:,} of {self.name(series)}"
                self.account.add(f"{which} show no spread, so they have no capability.")
        return capabilities, withheld


def _usual(readings: Array) -> Array:
    return np.asarray(readings[~np.isnan(readings) & ~screening.gross(readings)])


def _stretches(baseline: int, total: int) -> dict[Stretch, tuple[int, int]]:
    if 0 < baseline < total:
        return {Stretch.BASELINE: (0, baseline), Stretch.SINCE: (baseline, total)}
    return {Stretch.ALL: (0, total)}
