import struct
import zlib

import cv2
import numpy as np
import pytest
from PIL import Image, ImageOps
from polars.testing import assert_frame_equal

import flawlens
from flawlens import InputError
from flawlens.features.catalogue import FEATURES
from tests import writers
from tests.conftest import notes

GREY = np.random.default_rng(0).integers(0, 256, (60, 80), dtype=np.uint8)


def measure(folder, name="a", **options):
    return flawlens.measure(folder, [{"image": name, "label": "x", "box": [10, 5, 30, 20]}], **options)


def numbers(folder, name="a", **options):
    return measure(folder, name, **options).defects.select(*FEATURES)


@pytest.mark.parametrize(
    ("name", "mode"),
    [
        ("a.png", "RGB"),
        ("a.PNG", "RGBA"),
        ("a.png", "P"),
        ("a.png", "LA"),
        ("a.BMP", "L"),
        ("a.tif", "L"),
        ("a.webp", "RGB"),
        ("é [1] 缺陷.png", "L"),
    ],
)
def test_every_kind_of_file_gives_the_plain_files_numbers(name, mode, tmp_path):
    Image.fromarray(GREY).convert(mode).save(tmp_path / name, lossless=True)
    assert_frame_equal(numbers(tmp_path, name), numbers({"a": GREY}))


@pytest.mark.parametrize("bits", [10, 12, 16])
def test_deep_images_share_one_scale(bits, tmp_path):
    dim = GREY // 8
    for name, pixels in (("a.png", dim), ("b.tif", GREY)):
        cv2.imwrite(str(tmp_path / name), np.rint(pixels * ((2**bits - 1) / 255)).astype(np.uint16))
    assert_frame_equal(numbers(tmp_path), numbers({"a": dim}))
    assert f"--bits {bits}" in notes(measure(tmp_path))
    with pytest.raises(InputError, match=f"needs --bits {bits}"):
        measure(tmp_path, bits=bits - 1)


@pytest.mark.parametrize("suffix", ["jpg", "png", "tif"])
@pytest.mark.parametrize("orientation", [5, 6, 7, 8])
def test_labels_land_on_a_turned_image(suffix, orientation, tmp_path):
    stored = np.full((80, 60), 40, np.uint8)
    stored[40:64, 8:24] = 200
    exif = Image.Exif()
    exif[0x0112] = orientation
    Image.fromarray(stored).save(tmp_path / f"a.{suffix}", exif=exif)
    Image.fromarray(stored).save(tmp_path / ".viewed.png", exif=exif)
    shown = np.asarray(ImageOps.exif_transpose(Image.open(tmp_path / ".viewed.png")))

    def brightness(width, height, box):
        content = {
            "images": [{"id": 1, "file_name": "a", "width": width, "height": height}],
            "annotations": [{"image_id": 1, "category_id": 1, "bbox": box}],
        }
        return flawlens.measure(tmp_path, content).defects["brightness_mean"][0]

    assert brightness(80, 60, cv2.boundingRect(shown // 100)) == pytest.approx(200, abs=2)
    assert brightness(60, 80, [8, 40, 16, 24]) == pytest.approx(200, abs=2)
    with pytest.raises(InputError, match="made on a picture of 160 x 120"):
        brightness(160, 120, [16, 8, 24, 16])


@pytest.mark.parametrize("suffix", ["jpg", "png"])
@pytest.mark.parametrize("kept", [0, 20, 2000])
def test_a_truncated_image_is_named_and_left_out(suffix, kept, labels, images):
    Image.open(images / "part 0.png").save(path := images / f"whole.{suffix}")
    (images / "part 0.png").unlink()
    (images / f"part 0.{suffix}").write_bytes(path.read_bytes()[:kept])
    path.unlink()
    (images / "Thumbs.db").write_bytes(b"x")
    (images / "._part 1.png").write_bytes(b"x")
    found = writers.coco_content(writers.scored(labels | {"part 0.png": []}))
    result = flawlens.explain(images, writers.coco_content(labels), found)
    assert (result.counts["correct"], result.counts["missed"]) == (12, 0)
    assert result.to_dict()["average_precision"]["ap"] == 1
    assert [note.text for note in result.account.notes if note.warning] == [
        f"1 image that cannot be decoded, left out of every figure: part 0.{suffix}."
    ]


@pytest.mark.slow
def test_a_line_scan_image_of_200_megapixels_is_ordinary(tmp_path):
    pixels = np.zeros((100_000, 2048), np.uint8)
    pixels[5:25, 10:40] = 200
    cv2.imwrite(str(tmp_path / "a.png"), pixels)
    assert numbers(tmp_path)["contrast"][0] == 200


def test_an_image_past_the_limit_is_refused_from_its_header(tmp_path):
    def chunk(kind, content):
        return struct.pack(">I", len(content)) + kind + content + struct.pack(">I", zlib.crc32(kind + content))

    header = chunk(b"IHDR", struct.pack(">IIBBBBB", 60_000, 60_000, 8, 0, 0, 0, 0))
    (tmp_path / "a.png").write_bytes(b"\x89PNG\r\n\x1a\n" + header + chunk(b"IDAT", b""))
    with pytest.raises(InputError, match="60,000 x 60,000 pixels is past the limit"):
        measure(tmp_path)
