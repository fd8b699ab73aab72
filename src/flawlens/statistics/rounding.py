"""The step in which a gauge reads."""

import numpy as np

from flawlens.runtime.arrays import Array

_MOST_STEPS = 50  # between the two nearest readings
_MOST_GAPS = 200  # that are tried
_SLACK = 0.05  # of a step, as when inches were turned into millimetres and rounded
_COMMON = 0.02  # the share of the readings from which a value is a mark of the scale
_JITTER = 0.1  # of a step


def step_of(values: Array) -> float:
    """The widest grid on which the values lie, or 0 if it is too fine to matter or they are all equal."""
    marks = np.unique(values)
    gaps = np.diff(marks)
    gaps = gaps[gaps > 1e-12 * np.abs(marks[1:])]
    if not len(gaps):
        return 0.0
    narrowest = gaps.min()
    multiples = np.outer(np.arange(1, _MOST_STEPS + 1), gaps[:: len(gaps) // _MOST_GAPS + 1] / narrowest)
    fits = np.abs(multiples - multiples.round()).max(axis=1) < _SLACK
    return float(f"{narrowest / (fits.argmax() + 1):.9g}") if fits.any() else 0.0


def rounding_variance(step: float) -> float:
    """That of the error which rounding to this step makes."""
    return step**2 / 12


def resolution(values: Array) -> float:
    """`step_of`, for a series that may be no gauge's, or whose readings jitter in their last digits.

    Two values alone are then steps only if they are neighbouring whole numbers. It is not for readings of several
    parts, whose evenly spaced sizes would pass for steps.
    """
    step = step_of(values)
    if step != 1 and len(np.unique(values)) < 3:
        return 0.0
    return max(step, _under_jitter(values))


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
