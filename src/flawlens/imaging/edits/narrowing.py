"""A defect's own pixels. A box holds surface too, which an edit must leave alone."""

from collections.abc import Sequence

import cv2
import numpy as np

from flawlens.imaging import masks
from flawlens.imaging.edits import surface
from flawlens.imaging.edits.windows import Window, dilated
from flawlens.imaging.masks import Patch
from flawlens.runtime.arrays import Array


def narrowed(pixels: Array, box: Patch, others: Sequence[Patch]) -> Patch:
    """The pixels of a box that stand out from the surface; all of them if none does."""
    window = Window(*box.edges).grown(surface.FRINGE + surface.RIM, pixels)
    inside = window.mask([box])
    behind = surface.behind(pixels, window, dilated(inside, 1), [box, *others])
    difference = np.abs(window.values(pixels) - behind).max(axis=2).clip(0, 255).astype(np.uint8)
    level, _ = cv2.threshold(difference[inside], 0, 1, cv2.THRESH_OTSU)
    own = inside & (difference > level)
    return masks.crop(own, window.left, window.top) if own.any() else box
