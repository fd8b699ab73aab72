"""Whether the judged points, taken together, show a process that has changed."""

from typing import NamedTuple

import numpy as np

from flawlens.monitoring.charted_series import ChartedSeries, LimitsSource
from flawlens.runtime.arrays import Array
from flawlens.statistics import control
from flawlens.statistics.distributions import f_tail

_FARTHEST = 10  # points, that are tested together
_TRIES_PER_LENGTH = 3  # what the overlapping stretches that start within one's length are worth


class Excursion(NamedTuple):
    p_value: float
    points: Array


class ChangeTests:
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
        self.skewness = standard.skewness if are_new and standard.skewness else 0.0  #: of one reading
        #: Of a degree of freedom: a long tail makes any measure of spread vary more.
        self.worth = 1 / (1 + 0.75 * self.skewness**2)

    def farthest(self) -> float:
        """One point far out, or several that are less so."""
        farthest = np.sort(self._stretch_scores(1))[::-1][:_FARTHEST]
        ranks = np.arange(1, len(farthest) + 1)
        expected = len(self.judged) * np.array([self._tail(score) for score in farthest])
        chances = expected**ranks / np.cumprod(ranks)  # at most, of so many so far out
        return float(np.min(ranks * chances))  # each further rank is one more try

    def excursion(self) -> Excursion:
        """The stretch that lies most plainly at another level, which the mean of a long run would hide."""
        points = len(self.judged)
        lengths = {points, *(2**doublings for doublings in range(1, points.bit_length()))}
        tries = sum((points - length + 1) * min(1, _TRIES_PER_LENGTH / length) for length in lengths)
        length = max(lengths, key=lambda length: self._stretch_scores(length).max())
        scores = self._stretch_scores(length)
        start = int(scores.argmax())
        return Excursion(tries * self._tail(scores[start]), self.judged[start : start + length])

    def _stretch_scores(self, length: int) -> Array:
        """How far each stretch of so many points lies from all others, in standard errors.

        If the process is steady, the judged points tell its centre and sigma too, often better than the baseline.
        """
        present = self.points.size > 0
        sizes = self.points.size[present]
        offsets = (self.points.mean[present] - self.chart.standard.centre) / self.sigma
        readings = sizes.sum() + (1 / self.centre_variance if self.centre_variance else np.inf)
        centre = (sizes * offsets).sum() / readings
        squares = self.freedom + (sizes * offsets * (offsets - centre)).sum()
        inside = _running_sums(sizes, length)
        scores = _running_sums(sizes * (offsets - centre), length) / np.sqrt(inside * (1 - inside / readings))
        scores /= np.sqrt((squares - scores**2) / self._pooled_freedom)
        smoothing = 2 / (length + 1)  # of the EWMA that averages as much noise away
        scores *= self.chart.standard.widening() / self.chart.standard.widening(smoothing)
        unskewed = control.unskewed(scores, self.skewness / np.sqrt(inside.mean()))
        return np.asarray(np.fmin(abs(unskewed), abs(scores)))  # a gamma's short side ends sooner than a real one

    @property
    def _pooled_freedom(self) -> float:
        return self.freedom + len(self.judged) - 1

    def _tail(self, score: float) -> float:
        return f_tail(score**2, 1, self._pooled_freedom)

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


def _running_sums(values: Array, length: int) -> Array:
    sums = np.concatenate([[0], np.cumsum(values)])
    return np.asarray(sums[length:] - sums[:-length])


def _scatter(points: control.Points) -> control.Sigma:
    """One reading's sigma, going by the points about their mean."""
    present = points.size > 0
    freedom = int(present.sum()) - 1
    squares = points.size[present] @ np.square(points.mean[present] - points.centre())
    return control.Sigma(np.sqrt(squares / freedom), freedom)
