"""Reading the set to check: all of its labels, and the model's word on those images that it was run on."""

from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass, field, replace
from pathlib import Path, PurePosixPath

import msgspec
import numpy as np

from flawlens.detection import loading, reading
from flawlens.detection.checking import class_scores
from flawlens.detection.reading import Inputs, JoinedLabels
from flawlens.errors import InputError
from flawlens.imaging import image_files
from flawlens.imaging.image_set import ImageSet
from flawlens.imaging.names import SPLITS
from flawlens.imaging.samples import ImageSource, Region, Sample, score
from flawlens.inputs import LabelsLike, ModelLike, is_model
from flawlens.labels import dataset, no_outlines
from flawlens.labels.label_set import Entry, LabelSet
from flawlens.labels.matching import Overlap, overlap
from flawlens.labels.sources import image_tables
from flawlens.notes import Account
from flawlens.tables.reading import read_table
from flawlens.words import count, listing


@dataclass(frozen=True, kw_only=True)
class LabelledSet:
    """A model has given regions, which the samples hold, or `scores`, or `shares`; or there is none."""

    labels: JoinedLabels  #: a class for a whole image is a region that covers it, also where the class is good
    modelled: frozenset[str] = frozenset()  #: the images on which the model has drawn its regions
    scores: dict[str, float] = field(default_factory=dict)  #: by image
    shares: dict[str, dict[str, float]] = field(default_factory=dict)  #: by image and class

    @property
    def whole_images(self) -> bool:
        return self.labels.truth.whole_images

    def only(self, names: Collection[str]) -> "LabelledSet":
        return replace(self, labels=self.labels.only(names))


def read(inputs: Inputs, predictions: LabelsLike | ModelLike | None, account: Account) -> LabelledSet:
    if is_model(predictions):
        inputs = loading.without_background(inputs)
    truth = _class_folders(inputs) if inputs.truth is None else reading.read_truth(inputs)
    if truth.whole_images:
        return _of_whole_images(inputs, truth, predictions, account)
    if predictions is None:
        return LabelledSet(labels=reading.join_truth(inputs, account, truth))

    joined = reading.join_predictions(inputs, account, truth=truth, source=predictions, by_class=True)
    if joined.whole_images:
        labels = JoinedLabels(_alone(inputs, truth, Account()), by_class=False, truth=truth)
        return LabelledSet(labels=labels, scores=_highest_scores(joined))
    modelled = frozenset(sample.name for sample in joined.samples)
    rest = []
    if any(sample.splits for sample in joined.samples):  # the labels of a split that has no predictions count too
        rest = _alone(inputs, truth, Account(), but=modelled)
    if rest:
        _note_unpredicted(rest, account)
    return LabelledSet(labels=replace(joined, overlaps=joined.overlaps + rest), modelled=modelled)


def _note_unpredicted(rest: list[Overlap], account: Account) -> None:
    """These images were noted as left out when the predictions were joined."""
    names = {image.sample.name for image in rest}
    account.notes = [note for note in account.notes if set(note.items) != names]
    account.add(f"{count(len(rest), 'image')} of a split with no predictions: checked without the model.")


def _pictures(inputs: Inputs, truth: LabelSet) -> dict[str, ImageSource] | None:
    return None if inputs.no_images else image_files.listed(inputs.images, truth.files)


def _alone(inputs: Inputs, truth: LabelSet, account: Account, but: frozenset[str] = frozenset()) -> list[Overlap]:
    samples = dataset.join(_pictures(inputs, truth), truth, None, inputs.options, account)
    return [overlap(sample) for sample in samples if sample.name not in but]


def _highest_scores(joined: JoinedLabels) -> dict[str, float]:
    lowest = min([0.0, *(score(region) for sample in joined.samples for region in sample.predictions)])
    return {sample.name: max(map(score, sample.predictions), default=lowest) for sample in joined.samples}


def _class_folders(inputs: Inputs) -> LabelSet:
    """An image's class is its innermost folder that is no split. One that all share, such as `images`, is none."""
    if inputs.no_images or inputs.images is None:
        raise InputError("Give IMAGES in a folder for each class, or the labels with --truth.")
    folders = {
        sample.name: [name for name in PurePosixPath(sample.name).parent.parts if name.casefold() not in SPLITS]
        for sample in ImageSet.of(inputs.images, Account(), inputs.workers, inputs.options.bits).samples
    }
    sizes = Counter(name for own in folders.values() for name in set(own))
    entries = []
    for image, own in folders.items():
        classes = [name for name in own if sizes[name] < len(folders)]
        entries.append(Entry(name=image, regions=[Region(name, None) for name in classes[-1:]]))
    where = str(inputs.images) if isinstance(inputs.images, str | Path) else "The images"
    return LabelSet(where=where, format="folders of images", entries=entries, lists_good=True, whole_images=True)


def _of_whole_images(
    inputs: Inputs, truth: LabelSet, predictions: LabelsLike | ModelLike | None, account: Account
) -> LabelledSet:
    no_outlines.give_places(truth)
    reading.note_file("truth", truth, account)
    pictures = _pictures(inputs, truth)
    found = LabelledSet(labels=_covered(dataset.join(pictures, truth, None, inputs.options, account), truth))
    sizes = Counter(region.label for sample in found.labels.samples for region in sample.truth)
    classes = listing((f"{size:,} {name}" for name, size in sorted(sizes.items())), 12)
    account.add(
        f"Images by class: {classes}." if sizes else f"{count(len(found.labels.samples), 'image')} of no class."
    )
    if predictions is None:
        return found

    if by_class := _class_scores(inputs, truth, predictions):
        no_outlines.give_places(by_class)
        reading.note_file("predictions", by_class, account)
        samples = dataset.join(pictures, truth, by_class, inputs.options, Account())
        shares = {sample.name: _shares(sample) for sample in samples if sample.predictions}
        found = replace(found, shares=shares)
    else:
        own = Account()  # its other notes speak of judging the model
        joined = reading.join_predictions(inputs, own, truth=truth, source=predictions, by_class=False)
        account.sides["predictions"] = own.sides["predictions"]
        found = replace(found, scores=_highest_scores(joined))
    unscored = [sample.name for sample in found.labels.samples if sample.name not in (found.shares or found.scores)]
    account.name(unscored, "image", "with no score, checked without the model", warning=False)
    return found


def _class_scores(inputs: Inputs, truth: LabelSet, predictions: LabelsLike | ModelLike) -> LabelSet | None:
    if not image_tables.is_table(predictions):
        return None
    where = str(predictions) if isinstance(predictions, str | Path) else "The predictions"
    return class_scores.read(read_table(predictions, inputs.options, of_labels=True).frame, truth.labels(), where)


def _shares(sample: Sample) -> dict[str, float]:
    return {region.label: region.confidence or 0.0 for region in sample.predictions}


def _covered(samples: list[Sample], truth: LabelSet) -> JoinedLabels:
    """The samples with their class as a region over the whole image, and with no predictions."""
    overlaps = []
    for sample in samples:
        whole = [Region(region.label, (0, 0, sample.width, sample.height)) for region in sample.truth[:1]]
        covered = msgspec.structs.replace(sample, truth=whole, predictions=[])
        overlaps.append(Overlap(sample=covered, pairs=np.zeros((0, 5)), boxed=0, dropped=0))
    return JoinedLabels(overlaps, by_class=False, truth=truth, whole_images=True)
