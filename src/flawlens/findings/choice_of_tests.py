"""Which permutation tests a table needs, and how they share the probability of a false finding."""

from collections.abc import Iterator

import numpy as np

from flawlens.findings import permutations
from flawlens.findings.permutations import PermutationTest
from flawlens.findings.problem import Problem
from flawlens.runtime.arrays import Array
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
    best = None
    highest = _FOLLOWS_SIZE
    for cluster in (problem.unit, problem.group):
        sizes = np.bincount(cluster)
        row_sizes = sizes[cluster]
        if np.count_nonzero(sizes) < FEW_GROUPS or np.ptp(row_sizes) == 0:
            continue
        size_ranks = _centred_ranks(row_sizes, np.argsort(row_sizes))
        for name, column in problem.columns.items():
            if column.levels is not None or column.has_nulls or np.ptp(column.values) == 0:
                continue
            correlation = abs(float(size_ranks @ _centred_ranks(column.values, column.order)))
            if correlation > highest:
                best = name
                highest = correlation
    return best


def _centred_ranks(values: Array, order: Array) -> Array:
    """Ranks with mean 0 and length 1, so that the product of two is Spearman's correlation."""
    ranked = values[order]
    ranks = np.empty(len(values))
    ranks[order] = np.searchsorted(ranked, ranked) + np.searchsorted(ranked, ranked, "right") - len(values)
    return np.asarray(ranks / np.sqrt(ranks @ ranks))
