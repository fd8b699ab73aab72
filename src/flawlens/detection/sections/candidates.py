"""Several candidates side by side, and then the changes of each."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import polars as pl

from flawlens.detection.judgement import Standing
from flawlens.detection.paired_counts import Count
from flawlens.detection.sections.changes import Changes
from flawlens.report.section import Section
from flawlens.words import listing

if TYPE_CHECKING:
    from flawlens.detection.comparison import Comparison
    from flawlens.detection.shortlist import Shortlist
    from flawlens.report.gallery import Gallery


@dataclass(frozen=True)
class Candidates(Section):
    template = "detection/candidates.html"
    anchor = "summary"
    link = "Summary"

    result: "Shortlist"

    @cached_property
    def changes(self) -> list[Changes]:
        return [Changes(one) for one in self.result.candidates]

    @property
    def counts(self) -> list[Count]:
        """Those over all classes that every candidate has."""
        first, *others = (one.regression.changes for one in self.result.candidates)
        return [name for name in first if name.label is None and all(name in other for other in others)]

    @property
    def allowance(self) -> str:
        return (
            "Each is tested against the old model, allowing for their number. They are not tested against one another."
        )

    @property
    def advice(self) -> list[str]:
        better = [one.called for one in self.result.with_standing(Standing.BETTER)]
        if not better:
            return ["Keep the old model, unless you have another reason to change: no candidate is clearly better."]
        choice = f"Take {better[0]}."
        if len(better) > 1:
            choice = f"To choose among {listing(better, len(better))}, compare them with one another."
        return [choice, "Sign it off with flawlens explain on new parts: these ones flatter the model that they chose."]

    @cached_property
    def galleries(self) -> "dict[str, Gallery]":
        from flawlens.report.gallery import Gallery

        for standing in (Standing.BETTER, Standing.WORSE):
            for one in self.result.with_standing(standing):
                if pictures := Changes(one).pictures:
                    tiles = [replace(tile, row=None) for tile in pictures.tiles]  # this page has no viewer
                    return {"lead": Gallery(tiles, f"{one.called}: {pictures.title.lower()}")}
        return {}

    def for_the_record(self) -> dict[str, str]:
        judged = {f"Candidate {one.result.number} judged": one.operating_points for one in self.changes}
        return {"Result": f"{self.result.verdict}.", **judged}

    def summary(self) -> dict[str, Any]:
        candidates = self.result.candidates
        return {
            "command": "compare",
            "seed": candidates[0].seed,
            "verdict": self.result.verdict,
            "regression": any(one.regression.worse for one in candidates),
            "candidates": [_entry(one) for one in candidates],
        }

    def tables(self) -> dict[str, pl.DataFrame]:
        return {"defects.csv": self.result.defects}

    def lines(self) -> Iterator[str]:
        yield f"\n{self.result.verdict}."
        yield f"  The old model is {self.result.candidates[0].old_name}. {self.allowance}"
        for changes in self.changes:
            one = changes.result
            yield f"\n{one.called}: {one.verdict}."
            yield f"  {changes.operating_points}"
            yield from changes.count_lines(all_classes=False)
            yield from (f"  {finding.text}" for finding in one.findings)


@dataclass(frozen=True)
class CandidateDetails(Section):
    template = "detection/candidate_details.html"
    anchor = "candidates"
    link = "Each candidate"

    result: "Shortlist"

    @property
    def changes(self) -> list[Changes]:
        return [Changes(one) for one in self.result.candidates]


def _entry(one: "Comparison") -> dict[str, Any]:
    identity = {
        "number": one.number,
        "name": one.name,
        "path": one.account.sides["candidate"]["path"],
        "report": one.page_name,
        "standing": one.judgement.standing.value,
    }
    shared = ("schema", "flawlens", "command", "seed", "left_out", "read")
    return identity | {key: value for key, value in one.to_dict().items() if key not in shared}
