"""Edits of a defect's contrast and colour. Each gives its window's new values, or None if it cannot be made.

A defect's difference from its surface is a brightness, the mean of the channels, and a tint, which is the rest.
Contrast scales both together. Colour changes the tint alone.
"""

import math

import numpy as np

from flawlens.imaging.edits.located import Defect
from flawlens.imaging.edits.surface import SHADING
from flawlens.imaging.edits.windows import blurred, each_side, opacity
from flawlens.runtime.arrays import Array

_GRAIN = 1.0  # sigma in pixels of what is taken for noise, which is not amplified
#: Of BGR: towards red, and at right angles to that towards green. Neither changes the brightness.
_TINT_AXES = np.array([[-1, -1, 2] / np.sqrt(6), [-1, 1, 0] / np.sqrt(2)], np.float32)


def contrast_of(defect: Defect) -> float:
    """In grey levels, as the root mean square of the channels."""
    return math.sqrt(np.square(defect.difference).mean())


def tint_of(defect: Defect) -> complex:
    """Over its contrast, so that it stays as the defect fades. Its angle is the hue, from red through green to blue."""
    if len(defect.difference) != 3 or not defect.difference.any():
        return 0j
    return complex(*(_TINT_AXES @ defect.difference)) / contrast_of(defect)


def contrast(defect: Defect, factor: float) -> Array | None:
    """The noise stays as strong as it was. A negative factor makes a dark defect bright."""
    if defect.two_level:
        return None
    if abs(factor) >= 1:
        return _with_added(defect, (factor - 1) * _signal(defect))
    light = blurred(defect.behind, SHADING)
    faded = light + factor * (defect.values - light) + math.sqrt(1 - factor**2) * (defect.behind - light)
    return _with_added(defect, faded - defect.values)


def colour(defect: Defect, degrees: float) -> Array | None:
    return tint(defect, tint_of(defect) * np.exp(1j * math.radians(degrees)))


def saturation(defect: Defect, factor: float) -> Array | None:
    return tint(defect, tint_of(defect) * factor)


def tint(defect: Defect, wanted: complex) -> Array | None:
    """Each pixel takes as much of the change as it shows of the defect."""
    if defect.pixels.ndim == 2 or defect.two_level:
        return None
    shown = _signal(defect) @ defect.difference
    mean = float(shown[defect.mask].mean())
    if mean <= 0:
        return None
    change = (wanted - tint_of(defect)) * contrast_of(defect)
    return _with_added(defect, (shown / mean).clip(0, 2)[..., None] * ([change.real, change.imag] @ _TINT_AXES))


def _signal(defect: Defect) -> Array:
    return each_side(lambda values: blurred(values, _GRAIN), defect.values - defect.behind, defect.mask, defect.mask)


def _with_added(defect: Defect, change: Array) -> Array:
    return np.asarray(defect.values + change * opacity(defect.distance, defect.fringe))
