"""The checks on one chart. Each gives a concern, or None where it finds nothing."""

import numpy as np

from flawlens.monitoring.change_tests import ChangeTests
from flawlens.monitoring.charted_series import ChartedSeries, LimitsSource
from flawlens.monitoring.concerns import Concern, Fault
from flawlens.statistics import control, screening
from flawlens.statistics.distributions import f_tail
from flawlens.statistics.rounding import step_of
from flawlens.tables.readings import BEYOND_GAUGE
from flawlens.words import count, listing, number

# Behind limits that a gate can go by.
_FEWEST_POINTS = 10
_FEWEST_READINGS = 20
_LEAST_FREEDOM = 8

_MOST_POINTS_UNREAD = 0.25
_MOST_READINGS_MISSING = 0.5
_SILENT_POINTS = 5  # at the end, with no reading
_CONSTANT_READINGS = 10
_CONSTANT_OF_UNKNOWN_GAUGE = 6  # where no baseline tells how often its readings repeat
_LEAST_WORTH = 8  # in independent points, of a baseline that wanders

# Times the readings' own sigma. A stated one may allow for wander.
_TOO_WIDE = 2
_STATED_TOO_WIDE = 4
_WIDE_P_VALUE = 0.001

_MORE_SCATTER = 1.5  # times the limits' sigma
_SCATTER_P_VALUE = 0.01
_LEAST_SHIFT = 1  # sigma
_SHIFT_P_VALUE = 0.001


def concerns(chart: ChartedSeries, *, gated: bool, by_chance: bool) -> list[Concern]:
    """A gate passes over alarms in the baseline or `by_chance`, and asks for enough data, of which notes else warn."""
    found = [
        _not_capable(chart) or _baseline_not_capable(chart),
        _out_of_specification(chart),
        None if by_chance else _alarms(chart, start=chart.first_judged if gated else 0),
        _beyond_gauge(chart),
        _error_codes(chart),
        _outliers(chart),
    ]
    if chart.kind == "ewma" and (by_chance or not (chart.alarms >= chart.first_judged).any()):
        found.append(_spike(chart) or _more_scatter(chart))  # it has no chart of spread to show them
    if chart.kind == "p":
        found += [_no_failures(chart), _wide_limits_of_shares(chart)]
    else:
        found.append(_stuck(chart) or _wide_limits(chart))  # any limits are wide for a gauge that is stuck
    if gated:
        found += [_shift_within_limits(chart), _constant(chart), _unread(chart), _little_data(chart)]
    return [concern for concern in found if concern]


def _not_capable(chart: ChartedSeries) -> Concern | None:
    for stretch, found in chart.capability.items():
        if short := found.shortfall:
            name, index = short
            headline = f"{chart.name} is not capable: {name} {stretch.value} is {_under_one(index)}"
            return Concern(Fault.NOT_CAPABLE, headline, f"{headline}, which is under 1.")
    return None


def _baseline_not_capable(chart: ChartedSeries) -> Concern | None:
    """A few new readings cannot show their own capability, so that of their saved baseline stands in."""
    standard = chart.standard
    are_few = chart.series.points.size.sum() < _FEWEST_READINGS
    if not (are_few and chart.limits_from is LimitsSource.SAVED and standard.freedom and standard.sigma):
        return None
    lowest, highest = standard.allowed
    cpk = min(standard.centre - lowest, highest - standard.centre) / (3 * standard.sigma * standard.widening())
    if cpk >= 1:
        return None
    headline = f"{chart.name} is not capable by its saved baseline"
    return Concern(Fault.NOT_CAPABLE, headline, f"{headline}: Cpk there is {_under_one(cpk)}, which is under 1.")


def _under_one(index: float) -> str:
    """Rounding must not make it read as 1.00."""
    return f"{min(index, 0.99):.2f}"


def _value(value: float) -> str:
    return number(value, 7)


def _out_of_specification(chart: ChartedSeries) -> Concern | None:
    series = chart.series
    lowest, highest = chart.standard.allowed
    outside = np.flatnonzero((series.readings < lowest) | (series.readings > highest))
    if not len(outside):
        return None
    total = count(int(series.points.size.sum()), "reading")
    headline = f"{chart.name} is out of specification in {len(outside):,} of {total}"
    first = f"{_value(series.readings[outside[0]])} at {chart.place(series.point_of[outside[0]])}"
    return Concern(Fault.SPECIFICATION, headline, f"{headline}, first with {first}.")


def _alarms(chart: ChartedSeries, start: int) -> Concern | None:
    alarms = chart.any_alarms[chart.any_alarms >= start]
    if not len(alarms):
        return None
    since = " after the baseline" if start else ""
    of_level = chart.alarms[chart.alarms >= start]
    if len(of_level):
        headline = f"{chart.name} first raises an alarm{since} at {chart.place(of_level[0])}"
    else:
        headline = f"The {chart.spread_by} of {chart.name} first raises an alarm{since} at {chart.place(alarms[0])}"
    text = f"{chart.name} raises an alarm at {count(len(alarms), 'point')}{since}, first at {chart.place(alarms[0])}."
    return Concern(Fault.ALARMS, headline, text)


