"""Groups that no column names: rows that follow one another and are alike, as a part's repeats or a lot are."""

import numpy as np

from flawlens.runtime.arrays import Array
from flawlens.statistics.rounding import resolution

_MOST_REPEATS = 12
_FEWEST_RUNS = 6
_ROWS_SEARCHED = 5000
_LEAST_Z = 3.3  # a p-value of 0.0005, since several lengths are tried
_LEAST_RATIO = 1.3  # of the steps between runs to those inside them

# Runs of unequal length:
_PLAIN_RATIO = 1.8
_LEAST_GAIN = 8  # in log likelihood, over steps of one size
_LONGEST_RUN = 3 * _MOST_REPEATS
_ROUNDS = 25
_MAIN = 0.5  # of one reading's variance

_MANY_RUNS = 12
_CLUMPED = 0.7  # of the changes that a random order has

# Lots:
_BLOCK = 10  # rows
_FEWEST_LOTS = 5
_REDUNDANT = 0.003  # of the largest variance
_BEYOND_CHANCE = 1.5


def repeats(table: Array, *, unequal: bool = True) -> Array | None:
    """Each row's run, from rows by readings, if the table falls into runs throughout.

    Repeats show as steps that are small, but for those from one thing to the next. Runs of `unequal` length are
    sought too, if none of one length are found.
    """
    steps = np.diff(table, axis=0)
    mostly_known = np.sum(~np.isnan(steps), axis=0) > len(steps) / 2
    steps = np.nan_to_num(steps[:, mostly_known])
    if not steps.size or len(table) < 2 * _FEWEST_RUNS:
        return None
    length = _run_length(steps[:_ROWS_SEARCHED])
    if length > 1:
        return np.arange(len(table)) // length
    if not unequal:
        return None
    return _unequal_runs(steps, [resolution(column[~np.isnan(column)]) for column in table[:, mostly_known].T])


def _run_length(steps: Array) -> int:
    """Of runs of one length, or else 1. Unlike a saw tooth's, the large steps go either way."""
    lengths = range(2, min(_MOST_REPEATS, (len(steps) + 1) // _FEWEST_RUNS) + 1)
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


def _unequal_runs(steps: Array, resolutions: list[float]) -> Array | None:
    moving = steps.any(axis=0)
    if not moving.any() or not _neighbours_are_alike(np.cumsum(steps[:, moving], axis=0)):
        return None
    unrounding = np.random.default_rng(0).triangular(-1, 0, 1, steps.shape) * resolutions
    is_large = _large_steps(np.square(_main_components((steps + unrounding)[:, moving])))
    if is_large is None:
        return None
    runs = np.append(0, np.cumsum(is_large))
    return runs if runs[-1] >= _FEWEST_RUNS and np.bincount(runs).max() <= _LONGEST_RUN else None


def _main_components(steps: Array) -> Array:
    """With a mean square of 1. Readings that go together take their large steps together, and so count once."""
    steps = steps / np.sqrt(np.square(steps).mean(axis=0))
    variances, axes = np.linalg.eigh(steps.T @ steps / len(steps))
    main = variances > _MAIN
    return np.asarray(steps @ axes[:, main] / np.sqrt(variances[main]))


def _neighbours_are_alike(table: Array) -> bool:
    """Between independent rows, a step in rank correlates with the next by -0.5, whatever their tails or trend."""
    ranks = np.column_stack([np.searchsorted(np.sort(column), column) for column in table.T])
    steps = np.diff(ranks, axis=0).astype(float)
    correlations = (steps[1:] * steps[:-1]).sum(axis=0) / (np.square(steps).sum(axis=0) + 1e-9)
    return bool(np.median(correlations) > -0.5 + max(0.1, 1.5 / np.sqrt(steps.size)))


def of_setting(values: Array) -> Array | None:
    """Each row's run, if a possible cause keeps its value through many short runs, as that of a part's repeats does."""
    runs = np.append(0, np.cumsum(np.diff(np.nan_to_num(values)) != 0))
    shares = np.unique(values, return_counts=True)[1] / len(values)
    changes_by_chance = len(values) * (1 - shares @ shares)
    most = min(_CLUMPED * changes_by_chance, changes_by_chance - 2.5 * np.sqrt(changes_by_chance))
    return runs if _MANY_RUNS <= runs[-1] < most else None


def lot_count(table: Array) -> int | None:
    """About how many lots rows by readings fall into, if any mixture of the readings differs from stretch to stretch.

    Lots that are too alike to be told apart in one reading still show in all together.
    """
    table = table[~np.isnan(table).any(axis=1)]
    blocks = len(table) // _BLOCK
    if blocks < _FEWEST_LOTS or not np.ptp(table, axis=0).any():
        return None
    table = table[:, np.ptp(table, axis=0) > 0]
    table = (table - table.mean(axis=0)) / table.std(axis=0)
    steps = np.diff(table, axis=0)
    variances, axes = np.linalg.eigh(steps.T @ steps / (2 * len(steps)))
    mixtures = table @ axes[:, variances > _REDUNDANT * variances[-1]]  # independent from one row to the next
    ranks = mixtures.argsort(axis=0).argsort(axis=0)
    scores = (ranks - ranks.mean(axis=0)) / ranks.std(axis=0)
    means = np.array([block.mean(axis=0) for block in np.array_split(scores, blocks)])
    courses, strengths, _ = np.linalg.svd(means, full_matrices=False)
    by_chance = (np.sqrt(blocks) + np.sqrt(means.shape[1])) ** 2 / _BLOCK  # Marchenko and Pastur's edge
    if strengths[0] ** 2 < _BEYOND_CHANCE * by_chance:
        return None
    likeness = max(0, courses[1:, 0] @ courses[:-1, 0])
    return max(_FEWEST_LOTS, round(blocks * (1 - likeness) / (1 + likeness)))


def _large_steps(squares: Array) -> Array | None:
    """Which they are, if steps of two sizes fit far better than of one. The squares have a mean of 1."""
    sizes = squares.mean(axis=1)
    is_large = sizes > np.median(sizes)
    shares = np.column_stack([~is_large, is_large]).astype(float)  # of each step, by expectation-maximisation
    for _ in range(_ROUNDS):
        totals = shares.sum(axis=0) + 1e-9
        variances = squares.T @ shares / totals + 1e-9
        log_odds = np.log(totals / len(squares)) - (squares @ (1 / variances) + np.log(variances).sum(axis=0)) / 2
        log_likelihoods = np.logaddexp(*log_odds.T)
        shares = np.exp(log_odds - log_likelihoods[:, None])
    gain = log_likelihoods.sum() + squares.size / 2
    ratio = np.sqrt(np.median(variances[:, 1] / variances[:, 0]))
    return np.asarray(shares[:, 1] > 0.5) if gain > _LEAST_GAIN and ratio > _PLAIN_RATIO else None
