"""Which permutation tests a table needs, and how they share the probability of a false finding."""

from collections.abc import Iterator

import numpy as np

from flawlens.findings import permutations
from flawlens.findings.permutations import PermutationTest
from flawlens.findings.problem import Problem
from flawlens.runtime.arrays import Array, starts
from flawlens.tables.columns import FEW_GROUPS, FEWEST_ROWS

_CROWDING_SHARE = 0.15
_FOLLOWS_SIZE = 0.75  # Spearman's correlation with the number of rows in an image or a group


def tests_for(problem: Problem) -> Iterator[tuple[PermutationTest, float]]:
    """The tests, each with its share. The shares add up to 1."""
    layout = problem.failed, problem.group, problem.unit
    share = 1.0
    counting_column = _follows_size(problem)
    if counting_column:
        share -= _CROWDING_SHARE
        yield permutations.crowding(counting_column, problem.columns[counting_column], *layout), _CROWDING_SHARE
    if _few_large_groups(problem.group):
        share /= 2
        yield permutations.within_groups(problem.columns, *layout), share
    yield permutations.across_groups(problem.columns, *layout), share


def _few_large_groups(group: Array) -> bool:
    """Whether the groups are too few to show much by changing places, but large enough to be compared inside."""
    sizes = np.bincount(group)
    typical = float(sizes @ sizes) / len(group)  # the size of the group that a row is in
    return typical >= 2 * FEWEST_ROWS and len(group) / typical < FEW_GROUPS


def _follows_size(problem: Problem) -> str | None:
    """The column that counts the rows of an image or a group, or nearly does."""
    ranked_sizes = []
    for cluster in (problem.unit, problem.group):
        sizes = np.bincount(cluster)
        row_sizes = sizes[cluster]
        if np.count_nonzero(sizes) >= FEW_GROUPS and np.ptp(row_sizes):
            ranked_sizes.append(_centred_ranks(row_sizes, np.argsort(row_sizes)))
    if not ranked_sizes:
        return None
    correlations = {}
    for name, column in problem.columns.items():
        if column.levels is None and not column.has_nulls and np.ptp(column.values):
            ranks = _centred_ranks(column.values, column.order)
            correlations[name] = max(abs((sizes * ranks).sum()) for sizes in ranked_sizes)
    following = [name for name, correlation in correlations.items() if correlation > _FOLLOWS_SIZE]
    return max(following, key=correlations.__getitem__, default=None)


def _centred_ranks(values: Array, order: Array) -> Array:
    """Ranks with mean 0 and length 1, so that the product of two is Spearman's correlation."""
    ties = starts(values[order])
    ranks = np.empty(len(values))
    ranks[order] = np.repeat(ties[:-1] + ties[1:] - len(values), np.diff(ties))
    return np.asarray(ranks / np.sqrt(np.square(ranks).sum()))
