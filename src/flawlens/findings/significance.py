"""P-values that allow for the whole search: a rule's score against the best that each shuffle offers."""

import math
from collections.abc import Mapping

import numpy as np

from flawlens.findings.permutations import PermutationTest
from flawlens.findings.rules import Rule, RuleKind, kind_of, refine, select
from flawlens.findings.scan import LANES, Family, Outcomes, Scan
from flawlens.runtime.arrays import Array
from flawlens.runtime.parallel import each

SHUFFLES = 999

_SHUFFLES_PER_BLOCK = LANES - 1  # the first lane holds the real outcome
_MOST_ROWS_FOR_PAIRS = 6000
_MOST_ROWS_TO_PROPOSE = 20_000
_DECIMALS = 7  # scores that agree so far are ties, whatever the order of their sums
_SPARE_EXCEEDANCES = 5  # how many more of the first shuffles than alpha allows may beat a rule that still gets the rest
_INDEPENDENT_KINDS = 3  # bands are judged as pairs
_LEAST_MARGIN = 2.0
_MARGIN_QUANTILE = 0.9


class NullDistribution:
    """The best score of each kind of rule on a test's shuffles, beside that on its real outcome."""

    def __init__(
        self, test: PermutationTest, maxima: Array, leaders: Mapping[RuleKind, list[Rule]], *, proposed_pair: bool
    ) -> None:
        """`maxima` has a row for the real outcome and one for each shuffle, and a column per kind in `leaders`."""
        self.test = test
        self.leaders = leaders  #: for each kind, the best rules on the real outcome
        self.kinds = list(leaders)
        self._proposed_pair = proposed_pair  # it was chosen on some groups and scored on the others
        maxima = maxima.round(_DECIMALS)
        self.observed: dict[RuleKind, float] = dict(zip(self.kinds, maxima[0].tolist(), strict=True))
        self._shuffled = maxima[1:]
        self._judged = self._bands_as_pairs(maxima)
        self._ranked = np.sort(self._judged, axis=0)

    def _bands_as_pairs(self, maxima: Array) -> Array:
        """Both have two conditions, so each is held against the better of the two."""
        judged = maxima.copy()
        double = [place for place, kind in enumerate(self.kinds) if not kind.simple]
        if double and not self._proposed_pair:
            judged[:, double] = maxima[:, double].max(axis=1, keepdims=True)
        return judged

    def _surprise(self, place: int, scores: Array) -> Array:
        """Higher for a score that fewer shuffles reach. Equal ranks go by the lead over a typical shuffle."""
        ranked = self._ranked[:, place]
        lead = scores - ranked[len(ranked) // 2]
        tie_break = np.arctan(lead) / np.pi  # under half a rank
        return np.asarray(np.searchsorted(ranked[:-1], scores) + tie_break)

    def p_value(self, kind: RuleKind, score: float) -> float:
        """How often a shuffle's best rule, of any kind, is as surprising as this score."""
        by_kind = [self._surprise(place, self._judged[1:, place]) for place in range(len(self.kinds))]
        own = self._surprise(self.kinds.index(kind), np.array(round(score, _DECIMALS)))
        as_surprising = np.count_nonzero(np.max(by_kind, axis=0) >= own)
        return float(1 + as_surprising) / (1 + len(self._shuffled))

    def p_value_of(self, rule: Rule, credit: float = 1.0) -> float:
        """The same for a rule that was found elsewhere, and gets `credit` for this share of its score."""
        kind = kind_of(rule, self.test.columns)
        if kind not in self.kinds:
            return 1.0
        return self.p_value(kind, credit * self.test.score(rule))

    def critical_score(self, alpha: float) -> float:
        """About the score that a rule of one condition needs to pass."""
        alpha_per_kind = alpha / min(_INDEPENDENT_KINDS, len(self.kinds))
        return float(np.quantile(self._shuffled[:, 0], 1 - alpha_per_kind))

    def margin(self, kind: RuleKind) -> float:
        """How much a second condition must add: more than it does on 90% of the shuffles."""
        simple = [place for place, other in enumerate(self.kinds) if other.simple]
        if kind.simple or not simple:
            return 0.0
        best_simple = self._shuffled[:, simple].max(axis=1)
        if self._proposed_pair and kind == RuleKind.PAIR:
            gains = best_simple  # no pairs were searched on the shuffles, so a whole condition's worth stands in
        else:
            gains = self._shuffled[:, self.kinds.index(kind)] - best_simple
        return max(_LEAST_MARGIN, float(np.quantile(gains, _MARGIN_QUANTILE)))


def judge(
    test: PermutationTest, alpha: float, rng: np.random.Generator, workers: int, every_pair: bool = False
) -> NullDistribution | None:
    """Search the real outcome and its shuffles alike; None if the columns offer no rule.

    A large table tests one proposed pair, unless `every_pair` is needed.
    """
    propose = RuleKind.PAIR in test.kinds and len(test.observed) > _MOST_ROWS_FOR_PAIRS and not every_pair
    searched = [kind for kind in test.kinds if kind != RuleKind.PAIR or not propose]
    families = [Family(kind, test.columns) for kind in searched]
    proposed: list[Rule] = []
    if propose:
        proposed, unseen_rows = _propose_pair(test, rng)
        families.append(Family.of_one_rule(RuleKind.PAIR, unseen_rows))
    families = [family for family in families if not family.empty]
    if not families:
        return None

    def scan_block(seed: int) -> list[Scan]:
        outcomes = Outcomes.of(test.observed, test.shuffled(_SHUFFLES_PER_BLOCK, seed))
        return [family.scan(outcomes, test.scale, test.total) for family in families]

    seeds = rng.integers(2**31, size=math.ceil(SHUFFLES / _SHUFFLES_PER_BLOCK)).tolist()
    first_block = scan_block(seeds[0])
    maxima = _maxima(first_block)
    if _could_pass(maxima, alpha):
        later = [_maxima(block)[1:] for block in each(scan_block, seeds[1:], workers)]
        maxima = np.vstack([maxima, *later])[: SHUFFLES + 1]
    leaders = {family.kind: scan.leaders() for family, scan in zip(families, first_block, strict=True)}
    if propose and RuleKind.PAIR in leaders:
        leaders[RuleKind.PAIR] = proposed
    return NullDistribution(test, maxima, leaders, proposed_pair=propose)


def _maxima(block: list[Scan]) -> Array:
    return np.column_stack([scan.maxima for scan in block])


def _could_pass(maxima: Array, alpha: float) -> bool:
    """If the first shuffles beat the real outcome often, the others are skipped. That can only withhold a finding."""
    real = maxima[0]
    exceedances = (maxima[1:] >= real - 10.0**-_DECIMALS).sum(axis=0)
    return bool(exceedances.min() < _SPARE_EXCEEDANCES + alpha * LANES)


def _propose_pair(test: PermutationTest, rng: np.random.Generator) -> tuple[list[Rule], Array]:
    """The best pair on a sample of the groups, if there is one, and the rows that it selects in the other groups."""
    share = min(0.5, _MOST_ROWS_TO_PROPOSE / len(test.observed))
    sampled_groups = rng.random(test.group.max() + 1) < share
    sampled = sampled_groups[test.group]
    rule = _best_pair(test, sampled) if sampled.any() else None
    if rule is None:
        return [], np.zeros_like(sampled)
    return [rule], select(rule, test.columns) & ~sampled


def _best_pair(test: PermutationTest, rows: Array) -> Rule | None:
    columns = {name: column.take(rows) for name, column in test.columns.items()}
    pairs = Family(RuleKind.PAIR, columns)
    if pairs.empty:
        return None
    observed = test.observed[rows]
    leaders = pairs.scan(Outcomes.of(observed, observed[None]), test.scale).leaders()
    return refine(leaders[0], columns, test.outcome[rows]) if leaders else None
