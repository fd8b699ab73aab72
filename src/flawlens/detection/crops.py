"""Crops of regions for the report. Outlines stay vectors, so that they are sharp and can be hidden."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

import cv2
import numpy as np
import polars as pl

from flawlens.detection import defects
from flawlens.detection.run import Run
from flawlens.imaging import decoding, headers, thumbnails
from flawlens.imaging.masks import Patch, rasterise
from flawlens.imaging.samples import Sample
from flawlens.runtime.arrays import Array
from flawlens.runtime.parallel import Workers, each, threads

if TYPE_CHECKING:
    from flawlens.report.gallery import Picture

_SMALLEST_SIDE = 48  # of a crop in the image
_STORED_SIDE = 144  # of a crop in the page, at most
_MARGIN = 1.5  # a crop's side over its region's
_FINEST_TOLERANCE = 0.4  # of an outline, in pixels
_MOST_CONTOURS = 40  # of one region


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

    @classmethod
    def of(cls, run: Run) -> "Cropper":
        return cls(samples=run.samples, bits=run.dataset.bits, workers=run.dataset.inputs.workers)

    def pixels_to_decode(self, index: int) -> int:
        sample = self.samples[index]
        return sample.width * sample.height if sample.file else 0

    def draw(self, regions: Iterable[RegionKey]) -> "dict[RegionKey, Picture]":
        """A picture of each region whose image can be read. Each image is decoded once, for all of its crops."""
        by_sample = defaultdict(list)
        for key in dict.fromkeys(regions):
            if self.samples[key.sample].image is not None and key.region is not None:
                by_sample[key.sample].append(key)

        def crop_sample(index: int) -> "dict[RegionKey, Picture]":
            return _crops(self.samples[index], by_sample[index], self.bits)

        drawn = each(crop_sample, list(by_sample), threads(self.workers), "Drawing pictures")
        return {key: picture for of_sample in drawn for key, picture in of_sample.items()}


class _Window(NamedTuple):
    x: int
    y: int
    width: int
    height: int

    @classmethod
    def around(cls, patch: Patch, pixels: Array, margin: float) -> "_Window":
        """A square with the region in its middle, moved or cut to lie within the image."""
        left, top, right, bottom = patch.edges
        rows, columns = pixels.shape[:2]
        side = max(_SMALLEST_SIDE, round(margin * max(right - left, bottom - top)))
        width = min(side, columns)
        height = min(side, rows)
        x = min(max((left + right - width) // 2, 0), columns - width)
        y = min(max((top + bottom - height) // 2, 0), rows - height)
        return cls(x=x, y=y, width=width, height=height)

    def cut(self, pixels: Array) -> Array:
        return pixels[self.y : self.y + self.height, self.x : self.x + self.width]

    def shows(self, patch: Patch) -> bool:
        left, top, right, bottom = patch.edges
        return left < self.x + self.width and top < self.y + self.height and right > self.x and bottom > self.y

    def outlines(self, patches: Iterable[Patch]) -> str:
        """An SVG path, in the image's coordinates, that is exact to half a pixel of the stored crop."""
        tolerance = max(_FINEST_TOLERANCE, max(self.width, self.height) / _STORED_SIDE / 2)
        return "".join(_outline(patch, tolerance) for patch in patches if self.shows(patch))


def _crops(sample: Sample, regions: list[RegionKey], bits: int) -> "dict[RegionKey, Picture]":
    assert sample.image is not None
    try:
        pixels, _ = decoding.read(sample.image, bits, sample.undo)
    except headers.UnreadableImageError:
        return {}
    truth = [rasterise(region, sample.width, sample.height) for region in sample.truth]
    predicted = [rasterise(region, sample.width, sample.height) for region in sample.predictions]
    pictures = {}
    for key in regions:
        assert key.region is not None
        patches = truth if key.true else predicted
        pictures[key] = crop(pixels, patches[key.region], truth=truth, predicted=predicted)
    return pictures


def crop(
    pixels: Array, around: Patch, *, truth: Iterable[Patch], predicted: Iterable[Patch], margin: float = _MARGIN
) -> "Picture":
    """The picture of one region, with the outlines that fall in it."""
    from flawlens.report.gallery import Picture

    window = _Window.around(around, pixels, margin)
    return Picture(
        source=thumbnails.inline(window.cut(pixels), _STORED_SIDE),
        box=f"{window.x} {window.y} {window.width} {window.height}",
        truth=window.outlines(truth),
        predicted=window.outlines(predicted),
    )


def _outline(patch: Patch, tolerance: float) -> str:
    # Contours run through pixels' centres. In a mask grown by one, those are the corners of the true pixels.
    padded = cv2.copyMakeBorder(patch.mask, 0, 1, 0, 1, cv2.BORDER_CONSTANT)
    corners = cv2.dilate(padded, np.ones((2, 2), np.uint8))
    left, top, _, _ = patch.edges
    contours, _ = cv2.findContours(corners, cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE, offset=(left, top))
    polygons = (cv2.approxPolyDP(contour, tolerance, closed=True) for contour in contours[:_MOST_CONTOURS])
    return "".join(f"M{' '.join(map(str, points.ravel().tolist()))}z" for points in polygons)
