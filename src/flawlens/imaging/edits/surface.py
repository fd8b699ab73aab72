"""What a surface would look like without its defect: a like piece of it from nearby, fitted to the light."""

from collections.abc import Sequence

import cv2
import numpy as np

from flawlens.imaging.edits.windows import Mark, Window, blurred, dilated, distance_to, resized
from flawlens.imaging.masks import Patch
from flawlens.runtime.arrays import Array

FRINGE = 3  #: pixels beyond its label in which any defect may still show
RIM = 6  #: pixels beyond that, which tell what it lies on
SHADING = 2.0  #: sigma in pixels that parts the light on a surface from its grain
_WIDEST_FRINGE = 32
_FADED = 0.005  # of its contrast, by which a defect fades over two pixels where it no longer shows
_REACH = 24  # pixels beyond the nearest free place, within which a like piece is looked for
_TEXTURE = 8.0  # sigma in pixels of what a patchwork leaves to the light
_PIECE = 32  # pixels after which it repeats


def fringe(pixels: Array, own: Patch, others: Sequence[Mark], most: int) -> int:
    """The distance at which a defect has faded into its surface. A soft spot is outlined well inside of that."""
    most = min(most, _WIDEST_FRINGE)
    window = Window(*own.edges).grown(most + 2, pixels)
    ring = np.rint(distance_to(window.mask([own]))).astype(np.intp)
    used = (ring <= most + 2) & ((ring == 0) | ~window.mask(others))
    counts = np.bincount(ring[used])
    sums = np.column_stack([np.bincount(ring[used], channel) for channel in window.values(pixels)[used].T])
    means = sums / np.maximum(counts, 1)[:, None]
    difference = means[0] - means[-1]
    shown = means @ difference
    for distance in range(FRINGE, len(shown) - 2):
        if shown[distance] - shown[distance + 2] <= _FADED * (difference @ difference):
            return distance
    return max(len(shown) - 3, FRINGE)


def likest_place(
    pixels: Array, within: Window, like: Array, weights: Array, footprint: Array, taken: Sequence[Mark]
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


def behind(pixels: Array, window: Window, hole: Array, defects: Sequence[Mark]) -> Array:
    """The window's values with the hole filled. Nothing is taken from any of the `defects`."""
    values = window.values(pixels)
    known = ~hole & ~window.mask(defects)
    rim = dilated(hole, RIM) & known
    around = window.grown(_REACH + min(window.shape), pixels)
    place = likest_place(pixels, around, values, rim, hole | rim, defects)
    donor = place.values(pixels) if place else _patchwork(pixels, around, window, hole, defects)
    donor += smoothly_filled(values - donor, known)
    return np.where(hole[..., None], donor, values)


def _patchwork(pixels: Array, around: Window, window: Window, hole: Array, defects: Sequence[Mark]) -> Array:
    """For a hole so large that no like piece exists: the texture beside it, repeated along rows and columns."""
    clean = ~around.mask([*defects, Patch(window.left, window.top, hole.view(np.uint8))])
    values = around.values(pixels)
    texture = (values - blurred(smoothly_filled(values, clean), _TEXTURE)) * clean[..., None]
    height, width = clean.shape
    piece = max(min(_PIECE, height // 4, width // 4), 1)
    shifts = [(0, -piece), (0, piece), (-piece, 0), (piece, 0)]
    for _ in range(max(height, width) // piece):
        for shift in shifts:
            source = Window(0, 0, width, height).shifted(*shift).grown(0, clean)
            target = source.shifted(-shift[0], -shift[1])
            taken = source.of(clean) & ~target.of(clean)
            target.of(texture)[taken] = source.of(texture)[taken]
            target.of(clean)[taken] = True
        if clean.all():
            break
    return window.shifted(-around.left, -around.top).of(texture)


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
