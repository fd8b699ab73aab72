"""Other rules for the same failures: whether a plainer one does as well, and which would win on other data.

Characteristics go together, so the rule with the best score is often a proxy that chance put just ahead.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from flawlens.features.catalogue import quantity
from flawlens.findings.problem import Problem
from flawlens.findings.rules import (
    Columns,
    Rule,
    best_on,
    by_feature,
    likelihood_ratio,
    narrowed,
    quantities,
    refine,
    score,
    score_rows,
    select,
    written,
)
from flawlens.runtime.arrays import Array

# How hard a column is to act on.
PLAIN = 0  #: a class or a size
ORDINARY = 1  #: any other that a person can see
OBSCURE = 2  #: a statistic

#: On what share of the resamples a plainer rule must beat one of each obscurity, to take its place.
_AS_GOOD = {ORDINARY: 0.35, OBSCURE: 0.05}
_RESAMPLES = 200
_MOST_BUNDLES = 4096  # more groups than this are drawn in bundles
_MOST_RULES = 40
_LEAST_OVERLAP = 0.25  # a rule for other rows is another cause, not a rival
_CONDITION_COST = 2.0  # what a second condition must add to the score
_CLASS_COST = 0.5  # and each further class
_UNSTABLE = 0.2  # the share of the resamples that other features must win in all, for any to be named
_WORTH_NAMING = 0.05  # the share that each must win, after the first
_MOST_NAMED = 3


@dataclass(frozen=True)
class Rival:
    """A rule with another feature, and where it is the best: on a `share` of resamples, or `at` other thresholds."""

    conditions: Rule
    share: float
    at: tuple[str, ...]


class _Entry(NamedTuple):
    rule: Rule
    rows: Array
    cost: float  #: taken off its score, for all that it was free to choose

    def score(self, outcome: Array) -> float:
        return score_rows(self.rows, outcome) - self.cost


class Contest:
    """A rule and those that differ from it in one feature, scored on resamples of the groups."""

    def __init__(self, rule: Rule, problem: Problem, *, outcome: Array, group: Array, rng: np.random.Generator) -> None:
        self.problem = problem
        self.rule = rule
        columns = problem.columns
        challengers = [_entry(other, columns) for other in _close_variations(rule, columns, outcome)]
        for name, column in columns.items():
            if column.levels and problem.obscurity.get(name) == PLAIN:
                challengers += _worst_classes(name, columns, outcome)
        upheld = [entry for entry in challengers if not problem.refused(entry.rule)]
        self.entries = [_entry(rule, columns), *upheld]
        self.resampled = _resample(self.entries, outcome, group, rng)  #: a row of scores for each entry

    def plainer(self) -> list[Rule]:
        """The plainer rules that do about as well as the first, in order of preference."""
        places = [place for place in range(1, len(self.entries)) if self._can_take_over(place)]
        return [self.entries[place].rule for place in sorted(places, key=self._preference)]

    def _can_take_over(self, place: int) -> bool:
        own = by_feature(self.rule).keys()
        other = by_feature(self.entries[place].rule).keys()
        given_up = self._obscurity(own - other)
        taken_on = other - own
        is_plainer = self._obscurity(taken_on) < given_up if taken_on else given_up == OBSCURE
        wins = self.resampled[place] >= self.resampled[0]
        return bool(is_plainer and wins.mean() >= _AS_GOOD[given_up])

    def _preference(self, place: int) -> tuple[bool, float]:
        """Lowest for the best: rules without a statistic first, and then by their score less their obscurity."""
        obscurity = self._obscurity(by_feature(self.entries[place].rule))
        return obscurity == OBSCURE, _CONDITION_COST * obscurity - self.resampled[place].mean()

    def _obscurity(self, features: Iterable[str]) -> int:
        """That of the hardest of these to act on."""
        return max((self.problem.obscurity.get(name, ORDINARY) for name in features), default=PLAIN)

    def rivals(self, reported: Rule) -> tuple[Rival, ...]:
        """The rules that would have been reported in place of this one, if that happens often enough to say."""
        others = [place for place, entry in enumerate(self.entries) if quantities(entry.rule) - quantities(reported)]
        shares = np.bincount(self.resampled.argmax(axis=0), minlength=len(self.entries)) / _RESAMPLES
        unstable = shares[others].sum() >= _UNSTABLE
        winners = {where: self._winner(failed) for where, failed in self.problem.nearby.items()}
        rivals = []
        for rank, place in enumerate(sorted(others, key=lambda place: -shares[place])):
            wins_at = tuple(where for where, winner in winners.items() if winner == place)
            notable = rank == 0 or (rank < _MOST_NAMED and shares[place] >= _WORTH_NAMING)
            if wins_at or (unstable and notable):
                conditions = written(self.entries[place].rule, self.problem.columns)
                rivals.append(Rival(conditions, float(shares[place]), wins_at))
        return tuple(rivals)

    def _winner(self, outcome: Array) -> int:
        return int(np.argmax([entry.score(outcome) for entry in self.entries]))


def _entry(rule: Rule, columns: Columns) -> _Entry:
    return _Entry(rule, select(rule, columns), cost=_CONDITION_COST * (len(rule) - 1))


def _close_variations(rule: Rule, columns: Columns, outcome: Array) -> list[Rule]:
    """The strongest variations that reach a third of the rule's score, on much the same rows."""
    inside = select(rule, columns)
    least = score(rule, columns, outcome) / 3
    scores = {other: score(other, columns, outcome) for other in _variations(rule, columns, outcome)}
    strong = [other for other in scores if scores[other] > least]
    strong.sort(key=lambda other: -scores[other])
    close = [other for other in strong if _jaccard(inside, select(other, columns)) >= _LEAST_OVERLAP]
    return [refine(other, columns, outcome, settle=True) for other in close[:_MOST_RULES]]


