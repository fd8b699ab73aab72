"""Wherever the orientation is stored, the header and the pixels are those that viewers show."""

import struct

import cv2
import numpy as np
import pytest
from PIL import Image, ImageOps, PngImagePlugin

from flawlens.imaging import decoding, headers, videos
from flawlens.imaging.mask_files import read_mask

STORED = np.kron(np.arange(20, 260, 40, dtype=np.uint8).reshape(2, 3), np.ones((16, 16), np.uint8))


def exif(orientation):
    tags = Image.Exif()
    tags[0x0112] = orientation
    return tags


def viewed(orientation):
    image = Image.fromarray(STORED)
    image.info["exif"] = exif(orientation).tobytes()
    return np.asarray(ImageOps.exif_transpose(image))


def assert_close(pixels, expected):
    np.testing.assert_allclose(pixels if pixels.ndim == 2 else pixels[..., 1], expected.astype(int), atol=12)


def assert_shown(path, orientation):
    expected = viewed(orientation)
    assert headers.header(path) == (*expected.shape[::-1], orientation)
    assert_close(decoding.read(path)[0], expected)
    assert_close(read_mask(path)[0], expected)
    assert_close(decoding.read(path, undo=orientation)[0], STORED)


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize("kind", ["L.jpg", "L.png", "L.webp", "L.tif", "CMYK.tif", "L.avif"])
def test_in_exif(kind, orientation, tmp_path):
    mode = kind.split(".")[0]
    Image.fromarray(STORED).convert(mode).save(tmp_path / kind, exif=exif(orientation))
    assert_shown(tmp_path / kind, orientation)


@pytest.mark.parametrize("text", ['tiff:Orientation="6"', "><tiff:Orientation>6</tiff:Orientation"])
@pytest.mark.parametrize("suffix", ["jpg", "png", "webp", "tif"])
def test_xmp_alone_turns_nothing(suffix, text, tmp_path):
    packet = f"<x:xmpmeta><rdf:Description {text}></rdf:Description></x:xmpmeta>"
    chunks = PngImagePlugin.PngInfo()
    chunks.add_itxt("XML:com.adobe.xmp", packet)
    path = tmp_path / f"a.{suffix}"
    Image.fromarray(STORED).save(path, xmp=packet.encode(), pnginfo=chunks, tiffinfo={700: packet.encode()})
    assert_shown(path, 1)


def test_after_the_pixels_of_a_png(tmp_path):
    Image.fromarray(STORED).save(path := tmp_path / "a.png", exif=exif(8))
    data = path.read_bytes()
    tags, pixels, end = (data.index(kind) - 4 for kind in (b"eXIf", b"IDAT", b"IEND"))
    path.write_bytes(data[:tags] + data[pixels:end] + data[tags:pixels] + data[end:])
    assert_shown(path, 8)


@pytest.mark.parametrize(
    ("matrix", "orientation"),
    [
        ((1, 0, 0, 1), 1),
        ((-1, 0, 0, 1), 2),
        ((-1, 0, 0, -1), 3),
        ((0, 1, 1, 0), 5),
        ((0, 1, -1, 0), 6),
        ((0, -1, 1, 0), 8),
    ],
)
def test_in_a_videos_track(matrix, orientation, tmp_path):
    path = tmp_path / "a.mp4"
    writer = cv2.VideoWriter(str(path), cv2.VideoWriter.fourcc(*"mp4v"), 10, STORED.shape[::-1])
    writer.write(np.dstack([STORED] * 3))
    writer.release()
    data = bytearray(path.read_bytes())
    struct.pack_into(">2i4x2i", data, data.index(b"tkhd") + 44, *(value << 16 for value in matrix))
    path.write_bytes(data)
    ((_, frame),) = videos.frames(videos.video(path))
    assert_close(frame, viewed(orientation))
    if orientation in (3, 6, 8):  # FFmpeg is the reference for turns
        assert_close(cv2.VideoCapture(str(path)).read()[1], viewed(orientation))
