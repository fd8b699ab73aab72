"""A chain of steps, written as `grey,clahe:clip=3:tiles=4`."""

import inspect
import re
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import cv2
import numpy as np

from flawlens.errors import InputError, reading
from flawlens.imaging.samples import Region
from flawlens.imaging.steps.filters import FILTERS
from flawlens.imaging.steps.warps import WARPS, Warp
from flawlens.runtime.arrays import Array
from flawlens.words import listing

STEPS: dict[str, Callable[..., Any]] = FILTERS | WARPS

_SPELLINGS = {"gray": "grey", "color": "colour", "ize": "ise", "-": "_"}
_LARGEST = 100_000  # of any number in a step
_LARGEST_IN_FILTER = 1000  # a larger size or width would take very long
_DIVISORS = ("tiles", "noise")


def settings(step: Callable[..., Any]) -> dict[str, inspect.Parameter]:
    """The parameters that a user may give to a step."""
    parameters = inspect.signature(step).parameters
    return {name: parameter for name, parameter in parameters.items() if name != "pixels"}


class Chain:
    """Steps to apply in order. A mistake in one shows here, before any image is read."""

    def __init__(self, texts: Sequence[str]) -> None:
        if not texts:
            raise InputError(f"--steps needs one or more of {listing(STEPS, 30)}.")
        self.texts = list(texts)
        self._steps = [_parse(text) for text in texts]

    def __reduce__(self) -> tuple[type["Chain"], tuple[list[str]]]:
        return Chain, (self.texts,)  # another process builds the steps again

    def apply(self, pixels: Array, regions: Sequence[Region]) -> tuple[Array, list[Region]]:
        """The new pixels, and the regions moved to match. One that leaves the picture may be dropped."""
        for step in self._steps:
            result = step(pixels)
            if isinstance(result, Warp):
                height, width = pixels.shape[:2]
                moved = (result.move(region, width, height) for region in regions)
                regions = [region for region in moved if region]
                pixels = result.pixels(pixels, cv2.INTER_CUBIC)
            else:
                pixels = result
        return pixels, list(regions)


def _parse(text: str) -> Callable[[Array], Array | Warp]:
    typed_name, *pairs = re.split(r":(?=\w+=)", text)
    name = _step_name(typed_name)
    parameters = settings(STEPS[name])
    given = dict(pair.split("=", 1) for pair in pairs)
    required = {key for key, parameter in parameters.items() if parameter.default is parameter.empty}
    if not required <= given.keys() <= parameters.keys():
        raise InputError(f"--steps: '{text}' does not fit the step's form, {_usage(name)}")
    with reading(f"--steps {text}", ValueError):
        values = {key: parameters[key].annotation(value) for key, value in given.items()}
        numbers = [value for value in values.values() if not isinstance(value, str)]
        if not all(0 <= number <= _LARGEST for number in numbers):
            raise ValueError(f"its numbers must be from 0 to {_LARGEST:,}")
        return WARPS[name](**values) if name in WARPS else _filter(name, values)


def _step_name(typed: str) -> str:
    name = typed.lower()
    for other, ours in _SPELLINGS.items():
        name = name.replace(other, ours)
    if name not in STEPS:
        raise InputError(f"--steps: there is no step '{typed}'. The steps are {listing(STEPS, 30)}.")
    return name


def _usage(name: str) -> str:
    """`crop:template=...:margin=0:least=0.5`."""
    parts = [name]
    for key, parameter in settings(STEPS[name]).items():
        default = "..." if parameter.default is parameter.empty else parameter.default
        parts.append(f"{key}={default}")
    return ":".join(parts)


def _filter(name: str, values: dict[str, float]) -> Callable[[Array], Array]:
    """A filter with its settings. It is tried on a tiny picture, so that OpenCV refuses bad ones now."""
    divides_by_zero = any(values.get(key) == 0 for key in _DIVISORS)
    if divides_by_zero or max(values.values(), default=0) > _LARGEST_IN_FILTER:
        raise ValueError(f"a number is 0 where it divides, or is past {_LARGEST_IN_FILTER:,}")
    step = partial(FILTERS[name], **values)
    try:
        step(np.zeros((16, 16, 3), np.uint8))
    except cv2.error as error:
        raise ValueError("sizes must be odd, and widths above 0") from error
    return step
