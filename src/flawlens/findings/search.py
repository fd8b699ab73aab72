"""Findings: rules under which failures are more common, and which survive a test of the whole search."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import asdict, dataclass, field, replace
from typing import Any

import numpy as np

from flawlens.findings import significance
from flawlens.findings.rivals import Contest, Rival
from flawlens.findings.rules import (
    FEWEST_IN_CATEGORY,
    Columns,
    Condition,
    Rule,
    likelihood_ratio,
    lookalikes,
    refine,
    score,
    select,
)
from flawlens.findings.significance import NullDistribution, PermutationTest
from flawlens.runtime.arrays import Array
from flawlens.statistics.intervals import Rate, odds_ratio, rate
from flawlens.statistics.runs import surviving_share
from flawlens.tables.columns import FEW_GROUPS, FEWEST_ROWS

ALPHA = 0.05
LEAST_ODDS_RATIO = 1.5
PROBE_SHARE = 0.15  #: the size of the slice for which a search states what it could have shown

_MOST_ROUNDS = 16
_CROWDING_SHARE = 0.15
_NEAR_TIE = 3.0


@dataclass(frozen=True, kw_only=True)
class Problem:
    """A table and a column to explain. Groups, and the units (images) inside them, are numbered from 0."""

    target: str
    columns: Columns
    failed: Array
    group: Array
    unit: Array
    #: Orders in which neighbouring groups may be alike without anyone saying so: each gives every row a place.
    sequences: tuple[Array, ...] = ()
    obscurity: Mapping[str, int] = field(default_factory=dict)  #: for each column, from `rivals.PLAIN` up
    nearby: Mapping[str, Array] = field(default_factory=dict)  #: `failed` at other thresholds, by their words
    #: A second test that a rule must pass. It gives a p-value for each feature that it speaks for.
    control: Callable[[Rule], Mapping[str, float]] | None = None

    def take(self, rows: Array) -> "Problem":
        return replace(
            self,
            columns={name: column.take(rows) for name, column in self.columns.items()},
            failed=self.failed[rows],
            group=self.group[rows],
            unit=self.unit[rows],
            sequences=tuple(places[rows] for places in self.sequences),
            nearby={where: failed[rows] for where, failed in self.nearby.items()},
        )

    def beyond_runs(self, rule: Rule) -> float:
        """The share of a rule's score that runs cannot account for. Beside one category, all the high ones count."""
        inside = select(rule, self.columns)
        high = np.zeros_like(inside)
        for column in (self.columns[condition.feature] for condition in rule):
            if column.levels:
                level = np.nan_to_num(column.values + 1).astype(np.int64)
                high |= np.bincount(level, self.failed - self.failed.mean())[level] > 0
        shares = (surviving_share(self.failed, inside, high, self.group, places) for places in self.sequences)
        return min(shares, default=1.0)

    def doubts(self, rule: Rule) -> Mapping[str, float]:
        return self.control(rule) if self.control else {}

    def refused(self, rule: Rule) -> set[str]:
        """The features on which the control does not bear a rule out."""
        return {name for name, p_value in self.doubts(rule).items() if p_value > ALPHA}


@dataclass(frozen=True, kw_only=True)
class Association:
    """A rule with its evidence. It is an association, not a proven cause."""

    target: str
    conditions: Rule
    inside: Rate  #: all rows that meet the conditions
    added: Rate  #: those of them that no earlier finding covers
    outside: Rate  #: the rows that neither this nor an earlier finding covers
    groups: int  #: how many groups hold its failures
    share: float  #: of all failures
    odds_ratio: tuple[float, float, float]
    p_value: float  #: corrected for the whole search, so that 0.05 is the limit for every finding
    test: str
    first: bool  #: no earlier finding was set aside, so `outside` is all other rows
    broad: tuple[str, ...]  #: features in which its typical row does not stand out, and which earn no adjective
    goes_with: tuple[Condition, ...]
    rivals: tuple[Rival, ...]  #: other features that win on resamples, or at a nearby threshold
    selected: Array = field(repr=False, compare=False)
    compared: Array = field(repr=False, compare=False)  #: the rows of `outside`
    steps: tuple["Association", ...] = ()  #: looser thresholds, within which failures are still more common

    def to_dict(self) -> dict[str, Any]:
        return {
            "target": self.target,
            "conditions": [asdict(condition) for condition in self.conditions],
            "rows": self.inside.rows,
            "failures": self.inside.events,
            "p_value": self.p_value,
            "inside": self.inside.to_dict(),
            "added": self.added.to_dict(),
            "outside": self.outside.to_dict(),
            "groups": self.groups,
            "share_of_failures": self.share,
            "odds_ratio": dict(zip(("value", "low", "high"), self.odds_ratio, strict=True)),
            "test": self.test,
            "goes_with": [asdict(condition) for condition in self.goes_with],
            "rivals": [asdict(rival) for rival in self.rivals],
            "steps": [step.to_dict() for step in self.steps],
        }


