"""The series that are watched: each reading's level, scatter and fit to the others, and the distance of all together.

They have a value for each group, since the rows of one are no separate evidence.
"""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from enum import Enum, auto

import numpy as np

from flawlens.exploration.changes import relations
from flawlens.exploration.salient.grouped import Partition
from flawlens.exploration.salient.residuals import ALPHA
from flawlens.exploration.salient.study import Study, Variable
from flawlens.runtime.arrays import Array
from flawlens.statistics import spikes
from flawlens.statistics.departures import FEWEST_IN_BASELINE, SHORTEST, Departure, departure
from flawlens.statistics.noises import wanders
from flawlens.statistics.rounding import resolution

_FEWEST_FOR_RELATIONS = 30  # groups in the baseline
_LOT = 8  # rows in a group, from which it is more than the repeats of one odd part
_NEARLY_COMPLETE = 0.95


class Aspect(Enum):
    LEVEL = auto()
    SCATTER = auto()
    GAPS = auto()  #: the share of readings that are missing
    SPIKES = auto()
    RELATION = auto()
    DISTANCE = auto()

    @property
    def is_joint(self) -> bool:
        return self in (Aspect.RELATION, Aspect.DISTANCE)


#: Each aspect's part of the probability of a false alarm.
_WEIGHTS = {Aspect.LEVEL: 4, Aspect.SCATTER: 1, Aspect.GAPS: 1, Aspect.RELATION: 1, Aspect.DISTANCE: 2}
_FOR_SPIKES = 0.1  # of that probability; the other aspects divide the rest
#: Steps and distances are skewed, and one outlier makes two large steps. So these must last.
_SHORTEST = {Aspect.SCATTER: 2 * SHORTEST, Aspect.DISTANCE: 2 * SHORTEST}


