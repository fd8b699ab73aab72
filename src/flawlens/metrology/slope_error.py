"""Whether the masters span enough to fix a calibration's slope."""

import re

import numpy as np

from flawlens.metrology.calibration import MOST_SLOPE_ERROR
from flawlens.metrology.least_squares import LeastSquares, Masters
from flawlens.statistics.distributions import t_quantile

_PIXELS = r"(?i)pixel|px"
_HIGHEST_T = 32  # above any bound that is taken; it settles most cases without loading SciPy
_ENOUGH_FREEDOM = 3
_WIDE_SPAN = 10  # pixels, over which no edge's error tilts a line by much


def excess(fitted: LeastSquares, masters: Masters) -> float | None:
    """How far off the equation's overall slope may be, as a share of it, if that is over `MOST_SLOPE_ERROR`.

    It is the flattening, plus a one-sided bound of the sampling error.
    """
    calibration = fitted.calibration
    residuals = fitted.residuals
    predicted = masters.truth - residuals
    _, master_of, repeats = np.unique(masters.truth, return_inverse=True, return_counts=True)
    spare_masters = len(repeats) > len(calibration.terms)
    if spare_masters:  # readings of one master share its own error, so they count once
        residuals = np.bincount(master_of, residuals) / repeats
        predicted = np.bincount(master_of, predicted) / repeats
    freedom = len(residuals) - len(calibration.terms)
    variation = max(np.linalg.norm(predicted - predicted.mean()), 1e-300)
    standard_error = float(np.sqrt(residuals @ residuals / freedom) / variation)

    span = max(float(np.ptp(values)) for values in masters.inputs.values())
    are_pixels = any(re.search(_PIXELS, name) for name in masters.inputs)
    are_whole = not any((values % 1).any() for values in masters.inputs.values())
    # With no master to spare, the line runs through each one's own error, so pixels count as whole.
    one_count = 1 / span if are_whole or (are_pixels and not spare_masters) else 0.0
    if max(calibration.flattening + _HIGHEST_T * standard_error, one_count) <= MOST_SLOPE_ERROR:
        return None

    may_be_luck = freedom < _ENOUGH_FREEDOM and not (are_pixels and span >= _WIDE_SPAN)  # so few often fall in line
    bound = t_quantile(freedom, 0.99 if may_be_luck else 0.95) * standard_error
    error = max(calibration.flattening + bound, one_count)
    return error if error > MOST_SLOPE_ERROR else None
