"""The stored values of a label mask or a score map."""

from io import BytesIO
from pathlib import Path

import numpy as np
from PIL import ImageOps

from flawlens.imaging.headers import opened
from flawlens.runtime.arrays import Array


def read_mask(path: Path | BytesIO, *, in_colour: bool = False) -> tuple[Array, bool]:
    """A label mask's values, and whether they are numbers in a palette. Colours come as rows x columns x RGB.

    `in_colour` gives a palette's colours in place of its numbers.
    """
    with opened(path) as image:
        ImageOps.exif_transpose(image, in_place=True)
        if image.mode in ("RGBA", "LA"):
            *colour, alpha = np.moveaxis(np.asarray(image), -1, 0)
            if alpha.min() < alpha.max() and not np.any(colour, where=alpha > 0):
                return (alpha > alpha.max() // 2).view(np.uint8), False  # drawn in black on a clear layer
            return np.dstack([channel * (alpha > alpha.max() // 2) for channel in colour]), False
        if image.mode == "P" and in_colour:
            return np.asarray(image.convert("RGB")), False
        if image.mode == "P":
            palette = np.array(image.getpalette() or [0] * 3).reshape(-1, 3)
            used = np.flatnonzero(image.histogram()[: len(palette)])
            # Numbers are no class ids in a ramp of greys, or where another number than 0 is the black background.
            if (palette[used] == used[:, None]).all() or (palette[0].any() and not palette[used].any(axis=1).all()):
                return np.asarray(image.convert("RGB")), False
        plain = image.mode in ("1", "L", "P", "I", "F", "RGB") or image.mode.startswith("I;16")
        values = np.asarray(image if plain else image.convert("RGB"))
        return (values > 0).view(np.uint8) if values.dtype == bool else values, image.mode == "P"
