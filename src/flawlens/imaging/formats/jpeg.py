"""JPEG. It has no checksum, so damage shows only where the decoder complains."""

import re
from io import BytesIO
from typing import BinaryIO

import simplejpeg

from flawlens.imaging.formats import pillow
from flawlens.imaging.formats.stored import DamageError, Layout, Stored
from flawlens.runtime.arrays import Array

_START = b"\xff\xd8"
_END = b"\xff\xd9"
_SEGMENT = re.compile(rb"\xff([\xc0-\xfe])(..)", re.DOTALL)  # its marker, and its length
_SCAN = 0xDA
_JFIF = 0xE0
_SEQUENTIAL = (0xC0, 0xC1)
_USUAL_JFIF = b"\xff\xe0\x00\x10JFIF\x00\x01\x01\x00\x00\x01\x00\x01\x00\x00"
_ALL_COEFFICIENTS = b"\x00\x3f\x00"  # the end of a sequential scan's header
_SPARE_BYTES = re.compile(r"(\d+) extraneous bytes before marker 0x(\w\w)")  # libjpeg gives no code, only this
_PIXELS_PER_BYTE = 512  # at most, since each block of 8 x 8 takes a bit


def describe(file: BinaryIO) -> Layout:
    """The further pictures that phones put in a JPEG are previews and depth maps, and no frames."""
    image = pillow.opened(file, "JPEG")
    return Layout(
        width=image.width,
        height=image.height,
        orientation=pillow.orientation(image),
        fewest_bytes=image.width * image.height // _PIXELS_PER_BYTE,
    )


def decode(file: BinaryIO) -> Stored:
    file.seek(0)
    data = file.read()
    try:
        return Stored(values=_pixels(data, strict=True))
    except ValueError:
        tidy = _tidied(data)
    if not _is_usual(tidy):
        return pillow.stored(pillow.opened(BytesIO(data), "JPEG"))
    require_sound(data)
    return Stored(values=_pixels(tidy, strict=False))


def require_sound(data: bytes) -> None:
    """Cameras bend the standard in harmless ways. Any other complaint means that pixels would be made up."""
    tidy = _tidied(data)
    if not _is_usual(tidy):
        return
    try:
        _pixels(tidy, strict=True)
    except ValueError as complaint:
        if not _is_about_padding(str(complaint), data):
            raise DamageError from complaint


def _pixels(data: bytes, *, strict: bool) -> Array:
    """Grey, or an RGB view of pixels that lie in memory as BGR, which is how they are wanted."""
    _, _, colours, _ = simplejpeg.decode_jpeg_header(data)
    grey = colours == "Gray"
    pixels: Array = simplejpeg.decode_jpeg(data, "GRAY" if grey else "BGR", strict=strict)
    return pixels[..., 0] if grey else pixels[..., ::-1]


def _is_usual(data: bytes) -> bool:
    """The strict decoder knows only the usual ways to sample colour."""
    try:
        simplejpeg.decode_jpeg_header(data, strict=False)
    except ValueError:
        return False
    return True


def _tidied(data: bytes) -> bytes:
    """Without the quirks of its header, and with an end: the decoder reports only the first thing that it meets."""
    parts = [_START]
    sequential = False
    place = len(_START)
    while found := _SEGMENT.search(data, place):  # stray bytes between segments are left behind
        marker = found[1][0]
        place = found.start(2) + int.from_bytes(found[2])
        segment = data[found.start() : place]
        sequential = sequential or marker in _SEQUENTIAL
        if marker == _SCAN:
            header = segment[: -len(_ALL_COEFFICIENTS)] + _ALL_COEFFICIENTS if sequential else segment
            return b"".join((*parts, header, data[place:], _END))
        parts.append(_USUAL_JFIF if marker == _JFIF and b"JFIF\0" in segment else segment)
    raise DamageError


def _is_about_padding(complaint: str, data: bytes) -> bool:
    """Bytes are left over where a camera fills up a block, but also where damage has put the decoder out of step."""
    spare = _SPARE_BYTES.search(complaint)
    if not spare or _END not in data[data.rfind(bytes((0xFF, _SCAN))) :]:
        return False
    count = int(spare[1])
    marker = bytes.fromhex("ff" + spare[2])
    fills = (data[found.start() - count : found.start()] for found in re.finditer(re.escape(marker), data))
    return any(set(fill) <= {0x00, 0xFF} for fill in fills)
