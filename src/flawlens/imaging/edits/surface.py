"""What a surface would look like without its defect: a like piece of it from nearby, fitted to the light."""

from collections.abc import Sequence

import cv2
import numpy as np

from flawlens.imaging.edits.windows import Window, blurred, dilated, resized
from flawlens.imaging.masks import Patch
from flawlens.runtime.arrays import Array

FRINGE = 3  #: pixels beyond its label in which a defect may still show
RIM = 6  #: pixels beyond that, which tell what it lies on
SHADING = 2.0  #: sigma in pixels that parts the light on a surface from its grain
_REACH = 48  # pixels within which a like piece is looked for


def likest_place(
    pixels: Array, within: Window, like: Array, weights: Array, footprint: Array, taken: Sequence[Patch]
) -> Window | None:
    """The window that differs least from `like`, by these weights, and whose footprint touches nothing taken."""
    height, width = footprint.shape
    if within.shape[0] < height or within.shape[1] < width:
        return None
    blocked = dilated(within.mask(taken), FRINGE)
    touches = cv2.matchTemplate(blocked.astype(np.float32), footprint.astype(np.float32), cv2.TM_CCORR) > 0.5
    if touches.all():
        return None
    area = within.values(pixels)
    weights = weights.astype(np.float32)
    squares = cv2.matchTemplate(np.square(area).sum(axis=2), weights, cv2.TM_CCORR)
    products = cv2.matchTemplate(area, like * weights[..., None], cv2.TM_CCORR)
    differences = np.where(touches, np.inf, squares - 2 * products)
    down, across = divmod(int(differences.argmin()), differences.shape[1])
    return Window(0, 0, width, height).shifted(within.left + across, within.top + down)


def behind(pixels: Array, window: Window, hole: Array, defects: Sequence[Patch]) -> Array:
    """The window's values with the hole filled. Nothing is taken from any of the `defects`."""
    values = window.values(pixels)
    known = ~hole & ~window.mask(defects)
    rim = dilated(hole, RIM) & known
    place = likest_place(pixels, window.grown(_REACH, pixels), values, rim, hole | rim, defects)
    donor = place.values(pixels) if place else _mirrored_texture(values, known)
    donor += smoothly_filled(values - donor, known)
    return np.where(hole[..., None], donor, values)


def _mirrored_texture(values: Array, known: Array) -> Array:
    """For a hole so large that no like piece exists: the fine detail around it, mirrored in its edge."""
    if not known.any():
        return np.zeros_like(values)
    detail = (values - blurred(smoothly_filled(values, known), FRINGE)) * known[..., None]
    _, nearest = cv2.distanceTransformWithLabels(
        (~known).view(np.uint8), cv2.DIST_L2, cv2.DIST_MASK_5, labelType=cv2.DIST_LABEL_PIXEL
    )
    edge = np.argwhere(known)[nearest.astype(int) - 1]
    mirrored = 2 * edge - np.indices(known.shape).transpose(1, 2, 0)
    rows, columns = mirrored.clip(0, np.subtract(known.shape, 1)).transpose(2, 0, 1)
    return np.asarray(detail[rows, columns])


def smoothly_filled(values: Array, known: Array) -> Array:
    """The known values, carried smoothly into the rest: each scale fills what the finer one lacks."""
    weights = known[..., None].astype(np.float32)
    return _filled(values * weights, weights)


def _filled(sums: Array, weights: Array) -> Array:
    height, width = weights.shape[:2]
    if height == width == 1:
        return np.asarray(sums / np.maximum(weights, 1e-9))
    half = (height + 1) // 2, (width + 1) // 2
    coarse = _filled(resized(sums, half, cv2.INTER_AREA), resized(weights, half, cv2.INTER_AREA))
    return np.asarray(sums + (1 - weights) * resized(coarse, weights.shape, cv2.INTER_LINEAR))