@dataclass(frozen=True)
class Signal:
    aspect: Aspect
    variable: str  #: empty for the distance
    values: Array  #: of each group, NaN where there is none
    baseline_groups: int
    shortest: int  #: groups in a row that make a change
    lots: int | None  #: of the baseline, where the groups are not those

    @property
    def baseline(self) -> Array:
        """One that never varies is taken to have been a step off once, as it might have been."""
        values = self.values[: self.baseline_groups]
        values = values[~np.isnan(values)]
        if len(values) and np.ptp(values) <= 1e-12 * np.abs(values).max():
            steps = np.abs(self.values - values[0])
            steps = steps[steps > 1e-12 * abs(values[0])]
            values[len(values) // 2] += steps.min() if len(steps) else 1
        return values

    @property
    def later(self) -> Array:
        """The later groups that have a value."""
        return np.flatnonzero(~np.isnan(self.values[self.baseline_groups :])) + self.baseline_groups

    @property
    def is_watched(self) -> bool:
        return len(self.baseline) >= FEWEST_IN_BASELINE

    def standardised(self) -> Array:
        return np.asarray((self.values - self.baseline.mean()) / self.baseline.std())

    def departure(self, alpha: float) -> Departure | None:
        return departure(self.baseline, self.values[self.later], alpha, self.shortest, self.lots)


class Watch:
    """The signals of a study that has a baseline."""

    def __init__(self, study: Study) -> None:
        is_later = np.arange(study.size) >= study.baseline
        self.groups = Partition(2 * study.groups + is_later)
        self.baseline_groups = len(np.unique(study.groups[: study.baseline]))
        self._lots = study.lots
        self.levels: dict[str, Signal] = {}
        self.signals: list[Signal] = []
        self.spikes: list[tuple[Signal, spikes.Spikes]] = []  #: those that recur, by their groups
        self._spike_allowance = len(study.variables) / _FOR_SPIKES
        for variable in study.variables.values():
            self._add_own(variable, of_images=study.of_images)
        readings = [level for name, level in self.levels.items() if not study.variables[name].is_share]
        self.steady = list(filter(_is_steady, readings))
        self.signals += self._joint(self.steady)
        self._counts = Counter(signal.aspect for signal in self.signals)

    def allowance(self, aspect: Aspect) -> float:
        """Bonferroni's factor on the p-value of one signal."""
        return self._counts[aspect] * sum(_WEIGHTS[own] for own in self._counts) / _WEIGHTS[aspect] / (1 - _FOR_SPIKES)

    def _add_own(self, variable: Variable, *, of_images: bool) -> None:
        name = variable.name
        values = variable.values
        known = ~np.isnan(values)
        with np.errstate(invalid="ignore"):
            means = self.groups.reduce(np.where(known, values, 0)) / self.groups.reduce(known.astype(float))
        level = self._signal(Aspect.LEVEL, name, means)
        if not level.is_watched:
            return
        if variable.outliers:
            means = self._less_recurring_spikes(level)
            level = replace(level, values=means)
        self.levels[name] = level
        self.signals.append(level)
        if variable.outliers:
            self.signals.append(self._signal(Aspect.SCATTER, name, self._steps(means)))
        if not known.all() and not of_images:  # failed frames are facts of their own
            self.signals.append(self._signal(Aspect.GAPS, name, self.groups.means(1.0 - known)))

    def _less_recurring_spikes(self, level: Signal) -> Array:
        """They are a change of their own. The other signals would show them faintly, and date them badly."""
        known = np.flatnonzero(~np.isnan(level.values))
        found = spikes.recurring(level.values[known], len(level.baseline), ALPHA / self._spike_allowance)
        if found is None:
            return level.values
        groups = known[found.places]
        signal = replace(level, aspect=Aspect.SPIKES)
        self.spikes.append((signal, spikes.Spikes(groups, found.p_value * self._spike_allowance)))
        calm = level.values.copy()
        calm[groups] = spikes.middles(level.values[known])[found.places]
        return calm

    def _signal(self, aspect: Aspect, variable: str, values: Array) -> Signal:
        one_lot_will_do = aspect is Aspect.LEVEL and np.median(self.groups.sizes) >= _LOT
        shortest = 1 if one_lot_will_do else _SHORTEST.get(aspect, SHORTEST)
        return Signal(aspect, variable, values, self.baseline_groups, shortest, self._lots)

    def _steps(self, means: Array) -> Array:
        """The root of each step from the value before, which is nearly normal and does not follow the level.

        A coarse gauge steps more often where the level lies between two of its marks, so its rounding is undone.
        """
        known = np.flatnonzero(~np.isnan(means))
        unrounding = resolution(means[known]) * np.random.default_rng(0).uniform(-0.5, 0.5, len(known))
        steps = np.full(len(means), np.nan)
        steps[known[1:]] = np.sqrt(np.abs(np.diff(means[known] + unrounding)))
        return steps

    def _joint(self, levels: list[Signal]) -> Iterator[Signal]:
        if len(levels) < 2:
            return
        rows = np.column_stack([level.standardised() for level in levels])
        complete = np.flatnonzero(~np.isnan(rows).any(axis=1))
        baseline = int(np.sum(complete < self.baseline_groups))
        if baseline < _FEWEST_FOR_RELATIONS:
            return
        misfits = relations.misfits(rows[complete], baseline)
        whole = np.full((len(rows), 1 + len(levels)), np.nan)
        whole[complete] = np.column_stack(misfits)
        yield self._signal(Aspect.DISTANCE, "", whole[:, 0])
        for level, residuals in zip(levels, whole[:, 1:].T, strict=True):
            yield self._signal(Aspect.RELATION, level.variable, residuals)


def _is_steady(level: Signal) -> bool:
    """Whether a reading can take part in the joint signals."""
    if np.mean(~np.isnan(level.values)) < _NEARLY_COMPLETE or not np.nanstd(level.values[: level.baseline_groups]):
        return False
    return not wanders(level.baseline, strongly=True)  # or it would draw all others after it
