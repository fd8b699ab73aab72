"""Opening a picture's file: what it states before its pixels, and the errors and limits that hold for every format."""

import os
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass
from io import BytesIO
from pathlib import Path
from typing import BinaryIO, NamedTuple

from flawlens.errors import InputError
from flawlens.imaging import formats, orientations
from flawlens.imaging.formats.stored import DamageError, Layout, Stored
from flawlens.imaging.image_files import UNREAD_SUFFIXES
from flawlens.imaging.samples import ImageSource, Page

MOST_PIXELS = 1_000_000_000

_USUAL_BANDS = 4


class UnreadableImageError(InputError):
    """A file that is not a whole picture."""


class Header(NamedTuple):
    """An image's size as viewers show it, and the orientation that turns it so (1 is none)."""

    width: int
    height: int
    orientation: int


@dataclass(frozen=True)
class PictureFile:
    """An open file, or one page of it."""

    file: BinaryIO
    place: int | None  #: of a TIFF's page

    def describe(self) -> Layout:
        if self.place is None:
            return formats.of(self.file).describe(self.file)
        from flawlens.imaging.formats import tiff

        return tiff.describe(self.file, self.place)

    def decode(self) -> Stored:
        if self.place is None:
            return formats.of(self.file).decode(self.file)
        from flawlens.imaging.formats import tiff

        return tiff.decode(self.file, self.place)

    def page_places(self) -> list[int]:
        """Empty, unless it is a TIFF."""
        if not formats.is_tiff(self.file):
            return []
        from flawlens.imaging.formats import tiff

        return tiff.pages(self.file)


def header(source: ImageSource) -> Header:
    """The size of an image, without decoding it."""
    if not isinstance(source, Path | Page):
        return Header(source.shape[1], source.shape[0], orientations.UPRIGHT)
    with opened(source) as (_, layout):
        if orientations.swaps_sides(layout.orientation):
            return Header(layout.height, layout.width, layout.orientation)
        return Header(layout.width, layout.height, layout.orientation)


@contextmanager
def opened(source: Path | Page | BytesIO, content: bytes = b"") -> Iterator[tuple[PictureFile, Layout]]:
    """A picture that is within the limits. Damage that is then met in decoding it becomes an error that names it."""
    where = source.path if isinstance(source, Page) else source
    if isinstance(where, Path) and where.suffix.lower() in UNREAD_SUFFIXES:  # a raw file may pass for its thumbnail
        raise UnreadableImageError(f"{where}: {where.suffix} files are not read. Save it as PNG or TIFF.")
    with _naming(where), _file(where, content) as file:
        picture = PictureFile(file, source.place if isinstance(source, Page) else None)
        layout = picture.describe()
        _require_within_limit(where, layout)
        if not layout.width * layout.height or file.seek(0, os.SEEK_END) < layout.fewest_bytes:
            raise DamageError
        yield picture, layout


def _file(where: Path | BytesIO, content: bytes) -> AbstractContextManager[BinaryIO]:
    if not isinstance(where, Path):
        return nullcontext(where)
    return BytesIO(content) if content else where.open("rb")


def _require_within_limit(where: object, layout: Layout) -> None:
    size = f"{layout.width:,} x {layout.height:,} pixels"
    pixels = layout.width * layout.height
    if layout.bands > _USUAL_BANDS:
        size += f" x {layout.bands:,} bands"
        pixels *= layout.bands
    if pixels > MOST_PIXELS:
        raise InputError(f"{where}: {size} is past the limit of 1,000 megapixels. Cut it into tiles.")


@contextmanager
def _naming(where: Path | BytesIO) -> Iterator[None]:
    """Any other error is a fault of ours, and must not pass for damage."""
    try:
        yield
    except PermissionError as error:
        raise InputError(f"{where}: {error.strerror}.") from error
    except MemoryError as error:
        raise InputError(f"{where}: a picture of the size that it states does not fit in memory.") from error
    except OSError as error:
        raise UnreadableImageError(f"{where}: it cannot be read ({error.strerror}).") from error
    except DamageError as error:
        if not isinstance(where, Path):
            raise ValueError("a mask inside it is not a whole picture") from error
        raise UnreadableImageError(f"{where}: damaged, or not a picture in a known format.") from error
