"""The alarms of a steady process: how many to expect, and which of them a gate passes over."""

from statistics import NormalDist

import numpy as np

from flawlens.monitoring.charted_series import ChartedSeries, LimitsSource
from flawlens.runtime.arrays import Array
from flawlens.statistics import control, run_rules
from flawlens.statistics.control import Spread

_QUIET_POINTS = 5  # after a lone alarm, to show that no change began there
_POINTS_PER_MOVING_RANGE = 50  # a steady process puts about 1 in 100 over its limit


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


def excused(chart: ChartedSeries) -> Array:
    """All the judged alarms, if chance explains every one. Otherwise none."""
    alarms = chart.any_alarms[chart.any_alarms >= chart.first_judged]
    if len(alarms) and _level_is_by_chance(chart) and _spread_is_by_chance(chart):
        return np.asarray(alarms)
    return np.asarray(alarms[:0])


def _true_width(chart: ChartedSeries) -> float:
    """The limits' width in estimated standard errors, were their rate of false alarms to be the textbook's."""
    standard = chart.standard
    if chart.limits_from is LimitsSource.TRIAL or not standard.freedom:
        return chart.width
    from flawlens.statistics.distributions import t_quantile

    return -t_quantile(round(standard.freedom), NormalDist().cdf(-min(chart.width, 8)))


def _level_is_by_chance(chart: ChartedSeries) -> bool:
    """One point that is outside by less than the limits' own error, after which the process goes on as before."""
    alarms = chart.alarms[chart.alarms >= chart.first_judged]
    if len(alarms) != 1:
        return not len(alarms)
    [point] = alarms
    is_of_limits_alone = chart.track.alarm[point] and not chart.broken_rules(point) and point not in chart.series.codes
    later = np.count_nonzero(chart.series.points.size[point + 1 :])
    if chart.standard.wander or not is_of_limits_alone or later < _QUIET_POINTS:
        return False
    return bool(abs(chart.scores[point]) <= _true_width(chart))


def _spread_is_by_chance(chart: ChartedSeries) -> bool:
    """A few moving ranges, each no wider than two readings inside the textbook's limits can give."""
    alarms = chart.spread_alarms[chart.spread_alarms >= chart.first_judged]
    if chart.spread is None or not len(alarms):
        return True
    judged = len(chart.series.labels) - chart.first_judged
    if chart.spread_by is not Spread.MOVING_RANGE or len(alarms) > 2 + judged // _POINTS_PER_MOVING_RANGE:
        return False
    return bool(chart.spread.statistic[alarms].max() <= 2 * chart.width * chart.standard.sigma)
