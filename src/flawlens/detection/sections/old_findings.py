"""The old model's findings, and what the new model makes of each."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from flawlens.detection.follow_up import FollowUp
from flawlens.report.section import Section
from flawlens.words import percent


@dataclass(frozen=True)
class OldFindings(Section):
    template = "detection/old_findings.html"
    anchor = "old-findings"
    link = "Old findings"
    fold = "The old model's findings"

    follow_ups: Sequence[FollowUp]

    @property
    def shown(self) -> bool:
        return bool(self.follow_ups)

    def summary(self) -> dict[str, Any]:
        return {"old_findings": [follow_up.to_dict() for follow_up in self.follow_ups]}

    def lines(self) -> Iterator[str]:
        for follow_up in self.follow_ups:
            rates = f"{percent(follow_up.finding.inside.value)} to {percent(follow_up.inside.value)}"
            yield f"  Old finding, {follow_up.status}: {follow_up.claim}, {rates}."
