"""Crops of regions for the report. Outlines stay vectors, so that they are sharp and can be hidden."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import polars as pl

from flawlens.detection import defects
from flawlens.detection.run import Run
from flawlens.imaging import thumbnails
from flawlens.imaging.masks import Footprint, Patch, footprint
from flawlens.imaging.samples import Region, Sample
from flawlens.report import embedding, outlines
from flawlens.report.outlines import Window
from flawlens.runtime.arrays import Array
from flawlens.runtime.parallel import Workers, each, threads

if TYPE_CHECKING:
    from flawlens.report.gallery import Picture


class RegionKey(NamedTuple):
    """The values of `defects.KEYS` in a row."""

    sample: int
    region: int | None  #: its place among the sample's true or predicted ones; None if it is not among them
    true: bool


def keys(rows: pl.DataFrame) -> list[RegionKey]:
    return [RegionKey(*row) for row in rows.select(defects.KEYS).rows()]


@dataclass(frozen=True, kw_only=True)
class Cropper:
    """Cuts regions out of a run's images."""

    samples: Sequence[Sample]
    bits: int
    workers: Workers
    run: Run | None = None  #: with it, a miss is shown with its prediction that scored too low

    @classmethod
    def of(cls, run: Run) -> "Cropper":
        return cls(samples=run.samples, bits=run.dataset.bits, workers=run.dataset.inputs.workers, run=run)

    def draw(self, regions: Iterable[RegionKey]) -> "dict[RegionKey, Picture]":
        """A picture of each region whose image can be read. Each image is decoded once, for all of its crops."""
        work = self.work(regions)

        def crop_sample(index: int) -> "dict[RegionKey, Picture]":
            pixels = embedding.pixels_of(self.samples[index], self.bits)
            return {} if pixels is None else work[index](pixels)

        drawn = each(crop_sample, list(work), threads(self.workers), "Drawing pictures")
        return {key: picture for of_sample in drawn for key, picture in of_sample.items()}

    def work(self, regions: Iterable[RegionKey]) -> "dict[int, Callable[[Array], dict[RegionKey, Picture]]]":
        """By sample, what draws its regions from its pixels."""
        by_sample = defaultdict(list)
        for key in dict.fromkeys(regions):
            if self.samples[key.sample].image is not None and key.region is not None:
                by_sample[key.sample].append(key)
        return {index: partial(self._crops, index, own) for index, own in by_sample.items()}

    def _crops(self, index: int, regions: list[RegionKey], pixels: Array) -> "dict[RegionKey, Picture]":
        sample = self.samples[index]

        def footprints(regions: Iterable[Region]) -> list[Footprint]:
            return [footprint(region, sample.width, sample.height) for region in regions]

        truth = footprints(sample.truth)
        predicted = footprints(sample.predictions)
        pictures = {}
        for key in regions:
            assert key.region is not None
            around = (truth if key.true else predicted)[key.region]
            dropped = footprints(self._scored_too_low(index, key.region) if key.true else ())
            pictures[key] = crop(pixels, around, truth=truth, predicted=predicted, dropped=dropped)
        return pictures

    def _scored_too_low(self, index: int, defect: int) -> list[Region]:
        if self.run is None:
            return []
        score = self.run.outcomes.dropped_confidence[np.searchsorted(self.run.scene.truth_image, index) + defect]
        predictions = self.run.detections.labels.overlaps[index].sample.predictions
        return [region for region in predictions if region.confidence == score]


def crop(
    pixels: Array,
    around: Patch | Footprint,
    *,
    truth: Iterable[Patch | Footprint],
    predicted: Iterable[Patch | Footprint],
    dropped: Iterable[Patch | Footprint] = (),
    margin: float = outlines.MARGIN,
) -> "Picture":
    """The picture of one region, with the outlines that fall in it."""
    from flawlens.report.gallery import Picture

    left, top, right, bottom = around.edges
    window = Window.around((left, top, right - left, bottom - top), pixels, margin)
    return Picture(
        source=thumbnails.inline(window.cut(pixels), embedding.CROP_SIDE),
        box=f"{window.x} {window.y} {window.width} {window.height}",
        truth=_path(truth, window),
        predicted=_path(predicted, window),
        dropped=_path(dropped, window),
    )


def _path(patches: Iterable[Patch | Footprint], window: Window) -> str:
    """An SVG path, in the image's coordinates, that is exact to half a pixel of the stored crop."""
    tolerance = max(outlines.FINEST_TOLERANCE, max(window.width, window.height) / embedding.CROP_SIDE / 2)
    polygons = (points for patch in patches if window.shows(patch) for points in outlines.polygons(patch, tolerance))
    return "".join(f"M{' '.join(map(str, points))}z" for points in polygons)
