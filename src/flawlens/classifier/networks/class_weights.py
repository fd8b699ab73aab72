"""How much a rare class counts in learning."""

import numpy as np

from flawlens.runtime.arrays import Array


def balance(labels: Array) -> Array:
    """A weight per row, with mean 1, that lifts a rare class halfway (on a log scale) to the common one."""
    weights = np.bincount(labels)[labels] ** -0.5
    return np.asarray(weights / weights.mean())
