"""A model that has been run on the labelled images as they are."""

from dataclasses import dataclass

from flawlens.detection.operating_point import OperatingPoint
from flawlens.detection.run import Run
from flawlens.experiments.subject import Subject
from flawlens.labels.label_set import TrainingSet
from flawlens.models.detectors.detector import Detector
from flawlens.notes import Account


@dataclass(frozen=True, kw_only=True)
class Setup:
    subject: Subject  #: whose runs are yet to be shared out
    model: Detector  #: the one in its judge
    point: OperatingPoint
    account: Account
    run: Run | None = None  #: of a detector
    training: TrainingSet | None = None  #: where the labels say that it is
