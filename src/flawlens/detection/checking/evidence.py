"""What is known about a set's labels, and what a kind of suspect makes of it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar, NamedTuple

import numpy as np

from flawlens.detection.checking import plausibility
from flawlens.imaging.samples import Region, Sample
from flawlens.labels.matching import Scene
from flawlens.labels.thresholds import Thresholds
from flawlens.runtime.arrays import Array

NONE = -1
FAINT = 0.1  #: the lowest score that is listed
SAME_THING = 0.3  #: an IoU

_LEAST_BELIEF = 0.03
_FEWEST_NEIGHBOURS = 8  # predictions on each side of a score, that tell how often such a score is right


class Suspect(NamedTuple):
    """A question for a person. `defect` and `prediction` are places in the lists of the image's sample."""

    image: int
    score: float  #: from 0 to 1; it ranks, and is no probability
    why: str
    defect: int | None = None
    prediction: int | None = None
    suggested: str | None = None  #: the class that belongs here; None where no label does


@dataclass(frozen=True, kw_only=True)
class Evidence:
    """Labels and predictions are numbered across the images, as in the scene."""

    samples: Sequence[Sample]
    scene: Scene
    by_class: bool  #: the model's classes are the labels' classes
    modelled: Array  #: true for the images that the model was run on
    boxes: Array  #: x, y, width and height of each label
    areas: Array
    salience: Array | None = None  #: how far each label's pixels stand out, in grey levels
    pictures: Array | None = None  #: a row of `plausibility.pictures` for each prediction

    @cached_property
    def labels(self) -> list[Region]:
        return [region for sample in self.samples for region in sample.truth]

    @cached_property
    def predictions(self) -> list[Region]:
        return [region for sample in self.samples for region in sample.predictions]

    def by_label_class(self) -> Iterator[Array]:
        """The labels of one class after another, without crowds."""
        scene = self.scene
        for code in np.unique(scene.truth_class[~scene.crowd]):
            yield np.flatnonzero((scene.truth_class == code) & ~scene.crowd)

    @cached_property
    def confidence(self) -> Array:
        scene = self.scene
        return np.ones(len(scene.prediction_class)) if scene.confidence is None else scene.confidence

    @cached_property
    def leading(self) -> Array:
        """The pairs in which a label has the surest of the predictions that are nearest to it."""
        pairs = self.scene.pairs
        on_it = self.surest(self.nearest & ((pairs.iou >= SAME_THING) | (pairs.inside >= 0.5)))
        surest = np.where(on_it == NONE, self.surest(self.nearest), on_it)
        return np.asarray(surest[surest != NONE])

    @cached_property
    def hit(self) -> Array:
        return np.bincount(self.scene.pairs.prediction[self.leading], minlength=len(self.confidence)) > 0

    @cached_property
    def unlabelled(self) -> Array:
        """True for the predictions that no label accounts for."""
        pairs = self.scene.pairs
        on_label = (pairs.iou >= SAME_THING) | (pairs.inside >= 0.5) | (pairs.covered >= 0.8)
        return np.asarray(~self.hit & (np.bincount(pairs.prediction[on_label], minlength=len(self.hit)) == 0))

    @cached_property
    def plausibility(self) -> Array:
        """For each hit or unlabelled prediction, from 0 to 1, how much it is like a true defect."""
        scene = self.scene
        alarm = self.belief * self.unlabelled
        image_and_class = scene.prediction_image * len(scene.classes) + scene.prediction_class
        other_alarms = (np.bincount(image_and_class, alarm)[image_and_class] - alarm).clip(0)
        judged = (self.hit | self.unlabelled) & (self.belief >= _LEAST_BELIEF)
        signs = [-np.log1p(3 * other_alarms[judged])]
        if self.pictures is not None:
            image = scene.prediction_image[judged]
            signs.append(plausibility.resemblance(self.pictures[judged], image, self.hit[judged]))
        found = np.zeros(len(judged))
        found[judged] = plausibility.of(self.belief[judged], np.column_stack(signs), self.hit[judged])
        return found

    @cached_property
    def belief(self) -> Array:
        """For each prediction, how often those of its confidence find a label.

        So scores of any scale can be used, and a weak model's word counts for less than a good one's.
        """
        hit = self.hit
        if not len(hit):
            return self.confidence
        order = np.argsort(self.confidence)
        ranked = self.confidence[order]
        hits_below = np.concatenate([[0], np.cumsum(hit[order])])
        hits = int(hit.sum())
        reach = max(min(_FEWEST_NEIGHBOURS, 1 + hits // 4), hits // 25)
        first = np.searchsorted(ranked, ranked, "left")
        last = np.searchsorted(ranked, ranked, "right")
        start = np.where(last - first > reach, first, (first - reach).clip(0))
        stop = np.where(last - first > reach, last, (last + reach).clip(max=len(ranked)))
        precision = np.maximum.accumulate((hits_below[stop] - hits_below[start]) / (stop - start))
        belief = np.empty(len(ranked))
        belief[order] = precision * (0.95 + 0.05 * last / len(ranked))  # where it is level, the surer comes first
        return belief

    @property
    def even_chance(self) -> Thresholds | None:
        """The confidence from which a prediction finds a label more often than not."""
        believed = self.confidence[self.belief >= 0.5]
        return None if self.scene.confidence is None or not len(believed) else Thresholds(float(believed.min()))

    @cached_property
    def nearest(self) -> Array:
        """True for the pairs whose label is the one that their prediction fits best."""
        pairs = self.scene.pairs
        best = np.zeros(len(self.confidence))
        np.maximum.at(best, pairs.prediction, pairs.iou)
        return np.asarray(pairs.iou == best[pairs.prediction])

    def surest(self, allowed: Array) -> Array:
        """For each label, the one of its allowed pairs that has the most confident prediction, or NONE."""
        pairs = self.scene.pairs
        chosen = np.flatnonzero(allowed & ~self.scene.crowd[pairs.truth])
        chosen = chosen[np.lexsort([-pairs.iou[chosen], -self.confidence[pairs.prediction[chosen]]])]
        labels, first = np.unique(pairs.truth[chosen], return_index=True)
        surest = np.full(len(self.scene.truth_class), NONE)
        surest[labels] = chosen[first]
        return surest

    def support(self, weight: Array) -> Array:
        """For each label, the highest belief among its pairs, each times its weight."""
        pairs = self.scene.pairs
        support = np.zeros(len(self.scene.truth_class))
        np.maximum.at(support, pairs.truth, self.belief[pairs.prediction] * weight)
        return support

    def suspect(
        self, score: float, why: str, *, label: int = NONE, prediction: int = NONE, suggested: str | None = None
    ) -> Suspect:
        scene = self.scene
        return Suspect(
            image=int(scene.prediction_image[prediction] if label == NONE else scene.truth_image[label]),
            score=float(score),
            why=why,
            defect=_place(scene.truth_image, label),
            prediction=_place(scene.prediction_image, prediction),
            suggested=suggested,
        )


def _place(images: Array, region: int) -> int | None:
    return None if region == NONE else int(region - np.searchsorted(images, images[region]))


class Kind:
    """One way in which a label can be wrong."""

    name: ClassVar[str]  #: in the column `kind`
    question: ClassVar[str]

    def find(self) -> Iterator[Suspect]:
        raise NotImplementedError


@dataclass(frozen=True)
class RegionKind(Kind):
    evidence: Evidence


def surprise(deviations: Array, limit: float) -> Array:
    """From 0 to 1, and a half at `limit`."""
    return np.asarray(1 / (1 + np.exp((1.5 * (limit - deviations)).clip(max=50))))


def box_overlaps(boxes: Array) -> Array:
    """The IoU of each two of these boxes."""
    starts = boxes[:, :2]
    ends = starts + boxes[:, 2:]
    shared = (np.minimum(ends[:, None], ends) - np.maximum(starts[:, None], starts)).clip(0).prod(axis=2)
    areas = boxes[:, 2:].prod(axis=1)
    return np.asarray(shared / (areas[:, None] + areas - shared + 1e-12))
