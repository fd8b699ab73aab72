"""What `check` does and returns."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import polars as pl

from flawlens.detection import reading
from flawlens.detection.checking import among_labels, labelled, leaks, of_images, plausibility, suspects
from flawlens.detection.checking.evidence import Evidence, Kind
from flawlens.detection.checking.labelled import LabelledSet
from flawlens.detection.checking.leaks import Leaks
from flawlens.detection.checking.sections import CheckSummary, LeakSection, Review
from flawlens.detection.reading import Inputs
from flawlens.imaging import decoding, repeat_shots
from flawlens.imaging.image_set import ImageSet
from flawlens.imaging.masks import box_of, rasterise
from flawlens.imaging.samples import Sample
from flawlens.inputs import ImagesLike, LabelsLike, ModelLike
from flawlens.labels.thresholds import Thresholds
from flawlens.notes import Account
from flawlens.report import outlines
from flawlens.report.result import Result
from flawlens.report.section import Section
from flawlens.report.what_was_read import WhatWasRead
from flawlens.runtime.arrays import Array
from flawlens.runtime.parallel import Workers
from flawlens.tables import metadata
from flawlens.tables.reading import read_table


@dataclass(frozen=True, repr=False, kw_only=True)
class LabelCheck(Result):
    """The result of `check`.

    Attributes
    ----------
    suspects
        A Polars frame with a row per label or place in doubt, likeliest first, as in suspects.csv.
    counts
        How many suspects of each kind score 0.5 or more.
    review
        The suspects as the report lists them, with labels drawn at random among them.
    leaks
        A row per test image that is a copy of a training image, as in leaks.csv.
    """

    # These tables still have the columns that lead from a row to its region.
    suspect_rows: pl.DataFrame
    review_rows: pl.DataFrame
    questions: dict[str, str]  #: by kind
    leak_search: Leaks | None  #: None without a training split and another
    samples: Sequence[Sample]
    whole_images: bool
    thresholds: Thresholds | None  #: under which predictions are drawn faintly
    account: Account
    bits: int
    workers: Workers

    @property
    def suspects(self) -> pl.DataFrame:
        return self.suspect_rows.select(suspects.COLUMNS)

    @property
    def review(self) -> pl.DataFrame:
        return self.review_rows.select(suspects.COLUMNS)

    @property
    def counts(self) -> dict[str, int]:
        return suspects.counts(self.suspect_rows)

    @property
    def leaks(self) -> pl.DataFrame:
        return self.leak_search.table if self.leak_search else pl.DataFrame(schema=leaks.SCHEMA)

    @property
    def title(self) -> str:
        return "Labels to look at again"

    @cached_property
    def sections(self) -> Sequence[Section]:
        return CheckSummary(self), LeakSection(self), Review(self), WhatWasRead(self.account)


class _Look(NamedTuple):
    """What one decoding of an image tells."""

    fingerprint: Array | None
    labels: Array  #: for each, x, y, width, height, area and salience
    pictures: Array  #: of the predictions


def _look(sample: Sample, pixels: Array | None) -> _Look:
    rows = []
    for region in sample.truth:
        patch = rasterise(region, sample.width, sample.height)
        salience = np.nan if pixels is None else among_labels.salience(pixels, patch)
        rows.append((*box_of(region, patch), patch.area if sample.frame != "nominal" else np.nan, salience))
    labels = np.array(rows).reshape(-1, 6)
    if pixels is None:
        return _Look(fingerprint=None, labels=labels, pictures=np.zeros(0))
    boxes = (outlines.box(region, sample) for region in sample.predictions)
    pictures = plausibility.pictures(decoding.grey(pixels), boxes)
    return _Look(fingerprint=repeat_shots.fingerprint(pixels), labels=labels, pictures=pictures)


def build(inputs: Inputs, *, predictions: LabelsLike | ModelLike | None, train: ImagesLike | None) -> LabelCheck:
    account = Account()
    found = labelled.read(inputs, predictions, account)
    images = ImageSet(found.labels.samples, account, inputs.workers, inputs.options.bits)
    looks = images.measure(_look, "Looking at the images")
    found = found.only(looks)
    samples = found.labels.samples
    if not found.whole_images:
        reading.count_regions(samples, account)
    described = pl.DataFrame()
    if inputs.metadata is not None:
        described = metadata.join(read_table(inputs.metadata, inputs.options), list(looks), account)
    fingerprints = {name: look.fingerprint for name, look in looks.items() if look.fingerprint is not None}

    kinds = _model_kinds(found)
    if fingerprints:
        shots = repeat_shots.infer(list(looks), np.array(list(fingerprints.values())), workers=inputs.workers)
        _, pictures = leaks.pictures(samples, inputs, fingerprints, images.bits)
        kinds.append(of_images.Inconsistent(samples, shots, pictures))
    evidence = None if found.whole_images else _evidence(found, list(looks.values()))
    if evidence:
        kinds += [of_images.Empty(samples, described), *suspects.region_kinds(evidence)]
    ranked = suspects.ranked(kinds, samples, whole_images=found.whole_images)
    sides = leaks.sides(inputs, found.labels, described, train)
    return LabelCheck(
        suspect_rows=ranked,
        review_rows=suspects.with_random_sample(ranked, samples, inputs.seed, whole_images=found.whole_images),
        questions={kind.name: kind.question for kind in kinds},
        leak_search=leaks.find(sides, inputs, fingerprints, bits=images.bits),
        samples=samples,
        whole_images=found.whole_images,
        thresholds=evidence.even_chance if evidence else None,
        account=account,
        bits=images.bits,
        workers=inputs.workers,
    )


def _model_kinds(found: LabelledSet) -> list[Kind]:
    """Those that follow from a model's scores for whole images."""
    samples = found.labels.samples
    if found.shares:
        return [of_images.ClassScores(samples, found.shares)]
    return [of_images.DefectScores(samples, found.scores, found.labels.truth.good)] if found.scores else []


def _evidence(found: LabelledSet, looks: list[_Look]) -> Evidence:
    samples = found.labels.samples
    measured = np.concatenate([look.labels for look in looks])
    has_pixels = looks[0].fingerprint is not None
    return Evidence(
        samples=samples,
        scene=found.labels.scene,
        by_class=found.labels.by_class,
        modelled=np.array([sample.name in found.modelled for sample in samples]),
        boxes=measured[:, :4],
        areas=measured[:, 4],
        salience=measured[:, 5] if has_pixels else None,
        pictures=np.concatenate([look.pictures for look in looks]) if has_pixels else None,
    )
