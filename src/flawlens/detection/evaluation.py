"""Summary figures of a detector: results per class, the confusion matrix and COCO's AP."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from flawlens.labels.matching import ABSORBED, MISS_KINDS, Outcomes, Scene
from flawlens.runtime.arrays import Array, starts
from flawlens.statistics.intervals import Rate, rate

_IOUS = np.linspace(0.5, 0.95, 10)
_RECALLS = np.linspace(0, 1, 101)
_MOST_DETECTIONS = 100  # per image and class; COCO's rule, and for AP alone


@dataclass(frozen=True)
class ClassResult:
    name: str
    missed: Rate  #: among its true defects
    misclassified: Rate  #: among those found
    false_alarms: Rate  #: among the kept predictions of this class
    ap: float | None
    ap50: float | None

    def to_dict(self) -> dict[str, Any]:
        rates = {name: getattr(self, name).to_dict() for name in ("missed", "misclassified", "false_alarms")}
        return {"name": self.name, **rates, "ap": self.ap, "ap50": self.ap50}


@dataclass(frozen=True)
class Evaluation:
    counts: dict[str, int]
    overall: ClassResult
    classes: list[ClassResult]
    confusion: list[list[int]]  #: true classes, then background, by predicted classes, then missed
    miss_kinds: dict[str, int]
    ap75: float | None
    beyond_cap: int  #: predictions that AP leaves out, by COCO's cap

    def to_dict(self) -> dict[str, Any]:
        overall = self.overall.to_dict()
        return {
            "counts": self.counts,
            "rates": {name: overall[name] for name in ("missed", "misclassified", "false_alarms")},
            "classes": [result.to_dict() for result in self.classes],
            "confusion": self.confusion,
            "miss_kinds": self.miss_kinds,
            "average_precision": {"ap": self.overall.ap, "ap50": self.overall.ap50, "ap75": self.ap75},
            "predictions_beyond_ap_cap": self.beyond_cap,
        }


def evaluate(scene: Scene, result: Outcomes, group: Array, by_class: bool) -> Evaluation:
    """Count the outcomes. `group` numbers each image's group, for the intervals."""
    precision = average_precision(scene, by_class)
    missed, wrong, alarm = (
        result.truth == "missed",
        result.truth == "misclassified",
        result.prediction == "false_alarm",
    )
    counted = ~np.isin(result.prediction, ["dropped", "ignored"])
    truth_group, prediction_group = group[scene.truth_image], group[scene.prediction_image]

    def mean(values: Array) -> float | None:
        return None if np.isnan(values).all() else float(np.nanmean(values))

    def summarise(name: str, truth: Array, predicted: Array, ap: Array) -> ClassResult:
        found = truth & ~missed
        return ClassResult(
            name,
            rate(missed[truth], truth_group[truth]),
            rate(wrong[found], truth_group[found]),
            rate(alarm[predicted], prediction_group[predicted]),
            mean(ap),
            mean(ap[..., 0]),
        )

    classes = [
        summarise(
            name,
            (scene.truth_class == at) & ~scene.crowd,
            (scene.prediction_class == at) & counted,
            precision[at] if by_class else np.full(1, np.nan),
        )
        for at, name in enumerate(scene.classes)
    ]
    nothing = len(scene.classes)
    answer = np.full(len(missed), nothing)
    answer[result.pair >= 0] = scene.prediction_class[scene.pairs.prediction[result.pair[result.pair >= 0]]]
    confusion = np.zeros((nothing + 1, nothing + 1), dtype=int)
    np.add.at(confusion, (scene.truth_class[~scene.crowd], answer[~scene.crowd]), 1)
    np.add.at(confusion[nothing], scene.prediction_class[alarm], 1)
    return Evaluation(
        result.counts(),
        summarise("all", ~scene.crowd, counted, precision),
        classes,
        confusion.tolist(),
        {kind: int(np.count_nonzero(result.detail == kind)) for kind in MISS_KINDS},
        mean(precision[:, 5]),
        int(np.count_nonzero(~_within_cap(scene, by_class))),
    )


def average_precision(scene: Scene, by_class: bool = True) -> Array:
    """COCO's AP for each class (rows) at IoU 0.5, 0.55, ... 0.95; NaN without true defects or scores."""
    truth_class, predicted_class = scene.truth_class * by_class, scene.prediction_class * by_class
    defects = np.bincount(truth_class[~scene.crowd], minlength=len(scene.classes) if by_class else 1)
    table = np.where(defects[:, None] > 0, np.zeros(len(_IOUS)), np.nan)
    if scene.confidence is None:
        return table * np.nan if len(predicted_class) else table
    kept = _within_cap(scene, by_class)
    order = np.lexsort((scene.image_rank[scene.prediction_image], -scene.confidence, predicted_class))
    allowed = (scene.same_class | (not by_class)) & kept[scene.pairs.prediction]
    for column, iou in enumerate(_IOUS.tolist()):
        matched = scene.assign(iou, allowed)
        ranked = order[(kept & (matched != ABSORBED))[order]]
        edges = np.searchsorted(predicted_class[ranked], np.arange(len(defects) + 1))
        for row in np.flatnonzero(defects):
            hits = np.cumsum(matched[ranked[edges[row] : edges[row + 1]]] >= 0)
            envelope = np.maximum.accumulate((hits / np.arange(1, len(hits) + 1))[::-1])[::-1]
            table[row, column] = np.append(envelope, 0)[np.searchsorted(hits / defects[row], _RECALLS)].mean()
    return table


def _within_cap(scene: Scene, by_class: bool) -> Array:
    """The predictions that COCO's AP looks at: the most confident of each image and class."""
    kept, predicted_class = np.ones(len(scene.prediction_class), dtype=bool), scene.prediction_class * by_class
    if scene.confidence is not None:
        order = np.lexsort((-scene.confidence, scene.prediction_image, predicted_class))
        edges = starts(predicted_class[order], scene.prediction_image[order])
        kept[order] = np.arange(len(order)) - np.repeat(edges[:-1], np.diff(edges)) < _MOST_DETECTIONS
    return kept