def _beyond_gauge(chart: ChartedSeries) -> Concern | None:
    beyond = chart.series.beyond
    if not len(beyond):
        return None
    points = count(len(beyond), "point")
    why = listing(status.replace("_", " ") for status in BEYOND_GAUGE if status in chart.series.missing)
    text = f"The gauge cannot read {points} of {chart.name} ({why}), from {chart.place(beyond[0])}."
    return Concern(Fault.BEYOND_GAUGE, f"{chart.name}: {points} beyond what the gauge can read", text)


def _error_codes(chart: ChartedSeries) -> Concern | None:
    codes = chart.series.codes
    if not codes:
        return None
    places = listing((f"{_value(code)} at {chart.place(point)}" for point, code in codes.items()), 3)
    text = (
        f"{chart.name} holds what looks like an error code, which is taken as no reading: {places}. "
        "Measure again, or empty the cell."
    )
    return Concern(Fault.ERROR_CODES, f"{chart.name} holds an error code at {count(len(codes), 'point')}", text)


def _outliers(chart: ChartedSeries) -> Concern | None:
    points = chart.outliers.points
    if not len(points):
        return None
    places = chart.place(points[0])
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
    return Concern(Fault.OUTLIERS, headline, text)


def _spike(chart: ChartedSeries) -> Concern | None:
    """An EWMA averages a single wild reading away."""
    series = chart.series
    sigma = chart.standard.sigma * chart.standard.widening()
    distances = np.abs(series.readings - chart.standard.centre)
    spikes = np.flatnonzero((distances > screening.GROSS * sigma) & (series.point_of >= chart.baseline))
    if not len(spikes):
        return None
    first = spikes[0]
    headline = f"{chart.name} lies far from its centre at {chart.place(series.point_of[first])}"
    text = (
        f"{headline}: {_value(series.readings[first])} is {number(distances[first] / sigma, 2)} sigmas off, "
        "which the average hides. Check that part."
    )
    return Concern(Fault.OUTLIERS, headline, text)


def _more_scatter(chart: ChartedSeries) -> Concern | None:
    standard = chart.standard
    judged = _judged_sigma(chart) if standard.sigma else None
    if judged is None:
        return None
    ratio = judged.value / standard.sigma
    p_value = f_tail(ratio**2, judged.freedom, standard.freedom or control.EXACT_FREEDOM)
    if ratio <= _MORE_SCATTER or p_value >= _SCATTER_P_VALUE:
        return None
    headline = f"{chart.name} scatters {number(ratio, 2)} times as widely as its limits assume"
    text = f"{headline}, which the average hides. --kind individuals or xbar shows since when."
    return Concern(Fault.SCATTER, headline, text)


def _shift_within_limits(chart: ChartedSeries) -> Concern | None:
    """A short baseline can give limits so wide that no single point of a plain shift passes them."""
    standard = chart.standard
    if chart.kind == "p" or chart.is_strict or standard.wander or not standard.sigma:
        return None
    tests = ChangeTests(chart)
    if len(tests.judged) < 2 or (chart.any_alarms >= chart.first_judged).any():
        return None
    p_value, points = tests.excursion()
    shift = (chart.series.points.mean[points].mean() - standard.centre) / standard.sigma
    if p_value >= _SHIFT_P_VALUE or abs(shift) < _LEAST_SHIFT:
        return None
    headline = f"{chart.name} shifts at about {chart.place(points[0])}"
    text = (
        f"{headline}: {count(len(points), 'point')} in a row lie {number(abs(shift), 2)} sigmas "
        f"{'above' if shift > 0 else 'below'} the centre on average, although none is outside its limits."
    )
    return Concern(Fault.SHIFT, headline, text)


def _no_failures(chart: ChartedSeries) -> Concern | None:
    standard = chart.standard
    if not standard.readings:
        return None
    points = chart.series.points.part(chart.first_judged, None)
    worth = standard.widening() ** -2  # of a part, against an independent one
    run = screening.without_failures(points.mean, points.size * worth, standard.centre, standard.readings * worth)
    if not len(run):
        return None
    parts = int(points.size[run].sum())
    headline = f"{chart.name} has no failure in {count(parts, 'part')} from {chart.place(chart.first_judged + run[0])}"
    text = (
        f"{headline}, where the limits expect {parts * standard.centre:,.0f}. Check that the inspection still "
        "rejects. If the process has improved, set new limits."
    )
    return Concern(Fault.STUCK, headline, text)


def _saved_repeats(chart: ChartedSeries) -> tuple[int, int] | None:
    standard = chart.standard
    if chart.limits_from is LimitsSource.SAVED and isinstance(standard.repeats, int) and standard.readings:
        return standard.repeats, standard.readings
    return None


