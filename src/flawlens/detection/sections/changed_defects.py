"""Some defects that are newly missed and some that were fixed, as each model saw them."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import polars as pl

from flawlens.detection import crops, side_by_side
from flawlens.detection.crops import Cropper
from flawlens.detection.sections.illustrations import score_remark
from flawlens.report.section import Section

if TYPE_CHECKING:
    from flawlens.report.gallery import Gallery

_SHOWN = 6  # of each kind


@dataclass(frozen=True, kw_only=True)
class ChangedDefects(Section):
    template = "detection/changed_defects.html"
    anchor = "changed"
    link = "Changed defects"

    rows: pl.DataFrame
    old: Cropper
    new: Cropper

    @cached_property
    def changed(self) -> dict[str, pl.DataFrame]:
        """The rows of each kind of change, by its title."""
        return {"newly missed": self.rows.filter(change="newly_missed"), "fixed": self.rows.filter(change="fixed")}

    @cached_property
    def galleries(self) -> "dict[str, Gallery]":
        galleries = {}
        for kind, rows in self.changed.items():
            place_in_group = pl.int_range(pl.len()).over("group")  # so that one group does not fill the row
            shown = rows.sort(place_in_group, maintain_order=True).head(_SHOWN)
            galleries[f"{kind} old"] = _gallery(shown, self.old, "Old model")
            galleries[f"{kind} new"] = _gallery(side_by_side.as_the_new_model_saw(shown), self.new, "New model")
        return {name: gallery for name, gallery in galleries.items() if len(gallery)}


def _gallery(rows: pl.DataFrame, cropper: Cropper, title: str) -> "Gallery":
    from flawlens.report.gallery import Gallery, Tile

    keys = crops.keys(rows)
    pictures = cropper.draw(keys)
    tiles = [
        Tile(pictures=[pictures[key]], title=row["label"], remark=score_remark(row), image=row["image"])
        for key, row in zip(keys, rows.iter_rows(named=True), strict=True)
        if key in pictures
    ]
    return Gallery(tiles, title)
