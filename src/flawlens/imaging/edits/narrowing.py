"""A defect's own pixels. A box holds surface too, which an edit must leave alone."""

from collections.abc import Sequence

import cv2
import numpy as np

from flawlens.imaging import masks
from flawlens.imaging.edits import patterns, surface
from flawlens.imaging.edits.windows import Mark, Window, blurred, dilated
from flawlens.imaging.masks import Patch
from flawlens.runtime.arrays import Array

_GRAIN = 0.8  # sigma in pixels of what is taken for noise
_SOFT_EDGE = 0.7  # of Otsu's level, which alone would cut off a defect's fainter parts
_LEAST_PART = 0.3  # of the weight of the main piece, for another piece to belong to the defect
_PATTERN_RIM = 2  # pixels round a box that show the pattern
_CLEARLY = 4  # times fewer pixels of the rim must be wrong, for a box to be taken as tight


def narrowed(pixels: Array, box: Patch, others: Sequence[Mark], two_level: bool) -> Patch:
    """The pixels of a box that stand out from the surface; all of them if none does."""
    if two_level:
        window = Window(*box.edges).grown(_PATTERN_RIM, pixels)
        own = _off_the_pattern(patterns.white(window.values(pixels)), _depth(box, window))
    else:
        window = Window(*box.edges).grown(surface.FRINGE + surface.RIM, pixels)
        own = _off_the_surface(pixels, window, box, others)
    return masks.crop(own, window.left, window.top) if own.any() else box


def _depth(box: Patch, window: Window) -> Array:
    """How deep in the box each pixel of the window lies: 0 outside, and 1 at the centre."""
    height, width = box.mask.shape
    down = np.abs(np.arange(window.top, window.bottom) + 0.5 - box.y - height / 2) / (height / 2)
    across = np.abs(np.arange(window.left, window.right) + 0.5 - box.x - width / 2) / (width / 2)
    return np.asarray((1 - np.maximum.outer(down, across)).clip(0))


def _off_the_surface(pixels: Array, window: Window, box: Patch, others: Sequence[Mark]) -> Array:
    inside = window.mask([box])
    rim = ~dilated(inside, 1) & ~window.mask(others)
    if not rim.any():
        return inside
    values = window.values(pixels)
    difference = values - surface.smoothly_filled(values, rim)
    smooth = np.abs(blurred(difference, _GRAIN)).max(axis=2)
    level, _ = cv2.threshold(smooth[inside].astype(np.uint8), 0, 1, cv2.THRESH_OTSU)
    stands_out = inside & (smooth > _SOFT_EDGE * level)
    smeared = dilated(~stands_out, 1) & (np.abs(difference).max(axis=2) <= _SOFT_EDGE * level)  # onto the surface
    return _main_pieces(stands_out & ~smeared, _depth(box, window))


def _off_the_pattern(is_white: Array, depth: Array) -> Array:
    """A defect is all black or all white. What is off near the box's edge is more likely a bend in the pattern."""
    inside = depth > 0
    off = inside & (is_white != _pattern(is_white, depth))
    weights = depth**3
    candidates = [_main_pieces(off & level, weights) for level in (is_white, ~is_white)]
    return max(candidates, key=lambda candidate: float(weights[candidate].sum()))


def _pattern(is_white: Array, depth: Array) -> Array:
    """A loose box shows the pattern itself. A tight one is mostly defect, so that only its rim does."""
    rim = depth == 0
    loose = patterns.straightened(is_white, 1 - depth)
    tight = patterns.straightened(is_white, np.where(rim, 1, 1e-3))
    if _CLEARLY * np.sum(rim & (tight != is_white)) < np.sum(rim & (loose != is_white)):
        return tight
    return loose


def _main_pieces(mask: Array, weights: Array) -> Array:
    _, pieces = cv2.connectedComponents(mask.view(np.uint8))
    totals = np.bincount(pieces.ravel(), (weights * mask).ravel())
    return np.asarray(mask & (totals >= _LEAST_PART * totals.max())[pieces])
