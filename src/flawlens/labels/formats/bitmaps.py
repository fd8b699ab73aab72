"""A mask or a score map, in a file or in memory."""

import os
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from flawlens.errors import InputError, reading
from flawlens.imaging import headers, mask_files
from flawlens.imaging.image_files import JPEG_SUFFIXES
from flawlens.labels.formats import mask_values
from flawlens.runtime.arrays import Array

ARRAY_SUFFIXES = frozenset({".npy"})

_FEW_BYTES = 2**17  # a blank RGB mask of 25 megapixels takes less as a PNG


@dataclass(frozen=True, kw_only=True)
class Bitmap:
    source: Path | Array
    where: str
    objects: Path | None = None  #: a second mask, with a value for each defect

    @property
    def lossy(self) -> bool:
        return isinstance(self.source, Path) and self.source.suffix.lower() in JPEG_SUFFIXES

    @property
    def is_picture(self) -> bool:
        """Whether three channels would be red, green and blue."""
        return isinstance(self.source, Path) and self.source.suffix.lower() not in ARRAY_SUFFIXES

    def few_bytes(self) -> bytes:
        """Those of its file, if that is small and says all there is to say; else none."""
        if self.objects or not isinstance(self.source, Path):
            return b""
        with suppress(OSError), self.source.open("rb", buffering=0) as file:  # `read` names what is wrong
            return file.readall() if os.fstat(file.fileno()).st_size <= _FEW_BYTES else b""
        return b""

    def read(self, *, in_colour: bool = False, content: bytes = b"") -> mask_files.StoredMask:
        """`in_colour` gives a palette's colours instead of its numbers.

        `content` is its `few_bytes`, where they are at hand.
        """
        if isinstance(self.source, Path) and self.is_picture:
            return mask_files.read_mask(self.source, in_colour=in_colour, content=content)
        values = _mapped(self.source, self.where) if isinstance(self.source, Path) else self.source
        while values.ndim > 2 and 1 in (values.shape[0], values.shape[-1]):  # a batch of one, or one channel
            values = values[0] if values.shape[0] == 1 else values[..., 0]
        if values.ndim not in (2, 3) or values.dtype.kind not in "biuf" or not values.size:
            found = f"{values.dtype} of shape {values.shape}"
            raise InputError(f"{self.where}: a mask or a score map holds numbers in rows and columns; this is {found}.")
        if values.size > headers.MOST_PIXELS:
            raise InputError(f"{self.where}: its {values.size:,} values are past the limit of 1,000 million.")
        plain = {"b": np.uint8, "f": np.float32}.get(values.dtype.kind, values.dtype.newbyteorder("="))
        return mask_files.StoredMask(np.asarray(values, dtype=plain))

    def read_objects(self, shape: tuple[int, ...]) -> Array | None:
        if self.objects is None:
            return None
        objects = mask_values.codes(mask_files.read_mask(self.objects).values)
        if objects.shape != shape:
            raise InputError(f"{self.objects} and {self.where} differ in size, though they describe one image.")
        return objects


def _mapped(path: Path, where: str) -> Array:
    """Mapped, so that a header which claims too much costs no memory. A pickle inside is refused."""
    with reading(where, ValueError, EOFError):
        return np.asarray(np.lib.format.open_memmap(path, mode="r"))