@dataclass(frozen=True)
class Search:
    """The findings for one target, and what the data could have shown."""

    problem: Problem = field(repr=False, compare=False)
    overall: Rate
    groups: int
    associations: tuple[Association, ...]
    #: The failure rate that a slice of `PROBE_SHARE` of the rows would need to show; None if none would do.
    detectable: float | None

    def to_dict(self) -> dict[str, Any]:
        return self.overall.to_dict() | {"groups": self.groups, "detectable_rate": self.detectable}


def testable(failed: Array) -> bool:
    """Whether an outcome has enough failures and successes for any rule to pass."""
    return bool(len(failed) > FEWEST_ROWS and FEWEST_IN_CATEGORY <= failed.sum() < len(failed))


def search(problem: Problem, budget: float = 1.0, seed: int = 0, workers: int = 1) -> Search:
    """Find a rule, remove its rows and search again, until nothing passes.

    `budget` is this target's share of the report's 5% chance of a false finding.
    """
    rng = np.random.default_rng(seed)
    left = np.lexsort((problem.unit, problem.group))
    findings: list[Association] = []
    detectable, p_value = None, 0.0
    refused: set[str] = set()
    for attempt in range(_MOST_ROUNDS):
        columns = {name: column for name, column in problem.columns.items() if name not in refused}
        rest = replace(problem, columns=columns).take(left)
        if not rest.columns or not testable(rest.failed):
            break
        verdicts = [
            (verdict, budget * share)
            for trial, share in _trials(rest)
            if (verdict := significance.judge(trial, ALPHA * budget * share, rng, workers))
        ]
        if attempt == 0:
            bars = [each.bar(ALPHA * share) for each, share in verdicts if each.trial.name != "crowding"]
            detectable = _detectable(rest.failed, min(bars, default=np.inf))
        picks = [pick for verdict, share in verdicts for pick in _picks(verdict, share, rest, findings, rng)]
        upheld = [pick for pick in picks if not rest.refused(pick.rule)]
        if not picks:
            break
        if not upheld:  # those features may hide a rule that the control would bear out
            refused.update(*(rest.refused(pick.rule) for pick in picks))
            continue
        pick = max(upheld, key=lambda pick: (pick.test == "within groups", pick.score))
        # A later rule stands only if the earlier ones do.
        p_value = max(p_value, pick.p_value, *rest.doubts(pick.rule).values())
        finding = _describe(replace(pick, p_value=p_value), problem, left)
        parent = next((at for at, old in enumerate(findings) if _continues(pick.rule, old.conditions)), None)
        if parent is None:
            findings.append(finding)
        else:
            findings[parent] = replace(findings[parent], steps=(*findings[parent].steps, finding))
        left = left[~finding.selected[left]]
    groups = len(np.unique(problem.group))
    return Search(problem, rate(problem.failed, problem.group), groups, tuple(findings), detectable)


def _trials(problem: Problem) -> Iterator[tuple[PermutationTest, float]]:
    """The tests that this table needs, each with its share of the chance of a false finding."""
    layout = problem.failed, problem.group, problem.unit
    sizes = np.bincount(problem.group)
    share = 1.0
    if name := _follows_size(problem):
        share -= _CROWDING_SHARE
        yield significance.crowding(name, problem.columns[name], *layout), _CROWDING_SHARE
    typical = float(sizes @ sizes) / len(problem.group)  # the size of the group that a row is in
    if typical >= 2 * FEWEST_ROWS and len(problem.group) / typical < FEW_GROUPS:
        share /= 2
        yield significance.within_groups(problem.columns, *layout), share
    yield significance.across_groups(problem.columns, *layout), share


def _follows_size(problem: Problem) -> str | None:
    """The column that counts the rows of an image or a group, or nearly does."""
    best, closest = None, 0.75
    for level in (problem.unit, problem.group):
        sizes = np.bincount(level)
        if np.count_nonzero(sizes) < FEW_GROUPS or np.ptp(sizes[level]) == 0:
            continue
        size = _centred_ranks(sizes[level])
        for name, column in problem.columns.items():
            if column.levels is None and len(column.order) == len(size) and np.ptp(column.values) > 0:
                closeness = abs(float(size @ _centred_ranks(column.values, column.order)))
                if closeness > closest:
                    best, closest = name, closeness
    return best


def _centred_ranks(values: Array, order: Array | None = None) -> Array:
    """Ranks with mean 0 and length 1, so that the product of two is Spearman's correlation."""
    order = np.argsort(values) if order is None else order
    ranked, ranks = values[order], np.empty(len(values))
    ranks[order] = np.searchsorted(ranked, ranked) + np.searchsorted(ranked, ranked, "right") - len(values)
    return np.asarray(ranks / np.sqrt(ranks @ ranks))


@dataclass(frozen=True)
class _Pick:
    rule: Rule
    p_value: float
    test: str
    score: float
    odds_ratio: tuple[float, float, float]
    rivals: tuple[Rival, ...]


