"""A picture that a decoder would patch up is named and left out, while a camera's harmless quirks are not damage."""

import io
import struct
import subprocess
import sys
import zlib

import cv2
import numpy as np
import pytest
import tifffile
from PIL import Image

import flawlens
from flawlens import InputError
from flawlens.imaging import decoding
from flawlens.imaging.image_set import ImageSet
from flawlens.imaging.mask_files import read_mask
from flawlens.notes import Account

RGB = np.random.default_rng(0).integers(0, 256, (64, 96, 3), dtype=np.uint8)
GREY = RGB[..., 0]
LARGE = np.tile(GREY, (4, 4))


def saved(kind, pixels=RGB, **how):
    file = io.BytesIO()
    Image.fromarray(pixels).save(file, kind, **how)
    return file.getvalue()


def chunk(kind, content):
    return struct.pack(">I", len(content)) + kind + content + struct.pack(">I", zlib.crc32(kind + content))


def png(width, height, compressed, *, colour_type=0, interlace=0, before=b""):
    header = chunk(b"IHDR", struct.pack(">IIBBBBB", width, height, 8, colour_type, 0, 0, interlace))
    return b"\x89PNG\r\n\x1a\n" + header + before + chunk(b"IDAT", compressed) + chunk(b"IEND", b"")


def rows(pixels):
    return b"".join(b"\0" + row.tobytes() for row in pixels if row.size)


def overwritten(data, with_bytes):
    middle = len(data) // 2
    return data[:middle] + with_bytes + data[middle + len(with_bytes) :]


