"""The failure rate along each feature of a finding, in ranges or by category."""

from dataclasses import dataclass, field, replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from flawlens.findings import rule_wording
from flawlens.findings.association import Association
from flawlens.findings.problem import Problem
from flawlens.findings.rules import Column, Level, Rule, by_feature, select
from flawlens.findings.terms import Terms
from flawlens.runtime.arrays import Array
from flawlens.statistics.intervals import Rate
from flawlens.words import number, rough

_RANGES = 7
_MOST_LEVELS = 8
_ABOUT_A_WEEK = 6e5  # seconds: longer spans are labelled by the day
_NARROW = 0.05  # values that spread over less of their size need more digits than three
_FEW_DIGITS, _FINE_DIGITS = 4, 7


@dataclass(frozen=True)
class Bar:
    label: str
    rate: Rate
    inside: bool
    failures: Array = field(compare=False, repr=False)  #: their places among the searched rows


@dataclass(frozen=True)
class Profile:
    """The failure rate along one feature, among the rows that meet the rule's other condition.

    The bars inside add up to the finding's rows, and the others to the rows that it is compared with.
    """

    title: str
    among: str
    bars: list[Bar]


class _Slice(NamedTuple):
    label: str
    rows: Array


def profiles(problem: Problem, finding: Association, terms: Terms) -> list[Profile]:
    return [_profile(problem, finding, part, terms) for part in by_feature(finding.conditions).values()]


def _profile(problem: Problem, finding: Association, own: Rule, terms: Terms) -> Profile:
    name = own[0].feature
    column = problem.columns[name]
    others = tuple(condition for condition in finding.conditions if condition not in own)
    among = select(others, problem.columns) if others else np.ones(len(problem.failed), dtype=bool)
    inside = select(own, problem.columns)
    shown = finding.selected | finding.compared

    characteristic = terms.characteristic(name)
    if characteristic and characteristic.levels:
        slices = [_Slice(word, column.values == code) for code, word in enumerate(characteristic.levels)]
    elif column.levels is None:
        factor, _ = terms.scale(name)
        slices = _ranges(replace(column, values=column.values * factor), among & shown, inside)
    else:
        slices = _categories(column.values, column.levels, among, inside)
    slices.append(_Slice("no value", np.isnan(column.values)))
    slices = [_Slice(label, rows & among) for label, rows in slices]
    slices.append(_Slice("all the rest", ~among))

    bars = []
    for label, members in slices:
        rows = members & shown
        if rows.any():
            is_inside = bool(finding.selected[rows].all())
            bars.append(Bar(label, problem.failure_rate(rows), is_inside, np.flatnonzero(rows & problem.failed)))
    return Profile(rule_wording.title(name, terms), rule_wording.clauses(others, terms), bars)


def _categories(values: Array, levels: tuple[Level, ...], among: Array, inside: Array) -> list[_Slice]:
    """The rule's own level, then the commonest, then all others together."""
    known = ~np.isnan(values)
    sizes = np.bincount(values[among & known].astype(int), minlength=len(levels))
    chosen = set(values[inside & known].astype(int).tolist())
    named = sorted(range(len(sizes)), key=lambda level: (level not in chosen, -sizes[level]))[:_MOST_LEVELS]
    slices = [_Slice(rule_wording.value_text(levels[level]), values == level) for level in named]
    return [*slices, _Slice("others", known & ~np.isin(values, named))]


def _ranges(column: Column, rows: Array, inside: Array) -> list[_Slice]:
    """Ranges with about as many of these rows each, none of which straddles a threshold of the rule."""
    order = column.order[rows[column.order]]
    if not len(order):
        return []
    ranked = column.values[order]
    thresholds = np.flatnonzero(np.diff(inside[order].astype(int))) + 1
    edges = [0, *thresholds.tolist(), len(order)]
    cuts = set(edges)
    for start, stop in pairwise(edges):
        parts = max(1, round(_RANGES * (stop - start) / len(order)))
        quantiles = ranked[start + (stop - start) * np.arange(1, parts) // parts]
        cuts.update(np.searchsorted(ranked, quantiles, "right").tolist())

    slices = []
    for start, stop in pairwise(sorted(cuts)):
        low, high = ranked[start], ranked[stop - 1]
        label = _time_label(low, ranked) if column.times else _range_label(low, high, ranked)
        slices.append(_Slice(label, (column.values >= low) & (column.values <= high)))
    return slices


def _time_label(start: float, all_times: Array) -> str:
    """`2026-01-05`, or `01-05T14:30` where all lie within days."""
    moment = np.datetime64(int(start), "s")
    if np.ptp(all_times) > _ABOUT_A_WEEK:
        return str(np.datetime_as_string(moment, unit="D"))
    _, _, without_year = str(np.datetime_as_string(moment, unit="m")).partition("-")
    return without_year


def _range_label(low: float, high: float, all_values: Array) -> str:
    narrow = np.ptp(all_values) < _NARROW * np.abs(all_values).max()
    first, last = rough(low), rough(high)
    if narrow or first == last:
        enough = (digits for digits in range(_FEW_DIGITS, _FINE_DIGITS) if number(low, digits) != number(high, digits))
        digits = _FINE_DIGITS if narrow else next(enough, _FINE_DIGITS)
        first, last = number(low, digits), number(high, digits)
    return first if low == high else f"{first} to {last}"
