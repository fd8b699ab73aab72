"""The exhaustive search: the best score of a family of rules, for many outcomes at once.

Each column is cut into bins, so a condition is a span of bins and a rule is a rectangle in the table of two
columns' bins. A rule of one condition pairs its column with a constant one, which comes after the real columns.
"""

import math
from collections.abc import Callable
from functools import lru_cache, partial
from itertools import chain, combinations
from typing import NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from flawlens.features.catalogue import quantity
from flawlens.findings.binning import binned
from flawlens.findings.rules import FEWEST_IN_CATEGORY, Column, Columns, Rule, RuleKind
from flawlens.runtime.arrays import Array
from flawlens.runtime.jit import kernel
from flawlens.statistics.distributions import xlogx
from flawlens.tables.columns import FEWEST_ROWS

#: Outcomes scanned together. As a constant it lets the compiler turn the innermost loops into vector steps.
LANES = 128

_CACHE_LINE = 64  # bytes
_SIZE, _PAIR, _FIRST, _SECOND = range(4)  # of a winner: its rows, its two columns and its span in each
_MOST_LEADERS = 6
_SIZES_SEARCHED_FOR_LEADERS = 200


def lanes(*shape: int, dtype: DTypeLike) -> Array:
    """Zeros with `LANES` along the last axis, starting on a cache line: vector steps across two are slow."""
    size = math.prod(shape) * LANES * np.dtype(dtype).itemsize
    memory = np.zeros(size + _CACHE_LINE, dtype=np.uint8)
    start = -memory.ctypes.data % _CACHE_LINE
    return memory[start : start + size].view(dtype).reshape(*shape, LANES)


class Outcomes(NamedTuple):
    """`LANES` outcomes side by side."""

    weights: Array  #: a byte for each row and lane
    totals: Array
    sum_type: DTypeLike  #: the narrowest integers that hold any sum of one lane's weights

    @classmethod
    def of(cls, observed: Array, shuffled: Array) -> "Outcomes":
        """`shuffled` has an outcome in each row."""
        weights = lanes(len(observed), dtype=np.int8)
        weights[:, 0] = observed
        weights[:, 1:] = shuffled.T
        totals = weights.sum(axis=0, dtype=np.int32)
        largest_sums = totals if weights.min() >= 0 else np.abs(weights).sum(axis=0, dtype=np.int32)
        return cls(weights, totals.astype(np.int64), np.int16 if largest_sums.max() < 2**15 else np.int32)


class Scan(NamedTuple):
    maxima: Array  #: for each outcome, the best score of any rule
    leaders: Callable[[], list[Rule]]  #: the leading rules for the first outcome, best first, each on other columns


