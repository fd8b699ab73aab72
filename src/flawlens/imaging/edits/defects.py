"""Edits of one defect. Each changes one characteristic, and no pixel far from the defect. The amounts:

- contrast: a factor on its difference from the surface.
- size: a factor on its length and its width.
- colour: the degrees by which its hue turns.
- saturation: a factor on its tint.
- tint: the one to give it, as `shades.tint_of` measures it.
- position: the x and y to move it to, or near, as shares of the image.
- neighbours: the gap in pixels at which a copy of it is put. `ALONE` erases the other defects instead.
- erase: none.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple, TypeAlias

import cv2
import numpy as np

from flawlens.imaging import masks
from flawlens.imaging.edits import patterns, shades
from flawlens.imaging.edits.located import Defect, locate
from flawlens.imaging.edits.surface import FRINGE, SHADING
from flawlens.imaging.edits.windows import Mark, Window, blurred, distance_to, each_side, opacity, resized
from flawlens.imaging.masks import Patch
from flawlens.imaging.samples import Region
from flawlens.runtime.arrays import Array

Amount: TypeAlias = float | complex | tuple[float, float]
ALONE = math.inf

_LEEWAY = 0.04  # of the image's longer side, within which a moved defect goes to the likest surface
_SAME_GROUND = 0.8  # share of a moved defect that must lie on the level that it lay on, if there are only two


class _Drawn(NamedTuple):
    region: Region
    own: Patch


class Canvas:
    """A copy of an image, in which each of its defects can be edited once.

    Attributes
    ----------
    regions
        The defects as they now are, or where they were if erased; then any copies and the shams' places.
    """

    def __init__(self, pixels: Array, defects: Sequence[Defect]) -> None:
        self.pixels = pixels.copy()
        self.defects = defects
        self.regions = [defect.region for defect in defects]
        self._drawn: list[Patch] = []

    def edit(self, place: int, change: str, amount: Amount = 0) -> bool:
        """False if it cannot be made: there is no room, or no colour to turn."""
        defect = self.defects[place]
        if not defect.labelled.area:
            return False
        if change == "neighbours" and amount == ALONE:
            for other in range(len(self.defects)):
                if other != place:
                    self.edit(other, "erase")
            return True
        drawn = self._make(defect, change, amount)
        if drawn and change == "neighbours":
            self.regions.append(drawn.region)
        elif drawn:
            self.regions[place] = drawn.region
        return drawn is not None

    def sham(self, place: int, change: str, amount: Amount = 0) -> int | None:
        """The same edit, in the defect's shape, on clean surface like its own. Gives its place among the regions."""
        defect = self.defects[place]
        if not defect.labelled.area:
            return None
        if amount == ALONE:
            change = "erase"
        stand_in = (defect.whole if change == "erase" else defect).stand_in
        drawn = self._make(stand_in, change, amount) if stand_in else None
        if drawn is None:
            return None
        self.regions.append(drawn.region)
        return len(self.regions) - 1

    def _make(self, defect: Defect, change: str, amount: Amount) -> _Drawn | None:
        drawn = _EDITS[change](self.pixels, defect, [*defect.others, *self._drawn], amount)
        if drawn:
            self._drawn.append(drawn.own)
        return drawn


@dataclass(frozen=True)
class Edited:
    """An image after one edit."""

    pixels: Array
    region: Region
    others: list[Region]  #: the image's other defects, which only `neighbours` changes


def edit(change: str, pixels: Array, region: Region, others: Sequence[Region], amount: Amount = 0) -> Edited | None:
    """A copy of the image with one defect changed, or None if it cannot be."""
    canvas = Canvas(pixels, locate(pixels, [region, *others]))
    if not canvas.edit(0, change, amount):
        return None
    return Edited(canvas.pixels, canvas.regions[0], [] if amount == ALONE else canvas.regions[1:])


def _fill(pixels: Array, defect: Defect, values: Array) -> _Drawn:
    defect.window.write(pixels, np.where(defect.hole[..., None], values, defect.window.values(pixels)))
    return _Drawn(defect.region, defect.own)


def _erase(pixels: Array, defect: Defect, taken: Sequence[Mark], amount: Amount) -> _Drawn:
    return _fill(pixels, defect.whole, defect.whole.behind)


def _shade(
    shade: Callable[[Defect, Any], Array | None], pixels: Array, defect: Defect, taken: Sequence[Mark], amount: Amount
) -> _Drawn | None:
    values = shade(defect, amount)
    return None if values is None else _fill(pixels, defect, values)


def _size(pixels: Array, defect: Defect, taken: Sequence[Mark], factor: float) -> _Drawn | None:
    """It grows about its centre, but is pushed back where it would leave the image."""
    height, width = pixels.shape[:2]
    window = defect.window
    left, top, right, bottom = defect.own.edges
    across = _scaled_span(window.left, window.right, left, right, factor, width)
    down = _scaled_span(window.top, window.bottom, top, bottom, factor, height)
    if across is None or down is None:
        return None
    return _lifted(pixels, defect, taken, lambda: Window(across.start, down.start, across.stop, down.stop))


