"""Some of the misses and false alarms that came or went, as each model saw them."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import polars as pl

from flawlens.detection import changed_alarms, crops, side_by_side
from flawlens.detection.crops import Cropper
from flawlens.detection.sections.illustrations import Illustrations, score_remark, spread_over_groups
from flawlens.report.section import Section

if TYPE_CHECKING:
    from flawlens.report.gallery import Gallery

_SHOWN = 6  # of each kind
#: Each change's title, and the models whose view of it is shown.
_KINDS = {
    "newly_missed": ("newly missed", ("old", "new")),
    "fixed": ("fixed", ("old", "new")),
    changed_alarms.NEW: ("new false alarms", ("new",)),
    changed_alarms.GONE: ("false alarms that are gone", ("old",)),
}


@dataclass(frozen=True, kw_only=True)
class Change:
    name: str  #: in the column `change`
    title: str
    total: int
    galleries: "dict[str, Gallery]"

    @property
    def shown(self) -> int:
        return max(map(len, self.galleries.values()), default=0)


@dataclass(frozen=True, kw_only=True)
class ChangedDefects(Section):
    template = "detection/changed_defects.html"
    anchor = "changed"
    link = "What changed"

    old: Cropper
    pictures: Illustrations  #: of the new model

    @property
    def shown(self) -> bool:
        return self.pictures.rows["change"].is_in(list(_KINDS)).any()

    @cached_property
    def changes(self) -> list[Change]:
        return [self._change(name, title, models) for name, (title, models) in _KINDS.items()]

    @cached_property
    def galleries(self) -> "dict[str, Gallery]":
        return {name: gallery for change in self.changes for name, gallery in change.galleries.items()}

    def _change(self, name: str, title: str, models: Sequence[str]) -> Change:
        rows = self.pictures.listed.with_row_index("_row").filter(change=name)
        turn_in_class = pl.int_range(pl.len()).over("label")
        shown = spread_over_groups(rows).sort(turn_in_class, maintain_order=True).head(_SHOWN)
        views = {"old": (shown, self.old), "new": (side_by_side.as_the_new_model_saw(shown), self.pictures.cropper)}
        galleries = {f"{title} {model}": _gallery(*views[model], f"{model.capitalize()} model") for model in models}
        return Change(
            name=name,
            title=title,
            total=len(self.pictures.rows.filter(change=name)),
            galleries={name: gallery for name, gallery in galleries.items() if len(gallery)},
        )


def _gallery(rows: pl.DataFrame, cropper: Cropper, title: str) -> "Gallery":
    from flawlens.report.gallery import Gallery, Tile

    keys = crops.keys(rows)
    pictures = cropper.draw(keys)
    tiles = [
        Tile(
            pictures=[pictures[key]],
            title=row["label"] or row["predicted_label"],
            remark=score_remark(row),
            image=row["image"],
            row=row["_row"],
        )
        for key, row in zip(keys, rows.iter_rows(named=True), strict=True)
        if key in pictures
    ]
    return Gallery(tiles, title)
