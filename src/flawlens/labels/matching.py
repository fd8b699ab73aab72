"""Overlap between true and predicted regions, their one-to-one assignment, and the outcome of each."""

from array import array
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import product
from typing import NamedTuple

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from flawlens.errors import reading
from flawlens.imaging.masks import Footprint, MaskError, box_of, footprint
from flawlens.imaging.samples import UNCLASSIFIED, Region, Sample
from flawlens.labels.thresholds import Thresholds
from flawlens.runtime.arrays import Array
from flawlens.runtime.jit import kernel

OUTCOMES = ("correct", "misclassified", "missed", "duplicate", "false_alarm")
MISS_KINDS = ("low_confidence", "merged", "split", "mislocated", "unseen")

UNMATCHED = -1
ABSORBED = -2  #: by a crowd region
_WHOLE = 1 - 1e-10  # an IoU of 1, as COCO takes it
_FEW_PAIRS = 16  # are tried sooner than they are sifted
_PAIRS_AT_ONCE = 100_000


class Pairs(NamedTuple):
    """The true and predicted regions that touch, by prediction and then by defect."""

    truth: Array
    prediction: Array
    iou: Array  #: for a crowd region, as in COCO, the share of the prediction inside it
    covered: Array  #: the share of the defect that the prediction covers
    inside: Array  #: the share of the prediction that lies on the defect

    def take(self, pairs: list[int]) -> "Pairs":
        return Pairs(*(column[pairs] for column in self))


_NO_PAIRS = np.zeros((0, len(Pairs._fields)))


class Overlap(Struct, frozen=True, gc=False):
    """One image's pairs as the rows of an array, and the sample whose regions they number."""

    sample: Sample
    pairs: Array
    boxed: int  #: true shapes that cover no pixel, for which their box stands in
    dropped: int  #: regions that cover no pixel of the image


class _Drawn(NamedTuple):
    """A region with its pixels."""

    region: Region
    footprint: Footprint
    boxed: bool = False


def overlap(sample: Sample) -> Overlap:
    """Mask overlap where both regions have a shape, else the overlap of their boxes."""
    if not (sample.truth or sample.predictions):
        return Overlap(sample, _NO_PAIRS, boxed=0, dropped=0)
    with reading(sample.name, MaskError, OverflowError):
        truth = _draw(sample.truth, sample, or_box=True)
        predicted = _draw(sample.predictions, sample, or_box=False)
    return Overlap(
        sample=replace(
            sample, truth=[drawn.region for drawn in truth], predictions=[drawn.region for drawn in predicted]
        ),
        pairs=_pair_table(truth, predicted),
        boxed=sum(drawn.boxed for drawn in truth),
        dropped=len(sample.truth) - len(truth) + len(sample.predictions) - len(predicted),
    )


def _draw(regions: list[Region], sample: Sample, *, or_box: bool) -> list[_Drawn]:
    """The regions that cover a pixel. With `or_box`, its box stands in for a shape that covers none."""
    visible = []
    for region in regions:
        drawn = _Drawn(region, footprint(region, sample.width, sample.height))
        if or_box and region.box and drawn.footprint.empty:
            box = replace(region, shape=None)
            drawn = _Drawn(box, footprint(box, sample.width, sample.height), boxed=True)
        if not drawn.footprint.empty:
            visible.append(drawn)
    return visible


def _pair_table(truth: list[_Drawn], predicted: list[_Drawn]) -> Array:
    """A row of the fields of `Pairs` for each two regions that share some area."""
    rows = array("d")
    for prediction, defect in _near(truth, predicted):
        shared, true_area, predicted_area = _areas(truth[defect], predicted[prediction])
        if shared > 0:
            union = predicted_area if truth[defect].region.crowd else true_area + predicted_area - shared
            rows.extend((defect, prediction, shared / union, shared / true_area, shared / predicted_area))
    if not rows:
        return _NO_PAIRS
    return np.frombuffer(rows).reshape(-1, len(Pairs._fields)).copy()  # a view would keep a second array per image


