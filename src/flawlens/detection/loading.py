"""The first step: a labelled set and one detector's predictions on it, read and measured."""

from dataclasses import dataclass, replace

from flawlens.detection import dataset, reading
from flawlens.detection.dataset import Dataset
from flawlens.detection.operating_point import Criteria
from flawlens.detection.reading import Inputs, JoinedLabels
from flawlens.errors import InputError
from flawlens.inputs import LabelsLike, ModelLike, is_model
from flawlens.labels.splits import TRAIN
from flawlens.notes import Account
from flawlens.runtime.arrays import Array
from flawlens.words import count, listing


@dataclass(frozen=True, kw_only=True)
class Detections:
    """One detector's predictions on a dataset, at every score. They can be matched at any operating point."""

    dataset: Dataset
    labels: JoinedLabels
    account: Account  #: of reading these predictions
    premeasured: Array | None = None  #: true for the predictions that were measured in the dataset's own pass


def load(inputs: Inputs, *, predictions: LabelsLike | ModelLike, criteria: Criteria) -> Detections:
    """Read and measure. The predictions that `criteria` keep are measured with the truth, to decode each image once."""
    account = Account()
    if is_model(predictions):
        inputs = without_background(inputs)
    truth = reading.read_truth(inputs)
    by_class = criteria.mode != "detection"
    labels = reading.join_predictions(inputs, account, truth=truth, source=predictions, by_class=by_class)
    if criteria.mode == "classification" and not labels.by_class:
        raise InputError("--mode classification needs classes in both the truth and the predictions.")
    if not inputs.options.split:
        _warn_of_training_images(labels, account)
    thresholds = criteria.thresholds_for(labels)
    measured, labels = dataset.measure(inputs, labels, account, thresholds)
    kept = labels.scene.kept(labels.scene.limits(thresholds))
    return Detections(dataset=measured, labels=labels, account=account, premeasured=kept)


def _warn_of_training_images(labels: JoinedLabels, account: Account) -> None:
    """They stay in, since a file may hold the predictions of a cross-validation."""
    trained = sum(sample.splits == {TRAIN} for sample in labels.samples)
    others = sorted({split for sample in labels.samples for split in sample.splits} - {TRAIN})
    if trained and others:
        account.add(
            f"The train split has {trained:,} of the {count(len(labels.samples), 'judged image')}. If the model learnt "
            f"from them, they flatter every figure: add --split {','.join(others)}.",
            warning=True,
        )


def without_background(inputs: Inputs) -> Inputs:
    """--classes names a model's background too, which would shift the ids of the labels."""
    names = inputs.options.classes
    if not names or names[0].strip("_").lower() != "background":
        return inputs
    return replace(inputs, options=replace(inputs.options, classes=names[1:]))


def load_candidate(old: Detections, *, predictions: LabelsLike | ModelLike) -> Detections:
    """A new model's predictions on exactly the old model's images. The truth is not read or measured again."""
    account = Account()
    names = {sample.name for sample in old.labels.samples}
    labels = reading.join_predictions(
        old.dataset.inputs, account, truth=old.labels.truth, source=predictions, by_class=old.labels.by_class
    ).only(names)
    path = account.sides["predictions"]["path"]
    absent = sorted(names - {sample.name for sample in labels.samples})
    if absent:
        raise InputError(
            f"{path}: it leaves out {count(len(absent), 'image')} that the old model was run on "
            f"({listing(absent, 3)}). Run both on the same images, or give a narrower IMAGES."
        )
    if old.labels.whole_images != labels.whole_images:
        raise InputError(f"{path}: one model has regions, and the other a score for each image. Give both in one form.")
    if old.labels.by_class and not labels.by_class:
        raise InputError(
            f"{path}: it has one class or none, where the old model tells classes apart. "
            "To compare them on detection alone, use --mode detection."
        )
    reading.count_regions(labels.samples, account)
    return Detections(dataset=old.dataset, labels=labels, account=account)
