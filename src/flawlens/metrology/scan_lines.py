"""The caliper's kernel: an edge's place on every scan line, and a robust line through those places."""

import math

import numpy as np

from flawlens.runtime.arrays import Array
from flawlens.runtime.jit import kernel

_LEAST_SUPPORT, _MOST_SCATTER = 0.6, 1.5  # share of the scan lines; pixels


@kernel
def follow(
    gradient: Array, steps: Array, place: float, tilt: float, sign: float, search: int, sigma: float, moments: Array
) -> tuple[float, float, int]:
    """The middle and the slope of the edge near a line, and how many scan lines bear it out; 0 if it is ragged.

    `moments` receives the weighted mass and second moment of the steps about the line, on each line that does.
    """
    height, width = steps.shape
    reach, centre = math.ceil(3.5 * sigma) + 1, (height - 1) / 2
    whole, exact, sums = np.empty(height, np.int64), np.empty(height), np.empty((3, height))
    for row in range(height):
        near, top = int(np.rint(place + tilt * (row - centre))), -math.inf
        for column in range(near - search, near + search + 1):
            if (value := sign * gradient[row, column] if 0 <= column < width else 0.0) > top:
                top, whole[row] = value, column
        exact[row] = whole[row]
    firm = 0.0
    for _ in range(3):  # for a Gaussian edge, the weighted centre is a fixed share of the way to the peak
        mass = second = 0.0
        for row in range(height):
            sums[0, row], sums[1, row], sums[2, row] = _moments(steps[row], whole[row], reach, exact[row], sign, sigma)
            mass, second = mass + sums[0, row], second + sums[2, row]
        firm = max(0.4 * _median(sums[0].copy()), 1e-3)
        share = 1 - min(max(second / max(mass, 1e-3) / sigma**2, 0.0), 0.8)
        for row in range(height):
            exact[row] += min(max(sums[1, row] / max(sums[0, row], firm) / share, -sigma), sigma)
    seen, weights = np.empty(height, np.bool_), np.empty(height)
    for row in range(height):
        seen[row] = sums[0, row] > firm and min(whole[row], width - 1 - whole[row]) >= 2 * sigma
    middle, slope, scatter = _robust_line(exact, seen, weights)
    kept = 0
    for row in range(height if scatter <= _MOST_SCATTER else 0):
        if weights[row] > 0:  # about the line, not each scan line's own peak, or noise would pass for sharpness
            on_line = middle + slope * (row - centre)
            moments[0, row], _, moments[1, row] = _moments(steps[row], whole[row], reach, on_line, sign, sigma)
            kept += 1
    return middle, slope, kept if kept >= _LEAST_SUPPORT * height else 0


@kernel
def _moments(
    steps: Array, near: int, reach: int, about: float, sign: float, sigma: float
) -> tuple[float, float, float]:
    """The mass and the first two moments of one scan line's steps, under a Gaussian."""
    mass = first = second = 0.0
    for column in range(max(0, near - reach), min(len(steps), near + reach + 1)):
        distance = column - about
        weighted = sign * steps[column] * math.exp(-0.5 * (distance / sigma) ** 2)
        mass, first, second = mass + weighted, first + weighted * distance, second + weighted * distance * distance
    return mass, first, second


@kernel
def _robust_line(places: Array, seen: Array, weights: Array) -> tuple[float, float, float]:
    """The middle and the slope of a line by Tukey's biweight, and the scatter about it."""
    height, apart, spare = len(places), max(1, len(places) // 4), np.empty(len(places))
    centre, scatter = (height - 1) / 2, 0.0
    for row in range(height - apart):
        spare[row] = places[row + apart] - places[row]
    slope = _median(spare[: height - apart]) / apart
    for row in range(height):
        spare[row] = places[row] - slope * (row - centre)
    middle = _median(spare)
    for _ in range(3):
        for row in range(height):
            spare[row] = weights[row] = abs(places[row] - middle - slope * (row - centre)) if seen[row] else math.inf
        scatter = 1.4826 * _median(spare)
        if scatter > 2 * _MOST_SCATTER:
            break
        limit = max(4.685 * scatter, 0.75)  # the floor keeps the staircase of a sharp, slightly tilted edge whole
        total = first = second = level = trend = 0.0
        for row in range(height):
            weights[row] = weight = max(0.0, 1 - (weights[row] / limit) ** 2) ** 2
            y = row - centre
            total, first, second = total + weight, first + weight * y, second + weight * y * y
            level, trend = level + weight * places[row], trend + weight * places[row] * y
        if total * second <= first * first:
            return middle, slope, math.inf
        slope = (total * trend - first * level) / (total * second - first * first)
        middle = (level - slope * first) / total
    return middle, slope, scatter


@kernel
def _median(values: Array) -> float:
    """The upper median, by Hoare's selection. It reorders the values."""
    low, high, wanted = 0, len(values) - 1, len(values) // 2
    while low < high:
        pivot, left, right = values[wanted], low, high
        while left <= right:
            while values[left] < pivot:
                left += 1
            while values[right] > pivot:
                right -= 1
            if left <= right:
                values[left], values[right] = values[right], values[left]
                left, right = left + 1, right - 1
        low, high = left if right < wanted else low, right if left > wanted else high
    return float(values[wanted])
