"""Among the rules that pass a test, the one to report: simple, large enough to matter, and easy to act on."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from flawlens.findings.permutations import Design, PermutationTest
from flawlens.findings.problem import ALPHA, LEAST_ODDS_RATIO, Problem
from flawlens.findings.rivals import Contest, Rival
from flawlens.findings.rules import Condition, Rule, RuleKind, is_band, refine, score, select
from flawlens.findings.significance import NullDistribution
from flawlens.runtime.arrays import Array
from flawlens.statistics.intervals import odds_ratio

# These three are in units of the score, a log likelihood ratio.
_NEAR_TIE = 3.0
_CATEGORY_BONUS = 2  # a category has no threshold to tune, so it wins a near tie
_TRIM_PENALTY = 4.0  # a second condition that only trims a few rows off a simple rule is usually chance

_ONLY_TRIMS = 0.75  # the Jaccard index with that simple rule


@dataclass(frozen=True, kw_only=True)
class Proposal:
    """A rule that one test puts forward as the next finding."""

    rule: Rule
    p_value: float
    design: Design
    score: float
    odds_ratio: tuple[float, float, float]
    rivals: tuple[Rival, ...]


class _Passed(NamedTuple):
    rule: Rule
    kind: RuleKind
    score: float  #: the score that was tested, before the rule's thresholds were refined


def proposals(
    null: NullDistribution, share: float, problem: Problem, earlier: Sequence[Rule], rng: np.random.Generator
) -> Iterator[Proposal]:
    """The test's rules that are significant and large enough to matter, up to the first that the control upholds.

    `share` is the test's part of `ALPHA`, and `earlier` holds the rules of the findings so far.
    """
    test = null.test
    effect = _Effect(problem, test)
    for passed in _passing(null, ALPHA * share):
        credit = 1.0 if effect.within_groups else problem.beyond_runs(passed.rule)
        p_value = null.p_value(passed.kind, passed.score * credit) / share
        if p_value > ALPHA:
            continue
        rule = _as_step(passed.rule, null.margin(passed.kind), test, earlier)
        rule = _tidy(refine(rule, test.columns, test.outcome, settle=True), problem)
        if not effect.matters(rule):
            continue
        upheld = not problem.refused(rule)
        rivals: tuple[Rival, ...] = ()
        if upheld:
            contest = Contest(rule, problem, outcome=effect.outcome, group=effect.clusters, rng=rng)
            plainest = next(filter(effect.matters, contest.plainer()), rule)
            rule = _tidy(plainest, problem)
            rivals = contest.rivals(rule)
        yield Proposal(
            rule=rule,
            p_value=p_value,
            design=test.design,
            score=problem.score(rule),
            odds_ratio=effect.odds_ratio(rule),
            rivals=rivals,
        )
        if upheld:
            return


class _Effect:
    """The size of a rule's effect, measured as its test compares rows: within groups, or across them."""

    def __init__(self, problem: Problem, test: PermutationTest) -> None:
        self.problem = problem
        self.within_groups = test.design is Design.WITHIN_GROUPS
        if self.within_groups:
            self.outcome = test.outcome
            self.clusters = problem.unit
            self.strata = problem.group
        else:
            self.outcome = problem.failed
            self.clusters = problem.group
            self.strata = np.zeros_like(problem.group)

    def odds_ratio(self, rule: Rule) -> tuple[float, float, float]:
        return odds_ratio(self.problem.failed, select(rule, self.problem.columns), self.clusters, self.strata)

    def matters(self, rule: Rule) -> bool:
        _, low, _ = self.odds_ratio(rule)
        return low > LEAST_ODDS_RATIO and self.problem.score(rule) > 0


def _passing(null: NullDistribution, alpha: float) -> Iterator[_Passed]:
    """The rules that pass, in order of preference: the best of each kind, and then the other simple ones."""
    columns = null.test.columns
    outcome = null.test.outcome
    kinds = [kind for kind in null.kinds if null.leaders[kind] and null.p_value(kind, null.observed[kind]) <= alpha]
    best_of_kinds = []
    for kind in kinds:
        refined = [refine(rule, columns, outcome) for rule in null.leaders[kind]]
        best = max(refined, key=lambda rule: score(rule, columns, outcome))
        best_of_kinds.append(_Passed(best, kind, null.observed[kind]))
    simple_rows = [select(passed.rule, columns) for passed in best_of_kinds if passed.kind.simple]
    yield from sorted(best_of_kinds, key=lambda passed: -_merit(passed, null, simple_rows))

    for kind in kinds:
        runners_up = null.leaders[kind][1:] if kind.simple else []
        for rule in runners_up:
            own_score = score(rule, columns, outcome)
            if null.p_value(kind, own_score) <= alpha:
                yield _Passed(refine(rule, columns, outcome), kind, own_score)


def _merit(passed: _Passed, null: NullDistribution, simple_rows: list[Array]) -> float:
    """A rule's score, less what its kind gains by chance alone."""
    test = null.test
    merit = score(passed.rule, test.columns, test.outcome) - null.margin(passed.kind)
    if passed.kind is RuleKind.CATEGORY:
        merit += _CATEGORY_BONUS
    if not passed.kind.simple:
        rows = select(passed.rule, test.columns)
        if any((rows & simple).sum() >= _ONLY_TRIMS * (rows | simple).sum() for simple in simple_rows):
            merit -= _TRIM_PENALTY
    return merit


def _as_step(rule: Rule, margin: float, test: PermutationTest, earlier: Sequence[Rule]) -> Rule:
    """What is left of a smooth effect belongs to its own feature, not to one that correlates with it."""
    needed = max(test.score(rule) - margin - _NEAR_TIE, _NEAR_TIE)
    for earlier_rule in earlier:
        if len(earlier_rule) == 1 and earlier_rule[0].feature in test.columns:
            step = refine(earlier_rule, test.columns, test.outcome)
            if test.score(step) > needed:
                return step
    return rule


def _tidy(rule: Rule, problem: Problem) -> Rule:
    """Put the stronger condition first, and write a band of one value, such as camera 2 of 3, as that value."""
    if not is_band(rule):
        return tuple(sorted(rule, key=lambda condition: -problem.score((condition,))))
    feature = rule[0].feature
    values = np.unique(problem.columns[feature].values[select(rule, problem.columns)])
    if len(values) == 1:
        return (Condition(feature, "==", float(values[0])),)
    return rule
