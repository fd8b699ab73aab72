"""A picture as its file stores it, whatever the format."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from types import ModuleType

import cv2
import numpy as np

from flawlens.runtime.arrays import Array


class DamageError(ValueError):
    """The file contradicts itself, or a decoder would have to make pixels up."""


@contextmanager
def parsing() -> Iterator[None]:
    """Around a library's work on a file. On damaged bytes, decoders raise errors of every kind."""
    try:
        yield
    except (ImportError, MemoryError):
        raise
    except Exception as error:
        if isinstance(error, AttributeError) and isinstance(error.obj, ModuleType):  # another version of the library
            raise
        raise DamageError from error


@dataclass(frozen=True, kw_only=True)
class Layout:
    """What a file states before its pixels."""

    width: int
    height: int
    orientation: int  #: as EXIF numbers them
    several: bool = False  #: more pages or frames follow this one
    bands: int = 1  #: the samples of a pixel, in a format that sets no bound to them
    fewest_bytes: int = 0  #: no compression of its kind packs such a picture into less


@dataclass(frozen=True, kw_only=True)
class Stored:
    """Its values, not yet turned or scaled."""

    values: Array  #: rows x columns, or rows x columns x samples: grey or red, green and blue, and then any others
    palette: Array | None = None  #: the RGB colour of each value
    bits: int | None = None  #: of a value, where they are fewer than 8
    alpha: bool = False  #: the last sample is opacity
    extra_bands: int = 0  #: the samples that are neither colour nor opacity

    @property
    def colours(self) -> Array:
        """Rows x columns of grey, or rows x columns x RGB."""
        if self.values.ndim == 2:
            return self.values
        count = self.values.shape[2] - self.alpha - self.extra_bands
        return self.values[..., 0] if count == 1 else self.values[..., :count]

    def in_palette_colours(self) -> Array:
        assert self.palette is not None
        if self.values.dtype != np.uint8:
            return self.palette.take(self.values, axis=0, mode="clip")
        table = self.palette.take(np.arange(256), axis=0, mode="clip")  # OpenCV is several times quicker
        return cv2.LUT(cv2.cvtColor(self.values, cv2.COLOR_GRAY2RGB), table[None])

    def stretched(self, values: Array) -> Array:
        """Values of under 8 bits, brought to 0-255."""
        return values * np.uint8(255 // (2**self.bits - 1)) if self.bits else values
