"""PNG, with both of its checksums: that of each chunk, and that of the compressed pixels."""

import struct
import zlib
from collections.abc import Iterator
from io import BytesIO
from typing import BinaryIO, NamedTuple

import imagecodecs
import numpy as np

from flawlens.imaging import orientations
from flawlens.imaging.formats import complaints, pillow
from flawlens.imaging.formats.stored import DamageError, Layout, Stored

_SIGNATURE = b"\x89PNG\r\n\x1a\n"
_CHUNK_HEAD = struct.Struct(">I4s")  # its content's length, and its kind
_CHECKSUM_BYTES = 4
_IHDR = struct.Struct(">IIBBBBB")
_GREY = 0
_INDEXED = 3
_WITH_ALPHA = (4, 6)
_SAMPLES = {0: 1, 2: 3, 3: 1, 4: 2, 6: 4}  # by colour type
_BEST_DEFLATE_RATIO = 1032


class _Ihdr(NamedTuple):
    width: int
    height: int
    bits: int
    colour_type: int
    compression: int
    filtering: int
    interlace: int


class _Chunk(NamedTuple):
    kind: bytes
    start: int
    length: int  #: of its content

    @property
    def end(self) -> int:
        return self.start + _CHUNK_HEAD.size + self.length + _CHECKSUM_BYTES

    def content(self, file: BinaryIO) -> bytes:
        file.seek(self.start + _CHUNK_HEAD.size)
        content = file.read(self.length)
        if file.read(_CHECKSUM_BYTES) != _checksum(self.kind, content):
            raise DamageError
        return content


def describe(file: BinaryIO) -> Layout:
    chunks = list(_chunks(file))
    ihdr = _ihdr(file, chunks)
    animations = [chunk.content(file) for chunk in chunks if chunk.kind == b"acTL"]
    raw_bytes = ihdr.width * ihdr.height * _SAMPLES[ihdr.colour_type] * ihdr.bits // 8
    return Layout(
        width=ihdr.width,
        height=ihdr.height,
        orientation=_orientation(file, chunks),
        several=any(int.from_bytes(control[:4]) > 1 for control in animations),
        fewest_bytes=raw_bytes // _BEST_DEFLATE_RATIO,
    )


def decode(file: BinaryIO) -> Stored:
    """The decoder gets the pixels alone, so it neither applies a palette nor objects to a colour profile."""
    file.seek(0)
    content = file.read()
    file = BytesIO(content)  # the pixels may lie in thousands of chunks, which are found sooner here
    chunks = list(_chunks(file))
    ihdr = _ihdr(file, chunks)
    data = [chunk for chunk in chunks if chunk.kind == b"IDAT"]
    palette = None
    if ihdr.colour_type == _INDEXED:
        colours = next(chunk for chunk in chunks if chunk.kind == b"PLTE").content(file)
        palette = np.frombuffer(colours, np.uint8).reshape(-1, 3)
        ihdr = ihdr._replace(colour_type=_GREY)
    bare = _png(ihdr, memoryview(content)[data[0].start : data[-1].end])
    del content, file  # a line scan's file is nearly as large as its pixels
    with complaints.heard() as heard:
        values = imagecodecs.png_decode(bare)
    if any("IDAT" in complaint for complaint in heard):  # libpng only warns of a wrong sum of the pixels
        raise DamageError
    if ihdr.bits < 8:  # the decoder has stretched them to 0-255
        return Stored(values=values >> (8 - ihdr.bits), palette=palette, bits=ihdr.bits)
    return Stored(values=values, palette=palette, alpha=ihdr.colour_type in _WITH_ALPHA)


def _chunks(file: BinaryIO) -> Iterator[_Chunk]:
    start = len(_SIGNATURE)
    while True:
        file.seek(start)
        head = file.read(_CHUNK_HEAD.size)
        if len(head) < _CHUNK_HEAD.size:
            return
        length, kind = _CHUNK_HEAD.unpack(head)
        if kind == b"IEND" or not kind.isalpha():
            return
        chunk = _Chunk(kind, start, length)
        yield chunk
        start = chunk.end


def _ihdr(file: BinaryIO, chunks: list[_Chunk]) -> _Ihdr:
    return _Ihdr(*_IHDR.unpack(chunks[0].content(file)))


def _orientation(file: BinaryIO, chunks: list[_Chunk]) -> int:
    exif = next((chunk for chunk in chunks if chunk.kind == b"eXIf"), None)
    return pillow.exif_orientation(exif.content(file)) if exif else orientations.UPRIGHT


def _png(ihdr: _Ihdr, chunks: memoryview) -> bytes:
    return b"".join((_SIGNATURE, _chunk(b"IHDR", _IHDR.pack(*ihdr)), chunks, _chunk(b"IEND", b"")))


def _chunk(kind: bytes, content: bytes) -> bytes:
    return _CHUNK_HEAD.pack(len(content), kind) + content + _checksum(kind, content)


def _checksum(kind: bytes, content: bytes) -> bytes:
    return zlib.crc32(kind + content).to_bytes(_CHECKSUM_BYTES)
