"""Values that stand apart from the tail of the others, whatever that tail's weight.

Beyond a threshold most distributions are near a generalised Pareto. Once that is straightened to an exponential,
the gap below the j-th largest value, times j, is one more exponential draw (Renyi). Its p-value is averaged over the
tail's weights by how well each fits the values below the gap.
"""

import numpy as np

from flawlens.runtime.arrays import Array

_LIGHT = np.array([0.8, 0.3, 0.1, 0])  # how fast the hazard rises, as a normal's does
_HEAVY = np.array([0.04, 0.1, 0.2, 0.4, 0.8])  # how fast it falls
_PRIOR = np.log([1, 1, 1, 0.5, 0.5, 0.3, 0.2, 0.1, 0.05])  # many values need less of it
_FEWEST, _WIDE = 8, 2  # values; standard deviations of the empty gap between two populations
FEW = 0.15  # a larger share of the values is a population of its own


def spread(values: Array) -> float:
    """A standard deviation that outliers do not move; where most values are equal, the plain one."""
    return 1.4826 * float(np.median(np.abs(values - np.median(values)))) or float(values.std())


def middle(values: Array) -> float:
    """The median; where a wide gap parts the values in two, that of the larger part."""
    ordered, few = np.sort(values), int(FEW * len(values))
    if len(steps := np.diff(ordered[few : len(values) - few])):
        larger = max(np.split(ordered, [few + steps.argmax() + 1]), key=len)
        if steps.max() > _WIDE * spread(larger) and len(larger) >= _FEWEST:
            return float(np.median(larger))
    return float(np.median(values))


def farthest(values: Array, rng: np.random.Generator) -> list[tuple[Array, float]]:
    """The widest gaps in the distances from the median: the places beyond each, and a p-value allowing for all gaps."""
    distinct = np.unique(values)
    if len(values) < _FEWEST or len(distinct) < 2:
        return []
    steps = np.diff(distinct)
    step = steps.min() if len(distinct) > 2 or steps[0] == 1 else 0.0  # of a gauge that rounds: its ties are spread out
    away = np.abs(values - middle(values) + step * rng.uniform(-0.5, 0.5, len(values)))
    order, most = np.argsort(-away), int(FEW * len(values))
    top, found = away[order], []
    gaps = np.diff(top[: len(values) // 2 + 1]) * np.arange(1, len(values) // 2 + 1)
    deep = most + gaps[most:].argmin()  # so far in, a skewed distribution is no Pareto: the gap must be wide as well
    wide = top[deep] - top[deep + 1] - step > _WIDE * 1.4826 * np.median(top[deep + 1 :])
    for above in 1 + np.array([*np.argsort(gaps[:most])[:4], *[deep] * bool(wide)]):
        below = min(len(values) - above - 1, max(40, len(values) // 2), 300)
        excess = top[above - 1 : above + below] - top[above + below]
        excess[0] = max(excess[0] - step, excess[1])
        excess = excess / max(excess[1:].mean(), 1e-9 * excess[0], 1e-300)
        light, heavy = np.outer(_LIGHT, excess), np.outer(_HEAVY, excess)
        straight = np.vstack([excess * (1 + light / 2), np.log1p(heavy) / _HEAVY[:, None]])
        slope = np.vstack([np.log1p(light), -np.log1p(heavy)])
        total = above * straight[:, 1] + straight[:, 1:].sum(axis=1) + 1e-290
        fit = _PRIOR * min(0.8, 10 / np.sqrt(len(values))) - below * np.log(total) + slope[:, 1:].sum(axis=1)
        gap = np.minimum(above * (straight[:, 0] - straight[:, 1]), 1e15 * total)
        chance = np.average(np.exp(-below * np.log1p(gap / total)), weights=np.exp(fit - fit.max()))
        found.append((order[:above], min(1.0, float(chance) * above * (above + 1))))
    return found
