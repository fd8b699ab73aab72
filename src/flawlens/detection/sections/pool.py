"""What to label next, and how rare each weak slice is in training."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import polars as pl

from flawlens.detection.pool import Basis, Pool, Slice
from flawlens.report.section import Section
from flawlens.words import count, listing, percent

_NAMED = 3


@dataclass(frozen=True)
class PoolSection(Section):
    template = "detection/pool.html"
    anchor = "pool"
    link = "Pool"

    pool: Pool

    @property
    def intro(self) -> str:
        images = count(self.pool.images, "image")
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
            unseen = (
                "" if one.finding.target == "false_alarm" else " Defects with no prediction at all are not among them."
            )
            return f"{fit}{unseen}"
        noun = "labelled defect" if one.basis is Basis.LABELS else "image"
        shares = f"({percent(one.share)}), against {percent(one.judged_share)} of the judged"
        fit = f"{one.fitting:,} of {count(one.rows, noun)} fit it {shares}."
        if one.basis is Basis.IMAGES:
            return fit
        if one.rare:
            return f"{fit} They are rare in training: label more such defects."
        return f"{fit} They are not rare in training, so more of the same may not help."

    @staticmethod
    def first(one: Slice) -> str:
        return listing(one.table["image"].head(_NAMED))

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
        return {"pool": {"images": self.pool.images, "findings": slices}}

    def tables(self) -> dict[str, pl.DataFrame]:
        return {"pool.csv": self.pool.table}

    def lines(self) -> Iterator[str]:
        yield "\nWhat to label next"
        yield f"  {self.intro}"
        for one in self.pool.slices:
            yield f"  Finding {one.number}: {self.text(one)}"
