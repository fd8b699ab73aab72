"""The alarms that a gate passes over. Each point is one more try, so a steady process raises some in most long runs."""

import numpy as np

from flawlens.monitoring.charted_series import ChartedSeries, LimitsSource
from flawlens.runtime.arrays import Array
from flawlens.statistics import control
from flawlens.statistics.distributions import f_tail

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
    tests = _ChangeTests(chart)
    p_values = (tests.farthest(), tests.shift(), tests.scatter(), tests.extreme_spread())
    return alarms if all(charts * p_value > _RARE for p_value in p_values) else alarms[:0]


class _ChangeTests:
    """The p-values of the judged points. They allow for the baseline's own error, unless it is those very points."""

    def __init__(self, chart: ChartedSeries) -> None:
        standard = chart.standard
        are_new = chart.limits_from is not LimitsSource.TRIAL
        self.chart = chart
        self.points = chart.series.points.part(chart.first_judged, None)
        self.judged = chart.first_judged + np.flatnonzero(self.points.size)
        self.sigma = standard.sigma * standard.widening()
        self.freedom = standard.freedom if are_new and standard.freedom else control.EXACT_FREEDOM
        self.centre_variance = 1 / standard.readings if are_new and standard.readings else 0.0
        self.skewness = chart.skewness if are_new else 0.0
        #: Of a degree of freedom: a long tail makes any measure of spread vary more.
        self.worth = 1 / (1 + 0.75 * standard.skewness**2) if are_new and standard.skewness else 1.0

    def farthest(self) -> float:
        chart = self.chart
        outside = self.judged[chart.track.alarm[self.judged]]
        variances = np.square(chart.reaches[outside] / chart.width / self.sigma)
        scores = chart.scores[outside] * np.sqrt(variances / (variances + self.centre_variance))
        farthest = np.abs(control.unskewed(scores, self.skewness)).max(initial=0)
        return len(self.judged) * f_tail(farthest**2, 1, self.freedom)

    def shift(self) -> float:
        shift = (self.points.centre() - self.chart.standard.centre) / self.sigma
        return f_tail(shift**2 / (1 / self.points.size.sum() + self.centre_variance), 1, self.freedom)

    def scatter(self) -> float:
        if len(self.judged) < 2:
            return 1.0
        usual = control.Sigma(self.sigma, self.freedom)
        baseline = self.chart.series.points.part(0, self.chart.first_judged)
        if self.chart.spread_by is control.Spread.MOVING_RANGE and np.count_nonzero(baseline.size) > self.freedom + 1:
            usual = _scatter(baseline)  # moving ranges use only a part of what its readings tell
        now = _scatter(self.points)
        return f_tail((now.value / usual.value) ** 2, self.worth * now.freedom, self.worth * usual.freedom)

    def extreme_spread(self) -> float:
        """A range is taken as a standard deviation that is as precise, after Patnaik."""
        spread = self.chart.spread
        if spread is None:
            return 1.0
        least = 1.0
        for point in self.judged[spread.alarm[self.judged]]:
            usual = spread.centre[point]
            relative_error = (spread.upper[point] - usual) / self.chart.width / usual
            freedom = max(0.5 / relative_error**2, 1)
            ratio = (spread.statistic[point] / usual) ** 2 / (1 + 0.5 / freedom)  # its mean lies under its sigma
            tail = f_tail(ratio, max(self.worth * freedom, 1), self.worth * self.freedom)
            least = min(least, tail, 1 - tail)
        return len(self.judged) * least


def _scatter(points: control.Points) -> control.Sigma:
    """One reading's sigma, going by the points about their mean."""
    present = points.size > 0
    freedom = int(present.sum()) - 1
    squares = points.size[present] @ np.square(points.mean[present] - points.centre())
    return control.Sigma(np.sqrt(squares / freedom), freedom)
