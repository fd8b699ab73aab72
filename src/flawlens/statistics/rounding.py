"""The step in which a gauge reads."""

import numpy as np

from flawlens.runtime.arrays import Array

_MOST_STEPS = 50  # between the two nearest readings
_MOST_GAPS = 2000  # that are tried
_SLACK = 0.02  # of a step
_COMMON = 0.02  # the share of the readings from which a value is a mark of the scale
_JITTER = 0.1  # of a step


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


def resolution(values: Array) -> float:
    """The least step that a gauge shows, also where its readings jitter in their last digits, or 0.

    Two marks alone show a step only if they are neighbouring whole numbers.
    """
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
