"""The forest of the AI-Reasoner paper, and the scores that it gives each characteristic."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from functools import reduce
from typing import Any

import numpy as np

from flawlens.errors import InputError
from flawlens.features.catalogue import FEATURES
from flawlens.findings.trees import Growth, RankedTable, TreeLimits
from flawlens.runtime.arrays import Array
from flawlens.runtime.parallel import each

TREES = 200
FOLDS = 5

_DIS_WEIGHT = 0.75  # in DOS; DUF has the rest
_NO_VOTE = 1e-9  # votes that cancel leave rounding errors

#: The rows of Table V, and its columns.
GRID_SETTINGS = [
    *(TreeLimits(max_depth=depth) for depth in (1, 5, 10, None)),
    *(TreeLimits(min_split=split, min_leaf=leaf) for split, leaf in ((2, 3), (2, 5), (5, 1), (5, 3))),
]
GRID_GROUPS = [("colour",), ("shape",), ("meta",), ("colour", "shape"), ("colour", "shape", "meta")]


@dataclass(frozen=True)
class ForestSettings:
    """How far the trees grow, and on which groups of characteristics."""

    max_depth: int | None = None
    min_split: int = 2
    min_leaf: int = 1
    groups: tuple[str, ...] = ("colour", "shape", "meta")

    def __post_init__(self) -> None:
        if (self.max_depth is not None and self.max_depth < 1) or self.min_split < 2 or self.min_leaf < 1:
            raise InputError("--max-depth and --min-leaf must be 1 or more, and --min-split 2 or more.")
        if not self.groups or not set(self.groups) <= set(GRID_GROUPS[-1]):
            raise InputError(f"--feature-groups takes colour, shape and meta, not {', '.join(self.groups)}.")


@dataclass(frozen=True, kw_only=True)
class Importance:
    """One characteristic's scores, under the paper's names."""

    feature: str
    dis: float  #: mean importance index of its nodes
    duf: float  #: its nodes per tree
    dos: float  #: 0.75 DIS + 0.25 DUF, each scaled from 0 to 1 across the characteristics
    der: tuple[float, float] | None  #: the lowest and highest value of the range that goes with the target
    rows: int  #: how many rows lie in that range
    events: int  #: and how many of them have the target


@dataclass(frozen=True, kw_only=True)
class Forest:
    """What the forest of one target says."""

    target: str
    learning_score: float  #: on the rows that the trees were grown on (equation 11)
    held_out_score: float | None  #: the same on groups that they never saw
    importances: tuple[Importance, ...]  #: highest DOS first
    skipped: tuple[str, ...]  #: characteristics with no value at all
    values: dict[str, Array] = field(repr=False, compare=False)
    outcome: Array = field(repr=False, compare=False)

    def to_dict(self) -> dict[str, Any]:
        return {
            "rows": len(self.outcome),
            "events": int(self.outcome.sum()),
            "learning_score": self.learning_score,
            "held_out_score": self.held_out_score,
            "features": [asdict(importance) for importance in self.importances],
            "skipped": list(self.skipped),
        }


class Grower:
    """Grows forests on one table of the paper's characteristics, for any target."""

    def __init__(self, values: dict[str, Array], settings: ForestSettings) -> None:
        chosen = {name: column for name, column in values.items() if FEATURES[name].group in settings.groups}
        self.values = {name: column for name, column in chosen.items() if not np.isnan(column).all()}
        self.skipped = tuple(name for name in chosen if name not in self.values)
        self.limits = TreeLimits(settings.max_depth, settings.min_split, settings.min_leaf)
        self.table = RankedTable(list(self.values.values()), rows=len(next(iter(values.values()))))

    def learning_score(self, outcome: Array, seed: int) -> float:
        return _balanced_accuracy(self._grow_on_all(outcome, seed).right_in_training, outcome, TREES)

    def explain(self, outcomes: Mapping[str, Array], group: Array, seed: int, workers: int = 1) -> list[Forest]:
        """Grow the forest for each target, which has both values, and summarise it. Opposites share their trees."""
        leads: dict[str, str] = {}
        for target, outcome in outcomes.items():
            leads[target] = next((lead for lead in leads if np.array_equal(outcomes[lead], ~outcome)), target)
        folds = _folds(group, seed)

        def grow(task: tuple[str, bool]) -> Growth:
            lead, validating = task
            outcome = outcomes[lead]
            return self._cross_validate(outcome, folds, seed) if validating else self._grow_on_all(outcome, seed)

        kinds = (False, True) if folds else (False,)
        tasks = [(target, validating) for target in outcomes if leads[target] == target for validating in kinds]
        grown = dict(zip(tasks, each(grow, tasks, workers, "Growing trees"), strict=True))
        forests = []
        for target, lead in leads.items():
            growths = [grown[lead, kind] if lead == target else grown[lead, kind].opposite() for kind in kinds]
            forests.append(self._summary(target, outcomes[target], *growths))
        return forests

    def _grow_on_all(self, outcome: Array, seed: int) -> Growth:
        return self.table.grow(outcome, np.ones_like(outcome), self.limits, trees=TREES, seed=seed)

    def _cross_validate(self, outcome: Array, folds: list[Array], seed: int) -> Growth:
        """The forest's trees are shared among the folds."""
        growths = (
            self.table.grow(outcome, ~held_out, self.limits, trees=TREES // FOLDS, seed=seed + fold + 1)
            for fold, held_out in enumerate(folds)
        )
        return reduce(Growth.joined, growths)

    def _summary(self, target: str, outcome: Array, whole: Growth, validated: Growth | None = None) -> Forest:
        return Forest(
            target=target,
            learning_score=_balanced_accuracy(whole.right_in_training, outcome, TREES),
            held_out_score=_balanced_accuracy(validated.right_held_out, outcome, TREES // FOLDS) if validated else None,
            importances=self._importances(whole, outcome),
            skipped=self.skipped,
            values=self.values,
            outcome=outcome,
        )

    def _importances(self, growth: Growth, outcome: Array) -> tuple[Importance, ...]:
        dis = growth.index_sums / np.maximum(growth.nodes, 1)
        duf = growth.nodes / TREES
        dos = _DIS_WEIGHT * _scaled(dis) + (1 - _DIS_WEIGHT) * _scaled(duf)
        importances = []
        for place, (name, values) in enumerate(self.values.items()):
            der = _effective_range(self.table.distinct[place], growth.votes[place])
            in_range = np.zeros(len(values), dtype=bool)
            if der:
                low, high = der
                in_range = (values >= low) & (values <= high)
            importance = Importance(
                feature=name,
                dis=float(dis[place]),
                duf=float(duf[place]),
                dos=float(dos[place]),
                der=der,
                rows=int(in_range.sum()),
                events=int(outcome[in_range].sum()),
            )
            importances.append(importance)
        return tuple(sorted(importances, key=lambda importance: -importance.dos))


def grid(values: dict[str, Array], outcomes: Sequence[Array], seed: int, workers: int) -> list[dict[str, Any]]:
    """Table V: the learning score, averaged over the targets, for each setting and set of characteristics."""

    def mean_score(settings: ForestSettings) -> float | None:
        grower = Grower(values, settings)
        if not grower.values or not outcomes:
            return None
        return float(np.mean([grower.learning_score(outcome, seed) for outcome in outcomes]))

    def row(limits: TreeLimits) -> dict[str, Any]:
        scores = {"+".join(groups): mean_score(ForestSettings(*limits, groups)) for groups in GRID_GROUPS}
        return limits._asdict() | {"scores": scores}

    return list(each(row, GRID_SETTINGS, workers, "Growing Table V"))


def _folds(group: Array, seed: int) -> list[Array]:
    """The rows that each fold holds out, group by group. One group has no folds."""
    groups, place = np.unique(group, return_inverse=True)
    fold_of_row = np.random.default_rng(seed).permutation(len(groups))[place] % FOLDS
    return [fold_of_row == fold for fold in range(FOLDS)] if len(groups) > 1 else []


def _balanced_accuracy(right: Array, outcome: Array, trees: int) -> float:
    """The trees' mean of (TPR + TNR) / 2, from their right answers for each value of the target."""
    return float((right / np.bincount(outcome, minlength=2)).mean() / trees)


def _scaled(values: Array) -> Array:
    """From 0 for the lowest to 1 for the highest."""
    if not len(values) or not np.ptp(values):
        return np.zeros_like(values)
    return np.asarray((values - values.min()) / np.ptp(values))


def _effective_range(distinct: Array, votes: Array) -> tuple[float, float] | None:
    """The values around the peak of the vote where it stays positive.

    `votes[i]` counts for the values up to `distinct[i]`, and against those above it.
    """
    votes = votes[: len(distinct)]
    cast_below = np.cumsum(votes) - votes
    tally = votes.sum() - 2 * cast_below
    peak = int(tally.argmax())
    if tally[peak] <= _NO_VOTE:
        return None
    against = np.flatnonzero(tally <= _NO_VOTE)
    first = against[against < peak].max(initial=-1) + 1
    last = against[against > peak].min(initial=len(distinct)) - 1
    return float(distinct[first]), float(distinct[last])
