"""Labels that a model speaks against. Each doubt is weighed by how often the model agrees with the other labels."""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from flawlens.detection.checking.evidence import NONE, Evidence, RegionKind, Suspect, box_overlaps, surprise
from flawlens.imaging.masks import box_of, rasterise
from flawlens.imaging.samples import Region
from flawlens.runtime.arrays import Array
from flawlens.words import number, percent

_SAME_THING = 0.3  # an IoU
_LEAST_BELIEF = 0.05
_LOOSE = 3.0  # deviations under the usual fit
_LEAST_SPREAD = 0.06  # of the IoU between a model and labels that are right
_USUAL_ERRORS = 0.015  # the share of labels that one may expect to mark nothing


def _sees(prediction: Region, evidence: Evidence) -> str:
    what = prediction.label if evidence.by_class else "a defect"
    score = "" if prediction.confidence is None else f" (confidence {number(prediction.confidence, 2)})"
    return f"The model sees {what}{score}"


class Missing(RegionKind):
    name = "missing"
    question = "Is this a defect that was not labelled?"

    def find(self) -> Iterator[Suspect]:
        evidence = self.evidence
        pairs = evidence.scene.pairs
        claimed = evidence.surest(evidence.nearest)
        labelled = np.zeros(len(evidence.predictions), dtype=bool)
        labelled[pairs.prediction[(pairs.iou >= _SAME_THING) | (pairs.inside >= 0.5) | (pairs.covered >= 0.8)]] = True
        labelled[pairs.prediction[claimed[claimed != NONE]]] = True
        by_image = defaultdict(list)
        for prediction in np.flatnonzero(~labelled & (evidence.belief >= _LEAST_BELIEF)).tolist():
            by_image[evidence.scene.prediction_image[prediction]].append(prediction)
        for image, unlabelled in by_image.items():
            for prediction in self._one_for_each_place(image, unlabelled):
                region = evidence.predictions[prediction]
                why = f"{_sees(region, evidence)} where there is no label."
                yield evidence.suspect(evidence.belief[prediction], why, prediction=prediction, suggested=region.label)

    def _one_for_each_place(self, image: int, predictions: list[int]) -> list[int]:
        sample = self.evidence.samples[image]
        ranked = sorted(predictions, key=lambda prediction: -self.evidence.confidence[prediction])
        regions = [self.evidence.predictions[prediction] for prediction in ranked]
        boxes = [region.box or box_of(region, rasterise(region, sample.width, sample.height)) for region in regions]
        repeated = (np.triu(box_overlaps(np.array(boxes)), 1) >= _SAME_THING).any(axis=0)
        return [prediction for prediction, again in zip(ranked, repeated, strict=True) if not again]


class WrongClass(RegionKind):
    name = "wrong_class"
    question = "Is this the right class?"

    def find(self) -> Iterator[Suspect]:
        evidence = self.evidence
        scene = evidence.scene
        if not evidence.by_class:
            return
        on_it = evidence.nearest & ((scene.pairs.iou >= _SAME_THING) | (scene.pairs.inside >= 0.8))
        surest = evidence.surest(on_it)
        surest = surest[surest != NONE]
        agrees = scene.same_class[surest]
        named = scene.prediction_class[scene.pairs.prediction[surest]]
        # A class that the model often gives to other labels, or that no label has, proves little.
        right = (np.bincount(named, agrees, len(scene.classes)) + 0.5) / (np.bincount(named, None, len(scene.classes)) + 1)
        own_support = evidence.support(on_it & scene.same_class)
        for pair in surest[~agrees]:
            label = scene.pairs.truth[pair]
            prediction = scene.pairs.prediction[pair]
            region = evidence.predictions[prediction]
            lead = evidence.belief[prediction] - 0.8 * own_support[label]
            score = lead * np.sqrt(right[scene.prediction_class[prediction]])
            why = f"{_sees(region, evidence)} here."
            yield evidence.suspect(score, why, label=label, prediction=prediction, suggested=region.label)


class Misplaced(RegionKind):
    name = "misplaced"
    question = "Does the label lie on its defect, and have its size?"

    def find(self) -> Iterator[Suspect]:
        evidence = self.evidence
        pairs = evidence.scene.pairs
        surest = evidence.surest(evidence.nearest)
        surest = surest[surest != NONE]
        if not len(surest):
            return
        usual, spread = self._usual_fit(surest)
        loose = surprise((usual - pairs.iou) / spread, _LOOSE)
        fitting_support = evidence.support(1 - loose)
        scores = loose[surest] * (evidence.belief[pairs.prediction[surest]] - 0.5 * fitting_support[pairs.truth[surest]])
        for pair, score in zip(surest[scores > _LEAST_BELIEF], scores[scores > _LEAST_BELIEF], strict=True):
            label = pairs.truth[pair]
            prediction = pairs.prediction[pair]
            fit = f"overlaps the label by {percent(pairs.iou[pair])}, where {percent(usual)} is usual"
            why = f"{_sees(evidence.predictions[prediction], evidence)}, which {fit}."
            yield evidence.suspect(score, why, label=label, prediction=prediction, suggested=evidence.labels[label].label)

    def _usual_fit(self, found: Array) -> tuple[float, float]:
        """The median IoU and its spread, from the middle of the fits, which wrong labels hardly move."""
        low, middle, high = np.percentile(self.evidence.scene.pairs.iou[found], (25, 50, 75))
        return float(middle), max(float(high - low) / 1.35, _LEAST_SPREAD)


class Unseen(RegionKind):
    name = "spurious"
    question = "Is there a defect under this label?"

    def find(self) -> Iterator[Suspect]:
        evidence = self.evidence
        scene = evidence.scene
        seen = np.bincount(scene.pairs.truth[evidence.nearest], minlength=len(scene.truth_class)) > 0
        for of_class in evidence.by_label_class():
            labels = of_class[evidence.modelled[scene.truth_image[of_class]]]
            unseen = labels[~seen[labels]]
            if not len(unseen):
                continue
            missed = (len(unseen) + 1) / (len(labels) + 1)
            why = f"The model sees nothing here, but sees {percent(seen[labels].mean())} of this class."
            for label in unseen:
                yield evidence.suspect(_USUAL_ERRORS / (_USUAL_ERRORS + missed) * 2 * (1 - missed) ** 2 * 0.7, why, label=label)
