"""The paper's random trees: each node splits on a random feature at a random threshold, and is scored as it grows."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from flawlens.runtime.arrays import Array
from flawlens.runtime.jit import kernel

# A node on the stack: its stretch of training rows, its stretch of held-out rows, its depth, and its ones.
_START, _STOP, _HELD_START, _HELD_STOP, _DEPTH, _ONES = range(6)
_TRAINING, _HELD_OUT = range(2)
_MORE_ZEROS, _EVEN, _MORE_ONES = range(3)  # the training rows of a leaf


class TreeLimits(NamedTuple):
    max_depth: int | None = None
    min_split: int = 2  #: the fewest rows in a node that is split
    min_leaf: int = 1


@dataclass(frozen=True, kw_only=True)
class Growth:
    """Sums over all nodes of a forest. The trees themselves are not kept."""

    index_sums: Array  #: for each feature, the sum of its nodes' IDX
    nodes: Array  #: for each feature, how many nodes split on it
    votes: Array  #: for each feature and rank, the sum of IDX times DIR of the splits above that rank
    in_leaves: Array  #: how many rows end in one: by training or held out, by the kind of leaf, and by their value

    @property
    def right_in_training(self) -> Array:
        return _right(self.in_leaves[_TRAINING])

    @property
    def right_held_out(self) -> Array:
        return _right(self.in_leaves[_HELD_OUT])

    def joined(self, other: "Growth") -> "Growth":
        return Growth(**{name: sums + getattr(other, name) for name, sums in vars(self).items()})

    def opposite(self) -> "Growth":
        """The same seed grows the same trees if zeros and ones change places."""
        return replace(self, votes=-self.votes, in_leaves=self.in_leaves[:, ::-1, ::-1])


def _right(rows: Array) -> Array:
    """The right answers for the zeros and for the ones. A leaf answers 1 if most of its training rows are."""
    return np.array([rows[_MORE_ZEROS, 0] + rows[_EVEN, 0], rows[_MORE_ONES, 1]])


class RankedTable:
    """Columns as ranks, which trees compare. A null ranks above every value, so that it goes to the false child."""

    def __init__(self, columns: Sequence[Array], rows: int) -> None:
        self.distinct = [np.unique(column[~np.isnan(column)]) for column in columns]
        self._ranks = np.empty((len(columns), rows), np.int32)
        most = max(map(len, self.distinct), default=0)
        self._levels = np.full((len(columns), most + 1), np.inf)  # the value of each rank
        for feature, (distinct, column) in enumerate(zip(self.distinct, columns, strict=True)):
            self._ranks[feature] = np.searchsorted(distinct, column)
            self._levels[feature, : len(distinct)] = distinct

    def grow(self, outcome: Array, training: Array, limits: TreeLimits, *, trees: int, seed: int) -> Growth:
        """Grow trees on the rows for which `training` is true, and hold out the others."""
        rows = np.argsort(~training, kind="stable").astype(np.uint32)  # unsigned places need no test of their sign
        max_depth = len(rows) if limits.max_depth is None else limits.max_depth
        stack = np.empty((len(rows) + 1, 6), np.int64)
        features = np.arange(len(self._ranks))
        sums = np.zeros((2, len(features)))
        votes = np.zeros(self._levels.shape)
        in_leaves = np.zeros((2, 3, 2))
        table = self._ranks, self._levels, outcome, int(training.sum())
        settings = trees, max_depth, limits.min_split, limits.min_leaf, seed
        _grow(*table, *settings, rows, stack, features, sums, votes, in_leaves)
        return Growth(index_sums=sums[0], nodes=sums[1], votes=votes, in_leaves=in_leaves)


@kernel
def node_scores(ones: int, zeros: int, true_ones: int, true_zeros: int, rows: int) -> tuple[float, ...]:
    """DS, TS, U and IDX (equations 6-9, Table II), and DIR: 1 if the true child has the higher target rate."""
    ds = (abs(2 * true_ones - ones) / ones + abs(2 * true_zeros - zeros) / zeros) / 2
    lead = true_ones * zeros - true_zeros * ones
    ts = abs(lead) / (ones * zeros)
    usage = (ones + zeros) / rows

    if ts == 0:  # empty
        degree = 0.0
    elif ts < 0.25:  # weak
        degree = 0.1
    elif ts < 0.5:  # middle
        degree = 0.2
    elif ts < 1:  # strong
        degree = 0.3
    else:  # full
        degree = 0.5

    if true_ones == 0 or true_zeros == 0:  # confirmation
        status = 0.5
    elif 2 * true_ones == ones or 2 * true_zeros == zeros:  # half reduction
        status = 0.2
    else:  # reduction
        status = 0.0

    index = usage * ((1 + ds) * ts + degree + status)
    direction = lead / abs(lead) if lead else 0.0
    return ds, ts, usage, index, direction


@kernel
def _partition(rows: Array, start: int, stop: int, ranks: Array, cut: int) -> int:
    """Move the rows ranked up to `cut` to the front of their stretch, and return where they end."""
    front = np.uint64(start)
    for place in range(np.uint64(start), np.uint64(stop)):
        row = rows[place]
        rows[place] = rows[front]
        rows[front] = row
        front += np.uint64(ranks[row] <= cut)
    return int(np.int64(front))


@kernel
def _grow(
    ranks: Array,
    levels: Array,
    outcome: Array,
    trained: int,
    trees: int,
    max_depth: int,
    min_split: int,
    min_leaf: int,
    seed: int,
    rows: Array,
    stack: Array,
    features: Array,
    sums: Array,
    votes: Array,
    in_leaves: Array,
) -> None:
    """Grow trees on the first `trained` rows, true child first. The other rows only follow the splits.

    Its steps stay in one function, since numba compiles a called kernel once alone and again inside its caller.
    """
    np.random.seed(seed)
    for _ in range(trees):
        top = 0
        stack[top, _START] = 0
        stack[top, _STOP] = trained
        stack[top, _HELD_START] = trained
        stack[top, _HELD_STOP] = len(rows)
        stack[top, _DEPTH] = 0
        stack[top, _ONES] = 0
        for place in range(trained):
            stack[top, _ONES] += outcome[rows[place]]
        while top >= 0:
            start = stack[top, _START]
            stop = stack[top, _STOP]
            held_start = stack[top, _HELD_START]
            held_stop = stack[top, _HELD_STOP]
            depth = stack[top, _DEPTH]
            ones = stack[top, _ONES]
            size = stop - start

            # Draw features without replacement, until one varies in this node, between the ranks `low` and `high`.
            feature = -1
            low = high = 0
            if 0 < ones < size and depth < max_depth and size >= min_split and size >= 2 * min_leaf:
                for tried in range(len(features)):
                    pick = tried + int(np.random.random() * (len(features) - tried))
                    candidate = features[pick]
                    features[pick] = features[tried]
                    features[tried] = candidate
                    low = len(rows)
                    peak = -1
                    for place in range(np.uint64(start), np.uint64(stop)):
                        rank = ranks[candidate, rows[place]]
                        low = min(low, rank)
                        peak = max(peak, rank)
                    high = peak
                    if levels[candidate, peak] == np.inf:  # the highest value lies below the nulls
                        high = low
                        for place in range(start, stop):
                            if high < ranks[candidate, rows[place]] < peak:
                                high = ranks[candidate, rows[place]]
                    if low < peak:
                        feature = candidate
                        break

            # Draw a threshold between their values, move `low` up to it by bisection, and split there.
            middle = start
            if feature >= 0:
                threshold = levels[feature, low] + np.random.random() * (levels[feature, high] - levels[feature, low])
                while high - low > 1:
                    half = (low + high) // 2
                    if levels[feature, half] <= threshold:
                        low = half
                    else:
                        high = half
                middle = _partition(rows, start, stop, ranks[feature], low)

            # Without a split that is allowed, it is a leaf.
            if min(middle - start, stop - middle) < min_leaf:
                kind = _MORE_ONES if 2 * ones > size else _EVEN if 2 * ones == size else _MORE_ZEROS
                in_leaves[_TRAINING, kind, 0] += size - ones
                in_leaves[_TRAINING, kind, 1] += ones
                for place in range(held_start, held_stop):
                    in_leaves[_HELD_OUT, kind, 1 if outcome[rows[place]] else 0] += 1
                top -= 1
                continue

            # Score the split.
            true_ones = 0
            for place in range(np.uint64(start), np.uint64(middle)):
                true_ones += outcome[rows[place]]
            index, direction = node_scores(ones, size - ones, true_ones, middle - start - true_ones, trained)[3:]
            sums[0, feature] += index
            sums[1, feature] += 1
            votes[feature, low] += index * direction

            # The false child takes the node's place on the stack, and the true child goes on top.
            held_middle = _partition(rows, held_start, held_stop, ranks[feature], low)
            stack[top, _START] = middle
            stack[top, _HELD_START] = held_middle
            stack[top, _DEPTH] = depth + 1
            stack[top, _ONES] = ones - true_ones
            top += 1
            stack[top, _START] = start
            stack[top, _STOP] = middle
            stack[top, _HELD_START] = held_start
            stack[top, _HELD_STOP] = held_middle
            stack[top, _DEPTH] = depth + 1
            stack[top, _ONES] = true_ones
