"""The list of a report's rows as a grid of pictures. This is what the page's script gets; see templates/viewer/."""

import hashlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal

import msgspec
import polars as pl
from markupsafe import Markup

from flawlens import output
from flawlens.imaging.samples import Region, Sample
from flawlens.output import decisions
from flawlens.report import embedding, outlines, page, photos
from flawlens.report.embedding import Embedded, Spot
from flawlens.report.filters import Selection
from flawlens.report.photos import Photo, Thresholds, Tracer
from flawlens.runtime.arrays import Array
from flawlens.runtime.parallel import Workers

MOST_ROWS = 20_000

#: The columns that lead from a row to what it shows. Only `_sample` is required.
#: `_defect`, `_prediction` and `_earlier` are places in the sample's lists. `_suggested` is the class that a label
#: should get if it is marked wrong: its own moves it onto `_prediction`, and null removes it.
LINKS = ("_sample", "_defect", "_prediction", "_earlier", "_suggested")

_LARGEST_EXACT = 2**53  # integer in JavaScript


def _are_exact_in_a_script(integers: pl.Series) -> bool:
    return bool((integers.cast(pl.Float64).abs() < _LARGEST_EXACT).all())


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class Viewer:
    """A page has one at most. Its galleries open in it."""

    rows: pl.DataFrame  #: the most important first, with the `LINKS`
    samples: Sequence[Sample]
    about_images: pl.DataFrame | None = None  #: further columns, with a row per sample
    name: str  #: of the list, when it is saved
    filters: Sequence[str] = ()  #: the columns that get a drop-down
    caption: Sequence[str] = ()  #: the columns under each picture
    titles: Mapping[str, str] = field(default_factory=dict)
    words: Sequence[str] = ()  #: the columns that hold our own words, such as false_alarm
    lists: Sequence[str] = ("findings",)  #: the columns that hold several values, with spaces between them
    selections: Mapping[str, Selection] = field(default_factory=dict)
    parts: Array | None = None  #: of each sample; by default each is a part
    thresholds: Thresholds | None = None
    earlier: Sequence[Sequence[Region]] = ()  #: by sample, the kept predictions of an older model
    #: What the keys mark: labelled `regions`, which `prepare` can correct, or the labels of whole `images`.
    marking: Literal["regions", "images"] | None = None
    slider: Mapping[str, Any] | None = None  #: see `detection.browsing`; all samples with regions then go in the page
    bits: int = 8
    workers: Workers = None
    #: The same samples, if some hold their pixels and need not be decoded again.
    decoded: Sequence[Sample] | None = None
    extra_work: Mapping[int, Callable[[Array], object]] = field(default_factory=dict)  #: see `embedding.embed`
    pictures: Embedded | None = None  #: if they were drawn already

    @cached_property
    def listed(self) -> pl.DataFrame:
        absent = [pl.lit(None).alias(name) for name in LINKS if name not in self.rows]
        return self.rows.head(MOST_ROWS).with_columns(absent)

    @cached_property
    def spots(self) -> list[Spot]:
        return [self._spot(*links) for links in self.listed.select(LINKS[:4]).rows()]

    def _spot(self, index: int, defect: int | None, prediction: int | None, earlier: int | None) -> Spot:
        sample = self.samples[index]
        if defect is not None:
            return Spot(index, outlines.box(sample.truth[defect], sample))
        if prediction is not None:
            return Spot(index, outlines.box(sample.predictions[prediction], sample))
        if earlier is not None:
            return Spot(index, outlines.box(self.earlier[index][earlier], sample))
        return Spot(index, None)

    @cached_property
    def embedded(self) -> Embedded:
        samples = self.decoded or self.samples
        return self.pictures or embedding.embed(
            samples, self.spots, bits=self.bits, workers=self.workers, extra_work=self.extra_work
        )

    @cached_property
    def _shown(self) -> list[int]:
        """The samples in the page, in the order of the list."""
        indices = self.listed["_sample"].to_list()
        if self.slider:
            indices += [index for index, sample in enumerate(self.samples) if sample.truth or sample.predictions]
        return list(dict.fromkeys(indices))

    @cached_property
    def _true_classes(self) -> list[str]:
        return sorted({region.label for sample in self.samples for region in sample.truth})

    @cached_property
    def _classes(self) -> list[str]:
        predicted = [*(sample.predictions for sample in self.samples), *self.earlier]
        return sorted({region.label for regions in predicted for region in regions}.union(self._true_classes))

    @cached_property
    def _listed_predictions(self) -> dict[int, list[int]]:
        return dict(self.listed.group_by("_sample").agg("_prediction").rows())

    def _photo(self, index: int, tracer: Tracer) -> Photo:
        sample = self.samples[index]
        whole = self.embedded.wholes.get(index) or embedding.Whole("", sample.width, sample.height)
        folder, file = photos.original(sample, self.bits, output.current_job.get().out)
        return Photo(
            sample=index,
            name=sample.name,
            width=whole.width,
            height=whole.height,
            truth=tracer.outlines(sample.truth, sample),
            predictions=tracer.predictions(sample, self._listed_predictions.get(index, ())),
            earlier=tracer.outlines(self.earlier[index], sample) if self.earlier else [],
            source=whole.source,
            overlay=whole.overlay,
            folder=folder,
            file=file,
            checksum=decisions.checksum(sample.truth, sample) if self.marking == "regions" else "",
        )

    def _column(self, cells: pl.Series) -> dict[str, Any]:
        """Text is sent as its distinct `values`, and each row's place among them."""
        name = cells.name
        column = {"name": name, "title": self.titles.get(name), "words": name in self.words, "list": name in self.lists}
        if cells.dtype == pl.Float32:  # with the digits that it has in a table
            return column | {"cells": cells.cast(pl.String).cast(pl.Float64).to_list()}
        if cells.dtype.is_float() or (cells.dtype.is_integer() and _are_exact_in_a_script(cells)):
            return column | {"cells": cells.to_list()}
        text = cells.cast(pl.String)
        values = text.drop_nulls().unique(maintain_order=True)
        return column | {"values": values.to_list(), "cells": text.cast(pl.Enum(values)).to_physical().to_list()}

    def content(self) -> dict[str, Any]:
        tracer = Tracer(self._classes, self.thresholds)
        shown = self.listed.drop(*LINKS, "image", strict=False)
        about_images = [] if self.about_images is None else self.about_images[self._shown].get_columns()
        shown_photos = [self._photo(index, tracer) for index in self._shown]
        return {
            "name": self.name,
            "columns": [self._column(cells) for cells in shown if cells.count() or self.slider],
            "imageColumns": [self._column(cells) for cells in about_images if cells.count()],
            "links": self.listed.select(LINKS).rows(),
            "crops": [self.embedded.crops.get(spot) for spot in self.spots],
            "photos": shown_photos,
            "parts": self._shown if self.parts is None else self.parts[self._shown].tolist(),
            "selections": {
                key: (text, [place for place in places if 0 <= place < MOST_ROWS])
                for key, (text, places) in self.selections.items()
            },
            "classes": self._classes,
            "trueClasses": self._true_classes,
            "filters": list(self.filters),
            "caption": list(self.caption),
            "thresholds": self.thresholds and {"rest": self.thresholds.rest, "own": dict(self.thresholds.by_class)},
            "marking": self.marking,
            "marksFile": decisions.HEADING,
            "labelsId": self._labels_id(shown_photos),
            "slider": self.slider,
        }

    def _labels_id(self, shown: Sequence[Photo]) -> str:
        """The browser keeps marks under this, so they show again in any report on the same images and labels."""
        labels = [(photo.name, photo.checksum) for photo in shown]
        if self.marking == "images" and "label" in self.listed:
            rows = self.listed.select("_sample", "label").rows()
            labels += [(self.samples[index].name, str(label)) for index, label in rows if label is not None]
        return hashlib.sha256(msgspec.json.encode(sorted(labels))).hexdigest()[:16]

    def __html__(self) -> Markup:
        content = msgspec.json.encode(self.content()).decode().replace("<", r"\u003c")
        return page.render("report/viewer.html", viewer=self, content=Markup(content))
