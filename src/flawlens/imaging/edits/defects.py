"""Edits of one defect. Each changes one characteristic, and no pixel far from the defect.

`edit(change, pixels, region, others, amount)` makes one, and `sham` the same where there is no defect. The amounts:

- contrast: a factor on its difference in brightness from the surface.
- size: a factor on its length and its width.
- colour: the degrees by which its hue turns.
- saturation: a factor on its saturation.
- position: the x and y to move it to, or near, as shares of the image.
- neighbours: the gap in pixels at which a copy of it is put. `ALONE` erases the other defects instead.
- erase: none.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, TypeAlias

import cv2
import numpy as np
from msgspec import structs

from flawlens.imaging import masks
from flawlens.imaging.edits import patterns, surface
from flawlens.imaging.edits.narrowing import narrowed
from flawlens.imaging.edits.surface import FRINGE, RIM
from flawlens.imaging.edits.windows import Window, blurred, dilated, distance_to, resized
from flawlens.imaging.masks import Patch
from flawlens.imaging.samples import Region, Runs
from flawlens.imaging.steps.warps import Warp
from flawlens.runtime.arrays import Array

Amount: TypeAlias = float | tuple[float, float]
ALONE = math.inf

_GRAIN = 1.0  # sigma in pixels of what is taken for noise, which an edit of contrast leaves as it is
_SHADING = 2.0  # sigma in pixels of what a moved defect takes on from its new surface
_LEEWAY = 0.06  # of the image's longer side, within which a moved defect goes to the likest surface
_SAME_GROUND = 0.8  # share of a moved defect that must lie on the level that it lay on, if there are only two
_SHAM_REACHES = (96, 384)  # pixels within which a sham's place is looked for, the nearer first


@dataclass(frozen=True)
class Edited:
    """An image after an edit."""

    pixels: Array
    region: Region  #: the defect as it now is; where it was, if erased; for a sham, the clean place
    others: list[Region]  #: the image's other defects, which only `neighbours` changes


@dataclass(frozen=True, kw_only=True)
class _Defect:
    """A defect in its image. What an edit needs of it is worked out when first asked for."""

    pixels: Array
    region: Region
    own: Patch
    others: Sequence[Region]
    other_patches: Sequence[Patch]

    @cached_property
    def two_level(self) -> bool:
        return patterns.is_two_level(self.pixels)

    @cached_property
    def window(self) -> Window:
        return Window(*self.own.edges).grown(FRINGE + RIM, self.pixels)

    @cached_property
    def mask(self) -> Array:
        return self.window.mask([self.own])

    @cached_property
    def hole(self) -> Array:
        """Its pixels and their fringe, less those of other defects."""
        fringe = 1 if self.two_level else FRINGE
        return np.asarray(self.mask | (dilated(self.mask, fringe) & ~self.window.mask(self.other_patches)))

    @cached_property
    def values(self) -> Array:
        return self.window.values(self.pixels)

    @cached_property
    def behind(self) -> Array:
        if self.two_level:
            return patterns.behind(self.values, self.hole)
        return surface.behind(self.pixels, self.window, self.hole, [self.own, *self.other_patches])

    def with_values(self, values: Array) -> Edited:
        pixels = self.pixels.copy()
        self.window.write(pixels, np.where(self.hole[..., None], values, self.values))
        return Edited(pixels, self.region, list(self.others))


def edit(change: str, pixels: Array, region: Region, others: Sequence[Region], amount: Amount = 0) -> Edited | None:
    """A copy of the image with one defect changed. None if it cannot be: there is no room, or no colour to turn."""
    defect = _located(pixels, region, others)
    return EDITS[change](defect, amount) if defect else None


def sham(change: str, pixels: Array, region: Region, others: Sequence[Region], amount: Amount = 0) -> Edited | None:
    """The same edit, in the defect's shape, on clean surface like its own. The image's defects all stay."""
    defect = _located(pixels, region, others)
    stand_in = _stand_in(defect) if defect else None
    if stand_in is None:
        return None
    if change == "neighbours" and amount == ALONE:
        change = "erase"
    edited = EDITS[change](stand_in, amount)
    return replace(edited, others=list(others)) if edited else None


def own_pixels(pixels: Array, region: Region, others: Sequence[Region] = ()) -> Patch:
    """A region's mask, or what stands out in its box."""
    height, width = pixels.shape[:2]
    patch = masks.rasterise(region, width, height)
    if region.shape or not patch.area:
        return patch
    return narrowed(pixels, patch, _patches(pixels, others))


