"""A card for each hypothesis, with its chart, its evidence and its images."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

from flawlens.exploration import selection
from flawlens.exploration.salient.hypothesis import Hypothesis
from flawlens.report.section import Section

if TYPE_CHECKING:
    from flawlens.exploration.result import Exploration
    from flawlens.report.gallery import Gallery
    from flawlens.report.svg import Chart


@dataclass(frozen=True, kw_only=True)
class HypothesisCard:
    number: int
    hypothesis: Hypothesis
    chart: "Chart"
    galleries: "dict[str, Gallery]"

    @property
    def p_value(self) -> str:
        """Without an exponent; empty for a fact."""
        p_value = self.hypothesis.p_value
        if p_value is None:
            return ""
        if p_value < 1e-6:
            return "p < 0.000001"
        return f"p = {p_value:.2g}" if p_value >= 1e-4 else f"p = {p_value:.6f}"


@dataclass(frozen=True)
class HypothesesSection(Section):
    template = "exploration/hypotheses.html"
    anchor = "findings"
    link = "Hypotheses"

    result: "Exploration"

    @property
    def shown(self) -> bool:
        return bool(self.result.hypotheses)

    def summary(self) -> dict[str, Any]:
        return {"hypotheses": [hypothesis.to_dict() for hypothesis in self.result.hypotheses]}

    @cached_property
    def cards(self) -> list[HypothesisCard]:
        return [
            HypothesisCard(
                number=number,
                hypothesis=hypothesis,
                chart=self.result.draw.evidence(hypothesis),
                galleries=self._examples(hypothesis),
            )
            for number, hypothesis in enumerate(self.result.hypotheses[: selection.MOST_CARDS], start=1)
        ]

    def _examples(self, hypothesis: Hypothesis) -> "dict[str, Gallery]":
        from flawlens.report.gallery import Gallery

        pictures = self.result.pictures
        galleries = {}
        for examples in selection.examples(hypothesis, pictures.shown):
            tiles = pictures.tiles(examples.rows, hypothesis.effect.variable)
            if tiles:
                galleries[examples.name] = Gallery(tiles, title=examples.title, aspect=pictures.aspect)
        return galleries

    @cached_property
    def charts(self) -> "dict[str, Chart]":
        return {f"hypothesis {card.number}": card.chart for card in self.cards}

    @cached_property
    def galleries(self) -> "dict[str, Gallery]":
        return {
            f"hypothesis {card.number} {name}": gallery
            for card in self.cards
            for name, gallery in card.galleries.items()
        }
