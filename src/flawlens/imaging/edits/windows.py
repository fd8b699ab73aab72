"""The part of an image that an edit works on, and masks within it."""

from collections.abc import Callable, Iterable
from typing import NamedTuple, TypeAlias

import cv2
import numpy as np

from flawlens.imaging.masks import Footprint, Patch
from flawlens.runtime.arrays import Array

_FEATHER = 2.5  # pixels

#: A labelled region is held without its mask, and one that an edit has drawn with it.
Mark: TypeAlias = Footprint | Patch


class Window(NamedTuple):
    """A rectangle of an image. `right` and `bottom` lie just outside it."""

    left: int
    top: int
    right: int
    bottom: int

    @property
    def shape(self) -> tuple[int, int]:
        return self.bottom - self.top, self.right - self.left

    def grown(self, margin: int, pixels: Array) -> "Window":
        """With a margin, as far as the image reaches."""
        height, width = pixels.shape[:2]
        return Window(
            max(self.left - margin, 0),
            max(self.top - margin, 0),
            min(self.right + margin, width),
            min(self.bottom + margin, height),
        )

    def shifted(self, across: int, down: int) -> "Window":
        return Window(self.left + across, self.top + down, self.right + across, self.bottom + down)

    def of(self, pixels: Array) -> Array:
        """A view of its pixels."""
        return pixels[self.top : self.bottom, self.left : self.right]

    def values(self, pixels: Array) -> Array:
        """A copy of its pixels to compute with: floats, by row, column and channel."""
        return np.atleast_3d(self.of(pixels)).astype(np.float32)

    def write(self, pixels: Array, values: Array) -> None:
        view = self.of(pixels)
        view[:] = np.rint(values).clip(0, 255).reshape(view.shape)

    def mask(self, patches: Iterable[Mark]) -> Array:
        """Where any of the patches lies in it."""
        canvas = Patch(self.left, self.top, np.zeros(self.shape, np.uint8))
        for patch in patches:
            left, top, right, bottom = patch.edges
            if left < self.right and top < self.bottom and right > self.left and bottom > self.top:
                shared = max(left, self.left), max(top, self.top), min(right, self.right), min(bottom, self.bottom)
                own = patch.window(*shared) if isinstance(patch, Patch) else patch.within(*shared)
                canvas.window(*shared)[:] |= own
        return canvas.mask > 0


def dilated(mask: Array, radius: int) -> Array:
    """A mask and all within `radius` pixels of it."""
    return np.asarray(distance_to(mask) <= radius + 0.5)


def distance_to(mask: Array) -> Array:
    return cv2.distanceTransform((~mask).view(np.uint8), cv2.DIST_L2, cv2.DIST_MASK_5)


def blurred(values: Array, sigma: float) -> Array:
    return cv2.GaussianBlur(values, (0, 0), sigma).reshape(values.shape)


def resized(values: Array, shape: tuple[int, ...], interpolation: int) -> Array:
    """OpenCV drops an axis of one channel; this keeps it."""
    height, width = shape[:2]
    return cv2.resize(values, (width, height), interpolation=interpolation).reshape(height, width, *values.shape[2:])


def opacity(distance: Array, fringe: float) -> Array:
    """By the distance from a defect: 1 on it, fading to 0 across the last pixels of its fringe."""
    return np.asarray(((fringe + 0.5 - distance) / _FEATHER).clip(0, 1)[..., None])


def each_side(operation: Callable[[Array], Array], values: Array, mask: Array, new_mask: Array) -> Array:
    """Blur or stretch a defect and its surface apart, so that neither thins the other."""

    def within(side: Array) -> Array:
        weights = side[..., None].astype(np.float32)
        return np.asarray(operation(values * weights) / np.maximum(operation(weights), 1e-6))

    return np.where(new_mask[..., None], within(mask), within(~mask))
