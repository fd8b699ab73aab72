"""JPEG. It has no checksum, so damage shows only where the decoder complains."""

import re
import struct
from collections.abc import Iterator
from io import BytesIO
from typing import BinaryIO

import simplejpeg

from flawlens.imaging import orientations
from flawlens.imaging.formats.stored import DamageError, Layout, Stored, parsing
from flawlens.runtime.arrays import Array

_START = b"\xff\xd8"
_END = b"\xff\xd9"
_SCAN = 0xDA
_JFIF = 0xE0
_EXIF = 0xE1
_FIRST_MARKER = 0xC0
_LONE_MARKERS = frozenset({0x00, *range(0xD0, 0xDA), 0xFF})  # no segment follows these
_FRAMES = frozenset(range(0xC0, 0xD0)) - {0xC4, 0xC8, 0xCC}
_FRAME = struct.Struct(">BHH")  # its bits, height and width
_SEQUENTIAL = (0xC0, 0xC1)
_USUAL_JFIF = b"\xff\xe0\x00\x10JFIF\x00\x01\x01\x00\x00\x01\x00\x01\x00\x00"
_ALL_COEFFICIENTS = b"\x00\x3f\x00"  # the end of a sequential scan's header
_SPARE_BYTES = re.compile(r"(\d+) extraneous bytes before marker 0x(\w\w)")  # libjpeg gives no code, only this
_PIXELS_PER_BYTE = 512  # at most, since each block of 8 x 8 takes a bit


def describe(file: BinaryIO) -> Layout:
    """The further pictures that phones put in a JPEG are previews and depth maps, and no frames."""
    frame = exif = b""
    for marker, content in _segments(file):
        if marker in _FRAMES:
            frame = content
        elif marker == _EXIF and content.startswith(b"Exif\0\0"):
            exif = exif or content
    if len(frame) < _FRAME.size:
        raise DamageError
    bits, height, width = _FRAME.unpack_from(frame)
    if bits != 8:
        raise DamageError
    return Layout(
        width=width,
        height=height,
        orientation=orientations.of_exif(exif),
        fewest_bytes=width * height // _PIXELS_PER_BYTE,
    )


def _segments(file: BinaryIO) -> Iterator[tuple[int, bytes]]:
    """The marker and the content of each, up to the first scan's header. Stray bytes between them are left behind."""
    file.seek(len(_START))
    previous = b""
    while byte := file.read(1):
        if previous == b"\xff" and byte[0] not in _LONE_MARKERS:
            if byte[0] < _FIRST_MARKER:
                break
            length = int.from_bytes(file.read(2))
            yield byte[0], file.read(max(length - 2, 0))
            if byte[0] == _SCAN:
                return
        previous = byte
    raise DamageError


def decode(file: BinaryIO) -> Stored:
    file.seek(0)
    data = file.read()
    try:
        return Stored(values=_pixels(data, strict=True))
    except DamageError:
        tidy = _tidied(data)
    if not _is_usual(tidy):
        from flawlens.imaging.formats import pillow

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
    except DamageError as error:
        if not _is_about_padding(str(error.__cause__), data):
            raise


def _pixels(data: bytes, *, strict: bool) -> Array:
    """Grey, or an RGB view of pixels that lie in memory as BGR, which is how they are wanted."""
    with parsing():
        _, _, colours, _ = simplejpeg.decode_jpeg_header(data)
        grey = colours == "Gray"
        pixels: Array = simplejpeg.decode_jpeg(data, "GRAY" if grey else "BGR", strict=strict)
    return pixels[..., 0] if grey else pixels[..., ::-1]


def _is_usual(data: bytes) -> bool:
    """The strict decoder knows only the usual ways to sample colour."""
    try:
        with parsing():
            simplejpeg.decode_jpeg_header(data, strict=False)
    except DamageError:
        return False
    return True


def _tidied(data: bytes) -> bytes:
    """Without the quirks of its header, and with an end: the decoder reports only the first thing that it meets."""
    file = BytesIO(data)
    parts = [_START]
    sequential = False
    for marker, content in _segments(file):
        sequential = sequential or marker in _SEQUENTIAL
        segment = struct.pack(">BBH", 0xFF, marker, len(content) + 2) + content
        if marker == _SCAN and sequential:
            segment = segment[: -len(_ALL_COEFFICIENTS)] + _ALL_COEFFICIENTS
        parts.append(_USUAL_JFIF if marker == _JFIF and b"JFIF\0" in segment else segment)
    return b"".join((*parts, file.read(), _END))


def _is_about_padding(complaint: str, data: bytes) -> bool:
    """Bytes are left over where a camera fills up a block, but also where damage has put the decoder out of step."""
    spare = _SPARE_BYTES.search(complaint)
    if not spare or _END not in data[data.rfind(bytes((0xFF, _SCAN))) :]:
        return False
    count = int(spare[1])
    marker = bytes.fromhex("ff" + spare[2])
    fills = (data[found.start() - count : found.start()] for found in re.finditer(re.escape(marker), data))
    return any(set(fill) <= {0x00, 0xFF} for fill in fills)
