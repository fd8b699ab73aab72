"""What counts as independent in a test."""

from collections.abc import Sequence

import numpy as np

from flawlens.runtime.arrays import Array

#: With fewer groups no test by groups can pass, however plain the effect.
FEWEST_GROUPS = 10


def too_few(groups: Sequence[object]) -> bool:
    return len(set(groups)) < FEWEST_GROUPS


def units(groups: Sequence[object], images: Sequence[str]) -> Array:
    """Each row's group, numbered from 0; or its image, if the groups are too few. A verdict then holds for these."""
    return np.unique(np.array(images if too_few(groups) else groups), return_inverse=True)[1]
