"""What a reader returns before labels are joined to images, and the pieces that readers share."""

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from msgspec import Struct

from flawlens.samples import Box, Polygons, Region

#: The class of regions whose file has no classes.
NO_CLASS = "defect"


@dataclass(frozen=True)
class Options:
    """What the user settles where files are ambiguous."""

    encoding: str | None = None
    decimal: str | None = None
    date_order: str | None = None
    crowd: Literal["auto", "ignore", "defect"] = "auto"
    classes: Sequence[str] = ()
    class_offset: int | None = None
    unlabelled: Literal["auto", "good", "skip"] = "auto"
    image_size: tuple[int, int] | None = None


class Entry(Struct, gc=False):
    """One image's labels. The file knows the image by a name, an id or both."""

    name: str | None
    regions: list[Region]
    size: tuple[int, int] | None = None
    id: int | str | None = None
    relative: bool = False  #: coordinates are shares of the image's width and height


@dataclass
class LabelSet:
    """The content of a label file or folder."""

    where: str
    format: str
    entries: list[Entry]
    classes: dict[int, str] = field(default_factory=dict)  #: the names of the class ids, where the files say
    numbered: bool = False  #: the regions' labels are class ids that the files do not name
    lists_good: bool = False  #: the format lists images without defects too, so an absent image is unknown
    layered: bool = False  #: several entries may describe one image
    files: frozenset[Path] = frozenset()  #: pictures that are masks, and so not images to inspect
    skipped: Counter[str] = field(default_factory=Counter)  #: what was not read, and how many of each
    notes: list[str] = field(default_factory=list)

    def labels(self) -> set[str]:
        return {region.label for entry in self.entries for region in entry.regions}


def size_of(width: object, height: object) -> tuple[int, int] | None:
    """An image's size as a file states it; None where it is missing or 0."""
    size = tuple(int(float(str(side).strip() or 0)) if side else 0 for side in (width, height))
    return (size[0], size[1]) if min(size) > 0 else None


def corners_box(x0: float, y0: float, x1: float, y1: float) -> Box:
    """The box between two opposite corners, in either order."""
    return min(x0, x1), min(y0, y1), abs(x1 - x0), abs(y1 - y0)


def polygon(points: Iterable[Sequence[float]]) -> Polygons:
    return Polygons([[float(value) for x, y in points for value in (x, y)]])


def turned(points: Iterable[Sequence[float]], x: float, y: float, degrees: float) -> Polygons:
    """The polygon through points that are given relative to `x`, `y`, turned clockwise about it."""
    cos, sin = math.cos(math.radians(degrees)), math.sin(math.radians(degrees))
    return polygon((x + u * cos - v * sin, y + u * sin + v * cos) for u, v in points)
