"""A threshold for each class: suggested from all the data, and judged on groups that had no part in the choice."""

import shlex
from dataclasses import dataclass
from typing import Any

import numpy as np

from flawlens.detection.run import Run
from flawlens.detection.tuning import FOLDS
from flawlens.labels.thresholds import Thresholds
from flawlens.runtime.arrays import Array
from flawlens.statistics.paired import Change, Direction, change

_ALPHA = 0.05


@dataclass(frozen=True, kw_only=True)
class ClassThresholds:
    """The best single threshold against those per class, both tuned on other groups than they are judged on."""

    suggested: Thresholds
    errors: Change  #: defects not found and named right, and predictions that are not correct
    single_counts: dict[str, int]
    per_class_counts: dict[str, int]

    @property
    def better(self) -> bool:
        return self.errors.verdict is Direction.BETTER

    @property
    def option(self) -> str:
        return f"--confidence {shlex.quote(self.suggested.typed)}"

    @property
    def text(self) -> str:
        tally = f"on groups that had no part in the tuning, errors go from {self.errors.old:,} to {self.errors.new:,}"
        if self.better:
            return f"A threshold per class beats a single one: {tally}. Try {self.option}"
        return f"A threshold per class is not clearly better than a single one: {tally}."

    def to_dict(self) -> dict[str, Any]:
        return {
            "suggested": dict(self.suggested.by_class),
            "rest": self.suggested.rest,
            "confidence": self.suggested.typed,
            "better": self.better,
            "errors": self.errors.to_dict(),
            "held_out": {
                name: {"single": single, "per_class": self.per_class_counts[name]}
                for name, single in self.single_counts.items()
            },
        }


def suggest(run: Run) -> ClassThresholds | None:
    """None where there are no scores, no two classes, or too few groups to hold some out."""
    if run.scene.confidence is None or not run.by_class or len(np.unique(run.scene.prediction_class)) < 2:
        return None
    tuner = run.tuner
    group = run.dataset.images.group
    seed = run.dataset.inputs.seed
    suggested = tuner.per_class()
    if not suggested.by_class or group.max() + 1 < FOLDS:
        return None
    single_errors, single_counts = _judge(run, tuner.held_out(tuner.single, group, seed))
    per_class_errors, per_class_counts = _judge(run, tuner.held_out(tuner.per_class, group, seed))
    return ClassThresholds(
        suggested=suggested,
        errors=change(single_errors, per_class_errors, group, _ALPHA, seed),
        single_counts=single_counts,
        per_class_counts=per_class_counts,
    )


def _judge(run: Run, limits: Array) -> tuple[Array, dict[str, int]]:
    """Each image's errors, which are those that F1 counts, and the totals that a reader weighs."""
    scene = run.scene
    outcomes = run.outcomes_at(limits)
    wrong_defects = (outcomes.truth == "missed") | (outcomes.truth == "misclassified")
    extra = (outcomes.prediction == "false_alarm") | (outcomes.prediction == "duplicate")
    wrong_predictions = extra | (outcomes.prediction == "misclassified")
    images = np.append(scene.truth_image[wrong_defects], scene.prediction_image[wrong_predictions])
    point = run.parts.point(scene.kept(limits))
    per_part = {"escapes_without_luck": point.escapes_without_luck.events, "false_rejects": point.false_rejects.events}
    return np.bincount(images, minlength=len(run.samples)), outcomes.counts() | per_part
