"""Overlap between true and predicted regions, their one-to-one assignment, and the outcome of each."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from flawlens.errors import reading
from flawlens.imaging.masks import MaskError, Patch, box_of, rasterise
from flawlens.imaging.samples import UNCLASSIFIED, Region, Sample
from flawlens.labels.thresholds import Thresholds
from flawlens.runtime.arrays import Array
from flawlens.runtime.jit import kernel

OUTCOMES = ("correct", "misclassified", "missed", "duplicate", "false_alarm")
MISS_KINDS = ("low_confidence", "merged", "split", "mislocated", "unseen")

UNMATCHED, ABSORBED = -1, -2
_WHOLE = 1 - 1e-10  # an IoU of 1, as COCO takes it


class Pairs(NamedTuple):
    """The true and predicted regions that touch, by prediction and then by defect."""

    truth: Array
    prediction: Array
    iou: Array  #: for a crowd region, as in COCO, the share of the prediction inside it
    covered: Array  #: the share of the defect that the prediction covers
    inside: Array  #: the share of the prediction that lies on the defect


class Overlap(NamedTuple):
    """One image's pairs as the rows of an array, and the sample whose regions they number."""

    sample: Sample
    pairs: Array
    boxed: int  #: true shapes that cover no pixel, for which their box stands in
    dropped: int  #: regions that cover no pixel of the image


def overlap(sample: Sample) -> Overlap:
    """Mask overlap where both regions have a shape, else the overlap of their boxes."""
    size, before, boxed = (sample.width, sample.height), len(sample.truth) + len(sample.predictions), 0
    sides: tuple[list[tuple[Region, Patch]], ...] = [], []
    with reading(sample.name, MaskError, OverflowError):
        for side, regions in zip(sides, (sample.truth, sample.predictions), strict=True):
            for region in regions:
                patch = rasterise(region, *size)
                if not patch.mask.size and region.box and regions is sample.truth:
                    region = replace(region, shape=None)
                    patch = rasterise(region, *size)
                    boxed += bool(patch.mask.size)
                if patch.mask.size:
                    side.append((region, patch))
    truth, predicted = ([patch for _, patch in side] for side in sides)
    kept = [[region for region, _ in side] for side in sides]
    sample = replace(sample, truth=kept[0], predictions=kept[1])
    rows = []
    if truth and predicted:
        ours, theirs = _edges(sample.truth, truth), _edges(sample.predictions, predicted)[:, None]
        extent = np.minimum(ours[..., 2:], theirs[..., 2:]) - np.maximum(ours[..., :2], theirs[..., :2])
        for p, t in np.argwhere((extent > 0).all(axis=-1)).tolist():
            shared, own, other = _areas(sample.truth[t], truth[t], sample.predictions[p], predicted[p])
            if shared > 0:
                union = other if sample.truth[t].crowd else own + other - shared
                rows.append((t, p, shared / union, shared / own, shared / other))
    return Overlap(sample, np.array(rows).reshape(-1, 5), boxed, before - len(truth) - len(predicted))


def _edges(regions: list[Region], patches: list[Patch]) -> Array:
    """Edges that hold both a region's pixels and its file's box."""
    edges = []
    for region, patch in zip(regions, patches, strict=True):
        (x, y, width, height), (left, top, right, bottom) = box_of(region, patch), patch.edges
        edges.append((min(x, left), min(y, top), max(x + width, right), max(y + height, bottom)))
    return np.array(edges)


def _areas(first: Region, own: Patch, second: Region, other: Patch) -> tuple[float, float, float]:
    """The area that two regions share, and the area of each."""
    if first.shape is not None and second.shape is not None:
        shared = np.count_nonzero(own.window(*other.edges) & other.window(*own.edges))
        return int(shared), int(np.count_nonzero(own.mask)), int(np.count_nonzero(other.mask))
    (x, y, width, height), (u, v, wide, high) = box_of(first, own), box_of(second, other)
    across, down = min(x + width, u + wide) - max(x, u), min(y + height, v + high) - max(y, v)
    return max(across, 0) * max(down, 0), width * height, wide * high


