"""Lots that no column names. Where the baseline's pictures change again and again, so may the later ones."""

import numpy as np

from flawlens.exploration.changes.departures import FEWEST_IN_BASELINE
from flawlens.exploration.salient import steps
from flawlens.runtime.arrays import Array

_ALPHA = 0.05  # for each measure; a cut too many costs less than a lot that is taken for many parts
_SAME_CUT = 8  # rows


def starts(values: Array, baseline: int) -> Array:
    """The first row of each lot, from rows by measures. Empty unless the baseline has enough lots to judge by."""
    of_baseline = _cuts(values[:baseline])
    if len(of_baseline) < FEWEST_IN_BASELINE:
        return np.zeros(0, dtype=int)
    return np.concatenate([of_baseline, baseline + _cuts(values[baseline:])])


def _cuts(values: Array) -> Array:
    places = []
    for measure in values.T:
        known = np.flatnonzero(~np.isnan(measure))
        if len(known) and np.ptp(measure[known]):
            places += [known[step.place] for step in steps.find(measure[known], _ALPHA)]
    cuts = [0]
    for place in sorted(places):
        if place > cuts[-1] + _SAME_CUT:
            cuts.append(place)
    return np.array(cuts)
