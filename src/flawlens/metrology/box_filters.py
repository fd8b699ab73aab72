"""The kernels that filter a box. Its pixels are so few that a call of OpenCV for each step costs more than the step."""

import math

import numpy as np

from flawlens.metrology.geometry import WHITE
from flawlens.runtime.arrays import Array
from flawlens.runtime.jit import kernel

_TAPS = 7
_REACH = _TAPS // 2
_BINOMIAL = (1, 4, 6, 4, 1)
# Scharr's derivative of a smoothed image: these along the derivative, and those across it.
_ALONG = tuple(np.convolve(_BINOMIAL, (-1, 0, 1)).astype(np.float32))
_ACROSS = tuple(np.convolve(_BINOMIAL, (3, 10, 3)).astype(np.float32))
_BELL = np.exp(-0.5 * np.arange(-_REACH, _REACH + 1) ** 2)
_GAUSSIAN = tuple((_BELL / _BELL.sum()).astype(np.float32))  # of one pixel
_OVER_A_CELL = tuple(np.array([0, 0, 0.25, 0.5, 0.25, 0, 0], np.float32))  # it moves no edge
_MOSAIC_RATIO = 0.8  # of the difference two rows apart to that of neighbours; without a mosaic it is 1 or more


@kernel
def pixel_noise(levels: Array) -> tuple[float, bool]:
    """The mean difference between neighbours of one colour, and whether every other row differs, as in a mosaic."""
    height, width = levels.shape
    sums = np.zeros((2, width), np.float32)
    for apart in range(1, 3):
        for row in range(height - apart):
            for column in range(width):
                sums[apart - 1, column] += abs(
                    np.float32(levels[row + apart, column]) - np.float32(levels[row, column])
                )
    neighbours = two_apart = 0.0
    for column in range(width):
        neighbours += sums[0, column] / max(1, (height - 1) * width)
        two_apart += sums[1, column] / max(1, (height - 2) * width)
    is_mosaic = two_apart < _MOSAIC_RATIO * neighbours
    return two_apart if is_mosaic else neighbours, is_mosaic


@kernel
def without_mosaic(levels: Array) -> Array:
    """A pattern of 2 x 2 pixels cancels."""
    return _filtered_down(_filtered_across(_mirrored(levels), _OVER_A_CELL), _OVER_A_CELL)


@kernel
def white_share(levels: Array) -> float:
    """Of the pixels, those at the sensor's limit."""
    white = 0
    for row in range(levels.shape[0]):
        for column in range(levels.shape[1]):
            white += levels[row, column] >= WHITE
    return float(white / levels.size)


@kernel
def main_direction(patch: Array) -> tuple[bool, float]:
    """By the structure tensor: whether the edges run down more than across, and their slope from that axis."""
    padded = _mirrored(patch)
    dx = _filtered_down(_filtered_across(padded, _ALONG), _ACROSS)
    dy = _filtered_down(_filtered_across(padded, _ACROSS), _ALONG)
    xx = yy = xy = 0.0
    for row in range(1, dx.shape[0] - 1):
        for column in range(1, dx.shape[1] - 1):
            xx += dx[row, column] * dx[row, column]
            yy += dy[row, column] * dy[row, column]
            xy += dx[row, column] * dy[row, column]
    return xx >= yy, -math.tan(math.atan2(2 * xy, abs(xx - yy)) / 2)


@kernel
def differenced(lines: Array, slope: float) -> tuple[Array, Array, Array]:
    """The steps along each scan line, those steps smoothed, and the mean of the latter along a slope."""
    height, width = lines.shape
    steps = np.empty((height, width - 1), np.float32)
    padded = np.zeros((height, width - 1 + 2 * _REACH), np.float32)
    for row in range(height):
        for column in range(width - 1):
            steps[row, column] = lines[row, column + 1] - lines[row, column]
            padded[row, column + _REACH] = steps[row, column]
    gradient = _filtered_across(padded, _GAUSSIAN)
    return steps, gradient, _mean_along(gradient, slope)


@kernel
def _mean_along(values: Array, slope: float) -> Array:
    """Of the rows, each shifted as far as a line of this slope is from the middle row's. Beyond them lies 0."""
    height, width = values.shape
    mean = np.zeros(width, np.float32)
    for row in range(height):
        offset = slope * (row - (height - 1) / 2)
        for whole in range(math.floor(offset), math.floor(offset) + 2):
            weight = np.float32((1 - abs(offset - whole)) / height)
            source = values[row, max(whole, 0) :]
            target = mean[max(-whole, 0) :]
            for column in range(width - abs(whole)):
                target[column] += weight * source[column]
    return mean


@kernel
def _mirrored(levels: Array) -> Array:
    """With a margin that mirrors them, as far as the taps reach."""
    height, width = levels.shape
    padded = np.empty((height + 2 * _REACH, width + 2 * _REACH), np.float32)
    for row in range(height + 2 * _REACH):
        source = height - 1 - abs(height - 1 - abs(row - _REACH))
        inner = padded[row, _REACH:]
        for column in range(width):
            inner[column] = levels[source, column]
        for out in range(1, _REACH + 1):
            padded[row, _REACH - out] = inner[out]
            inner[width - 1 + out] = inner[width - 1 - out]
    return padded


@kernel
def _filtered_across(values: Array, taps: tuple[np.float32, ...]) -> Array:
    """Where all of the taps lie on the values."""
    filtered = np.empty((values.shape[0], values.shape[1] - 2 * _REACH), np.float32)
    for row in range(filtered.shape[0]):
        for column in range(filtered.shape[1]):
            total = np.float32(0)
            for tap in range(_TAPS):
                total += taps[tap] * values[row, column + tap]
            filtered[row, column] = total
    return filtered


@kernel
def _filtered_down(values: Array, taps: tuple[np.float32, ...]) -> Array:
    filtered = np.empty((values.shape[0] - 2 * _REACH, values.shape[1]), np.float32)
    for row in range(filtered.shape[0]):
        for column in range(filtered.shape[1]):
            total = np.float32(0)
            for tap in range(_TAPS):
                total += taps[tap] * values[row + tap, column]
            filtered[row, column] = total
    return filtered
