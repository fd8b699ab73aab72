"""Without good parts, a detector that rejects everything has no escapes. These checks look for it on the bad ones."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from flawlens.detection.run import Run
from flawlens.features.catalogue import PLACE_COLUMNS
from flawlens.findings.limits import ErrorLimits
from flawlens.gate import Check, Status

_EVERY_PART = 0.95
_TIGHT = 0.7  # an IoU that a box does not reach by chance
_STANDARD_ERRORS = 3  # by so many, predictions must fit their own images better than others


def checks(run: Run, limits: ErrorLimits) -> Iterator[Check]:
    parts = run.parts
    if limits.max_escape is None or parts.good.any():
        return
    alarmed = parts.having(run.kept & ~parts.on_defect)[parts.bad]
    if run.point.whole_images:
        sign = "the scores are of whole images"
    elif alarmed.mean() >= _EVERY_PART:
        sign = f"{alarmed.sum():,} of the {len(alarmed):,} bad ones have a false alarm"
    elif _fits_any_image(run):
        sign = "the predictions fit the defects of other images about as well as their own"
    else:
        return
    text = f"There is no good part, and {sign}, so the model may reject everything."
    yield Check("false_rejects", Status.UNPROVEN, text)


def _fits_any_image(run: Run) -> bool:
    """Large defects are hit by any large box. Give each image's predictions to another, and count again."""
    iou = run.truth["iou"]
    if (iou >= _TIGHT).sum() >= iou.count() / 2:
        return False
    truth = run.truth.select("_sample", *PLACE_COLUMNS)
    predictions = run.predictions.select("_sample", *PLACE_COLUMNS)
    images = np.random.default_rng(run.dataset.inputs.seed).permutation(np.unique(truth["_sample"]))
    moved = predictions.with_columns(pl.col("_sample").replace_strict(images, np.roll(images, 1), default=-1))
    missed_by_own = len(images) - _images_hit(truth, predictions, run.point.iou)
    missed_by_others = len(images) - _images_hit(truth, moved, run.point.iou)
    standard_error = np.sqrt(missed_by_others + missed_by_own + 1)
    return missed_by_own < len(images) and missed_by_others - missed_by_own < _STANDARD_ERRORS * standard_error


def _images_hit(truth: pl.DataFrame, predictions: pl.DataFrame, iou: float) -> int:
    """How many images have a predicted box that fits a true one, or lies half inside it."""
    shared = _shared_length("x", "width") * _shared_length("y", "height")
    true_area = pl.col("width") * pl.col("height")
    predicted_area = pl.col("width_predicted") * pl.col("height_predicted")
    fits = shared >= iou * (true_area + predicted_area - shared)
    half_inside = 2 * shared >= predicted_area
    pairs = truth.join(predictions, on="_sample", suffix="_predicted")
    return pairs.filter(fits | half_inside)["_sample"].n_unique()


def _shared_length(start: str, length: str) -> pl.Expr:
    true_end = pl.col(start) + pl.col(length)
    predicted_end = pl.col(f"{start}_predicted") + pl.col(f"{length}_predicted")
    return (pl.min_horizontal(true_end, predicted_end) - pl.max_horizontal(start, f"{start}_predicted")).clip(0)
