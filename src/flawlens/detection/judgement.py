"""What a comparison comes to: its gate, and its conclusion in a sentence."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from enum import StrEnum
from functools import cached_property

from flawlens.detection import low_scores
from flawlens.detection.regression import Regression
from flawlens.detection.run import Run
from flawlens.findings.evidence import Finding
from flawlens.gate import Check, Gate, Status
from flawlens.statistics.paired import Direction
from flawlens.words import listing

_SAME_CUT = 0.02  # two files whose lowest scores are closer than this were cut alike


class Standing(StrEnum):
    """A new model in one word. One that is worse on anything is worse."""

    BETTER = "better"
    WORSE = "worse"
    UNPROVEN = "unproven"
    LEVEL = "level"

    @property
    def words(self) -> str:
        return {Standing.UNPROVEN: "too little evidence", Standing.LEVEL: "no clear change"}.get(self, self.value)


@dataclass(frozen=True, kw_only=True)
class Judgement:
    old: Run
    new: Run
    regression: Regression
    findings: Sequence[Finding]

    @cached_property
    def gate(self) -> Gate:
        where = ""
        if (self.old.point.tuned or self.new.point.tuned) and self.new.point.thresholds:
            where = f"with the new model at confidence {self.new.point.thresholds}"
        gate = Gate((*self.regression.checks(self._slices), *self._unequal_cuts()), where)
        low = low_scores.of(self.new)
        remarks = [*(low.caveat if low else ()), *filter(None, [self.doubt])]
        return replace(gate, remarks=tuple(remarks)) if gate.passed else gate

    @property
    def doubt(self) -> str:
        """Among several, a loss is harder to show. That must not hide it."""
        alone = self.regression.worse_alone
        if self.regression.candidates == 1 or self.regression.worse or not alone:
            return ""
        return f"As the only candidate it would be called worse on {listing(alone, 3)}, so test it again on new parts."

    @property
    def standing(self) -> Standing:
        if self.regression.worse:
            return Standing.WORSE
        if not self.gate.passed:
            return Standing.UNPROVEN
        return Standing.BETTER if self.regression.going(Direction.BETTER) and not self.doubt else Standing.LEVEL

    @property
    def text(self) -> str:
        regression = self.regression
        if regression.worse:
            return f"The new model is worse on {listing(regression.going(Direction.WORSE) or self._slices)}"
        if not self.gate.passed:
            return "This data cannot show that the new model is no worse"
        if all(change.verdict is Direction.SAME for change in regression.changes.values()):
            return "No change: both models have the same outcomes"
        better = regression.going(Direction.BETTER)
        untested = regression.going(Direction.WORSE_UNTESTED)
        standing = f"better on {listing(better)}" if better else "not clearly better or worse"
        doubt = f", but it loses on too few groups to test: {listing(untested, 3)}" if untested else ""
        return f"The new model is {standing}{doubt}"

    @property
    def _slices(self) -> list[str]:
        return [finding.subject for finding in self.findings]

    def _unequal_cuts(self) -> Iterator[Check]:
        """Where one file is cut and the other keeps lower scores, the two are not seen at the same threshold."""
        old = low_scores.of(self.old)
        new = low_scores.of(self.new)
        if old and new and abs(old.lowest - new.lowest) < _SAME_CUT:
            return
        for model, scores in (("Old", old), ("New", new)):
            if scores and scores.cut:
                yield Check("scores", Status.UNPROVEN, f"{model} model: {scores.cut_text}")
