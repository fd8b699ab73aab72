"""The only decoder of pictures and video."""

import itertools
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from io import BytesIO
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
from PIL import Image, ImageOps

from flawlens.errors import InputError, reading
from flawlens.runtime.arrays import Array
from flawlens.words import listing

SUFFIXES = frozenset({".bmp", ".jpeg", ".jpg", ".jp2", ".pgm", ".png", ".ppm", ".tif", ".tiff", ".webp"})
MOST_PIXELS = 1_000_000_000

_EXIF_ORIENTATION = 0x0112
_PASSED_OVER = (".", "__MACOSX", "lost+found", "System Volume Information", "$RECYCLE.BIN")


class UnreadableImageError(InputError):
    """A file that is not a whole picture."""


class Header(NamedTuple):
    """An image's size as viewers show it, and the EXIF orientation that turns it so (1 is none)."""

    width: int
    height: int
    orientation: int


def files(folder: Path, suffixes: frozenset[str] | None = SUFFIXES) -> list[str]:
    """The names, relative to a folder, of such files at any depth, or of all files. Hidden ones are passed over.

    A folder that cannot be read is an error, since the rest would pass for the whole.
    """
    names, seen, waiting = [], set(), [(folder, "")]
    while waiting:
        place, prefix = waiting.pop()
        seen.add(os.path.realpath(place))
        inner = []
        for entry in entries(place):
            suffix = entry.name[entry.name.rfind(".") :].lower()
            if entry.is_symlink() and suffix not in SUFFIXES:  # a lost picture is named where it is read
                _require_target(Path(entry.path))
            if entry.is_dir():
                inner.append(entry.name)
            elif suffixes is None or suffix in suffixes:
                names.append(prefix + entry.name)
        unseen = [name for name in inner if os.path.realpath(place / name) not in seen]
        waiting += [(place / name, f"{prefix}{name}/") for name in sorted(unseen, reverse=True)]
    return sorted(names)


def entries(folder: Path) -> list[os.DirEntry[str]]:
    """What a folder holds, but for what is hidden or the system's."""
    try:
        os.stat(f"{folder}{os.sep}.")  # noqa: PTH116 - a folder may list its names, and yet let none be opened
        with os.scandir(folder) as found:
            return [entry for entry in found if not entry.name.startswith(_PASSED_OVER)]
    except FileNotFoundError as error:
        raise InputError(f"{folder}: no such folder.") from error
    except OSError as error:
        raise InputError(
            f"{folder}: this folder cannot be read ({error.strerror}). Get access to it, or move it away."
        ) from error


def _require_target(link: Path) -> None:
    """Nothing tells whether a broken link led to a folder, such as one on a drive that is not mounted."""
    try:
        link.stat()
    except OSError as error:
        raise InputError(
            f"{link}: this links to {link.readlink()}, which cannot be read ({error.strerror}). Mend or remove it."
        ) from error


def listed(source: object, masks: frozenset[Path] = frozenset()) -> dict[str, Path | Array]:
    """The images in a folder at any depth, or those that the user holds by name."""
    if isinstance(source, Mapping):
        held = {str(name): np.asarray(pixels) for name, pixels in source.items()}
        for name, pixels in held.items():
            if pixels.dtype not in (np.uint8, np.uint16) or pixels.shape[2:] not in ((), (3,), (4,)) or pixels.ndim < 2:
                found = f"{pixels.dtype} of shape {pixels.shape}"
                raise InputError(f"{name}: an image must be uint8 or uint16, and grey or RGB; this is {found}.")
        return dict(held)
    if not isinstance(source, str | Path):
        raise InputError("Give the folder of images, or --no-images to work from the label files alone.")
    folder = Path(source)
    if not folder.is_dir():
        raise InputError(f"{folder}: {'IMAGES must be a folder' if folder.exists() else 'no such folder'}.")
    home = folder.absolute()  # the workers of a cluster start elsewhere
    paths: dict[str, Path | Array] = {
        name: home / name for name in files(folder) if not masks or (folder / name).resolve() not in masks
    }
    if not paths:
        raise InputError(f"{folder}: it holds no images ({listing(sorted(SUFFIXES), 20)}).")
    return paths


@contextmanager
def _opened(path: Path | BytesIO) -> Iterator[Image.Image]:
    Image.MAX_IMAGE_PIXELS = None  # the limit below is ours to state
    try:
        with Image.open(path) as image:
            if image.width * image.height > MOST_PIXELS:
                size = f"{image.width:,} x {image.height:,}"
                raise InputError(f"{path}: {size} pixels is past the limit of 1,000 megapixels. Cut it into tiles.")
            yield image
    except InputError:
        raise
    except PermissionError as error:
        raise InputError(f"{path}: {error.strerror}.") from error
    except (OSError, SyntaxError, ValueError) as error:
        if not isinstance(path, Path):
            raise ValueError("a mask inside it is not a whole picture") from error
        raise UnreadableImageError(f"{path}: not a whole picture in a known format.") from error


def header(path: Path | Array) -> Header:
    """The size of an image, without decoding it."""
    if not isinstance(path, Path):
        return Header(path.shape[1], path.shape[0], 1)
    with _opened(path) as image:
        # Pillow decodes a whole PNG to look for EXIF data that its header does not hold.
        exif = image.getexif() if image.format != "PNG" or "exif" in image.info else {}
        orientation = exif.get(_EXIF_ORIENTATION, 1)
        orientation = orientation if orientation in range(1, 9) else 1
        turned = orientation > 4 and image.format != "TIFF"  # Pillow reports a TIFF's size already turned
        return Header(*(image.size[::-1] if turned else image.size), orientation)


