"""The pixels of a picture, at 8 bits."""

from pathlib import Path

import cv2
import numpy as np

from flawlens.errors import InputError, reading
from flawlens.imaging.headers import UnreadableImageError
from flawlens.runtime.arrays import Array


def _decode(path: Path | Array) -> Array:
    if not isinstance(path, Path):
        return np.ascontiguousarray(path[..., 2::-1] if path.ndim == 3 else path)
    with reading(path):
        data = np.frombuffer(path.read_bytes(), dtype=np.uint8)
    try:
        pixels = cv2.imdecode(data, cv2.IMREAD_ANYCOLOR | cv2.IMREAD_ANYDEPTH)
    except cv2.error:
        pixels = None
    if pixels is None:
        raise UnreadableImageError(f"{path}: not a whole picture in a known format.")
    if pixels.dtype not in (np.uint8, np.uint16):
        raise InputError(f"{path}: its pixels are {pixels.dtype}. Save the images with 8 or 16 bits per channel.")
    return pixels


class DepthError(InputError):
    """An image that uses more bits than the set's scale has."""

    def __init__(self, message: str, needed: int) -> None:
        super().__init__(message, needed)
        self.needed = needed

    def __str__(self) -> str:
        return str(self.args[0])


def read(path: Path | Array, bits: int = 8, undo: int = 1) -> tuple[Array, bool]:
    """8-bit pixels, grey or BGR, and whether the file has 16 bits, of which `bits` then make full scale."""
    pixels = _decode(path)
    if undo > 4:  # the four orientations that exchange rows and columns
        down, across = {5: (1, 1), 6: (-1, 1), 7: (-1, -1), 8: (1, -1)}[undo]
        pixels = np.ascontiguousarray(pixels.swapaxes(0, 1)[::down, ::across])
    if pixels.dtype == np.uint8:
        return pixels, False
    if (highest := int(pixels.max())) >= 2**bits:
        needed = highest.bit_length() + highest.bit_length() % 2
        where = path if isinstance(path, Path) else "An image"
        raise DepthError(f"{where}: it holds the value {highest:,}, which needs --bits {needed}, not {bits}.", needed)
    return np.asarray(cv2.convertScaleAbs(pixels, alpha=255 / (2**bits - 1))), True


def grey(pixels: Array) -> Array:
    return pixels if pixels.ndim == 2 else cv2.cvtColor(pixels, cv2.COLOR_BGR2GRAY)


def reduced(pixels: Array, scale: int) -> Array:
    """The means of squares of pixels. OpenCV is several times quicker with a whole factor than with any other."""
    height, width = pixels.shape[0] // scale, pixels.shape[1] // scale
    if scale == 1 or not height * width:
        return pixels
    return cv2.resize(pixels[: height * scale, : width * scale], (width, height), interpolation=cv2.INTER_AREA)
