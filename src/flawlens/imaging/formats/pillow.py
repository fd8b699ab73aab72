"""What the formats take from Pillow: the headers and the pixels of the rare kinds."""

import warnings
from contextlib import suppress
from typing import BinaryIO

import numpy as np
from PIL import Image

from flawlens.imaging.formats.stored import DamageError, Stored, parsing

_PLAIN_MODES = ("L", "LA", "RGB", "RGBA", "I", "F", "I;16", "I;16B", "I;16L")

# Its warnings are about odd metadata. They cannot be caught around each call, which is not safe on threads.
warnings.filterwarnings("ignore", category=UserWarning, module=r"PIL\.")


def opened(file: BinaryIO, *formats: str) -> Image.Image:
    """Closing the image would close the file, which stays the caller's."""
    Image.MAX_IMAGE_PIXELS = None  # the limit is ours to state
    with parsing():
        return Image.open(file, formats=formats)


def exif_tag(data: bytes, tag: int) -> object:
    exif = Image.Exif()
    with suppress(DamageError), parsing():
        exif.load(data)
        return exif.get(tag)
    return None


def stored(image: Image.Image) -> Stored:
    with parsing():
        image.load()
    if image.mode == "1":
        return Stored(values=(np.asarray(image) > 0).view(np.uint8), bits=1)
    if image.mode == "P":
        palette = np.array(image.getpalette() or [0, 0, 0], np.uint8).reshape(-1, 3)
        return Stored(values=np.array(image), palette=palette)
    values = np.array(image if image.mode in _PLAIN_MODES else image.convert("RGB"))
    native = values.astype(values.dtype.newbyteorder("="), copy=False)
    return Stored(values=native, alpha=image.mode in ("LA", "RGBA"))
