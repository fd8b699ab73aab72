"""The numbers of a whole image: Haar norms, brightness, contrast, sharpness, co-occurrence texture and colour."""

from collections.abc import Sequence

import cv2
import numpy as np

from flawlens.runtime.arrays import Array

HAAR = ["haar_horizontal", "haar_vertical", "haar_diagonal"]
TEXTURE = ["texture_contrast", "texture_homogeneity", "texture_correlation", "texture_entropy"]
NAMES = [*HAAR, "brightness", "contrast", "sharpness", *TEXTURE]
COLOURS = ["red_share", "green_share", "blue_share"]

LEVELS = 64
_SOBEL_GAIN = 8  # what the filter gives for a slope of one grey level per pixel
_GREYS = np.arange(LEVELS, dtype=np.float64)
_STEPS = np.square(np.subtract.outer(_GREYS, _GREYS)).ravel()
_WEIGHTS = np.array([_STEPS, 1 / (1 + _STEPS)])


def measure(pixels: Array) -> list[float]:
    """The `NAMES` of an 8-bit grey image."""
    return [*haar_norms(pixels), *tone(pixels), *co_occurrence(pixels)]


def tone(pixels: Array) -> list[float]:
    """Brightness, contrast and sharpness: the RMS gradient over the contrast, in which the light cancels out."""
    brightness, contrast = (float(value.item()) for value in cv2.meanStdDev(pixels))
    energy = sum(cv2.norm(slope, cv2.NORM_L2SQR) for slope in cv2.spatialGradient(pixels))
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
    even = cv2.copyMakeBorder(pixels, 0, len(pixels) % 2, 0, pixels.shape[1] % 2, cv2.BORDER_REPLICATE)
    upper = even[::2]
    lower = even[1::2]
    left_sum, right_sum = _even_and_odd_columns(cv2.add(upper, lower, dtype=cv2.CV_16S))
    left_step, right_step = _even_and_odd_columns(cv2.subtract(upper, lower, dtype=cv2.CV_16S))
    details = left_step + right_step, left_sum - right_sum, left_step - right_step
    return [cv2.norm(detail) / 2 for detail in details]


def _even_and_odd_columns(values: Array) -> Sequence[Array]:
    return cv2.split(values.reshape(len(values), -1, 2))


def co_occurrence(pixels: Array) -> list[float]:
    """Haralick's `TEXTURE` of one symmetric matrix of `LEVELS` greys, over neighbours across and down."""
    pairs = np.zeros((LEVELS, LEVELS))
    for first, second in ((pixels[:, :-1], pixels[:, 1:]), (pixels[:-1], pixels[1:])):
        if first.size:
            pairs += cv2.calcHist([first, second], [0, 1], None, [LEVELS, LEVELS], [0, 256, 0, 256])
    total = pairs.sum()
    if not total:
        return [np.nan] * len(TEXTURE)
    pairs = (pairs + pairs.T) / (2 * total)
    contrast, homogeneity = (_WEIGHTS @ pairs.ravel()).tolist()
    marginal = pairs.sum(axis=0)
    variance = float(marginal @ np.square(_GREYS - marginal @ _GREYS))
    correlation = 1 - contrast / (2 * variance) if variance > 1e-12 else np.nan
    occurring = pairs[pairs > 0]
    entropy = float(-occurring @ np.log(occurring)) + 0.0  # never -0.0
    return [contrast, homogeneity, correlation, entropy]
