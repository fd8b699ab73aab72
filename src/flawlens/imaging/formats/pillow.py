"""What the formats take from Pillow: it reads their headers, and decodes the rare kinds."""

import struct
import warnings
from typing import BinaryIO

import numpy as np
from PIL import Image

from flawlens.imaging import orientations
from flawlens.imaging.formats.stored import Stored

_PLAIN_MODES = ("L", "LA", "RGB", "RGBA", "I", "F", "I;16", "I;16B", "I;16L")

# Its warnings are about odd metadata. They cannot be caught around each call, which is not safe on threads.
warnings.filterwarnings("ignore", category=UserWarning, module=r"PIL\.")


def opened(file: BinaryIO, *formats: str) -> Image.Image:
    """Closing the image would close the file, which stays the caller's."""
    Image.MAX_IMAGE_PIXELS = None  # the limit is ours to state
    return Image.open(file, formats=formats)


def orientation(image: Image.Image) -> int:
    """Pillow's `getexif` would add what XMP says."""
    return exif_orientation(image.info.get("exif", b""))


def exif_orientation(data: bytes) -> int:
    exif = Image.Exif()
    try:
        exif.load(data)
        return orientations.stated(exif.get(orientations.TAG))
    except (SyntaxError, ValueError, struct.error):  # viewers, too, pass over EXIF data that they cannot parse
        return orientations.UPRIGHT


def stored(image: Image.Image) -> Stored:
    if image.mode == "1":
        return Stored(values=(np.asarray(image) > 0).view(np.uint8), bits=1)
    if image.mode == "P":
        palette = np.array(image.getpalette() or [0, 0, 0], np.uint8).reshape(-1, 3)
        return Stored(values=np.array(image), palette=palette)
    values = np.array(image if image.mode in _PLAIN_MODES else image.convert("RGB"))
    native = values.astype(values.dtype.newbyteorder("="), copy=False)
    return Stored(values=native, alpha=image.mode in ("LA", "RGBA"))
