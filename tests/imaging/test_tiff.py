"""TIFF as cameras write it."""

import cv2
import numpy as np
import pytest
import tifffile
from PIL import Image

import flawlens
from flawlens import InputError
from flawlens.imaging import decoding, headers
from flawlens.imaging.image_set import ImageSet
from flawlens.imaging.mask_files import read_mask
from flawlens.notes import Account
from tests.conftest import notes

RGB = np.random.default_rng(0).integers(0, 256, (40, 56, 3), dtype=np.uint8)
GREY = RGB[..., 0]
DEEP = GREY.astype(np.uint16) * 16
SMOOTH = cv2.resize(RGB[:2, :2], (56, 40), interpolation=cv2.INTER_LINEAR)
PALETTE = np.random.default_rng(1).integers(0, 256, (256, 3), dtype=np.uint8)


def shown(path):
    pixels = decoding.decode(path).pixels
    assert headers.header(path)[:2] == pixels.shape[1::-1]
    return pixels if pixels.ndim == 2 else pixels[..., ::-1]


def visit(source):
    account = Account()
    return ImageSet.of(source, account, 2, None).visit(lambda _, pixels: pixels, ""), account


def gaps(*widths):
    frames = np.full((len(widths), 60, 100), 200, np.uint8)
    for frame, width in zip(frames, widths, strict=True):
        frame[:, 40 : 40 + width] = 30
    return frames


KINDS = {
    "planar": (np.moveaxis(RGB, 2, 0), {"photometric": "rgb", "planarconfig": "separate"}, RGB),
    "deep planes": (
        np.stack([DEEP] * 3),
        {"photometric": "rgb", "planarconfig": "separate"},
        np.dstack([DEEP] * 3),
    ),
    "white is zero": (255 - GREY, {"photometric": "miniswhite"}, GREY),
    "white is zero, 16 bits": (65535 - DEEP, {"photometric": "miniswhite"}, DEEP),
    "white is zero, 1 bit": (GREY < 99, {"photometric": "miniswhite"}, (GREY >= 99) * 255),
    "1 bit": (GREY < 99, {"photometric": "minisblack"}, (GREY < 99) * 255),
    "big-endian": (DEEP, {"byteorder": ">"}, DEEP),
    "tiles": (RGB, {"tile": (16, 32), "compression": "lzw"}, RGB),
    "BigTIFF": (GREY, {"bigtiff": True}, GREY),
    "predictor": (DEEP, {"compression": "zlib", "predictor": True}, DEEP),
    "alpha": (np.dstack([RGB, GREY]), {"extrasamples": ["unassalpha"]}, RGB),
    "grey and alpha": (RGB[..., :2], {"photometric": "minisblack", "extrasamples": ["unassalpha"]}, GREY),
    "extra samples": (np.dstack([RGB, RGB]), {"photometric": "rgb", "planarconfig": "contig"}, RGB),
    "palette": (GREY, {"colormap": PALETTE.T.astype(np.uint16) * 257}, PALETTE[GREY]),
} | {name: (RGB, {"compression": name}, RGB) for name in ("lzw", "packbits", "zlib", "zstd", "lzma", "png")}


@pytest.mark.parametrize("kind", KINDS)
def test_each_kind_gives_the_picture(kind, tmp_path):
    stored, how, expected = KINDS[kind]
    tifffile.imwrite(tmp_path / "a.tif", stored, **how)
    np.testing.assert_array_equal(shown(tmp_path / "a.tif"), expected)


def test_packed_12_bits(tmp_path):
    bits = np.unpackbits(DEEP.astype(">u2").view(np.uint8).reshape(-1, 2), axis=1)[:, 4:]
    tifffile.imwrite(tmp_path / "a.tif", np.packbits(bits).reshape(40, -1), metadata=None)
    with tifffile.TiffFile(tmp_path / "a.tif", mode="r+") as tiff:
        tiff.pages[0].tags["BitsPerSample"].overwrite(12)
        tiff.pages[0].tags["ImageWidth"].overwrite(56)
    np.testing.assert_array_equal(shown(tmp_path / "a.tif"), DEEP)


