"""The images of `explain --pool`, measured as the judged ones were. Each table is made only if a finding needs it."""

from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import msgspec
import numpy as np
import polars as pl

from flawlens.detection import defects, inference, reading
from flawlens.detection.checking.evidence import Evidence
from flawlens.detection.retraining import training_set
from flawlens.detection.run import Run
from flawlens.errors import InputError
from flawlens.features.image import NAMES, measure_image
from flawlens.imaging import thumbnails
from flawlens.imaging.image_set import ImageSet
from flawlens.imaging.samples import Region, Sample, score
from flawlens.inputs import ImagesLike, LabelsLike
from flawlens.labels import classes, dataset, good_classes, no_outlines
from flawlens.labels.label_set import Entry, LabelSet
from flawlens.labels.matching import overlap
from flawlens.labels.mismatch.doubt import Doubts
from flawlens.labels.recognise import read_labels
from flawlens.labels.splits import TRAIN
from flawlens.notes import Account
from flawlens.runtime.arrays import Array
from flawlens.tables import metadata
from flawlens.tables.reading import read_table

_LEAST_BELIEF = 0.05
_MIDDLE = 256  # the side to which an image shrinks, before it is measured as a background
_OF_SURFACE = ("hue", "saturation", "brightness")


@dataclass(frozen=True, kw_only=True)
class PoolSource:
    images: ImagesLike
    truth: LabelsLike | None = None
    predictions: LabelsLike | None = None


