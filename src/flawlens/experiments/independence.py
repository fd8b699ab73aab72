"""What counts as independent, in a test of changes to whole images."""

from collections.abc import Sequence

import numpy as np

from flawlens.experiments.causes.units import too_few
from flawlens.experiments.subject import Case
from flawlens.runtime.arrays import Array
from flawlens.words import count


def units_of(cases: Sequence[Case]) -> Array:
    """Each case's group, numbered from 0; or its own number, if too few groups have defects."""
    if too_few(_groups_with_defects(cases)):
        return np.arange(len(cases))
    return np.unique([case.group for case in cases], return_inverse=True)[1]


def caveat(cases: Sequence[Case]) -> str:
    """Empty, unless images of one group were counted on their own."""
    groups = _groups_with_defects(cases)
    if not too_few(groups) or len({case.group for case in cases}) == len(cases):
        return ""
    return (
        f"The defects lie in only {count(len(set(groups)), 'group')}, so each image was counted on its own. "
        "The bounds hold for these groups, and others may differ."
    )


def extent(cases: Sequence[Case]) -> str:
    return f"{count(len(cases), 'image')} in {count(len({case.group for case in cases}), 'group')}"


def _groups_with_defects(cases: Sequence[Case]) -> list[int]:
    return [case.group for case in cases if case.bad]
