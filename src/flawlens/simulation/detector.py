"""A classic inspection: subtract the paint's usual colour, threshold, and name each blob by simple rules."""

import cv2
import numpy as np

from flawlens.arrays import Array

_THRESHOLD = 13  # colour distance from the surrounding paint
_FEWEST_PIXELS = 10


def detect(pixels: Array) -> list[tuple[str, Array, float]]:
    """The class, mask and confidence of each blob on the plate. It sees the picture and nothing else."""
    smooth = cv2.GaussianBlur(pixels, (0, 0), 0.8)
    painted = (cv2.subtract(smooth[..., 0], smooth[..., 2]) > 25).view(np.uint8)
    painted |= (smooth[..., 2] > 70).view(np.uint8)
    area = cv2.morphologyEx(painted, cv2.MORPH_CLOSE, np.ones((7, 7), np.uint8))
    area = cv2.erode(area, cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (15, 15)))
    paint = np.where(area[::4, ::4, None] > 0, smooth[::4, ::4], np.median(smooth[::4, ::4][area[::4, ::4] > 0], 0))
    usual = cv2.resize(cv2.medianBlur(paint.astype(np.uint8), 21), pixels.shape[1::-1])
    difference = smooth.astype(np.float32) - usual
    distance = np.sqrt(cv2.transform(difference**2, np.ones((1, 3))) / 2) * area
    blobs = cv2.morphologyEx((distance > _THRESHOLD).view(np.uint8), cv2.MORPH_CLOSE, np.ones((3, 3), np.uint8))
    total, numbers, boxes, _ = cv2.connectedComponentsWithStats(blobs)
    found = []
    for number in range(1, total):
        if (size := int(boxes[number, cv2.CC_STAT_AREA])) >= _FEWEST_PIXELS:
            mask = numbers == number
            blue, _, red = difference[mask].mean(axis=0)
            length = max(cv2.minAreaRect(cv2.findNonZero(mask.view(np.uint8)))[1])
            if blue > 0:
                kind = "scratch" if length**2 > 3 * size else "chip"
            else:
                kind = "rust" if red > 22 else "oil"
            evidence = float((distance[mask] - _THRESHOLD).clip(0).sum())
            found.append((kind, mask.view(np.uint8), round(evidence / (evidence + 120), 4)))
    return found
