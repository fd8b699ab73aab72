"""Pictures small enough to go inside a page."""

import base64

import cv2

from flawlens.imaging import decoding
from flawlens.runtime.arrays import Array

SPARE_PIXELS = 100_000_000  #: decoded again for pictures that a report can do without


def shrink(pixels: Array, longest: int) -> Array:
    """The picture, made smaller if a side is longer than this."""
    factor = max(pixels.shape[:2]) / longest
    if factor <= 1:
        return pixels
    width = max(1, round(pixels.shape[1] / factor))
    height = max(1, round(pixels.shape[0] / factor))
    while max(pixels.shape[:2]) >= 2 * longest and min(pixels.shape[:2]) > 1:
        pixels = decoding.reduced(pixels, 2)  # OpenCV halves ten times faster than it takes any other factor
    return cv2.resize(pixels, (width, height), interpolation=cv2.INTER_LINEAR)


def inline(pixels: Array, longest: int) -> str:
    """Grey or BGR pixels as a `data:` address."""
    _, data = cv2.imencode(".jpg", shrink(pixels, longest), [cv2.IMWRITE_JPEG_QUALITY, 88])
    return f"data:image/jpeg;base64,{base64.b64encode(data.tobytes()).decode()}"
