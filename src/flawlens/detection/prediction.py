"""What `predict` does and returns for a detector."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import msgspec
import polars as pl

from flawlens.detection import crops, inference
from flawlens.detection.sections.summary import KeyFigure
from flawlens.imaging.image_set import ImageSet
from flawlens.imaging.masks import rasterise
from flawlens.imaging.samples import Region, Sample, score
from flawlens.labels import class_ids, coco_results, good_classes
from flawlens.labels.label_set import Entry, LabelSet
from flawlens.labels.thresholds import Thresholds
from flawlens.models.detectors.detector import Detector
from flawlens.options import ReaderOptions
from flawlens.report.gallery import Gallery, Picture, Tile
from flawlens.report.result import Result
from flawlens.report.section import Section
from flawlens.report.what_was_read import WhatWasRead
from flawlens.runtime.arrays import Array
from flawlens.words import count, number, percent

_PICTURES = 6
_CLASSES_SHOWN = 12
_IMAGE_COLUMNS = {"image": pl.String, "predictions": pl.Int64, "score": pl.Float64, "predicted_label": pl.String}


@dataclass(frozen=True, repr=False, kw_only=True)
class Predictions(Result):
    """The result of `predict` for a detector.

    Attributes
    ----------
    predictions
        The content of predictions.json: a dict for each region, as in COCO's results. `explain` takes it.
    images
        A Polars frame with a row per image: how many `predictions` it has, and the `score` and `predicted_label` of
        the surest. With a confidence, also its `verdict`.
    model
        Its `name`, `kind` and `sha256`.
    """

    MAIN_FILE = "predictions.json"

    labels: LabelSet
    model: dict[str, object]
    thresholds: Thresholds | None
    image_set: ImageSet

    @cached_property
    def predictions(self) -> list[dict[str, Any]]:
        return list(coco_results.rows(self.labels))

    @cached_property
    def images(self) -> pl.DataFrame:
        rows = []
        for entry in self.labels.entries:
            surest = _surest(entry)
            rows.append((entry.title, len(entry.regions), score(surest) if surest else 0.0, surest and surest.label))
        table = pl.DataFrame(rows, schema=_IMAGE_COLUMNS, orient="row")
        if self.thresholds is None:
            return table
        return table.with_columns(verdict=pl.Series(["reject" if row[1] else "pass" for row in rows]))

    @property
    def title(self) -> str:
        return "Predictions"

    @cached_property
    def sections(self) -> Sequence[Section]:
        return PredictionSummary(self), WhatWasRead(self.image_set.account)

    def write(self, folder: Path) -> None:
        super().write(folder)
        (folder / self.MAIN_FILE).write_bytes(msgspec.json.encode(self.predictions) + b"\n")


@dataclass(frozen=True)
class PredictionSummary(Section):
    template = "detection/predictions.html"
    anchor = "summary"
    link = "Summary"

    result: Predictions

    @property
    def marked(self) -> int:
        return sum(bool(entry.regions) for entry in self.result.labels.entries)

    @cached_property
    def by_class(self) -> dict[str, int]:
        counts = dict.fromkeys(self.result.labels.classes.values(), 0)
        for entry in self.result.labels.entries:
            for region in entry.regions:
                counts[region.label] = counts.get(region.label, 0) + 1
        return counts

    @property
    def commonest(self) -> list[tuple[str, int]]:
        return sorted(self.by_class.items(), key=lambda item: -item[1])[:_CLASSES_SHOWN]

    @property
    def headline(self) -> str:
        images = len(self.result.labels.entries)
        if self.result.thresholds:
            return f"The model rejects {self.marked:,} of {count(images, 'image')} ({percent(self.marked / images)})"
        return f"{count(sum(self.by_class.values()), 'prediction')} on {count(images, 'image')}"

    @property
    def scope(self) -> str:
        if self.result.thresholds:
            return f"Predictions are kept from a confidence of {self.result.thresholds}."
        return "Low scores are included, for explain and compare. For verdicts, add --confidence."

    def figures(self) -> list[KeyFigure]:
        return [KeyFigure(label=name, value=f"{found:,}", detail="predictions") for name, found in self.commonest]

    @cached_property
    def galleries(self) -> dict[str, Gallery]:
        surest = {entry.title: region for entry in self.result.labels.entries if (region := _surest(entry))}
        names = sorted(surest, key=lambda name: -score(surest[name]))[:_PICTURES]
        pictures = self.result.image_set.revisit(partial(_picture, surest), names, "Drawing pictures")
        tiles = [
            Tile(pictures=[pictures[name]], title=surest[name].label, remark=number(score(surest[name]), 2), image=name)
            for name in names
            if name in pictures
        ]
        return {"surest": Gallery(tiles, title="The images that score highest")} if tiles else {}

    def summary(self) -> dict[str, Any]:
        thresholds = self.result.thresholds
        return {
            "command": "predict",
            "model": self.result.model,
            "confidence": thresholds and thresholds.typed,
            "images": len(self.result.labels.entries),
            "images_with_predictions": self.marked,
            "predictions": self.by_class,
        }

    def tables(self) -> dict[str, pl.DataFrame]:
        return {"images.csv": self.result.images}

    def lines(self) -> Iterator[str]:
        yield f"  {self.result.model['name']}: {self.result.model['kind']}"
        yield f"\n{self.headline}"
        if self.by_class:
            yield "  " + ", ".join(f"{name} {found:,}" for name, found in self.commonest)
        yield f"  {self.scope}"


def _surest(entry: Entry) -> Region | None:
    return max(entry.regions, key=score, default=None)


def _picture(regions: dict[str, Region], sample: Sample, pixels: Array) -> Picture:
    patch = rasterise(regions[sample.name], pixels.shape[1], pixels.shape[0])
    return crops.crop(pixels, patch, truth=(), predicted=[patch])


def build(
    detector: Detector, images: ImageSet, *, thresholds: Thresholds | None, good: Sequence[str], reader: ReaderOptions
) -> Predictions:
    labels = inference.run(detector, images, images.account)
    class_ids.name_from_option(labels, reader, reader.class_offset)
    good_classes.remove([labels], good, images.account)
    if thresholds:
        known = {*labels.labels(), *labels.classes.values(), *reader.classes}
        thresholds = thresholds.fitted(known, labels.labels())
        for entry in labels.entries:
            entry.regions = [region for region in entry.regions if score(region) >= thresholds.of(region.label)]
    return Predictions(labels=labels, model=detector.facts(), thresholds=thresholds, image_set=images)
