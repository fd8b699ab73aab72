"""Heatmaps laid over their images."""

import cv2
import numpy as np

from flawlens.imaging import thumbnails
from flawlens.models.preprocessing import Recipe
from flawlens.runtime.arrays import Array

_OPACITY = 0.4  # of the heatmap
_WHITE = (255, 255, 255)
_JET = cv2.applyColorMap(np.arange(256, dtype=np.uint8), cv2.COLORMAP_JET)


def laid_over(heatmap: Array, recipe: Recipe, image_size: tuple[int, int], shown_size: tuple[int, int]) -> Array:
    """The heat at each pixel of an image that is shown at another width and height. What was cropped has none."""
    if recipe.resize == "stretch":
        return cv2.resize(heatmap, shown_size, interpolation=cv2.INTER_LINEAR)
    left, top, width, height = recipe.window(*image_size)
    scale_x, scale_y = np.divide(shown_size, image_size)
    zoom_x = scale_x * width / heatmap.shape[1]
    zoom_y = scale_y * height / heatmap.shape[0]
    # The second terms align the pixels' centres.
    shift_x = scale_x * left + (zoom_x - 1) / 2
    shift_y = scale_y * top + (zoom_y - 1) / 2
    return cv2.warpAffine(heatmap, np.array([[zoom_x, 0, shift_x], [0, zoom_y, shift_y]]), shown_size)


def in_bytes(heatmap: Array) -> Array:
    return cv2.convertScaleAbs(heatmap, alpha=255)


def coloured(heat: Array) -> Array:
    """Bytes in the jet colour map, in which the red ratio is the share that looks red."""
    return cv2.LUT(cv2.cvtColor(heat, cv2.COLOR_GRAY2BGR), _JET)


def draw(pixels: Array, heatmap: Array, recipe: Recipe, mask: Array | None, longest: int) -> Array:
    """The image under its heatmap of bytes, with the true area outlined in white."""
    small = thumbnails.shrink(pixels, longest)
    if small.ndim == 2:
        small = cv2.cvtColor(small, cv2.COLOR_GRAY2BGR)
    heat = coloured(laid_over(heatmap, recipe, _size(pixels), _size(small)))
    drawn = cv2.addWeighted(small, 1 - _OPACITY, heat, _OPACITY, 0)
    if mask is not None:
        small_mask = cv2.resize(mask, _size(small), interpolation=cv2.INTER_AREA)
        grown = cv2.dilate(small_mask, np.ones((3, 3), np.uint8))  # so that the line does not cover the defect
        outlines, _ = cv2.findContours(grown, cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)
        cv2.drawContours(drawn, outlines, -1, _WHITE)
    return drawn


def _size(pixels: Array) -> tuple[int, int]:
    height, width = pixels.shape[:2]
    return width, height
