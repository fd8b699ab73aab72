"""What else a file's boxes may have meant: each cause in words, and the predicted boxes once it is corrected."""

from collections.abc import Iterator
from itertools import permutations
from typing import TypeAlias

import numpy as np

from flawlens.labels.mismatch.boxes import Boxes, centres
from flawlens.labels.shapes import centred_boxes
from flawlens.runtime.arrays import Array

Corrections: TypeAlias = Iterator[tuple[str, Array]]

_USUAL_CROP = 224 / 256
_SWAPPED = [1, 0, 3, 2]


def conventions(boxes: Boxes) -> Corrections:
    """Other ways to write a box. The commonest come first, and none is fitted to the data."""
    read = boxes.predicted
    frames = boxes.predicted_frames
    yield "shares (0-1) of the image's size", read * frames
    yield "percentages of the image's size", read * frames / 100
    yield "two corners", _from_corners(read)
    yield "two corners, as shares (0-1)", _from_corners(read) * frames
    yield "a centre and a size", centred_boxes(read)
    yield "a centre and a size, as shares (0-1)", centred_boxes(read) * frames
    yield "a corner and a size, where two corners are expected", _as_corners(read)
    yield "a corner, where a centre is expected", np.hstack([centres(read), read[:, 2:]])
    yield "swapped, y before x", read[:, _SWAPPED]
    yield "swapped, y before x, as shares", (read / frames)[:, _SWAPPED] * frames
    yield "counted from the bottom", _mirrored(read, frames, [1])
    yield "counted from the right", _mirrored(read, frames, [0])
    yield "counted from the bottom right", _mirrored(read, frames, [0, 1])
    for order in map(list, permutations(range(4))):
        cause = f"in another order ({', '.join(str(place + 1) for place in order)} of the four numbers)"
        yield cause, read[:, order]
        yield f"two corners, {cause}", _from_corners(read[:, order])
        yield cause, _from_corners(_as_corners(read)[:, order])
        yield cause, centred_boxes((np.hstack([centres(read), read[:, 2:]]) / frames)[:, order]) * frames


def scalings(boxes: Boxes) -> Corrections:
    """Scales and origins that are fitted to where each image's boxes lie on average. Every image has both kinds."""
    read = boxes.predicted
    frames = boxes.predicted_frames
    predicted = _mean_centres(read, boxes.predicted_image)
    true = _mean_centres(boxes.true, boxes.true_image)
    ratios = np.tile(predicted.clip(1e-6) / true.clip(1e-6), 2)
    factor = np.median(ratios, axis=0)
    yield f"at another scale ({factor[0]:.3g} times across, {factor[1]:.3g} down)", read / factor
    size = np.median(ratios * boxes.frames, axis=0)
    yield f"at another scale (for images resized to about {size[0]:.0f} x {size[1]:.0f})", read / size * frames
    long_side = frames.max(axis=1, keepdims=True)
    yield f"at another scale (for images whose long side is about {size.max():.0f})", read / size.max() * long_side
    across, down = np.median(predicted - true, axis=0)
    yield f"from another origin ({across:+.0f} px across, {down:+.0f} down)", read - [across, down, 0, 0]


def resizings(boxes: Boxes) -> Corrections:
    """What a map may show, if not its whole image stretched."""
    frames = boxes.predicted_frames
    inner_square = frames.min(axis=1, keepdims=True) / frames
    outer_square = frames.max(axis=1, keepdims=True) / frames

    def centred(shown: Array | float) -> Array:
        margin = (1 - shown) * frames / 2 * [1, 1, 0, 0]
        return np.asarray(boxes.predicted * shown + margin)

    yield "a crop from the middle of each image", centred(_USUAL_CROP)
    yield "a square from the middle of each image", centred(inner_square)
    yield "a smaller square from the middle of each image", centred(_USUAL_CROP * inner_square)
    yield "each image padded to a square", centred(outer_square)
    yield "each image padded below or on the right", boxes.predicted * outer_square


def _from_corners(numbers: Array) -> Array:
    return np.hstack([numbers[:, :2], numbers[:, 2:] - numbers[:, :2]])


def _as_corners(boxes: Array) -> Array:
    return np.hstack([boxes[:, :2], boxes[:, :2] + boxes[:, 2:]])


def _mirrored(boxes: Array, frames: Array, axes: list[int]) -> Array:
    moved = boxes.copy()
    moved[:, axes] = (frames[:, :2] - boxes[:, :2] - boxes[:, 2:])[:, axes]
    return moved


def _mean_centres(boxes: Array, image: Array) -> Array:
    return np.column_stack([np.bincount(image, axis) / np.bincount(image) for axis in centres(boxes).T])
