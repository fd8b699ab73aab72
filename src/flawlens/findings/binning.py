"""Columns cut into bins, so that a condition is a span of bins."""

from dataclasses import dataclass
from itertools import combinations
from typing import TypeAlias

import numpy as np

from flawlens.findings.rules import Column, Condition, Rule, RuleKind
from flawlens.runtime.arrays import Array

#: The more rules a kind has for each bin, the fewer bins it gets. A bin's number must fit in a byte.
_MOST_BINS = {RuleKind.CATEGORY: 250, RuleKind.THRESHOLD: 64, RuleKind.BAND: 32, RuleKind.PAIR: 16}

Span: TypeAlias = tuple[int, int]  #: from one bin up to, but without, another


@dataclass(frozen=True, kw_only=True)
class BinnedColumn:
    """A column in bins. The last bin holds the nulls, and the one before it any levels too rare to try."""

    name: str
    column: Column
    marks: Array  #: each bin's highest value, or its level's number
    codes: Array  #: each row's bin
    spans: list[Span]  #: the conditions to try

    def conditions(self, start: int, stop: int) -> Rule:
        """A span of bins as conditions on the column's values."""
        if start > len(self.marks):
            return (Condition(self.name, "==", None),)
        if self.column.levels is not None:
            return (Condition(self.name, "==", self.column.levels[int(self.marks[start])]),)
        limits = []
        if start > 0:
            limits.append(Condition(self.name, ">", float(self.marks[start - 1])))
        if stop < len(self.marks):
            limits.append(Condition(self.name, "<=", float(self.marks[stop - 1])))
        return tuple(limits)


def binned(name: str, column: Column, kind: RuleKind) -> BinnedColumn:
    """A column in as many bins as this kind of rule gets, with the spans that such rules use."""
    ranked = column.values[column.order]
    cut = _by_quantile if column.levels is None else _by_level
    marks, bin_by_rank = cut(ranked, _MOST_BINS[kind])
    null_bin = len(marks) + 1
    codes = np.full(len(column.values), null_bin, dtype=np.uint8)
    codes[column.order] = bin_by_rank

    spans = _ranges(len(marks), kind) if column.levels is None else []
    if kind in (RuleKind.CATEGORY, RuleKind.PAIR):
        if column.levels is not None:
            spans += [(level, level + 1) for level in range(len(marks))]
        if column.has_nulls:
            spans.append((null_bin, null_bin + 1))
    return BinnedColumn(name=name, column=column, marks=marks, codes=codes, spans=spans)


def _ends_of_values(ranked: Array) -> Array:
    """The last place of each distinct value."""
    if not len(ranked):
        return np.zeros(0, int)
    return np.flatnonzero(np.append(ranked[1:] != ranked[:-1], True))


def _by_quantile(ranked: Array, most_bins: int) -> tuple[Array, Array]:
    """The bins' highest values, and each ranked value's bin. A cut is the change of value nearest to a quantile."""
    ends = _ends_of_values(ranked)
    if len(ends) > most_bins:
        quantiles = np.arange(1, most_bins + 1) * len(ranked) / most_bins - 1
        nearest = np.rint(np.interp(quantiles, ends, np.arange(len(ends)))).astype(int)
        ends = ends[np.unique(nearest)]
    return ranked[ends], np.repeat(np.arange(len(ends)), np.diff(ends, prepend=-1))


def _by_level(ranked: Array, most_bins: int) -> tuple[Array, Array]:
    """The commonest levels, which get a bin each, and each ranked value's bin."""
    ends = _ends_of_values(ranked)
    sizes = np.diff(ends, prepend=-1)
    commonest = np.argsort(-sizes, kind="stable")[:most_bins]
    bin_of_level = np.full(len(ends), len(commonest))
    bin_of_level[commonest] = np.arange(len(commonest))
    return ranked[ends][commonest], np.repeat(bin_of_level, sizes)


def _ranges(bins: int, kind: RuleKind) -> list[Span]:
    """The spans that a kind of rule uses in a column of numbers."""
    cuts = range(1, bins)
    if kind == RuleKind.CATEGORY:
        return []
    if kind == RuleKind.BAND:
        return list(combinations(cuts, 2))
    below = [(0, cut) for cut in cuts]
    above = [(cut, bins) for cut in cuts]
    return below + above