def holed(data):
    return data[: len(data) // 2] + data[len(data) // 2 + 600 :]


JPEG = saved("JPEG")
UNPACKED = zlib.compress(rows(GREY), level=0)
DAMAGED = {
    "hole.jpg": holed(JPEG),
    "hole after stray bytes.jpg": holed(JPEG[:20] + b"abc" + JPEG[20:]),
    "marker.jpg": overwritten(JPEG, b"\xff\xd3"),
    "repeated.jpg": JPEG[:2000] + JPEG[1000:],
    "cut and closed.jpg": JPEG[:2000] + b"\xff\xd9",
    "cut progressive.jpg": saved("JPEG", progressive=True)[:2000],
    "chunk sum.png": overwritten(png(96, 64, UNPACKED), b"ab"),
    "pixel sum.png": png(96, 64, overwritten(UNPACKED, b"ab")),
    "large, chunk sum.png": png(384, 256, zlib.compress(rows(LARGE)))[:-16] + bytes(4) + chunk(b"IEND", b""),
    "large, pixel sum.png": png(384, 256, overwritten(zlib.compress(rows(LARGE), level=0), b"ab")),
    "large, few rows.png": png(384, 256, zlib.compress(rows(LARGE[:250]))),
    "large, no such filter.png": png(384, 256, zlib.compress(b"\5" + rows(LARGE)[1:])),
    "large, cut.png": saved("PNG", LARGE)[:-40],
    "no palette.png": png(96, 64, UNPACKED, colour_type=3),
    "no such colours.png": png(96, 64, UNPACKED, colour_type=5),
    "no such marker.jpg": JPEG[:3] + b"\x20" + JPEG[4:],
    "few rows.png": png(96, 64, zlib.compress(rows(GREY[:50]))),
    "deflate.tif": overwritten(saved("TIFF", compression="tiff_adobe_deflate"), b"ab"),
    "lzw.tif": overwritten(saved("TIFF", compression="tiff_lzw"), b"\xff" * 40),
    "jpeg.tif": overwritten(saved("TIFF", compression="jpeg"), b"\xff\xd9"),
} | {f"cut.{kind}": saved(kind)[:-900] for kind in ("tiff", "bmp", "ppm", "webp", "gif", "avif")}
DAMAGED["cut.jp2"] = saved("JPEG2000")[:-900]


def test_each_is_named_and_left_out_on_threads_and_nothing_is_printed(tmp_path, capfd, caplog):
    for name, data in DAMAGED.items():
        (tmp_path / name).write_bytes(data)
        (tmp_path / f"{name} sound.png").write_bytes(saved("PNG"))
    account = Account()
    read = ImageSet.of(tmp_path, account, 4, None).visit(lambda *_: None, "")
    assert set(read) == {f"{name} sound.png" for name in DAMAGED}
    assert set(account.notes[0].items) == set(DAMAGED)
    assert not capfd.readouterr().err and not caplog.records


@pytest.mark.parametrize("name", ["chunk sum.png", "pixel sum.png", "deflate.tif", "hole.jpg"])
def test_a_damaged_mask_stops_the_run(name, tmp_path):
    (tmp_path / name).write_bytes(DAMAGED[name])
    with pytest.raises(InputError, match=f"{name}: damaged"):
        flawlens.measure({name: GREY}, tmp_path)


@pytest.mark.parametrize("fault", ["flawlens.imaging.formats.png._by_libpng", "flawlens.imaging.decoding._bgr"])
def test_a_fault_of_ours_does_not_pass_for_damage(fault, tmp_path, monkeypatch):
    (tmp_path / "a.png").write_bytes(saved("PNG"))
    monkeypatch.setattr(fault, None)
    with pytest.raises(TypeError):
        decoding.decode(tmp_path / "a.png")


def test_nor_does_a_library_that_lacks_a_function(tmp_path, monkeypatch):
    (tmp_path / "a.bmp").write_bytes(saved("BMP"))
    monkeypatch.delattr(cv2, "imdecode")
    with pytest.raises(AttributeError):
        decoding.decode(tmp_path / "a.bmp")


SCAN = JPEG.index(b"\xff\xda")
QUIRKS = {
    "padding before the end": JPEG[:-2] + bytes(40) + JPEG[-2:],
    "bytes after the end": JPEG + b"camera 7" * 9,
    "no end": JPEG[:-2],
    "stray bytes in the header": JPEG[:20] + b"abc" + JPEG[20:],
    "an unknown JFIF version": JPEG[:11] + b"\x02" + JPEG[12:],
    "zeros for the scan's range": JPEG[: SCAN + 11] + bytes(3) + JPEG[SCAN + 14 :],
    "EXIF that cannot be parsed": saved("JPEG", exif=b"Exif\0\0nonsense"),
    "a preview": saved("MPO", save_all=True, append_images=[Image.fromarray(RGB[::2])]),
}


@pytest.mark.parametrize("quirk", QUIRKS)
def test_a_jpeg_with_a_harmless_quirk_is_whole(quirk, tmp_path, capfd):
    (tmp_path / "a.jpg").write_bytes(QUIRKS[quirk])
    decoded = decoding.decode(tmp_path / "a.jpg")
    np.testing.assert_array_equal(decoded.pixels, cv2.imdecode(np.frombuffer(JPEG, np.uint8), cv2.IMREAD_COLOR))
    assert not decoded.more_frames and not capfd.readouterr().err


def test_a_png_that_libpng_only_remarks_on_is_whole(tmp_path, capfd, caplog):
    passes = [(0, 0, 8, 8), (0, 4, 8, 8), (4, 0, 8, 4), (0, 2, 4, 4), (2, 0, 4, 2), (0, 1, 2, 2), (1, 0, 2, 1)]
    interlaced = b"".join(rows(GREY[top::down, left::across]) for top, left, down, across in passes)
    profile = chunk(b"iCCP", b"odd\0\0" + zlib.compress(b"short"))
    (tmp_path / "a.png").write_bytes(png(96, 64, zlib.compress(interlaced), interlace=1, before=profile))
    np.testing.assert_array_equal(read_mask(tmp_path / "a.png")[0], GREY)
    assert not capfd.readouterr().err and not caplog.records


@pytest.mark.skipif(sys.platform != "linux", reason="it caps the memory")
def test_a_small_file_that_claims_a_huge_picture_is_refused_within_1_gb(tmp_path):
    side = 30_000
    frame = JPEG.index(b"\xff\xc0") + 5
    (tmp_path / "a.jpg").write_bytes(JPEG[:frame] + struct.pack(">HH", side, side) + JPEG[frame + 4 :])
    (tmp_path / "a.png").write_bytes(png(side, side, UNPACKED, colour_type=2))
    (tmp_path / "a.bmp").write_bytes(saved("BMP")[:18] + struct.pack("<ii", side, side) + saved("BMP")[26:])
    (tmp_path / "a.gif").write_bytes(saved("GIF")[:6] + struct.pack("<HH", side, side) + saved("GIF")[10:])
    for compression in ("none", "zstd"):
        tifffile.imwrite(tmp_path / f"{compression}.tif", RGB, compression=compression)
        with tifffile.TiffFile(tmp_path / f"{compression}.tif", mode="r+") as tiff:
            for tag in ("ImageWidth", "ImageLength", "RowsPerStrip"):
                tiff.pages[0].tags[tag].overwrite(side)
    code = """
import pathlib, resource, sys
from flawlens import InputError
from flawlens.imaging import decoding
resource.setrlimit(resource.RLIMIT_DATA, (2**30, 2**30))
for path in pathlib.Path(sys.argv[1]).iterdir():
    try:
        decoding.read(path)
    except InputError as error:
        print(error)
"""
    said = subprocess.check_output([sys.executable, "-c", code, tmp_path], text=True)
    assert all(f"{path}: " in said for path in tmp_path.iterdir())
