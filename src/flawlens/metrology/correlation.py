"""Normalised correlation with one pattern in many images. The pattern's transform is taken once."""

import math
from functools import cache
from typing import NamedTuple

import cv2
import numpy as np

from flawlens.runtime.arrays import Array
from flawlens.runtime.jit import kernel

_ROUND_SIZE = 16  # a transform is quickest where its sides have many factors of 2
_FLAT = 1e-7  # of a window's sum of squares, under which rounding is all of its variation


class Match(NamedTuple):
    scores: Array  #: for each place at which the pattern lies wholly in the area; 0 where that is flat
    row: int  #: of the best
    column: int

    @property
    def score(self) -> float:
        return float(self.scores[self.row, self.column])


class Pattern:
    """Some grey levels to look for."""

    def __init__(self, levels: Array) -> None:
        self.height, self.width = levels.shape
        self._unit = _unit(levels)
        self._spectra: dict[tuple[int, int], Array] = {}

    def likeness(self, levels: Array) -> float:
        """Its correlation with levels of its own size."""
        return float((_unit(levels) * self._unit).sum())

    def match(self, area: Array, costs: Array) -> Match:
        """Its correlations within an area, and the place that is best once each has paid its cost."""
        height, width = area.shape
        size = (_padded_side(height), _padded_side(width))
        if size not in self._spectra:
            padded = np.zeros(size, np.float32)
            padded[: self.height, : self.width] = self._unit
            self._spectra[size] = cv2.dft(padded) / math.prod(size)
        levels = _padded(area, *size)
        spectrum = cv2.mulSpectrums(cv2.dft(levels), self._spectra[size], 0, conjB=True)
        products = cv2.idft(spectrum, flags=cv2.DFT_REAL_OUTPUT, nonzeroRows=len(costs))
        return Match(*_normalised(products, levels, self.height, self.width, costs))

    def places_in(self, area: Array) -> tuple[int, int]:
        """How many there are, down and across."""
        return area.shape[0] - self.height + 1, area.shape[1] - self.width + 1


def _unit(levels: Array) -> Array:
    """About their mean, with a norm of 1. BLAS would wake its threads for this."""
    centred = levels - levels.mean(dtype=float)
    return np.asarray(centred / (math.sqrt(np.square(centred).sum()) or 1))


@cache
def _padded_side(side: int) -> int:
    return _ROUND_SIZE * cv2.getOptimalDFTSize(math.ceil(side / _ROUND_SIZE))


@kernel
def _padded(area: Array, height: int, width: int) -> Array:
    """About one of its own levels, since those near 0 lose the fewest digits."""
    origin = np.float32(area[area.shape[0] // 2, area.shape[1] // 2])
    levels = np.zeros((height, width), np.float32)
    for row in range(area.shape[0]):
        for column in range(area.shape[1]):
            levels[row, column] = np.float32(area[row, column]) - origin
    return levels


@kernel
def _normalised(products: Array, levels: Array, height: int, width: int, costs: Array) -> tuple[Array, int, int]:
    """The products over the norm of each window about its own mean, and the best place."""
    scores = np.zeros((len(costs), costs.shape[1]))
    sums = np.zeros(levels.shape[1])  # of each column of a row of windows
    squares = np.zeros(levels.shape[1])
    for row in range(height - 1):
        _add_row(levels, row, 1.0, sums, squares)
    best = -math.inf
    best_top = best_left = 0
    for top in range(scores.shape[0]):
        _add_row(levels, top + height - 1, 1.0, sums, squares)
        total = total_square = 0.0
        for column in range(width - 1):
            total += sums[column]
            total_square += squares[column]
        for left in range(scores.shape[1]):
            total += sums[left + width - 1]
            total_square += squares[left + width - 1]
            variation = total_square - total * total / (height * width)
            if variation > _FLAT * (total_square + 1):
                scores[top, left] = products[top, left] / math.sqrt(variation)
            if scores[top, left] - costs[top, left] > best:
                best = scores[top, left] - costs[top, left]
                best_top = top
                best_left = left
            total -= sums[left]
            total_square -= squares[left]
        _add_row(levels, top, -1.0, sums, squares)
    return scores, best_top, best_left


@kernel
def _add_row(levels: Array, row: int, sign: float, sums: Array, squares: Array) -> None:
    for column in range(len(sums)):
        signed = sign * levels[row, column]
        sums[column] += signed
        squares[column] += signed * levels[row, column]
