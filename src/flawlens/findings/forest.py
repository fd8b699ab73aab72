"""The forest of the AI-Reasoner paper, and the scores that it gives each characteristic."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from typing import Any

import numpy as np

from flawlens.errors import InputError
from flawlens.features.catalogue import FEATURES
from flawlens.runtime.arrays import Array
from flawlens.runtime.jit import kernel
from flawlens.runtime.parallel import each

TREES = 200
FOLDS = 5

#: Table V: its rows as depth (None for no limit), least rows to split and least rows in a leaf; its columns.
GRID_SETTINGS = [
    *((depth, 2, 1) for depth in (1, 5, 10, None)),
    *((None, split, leaf) for split, leaf in ((2, 3), (2, 5), (5, 1), (5, 3))),
]
GRID_GROUPS = [("colour",), ("shape",), ("meta",), ("colour", "shape"), ("colour", "shape", "meta")]


@dataclass(frozen=True)
class ForestSettings:
    max_depth: int | None = None
    min_split: int = 2
    min_leaf: int = 1
    groups: tuple[str, ...] = ("colour", "shape", "meta")

    def __post_init__(self) -> None:
        if (self.max_depth is not None and self.max_depth < 1) or self.min_split < 2 or self.min_leaf < 1:
            raise InputError("--max-depth and --min-leaf must be 1 or more, and --min-split 2 or more.")
        if not self.groups or not set(self.groups) <= set(GRID_GROUPS[-1]):
            raise InputError(f"--feature-groups takes colour, shape and meta, not {', '.join(self.groups)}.")


@dataclass(frozen=True)
class Importance:
    """One characteristic's scores, under the paper's names."""

    feature: str
    dis: float  #: mean importance index of its nodes
    duf: float  #: its nodes per tree
    dos: float  #: 0.75 DIS + 0.25 DUF, each scaled from 0 to 1 across the characteristics
    der: tuple[float, float] | None  #: the lowest and highest value of the range that goes with the target
    rows: int  #: how many rows lie in that range
    events: int  #: and how many of them have the target


@dataclass(frozen=True)
class Forest:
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
        self.settings = settings
        self.levels = [np.unique(column[~np.isnan(column)]) for column in self.values.values()]
        # Trees compare ranks, and a null ranks above every value so that it goes to the false child.
        shape = len(self.levels), len(next(iter(values.values())))
        self.ranks, self.table = np.empty(shape, np.int32), np.full((shape[0], shape[1] + 1), np.inf)
        for at, (levels, column) in enumerate(zip(self.levels, self.values.values(), strict=True)):
            self.ranks[at], self.table[at, : len(levels)] = np.searchsorted(levels, column), levels

    def grow(self, outcome: Array, trained: Array, trees: int, seed: int) -> tuple[Array, Array, Array]:
        """Each feature's sum of IDX and number of nodes; its votes per split point; the trees' right answers."""
        sums, votes, right = np.zeros((len(self.ranks), 2)), np.zeros(self.table.shape), np.zeros((2, 2))
        rows, rules = np.argsort(~trained, kind="stable"), self.settings
        limits = len(rows) if rules.max_depth is None else rules.max_depth, rules.min_split, rules.min_leaf
        work = rows, np.empty((len(rows) + 1, 6), np.int64), np.arange(len(self.ranks))
        _grow(
            self.ranks,
            self.table,
            outcome,
            int(trained.sum()),
            trees,
            *limits,
            seed,
            *work,
            sums,
            votes,
            right,
        )
        return sums, votes, right

    def learning_score(self, outcome: Array, seed: int) -> float:
        return _balanced(self.grow(outcome, np.ones_like(outcome), TREES, seed)[2][0], outcome, TREES)

    def explain(self, target: str, outcome: Array, group: Array, seed: int) -> Forest:
        """Grow the forest for a target that has both values, and summarise it."""
        sums, votes, right = self.grow(outcome, np.ones_like(outcome), TREES, seed)
        dis, duf = sums[:, 0] / np.maximum(sums[:, 1], 1), sums[:, 1] / TREES
        dos = 0.75 * _scaled(dis) + 0.25 * _scaled(duf)
        importances = []
        for at, (name, values) in enumerate(self.values.items()):
            der = _range(self.levels[at], votes[at])
            inside = outcome[(values >= der[0]) & (values <= der[1])] if der else outcome[:0]
            scores = float(dis[at]), float(duf[at]), float(dos[at])
            importances.append(Importance(name, *scores, der, len(inside), int(inside.sum())))
        present, place = np.unique(group, return_inverse=True)
        fold, held_out = np.random.default_rng(seed).permutation(len(present))[place] % FOLDS, None
        if len(present) > 1:
            tests = [self.grow(outcome, fold != at, TREES // FOLDS, seed + at + 1)[2][1] for at in range(FOLDS)]
            held_out = _balanced(np.sum(tests, axis=0), outcome, TREES // FOLDS)
        ranked = tuple(sorted(importances, key=lambda importance: -importance.dos))
        return Forest(target, _balanced(right[0], outcome, TREES), held_out, ranked, self.skipped, self.values, outcome)


def grid(values: dict[str, Array], outcomes: Sequence[Array], seed: int, workers: int) -> list[dict[str, Any]]:
    """Table V: the learning score, averaged over the targets, for each setting and set of characteristics."""

    def row(limits: tuple[int | None, int, int]) -> dict[str, Any]:
        scores: dict[str, float | None] = {}
        for groups in GRID_GROUPS:
            grower = Grower(values, ForestSettings(*limits, groups))
            each_target = [grower.learning_score(outcome, seed) for outcome in outcomes if grower.values]
            scores["+".join(groups)] = float(np.mean(each_target)) if each_target else None
        return dict(zip(("max_depth", "min_split", "min_leaf"), limits, strict=True)) | {"scores": scores}

    return list(each(row, GRID_SETTINGS, workers, "Growing Table V"))


def _balanced(right: Array, outcome: Array, trees: int) -> float:
    """The trees' mean of (TPR + TNR) / 2."""
    return float((right / np.bincount(outcome, minlength=2)).mean() / trees)


