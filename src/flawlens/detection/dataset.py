"""The one pass over a labelled set's images, which measures its regions, and what is then known of the set."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np
import polars as pl
from msgspec.structs import replace

from flawlens.detection import defects, reading
from flawlens.detection.checking import leaks
from flawlens.detection.reading import Inputs, JoinedLabels
from flawlens.features.image import NAMES, Measured, measure_image
from flawlens.findings.parts import Parts
from flawlens.imaging import repeat_shots
from flawlens.imaging.image_set import ImageSet
from flawlens.imaging.samples import SPECK, Sample
from flawlens.labels.matching import Scene
from flawlens.labels.thresholds import Thresholds
from flawlens.notes import Account
from flawlens.runtime.arrays import Array
from flawlens.runtime.parallel import Workers
from flawlens.tables import grouping
from flawlens.tables.grouping import Images
from flawlens.tables.reading import Table, read_table

_KEPT_BYTES = 80 * 1024**2  # of decoded pixels, over all images


class MeasuredPredictions(NamedTuple):
    """The measurements of the kept predictions, and of the decoys of those that have one."""

    own: pl.DataFrame
    has_decoy: Array
    decoys: pl.DataFrame

    @classmethod
    def of(cls, measured: Sequence[Measured]) -> "MeasuredPredictions":
        decoys = _stack([image.decoys for image in measured])
        is_placed = ~np.isnan(decoys[:, NAMES.index("x")])
        has_rows = np.array([len(image.decoys) > 0 for image in measured], dtype=bool)
        has_decoy = has_rows.repeat([len(image.predictions) for image in measured])
        has_decoy[np.flatnonzero(has_decoy)] = is_placed
        own = defects.measurements(_stack([image.predictions for image in measured]))
        return cls(own=own, has_decoy=has_decoy, decoys=defects.measurements(decoys[is_placed]))


def _stack(tables: list[Array]) -> Array:
    return np.concatenate([np.zeros((0, len(NAMES))), *filter(len, tables)])


@dataclass(frozen=True, kw_only=True)
class Dataset:
    """The images that could be read, with their true defects measured."""

    inputs: Inputs
    account: Account
    bits: int
    images: Images
    truth: pl.DataFrame  #: the measurements of each true region
    predictions: MeasuredPredictions  #: those that were measured with the truth
    brightness: Array  #: of each image
    fingerprints: Array | None  #: of each image, where groups or splits need them
    pixels: dict[int, Array]  #: of the images that need not be decoded again

    def parts(self, scene: Scene, iou: float) -> Parts:
        """The parts that the images show, with the scene's regions on them."""
        part = self.images.part

        def having(regions: Array) -> Array:
            return np.bincount(part[scene.truth_image[regions]], minlength=part.max() + 1) > 0

        counted = ~scene.crowd
        class_ids = np.unique(scene.truth_class[counted]).tolist()
        _, first_image = np.unique(part, return_index=True)
        return Parts(
            bad=having(counted),
            good=~having(np.ones_like(counted)),
            group=self.images.group[first_image],
            has_class={scene.classes[index]: having(counted & (scene.truth_class == index)) for index in class_ids},
            predicted_on=part[scene.prediction_image],
            on_defect=scene.on_defect(iou),
        )

    def kept_samples(self, labels: JoinedLabels, thresholds: Thresholds | None) -> list[Sample]:
        """The samples with only their kept predictions, and with the pixels that need not be decoded again."""
        samples = [_with_kept_predictions(sample, thresholds) for sample in labels.samples]
        for index, pixels in self.pixels.items():
            samples[index] = replace(samples[index], image=pixels, undo=1)
        return samples

    def measure_predictions(self, samples: Sequence[Sample]) -> MeasuredPredictions:
        """A further pass, over only the samples that have predictions."""
        marked = [sample for sample in samples if sample.predictions]
        work = partial(measure_image, keep=0, seed=self.inputs.seed, with_truth=False)
        by_name = ImageSet(marked, Account(), self.inputs.workers, self.bits).measure(work, "Measuring")
        return MeasuredPredictions.of(list(by_name.values()))