@dataclass(frozen=True)
class PoolImages:
    """Each table has the columns of defects.csv that it can have, and `_weight`: how surely a row is real."""

    source: PoolSource
    run: Run
    evidence: Evidence  #: of the judged images

    @cached_property
    def _all(self) -> ImageSet:
        inputs = self.run.dataset.inputs
        images = ImageSet.of(self.source.images, self.run.dataset.account, inputs.workers, inputs.options.bits)
        if images.video:
            raise InputError("--pool must be a folder of images. Save the video's frames in one.")
        return images

    @cached_property
    def samples(self) -> list[Sample]:
        """Without the judged images: a model that learns from those can no longer be judged on them."""
        judged = {
            one.file.resolve() for one in self.run.detections.labels.samples if one.file and TRAIN not in one.splits
        }
        unjudged = [sample for sample in self._all.samples if not sample.file or sample.file.resolve() not in judged]
        if not unjudged:
            raise InputError("--pool holds only the images that were judged. Give training or unlabelled images.")
        names = {sample.name for sample in unjudged}
        left_out = [sample.name for sample in self._all.samples if sample.name not in names]
        self.run.dataset.account.name(left_out, "image", "of the pool left out, as judged", warning=False)
        return unjudged

    @cached_property
    def labels(self) -> pl.DataFrame | None:
        labelled = self._labelled()
        if not labelled:
            return None
        return self._measured(labelled).with_columns(_weight=1.0)

    def _labelled(self) -> list[Sample]:
        """By --pool-truth, or else by the labels of the training split, where those are of these very files."""
        judged = self.run.detections.labels
        inputs = self.run.dataset.inputs
        known = judged.truth.classes
        numbered = [known[number] for number in range(len(known))] if set(known) == set(range(len(known))) else ()
        options = replace(inputs.options, split=None, classes=inputs.options.classes or numbered)
        if self.source.truth is not None:
            own = replace(inputs, images=self.source.images, truth=self.source.truth, options=options, no_images=False)
            names = {sample.name for sample in self.samples}
            return [sample for sample in reading.join_truth(own, Account()).samples if sample.name in names]

        trained = [sample for sample in judged.samples if TRAIN in sample.splits]
        if training := training_set(inputs, judged):
            options = replace(inputs.options, split=TRAIN)
            own = replace(inputs, images=training.images, truth=training.labels, options=options, no_images=False)
            trained = reading.join_truth(own, Account()).samples
        in_pool = {sample.file.resolve(): sample.name for sample in self.samples if sample.file}
        return [
            msgspec.structs.replace(sample, name=in_pool[sample.file.resolve()], predictions=[])
            for sample in trained
            if sample.file and sample.file.resolve() in in_pool
        ]

    @cached_property
    def predictions(self) -> pl.DataFrame | None:
        found = self._predicted()
        if found is None or found.whole_images:
            return None
        inputs = self.run.dataset.inputs
        truth = self.run.detections.labels.truth
        classes.align(truth, found, inputs.options, self.run.by_class)
        found.entries = [entry for entry in found.entries if entry.regions or entry.score_map]
        good_classes.remove([found], sorted(truth.good & found.labels()) or [good_classes.NONE], Account())
        pictures = {sample.name: sample.image for sample in self._all.samples if sample.image is not None}
        blank = LabelSet("The pool", truth.format, [Entry(name, []) for name in pictures])
        options = replace(inputs.options, split=None, unlabelled="good", as_is=True)
        samples = dataset.join(pictures, blank, found, options, Account())
        if found.entries and not any(sample.predictions or sample.maps for sample in samples):
            raise InputError(f"{found.where}: none of its predictions is on an image of the pool.")
        names = {sample.name for sample in self.samples}
        samples = no_outlines.complete(samples, blank, found, Doubts(Account(), as_is=True))
        believed = [self._believed(sample) for sample in samples if sample.name in names]
        rows = self._measured(believed)
        return rows.with_columns(predicted_label="label", _weight=pl.Series(self._belief(rows["_score"].to_numpy())))

    def _predicted(self) -> LabelSet | None:
        inputs = self.run.dataset.inputs
        if self.source.predictions is not None:
            source = self.source
            return read_labels(source.predictions, inputs.options, inputs.workers, predicted=True, images=source.images)
        detector = self.run.detections.labels.detector
        return inference.run(detector, self.image_set, Account()) if detector else None

    def _belief(self, scores: Array) -> Array:
        order = np.argsort(self.evidence.confidence)
        if not len(order):
            return np.ones(len(scores))
        return np.asarray(np.interp(scores, self.evidence.confidence[order], self.evidence.belief[order]))

    def _believed(self, sample: Sample) -> Sample:
        """Its predictions as if they were labels, without those whose score is nearly always a false alarm's."""
        beliefs = self._belief(np.array([score(region) for region in sample.predictions]))
        kept = [region for region, belief in zip(sample.predictions, beliefs, strict=True) if belief >= _LEAST_BELIEF]
        return overlap(msgspec.structs.replace(sample, truth=kept, predictions=[])).sample

    @cached_property
    def wholes(self) -> pl.DataFrame:
        """A row for each image, with its brightness, its metadata, and its surface as any defect's background."""
        measured = self.image_set.measure(_whole, "Measuring the pool")
        table = defects.measurements(np.array(list(measured.values())))
        surface = [name for name in table.columns if name.startswith(_OF_SURFACE) and f"background_{name}" in table]
        table = table.select("image_brightness", **{f"background_{name}": name for name in surface if "mean" in name})
        nowhere = dict.fromkeys(("x", "y", "width", "height"), pl.lit(None, pl.Float64))
        return self._with_metadata(table.with_columns(image=pl.Series(list(measured)), _weight=1.0, **nowhere))

    @property
    def image_set(self) -> ImageSet:
        return self._images(self.samples)

    def _images(self, samples: list[Sample]) -> ImageSet:
        """At the judged images' scale, unless these need more bits."""
        images = ImageSet(samples, self.run.dataset.account, self._all.workers, self._all.stated_bits)
        images.bits = self.run.dataset.bits
        return images

    def _measured(self, samples: list[Sample]) -> pl.DataFrame:
        marked = [sample for sample in samples if sample.truth]
        measured = self._images(marked).measure(_regions, "Measuring the pool")
        rows = [
            (sample.name, region.label, score(region), region.crowd)
            for sample in marked
            if sample.name in measured
            for region in sample.truth
        ]
        schema = {"image": pl.String, "label": pl.String, "_score": pl.Float64, "_crowd": pl.Boolean}
        values = defects.measurements(np.concatenate([np.zeros((0, len(NAMES))), *measured.values()]))
        return self._with_metadata(pl.DataFrame(rows, schema, orient="row").hstack(values).filter(~pl.col("_crowd")))

    def _with_metadata(self, rows: pl.DataFrame) -> pl.DataFrame:
        return rows.join(self._metadata, on="image", how="left", maintain_order="left")

    @cached_property
    def _metadata(self) -> pl.DataFrame:
        """An image that is called as a judged one gets none, since the row is likely to be that one's."""
        inputs = self.run.dataset.inputs
        judged = {Path(one.name).stem for one in self.run.samples if TRAIN not in one.splits}
        names = [sample.name for sample in self.samples if Path(sample.name).stem not in judged]
        table = pl.DataFrame({"image": names}, {"image": pl.String})
        if inputs.metadata is None or not names:
            return table
        try:
            return table.hstack(metadata.join(read_table(inputs.metadata, inputs.options), names, Account()))
        except metadata.NoNameColumnError:
            return table


def _regions(sample: Sample, pixels: Array) -> Array:
    return measure_image(sample, pixels).truth


def _whole(sample: Sample, pixels: Array) -> Array:
    small = thumbnails.shrink(pixels, _MIDDLE)
    height, width = small.shape[:2]
    covered = msgspec.structs.replace(sample, width=width, height=height, truth=[Region("", (0, 0, width, height))])
    return np.asarray(_regions(covered, small)[0])
