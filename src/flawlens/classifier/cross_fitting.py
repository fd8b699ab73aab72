"""Every second stage's verdicts, each from a fit on the other folds."""

from dataclasses import dataclass, replace

import numpy as np

from flawlens.classifier.inspector import Card
from flawlens.classifier.networks.stage_names import NAMES, NETWORK
from flawlens.classifier.networks.stages import FittedStage
from flawlens.classifier.verdicts import Verdicts
from flawlens.runtime.arrays import Array
from flawlens.runtime.parallel import each


@dataclass(frozen=True, kw_only=True)
class CrossFitting:
    """What a network gave for images that it did not train on."""

    network: Verdicts
    scores: Array
    red_ratio: Array
    fold: Array
    card: Card
    seed: int

    def every_stage(self, threads: int) -> dict[str, Verdicts]:
        """The network and every stage, simplest first."""
        verdicts = each(self.verdicts, NAMES, threads, "Fitting second stages")
        return {NETWORK: self.network} | dict(zip(NAMES, verdicts, strict=True))

    def verdicts(self, name: str) -> Verdicts:
        predicted = self.network.predicted.copy()
        risk = self.network.risk.copy()
        for number in np.unique(self.fold):
            held_out = self.fold == number
            stage = self.fit(name, ~held_out)
            predicted[held_out], risk[held_out] = stage.judge(
                self.scores[held_out], self.red_ratio[held_out], self.card
            )
        return replace(self.network, predicted=predicted, risk=risk)

    def fit(self, name: str, rows: Array | slice = slice(None)) -> FittedStage:
        return FittedStage.fit(name, self.scores[rows], self.red_ratio[rows], self.network.labels[rows], self.seed)
