"""The confusion matrix as the page shows it: in natural order, with each cell leading to its rows."""

from dataclasses import dataclass
from functools import cached_property

from flawlens.detection.evaluation import Evaluation
from flawlens.report import matrices
from flawlens.words import natural

_MOST_DIGITS = 130  # across a printed page, with the gaps between columns


@dataclass(frozen=True, kw_only=True)
class Cell:
    true: str
    answer: str
    total: int
    share: float  #: of its row
    right: bool
    view: dict[str, str]  #: the viewer's filter


@dataclass(frozen=True)
class Confusion:
    evaluation: Evaluation
    by_class: bool

    @cached_property
    def _order(self) -> list[int]:
        results = self.evaluation.classes
        return sorted(range(len(results)), key=lambda index: natural(results[index].name))

    @property
    def classes(self) -> list[str]:
        return [self.evaluation.classes[index].name for index in self._order]

    @cached_property
    def _given(self) -> list[int]:
        """The classes that the detector answers."""
        return [column for column in self._order if any(counts[column] for counts in self.evaluation.confusion)]

    @cached_property
    def _is_square(self) -> bool:
        """Where classes are not compared, each side shows only its own, unless numbers must head the columns."""
        return self.by_class or matrices.needs_numbers(self.evaluation.classes[index].name for index in self._given)

    @cached_property
    def fits(self) -> bool:
        columns = enumerate(zip(*self.rows, strict=True), start=1)
        widest = (max(number, *(cell.total for cell in cells)) for number, cells in columns)
        return sum(len(f"{total:,}") + 1 for total in widest) <= _MOST_DIGITS

    @cached_property
    def numbered(self) -> bool:
        return self._is_square and matrices.needs_numbers(self.classes)

    @cached_property
    def rows(self) -> list[list[Cell]]:
        nothing = len(self._order)
        true = [row for row in self._order if self._is_square or self._row_totals[row]]
        answers = self._order if self._is_square else self._given
        return [[self._cell(row, column) for column in (*answers, nothing)] for row in (*true, nothing)]

    @property
    def mistakes(self) -> list[Cell]:
        """The commonest first."""
        wrong = [cell for cells in self.rows for cell in cells if cell.total and not cell.right]
        return sorted(wrong, key=lambda cell: -cell.total)

    def _name(self, index: int) -> str | None:
        """None for the last row and the last column."""
        results = self.evaluation.classes
        return results[index].name if index < len(results) else None

    @cached_property
    def _row_totals(self) -> list[int]:
        return [sum(counts) for counts in self.evaluation.confusion]

    def _cell(self, row: int, column: int) -> Cell:
        true = self._name(row)
        answer = self._name(column)
        if true is None:
            view = {"outcome": "false_alarm", "predicted_label": answer or ""}
        elif answer is None:
            view = {"outcome": "missed", "label": true}
        else:
            view = {"label": true, "predicted_label": answer}
        any_class_is_right = not self.by_class and None not in (true, answer)
        total = self.evaluation.confusion[row][column]
        return Cell(
            true="no defect" if true is None else true,
            answer="missed" if answer is None else answer,
            total=total,
            share=total / max(self._row_totals[row], 1),
            right=row == column or any_class_is_right,
            view=view,
        )