def _continues(rule: Rule, earlier: Rule) -> bool:
    """Whether a rule only loosens an earlier one: by its thresholds, or by giving up a condition."""

    def form(conditions: Rule) -> set[object]:
        return {each if each.op == "==" else (each.feature, each.op) for each in conditions}

    band = len({condition.feature for condition in rule}) < len(rule)
    return not band and form(rule) <= form(earlier)


def _picks(
    verdict: NullDistribution, share: float, rest: Problem, earlier: list[Association], rng: np.random.Generator
) -> Iterator[_Pick]:
    """The trial's rules that are significant and large enough to matter, up to the first that the control upholds."""
    trial = verdict.trial
    within = trial.name == "within groups"
    clusters, strata = (rest.unit, rest.group) if within else (rest.group, np.zeros_like(rest.group))

    def matters(rule: Rule) -> bool:
        ratio = odds_ratio(rest.failed, select(rule, rest.columns), clusters, strata)
        return ratio[1] > LEAST_ODDS_RATIO and score(rule, rest.columns, rest.failed) > 0

    for rule, kind, value in verdict.passing(ALPHA * share):
        p_value = verdict.p_value(kind, value if within else value * rest.beyond_runs(rule)) / share
        if p_value > ALPHA:
            continue
        rule = _as_step(rule, verdict.margin(kind), trial, earlier)
        rule = _tidy(refine(rule, trial.columns, trial.outcome, settle=True), rest)
        if not matters(rule):
            continue
        rivals: tuple[Rival, ...] = ()
        if upheld := not rest.refused(rule):
            outcome = trial.outcome if within else rest.failed
            contest = Contest(rule, rest.columns, rest.obscurity, outcome, clusters, rng, rest.refused)
            rule = _tidy(next(filter(matters, contest.plainer()), rule), rest)
            rivals = contest.rivals(rule, rest.nearby)
        ratio = odds_ratio(rest.failed, select(rule, rest.columns), clusters, strata)
        yield _Pick(rule, p_value, trial.name, score(rule, rest.columns, rest.failed), ratio, rivals)
        if upheld:
            return


def _as_step(rule: Rule, margin: float, trial: PermutationTest, earlier: list[Association]) -> Rule:
    """What is left of a smooth effect belongs to its own feature, not to one that correlates with it."""
    needed = max(trial.score(rule) - margin - _NEAR_TIE, _NEAR_TIE)
    for old in earlier:
        if len(old.conditions) == 1 and old.conditions[0].feature in trial.columns:
            step = refine(old.conditions, trial.columns, trial.outcome)
            if trial.score(step) > needed:
                return step
    return rule


def _tidy(rule: Rule, problem: Problem) -> Rule:
    """Put the stronger condition first, and write a band of one value, such as camera 2 of 3, as that value."""
    if len(rule) == 1 or rule[0].feature != rule[1].feature:
        return tuple(sorted(rule, key=lambda condition: -score((condition,), problem.columns, problem.failed)))
    values = np.unique(problem.columns[rule[0].feature].values[select(rule, problem.columns)])
    return (Condition(rule[0].feature, "==", float(values[0])),) if len(values) == 1 else rule


def _describe(pick: _Pick, problem: Problem, left: Array) -> Association:
    selected = select(pick.rule, problem.columns)
    inside, added, outside = (
        rate(problem.failed[rows], problem.group[rows])
        for rows in (selected, left[selected[left]], left[~selected[left]])
    )
    return Association(
        target=problem.target,
        conditions=tuple(condition.written(problem.columns) for condition in pick.rule),
        inside=inside,
        added=added,
        outside=outside,
        groups=len(np.unique(problem.group[selected & problem.failed])),
        share=inside.events / int(problem.failed.sum()),
        odds_ratio=pick.odds_ratio,
        p_value=round(pick.p_value, 4),
        test=pick.test,
        broad=tuple(each.feature for each in pick.rule if not _extreme(each, selected, problem.columns)),
        first=len(left) == len(selected),
        goes_with=tuple(like.written(problem.columns) for like in lookalikes(pick.rule, problem.columns)[:4]),
        rivals=pick.rivals,
        selected=selected,
        compared=np.isin(np.arange(len(selected)), left) & ~selected,
    )


def _extreme(condition: Condition, selected: Array, columns: Columns) -> bool:
    """Whether a rule's median row lies well towards the end of a column that its condition selects."""
    if condition.op == "==":
        return False
    values = columns[condition.feature].values
    beyond = replace(condition, value=float(np.median(values[selected])))
    return bool(beyond.holds(columns).mean() <= 0.4)


def _detectable(failed: Array, bar: float) -> float | None:
    """The lowest failure rate at which a slice of these rows, with these failures, would score over `bar`."""
    rows, total = max(FEWEST_ROWS, round(PROBE_SHARE * len(failed))), int(failed.sum())
    failures = np.arange(min(rows, total) + 1)
    odds = failures * (len(failed) - rows - total + failures)
    large = odds > LEAST_ODDS_RATIO * (rows - failures) * (total - failures)
    passing = failures[large & (likelihood_ratio(failures, rows, total, len(failed)) > bar)]
    return float(passing[0] / rows) if len(passing) else None
