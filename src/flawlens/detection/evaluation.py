"""Summary figures of a detector: results per class, the confusion matrix and COCO's AP."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from flawlens.labels.matching import ABSORBED, MISS_KINDS, Outcomes, Scene
from flawlens.runtime.arrays import Array, starts
from flawlens.statistics.intervals import Rate, rate

_IOUS = np.linspace(0.5, 0.95, 10)
_AT_50, _AT_75 = 0, 5  # places in `_IOUS`
_RECALLS = np.linspace(0, 1, 101)
_MOST_DETECTIONS = 100  # per image and class; COCO's rule, and for AP alone


@dataclass(frozen=True, kw_only=True)
class ClassResult:
    name: str
    missed: Rate  #: among its true defects
    misclassified: Rate  #: among those found
    false_alarms: Rate  #: among the kept predictions of this class
    ap: float | None
    ap50: float | None

    def rates(self) -> dict[str, Any]:
        return {
            "missed": self.missed.to_dict(),
            "misclassified": self.misclassified.to_dict(),
            "false_alarms": self.false_alarms.to_dict(),
        }

    def to_dict(self) -> dict[str, Any]:
        return {"name": self.name, **self.rates(), "ap": self.ap, "ap50": self.ap50}


@dataclass(frozen=True, kw_only=True)
class Evaluation:
    counts: dict[str, int]
    overall: ClassResult
    classes: list[ClassResult]
    confusion: list[list[int]]  #: true classes, then background, by predicted classes, then missed
    miss_kinds: dict[str, int]
    ap75: float | None
    beyond_cap: int  #: predictions that AP leaves out, by COCO's cap


def evaluate(scene: Scene, outcomes: Outcomes, group: Array, by_class: bool, outlined: bool = True) -> Evaluation:
    """Count the outcomes. `group` numbers each image's group, for the intervals. Only `outlined` regions have an AP."""
    precision = average_precision(scene, by_class)
    if not outlined:
        precision[:] = np.nan
    missed = outcomes.truth == "missed"
    misclassified = outcomes.truth == "misclassified"
    false_alarm = outcomes.prediction == "false_alarm"
    counted = ~np.isin(outcomes.prediction, ["dropped", "ignored"])
    truth_group = group[scene.truth_image]
    prediction_group = group[scene.prediction_image]

    def summarise(name: str, defects: Array, predictions: Array, ap: Array) -> ClassResult:
        found = defects & ~missed
        return ClassResult(
            name=name,
            missed=rate(missed[defects], truth_group[defects]),
            misclassified=rate(misclassified[found], truth_group[found]),
            false_alarms=rate(false_alarm[predictions], prediction_group[predictions]),
            ap=_mean(ap),
            ap50=_mean(ap[..., _AT_50]),
        )

    classes = []
    for index, name in enumerate(scene.classes):
        defects = (scene.truth_class == index) & ~scene.crowd
        predictions = (scene.prediction_class == index) & counted
        classes.append(summarise(name, defects, predictions, precision[index] if by_class else np.full(1, np.nan)))
    return Evaluation(
        counts=outcomes.counts(),
        overall=summarise("all", ~scene.crowd, counted, precision),
        classes=classes,
        confusion=_confusion(scene, outcomes).tolist(),
        miss_kinds={kind: int(np.count_nonzero(outcomes.detail == kind)) for kind in MISS_KINDS},
        ap75=_mean(precision[:, _AT_75]),
        beyond_cap=int(np.count_nonzero(~_within_cap(scene, by_class))),
    )


def average_precision(scene: Scene, by_class: bool = True) -> Array:
    """COCO's AP for each class (rows) at IoU 0.5, 0.55, ... 0.95; NaN without true defects or scores."""
    truth_class = _classes(scene.truth_class, by_class)
    predicted_class = _classes(scene.prediction_class, by_class)
    defects = np.bincount(truth_class[~scene.crowd], minlength=len(scene.classes) if by_class else 1)
    table = np.where(defects[:, None] > 0, np.zeros(len(_IOUS)), np.nan)
    if scene.confidence is None:
        return np.full_like(table, np.nan) if len(predicted_class) else table
    kept = _within_cap(scene, by_class)
    order = np.lexsort((scene.image_rank[scene.prediction_image], -scene.confidence, predicted_class))
    allowed = (scene.same_class | (not by_class)) & kept[scene.pairs.prediction]
    for column, iou in enumerate(_IOUS.tolist()):
        matched = scene.assign(iou, allowed)
        counted = kept & (matched != ABSORBED)
        ranked = order[counted[order]]
        edges = np.searchsorted(predicted_class[ranked], np.arange(len(defects) + 1))
        for row in np.flatnonzero(defects):
            of_class = ranked[edges[row] : edges[row + 1]]
            table[row, column] = _interpolated_precision(matched[of_class] >= 0, defects[row])
    return table


def _interpolated_precision(is_hit: Array, defects: int) -> float:
    """The mean, over 101 recalls, of the best precision at that recall or a higher one. `is_hit` is by rank."""
    hits = np.cumsum(is_hit)
    precision = hits / np.arange(1, len(hits) + 1)
    envelope = np.maximum.accumulate(precision[::-1])[::-1]
    first_to_reach = np.searchsorted(hits / defects, _RECALLS)
    return float(np.append(envelope, 0)[first_to_reach].mean())


def _confusion(scene: Scene, outcomes: Outcomes) -> Array:
    nothing = len(scene.classes)
    found = outcomes.pair >= 0
    answer = np.full(len(found), nothing)
    answer[found] = scene.prediction_class[scene.pairs.prediction[outcomes.pair[found]]]
    confusion = np.zeros((nothing + 1, nothing + 1), dtype=int)
    np.add.at(confusion, (scene.truth_class[~scene.crowd], answer[~scene.crowd]), 1)
    np.add.at(confusion[nothing], scene.prediction_class[outcomes.prediction == "false_alarm"], 1)
    return confusion


def _within_cap(scene: Scene, by_class: bool) -> Array:
    """The predictions that COCO's AP looks at: the most confident of each image and class."""
    kept = np.ones(len(scene.prediction_class), dtype=bool)
    if scene.confidence is None:
        return kept
    predicted_class = _classes(scene.prediction_class, by_class)
    order = np.lexsort((-scene.confidence, scene.prediction_image, predicted_class))
    edges = starts(predicted_class[order], scene.prediction_image[order])
    rank = np.arange(len(order)) - np.repeat(edges[:-1], np.diff(edges))
    kept[order] = rank < _MOST_DETECTIONS
    return kept


def _classes(class_ids: Array, by_class: bool) -> Array:
    """With classes aside, all regions are of one."""
    return class_ids if by_class else np.zeros_like(class_ids)


def _mean(values: Array) -> float | None:
    return None if np.isnan(values).all() else float(np.nanmean(values))