def _scaled_span(start: int, stop: int, own_start: int, own_stop: int, factor: float, limit: int) -> range | None:
    """Where a window's side comes to lie, so that the defect's own part of it stays between 0 and `limit`."""
    length = (own_stop - own_start) * factor
    if length > limit:
        return None
    new_start = min(max((own_start + own_stop - length) / 2, 0), limit - length)
    first = round(new_start - (own_start - start) * factor)
    return range(first, first + max(round((stop - start) * factor), 1))


def _position(pixels: Array, defect: Defect, taken: Sequence[Mark], target: tuple[float, float]) -> _Drawn | None:
    """Onto the likest surface nearby. At the image's edge it goes to the very place, as a search would draw it in."""
    height, width = pixels.shape[:2]
    rows, columns = defect.own.mask.shape
    left = min(max(round(target[0] * width - columns / 2), 0), width - columns)
    top = min(max(round(target[1] * height - rows / 2), 0), height - rows)
    exact = defect.window.shifted(left - defect.own.x, top - defect.own.y)
    leeway = round(_LEEWAY * max(width, height))
    within = exact.grown(leeway, pixels)
    if within.shape != (exact.shape[0] + 2 * leeway, exact.shape[1] + 2 * leeway):
        return _lifted(pixels, defect, taken, lambda: exact)
    return _lifted(pixels, defect, taken, lambda: defect.likest_place(pixels, within, taken))


def _lifted(pixels: Array, defect: Defect, taken: Sequence[Mark], where: Callable[[], Window | None]) -> _Drawn | None:
    """Erase the defect, and draw it in its new place. If it cannot lie there, all stays as it was."""
    before = defect.window.of(pixels).copy()
    _fill(pixels, defect, defect.behind)
    place = where()
    drawn = _pasted(pixels, defect, taken, place) if place else None
    if drawn is None:
        defect.window.of(pixels)[:] = before
    return drawn


def _beside(pixels: Array, defect: Defect, taken: Sequence[Mark], gap: float) -> _Drawn | None:
    rows, columns = defect.own.mask.shape
    across = columns + round(gap)
    down = rows + round(gap)
    shifts = [(across, 0), (-across, 0), (0, down), (0, -down)]
    for shift in sorted(shifts, key=lambda shift: math.hypot(*shift)):  # side by side first
        own = Window(*defect.own.edges).shifted(*shift)
        if own.grown(0, pixels) == own:
            copy = _pasted(pixels, defect, [defect.own, *taken], defect.window.shifted(*shift))
            if copy:
                return copy
    return None


def _pasted(pixels: Array, defect: Defect, taken: Sequence[Mark], place: Window) -> _Drawn | None:
    """Draw the defect, its window stretched over `place`. None if it cannot lie there."""
    stretch = partial(_stretched, shape=place.shape)
    share = stretch(defect.mask[..., None].astype(np.float32))[..., 0]
    mask = share >= min(0.5, share.max())  # a speck keeps a pixel
    visible = place.grown(0, pixels)
    part = visible.shifted(-place.left, -place.top)
    others = visible.mask(taken)
    if not part.of(mask).any() or (part.of(mask) & others).any():
        return None
    ground = visible.values(pixels)
    if defect.two_level:
        if place.shape == defect.window.shape and not _lies_as_before(defect, ground, part):
            return None
        drawn = part.of(each_side(stretch, defect.values, defect.mask, mask))
        cover = part.of(mask)[..., None]
    else:
        relief = np.where(defect.hole[..., None], defect.values, defect.behind) - blurred(defect.behind, SHADING)
        drawn = part.of(each_side(stretch, relief, defect.mask, mask)) + blurred(ground, SHADING)
        fringe = max(defect.fringe * place.shape[0] / defect.window.shape[0], FRINGE)
        cover = part.of(opacity(distance_to(mask), fringe)) * ~others[..., None]
    visible.write(pixels, ground + cover * (drawn - ground))
    own = masks.crop(part.of(mask), visible.left, visible.top)
    return _Drawn(defect.moved(place, own), own)


def _lies_as_before(defect: Defect, ground: Array, part: Window) -> bool:
    """A white defect that is moved onto white is gone."""
    alike = patterns.white(ground) == patterns.white(part.of(defect.behind))
    return bool(alike[part.of(defect.mask)].mean() >= _SAME_GROUND)


def _stretched(values: Array, shape: tuple[int, int]) -> Array:
    return resized(values, shape, cv2.INTER_AREA if shape < values.shape[:2] else cv2.INTER_LINEAR)


_EDITS: dict[str, Callable[[Array, Defect, Sequence[Mark], Any], _Drawn | None]] = {
    "contrast": partial(_shade, shades.contrast),
    "colour": partial(_shade, shades.colour),
    "saturation": partial(_shade, shades.saturation),
    "tint": partial(_shade, shades.tint),
    "size": _size,
    "position": _position,
    "neighbours": _beside,
    "erase": _erase,
}
