"""Several edits and shams in one picture, so that one run of the model judges them all."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from flawlens.experiments import trials
from flawlens.experiments.causes.survey import Key
from flawlens.experiments.judging import Judge, Outcome
from flawlens.experiments.subject import Case
from flawlens.experiments.trials import Trial
from flawlens.imaging.edits.defects import ALONE, Amount, Canvas
from flawlens.imaging.edits.located import Defect
from flawlens.runtime.arrays import Array


class Edit(NamedTuple):
    """It is made with the first of its amounts for which there is room."""

    change: str
    amounts: Sequence[Amount] = (0,)

    @property
    def amount(self) -> float | None:
        """Where that is one number."""
        first = self.amounts[0]
        return first if isinstance(first, float) and first != ALONE else None


class Picture:
    """A case's image with some defects edited, and with shams of some edits. Edits of other images are ignored."""

    def __init__(
        self,
        case: Case,
        pixels: Array,
        defects: Sequence[Defect],
        edits: Mapping[Key, Edit],
        shams: Mapping[Key, Edit] | None = None,
    ) -> None:
        self.case = case
        self.canvas = Canvas(pixels, defects)
        self.edited: dict[int, Edit] = {}  #: by the place of each defect that could be
        self.shams: dict[int, int] = {}  #: by a defect's place, that of its sham
        for place, edit in self._own(shams or {}).items():
            made = (self.canvas.sham(place, edit.change, amount) for amount in edit.amounts)
            if at := next(filter(None, made), None):
                self.shams[place] = at
        for place, edit in self._own(edits).items():
            if any(self.canvas.edit(place, edit.change, amount) for amount in edit.amounts):
                self.edited[place] = edit

    def judged(self, judge: Judge) -> Outcome:
        return judge(self.canvas.pixels, self.canvas.regions)

    def trial(self, outcome: Outcome, place: int, change: str) -> Trial:
        return trials.of_defect(self.case, outcome, place, change=change, amount=self.edited[place].amount)

    def sham_trial(self, outcome: Outcome, place: int, change: str, amount: float | None = None) -> Trial:
        """No defect was found at a sham's place before, so it counts as a miss until the model fires there."""
        at_sham = outcome.margins[self.shams[place]]
        return replace(
            trials.of_defect(self.case, outcome, place, change=change, amount=amount),
            sham=True,
            misses_before=1,
            misses_after=int(at_sham < 0),
            margin_before=None,
            margin_after=trials.finite(at_sham),
        )

    def _own(self, edits: Mapping[Key, Edit]) -> dict[int, Edit]:
        keys = (Key(self.case.name, place) for place in range(len(self.case.defects)))
        return {key.place: edits[key] for key in keys if key in edits}
