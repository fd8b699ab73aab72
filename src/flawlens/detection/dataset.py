"""The one pass over a labelled set's images, which measures its regions, and what is then known of the set."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
from msgspec.structs import replace

from flawlens.detection import reading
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
from flawlens.tables import grouping
from flawlens.tables.grouping import Images
from flawlens.tables.reading import read_table

_KEPT_BYTES = 80 * 1024**2  # of decoded pixels, over all images


@dataclass(frozen=True, kw_only=True)
class Dataset:
    """The images that could be read, with their true defects measured."""

    inputs: Inputs
    account: Account
    measured: list[Measured]  #: by image
    bits: int
    images: Images

    @property
    def truth_measurements(self) -> Array:
        """A row of `NAMES` for each true region."""
        return np.concatenate([image.truth for image in self.measured])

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
        samples = []
        for sample, measured in zip(labels.samples, self.measured, strict=True):
            kept = _with_kept_predictions(sample, thresholds)
            samples.append(kept if measured.pixels is None else replace(kept, image=measured.pixels, undo=1))
        return samples

    def measure_predictions(self, samples: Sequence[Sample]) -> list[Measured]:
        """A further pass, over only the samples that have predictions."""
        marked = [sample for sample in samples if sample.predictions]
        work = partial(measure_image, keep=0, seed=self.inputs.seed, with_truth=False)
        return list(ImageSet(marked, Account(), self.inputs.workers, self.bits).visit(work, "Measuring").values())


def measure(
    inputs: Inputs, labels: JoinedLabels, account: Account, thresholds: Thresholds | None = None
) -> tuple[Dataset, JoinedLabels]:
    """Measure the truth and the predictions that reach the thresholds. Unreadable images leave the labels."""
    samples = [_with_kept_predictions(sample, thresholds) for sample in labels.samples]
    with_regions = sum(bool(sample.truth or sample.predictions) for sample in samples)
    work = partial(measure_image, keep=_KEPT_BYTES // (1 + with_regions), seed=inputs.seed, with_truth=True)
    pictures = ImageSet(samples, account, inputs.workers, inputs.options.bits)
    by_name = pictures.visit(work, "Measuring")
    if len(by_name) < len(samples):
        labels = labels.only(by_name)
        labels.require_defects()

    measured = list(by_name.values())
    images = _group_images(labels.samples, measured, inputs, account)
    reading.count_regions(labels.samples, account)
    _note_specks(labels.samples, measured, account)
    return Dataset(inputs=inputs, account=account, measured=measured, bits=pictures.bits, images=images), labels


def _with_kept_predictions(sample: Sample, thresholds: Thresholds | None) -> Sample:
    if thresholds is None or not sample.predictions:
        return sample
    kept = [
        region
        for region in sample.predictions
        if region.confidence is None or region.confidence >= thresholds.of(region.label)
    ]
    return replace(sample, predictions=kept)


def _group_images(samples: Sequence[Sample], measured: Sequence[Measured], inputs: Inputs, account: Account) -> Images:
    """Join the metadata, and find the groups and the parts."""
    metadata = None if inputs.metadata is None else read_table(inputs.metadata, inputs.options)
    names = [sample.name for sample in samples]
    repeats = partial(_repeat_shots, samples, measured)
    return grouping.describe(names, metadata, inputs.group, inputs.part, repeats, account)


def _repeat_shots(samples: Sequence[Sample], measured: Sequence[Measured]) -> Array:
    class_ids: dict[str, int] = {}
    layouts = []
    for sample, image in zip(samples, measured, strict=True):
        boxes = image.boxes / np.array([sample.width, sample.height, sample.width, sample.height])
        classes = [class_ids.setdefault(region.label, len(class_ids)) for region in sample.truth]
        layouts.append(np.column_stack([classes, boxes]))
    has_pixels = measured[0].fingerprint is not None
    fingerprints = np.array([image.fingerprint for image in measured]) if has_pixels else None
    return repeat_shots.infer([sample.name for sample in samples], fingerprints, layouts)


def _note_specks(samples: Sequence[Sample], measured: Sequence[Measured], account: Account) -> None:
    specks = []
    for sample, image in zip(samples, measured, strict=True):
        areas = image.truth[:, NAMES.index("size")]
        specks += [sample.name for _ in areas[areas <= SPECK]]
    account.name(specks, "true defect", f"of {SPECK} px or less, probably label noise but counted", warning=False)
