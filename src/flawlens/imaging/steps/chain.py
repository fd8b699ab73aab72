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
_LARGEST = 100_000


def settings(step: Callable[..., Any]) -> dict[str, inspect.Parameter]:
    return {name: one for name, one in inspect.signature(step).parameters.items() if name != "pixels"}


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
                regions = [moved for region in regions if (moved := result.move(region, *pixels.shape[1::-1]))]
                result = result.pixels(pixels, cv2.INTER_CUBIC)
            pixels = result
        return pixels, list(regions)


def _parse(text: str) -> Callable[[Array], Array | Warp]:
    name, *pairs = re.split(r":(?=\w+=)", text)
    for other, ours in _SPELLINGS.items():
        name = name.lower().replace(other, ours)
    if name not in STEPS:
        raise InputError(f"--steps: there is no step '{name}'. The steps are {listing(STEPS, 30)}.")
    known, given = settings(STEPS[name]), dict(pair.split("=", 1) for pair in pairs)
    needed = {key for key, one in known.items() if one.default is one.empty}
    if not needed <= given.keys() <= known.keys():
        usage = name + "".join(f":{key}={'...' if key in needed else one.default}" for key, one in known.items())
        raise InputError(f"--steps: '{text}' does not fit the step's form, {usage}")
    with reading(f"--steps {text}", ValueError):
        values = {key: known[key].annotation(value) for key, value in given.items()}
        if any(not isinstance(value, str) and not 0 <= value <= _LARGEST for value in values.values()):
            raise ValueError(f"its numbers must be from 0 to {_LARGEST:,}")
        if name in WARPS:
            return WARPS[name](**values)
        step = partial(FILTERS[name], **values)
        try:
            if values.get("tiles") == 0 or values.get("noise") == 0 or max(values.values(), default=0) > 1000:
                raise ValueError("a number is 0 where it divides, or is past 1,000")
            step(np.zeros((16, 16, 3), np.uint8))
        except cv2.error as error:
            raise ValueError("sizes must be odd, and widths above 0") from error
        return step
