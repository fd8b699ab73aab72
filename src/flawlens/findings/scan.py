"""The exhaustive search: the best score of a family of rules, for many outcomes at once.

Each column is cut into bins, so a condition is a span of bins and a rule is a rectangle in the table of two
columns' bins. A rule of one condition pairs its column with one that is the same for every row.
"""

import math
from dataclasses import dataclass
from itertools import chain, combinations

import numpy as np
from numpy.typing import DTypeLike

from flawlens.features.catalogue import quantity
from flawlens.findings.rules import FEWEST_IN_CATEGORY, Column, Columns, Condition, Rule
from flawlens.runtime.arrays import Array
from flawlens.runtime.jit import kernel
from flawlens.statistics.distributions import xlogx
from flawlens.tables.columns import FEWEST_ROWS

#: Outcomes scanned together. As a constant it lets the compiler turn the innermost loops into vector steps.
LANES = 128

_FINE, _BAND, _COARSE = 64, 32, 16
_MOST_LEVELS = 250


def lanes(*shape: int, dtype: DTypeLike) -> Array:
    """Zeros with `LANES` along the last axis, starting on a cache line: vector steps across two are slow."""
    size = math.prod(shape) * LANES * np.dtype(dtype).itemsize
    memory = np.zeros(size + 64, dtype=np.uint8)
    return memory[-memory.ctypes.data % 64 :][:size].view(dtype).reshape(*shape, LANES)


@dataclass(frozen=True)
class Axis:
    """A column in bins. The last bin holds the nulls, and the one before it any levels too rare to try."""

    name: str
    column: Column
    marks: Array  #: each bin's highest value, or its level's number
    codes: Array  #: each row's bin
    spans: list[tuple[int, int]]  #: the conditions, each from one bin up to another

    def conditions(self, low: int, high: int) -> Rule:
        if low > len(self.marks):
            return (Condition(self.name, "==", None),)
        if self.column.levels is not None:
            return (Condition(self.name, "==", self.column.levels[int(self.marks[low])]),)
        above = [Condition(self.name, ">", float(self.marks[low - 1]))] if low else []
        below = [Condition(self.name, "<=", float(self.marks[high - 1]))] if high < len(self.marks) else []
        return (*above, *below)


def _axis(name: str, column: Column, bins: int, kinds: str) -> Axis:
    """Bin a column, with the spans of these `kinds`: thresholds, bands, categories."""
    ranked = column.values[column.order]
    fresh = np.flatnonzero(np.append(ranked[1:] != ranked[:-1], True)) if len(ranked) else np.zeros(0, int)
    spans = []
    if column.levels is None:
        if len(fresh) > bins:  # cut at the change of value nearest to each quantile
            wanted = np.arange(1, bins + 1) * len(ranked) / bins - 1
            fresh = fresh[np.unique(np.rint(np.interp(wanted, fresh, np.arange(len(fresh)))).astype(int))]
        marks = ranked[fresh]
        binned = np.repeat(np.arange(len(marks)), np.diff(fresh, prepend=-1))
        inner = range(1, len(marks))
        if "threshold" in kinds:
            spans = [(0, cut) for cut in inner] + [(cut, len(marks)) for cut in inner]
        if "band" in kinds:
            spans = list(combinations(inner, 2))
    else:
        sizes = np.diff(fresh, prepend=-1)
        common = np.argsort(-sizes, kind="stable")[:bins]
        marks, place = ranked[fresh][common], np.full(len(fresh), len(common))
        place[common] = np.arange(len(common))
        binned = np.repeat(place, sizes)
        if "category" in kinds:
            spans = [(level, level + 1) for level in range(len(marks))]
    codes = np.full(len(column.values), len(marks) + 1, dtype=np.uint8)
    codes[column.order] = binned
    if "category" in kinds and len(ranked) < len(codes):
        spans.append((len(marks) + 1, len(marks) + 2))
    return Axis(name, column, marks, codes, spans)


