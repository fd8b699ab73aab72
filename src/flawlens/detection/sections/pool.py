"""What to label next, and how rare each weak slice is in training."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import polars as pl

from flawlens.detection.crops import crop
from flawlens.detection.pool import Basis, Pool, Slice
from flawlens.features.catalogue import PLACE_COLUMNS
from flawlens.imaging import thumbnails
from flawlens.imaging.masks import rasterise
from flawlens.imaging.samples import Region, Sample
from flawlens.report import embedding
from flawlens.report.section import Section
from flawlens.runtime.arrays import Array
from flawlens.words import count, percent

if TYPE_CHECKING:
    from flawlens.report.gallery import Gallery

_SHOWN = 6
_FEW_EXAMPLES = 30


@dataclass(frozen=True)
class PoolSection(Section):
    template = "detection/pool.html"
    anchor = "pool"
    link = "Pool"

    pool: Pool

    @property
    def intro(self) -> str:
        images = count(len(self.pool.images.samples), "image")
        if not self.pool.slices:
            return f"There is no finding to apply to the pool's {images}."
        return f"Each finding, applied to the pool's {images}. pool.csv lists those that fit, best first."

    @staticmethod
    def text(one: Slice) -> str:
        if one.basis is None and one.finding.target == "false_alarm":
            return "It takes predictions: give the model's ONNX file as --predictions, or add --pool-predictions."
        if one.basis is None:
            return (
                "It cannot be applied without regions. Give the model's ONNX file as --predictions, or add "
                "--pool-truth or --pool-predictions; metadata must have rows for the pool."
            )
        if one.basis is Basis.PREDICTIONS:
            fit = f"{count(one.fitting, 'prediction')} on {count(len(one.table), 'image')} fit it."
            if one.finding.target == "false_alarm":
                return fit
            return f"{fit} Defects with no prediction at all are not among them."
        noun = "labelled defect" if one.basis is Basis.LABELS else "image"
        shares = f"({percent(one.share)}), against {percent(one.judged_share)} of the judged"
        fit = f"{one.fitting:,} of {count(one.rows, noun)} fit it {shares}."
        if one.basis is Basis.IMAGES:
            return fit
        if one.rare:
            return f"{fit} They are rare in training: label more such defects."
        if one.fitting < _FEW_EXAMPLES:
            return f"{fit} They are few to learn from: label more such defects."
        return f"{fit} Training has no marked lack of them, so more of the same may not help."

    @cached_property
    def galleries(self) -> "dict[str, Gallery]":
        return {f"pool {one.number}": self._best(one) for one in self.pool.slices if len(one.table)}

    def _best(self, one: Slice) -> "Gallery":
        from flawlens.report.gallery import Gallery, Picture, Tile

        boxes = {image: tuple(box) for image, *box in one.table.head(_SHOWN).select("image", *PLACE_COLUMNS).rows()}

        def draw(sample: Sample, pixels: Array) -> Picture:
            if one.basis is Basis.IMAGES:
                return Picture(thumbnails.inline(pixels, embedding.CROP_SIDE))
            height, width = pixels.shape[:2]
            patch = rasterise(Region("", boxes[sample.name]), width, height)
            if one.basis is Basis.LABELS:
                return crop(pixels, patch, truth=[patch], predicted=[])
            return crop(pixels, patch, truth=[], predicted=[patch])

        pictures = self.pool.images.revisit(draw, boxes, "Drawing pictures")
        return Gallery([Tile(pictures=[pictures[image]], image=image) for image in boxes if image in pictures])

    def summary(self) -> dict[str, Any]:
        slices = [
            {
                "finding": one.number,
                "basis": one.basis and one.basis.value,
                "images": len(one.table),
                "fitting": one.fitting,
                "rows": one.rows,
                "share": one.basis and one.share,
                "judged_share": one.basis and one.judged_share,
                "rare": one.rare if one.basis is Basis.LABELS else None,
            }
            for one in self.pool.slices
        ]
        return {"pool": {"images": len(self.pool.images.samples), "findings": slices}}

    def tables(self) -> dict[str, pl.DataFrame]:
        return {"pool.csv": self.pool.table}

    def lines(self) -> Iterator[str]:
        yield "\nWhat to label next"
        yield f"  {self.intro}"
        for one in self.pool.slices:
            yield f"  Finding {one.number}: {self.text(one)}"
