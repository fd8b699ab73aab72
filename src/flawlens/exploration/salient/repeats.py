"""Repeat readings that no column names: rows that are alike in runs of one length."""

import numpy as np

from flawlens.runtime.arrays import Array

_MOST_REPEATS = 12
_FEWEST_RUNS = 6
_ROWS_SEARCHED = 5000
_LEAST_Z = 3.3  # a p-value of 0.0005, since several lengths are tried
_LEAST_RATIO = 1.3  # of the steps between runs to those inside them


def run_length(table: Array) -> int:
    """How many rows in a row repeat one thing, in a table that does so throughout; else 1.

    Repeats show as steps that are small but for every k-th. Unlike a saw tooth's, those go either way.
    """
    steps = np.diff(table[:_ROWS_SEARCHED], axis=0)
    mostly_known = np.sum(~np.isnan(steps), axis=0) > len(steps) / 2
    steps = np.nan_to_num(steps[:, mostly_known])
    if not steps.size:
        return 1
    lengths = range(2, min(_MOST_REPEATS, len(table) // _FEWEST_RUNS) + 1)
    z_scores = {length: _z_score(steps, length) for length in lengths}
    plain = [length for length in lengths if z_scores[length] > _LEAST_Z]
    return max(plain, key=z_scores.__getitem__, default=1)


def _z_score(steps: Array, length: int) -> float:
    """Wilcoxon's, for larger steps between runs of this length than inside them. It is 0 if they are hardly larger."""
    phase = np.arange(len(steps)) % length
    saw_tooth = np.array([np.median(steps[first::length], axis=0) for first in range(length)])
    by_column = np.abs(steps - saw_tooth[phase])
    sizes = (by_column / (by_column.mean(axis=0) + 1e-300)).mean(axis=1)
    between = phase == length - 1
    if np.median(sizes[between]) <= _LEAST_RATIO * np.median(sizes[~between]):
        return 0.0
    ranks = np.argsort(np.argsort(sizes, kind="stable")) / len(sizes) - 0.5
    return float(ranks[between].mean() * np.sqrt(12 * between.sum() / (1 - 1 / length)))
