"""Every count that two detectors are compared on, row by row."""

from enum import StrEnum
from typing import NamedTuple, TypeAlias

import numpy as np

from flawlens.detection.loading import Detections
from flawlens.detection.run import Run
from flawlens.labels import matching
from flawlens.labels.matching import Outcomes, Scene
from flawlens.labels.thresholds import Thresholds
from flawlens.runtime.arrays import Array
from flawlens.statistics.paired import Paired


class Metric(StrEnum):
    """What is counted. The values are the keys of summary.json."""

    ESCAPES = "escapes_without_luck"
    FALSE_REJECTS = "false_rejects"
    MISSED = "missed"
    NOT_CORRECT = "not_correct"
    FALSE_ALARMS = "false_alarms"


_WORDS = {
    Metric.ESCAPES: "escapes without luck",
    Metric.FALSE_REJECTS: "false rejects",
    Metric.MISSED: "misses",
    Metric.NOT_CORRECT: "defects missed or wrongly named",
    Metric.FALSE_ALARMS: "false alarms",
}


class Count(NamedTuple):
    """A metric, over all classes or in one."""

    metric: Metric
    label: str | None = None

    def __str__(self) -> str:
        words = _WORDS[self.metric]
        return words if self.label is None else f"{words} in class {self.label}"


Counts: TypeAlias = dict[Count, Paired]


def count(old: Run, new: Detections, thresholds: Thresholds | None) -> Counts:
    """The old run against the new predictions at these thresholds. Nothing is measured, so it is cheap to repeat."""
    scene = new.labels.scene
    group = old.dataset.images.group
    outcomes = matching.outcomes(scene, old.point.iou, scene.limits(thresholds), new.labels.by_class)
    kept = outcomes.prediction != "dropped"
    parts = old.dataset.parts(scene, old.point.iou)

    escaped = Paired(old.parts.undetected(old.kept), parts.undetected(kept), parts.group)
    rejected = Paired(old.parts.having(old.kept), parts.having(kept), parts.group)
    by_defect = Paired(old.outcomes.truth, outcomes.truth, group[scene.truth_image])
    counts = {
        Count(Metric.ESCAPES): _among(parts.bad, escaped),
        Count(Metric.FALSE_REJECTS): _among(parts.good, rejected),
        Count(Metric.MISSED): _missed(_among(~scene.crowd, by_defect)),
    }
    if new.labels.by_class and max(len(scene.classes), len(old.scene.classes)) > 1:
        counts[Count(Metric.NOT_CORRECT)] = _not_correct(_among(~scene.crowd, by_defect))
    old_alarms = _alarms_by_image(old.scene, old.outcomes)
    counts[Count(Metric.FALSE_ALARMS)] = Paired(old_alarms, _alarms_by_image(scene, outcomes), group)
    if len(parts.has_class) > 1:
        for label in parts.has_class:
            of_class = ~scene.crowd & (scene.truth_class == scene.classes.index(label))
            counts |= _class_counts(label, _among(of_class, by_defect))
    return counts


def swapped(counts: Counts) -> Counts:
    return {name: Paired(paired.new, paired.old, paired.group) for name, paired in counts.items()}


def _class_counts(label: str, outcomes: Paired) -> Counts:
    counts = {Count(Metric.MISSED, label): _missed(outcomes)}
    if (outcomes.old == "misclassified").any() or (outcomes.new == "misclassified").any():
        counts[Count(Metric.NOT_CORRECT, label)] = _not_correct(outcomes)
    return counts


def _among(rows: Array, paired: Paired) -> Paired:
    return Paired(paired.old[rows], paired.new[rows], paired.group[rows])


def _missed(outcomes: Paired) -> Paired:
    return Paired(outcomes.old == "missed", outcomes.new == "missed", outcomes.group)


def _not_correct(outcomes: Paired) -> Paired:
    return Paired(outcomes.old != "correct", outcomes.new != "correct", outcomes.group)


def _alarms_by_image(scene: Scene, outcomes: Outcomes) -> Array:
    return np.bincount(scene.prediction_image[outcomes.prediction == "false_alarm"], minlength=len(scene.image_rank))
