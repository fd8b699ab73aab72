"""Rules of one or two conditions: which rows they select, how they score, and where their thresholds lie."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from enum import StrEnum
from functools import cached_property
from typing import Literal, NamedTuple, TypeAlias

import numpy as np

from flawlens.features.catalogue import quantity
from flawlens.runtime.arrays import Array
from flawlens.statistics.distributions import xlogx
from flawlens.tables.columns import FEWEST_ROWS

FEWEST_IN_CATEGORY = 3

_MIDDLE_OF_LIKELIHOOD = (0.4, 0.6)  # the quantiles between which a threshold settles
_DIGITS_OF_A_FLOAT = 16
_COMPARISONS = {"<=": np.less_equal, ">": np.greater, "==": np.equal}

Level: TypeAlias = str | bool
Operator: TypeAlias = Literal["<=", ">", "=="]


class RuleKind(StrEnum):
    THRESHOLD = "threshold"  #: one side of a cut in a column of numbers
    CATEGORY = "category"  #: one level of a column, or its nulls
    BAND = "band"  #: between two cuts in one column
    PAIR = "pair"  #: a threshold or a category in each of two columns

    @property
    def simple(self) -> bool:
        """Whether its rules have one condition."""
        return self in (RuleKind.THRESHOLD, RuleKind.CATEGORY)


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

    @property
    def has_nulls(self) -> bool:
        return len(self.order) < len(self.values)

    @property
    def codes(self) -> Array:
        """Each row's category as a whole number from 1, and 0 for a null."""
        return np.asarray(np.nan_to_num(self.values + 1).astype(np.int64))


Columns: TypeAlias = Mapping[str, Column]


@dataclass(frozen=True)
class Condition:
    """`feature op value`. With `==`, the value None selects the nulls; no other condition selects them."""

    feature: str
    op: Operator
    value: float | Level | None

    def holds(self, columns: Columns) -> Array:
        column = columns[self.feature]
        if self.value is None:
            return np.asarray(np.isnan(column.values))
        if column.levels is not None:
            if self.value not in column.levels:  # the rule comes from another table
                return np.zeros(len(column.values), dtype=bool)
            return np.asarray(column.values == column.levels.index(self.value))
        value = np.datetime64(self.value, "s").astype(float) if isinstance(self.value, str) else self.value
        return np.asarray(_COMPARISONS[self.op](column.values, value))

    def written(self, columns: Columns) -> "Condition":
        """The same condition, with a point in time as text."""
        column = columns[self.feature]
        if not column.times or not isinstance(self.value, float):
            return self
        latest = column.values[column.values <= self.value].max()
        moment = np.datetime64(int(latest), "s")
        return replace(self, value=str(moment).removesuffix("T00:00:00"))


Rule: TypeAlias = tuple[Condition, ...]


def by_feature(rule: Rule) -> dict[str, Rule]:
    """A rule's conditions by their feature: a band's two stay together."""
    parts: dict[str, Rule] = {}
    for condition in rule:
        parts[condition.feature] = (*parts.get(condition.feature, ()), condition)
    return parts


def is_threshold(rule: Rule) -> bool:
    return len(rule) == 1 and rule[0].op != "=="


def is_band(rule: Rule) -> bool:
    """Whether a rule cuts one feature twice."""
    return len(by_feature(rule)) < len(rule)


def kind_of(rule: Rule, columns: Columns) -> RuleKind:
    if len(rule) > 1:
        return RuleKind.BAND if is_band(rule) else RuleKind.PAIR
    [condition] = rule
    if columns[condition.feature].levels is not None or condition.value is None:
        return RuleKind.CATEGORY
    return RuleKind.THRESHOLD if is_threshold(rule) else RuleKind.BAND  # one number is the narrowest band


def quantities(rule: Rule) -> set[str]:
    return {quantity(condition.feature) for condition in rule}


def written(rule: Rule, columns: Columns) -> Rule:
    """The same rule, with points in time as text."""
    return tuple(condition.written(columns) for condition in rule)


def select(rule: Rule, columns: Columns) -> Array:
    """True for the rows that meet every condition."""
    return np.asarray(np.all([condition.holds(columns) for condition in rule], axis=0))


def likelihood_ratio(failures: Array | float, rows: Array | float, total: Array | float, size: Array | float) -> Array:
    """Log likelihood ratio of two binomial rates against one; 0 unless the rate inside is the higher.

    A rule selects `rows` with so many `failures`, from a table of `size` rows with a `total` of failures.
    """
    inside = _log_likelihood(failures, rows)
    outside = _log_likelihood(total - failures, size - rows)
    gain = inside + outside - _log_likelihood(total, size)
    higher_inside = np.asarray(failures * size > total * rows)
    return np.where(higher_inside, gain, 0.0)


def _log_likelihood(events: Array | float, trials: Array | float) -> Array:
    """Of the binomial rate that fits best."""
    events = np.clip(events, 0, trials)
    return np.asarray(xlogx(events) + xlogx(trials - events) - xlogx(trials))


