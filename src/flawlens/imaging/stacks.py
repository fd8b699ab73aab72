"""The pages of a TIFF stack, as images of their own."""

from collections.abc import Mapping
from pathlib import Path

from flawlens.errors import InputError
from flawlens.imaging import headers
from flawlens.imaging.image_files import TIFF_SUFFIXES, suffix_of
from flawlens.imaging.samples import ImageSource, Page
from flawlens.imaging.videos import frame_name
from flawlens.notes import Account


def pages(path: Path) -> dict[str, Page]:
    """Named as a video's frames are. Empty, unless the file is a stack."""
    try:
        with headers.opened(path) as (picture, layout):
            places = picture.page_places() if layout.several else []
    except headers.UnreadableImageError:  # it is named when its pixels are read
        return {}
    return {frame_name(number): Page(path, place) for number, place in enumerate(places)}


def unstacked(images: Mapping[str, ImageSource], account: Account) -> dict[str, ImageSource]:
    """The images, with `a_frame_000000.tif` and up in the place of each stack `a.tif`."""
    result: dict[str, ImageSource] = {}
    stacks = []
    for name, source in images.items():
        frames = pages(source) if isinstance(source, Path) and suffix_of(name) in TIFF_SUFFIXES else {}
        if not frames:
            result[name] = source
            continue
        stacks.append(name)
        stem, _, suffix = name.rpartition(".")
        for frame, page in frames.items():
            page_name = f"{stem}_{frame}.{suffix}"
            if page_name in images:
                raise InputError(f"{source}: {page_name} may be a copy of one of its pages. Keep only one of them.")
            result[page_name] = page
    account.name(stacks, "TIFF stack", "read as an image for each page (name_frame_000000 and up)", warning=False)
    return result