class Family:
    """Rules of one kind, which are judged against the best that the same kind scores on shuffles."""

    def __init__(self, kind: RuleKind, columns: Columns) -> None:
        self.kind = kind
        self.fewest = FEWEST_IN_CATEGORY if kind == RuleKind.CATEGORY else FEWEST_ROWS
        axes = (binned(name, column, kind) for name, column in columns.items() if _may_have(kind, column))
        self.axes = [axis for axis in axes if axis.spans]
        self.pairs = np.array(self._pairs(), dtype=np.int64).reshape(-1, 2)

        # The same as flat arrays for the kernel, with the constant column last.
        rows = len(next(iter(columns.values())).values)
        codes = [*(axis.codes for axis in self.axes), np.zeros(rows, dtype=np.uint8)]
        spans = [*(axis.spans for axis in self.axes), [(0, 1)]]
        self.codes = np.array(codes)
        self.bins = self.codes.max(axis=1).astype(np.int64) + 1
        self.spans = np.fromiter(chain.from_iterable(chain(*spans)), dtype=np.int64).reshape(-1, 2)
        self.span_starts = np.cumsum([0, *map(len, spans)])

    @classmethod
    def of_one_rule(cls, kind: RuleKind, inside: Array) -> "Family":
        """A family whose only rule selects these rows. It is empty if they are none or all."""
        family = cls(RuleKind.THRESHOLD, {"": Column(inside.astype(float))})
        family.kind = kind
        if not family.empty:
            family.spans[0] = family.spans[1]  # of the two thresholds on 0 and 1, the first selects the other rows
        return family

    @property
    def empty(self) -> bool:
        return not len(self.pairs)

    def _pairs(self) -> list[tuple[int, int]]:
        """The two columns of each table of bins."""
        places = range(len(self.axes))
        if self.kind != RuleKind.PAIR:
            constant = len(self.axes)
            return [(constant, place) for place in places]
        quantities = [quantity(axis.name) for axis in self.axes]
        return [(first, second) for first, second in combinations(places, 2) if quantities[first] != quantities[second]]

    def scan(self, outcomes: Outcomes, scale: int, total: int | None = None) -> Scan:
        """Score every rule on every outcome, in which a failure weighs `scale`.

        With `total`, every outcome is scored as if it had that much weight in all, so that a rule's score depends
        on its own rows alone.
        """
        heaviest, winners = self._heaviest_by_size(outcomes)
        totals = outcomes.totals if total is None else np.full(LANES, total)
        maxima = np.zeros(LANES)
        scores = np.zeros(len(winners))
        _score(heaviest, winners, totals, scale, _xlogx_table(len(outcomes.weights) * scale), maxima, scores)
        return Scan(maxima / scale, partial(self._leaders, scores, winners))

    def _heaviest_by_size(self, outcomes: Outcomes) -> tuple[Array, Array]:
        """The `heaviest` and the `winners` of `_scan`, which allocates nothing itself."""
        weights, _, dtype = outcomes
        table_shape = (self.bins[self.pairs].max(axis=0) + 1).tolist()
        rules = int(np.diff(self.span_starts)[self.pairs].prod(axis=1).sum())
        heaviest = lanes(min(len(weights), rules), dtype=dtype)
        winners = np.empty((len(heaviest), 4), np.int64)
        slots = np.full(len(weights), -1, np.int32)
        sums = lanes(*table_shape, dtype=dtype)
        sizes = np.zeros(table_shape, np.int64)
        strip = lanes(table_shape[1], dtype=dtype)
        along = lanes(dtype=dtype)
        layout = self.codes, self.bins, self.spans, self.span_starts, self.pairs
        used = _scan(*layout, weights, self.fewest, sums, sizes, strip, along, slots, heaviest, winners)
        return heaviest[:used], winners[:used]

    def _leaders(self, scores: Array, winners: Array) -> list[Rule]:
        leaders: dict[int, Rule] = {}
        for slot in np.lexsort((winners[:, _SIZE], -scores))[:_SIZES_SEARCHED_FOR_LEADERS]:
            _, pair, *spans = winners[slot].tolist()
            if scores[slot] > 0 and pair not in leaders and len(leaders) < _MOST_LEADERS:
                leaders[pair] = self._rule(pair, spans)
        return list(leaders.values())

    def _rule(self, pair: int, spans: list[int]) -> Rule:
        rule: Rule = ()
        for place, span in zip(self.pairs[pair], spans, strict=True):
            if place < len(self.axes):  # the constant column is no condition
                rule += self.axes[place].conditions(*self.spans[span])
        return rule


@lru_cache(maxsize=2)
def _xlogx_table(highest: int) -> Array:
    return xlogx(np.arange(highest + 1.0))


def _may_have(kind: RuleKind, column: Column) -> bool:
    """A column of numbers has no category but its nulls, so without any it need not be binned for those."""
    return kind != RuleKind.CATEGORY or column.levels is not None or column.has_nulls


