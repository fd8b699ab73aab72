"""The report's heatmaps: the worst images, each class's mean, and the paper's plot of score against red ratio."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import cv2
import numpy as np
import polars as pl

from flawlens.classifier import image_table, overlays
from flawlens.classifier.confusion import ConfusionMatrix
from flawlens.classifier.image_table import ImageOutcome
from flawlens.classifier.pictures import SIDE, ReportPictures
from flawlens.imaging import thumbnails
from flawlens.report.section import Section
from flawlens.words import count

if TYPE_CHECKING:
    from flawlens.classifier.audit_result import Audit
    from flawlens.report.gallery import Gallery
    from flawlens.report.svg import Chart

_MOST_POINTS = 3000
_WORST_POINTS = 400
_SCORE_MARKS = (0.001, 0.01, 0.1, 0.5, 0.9, 0.99, 0.999)
_SUREST = 0.9999  # a surer score lies at the axis's end
_MOST_MEANS = 12
_MOST_CLASSES_IN_MATRIX = 45  # across a printed page
_LEAST_TOP_OF_AXIS = 1  # percent of red
_MISTAKES = {
    ImageOutcome.ESCAPE: ("escape", "escapes"),
    ImageOutcome.FALSE_REJECT: ("false reject", "false rejects"),
    ImageOutcome.WRONG_CLASS: ("wrong class", "wrong classes"),
}
_POINT_STYLES = {True: "hot", False: "dark", None: "cool"}


@dataclass(frozen=True, kw_only=True)
class Heatmaps(Section):
    template = "classifier/heatmaps.html"
    anchor = "heatmaps"
    link = "Heatmaps"

    audit: "Audit"
    pictures: ReportPictures
    of_test: bool  #: the images are those of --test

    def summary(self) -> dict[str, Any]:
        confusion = self.audit.confusion
        return {
            "empty_heatmaps": int((self.audit.images["red_ratio"] == 0).sum()),
            "confusion": confusion and confusion.decided,
            "sent_to_a_person": confusion and confusion.sent,
        }

    @property
    def order(self) -> str:
        """The order of the worst images, in words."""
        if self.audit.rates:
            missing = "whose heat misses the true area (outlined in white), and those " if self.audit.attention else ""
            return (
                "Wrong verdicts come first, the most confident leading; "
                f"then right ones, or ones sent to a person, {missing}that were least certain."
            )
        if self.audit.card.good is None:
            return "The least certain lead."
        return "Images that did not pass come first, and among each kind the least certain lead."

    @property
    def mistakes(self) -> dict[str, str]:
        """Each kind of wrong verdict that there is, counted in words."""
        outcomes = self.audit.images["outcome"].to_list() if self.audit.rates else []
        totals = {outcome: outcomes.count(outcome) for outcome in _MISTAKES}
        return {outcome.value: count(total, *_MISTAKES[outcome]) for outcome, total in totals.items() if total}

    @property
    def legend(self) -> dict[str, str]:
        """What the points of each colour are."""
        good = self.audit.card.good_name
        if good is not None:
            verb = "labelled" if self.audit.rates else "predicted"
            return {"hot": f"{verb} bad", "dark": f"{verb} {good}."}
        return {"hot": "wrong", "dark": "right."} if self.audit.rates else {}

    @property
    def matrix(self) -> ConfusionMatrix | None:
        return self.audit.confusion if len(self.audit.card.classes) <= _MOST_CLASSES_IN_MATRIX else None

    @cached_property
    def galleries(self) -> "dict[str, Gallery]":
        return {"worst": self.pictures.worst(), "mean heatmaps": self._mean_heatmaps()}

    @cached_property
    def charts(self) -> "dict[str, Chart]":
        return {"score against red ratio": self._scatter()}

    def _mean_heatmaps(self) -> "Gallery":
        from flawlens.report.gallery import Gallery, Picture, Tile

        recipe = self.audit.card.recipe
        tiles = []
        by_class = dict(self.audit.images.group_by("predicted_label").agg("image").rows())
        for name in [name for name in self.audit.card.classes if name in by_class][:_MOST_MEANS]:
            heat = np.mean([self.audit.kept_heat[image] for image in by_class[name]], axis=0).round().astype(np.uint8)
            pixels = overlays.coloured(cv2.resize(heat, (recipe.width, recipe.height)))
            tiles.append(Tile(pictures=[Picture(thumbnails.inline(pixels, SIDE))], title=name))
        return Gallery(tiles, "Mean heatmap of each predicted class", columns=4)

    def _scatter(self) -> "Chart":
        """A point per image, coloured by its label if it has one. Of very many, the worst ones and a sample."""
        from flawlens.report import svg

        table = self.audit.images
        good = self.audit.card.good_name
        shown_class = pl.col("label" if self.audit.rates else "predicted_label")
        if good is None:
            title = "Score of the predicted class"
            score = image_table.top_score(self.audit.card)
            hot = shown_class != pl.col("predicted_label")
        else:
            title = f"Score of not being {good}"
            score = 1 - pl.col(f"score_{good}")
            hot = shown_class != pl.lit(good)
        listed = self.pictures.viewer.listed["image"]
        sampled = pl.int_range(pl.len()) % (len(table) // _MOST_POINTS + 1) == 0
        shown = table.filter(pl.col("image").is_in(listed.head(_WORST_POINTS).implode()) | sampled)
        points = shown.select("image", score.alias("score"), "red_ratio", hot.alias("hot"))
        rarer_last = points.sort(pl.len().over("hot"), descending=True, maintain_order=True)  # so that none is hidden
        pictured = set(listed)

        plot = svg.Plot((_log_odds(0), _log_odds(1)), (0, max(_LEAST_TOP_OF_AXIS, *table["red_ratio"])), height=330)
        dots = []
        for name, x, y, is_hot in rarer_last.rows():
            picture = name if name in pictured else None
            dots.append(
                svg.dot(plot.x(_log_odds(x)), plot.y(y), _POINT_STYLES[is_hot], radius=3, title=name, picture=picture)
            )
        translucent = ['<g fill-opacity="0.6">', *dots, "</g>"]  # so that crowded places show
        return plot.draw(
            title, "Red ratio (%)", translucent, [(_log_odds(score), f"{score:g}") for score in _SCORE_MARKS]
        )


def _log_odds(score: float) -> float:
    """On this scale the scores near 0 and 1, which are most of them, do not hide one another."""
    within = min(max(score, 1 - _SUREST), _SUREST)
    return math.log(within / (1 - within))