@pytest.mark.parametrize(
    ("mode", "compression"),
    [
        ("1", "group3"),
        ("1", "group4"),
        ("1", "tiff_ccitt"),
        ("L", "jpeg"),
        ("RGB", "jpeg"),
        ("YCbCr", "jpeg"),
        ("YCbCr", "tiff_lzw"),
        ("CMYK", "raw"),
        ("CMYK", "jpeg"),
        ("P", "tiff_lzw"),
    ],
)
def test_what_libtiff_writes(mode, compression, tmp_path):
    image = Image.fromarray(SMOOTH).convert(mode)
    image.save(tmp_path / "a.tif", compression=compression, **({"quality": 95} if compression == "jpeg" else {}))
    expected = np.asarray(image.convert("L" if mode in "1L" else "RGB"), dtype=int)
    assert np.abs(shown(tmp_path / "a.tif") - expected).mean() < 2


def test_a_stack_is_frames_alone_and_inside_a_folder(tmp_path):
    tifffile.imwrite(tmp_path / "stack.tif", gaps(10, 12, 14), photometric="minisblack")
    result = flawlens.gauge(tmp_path / "stack.tif", box="25,10,50,40")
    assert result.measurements["image"].to_list() == ["frame_000000", "frame_000001", "frame_000002"]
    assert result.measurements["value"].to_list() == pytest.approx([10, 12, 14], abs=0.1)
    cv2.imwrite(str(tmp_path / "z.png"), gaps(16)[0])
    result = flawlens.gauge(tmp_path, box="25,10,50,40")
    assert result.measurements["image"][2] == "stack_frame_000002.tif"
    assert result.measurements["value"].to_list() == pytest.approx([10, 12, 14, 16], abs=0.1)


def test_prepare_writes_every_page(tmp_path):
    (tmp_path / "in").mkdir()
    tifffile.imwrite(tmp_path / "in/stack.tif", gaps(10, 12), photometric="minisblack")
    assert flawlens.prepare(tmp_path / "in", steps="grey", out=tmp_path / "out").images == 2


def test_labels_lie_on_the_first_page_and_the_others_are_named(tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", gaps(10, 2), photometric="minisblack")
    result = flawlens.measure(tmp_path, [{"image": "a", "label": "x", "box": [40, 5, 10, 20]}])
    assert result.defects["brightness_mean"][0] == 30
    assert "only the first is used: a.tif" in notes(result)


@pytest.mark.parametrize("marked", [0, 1])
@pytest.mark.parametrize("order", [(1, 2, 4), (4, 1)])
def test_thumbnails_and_levels_are_no_pages(marked, order, tmp_path):
    with tifffile.TiffWriter(tmp_path / "a.tif") as tiff:
        for step in order:
            tiff.write(GREY[::step, ::step], subfiletype=marked if step > 1 else 0)
    images, account = visit(tmp_path)
    np.testing.assert_array_equal(images.pop("a.tif"), GREY)
    assert not images and not account.notes


def test_a_picture_below_its_thumbnail(tmp_path):
    with tifffile.TiffWriter(tmp_path / "a.tif") as tiff:
        tiff.write(GREY[::4, ::4], subfiletype=1, subifds=1)
        tiff.write(GREY)
    np.testing.assert_array_equal(shown(tmp_path / "a.tif"), GREY)


def test_a_stack_that_is_cut_short_names_its_loss(tmp_path, capfd):
    tifffile.imwrite(path := tmp_path / "a.tif", np.stack([GREY] * 5), compression="lzw", photometric="minisblack")
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    images, account = visit(path)
    assert list(images) == ["frame_000000", "frame_000001"]
    assert "cannot be decoded" in account.notes[0].text and "frame_000002" in account.notes[0].items
    assert not capfd.readouterr().err


@pytest.mark.parametrize("dtype", [np.uint16, np.float16, np.float32, np.float64])
def test_score_maps_keep_their_values(dtype, tmp_path):
    scores = (DEEP / 3).astype(dtype)
    tifffile.imwrite(tmp_path / "a.tif", scores)
    values = read_mask(tmp_path / "a.tif").values
    np.testing.assert_array_equal(values, scores, strict=True)


@pytest.mark.parametrize("planes", [None, "separate", "contig"])
def test_pages_and_bands_of_a_map_come_as_floats_with_channels_first(planes, tmp_path):
    channels = np.stack([GREY // step for step in range(1, 6)])
    stored = np.moveaxis(channels, 0, 2) if planes == "contig" else channels
    tifffile.imwrite(tmp_path / "a.tif", stored, photometric="minisblack", planarconfig=planes)
    np.testing.assert_array_equal(read_mask(tmp_path / "a.tif")[0], channels.astype(np.float32), strict=True)


def test_a_picture_of_floats_is_refused(tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", GREY / 255)
    with pytest.raises(InputError, match="its pixels are float64"):
        visit(tmp_path)
