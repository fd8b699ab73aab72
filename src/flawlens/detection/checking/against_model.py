"""Labels that a model speaks against. Each doubt is weighed by how often the model agrees with the other labels."""

from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property

import numpy as np

from flawlens.detection.checking.evidence import (
    FAINT,
    NONE,
    SAME_THING,
    Evidence,
    RegionKind,
    Suspect,
    box_overlaps,
    surprise,
)
from flawlens.imaging.samples import Region
from flawlens.report import outlines
from flawlens.runtime.arrays import Array
from flawlens.words import number, percent

_CLASS_LEAD = 2.8  # the logarithm of how much more another class must be believed
_USUAL_CONFUSION = 0.2  # where a larger share of a class gets one other name, the model is more likely at fault
_LEAST_PIECE = 0.1  # of a label; a smaller prediction inside it may be another defect, and says nothing of its class
_LOOSE = 3.0  # deviations under the usual fit
_LEAST_SPREAD = 0.06  # of the IoU between a model and labels that are right
_SOME_SUPPORT = 0.03  # a belief
_UNSEEN = 0.95  # the score of a label that has no prediction, where all others of its class have one
_USUAL_ERRORS = 0.05  # where a larger share of a class has no prediction, the model is more likely at fault


def _sees(prediction: Region, evidence: Evidence) -> str:
    what = prediction.label if evidence.by_class else "a defect"
    score = "" if prediction.confidence is None else f" (confidence {number(prediction.confidence, 2)})"
    return f"The model sees {what}{score}"


class Missing(RegionKind):
    name = "missing"
    question = "Is this a defect that was not labelled?"

    def find(self) -> Iterator[Suspect]:
        evidence = self.evidence
        by_image = defaultdict(list)
        for prediction in np.flatnonzero(evidence.unlabelled & (evidence.plausibility >= FAINT)).tolist():
            by_image[evidence.scene.prediction_image[prediction]].append(prediction)
        for image, unlabelled in by_image.items():
            for prediction in self._one_for_each_place(image, unlabelled):
                region = evidence.predictions[prediction]
                why = f"{_sees(region, evidence)} where there is no label."
                yield evidence.suspect(
                    evidence.plausibility[prediction], why, prediction=prediction, suggested=region.label
                )

    def _one_for_each_place(self, image: int, predictions: list[int]) -> list[int]:
        sample = self.evidence.samples[image]
        ranked = sorted(predictions, key=lambda prediction: -self.evidence.confidence[prediction])
        regions = [self.evidence.predictions[prediction] for prediction in ranked]
        boxes = [outlines.box(region, sample) for region in regions]
        repeated = (np.triu(box_overlaps(np.array(boxes)), 1) >= SAME_THING).any(axis=0)
        return [prediction for prediction, again in zip(ranked, np.asarray(repeated), strict=True) if not again]


class WrongClass(RegionKind):
    name = "wrong_class"
    question = "Is this the right class?"

    def find(self) -> Iterator[Suspect]:
        evidence = self.evidence
        scene = evidence.scene
        if not evidence.by_class:
            return
        is_piece = (scene.pairs.inside >= 0.8) & (scene.pairs.iou >= _LEAST_PIECE)
        on_it = evidence.nearest & ((scene.pairs.iou >= SAME_THING) | is_piece)
        surest = evidence.surest(on_it)
        surest = surest[surest != NONE]
        agrees = scene.same_class[surest]
        named = scene.prediction_class[scene.pairs.prediction[surest]]
        confusion = np.zeros((len(scene.classes), len(scene.classes)))
        np.add.at(confusion, (scene.truth_class[scene.pairs.truth[surest]], named), 1)
        habit = (confusion - 1) / confusion.sum(axis=1, keepdims=True).clip(min=1)  # among the class's other labels
        trust = evidence.belief.max(initial=0)
        own_support = evidence.support(on_it & scene.same_class)
        for pair in surest[~agrees]:
            label = scene.pairs.truth[pair]
            prediction = scene.pairs.prediction[pair]
            region = evidence.predictions[prediction]
            lead = np.log((evidence.belief[prediction] + 0.01) / (own_support[label] + 0.01))
            usual = habit[scene.truth_class[label], scene.prediction_class[prediction]]
            sure = trust * evidence.belief[prediction] ** 0.1
            score = sure * float(surprise(lead, _CLASS_LEAD)) * _USUAL_CONFUSION / (_USUAL_CONFUSION + usual)
            why = f"{_sees(region, evidence)} here."
            yield evidence.suspect(score, why, label=label, prediction=prediction, suggested=region.label)


class _Fit(RegionKind):
    """How the labels fit the model's regions, against how they usually do."""

    @cached_property
    def usual(self) -> tuple[float, float]:
        """The median IoU and its spread, from the middle of the fits, which wrong labels hardly move."""
        fits = self.evidence.scene.pairs.iou[self.evidence.leading]
        low, middle, high = np.percentile(fits, (25, 50, 75)) if len(fits) else (0, 0, 0)
        return float(middle), max(float(high - low) / 1.35, _LEAST_SPREAD)

    @cached_property
    def loose(self) -> Array:
        """From 0 to 1 for each pair."""
        middle, spread = self.usual
        return surprise((middle - self.evidence.scene.pairs.iou) / spread, _LOOSE)

    @cached_property
    def unsupported(self) -> Array:
        """From 0 to 1 for each label: no prediction fits it, though that is rare in its class."""
        evidence = self.evidence
        support = evidence.support((1 - self.loose) * evidence.nearest)
        lacking = np.exp(-support / _SOME_SUPPORT) * evidence.modelled[evidence.scene.truth_image]
        scores = np.zeros(len(support))
        for of_class in evidence.by_label_class():
            labels = of_class[evidence.modelled[evidence.scene.truth_image[of_class]]]
            usual = (lacking[labels].sum() - lacking[labels] + 0.5) / (len(labels) + 1)  # among the others
            scores[labels] = lacking[labels] * _UNSEEN * _USUAL_ERRORS / (_USUAL_ERRORS + usual)
        return scores


class Misplaced(_Fit):
    name = "misplaced"
    question = "Does the label lie on its defect, and have its size?"

    def find(self) -> Iterator[Suspect]:
        evidence = self.evidence
        pairs = evidence.scene.pairs
        leading = evidence.leading
        labels = pairs.truth[leading]
        predictions = pairs.prediction[leading]
        rival = evidence.support(1 - self.loose)[labels] / (evidence.belief[predictions] + 1e-9)
        elsewhere = self.loose[leading] * evidence.plausibility[predictions] * (1 - rival.clip(max=1))
        scores = 1 - (1 - elsewhere) * (1 - self.unsupported[labels])
        for place in np.flatnonzero(elsewhere >= FAINT):
            label = labels[place]
            fit = f"overlaps the label by {percent(pairs.iou[leading[place]])}, where {percent(self.usual[0])} is usual"
            why = f"{_sees(evidence.predictions[predictions[place]], evidence)}, which {fit}."
            own = evidence.labels[label].label
            yield evidence.suspect(scores[place], why, label=label, prediction=predictions[place], suggested=own)


class Unseen(_Fit):
    name = "spurious"
    question = "Is there a defect under this label?"

    def find(self) -> Iterator[Suspect]:
        why = "No prediction fits it at any confidence, which is rare in its class."
        for label in np.flatnonzero(self.unsupported >= FAINT).tolist():
            yield self.evidence.suspect(self.unsupported[label], why, label=label)
