"""The faintest and the smallest defect that is found 90% of the time, by fading and shrinking found ones."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from flawlens.detection import detection_curve
from flawlens.detection.detection_curve import TARGET_POD, DetectionCurve
from flawlens.experiments.causes.editing import Edit, Picture
from flawlens.experiments.causes.plans import FAINTEST, Trait
from flawlens.experiments.causes.survey import Key, Surveyed
from flawlens.experiments.causes.units import units
from flawlens.experiments.judging import Judge
from flawlens.experiments.subject import Case, Subject
from flawlens.experiments.trials import Trial
from flawlens.imaging.edits.located import locate
from flawlens.runtime.arrays import Array
from flawlens.statistics.intervals import rate

LEAST_FACTOR = {Trait.CONTRAST: 1 / 6, Trait.SIZE: 1 / 4}
_MEASURES = {Trait.CONTRAST: ("contrast", "grey levels"), Trait.SIZE: ("area", "px")}
_RUNGS = 3
RUNS_PER_IMAGE = _RUNGS * len(LEAST_FACTOR)


@dataclass(frozen=True, kw_only=True)
class Limit:
    """It is a limit for defects that are otherwise like the found ones."""

    trait: Trait
    curve: DetectionCurve
    value: float | None  #: from which 90% are found
    bound: float | None  #: the same, with 95% confidence
    trials: list[Trial]

    @property
    def lost(self) -> int:
        return sum(trial.misses_after for trial in self.trials)

    def to_dict(self) -> dict[str, Any]:
        return {
            "measure": self.curve.measure,
            "unit": self.curve.unit,
            "a90": self.value,
            "a90_95": self.bound,
            "least_tried": self.curve.smallest,
            "trials": len(self.trials),
            "lost": self.lost,
        }


def run(subject: Subject, cases: Sequence[Case], defects: Sequence[Surveyed]) -> list[Limit]:
    """Each found defect of these cases goes down a ladder whose rungs lie at random, so that all values are tried."""
    rng = np.random.default_rng(subject.seed)
    names = {case.name for case in cases}
    found = {defect.key: defect for defect in defects if defect.found and defect.key.image in names}
    rungs = [
        {key: edit(trait, (rung + rng.random()) / _RUNGS) for key in found if value(trait, found[key], 1) >= FAINTEST}
        for trait in LEAST_FACTOR
        for rung in range(_RUNGS)
    ]
    by_case = subject.visit(partial(_descend, subject.judge, rungs), cases, "Weakening defects")
    by_trait = {trait: [trial for own in by_case for trial in own if trial.change == trait] for trait in LEAST_FACTOR}
    return [_limit(trait, trials, found) for trait, trials in by_trait.items() if trials]


def edit(trait: Trait, depth: float) -> Edit:
    """From no change at a depth of 0, to the most at 1."""
    return Edit(trait.value, [LEAST_FACTOR[trait] ** depth])


def value(trait: Trait, defect: Surveyed, factor: float) -> float:
    """A defect's contrast or area after an edit."""
    return defect.contrast * factor if trait is Trait.CONTRAST else defect.area * factor**2


def _descend(judge: Judge, rungs: Sequence[Mapping[Key, Edit]], case: Case, pixels: Array) -> list[Trial]:
    defects = locate(pixels, case.defects)
    trials = []
    for edits in rungs:
        picture = Picture(case, pixels, defects, edits)
        if picture.edited:
            outcome = picture.judged(judge)
            trials += [picture.trial(outcome, place, made.change) for place, made in picture.edited.items()]
    return trials


def _limit(trait: Trait, trials: list[Trial], defects: Mapping[Key, Surveyed]) -> Limit:
    values = np.array([value(trait, defects[Key(row.image, row.defect or 0)], row.amount or 1) for row in trials])
    hit = np.array([not trial.misses_after for trial in trials])
    group = units([trial.group for trial in trials], [trial.image for trial in trials])
    measure, unit = _MEASURES[trait]
    curve = detection_curve.fit(values, hit, group, measure=measure, unit=unit)
    if curve.a90_95 is not None:
        return Limit(trait=trait, curve=curve, value=curve.a90 or curve.a90_95, bound=curve.a90_95, trials=trials)
    # A sharp limit has no slope to fit. It is then the value from which every one was found, if they are enough.
    above = values > values[~hit].max(initial=0)
    least = float(values[above].min()) if rate(hit[above], group[above], 0.05).low >= TARGET_POD else None
    return Limit(trait=trait, curve=curve, value=least or curve.a90, bound=least, trials=trials)