def _patches(pixels: Array, regions: Sequence[Region]) -> list[Patch]:
    height, width = pixels.shape[:2]
    return [masks.rasterise(region, width, height) for region in regions]


def _located(pixels: Array, region: Region, others: Sequence[Region]) -> _Defect | None:
    own = own_pixels(pixels, region, others)
    if not own.area:
        return None
    return _Defect(pixels=pixels, region=region, own=own, others=others, other_patches=_patches(pixels, others))


def _stand_in(defect: _Defect) -> _Defect | None:
    """The defect's shape on the likest clean surface."""
    taken = [*_patches(defect.pixels, [defect.region]), *defect.other_patches]
    for reach in _SHAM_REACHES:
        place = _likest_place(defect, defect.window.grown(reach, defect.pixels), taken)
        if place:
            own = masks.crop(defect.mask, place.left, place.top)
            return replace(defect, region=_moved_region(defect, place, own), own=own, other_patches=taken)
    return None


def _likest_place(defect: _Defect, within: Window, taken: Sequence[Patch]) -> Window | None:
    weights = dilated(defect.hole, RIM)
    return surface.likest_place(defect.pixels, within, defect.behind, weights, defect.hole, taken)


def _erase(defect: _Defect, amount: Amount) -> Edited:
    return defect.with_values(defect.behind)


def _contrast(defect: _Defect, factor: float) -> Edited | None:
    """Only the brightness changes, and not its grain: hue, saturation and noise stay."""
    if defect.two_level:
        return None
    brightness = defect.values.max(axis=2, keepdims=True)
    difference = brightness - defect.behind.max(axis=2, keepdims=True)
    smooth = _each_side(partial(blurred, sigma=_GRAIN), difference, defect.mask, defect.mask)
    wanted = (brightness + (factor - 1) * smooth * _opacity(defect.mask)).clip(0, 255)
    tint = np.divide(defect.values, brightness, out=np.ones_like(defect.values), where=brightness > 0)
    return defect.with_values(tint * wanted)


def _colour(defect: _Defect, degrees: float) -> Edited | None:
    return _recoloured(defect, turn=degrees, saturation=1)


def _saturation(defect: _Defect, factor: float) -> Edited | None:
    return _recoloured(defect, turn=0, saturation=factor)


def _recoloured(defect: _Defect, *, turn: float, saturation: float) -> Edited | None:
    if defect.pixels.ndim == 2 or defect.two_level:
        return None
    hsv = cv2.cvtColor(defect.values, cv2.COLOR_BGR2HSV)
    hsv[..., 0] = (hsv[..., 0] + turn) % 360
    hsv[..., 1] = np.minimum(hsv[..., 1] * saturation, 1)
    return defect.with_values(np.where(defect.mask[..., None], cv2.cvtColor(hsv, cv2.COLOR_HSV2BGR), defect.values))


def _size(defect: _Defect, factor: float) -> Edited | None:
    """It grows about its centre, but is pushed back where it would leave the image."""
    height, width = defect.pixels.shape[:2]
    window = defect.window
    left, top, right, bottom = defect.own.edges
    across = _scaled_span(window.left, window.right, left, right, factor, width)
    down = _scaled_span(window.top, window.bottom, top, bottom, factor, height)
    if across is None or down is None:
        return None
    return _pasted(defect, _erase(defect, 0).pixels, Window(across.start, down.start, across.stop, down.stop))


def _scaled_span(start: int, stop: int, own_start: int, own_stop: int, factor: float, limit: int) -> range | None:
    """Where a window's side comes to lie, so that the defect's own part of it stays between 0 and `limit`."""
    length = (own_stop - own_start) * factor
    if length > limit:
        return None
    new_start = min(max((own_start + own_stop - length) / 2, 0), limit - length)
    first = round(new_start - (own_start - start) * factor)
    return range(first, first + max(round((stop - start) * factor), 1))


def _position(defect: _Defect, target: tuple[float, float]) -> Edited | None:
    height, width = defect.pixels.shape[:2]
    rows, columns = defect.window.shape
    left = min(max(round(target[0] * width - columns / 2), 0), width - columns)
    top = min(max(round(target[1] * height - rows / 2), 0), height - rows)
    within = Window(left, top, left + columns, top + rows).grown(round(_LEEWAY * max(width, height)), defect.pixels)
    erased = _erase(defect, 0).pixels
    weights = dilated(defect.hole, RIM)
    place = surface.likest_place(erased, within, defect.behind, weights, defect.hole, defect.other_patches)
    return _pasted(defect, erased, place) if place else None


