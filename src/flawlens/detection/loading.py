"""From the user's files to samples whose regions are matched up and measured."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np
from msgspec.structs import replace

from flawlens.errors import InputError
from flawlens.features.image import NAMES, Measured, measure_image
from flawlens.imaging import decoding, repeat_shots
from flawlens.imaging.image_set import ImageSet
from flawlens.imaging.samples import SPECK, Sample
from flawlens.labels import classes, dataset, good_classes, mismatch
from flawlens.labels.label_set import LabelSet
from flawlens.labels.matching import Overlap, Scene, overlap
from flawlens.labels.recognise import read_labels
from flawlens.labels.thresholds import Thresholds
from flawlens.notes import Account
from flawlens.options import ReaderOptions
from flawlens.runtime.arrays import Array
from flawlens.runtime.parallel import Workers, each
from flawlens.tables import grouping
from flawlens.tables.grouping import Images
from flawlens.tables.reading import read_table
from flawlens.words import count, listing

_KEPT_BYTES = 80 * 1024**2  # of decoded pixels, over all images


@dataclass(frozen=True)
class Inputs:
    """The arguments that say what to read."""

    images: Any
    truth: Any
    metadata: Any
    group: str | None
    no_images: bool
    bits: int | None
    options: ReaderOptions
    workers: Workers
    part: str | None = None
    good: Sequence[str] = (good_classes.NONE,)  #: the classes that are no defect; if empty, those that sound so
    seed: int = 0


@dataclass(frozen=True)
class Labelled:
    """Images with their true and predicted regions, and how these overlap."""

    overlaps: list[Overlap]
    by_class: bool
    truth: LabelSet

    @property
    def samples(self) -> list[Sample]:
        return [item.sample for item in self.overlaps]

    @cached_property
    def scene(self) -> Scene:
        return Scene.of(self.samples, (item.pairs for item in self.overlaps))

    def only(self, names: set[str]) -> "Labelled":
        return Labelled([item for item in self.overlaps if item.sample.name in names], self.by_class, self.truth)


def read(
    inputs: Inputs, source: Any, account: Account, *, by_class: bool = True, truth: LabelSet | None = None
) -> Labelled:
    """Read and join the labels, with the predictions in `source` if there is one."""
    options, workers = inputs.options, inputs.workers
    if inputs.truth is None:
        raise InputError("--truth is missing: give the file or the folder of the true labels.")
    truth = truth or read_labels(inputs.truth, options, workers)
    predictions = None if source is None else read_labels(source, options, workers, predicted=True)
    sides = {"truth": truth} | ({"predictions": predictions} if predictions else {})
    settled = options.class_offset is not None or not (predictions and predictions.numbered)
    masks = frozenset().union(*(labels.files for labels in sides.values()))
    pictures = None if inputs.no_images else decoding.listed(inputs.images, masks)
    if predictions is None:
        classes.name_ids(truth, options)
    else:
        classes.forget_mirrored_folders(predictions, truth, pictures or ())
        if (reason := classes.align(truth, predictions, options, by_class)) and by_class:
            account.add(f"Classes are not compared, since {reason}.")
            by_class = False
    good_classes.remove(list(sides.values()), inputs.good, account)
    home = Path(inputs.images).resolve().name if pictures and isinstance(inputs.images, str | Path) else ""
    samples = dataset.join(pictures, truth, predictions, options, account, home)
    mismatch.check_splits(inputs.images, inputs.truth, account)
    labelled = Labelled(list(each(overlap, samples, 1, "Matching")), by_class, truth)  # threads would wait for the GIL
    for side, labels in sides.items():
        account.sides[side] = {"path": labels.where, "format": labels.format}
        title = Path(labels.where).name
        if labels.folder_classes:
            account.add(f"{title}: Each mask's folder is its class: {listing(labels.folder_classes)}.")
        for text in labels.notes:
            account.add(f"{title}: {text}")
        for what, number in labels.skipped.items():
            account.add(f"{title}: skipped {what} ({number:,}).", warning=True)
    if predictions:
        _check(labelled, samples, truth, predictions, account, settled)
    for field, fate in (
        ("boxed", "too thin to cover a pixel, read as a box"),
        ("dropped", "covering no pixel, left out"),
    ):
        account.name([o.sample.name for o in labelled.overlaps for _ in range(getattr(o, field))], "region", fate)
    require_defects(labelled)
    return labelled


def _check(
    labelled: Labelled,
    samples: list[Sample],
    truth: LabelSet,
    predictions: LabelSet,
    account: Account,
    settled: bool,
) -> None:
    if len({region.confidence is None for sample in samples for region in sample.truth}) > 1 and truth.format == "YOLO":
        raise InputError(f"{truth.where}: some of its rows have a confidence, so predictions lie among the labels.")
    scored = {region.confidence is not None for sample in samples for region in sample.predictions}
    if len(scored) > 1:
        raise InputError(f"{predictions.where}: some predictions have a confidence and some have none.")
    scene = labelled.scene
    if len(np.unique(scene.pairs.truth[scene.pairs.iou >= 0.5])) < 0.3 * len(scene.crowd):
        mismatch.check_places(samples, predictions.where, account)
    if labelled.by_class:
        mismatch.check_classes(scene, truth.classes, predictions.where, account, settled=settled)
        known = truth.labels() | set(truth.classes.values())
        account.name(sorted(predictions.labels() - known), "predicted class name", "that the truth does not have")
    if not scored:
        account.add(f"{Path(predictions.where).name} holds no predictions for these images.", warning=True)


def require_defects(labelled: Labelled) -> None:
    if all(region.crowd for sample in labelled.samples for region in sample.truth):
        where, images_read = labelled.truth.where, count(len(labelled.overlaps), "readable image")
        raise InputError(f"{where}: it labels no defect on the {images_read}, so there is nothing to measure.")


def measure(
    samples: Sequence[Sample], inputs: Inputs, account: Account, truth: bool = True
) -> tuple[dict[str, Measured], int]:
    keep = _KEPT_BYTES // (1 + sum(bool(sample.truth or sample.predictions) for sample in samples))
    pictures = ImageSet(list(samples), account, inputs.workers, inputs.bits)
    work = partial(measure_image, keep=keep if truth else 0, seed=inputs.seed, with_truth=truth)
    return pictures.visit(work, "Measuring"), pictures.bits


def with_pixels(samples: Sequence[Sample], measured: Sequence[Measured]) -> list[Sample]:
    """The samples, holding the pixels that were kept, so that the report need not decode them again."""
    pairs = zip(samples, measured, strict=True)
    return [sample if own.pixels is None else replace(sample, image=own.pixels, undo=1) for sample, own in pairs]


def keep(sample: Sample, thresholds: Thresholds | None) -> Sample:
    """The sample with only the predictions that reach their thresholds."""
    if thresholds is None or not sample.predictions:
        return sample
    kept = [one for one in sample.predictions if one.confidence is None or one.confidence >= thresholds.of(one.label)]
    return replace(sample, predictions=kept)


def describe(samples: Sequence[Sample], measured: Sequence[Measured], inputs: Inputs, account: Account) -> Images:
    """Join the metadata, find the groups, and count what was read."""
    given = None if inputs.metadata is None else read_table(inputs.metadata, inputs.options)
    names, repeats = [sample.name for sample in samples], partial(_repeats, samples, measured)
    known = grouping.describe(names, given, inputs.group, inputs.part, repeats, account)
    count_regions(samples, account)
    areas = (result.truth[:, NAMES.index("size")] for result in measured)
    specks = [sample.name for sample, size in zip(samples, areas, strict=True) for _ in size[size <= SPECK]]
    account.name(specks, "true defect", f"of {SPECK} px or less, probably label noise but counted", warning=False)
    return known


def _repeats(samples: Sequence[Sample], measured: Sequence[Measured]) -> Array:
    kinds: dict[str, int] = {}
    labels = []
    for sample, result in zip(samples, measured, strict=True):
        boxes = result.boxes / np.array([sample.width, sample.height] * 2)
        kind = [kinds.setdefault(region.label, len(kinds)) for region in sample.truth]
        labels.append(np.column_stack([kind, boxes]))
    looks = None if measured[0].fingerprint is None else np.array([result.fingerprint for result in measured])
    return repeat_shots.infer([sample.name for sample in samples], looks, labels)


def count_regions(samples: Sequence[Sample], account: Account) -> None:
    account.sides["images"] = {"count": len(samples), "good": sum(not sample.truth for sample in samples)}
    for side in account.sides.keys() & {"truth", "predictions"}:
        regions = [region for sample in samples for region in getattr(sample, side)]
        shaped = sum(region.shape is not None for region in regions)
        account.sides[side] |= {
            "images": sum(bool(getattr(sample, side)) for sample in samples),
            "regions": len(regions),
            "shapes": shaped,
            "classes": sorted({region.label for region in regions}),
        }
