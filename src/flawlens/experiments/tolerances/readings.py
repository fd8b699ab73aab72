"""What the images measure at the ends of a tolerance, so that later ones can be held to it without labels."""

from collections.abc import Mapping
from functools import partial
from typing import Any, TypeAlias

import numpy as np

from flawlens.experiments.subject import Case, Subject
from flawlens.experiments.tolerances.search import Setting, changed
from flawlens.experiments.tolerances.tolerance import Tolerance
from flawlens.features.camera import MEASURE_OF, measure
from flawlens.runtime.arrays import Array

#: As in summary.json: the median of one measure over the images at some amounts of a change, and its deviation.
Readings: TypeAlias = dict[str, Any]

_MOST_IMAGES = 60
_DECIMALS = 5


def of(subject: Subject, tolerances: Mapping[str, Tolerance]) -> dict[str, Readings]:
    """For the changes that a single image shows. The model is not run."""
    cases = subject.cases[:_MOST_IMAGES]
    marks = {name: _marks(tolerance) for name, tolerance in tolerances.items() if name in MEASURE_OF}
    amounts = {(name, amount) for name, own in marks.items() for amount in own.values() if amount is not None}
    settings = {Setting(tolerances[name].change, amount) for name, amount in amounts}
    by_case = subject.visit(partial(_measured, settings, subject.seed), cases, "Measuring images")

    def over_images(name: str, amount: float | None, statistic: Any) -> float | None:
        if amount is None:
            return None
        setting = Setting(tolerances[name].change, amount)
        return round(float(statistic([values[setting] for values in by_case])), _DECIMALS)

    return {
        name: {
            "measure": MEASURE_OF[name],
            **{key: over_images(name, amount, np.median) for key, amount in own.items()},
            "deviation": over_images(name, own["usual"], np.std),
            "images": len(cases),
        }
        for name, own in marks.items()
    }


def _marks(tolerance: Tolerance) -> dict[str, float | None]:
    return {
        "usual": tolerance.change.neutral,
        "at_low": tolerance.low,
        "at_high": tolerance.high,
        "at_fails_below": tolerance.fails_below,
        "at_fails_above": tolerance.fails_above,
    }


def _measured(settings: set[Setting], seed: int, case: Case, pixels: Array) -> dict[Setting, float]:
    return {one: measure(changed(case, pixels, one, seed)[0])[MEASURE_OF[one.change.name]] for one in settings}
