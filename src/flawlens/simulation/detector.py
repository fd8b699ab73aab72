"""A classic inspection: subtract the paint's usual colour, threshold, and name each blob by simple rules."""

from typing import NamedTuple

import cv2
import numpy as np

from flawlens.imaging import masks
from flawlens.imaging.samples import Region
from flawlens.runtime.arrays import Array
from flawlens.simulation.parts import HEIGHT, WIDTH, plate

_THRESHOLD = 13  # colour distance from the surrounding paint
_FEWEST_PIXELS = 10
_STRIDE = 6  # between the pixels to which the paint's colour is fitted
_SCRATCH_ELONGATION = 3  # length squared over area
_RUST_REDNESS = 22
_EVEN_ODDS = 120  # the summed excess over the threshold at which a blob's confidence is 0.5

_AREA = plate(inset=9) == 1  # the fixed window that is inspected, clear of the edges
_Y, _X = np.mgrid[-1 : 1 : HEIGHT * 1j, -1 : 1 : WIDTH * 1j].astype(np.float32)
_TERMS = np.dstack([np.ones_like(_X), _X, _Y, _X * _X, _Y * _Y])


class Blob(NamedTuple):
    kind: str
    mask: Array
    confidence: float


def detect(pixels: Array) -> list[Blob]:
    """The blobs on the plate. It sees the picture and nothing else."""
    smooth = cv2.GaussianBlur(pixels, (0, 0), 0.8)
    difference = smooth - _usual_colour(smooth)
    distance = np.sqrt(cv2.transform(difference**2, np.ones((1, 3))) / 2) * _AREA
    marked = cv2.morphologyEx((distance > _THRESHOLD).view(np.uint8), cv2.MORPH_CLOSE, np.ones((3, 3), np.uint8))
    total, numbers, statistics, _ = cv2.connectedComponentsWithStats(marked)
    blobs = []
    for number in range(1, total):
        if statistics[number, cv2.CC_STAT_AREA] < _FEWEST_PIXELS:
            continue
        mask = numbers == number
        excess = float((distance[mask] - _THRESHOLD).clip(0).sum())
        confidence = round(excess / (excess + _EVEN_ODDS), 4)
        blobs.append(Blob(_kind(mask, difference), mask.view(np.uint8), confidence))
    return blobs


def regions(pixels: Array) -> list[Region]:
    """The same as a `Model`."""
    return [Region(blob.kind, None, masks.encode(masks.crop(blob.mask)), blob.confidence) for blob in detect(pixels)]


def _usual_colour(pixels: Array) -> Array:
    """A smooth surface, which follows the lamp and ignores what is small."""
    rows, columns = np.nonzero(_AREA[::_STRIDE, ::_STRIDE])
    sampled = _STRIDE * rows, _STRIDE * columns
    weights, *_ = np.linalg.lstsq(_TERMS[sampled], pixels[sampled], rcond=None)
    return np.asarray(_TERMS @ weights.astype(np.float32))


def _kind(mask: Array, difference: Array) -> str:
    blue, _, red = difference[mask].mean(axis=0)
    if blue <= 0:
        return "rust" if red > _RUST_REDNESS else "oil"
    _, sides, _ = cv2.minAreaRect(cv2.findNonZero(mask.view(np.uint8)))
    return "scratch" if max(sides) ** 2 > _SCRATCH_ELONGATION * np.count_nonzero(mask) else "chip"