@dataclass(frozen=True)
class Scene:
    """All regions of a set, numbered across its images, with their overlaps."""

    classes: list[str]
    truth_image: Array
    truth_class: Array
    crowd: Array
    prediction_image: Array
    prediction_class: Array
    confidence: Array | None  #: None if the predictions have no scores
    pairs: Pairs
    image_rank: Array  #: each image's place by the truth's ids, in which order COCO takes equal scores

    @classmethod
    def of(cls, samples: Sequence[Sample], overlaps: Iterable[Array]) -> "Scene":
        truth = [region for sample in samples for region in sample.truth]
        predicted = [region for sample in samples for region in sample.predictions]
        sizes = np.array([(len(sample.truth), len(sample.predictions)) for sample in samples])
        tables = list(overlaps)
        pairs = np.concatenate(tables)
        first = np.repeat(np.cumsum(sizes, axis=0) - sizes, [len(table) for table in tables], axis=0)
        numbers = (pairs[:, :2].astype(np.int64) + first).T.copy()
        classes = sorted({region.label for region in truth} | {region.label for region in predicted})
        place = {name: at for at, name in enumerate(classes)}
        scores = [region.confidence for region in predicted]
        return cls(
            classes,
            np.repeat(np.arange(len(samples)), sizes[:, 0]),
            np.array([place[region.label] for region in truth], dtype=np.int64),
            np.array([region.crowd for region in truth], dtype=bool),
            np.repeat(np.arange(len(samples)), sizes[:, 1]),
            np.array([place[region.label] for region in predicted], dtype=np.int64),
            None if None in scores or not scores else np.array(scores, dtype=float),
            Pairs(*numbers, *pairs[:, 2:].T.copy()),
            np.argsort(np.argsort([s.key if isinstance(s.key, int) else 0 for s in samples], kind="stable")),
        )

    @property
    def same_class(self) -> Array:
        """For each pair, whether its two regions have one class. A defect left without a class fits any."""
        true = self.truth_class[self.pairs.truth]
        open_class = self.classes.index(UNCLASSIFIED) if UNCLASSIFIED in self.classes else -1
        return np.asarray((true == self.prediction_class[self.pairs.prediction]) | (true == open_class))

    def limits(self, thresholds: Thresholds | None) -> Array:
        """Each prediction's threshold."""
        by_class = [-np.inf if thresholds is None else thresholds.of(name) for name in self.classes]
        return np.array(by_class)[self.prediction_class]

    def kept(self, limits: float | Array | None) -> Array:
        """The predictions that reach one threshold, or each its own. Without scores, all do."""
        if limits is None or self.confidence is None:
            return np.ones(len(self.prediction_class), dtype=bool)
        return np.asarray(self.confidence >= limits)

    def on_defect(self, iou: float) -> Array:
        """The predictions that fit a true defect or lie at least half inside one: at no threshold false alarms."""
        close = ((self.pairs.iou >= min(iou, _WHOLE)) | (self.pairs.inside >= 0.5)) & ~self.crowd[self.pairs.truth]
        return np.bincount(self.pairs.prediction[close], minlength=len(self.prediction_class)) > 0

    def assign(self, iou: float, allowed: Array) -> Array:
        """For each prediction the pair that matches it, or UNMATCHED, or ABSORBED by a crowd.

        As in COCO, the most confident prediction takes the free defect that it overlaps most, and the last of
        equals. Without scores the largest overlap goes first. Only `allowed` pairs count.
        """
        pairs = self.pairs
        chosen = np.flatnonzero(allowed & (pairs.iou >= min(iou, _WHOLE)))
        truth, prediction = pairs.truth[chosen], pairs.prediction[chosen]
        keys = [-truth, -pairs.iou[chosen], self.crowd[truth]]
        if self.confidence is not None:
            keys += [prediction, -self.confidence[prediction]]
        matched = np.full(len(self.prediction_class), UNMATCHED)
        _take(chosen[np.lexsort(keys)], pairs.truth, pairs.prediction, self.crowd, self.crowd.copy(), matched)
        return matched


