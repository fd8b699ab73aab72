"""A classic inspection: subtract the paint's usual colour, threshold, and name each blob by simple rules."""

import cv2
import numpy as np

from flawlens.runtime.arrays import Array
from flawlens.simulation.parts import HEIGHT, WIDTH, plate

_THRESHOLD = 13  # colour distance from the surrounding paint
_FEWEST_PIXELS = 10

_AREA = plate(inset=9) == 1  # the fixed window that is inspected, clear of the edges
_Y, _X = np.mgrid[-1 : 1 : HEIGHT * 1j, -1 : 1 : WIDTH * 1j].astype(np.float32)
_TERMS = np.dstack([np.ones_like(_X), _X, _Y, _X * _X, _Y * _Y])


def detect(pixels: Array) -> list[tuple[str, Array, float]]:
    """The class, mask and confidence of each blob on the plate. It sees the picture and nothing else."""
    smooth = cv2.GaussianBlur(pixels, (0, 0), 0.8)
    rows, columns = np.nonzero(_AREA[::6, ::6])
    # The paint's usual colour is a smooth surface, which follows the lamp and ignores what is small.
    surface = np.linalg.lstsq(_TERMS[6 * rows, 6 * columns], smooth[6 * rows, 6 * columns], rcond=None)[0]
    difference = smooth - _TERMS @ surface.astype(np.float32)
    distance = np.sqrt(cv2.transform(difference**2, np.ones((1, 3))) / 2) * _AREA
    blobs = cv2.morphologyEx((distance > _THRESHOLD).view(np.uint8), cv2.MORPH_CLOSE, np.ones((3, 3), np.uint8))
    total, numbers, boxes, _ = cv2.connectedComponentsWithStats(blobs)
    found = []
    for number in range(1, total):
        if (size := int(boxes[number, cv2.CC_STAT_AREA])) >= _FEWEST_PIXELS:
            mask = numbers == number
            blue, _, red = difference[mask].mean(axis=0)
            length = max(cv2.minAreaRect(cv2.findNonZero(mask.view(np.uint8)))[1])
            bright, dark = "scratch" if length**2 > 3 * size else "chip", "rust" if red > 22 else "oil"
            kind = bright if blue > 0 else dark
            evidence = float((distance[mask] - _THRESHOLD).clip(0).sum())
            found.append((kind, mask.view(np.uint8), round(evidence / (evidence + 120), 4)))
    return found
