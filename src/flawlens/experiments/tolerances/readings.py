"""What the images measure at the ends of a tolerance, so that later ones can be held to it without labels."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from flawlens.experiments.subject import Case, Subject
from flawlens.experiments.tolerances.search import Setting, changed
from flawlens.experiments.tolerances.tolerance import Tolerance
from flawlens.features.camera import MEASURE_OF, measure
from flawlens.runtime.arrays import Array

_MOST_IMAGES = 60
_DECIMALS = 5


@dataclass(frozen=True, kw_only=True)
class Readings:
    """The median of one measure over the images: as they are, and at the two ends of the range."""

    measure: str
    usual: float
    at_low: float
    at_high: float
    deviation: float  #: from image to image, as they are
    images: int


def of(subject: Subject, tolerances: Mapping[str, Tolerance]) -> dict[str, Readings]:
    """For the changes that a single image shows. The model is not run."""
    cases = subject.cases[:_MOST_IMAGES]
    ends = {name: (own.change.neutral, own.low, own.high) for name, own in tolerances.items() if name in MEASURE_OF}
    by_case = subject.visit(partial(_measured, ends, subject.seed), cases, "Measuring images")
    readings = {}
    for name in ends:
        values = np.array([measured[name] for measured in by_case])
        usual, at_low, at_high = np.median(values, axis=0).round(_DECIMALS).tolist()
        readings[name] = Readings(
            measure=MEASURE_OF[name],
            usual=usual,
            at_low=at_low,
            at_high=at_high,
            deviation=round(float(values[:, 0].std()), _DECIMALS),
            images=len(cases),
        )
    return readings


def _measured(ends: Mapping[str, Sequence[float]], seed: int, case: Case, pixels: Array) -> dict[str, list[float]]:
    as_it_is = measure(pixels)

    def at(setting: Setting) -> float:
        edited, _ = changed(case, pixels, setting, seed)
        return (as_it_is if edited is pixels else measure(edited))[MEASURE_OF[setting.name]]

    return {name: [at(Setting(name, amount)) for amount in amounts] for name, amounts in ends.items()}
