"""The caliper's kernels: an edge's place on every scan line, and a robust line through those places.

They are loops over plain arrays, since NumPy's array functions take numba seconds to compile.
"""

import math

import numpy as np

from flawlens.runtime.arrays import Array
from flawlens.runtime.jit import kernel
from flawlens.statistics.outliers import SIGMAS_PER_MAD

_MOST_SCATTER = 1.5  # pixels
_REACH = 3.5  # sigmas, beyond which the Gaussian is taken as 0
_FIRM_SHARE = 0.4  # of the median step, under which a scan line does not show the edge
_TINY_MASS = 1e-3
_ROUNDS = 3
_BOW_ERRORS = 5  # standard errors

_TUKEY = 4.685  # sigmas, at which the biweight reaches 0
_LEAST_CUTOFF = 0.75  # pixels; it keeps the staircase of a sharp, slightly tilted edge whole


@kernel
def summit(profile: Array, sign: float, start: int, stop: int) -> tuple[float, float, float, int, float]:
    """The highest peak of this sign in a span: its height, centre, mass and breadth at half height, and its rival's."""
    highest = start
    for column in range(start, stop):
        if sign * profile[column] > sign * profile[highest]:
            highest = column
    top = sign * profile[highest]
    first = last = highest
    while first > 0 and sign * profile[first - 1] >= top / 2:
        first -= 1
    while last < len(profile) - 1 and sign * profile[last + 1] >= top / 2:
        last += 1
    mass = moment = rival = 0.0
    for column in range(len(profile)):
        if first <= column <= last:
            mass += sign * profile[column]
            moment += sign * profile[column] * column
        elif start <= column < stop:
            rival = max(rival, sign * profile[column])
    return top, moment / mass, mass, last - first + 1, rival


@kernel
def ratio(above: Array, below: Array) -> tuple[float, float]:
    """Of two sums, and its standard error."""
    total_above = total_below = squares = 0.0
    for row in range(len(above)):
        total_above += above[row]
        total_below += below[row]
    for row in range(len(above)):
        squares += (above[row] - total_above / total_below * below[row]) ** 2
    return total_above / total_below, math.sqrt(squares) / total_below


@kernel
def rough_places(gradient: Array, place: float, slope: float, sign: float, search: int) -> Array:
    """On each scan line, the column of the steepest gradient of this sign within `search` of a line."""
    height, width = gradient.shape
    centre = (height - 1) / 2
    columns = np.empty(height, np.int64)
    for row in range(height):
        near = int(np.rint(place + slope * (row - centre)))
        steepest = -math.inf
        for column in range(near - search, near + search + 1):
            value = sign * gradient[row, column] if 0 <= column < width else 0.0
            if value > steepest:
                steepest = value
                columns[row] = column
    return columns


@kernel
def follow(steps: Array, rough: Array, sign: float, sigma: float) -> tuple[float, float, float, Array]:
    """The middle, the slope and the bow of an edge, and the scan lines that bear it out; none if it is ragged."""
    places, supporting = fine_places(steps, rough, sign, sigma)
    weights = np.empty(len(steps))
    middle, slope, scatter = _robust_line(places, supporting, weights)
    for row in range(len(steps)):
        supporting[row] = weights[row] > 0 and scatter <= _MOST_SCATTER
    return middle, slope, _bow(places, weights, middle, slope), supporting


@kernel
def fine_places(steps: Array, rough: Array, sign: float, sigma: float) -> tuple[Array, Array]:
    """The peak on each scan line, between pixels, and whether that line shows the edge firmly and whole."""
    height, width = steps.shape
    places = np.empty(height)
    for row in range(height):
        places[row] = rough[row]
    masses = np.empty(height)
    first_moments = np.empty(height)
    firm = 0.0
    for _ in range(_ROUNDS):
        total_mass = total_second = 0.0
        for row in range(height):
            masses[row], first_moments[row], second = moments(steps, row, rough[row], places[row], sign, sigma)
            total_mass += masses[row]
            total_second += second
        firm = max(_FIRM_SHARE * median(masses.copy()), _TINY_MASS)
        # For a Gaussian edge, the weighted centre is a fixed share of the way to the peak.
        share = 1 - min(max(total_second / max(total_mass, _TINY_MASS) / sigma**2, 0.0), 0.8)
        for row in range(height):
            to_peak = first_moments[row] / max(masses[row], firm) / share
            places[row] += min(max(to_peak, -sigma), sigma)
    shows_edge = np.empty(height, np.bool_)
    for row in range(height):
        to_border = min(rough[row], width - 1 - rough[row])
        shows_edge[row] = masses[row] > firm and to_border >= 2 * sigma
    return places, shows_edge


