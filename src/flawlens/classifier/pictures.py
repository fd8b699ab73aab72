"""The images that a classifier's report shows, each beside its overlay. All are drawn in one pass."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import polars as pl

from flawlens.classifier import image_table
from flawlens.classifier.image_table import Disposition
from flawlens.classifier.wording import NAMED_RIGHT
from flawlens.findings import selections
from flawlens.findings.evidence import Finding
from flawlens.imaging import thumbnails
from flawlens.imaging.samples import Sample
from flawlens.report.filters import Selection
from flawlens.runtime.arrays import Array
from flawlens.words import percent

if TYPE_CHECKING:
    from flawlens.classifier.audit_result import Audit
    from flawlens.report.embedding import Whole
    from flawlens.report.gallery import Gallery, Tile
    from flawlens.report.viewer import Viewer

SIDE = 224  #: the longest of a picture in the page

_SHOWN_WITHOUT_LABELS = 24
_SHOWN_OF_EACH_SEVERITY = 12
_MOST_OVERLAYS = 400
_MOST_MISTAKES = 1000  # that are drawn; later ones are left to their files
_MISTAKES_PIXELS = 15_000_000  # in the page, shared among them
_LOSSLESS_VALUES = 5_000_000  # mistakes with no more in all are kept exactly, since JPEG blurs the faintest flaws
_SMALLEST_SIDE = 128
_MOST_BYTES = 14_000_000
_MOST_COLUMNS = 30
_TITLES = {
    "label": "True class",
    "predicted_label": "Predicted",
    "top_score": "Score",
    "findings": "Finding",
    "red_ratio": "Red ratio (%)",
}


@dataclass(frozen=True)
class ReportPictures:
    audit: "Audit"

    def worst(self) -> "Gallery":
        return self._gallery(self._worst_names)

    def examples(self) -> "list[dict[str, Gallery]]":
        """For each finding."""
        return [{"examples": self._gallery(names, "Examples")} for names in self.audit.reasons.examples]

    @cached_property
    def viewer(self) -> "Viewer":
        """Every image, worst first."""
        from flawlens.report.embedding import Embedded
        from flawlens.report.viewer import Viewer

        images = self.audit.image_set
        files = {sample.name: sample for sample in images.samples}  # a video has none
        samples = [files.get(name) or _frame(name) for name in self._ranked["image"]]
        wholes = {self._places[name]: views.whole for name, views in self._drawn.items()}
        return Viewer(
            rows=self._viewer_rows(),
            samples=samples,
            name="images",
            filters=["outcome", "verdict", "label", "predicted_label", "findings"],
            caption=["outcome" if self.audit.rates else "verdict", "label", "predicted_label", "top_score"],
            titles=_TITLES,
            words=["outcome", "verdict"],
            selections=self._selections(),
            marking="images" if self.audit.rates else None,
            bits=images.bits,
            pictures=Embedded(wholes=wholes),
        )

    def _selections(self) -> dict[str, Selection]:
        def places(finding: Finding) -> Array:
            return self.audit.reasons.searched[finding.target].replace_strict(self._places).to_numpy()

        if self.audit.rates is None:
            return {}
        named_right = (self._ranked["label"] == self._ranked["predicted_label"]).arg_true().to_list()
        return selections.of_bars(self.audit.findings, places) | {NAMED_RIGHT: Selection("Right class", named_right)}

    def _viewer_rows(self) -> pl.DataFrame:
        table = self._ranked
        scores = {f"score_{name}" for name in self.audit.card.classes}
        room = _MOST_COLUMNS - len(table.columns) + len(scores)
        left_out = scores if len(scores) > room else set()
        columns = [cells for cells in table if cells.name not in left_out][:_MOST_COLUMNS]
        top_score = table.select(top_score=image_table.top_score(self.audit.card)).to_series()
        numbers = [
            pl.when(pl.col("image").is_in(names.implode())).then(pl.lit(str(number)))
            for number, names in enumerate(self.audit.reasons.failing, start=1)
        ]
        findings = (
            {"findings": pl.concat_str(numbers, separator=" ", ignore_nulls=True).replace("", None)} if numbers else {}
        )
        return pl.DataFrame(columns).with_columns(top_score, _sample=pl.int_range(pl.len()), **findings)

    @cached_property
    def _ranked(self) -> pl.DataFrame:
        return image_table.worst_first(self.audit.images, self.audit.card, labelled=self.audit.rates is not None)

    @cached_property
    def _places(self) -> dict[str, int]:
        return {name: place for place, name in enumerate(self._ranked["image"])}

    @property
    def _worst_names(self) -> pl.Series:
        if self.audit.rates is None:
            return self._ranked["image"].head(_SHOWN_WITHOUT_LABELS)
        place = pl.int_range(pl.len()).over(image_table.severity())
        return self._ranked.filter(place < _SHOWN_OF_EACH_SEVERITY)["image"]

    @cached_property
    def _drawn(self) -> "dict[str, _Views]":
        """The mistakes are drawn whatever their size, and as large as their number allows."""
        from flawlens.report.embedding import WHOLE_SIDE, Whole, lossless

        images = self.audit.image_set
        in_galleries = set(self._worst_names).union(*self.audit.reasons.examples)
        affordable = thumbnails.SPARE_PIXELS // math.prod(images.first().shape[:2])
        overlaid = in_galleries.union(self._ranked["image"].head(min(_MOST_OVERLAYS, affordable)))
        wrong = self._ranked.filter(image_table.severity() > 0)["image"] if self.audit.rates else self._worst_names
        mistakes = set(wrong.head(_MOST_MISTAKES))
        large_side = min(max(math.isqrt(_MISTAKES_PIXELS // max(len(mistakes), 1)), _SMALLEST_SIDE), WHOLE_SIDE)

        def draw(sample: Sample, pixels: Array) -> _Views:
            name = sample.name
            height, width = pixels.shape[:2]
            overlay = ""
            if name in overlaid:
                drawn = self.audit.inspection.overlay(sample, pixels, self.audit.kept_heat[name], SIDE)
                overlay = thumbnails.inline(drawn, SIDE)
            if name in mistakes and pixels.size * len(mistakes) <= _LOSSLESS_VALUES:
                source = lossless(pixels)
            else:
                source = thumbnails.inline(pixels, large_side if name in mistakes else SIDE)
            small = thumbnails.inline(pixels, SIDE) if name in in_galleries else ""
            return _Views(Whole(source, width, height, overlay), small)

        drawn = images.revisit(draw, overlaid | mistakes, "Drawing pictures")
        kept = {}
        spent = 0
        for name in sorted(drawn, key=self._places.__getitem__):
            spent += len(drawn[name].whole.source) + len(drawn[name].whole.overlay)
            if spent <= _MOST_BYTES or name in in_galleries:
                kept[name] = drawn[name]
        return kept

    def _gallery(self, names: Iterable[str], title: str = "") -> "Gallery":
        from flawlens.report.gallery import Gallery

        places = {name: self._places[name] for name in names if name in self._drawn}
        tiles = [_tile(self._ranked.row(place, named=True), self._drawn[name], place) for name, place in places.items()]
        return Gallery(tiles, title)


@dataclass(frozen=True)
class _Views:
    whole: "Whole"
    small: str  #: for a gallery, as a `data:` address


def _frame(name: str) -> Sample:
    return Sample(name=name, image=None, width=0, height=0, truth=[], predictions=[])


def _tile(row: dict[str, Any], views: _Views, place: int) -> "Tile":
    from flawlens.report.gallery import Picture, Tile

    predicted = row["predicted_label"]
    label = row.get("label")
    wrong = label is not None and label != predicted
    details = [f"score {row[f'score_{predicted}']:.2f}, red {percent(row['red_ratio'] / 100)}"]
    if row.get("heat_on_area") is not None:
        details.append(f"on area {percent(row['heat_on_area'])}, chance {percent(row['area_share'])}")
    return Tile(
        pictures=[Picture(views.small), Picture(views.whole.overlay)],
        title=f"{label} taken for {predicted}" if wrong else predicted,
        remark="to a person" if row.get("verdict") == Disposition.REVIEW else "",
        details=details,
        image=row["image"],
        row=place,
        kind="wrong" if wrong else "",
    )
