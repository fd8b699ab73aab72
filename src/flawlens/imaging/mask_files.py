"""The stored values of a label mask or a score map."""

from io import BytesIO
from pathlib import Path

import cv2
import numpy as np

from flawlens.errors import InputError
from flawlens.imaging import headers, masks, orientations
from flawlens.imaging.formats.stored import Stored
from flawlens.runtime.arrays import Array


def read_mask(path: Path | BytesIO, *, in_colour: bool = False, content: bytes = b"") -> tuple[Array, bool]:
    """Its values, and whether they are numbers in a palette. `in_colour` gives a palette's colours instead.

    Colours come as rows x columns x RGB. The pages or bands of a TIFF come as floats, channels x rows x columns.
    `content` is the file's, if it has been read.
    """
    with headers.opened(path, content) as (picture, layout):
        if layout.several:
            return _channels(_pages(picture, path, layout.width * layout.height), layout.orientation), False
        stored = picture.decode()
        if stored.extra_bands:
            return _channels(stored.values, layout.orientation), False
        numbered = stored.palette is not None and not in_colour and _numbers_are_classes(stored)
        values = stored.values if numbered else _plain(stored)
        return orientations.shown(values, layout.orientation), numbered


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


def _numbers_are_classes(stored: Stored) -> bool:
    """They are not in a ramp of greys, or where another number than 0 is the black background."""
    assert stored.palette is not None
    used = _used(stored.values, len(stored.palette))
    colours = stored.palette[used]
    is_ramp = (colours == used[:, None]).all()
    black_elsewhere = stored.palette[0].any() and not colours.any(axis=1).all()
    return not (is_ramp or black_elsewhere)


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