@kernel
def moments(steps: Array, row: int, near: int, about: float, sign: float, sigma: float) -> tuple[float, float, float]:
    """The mass and the first two moments of one scan line's steps, under a Gaussian."""
    reach = math.ceil(_REACH * sigma) + 1
    mass = first = second = 0.0
    start = max(0, near - reach)
    # From one column to the next, a Gaussian changes by a ratio that itself changes by a constant factor.
    gaussian = math.exp(-0.5 * ((start - about) / sigma) ** 2)
    ratio = math.exp(-(start - about + 0.5) / sigma**2)
    factor = math.exp(-1 / sigma**2)
    for column in range(start, min(steps.shape[1], near + reach + 1)):
        distance = column - about
        weighted = sign * steps[row, column] * gaussian
        gaussian *= ratio
        ratio *= factor
        mass += weighted
        first += weighted * distance
        second += weighted * distance * distance
    return mass, first, second


@kernel
def step_variance(steps: Array, rough: Array, places: Array, usable: Array, sigma: float) -> float:
    """Of the rising steps about these places, under a Gaussian."""
    total_mass = total_second = 0.0
    for row in range(len(steps)):
        if usable[row]:
            mass, _, second = moments(steps, row, rough[row], places[row], 1.0, sigma)
            total_mass += mass
            total_second += second
    return total_second / max(total_mass, _TINY_MASS)


@kernel
def biweights(distances: Array, least_cutoff: float, weights: Array) -> float:
    """Fill in Tukey's weight of each distance from a fit, and give their scatter."""
    scatter = SIGMAS_PER_MAD * median(distances.copy())
    cutoff = max(_TUKEY * scatter, least_cutoff)
    for row in range(len(distances)):
        weights[row] = (1 - (distances[row] / cutoff) ** 2) ** 2 if distances[row] < cutoff else 0.0
    return scatter


@kernel
def _bow(places: Array, weights: Array, middle: float, slope: float) -> float:
    """How far the ends of a parabola through the places lie from its middle, if that is more than their noise."""
    height = len(places)
    centre = (height - 1) / 2
    total = sum_square = sum_fourth = sum_product = sum_squared_miss = 0.0
    for row in range(height):
        if weights[row] > 0:
            square = ((row - centre) / (height / 2)) ** 2
            miss = places[row] - middle - slope * (row - centre)
            total += weights[row]
            sum_square += weights[row] * square
            sum_fourth += weights[row] * square * square
            sum_product += weights[row] * square * miss
            sum_squared_miss += weights[row] * miss * miss
    spread = sum_fourth - sum_square**2 / total
    bow = sum_product / spread
    explained = bow * sum_product
    return bow if explained * (total - 3) > _BOW_ERRORS**2 * (sum_squared_miss - explained) else 0.0


@kernel
def _robust_line(places: Array, usable: Array, weights: Array) -> tuple[float, float, float]:
    """The middle and the slope of a line by Tukey's biweight, and the scatter about it. It fills in `weights`."""
    height = len(places)
    centre = (height - 1) / 2
    middle, slope = _median_line(places)
    distances = np.empty(height)
    scatter = 0.0
    for _ in range(_ROUNDS):
        for row in range(height):
            distances[row] = abs(places[row] - middle - slope * (row - centre)) if usable[row] else math.inf
        scatter = biweights(distances, _LEAST_CUTOFF, weights)
        if scatter > 2 * _MOST_SCATTER:
            break
        total = sum_y = sum_yy = sum_x = sum_xy = 0.0
        for row in range(height):
            weight = weights[row]
            y = row - centre
            total += weight
            sum_y += weight * y
            sum_yy += weight * y * y
            sum_x += weight * places[row]
            sum_xy += weight * places[row] * y
        determinant = total * sum_yy - sum_y * sum_y
        if determinant <= 0:
            return middle, slope, math.inf
        slope = (total * sum_xy - sum_y * sum_x) / determinant
        middle = (sum_x - slope * sum_y) / total
    return middle, slope, scatter


@kernel
def _median_line(places: Array) -> tuple[float, float]:
    """A first middle and slope that outliers cannot move, from pairs of scan lines a quarter of the box apart."""
    height = len(places)
    centre = (height - 1) / 2
    apart = max(1, height // 4)
    rises = np.empty(height - apart)
    for row in range(height - apart):
        rises[row] = places[row + apart] - places[row]
    slope = median(rises) / apart
    middles = np.empty(height)
    for row in range(height):
        middles[row] = places[row] - slope * (row - centre)
    return median(middles), slope


@kernel
def median(values: Array) -> float:
    """The upper median, by Hoare's selection. It reorders the values."""
    wanted = len(values) // 2
    low = 0
    high = len(values) - 1
    while low < high:
        pivot = values[wanted]
        left = low
        right = high
        while left <= right:
            while values[left] < pivot:
                left += 1
            while values[right] > pivot:
                right -= 1
            if left <= right:
                values[left], values[right] = values[right], values[left]
                left += 1
                right -= 1
        if right < wanted:
            low = left
        if left > wanted:
            high = right
    return float(values[wanted])