def _near(truth: list[_Drawn], predicted: list[_Drawn]) -> Iterator[Sequence[int]]:
    """The places of each prediction and defect that may touch."""
    if len(truth) * len(predicted) <= _FEW_PAIRS:
        yield from product(range(len(predicted)), range(len(truth)))
        return
    true_edges = np.array([_edges(drawn) for drawn in truth])
    step = max(_PAIRS_AT_ONCE // len(truth), 1)
    for first in range(0, len(predicted), step):
        predicted_edges = np.array([_edges(drawn) for drawn in predicted[first : first + step]])[:, None]
        starts = np.maximum(true_edges[..., :2], predicted_edges[..., :2])
        ends = np.minimum(true_edges[..., 2:], predicted_edges[..., 2:])
        yield from (np.argwhere((ends > starts).all(axis=-1)) + np.array([first, 0])).tolist()


def _edges(drawn: _Drawn) -> tuple[float, float, float, float]:
    """Edges that hold both a region's pixels and its file's box."""
    x, y, width, height = box_of(drawn.region, drawn.footprint)
    left, top, right, bottom = drawn.footprint.edges
    return min(x, left), min(y, top), max(x + width, right), max(y + height, bottom)


def _areas(first: _Drawn, second: _Drawn) -> tuple[float, float, float]:
    """The area that two regions share and, if they share any, the area of each."""
    if first.region.shape is not None and second.region.shape is not None:
        shared = first.footprint.shared_area(second.footprint)
        return (shared, first.footprint.area, second.footprint.area) if shared else (0, 0, 0)
    x, y, width, height = box_of(first.region, first.footprint)
    other_x, other_y, other_width, other_height = box_of(second.region, second.footprint)
    across = min(x + width, other_x + other_width) - max(x, other_x)
    down = min(y + height, other_y + other_height) - max(y, other_y)
    return max(across, 0) * max(down, 0), width * height, other_width * other_height


def _joined(tables: list[Array], truth_counts: Array, prediction_counts: Array) -> Pairs:
    """The pairs of all images, with each image's regions numbered on from the last one's."""
    image = np.repeat(np.arange(len(tables)), [len(table) for table in tables])
    first_truth = np.cumsum(truth_counts) - truth_counts
    first_prediction = np.cumsum(prediction_counts) - prediction_counts
    truth, prediction, iou, covered, inside = np.concatenate(tables).T.copy()
    return Pairs(
        truth=truth.astype(np.int64) + first_truth[image],
        prediction=prediction.astype(np.int64) + first_prediction[image],
        iou=iou,
        covered=covered,
        inside=inside,
    )


@dataclass(frozen=True, kw_only=True)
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
        truth_counts = np.array([len(sample.truth) for sample in samples])
        prediction_counts = np.array([len(sample.predictions) for sample in samples])
        classes = sorted({region.label for region in truth} | {region.label for region in predicted})
        class_number = {name: number for number, name in enumerate(classes)}
        scores = [region.confidence for region in predicted]
        ids = [sample.key if isinstance(sample.key, int) else 0 for sample in samples]
        return cls(
            classes=classes,
            truth_image=np.repeat(np.arange(len(samples)), truth_counts),
            truth_class=np.array([class_number[region.label] for region in truth], dtype=np.int64),
            crowd=np.array([region.crowd for region in truth], dtype=bool),
            prediction_image=np.repeat(np.arange(len(samples)), prediction_counts),
            prediction_class=np.array([class_number[region.label] for region in predicted], dtype=np.int64),
            confidence=None if None in scores or not scores else np.array(scores, dtype=float),
            pairs=_joined(list(overlaps), truth_counts, prediction_counts),
            image_rank=np.argsort(np.argsort(ids, kind="stable")),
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
        fits = self.pairs.iou >= min(iou, _WHOLE)
        close = (fits | (self.pairs.inside >= 0.5)) & ~self.crowd[self.pairs.truth]
        return np.bincount(self.pairs.prediction[close], minlength=len(self.prediction_class)) > 0

    def assign(self, iou: float, allowed: Array) -> Array:
        """For each prediction the pair that matches it, or UNMATCHED, or ABSORBED by a crowd.

        As in COCO, the most confident prediction takes the free defect that it overlaps most, and the last of
        equals. Without scores the largest overlap goes first. Only `allowed` pairs count.
        """
        pairs = self.pairs
        matched = np.full(len(self.prediction_class), UNMATCHED)
        taken = np.zeros_like(self.crowd)
        _match_greedily(self.ranked_pairs(iou, allowed), pairs.truth, pairs.prediction, self.crowd, taken, matched)
        return matched

    def ranked_pairs(self, iou: float, allowed: Array) -> Array:
        """The `allowed` pairs that overlap enough, in the order in which `assign` tries them."""
        pairs = self.pairs
        chosen = np.flatnonzero(allowed & (pairs.iou >= min(iou, _WHOLE)))
        truth = pairs.truth[chosen]
        prediction = pairs.prediction[chosen]
        keys = [-truth, -pairs.iou[chosen], self.crowd[truth]]  # the last key sorts first
        if self.confidence is not None:
            keys += [prediction, -self.confidence[prediction]]
        return np.asarray(chosen[np.lexsort(keys)])


@kernel
def _match_greedily(order: Array, truth: Array, prediction: Array, crowd: Array, taken: Array, matched: Array) -> None:
    for pair in order:
        if matched[prediction[pair]] == UNMATCHED:
            if crowd[truth[pair]]:
                matched[prediction[pair]] = ABSORBED
            elif not taken[truth[pair]]:
                taken[truth[pair]] = True
                matched[prediction[pair]] = pair


@dataclass(frozen=True, kw_only=True)
class Outcomes:
    """One outcome for every true defect and every prediction. A prediction under the threshold is `dropped`."""

    truth: Array
    prediction: Array
    detail: Array  #: for each missed defect, one of MISS_KINDS
    pair: Array  #: for each true defect, the pair that matches it, or UNMATCHED
    dropped_confidence: Array  #: for a miss of kind low_confidence, the best score that would have found it

    def counts(self) -> dict[str, int]:
        counts = {}
        for name in OUTCOMES:
            side = self.prediction if name in ("duplicate", "false_alarm") else self.truth
            counts[name] = int(np.count_nonzero(side == name))
        return counts


def outcomes(scene: Scene, iou: float, confidence: float | Array | None, by_class: bool = True) -> Outcomes:
    """Match within each class, then what is left across classes; or, without `by_class`, in one pass.

    `confidence` is one threshold, or one for each prediction.
    """
    pairs = scene.pairs
    kept = scene.kept(confidence)
    truth = np.where(scene.crowd, "ignored", "missed").astype(object)
    prediction = np.where(kept, "false_alarm", "dropped").astype(object)
    pair = np.full(len(truth), UNMATCHED)
    free = kept.copy()
    passes = {"correct": scene.same_class | (not by_class), "misclassified": ~scene.crowd[pairs.truth]}
    for name, allowed in passes.items():
        matched = scene.assign(iou, allowed & free[pairs.prediction] & (pair[pairs.truth] == UNMATCHED))
        won = matched[matched >= 0]
        pair[pairs.truth[won]] = won
        truth[pairs.truth[won]] = name
        prediction[pairs.prediction[won]] = name
        prediction[matched == ABSORBED] = "ignored"
        free &= matched == UNMATCHED
    prediction[free & scene.on_defect(iou)] = "duplicate"
    detail = _kinds_of_miss(pairs, truth == "missed", prediction, iou)
    dropped = np.full(len(truth), np.nan)
    if scene.confidence is not None:
        fitting = (detail == "low_confidence")[pairs.truth] & ~kept[pairs.prediction] & (pairs.iou >= iou)
        np.fmax.at(dropped, pairs.truth[fitting], scene.confidence[pairs.prediction[fitting]])
    return Outcomes(truth=truth, prediction=prediction, detail=detail, pair=pair, dropped_confidence=dropped)


def _kinds_of_miss(pairs: Pairs, missed: Array, prediction_outcomes: Array, iou: float) -> Array:
    """One of `MISS_KINDS` for each missed defect, and None for the others."""
    touching = defaultdict(list)
    for pair in np.flatnonzero(missed[pairs.truth]).tolist():
        touching[pairs.truth[pair]].append(pair)
    kinds = np.full(len(missed), None, dtype=object)
    kinds[missed] = "unseen"
    for defect, near in touching.items():
        kinds[defect] = _kind_of_miss(pairs.take(near), prediction_outcomes, iou)
    return kinds


def _kind_of_miss(near: Pairs, prediction_outcomes: Array, iou: float) -> str:
    """Why a defect that some prediction touches was still missed."""
    outcome = prediction_outcomes[near.prediction]
    kept = outcome != "dropped"
    taken = (outcome == "correct") | (outcome == "misclassified")
    if (~kept & (near.iou >= iou)).any():
        return "low_confidence"
    if (taken & ((near.iou >= iou) | (near.covered >= 0.5))).any():
        return "merged"
    if np.count_nonzero(kept) > 1 and near.covered[kept].sum() >= min(iou, 0.5):
        return "split"
    return "mislocated" if kept.any() else "unseen"
