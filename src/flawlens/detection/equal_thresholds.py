"""For a model whose threshold was not stated, the one at which it costs the line what the other model does.

The cost is the false rejects or, where there are no good parts, the false alarms.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from flawlens.detection import paired_counts, regression
from flawlens.detection.loading import Detections
from flawlens.detection.operating_point import Basis, OperatingPoint
from flawlens.detection.paired_counts import Counts
from flawlens.detection.run import Run, match_at
from flawlens.detection.tuning import Tuner, tidy
from flawlens.findings.parts import Parts
from flawlens.labels.thresholds import Thresholds
from flawlens.runtime.arrays import Array
from flawlens.statistics.paired import Direction

_STANDARD_ERRORS = 2.0  # within so many, two costs cannot be told apart
_STEPS = 4


class _Costs(NamedTuple):
    """Everything that a low enough threshold would count as a cost."""

    scores: Array
    group: Array


def at_equal_cost(old: Run, candidate: Detections, point: OperatingPoint) -> tuple[Run, Run]:
    """The old run and the new, where `point` is the new model's. If neither threshold was stated, the old leads."""
    seed = old.dataset.inputs.seed
    if point.tuned:
        choices = _choices(candidate, point, other=old)
        fairest = _fairest(choices, lambda choice: paired_counts.count(old, candidate, choice.thresholds), seed)
        return old, match_at(candidate, fairest)

    new = match_at(candidate, point)
    if not old.point.tuned or new.predictions.is_empty():
        return old, new

    def counts_at(choice: OperatingPoint) -> Counts:
        return paired_counts.swapped(paired_counts.count(new, old.detections, choice.thresholds))

    choices = _choices(old.detections, old.point, other=new)
    return match_at(old.detections, _fairest(choices, counts_at, seed)), new


def _fairest(choices: list[OperatingPoint], counts_at: Callable[[OperatingPoint], Counts], seed: int) -> OperatingPoint:
    """Exactly equal cost, unless the new model loses there and does not at a cost that is equal within chance."""
    for choice in choices:
        changes = regression.count_changes(counts_at(choice), seed)
        worse = any(change.verdict is Direction.WORSE for change in changes.values())
        if not worse and not regression.large_losses(changes):
            return choice
    return choices[0]


def _choices(detections: Detections, point: OperatingPoint, *, other: Run) -> list[OperatingPoint]:
    """The threshold at equal cost, and then steps towards equal detection while the cost is equal within chance.

    With few good parts, one stray false alarm moves the first a long way. The others keep that from passing for
    a change in the model.
    """
    tuner = Tuner(detections.labels.scene, point.iou, detections.labels.by_class)
    parts = detections.dataset.parts(tuner.scene, point.iou)
    costs = _costs(parts, tuner.scores)
    other_costs = _costs(other.parts, np.where(other.kept, 1.0, -np.inf))

    thresholds = np.unique(tuner.scores)
    excess = _reaching(costs.scores, thresholds) - len(other_costs.scores)
    least_excess = min(excess.tolist(), key=lambda value: (abs(value), value))  # of two as near, the cheaper
    nearest = thresholds[excess == least_excess]
    equal = tuner.best_between(float(nearest[0]), float(nearest[-1]))

    slack = _STANDARD_ERRORS * _standard_error(costs.group[costs.scores >= equal], other_costs.group, parts)
    alike = thresholds[np.abs(excess) <= max(slack, abs(least_excess))]
    goal = _nearest_to_equal_detection(tuner, alike, hits=other.outcomes.counts()["correct"], start=equal)

    point = replace(point, cost="false rejects" if parts.good.any() else "false alarms")
    first = replace(point, thresholds=Thresholds(equal), basis=Basis.NEAREST_COST if least_excess else Basis.EQUAL_COST)
    steps = _steps(thresholds, equal, goal)
    return [first, *(replace(point, thresholds=Thresholds(step), basis=Basis.COST_WITHIN_CHANCE) for step in steps)]


def _costs(parts: Parts, scores: Array) -> _Costs:
    if parts.good.any():
        scores = parts.highest(scores)[parts.good]
        group = parts.group[parts.good]
    else:
        scores = scores[~parts.on_defect]
        group = parts.group[parts.predicted_on[~parts.on_defect]]
    reachable = np.isfinite(scores)
    return _Costs(scores[reachable], group[reachable])


def _reaching(scores: Array, thresholds: Array) -> Array:
    """How many of the scores reach each threshold."""
    return np.asarray(len(scores) - np.searchsorted(np.sort(scores), thresholds))


def _standard_error(own_groups: Array, other_groups: Array, parts: Parts) -> float:
    """Of the difference between two costs, from the group of each item, and allowing for one group more."""
    groups = int(parts.group.max()) + 1
    own = np.bincount(own_groups, minlength=groups)
    other = np.bincount(other_groups, minlength=groups)
    typical_group = max(1.0, float(other @ other) / max(len(other_groups), 1))
    return float(np.hypot(np.linalg.norm(own - other), typical_group))


def _nearest_to_equal_detection(tuner: Tuner, thresholds: Array, *, hits: int, start: float) -> float:
    """The threshold that comes nearest to so many hits; of several, the nearest to `start`."""
    gap = np.abs(_reaching(tuner.scores[tuner.matched >= 0], thresholds) - hits)
    best = thresholds[gap == gap.min()]
    return float(best[np.abs(best - start).argmin()])


def _steps(thresholds: Array, start: float, goal: float) -> list[float]:
    """A few thresholds after `start`, up to `goal`, with equally many scores between them."""
    first, last = np.searchsorted(thresholds, [start, goal])
    places = np.linspace(first, last, _STEPS + 1).round().astype(int)[1:]
    distinct = dict.fromkeys(tidy(step, thresholds) for step in thresholds[places].tolist())
    return [step for step in distinct if step != start]
