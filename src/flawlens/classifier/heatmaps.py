"""Heatmaps as pictures, and the paper's plot of score against red ratio."""

from collections.abc import Collection

import cv2
import numpy as np
import polars as pl

from flawlens.classifier.attention import laid_over
from flawlens.imaging import thumbnails
from flawlens.models.preprocessing import Recipe
from flawlens.report import svg
from flawlens.runtime.arrays import Array

SIDE = 224

_MOST_POINTS = 3000


def coloured(heat: Array) -> Array:
    """The jet colour map, in which the red ratio is the share that looks red."""
    return cv2.applyColorMap(cv2.convertScaleAbs(heat, alpha=255), cv2.COLORMAP_JET)


def draw(pixels: Array, heatmap: Array, recipe: Recipe, mask: Array | None, longest: int) -> Array:
    """The image under its heatmap, with the true area outlined in white."""
    small = thumbnails.shrink(pixels, longest)
    size = small.shape[1], small.shape[0]
    heat = coloured(laid_over(heatmap, recipe, pixels.shape[1], pixels.shape[0], size))
    drawn = cv2.addWeighted(small if small.ndim == 3 else cv2.cvtColor(small, cv2.COLOR_GRAY2BGR), 0.6, heat, 0.4, 0)
    if mask is not None:
        grown = cv2.dilate(cv2.resize(mask, size, interpolation=cv2.INTER_AREA), np.ones((3, 3), np.uint8))
        cv2.drawContours(drawn, cv2.findContours(grown, cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)[0], -1, (255, 255, 255))
    return drawn


def scatter(table: pl.DataFrame, classes: tuple[str, ...], good: int | None, pictured: Collection[str]) -> svg.Chart:
    """A point per image, coloured by its label if it has one. Of very many, the pictured ones and a sample."""
    score, title = pl.max_horizontal(pl.col(f"score_{name}") for name in classes), "Score of the predicted class"
    kind = "label" if "label" in table else "predicted_label"
    hot = pl.col(kind) != pl.col("predicted_label")
    if good is not None:
        score, title = 1 - pl.col(f"score_{classes[good]}"), f"Score of not being {classes[good]}"
        hot = pl.col(kind) != pl.lit(classes[good])
    shown = pl.col("image").is_in(list(pictured)) | (pl.int_range(pl.len()) % (len(table) // _MOST_POINTS + 1) == 0)
    rows = table.filter(shown).select("image", score.alias("score"), "red_ratio", hot.alias("hot")).rows()
    plot = svg.Plot((0, 1), (0, max(10, *table["red_ratio"])), height=330)
    kinds = {True: "hot point", False: "dark point", None: "cool point"}
    dots = (
        svg.dot(plot.x(x), plot.y(y), kinds[bad], 3, name, name if name in pictured else None)
        for name, x, y, bad in rows
    )
    return plot.draw(title, "Red ratio (%)", dots)


def mean(heat: Array, recipe: Recipe) -> str:
    """A class's mean heatmap, in the shape of the model's input."""
    return thumbnails.inline(coloured(cv2.resize(heat, (recipe.width, recipe.height))), SIDE)
