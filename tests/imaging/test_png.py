"""Large PNGs, whose rows are ours to unpack, against libpng."""

import io
import struct
import zlib

import imagecodecs
import numpy as np
import pytest
from PIL import Image

from flawlens.imaging import headers
from flawlens.imaging.formats import png
from tests.imaging.test_damage import chunk

WIDTH, HEIGHT = 301, 250


def written(filtered, bits, colour_type, chunk_length, after=b""):
    header = chunk(b"IHDR", struct.pack(">IIBBBBB", WIDTH, HEIGHT, bits, colour_type, 0, 0, 0))
    data = zlib.compress(filtered.tobytes(), 1)
    pieces = [chunk(b"IDAT", data[at : at + chunk_length]) for at in range(0, len(data), chunk_length)]
    return b"".join([b"\x89PNG\r\n\x1a\n", header, *pieces, after, chunk(b"IEND", b"")])


@pytest.mark.parametrize(
    ("bits", "colour_type", "samples"),
    [
        (1, 0, 1),
        (2, 0, 1),
        (4, 0, 1),
        *((bits, *kind) for bits in (8, 16) for kind in [(0, 1), (2, 3), (4, 2), (6, 4)]),
    ],
)
def test_every_filter_after_every_other_and_among_blank_rows(bits, colour_type, samples, monkeypatch):
    rng = np.random.default_rng(bits + samples)
    filtered = rng.integers(0, 256, (HEIGHT, 1 + (WIDTH * samples * bits + 7) // 8), dtype=np.uint8)
    filtered[rng.random(HEIGHT) < 0.3] &= 3  # near values, among which Paeth's filter meets ties
    filtered[rng.random(HEIGHT) < 0.5] = 0
    filtered[:, 0] = rng.integers(5, size=HEIGHT)
    data = written(filtered, bits, colour_type, 8192)
    monkeypatch.setattr(png, "_by_libpng", None)
    stored = png.decode(io.BytesIO(data))
    np.testing.assert_array_equal(stored.stretched(stored.values), imagecodecs.png_decode(data), strict=True)


@pytest.mark.parametrize("chunk_length", [7, 100, 8192, 10**6])
@pytest.mark.parametrize("comment_length", [0, 20_000])
def test_an_orientation_is_found_after_any_number_of_chunks_of_pixels(chunk_length, comment_length, tmp_path):
    filtered = np.random.default_rng(0).integers(0, 5, (HEIGHT, 1 + WIDTH), dtype=np.uint8)
    exif = Image.Exif()
    exif[0x0112] = 6
    after = chunk(b"eXIf", exif.tobytes()[6:]) + chunk(b"tEXt", b"Comment\0" + b"a" * comment_length)
    (tmp_path / "a.png").write_bytes(written(filtered, 8, 0, chunk_length, after))
    assert headers.header(tmp_path / "a.png") == (HEIGHT, WIDTH, 6)
