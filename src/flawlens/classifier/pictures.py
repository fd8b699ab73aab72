"""The images that a classifier's report shows, each beside its overlay. All are drawn in one pass."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import polars as pl

from flawlens.classifier import image_table
from flawlens.classifier.image_table import Disposition
from flawlens.imaging import thumbnails
from flawlens.imaging.samples import Sample
from flawlens.runtime.arrays import Array
from flawlens.words import percent

if TYPE_CHECKING:
    from flawlens.classifier.audit_result import Audit
    from flawlens.report.gallery import Gallery, Tile

SIDE = 224  #: the longest of a picture in the page

_SHOWN_WITHOUT_LABELS = 24
_SHOWN_OF_EACH_SEVERITY = 12
_MOST_LINKED = 400  # that a click on a point can open


@dataclass(frozen=True)
class _Views:
    """As `data:` addresses."""

    photo: str
    overlay: str


@dataclass(frozen=True)
class ReportPictures:
    audit: "Audit"

    def worst(self) -> "Gallery":
        return self._gallery(self._worst_names)

    def examples(self) -> "list[dict[str, Gallery]]":
        """For each finding."""
        return [{"examples": self._gallery(names, "Examples")} for names in self.audit.reasons.examples]

    def overlays(self) -> dict[str, str]:
        """Of every image that was drawn, by name."""
        return {name: views.overlay for name, views in self._drawn.items()}

    @cached_property
    def _ranked(self) -> pl.DataFrame:
        return image_table.worst_first(self.audit.images, self.audit.card, labelled=self.audit.rates is not None)

    @property
    def _worst_names(self) -> pl.Series:
        if self.audit.rates is None:
            return self._ranked["image"].head(_SHOWN_WITHOUT_LABELS)
        place = pl.int_range(pl.len()).over(image_table.severity())
        return self._ranked.filter(place < _SHOWN_OF_EACH_SEVERITY)["image"]

    @cached_property
    def _drawn(self) -> dict[str, _Views]:
        images = self.audit.image_set
        affordable = thumbnails.SPARE_PIXELS // math.prod(images.first().shape[:2])
        linked = self._ranked["image"].head(min(_MOST_LINKED, affordable))
        wanted = set(linked).union(self._worst_names, *self.audit.reasons.examples)
        return images.revisit(self._draw, wanted, "Drawing pictures")

    def _draw(self, sample: Sample, pixels: Array) -> _Views:
        overlay = self.audit.inspection.overlay(sample, pixels, SIDE)
        return _Views(thumbnails.inline(pixels, SIDE), thumbnails.inline(overlay, SIDE))

    def _gallery(self, names: Iterable[str], title: str = "") -> "Gallery":
        from flawlens.report.gallery import Gallery

        drawn = [name for name in names if name in self._drawn]
        table = self.audit.images.filter(pl.col("image").is_in(drawn))
        rows = {row["image"]: row for row in table.iter_rows(named=True)}
        return Gallery([_tile(rows[name], self._drawn[name]) for name in drawn], title)


def _tile(row: dict[str, Any], views: _Views) -> "Tile":
    from flawlens.report.gallery import Picture, Tile

    predicted = row["predicted_label"]
    label = row.get("label")
    wrong = label is not None and label != predicted
    details = [f"score {row[f'score_{predicted}']:.2f}, red {percent(row['red_ratio'] / 100)}"]
    if row.get("heat_on_area") is not None:
        details.append(f"on area {percent(row['heat_on_area'])}, chance {percent(row['area_share'])}")
    return Tile(
        pictures=[Picture(views.photo), Picture(views.overlay)],
        title=f"{label} taken for {predicted}" if wrong else predicted,
        remark="to a person" if row.get("verdict") == Disposition.REVIEW else "",
        details=details,
        image=row["image"],
        kind="wrong" if wrong else "",
    )
