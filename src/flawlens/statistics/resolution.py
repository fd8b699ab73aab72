"""The step of a coarse gauge, also where its readings jitter in their last digits."""

import numpy as np

from flawlens.runtime.arrays import Array

_COMMON = 0.02  # the share of the readings from which a value is a mark of the scale
_JITTER = 0.1  # of a step


def resolution(values: Array) -> float:
    """0 where none is seen. Two marks alone show a step only if they are neighbouring whole numbers."""
    steps = np.diff(np.unique(values))
    if not len(steps):
        return 0.0
    finest = float(steps.min()) if len(steps) > 1 or steps[0] == 1 else 0.0
    return max(finest, _under_jitter(values))


def _under_jitter(values: Array) -> float:
    """The step between tight clusters that lie evenly."""
    gaps = np.sort(np.diff(np.quantile(values, np.arange(_COMMON, 1, _COMMON), method="lower")))
    gaps = gaps[gaps > 0]
    for place in np.flatnonzero(gaps[:-1] < _JITTER * gaps[1:])[::-1] + 1:
        step, *wider = gaps[place:]
        is_even = bool(wider) and wider[0] < (1 + 2 * _JITTER) * step
        is_tight = gaps[:place].sum() < _JITTER * step * (len(wider) + 2)
        if is_tight and (is_even or abs(step - 1) < _JITTER):
            return float(step)
    return 0.0
