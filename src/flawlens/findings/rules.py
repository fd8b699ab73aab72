"""Rules of one or two conditions: which rows they select, how they score, and where their thresholds lie."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal, TypeAlias

import numpy as np

from flawlens.features.catalogue import quantity
from flawlens.runtime.arrays import Array
from flawlens.statistics.distributions import xlogx
from flawlens.tables.columns import FEWEST_ROWS

FEWEST_IN_CATEGORY = 3

Level: TypeAlias = str | bool


@dataclass(frozen=True)
class Column:
    """A candidate cause. Categories are numbered by their place in `levels`. A null is NaN."""

    values: Array
    levels: tuple[Level, ...] | None = None
    times: bool = False  #: the values are seconds since 1970, and conditions on them are written in ISO 8601

    def take(self, rows: Array) -> "Column":
        return Column(self.values[rows], self.levels, self.times)

    @cached_property
    def order(self) -> Array:
        """The rows that have a value, from the lowest value to the highest."""
        return np.argsort(self.values)[: np.count_nonzero(~np.isnan(self.values))]


Columns: TypeAlias = Mapping[str, Column]


@dataclass(frozen=True)
class Condition:
    """`feature op value`. With `==`, the value None selects the nulls; no other condition selects them."""

    feature: str
    op: Literal["<=", ">", "=="]
    value: float | Level | None

    def holds(self, columns: Columns) -> Array:
        column = columns[self.feature]
        if self.value is None:
            return np.asarray(np.isnan(column.values))
        if column.levels is not None:
            return np.asarray(column.values == (*column.levels, self.value).index(self.value))
        compare = {"<=": np.less_equal, ">": np.greater, "==": np.equal}[self.op]
        value = np.datetime64(self.value, "s").astype(float) if isinstance(self.value, str) else self.value
        return np.asarray(compare(column.values, value))

    def written(self, columns: Columns) -> "Condition":
        """The same condition, with a point in time as text."""
        column = columns[self.feature]
        if not column.times or not isinstance(self.value, float):
            return self
        moment = np.datetime64(int(column.values[column.values <= self.value].max()), "s")
        return replace(self, value=str(moment).removesuffix("T00:00:00"))


Rule: TypeAlias = tuple[Condition, ...]


def by_feature(rule: Rule) -> dict[str, Rule]:
    """A rule's conditions by their feature: a band's two stay together."""
    return {each.feature: tuple(other for other in rule if other.feature == each.feature) for each in rule}


def quantities(rule: Rule) -> set[str]:
    return {quantity(condition.feature) for condition in rule}


def select(rule: Rule, columns: Columns) -> Array:
    """True for the rows that meet every condition."""
    return np.asarray(np.all([condition.holds(columns) for condition in rule], axis=0))


def likelihood_ratio(failures: Array | float, rows: Array | float, total: Array | float, size: Array | float) -> Array:
    """Log likelihood ratio of two binomial rates against one; 0 unless the rate inside is the higher."""

    def fit(events: Array | float, trials: Array | float) -> Array:
        events = np.clip(events, 0, trials)
        rest = trials - events
        return np.asarray(xlogx(events) + xlogx(rest) - xlogx(trials))

    gain = fit(failures, rows) + fit(total - failures, size - rows) - fit(total, size)
    return np.where(np.asarray(failures * size > total * rows), gain, 0.0)


def score(rule: Rule, columns: Columns, outcome: Array) -> float:
    """The rule's log likelihood ratio."""
    inside = select(rule, columns)
    return float(likelihood_ratio(outcome[inside].sum(), inside.sum(), outcome.sum(), len(outcome)))


def _profile(rule: Rule, place: int, columns: Columns, outcome: Array) -> tuple[Array, Array]:
    """The distinct values open to one condition, and the rule's score with the threshold above each."""
    column, others = columns[rule[place].feature], rule[:place] + rule[place + 1 :]
    order = column.order[select(others, columns)[column.order]] if others else column.order
    values, running = column.values[order], np.cumsum(outcome[order])
    cuts = np.flatnonzero(values[1:] != values[:-1])
    rows, failures = cuts + 1, running[cuts]
    if rule[place].op == ">":
        rows, failures = len(order) - rows, running[-1:] - failures
    scores = likelihood_ratio(failures, rows, outcome.sum(), len(outcome))
    return np.append(values[cuts], values[-1:]), np.where(rows >= FEWEST_ROWS, scores, -np.inf)


