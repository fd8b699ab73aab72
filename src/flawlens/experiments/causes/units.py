"""What counts as independent in a test."""

from collections.abc import Hashable, Sequence

import numpy as np

from flawlens.runtime.arrays import Array

#: With fewer groups no test by groups can pass, however plain the effect.
FEWEST_GROUPS = 10


def too_few(groups: Sequence[object]) -> bool:
    return len(set(groups)) < FEWEST_GROUPS


def units(*levels: Sequence[Hashable]) -> Array:
    """Each row's unit, numbered from 0, at the first level that has enough: groups, then images, then defects.

    Below the first, a verdict holds only for the groups at hand.
    """
    level = next((level for level in levels if not too_few(level)), levels[-1])
    numbers: dict[Hashable, int] = {}
    return np.array([numbers.setdefault(unit, len(numbers)) for unit in level], dtype=np.intp)
