"""Black and white images, whose surface is a pattern. Close up it is mostly straight, as a board's tracks are."""

import numpy as np

from flawlens.imaging.edits.windows import distance_to
from flawlens.runtime.arrays import Array

_FRAYED = 32  # grey levels by which JPEG moves a pixel near an edge
_PURE = 2  # and most pixels
_GREY_SHARE = 0.1  # of the rarer level's pixels, that may be neither black nor white
_SAMPLED_SIDE = 64
_NEAR = 4  # pixels from a hole over which the pattern loses most of its say


def is_two_level(pixels: Array) -> bool:
    """Whether an image is thresholded to black and white, even if JPEG has since frayed it."""
    step = max(min(pixels.shape[:2]) // _SAMPLED_SIDE, 1)
    sampled = pixels[::step, ::step]
    black = sampled[sampled <= _FRAYED]
    light = sampled[sampled >= 255 - _FRAYED]
    rarer = min(black.size, light.size)
    # A dark field with bright defects has few grey pixels too, but not beside its few white ones.
    if not rarer or sampled.size - black.size - light.size > _GREY_SHARE * rarer:
        return False
    return bool(np.median(black) <= _PURE and np.median(light) >= 255 - _PURE)


def white(values: Array) -> Array:
    return np.asarray(values[..., 0] > 127)


def straightened(is_white: Array, weights: Array) -> Array:
    """The pattern as rows, columns or diagonals, whichever fits best: each line takes the level that weighs most."""
    rows, columns = np.indices(is_white.shape)
    votes = np.where(is_white, weights, -weights).ravel()
    directions = rows, columns, rows + columns, rows + np.fliplr(columns)
    fits = [(np.bincount(line.ravel(), votes) > 0)[line] for line in directions]
    return np.asarray(min(fits, key=lambda fit: float(weights[fit != is_white].sum())))


def behind(values: Array, hole: Array) -> Array:
    """The values with the pattern beside the hole carried through it."""
    nearness = np.exp(-distance_to(hole) / _NEAR)
    pattern = straightened(white(values), np.where(hole, 0, nearness))
    return np.where(hole[..., None], np.float32(255) * pattern[..., None], values)
