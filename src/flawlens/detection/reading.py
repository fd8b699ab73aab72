"""Reading the true and the predicted labels, joining them to the images, and checking that they belong together."""

from collections.abc import Collection, Sequence
from copy import copy
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

import numpy as np

from flawlens.detection import inference
from flawlens.errors import InputError
from flawlens.imaging import image_files
from flawlens.imaging.image_set import ImageSet
from flawlens.imaging.samples import Region, Sample
from flawlens.inputs import ImagesLike, LabelsLike, ModelLike, TableLike, is_model
from flawlens.labels import classes, dataset, good_classes, mask_layouts, no_outlines
from flawlens.labels.label_set import LabelSet
from flawlens.labels.matching import Overlap, Scene, overlap
from flawlens.labels.mismatch import places, renaming, scores, splits
from flawlens.labels.mismatch.doubt import Doubts
from flawlens.labels.recognise import read_labels
from flawlens.labels.splits import TRAIN
from flawlens.models.detectors.detector import Detector
from flawlens.models.detectors.opening import open_detector
from flawlens.notes import Account
from flawlens.options import ModelOptions, ReaderOptions
from flawlens.runtime.parallel import Workers, each
from flawlens.words import count, listing

_GOOD_FIT = 0.5  # an IoU
_MOST_FIT = 0.8  # where a smaller share of the defects has a good fit, the boxes may be written in another convention


@dataclass(frozen=True, kw_only=True)
class Inputs:
    """The labelled set to read, and how."""

    images: ImagesLike | None
    truth: LabelsLike | None
    options: ReaderOptions
    model: ModelOptions = field(default_factory=ModelOptions)
    metadata: TableLike | None = None
    group: str | None = None
    part: str | None = None
    good: Sequence[str] = (good_classes.NONE,)  #: the classes that are no defect; if empty, those that sound so
    no_images: bool = False
    seed: int = 0
    workers: Workers = None


@dataclass(frozen=True)
class JoinedLabels:
    """Images with their true and predicted regions, and how these overlap."""

    overlaps: list[Overlap]
    by_class: bool  #: the classes of the two sides are compared
    truth: LabelSet
    whole_images: bool = False  #: a side has no outlines, so each image is judged as a whole
    detector: Detector | None = None  #: the model that made the predictions, with the truth's names for its classes

    @property
    def from_maps(self) -> bool:
        return any(image.sample.maps for image in self.overlaps)

    @cached_property
    def samples(self) -> list[Sample]:
        return [image.sample for image in self.overlaps]

    @cached_property
    def scene(self) -> Scene:
        return Scene.of(self.samples, (image.pairs for image in self.overlaps))

    def only(self, names: Collection[str]) -> "JoinedLabels":
        return replace(self, overlaps=[image for image in self.overlaps if image.sample.name in names])

    def require_defects(self) -> None:
        if all(region.crowd for sample in self.samples for region in sample.truth):
            images = count(len(self.overlaps), "readable image")
            raise InputError(
                f"{self.truth.where}: it labels no defect on the {images}, so there is nothing to measure."
            )


def read_truth(inputs: Inputs) -> LabelSet:
    if inputs.truth is None:
        raise InputError("--truth is missing: give the file or the folder of the true labels.")
    return read_labels(inputs.truth, inputs.options, inputs.workers, images=inputs.images)


def join_truth(inputs: Inputs, account: Account, truth: LabelSet | None = None) -> JoinedLabels:
    """The true labels alone, on their images. They are read, unless that was done already."""
    truth = truth or read_truth(inputs)
    if truth.whole_images:
        raise InputError(f"{truth.where}: it gives each image a class, and has no regions to measure or to move.")
    pictures = None if inputs.no_images else image_files.listed(inputs.images, truth.files, account)
    mask_layouts.gather_by_image(truth, pictures or ())
    classes.name_ids(truth, inputs.options)
    good_classes.remove([truth], inputs.good, account)
    samples = dataset.join(pictures, truth, None, inputs.options, account)
    splits.check(inputs.images, inputs.truth, Doubts(account, inputs.options.as_is))
    labels = JoinedLabels(_overlaps(samples), by_class=True, truth=truth)
    note_file("truth", truth, account)
    _note_empty_regions(labels, account)
    labels.require_defects()
    return labels


def join_predictions(
    inputs: Inputs, account: Account, *, truth: LabelSet, source: LabelsLike | ModelLike, by_class: bool
) -> JoinedLabels:
    """The true labels and the predictions that `source` holds or makes, on their images."""
    options = inputs.options
    detector = open_detector(source, inputs.model) if is_model(source) else None
    if detector:
        predictions = _run(detector, inputs, truth, account)
    else:
        predictions = read_labels(source, options, inputs.workers, predicted=True, images=inputs.images)
    numbered = predictions.numbered
    whole_images = truth.whole_images or predictions.whole_images
    doubts = Doubts(account, options.as_is)
    pictures = None if inputs.no_images else image_files.listed(inputs.images, truth.files | predictions.files, account)

    for side, other in ((truth, predictions), (predictions, truth)):
        mask_layouts.gather_by_image(side, pictures or [entry.title for entry in other.entries])
        no_outlines.give_places(side)
    classes.forget_mirrored_folders(predictions, truth, pictures or ())
    by_class = by_class and not whole_images
    own_names = _region_labels(predictions) if detector else []
    obstacle = classes.align(truth, predictions, options, by_class)
    if detector:
        detector = detector.calling(dict(zip(own_names, _region_labels(predictions), strict=True)))
    if obstacle and by_class:
        account.add(f"Classes are not compared, since {obstacle}.")
        by_class = False
    good_classes.remove([truth, predictions], inputs.good, account)

    samples = dataset.join(pictures, truth, predictions, options, account)
    samples = no_outlines.complete(samples, truth, predictions, doubts)
    splits.check(inputs.images, inputs.truth, doubts)
    labels = JoinedLabels(
        _overlaps(samples), by_class=by_class, truth=truth, whole_images=whole_images, detector=detector
    )
    note_file("truth", truth, account)
    note_file("predictions", predictions, account)
    if detector:
        account.sides["predictions"]["model"] = detector.facts()
    _require_consistent_scores(samples, truth, predictions)
    labels.require_defects()
    _check_scores_and_places(samples, labels, predictions, doubts)
    if by_class:
        renaming.check(
            labels.scene, truth.classes, predictions.where, doubts, offset=options.class_offset, numbered=numbered
        )
        unknown = predictions.labels() - truth.labels() - set(truth.classes.values())
        account.name(sorted(unknown), "predicted class name", "that the truth does not have")
    if not any(sample.predictions for sample in samples):
        account.add(f"{Path(predictions.where).name} holds no predictions for these images.", warning=True)
    _note_empty_regions(labels, account)
    return labels


