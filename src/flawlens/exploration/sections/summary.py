"""The head of an exploration: what stands out, and what was looked for."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import polars as pl

from flawlens.exploration.changes.verdict import reach
from flawlens.exploration.salient.hypothesis import Cause, Hypothesis
from flawlens.exploration.selection import MOST_CARDS
from flawlens.report.section import Section
from flawlens.tables.columns import FEWEST_ROWS
from flawlens.words import count, listing, percent

if TYPE_CHECKING:
    from flawlens.exploration.result import Exploration
    from flawlens.report.gallery import Gallery

_STANDING_TOLD = 2
_TITLES: dict[Cause, str] = {"camera": "The camera and its light", "process": "The process"}


@dataclass(frozen=True)
class ExplorationSummary(Section):
    template = "exploration/summary.html"
    anchor = "summary"
    link = "Summary"

    result: "Exploration"

    @property
    def headline(self) -> str:
        study = self.result.subject.study
        rows = count(study.size - study.baseline, study.noun)
        causes = [hypothesis.cause for hypothesis in self.result.hypotheses if not hypothesis.standing]
        if not causes and not self.result.sensitivities and study.baseline:
            return f"Too few independent groups to compare {rows} with the baseline"
        if study.baseline:
            changes = count(len(causes), "change") if causes else "No change"
            return f"{changes} since the baseline, in {rows}"
        if causes:
            clues = [f"{count(causes.count(cause), 'clue')} about the {cause}" for cause in _TITLES if cause in causes]
            return f"{listing(clues)}, from {rows}"
        topics = self.result.topics
        if len(topics) > 1:
            return f"{rows} mix {len(topics)} topics, led by {topics[0].name or 'one'} at {percent(topics[0].share)}"
        return f"No event in {rows}" if self.standing else f"Nothing stands out in {rows}"

    @property
    def standing(self) -> dict[int, Hypothesis]:
        return {number: one for number, one in enumerate(self.result.hypotheses, start=1) if one.standing}

    @property
    def mixture(self) -> str:
        """A sentence on the topics, unless the headline is one."""
        topics = self.result.topics
        if len(topics) < 2 or not self.result.hypotheses:
            return ""
        largest = f"{topics[0].title} makes {percent(topics[0].share)}"
        return f"The {self.result.subject.study.noun}s are mixtures of {len(topics)} topics, of which {largest}."

    @property
    def searched(self) -> str:
        """What was looked for, so that silence can be judged."""
        study = self.result.subject.study
        if study.baseline:
            measures = count(len(study.variables), "measure")
            return (
                f"Compared {measures} with {count(study.baseline, study.noun)} of the baseline: in level, in scatter "
                f"and in how they go together. {reach(study, self.result.sensitivities)}"
            )
        if study.size < FEWEST_ROWS:
            return f"Nothing was tested: that takes {count(FEWEST_ROWS, study.noun)} or more."
        sought = []
        if study.factors:
            sought.append(f"differences by {listing(study.factors)}")
        sought.append(f"shifts, trends, cycles and changes of scatter in {study.order}")
        if study.position or study.families:
            sought.append("odd locations")
        if not study.related and len(study.variables) > 1:
            sought.append("correlations")
        sought.append("and outliers or separate populations")
        text = f"Searched {count(len(study.variables), 'measure')} for {'; '.join(sought)}."
        if all(hypothesis.p_value is None for hypothesis in self.result.hypotheses):
            text += " None passed its test."
        return text

    @property
    def answers(self) -> dict[str, dict[int, Hypothesis]]:
        """The hypotheses that have cards, by the title of their cause and by their numbers."""
        by_title: dict[str, dict[int, Hypothesis]] = {title: {} for title in _TITLES.values()}
        for number, hypothesis in enumerate(self.result.hypotheses[:MOST_CARDS], start=1):
            if not hypothesis.standing:
                by_title[_TITLES[hypothesis.cause]][number] = hypothesis
        filled = {title: numbered for title, numbered in by_title.items() if numbered}
        return dict(sorted(filled.items(), key=lambda item: min(item[1])))

    @property
    def lead_pictures(self) -> "Gallery | None":
        galleries = self.result.galleries
        return next((galleries[name] for name in galleries if name.startswith("hypothesis 1 ")), None)

    @property
    def without_cards(self) -> int:
        return sum(not hypothesis.standing for hypothesis in self.result.hypotheses[MOST_CARDS:])

    @property
    def _standing_text(self) -> str:
        headlines = [hypothesis.headline for hypothesis in self.standing.values()]
        more = f" The report has {len(headlines) - _STANDING_TOLD:,} more." if len(headlines) > _STANDING_TOLD else ""
        return " ".join(headlines[:_STANDING_TOLD]) + more

    def summary(self) -> dict[str, Any]:
        study = self.result.subject.study
        return {
            "command": "explore",
            "seed": self.result.seed,
            "rows": study.size - study.baseline,
            "baseline_rows": study.baseline,
            "groups": study.group_count,
            "order": study.order,
            "variables": list(study.variables),
            "factors": list(study.factors),
        }

    def tables(self) -> dict[str, pl.DataFrame]:
        images = self.result.images
        return {} if images is None else {"images.csv": images}

    def lines(self) -> Iterator[str]:
        topics = self.result.topics
        if topics:
            yield f"\n{count(len(topics), 'topic')}"
        for topic in topics:
            yield f"  {percent(topic.share):>4} {topic.title}"
        yield f"\n{self.headline}"
        for number, hypothesis in enumerate(self.result.hypotheses, start=1):
            if not hypothesis.standing:
                yield f"  {number}. {hypothesis.cause.title()}: {hypothesis.headline}"
        if self.standing:
            yield f"  Always so: {self._standing_text}"
        yield f"  {self.searched}"
