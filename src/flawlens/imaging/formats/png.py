"""PNG, with both of its checksums: that of each chunk, and that of the compressed pixels."""

import os
import struct
import zlib
from collections.abc import Iterator
from io import BytesIO
from typing import BinaryIO, NamedTuple

import imagecodecs
import numpy as np

from flawlens.imaging import orientations
from flawlens.imaging.formats import complaints, png_rows
from flawlens.imaging.formats.stored import DamageError, Layout, Stored, parsing
from flawlens.runtime.arrays import Array

_SIGNATURE = b"\x89PNG\r\n\x1a\n"
_CHUNK_HEAD = struct.Struct(">I4s")  # its content's length, and its kind
_CHECKSUM_BYTES = 4
_LONGEST_CHUNK = 2**20  # that is handed to libpng, which has a limit
_IHDR = struct.Struct(">IIBBBBB")
_GREY = 0
_INDEXED = 3
_WITH_ALPHA = (4, 6)
_SAMPLES = {0: 1, 2: 3, 3: 1, 4: 2, 6: 4}  # by colour type
_BITS = {0: (1, 2, 4, 8, 16), 2: (8, 16), 3: (1, 2, 4, 8), 4: (8, 16), 6: (8, 16)}
_BEST_DEFLATE_RATIO = 1032
_FEW_VALUES = 2**16  # which libpng decodes too soon for a kernel to be worth loading


class _Ihdr(NamedTuple):
    width: int
    height: int
    bits: int
    colour_type: int
    compression: int
    filtering: int
    interlace: int

    @property
    def samples(self) -> int:
        return _SAMPLES[self.colour_type]

    @property
    def raw_bytes(self) -> int:
        return self.width * self.height * self.samples * self.bits // 8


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
    chunks = {chunk.kind: chunk for chunk in reversed(list(_chunks(file, leaping=True)))}  # the first of each kind
    ihdr = _ihdr(file)
    exif, animation = (chunks[kind].content(file) if kind in chunks else b"" for kind in (b"eXIf", b"acTL"))
    return Layout(
        width=ihdr.width,
        height=ihdr.height,
        orientation=orientations.of_exif(exif),
        several=int.from_bytes(animation[:4]) > 1,
        fewest_bytes=ihdr.raw_bytes // _BEST_DEFLATE_RATIO,
    )


def decode(file: BinaryIO) -> Stored:
    ihdr = _ihdr(file)
    palette, compressed = _palette_and_pixels(file, ihdr)
    values = _if_usual(ihdr, compressed)
    if values is None:
        values = _by_libpng(ihdr, compressed)
    bits = ihdr.bits if ihdr.bits < 8 else None
    return Stored(values=values, palette=palette, bits=bits, alpha=ihdr.colour_type in _WITH_ALPHA)


def _palette_and_pixels(file: BinaryIO, ihdr: _Ihdr) -> tuple[Array | None, bytearray]:
    file.seek(0)
    file = BytesIO(file.read())  # the pixels may lie in thousands of chunks, which are found sooner here
    chunks = list(_chunks(file))
    compressed = bytearray()
    for chunk in chunks:
        if chunk.kind == b"IDAT":
            compressed += chunk.content(file)
    if ihdr.colour_type != _INDEXED:
        return None, compressed
    colours = next((chunk.content(file) for chunk in chunks if chunk.kind == b"PLTE"), b"")
    if not colours or len(colours) % 3:
        raise DamageError
    return np.frombuffer(colours, np.uint8).reshape(-1, 3), compressed


def _if_usual(ihdr: _Ihdr, compressed: bytearray) -> Array | None:
    if ihdr.width * ihdr.height * ihdr.samples <= _FEW_VALUES or ihdr.interlace or ihdr.filtering:
        return None
    return png_rows.values(compressed, (ihdr.height, ihdr.width, ihdr.samples), ihdr.bits)


def _by_libpng(ihdr: _Ihdr, compressed: bytearray) -> Array:
    """It gets the pixels alone, so it neither applies a palette nor objects to a colour profile."""
    header = _IHDR.pack(*(ihdr._replace(colour_type=_GREY) if ihdr.colour_type == _INDEXED else ihdr))
    pieces = (compressed[start : start + _LONGEST_CHUNK] for start in range(0, len(compressed), _LONGEST_CHUNK))
    chunks = _chunk(b"IHDR", header), *(_chunk(b"IDAT", piece) for piece in pieces), _chunk(b"IEND", b"")
    with parsing(), complaints.heard() as heard:
        values = imagecodecs.png_decode(b"".join((_SIGNATURE, *chunks)))
    if any("IDAT" in complaint for complaint in heard):  # libpng only warns of a wrong sum of the pixels
        raise DamageError
    return values >> (8 - ihdr.bits) if ihdr.bits < 8 else values  # it has stretched them to 0-255


def _chunks(file: BinaryIO, *, leaping: bool = False) -> Iterator[_Chunk]:
    """`leaping` passes over most chunks of pixels: they follow one another, and writers make them equally long."""
    chunk = _chunk_at(file, len(_SIGNATURE))
    while chunk:
        yield chunk
        if leaping and chunk.kind == b"IDAT":
            leaping = False
            step = chunk.end - chunk.start
            whole_steps = (file.seek(0, os.SEEK_END) - chunk.start) // step
            last = _chunk_at(file, chunk.start + max(whole_steps - 1, 0) * step)
            if last and (last.kind, last.length) == (chunk.kind, chunk.length):
                chunk = last
        chunk = _chunk_at(file, chunk.end)


def _chunk_at(file: BinaryIO, start: int) -> _Chunk | None:
    """None at the picture's end."""
    file.seek(start)
    head = file.read(_CHUNK_HEAD.size)
    if len(head) < _CHUNK_HEAD.size:
        return None
    length, kind = _CHUNK_HEAD.unpack(head)
    return _Chunk(kind, start, length) if kind.isalpha() and kind != b"IEND" else None


def _ihdr(file: BinaryIO) -> _Ihdr:
    chunk = _chunk_at(file, len(_SIGNATURE))
    if not chunk or chunk.length != _IHDR.size:
        raise DamageError
    ihdr = _Ihdr(*_IHDR.unpack(chunk.content(file)))
    if ihdr.bits not in _BITS.get(ihdr.colour_type, ()):
        raise DamageError
    return ihdr


def _chunk(kind: bytes, content: bytes | bytearray) -> bytes:
    return _CHUNK_HEAD.pack(len(content), kind) + content + _checksum(kind, content)


def _checksum(kind: bytes, content: bytes | bytearray) -> bytes:
    return imagecodecs.deflate_crc32(content, zlib.crc32(kind)).to_bytes(_CHECKSUM_BYTES)
