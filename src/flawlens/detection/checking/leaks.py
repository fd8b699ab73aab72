"""Images that are meant for testing, and that are copies of training images."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import polars as pl

from flawlens.detection.reading import Inputs, JoinedLabels
from flawlens.errors import InputError
from flawlens.imaging import copies, decoding, image_files, repeat_shots
from flawlens.imaging.image_set import ImageSet
from flawlens.imaging.names import Index
from flawlens.imaging.samples import ImageSource, Sample
from flawlens.inputs import ImagesLike
from flawlens.labels import splits
from flawlens.labels.label_set import LabelSet, find_column
from flawlens.labels.splits import TRAIN, Splits
from flawlens.notes import Account
from flawlens.runtime.arrays import Array
from flawlens.runtime.parallel import threads
from flawlens.words import count, percent

SCHEMA = {"image": pl.String, "other": pl.String, "how": pl.String, "likeness": pl.Float64}
_SPLIT_COLUMNS = ("split", "subset", "set", "partition", "dataset")
_KEPT_THUMBNAILS = 8192  # of 16 kB each
_SAME_VIEW = 0.015  # of half a side


class _Leak(NamedTuple):
    image: str
    other: str
    how: str
    likeness: float | None = None


@dataclass(frozen=True, kw_only=True)
class Sides:
    """An image that is listed in train and in another split is on both."""

    training: list[Sample]
    held_out: list[Sample]


@dataclass(frozen=True, kw_only=True)
class Leaks:
    table: pl.DataFrame  #: image, other, how and likeness
    sides: Sides
    compared: int  #: the training images whose pixels were looked at

    def to_dict(self) -> dict[str, int]:
        sizes = {"test_images": len(self.sides.held_out), "training_images": len(self.sides.training)}
        return {"copies": len(self.table), **sizes, "compared": self.compared}

    @property
    def text(self) -> str:
        held_out = count(len(self.sides.held_out), "test image")
        if not len(self.table):
            return f"None of {held_out} is a copy of one of {count(len(self.sides.training), 'training image')}."
        some = "At least " if self.compared < len(self.sides.training) else ""
        share = percent(len(self.table) / len(self.sides.held_out))
        verb = "is a copy of a training image" if len(self.table) == 1 else "are copies of training images"
        return f"{some}{len(self.table):,} of {held_out} ({share}) {verb}, which flatters the model."


def has_splits(labels: JoinedLabels, metadata: pl.DataFrame) -> bool:
    """Without any, there are no `sides`."""
    in_labels = labels.truth.training or any(sample.splits for sample in labels.samples)
    return bool(in_labels or find_column(metadata, *_SPLIT_COLUMNS))


def sides(inputs: Inputs, labels: JoinedLabels, metadata: pl.DataFrame, train: ImagesLike | None = None) -> Sides:
    """The splits are those of the labels, of the folders, or of the metadata, which has a row for each sample."""
    samples = labels.samples
    if train is not None:
        training = ImageSet.of(train, Account(), inputs.workers, None).samples
        files = {sample.file.resolve() for sample in training if sample.file}
        others = [sample for sample in samples if not sample.file or sample.file.resolve() not in files]
        if not others:
            raise InputError("--train holds all of IMAGES. Give the test images as IMAGES, to be compared with it.")
        return Sides(training=training, held_out=[sample for sample in others if sample.splits != {TRAIN}] or others)
    own = [sample.splits for sample in samples]
    if not any(own) and (column := find_column(metadata, *_SPLIT_COLUMNS)):
        own = [frozenset({splits.usual_name(cell)} if cell else ()) for cell in metadata[column].cast(pl.String)]
    placed = list(zip(samples, own, strict=True))
    if not inputs.no_images and (any(own) or labels.truth.training):
        placed += _unjudged(inputs, labels)
    return Sides(
        training=[sample for sample, within in placed if TRAIN in within],
        held_out=[sample for sample, within in placed if within - {TRAIN}],
    )


def _unjudged(inputs: Inputs, labels: JoinedLabels) -> list[tuple[Sample, Splits]]:
    """The other images in IMAGES, and the training images that the labels' settings lead to."""
    truth = labels.truth
    judged = {sample.name for sample in labels.samples}
    others = _with_splits(image_files.listed(inputs.images, truth.files), truth)
    others = [(sample, within) for sample, within in others if sample.name not in judged]
    has_training = any(TRAIN in within for _, within in others) or any(TRAIN in one.splits for one in labels.samples)
    if truth.training and not has_training:
        folder = truth.training.images
        pictures = {f"{folder.name}/{name}": path for name, path in image_files.listed(folder, truth.files).items()}
        others += [(sample, within) for sample, within in _with_splits(pictures, truth) if TRAIN in within]
    return others


