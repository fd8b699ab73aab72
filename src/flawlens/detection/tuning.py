"""Choosing confidence thresholds from labelled data, and judging the choice on groups that had no part in it."""

from collections.abc import Callable

import numpy as np

from flawlens.labels.matching import ABSORBED, Scene
from flawlens.labels.thresholds import Thresholds
from flawlens.runtime.arrays import Array, starts
from flawlens.words import rounded_down

FOLDS = 5

_FEWEST_HITS = 10  # for a class to get a threshold of its own
_FLOAT_DIGITS = 16


class Tuner:
    """Thresholds for the best F1 of correct detections. The predictions must have scores."""

    def __init__(self, scene: Scene, iou: float, by_class: bool) -> None:
        assert scene.confidence is not None
        self.scene = scene
        self.scores = scene.confidence
        self.matched = scene.assign(iou, scene.same_class | (not by_class))
        self.order = np.argsort(-self.scores, kind="stable")

    def single(self, images: Array | None = None) -> Thresholds:
        """One threshold for all classes, tuned on these images."""
        return Thresholds(self._best(*self._regions(images)))

    def per_class(self, images: Array | None = None) -> Thresholds:
        """A threshold for each class that is found often enough, and the single one for the rest."""
        defects, predictions = self._regions(images)
        by_class = {}
        for index, name in enumerate(self.scene.classes):
            own_defects = defects & (self.scene.truth_class == index)
            own_predictions = predictions & (self.scene.prediction_class == index)
            if np.count_nonzero(self.matched[own_predictions] >= 0) >= _FEWEST_HITS:
                by_class[name] = self._best(own_defects, own_predictions, digits=2)
        return Thresholds(self._best(defects, predictions, digits=2), by_class)

    def best_between(self, low: float, high: float) -> float:
        """The best single threshold among the scores from `low` to `high`."""
        thresholds, f1 = self._f1(*self._regions(None))
        allowed = (low <= thresholds) & (thresholds <= high)
        return tidy(float(thresholds[allowed][f1[allowed].argmax()]), self.scores)

    def held_out(self, tune: Callable[[Array], Thresholds], group: Array, seed: int) -> Array:
        """Each prediction's threshold, tuned on the four fifths of the groups that it is not among."""
        shuffled_group = np.random.default_rng(seed).permutation(group.max() + 1)[group]
        image_fold = shuffled_group % FOLDS
        by_fold = np.array([self.scene.limits(tune(image_fold != fold)) for fold in range(FOLDS)])
        prediction_fold = image_fold[self.scene.prediction_image]
        return np.asarray(by_fold[prediction_fold, np.arange(len(self.scores))])

    def _regions(self, images: Array | None) -> tuple[Array, Array]:
        """The true defects and the predictions on some images, or on all."""
        scene = self.scene
        if images is None:
            images = np.ones(len(scene.image_rank), dtype=bool)
        return ~scene.crowd & images[scene.truth_image], images[scene.prediction_image]

    def _f1(self, defects: Array, predictions: Array) -> tuple[Array, Array]:
        """Every score from the highest down, and the F1 with it as the threshold."""
        order = self.order[predictions[self.order]]
        last_of_ties = starts(self.scores[order])[1:] - 1
        hits = np.cumsum(self.matched[order] >= 0)[last_of_ties]
        kept = np.cumsum(self.matched[order] != ABSORBED)[last_of_ties]
        f1 = 2 * hits / np.maximum(kept + np.count_nonzero(defects), 1)
        return self.scores[order[last_of_ties]], f1

    def _best(self, defects: Array, predictions: Array, digits: int = 6) -> float:
        if not (self.matched[predictions] >= 0).any():
            return tidy(float(self.scores.min()), self.scores)
        thresholds, f1 = self._f1(defects, predictions)
        return tidy(float(thresholds[f1.argmax()]), thresholds, digits)


def tidy(threshold: float, scores: Array, digits: int = 6) -> float:
    """The threshold rounded down to so many digits, or to as many more as keep the same predictions."""
    highest_dropped = scores[scores < threshold].max(initial=-np.inf)
    for precision in range(digits, _FLOAT_DIGITS + 1):
        rounded = rounded_down(threshold, precision)
        if rounded > highest_dropped:
            return rounded
    return threshold
