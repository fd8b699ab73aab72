"""The parts of `check`'s report."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import polars as pl

from flawlens.detection.checking.suspects import COLUMNS, LIKELY, RANDOM
from flawlens.imaging import thumbnails
from flawlens.imaging.image_set import ImageSet
from flawlens.imaging.samples import Sample
from flawlens.notes import Account
from flawlens.report.section import Section
from flawlens.words import count, number

if TYPE_CHECKING:
    from flawlens.detection.checking.result import LabelCheck
    from flawlens.report.gallery import Gallery
    from flawlens.report.viewer import Viewer

_IN_TERMINAL = 5
_SHOWN_LEAKS = 6
_LEAK_SIDE = 240


@dataclass(frozen=True)
class CheckSummary(Section):
    template = "detection/check_summary.html"
    anchor = "summary"
    link = "Summary"
    LIKELY = LIKELY

    result: "LabelCheck"

    @property
    def likely(self) -> pl.DataFrame:
        return self.result.suspect_rows.filter(pl.col("score") >= LIKELY)

    @property
    def headline(self) -> str:
        images = count(len(self.result.samples), "image")
        if not any(sample.truth for sample in self.result.samples):
            return f"The {images} have no labels to check"
        if not len(self.likely):
            return f"No label stands out in {images}"
        return (
            f"{count(len(self.likely), 'label')} to look at again, in {self.likely['image'].n_unique():,} of {images}"
        )

    @property
    def reach(self) -> str:
        """What this run could not have found."""
        if not any(sample.truth for sample in self.result.samples):
            return "Give them with --truth, or put the images in a folder for each class."
        if "predictions" in self.result.account.sides:
            return "A model that was trained on these labels repeats their errors, so it hides them."
        if self.result.whole_images:
            return "Without --predictions, a wrong class is found only where a copy of the image has another."
        return "Without --predictions, most missing, misnamed and misplaced labels cannot be found."

    def summary(self) -> dict[str, Any]:
        result = self.result
        suspects = {"listed": len(result.suspect_rows), "likely": len(self.likely), "kinds": result.counts}
        return {"command": "check", "images": len(result.samples), "suspects": suspects}

    def tables(self) -> dict[str, pl.DataFrame]:
        return {"suspects.csv": self.result.suspects}

    def lines(self) -> Iterator[str]:
        yield f"\n{self.headline}"
        for kind, size in self.result.counts.items():
            yield f"  {size:,} {kind.replace('_', ' ')}: {self.result.questions[kind]}"
        yield f"  {self.reach}"
        if len(self.likely):
            yield "\nThe likeliest"
        for row in self.likely.head(_IN_TERMINAL).iter_rows(named=True):
            place = "" if row["x"] is None else f" at {number(round(row['x']))}, {number(round(row['y']))}"
            label = f", labelled {row['label']}" if row["label"] else ""
            yield f"  {row['image']}{place}{label}. {row['why']}"


@dataclass(frozen=True)
class LeakSection(Section):
    template = "detection/check_leaks.html"
    anchor = "leaks"
    link = "Leaks"

    result: "LabelCheck"

    @property
    def shown(self) -> bool:
        return bool(len(self.result.leaks))

    @property
    def text(self) -> str:
        search = self.result.leak_search
        if search is None:
            return "Not sought: it takes a train split and another, or the training images with --train."
        return search.text if search.compared else f"{search.text} Without the images, only names were compared."

    def summary(self) -> dict[str, Any]:
        search = self.result.leak_search
        return {"leaks": search and search.to_dict()}

    def tables(self) -> dict[str, pl.DataFrame]:
        return {"leaks.csv": self.result.leaks}

    def lines(self) -> Iterator[str]:
        yield "\nLeaks"
        yield f"  {self.text}"
        for image, other, how in self.result.leaks.head(_IN_TERMINAL).select("image", "other", "how").rows():
            yield f"  {image} and {other}: {how}"

    @cached_property
    def galleries(self) -> "dict[str, Gallery]":
        from flawlens.report.gallery import Gallery, Picture, Tile

        search = self.result.leak_search
        if search is None or not search.compared:
            return {}
        rows = search.table.gather_every(max(1, len(search.table) // _SHOWN_LEAKS)).head(_SHOWN_LEAKS)
        tested = self._pictures(search.sides.held_out, rows["image"])
        trained = self._pictures(search.sides.training, rows["other"])
        tiles = [
            Tile(pictures=[Picture(tested[image]), Picture(trained[other])], title=how, details=[image, other])
            for image, other, how in rows.select("image", "other", "how").rows()
            if image in tested and other in trained
        ]
        return {"leaks": Gallery(tiles)}

    def _pictures(self, samples: list[Sample], names: pl.Series) -> dict[str, str]:
        images = ImageSet(samples, Account(), self.result.workers)
        return images.revisit(
            lambda _, pixels: thumbnails.inline(pixels, _LEAK_SIDE), names.to_list(), "Drawing pictures"
        )


@dataclass(frozen=True)
class Review(Section):
    template = "detection/check_review.html"
    anchor = "review"
    link = "Review"
    on_paper = False

    result: "LabelCheck"

    @property
    def random(self) -> int:
        return int((self.result.review_rows["kind"] == RANDOM).sum())

    @cached_property
    def viewer(self) -> "Viewer":
        from flawlens.report.viewer import Viewer

        result = self.result
        rows = result.review_rows.select(*COLUMNS, "_sample", "_defect", "_prediction", _suggested="suggested")
        return Viewer(
            rows=rows,
            samples=result.samples,
            name="suspects",
            filters=["kind", "label", "suggested"],
            caption=["kind", "label", "suggested", "score"],
            titles={"suggested": "Should be"},
            words=["kind"],
            thresholds=result.thresholds,
            marking="images" if result.whole_images else "regions",
            bits=result.bits,
            workers=result.workers,
        )
