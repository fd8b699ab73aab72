"""A threshold for each class: suggested from all the data, and judged on groups that had no part in the choice."""

import shlex
from dataclasses import dataclass
from typing import Any

import numpy as np

from flawlens.detection.assessment import Run
from flawlens.detection.tuning import Tuner
from flawlens.labels import matching
from flawlens.labels.thresholds import Thresholds
from flawlens.runtime.arrays import Array
from flawlens.statistics.paired import Change, Direction, change

_ALPHA = 0.05


@dataclass(frozen=True, kw_only=True)
class ClassThresholds:
    """Each pair of counts is for the best single threshold and for those per class, both tuned on other groups."""

    suggested: Thresholds
    errors: Change  #: defects not found and named right, and predictions that are not correct
    counts: dict[str, tuple[int, int]]

    @property
    def option(self) -> str:
        return f"--confidence {shlex.quote(self.suggested.typed)}"

    @property
    def text(self) -> str:
        tally = f"on groups that had no part in the tuning, errors go from {self.errors.old:,} to {self.errors.new:,}"
        if self.errors.verdict is Direction.BETTER:
            return f"A threshold per class beats a single one: {tally}. Try {self.option}"
        return f"A threshold per class is not clearly better than a single one: {tally}."

    def to_dict(self) -> dict[str, Any]:
        return {
            "suggested": dict(self.suggested.by_class),
            "rest": self.suggested.rest,
            "confidence": self.suggested.typed,
            "better": self.errors.verdict is Direction.BETTER,
            "errors": self.errors.to_dict(),
            "held_out": {name: {"single": one, "per_class": each} for name, (one, each) in self.counts.items()},
        }


def suggest(run: Run) -> ClassThresholds | None:
    """None where there are no scores, no two classes, or too few groups to hold some out."""
    scene, group, seed = run.scene, run.dataset.images.group, run.dataset.inputs.seed
    if scene.confidence is None or not run.labelled.by_class or len(np.unique(scene.prediction_class)) < 2:
        return None
    tuner = Tuner(scene, run.point.iou, by_class=True)
    if not (suggested := tuner.per_class()).by_class or group.max() < 4:
        return None
    single_errors, single = _judge(run, tuner.held_out(tuner.single, group, seed))
    class_errors, per_class = _judge(run, tuner.held_out(tuner.per_class, group, seed))
    errors = change(single_errors, class_errors, group, _ALPHA, seed)
    counts = {name: (single[name], per_class[name]) for name in single}
    return ClassThresholds(suggested=suggested, errors=errors, counts=counts)


def _judge(run: Run, limits: Array) -> tuple[Array, dict[str, int]]:
    """Each image's errors, which are those that F1 counts, and the totals that a reader weighs."""
    scene, images = run.scene, len(run.samples)
    outcomes = matching.outcomes(scene, run.point.iou, limits)
    not_found = scene.truth_image[(outcomes.truth == "missed") | (outcomes.truth == "misclassified")]
    extra = (outcomes.prediction == "false_alarm") | (outcomes.prediction == "duplicate")
    not_correct = scene.prediction_image[extra | (outcomes.prediction == "misclassified")]
    point = run.parts.point(scene.kept(limits))
    per_part = {"escapes_without_luck": point.escapes_without_luck.events, "false_rejects": point.false_rejects.events}
    return np.bincount(np.append(not_found, not_correct), minlength=images), outcomes.counts() | per_part
