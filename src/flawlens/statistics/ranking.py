"""How well scores rank the bad above the good, at any threshold."""

import numpy as np

from flawlens.runtime.arrays import Array


def auroc(scores: Array, bad: Array) -> float:
    """The chance that a bad row outscores a good one, where a tie counts half."""
    good_scores = np.sort(scores[~bad])
    below = np.searchsorted(good_scores, scores[bad], "left")
    not_above = np.searchsorted(good_scores, scores[bad], "right")
    return float((below + not_above).mean() / (2 * len(good_scores)))


def auroc_error_by_chance(bad: Array) -> float:
    """The standard error of the AUROC of scores that tell nothing (Mann and Whitney)."""
    return float(np.sqrt((len(bad) + 1) / (12 * bad.sum() * (~bad).sum())))


def partial_area(false_share: Array, true_share: Array, limit: float) -> float:
    """The mean height of a rising curve from its origin up to a `limit` on its first axis."""
    across = np.append(0, false_share)
    up = np.append(0, true_share)
    inside = across < limit
    first_beyond = np.count_nonzero(inside)
    crossing = slice(first_beyond - 1, first_beyond + 1)
    at_limit = np.interp(limit, across[crossing], up[crossing])
    return float(np.trapezoid(np.append(up[inside], at_limit), np.append(across[inside], limit)) / limit)