@kernel
def _scan(
    codes: Array,
    bins: Array,
    spans: Array,
    span_starts: Array,
    pairs: Array,
    weights: Array,
    fewest: int,
    sums: Array,
    sizes: Array,
    strip: Array,
    along: Array,
    slots: Array,
    heaviest: Array,
    winners: Array,
) -> int:
    """For each size of rule, the highest weight that one selects, and in `winners` which does in the first lane.

    Among rules of one size the score rises with the weight, so no other rule can be the best.
    `heaviest` starts at 0, since a rule of no weight or less scores nothing.
    A size gets the next free row of both when it first turns up. `slots` tells which, and their number is returned.
    """
    rows = weights.shape[0]
    narrow = sums.dtype.type
    used = 0
    for pair in range(len(pairs)):
        down = pairs[pair, 0]
        across = pairs[pair, 1]

        # Count the rows and add up their weights in each cell of the table.
        for i in range(1, bins[down] + 1):
            for j in range(1, bins[across] + 1):
                sizes[i, j] = 0
                for lane in range(LANES):
                    sums[i, j, lane] = 0
        for row in range(rows):
            i = codes[down, row] + 1
            j = codes[across, row] + 1
            sizes[i, j] += 1
            for lane in range(LANES):
                sums[i, j, lane] += weights[row, lane]

        # Make it a summed-area table, in which a rectangle is told by its four corners.
        for i in range(bins[down]):
            for j in range(bins[across]):
                sizes[i + 1, j + 1] += sizes[i, j + 1] + sizes[i + 1, j] - sizes[i, j]
                # Through other arrays: the compiler makes no vector steps from one part of `sums` to another.
                for lane in range(LANES):
                    along[lane] = (along[lane] if j else 0) + sums[i + 1, j + 1, lane]
                    strip[j, lane] = (strip[j, lane] if i else 0) + along[lane]
                    sums[i + 1, j + 1, lane] = strip[j, lane]

        # Weigh every rectangle.
        for first in range(span_starts[down], span_starts[down + 1]):
            top, bottom = spans[first, 0], spans[first, 1]
            for j in range(bins[across] + 1):
                for lane in range(LANES):
                    strip[j, lane] = sums[bottom, j, lane] - sums[top, j, lane]
            for second in range(span_starts[across], span_starts[across + 1]):
                left, right = spans[second, 0], spans[second, 1]
                size = sizes[bottom, right] - sizes[bottom, left] - sizes[top, right] + sizes[top, left]
                if size < fewest or size == rows:
                    continue
                is_new = slots[size] < 0
                if is_new:
                    slots[size] = used
                    used += 1
                slot = slots[size]
                if is_new or narrow(strip[right, 0] - strip[left, 0]) > heaviest[slot, 0]:
                    winners[slot, _SIZE] = size
                    winners[slot, _PAIR] = pair
                    winners[slot, _FIRST] = first
                    winners[slot, _SECOND] = second
                for lane in range(LANES):
                    heaviest[slot, lane] = max(heaviest[slot, lane], narrow(strip[right, lane] - strip[left, lane]))
    return used


@kernel
def _score(
    heaviest: Array, winners: Array, totals: Array, scale: int, table: Array, maxima: Array, scores: Array
) -> None:
    """`rules.likelihood_ratio` from a `table` of x ln x: each lane's highest, and the first lane's at each size."""
    whole = len(table) - 1
    for slot in range(len(heaviest)):
        inside = winners[slot, _SIZE] * scale
        outside = whole - inside
        for lane in range(LANES):
            weight = heaviest[slot, lane]
            total = totals[lane]
            if weight * whole <= total * inside or not 0 < total < whole:
                continue
            failures = weight if weight < inside else inside
            rest = total - weight if total > weight else 0
            value = table[failures] + table[inside - failures] - table[inside]
            value += table[rest] + table[outside - rest] - table[outside]
            value -= table[total] + table[whole - total] - table[whole]
            if value > maxima[lane]:
                maxima[lane] = value
            if lane == 0:
                scores[slot] = value
