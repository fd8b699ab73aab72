"""The step in which a gauge reads."""

import numpy as np

from flawlens.runtime.arrays import Array

_MOST_STEPS = 50  # between the two nearest readings
_MOST_GAPS = 2000  # that are tried
_SLACK = 0.02  # of a step


def step_of(values: Array) -> float:
    """The widest grid on which all values lie, or 0 if it is too fine to matter or they are all equal."""
    gaps = np.diff(np.unique(values))
    gaps = gaps[gaps > 1e-12 * np.abs(values).max()]
    if not len(gaps):
        return 0.0
    narrowest = gaps.min()
    gaps = gaps[:: len(gaps) // _MOST_GAPS + 1]
    for steps in range(1, _MOST_STEPS + 1):
        multiples = gaps * steps / narrowest
        if np.abs(multiples - multiples.round()).max() < _SLACK:
            return float(f"{narrowest / steps:.9g}")
    return 0.0


def rounding_variance(step: float) -> float:
    """That of the error which rounding to this step makes."""
    return step**2 / 12
