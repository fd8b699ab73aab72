"""The pixels of a picture as viewers show it, at 8 bits."""

from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from flawlens.errors import InputError
from flawlens.imaging import headers, orientations
from flawlens.imaging.formats.stored import Stored
from flawlens.imaging.samples import ImageSource, Page
from flawlens.runtime.arrays import Array


class Decoded(NamedTuple):
    """Grey or BGR pixels of 8 or 16 bits, and what else their file holds."""

    pixels: Array
    more_frames: bool = False
    more_bands: bool = False


class DepthError(InputError):
    """An image that uses more bits than the set's scale has."""

    def __init__(self, message: str, needed: int) -> None:
        super().__init__(message, needed)
        self.needed = needed

    def __str__(self) -> str:
        return str(self.args[0])


def read(source: ImageSource, bits: int = 8, undo: int = orientations.UPRIGHT) -> tuple[Array, bool]:
    """8-bit pixels, grey or BGR, and whether the file has 16 bits, of which `bits` then make full scale."""
    pixels = decode(source, undo).pixels
    return at_8_bits(pixels, bits, source), pixels.dtype != np.uint8


def decode(source: ImageSource, undo: int = orientations.UPRIGHT) -> Decoded:
    """`undo` is the file's orientation, if the pixels are wanted as they are stored."""
    if not isinstance(source, Path | Page):
        return Decoded(_bgr(source))
    with headers.opened(source) as (picture, layout):
        stored = picture.decode()
        pixels = _bgr(_colours(stored, source))
        if undo == orientations.UPRIGHT:
            pixels = orientations.shown(pixels, layout.orientation)
    return Decoded(pixels, more_frames=layout.several, more_bands=stored.extra_bands > 0)


def at_8_bits(pixels: Array, bits: int, source: ImageSource) -> Array:
    if pixels.dtype == np.uint8:
        return pixels
    _require_depth(pixels, bits, source)
    return np.asarray(cv2.convertScaleAbs(pixels, alpha=255 / (2**bits - 1)))


def at_full_depth(pixels: Array, bits: int, source: ImageSource) -> Array:
    """As `at_8_bits`, but 16 bits become float32 on that scale, and are not rounded."""
    if pixels.dtype == np.uint8:
        return pixels
    _require_depth(pixels, bits, source)
    return np.asarray(np.multiply(pixels, 255 / (2**bits - 1), dtype=np.float32))


def _require_depth(pixels: Array, bits: int, source: ImageSource) -> None:
    highest = int(pixels.max())
    if highest >= 2**bits:
        needed = highest.bit_length() + highest.bit_length() % 2
        message = f"{_where(source)}: it holds the value {highest:,}, which needs --bits {needed}, not {bits}."
        raise DepthError(message, needed)


def _where(source: ImageSource) -> Path | str:
    if isinstance(source, Page):
        return source.path
    return source if isinstance(source, Path) else "An image"


def _colours(stored: Stored, source: ImageSource) -> Array:
    if stored.palette is not None:
        return stored.in_palette_colours()
    if stored.values.dtype not in (np.uint8, np.uint16):
        found = f"its pixels are {stored.values.dtype}"
        raise InputError(f"{_where(source)}: {found}. Save the images with 8 or 16 bits per channel, unsigned.")
    return stored.stretched(stored.colours)


def _bgr(pixels: Array) -> Array:
    """Of grey, RGB or RGBA."""
    if pixels.ndim == 2:
        return np.ascontiguousarray(pixels)
    reversed_view = pixels[..., 2::-1]
    return reversed_view if reversed_view.flags.c_contiguous else cv2.cvtColor(pixels, cv2.COLOR_RGB2BGR)


def grey(pixels: Array) -> Array:
    return pixels if pixels.ndim == 2 else cv2.cvtColor(pixels, cv2.COLOR_BGR2GRAY)


def has_colour(pixels: Array) -> bool:
    """A grey picture that is stored in three channels has none."""
    if pixels.ndim == 2:
        return False
    first, *others = cv2.split(pixels)
    return not all(np.array_equal(first, other) for other in others)


def reduced(pixels: Array, scale: int) -> Array:
    """The means of squares of pixels. OpenCV is several times quicker with a whole factor than with any other."""
    height = pixels.shape[0] // scale
    width = pixels.shape[1] // scale
    if scale == 1 or not height * width:
        return pixels
    return cv2.resize(pixels[: height * scale, : width * scale], (width, height), interpolation=cv2.INTER_AREA)