@kernel
def _take(order: Array, truth: Array, prediction: Array, crowd: Array, taken: Array, matched: Array) -> None:
    for pair in order:
        if matched[prediction[pair]] == UNMATCHED:
            if crowd[truth[pair]]:
                matched[prediction[pair]] = ABSORBED
            elif not taken[truth[pair]]:
                taken[truth[pair]] = True
                matched[prediction[pair]] = pair


@dataclass(frozen=True)
class Outcomes:
    """One outcome for every true defect and every prediction. A prediction under the threshold is `dropped`."""

    truth: Array
    prediction: Array
    detail: Array  #: for each missed defect, one of MISS_KINDS
    pair: Array  #: for each true defect, the pair that matches it, or UNMATCHED
    dropped_confidence: Array  #: for a miss of kind low_confidence, the best score that would have found it

    def counts(self) -> dict[str, int]:
        sides = [self.truth] * 3 + [self.prediction] * 2
        return {name: int(np.count_nonzero(side == name)) for name, side in zip(OUTCOMES, sides, strict=True)}


def outcomes(scene: Scene, iou: float, confidence: float | Array | None, by_class: bool = True) -> Outcomes:
    """Match within each class, then what is left across classes; or, without `by_class`, in one pass.

    `confidence` is one threshold, or one for each prediction.
    """
    pairs, kept = scene.pairs, scene.kept(confidence)
    truth = np.where(scene.crowd, "ignored", "missed").astype(object)
    prediction = np.where(kept, "false_alarm", "dropped").astype(object)
    pair, free = np.full(len(truth), UNMATCHED), kept.copy()
    passes = ("correct", scene.same_class | (not by_class)), ("misclassified", ~scene.crowd[pairs.truth])
    for name, allowed in passes:
        matched = scene.assign(iou, allowed & free[pairs.prediction] & (pair[pairs.truth] == UNMATCHED))
        won = matched[matched >= 0]
        pair[pairs.truth[won]] = won
        truth[pairs.truth[won]] = prediction[pairs.prediction[won]] = name
        prediction[matched == ABSORBED] = "ignored"
        free &= matched == UNMATCHED
    prediction[free & scene.on_defect(iou)] = "duplicate"

    touching = defaultdict(list)
    for at in np.flatnonzero((truth == "missed")[pairs.truth]).tolist():
        touching[pairs.truth[at]].append(at)
    detail = np.where(truth == "missed", "unseen", None)  # type: ignore[call-overload]
    for defect, near in touching.items():
        detail[defect] = _kind_of_miss(Pairs(*(column[near] for column in pairs)), prediction, iou)
    dropped = np.full(len(truth), np.nan)
    if scene.confidence is not None:
        fitting = (detail == "low_confidence")[pairs.truth] & ~kept[pairs.prediction] & (pairs.iou >= iou)
        np.fmax.at(dropped, pairs.truth[fitting], scene.confidence[pairs.prediction[fitting]])
    return Outcomes(truth, prediction, detail, pair, dropped)


def _kind_of_miss(near: Pairs, outcome: Array, iou: float) -> str:
    """Why a defect that some prediction touches was still missed."""
    fate = outcome[near.prediction]
    kept, taken = fate != "dropped", (fate == "correct") | (fate == "misclassified")
    if (~kept & (near.iou >= iou)).any():
        return "low_confidence"
    if (taken & ((near.iou >= iou) | (near.covered >= 0.5))).any():
        return "merged"
    if np.count_nonzero(kept) > 1 and near.covered[kept].sum() >= min(iou, 0.5):
        return "split"
    return "mislocated" if kept.any() else "unseen"