def _with_splits(pictures: Mapping[str, ImageSource], truth: LabelSet) -> list[tuple[Sample, Splits]]:
    index = Index(pictures)
    samples = [Sample(name, image, 0, 0, [], []) for name, image in pictures.items()]
    return list(zip(samples, splits.completed(splits.declared(truth, index), truth, index, {}), strict=True))


def find(
    sides: Sides, inputs: Inputs, known: Mapping[str, Array], *, bits: int, most: int | None = None
) -> Leaks | None:
    """None without both sides. `known` are fingerprints by name.

    With `most`, it is a quick search that reads only so many other training images.
    """
    if not sides.training or not sides.held_out:
        return None
    found = _by_name(sides)
    training = sides.training
    unread = [place for place, sample in enumerate(training) if sample.name not in known]
    if most is not None and len(unread) > most:
        spared = set(np.random.default_rng(inputs.seed).permutation(unread)[most:].tolist())
        training = [sample for place, sample in enumerate(training) if place not in spared]
    if not inputs.no_images:
        found += _by_pixels(sides.held_out, training, inputs, known, bits, quick=most is not None)
    table = pl.DataFrame(found, schema=SCHEMA, orient="row").unique("image", keep="last")
    table = table.sort("likeness", "image", descending=[True, False], nulls_last=True)
    return Leaks(table=table, sides=sides, compared=0 if inputs.no_images else len(training))


def _by_name(sides: Sides) -> list[_Leak]:
    originals = {repeat_shots.original(sample.name): sample for sample in sides.training}
    rows = []
    for sample in sides.held_out:
        other = originals.get(repeat_shots.original(sample.name))
        if other is sample:
            rows.append(_Leak(sample.name, other.name, "listed in both"))
        elif other and other.name != sample.name:
            rows.append(_Leak(sample.name, other.name, "named as a copy"))
    return rows


def _by_pixels(
    held_out: Sequence[Sample],
    training: Sequence[Sample],
    inputs: Inputs,
    known: Mapping[str, Array],
    bits: int,
    *,
    quick: bool,
) -> list[_Leak]:
    sought_names, sought = pictures(held_out, inputs, known, bits)
    training_names, among = pictures(training, inputs, known, bits)
    if not sought_names or not training_names:
        return []
    return [
        _Leak(sought_names[copy.image], training_names[copy.original], _how(copy.view), round(copy.likeness, 3))
        for copy in copies.find(sought, among, threads(inputs.workers), quick=quick)
    ]


def pictures(
    samples: Sequence[Sample], inputs: Inputs, known: Mapping[str, Array], bits: int
) -> tuple[list[str], copies.Pictures]:
    """Those that can be read. A sample that was not judged has no size, and only its name may be a judged one's."""
    unread = [sample for sample in samples if not sample.width or sample.name not in known]
    images = ImageSet(unread, Account(), inputs.workers, inputs.options.bits)
    fingerprints = {sample.name: known[sample.name] for sample in samples if sample.width and sample.name in known}
    fingerprints |= images.measure(_fingerprint, "Reading other splits")
    readable = [sample for sample in samples if sample.name in fingerprints]

    @lru_cache(_KEPT_THUMBNAILS)
    def thumbnail(place: int) -> Array:
        sample = readable[place]
        assert sample.image is not None
        return copies.thumbnail(decoding.read(sample.image, max(bits, images.bits), sample.undo)[0])

    names = [sample.name for sample in readable]
    return names, copies.Pictures(np.array([fingerprints[name] for name in names]), thumbnail)


def _fingerprint(_: Sample, pixels: Array) -> Array:
    return repeat_shots.fingerprint(pixels)


def _how(view: Array) -> str:
    whole = view.round()
    changes = []
    if np.linalg.det(whole) < 0:
        changes.append("flipped")
    elif whole[0, 0] != 1:
        changes.append("turned")
    if np.abs(view - whole).max() > _SAME_VIEW:
        changes.append("moved or cropped")
    return ", ".join(changes) or "same view"
