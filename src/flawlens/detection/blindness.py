"""Without good parts, a detector that rejects everything has no escapes. These checks look for it on the bad ones."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from flawlens.detection.assessment import Run
from flawlens.features.catalogue import PLACE_COLUMNS
from flawlens.findings.limits import ErrorLimits
from flawlens.gate import Check, Status

_EVERY_PART = 0.95
_TIGHT = 0.7  # an IoU that a box does not reach by chance


def checks(run: Run, limits: ErrorLimits) -> Iterator[Check]:
    parts = run.parts
    if limits.max_escape is None or parts.good.any():
        return
    alarmed = parts.having(run.kept & ~parts.on_defect)[parts.bad]
    if alarmed.mean() >= _EVERY_PART:
        sign = f"{alarmed.sum():,} of the {len(alarmed):,} bad ones have a false alarm"
    elif _fits_any_image(run):
        sign = "the predictions fit the defects of other images about as well as their own"
    else:
        return
    yield Check(
        "false_rejects", Status.UNPROVEN, f"There is no good part, and {sign}, so the model may reject everything."
    )


def _fits_any_image(run: Run) -> bool:
    """Large defects are hit by any large box. Give each image's predictions to another, and count again."""
    if 2 * (run.truth["iou"] >= _TIGHT).sum() >= run.truth["iou"].count():
        return False
    truth, predictions = (table.select("_sample", *PLACE_COLUMNS) for table in (run.truth, run.predictions))
    images = np.random.default_rng(run.dataset.inputs.seed).permutation(np.unique(truth["_sample"]))
    moved = predictions.with_columns(pl.col("_sample").replace_strict(images, np.roll(images, 1), default=-1))
    own, others = (len(images) - _images_hit(truth, boxes, run.point.iou) for boxes in (predictions, moved))
    return own < len(images) and others - own < 3 * np.sqrt(others + own + 1)


def _images_hit(truth: pl.DataFrame, predictions: pl.DataFrame, iou: float) -> int:
    """How many images have a predicted box that fits a true one, or lies half inside it."""

    def overlap(start: str, length: str) -> pl.Expr:
        ends = (pl.col(start + side) + pl.col(length + side) for side in ("", "_right"))
        return (pl.min_horizontal(ends) - pl.max_horizontal(start, f"{start}_right")).clip(0)

    shared = overlap("x", "width") * overlap("y", "height")
    true, predicted = (pl.col(f"width{side}") * pl.col(f"height{side}") for side in ("", "_right"))
    hit = (shared >= iou * (true + predicted - shared)) | (2 * shared >= predicted)
    return truth.join(predictions, on="_sample").filter(hit)["_sample"].n_unique()
