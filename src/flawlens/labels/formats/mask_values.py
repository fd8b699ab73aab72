"""One mask taken apart: the connected parts of each of its values, whether its edges are hard or soft."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import reduce
from typing import TypeAlias

import cv2
import numpy as np

from flawlens.errors import InputError
from flawlens.imaging import masks
from flawlens.imaging.samples import Runs
from flawlens.runtime.arrays import Array

#: A mask's value as text: a number such as `3`, or a colour such as `#fa3253`.
Value: TypeAlias = str

BLACK: Value = "0"
FULL: Value = "255"  #: full scale at any depth: the value of a mask that is only on or off
#: Class ids go no higher, so a mask with more values than this has soft edges or holds instances.
MOST_IDS = 64

_FEW_VALUES = 8
_AROUND = np.ones((3, 3), dtype=np.uint8)


@dataclass(frozen=True, kw_only=True)
class MaskParts:
    size: tuple[int, int]
    parts: dict[Value, list[Runs]]  #: of each value but the background
    soft: bool = False
    commonest: Value = BLACK
    commonest_share: float = 1.0  #: of the pixels; it is counted only where the commonest value is not black
    own_palette: tuple[tuple[int, ...], ...] = field(default=(), compare=False)  #: see `StoredMask`


def take_apart(
    pixels: Array,
    where: str,
    *,
    exact: bool = False,
    lossy: bool = False,
    background: Value = BLACK,
    objects: Array | None = None,
) -> MaskParts:
    """`exact` values are classes whatever they look like, and `lossy` ones never are.

    `objects` is a second mask with a value for each defect. Without it, each connected part is one.
    """
    if pixels.shape[2:] != (3,) or pixels.dtype.kind != "u" or background != BLACK:
        pixels = without_idle_channels(pixels)  # otherwise that waits until the empty part is cut off
    _require_mask_values(pixels, where)
    size = pixels.shape[1], pixels.shape[0]
    if background != BLACK:
        if exact or background != FULL or not (lossy or is_graded(pixels)):
            return MaskParts(size=size, parts=_parts(pixels, background, objects))
        pixels = _full_scale(pixels) - pixels  # soft edges on white
    box = masks.extent(pixels)
    if box is None:
        return MaskParts(size=size, parts={})
    left, top, right, bottom = box
    window = np.s_[top:bottom, left:right]
    marked = without_idle_channels(pixels[window])
    half = size[0] * size[1] / 2
    mostly_marked = np.count_nonzero(marked) > half and np.count_nonzero(_level(marked) > 0) > half
    commonest, share = _commonest(without_idle_channels(pixels)) if mostly_marked else (BLACK, 1.0)
    soft = not exact and (lossy or is_graded(marked))
    hard = _hardened(marked, size, commonest, where) if soft else marked
    parts = _parts(hard, BLACK, None if objects is None else objects[window], left, top)
    return MaskParts(size=size, parts=parts, soft=soft, commonest=commonest, commonest_share=share)


def without_idle_channels(pixels: Array) -> Array:
    """A grey picture that was saved with three equal channels, as grey."""
    if pixels.ndim != 3:
        return pixels
    if np.ptp(pixels[:1], axis=2).any():  # a row is often enough to tell
        return pixels
    first, *others = _planes(pixels)
    return first if all(np.array_equal(first, other) for other in others) else pixels


def _planes(pixels: Array) -> Sequence[Array]:
    """NumPy is many times slower along a short last axis."""
    if pixels.dtype == np.uint8 and pixels.shape[2] == 3:
        return cv2.split(pixels)
    return list(np.moveaxis(pixels, 2, 0))


def codes(pixels: Array) -> Array:
    """One number for each pixel, also in a colour mask."""
    if pixels.ndim == 2:
        return pixels
    red, green, blue = (plane.astype(np.int32) for plane in _planes(pixels))
    return np.asarray(65536 * red + 256 * green + blue)


def _present(pixels: Array) -> Array:
    """The codes that occur, but for black."""
    found = [np.zeros(0, np.uint8)]
    for left, top, right, bottom in masks.islands(pixels):
        coded = codes(pixels[top:bottom, left:right])
        starts = coded > 0
        starts[:, 1:] &= coded[:, 1:] != coded[:, :-1]  # one of each run is enough
        found.append(coded[starts])
    return np.unique(np.concatenate(found))


def colour_value(red: int, green: int, blue: int) -> Value:
    """A grey is a number, since it reads the same from a file of one channel and from one of three."""
    return str(red) if red == green == blue else f"#{red:02x}{green:02x}{blue:02x}"


def is_graded(pixels: Array) -> bool:
    """Whether values shade into one another, as soft edges and scores do. Classes are flat."""
    if pixels.dtype.kind == "f" and pixels.ndim == 2 and ((pixels > 0) & (pixels != np.rint(pixels))).any():
        return True
    present = _present(pixels)
    few_values = len(present) <= _FEW_VALUES
    if len(present) < 2 or (few_values and pixels.max() <= MOST_IDS):
        return False
    if pixels.ndim == 3 and len(present) > MOST_IDS and _mostly_specks(codes(pixels), len(present)):
        return True
    return _rises_inwards(_level(pixels), len(present))


def _rises_inwards(level: Array, values: int) -> bool:
    """Whether most of the pixels between black and the brightest have a brighter neighbour."""
    at_full_scale = level.max() == _full_scale(level)
    level = _for_opencv(level)
    between = (level > 0) & (level < level.max())
    if not between.any():
        return False
    if at_full_scale and values <= _FEW_VALUES and level[between].max() <= MOST_IDS:
        # Class ids with an outline of 255 rise too. Only a rim with no inside is a soft edge.
        has_inside = (cv2.erode(level, _AROUND) == level)[between].any()
        return bool(not has_inside and level[between].max() > MOST_IDS / 2)
    rising = np.count_nonzero((cv2.dilate(level, _AROUND) > level) & between) / np.count_nonzero(between)
    if values > MOST_IDS:
        return bool(rising > 0.2)
    return bool(rising > (0.5 if level.max() > MOST_IDS else 0.7))


def _mostly_specks(coded: Array, values: int) -> bool:
    """Whether most values nowhere fill three by three pixels."""
    plane = coded.astype(np.float32)
    flat = cv2.erode(plane, _AROUND) == cv2.dilate(plane, _AROUND)
    return 2 * len(np.unique(coded[flat])) < values


def _require_mask_values(pixels: Array, where: str) -> None:
    if pixels.ndim != 2 and pixels.shape[2:] != (3,):
        raise InputError(f"{where}: a mask has rows and columns, and perhaps RGB; this has the shape {pixels.shape}.")
    if pixels.dtype.kind == "f" and not ((pixels >= 0) & ((pixels <= 1) | (pixels == np.rint(pixels)))).all():
        raise InputError(f"{where}: its values are neither shares from 0 to 1 nor whole numbers. Are they logits?")


def _level(pixels: Array) -> Array:
    return pixels if pixels.ndim == 2 else reduce(np.maximum, _planes(pixels))


def _for_opencv(level: Array) -> Array:
    """It filters no wide integers."""
    return level if level.dtype == np.uint8 else level.astype(np.float32)


def _full_scale(pixels: Array) -> int:
    highest = pixels.max()
    if highest > 255:
        return 65535
    return 1 if pixels.dtype.kind == "f" and highest <= 1 else 255


def _value(code: int, pixels: Array, full_scale: int) -> Value:
    if pixels.ndim == 3:
        return colour_value(*int(code).to_bytes(3))
    return FULL if code == full_scale else f"{code:g}"


def _commonest(pixels: Array) -> tuple[Value, float]:
    present, counts = np.unique(codes(pixels), return_counts=True)
    return _value(present[counts.argmax()], pixels, _full_scale(pixels)), float(counts.max() / counts.sum())


def _parts(
    pixels: Array, background: Value, objects: Array | None, left: int = 0, top: int = 0
) -> dict[Value, list[Runs]]:
    full_scale = _full_scale(pixels)
    sparse = background == BLACK and objects is None  # an object may lie on several islands
    boxes = masks.islands(pixels) if sparse else [(0, 0, pixels.shape[1], pixels.shape[0])]
    by_code: dict[int, list[Runs]] = defaultdict(list)
    for x, y, right, bottom in boxes:
        coded = codes(pixels[y:bottom, x:right])
        for code in (_present(coded) if background == BLACK else np.unique(coded)).tolist():
            if _value(code, pixels, full_scale) != background:
                by_code[code] += _defects(coded == code, objects, left + x, top + y)
    if sparse:
        for parts in by_code.values():
            parts.sort(key=lambda part: (part.y, part.x))
    return {_value(code, pixels, full_scale): by_code[code] for code in sorted(by_code)}


def _defects(marked: Array, objects: Array | None, left: int, top: int) -> list[Runs]:
    if objects is None:
        return masks.parts(marked, left, top)
    numbers = np.unique(objects[marked & (objects > 0)])
    numbered = [masks.encode(masks.crop(marked & (objects == number), left, top)) for number in numbers]
    return numbered + masks.parts(marked & (objects == 0), left, top)


def _hardened(pixels: Array, size: tuple[int, int], commonest: Value, where: str) -> Array:
    """A soft mask cut above half of full scale."""
    level = _level(pixels)
    full_scale = _full_scale(level)
    midtones = np.count_nonzero((level > 0.06 * full_scale) & (level < 0.94 * full_scale))
    if midtones > 0.8 * size[0] * size[1] and not commonest.startswith("#"):
        raise InputError(f"{where}: this looks like a photo, not a mask. Point at the folder of labels.")
    if pixels.ndim == 2:
        return np.asarray((level > full_scale / 2) * np.uint8(255))
    solid, purity = _solid_colours(pixels, level)
    if commonest.startswith("#") or purity < 0.7:
        raise InputError(
            f"{where}: this is a photo or a coloured picture of a map, not a mask, and its colours are not scores. "
            "Give masks, or the maps' own values as grey PNG, float TIFF or .npy."
        )
    return solid


def _solid_colours(pixels: Array, level: Array) -> tuple[Array, float]:
    """Each part in its commonest pure colour, and the share of the parts' pixels that had that colour already.

    A part is what lies above half of the brightness near it.
    """
    brightest_near = cv2.dilate(_for_opencv(level), np.ones((7, 7), dtype=np.uint8))
    inside = (level > brightest_near // 2) & (brightest_near > 63)
    if not inside.any():
        return np.zeros_like(pixels), 1.0
    halves = np.rint(2.0 * pixels[inside] / level[inside][:, None]).astype(np.int32)
    tints, tint = np.unique(np.minimum(128 * halves, 255), axis=0, return_inverse=True)
    parts, numbers = cv2.connectedComponents(inside.view(np.uint8))
    part = numbers[inside]
    votes = np.bincount(part * len(tints) + tint.ravel(), minlength=parts * len(tints)).reshape(parts, len(tints))
    solid = np.zeros_like(pixels)
    solid[inside] = tints[votes.argmax(axis=1)[part]]
    return solid, float(votes.max(axis=1).sum() / len(part))
