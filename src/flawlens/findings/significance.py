"""Permutation tests that account for the whole search, and the choice of the rule to report."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace

import numpy as np

from flawlens.findings.rules import Column, Columns, Rule, likelihood_ratio, refine, score, select
from flawlens.findings.scan import LANES, Family, lanes
from flawlens.runtime.arrays import Array, starts
from flawlens.runtime.parallel import each
from flawlens.statistics import shuffles

SHUFFLES = 999

_MOST_ROWS_FOR_PAIRS = 6000
_MOST_ROWS_TO_PROPOSE = 20_000
_STEPS = 8  # a failure's weight, where outcomes are not whole numbers
_TRIM_PENALTY = 4.0
_SIMPLE = ("threshold", "category")
ONE_FEATURE = (*_SIMPLE, "band")  #: the kinds of rule that need only one column


@dataclass(frozen=True)
class PermutationTest:
    """One way to test a table: the rules to search, the outcome, and that outcome's shuffles."""

    name: str
    columns: Columns
    kinds: tuple[str, ...]
    observed: Array  #: whole-number weights, `scale` for a failure
    shuffled: Callable[[int, int], Array]  #: so many shuffles of them, from a seed
    scale: int
    group: Array
    total: int | None = None  #: see `Family.scan`

    @property
    def outcome(self) -> Array:
        return self.observed / self.scale

    def score(self, rule: Rule) -> float:
        """A rule's score, as the scan gives it."""
        inside = select(rule, self.columns)
        total = self.outcome.sum() if self.total is None else self.total
        return float(likelihood_ratio(self.outcome[inside].sum(), inside.sum(), total, len(inside)))


def across_groups(columns: Columns, failed: Array, group: Array, unit: Array) -> PermutationTest:
    """The main test: whole groups exchange their outcomes."""
    shuffler = shuffles.between_groups(group, unit)
    kinds = (*_SIMPLE, "band", "pair")
    return PermutationTest("across groups", columns, kinds, failed, lambda *how: shuffler.deal(failed, *how), 1, group)


def within_groups(columns: Columns, failed: Array, group: Array, unit: Array) -> PermutationTest:
    """For a few large lots: images move inside their lot, and count against the lot's own rate."""
    shuffler = shuffles.within_groups(group, unit)
    excess = (np.bincount(group, failed) / np.maximum(np.bincount(group), 1))[group] - failed.mean()
    offset = np.diff(np.rint(np.cumsum(_STEPS * excess)), prepend=0).astype(np.int8)

    def weigh(outcome: Array) -> Array:
        return np.asarray(_STEPS * outcome.astype(np.int8) - offset)

    kinds = (*_SIMPLE, "band", "pair")
    return PermutationTest(
        "within groups",
        columns,
        kinds,
        weigh(failed),
        lambda *how: weigh(shuffler.deal(failed, *how)),
        _STEPS,
        unit,
    )


def crowding(name: str, column: Column, failed: Array, group: Array, unit: Array) -> PermutationTest:
    """For a column that follows the size of groups, which exchanges by size would hide: one rate per image."""
    cells = starts(group, unit, np.nan_to_num(column.values, nan=-np.inf))
    cell = np.repeat(np.arange(len(cells) - 1), np.diff(cells))
    shuffler = shuffles.between_groups(group, cell, by_units=True)

    def weigh(outcome: Array) -> Array:
        return np.asarray(np.rint(_STEPS * np.add.reduceat(outcome, cells[:-1], -1, np.int32) / np.diff(cells)))

    return PermutationTest(
        "crowding",
        {name: column.take(cells[:-1])},
        ("threshold",),
        weigh(failed),
        lambda *how: weigh(shuffler.deal(failed, *how)),
        _STEPS,
        group[cells[:-1]],
    )


def swapping(columns: Columns, worse: Array, better: Array, group: Array) -> PermutationTest:
    """For two models: in a shuffle each group keeps them or swaps them, which makes its gains its losses."""

    def shuffled(number: int, seed: int) -> Array:
        swaps = np.random.default_rng(seed).integers(2, size=(number, group.max() + 1), dtype=bool)
        return np.where(swaps[:, group], better, worse)

    # Gains elsewhere must not make a small loss look significant, so all outcomes share one total.
    total = min(int(worse.sum() + better.sum()), len(worse) - 1)
    return PermutationTest("swapping the models", columns, (*_SIMPLE, "band", "pair"), worse, shuffled, 1, group, total)