def _neighbours(defect: _Defect, gap: float) -> Edited | None:
    if gap == ALONE:
        return _alone(defect)
    height, width = defect.pixels.shape[:2]
    rows, columns = defect.own.mask.shape
    across = columns + round(gap)
    down = rows + round(gap)
    shifts = [(across, 0), (-across, 0), (0, down), (0, -down)]
    for shift in sorted(shifts, key=lambda shift: math.hypot(*shift)):  # side by side first
        own = Window(*defect.own.edges).shifted(*shift)
        if own.left < 0 or own.top < 0 or own.right > width or own.bottom > height:
            continue
        beside = replace(defect, other_patches=[defect.own, *defect.other_patches])
        copy = _pasted(beside, defect.pixels.copy(), defect.window.shifted(*shift))
        if copy:
            return Edited(copy.pixels, defect.region, [*defect.others, copy.region])
    return None


def _alone(defect: _Defect) -> Edited | None:
    if not defect.others:
        return None
    pixels = defect.pixels
    for index, other in enumerate(defect.others):
        erased = edit("erase", pixels, other, [defect.region, *defect.others[index + 1 :]])
        pixels = erased.pixels if erased else pixels
    return Edited(pixels, defect.region, [])


def _pasted(defect: _Defect, pixels: Array, place: Window) -> Edited | None:
    """Draw the defect into `pixels`, its window stretched over `place`. None if it cannot lie there."""
    stretch = partial(_stretched, shape=place.shape)
    mask = stretch(defect.mask[..., None].astype(np.float32))[..., 0] >= 0.5
    visible = place.grown(0, pixels)
    part = visible.shifted(-place.left, -place.top)
    others = visible.mask(defect.other_patches)
    if not part.of(mask).any() or (part.of(mask) & others).any():
        return None
    ground = visible.values(pixels)
    if defect.two_level:
        if place.shape == defect.window.shape and not _lies_as_before(defect, ground, part):
            return None
        drawn = part.of(_each_side(stretch, defect.values, defect.mask, mask))
        opacity = part.of(mask)[..., None]
    else:
        relief = np.where(defect.hole[..., None], defect.values, defect.behind) - blurred(defect.behind, _SHADING)
        drawn = part.of(_each_side(stretch, relief, defect.mask, mask)) + blurred(ground, _SHADING)
        opacity = part.of(_opacity(mask)) * ~others[..., None]
    visible.write(pixels, ground + opacity * (drawn - ground))
    own = masks.crop(part.of(mask), visible.left, visible.top)
    return Edited(pixels, _moved_region(defect, place, own), list(defect.others))


def _lies_as_before(defect: _Defect, ground: Array, part: Window) -> bool:
    """A white defect that is moved onto white is gone."""
    alike = patterns.white(ground) == patterns.white(part.of(defect.behind))
    return bool(alike[part.of(defect.mask)].mean() >= _SAME_GROUND)


def _stretched(values: Array, shape: tuple[int, int]) -> Array:
    return resized(values, shape, cv2.INTER_AREA if shape < values.shape[:2] else cv2.INTER_LINEAR)


def _moved_region(defect: _Defect, place: Window, own: Patch) -> Region:
    """A box stays a box, and a polygon a polygon."""
    if isinstance(defect.region.shape, Runs):
        return structs.replace(defect.region, box=None, shape=masks.encode(own))
    window = defect.window
    factors = np.divide(place.shape, window.shape)[::-1]

    def move(points: Array) -> Array:
        return np.asarray((points + 0.5 - (window.left, window.top)) * factors + (place.left, place.top) - 0.5)

    height, width = defect.pixels.shape[:2]
    moved = Warp(lambda picture, _: picture, move).move(defect.region, width, height)
    assert moved is not None
    return moved


def _opacity(mask: Array) -> Array:
    """1 on a defect and right beside it, fading to 0 across its fringe."""
    return np.asarray(((FRINGE + 0.5 - distance_to(mask)) / (FRINGE - 0.5)).clip(0, 1)[..., None])


def _each_side(operation: Callable[[Array], Array], values: Array, mask: Array, new_mask: Array) -> Array:
    """Blur or stretch the defect and its surface apart, so that neither thins the other."""

    def within(side: Array) -> Array:
        weights = side[..., None].astype(np.float32)
        return np.asarray(operation(values * weights) / np.maximum(operation(weights), 1e-6))

    return np.where(new_mask[..., None], within(mask), within(~mask))


EDITS: dict[str, Callable[[_Defect, Any], Edited | None]] = {
    "contrast": _contrast,
    "size": _size,
    "colour": _colour,
    "saturation": _saturation,
    "position": _position,
    "neighbours": _neighbours,
    "erase": _erase,
}
