"""The alarms of a steady process: how many to expect, and which of them a gate passes over."""

from collections.abc import Iterator

import numpy as np

from flawlens.monitoring.charted_series import ChartedSeries, LimitsSource
from flawlens.runtime.arrays import Array
from flawlens.statistics import control, run_rules
from flawlens.statistics.distributions import f_tail

_RARE = 0.025  # the p-value, over a whole run, under which one of the tests of a change finds one
_LATEST = 3  # points, after which too few follow to show that the process has come back
EXACT = 1e6  #: degrees of freedom that are as good as a known sigma


def expected_alarms(chart: ChartedSeries) -> float:
    """How many of the chart's points a steady process would put outside the limits."""
    standard = chart.standard
    if not standard.sigma:
        return 0.0
    reaches = chart.reaches / (standard.sigma * standard.widening())
    exact = len(reaches) if standard.wander else chart.baseline  # limits for wander allow for their own error
    own, later = (part[~np.isnan(part)] for part in np.split(reaches, [exact]))
    expected = control.chance_alarms(own, chart.width, readings=None, freedom=None)
    return expected + control.chance_alarms(later, chart.width, readings=standard.readings, freedom=standard.freedom)


def rules_cost(chart: ChartedSeries) -> run_rules.Cost:
    """The false alarms that the run rules would raise among the chart's points."""
    standard = chart.standard
    own = int(np.count_nonzero(chart.series.points.size[: chart.baseline]))
    size = float(np.median(chart.series.points.size[chart.series.points.size > 0]))
    behind = standard.readings and max(1, round(standard.readings / size))
    stretches = ((own, None, None), (chart.points_read - own, behind, standard.freedom))
    costs = [
        (points, run_rules.cost(chart.rules, chart.width, points, behind=behind, freedom=freedom))
        for points, behind, freedom in stretches
        if points and chart.rules
    ]
    by_rule = {rule: sum(points * cost.by_rule[rule] for points, cost in costs) for rule in chart.rules}
    return run_rules.Cost(by_rule, sum(points * cost.added for points, cost in costs))


def excused(chart: ChartedSeries, charts: int) -> Array:
    """The judged alarms, if the process shows no change and has gone on since; else none.

    Each point of so many `charts` is one more try, so a steady process raises an alarm in most long runs.
    """
    alarms = chart.any_alarms[chart.any_alarms >= chart.first_judged]
    if not len(alarms) or not chart.standard.sigma:
        return alarms[:0]
    of_level = chart.alarms[chart.alarms >= chart.first_judged]
    latest = np.flatnonzero(chart.series.points.size)[-_LATEST:]
    if len(of_level) and (chart.is_strict or chart.series.codes or of_level[-1] >= latest[0]):
        return alarms[:0]
    return alarms if charts * min(_p_values(chart)) > _RARE else alarms[:0]


def _p_values(chart: ChartedSeries) -> Iterator[float]:
    """Of the judged points: the farthest, their mean, their scatter and the most extreme spread."""
    standard = chart.standard
    are_new = chart.limits_from is not LimitsSource.TRIAL
    freedom = (are_new and standard.freedom) or EXACT
    centre_variance = 1 / standard.readings if are_new and standard.readings else 0.0
    sigma = standard.sigma * standard.widening()
    judged = chart.first_judged + np.flatnonzero(chart.series.points.size[chart.first_judged :])
    points = len(judged)
    sizes = chart.series.points.size[judged]
    means = chart.series.points.mean[judged]

    variances = np.square(chart.reaches[judged] / chart.width / sigma)
    farthest = np.max(np.square(chart.scores[judged]) * variances / (variances + centre_variance))
    yield points * f_tail(farthest, 1, freedom)
    shift = (np.average(means, weights=sizes) - standard.centre) / sigma
    yield f_tail(shift**2 / (1 / sizes.sum() + centre_variance), 1, freedom)
    if points > 1:
        usual = control.Sigma(sigma, freedom)
        baseline = chart.series.points.part(0, chart.first_judged)
        if chart.spread_by is control.Spread.MOVING_RANGE and np.count_nonzero(baseline.size) > freedom + 1:
            usual = _scatter(baseline)  # moving ranges use only a part of what its readings tell
        scatter = _scatter(chart.series.points.part(chart.first_judged, None))
        yield f_tail((scatter.value / usual.value) ** 2, scatter.freedom, usual.freedom)
    if chart.spread:
        yield points * _extreme_spread(chart.spread, judged[chart.spread.alarm[judged]], chart.width, freedom)


def _scatter(points: control.Points) -> control.Sigma:
    """One reading's sigma, going by the points about their mean."""
    present = points.size > 0
    freedom = int(present.sum()) - 1
    squares = points.size[present] @ np.square(points.mean[present] - points.centre())
    return control.Sigma(np.sqrt(squares / freedom), freedom)


def _extreme_spread(spread: control.Track, alarms: Array, width: float, freedom: float) -> float:
    """The least p-value of its alarms. A range is taken as a standard deviation that is as precise, after Patnaik."""
    usual = spread.centre[alarms]
    own_freedom = np.maximum(0.5 * np.square(width * usual / (spread.upper[alarms] - usual)), 1)
    ratios = spread.statistic[alarms] / usual / np.sqrt(1 + 0.5 / own_freedom)  # its mean lies under its sigma
    tails = [f_tail(ratio**2, own, freedom) for ratio, own in zip(ratios, own_freedom, strict=True)]
    return min((min(tail, 1 - tail) for tail in tails), default=1.0)
