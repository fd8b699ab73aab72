"""What the mean of an edge's scan lines shows: whether it is lopsided, and whether it is two edges, as on a chamfer."""

import math

import numpy as np

from flawlens.metrology.scan_lines import fine_places
from flawlens.runtime.arrays import Array
from flawlens.runtime.jit import kernel

RIVAL = 0.7  #: of an edge's steepness, from which another could be taken for it
MOST_ERROR = 0.12  #: pixels: the standard error of a reading, and the most that a second edge may draw it
LOPSIDED = 0.1  #: pixels by which a wide filter draws an edge that is called so

_PER_PIXEL = 2  # samples of the mean
_REACH = 3  # of the wide filter's sigmas
_ADJOINING = 2.75  # likewise, from the steepest place
_SHARPEST = 0.5  # pixels: the sigma of a filter that leaves the mean nearly as it is
_FOOT = 0.12  # of the peak; lower down, stray light and sharpening shape an edge
_SAG = 0.1
_SAG_ERRORS = 3


@kernel
def edge_shape(
    steps: Array, places: Array, usable: Array, sign: float, wide: float, narrow: float, rival: float
) -> tuple[float, bool]:
    """How far a wide filter puts the edge from where a narrow one does, and whether a second edge spoils even that.

    It does if it draws the first too far, or has a peak of its own that is a `rival` share as high.
    """
    samples_per_sigma = _PER_PIXEL * max(wide, 2.0)
    mean, error = _mean_about(steps, places, usable, sign, math.ceil(_REACH * samples_per_sigma))
    place = _peak(mean, narrow)
    shows, height = _second_edge(mean, error, math.ceil(_ADJOINING * samples_per_sigma))
    is_double = shows and (height > rival or abs(place - _peak(mean, _SHARPEST)) > MOST_ERROR)
    return abs(_peak(mean, wide) - place), is_double


@kernel
def _mean_about(steps: Array, places: Array, usable: Array, sign: float, reach: int) -> tuple[Array, Array]:
    """The mean step at each distance from the edge's places, and its standard error."""
    mean = np.zeros(2 * reach + 1)
    error = np.zeros(2 * reach + 1)
    lines = 0
    for row in range(len(steps)):
        if usable[row]:
            lines += 1
            for sample in range(len(mean)):
                place = places[row] + (sample - reach) / _PER_PIXEL
                if 0 <= place < steps.shape[1] - 1:
                    column = int(place)
                    step = steps[row, column] + (place - column) * (steps[row, column + 1] - steps[row, column])
                    mean[sample] += step
                    error[sample] += step * step
    lines = max(lines, 1)
    for sample in range(len(mean)):
        mean[sample] *= sign / lines
        error[sample] = math.sqrt(max(error[sample] / lines - mean[sample] ** 2, 0.0) / lines)
    return mean, error


@kernel
def _peak(mean: Array, sigma: float) -> float:
    """In pixels, under a filter."""
    one_line = np.empty((1, len(mean)), np.float32)
    for sample in range(len(mean)):
        one_line[0, sample] = mean[sample]
    middle = np.empty(1, np.int64)
    middle[0] = len(mean) // 2
    return float(fine_places(one_line, middle, 1.0, _PER_PIXEL * sigma)[0][0]) / _PER_PIXEL


@kernel
def _second_edge(mean: Array, error: Array, reach: int) -> tuple[bool, float]:
    """Whether an edge adjoins the steepest and, if it has a peak of its own, that peak's share of the highest.

    The steps of one edge never sag under the geometric mean of those on either side, whether the lens, motion, gamma
    or overexposure has shaped them. Those of two edges do, once these are over twice their blur apart.
    """
    top = 0
    for sample in range(len(mean)):
        if mean[sample] > mean[top]:
            top = sample
    first = last = top
    while first > max(0, top - reach) and mean[first - 1] > 0:
        first -= 1
    while last < min(len(mean) - 1, top + reach) and mean[last + 1] > 0:
        last += 1
    shows = False
    height = 0.0
    for valley in range(first, last):
        for apart in range(1, min(valley - first, last - valley) + 1):
            before = mean[valley - apart]
            after = mean[valley + apart]
            sags = mean[valley] + _SAG_ERRORS * error[valley] < (1 - _SAG) * math.sqrt(before * after)
            if sags and min(before, after) > _FOOT * mean[top]:
                shows = True
                beyond = valley + apart if valley > top else valley - apart
                if first < beyond < last and mean[beyond - 1] <= mean[beyond] >= mean[beyond + 1]:
                    height = max(height, mean[beyond] / mean[top])
    return shows, height
