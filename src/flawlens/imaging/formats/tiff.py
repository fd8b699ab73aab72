"""TIFF as cameras write it. A page is known by the place of its directory in the file."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from typing import BinaryIO

import numpy as np
from PIL import Image
from tifffile import COMPRESSION, EXTRASAMPLE, PHOTOMETRIC, TiffFile, TiffPage

from flawlens.imaging import orientations
from flawlens.imaging.formats import complaints, jpeg, pillow
from flawlens.imaging.formats.stored import DamageError, Layout, Stored, parsing
from flawlens.runtime.arrays import Array

_GREYS = (PHOTOMETRIC.MINISWHITE, PHOTOMETRIC.MINISBLACK, PHOTOMETRIC.CFA)
_MODES: dict[int, str] = {PHOTOMETRIC.SEPARATED: "CMYK", PHOTOMETRIC.YCBCR: "YCbCr"}  # as Pillow calls them
_ALPHAS = (EXTRASAMPLE.ASSOCALPHA, EXTRASAMPLE.UNASSALPHA)
_JPEGS = (COMPRESSION.JPEG, COMPRESSION.OJPEG)
_JPEG_MARKER_BYTES = 2
_SHAPE_SLACK = 1.5  # pixels by which the side of a reduced copy may be rounded


def pages(file: BinaryIO) -> list[int]:
    """The places of the pages, without thumbnails and the levels of a pyramid."""
    with _opened(file) as tiff:
        return _page_places(tiff)


def describe(file: BinaryIO, place: int | None = None) -> Layout:
    """Of the page at `place`, or else of the first."""
    with _opened(file) as tiff:
        places = _page_places(tiff) if place is None else [place]
        page = _page(tiff, places[0])
        raw_bytes = page.size * page.bitspersample // 8
        return Layout(
            width=page.imagewidth,
            height=page.imagelength,
            orientation=_orientation(page),
            several=len(places) > 1,
            bands=page.samplesperpixel * page.imagedepth,
            fewest_bytes=raw_bytes // 4 if page.compression == COMPRESSION.NONE else 0,  # colour may be subsampled
        )


def decode(file: BinaryIO, place: int | None = None) -> Stored:
    with _opened(file) as tiff:
        page = _page(tiff, _page_places(tiff)[0] if place is None else place)
        _require_whole(tiff, page)
        if page.photometric in _GREYS:
            return _with_samples(page, colours=1)
        if page.photometric == PHOTOMETRIC.PALETTE:
            return Stored(values=_values(page)[..., 0], palette=_palette(page))
        if page.photometric == PHOTOMETRIC.RGB or _decodes_to_rgb(page):
            return _with_samples(page, colours=3)
        if page.photometric in _MODES and page.bitspersample == 8 and not _is_subsampled(page):
            mode = _MODES[page.photometric]
            samples = _values(page)[..., : Image.getmodebands(mode)]
            return pillow.stored(Image.frombytes(mode, (page.imagewidth, page.imagelength), samples.tobytes()))
        return _converted(file, tiff, page)


@contextmanager
def _opened(file: BinaryIO) -> Iterator[TiffFile]:
    """Its complaints are mostly about makers' own tags. Damage to the pixels is checked for here instead."""
    file.seek(0)
    with parsing(), complaints.heard(), TiffFile(file, name="picture.tif") as tiff:
        yield tiff


def _page(tiff: TiffFile, place: int) -> TiffPage:
    if place == tiff.pages.first.offset:
        return tiff.pages.first
    tiff.filehandle.seek(place)
    return TiffPage(tiff, index=1)


def _page_places(tiff: TiffFile) -> list[int]:
    directories = [page.aspage() for page in tiff.pages]
    found = [page for page in directories if not page.is_reduced and not page.is_mask]
    if not found or _is_thumbnail_before_its_picture(directories[0]):
        inner = [page.aspage() for page in directories[0].pages or ()]
        found = [max(directories + inner, key=_area)]
    largest = max(found, key=_area)
    places = [page.offset for page in found if not _is_reduced_copy(page, largest)]
    return places + _lost_pages(tiff, len(directories))


def _is_thumbnail_before_its_picture(first: TiffPage) -> bool:
    """TIFF/EP puts the picture in a directory below that of its thumbnail."""
    return first.is_reduced and bool(first.subifds)