def _stuck(chart: ChartedSeries) -> Concern | None:
    series = chart.series
    run = screening.stuck(series.readings, _saved_repeats(chart) or (0, 0))
    if not len(run):
        return None
    headline = f"The gauge of {chart.name} looks stuck from {chart.place(series.point_of[run[0]])}"
    text = f"{headline}: it gives {_value(series.readings[run[0]])} for {len(run):,} readings in a row."
    return Concern(Fault.STUCK, headline, text)


def _constant(chart: ChartedSeries) -> Concern | None:
    readings = chart.series.readings[~np.isnan(chart.series.readings)]
    enough = _CONSTANT_READINGS if _saved_repeats(chart) else _CONSTANT_OF_UNKNOWN_GAUGE
    if chart.kind == "p" or len(readings) < enough or np.ptp(readings):
        return None
    text = f"All {len(readings):,} readings of {chart.name} are equal, so its gauge is stuck or too coarse."
    return Concern(Fault.STUCK, f"{chart.name} does not vary", text)


def _too_wide(chart: ChartedSeries, why: str) -> Concern:
    headline = f"The limits of {chart.name} are too wide to judge by"
    return Concern(Fault.WIDE_LIMITS, headline, f"{headline}: {why}")


def _wide_limits_of_shares(chart: ChartedSeries) -> Concern | None:
    if np.nanmin(chart.track.upper) < 1:
        return None
    return _too_wide(chart, "a point with nothing but failures is inside them. Take larger subgroups.")


def _wide_limits(chart: ChartedSeries) -> Concern | None:
    """Limits that were blown up hide any change. A saved baseline no longer shows by what, but the new points do."""
    standard = chart.standard
    if chart.limits_from is LimitsSource.TRIAL and standard.freedom:
        return None
    judged = _judged_sigma(chart)
    if judged is None:
        return None
    ratio = standard.sigma / judged.value
    most = _TOO_WIDE if standard.freedom else _STATED_TOO_WIDE
    if ratio <= most or f_tail(ratio**2, standard.freedom or control.EXACT_FREEDOM, judged.freedom) >= _WIDE_P_VALUE:
        return None
    return _too_wide(
        chart,
        f"their sigma is {number(standard.sigma, 3)}, and that of the points they judge is "
        f"{number(judged.value, 3)}. Set them again, from a steady time with no error code.",
    )


def _judged_sigma(chart: ChartedSeries) -> control.Sigma | None:
    """The sigma of the points that the limits judge: short-term, unless theirs is stated and may allow for wander."""
    judged = chart.series.point_of >= chart.first_judged
    readings = chart.series.readings[judged]
    readings = np.where(screening.left_out(readings, screening.gross(readings)), np.nan, readings)
    present = readings[~np.isnan(readings)]
    if len(present) < 2 or not np.ptp(present):
        return None
    sigma = control.Sigma(float(present.std(ddof=1)), freedom=len(present) - 1)
    if chart.standard.freedom:
        point_of = chart.series.point_of[judged]
        sigma = control.sigma(control.points(readings, point_of - point_of[0]), chart.spread_by) or sigma
    return sigma._replace(value=max(sigma.value, step_of(present) / 2))


def _unread(chart: ChartedSeries) -> Concern | None:
    series = chart.series
    unread = series.points.size == 0
    unread[[*series.beyond, *series.codes]] = False  # those have checks of their own
    unread = unread[chart.first_judged :]
    missing = np.isnan(series.readings[series.point_of >= chart.first_judged])
    if unread.mean() > _MOST_POINTS_UNREAD:
        headline = f"{chart.name} has no reading at {unread.sum():,} of the {count(len(unread), 'point')} to judge"
    elif unread[-_SILENT_POINTS:].all():
        silent_from = len(series.labels) - int(unread[::-1].argmin())
        headline = f"{chart.name} has no reading from {chart.place(silent_from)} on"
    elif missing.mean() > _MOST_READINGS_MISSING:
        headline = f"{chart.name} lacks {missing.sum():,} of the {count(len(missing), 'reading')} to judge"
    else:
        return None
    return Concern(Fault.UNREAD, headline, f"{headline}.")


def _little_data(chart: ChartedSeries) -> Concern | None:
    standard = chart.standard
    if not standard.readings and not standard.freedom:
        return None
    few_points = chart.baseline and np.count_nonzero(chart.series.points.size[: chart.baseline]) < _FEWEST_POINTS
    few_readings = standard.readings and standard.readings < _FEWEST_READINGS
    rough_sigma = standard.freedom and standard.freedom < _LEAST_FREEDOM
    one_swing = standard.wander and standard.wander.worth < _LEAST_WORTH
    if not (few_points or few_readings or rough_sigma or one_swing):
        return None
    headline = f"The limits of {chart.name} rest on too little data to judge by"
    text = (
        f"{headline}. Take them from at least {_FEWEST_POINTS} points and {_FEWEST_READINGS} readings "
        "in a row, or state --target and --sigma."
    )
    if one_swing:
        text = f"{headline}. Its readings wander slowly, so take a baseline in which they come and go several times."
    return Concern(Fault.LITTLE_DATA, headline, text)