def _variations(rule: Rule, columns: Columns, outcome: Array) -> Iterator[Rule]:
    """The best rules on each column alone, and those of two conditions where one feature of a pair is kept."""
    parts = by_feature(rule)
    is_pair = len(parts) > 1
    for name, column in columns.items():
        if is_pair or name not in parts:
            singles = best_on(name, (), columns, outcome)
            yield from singles
            if column.levels is None:
                for threshold in singles:
                    yield from narrowed(threshold, columns, outcome)
        if is_pair and quantity(name) not in quantities(rule):
            for kept in parts.values():
                yield from best_on(name, kept, columns, outcome)


def _jaccard(first: Array, second: Array) -> float:
    return float((first & second).sum() / (first | second).sum())


def _worst_classes(name: str, columns: Columns, outcome: Array) -> Iterator[_Entry]:
    """Several classes together, since one proxy can stand for them all. Their rule names the worst of them."""
    codes = columns[name].codes
    rows = np.bincount(codes)
    failures = np.bincount(codes, outcome)
    worst_first = np.argsort(-failures / np.maximum(rows, 1), kind="stable")
    scores = likelihood_ratio(failures[worst_first].cumsum(), rows[worst_first].cumsum(), outcome.sum(), len(outcome))
    further = int((scores - _CLASS_COST * np.arange(len(scores))).argmax())
    if further:
        inside = np.isin(codes, worst_first[: further + 1])
        for rule in best_on(name, (), columns, outcome):
            yield _Entry(rule, inside, cost=_CLASS_COST * further)


def _resample(entries: list[_Entry], outcome: Array, group: Array, rng: np.random.Generator) -> Array:
    """Each rule's score where the groups are drawn anew, by the Poisson bootstrap."""
    bundle = np.unique(group, return_inverse=True)[1] % _MOST_BUNDLES
    draws = rng.poisson(size=(bundle.max() + 1, _RESAMPLES))
    whole_table = np.ones(len(group), dtype=bool)
    selections = [whole_table, *(entry.rows for entry in entries)]
    rows = np.array([np.bincount(bundle, inside) for inside in selections]) @ draws
    failures = np.array([np.bincount(bundle, inside * outcome) for inside in selections]) @ draws
    scores = likelihood_ratio(failures[1:], rows[1:], total=failures[0], size=rows[0])
    costs = np.array([entry.cost for entry in entries])
    return np.asarray(scores - costs[:, None])
