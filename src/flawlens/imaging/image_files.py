"""Finding pictures and other files in folders. It loads no decoder."""

import os
from collections.abc import Mapping
from pathlib import Path

import numpy as np

from flawlens.errors import InputError
from flawlens.runtime.arrays import Array
from flawlens.words import listing

SUFFIXES = frozenset({".bmp", ".jpeg", ".jpg", ".jp2", ".pgm", ".png", ".ppm", ".tif", ".tiff", ".webp"})
_PASSED_OVER = (".", "__MACOSX", "lost+found", "System Volume Information", "$RECYCLE.BIN")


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
