"""What speaks against a chart. Its headline and its gate both come from here, so they cannot disagree."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import Enum

import numpy as np

from flawlens.gate import Check, Gate, Status
from flawlens.monitoring.charted_series import STRETCHES, Chart
from flawlens.statistics import control, screening
from flawlens.tables.readings import BEYOND_GAUGE
from flawlens.words import count, listing, number

_FEWEST_POINTS, _FEWEST_READINGS, _LEAST_FREEDOM = 10, 20, 8  # behind limits that a gate can go by
_MOST_UNREAD, _SILENT_POINTS, _CONSTANT_READINGS = 0.25, 5, 10
_MOST_READINGS_MISSING = 0.5
_TOO_WIDE, _STATED_TOO_WIDE = 2, 4  # times the readings' own sigma
_EXACT = 1e6  # the degrees of freedom of a stated sigma


class Fault(Enum):
    """The weightiest first, each with its title over several charts."""

    NOT_CAPABLE = "Not capable"
    SPECIFICATION = "Out of specification"
    ALARMS = "Alarms"
    BEYOND_GAUGE = "Parts beyond the gauge"
    ERROR_CODES = "Error codes"
    OUTLIERS = "Gross outliers"
    STUCK = "A stuck gauge"
    WIDE_LIMITS = "Limits too wide to judge by"
    UNREAD = "Too many missing readings"
    LITTLE_DATA = "Too little data to judge by"

    @property
    def status(self) -> Status:
        shown = self in (Fault.NOT_CAPABLE, Fault.SPECIFICATION, Fault.ALARMS)
        return Status.FAILED if shown else Status.UNPROVEN


@dataclass(frozen=True)
class Concern:
    chart: Chart
    fault: Fault
    headline: str
    text: str


def concerns(chart: Chart, gated: bool) -> list[Concern]:
    """A gate passes over alarms in the baseline, and asks for enough data, of which the notes otherwise warn."""
    found = [
        *_not_capable(chart),
        *_out_of_specification(chart),
        *_alarms(chart, chart.watched if gated else 0),
        *_beyond_gauge(chart),
        *_error_codes(chart),
        *_outliers(chart),
        *_spikes(chart),
        *_no_failures(chart),
        *(list(_stuck(chart)) or _wide_limits(chart)),  # any limits are wide for a gauge that is stuck
    ]
    return [*found, *_constant(chart), *_unread(chart), *_little_data(chart)] if gated else found


def by_fault(found: Sequence[Concern]) -> list[list[Concern]]:
    """The concerns of each fault that has any, the weightiest first."""
    grouped = ([concern for concern in found if concern.fault is fault] for fault in Fault)
    return [alike for alike in grouped if alike]


def gate(charts: Sequence[Chart], found: Sequence[Concern], skipped: Sequence[str]) -> Gate:
    checks = []
    for first, *others in by_fault(found):
        names = dict.fromkeys(one.chart.name for one in others if one.chart is not first.chart)
        likewise = f" Likewise {listing(names, 3)}." if names else ""
        checks.append(Check(first.fault.name.lower(), first.fault.status, first.text + likewise))
    if skipped:
        checks.append(Check("not_charted", Status.UNPROVEN, f"There is no chart of {listing(skipped, 3)}."))
    return Gate(tuple(checks or _passed(charts)))


def _passed(charts: Sequence[Chart]) -> Iterator[Check]:
    points = sum(int(np.count_nonzero(chart.series.points.size[chart.watched :])) for chart in charts)
    since = " after the baseline" if any(chart.watched for chart in charts) else ""
    yield Check("alarms", Status.PASSED, f"There is no alarm in {count(points, 'point')}{since}.")
    if specified := [chart for chart in charts if chart.specified]:
        readings = count(sum(int(chart.series.points.size.sum()) for chart in specified), "reading")
        yield Check("specification", Status.PASSED, f"None of {readings} is out of specification.")


def _not_capable(chart: Chart) -> Iterator[Concern]:
    """Under a Cpk of 1, a steady process goes on making bad parts.

    One estimate is too noisy to go by, so it takes both Cpk and Ppk from enough readings, or Cpk's whole interval.
    """
    headline = f"{chart.name} is not capable"
    for stretch, found in chart.capability.items():
        index = found.indices["Cpk"]
        both = found.readings >= _FEWEST_READINGS and max(index, found.indices["Ppk"]) < 1
        if both or found.intervals["Cpk"][1] < 1:
            figure = f"Cpk {STRETCHES[stretch]} is {_under_one(index)}"
            yield Concern(chart, Fault.NOT_CAPABLE, f"{headline}: {figure}", f"{headline}: {figure}, which is under 1.")
            return
    standard, few = chart.standard, chart.series.points.size.sum() < _FEWEST_READINGS
    if few and chart.limits_from == "saved" and standard.freedom and standard.sigma:
        lowest, highest = chart.specification
        index = min(standard.centre - lowest, highest - standard.centre) / (3 * standard.sigma)
        if index < 1:
            text = f"{headline} by its saved baseline: Cpk there is {_under_one(index)}, which is under 1."
            yield Concern(chart, Fault.NOT_CAPABLE, f"{headline} by its saved baseline", text)


def _under_one(index: float) -> str:
    return f"{min(index, 0.99):.2f}"


def _out_of_specification(chart: Chart) -> Iterator[Concern]:
    series, (lowest, highest) = chart.series, chart.specification
    outside = np.flatnonzero((series.readings < lowest) | (series.readings > highest))
    if len(outside):
        total = count(int(series.points.size.sum()), "reading")
        headline = f"{chart.name} is out of specification in {len(outside):,} of {total}"
        yield Concern(chart, Fault.SPECIFICATION, headline, f"{headline}, first with {_reading(chart, outside[0])}.")


def _reading(chart: Chart, place: int) -> str:
    return f"{_value(chart.series.readings[place])} at {chart.point(chart.series.point_of[place])}"


def _value(value: float) -> str:
    return number(value, 7)


def _alarms(chart: Chart, start: int) -> Iterator[Concern]:
    alarms = chart.any_alarms[chart.any_alarms >= start]
    if not len(alarms):
        return
    level = chart.alarms[chart.alarms >= start]
    subject = chart.name if len(level) else f"The {chart.spread_by} of {chart.name}"
    since = " after the baseline" if start else ""
    headline = f"{subject} first raises an alarm{since} at {chart.point(level[0] if len(level) else alarms[0])}"
    text = f"{chart.name} raises an alarm at {count(len(alarms), 'point')}{since}, first at {chart.point(alarms[0])}."
    yield Concern(chart, Fault.ALARMS, headline, text)


def _beyond_gauge(chart: Chart) -> Iterator[Concern]:
    if len(beyond := chart.series.beyond):
        points = count(len(beyond), "point")
        why = listing(one.replace("_", " ") for one in BEYOND_GAUGE if one in chart.series.missing)
        text = f"The gauge cannot read {points} of {chart.name} ({why}), from {chart.point(beyond[0])}."
        yield Concern(chart, Fault.BEYOND_GAUGE, f"{chart.name}: {points} beyond what the gauge can read", text)


def _error_codes(chart: Chart) -> Iterator[Concern]:
    if codes := chart.series.codes:
        places = listing((f"{_value(code)} at {chart.point(at)}" for at, code in codes.items()), 3)
        headline = f"{chart.name} holds an error code at {count(len(codes), 'point')}"
        text = (
            f"{chart.name} holds what looks like an error code, which is taken as no reading: {places}. "
            "Measure again, or empty the cell."
        )
        yield Concern(chart, Fault.ERROR_CODES, headline, text)


def _outliers(chart: Chart) -> Iterator[Concern]:
    if len(points := chart.outliers.points):
        places = chart.point(points[0])
        if len(points) > 1:
            places = f"{count(len(points), 'point')}, from {places}"
        headline = f"{chart.name} lies far from its other readings at {places}"
        if chart.outliers.left_out:
            text = f"{headline}. The limits leave such readings out. Correct them, or take a steadier baseline."
        else:
            text = (
                f"{headline}, which widens the limits. Chart unlike parts apart with --by, or take a steadier "
                "baseline. If these are the steps of a coarse gauge, state --target and --sigma."
            )
        yield Concern(chart, Fault.OUTLIERS, headline, text)


def _spikes(chart: Chart) -> Iterator[Concern]:
    """An EWMA averages a single wild reading away, and has no chart of spread to show it."""
    series, standard = chart.series, chart.standard
    if chart.kind != "ewma" or (chart.alarms >= chart.watched).any():
        return
    far = np.abs(series.readings - standard.centre) > screening.GROSS * standard.sigma
    if len(places := np.flatnonzero(far & (series.point_of >= chart.baseline))):
        headline = f"{chart.name} lies far from its centre at {chart.point(series.point_of[places[0]])}"
        distance = abs(series.readings[places[0]] - standard.centre) / standard.sigma
        text = (
            f"{headline}: {_value(series.readings[places[0]])} is {number(distance, 2)} sigmas off, "
            "which the average hides. Check that part."
        )
        yield Concern(chart, Fault.OUTLIERS, headline, text)


def _no_failures(chart: Chart) -> Iterator[Concern]:
    standard, points = chart.standard, chart.series.points.part(chart.watched, len(chart.series.labels))
    if chart.kind != "p" or not standard.readings:
        return
    if len(run := screening.without_failures(points.mean, points.size, standard.centre, standard.readings)):
        parts = int(points.size[run].sum())
        headline = f"{chart.name} has no failure in {count(parts, 'part')} from {chart.point(chart.watched + run[0])}"
        text = (
            f"{headline}, where the limits expect {parts * standard.centre:,.0f}. Check that the inspection still "
            "rejects. If the process has improved, set new limits."
        )
        yield Concern(chart, Fault.STUCK, headline, text)


def _stuck(chart: Chart) -> Iterator[Concern]:
    if chart.kind != "p" and len(run := screening.stuck(chart.series.readings)):
        headline = f"The gauge of {chart.name} looks stuck from {chart.point(chart.series.point_of[run[0]])}"
        text = f"{headline}: it gives {_value(chart.series.readings[run[0]])} for {len(run):,} readings in a row."
        yield Concern(chart, Fault.STUCK, headline, text)


def _constant(chart: Chart) -> Iterator[Concern]:
    readings = chart.series.readings[~np.isnan(chart.series.readings)]
    if chart.kind != "p" and len(readings) >= _CONSTANT_READINGS and not np.ptp(readings):
        text = f"All {len(readings):,} readings of {chart.name} are equal, so its gauge is stuck or too coarse."
        yield Concern(chart, Fault.STUCK, f"{chart.name} does not vary", text)


def _wide_limits(chart: Chart) -> Iterator[Concern]:
    """Limits that were blown up hide any change. A saved baseline no longer shows by what, but the new points do."""
    standard, headline = chart.standard, f"The limits of {chart.name} are too wide to judge by"
    if chart.kind == "p":
        if np.nanmin(chart.track.upper) >= 1:
            text = f"{headline}: a point with nothing but failures is inside them. Take larger subgroups."
            yield Concern(chart, Fault.WIDE_LIMITS, headline, text)
        return
    if chart.limits_from == "trial" and standard.freedom:
        return
    if not (own := _watched_sigma(chart)):
        return
    ratio = standard.sigma / own.value
    most = _TOO_WIDE if standard.freedom else _STATED_TOO_WIDE
    if ratio > most and _beyond_chance(ratio, standard.freedom or _EXACT, own.freedom):
        text = (
            f"{headline}: their sigma is {number(standard.sigma, 3)}, and that of the points they judge is "
            f"{number(own.value, 3)}. Set them again, from a steady time with no error code."
        )
        yield Concern(chart, Fault.WIDE_LIMITS, headline, text)


def _watched_sigma(chart: Chart) -> control.Sigma | None:
    """The sigma of the points that the limits judge: short-term, unless theirs is stated and may allow for wander."""
    watched = chart.series.point_of >= chart.watched
    readings, point_of = chart.series.readings[watched], chart.series.point_of[watched]
    readings = np.where(screening.left_out(readings, screening.gross(readings)), np.nan, readings)
    present = readings[~np.isnan(readings)]
    if len(present) < 2 or not np.ptp(present):
        return None
    short_term = control.sigma(control.points(readings, point_of), chart.spread_by) if chart.standard.freedom else None
    value, freedom = short_term or (float(present.std(ddof=1)), len(present) - 1)
    return control.Sigma(max(value, screening.resolution(present) / 2), freedom)


def _beyond_chance(ratio: float, freedom: float, other_freedom: float) -> bool:
    """Whether one process gives two estimates of sigma in this ratio less than 1 time in 1,000, by the F test."""
    from flawlens.statistics.distributions import beta_quantile

    share = beta_quantile(other_freedom / 2, freedom / 2, 0.001)
    return ratio > math.sqrt(other_freedom / freedom * (1 - share) / share)


def _unread(chart: Chart) -> Iterator[Concern]:
    unread = chart.series.points.size[chart.watched :] == 0
    unread[[at - chart.watched for at in (*chart.series.beyond, *chart.series.codes) if at >= chart.watched]] = False
    missing = np.isnan(chart.series.readings[chart.series.point_of >= chart.watched])
    if unread.mean() > _MOST_UNREAD:
        headline = f"{chart.name} has no reading at {unread.sum():,} of the {count(len(unread), 'point')} to judge"
        yield Concern(chart, Fault.UNREAD, headline, f"{headline}.")
    elif unread[-_SILENT_POINTS:].all():
        silent = len(chart.series.labels) - int(unread[::-1].argmin())
        headline = f"{chart.name} has no reading from {chart.point(silent)} on"
        yield Concern(chart, Fault.UNREAD, headline, f"{headline}.")
    elif missing.mean() > _MOST_READINGS_MISSING:
        headline = f"{chart.name} lacks {missing.sum():,} of the {count(len(missing), 'reading')} to judge"
        yield Concern(chart, Fault.UNREAD, headline, f"{headline}.")


def _little_data(chart: Chart) -> Iterator[Concern]:
    standard = chart.standard
    if not standard.readings and not standard.freedom:
        return
    points = np.count_nonzero(chart.series.points.size[: chart.baseline]) if chart.baseline else math.inf
    readings, freedom = standard.readings or math.inf, standard.freedom or math.inf
    if points < _FEWEST_POINTS or readings < _FEWEST_READINGS or freedom < _LEAST_FREEDOM:
        headline = f"The limits of {chart.name} rest on too little data to judge by"
        text = (
            f"{headline}. Take them from at least {_FEWEST_POINTS} points and {_FEWEST_READINGS} readings "
            "in a row, or state --target and --sigma."
        )
        yield Concern(chart, Fault.LITTLE_DATA, headline, text)