def _run(detector: Detector, inputs: Inputs, truth: LabelSet, account: Account) -> LabelSet:
    """The model's predictions on the images to judge. Unless --split asks for them, training images are none."""
    if inputs.no_images or inputs.images is None:
        raise InputError(f"{detector.where}: a model needs the images to run on. Give IMAGES, without --no-images.")
    unseen = Account()  # all of this is noted when the predictions are joined
    pictures = image_files.listed(inputs.images, truth.files, unseen)
    truth = replace(truth, entries=[copy(entry) for entry in truth.entries], notes=[])
    mask_layouts.gather_by_image(truth, pictures)
    no_outlines.give_places(truth)
    samples = dataset.join(pictures, truth, None, inputs.options, unseen)
    held_out = [sample for sample in samples if sample.splits != {TRAIN}]
    if not inputs.options.split and any(sample.splits for sample in held_out):
        samples = held_out
    images = ImageSet(samples, unseen, inputs.workers, inputs.options.bits)
    return inference.run(detector, images, account)


def _region_labels(labels: LabelSet) -> list[str]:
    return [region.label for entry in labels.entries for region in entry.regions]


def count_regions(samples: Sequence[Sample], account: Account) -> None:
    """Record how many images, regions and classes each side has."""
    account.sides["images"] = {"count": len(samples), "good": sum(not sample.truth for sample in samples)}
    account.sides["truth"] |= _census([sample.truth for sample in samples])
    if "predictions" in account.sides:
        account.sides["predictions"] |= _census([sample.predictions for sample in samples])


def _census(by_image: Sequence[Sequence[Region]]) -> dict[str, object]:
    regions = [region for of_image in by_image for region in of_image]
    return {
        "images": sum(map(bool, by_image)),
        "regions": len(regions),
        "shapes": sum(region.shape is not None for region in regions),
        "classes": sorted({region.label for region in regions}),
    }


def _overlaps(samples: list[Sample]) -> list[Overlap]:
    return list(each(overlap, samples, 1, "Matching"))  # more threads would only wait for the GIL


def note_file(side: str, labels: LabelSet, account: Account) -> None:
    account.sides[side] = {"path": labels.where, "format": labels.format}
    title = Path(labels.where).name
    if labels.folder_classes:
        account.add(f"{title}: Each mask's folder is its class: {listing(labels.folder_classes)}.")
    for text in labels.notes:
        account.add(f"{title}: {text}")
    for what, number in labels.skipped.items():
        account.add(f"{title}: skipped {what} ({number:,}).", warning=True)


def _note_empty_regions(labels: JoinedLabels, account: Account) -> None:
    boxed = [image.sample.name for image in labels.overlaps for _ in range(image.boxed)]
    account.name(boxed, "region", "too thin to cover a pixel, read as a box")
    dropped = [image.sample.name for image in labels.overlaps for _ in range(image.dropped)]
    account.name(dropped, "region", "covering no pixel, left out")


def _require_consistent_scores(samples: list[Sample], truth: LabelSet, predictions: LabelSet) -> None:
    if truth.format == "YOLO" and _partly_scored([region for sample in samples for region in sample.truth]):
        raise InputError(f"{truth.where}: some of its rows have a confidence, so predictions lie among the labels.")
    if _partly_scored([region for sample in samples for region in sample.predictions]):
        raise InputError(f"{predictions.where}: some predictions have a confidence and some have none.")


def _partly_scored(regions: list[Region]) -> bool:
    return len({region.confidence is None for region in regions}) > 1


def _fits_too_few(scene: Scene) -> bool:
    fitted = np.unique(scene.pairs.truth[scene.pairs.iou >= _GOOD_FIT])
    return len(fitted) < _MOST_FIT * len(scene.truth_class)


def _check_scores_and_places(
    samples: list[Sample], labels: JoinedLabels, predictions: LabelSet, doubts: Doubts
) -> None:
    """`samples` still have the regions that lie off their image."""
    if labels.from_maps or predictions.whole_images:
        scores.check_scale(samples, predictions.where, doubts)
        scores.check_direction(samples, predictions.where, doubts)
    if labels.whole_images:
        return
    if any(map(no_outlines.is_stretched, samples)):
        places.check_stretched_maps(samples, predictions.where, doubts)
    if _fits_too_few(labels.scene):
        places.check(samples, predictions.where, doubts)
