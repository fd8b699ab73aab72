"""A module per format of picture, chosen by a file's first bytes and loaded when the first such file is met."""

from typing import BinaryIO, Protocol

from flawlens.imaging.formats.stored import Layout, Stored

_JPEG = b"\xff\xd8\xff"
_PNG = b"\x89PNG"
_TIFF = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")  # each byte order, classic and BigTIFF


class Format(Protocol):
    """Both raise `DamageError` for a file that is damaged, and neither prints."""

    def describe(self, file: BinaryIO) -> Layout: ...

    def decode(self, file: BinaryIO) -> Stored: ...


def of(file: BinaryIO) -> Format:
    start = _start(file)
    if start.startswith(_JPEG):
        from flawlens.imaging.formats import jpeg

        return jpeg
    if start == _PNG:
        from flawlens.imaging.formats import png

        return png
    if start in _TIFF:
        from flawlens.imaging.formats import tiff

        return tiff
    from flawlens.imaging.formats import others

    return others


def is_tiff(file: BinaryIO) -> bool:
    return _start(file) in _TIFF


def _start(file: BinaryIO) -> bytes:
    file.seek(0)
    start = file.read(4)
    file.seek(0)
    return start
