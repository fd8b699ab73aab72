"""Nelson's rules 2 to 8, for patterns inside a chart's limits. Rule 1 is the limits themselves."""

from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from flawlens.runtime.arrays import Array

_SIMULATED_POINTS = 600_000
_LONGEST_SIMULATED = 500


class Rule(NamedTuple):
    pattern: str
    ends: Callable[[Array], Array]  #: which scores, along the last axis, complete the pattern


def _of_last(events: Array, least: int, among: int) -> Array:
    """Where an event happens, and is at least so many among the last points."""
    counts = np.cumsum(events, axis=-1)
    counts[..., among:] -= counts[..., :-among].copy()
    return np.asarray(events & (counts >= least))


def _on_one_side(scores: Array, beyond: float, least: int, among: int) -> Array:
    return np.asarray(_of_last(scores > beyond, least, among) | _of_last(scores < -beyond, least, among))


def _steps(scores: Array) -> Array:
    return np.asarray(np.diff(scores, axis=-1, prepend=scores[..., :1]))


def _zigzag(scores: Array) -> Array:
    steps = _steps(scores)
    return _of_last(steps * np.roll(steps, 1, axis=-1) < 0, 12, 12)


RULES = {
    2: Rule("9 points in a row on one side of the centre", lambda scores: _on_one_side(scores, 0, 9, 9)),
    3: Rule("6 points in a row rising, or falling", lambda scores: _on_one_side(_steps(scores), 0, 5, 5)),
    4: Rule("14 points in a row going up and down in turn", _zigzag),
    5: Rule("2 of 3 points beyond 2 standard errors on one side", lambda scores: _on_one_side(scores, 2, 2, 3)),
    6: Rule("4 of 5 points beyond 1 standard error on one side", lambda scores: _on_one_side(scores, 1, 4, 5)),
    7: Rule("15 points in a row within 1 standard error", lambda scores: _of_last(np.abs(scores) < 1, 15, 15)),
    8: Rule("8 points in a row beyond 1 standard error", lambda scores: _of_last(np.abs(scores) > 1, 8, 8)),
}


def signals(scores: Array, rules: Sequence[int]) -> dict[int, Array]:
    """For each rule, which points complete its pattern. A run goes on over a point that has no score."""
    present = ~np.isnan(scores)
    found = {rule: np.zeros(len(scores), bool) for rule in rules}
    for rule, ends in found.items():
        ends[present] = RULES[rule].ends(scores[present].round(9))
    return found


class Cost(NamedTuple):
    """The shares of a steady process's points that raise an alarm."""

    by_rule: dict[int, float]
    added: float  #: by any rule, inside the limits


@lru_cache(maxsize=64)
def cost(rules: tuple[int, ...], width: float, points: int, *, behind: int | None, freedom: float | None) -> Cost:
    """By simulation, with a centre from so many points `behind` it and a sigma with so much `freedom`."""
    rng = np.random.default_rng(0)
    length = min(points, _LONGEST_SIMULATED)
    scores = rng.standard_normal((_SIMULATED_POINTS // length, length))
    if behind:
        scores += rng.normal(0, behind**-0.5, (len(scores), 1))
    if freedom:
        scores /= np.sqrt(rng.chisquare(freedom, (len(scores), 1)) / freedom)
    ends = {rule: RULES[rule].ends(scores) for rule in rules}
    added = np.any(list(ends.values()), axis=0) & (np.abs(scores) <= width)
    return Cost({rule: float(own.mean()) for rule, own in ends.items()}, float(added.mean()))
