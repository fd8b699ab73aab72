"""The figures by which anomaly detectors are compared."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from flawlens.detection.ranking import PRO_LIMIT, Ranking
from flawlens.detection.sections.summary import KeyFigure
from flawlens.report.section import Section
from flawlens.words import percent


@dataclass(frozen=True)
class RankingSection(Section):
    template = "detection/ranking.html"
    anchor = "ranking"
    fold = "At any threshold"

    ranking: Ranking

    @property
    def shown(self) -> bool:
        return self.ranking.of_every_image and bool(self.figures())

    def figures(self) -> list[KeyFigure]:
        figures = []
        if self.ranking.image_auroc is not None:
            meaning = "how often a bad image outscores a good one"
            figures.append(KeyFigure(label="Image AUROC", value=f"{self.ranking.image_auroc:.3f}", detail=meaning))
        if self.ranking.aupro is not None:
            meaning = f"the mean share of a defect that is marked, with up to {percent(PRO_LIMIT)} of the good pixels"
            figures.append(KeyFigure(label="AUPRO", value=f"{self.ranking.aupro:.3f}", detail=meaning))
        return figures

    def summary(self) -> dict[str, Any]:
        return {"image_auroc": self.ranking.image_auroc, "aupro": self.ranking.aupro}

    def lines(self) -> Iterator[str]:
        if self.shown:
            yield "\nAt any threshold"
            yield from (f"  {figure.label} {figure.value}: {figure.detail}" for figure in self.figures())
