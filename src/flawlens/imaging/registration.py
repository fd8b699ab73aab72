"""Laying one square picture over another.

A view is a 3 x 3 affine map from a place in the first picture to that in the second, with each reaching from -1 to 1.
So it holds at any resolution.
"""

from typing import NamedTuple

import cv2
import numpy as np

from flawlens.runtime.arrays import Array

_RIM = 5  # pixels at a picture's edge, where a blur sees past it
_STEPS = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 15, 1e-3)


class Fit(NamedTuple):
    correlation: float  #: 0 where the pictures cannot be brought to agree
    view: Array


def fit(picture: Array, other: Array, start: Array, blur: int = 1) -> Fit:
    """The view near `start` under which the two agree best. A wider `blur` reaches further."""
    try:
        correlation, warp = cv2.findTransformECC(
            picture.astype(np.float32),
            other.astype(np.float32),
            _warp(start, len(picture)),
            cv2.MOTION_AFFINE,
            _STEPS,
            np.empty(0, np.uint8),
            blur,
        )
    except cv2.error:  # its way of saying that they have nothing in common
        return Fit(0.0, start)
    to_pixels = _to_pixels(len(picture))
    return Fit(correlation, np.linalg.solve(to_pixels, np.vstack([warp, [0, 0, 1]]) @ to_pixels))


def laid_over(other: Array, view: Array) -> Array:
    """The second picture in the frame of the first."""
    flags = cv2.INTER_CUBIC | cv2.WARP_INVERSE_MAP
    warp = _warp(view, len(other))
    return cv2.warpAffine(other.astype(np.float32), warp, other.shape, flags=flags, borderMode=cv2.BORDER_REPLICATE)


def overlap(view: Array, side: int) -> Array:
    """True for the pixels of the first picture that lie well inside both."""
    inner = np.zeros((side, side), np.uint8)
    inner[_RIM:-_RIM, _RIM:-_RIM] = 1
    moved = cv2.warpAffine(inner, _warp(view, side), inner.shape, flags=cv2.INTER_NEAREST | cv2.WARP_INVERSE_MAP)
    return np.asarray((moved > 0) & (inner > 0))


def _to_pixels(side: int) -> Array:
    return np.array([[side / 2, 0, (side - 1) / 2], [0, side / 2, (side - 1) / 2], [0, 0, 1]])


def _warp(view: Array, side: int) -> Array:
    to_pixels = _to_pixels(side)
    return np.asarray((to_pixels @ view @ np.linalg.inv(to_pixels))[:2], dtype=np.float32)
