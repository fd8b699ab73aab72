"""The numbers of a whole image: Haar norms, brightness, contrast, sharpness, co-occurrence texture and colour."""

import math

import cv2
import numpy as np

from flawlens.runtime.arrays import Array
from flawlens.runtime.jit import kernel

HAAR = ["haar_horizontal", "haar_vertical", "haar_diagonal"]
TEXTURE = ["texture_contrast", "texture_homogeneity", "texture_correlation", "texture_entropy"]
NAMES = [*HAAR, "brightness", "contrast", "sharpness", *TEXTURE]
COLOURS = ["red_share", "green_share", "blue_share"]

LEVELS = 64
_SOBEL_GAIN = 8  # what the filter gives for a slope of one grey level per pixel
_GREYS_PER_LEVEL = 256 // LEVELS
_STRIP = 2**16  # pixels that stay in the processor's cache
_TALLIES = 4  # of the pairs; counting in turns, no count waits for the one before it


def measure(pixels: Array) -> list[float]:
    """The `NAMES` of an 8-bit grey image."""
    return [*haar_norms(pixels), *tone(pixels), *co_occurrence(pixels)]


def tone(pixels: Array) -> list[float]:
    """Brightness, contrast and sharpness: the RMS gradient over the contrast, in which the light cancels out."""
    brightness, contrast = (float(value.item()) for value in cv2.meanStdDev(pixels))
    energy = 0.0
    rows = max(16, _STRIP // pixels.shape[1])
    for top in range(0, len(pixels), rows):
        above = min(top, 1)
        for slope in cv2.spatialGradient(pixels[top - above : top + rows + 1]):
            energy += cv2.norm(slope[above : above + rows], cv2.NORM_L2SQR)
    gradient = (energy / pixels.size) ** 0.5 / _SOBEL_GAIN
    sharpness = gradient / contrast if contrast > 1e-6 else np.nan
    return [brightness, contrast, sharpness]


def colours(pixels: Array) -> list[float]:
    """The `COLOURS`: each channel's percentage of the sum of the three, in which the light's strength cancels out."""
    means = cv2.mean(pixels)[2::-1] if pixels.ndim == 3 else ()
    if len(set(means)) < 2:
        return [100 / 3] * 3
    return [100 * mean / sum(means) for mean in means]


def haar_norms(pixels: Array) -> list[float]:
    """Frobenius norms of the level-1 details (the paper's Appendix D). An odd side repeats its last line."""
    return [math.sqrt(squares) / 2 for squares in _haar_squares(np.ascontiguousarray(pixels))]


@kernel
def _haar_squares(pixels: Array) -> tuple[np.int64, ...]:
    height, width = pixels.shape
    horizontal = vertical = diagonal = np.int64(0)
    for top in range(0, height, 2):
        upper = pixels[top]
        lower = pixels[min(top + 1, height - 1)]
        for pair in range(width // 2):
            left_sum = np.int32(upper[2 * pair]) + np.int32(lower[2 * pair])
            left_step = np.int32(upper[2 * pair]) - np.int32(lower[2 * pair])
            right_sum = np.int32(upper[2 * pair + 1]) + np.int32(lower[2 * pair + 1])
            right_step = np.int32(upper[2 * pair + 1]) - np.int32(lower[2 * pair + 1])
            horizontal += np.int32((left_step + right_step) ** 2)
            vertical += np.int32((left_sum - right_sum) ** 2)
            diagonal += np.int32((left_step - right_step) ** 2)
        if width % 2:
            horizontal += 4 * (np.int32(upper[-1]) - np.int32(lower[-1])) ** 2
    return horizontal, vertical, diagonal


def co_occurrence(pixels: Array) -> list[float]:
    """Haralick's `TEXTURE` of one symmetric matrix of `LEVELS` greys, over neighbours across and down."""
    if pixels.size < 2:
        return [np.nan] * len(TEXTURE)
    tallies = np.zeros((_TALLIES, LEVELS * LEVELS), np.uint32)
    cells = np.empty(2 * pixels.shape[1], np.uint16)
    return list(_co_occurrence(np.ascontiguousarray(pixels), tallies, cells))


@kernel
def _co_occurrence(pixels: Array, tallies: Array, cells: Array) -> tuple[float, float, float, float]:
    height, width = pixels.shape
    for y in range(height):
        row = pixels[y]
        _cells(row[:-1], row[1:], cells)
        pairs = width - 1
        if y:
            _cells(row, pixels[y - 1], cells[pairs:])
            pairs += width
        for turn in range(pairs // _TALLIES):
            for tally in range(_TALLIES):
                tallies[tally, cells[turn * _TALLIES + tally]] += 1
        for cell in cells[pairs - pairs % _TALLIES : pairs]:
            tallies[0, cell] += 1
    counts = tallies[0]
    for tally in range(1, _TALLIES):
        for cell in range(len(counts)):
            counts[cell] += tallies[tally, cell]
    return _haralick(counts, 2 * height * width - height - width)


@kernel
def _cells(first: Array, second: Array, cells: Array) -> None:
    """The place in the matrix of each pair of pixels."""
    for x in range(len(first)):
        cells[x] = first[x] // _GREYS_PER_LEVEL * LEVELS + second[x] // _GREYS_PER_LEVEL


@kernel
def _haralick(counts: Array, total: int) -> tuple[float, float, float, float]:
    contrast = homogeneity = entropy = mean = mean_square = 0.0
    for high in range(LEVELS):
        for low in range(high + 1):
            cells = 1 if low == high else 2
            share = (counts[high * LEVELS + low] + counts[low * LEVELS + high]) * cells / (2 * total)
            if share:
                step = (high - low) ** 2
                contrast += share * step
                homogeneity += share / (1 + step)
                entropy -= share * math.log(share / cells)
                mean += share * (high + low) / 2
                mean_square += share * (high**2 + low**2) / 2
    variance = mean_square - mean**2
    correlation = 1 - contrast / (2 * variance) if variance > 1e-12 else math.nan
    return contrast, homogeneity, correlation, entropy
