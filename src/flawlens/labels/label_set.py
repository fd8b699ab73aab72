"""What a reader returns before labels are joined to images, and the pieces that readers share."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

import polars as pl
from msgspec import Struct
from msgspec.structs import replace

from flawlens.imaging.headers import MOST_PIXELS
from flawlens.imaging.names import Name
from flawlens.imaging.samples import UNCLASSIFIED, Polygons, Region, ScoreMap
from flawlens.labels import shapes
from flawlens.options import ReaderOptions

#: The class of regions whose file has no classes.
NO_CLASS = "defect"
IMAGE_COLUMNS = ("image", "imageid", "imageidclassid", "filename", "fname", "file", "imagename", "imagepath", "path")


class Entry(Struct, gc=False):
    """One image's labels. The file knows the image by a name, an id or both."""

    name: str | None
    regions: list[Region]
    size: tuple[int, int] | None = None
    id: int | str | None = None
    relative: bool = False  #: coordinates are shares of the image's width and height
    aliases: tuple[str, ...] = ()  #: other names to try, if the first finds no image
    score_map: ScoreMap | None = None

    @property
    def title(self) -> str:
        return self.name or str(self.id)


class TrainingSet(NamedTuple):
    """The files that hold a set's train split, perhaps among others."""

    images: Path
    labels: Path


@dataclass
class LabelSet:
    """The content of a label file or folder."""

    where: str
    format: str
    entries: list[Entry]
    classes: dict[int, str] = field(default_factory=dict)  #: the names of the class ids, where the files say
    some_classes: bool = False  #: `classes` has only the ids that occur, as a model's predictions name them
    numbered: bool = False  #: the regions' labels are class ids that the files do not name
    lists_good: bool = False  #: the format lists images without defects too, so an absent image is unknown
    whole_images: bool = False  #: it speaks of whole images: its regions have neither a box nor a shape
    layered: bool = False  #: several entries may describe one image
    files: frozenset[Path] = frozenset()  #: pictures that are masks, and so not images to inspect
    skipped: Counter[str] = field(default_factory=Counter)  #: what was not read, and how many of each
    notes: list[str] = field(default_factory=list)
    parents: frozenset[int] = frozenset()  #: ids of categories that only stand above the others
    folder_classes: tuple[str, ...] = ()  #: classes that are only the names of folders, which may as well be lots
    good: frozenset[str] = frozenset()  #: classes whose regions were taken out, as no defects
    strokes: int = 0  #: how many regions are lines
    #: The names of each split's images, where the files declare them. Folders called train or val need no entry here.
    #: A split with no names is one that is declared, but whose images were not found.
    splits: dict[str, list[str]] = field(default_factory=dict)
    training: TrainingSet | None = None  #: where the set's settings say that it is

    def labels(self) -> set[str]:
        return {region.label for entry in self.entries for region in entry.regions}

    def rename(self, names: Mapping[str, str]) -> None:
        if any(old != new for old, new in names.items()):
            for entry in self.entries:
                entry.regions = [replace(old, label=names.get(old.label, old.label)) for old in entry.regions]

    def note_once(self, note: str) -> None:
        if note not in self.notes:
            self.notes.append(note)

    def stroke(self, points: shapes.Points, options: ReaderOptions) -> Polygons:
        self.strokes += 1
        return shapes.stroke(points, options.stroke)


def size_of(width: object, height: object) -> tuple[int, int] | None:
    """An image's size as a file states it; None where it is missing or 0."""
    return _size(_pixels(width), _pixels(height))


@lru_cache  # a camera's images then share one tuple
def _size(width: int, height: int) -> tuple[int, int] | None:
    return (width, height) if min(width, height) > 0 else None


def _pixels(side: object) -> int:
    return int(float(str(side or 0).strip() or 0))


def frame_size(width: int, height: int) -> tuple[int, int]:
    """The size of a mask that is about to be built, if it is within the limit."""
    if not (min(width, height) > 0 and width * height <= MOST_PIXELS):
        raise ValueError(f"a mask of {width:,} x {height:,} pixels is empty or past the limit of 1,000 megapixels")
    return width, height


def class_name(value: object) -> str:
    whole = int(value) if isinstance(value, float) and value.is_integer() else value
    return UNCLASSIFIED if value is None else " ".join(str(whole).split()) or UNCLASSIFIED


def own_entry(where: str, stated: str | None, regions: list[Region], size: tuple[int, int] | None) -> Entry:
    """The labels of a file that describes one image. Its own name counts first: the one inside goes stale."""
    stem = Path(where).stem
    inside = Name.of(stated or "")
    name = inside.written if inside.stem == Name.of(stem).stem else stem
    return Entry(name, regions, size, aliases=(inside.written,) if inside.written else ())


def plain_key(name: str) -> str:
    return "".join(filter(str.isalnum, name.lower()))


def find_column(table: pl.DataFrame, *keys: str) -> str | None:
    """The first of these columns that a table has, whatever its case and punctuation."""
    names = {plain_key(name): name for name in table.columns}
    return next((names[key] for key in keys if key in names), None)
