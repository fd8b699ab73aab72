"""Drawn frames of nothing in particular, which show the guard what is common to any picture."""

from collections.abc import Iterator

import cv2
import numpy as np

from flawlens.runtime.arrays import Array

COUNT = 64

_EMPTY = 0.25  # the share with no shapes
_MOST_SHAPES = 300
_FRACTION_BITS = 4  # of a corner's place


def frames(width: int, height: int) -> Iterator[Array]:
    """Always the same ones. Shapes of all sizes that cover one another are a known model of natural images."""
    rng = np.random.default_rng(0)
    for number in range(COUNT):
        level = rng.uniform(40, 210)
        pixels = np.full((height, width, 3), level, np.uint8)
        if number >= _EMPTY * COUNT:
            _scatter_shapes(pixels, level, rng, coloured=number % 2 == 0)
        yield np.asarray(pixels + _mottle(width, height, rng)[..., None]).clip(0, 255).astype(np.uint8)


def _scatter_shapes(pixels: Array, level: float, rng: np.random.Generator, *, coloured: bool) -> None:
    size = np.array(pixels.shape[1::-1])
    count = 3 + int(_MOST_SHAPES ** rng.random())
    tints = rng.normal(0, 0.6 if coloured else 0, (count, 3))
    colours = level + rng.uniform(5, 100) * (rng.normal(size=(count, 1)) + tints)
    centres = size * rng.random((count, 2))
    lengths = size.max() * 30 ** -rng.random(count)
    sides = np.column_stack([lengths, lengths * rng.random(count)])
    boxes = zip(centres.tolist(), sides.tolist(), rng.uniform(0, 180, count), strict=True)
    for number, (box, colour) in enumerate(zip(boxes, colours.tolist(), strict=True)):
        if number % 2:
            cv2.ellipse(pixels, box, colour, cv2.FILLED, cv2.LINE_AA)
        else:
            corners = (cv2.boxPoints(box) * 2**_FRACTION_BITS).astype(np.int32)
            cv2.fillConvexPoly(pixels, corners, colour, cv2.LINE_AA, _FRACTION_BITS)


def _mottle(width: int, height: int, rng: np.random.Generator) -> Array:
    """Noise at every scale, from shading to grain, each of a strength of its own."""
    noise = np.zeros((height, width), np.float32)
    for cells in np.geomspace(2, max(width, height), 7).astype(int):
        strength = 20 * rng.random() ** 2 * (2 / cells) ** 0.3
        coarse = strength * rng.standard_normal((cells, cells), np.float32)
        noise += cv2.resize(coarse.astype(np.float32), (width, height), interpolation=cv2.INTER_CUBIC)
    return noise
