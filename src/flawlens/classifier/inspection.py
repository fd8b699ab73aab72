"""One pass of an inspector over a set of images, and the table that it gives."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
import polars as pl

from flawlens.classifier import attention, heatmaps
from flawlens.classifier.networks.inspector import Card, Inspector, Reading
from flawlens.errors import InputError
from flawlens.features import texture
from flawlens.imaging import decoding, repeat_shots, thumbnails
from flawlens.imaging.samples import Region, Sample
from flawlens.runtime.arrays import Array
from flawlens.tables import metadata

#: What is measured of each image, as a candidate cause of wrong verdicts.
LOOKS = ("brightness", "contrast", "sharpness")

_COARSE = 16


class Unstated(NamedTuple):
    """What the user left open. That does no harm until an image needs it."""

    resize: bool = False
    channels: bool = False

    def check(self, name: str, pixels: Array, card: Card) -> None:
        (height, width), recipe = pixels.shape[:2], card.recipe
        if self.resize and (width, height) != (recipe.width, recipe.height):
            raise InputError(
                f"{name}: it is {width} x {height}, and the model takes {recipe.width} x {recipe.height}. "
                "Say how its training images were resized: --resize stretch, crop or pad."
            )
        if self.channels and pixels.ndim == 3 and (pixels != pixels[..., :1]).any():
            raise InputError(
                f"{name}: it is in colour, so the order of the model's channels matters. Add --channels rgb "
                "(as Pillow, torchvision and Keras load images) or --channels bgr (as OpenCV does)."
            )


class Seen(NamedTuple):
    """What is kept of one image. Its heatmap is coarse."""

    reading: Reading
    on_area: tuple[float, float] = (np.nan, np.nan)  #: the true area's share of the heat, and of the image
    looks: Sequence[float] = ()
    fingerprint: Array | None = None


@dataclass(frozen=True)
class Look:
    """The work on one image."""

    inspector: Inspector
    unstated: Unstated = field(default_factory=Unstated)
    thorough: bool = False  #: also measure the image, for its group and for the findings
    areas: Mapping[str, list[Region]] = field(default_factory=dict)
    region: Region | None = None  #: the true area of every image
    overlay_folder: Path | None = None
    overlay_names: Mapping[str, str] = field(default_factory=dict)
    held_out: Mapping[str, Inspector] = field(default_factory=dict)  #: for some images, one that did not learn from it

    def read(self, sample: Sample, pixels: Array) -> Reading:
        return self.held_out.get(sample.name, self.inspector).read(pixels)

    def mask(self, name: str, pixels: Array) -> Array | None:
        regions = [self.region] if self.region else self.areas.get(name)
        return attention.area(regions, pixels.shape[1], pixels.shape[0]) if regions else None

    def __call__(self, sample: Sample, pixels: Array) -> Seen:
        card = self.inspector.card
        self.unstated.check(sample.name, pixels, card)
        reading, mask = self.read(sample, pixels), self.mask(sample.name, pixels)
        if self.overlay_folder:
            path = self.overlay_folder / self.overlay_names.get(sample.name, f"{sample.name}.jpg")
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(
                cv2.imencode(".jpg", heatmaps.draw(pixels, reading.heatmap, card.recipe, mask, 1600))[1].tobytes()
            )
        coarse = cv2.resize(reading.heatmap, (_COARSE, _COARSE), interpolation=cv2.INTER_LINEAR)
        seen = Seen(reading._replace(heatmap=coarse.astype(np.float16)))
        if mask is not None:
            seen = seen._replace(on_area=attention.on_area(reading.heatmap, card.recipe, mask))
        if self.thorough:
            numbers = texture.tone(decoding.grey(thumbnails.shrink(pixels, 1024)))
            seen = seen._replace(looks=numbers, fingerprint=repeat_shots.fingerprint(pixels))
        return seen

    def pictures(self, sample: Sample, pixels: Array) -> tuple[str, str]:
        """The image and its overlay, for a report."""
        heatmap, side = self.read(sample, pixels).heatmap, heatmaps.SIDE
        drawn = heatmaps.draw(pixels, heatmap, self.inspector.card.recipe, self.mask(sample.name, pixels), side)
        return thumbnails.inline(pixels, side), thumbnails.inline(drawn, side)


def table(
    readings: Sequence[Reading], labels: pl.Series, known: pl.DataFrame, card: Card, *own: pl.Series
) -> pl.DataFrame:
    """The rows of images.csv. `known` holds each image's name, its group and its metadata."""
    scores, _, red_ratio, predicted, risk, review, _ = zip(*readings, strict=True)
    label, called, good = (
        pl.col("label"),
        pl.col("predicted_label"),
        None if card.good is None else card.classes[card.good],
    )
    frame = pl.DataFrame([known["image"], labels, pl.Series("predicted_label", card.classes).gather(list(predicted))])
    verdict = (
        pl.when(pl.Series(review))
        .then(pl.lit("review"))
        .when(called == pl.lit(good))
        .then(pl.lit("pass"))
        .otherwise(pl.lit("reject"))
    )
    outcome = (
        pl.when(label.is_null()).then(None)
        .when(pl.Series(review)).then(pl.lit("review"))
        .when(label == called).then(pl.lit("correct"))
        .when(called == pl.lit(good)).then(pl.lit("escape"))
        .when(label == pl.lit(good)).then(pl.lit("false_reject"))
        .otherwise(pl.lit("wrong_class"))
    )  # fmt: skip
    frame = frame.with_columns(
        *[verdict.alias("verdict")] * (good is not None),
        outcome.alias("outcome"),
        *(pl.Series(f"score_{name}", column) for name, column in zip(card.classes, np.array(scores).T, strict=True)),
        pl.Series("red_ratio", red_ratio, dtype=pl.Float32),
        *[pl.Series("risk", risk, dtype=pl.Float32)] * (good is not None),
        *own,
    )
    frame = metadata.beside(frame, known.drop("image"))
    return frame if labels.count() else frame.drop("label", "outcome")
