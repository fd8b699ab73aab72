"""How much a prediction is like those that find a label, and how little like the model's usual false alarms.

Confidence alone ranks badly: a model is sure of the same harmless feature on part after part, while a label that was
forgotten is alone in its image and looks like the labelled defects.
"""

from collections.abc import Iterable

import cv2
import numpy as np

from flawlens.imaging.lookalikes import unit_length
from flawlens.imaging.samples import Box
from flawlens.runtime.arrays import Array

SIDE = 12  #: of a prediction's picture

_SMALLEST_CROP = 8
_NEIGHBOURS = 2
_MOST_HITS = 500  # that serve as examples
_MOST_OTHERS = 1500  # more, since each harmless feature needs its own
_FEWEST_EXAMPLES = 20
_BATCH = 256
_RIDGE = 1.0
_FORGOTTEN = 0.05  # the share of defects that one may expect to have no label
_ORDINARY = 0.08  # a prediction that outranks this share of those on labels is half believed


def pictures(grey: Array, boxes: Iterable[Box]) -> Array:
    """A row for each box: a small square around it, without its brightness and contrast."""
    rows = np.array([_square(grey, box) for box in boxes], dtype=np.float32).reshape(-1, SIDE**2)
    return unit_length(rows - rows.mean(axis=1, keepdims=True)).astype(np.float16)


def _square(grey: Array, box: Box) -> Array:
    x, y, width, height = box
    side = int(min(max(width, height, _SMALLEST_CROP), max(grey.shape)))
    square = cv2.getRectSubPix(grey, (side, side), (x + width / 2, y + height / 2))
    return cv2.resize(square, (SIDE, SIDE), interpolation=cv2.INTER_AREA)


def resemblance(pictures: Array, image: Array, hit: Array) -> Array:
    """How much nearer each picture is to those of hits than to the others, in other images and however it is turned."""
    if min(hit.sum(), (~hit).sum()) < _FEWEST_EXAMPLES:
        return np.zeros(len(hit))
    rng = np.random.default_rng(0)
    to_hits = _distance(pictures, image, rng.permutation(np.flatnonzero(hit))[:_MOST_HITS])
    to_others = _distance(pictures, image, rng.permutation(np.flatnonzero(~hit))[:_MOST_OTHERS])
    return np.asarray(np.log((to_others + 0.01) / (to_hits + 0.01)))


def _distance(pictures: Array, image: Array, examples: Array) -> Array:
    squares = pictures[examples].astype(np.float32).reshape(-1, SIDE, SIDE)
    turned = [np.rot90(side, turns, (1, 2)) for side in (squares, squares[:, ::-1]) for turns in range(4)]
    views = [view.reshape(len(examples), -1).T for view in turned]
    distances = []
    for start in range(0, len(pictures), _BATCH):
        batch = pictures[start : start + _BATCH].astype(np.float32)
        likeness = np.full((len(batch), len(examples)), -1, dtype=np.float32)
        for view in views:
            np.maximum(likeness, batch @ view, out=likeness)
        likeness[image[start : start + _BATCH, None] == image[examples]] = 0
        distances.append(1 - np.partition(likeness, -_NEIGHBOURS)[:, -_NEIGHBOURS:].mean(axis=1))
    return np.concatenate(distances).clip(0)


def of(belief: Array, signs: Array, hit: Array) -> Array:
    """From 0 to 1 for each prediction. `signs` has columns that rise with the chance of a hit, beside its `belief`."""
    if not hit.any():
        return np.zeros(len(hit))
    start = np.log((belief + 0.005) / (1.005 - belief))
    columns = np.column_stack([np.ones(len(hit)), start, signs])
    weights = np.zeros(columns.shape[1])
    for _ in range(8):  # a logistic regression by Newton's method, drawn toward the belief alone
        chance = 1 / (1 + np.exp(-(start + columns @ weights).clip(-30, 30)))
        curvature = (columns.T * chance * (1 - chance)) @ columns + _RIDGE * np.eye(len(weights))
        weights += np.linalg.solve(curvature, columns.T @ (hit - chance) - _RIDGE * weights)
    of_hits = np.sort(chance[hit])
    outranked = (np.searchsorted(of_hits, chance, "right") + 1) / (len(of_hits) + 1)
    like_a_hit = chance * (1 + _ORDINARY) * outranked / (outranked + _ORDINARY)
    # Of a model that hardly ever gives a false alarm, even the weakest prediction counts.
    return np.asarray(np.maximum(like_a_hit, _FORGOTTEN * chance / (_FORGOTTEN * chance + 1 - chance)))
