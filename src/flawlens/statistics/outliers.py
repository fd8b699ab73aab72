"""Values that stand apart from the tail of the others, whatever that tail's weight.

Beyond a threshold most distributions are near a generalised Pareto. Once that is straightened to an exponential,
the gap below the j-th largest value, times j, is one more exponential draw (Renyi). Its p-value is averaged over the
tail's weights by how well each fits the values below the gap.
"""

from typing import NamedTuple

import numpy as np

from flawlens.runtime.arrays import Array

FEW = 0.15  #: a larger share of the values is a population of its own
SIGMAS_PER_MAD = 1.4826  #: a normal distribution's standard deviation over its median absolute deviation

_SIGMAS_PER_MEAN_DEVIATION = 1.25
_LIGHT_TAILS = np.array([0.8, 0.3, 0.1, 0])  # how fast the hazard rises, as a normal's does
_HEAVY_TAILS = np.array([0.04, 0.1, 0.2, 0.4, 0.8])  # how fast it falls
_LOG_PRIOR = np.log([1, 1, 1, 0.5, 0.5, 0.3, 0.2, 0.1, 0.05])  # of the light tails, and then of the heavy ones
_FEWEST_VALUES = 8
_WIDE_GAP = 2  # standard deviations of the empty gap between two populations
_GAPS_TESTED = 4
_SHORTEST_TAIL = 40  # values below a gap to which the tail is fitted, if there are as many
_LONGEST_TAIL = 300


class TailGap(NamedTuple):
    beyond: Array  #: the places of the values beyond it
    p_value: float  #: allowing for all gaps


def spread(values: Array) -> float:
    """A standard deviation that outliers do not move; where most values are equal, the plain one."""
    median_deviation = float(np.median(np.abs(values - np.median(values))))
    return SIGMAS_PER_MAD * median_deviation or float(values.std())


def scatter(values: Array) -> float:
    """A standard deviation that neither a few outliers nor a majority of near zeros can move far."""
    half = len(values) // 2
    deviations = np.sort(np.abs(values - np.sort(values)[half]))
    winsorised = deviations.clip(max=deviations[-1 - len(values) // 16])
    return max(SIGMAS_PER_MAD * float(deviations[half]), _SIGMAS_PER_MEAN_DEVIATION * float(winsorised.mean()))


def ratio(size: float, noise: float) -> float:
    """A size in units of some noise. It is at most 1,000, since there may be no noise at all."""
    return float(size / max(noise, 1e-3 * size, 1e-300))


def middle(values: Array) -> float:
    """The median; where a wide gap parts the values in two, that of the larger part."""
    ordered = np.sort(values)
    few = int(FEW * len(values))
    steps = np.diff(ordered[few : len(values) - few])
    if len(steps):
        larger = max(np.split(ordered, [few + steps.argmax() + 1]), key=len)
        if steps.max() > _WIDE_GAP * spread(larger) and len(larger) >= _FEWEST_VALUES:
            return float(np.median(larger))
    return float(np.median(values))


def widest_gaps(values: Array, resolution: float, rng: "np.random.Generator") -> list[TailGap]:
    """The widest gaps in the distances from the middle, of values that were rounded to this `resolution`."""
    if len(values) < _FEWEST_VALUES or not np.ptp(values):
        return []
    unrounding = resolution * rng.uniform(-0.5, 0.5, len(values))
    distances = np.abs(values - middle(values) + unrounding)
    order = np.argsort(-distances)
    falling = distances[order]
    return [
        TailGap(order[:beyond], _p_value(falling, beyond, resolution)) for beyond in _candidates(falling, resolution)
    ]


def _candidates(falling: Array, resolution: float) -> list[int]:
    """For each gap that is worth a test, how many values lie beyond it."""
    few = int(FEW * len(falling))
    half = len(falling) // 2
    widths = -np.diff(falling[: half + 1]) * np.arange(1, half + 1)
    candidates = [int(place) + 1 for place in np.argsort(-widths[:few])[:_GAPS_TESTED]]
    # Further in, a skewed distribution is no Pareto, so a gap there must be wide as well.
    population = few + int(widths[few:].argmax()) + 1
    empty = falling[population - 1] - falling[population] - resolution
    if empty > _WIDE_GAP * SIGMAS_PER_MAD * np.median(falling[population:]):
        candidates.append(population)
    return candidates


def _p_value(falling: Array, beyond: int, resolution: float) -> float:
    """Of the gap after the first `beyond` distances."""
    size = len(falling)
    below = min(size - beyond - 1, max(_SHORTEST_TAIL, size // 2), _LONGEST_TAIL)
    # Over a threshold: first the value just beyond the gap, then those of the tail below it.
    excess = falling[beyond - 1 : beyond + below] - falling[beyond + below]
    excess[0] = max(excess[0] - resolution, excess[1])
    excess = excess / max(excess[1:].mean(), 1e-9 * excess[0], 1e-300)

    straight, log_slope = _straightened(excess)
    total = beyond * straight[:, 1] + straight[:, 1:].sum(axis=1) + 1e-290
    prior_weight = min(0.8, 10 / np.sqrt(size))  # many values need less of it
    log_posterior = _LOG_PRIOR * prior_weight - below * np.log(total) + log_slope[:, 1:].sum(axis=1)
    gap = np.minimum(beyond * (straight[:, 0] - straight[:, 1]), 1e15 * total)
    by_tail = np.exp(-below * np.log1p(gap / total))
    p_value = float(np.average(by_tail, weights=np.exp(log_posterior - log_posterior.max())))
    # The j-th gap has a share of 1 / (j (j + 1)) of the level, and these shares add up to 1.
    return min(1.0, p_value * beyond * (beyond + 1))


def _straightened(excess: Array) -> tuple[Array, Array]:
    """For each weight of tail, the excesses made exponential, and the log of that change's slope."""
    light = np.outer(_LIGHT_TAILS, excess)
    heavy = np.outer(_HEAVY_TAILS, excess)
    straight = np.vstack([excess * (1 + light / 2), np.log1p(heavy) / _HEAVY_TAILS[:, None]])
    log_slope = np.vstack([np.log1p(light), -np.log1p(heavy)])
    return straight, log_slope
