"""Cures that only sift the model's answers. Each is tuned on other groups than it is judged on."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from flawlens.detection.run import Run
from flawlens.detection.tuning import FOLDS
from flawlens.experiments.cures.cure import Treatment
from flawlens.experiments.cures.equal_alarms import Scores
from flawlens.experiments.cures.treatments import adapting
from flawlens.experiments.cures.trying import Tried
from flawlens.experiments.judging import Judge, Outcome
from flawlens.experiments.setup import Setup
from flawlens.experiments.subject import Case
from flawlens.imaging.masks import rasterise
from flawlens.imaging.samples import Region
from flawlens.runtime.arrays import Array

_AREAS = (4, 8, 16, 32, 64, 125, 250, 500, 1000, 2000, 4000, 8000, 16000)  # in pixels


def tried(setup: Setup, cases: Sequence[Case]) -> Iterator[Tried]:
    run = setup.run
    if run is None or run.point.whole_images:
        return
    groups = 1 + int(run.dataset.images.group.max())
    if groups < FOLDS:
        setup.account.add(f"Not tried as cures: a least area and thresholds per class, which need {FOLDS} groups.")
        return
    fold_of_group = np.random.default_rng(setup.subject.seed).permutation(groups) % FOLDS
    yield _least_area(setup, cases, fold_of_group)
    if run.scene.confidence is not None and run.by_class and len(np.unique(run.scene.prediction_class)) > 1:
        yield _class_thresholds(setup, run, cases, fold_of_group)


def _class_thresholds(setup: Setup, run: Run, cases: Sequence[Case], fold_of_group: Array) -> Tried:
    judge = setup.subject.judge
    image_fold = fold_of_group[run.dataset.images.group]
    held_out = [replace(judge, thresholds=run.tuner.per_class(image_fold != fold)) for fold in range(FOLDS)]
    treatment = Treatment(
        change="class_thresholds",
        title="a threshold per class",
        adaptations=setup.model.adaptations,
        judge=replace(judge, thresholds=run.tuner.per_class()),
        runs=0,
    )
    outcomes = [_judged(held_out[fold_of_group[case.group]], case, case.sample.predictions) for case in cases]
    return Tried(treatment, outcomes)


def _least_area(setup: Setup, cases: Sequence[Case], fold_of_group: Array) -> Tried:
    group = np.array([case.group for case in cases])
    by_case = [_by_area(setup.subject.judge, case) for case in cases]
    unchanged = Scores.of([case.outcome for case in cases], group)
    by_area = [Scores.of(outcomes, group) for outcomes in zip(*by_case, strict=True)]

    def best(among: Array) -> int:
        """Fewest misses at equal false alarms, then fewest false alarms at equal misses, then the smallest."""
        old = unchanged.among(among)
        costs = [
            (new.misses(old.false_alarms), new.mirrored().misses(old.mirrored().false_alarms))
            for new in (scores.among(among) for scores in by_area)
        ]
        return costs.index(min(costs))

    held_out = [best(fold_of_group != fold) for fold in range(FOLDS)]
    outcomes = [own[held_out[fold_of_group[case.group]]] for case, own in zip(cases, by_case, strict=True)]
    area = max(_AREAS[best(fold_of_group >= 0)], setup.model.adaptations.min_area)
    title = f"dropping marks under {area:,g} px"
    treatment = adapting(setup, replace(setup.model.adaptations, min_area=area), change="min_area", title=title, runs=0)
    return Tried(replace(treatment, amount=area), outcomes)


def _by_area(judge: Judge, case: Case) -> list[Outcome]:
    """The outcome with each of the least areas."""
    sample = case.sample
    areas = [rasterise(region, sample.width, sample.height).area for region in sample.predictions]
    by_count = {len(areas): case.outcome}
    outcomes = []
    for least in _AREAS:
        kept = [region for region, area in zip(sample.predictions, areas, strict=True) if area >= least]
        if len(kept) not in by_count:
            by_count[len(kept)] = _judged(judge, case, kept)
        outcomes.append(by_count[len(kept)])
    return outcomes


def _judged(judge: Judge, case: Case, predictions: Sequence[Region]) -> Outcome:
    return judge.outcome(predictions, case.defects, size=(case.sample.width, case.sample.height))
