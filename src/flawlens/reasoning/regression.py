"""Whether a new model is worse than the old: overall, on a class or on a slice, at 5% for all of them together."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from flawlens.arrays import Array
from flawlens.reasoning import findings
from flawlens.reasoning.findings import ALPHA, LEAST_ODDS_RATIO, Finding, Problem, Search
from flawlens.reasoning.rules import Columns, select
from flawlens.statistics.intervals import Rate, odds_ratio, rate
from flawlens.statistics.paired import Change, change

#: The shares of the 5% chance that the gate fails a model that is just as good.
SHARES = {"missed": 0.25, "not_correct": 0.1, "false_alarms": 0.15, "classes": 0.25, "slices": 0.25}

Pair = tuple[Array, Array]  #: the old model's failures and the new one's


@dataclass(frozen=True)
class Regression:
    overall: dict[str, Change]
    classes: dict[str, Change]  #: of the misses
    slices: Search

    @property
    def worse(self) -> bool:
        changes = [*self.overall.values(), *self.classes.values()]
        return bool(self.slices.findings) or any(each.verdict == "worse" for each in changes)


def examine(
    defects: Problem,
    labels: Array,
    missed: Pair,
    not_correct: Pair | None,
    alarms: Pair,
    image_group: Array,
    seed: int,
    workers: int,
) -> Regression:
    """`defects` gives the true defects' columns and groups. `alarms` counts each image's false alarms.

    Slices are sought among the defects that either model finds, since the others cannot change.
    """
    rows = {
        "missed": (missed, defects.group),
        "not_correct": (not_correct, defects.group),
        "false_alarms": (alarms, image_group),
    }
    overall = {name: change(*pair, group, ALPHA * SHARES[name]) for name, (pair, group) in rows.items() if pair}
    names, (old, new) = sorted(set(labels.tolist())), missed
    members = {name: labels == name for name in names if len(names) > 1}
    alpha = ALPHA * SHARES["classes"] / len(names)
    classes = {name: change(old[own], new[own], defects.group[own], alpha) for name, own in members.items()}
    problem = replace(defects, target="newly_missed", failed=new & ~old, fixed=old & ~new).take(~(old & new))
    return Regression(overall, classes, findings.search(problem, SHARES["slices"], seed, workers))


@dataclass(frozen=True)
class Fate:
    """What became of one of the old model's findings."""

    status: str  #: gone, weaker, remains or unclear
    inside: Rate
    outside: Rate

    def to_dict(self) -> dict[str, Any]:
        return {
            "status": self.status,
            "candidate_inside": self.inside.to_dict(),
            "candidate_outside": self.outside.to_dict(),
        }


def fate(finding: Finding, columns: Columns, failed: Array, group: Array) -> Fate:
    """Apply an old rule to the new model's rows.

    It is gone when the slice's rate is clearly lower than it was and no longer stands out from the rest.
    """
    inside = select(finding.conditions, columns)
    within, outside = (rate(failed[rows], group[rows]) for rows in (inside, ~inside))
    if not within.rows:  # the new model makes no such predictions, or finds no such defects
        return Fate("gone" if finding.target == "false_alarm" else "unclear", within, outside)
    low = odds_ratio(failed, inside, group, np.zeros_like(group))[1]
    if within.high < finding.inside.value:
        return Fate("weaker" if low > 1 else "gone", within, outside)
    remains = low > LEAST_ODDS_RATIO or within.value >= finding.inside.low
    return Fate("remains" if remains else "unclear", within, outside)
