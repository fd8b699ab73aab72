"""What a picture's file states before its pixels: its size and orientation."""

from collections.abc import Iterator
from contextlib import contextmanager
from io import BytesIO
from pathlib import Path
from typing import NamedTuple

from PIL import Image

from flawlens.errors import InputError
from flawlens.runtime.arrays import Array

MOST_PIXELS = 1_000_000_000

_EXIF_ORIENTATION = 0x0112


class UnreadableImageError(InputError):
    """A file that is not a whole picture."""


class Header(NamedTuple):
    """An image's size as viewers show it, and the EXIF orientation that turns it so (1 is none)."""

    width: int
    height: int
    orientation: int


@contextmanager
def opened(path: Path | BytesIO) -> Iterator[Image.Image]:
    Image.MAX_IMAGE_PIXELS = None  # the limit below is ours to state
    try:
        with Image.open(path) as image:
            if image.width * image.height > MOST_PIXELS:
                size = f"{image.width:,} x {image.height:,}"
                raise InputError(f"{path}: {size} pixels is past the limit of 1,000 megapixels. Cut it into tiles.")
            yield image
    except InputError:
        raise
    except PermissionError as error:
        raise InputError(f"{path}: {error.strerror}.") from error
    except (OSError, SyntaxError, ValueError) as error:
        if not isinstance(path, Path):
            raise ValueError("a mask inside it is not a whole picture") from error
        raise UnreadableImageError(f"{path}: not a whole picture in a known format.") from error


def header(path: Path | Array) -> Header:
    """The size of an image, without decoding it."""
    if not isinstance(path, Path):
        return Header(path.shape[1], path.shape[0], 1)
    with opened(path) as image:
        # Pillow decodes a whole PNG to look for EXIF data that its header does not hold.
        exif = image.getexif() if image.format != "PNG" or "exif" in image.info else {}
        orientation = exif.get(_EXIF_ORIENTATION, 1)
        orientation = orientation if orientation in range(1, 9) else 1
        turned = orientation > 4 and image.format != "TIFF"  # Pillow reports a TIFF's size already turned
        return Header(*(image.size[::-1] if turned else image.size), orientation)
