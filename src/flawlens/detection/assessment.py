"""A labelled set that is read and measured once, and a detector's outcomes on it at any operating point."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from flawlens.detection import defects, loading
from flawlens.detection.loading import Inputs, Labelled
from flawlens.detection.tuning import Tuner
from flawlens.errors import InputError
from flawlens.features.image import NAMES, Measured
from flawlens.findings.parts import Parts
from flawlens.imaging.samples import Sample
from flawlens.labels import matching
from flawlens.labels.matching import Outcomes, Scene
from flawlens.labels.thresholds import Thresholds
from flawlens.notes import Account
from flawlens.runtime.arrays import Array
from flawlens.tables.grouping import Images
from flawlens.words import number

BEST_F1 = "tuned on this data for the best F1, which flatters the result"


@dataclass(frozen=True, kw_only=True)
class OperatingPoint:
    iou: float
    thresholds: Thresholds | None  #: None where the predictions have no scores
    chosen: str = ""  #: how the thresholds were chosen on this same data; empty if the user stated them
    overlap: str  #: masks, boxes, or a mix
    mode: str

    @property
    def confidence(self) -> float | None:
        """The threshold of every class that has none of its own."""
        return self.thresholds.rest if self.thresholds else None

    @property
    def tuned(self) -> bool:
        return bool(self.chosen)

    @property
    def kept(self) -> str:
        if self.thresholds is None:
            return "all predictions kept (they have no confidence)"
        least = f"confidence {self.thresholds}" + ("" if self.thresholds.by_class else " or more")
        return f"{least} ({self.chosen})" if self.chosen else least

    @property
    def matched(self) -> str:
        classes = ", classes aside" if self.mode == "detection" else ""
        return f"IoU {number(self.iou)} or more, of {self.overlap}{classes}"

    def to_dict(self) -> dict[str, Any]:
        return {
            "iou": self.iou,
            "confidence": self.confidence,
            "confidence_by_class": dict(self.thresholds.by_class) if self.thresholds else {},
            "tuned": self.tuned,
            "overlap": self.overlap,
            "mode": self.mode,
        }

    def __str__(self) -> str:
        return f"{self.kept}; {self.matched}"


@dataclass(frozen=True, kw_only=True)
class Dataset:
    """The images that could be read, with their true defects measured."""

    inputs: Inputs
    account: Account
    measured: list[Measured]
    bits: int
    images: Images

    def parts(self, scene: Scene, iou: float) -> Parts:
        part = self.images.part

        def having(regions: Array) -> Array:
            return np.bincount(part[scene.truth_image[regions]], minlength=part.max() + 1) > 0

        counted = ~scene.crowd
        return Parts(
            bad=having(counted),
            good=~having(np.ones_like(counted)),
            group=self.images.group[np.unique(part, return_index=True)[1]],
            has_class={
                scene.classes[at]: having(counted & (scene.truth_class == at))
                for at in np.unique(scene.truth_class[counted]).tolist()
            },
            predicted_on=part[scene.prediction_image],
            on_defect=scene.on_defect(iou),
        )


@dataclass(frozen=True, kw_only=True)
class Run:
    """One detector at one operating point."""

    dataset: Dataset
    labelled: Labelled
    point: OperatingPoint
    outcomes: Outcomes
    samples: list[Sample]  #: with only the kept predictions
    truth: pl.DataFrame
    predictions: pl.DataFrame  #: the kept ones
    decoys: pl.DataFrame  #: for each of those, the measurements of its decoy

    @property
    def scene(self) -> Scene:
        return self.labelled.scene

    @property
    def kept(self) -> Array:
        return np.asarray(self.outcomes.prediction != "dropped")

    @cached_property
    def parts(self) -> Parts:
        return self.dataset.parts(self.scene, self.point.iou)

    def at(self, thresholds: Thresholds, chosen: str) -> "Run":
        """The same detector at thresholds that were chosen on this data."""
        point = replace(self.point, thresholds=thresholds, chosen=chosen)
        if np.array_equal(self.scene.kept(self.scene.limits(thresholds)), self.kept):
            return replace(self, point=point)
        return rerun(self.dataset, self.labelled, point)


def load(inputs: Inputs, predictions: Any, iou: float, stated: Thresholds | None, mode: str) -> Run:
    """Read, match and measure. Without `stated` thresholds, the one with the best F1 is taken."""
    account = Account()
    labelled = loading.read(inputs, predictions, account, by_class=mode != "detection")
    if not labelled.by_class and mode == "classification":
        raise InputError("--mode classification needs classes in both the truth and the predictions.")
    guess = _thresholds(labelled, iou, stated)
    measured, bits = loading.measure([loading.keep(sample, guess) for sample in labelled.samples], inputs, account)
    if len(measured) < len(labelled.samples):
        labelled = labelled.only(set(measured))
        loading.require_defects(labelled)
    results = list(measured.values())
    images = loading.describe(labelled.samples, results, inputs, account)
    dataset = Dataset(inputs=inputs, account=account, measured=results, bits=bits, images=images)
    point = operating_point(labelled, iou, stated, mode, account)
    if point.thresholds != guess:  # the images that could not be read had a say in it
        return rerun(dataset, labelled, point)
    return _run(dataset, labelled, point, results)


def rerun(dataset: Dataset, labelled: Labelled, point: OperatingPoint) -> Run:
    """Match other predictions, or the same at another point. The truth is not measured again."""
    samples = _samples(dataset, labelled, point)
    marked = [sample for sample in samples if sample.predictions]
    measured, _ = loading.measure(marked, replace(dataset.inputs, bits=dataset.bits), Account(), truth=False)
    return _run(dataset, labelled, point, list(measured.values()))


def operating_point(
    labelled: Labelled, iou: float, stated: Thresholds | None, mode: str, account: Account
) -> OperatingPoint:
    scene, thresholds = labelled.scene, _thresholds(labelled, iou, stated)
    if thresholds is None and stated is not None:
        account.add("The confidence has no effect, since the predictions have none.", warning=True)
    if scene.confidence is not None and not scene.kept(scene.limits(thresholds)).any():
        account.add(f"No prediction reaches the confidence; the highest is {number(scene.confidence.max())}.", True)
    sides = [account.sides[side] for side in ("truth", "predictions") if account.sides[side]["regions"]]
    overlap = "masks" if all(side["shapes"] == side["regions"] for side in sides) else "masks, or else boxes"
    return OperatingPoint(
        iou=iou,
        thresholds=thresholds,
        chosen=BEST_F1 if thresholds and not stated else "",
        overlap=overlap if all(side["shapes"] for side in sides) else "boxes",
        mode=mode if labelled.by_class else "detection",
    )


def _thresholds(labelled: Labelled, iou: float, stated: Thresholds | None) -> Thresholds | None:
    scene = labelled.scene
    if scene.confidence is None and (stated is None or len(scene.prediction_class)):
        return None
    if stated is None:
        return Tuner(scene, iou, labelled.by_class).single()
    predicted = [scene.classes[at] for at in np.unique(scene.prediction_class).tolist()]
    return stated.fitted({*scene.classes, *labelled.truth.classes.values()}, predicted)


def _samples(dataset: Dataset, labelled: Labelled, point: OperatingPoint) -> list[Sample]:
    kept = [loading.keep(sample, point.thresholds) for sample in labelled.samples]
    return loading.with_pixels(kept, dataset.measured)


def _run(dataset: Dataset, labelled: Labelled, point: OperatingPoint, predicted: list[Measured]) -> Run:
    """`predicted` holds the measurements of the kept predictions, image by image."""
    scene, none = labelled.scene, np.zeros((0, len(NAMES)))
    outcomes = matching.outcomes(scene, point.iou, scene.limits(point.thresholds), labelled.by_class)
    truth, predictions = defects.with_outcomes(
        dataset.images.table,
        scene,
        outcomes,
        np.concatenate([each.truth for each in dataset.measured]),
        np.concatenate([none, *(each.predictions for each in predicted)]),
    )
    return Run(
        dataset=dataset,
        labelled=labelled,
        point=point,
        outcomes=outcomes,
        samples=_samples(dataset, labelled, point),
        truth=truth,
        predictions=predictions,
        decoys=defects.measurements(np.concatenate([none, *(each.decoys for each in predicted)])),
    )
