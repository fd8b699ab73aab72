"""The findings about one detector, and the slices on which a new one is worse."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import polars as pl

from flawlens.detection import defects
from flawlens.detection.sections.illustrations import Illustrations
from flawlens.findings.causes import Causes
from flawlens.findings.section import METHOD, Findings

_FALSE_ALARM_METHOD = (
    "False alarms are common wherever true defects are rare. So a rule about their place, image or class is shown "
    "only if it also draws more of them than chance would put there."
)
_SLICE_METHOD = (
    "Among the defects that the old model finds, these slices are newly missed more often than the rest. Each passed "
    "two searches of 999 shuffles: one that spreads the new misses at random, and one that swaps the two models in "
    "random groups."
)


@dataclass(frozen=True, kw_only=True)
class DetectorFindings(Findings):
    searched: Mapping[str, pl.DataFrame]  #: each target's rows

    @classmethod
    def of(cls, causes: Causes, pictures: Illustrations) -> "DetectorFindings":
        introduction = [METHOD]
        if any(finding.target == "false_alarm" for finding in causes.findings):
            introduction.append(_FALSE_ALARM_METHOD)
        return cls(
            causes=causes,
            introduction=introduction,
            draw_examples=pictures.examples,
            searched=pictures.searched,
            linked=True,
        )

    def tables(self) -> dict[str, pl.DataFrame]:
        return {"slices.csv": defects.slices(self.causes.findings, self.searched)}


@dataclass(frozen=True, kw_only=True)
class WorseSlices(Findings):
    link = "Where it is worse"

    heading: str = "Where the new model is worse"
    introduction: Sequence[str] = (_SLICE_METHOD,)

    def summary(self) -> dict[str, Any]:
        return {"findings": [finding.to_dict() for finding in self.causes.findings]}

    def lines(self) -> Iterator[str]:
        yield from self.numbered()
