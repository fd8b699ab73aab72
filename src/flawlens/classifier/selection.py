"""Folds of whole groups, and the choice of a second stage and a band."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from flawlens.classifier.networks.inspector import Card
from flawlens.classifier.networks.stages import NAMES, Stage
from flawlens.classifier.verdicts import Verdicts
from flawlens.runtime.arrays import Array
from flawlens.runtime.parallel import each
from flawlens.statistics.paired import change

NETWORK = "network"


def folds(labels: Array, group: Array, most: int, seed: int) -> Array:
    """Each row's fold. Groups stay whole, and go, weightiest first, where they leave the classes most even."""
    counts = np.zeros((group.max() + 1, labels.max() + 1))
    np.add.at(counts, (group, labels), 1)
    shares = counts / counts.sum(axis=0).clip(1)
    order = np.random.default_rng(seed).permutation(np.unique(group))
    held, fold = np.zeros((min(most, len(order)), shares.shape[1])), np.zeros(len(shares), dtype=np.int64)
    for at in order[np.argsort(-shares[order].max(axis=1), kind="stable")]:
        fold[at] = np.argmin(held @ shares[at] + 1e-9 * held.sum(axis=1))
        held[fold[at]] += shares[at]
    return np.asarray(fold[group])


@dataclass(frozen=True)
class Candidate:
    name: str
    verdicts: Verdicts  #: each from a stage that was not fitted on its group
    beaten_by: str | None


def compare(
    network: Verdicts, scores: Array, red_ratio: Array, fold: Array, card: Card, seed: int, threads: int
) -> list[Candidate]:
    """The network and every stage, simplest first."""
    judge = partial(_held_out, network=network, scores=scores, red_ratio=red_ratio, fold=fold, card=card, seed=seed)
    every = {NETWORK: network} | dict(zip(NAMES, each(judge, NAMES, threads, "Fitting second stages"), strict=True))
    return _ranked(every)


def _ranked(every: Mapping[str, Verdicts]) -> list[Candidate]:
    """One is clearly beaten by a rival that lets no more bad images pass, and has fewer wrong verdicts.

    That is by a sign test over the groups, at 5% shared among the rivals.
    """
    escapes = {name: int((own.bad & own.passed).sum()) for name, own in every.items()}
    ranked = sorted(every, key=lambda name: every[name].wrong.sum())

    def beats(rival: str, name: str) -> bool:
        difference = change(every[name].wrong, every[rival].wrong, every[name].group, 0.05 / len(NAMES))
        return escapes[rival] <= escapes[name] and difference.verdict == "better"

    return [
        Candidate(name, own, next((rival for rival in ranked[: ranked.index(name)] if beats(rival, name)), None))
        for name, own in every.items()
    ]


@dataclass(frozen=True)
class Tuning:
    """What the user asks of the second stage and the band."""

    stage: str
    max_escape: float | None
    review: float | None

    def choose(self, candidates: list[Candidate]) -> tuple[str, tuple[float, float] | None]:
        """The stage, and its band."""
        unbeaten = next(each for each in candidates if not each.beaten_by)
        chosen = next((each for each in candidates if each.name == self.stage), unbeaten)
        return chosen.name, chosen.verdicts.band(self.max_escape, self.review)

    def judged_apart(self, candidates: list[Candidate], fold: Array) -> tuple[Verdicts, Array]:
        """Each fold's verdicts, and which go to a person, under the stage and band that the other folds choose.

        On the images that chose it, a band meets its limit whatever the model is worth.
        """
        every = {each.name: each.verdicts for each in candidates}
        predicted, risk = every[NETWORK].predicted.copy(), every[NETWORK].risk.copy()
        sent = np.zeros(len(fold), dtype=bool)
        for held in (fold == at for at in np.unique(fold)):
            name, band = self.choose(_ranked({name: own.take(~held) for name, own in every.items()}))
            own = every[name].take(held)
            predicted[held], risk[held], sent[held] = own.predicted, own.risk, own.inside(band)
        return replace(every[NETWORK], predicted=predicted, risk=risk), sent


def _held_out(
    name: str, network: Verdicts, scores: Array, red_ratio: Array, fold: Array, card: Card, seed: int
) -> Verdicts:
    predicted, risk = network.predicted.copy(), network.risk.copy()
    for held in (fold == at for at in np.unique(fold)):
        stage = Stage.fit(name, scores[~held], red_ratio[~held], network.labels[~held], seed)
        predicted[held], risk[held] = stage.judge(scores[held], red_ratio[held], card)
    return replace(network, predicted=predicted, risk=risk)
