"""Other rules for the same failures: whether a plainer one does as well, and which would win on other data.

Characteristics go together, so the rule with the best score is often a proxy that chance put just ahead.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from flawlens.features.catalogue import quantity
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
    select,
)
from flawlens.runtime.arrays import Array

#: How hard a column is to act on: a class or a size; any other that a person can see; a statistic.
PLAIN, ORDINARY, OBSCURE = 0, 1, 2

#: On what share of the resamples a plainer rule must beat one of each obscurity, to take its place.
_AS_GOOD = {ORDINARY: 0.35, OBSCURE: 0.05}
_RESAMPLES = 200
_MOST_RULES = 40
_LEAST_OVERLAP = 0.25  # a rule for other rows is another cause, not a rival
_CONDITION_COST, _CLASS_COST = 2.0, 0.5  # what a second condition, and each further class, must add to the score
_UNSTABLE, _WORTH_NAMING, _MOST_NAMED = 0.2, 0.05, 3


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
        return (
            float(likelihood_ratio(outcome[self.rows].sum(), self.rows.sum(), outcome.sum(), len(outcome))) - self.cost
        )


class Contest:
    """A rule and those that differ from it in one feature, scored on resamples of the groups."""

    def __init__(
        self,
        rule: Rule,
        columns: Columns,
        obscurity: Mapping[str, int],
        outcome: Array,
        group: Array,
        rng: np.random.Generator,
        refused: Callable[[Rule], object],
    ) -> None:
        self.columns, self.obscurity = columns, obscurity
        inside, least = select(rule, columns), score(rule, columns, outcome) / 3
        scores = {other: score(other, columns, outcome) for other in _variations(rule, columns, outcome)}
        strong = sorted((other for other in scores if scores[other] > least), key=lambda other: -scores[other])
        alike = [other for other in strong if _overlap(inside, select(other, columns)) >= _LEAST_OVERLAP]
        settled = [rule, *(refine(other, columns, outcome, settle=True) for other in alike[:_MOST_RULES])]
        entries = [_Entry(one, select(one, columns), _CONDITION_COST * (len(one) - 1)) for one in settled]
        classes = (name for name, column in columns.items() if column.levels and obscurity.get(name) == PLAIN)
        entries += [entry for name in classes for entry in _worst_classes(name, columns, outcome)]
        self.entries = [entries[0], *(entry for entry in entries[1:] if not refused(entry.rule))]
        self.resampled = _resample(self.entries, outcome, group, rng)

    def plainer(self) -> list[Rule]:
        """The plainer rules that do about as well as the first, in order of preference."""
        own = by_feature(self.entries[0].rule).keys()
        found = []
        for (rule, *_), scores in zip(self.entries[1:], self.resampled[1:], strict=True):
            given_up = self._hardest(own - by_feature(rule).keys())
            taken = by_feature(rule).keys() - own
            gains = self._hardest(taken) < given_up if taken else given_up == OBSCURE
            if gains and (scores >= self.resampled[0]).mean() >= _AS_GOOD[given_up]:
                hardest = self._hardest(by_feature(rule))
                found.append((hardest == OBSCURE, _CONDITION_COST * hardest - scores.mean(), rule))
        return [rule for *_, rule in sorted(found, key=lambda entry: entry[:2])]

    def _hardest(self, names: Iterable[str]) -> int:
        return max((self.obscurity.get(name, ORDINARY) for name in names), default=PLAIN)

    def rivals(self, named: Rule, nearby: Mapping[str, Array]) -> tuple[Rival, ...]:
        """The rules that would have been named in place of this one, if that happens often enough to say."""
        other = np.array([not quantities(entry.rule) <= quantities(named) for entry in self.entries])
        shares = np.bincount(self.resampled.argmax(axis=0), minlength=len(self.entries)) / _RESAMPLES
        unstable = shares[other].sum() >= _UNSTABLE
        winners = {
            where: int(np.argmax([entry.score(failed) for entry in self.entries])) for where, failed in nearby.items()
        }
        rivals = []
        for rank, at in enumerate(sorted(np.flatnonzero(other).tolist(), key=lambda at: -shares[at])):
            places = tuple(where for where, winner in winners.items() if winner == at)
            if places or (unstable and (not rank or (shares[at] >= _WORTH_NAMING and rank < _MOST_NAMED))):
                written = tuple(condition.written(self.columns) for condition in self.entries[at].rule)
                rivals.append(Rival(written, float(shares[at]), places))
        return tuple(rivals)


def _variations(rule: Rule, columns: Columns, outcome: Array) -> Iterator[Rule]:
    """The best rules on each column alone, and those of two conditions where one feature of a pair is kept."""
    parts = by_feature(rule)
    for name in columns:
        if name not in parts or len(parts) > 1:
            singles = best_on(name, (), columns, outcome)
            yield from singles
            if columns[name].levels is None:
                yield from (band for single in singles for band in narrowed(single, columns, outcome))
        if quantity(name) not in quantities(rule) and len(parts) > 1:
            for kept in parts.values():
                yield from best_on(name, kept, columns, outcome)


def _overlap(first: Array, second: Array) -> float:
    return float((first & second).sum() / (first | second).sum())


def _worst_classes(name: str, columns: Columns, outcome: Array) -> Iterator[_Entry]:
    """Several classes together, since one proxy can stand for them all. Their rule names the worst of them."""
    level = np.nan_to_num(columns[name].values + 1).astype(np.int64)
    rows, failures = np.bincount(level), np.bincount(level, outcome)
    order = np.argsort(-failures / np.maximum(rows, 1), kind="stable")
    scores = likelihood_ratio(failures[order].cumsum(), rows[order].cumsum(), outcome.sum(), len(outcome))
    worst = order[: (scores - _CLASS_COST * np.arange(len(order))).argmax() + 1]
    if len(worst) > 1:
        for rule in best_on(name, (), columns, outcome):
            yield _Entry(rule, np.isin(level, worst), _CLASS_COST * (len(worst) - 1))


def _resample(entries: list[_Entry], outcome: Array, group: Array, rng: np.random.Generator) -> Array:
    """Each rule's score where the groups are drawn anew. Past a few thousand, groups are drawn in bundles."""
    bundle = np.unique(group, return_inverse=True)[1] % 4096
    members = [np.ones(len(group), dtype=bool), *(entry.rows for entry in entries)]
    draws = rng.poisson(size=(bundle.max() + 1, _RESAMPLES))
    rows = np.array([np.bincount(bundle, inside) for inside in members]) @ draws
    failures = np.array([np.bincount(bundle, inside * outcome) for inside in members]) @ draws
    scores = likelihood_ratio(failures[1:], rows[1:], failures[0], rows[0])
    return np.asarray(scores - np.array([entry.cost for entry in entries])[:, None])