def _area(page: TiffPage) -> int:
    return page.imagewidth * page.imagelength


def _is_reduced_copy(page: TiffPage, largest: TiffPage) -> bool:
    """Many writers do not mark a thumbnail or a level. It has the picture's shape, at half its size or less."""
    scale = page.imagewidth / largest.imagewidth
    at_most_half = page.imagewidth <= math.ceil(largest.imagewidth / 2) and scale < 1
    return at_most_half and abs(page.imagelength - scale * largest.imagelength) <= _SHAPE_SLACK


def _lost_pages(tiff: TiffFile, found: int) -> list[int]:
    """A place past the end, where the file promises more pages than it has, so that the loss is named."""
    tiff.filehandle.seek(tiff.pages.next_page_offset or 0)
    link = tiff.filehandle.read(tiff.tiff.offsetsize)
    stated = (tiff.imagej_metadata or {}).get("images", 0)
    return [tiff.filehandle.size] if any(link) or stated > found else []


def _orientation(page: TiffPage) -> int:
    return orientations.stated(page.tags.valueof(orientations.TAG))


def _require_whole(tiff: TiffFile, page: TiffPage) -> None:
    """tifffile would make black of a missing strip, and let the JPEG decoder patch up a damaged one."""
    strips = list(zip(page.dataoffsets, page.databytecounts, strict=True))
    if len(strips) < math.prod(page.chunked):
        raise DamageError
    for start, length in strips:
        if not start or not length or start + length > tiff.filehandle.size:
            raise DamageError
        if page.compression == COMPRESSION.JPEG and page.bitspersample == 8:
            tiff.filehandle.seek(start)
            jpeg.require_sound(_with_tables(tiff.filehandle.read(length), page.jpegtables))


def _with_tables(strip: bytes, tables: bytes | None) -> bytes:
    return tables[:-_JPEG_MARKER_BYTES] + strip[_JPEG_MARKER_BYTES:] if tables else strip


def _decodes_to_rgb(page: TiffPage) -> bool:
    return page.photometric == PHOTOMETRIC.YCBCR and page.compression in _JPEGS


def _is_subsampled(page: TiffPage) -> bool:
    return page.photometric == PHOTOMETRIC.YCBCR and page.subsampling != (1, 1)


def _values(page: TiffPage) -> Array:
    """Rows x columns x samples. The slices of a volume count as samples."""
    values = page.asarray(squeeze=False, maxworkers=1)  # planes, slices, rows, columns, samples
    values = np.moveaxis(values, (2, 3), (0, 1)).reshape(page.imagelength, page.imagewidth, -1)
    return values.astype(np.uint8) if values.dtype == bool else values


def _with_samples(page: TiffPage, colours: int) -> Stored:
    values = _values(page)
    if _white_is_zero(page) and values.dtype.kind == "u":
        values[..., 0] = 2**page.bitspersample - 1 - values[..., 0]
    extra = values.shape[2] - colours
    alpha = extra == 1 and any(kind in _ALPHAS for kind in page.extrasamples or _ALPHAS)
    return Stored(
        values=values[..., 0] if values.shape[2] == 1 else values,
        bits=page.bitspersample if page.bitspersample < 8 else None,
        alpha=alpha,
        extra_bands=0 if alpha else extra,
    )


def _white_is_zero(page: TiffPage) -> bool:
    """Only where the file says so: tifffile gives the same for a missing tag."""
    return page.photometric == PHOTOMETRIC.MINISWHITE and "PhotometricInterpretation" in page.tags


def _palette(page: TiffPage) -> Array:
    """Its colours have 16 bits, though some writers use only 8."""
    colours = np.asarray(page.colormap).T
    return np.asarray(colours >> 8 if colours.max() > 255 else colours, np.uint8)


def _converted(file: BinaryIO, tiff: TiffFile, page: TiffPage) -> Stored:
    """Lab and subsampled YCbCr, which only Pillow unpacks. It also turns the picture, which is not wanted yet."""
    image = pillow.opened(file, "TIFF")
    image.seek([other.offset for other in tiff.pages].index(page.offset))
    applied = orientations.stated(image.getexif().get(orientations.TAG))
    return Stored(values=orientations.undone(np.asarray(image.convert("RGB")), applied))
