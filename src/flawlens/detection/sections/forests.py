"""The published method's view: the characteristics, as its forests rank them."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

from flawlens.features.catalogue import FEATURES
from flawlens.findings.forest import Forest, Importance
from flawlens.report.section import Section
from flawlens.words import percent, sentence

if TYPE_CHECKING:
    from flawlens.report.svg import Chart

_PAPERS_LETTERS = {"undetected": "D", "detected": "C", "misclassified": "D′", "correctly_classified": "C′"}


@dataclass(frozen=True)
class Characteristics(Section):
    template = "detection/forests.html"
    anchor = "forest"
    fold = "The published method: all characteristics, ranked"
    on_paper = False
    features = FEATURES

    forests: Sequence[Forest]
    grid: list[dict[str, Any]] | None

    @property
    def shown(self) -> bool:
        return bool(self.forests)

    def outcome(self, forest: Forest) -> str:
        return forest.target.replace("_", " ")

    def title(self, forest: Forest) -> str:
        return f"{sentence(self.outcome(forest))} ({_PAPERS_LETTERS[forest.target]})"

    def used(self, forest: Forest) -> list[Importance]:
        return [importance for importance in forest.importances if importance.duf]

    def constant(self, forest: Forest) -> str:
        return ", ".join(FEATURES[importance.feature].title for importance in forest.importances if not importance.duf)

    def skipped(self, forest: Forest) -> str:
        return ", ".join(FEATURES[name].title for name in forest.skipped)

    def range_text(self, forest: Forest, importance: Importance) -> str:
        if importance.der is None:
            return f"No range goes with being {self.outcome(forest)}."
        low, high = map(FEATURES[importance.feature].text, importance.der)
        where = f"At {high}" if low == high else f"From {low} to {high}"
        share = percent(importance.events / importance.rows)
        usual = percent(forest.outcome.mean())
        if share == usual:
            return f"Its range is {self.outcome(forest)} no more often than the rest."
        return (
            f"{where}: {importance.events:,} of {importance.rows:,} ({share}) "
            f"are {self.outcome(forest)}, against {usual} of all."
        )

    def chart_name(self, forest: Forest, importance: Importance) -> str:
        return f"{forest.target} by {importance.feature}"

    def summary(self) -> dict[str, Any]:
        return {"forest": {forest.target: forest.to_dict() for forest in self.forests}, "grid": self.grid}

    @cached_property
    def charts(self) -> "dict[str, Chart]":
        from flawlens.detection import charts

        return {
            self.chart_name(forest, importance): charts.effective_range(
                forest.values[importance.feature], forest.outcome, importance.der, FEATURES[importance.feature]
            )
            for forest in self.forests
            for importance in self.used(forest)
        }
