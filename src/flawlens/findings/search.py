"""The search for findings: find a rule that survives a test, set its rows aside, and search again."""

from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from flawlens.findings import significance
from flawlens.findings.association import Association, describe
from flawlens.findings.choice_of_rule import Proposal, proposals
from flawlens.findings.choice_of_tests import tests_for
from flawlens.findings.permutations import Design
from flawlens.findings.problem import ALPHA, LEAST_ODDS_RATIO, Problem, testable
from flawlens.findings.rules import Condition, Rule, is_band, likelihood_ratio
from flawlens.findings.significance import NullDistribution
from flawlens.runtime.arrays import Array
from flawlens.statistics.intervals import Rate, rate
from flawlens.tables.columns import FEWEST_ROWS

PROBE_SHARE = 0.15  #: the size of the slice for which a search states what it could have shown

_MOST_ROUNDS = 16


@dataclass(frozen=True, kw_only=True)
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


class _Tested(NamedTuple):
    null: NullDistribution
    share: float  #: of `ALPHA`


def search(problem: Problem, budget: float = 1.0, seed: int = 0, workers: int = 1) -> Search:
    """Find a rule, remove its rows and search again, until nothing passes.

    `budget` is this target's share of the report's 5% probability of a false finding.
    """
    rng = np.random.default_rng(seed)
    uncovered = np.lexsort((problem.unit, problem.group))  # the shuffles need each group's rows together
    findings: list[Association] = []
    refused: set[str] = set()
    detectable = None
    p_value = 0.0
    for round_number in range(_MOST_ROUNDS):
        rest = problem.without(refused).take(uncovered)
        if not rest.columns or not testable(rest.failed):
            break
        tested = _run_tests(rest, budget, rng, workers)
        if round_number == 0:
            detectable = _detectable_rate(rest.failed, tested)
        earlier = [finding.conditions for finding in findings]
        proposed = [proposal for null, share in tested for proposal in proposals(null, share, rest, earlier, rng)]
        if not proposed:
            break
        upheld = [proposal for proposal in proposed if not rest.refused(proposal.rule)]
        if not upheld:  # those features may hide a rule that the control would bear out
            refused.update(*(rest.refused(proposal.rule) for proposal in proposed))
            continue
        best = max(upheld, key=_preference)
        # A later rule stands only if the earlier ones do.
        p_value = max(p_value, best.p_value, *rest.control_p_values(best.rule).values())
        finding = describe(replace(best, p_value=p_value), problem, uncovered)
        _add(findings, finding)
        uncovered = uncovered[~finding.selected[uncovered]]
    return Search(
        problem=problem,
        overall=rate(problem.failed, problem.group),
        groups=len(np.unique(problem.group)),
        associations=tuple(findings),
        detectable=detectable,
    )


def _run_tests(problem: Problem, budget: float, rng: np.random.Generator, workers: int) -> list[_Tested]:
    tested = []
    for test, share in tests_for(problem):
        null = significance.judge(test, ALPHA * budget * share, rng, workers)
        if null is not None:
            tested.append(_Tested(null, budget * share))
    return tested


def _preference(proposal: Proposal) -> tuple[bool, float]:
    """A rule that holds inside the groups goes first, since no difference between groups can account for it."""
    return proposal.design is Design.WITHIN_GROUPS, proposal.score


def _add(findings: list[Association], new: Association) -> None:
    """Add it as a further step of the first finding that it only loosens, or else as a finding of its own."""
    for place, finding in enumerate(findings):
        if _loosens(new.conditions, finding.conditions):
            findings[place] = replace(finding, steps=(*finding.steps, new))
            return
    findings.append(new)


def _loosens(rule: Rule, earlier: Rule) -> bool:
    """Whether a rule differs from an earlier one only by its thresholds, or by giving up a condition."""
    return not is_band(rule) and _form(rule) <= _form(earlier)


def _form(rule: Rule) -> set[Condition]:
    """A rule's conditions, with their thresholds left open."""
    return {condition if condition.op == "==" else replace(condition, value=None) for condition in rule}


def _detectable_rate(failed: Array, tested: list[_Tested]) -> float | None:
    """The lowest failure rate at which a slice of these rows, with these failures, would pass any of the tests."""
    critical_scores = [
        null.critical_score(ALPHA * share) for null, share in tested if null.test.design is not Design.CROWDING
    ]
    rows = max(FEWEST_ROWS, round(PROBE_SHARE * len(failed)))
    total = int(failed.sum())
    failures = np.arange(min(rows, total) + 1)  # every number that the slice could hold
    failures_outside = total - failures
    successes_outside = len(failed) - rows - failures_outside
    matters = failures * successes_outside > LEAST_ODDS_RATIO * (rows - failures) * failures_outside
    significant = likelihood_ratio(failures, rows, total, len(failed)) > min(critical_scores, default=np.inf)
    passing = failures[matters & significant]
    return float(passing[0] / rows) if len(passing) else None