def _scaled(values: Array) -> Array:
    return (values - values.min()) / np.ptp(values) if len(values) and np.ptp(values) else np.zeros_like(values)


def _range(levels: Array, votes: Array) -> tuple[float, float] | None:
    """The values around the peak of the vote where it stays positive. `votes[i]` is for those up to level i."""
    votes = votes[: len(levels)]
    tally = votes.sum() - 2 * (np.cumsum(votes) - votes)
    peak = int(tally.argmax())
    if tally[peak] <= 1e-9:
        return None
    against = np.flatnonzero(tally <= 1e-9)
    first, stop = (
        against[against < peak].max(initial=-1) + 1,
        against[against > peak].min(initial=len(levels)),
    )
    return float(levels[first]), float(levels[stop - 1])


@kernel
def node_scores(ones: int, zeros: int, true_ones: int, true_zeros: int, rows: int) -> tuple[float, ...]:
    """DS, TS, U and IDX (equations 6-9, Table II), and DIR: 1 if the true child has the higher target rate."""
    ds = (abs(2 * true_ones - ones) / ones + abs(2 * true_zeros - zeros) / zeros) / 2
    lead = true_ones * zeros - true_zeros * ones
    ts, usage = abs(lead) / (ones * zeros), (ones + zeros) / rows
    degree = 0.0 if ts == 0 else 0.1 if ts < 0.25 else 0.2 if ts < 0.5 else 0.3 if ts < 1 else 0.5
    status = 0.0
    if true_ones == 0 or true_zeros == 0:
        status = 0.5
    elif 2 * true_ones == ones or 2 * true_zeros == zeros:
        status = 0.2
    return (
        ds,
        ts,
        usage,
        usage * ((1 + ds) * ts + degree + status),
        1.0 if lead > 0 else -1.0 if lead else 0.0,
    )


@kernel
def _part(rows: Array, start: int, stop: int, ranks: Array, cut: int) -> int:
    """Move the rows ranked up to `cut` to the front of their stretch, and return where they end."""
    for at in range(start, stop):
        row = rows[at]
        rows[at] = rows[start]
        rows[start] = row
        start += ranks[row] <= cut
    return start


@kernel
def _grow(
    ranks: Array,
    levels: Array,
    outcome: Array,
    trained: int,
    trees: int,
    max_depth: int,
    min_split: int,
    min_leaf: int,
    seed: int,
    rows: Array,
    stack: Array,
    features: Array,
    sums: Array,
    votes: Array,
    right: Array,
) -> None:
    """Grow trees on the first `trained` rows, true child first. The other rows only follow the splits."""
    np.random.seed(seed)
    for _ in range(trees):
        stack[0, 0], stack[0, 1], stack[0, 2], stack[0, 3], stack[0, 4] = 0, trained, trained, len(rows), 0
        stack[0, 5] = 0
        for at in range(trained):
            stack[0, 5] += outcome[rows[at]]
        top = 0
        while top >= 0:
            start, stop, first, last = stack[top, 0], stack[top, 1], stack[top, 2], stack[top, 3]
            depth, ones, size = stack[top, 4], stack[top, 5], stop - start
            feature, low, high = -1, 0, 0
            if 0 < ones < size and depth < max_depth and size >= min_split and size >= 2 * min_leaf:
                for tried in range(len(features)):
                    pick = tried + int(np.random.random() * (len(features) - tried))
                    candidate = features[pick]
                    features[pick] = features[tried]
                    features[tried] = candidate
                    low, high, peak = len(rows), -1, -1
                    for at in range(start, stop):
                        rank = ranks[candidate, rows[at]]
                        low, peak = min(low, rank), max(peak, rank)
                    high = peak
                    if levels[candidate, peak] == np.inf:  # the highest value lies below the nulls
                        high = low
                        for at in range(start, stop):
                            if high < ranks[candidate, rows[at]] < peak:
                                high = ranks[candidate, rows[at]]
                    if low < peak:
                        feature = candidate
                        break
            middle = start
            if feature >= 0:
                threshold = levels[feature, low] + np.random.random() * (levels[feature, high] - levels[feature, low])
                while high - low > 1:
                    half = (low + high) // 2
                    low, high = (half, high) if levels[feature, half] <= threshold else (low, half)
                middle = _part(rows, start, stop, ranks[feature], low)
            if min(middle - start, stop - middle) < min_leaf:
                answer = 1 if 2 * ones > size else 0
                right[0, answer] += ones if answer else size - ones
                for at in range(first, last):
                    right[1, answer] += outcome[rows[at]] == answer
                top -= 1
                continue
            true_ones = 0
            for at in range(start, middle):
                true_ones += outcome[rows[at]]
            scores = node_scores(ones, size - ones, true_ones, middle - start - true_ones, trained)
            sums[feature, 0] += scores[3]
            sums[feature, 1] += 1
            votes[feature, low] += scores[3] * scores[4]
            divide = _part(rows, first, last, ranks[feature], low)
            stack[top, 0], stack[top, 2], stack[top, 4], stack[top, 5] = (
                middle,
                divide,
                depth + 1,
                ones - true_ones,
            )
            top += 1
            stack[top, 0], stack[top, 1], stack[top, 2], stack[top, 3] = start, middle, first, divide
            stack[top, 4], stack[top, 5] = depth + 1, true_ones
