"""The alarms that a gate passes over. Each point is one more try, so a steady process raises some in most long runs."""

import numpy as np

from flawlens.monitoring.change_tests import ChangeTests
from flawlens.monitoring.charted_series import ChartedSeries
from flawlens.runtime.arrays import Array

_RARE = 0.025  # the p-value, over a whole run, under which a test finds a change
_LATEST = 3  # points, after which too few follow to show that the process has come back


def excused(chart: ChartedSeries, charts: int) -> Array:
    """The judged alarms of one of so many `charts`, if its process shows no change and has gone on since; else none."""
    alarms = chart.any_alarms[chart.any_alarms >= chart.first_judged]
    if not len(alarms) or not chart.standard.sigma:
        return alarms[:0]
    of_level = chart.alarms[chart.alarms >= chart.first_judged]
    latest = np.flatnonzero(chart.series.points.size)[-_LATEST:]
    if len(of_level) and (chart.is_strict or chart.series.codes or of_level[-1] >= latest[0]):
        return alarms[:0]
    tests = ChangeTests(chart)
    p_values = (tests.farthest(), tests.excursion().p_value, tests.shift(), tests.scatter(), tests.extreme_spread())
    return alarms if all(charts * p_value > _RARE for p_value in p_values) else alarms[:0]
