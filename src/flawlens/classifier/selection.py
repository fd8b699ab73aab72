"""The choice of a second stage and a band."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from flawlens.classifier.networks.stage_names import NAMES, NETWORK
from flawlens.classifier.verdicts import Band, Verdicts
from flawlens.runtime.arrays import Array
from flawlens.statistics.paired import Direction, change

_ALPHA = 0.05 / len(NAMES)  # 5%, shared among a stage's rivals


@dataclass(frozen=True)
class StageCandidate:
    name: str
    verdicts: Verdicts  #: each from a stage that was not fitted on its group
    beaten_by: str | None


def compare(by_stage: Mapping[str, Verdicts]) -> list[StageCandidate]:
    """Each stage, in the same order, with the best rival that clearly beats it."""
    ranking = sorted(by_stage, key=lambda name: by_stage[name].wrong.sum())
    candidates = []
    for name, verdicts in by_stage.items():
        ahead = ranking[: ranking.index(name)]
        beaten_by = next((rival for rival in ahead if _clearly_beats(by_stage[rival], verdicts)), None)
        candidates.append(StageCandidate(name, verdicts, beaten_by))
    return candidates


def _clearly_beats(rival: Verdicts, stage: Verdicts) -> bool:
    """It lets no more bad images pass, and has fewer wrong verdicts by a sign test over the groups."""
    if np.sum(rival.bad & rival.passed) > np.sum(stage.bad & stage.passed):
        return False
    return change(stage.wrong, rival.wrong, stage.group, _ALPHA).verdict is Direction.BETTER


def simplest_unbeaten(candidates: list[StageCandidate]) -> StageCandidate:
    return next(candidate for candidate in candidates if not candidate.beaten_by)


@dataclass(frozen=True, kw_only=True)
class StageTuning:
    """What the user asks of the second stage and the band."""

    stage: str  #: a stage's name, or auto
    max_escape: float | None
    review: float | None

    def choose(self, candidates: list[StageCandidate]) -> tuple[str, Band | None]:
        """The stage, and its band. The candidates come simplest first."""
        by_name = {candidate.name: candidate for candidate in candidates}
        chosen = by_name.get(self.stage) or simplest_unbeaten(candidates)
        return chosen.name, chosen.verdicts.band(self.max_escape, self.review)

    def judged_apart(self, candidates: list[StageCandidate], fold: Array) -> tuple[Verdicts, Array]:
        """Each fold's verdicts, and which go to a person, under the stage and band that the other folds choose.

        On the images that chose it, a band meets its limit whatever the model is worth.
        """
        by_stage = {candidate.name: candidate.verdicts for candidate in candidates}
        predicted = by_stage[NETWORK].predicted.copy()
        risk = by_stage[NETWORK].risk.copy()
        sent = np.zeros(len(fold), dtype=bool)
        for number in np.unique(fold):
            held_out = fold == number
            on_other_folds = {name: verdicts.take(~held_out) for name, verdicts in by_stage.items()}
            stage, band = self.choose(compare(on_other_folds))
            verdicts = by_stage[stage].take(held_out)
            predicted[held_out] = verdicts.predicted
            risk[held_out] = verdicts.risk
            sent[held_out] = verdicts.inside(band)
        return replace(by_stage[NETWORK], predicted=predicted, risk=risk), sent