def score(rule: Rule, columns: Columns, outcome: Array) -> float:
    """The rule's log likelihood ratio."""
    return score_rows(select(rule, columns), outcome)


def score_rows(inside: Array, outcome: Array) -> float:
    """The log likelihood ratio of the rows for which `inside` is true."""
    return float(likelihood_ratio(outcome[inside].sum(), inside.sum(), outcome.sum(), len(outcome)))


class _Cuts(NamedTuple):
    """The places open to one threshold of a rule."""

    values: Array  #: the column's distinct values, among the rows that meet the rule's other condition
    scores: Array  #: the rule's score with the threshold above each value but the last

    def peak(self) -> float:
        return float(self.values[self.scores.argmax()])

    def middle(self) -> float:
        """A round number near the middle of the threshold's likelihood."""
        likelihood = np.cumsum(np.exp(self.scores - self.scores.max()))
        first, last = np.searchsorted(likelihood, np.array(_MIDDLE_OF_LIKELIHOOD) * likelihood[-1])
        return roundest(float(self.values[first]), float(self.values[last + 1]))


def _cuts(feature: str, op: Operator, others: Rule, columns: Columns, outcome: Array) -> _Cuts:
    column = columns[feature]
    order = column.order
    if others:
        order = order[select(others, columns)[order]]
    values = column.values[order]
    running_failures = np.cumsum(outcome[order])
    cuts = np.flatnonzero(values[1:] != values[:-1])
    rows = cuts + 1
    failures = running_failures[cuts]
    if op == ">":
        rows = len(order) - rows
        failures = running_failures[-1:] - failures
    scores = likelihood_ratio(failures, rows, outcome.sum(), len(outcome))
    return _Cuts(values=np.append(values[cuts], values[-1:]), scores=np.where(rows >= FEWEST_ROWS, scores, -np.inf))


def refine(rule: Rule, columns: Columns, outcome: Array, *, settle: bool = False) -> Rule:
    """Move each threshold in turn to its best value among all that the data offer.

    With `settle`, a threshold goes to a round number near the middle of its likelihood, not to the peak.
    The peak always sits right beside a failure, and so draws the rule too tight.
    """
    movable = [place for place, condition in enumerate(rule) if condition.op != "=="]
    passes = 1 if settle else len(movable)  # moving one threshold can shift the other's peak
    for _ in range(passes):
        for place in movable:
            condition = rule[place]
            before = rule[:place]
            after = rule[place + 1 :]
            cuts = _cuts(condition.feature, condition.op, before + after, columns, outcome)
            if np.isfinite(cuts.scores).any():
                value = cuts.middle() if settle else cuts.peak()
                rule = (*before, replace(condition, value=value), *after)
    return rule


def best_on(name: str, given: Rule, columns: Columns, outcome: Array) -> list[Rule]:
    """The `given` conditions with one more on a column: its best category, or its best threshold on each side."""
    levels = columns[name].levels
    if levels is None:
        additions = _best_thresholds(name, given, columns, outcome)
    else:
        additions = _best_category(name, levels, given, columns, outcome)
    return [(*given, condition) for condition in additions]


def _best_thresholds(name: str, given: Rule, columns: Columns, outcome: Array) -> list[Condition]:
    found = []
    for op in ("<=", ">"):
        cuts = _cuts(name, op, given, columns, outcome)
        if cuts.scores.max(initial=0) > 0:
            found.append(Condition(name, op, cuts.peak()))
    return found


def _best_category(
    name: str, levels: tuple[Level, ...], given: Rule, columns: Columns, outcome: Array
) -> list[Condition]:
    values = columns[name].values
    among = ~np.isnan(values)
    if given:
        among &= select(given, columns)
    level = values[among].astype(np.int64)
    rows = np.bincount(level)
    failures = np.bincount(level, outcome[among])
    scores = likelihood_ratio(failures, rows, outcome.sum(), len(outcome))
    fewest = FEWEST_ROWS if given else FEWEST_IN_CATEGORY
    scores[rows < fewest] = 0
    return [Condition(name, "==", levels[scores.argmax()])] if scores.max(initial=0) > 0 else []


def narrowed(threshold: Rule, columns: Columns, outcome: Array) -> list[Rule]:
    """A threshold as a band, with the best end on its open side; nothing if no such band has a score."""
    [condition] = threshold
    ends = _best_thresholds(condition.feature, threshold, columns, outcome)
    return [(condition, end) for end in ends if end.op != condition.op]


def roundest(low: float, high: float) -> float:
    """The number with the fewest digits from `low` up to, but without, `high`."""
    if low <= 0 < high:
        return 0.0
    magnitude = math.floor(math.log10(max(abs(low), abs(high))))
    for decimals in range(-magnitude, _DIGITS_OF_A_FLOAT - magnitude):
        for value in (round((low + high) / 2, decimals), round(low, decimals)):
            if low <= value < high:
                return value
    return low
