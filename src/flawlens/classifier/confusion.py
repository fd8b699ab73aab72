"""True classes against predicted ones."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import polars as pl

from flawlens.classifier.image_table import ImageOutcome
from flawlens.report import matrices
from flawlens.report.filters import Filter


@dataclass(frozen=True)
class ConfusionRow:
    """The images of one true class."""

    name: str
    decided: list[int]  #: by predicted class
    sent: int  #: to a person

    @property
    def shares(self) -> list[float]:
        total = sum(self.decided) or 1
        return [size / total for size in self.decided]


@dataclass(frozen=True)
class ConfusionMatrix:
    rows: list[ConfusionRow]

    @classmethod
    def of(cls, table: pl.DataFrame, classes: Sequence[str]) -> Self:
        sent = table.filter(outcome=ImageOutcome.REVIEW.value)["label"]
        decided = table.filter(pl.col("outcome") != ImageOutcome.REVIEW.value)
        pairs = decided.group_by("label", "predicted_label").len()
        sizes = {(label, predicted): size for label, predicted, size in pairs.rows()}
        rows = []
        for label in classes:
            by_predicted = [sizes.get((label, predicted), 0) for predicted in classes]
            rows.append(ConfusionRow(label, by_predicted, int((sent == label).sum())))
        return cls(rows)

    @property
    def numbered(self) -> bool:
        return matrices.needs_numbers(row.name for row in self.rows)

    def filter(self, true: int, predicted: int) -> Filter:
        """The images of a cell."""
        cell = {"label": self.rows[true].name, "predicted_label": self.rows[predicted].name}
        decided = [outcome.value for outcome in ImageOutcome if outcome is not ImageOutcome.REVIEW]
        return {**cell, "outcome": decided} if self.rows[true].sent else cell

    @property
    def decided(self) -> list[list[int]]:
        return [row.decided for row in self.rows]

    @property
    def sent(self) -> list[int]:
        return [row.sent for row in self.rows]
