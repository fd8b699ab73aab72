"""The rows of images.csv, and the order in which a report shows them."""

from collections.abc import Sequence
from enum import StrEnum

import numpy as np
import polars as pl

from flawlens.classifier.class_labels import LabelledImages
from flawlens.classifier.inspection import TONES, InspectedImage, Inspection
from flawlens.classifier.inspector import Card, Classification
from flawlens.imaging.videos import Video
from flawlens.tables import metadata


class Disposition(StrEnum):
    """What becomes of a part: the column `verdict`."""

    PASS = "pass"
    REJECT = "reject"
    REVIEW = "review"


class ImageOutcome(StrEnum):
    """How a verdict compares with the label: the column `outcome`."""

    CORRECT = "correct"
    ESCAPE = "escape"
    FALSE_REJECT = "false_reject"
    WRONG_CLASS = "wrong_class"
    REVIEW = "review"


_SEVERITIES = {ImageOutcome.ESCAPE: 2, ImageOutcome.FALSE_REJECT: 1, ImageOutcome.WRONG_CLASS: 1}


def build(
    inspected: Sequence[InspectedImage],
    labelled: LabelledImages,
    card: Card,
    inspection: Inspection,
    video: Video | None,
) -> pl.DataFrame:
    described = labelled.images.table
    table = pl.DataFrame([described["image"], labelled.labels])
    table = _with_verdicts(table, [image.classification for image in inspected], card)
    if tones := [image.appearance.tones for image in inspected if image.appearance]:
        table = table.with_columns(pl.Series(name, [one[name] for one in tones]).fill_nan(None) for name in TONES)
    else:
        described = described.drop("group")
    if inspection.areas:
        shares = [image.shares for image in inspected]
        table = table.with_columns(
            heat_on_area=pl.Series([share and share.of_heat for share in shares], dtype=pl.Float64),
            area_share=pl.Series([share and share.of_image for share in shares], dtype=pl.Float64),
        )
    if video and (seconds := video.seconds(table["image"])):
        table = table.with_columns(seconds=pl.Series(seconds, dtype=pl.Float64))
    table = metadata.beside(table, described.drop("image"))
    return table if labelled.labels.count() else table.drop("label", "outcome")


def _with_verdicts(table: pl.DataFrame, answers: Sequence[Classification], card: Card) -> pl.DataFrame:
    predicted = pl.Series("predicted_label", card.classes).gather([answer.predicted for answer in answers])
    review = pl.Series([answer.review for answer in answers])
    scores = np.array([answer.scores for answer in answers])
    table = table.with_columns(predicted).with_columns(
        _disposition(review, card).alias("verdict"),
        _outcome(review, card).alias("outcome"),
        *(pl.Series(f"score_{name}", scores[:, code]) for code, name in enumerate(card.classes)),
        pl.Series("red_ratio", [answer.red_ratio for answer in answers], dtype=pl.Float32),
        pl.Series("risk", [answer.risk for answer in answers], dtype=pl.Float32),
    )
    if card.guard_images:
        table = table.with_columns(pl.Series("novelty", [answer.novelty for answer in answers], dtype=pl.Float32))
    return table.drop("verdict", "risk") if card.good is None else table


def _disposition(review: pl.Series, card: Card) -> pl.Expr:
    passes = pl.col("predicted_label") == pl.lit(card.good_name)
    return (
        pl.when(review).then(pl.lit(Disposition.REVIEW.value))
        .when(passes).then(pl.lit(Disposition.PASS.value))
        .otherwise(pl.lit(Disposition.REJECT.value))
    )  # fmt: skip


def _outcome(review: pl.Series, card: Card) -> pl.Expr:
    label = pl.col("label")
    predicted = pl.col("predicted_label")
    good = pl.lit(card.good_name)
    return (
        pl.when(label.is_null()).then(None)
        .when(review).then(pl.lit(ImageOutcome.REVIEW.value))
        .when(label == predicted).then(pl.lit(ImageOutcome.CORRECT.value))
        .when(predicted == good).then(pl.lit(ImageOutcome.ESCAPE.value))
        .when(label == good).then(pl.lit(ImageOutcome.FALSE_REJECT.value))
        .otherwise(pl.lit(ImageOutcome.WRONG_CLASS.value))
    )  # fmt: skip


def counts(table: pl.DataFrame) -> dict[str, int]:
    """The images by verdict or, where no class passes, by predicted class."""
    column = "verdict" if "verdict" in table else "predicted_label"
    return dict(table[column].value_counts().sort(column).rows())


def top_score(card: Card) -> pl.Expr:
    return pl.max_horizontal(pl.col(f"score_{name}") for name in card.classes)


def severity() -> pl.Expr:
    """2 for an escape, 1 for any other wrong verdict, and 0 for the rest."""
    return pl.col("outcome").replace_strict({outcome.value: rank for outcome, rank in _SEVERITIES.items()}, default=0)


def worst_first(table: pl.DataFrame, card: Card, *, labelled: bool) -> pl.DataFrame:
    """Escapes, other wrong verdicts, right ones whose heat misses the true area, then the least certain."""
    keys = []
    if labelled:
        most_confident_mistake = pl.when(severity() > 0).then(-top_score(card))
        keys += [-severity(), most_confident_mistake]
    if "heat_on_area" in table:
        heat = pl.col("heat_on_area")
        keys.append(pl.when(heat < pl.col("area_share")).then(heat))
    if card.good is not None and not labelled:
        keys.append(pl.col("verdict") == Disposition.PASS.value)
    return table.sort([*keys, top_score(card)], nulls_last=True, maintain_order=True)