def against_decoys(columns: Columns, real: Array, group: Array) -> PermutationTest:
    """For rows that each have a decoy: in a shuffle each group keeps the two or swaps them."""
    trial = swapping(columns, real, ~real, group)
    return replace(trial, name="against decoys", kinds=ONE_FEATURE, total=None)


def _side_by_side(observed: Array, shuffled: Array) -> Array:
    """Outcomes side by side, in the narrowest integers that hold their sums."""
    small = max(np.abs(observed).sum(), np.abs(shuffled).sum(axis=-1).max()) < 2**15
    weights = lanes(len(observed), dtype=np.int16 if small else np.int32)
    weights[:, 0], weights[:, 1:] = observed, shuffled.T
    return weights


@dataclass
class NullDistribution:
    """What a trial's shuffles say. Row 0 of `maxima` is the real outcome, and a column is a family of rules."""

    trial: PermutationTest
    kinds: list[str]
    maxima: Array
    leaders: dict[str, list[Rule]]
    split: bool = False  #: the pair was proposed on some groups and scored on the others
    _tested: Array = field(init=False)
    _ranked: Array = field(init=False)

    def __post_init__(self) -> None:
        self.maxima = self.maxima.round(7)
        self._tested = self.maxima.copy()
        if not self.split and (two := [at for at, kind in enumerate(self.kinds) if kind not in _SIMPLE]):
            self._tested[:, two] = self.maxima[:, two].max(axis=1, keepdims=True)  # bands are judged as pairs
        self._ranked = np.sort(self._tested, axis=0)

    def _surprise(self, family: int, scores: Array) -> Array:
        """Higher for a score that fewer shuffles reach. Equal ranks go by the lead over a typical shuffle."""
        ranked = self._ranked[:, family]
        lead = scores - ranked[len(ranked) // 2]
        return np.asarray(np.searchsorted(ranked[:-1], scores) + np.arctan(lead) / np.pi)

    def p_value(self, kind: str, value: float) -> float:
        """How often a shuffle's best rule, of any kind, is as surprising as this score."""
        best = np.max([self._surprise(at, self._tested[1:, at]) for at in range(len(self.kinds))], axis=0)
        own = self._surprise(self.kinds.index(kind), np.array(round(value, 7)))
        return float(1 + np.count_nonzero(best >= own)) / len(self.maxima)

    def p_value_of(self, rule: Rule, credit: float = 1.0) -> float:
        """The same for a rule that was found elsewhere, and gets `credit` for this share of its score."""
        if len(rule) == 1:
            category = self.trial.columns[rule[0].feature].levels is not None or rule[0].value is None
            kind = "category" if category else "threshold" if rule[0].op != "==" else "band"
        else:
            kind = "band" if rule[0].feature == rule[1].feature else "pair"
        return self.p_value(kind, credit * self.trial.score(rule)) if kind in self.kinds else 1.0

    def bar(self, alpha: float) -> float:
        """About the score that a rule of one condition needs to pass."""
        return float(np.quantile(self.maxima[1:, 0], 1 - alpha / min(3, len(self.kinds))))

    def margin(self, kind: str) -> float:
        """How much a second condition must add: more than it does on 90% of the shuffles."""
        simple = [at for at, other in enumerate(self.kinds) if other in _SIMPLE]
        if kind in _SIMPLE or not simple:
            return 0.0
        alone = self.maxima[1:, simple].max(axis=1)
        gains = alone if self.split and kind == "pair" else self.maxima[1:, self.kinds.index(kind)] - alone
        return max(2.0, float(np.quantile(gains, 0.9)))

    def passing(self, alpha: float) -> Iterator[tuple[Rule, str, float]]:
        """The rules that pass, each with its kind and the score that passed, in order of preference."""
        columns, outcome = self.trial.columns, self.trial.outcome
        ranked, reserves = [], []
        for kind, value in zip(self.kinds, self.maxima[0].tolist(), strict=True):
            if not self.leaders[kind] or self.p_value(kind, value) > alpha:
                continue
            refined = [refine(rule, columns, outcome) for rule in self.leaders[kind]]
            best = max(refined, key=lambda rule: score(rule, columns, outcome))
            # A category has no threshold to tune, so it wins a near tie.
            merit = score(best, columns, outcome) - self.margin(kind) + 2 * (kind == "category")
            ranked.append((merit, best, kind, value))
            if kind in _SIMPLE:
                reserves += [(rule, kind) for rule in self.leaders[kind][1:]]
        plain = [select(rule, columns) for _, rule, kind, _ in ranked if kind in _SIMPLE]

        def preference(entry: tuple[float, Rule, str, float]) -> float:
            """A second condition that only trims a few rows off a simple rule is usually chance."""
            rows = select(entry[1], columns)
            trims = entry[2] not in _SIMPLE and any((rows & own).sum() >= 0.75 * (rows | own).sum() for own in plain)
            return _TRIM_PENALTY * trims - entry[0]

        for _, rule, kind, value in sorted(ranked, key=preference):
            yield rule, kind, value
        for rule, kind in reserves:
            if self.p_value(kind, value := score(rule, columns, outcome)) <= alpha:
                yield refine(rule, columns, outcome), kind, value


def _propose_pair(trial: PermutationTest, rng: np.random.Generator) -> tuple[list[Rule], Family]:
    """The best pair on a sample of the groups, and a family that holds its rows in the other groups."""
    share = min(0.5, _MOST_ROWS_TO_PROPOSE / len(trial.observed))
    sampled = (rng.random(trial.group.max() + 1) < share)[trial.group]
    rules: list[Rule] = []
    member = np.zeros(len(sampled))
    if sampled.any():
        columns = {name: column.take(sampled) for name, column in trial.columns.items()}
        if len((pairs := Family("pair", columns)).pairs):
            observed = trial.observed[sampled]
            _, leaders = pairs.scan(_side_by_side(observed, observed[None]), trial.scale)
            rules = [refine(rule, columns, trial.outcome[sampled]) for rule in leaders[:1]]
    if rules:
        member[select(rules[0], trial.columns) & ~sampled] = 1
    family = Family("threshold", {"": Column(member)})
    family.spans[0] = family.spans[min(1, len(family.spans) - 1)]  # test the rule's rows, not the others
    family.kind = "pair"
    return rules, family


def judge(
    trial: PermutationTest, alpha: float, rng: np.random.Generator, workers: int, every_pair: bool = False
) -> NullDistribution | None:
    """Search the real outcome and its shuffles alike; None if the columns offer no rule.

    When the first shuffles already beat the real outcome often, the others are skipped. That can only
    withhold a finding, never make one. A large table tests one proposed pair, unless `every_pair` is needed.
    """
    split = "pair" in trial.kinds and len(trial.observed) > _MOST_ROWS_FOR_PAIRS and not every_pair
    families = [Family(kind, trial.columns) for kind in trial.kinds if not (split and kind == "pair")]
    proposed: dict[str, list[Rule]] = {}
    if split:
        proposed["pair"], family = _propose_pair(trial, rng)
        families.append(family)
    families = [family for family in families if len(family.pairs)]
    if not families:
        return None

    def block(seed: int) -> list[tuple[Array, list[Rule]]]:
        weights = _side_by_side(trial.observed, trial.shuffled(LANES - 1, seed))
        return [family.scan(weights, trial.scale, trial.total) for family in families]

    seeds = rng.integers(2**31, size=-(-SHUFFLES // (LANES - 1))).tolist()
    first = block(seeds[0])
    maxima = np.column_stack([scores for scores, _ in first])
    if (maxima[1:] >= maxima[0] - 1e-7).sum(axis=0).min() < 5 + alpha * LANES:
        rest = [np.column_stack([scores[1:] for scores, _ in more]) for more in each(block, seeds[1:], workers)]
        maxima = np.vstack([maxima, *rest])[: SHUFFLES + 1]
    kinds = [family.kind for family in families]
    leaders = {kind: rules for kind, (_, rules) in zip(kinds, first, strict=True)}
    return NullDistribution(trial, kinds, maxima, leaders | proposed, split)