class Family:
    """Rules of one kind, which are judged against the best that the same kind scores on shuffles."""

    def __init__(self, kind: str, columns: Columns) -> None:
        bins, kinds = {
            "threshold": (_FINE, "threshold"),
            "category": (_MOST_LEVELS, "category"),
            "band": (_BAND, "band"),
            "pair": (_COARSE, "threshold category"),
        }[kind]
        self.kind = kind
        self.fewest = FEWEST_IN_CATEGORY if kind == "category" else FEWEST_ROWS
        useful = {
            name: column
            for name, column in columns.items()
            if kind != "category" or column.levels is not None or len(column.order) < len(column.values)
        }
        self.axes = [axis for item in useful.items() if (axis := _axis(*item, bins, kinds)).spans]
        places = range(len(self.axes))
        pairs = combinations(places, 2) if kind == "pair" else ((len(places), place) for place in places)
        quantities = [*(quantity(axis.name) for axis in self.axes), None]
        apart = [(first, second) for first, second in pairs if quantities[first] != quantities[second]]
        self.pairs = np.array(apart, dtype=np.int64).reshape(-1, 2)
        rows = len(next(iter(columns.values())).values)
        self.codes = np.array([*(axis.codes for axis in self.axes), np.zeros(rows, dtype=np.uint8)])
        self.bins = self.codes.max(axis=1).astype(np.int64) + 1
        ends = chain.from_iterable(chain(*(axis.spans for axis in self.axes), [(0, 1)]))
        self.spans = np.fromiter(ends, dtype=np.int64).reshape(-1, 2)
        self.span_starts = np.cumsum([0, *(len(axis.spans) for axis in self.axes), 1])

    def scan(self, weights: Array, scale: int, total: int | None = None) -> tuple[Array, list[Rule]]:
        """The best score for each of the outcomes, and the leading rules for the first, best first.

        `weights` has a row per row and `LANES` columns; a failure weighs `scale`. With `total`, every outcome is
        scored as if it had that much weight in all, so that a rule's score depends on its own rows alone.
        """
        rows = len(weights)
        shape = (self.bins[self.pairs].max(axis=0) + 1).tolist()
        best, where = lanes(rows + 1, dtype=weights.dtype), np.full((rows + 1, 3), -1)
        sums, sizes = lanes(*shape, dtype=weights.dtype), np.zeros(shape, np.int64)
        layout = self.codes, self.bins, self.spans, self.span_starts, self.pairs
        work = lanes(shape[1], dtype=weights.dtype), lanes(dtype=weights.dtype)
        _scan(*layout, weights, self.fewest, sums, sizes, *work, best, where)
        totals = weights.sum(axis=0, dtype=np.int64) if total is None else np.full(LANES, total)
        steps = np.arange(rows * scale + 1.0)
        highest, first = np.zeros(LANES), np.zeros(rows + 1)
        _score(best, where, totals, scale, xlogx(steps), highest, first)
        leaders: dict[int, Rule] = {}
        for size in np.argsort(-first, kind="stable")[:200]:
            pair, *spans = where[size].tolist()
            if first[size] > 0 and pair not in leaders and len(leaders) < 6:
                sides = zip(self.pairs[pair], spans, strict=True)
                parts = [self.axes[at].conditions(*self.spans[span]) for at, span in sides if at < len(self.axes)]
                leaders[pair] = sum(parts, ())
        return highest / scale, list(leaders.values())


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
    best: Array,
    where: Array,
) -> None:
    """For each size of rule, the highest weight that one selects (`best`), and which does in the first lane.

    Among rules of one size the score rises with the weight, so no other rule can be the best.
    `best` starts at 0, since a rule of no weight or less scores nothing.
    """
    rows = weights.shape[0]
    narrow = weights.dtype.type
    for pair in range(len(pairs)):
        a, b = pairs[pair, 0], pairs[pair, 1]
        for i in range(1, bins[a] + 1):
            for j in range(1, bins[b] + 1):
                sizes[i, j] = 0
                for lane in range(LANES):
                    sums[i, j, lane] = 0
        for row in range(rows):
            i, j = codes[a, row] + 1, codes[b, row] + 1
            sizes[i, j] += 1
            for lane in range(LANES):
                sums[i, j, lane] += weights[row, lane]
        for i in range(bins[a]):
            for j in range(bins[b]):
                sizes[i + 1, j + 1] += sizes[i, j + 1] + sizes[i + 1, j] - sizes[i, j]
                # Through other arrays: the compiler makes no vector steps from one part of `sums` to another.
                for lane in range(LANES):
                    along[lane] = (along[lane] if j else 0) + sums[i + 1, j + 1, lane]
                    strip[j, lane] = (strip[j, lane] if i else 0) + along[lane]
                    sums[i + 1, j + 1, lane] = strip[j, lane]
        for first in range(span_starts[a], span_starts[a + 1]):
            top, bottom = spans[first, 0], spans[first, 1]
            for j in range(bins[b] + 1):
                for lane in range(LANES):
                    strip[j, lane] = sums[bottom, j, lane] - sums[top, j, lane]
            for second in range(span_starts[b], span_starts[b + 1]):
                left, right = spans[second, 0], spans[second, 1]
                size = sizes[bottom, right] - sizes[bottom, left] - sizes[top, right] + sizes[top, left]
                if size < fewest or size == rows:
                    continue
                if where[size, 0] < 0 or narrow(strip[right, 0] - strip[left, 0]) > best[size, 0]:
                    where[size, 0], where[size, 1], where[size, 2] = pair, first, second
                for lane in range(LANES):
                    best[size, lane] = max(best[size, lane], narrow(strip[right, lane] - strip[left, lane]))


@kernel
def _score(best: Array, where: Array, totals: Array, scale: int, table: Array, highest: Array, first: Array) -> None:
    """`rules.likelihood_ratio` from a `table` of x ln x: each lane's highest, and the first lane's at each size."""
    whole = len(table) - 1
    for size in range(len(best)):
        if where[size, 0] < 0:
            continue
        inside, outside = size * scale, whole - size * scale
        for lane in range(LANES):
            weight, total = best[size, lane], totals[lane]
            if weight * whole <= total * inside or not 0 < total < whole:
                continue
            k = weight if weight < inside else inside
            rest = total - weight if total > weight else 0
            value = table[k] + table[inside - k] - table[inside]
            value += table[rest] + table[outside - rest] - table[outside]
            value -= table[total] + table[whole - total] - table[whole]
            if value > highest[lane]:
                highest[lane] = value
            if lane == 0:
                first[size] = value
