"""Black and white images, whose surface is a pattern. Close up it is mostly straight, as a board's tracks are."""

import numpy as np

from flawlens.imaging.edits.windows import distance_to
from flawlens.runtime.arrays import Array

_BLACK = 32
_WHITE = 224
_TWO_LEVEL_SHARE = 0.98
_SAMPLED_SIDE = 64
_NEAR = 4  # pixels from a hole over which the pattern loses most of its say


def is_two_level(pixels: Array) -> bool:
    """Whether an image is thresholded to black and white, even if JPEG has since frayed it."""
    step = max(min(pixels.shape[:2]) // _SAMPLED_SIDE, 1)
    sampled = pixels[::step, ::step]
    clipped = np.count_nonzero(sampled <= _BLACK) + np.count_nonzero(sampled >= _WHITE)
    return bool(clipped >= _TWO_LEVEL_SHARE * sampled.size and sampled.min() <= _BLACK and sampled.max() >= _WHITE)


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
