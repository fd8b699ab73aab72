"""Every picture in a folder is read, or named."""

import subprocess
import sys

import cv2
import numpy as np
import pytest
from PIL import Image

import flawlens
from flawlens import InputError
from flawlens.imaging import decoding
from flawlens.imaging.mask_files import read_mask
from tests.conftest import notes
from tests.imaging.test_tiff import gaps, visit

GREY = gaps(10)[0]
COLOURS = np.random.default_rng(0).integers(0, 65536, (20, 30, 3), dtype=np.uint16)


def test_every_suffix_is_read(tmp_path):
    names = [f"a.{suffix}" for suffix in ("JFIF", "jpe", "gif", "pnm", "dib", "avif", "tga", "j2k", "apng")]
    for name in names:
        Image.fromarray(GREY).save(tmp_path / name)
    Image.fromarray(GREY).save(tmp_path / "a png by content.jpg", "PNG")
    Image.fromarray(GREY > 99).save(tmp_path / "a.pbm")
    images, account = visit(tmp_path)
    assert len(images) == len(names) + 2 and not account.notes
    for pixels in images.values():
        np.testing.assert_array_equal(decoding.grey(pixels) > 99, GREY > 99)


@pytest.mark.parametrize("suffix", ["png", "ppm", "tif"])
def test_colours_of_16_bits_stay_whole(suffix, tmp_path):
    cv2.imwrite(str(path := tmp_path / f"a.{suffix}"), COLOURS)
    np.testing.assert_array_equal(decoding.decode(path).pixels, COLOURS, strict=True)
    cv2.imwrite(str(path := tmp_path / "grey.png"), COLOURS[..., 0])
    np.testing.assert_array_equal(read_mask(path)[0], COLOURS[..., 0], strict=True)


@pytest.mark.parametrize("bits", [2, 4, 8])
def test_a_palette_gives_its_numbers_or_its_colours(bits, tmp_path):
    numbers = (COLOURS[..., 0] % 3).astype(np.uint8)
    image = Image.fromarray(numbers)
    image.putpalette([0, 0, 0, 128, 0, 0, 0, 128, 0])
    image.save(tmp_path / "a.png", bits=bits, transparency=0)
    values, numbered, _ = read_mask(tmp_path / "a.png")
    assert numbered and (values == numbers).all()
    np.testing.assert_array_equal(decoding.read(tmp_path / "a.png")[0][..., ::-1], image.convert("RGB"))


def test_what_is_not_read_is_named(tmp_path):
    Image.fromarray(GREY).save(tmp_path / "a.jpg")
    for name in ("a.NEF", "b.dng", "c.heic", "d.mp4"):
        Image.fromarray(GREY).save(tmp_path / name, "TIFF")  # a raw file starts as a TIFF of its thumbnail
    images, account = visit(tmp_path)
    assert list(images) == ["a.jpg"]
    assert [note.items for note in account.notes] == [("a.NEF",), ("d.mp4",), ("b.dng", "c.heic")]
    result = flawlens.measure(tmp_path, [{"image": name, "label": "x", "box": [1, 1, 9, 9]} for name in "ac"])
    assert len(result.defects) == 1 and "b.dng and c.heic" in notes(result)
    (tmp_path / "a.jpg").unlink()
    for source in (tmp_path, tmp_path / "c.heic"):
        with pytest.raises(InputError, match="as PNG or TIFF"):
            visit(source)


@pytest.mark.parametrize("suffix", ["gif", "png", "webp", "avif"])
def test_an_animation_is_a_video_alone_and_named_in_a_folder(suffix, tmp_path):
    first, *rest = map(Image.fromarray, gaps(10, 12, 14))
    first.save(tmp_path / f"a.{suffix}", save_all=True, append_images=rest, lossless=True, duration=100)
    frames, _ = visit(tmp_path / f"a.{suffix}")
    assert [(decoding.grey(frame)[0] < 99).sum() for frame in frames.values()] == [10, 12, 14]
    _, account = visit(tmp_path)
    assert account.notes[0].warning and account.notes[0].items == (f"a.{suffix}",)
    with pytest.raises(InputError, match="animated"):
        read_mask(tmp_path / f"a.{suffix}")


@pytest.mark.slow
def test_the_commands_on_tables_load_no_decoder(tmp_path):
    code = """
import sys, flawlens, numpy as np, polars as pl
table = pl.DataFrame({"x": np.random.default_rng(0).normal(size=60), "failed": [0, 1] * 30})
flawlens.chart(table, column="x", out="chart")
flawlens.reason(table, target="failed", out="reason")
print(*{"cv2", "PIL", "tifffile"} & set(sys.modules))
"""
    assert not subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path, text=True).strip()
