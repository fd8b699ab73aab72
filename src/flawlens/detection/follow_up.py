"""What became of the old model's findings under the new model."""

from dataclasses import dataclass
from enum import StrEnum
from typing import Any

import numpy as np

from flawlens.detection import diagnosis
from flawlens.detection.run import Run
from flawlens.findings import candidates
from flawlens.findings.evidence import Finding
from flawlens.findings.problem import LEAST_ODDS_RATIO
from flawlens.findings.rules import select
from flawlens.runtime.arrays import Array
from flawlens.statistics.intervals import Rate, odds_ratio, rate


class Persistence(StrEnum):
    GONE = "gone"  #: the slice's rate is clearly lower than it was, and no longer stands out from the rest
    WEAKER = "weaker"
    REMAINS = "remains"
    UNCLEAR = "unclear"


@dataclass(frozen=True, kw_only=True)
class FollowUp:
    """One of the old model's findings, with the new model's rates inside and outside its slice."""

    finding: Finding
    status: Persistence
    inside: Rate
    outside: Rate

    @property
    def claim(self) -> str:
        return f"{self.finding.subject} {self.finding.terms.verb}"

    def to_dict(self) -> dict[str, Any]:
        return self.finding.to_dict() | {
            "status": self.status.value,
            "candidate_inside": self.inside.to_dict(),
            "candidate_outside": self.outside.to_dict(),
        }


def follow_up(finding: Finding, new: Run) -> FollowUp:
    """Apply an old rule to the new model's rows."""
    rows = diagnosis.rows_at_risk(finding.target, new)
    named = {condition.feature: candidates.to_column(rows[condition.feature]) for condition in finding.conditions}
    selected = select(finding.conditions, {name: column for name, column in named.items() if column})
    failed = diagnosis.failures(finding.target, rows)
    group = new.dataset.images.group[rows["_sample"].to_numpy()]
    inside = rate(failed[selected], group[selected])
    return FollowUp(
        finding=finding,
        status=_persistence(finding, inside, failed=failed, selected=selected, group=group),
        inside=inside,
        outside=rate(failed[~selected], group[~selected]),
    )


def _persistence(finding: Finding, inside: Rate, *, failed: Array, selected: Array, group: Array) -> Persistence:
    if not inside.rows:  # the new model makes no such predictions, or finds no such defects
        return Persistence.GONE if finding.target == "false_alarm" else Persistence.UNCLEAR
    _, least_odds_ratio, _ = odds_ratio(failed, selected, group, np.zeros_like(group))
    if inside.high < finding.inside.value:
        return Persistence.WEAKER if least_odds_ratio > 1 else Persistence.GONE
    if least_odds_ratio > LEAST_ODDS_RATIO or inside.value >= finding.inside.low:
        return Persistence.REMAINS
    return Persistence.UNCLEAR
