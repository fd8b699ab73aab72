"""The stored values of a label mask or a score map."""

from io import BytesIO
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from flawlens.errors import InputError
from flawlens.imaging import headers, masks, orientations
from flawlens.imaging.formats.stored import Stored
from flawlens.runtime.arrays import Array


class StoredMask(NamedTuple):
    values: Array
    numbered: bool = False  #: the values are numbers in a palette
    #: Rows of a number and its RGB, where the palette lists no other colours than this picture has.
    own_palette: tuple[tuple[int, ...], ...] = ()


def read_mask(path: Path | BytesIO, *, in_colour: bool = False, content: bytes = b"") -> StoredMask:
    """`in_colour` gives a palette's colours instead of its numbers.

    Colours come as rows x columns x RGB. The pages or bands of a TIFF come as floats, channels x rows x columns.
    `content` is the file's, if it has been read.
    """
    with headers.opened(path, content) as (picture, layout):
        if layout.several:
            return StoredMask(_channels(_pages(picture, path, layout.width * layout.height), layout.orientation))
        stored = picture.decode()
        if stored.extra_bands:
            return StoredMask(_channels(stored.values, layout.orientation))
        if stored.palette is None or in_colour:
            return StoredMask(orientations.shown(_plain(stored), layout.orientation))
        used = _used(stored.values, len(stored.palette))
        numbered = _numbers_are_classes(stored.palette, used)
        values = stored.values if numbered else _plain(stored)
        return StoredMask(orientations.shown(values, layout.orientation), numbered, _own_palette(stored.palette, used))


def _pages(picture: headers.PictureFile, path: Path | BytesIO, pixels: int) -> Array:
    """Rows x columns x pages."""
    pages = [headers.PictureFile(picture.file, place) for place in picture.page_places()]
    if not pages:
        raise InputError(f"{path}: it is animated, and a mask is one picture. Save each frame as a file of its own.")
    if len(pages) * pixels > headers.MOST_PIXELS:
        raise InputError(f"{path}: its {len(pages):,} pages together are past the limit of 1,000 megapixels.")
    if len({(layout.width, layout.height, layout.bands) for layout in (page.describe() for page in pages)}) > 1:
        raise InputError(f"{path}: its pages differ in size, so they are not the channels of one mask or score map.")
    return np.dstack([page.decode().values for page in pages])


def _channels(values: Array, orientation: int) -> Array:
    channels = np.moveaxis(orientations.shown(values, orientation), -1, 0)
    return np.ascontiguousarray(channels, dtype=None if channels.dtype.kind == "f" else np.float32)


def _numbers_are_classes(palette: Array, used: Array) -> bool:
    """They are not in a ramp of greys, or where another number than 0 is the black background."""
    colours = palette[used]
    is_ramp = (colours == used[:, None]).all()
    black_elsewhere = palette[0].any() and not colours.any(axis=1).all()
    return not (is_ramp or black_elsewhere)


def _own_palette(palette: Array, used: Array) -> tuple[tuple[int, ...], ...]:
    """Writers fill a palette up with black."""
    if np.count_nonzero(palette) > np.count_nonzero(palette[used]):
        return ()
    return tuple((number, *palette[number].tolist()) for number in used.tolist())


def _used(numbers: Array, colours: int) -> Array:
    counts = np.zeros(colours)
    counts[0] = numbers.size - np.count_nonzero(numbers)
    for left, top, right, bottom in masks.islands(numbers):
        counts += cv2.calcHist([numbers[top:bottom, left:right]], [0], None, [colours], [0, colours]).ravel()
    return np.flatnonzero(counts)


def _plain(stored: Stored) -> Array:
    if stored.palette is not None:
        return stored.in_palette_colours()
    if stored.alpha and stored.values.dtype.kind != "f":  # writers call the fourth of any four scores alpha
        return _without_clear_parts(stored.colours, stored.values[..., -1])
    return np.ascontiguousarray(stored.values if stored.bits == 1 else stored.stretched(stored.values))


def _without_clear_parts(colours: Array, alpha: Array) -> Array:
    opaque = alpha > alpha.max() // 2
    layers = np.atleast_3d(colours)
    drawn_in_black = alpha.min() < alpha.max() and not np.any(layers, where=alpha[..., None] > 0)
    if drawn_in_black:
        return np.asarray(opaque.view(np.uint8))
    return np.asarray(colours * (opaque if colours.ndim == 2 else opaque[..., None]))