def refine(rule: Rule, columns: Columns, outcome: Array, *, settle: bool = False) -> Rule:
    """Move each threshold in turn to its best value among all that the data offer.

    With `settle`, a threshold goes to a round number near the middle of its likelihood, not to the peak.
    The peak always sits right beside a failure, and so draws the rule too tight.
    """
    movable = [place for place, condition in enumerate(rule) if condition.op != "=="]
    for place in movable * (1 if settle else len(movable)):
        values, scores = _profile(rule, place, columns, outcome)
        if not np.isfinite(scores).any():
            continue
        if settle:
            weight = np.cumsum(np.exp(scores - scores.max()))
            first, last = np.searchsorted(weight, np.array([0.4, 0.6]) * weight[-1])
            value = _roundest(float(values[first]), float(values[last + 1]))
        else:
            value = float(values[scores.argmax()])
        rule = (*rule[:place], replace(rule[place], value=value), *rule[place + 1 :])
    return rule


def best_on(name: str, given: Rule, columns: Columns, outcome: Array) -> list[Rule]:
    """The `given` conditions with one more on a column: its best category, or its best threshold on each side."""
    column = columns[name]
    if column.levels is None:
        sides = [(*given, Condition(name, "<=", 0.0)), (*given, Condition(name, ">", 0.0))]
        profiles = [_profile(rule, len(given), columns, outcome) for rule in sides]
        return [
            (*given, replace(rule[-1], value=float(values[scores.argmax()])))
            for rule, (values, scores) in zip(sides, profiles, strict=True)
            if scores.max(initial=0) > 0
        ]
    among = ~np.isnan(column.values) & (select(given, columns) if given else True)
    level = column.values[among].astype(np.int64)
    rows = np.bincount(level)
    scores = likelihood_ratio(np.bincount(level, outcome[among]), rows, outcome.sum(), len(outcome))
    scores[rows < (FEWEST_ROWS if given else FEWEST_IN_CATEGORY)] = 0
    return [(*given, Condition(name, "==", column.levels[scores.argmax()]))] if scores.max(initial=0) > 0 else []


def narrowed(threshold: Rule, columns: Columns, outcome: Array) -> list[Rule]:
    """A threshold as a band, with the best end on its open side; nothing if no such band has a score."""
    [condition] = threshold
    return [band for band in best_on(condition.feature, threshold, columns, outcome) if band[1].op != condition.op]


def _roundest(low: float, high: float) -> float:
    """The number with the fewest digits from `low` up to, but without, `high`."""
    if low <= 0 < high:
        return 0.0
    widest = math.floor(math.log10(max(abs(low), abs(high))))
    for digits in range(-widest, 16 - widest):
        for value in (round((low + high) / 2, digits), round(low, digits)):
            if low <= value < high:
                return value
    return low


def lookalikes(rule: Rule, columns: Columns, least: float = 0.7) -> list[Condition]:
    """Conditions on other columns that select nearly the same rows, by Jaccard index, closest first."""
    inside = select(rule, columns)
    size = int(inside.sum())
    # Any two large selections overlap much, so a large one is compared by the rows that it leaves out.
    flipped = 2 * size > len(inside)
    found: list[tuple[float, Condition]] = []
    for name, column in columns.items():
        if quantity(name) in quantities(rule) or not len(column.order):
            continue
        values = column.values[column.order]
        ends = np.append(np.flatnonzero(values[1:] != values[:-1]), len(values) - 1)
        rows, shared = ends + 1, np.cumsum(inside[column.order])[ends]
        sides: dict[Literal["<=", ">", "=="], tuple[Array, Array]]
        if column.levels is None:
            sides = {"<=": (rows, shared), ">": (rows[-1] - rows, shared[-1] - shared)}
        else:
            sides = {"==": (np.diff(rows, prepend=0), np.diff(shared, prepend=0))}
        for op, (chosen, both) in sides.items():
            either = size + chosen - both
            index = (len(inside) - either) / np.maximum(len(inside) - both, 1) if flipped else both / either
            best = int(index.argmax())
            if index[best] >= least:
                value: float | Level = float(values[ends[best]])
                if column.levels is not None:
                    value = column.levels[int(value)]
                elif best + 1 < len(ends):
                    value = _roundest(float(value), float(values[ends[best + 1]]))
                found.append((float(index[best]), Condition(name, op, value)))
    return [condition for _, condition in sorted(found, key=lambda entry: -entry[0])]
