"""BMP, PNM, WebP, JPEG 2000, AVIF, GIF and the like."""

import os
from typing import BinaryIO

import cv2
import numpy as np
from PIL import Image

from flawlens.imaging import orientations
from flawlens.imaging.formats import pillow
from flawlens.imaging.formats.stored import DamageError, Layout, Stored, parsing

_FORMATS = ("BMP", "DIB", "GIF", "PPM", "WEBP", "JPEG2000", "AVIF", "PCX", "TGA")
#: OpenCV is quicker with these, and keeps colours of 16 bits. It knows nothing of a palette's numbers.
_OPENCV_FORMATS = ("BMP", "PPM", "WEBP", "JPEG2000")
_OPENCV_MODES = ("L", "I", "I;16", "RGB")
_AS_STORED = cv2.IMREAD_ANYCOLOR | cv2.IMREAD_ANYDEPTH | cv2.IMREAD_IGNORE_ORIENTATION

if "OPENCV_LOG_LEVEL" not in os.environ:  # it would print a line for each damaged file
    cv2.utils.logging.setLogLevel(cv2.utils.logging.LOG_LEVEL_SILENT)


def describe(file: BinaryIO) -> Layout:
    image = pillow.opened(file, *_FORMATS)
    return Layout(
        width=image.width,
        height=image.height,
        orientation=orientations.of_exif(image.info.get("exif", b"")),
        several=_is_animated(image),
    )


def decode(file: BinaryIO) -> Stored:
    image = pillow.opened(file, *_FORMATS)
    if image.format not in _OPENCV_FORMATS or image.mode not in _OPENCV_MODES or _is_animated(image):
        return pillow.stored(image)
    file.seek(0)
    with parsing():
        pixels = cv2.imdecode(np.frombuffer(file.read(), np.uint8), _AS_STORED)
    if pixels is None:
        raise DamageError
    return Stored(values=pixels[..., ::-1] if pixels.ndim == 3 else pixels)


def _is_animated(image: Image.Image) -> bool:
    with parsing():  # a GIF tells only by looking for its second frame
        return getattr(image, "is_animated", False)
