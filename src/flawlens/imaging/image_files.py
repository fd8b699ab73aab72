"""Finding pictures and other files in folders. It loads no decoder."""

import os
from collections.abc import Mapping
from pathlib import Path

import numpy as np

from flawlens.errors import InputError
from flawlens.imaging.samples import ImageSource
from flawlens.notes import Account
from flawlens.runtime.arrays import Array

JPEG_SUFFIXES = frozenset({".jpg", ".jpeg", ".jpe", ".jfif", ".jif", ".mpo"})
TIFF_SUFFIXES = frozenset({".tif", ".tiff", ".btf", ".tf8"})
#: Those of the pictures that can be read.
SUFFIXES = (
    JPEG_SUFFIXES
    | TIFF_SUFFIXES
    | {".png", ".apng", ".bmp", ".dib", ".webp", ".avif", ".gif", ".tga", ".pcx"}
    | {".jp2", ".j2k", ".jpf", ".jpx", ".pbm", ".pgm", ".ppm", ".pnm"}
)
#: Those of pictures that cannot: other codecs, floats and documents of editors, and cameras' raw files.
UNREAD_SUFFIXES = frozenset(
    {".heic", ".heif", ".hif", ".jxl", ".jxr", ".wdp", ".exr", ".pfm", ".psd", ".xcf", ".dcm", ".fits", ".hobj", ".idb"}
    | {".raw", ".dng", ".cr2", ".cr3", ".crw", ".nef", ".nrw", ".arw", ".raf", ".orf", ".rw2", ".pef", ".srw", ".3fr"}
)
PICTURE_SUFFIXES = SUFFIXES | UNREAD_SUFFIXES

_VIDEO_SUFFIXES = frozenset({".avi", ".m4v", ".mkv", ".mov", ".mp4", ".mpeg", ".mpg", ".webm", ".wmv"})
_PASSED_OVER = (".", "__MACOSX", "lost+found", "System Volume Information", "$RECYCLE.BIN")


def suffix_of(name: str) -> str:
    return name[name.rfind(".") :].lower()


def files(folder: Path, suffixes: frozenset[str] | None = SUFFIXES) -> list[str]:
    """The names, relative to a folder, of such files at any depth, or of all files. Hidden ones are passed over.

    A folder that cannot be read is an error, since the rest would pass for the whole.
    """
    names = []
    seen = set()
    waiting = [(folder, "")]
    while waiting:
        place, prefix = waiting.pop()
        seen.add(os.path.realpath(place))
        inner = []
        for entry in entries(place):
            suffix = suffix_of(entry.name)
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


def listed(
    source: object, masks: frozenset[Path] = frozenset(), account: Account | None = None
) -> dict[str, ImageSource]:
    """The images in a folder at any depth, or those that the user holds by name.

    Pictures in a format that is not read are among them, so that they are named and left out with their labels.
    """
    if isinstance(source, Mapping):
        return {str(name): _held(name, np.asarray(pixels)) for name, pixels in source.items()}
    if not isinstance(source, str | Path):
        raise InputError("Give the folder of images, or --no-images to work from the label files alone.")
    folder = Path(source)
    if not folder.is_dir():
        raise InputError(f"{folder}: {'IMAGES must be a folder' if folder.exists() else 'no such folder'}.")
    names = files(folder, PICTURE_SUFFIXES | _VIDEO_SUFFIXES)
    if masks:
        names = [name for name in names if (folder / name).resolve() not in masks]
    home = folder.absolute()  # the workers of a cluster start elsewhere
    return {name: home / name for name in _pictures(folder, names, account or Account())}


def _held(name: object, pixels: Array) -> Array:
    is_grey_or_colour = pixels.ndim == 2 or pixels.shape[2:] in ((3,), (4,))
    if pixels.dtype not in (np.uint8, np.uint16) or not is_grey_or_colour:
        found = f"{pixels.dtype} of shape {pixels.shape}"
        raise InputError(f"{name}: an image must be uint8 or uint16, and grey or RGB; this is {found}.")
    return pixels


def _pictures(folder: Path, names: list[str], account: Account) -> list[str]:
    """Without videos, and without the raw file that a camera saves beside each JPEG."""
    videos = [name for name in names if suffix_of(name) in _VIDEO_SUFFIXES]
    unread = [name for name in names if suffix_of(name) in UNREAD_SUFFIXES]
    if len(videos) + len(unread) == len(names):
        raise InputError(f"{folder}: {_why_no_images(unread, videos)}")
    stems = {_stem(name) for name in names if suffix_of(name) in SUFFIXES} if unread else set()
    twins = [name for name in unread if _stem(name) in stems]
    account.name(twins, "picture", "in a format that is not read, beside a copy that is", warning=False)
    account.name(videos, "video", "inside the folder, left out")
    left_out = {*twins, *videos}
    return [name for name in names if name not in left_out]


def _stem(name: str) -> str:
    return name.rpartition(".")[0]


def _why_no_images(unread: list[str], videos: list[str]) -> str:
    if unread:
        return f"its pictures are in a format that is not read, as {unread[0]} is. Save them as PNG or TIFF."
    if videos:
        return f"it holds no images, but videos such as {videos[0]}. A command that takes a video takes its file."
    return "it holds no images (JPEG, PNG, TIFF, BMP, WebP, AVIF, GIF, JPEG 2000 or PNM)."