def measure(
    inputs: Inputs, labels: JoinedLabels, account: Account, thresholds: Thresholds | None = None
) -> tuple[Dataset, JoinedLabels]:
    """Measure the truth and the predictions that reach the thresholds. Unreadable images leave the labels."""
    samples = [_with_kept_predictions(sample, thresholds) for sample in labels.samples]
    metadata = None if inputs.metadata is None else read_table(inputs.metadata, inputs.options)
    of_groups = Account()
    images = _stated_groups(samples, metadata, inputs, of_groups)
    with_regions = sum(bool(sample.truth or sample.predictions) for sample in samples)
    work = partial(
        measure_image,
        keep=_KEPT_BYTES // (1 + with_regions),
        seed=inputs.seed,
        fingerprinted=images is None or leaks.has_splits(labels, images.table),
    )
    pictures = ImageSet(samples, account, inputs.workers, inputs.options.bits)
    by_name = pictures.measure(work, "Measuring")
    if len(by_name) < len(samples):
        labels = labels.only(by_name)
        labels.require_defects()
        samples = labels.samples
        images = None

    measured = list(by_name.values())
    truth = defects.measurements(_stack([image.truth for image in measured]))
    fingerprints = None if measured[0].fingerprint is None else np.array([image.fingerprint for image in measured])
    if images is None:
        repeats = partial(_repeat_shots, samples, [image.boxes for image in measured], fingerprints, inputs.workers)
        images = grouping.describe(list(by_name), metadata, inputs.group, inputs.part, repeats, account)
    else:
        account.sides |= of_groups.sides
        account.notes += of_groups.notes
    reading.count_regions(labels.samples, account)
    is_speck = (truth["size"] <= SPECK).fill_null(False).to_numpy()
    specks = [samples[image].name for image in labels.scene.truth_image[is_speck]]
    account.name(specks, "true defect", f"of {SPECK} px or less, probably label noise but counted", warning=False)
    dataset = Dataset(
        inputs=inputs,
        account=account,
        bits=pictures.bits,
        images=images,
        truth=truth,
        predictions=MeasuredPredictions.of(measured),
        brightness=np.array([image.brightness for image in measured]),
        fingerprints=fingerprints,
        pixels={index: image.pixels for index, image in enumerate(measured) if image.pixels is not None},
    )
    return dataset, labels


def _with_kept_predictions(sample: Sample, thresholds: Thresholds | None) -> Sample:
    if thresholds is None or not sample.predictions:
        return sample
    kept = [
        region
        for region in sample.predictions
        if region.confidence is None or region.confidence >= thresholds.of(region.label)
    ]
    return sample if len(kept) == len(sample.predictions) else replace(sample, predictions=kept)


class _NeedsLikenessError(Exception):
    """The groups depend on which images look alike."""


def _stated_groups(
    samples: Sequence[Sample], metadata: Table | None, inputs: Inputs, account: Account
) -> Images | None:
    """The groups and the parts, if the metadata settles them. The pass then need not fingerprint the images."""

    def likeness() -> Array:
        raise _NeedsLikenessError

    if not inputs.group and not inputs.part:
        return None
    names = [sample.name for sample in samples]
    try:
        return grouping.describe(names, metadata, inputs.group, inputs.part, likeness, account)
    except _NeedsLikenessError:
        return None


def _repeat_shots(
    samples: Sequence[Sample], boxes: Sequence[Array], fingerprints: Array | None, workers: Workers
) -> Array:
    class_ids: dict[str, int] = {}

    def layout(sample: Sample, own: Array) -> Array:
        classes = [class_ids.setdefault(region.label, len(class_ids)) for region in sample.truth]
        size = sample.width, sample.height
        return np.column_stack([classes, own[:, :2] / size, (own[:, :2] + own[:, 2:]) / size])

    good = np.zeros((0, 5))
    layouts = [layout(sample, own) if sample.truth else good for sample, own in zip(samples, boxes, strict=True)]
    return repeat_shots.infer([sample.name for sample in samples], fingerprints, layouts, workers)
