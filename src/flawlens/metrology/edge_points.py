"""The edge points of a reduced image, from which circles and parts are found roughly."""

import math
from dataclasses import dataclass, replace

import cv2
import numpy as np

from flawlens.imaging.decoding import reduced
from flawlens.metrology.geometry import faintest_step
from flawlens.runtime.arrays import Array
from flawlens.runtime.jit import kernel

_OVER_NOISE = 2.5  # times the median gradient
_GRADIENT_PER_STEP = 0.3  # of a sharp edge, after the smoothing
_SOBEL_GAIN = 8
_SIDE_REACH = 4  # pixels
_NOISE_SAMPLES = 4000


@dataclass(frozen=True, kw_only=True)
class EdgePoints:
    """Where brightness changes fastest. Places are in pixels of the reduced image, whose corner is at 0."""

    places: Array  #: x and y
    normals: Array  #: unit vectors toward the bright side
    strengths: Array  #: grey levels per pixel
    levels: Array  #: the reduced image

    def __len__(self) -> int:
        return len(self.places)

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(self.levels.shape)

    def where(self, chosen: Array) -> "EdgePoints":
        return replace(self, places=self.places[chosen], normals=self.normals[chosen], strengths=self.strengths[chosen])

    def step_heights(self) -> Array:
        """How much brighter one side of each point is than the other, a little way off. Texture has little of it."""
        broad = cv2.blur(self.levels, (_SIDE_REACH + 1, _SIDE_REACH + 1))
        sides = self.places + _SIDE_REACH * np.array([self.normals, -self.normals])
        columns, rows = np.clip(sides, 0, np.subtract(self.shape[::-1], 1)).astype(int).transpose(2, 0, 1)
        bright, dark = broad[rows, columns]
        return np.asarray(bright - dark)


def find(levels: Array, scale: int) -> EdgePoints:
    """Those that stand out from the noise, in a grey image that is reduced by `scale`."""
    smooth = cv2.GaussianBlur(shrunk(levels, scale).astype(np.float32), (5, 5), 0.8)
    dx = cv2.Sobel(smooth, -1, 1, 0, scale=1 / _SOBEL_GAIN)
    dy = cv2.Sobel(smooth, -1, 0, 1, scale=1 / _SOBEL_GAIN)
    magnitude = cv2.magnitude(dx, dy)
    stride = math.isqrt(magnitude.size // _NOISE_SAMPLES) + 1
    noise = float(np.median(magnitude[::stride, ::stride]))
    floor = max(_OVER_NOISE * noise, _GRADIENT_PER_STEP * faintest_step(levels))
    rows = np.empty((np.count_nonzero(magnitude > floor), 5))
    rows = rows[: _ridges(dx, dy, magnitude, floor, rows)]
    return EdgePoints(places=rows[:, :2].copy(), normals=rows[:, 2:4].copy(), strengths=rows[:, 4], levels=smooth)


def shrunk(levels: Array, scale: int) -> Array:
    """By halves while that goes, which OpenCV does several times faster."""
    while scale % 2 == 0:
        levels = reduced(levels, 2)
        scale //= 2
    return reduced(levels, scale)


def scale_for(length: float, wanted: float) -> int:
    """The power of two that reduces a length to between `wanted` and twice that."""
    return 1 << max(0, math.floor(math.log2(length / wanted)))


@kernel
def _ridges(dx: Array, dy: Array, magnitude: Array, floor: float, rows: Array) -> int:
    """Fill in the place, normal and strength of each peak of the gradient, and count them."""
    height, width = magnitude.shape
    found = 0
    for y in range(1, height - 1):
        for x in range(1, width - 1):
            top = magnitude[y, x]
            if top <= floor:
                continue
            right = 1 if abs(dx[y, x]) >= abs(dy[y, x]) else 0
            down = 1 - right
            before = magnitude[y - down, x - right]
            after = magnitude[y + down, x + right]
            if before < top >= after and found < len(rows):
                to_peak = 0.5 * (before - after) / (before - 2 * top + after)
                rows[found, 0] = x + 0.5 + right * to_peak
                rows[found, 1] = y + 0.5 + down * to_peak
                rows[found, 2] = dx[y, x] / top
                rows[found, 3] = dy[y, x] / top
                rows[found, 4] = top
                found += 1
    return found
