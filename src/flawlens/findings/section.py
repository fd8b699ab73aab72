"""The findings' part of a result."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

from flawlens.findings import selections, wording
from flawlens.findings.causes import Causes
from flawlens.findings.evidence import Finding
from flawlens.report import filters
from flawlens.report.section import Section

if TYPE_CHECKING:
    from flawlens.report.gallery import Gallery
    from flawlens.report.svg import Chart

METHOD = (
    "Every rule of one or two conditions was tried, then the same search was run on 999 shuffles of the failures that "
    "keep each group together. Only a rule that beats the shuffles is shown, so data with no pattern gives a finding "
    "in at most about one report in twenty."
)


def footer(seed: int) -> str:
    """The foot of a page that can hold findings."""
    return f" with seed {seed}. A finding is an association that passed a statistical test, not a proven cause"


@dataclass(frozen=True, kw_only=True)
class Findings(Section):
    template = "findings/findings.html"
    anchor = "findings"
    link = "Findings"

    causes: Causes
    heading: str = "Findings"
    introduction: Sequence[str] = (METHOD,)
    #: Draws, for each finding in turn, its galleries by a short name such as `failures`.
    draw_examples: "Callable[[], Sequence[dict[str, Gallery]]] | None" = None
    linked: bool = False  #: the page's viewer has the column `findings`, and the selections of the bars

    @property
    def shown(self) -> bool:
        return bool(self.causes.findings)

    def summary(self) -> dict[str, Any]:
        return self.causes.to_dict()

    def lines(self) -> Iterator[str]:
        if not self.causes.searches:
            return
        yield f"\n{self.heading}"
        yield from self.numbered()
        for title, reach in self.causes.unexplained.items():
            yield f"  {title}: {reach}"
        if not any(search.overall.events for search in self.causes.searches.values()):
            yield "  No failures, so there is nothing to explain."

    def numbered(self) -> Iterator[str]:
        for number, finding in enumerate(self.causes.findings, start=1):
            yield f"  {number}. {finding.text}"

    def rule(self, finding: Finding) -> str:
        return " and ".join(map(wording.condition_text, finding.conditions))

    @cached_property
    def examples(self) -> "Sequence[dict[str, Gallery]]":
        return self.draw_examples() if self.draw_examples else [{} for _ in self.causes.findings]

    def bars(self, number: int, place: int) -> "Chart":
        """A finding's chart as the page has it. Both count from 1."""
        from flawlens.findings import profile_chart

        finding = self.causes.findings[number - 1]
        profile = finding.profiles[place - 1]
        keys = [selections.key(number, place, bar + 1) for bar in range(len(profile.bars))] if self.linked else []
        return profile_chart.draw(profile, finding.overall, [filters.selected(key) for key in keys])

    @cached_property
    def charts(self) -> "dict[str, Chart]":
        from flawlens.findings import profile_chart

        return {
            f"finding {number} by {profile.title}": profile_chart.draw(profile, finding.overall)
            for number, finding in enumerate(self.causes.findings, start=1)
            for profile in finding.profiles
        }

    @cached_property
    def galleries(self) -> "dict[str, Gallery]":
        return {
            f"finding {number} {name}": gallery
            for number, own in enumerate(self.examples, start=1)
            for name, gallery in own.items()
        }
