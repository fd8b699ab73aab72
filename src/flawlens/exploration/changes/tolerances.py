"""Holding images to the ranges of exposure, focus and noise in which `probe` saw a model's results hold."""

from collections.abc import Iterator, Mapping
from pathlib import Path

import msgspec
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from flawlens.errors import InputError
from flawlens.exploration.salient import facts
from flawlens.exploration.salient.hypothesis import Hypothesis
from flawlens.exploration.salient.study import Study, Variable
from flawlens.inputs import FilePath
from flawlens.output import stored
from flawlens.runtime.arrays import Array
from flawlens.words import count, number, rough

_WINDOW = 15  # images, whose median is held to the range
_SURE = 3  # standard errors
_MEDIANS_ERROR = 1.25  # over a mean's


class _Readings(msgspec.Struct, frozen=True):
    """The median of one measure over the probed images: as they were, and at the ends of the range."""

    measure: str
    usual: float
    at_low: float
    at_high: float
    deviation: float
    images: int


class Tolerance(msgspec.Struct, frozen=True):
    low: float
    high: float
    readings: _Readings | None = None


class _Probed(msgspec.Struct):
    tolerances: dict[str, Tolerance]


#: For each change, what it is called when its measure is too low, and when it is too high. Less noise is no fault.
_FAULTS = {"exposure": ("darker", "brighter"), "blur": ("more blurred", ""), "noise": ("", "noisier")}


def load(source: FilePath) -> dict[str, Tolerance]:
    probed = stored.load_summary(Path(source), "probe", _Probed)
    found = {name: own for name, own in probed.tolerances.items() if name in _FAULTS and own.readings}
    if not found:
        raise InputError(f"--tolerances {source}: no range of exposure, blur or noise. Run probe without --only.")
    return found


def broken(study: Study, tolerances: Mapping[str, Tolerance], measures: Mapping[str, Array]) -> Iterator[Hypothesis]:
    """`measures` are of each image as the camera gave it, and NaN for those that are not judged."""
    for name, tolerance in tolerances.items():
        assert tolerance.readings
        readings = tolerance.readings
        values = measures[readings.measure]
        ends = (readings.at_low, readings.at_high)
        for sign, fault, limit in zip((-1, 1), _FAULTS[name], sorted(ends), strict=True):
            rows = _beyond(sign * values, sign * limit, readings)
            if fault and len(rows):
                yield _fact(study, name, tolerance, values, rows=rows, fault=fault, limit=limit)


def _beyond(values: Array, limit: float, readings: _Readings) -> Array:
    """The rows beyond a limit, in those runs of images whose median surely lies beyond it."""
    known = np.flatnonzero(~np.isnan(values))
    window = min(_WINDOW, len(known))
    if not window:
        return known
    medians = np.median(sliding_window_view(values[known], window), axis=1)
    error = _MEDIANS_ERROR * readings.deviation * np.sqrt(1 / window + 1 / readings.images)
    in_such_runs = np.convolve(medians > limit + _SURE * error, np.ones(window)) > 0
    return np.asarray(known[in_such_runs & (values[known] > limit)])


def _fact(
    study: Study, name: str, tolerance: Tolerance, values: Array, *, rows: Array, fault: str, limit: float
) -> Hypothesis:
    assert tolerance.readings
    measure = tolerance.readings.measure
    return facts.fact(
        study,
        kind="tolerance",
        cause="camera",
        rows=rows,
        about=name,
        headline=f"From {study.when(rows[0])} on, {count(len(rows), study.noun)} are {fault} than the model tolerates.",
        suggestion="The model's results were not seen to hold here. Set the camera right, and inspect these again.",
        evidence=(
            f"Their median {measure} is {rough(float(np.median(values[rows])))}. It was "
            f"{rough(tolerance.readings.usual)} when the model was probed, and {rough(limit)} at the end of its range "
            f"of {name}, {number(tolerance.low, 3)} to {number(tolerance.high, 3)}."
        ),
        shown=Variable(f"camera {measure}", values, title=measure),
    )
