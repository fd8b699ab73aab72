"""The faintest and the smallest defect that is found 90% of the time.

Each found defect is faded, or shrunk, until it is lost. The limit is the value that 90% of them can go down to.
No shape of curve is assumed, so a model with a sharp edge gets a limit too.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np

from flawlens.detection.detection_curve import TARGET_POD
from flawlens.experiments.causes.editing import Edit, Picture
from flawlens.experiments.causes.plans import FAINTEST, Trait
from flawlens.experiments.causes.survey import Surveyed
from flawlens.experiments.causes.units import units
from flawlens.experiments.judging import Judge
from flawlens.experiments.subject import Case, Subject
from flawlens.experiments.trials import Trial
from flawlens.imaging.edits.located import Defect, locate
from flawlens.runtime.arrays import Array
from flawlens.statistics.intervals import Rate, rate

_BISECTIONS = 5
_FEWEST = 10  # defects, for a value that 90% of them reach


@dataclass(frozen=True, kw_only=True)
class Scale:
    trait: Trait
    measure: str  #: a field of `Surveyed`
    unit: str
    least: float
    power: int  #: of an edit's factor, by which the measure changes

    def of(self, defect: Surveyed) -> float:
        return float(getattr(defect, self.measure))

    def edit(self, defect: Surveyed, value: float) -> Edit:
        return Edit(self.trait.value, [(value / self.of(defect)) ** (1 / self.power)])


_CONTRAST = Scale(trait=Trait.CONTRAST, measure="contrast", unit="grey levels", least=FAINTEST, power=1)
_AREA = Scale(trait=Trait.SIZE, measure="area", unit="px", least=2, power=2)
RUNS_PER_IMAGE = 2 * _BISECTIONS


@dataclass(kw_only=True)
class Edge:
    """The values between which one defect is lost."""

    defect: Surveyed
    lost: float
    found: float
    trials: list[Trial]

    @property
    def middle(self) -> float:
        return math.sqrt(self.lost * self.found)


@dataclass(frozen=True)
class Limit:
    """It holds for defects that are like the found ones in all else."""

    scale: Scale
    edges: list[Edge]

    @property
    def value(self) -> float | None:
        """From which 90% are found."""
        return _reached(self.edges)

    @cached_property
    def bound(self) -> float | None:
        """The same, with 95% confidence."""
        highest = sorted(edge.found for edge in self.edges)[int(TARGET_POD * len(self.edges)) :]
        return next((value for value in highest if self.found_at(value).low >= TARGET_POD), None)

    @property
    def by_class(self) -> dict[str, float]:
        labels = sorted({edge.defect.label for edge in self.edges})
        values = {label: _reached([edge for edge in self.edges if edge.defect.label == label]) for label in labels}
        return {label: value for label, value in values.items() if value and len(labels) > 1}

    @property
    def trials(self) -> list[Trial]:
        return [trial for edge in self.edges for trial in edge.trials]

    def found_at(self, value: float) -> Rate:
        """The share that was seen to be found at this value or a lower one, with one-sided bounds."""
        return rate(np.array([edge.found <= value for edge in self.edges]), self._units, 0.05)

    @cached_property
    def _units(self) -> Array:
        return units([edge.defect.group for edge in self.edges], [edge.defect.key.image for edge in self.edges])

    def to_dict(self) -> dict[str, Any]:
        return {
            "measure": self.scale.measure,
            "unit": self.scale.unit,
            "defects": len(self.edges),
            "a90": self.value,
            "a90_95": self.bound,
            "a90_by_class": self.by_class,
        }


def _reached(edges: Sequence[Edge]) -> float | None:
    return float(np.quantile([edge.middle for edge in edges], TARGET_POD)) if len(edges) >= _FEWEST else None


def run(subject: Subject, cases: Sequence[Case], defects: Sequence[Surveyed]) -> list[Limit]:
    found: dict[str, list[Surveyed]] = {case.name: [] for case in cases}
    for defect in defects:
        if defect.found and defect.key.image in found:
            found[defect.key.image].append(defect)
    by_case = subject.visit(partial(_of_image, subject.judge, found), cases, "Weakening defects")
    limits = [Limit(scale, [edge for own in by_case for edge in own[scale]]) for scale in (_CONTRAST, _AREA)]
    return [limit for limit in limits if limit.value]


def _of_image(judge: Judge, found: Mapping[str, list[Surveyed]], case: Case, pixels: Array) -> dict[Scale, list[Edge]]:
    located = locate(pixels, case.defects)
    shaded = [defect for defect in found[case.name] if not defect.two_level]
    return {
        _CONTRAST: _bisected(judge, _CONTRAST, shaded, case, located),
        _AREA: _bisected(judge, _AREA, found[case.name], case, located),
    }


def _bisected(
    judge: Judge, scale: Scale, defects: Sequence[Surveyed], case: Case, located: Sequence[Defect]
) -> list[Edge]:
    """All defects of an image at once. One that is too thin to be drawn counts as lost."""
    edges = [
        Edge(defect=defect, lost=scale.least, found=scale.of(defect), trials=[])
        for defect in defects
        if scale.of(defect) > scale.least
    ]
    for _ in range(_BISECTIONS if edges else 0):
        edits = {edge.defect.key: scale.edit(edge.defect, edge.middle) for edge in edges}
        picture = Picture(case, located[0].pixels, located, edits)
        outcome = picture.judged(judge)
        for edge in edges:
            place = edge.defect.key.place
            if place in picture.edited:
                edge.trials.append(picture.trial(outcome, place, scale.trait.value))
            if place in picture.edited and outcome.found[place]:
                edge.found = edge.middle
            else:
                edge.lost = edge.middle
    return edges
