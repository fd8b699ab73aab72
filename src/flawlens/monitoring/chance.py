"""How many alarms to expect of a steady process."""

from functools import partial

import numpy as np

from flawlens.monitoring.charted_series import ChartedSeries
from flawlens.statistics import control, run_rules


def expected_alarms(chart: ChartedSeries) -> float:
    """How many of the chart's points a steady process would put outside the limits."""
    standard = chart.standard
    if not standard.sigma:
        return 0.0
    reaches = chart.reaches / (standard.sigma * standard.widening())
    exact = len(reaches) if standard.wander else chart.baseline  # limits for wander allow for their own error
    own, later = (part[~np.isnan(part)] for part in np.split(reaches, [exact]))
    alarms = partial(control.chance_alarms, width=chart.width, skewness=chart.skewness)
    return alarms(own, readings=None, freedom=None) + alarms(
        later, readings=standard.readings, freedom=standard.freedom
    )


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
