"""The alarms that a gate passes over, since a steady process would fail it too often by them."""

import math
from statistics import NormalDist

import numpy as np

from flawlens.monitoring.charted_series import ChartedSeries, LimitsSource
from flawlens.runtime.arrays import Array
from flawlens.statistics.control import Spread

_QUIET_POINTS = 5  # after a lone alarm, to show that no change began there
_POINTS_PER_MOVING_RANGE = 50  # a steady process puts about 1 in 100 over its limit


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
    """A moving range's limit is passed three times as often as a reading's. A few that a reading's would hold pass."""
    alarms = chart.spread_alarms[chart.spread_alarms >= chart.first_judged]
    if chart.spread is None or not len(alarms):
        return True
    judged = len(chart.series.labels) - chart.first_judged
    if chart.spread_by is not Spread.MOVING_RANGE or len(alarms) > 2 + judged // _POINTS_PER_MOVING_RANGE:
        return False
    return bool(chart.spread.statistic[alarms].max() <= math.sqrt(2) * chart.standard.sigma * _true_width(chart))
