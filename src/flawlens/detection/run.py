"""The second step: a detector's predictions matched with the truth at one operating point."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from flawlens.detection import defects, operating_point
from flawlens.detection.dataset import Dataset, MeasuredPredictions
from flawlens.detection.loading import Detections
from flawlens.detection.operating_point import Criteria, OperatingPoint
from flawlens.detection.tuning import Tuner
from flawlens.findings.parts import Parts
from flawlens.imaging.samples import Sample
from flawlens.labels import matching
from flawlens.labels.matching import Outcomes, Scene
from flawlens.runtime.arrays import Array


@dataclass(frozen=True, kw_only=True)
class Run:
    """One detector at one operating point."""

    detections: Detections
    point: OperatingPoint
    outcomes: Outcomes
    samples: list[Sample]  #: with only the kept predictions
    truth: pl.DataFrame
    predictions: pl.DataFrame  #: the kept ones
    measured: MeasuredPredictions  #: those, with their decoys

    @property
    def dataset(self) -> Dataset:
        return self.detections.dataset

    @property
    def scene(self) -> Scene:
        return self.detections.labels.scene

    @property
    def by_class(self) -> bool:
        return self.detections.labels.by_class

    @property
    def kept(self) -> Array:
        return np.asarray(self.outcomes.prediction != "dropped")

    @cached_property
    def parts(self) -> Parts:
        return self.dataset.parts(self.scene, self.point.iou)

    @cached_property
    def tuner(self) -> Tuner:
        """Only for predictions that have scores."""
        return Tuner(self.scene, self.point.iou, self.by_class)

    def outcomes_at(self, limits: float | Array) -> Outcomes:
        """The outcomes at another threshold, or at one for each prediction. Nothing is measured."""
        return matching.outcomes(self.scene, self.point.iou, limits, self.by_class)


def match(detections: Detections, criteria: Criteria) -> Run:
    """Match at the stated thresholds, or else at the one with the best F1."""
    return match_at(detections, operating_point.choose(detections.labels, criteria, detections.account))


def match_at(detections: Detections, point: OperatingPoint) -> Run:
    """Match at this point. The images are visited again only if it keeps other predictions than were measured."""
    dataset = detections.dataset
    scene = detections.labels.scene
    limits = scene.limits(point.thresholds)
    outcomes = matching.outcomes(scene, point.iou, limits, detections.labels.by_class)
    samples = dataset.kept_samples(detections.labels, point.thresholds)
    if detections.premeasured is not None and np.array_equal(scene.kept(limits), detections.premeasured):
        measured = dataset.predictions
    else:
        measured = dataset.measure_predictions(samples)
    images = dataset.images.table
    return Run(
        detections=detections,
        point=point,
        outcomes=outcomes,
        samples=samples,
        truth=defects.truth_table(images, scene, outcomes, dataset.truth),
        predictions=defects.prediction_table(images, scene, outcomes, measured.own),
        measured=measured,
    )