def _decode(path: Path | Array) -> Array:
    if not isinstance(path, Path):
        return np.ascontiguousarray(path[..., 2::-1] if path.ndim == 3 else path)
    with reading(path):
        data = np.frombuffer(path.read_bytes(), dtype=np.uint8)
    try:
        pixels = cv2.imdecode(data, cv2.IMREAD_ANYCOLOR | cv2.IMREAD_ANYDEPTH)
    except cv2.error:
        pixels = None
    if pixels is None:
        raise UnreadableImageError(f"{path}: not a whole picture in a known format.")
    if pixels.dtype not in (np.uint8, np.uint16):
        raise InputError(f"{path}: its pixels are {pixels.dtype}. Save the images with 8 or 16 bits per channel.")
    return pixels


class DepthError(InputError):
    """An image that uses more bits than the set's scale has."""

    def __init__(self, message: str, needed: int) -> None:
        super().__init__(message, needed)
        self.needed = needed

    def __str__(self) -> str:
        return str(self.args[0])


def read(path: Path | Array, bits: int = 8, undo: int = 1) -> tuple[Array, bool]:
    """8-bit pixels, grey or BGR, and whether the file has 16 bits, of which `bits` then make full scale."""
    pixels = _decode(path)
    if undo > 4:  # the four orientations that exchange rows and columns
        down, across = {5: (1, 1), 6: (-1, 1), 7: (-1, -1), 8: (1, -1)}[undo]
        pixels = np.ascontiguousarray(pixels.swapaxes(0, 1)[::down, ::across])
    if pixels.dtype == np.uint8:
        return pixels, False
    if (highest := int(pixels.max())) >= 2**bits:
        needed = highest.bit_length() + highest.bit_length() % 2
        where = path if isinstance(path, Path) else "An image"
        raise DepthError(f"{where}: it holds the value {highest:,}, which needs --bits {needed}, not {bits}.", needed)
    return np.asarray(cv2.convertScaleAbs(pixels, alpha=255 / (2**bits - 1))), True


def grey(pixels: Array) -> Array:
    return pixels if pixels.ndim == 2 else cv2.cvtColor(pixels, cv2.COLOR_BGR2GRAY)


def reduced(pixels: Array, scale: int) -> Array:
    """The means of squares of pixels. OpenCV is several times quicker with a whole factor than with any other."""
    height, width = pixels.shape[0] // scale, pixels.shape[1] // scale
    if scale == 1 or not height * width:
        return pixels
    return cv2.resize(pixels[: height * scale, : width * scale], (width, height), interpolation=cv2.INTER_AREA)


def read_mask(path: Path | BytesIO, *, in_colour: bool = False) -> tuple[Array, bool]:
    """A label mask's values, and whether they are numbers in a palette. Colours come as rows x columns x RGB.

    `in_colour` gives a palette's colours in place of its numbers.
    """
    with _opened(path) as image:
        ImageOps.exif_transpose(image, in_place=True)
        if image.mode in ("RGBA", "LA"):
            *colour, alpha = np.moveaxis(np.asarray(image), -1, 0)
            if alpha.min() < alpha.max() and not np.any(colour, where=alpha > 0):
                return (alpha > alpha.max() // 2).view(np.uint8), False  # drawn in black on a clear layer
            return np.dstack([channel * (alpha > alpha.max() // 2) for channel in colour]), False
        if image.mode == "P" and in_colour:
            return np.asarray(image.convert("RGB")), False
        if image.mode == "P":
            palette = np.array(image.getpalette() or [0] * 3).reshape(-1, 3)
            used = np.flatnonzero(image.histogram()[: len(palette)])
            # Numbers are no class ids in a ramp of greys, or where another number than 0 is the black background.
            if (palette[used] == used[:, None]).all() or (palette[0].any() and not palette[used].any(axis=1).all()):
                return np.asarray(image.convert("RGB")), False
        plain = image.mode in ("1", "L", "P", "I", "F", "RGB") or image.mode.startswith("I;16")
        values = np.asarray(image if plain else image.convert("RGB"))
        return (values > 0).view(np.uint8) if values.dtype == bool else values, image.mode == "P"


class Video(NamedTuple):
    """A video file, with the number of frames and the frames per second that it states; 0 where it does not."""

    path: Path
    length: int
    rate: float


@contextmanager
def _playing(path: Path) -> Iterator[cv2.VideoCapture]:
    capture = cv2.VideoCapture(str(path.resolve()), cv2.CAP_FFMPEG)
    try:
        # FFmpeg also plays text files, as scrolling pictures of their lines.
        if (
            not capture.isOpened()
            or int(capture.get(cv2.CAP_PROP_FOURCC)).to_bytes(8, "little", signed=True)[:4] == b"ansi"
        ):
            raise InputError(f"{path}: neither a picture nor a video in a known format. Give a folder of images.")
        yield capture
    finally:
        capture.release()


def video(path: Path) -> Video:
    with _playing(path) as capture:
        return Video(path, max(0, int(capture.get(cv2.CAP_PROP_FRAME_COUNT))), max(0, capture.get(cv2.CAP_PROP_FPS)))


def frames(source: Video, only: set[int] | None = None) -> Iterator[tuple[int, Array]]:
    """Each frame's number, from 0, and its RGB pixels. It never seeks: many codecs then land on another frame."""
    with _playing(source.path) as capture:
        for at in itertools.count() if only is None else range(max(only, default=-1) + 1):
            if not capture.grab():
                return
            if only is None or at in only:
                yield at, capture.retrieve()[1][..., ::-1]
