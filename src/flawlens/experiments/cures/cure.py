"""A change that needs no retraining, and the verdict on it."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import Any, NamedTuple

import polars as pl

from flawlens.experiments.cures.equal_alarms import Difference
from flawlens.experiments.judging import Judge
from flawlens.experiments.subject import Case
from flawlens.imaging.steps.chain import Chain
from flawlens.options import Adaptations


class Verdict(StrEnum):
    BETTER = "better"
    WORSE = "worse"
    UNCLEAR = "unclear"


@dataclass(frozen=True, kw_only=True)
class Treatment:
    """What is done to the images, to the way the model is run, or to its answers."""

    change: str  #: its name in summary.json
    amount: float | None = None
    title: str  #: the subject of a sentence
    adaptations: Adaptations
    judge: Judge  #: the model with it
    runs: int = 1  #: of the model, for each image; none if only its answers are changed
    steps: Chain | None = None  #: if it is a change of the images


class Flip(NamedTuple):
    """An image on which a cure changes the answer."""

    case: Case
    defect: int | None  #: the one to show, or None for the whole image


class Errors(NamedTuple):
    misses: int
    false_alarms: int


@dataclass(frozen=True, kw_only=True)
class Cure:
    """A treatment, judged against the model as it is.

    Attributes
    ----------
    change, verdict
        Its name, and `better`, `worse` or `unclear`.
    misses, false_alarms
        The count `before` and `after`, each where the other kind of error is made equal.
    """

    treatment: Treatment
    verdict: Verdict
    misses: Difference
    false_alarms: Difference
    same_threshold: Errors  #: if the threshold is left as it is
    judge: Judge  #: with the thresholds at which it does best
    flips: Sequence[Flip]  #: that bear out the verdict

    @property
    def change(self) -> str:
        return self.treatment.change

    @property
    def saves_false_alarms(self) -> bool:
        """That is its gain, and not fewer misses."""
        return self.verdict is Verdict.BETTER and self.misses.high >= 0

    def to_dict(self) -> dict[str, Any]:
        return {
            "change": self.change,
            "amount": self.treatment.amount,
            "verdict": self.verdict.value,
            "misses": self.misses.to_dict(),
            "false_alarms": self.false_alarms.to_dict() if self.saves_false_alarms else None,
            "same_threshold": self.same_threshold._asdict(),
            "flags": self.treatment.adaptations.flags(),
            "confidence": self.judge.thresholds.typed if self.judge.thresholds else None,
        }


@dataclass(frozen=True, kw_only=True)
class Cures:
    tried: list[Cure]  #: the best first
    cases: Sequence[Case]
    as_it_is: Errors
    trials: pl.DataFrame

    @property
    def winner(self) -> Cure | None:
        return next((cure for cure in self.tried if cure.verdict is Verdict.BETTER), None)

    @property
    def harmful(self) -> list[Cure]:
        """The worst first."""
        return [cure for cure in reversed(self.tried) if cure.verdict is Verdict.WORSE]
