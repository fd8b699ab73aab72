"""Conditions on other columns that select nearly the same rows as a rule, so that no test can tell them from it."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from flawlens.features.catalogue import quantity
from flawlens.findings.rules import Column, Columns, Condition, Level, Operator, Rule, quantities, roundest, select
from flawlens.runtime.arrays import Array

_LEAST_JACCARD = 0.7


class _Selections(NamedTuple):
    """The conditions of one operator on a column: one for each of its distinct values."""

    op: Operator
    rows: Array  #: how many rows each selects
    shared: Array  #: how many of those the rule selects too


def lookalikes(rule: Rule, columns: Columns, least: float = _LEAST_JACCARD) -> list[Condition]:
    """The conditions whose Jaccard index with the rule reaches `least`, closest first."""
    inside = select(rule, columns)
    closeness: dict[Condition, float] = {}
    for name, column in columns.items():
        if quantity(name) in quantities(rule) or not len(column.order):
            continue
        ranked = column.values[column.order]
        ends = np.append(np.flatnonzero(ranked[1:] != ranked[:-1]), len(ranked) - 1)
        for selections in _selections(column, ends, inside):
            jaccard = _jaccard(selections, inside)
            best = int(jaccard.argmax())
            if jaccard[best] >= least:
                value = _value(column, ranked[ends], best)
                closeness[Condition(name, selections.op, value)] = float(jaccard[best])
    return sorted(closeness, key=lambda condition: -closeness[condition])


def _selections(column: Column, ends: Array, inside: Array) -> Iterator[_Selections]:
    """`ends` holds the last place of each distinct value in the column's order."""
    rows = ends + 1
    shared = np.cumsum(inside[column.order])[ends]
    if column.levels is None:
        yield _Selections("<=", rows, shared)
        yield _Selections(">", rows[-1] - rows, shared[-1] - shared)
    else:
        yield _Selections("==", np.diff(rows, prepend=0), np.diff(shared, prepend=0))


def _jaccard(selections: _Selections, inside: Array) -> Array:
    """Any two large selections overlap much, so a large rule is compared by the rows that it leaves out."""
    size = int(inside.sum())
    in_either = size + selections.rows - selections.shared
    if 2 * size <= len(inside):
        return np.asarray(selections.shared / in_either)
    outside_both = len(inside) - in_either
    outside_either = len(inside) - selections.shared
    return np.asarray(outside_both / np.maximum(outside_either, 1))


def _value(column: Column, distinct: Array, place: int) -> float | Level:
    """The level at this place among the distinct values, or a round threshold between it and the next."""
    value = float(distinct[place])
    if column.levels is not None:
        return column.levels[int(value)]
    if place + 1 == len(distinct):
        return value
    return roundest(value, float(distinct[place + 1]))
