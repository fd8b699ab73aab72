"""The alarms of a steady process: how many to expect, and which of them a gate passes over."""

import numpy as np

from flawlens.monitoring.charted_series import ChartedSeries
from flawlens.runtime.arrays import Array
from flawlens.statistics import control, run_rules
from flawlens.statistics.control import Spread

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
    """The judged alarms, if all are moving ranges that chance explains. A point outside its limits is never excused."""
    alarms = chart.any_alarms[chart.any_alarms >= chart.first_judged]
    is_level_quiet = not (chart.alarms >= chart.first_judged).any()
    return np.asarray(alarms if len(alarms) and is_level_quiet and _are_by_chance(chart, alarms) else alarms[:0])


def _are_by_chance(chart: ChartedSeries, alarms: Array) -> bool:
    """A few moving ranges, each no wider than two readings inside the textbook's limits can give."""
    if chart.spread is None or chart.spread_by is not Spread.MOVING_RANGE:
        return False
    judged = len(chart.series.labels) - chart.first_judged
    are_few = len(alarms) <= 2 + judged // _POINTS_PER_MOVING_RANGE
    return are_few and bool(chart.spread.statistic[alarms].max() <= 2 * chart.width * chart.standard.sigma)
